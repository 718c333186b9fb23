//! The steps that make a cluster ready for a hop: a backup, its drift, and its Kubernetes.

use std::collections::BTreeSet;

use super::hop::Planner;
use super::site::Site;
use super::{Item, Step};
use crate::catalog::{LooseVersion, Release, short};
use crate::finding::{Finding, Outcome, listed};

impl<'c> Planner<'c> {
    pub fn backup(&self, group: &[&mut Site<'c>], from: &Release) -> Step {
        let file = |site: &Site<'_>| {
            let name: String = site
                .install
                .name
                .chars()
                .filter(|_| site.install.live.is_some())
                .map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '-' })
                .collect();
            format!("\"$HOME\"/flux-{}{}{name}.yaml", from.version, if name.is_empty() { "" } else { "-" })
        };
        let commands = self.for_each(group, |site, _, other| {
            let kinds = format!("\"$(kubectl{other} api-resources -o name | grep -F .fluxcd.io | paste -sd, -)\"");
            vec![format!("(umask 077; kubectl{other} get {kinds} -A -o yaml --show-managed-fields > {})", file(site))]
        });
        let checks = self.for_each(group, |site, _, _| vec![format!("test -s {}", file(site))]);
        let details = format!(
            "Use flux CLI {} until the upgrade step. The file holds Helm values, so keep it out of Git.",
            from.version
        );
        Step {
            title: "Back up the Flux objects".to_owned(),
            details,
            commands,
            verify: checks.join(" && "),
            ..Step::default()
        }
    }

    pub fn drift(&self, group: &[&mut Site<'c>], findings: &[&Finding]) -> Option<Step> {
        let undone = findings.iter().filter_map(|finding| Some((finding, finding.drift.as_ref()?)));
        let undone = undone.filter(|(_, drift)| {
            matches!(drift.outcome, Outcome::Reverted | Outcome::Removed | Outcome::Restored | Outcome::Blocked)
        });
        let items = undone.map(|(finding, drift)| {
            let restarts =
                if drift.restarts_pods && !finding.message.contains("pods") { " Its pods restart." } else { "" };
            Item {
                text: format!("{}.{restarts}", finding.message.trim_end_matches('.')),
                places: vec![finding.place()],
            }
        });
        let items: Vec<Item> = items.collect();
        let audits = self.for_each(group, |_, own, _| {
            vec![format!("fluxaudit audit{}{own}", self.options.files.as_deref().unwrap_or_default())]
        });
        (!items.is_empty()).then(|| Step {
            title: "Decide about the edits that the next reconcile will undo".to_owned(),
            details: "Every step below makes Flux reconcile. Put what you want to keep in Git first.".to_owned(),
            items,
            verify: audits.join("; "),
            expect: "only drift that you accept losing".to_owned(),
            rollback: "An edit that Flux has undone must be made again by hand.".to_owned(),
            ..Step::default()
        })
    }

    pub fn kubernetes(&self, group: &mut [&mut Site<'c>], to: &Release) -> Option<Step> {
        let floor = to.kubernetes_floor()?;
        let is_known_to_fit = |site: &&mut Site<'c>| {
            site.kubernetes.as_ref().is_some_and(|version| to.accepts_kubernetes(version))
                || (site.kubernetes.is_none() && site.release.kubernetes == to.kubernetes)
        };
        if group.iter().all(is_known_to_fit) {
            return None;
        }
        let known: BTreeSet<String> = group
            .iter()
            .filter(|site| !is_known_to_fit(site))
            .filter_map(|site| site.kubernetes.as_ref())
            .map(ToString::to_string)
            .collect();
        let verify = self.for_each(group, |_, _, other| vec![format!("kubectl{other} version")]).join(" && ");
        for site in group
            .iter_mut()
            .filter(|site| site.kubernetes.as_ref().is_some_and(|version| !to.accepts_kubernetes(version)))
        {
            site.kubernetes = Some(LooseVersion { version: floor.clone(), has_patch: floor.patch > 0 });
        }
        let floor = short(&floor);
        let title = if known.is_empty() {
            format!("Make sure that Kubernetes is {floor} or later")
        } else {
            format!("Upgrade Kubernetes from {} to {floor}", listed(&Vec::from_iter(known), 3))
        };
        let details = format!(
            "Flux {} needs it, and installing does not check. Kubernetes moves one minor at a time.",
            to.version
        );
        Some(Step {
            title,
            details,
            verify,
            expect: format!("a server version of {floor} or later"),
            rollback: "Kubernetes cannot be downgraded.".to_owned(),
            ..Step::default()
        })
    }
}
