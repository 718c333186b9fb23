//! The steps of one hop, in the order that keeps every manifest and every stored object readable.

use std::collections::{BTreeSet, HashSet};

use super::faults::Faults;
use super::item::{is_automatic, items, merged};
use super::planned_cluster::{PlannedCluster, names, on_each};
use super::shared::{SharedFiles, concerns};
use super::stop::Leg;
use super::stop::Stop;
use super::{Concern, Hop, Item, Options, Step, StepKind, Wave, distance};
use crate::catalog::{Effect, LooseVersion, Release, Rule, Topic};
use crate::finding::{Finding, Severity};
use crate::rules::Context;
use crate::shell::{Backup, Remote};

pub struct Planner<'c> {
    pub context: &'c Context<'c>,
    pub options: &'c Options,
    pub waves: &'c [Wave],
    shared: SharedFiles,
    /// The findings that no step has taken yet.
    open: Vec<&'c Finding>,
    /// The regressions that no step has taken yet. Each matters only on some releases.
    faults: Faults<'c>,
    /// The kinds and versions that the files will use by now.
    pub used: BTreeSet<(&'c str, &'c str)>,
    pub has_several_releases: bool,
}

/// The clusters of one wave within a hop.
pub struct Batch<'b, 'c> {
    pub clusters: &'b [&'b PlannedCluster<'c>],
    /// Those of the hop's earlier and later waves.
    pub earlier: &'b [&'b PlannedCluster<'c>],
    pub later: &'b [&'b PlannedCluster<'c>],
    pub to: &'c Release,
    pub backup: &'b Backup,
}

/// The findings that a hop deals with, by when.
struct Due<'c> {
    drift: Vec<&'c Finding>,
    before: Vec<&'c Finding>,
    stored: Vec<&'c Finding>,
    with_upgrade: Vec<&'c Finding>,
    worth_knowing: Vec<&'c Finding>,
    before_kubernetes: Vec<&'c Finding>,
}

impl<'c> Planner<'c> {
    pub fn new(
        context: &'c Context<'c>,
        findings: &'c [Finding],
        faults: Faults<'c>,
        options: &'c Options,
        waves: &'c [Wave],
        clusters: &[PlannedCluster<'c>],
    ) -> Self {
        let manifests = context.inventory.usage.manifests.iter().filter(|manifest| manifest.file_node.file.in_scope);
        let used = manifests
            .map(|manifest| manifest.api)
            .filter(|api| context.catalog.flux_kind(api.group, api.kind).is_some());
        let open = findings.iter().filter(|finding| {
            !finding.rule.is_handled_by_plan()
                && context.catalog.behaviours().fault(finding.change.as_deref()).is_none()
        });
        Self {
            context,
            options,
            waves,
            shared: SharedFiles::new(context.inventory, clusters),
            open: open.collect(),
            faults,
            used: used.map(|api| (api.kind, api.version)).collect(),
            has_several_releases: context.all_cluster_groups().len() > 1,
        }
    }

    fn take(&mut self, is_due: impl Fn(&Finding) -> bool) -> Vec<&'c Finding> {
        self.open.extract_if(.., |finding| is_due(finding)).collect()
    }

    fn due(&mut self, group: &[&PlannedCluster<'c>], (from, to): Leg<'c>) -> Due<'c> {
        let members: HashSet<&str> = group.iter().map(|cluster| cluster.install.name.as_str()).collect();
        let is_ours = |finding: &Finding| {
            finding.cluster_names().next().is_none() || finding.cluster_names().any(|name| members.contains(name))
        };
        let breaks = |finding: &Finding| finding.breaks_in.as_ref().is_some_and(|release| *release <= to.version);
        let waits = |finding: &Finding| {
            finding.fix.as_ref().is_some_and(|fix| {
                fix.edits.is_empty() && fix.waits_for.as_ref().is_some_and(|release| *release > from.version)
            })
        };
        let drift = self.take(|finding| {
            is_ours(finding)
                && finding.location.is_none()
                && finding.drift.is_some()
                && finding.severity > Severity::Info
        });
        let needs_newer: bool = group.iter().any(|cluster| cluster.may_be_too_old_for(to));
        let floor = to.kubernetes_floor().filter(|_| needs_newer);
        let before_kubernetes =
            self.take(|it| is_ours(it) && it.breaks_in_kubernetes.is_some() && it.breaks_in_kubernetes <= floor);
        let with_upgrade = self.take(|finding| {
            is_ours(finding) && breaks(finding) && waits(finding) && finding.rule.topic() != Topic::Version
        });
        let mut before = self.take(|finding| {
            is_ours(finding)
                && (breaks(finding)
                    || (finding.breaks_in.is_none()
                        && finding.breaks_in_kubernetes.is_none()
                        && finding.severity == Severity::Error))
        });
        before.retain(|finding| {
            finding.rule != Rule::CliSkew
                && (finding.rule != Rule::ManagedFieldsVersion
                    || !finding.object.as_ref().is_some_and(|object| object.api_version.contains("fluxcd.io")))
        });
        before.extend(self.faults.take(group, &to.version));
        let (worth_knowing, before): (Vec<&Finding>, Vec<&Finding>) = before.into_iter().partition(|finding| {
            matches!(finding.rule, Rule::BehaviourChange | Rule::HelmChange | Rule::HelmApply)
                && finding.severity < Severity::Error
        });
        let stored = self
            .take(|finding| is_ours(finding) && finding.rule == Rule::StoredField && finding.severity > Severity::Info);
        Due { drift, before, stored, with_upgrade, worth_knowing, before_kubernetes }
    }

    /// `clusters` stand in the order of their waves.
    pub fn hop(&mut self, clusters: &mut [PlannedCluster<'c>], Stop { release: to, why, members }: Stop<'c>) -> Hop {
        let group: Vec<&PlannedCluster<'c>> = members.iter().map(|index| &clusters[*index]).collect();
        let older = |a: &'c Release, b: &'c Release| if b.version < a.version { b } else { a };
        let from: &Release = group.iter().map(|cluster| cluster.release).fold(to, older);
        // A shared file must also suit a cluster that sits this hop out.
        let oldest: &Release = clusters.iter().map(|cluster| cluster.release).fold(from, older);
        let is_ours =
            |finding: &Finding| finding.cluster_names().any(|name| group.iter().any(|it| it.install.name == name));
        let unhealthy: Vec<&Finding> = self.take(|finding| finding.rule.topic() == Topic::Health && is_ours(finding));
        let due: Due<'c> = self.due(&group, (from, to));
        let backup = Backup { from: from.version.clone(), to: to.version.clone() };
        let shared: Vec<Item> = self.shared.advice(self.context, (oldest, to));
        let mut steps: Vec<Step> = Vec::from_iter(self.health(&group, &unhealthy));
        steps.push(self.backup(&group, &backup));
        steps.extend(self.drift(&group, &due.drift));
        steps.extend(self.git_with_preparation(&group, (oldest, to), &due.before));
        let mut changes: Vec<Item> = self.behaviours(&group, (from, to), &due.worth_knowing);
        let mut lands: Vec<LooseVersion> = Vec::new();
        for wave in group.chunk_by(|a, b| a.wave == b.wave) {
            let (earlier, later) = (&group[..lands.len()], &group[lands.len() + wave.len()..]);
            let stored: Vec<&Finding> = due.stored.iter().copied().filter(|it| concerns(it, wave)).collect();
            let mut own: Vec<Step> = Vec::from_iter(self.storage(wave, to, &stored));
            own.extend(self.kubernetes(wave, to, &due.before_kubernetes));
            let items = [with_upgrade(&due.with_upgrade, wave, later), std::mem::take(&mut changes)].concat();
            let (mut upgrade, landed) =
                self.upgrade(&Batch { clusters: wave, earlier, later, to, backup: &backup }, items);
            // An installer that lacks the release brings another patch, which may have faults of its own.
            if let Some(step) = upgrade.iter_mut().find(|step| step.kind == StepKind::Upgrade) {
                let others =
                    wave.iter().zip(&landed).filter(|(_, landed)| landed.has_patch && landed.version != to.version);
                let faults = others.flat_map(|(cluster, landed)| self.faults.take(&[cluster], &landed.version));
                step.items.extend(super::item::items(&faults.collect::<Vec<&Finding>>()));
            }
            let name: Option<String> = (self.waves.len() > 1).then(|| self.waves[wave[0].wave].name.clone());
            steps.extend(own.into_iter().chain(upgrade).map(|step| Step { wave: name.clone(), ..step }));
            lands.extend(landed);
        }
        let minors: usize = distance(self.context, from, to);
        let caution = (minors > 1 && (from.version.major, from.version.minor) < (2, 6)).then(|| {
            format!("Only the API server's rules vouch for this jump of {minors} minors: upstream's own procedure starts at 2.6. `--every-minor` plans one at a time.")
        });
        let moved: Vec<String> = names(&group);
        for (index, cluster) in clusters.iter_mut().enumerate() {
            let landed: Option<&LooseVersion> = members.binary_search(&index).ok().map(|position| &lands[position]);
            cluster.stops.push(landed.map(ToString::to_string));
            landed.into_iter().for_each(|landed| cluster.move_to(to, landed.clone()));
        }
        Hop {
            from: from.version.clone(),
            to: to.version.clone(),
            kubernetes_min: to.kubernetes_floor().map(|floor| floor.to_string()).unwrap_or_default(),
            clusters: moved,
            why,
            reversible: steps.iter().all(|step| step.kind != StepKind::Upgrade || step.irreversible.is_none()),
            caution,
            shared,
            steps,
        }
    }

    /// On the target: what only it makes possible, so that the next upgrade starts clean.
    pub fn finish(&mut self, clusters: &[PlannedCluster<'c>], has_hops: bool) -> Vec<Step> {
        let target = self.context.target.release;
        let group: Vec<&PlannedCluster<'c>> =
            clusters.iter().filter(|cluster| cluster.release.version == target.version).collect();
        let removed =
            self.take(|finding| finding.breaks_in_kubernetes.is_some() && finding.severity == Severity::Error);
        let mut left = self.take(|finding| {
            finding.location.is_some()
                && finding.drift.is_none()
                && finding.rule.topic() != Topic::Skew
                && (finding.severity == Severity::Error || is_automatic(finding))
        });
        left.extend(self.faults.take(&group, &target.version).into_iter().filter(|it| it.severity == Severity::Error));
        let left: Vec<&Finding> =
            left.into_iter().filter(|finding| !has_hops || finding.severity > Severity::Info).collect();
        let mut steps: Vec<Step> = self.git_with_preparation(&group, (target, target), &left);
        steps.extend(self.storage(&group, target, &[]));
        steps.extend(self.kubernetes_target(&group, &removed));
        if has_hops {
            let inputs: String = self.options.files.clone().unwrap_or_default();
            let audit = Remote::Audit { inputs, target: Some(target.version.clone()), cli: None };
            steps.push(Step::new(StepKind::Audit, "Audit the result", on_each(&group, |_| audit.clone())));
        }
        steps
    }

    /// The behaviour changes that were found, and those that cannot be detected.
    fn behaviours(&self, group: &[&PlannedCluster<'c>], (from, to): Leg<'c>, found: &[&Finding]) -> Vec<Item> {
        let inventory = self.context.inventory;
        let has_input = self.options.files.is_some() || !inventory.clusters.is_empty();
        let all = self.context.catalog.behaviours().behaviours.iter();
        let crossed = all.filter(|behaviour| behaviour.arrives(&from.version, &to.version));
        let unseen = crossed.filter(|behaviour| {
            let comes_from_before = behaviour
                .only_from_before
                .as_ref()
                .is_none_or(|limit| group.iter().any(|cluster| cluster.installed < *limit));
            comes_from_before
                && if has_input {
                    !behaviour.is_detectable()
                        && behaviour.concerns(|kind| inventory.has_kind(kind))
                        && !found.iter().any(|finding| finding.change.as_ref() == Some(&behaviour.id))
                } else {
                    behaviour.effect != Effect::Note || behaviour.rule.is_some() || !behaviour.lasting
                }
        });
        let unseen = unseen.map(|behaviour| {
            let concern = if behaviour.disrupts { Concern::Disrupts } else { Concern::Information };
            Item::new(concern, format!("{} {}", behaviour.statement(self.context.catalog), behaviour.advice))
        });
        merged(items(found).into_iter().chain(unseen))
    }
}

/// The edits that only the new release accepts.
fn with_upgrade(findings: &[&Finding], wave: &[&PlannedCluster<'_>], later: &[&PlannedCluster<'_>]) -> Vec<Item> {
    let ours = findings.iter().copied().filter(|finding| concerns(finding, wave));
    let (shared, own): (Vec<&Finding>, Vec<&Finding>) =
        ours.partition(|finding| finding.location.is_some() && concerns(finding, later));
    let wait = " Later waves read this file too: make the change in an overlay of this wave, and in the file itself with the last wave.";
    let shared = items(&shared).into_iter().map(|item| Item { text: item.text + wait, ..item });
    items(&own).into_iter().chain(shared).collect()
}
