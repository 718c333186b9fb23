//! The steps that move manifests and stored objects off old versions.

use std::collections::BTreeSet;

use super::hop::Planner;
use super::item::{items, needs_a_person, position_of};
use super::planned_cluster::{PlannedCluster, names, on_each};
use super::stop::Leg;
use super::{Concern, Item, Step, StepKind};
use crate::catalog::{Release, Topic, compare_api_versions};
use crate::finding::{Finding, Severity, listed};
use crate::shell::{Command, Local, Remote};

const NO_WAY_BACK: &str = "None. The command first saves each object as it was, and says where.";

/// Any edit of `postRenderers` changes their digest, even if they render the same.
fn helm_upgrades(findings: &[&Finding]) -> Option<Item> {
    let is_edit = |finding: &&&Finding| finding.change.as_ref().is_some_and(|id| id.starts_with("post-renderer-"));
    let places: Vec<String> = findings.iter().filter(is_edit).filter_map(|finding| position_of(finding)).collect();
    let text = "Helm upgrades each release whose post-renderers are rewritten once, and runs its hooks.";
    (!places.is_empty()).then(|| Item::new(Concern::Disrupts, text).at(places))
}

/// Helm keeps what it rendered, so an edit of the template counts only once the release is upgraded.
fn from_charts(findings: &[&Finding]) -> Option<Item> {
    let moved = findings.iter().filter(|finding| finding.rule.topic() == Topic::Version);
    let objects: BTreeSet<String> = moved.flat_map(|finding| &finding.rendered_as).map(ToString::to_string).collect();
    let text =
        "A chart emits these at the old versions. Its release must be upgraded to the new templates before you go on.";
    (!objects.is_empty()).then(|| Item::new(Concern::Task, text).at(objects))
}

impl<'c> Planner<'c> {
    /// The Git step, after a migration if the API server would otherwise refuse the new versions.
    pub(super) fn git_with_preparation(
        &mut self,
        group: &[&PlannedCluster<'c>],
        (from, to): Leg<'c>,
        findings: &[&Finding],
    ) -> Vec<Step> {
        let has_default =
            |(kind, version): &&(&str, &str)| self.context.catalog.default_unknown_to(from, kind, version).is_some();
        let at_risk: Vec<String> =
            self.used.iter().filter(has_default).map(|(kind, version)| format!("{kind} {version}")).collect();
        let Some(git) = self.git((from, to), findings) else { return Vec::new() };
        let preparation = (!at_risk.is_empty()).then(|| Step {
            details: format!(
                "While managedFields name {}, an apply at a newer version can fail with `field not declared in schema`, on a field that the newer one sets by default. Push straight afterwards: until then, a manifest that still has a removed field can fail in the same way.",
                listed(&at_risk, 4)
            ),
            commands: vec![on_each(group, |_| Remote::migrate_storage(true))],
            expect: "nothing left to migrate".to_owned(),
            rollback: NO_WAY_BACK.to_owned(),
            ..Step::new(
                StepKind::Storage,
                "Migrate the stored objects once before the push",
                on_each(group, |_| Remote::migrate_storage(false)),
            )
        });
        preparation.into_iter().chain([git]).collect()
    }

    fn git(&mut self, (from, to): Leg<'c>, findings: &[&Finding]) -> Option<Step> {
        let is_final = from.version == to.version;
        let must_move = |(kind, version): &(&str, &str)| {
            if is_final { to.storage(kind) != Some(version) } else { !to.serves(kind, version) }
        };
        let mut moving: Vec<(&str, &str)> = self.used.iter().copied().filter(must_move).collect();
        let files = self.options.files.as_deref();
        if files.is_none() && !is_final && self.context.inventory.clusters.is_empty() {
            moving.extend(
                from.crds
                    .values()
                    .flat_map(|crd| crd.versions.iter().map(|api| (crd.kind.as_str(), api.name.as_str())))
                    .filter(must_move),
            );
        }
        let by_hand: Vec<&Finding> = findings.iter().copied().filter(|finding| needs_a_person(finding)).collect();
        if moving.is_empty()
            && by_hand.is_empty()
            && !findings.iter().any(|finding| finding.location.is_some() && finding.severity > Severity::Info)
        {
            return None;
        }
        let newest_shared = |kind: &str| {
            from.crds
                .get(kind)?
                .versions
                .iter()
                .map(|api| api.name.as_str())
                .filter(|version| to.serves(kind, version))
                .max_by(|a, b| compare_api_versions(a, b))
        };
        let moves = self.used.iter().chain(&moving).filter_map(|(kind, version)| {
            let shared = newest_shared(kind).filter(|shared| compare_api_versions(shared, version).is_gt())?;
            Some(format!("{kind} {version} to {shared}"))
        });
        let moves = Vec::from_iter(moves.collect::<BTreeSet<String>>());

        let moved: Vec<(&str, &str)> = self
            .used
            .iter()
            .map(|(kind, version)| {
                (
                    *kind,
                    newest_shared(kind)
                        .filter(|shared| compare_api_versions(shared, version).is_gt())
                        .unwrap_or(version),
                )
            })
            .collect();
        self.used = moved.into_iter().collect();
        // Where Git tells each cluster's release, `fix` respects them all.
        let knows_each = self.has_several_releases
            && self.context.inventory.installs.iter().all(|install| install.live.is_none() || install.in_git.is_some());
        let current = Some(from.version.clone()).filter(|_| !knows_each);
        let (inputs, target) = (files.unwrap_or_default().to_owned(), to.version.clone());
        let fix = Local::Fix { inputs: inputs.clone(), current: current.clone(), target: target.clone() };
        let audit = Local::Audit { inputs, current, target, cli: from.version.clone() };
        let lead =
            if moves.is_empty() { String::new() } else { format!("This moves {}. ", listed(&moves, usize::MAX)) };
        let title: String = match is_final {
            true => "Move the manifests to the newest APIs".to_owned(),
            false => format!("Prepare Git for Flux {}", to.version),
        };
        let order: &str =
            if self.waves.len() > 1 { " the files of one wave at a time, the shared ones last" } else { "" };
        Some(Step {
            details: format!(
                "{lead}`fix` names whatever it holds back. Commit and push{order}, and wait until every Kustomization is Ready at that commit."
            ),
            items: items(&by_hand).into_iter().chain(from_charts(findings)).chain(helm_upgrades(findings)).collect(),
            commands: vec![Command::Local(fix)],
            rollback: format!("Revert the commit; Flux {} serves the versions on both sides of it.", from.version),
            ..Step::new(StepKind::Git, title, Command::Local(audit))
        })
    }

    /// Clears what `to` drops; or, for clusters that have reached it, all that it does not store.
    pub(super) fn storage(
        &self,
        group: &[&PlannedCluster<'c>],
        to: &Release,
        stored_fields: &[&Finding],
    ) -> Option<Step> {
        let is_final: bool = group.iter().all(|cluster| cluster.release.version == to.version);
        let is_due = |(kind, version): &&(&str, &str)| {
            if is_final { to.storage(kind) != Some(version) } else { !to.serves(kind, version) }
        };
        let due: BTreeSet<&(&str, &str)> =
            group.iter().flat_map(|cluster| cluster.recorded.iter().filter(is_due)).collect();
        let due: Vec<String> = due.into_iter().map(|(kind, version)| format!("{kind} {version}")).collect();
        let is_behind = |cluster: &&PlannedCluster<'c>| cluster.recorded.iter().any(|recorded| is_due(&recorded));
        let behind: Vec<&PlannedCluster<'c>> = group.iter().copied().filter(is_behind).collect();
        let reason: String = match (is_final, listed(&due, 4)) {
            (true, due) => format!("It clears {due}, which a later Flux will drop"),
            (false, due) => format!(
                "Flux {} drops {due}, and fails while the cluster still records a version that it drops",
                to.version
            ),
        };
        (!behind.is_empty()).then(|| Step {
            clusters: if behind.len() < group.len() { names(&behind) } else { Vec::new() },
            details: format!(
                "{reason}. Do this after Git has reconciled, or an apply records the old version again. The first command is a preview."
            ),
            items: items(stored_fields),
            commands: [false, true].map(|apply| on_each(&behind, |_| Remote::migrate_storage(apply))).into(),
            expect: "nothing left to migrate".to_owned(),
            rollback: NO_WAY_BACK.to_owned(),
            ..Step::new(StepKind::Storage, "Migrate the stored objects", on_each(&behind, |_| Remote::migrate_storage(false)))
        })
    }
}
