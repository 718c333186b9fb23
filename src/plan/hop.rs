//! The steps of one hop, in the order that keeps every manifest and every stored object readable.

use std::collections::BTreeSet;

use super::item::{is_automatic, items};
use super::site::Site;
use super::{Hop, Item, Options, Step, distance, upgrade};
use crate::catalog::{Effect, Release, Rule, Topic, short};
use crate::finding::{Finding, Severity};
use crate::rules::Context;

pub type Leg<'c> = (&'c Release, &'c Release);

pub struct Planner<'c> {
    pub context: &'c Context<'c>,
    pub options: &'c Options,
    /// The findings that no step has taken yet.
    open: Vec<&'c Finding>,
    /// The kinds and versions that the files will use by now.
    pub used: BTreeSet<(&'c str, &'c str)>,
    pub has_several_releases: bool,
}

impl<'c> Planner<'c> {
    pub fn new(context: &'c Context<'c>, findings: &'c [Finding], options: &'c Options) -> Self {
        let manifests = context.inventory.usage.manifests.iter().filter(|manifest| manifest.place.file.in_scope);
        let used = manifests
            .map(|manifest| manifest.api)
            .filter(|api| context.catalog.flux_kind(api.group, api.kind).is_some());
        let open = findings.iter().filter(|finding| !finding.rule.is_handled_by_plan());
        Self {
            context,
            options,
            open: open.collect(),
            used: used.map(|api| (api.kind, api.version)).collect(),
            has_several_releases: context.all_readers().len() > 1,
        }
    }

    fn take(&mut self, is_due: impl Fn(&Finding) -> bool) -> Vec<&'c Finding> {
        self.open.extract_if(.., |finding| is_due(finding)).collect()
    }

    /// The flags that reach a cluster: for fluxaudit, and for kubectl and flux.
    fn access(&self, site: &Site<'_>) -> (String, String) {
        let own =
            site.install.live.and_then(|index| self.options.access.get(index)).map_or(" --cluster", String::as_str);
        (own.to_owned(), own.replace(" --cluster", ""))
    }

    pub fn for_each(
        &self,
        group: &[&mut Site<'c>],
        command: impl Fn(&Site<'c>, &str, &str) -> Vec<String>,
    ) -> Vec<String> {
        let mut commands: Vec<String> = Vec::new();
        for site in group {
            let (own, other) = self.access(site);
            commands.extend(
                command(site, &own, &other).into_iter().filter(|new| !commands.contains(new)).collect::<Vec<String>>(),
            );
        }
        commands
    }

    pub fn hop(&mut self, group: &mut [&mut Site<'c>], (from, to): Leg<'c>, why: String) -> Hop {
        let context = self.context;
        let is_ours = |finding: &Finding| {
            finding.cluster_names().next().is_none()
                || finding.cluster_names().any(|name| group.iter().any(|site| site.install.name == name))
        };
        let is_crossed = |finding: &Finding| {
            is_ours(finding) && finding.breaks_in.as_ref().is_some_and(|release| *release <= to.version)
        };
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
        let with_upgrade =
            self.take(|finding| is_crossed(finding) && waits(finding) && finding.rule.topic() != Topic::Version);
        let mut before = self.take(|finding| {
            is_crossed(finding)
                || (is_ours(finding) && finding.breaks_in.is_none() && finding.severity == Severity::Error)
        });
        before.retain(|finding| {
            finding.rule != Rule::CliSkew
                && (finding.rule != Rule::ManagedFieldsVersion
                    || !finding.object.as_ref().is_some_and(|object| object.api_version.contains("fluxcd.io")))
        });
        let (worth_knowing, before): (Vec<&Finding>, Vec<&Finding>) = before
            .into_iter()
            .partition(|finding| finding.rule == Rule::BehaviourChange && finding.severity < Severity::Error);
        let stored = self
            .take(|finding| is_ours(finding) && finding.rule == Rule::StoredField && finding.severity > Severity::Info);
        let mut steps: Vec<Step> = vec![self.backup(group, from)];
        steps.extend(self.drift(group, &drift));
        steps.extend(self.git_with_preparation(group, (from, to), &before));
        steps.extend(self.storage(group, (from, to), &stored));
        steps.extend(self.kubernetes(group, to));
        let newly_stored = self.newly_stored(group, (from, to));
        let mut items = items(&with_upgrade);
        items.extend(self.behaviours(group, (from, to), &worth_knowing));
        steps.extend(upgrade::steps(context, group, (from, to), items, &newly_stored, |site| self.access(site).1));
        let caution = (distance(context, from, to) > 1 && (from.version.major, from.version.minor) < (2, 6)).then(|| {
            format!("Only the API server's rules vouch for this jump of {} minors: upstream's own procedure starts at 2.6. --every-minor plans one at a time.", distance(context, from, to))
        });
        let clusters = group.iter().map(|site| site.install.name.clone()).filter(|name| !name.is_empty()).collect();
        group.iter_mut().for_each(|site| site.move_to(context, to));
        let kubernetes_min = to.kubernetes_floor().map(|floor| floor.to_string()).unwrap_or_default();
        Hop {
            from: from.version.clone(),
            to: to.version.clone(),
            kubernetes_min,
            clusters,
            why,
            reversible: newly_stored.is_empty(),
            caution,
            steps,
        }
    }

    /// On the target: what only it makes possible, so that the next upgrade starts clean.
    pub fn finish(&mut self, sites: &mut [Site<'c>], has_hops: bool) -> Vec<Step> {
        let target = self.context.target.release;
        let group: Vec<&mut Site<'c>> =
            sites.iter_mut().filter(|site| site.release.version == target.version).collect();
        let left = self.take(|finding| {
            finding.location.is_some()
                && finding.drift.is_none()
                && finding.rule.topic() != Topic::Skew
                && (finding.severity == Severity::Error || is_automatic(finding))
        });
        let left: Vec<&Finding> =
            left.into_iter().filter(|finding| !has_hops || finding.severity > Severity::Info).collect();
        let mut steps: Vec<Step> = self
            .git_with_preparation(&group, (target, target), &left)
            .into_iter()
            .chain(self.storage(&group, (target, target), &[]))
            .collect();
        if has_hops {
            let audits = self.for_each(&group, |_, own, _| {
                vec![format!(
                    "fluxaudit audit{}{own} --target {}",
                    self.options.files.as_deref().unwrap_or_default(),
                    target.version
                )]
            });
            steps.push(Step { title: "Audit the result".to_owned(), verify: audits.join(" && "), ..Step::default() });
        }
        steps
    }

    /// What `to` stores and `from` cannot read.
    fn newly_stored(&self, group: &[&mut Site<'c>], (from, to): Leg<'c>) -> Vec<String> {
        let kinds: BTreeSet<&str> = group.iter().flat_map(|site| site.kinds(self.context)).collect();
        let stored = kinds
            .into_iter()
            .filter(|kind| from.crds.contains(*kind))
            .filter_map(|kind| Some((kind, to.storage(kind)?)));
        stored
            .filter(|(kind, version)| !from.serves(kind, version))
            .map(|(kind, version)| format!("{kind} {version}"))
            .collect()
    }

    /// Those that were found, and those that cannot be detected.
    fn behaviours(&self, group: &[&mut Site<'c>], (from, to): Leg<'c>, found: &[&Finding]) -> Vec<Item> {
        let inventory = self.context.inventory;
        let has_input = self.options.files.is_some() || !inventory.clusters.is_empty();
        let crossed = self
            .context
            .catalog
            .behaviours()
            .behaviours
            .iter()
            .filter(|behaviour| from.version < behaviour.release && behaviour.release <= to.version);
        let unseen = crossed.filter(|behaviour| {
            let comes_from_before = behaviour
                .only_from_before
                .as_ref()
                .is_none_or(|limit| group.iter().any(|site| site.installed < *limit));
            comes_from_before
                && if has_input {
                    !behaviour.is_detectable() && behaviour.concerns(|kind| inventory.has_kind(kind))
                } else {
                    behaviour.effect != Effect::Note || behaviour.rule.is_some() || !behaviour.lasting
                }
        });
        let unseen = unseen.map(|behaviour| Item {
            text: format!("From Flux {}: {} {}", short(&behaviour.release), behaviour.change, behaviour.advice),
            places: Vec::new(),
        });
        let mut all: Vec<Item> = items(found).into_iter().chain(unseen).collect();
        all.dedup_by(|a, b| a.text == b.text);
        all
    }
}
