//! The steps that move manifests and stored objects off old versions.

use std::collections::BTreeSet;

use super::Step;
use super::hop::{Leg, Planner};
use super::item::{items, needs_a_person};
use super::site::Site;
use crate::catalog::compare_api_versions;
use crate::finding::{Finding, Severity, listed};

const NO_WAY_BACK: &str = "None. The command first saves each object as it was, and says where.";

impl<'c> Planner<'c> {
    /// The Git step, after a migration if the API server would otherwise refuse the new versions.
    pub(super) fn git_with_preparation(
        &mut self,
        group: &[&mut Site<'c>],
        (from, to): Leg<'c>,
        findings: &[&Finding],
    ) -> Vec<Step> {
        let has_default =
            |(kind, version): &&(&str, &str)| self.context.catalog.default_unknown_to(from, kind, version).is_some();
        let at_risk: Vec<String> =
            self.used.iter().filter(has_default).map(|(kind, version)| format!("{kind} {version}")).collect();
        let Some(git) = self.git((from, to), findings) else { return Vec::new() };
        let preparation = (!at_risk.is_empty()).then(|| Step {
            title: "Migrate the stored objects once before the push".to_owned(),
            details: format!(
                "While managedFields name {}, an apply at a newer version can fail with `field not declared in schema`, on a field that the newer one sets by default. Push straight afterwards: until then, a manifest that still has a removed field can fail in the same way.",
                listed(&at_risk, 4)
            ),
            commands: self.for_each(group, |_, own, _| vec![format!("fluxaudit fix{own} --apply")]),
            verify: self.for_each(group, |_, own, _| vec![format!("fluxaudit fix{own}")]).join(" && "),
            expect: "nothing left to migrate".to_owned(),
            rollback: NO_WAY_BACK.to_owned(),
            ..Step::default()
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
        let versions = format!(
            "{} --target {}",
            if knows_each { String::new() } else { format!(" --current {}", from.version) },
            to.version
        );
        let files = files.unwrap_or_default();
        let lead =
            if moves.is_empty() { String::new() } else { format!("This moves {}. ", listed(&moves, usize::MAX)) };
        Some(Step {
            title: if is_final {
                "Move the manifests to the newest APIs".to_owned()
            } else {
                format!("Prepare Git for Flux {}", to.version)
            },
            details: format!(
                "{lead}`fix` names whatever it holds back. Commit, push, and wait until `flux get all -A` shows every object Ready at that commit."
            ),
            items: items(&by_hand),
            commands: vec![format!("fluxaudit fix{files}{versions}")],
            verify: format!("fluxaudit audit{files}{versions} --cli-version {}", from.version),
            rollback: format!("Revert the commit; Flux {} serves the versions on both sides of it.", from.version),
            ..Step::default()
        })
    }

    pub(super) fn storage(
        &self,
        group: &[&mut Site<'c>],
        (from, to): Leg<'c>,
        stored_fields: &[&Finding],
    ) -> Option<Step> {
        let is_final = from.version == to.version;
        let is_due = |(kind, version): &&(&str, &str)| {
            if is_final { to.storage(kind) != Some(version) } else { !to.serves(kind, version) }
        };
        let due: BTreeSet<String> = group
            .iter()
            .flat_map(|site| site.recorded.iter().filter(is_due))
            .map(|(kind, version)| format!("{kind} {version}"))
            .collect();
        if due.is_empty() {
            return None;
        }
        let is_behind = |site: &Site<'_>| site.recorded.iter().any(|recorded| is_due(&recorded));
        let commands = self.for_each(group, |site, own, _| {
            ["", " --apply"]
                .iter()
                .filter(|_| is_behind(site))
                .map(|apply| format!("fluxaudit fix{own}{apply}"))
                .collect()
        });
        let audits = self.for_each(group, |_, own, _| {
            vec![format!("fluxaudit audit{own} --target {} --cli-version {}", to.version, from.version)]
        });
        let due = listed(&Vec::from_iter(due), 4);
        let reason = if is_final {
            format!("It clears {due}, which a later Flux will drop")
        } else {
            format!(
                "Flux {} drops {due}, and cannot be installed or apply while storage or managedFields name them",
                to.version
            )
        };
        Some(Step {
            title: "Migrate the stored objects".to_owned(),
            details: format!(
                "{reason}. Do it after Git has reconciled, or an apply records the old version again. The first command is a preview."
            ),
            items: items(stored_fields),
            commands,
            verify: audits.join(" && "),
            expect: "no stored-version or managed-fields-version finding".to_owned(),
            rollback: NO_WAY_BACK.to_owned(),
        })
    }
}
