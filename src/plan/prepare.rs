//! The steps that make a cluster ready for a hop: its health, a backup, its drift, and its Kubernetes.

use std::collections::BTreeSet;

use semver::Version;

use super::hop::Planner;
use super::item::{is_automatic, items, merged, position_of};
use super::planned_cluster::{PlannedCluster, names, on_each};
use super::shared::concerns;
use super::{Concern, Item, Step, StepKind};
use crate::catalog::{Release, Rule, short};
use crate::finding::{Finding, Outcome, listed, sentence};
use crate::shell::{Backup, Command, Local, Remote};

impl<'c> Planner<'c> {
    pub fn health(&self, group: &[&PlannedCluster<'c>], findings: &[&Finding]) -> Option<Step> {
        let items: Vec<Item> =
            items(findings).into_iter().map(|item| Item { concern: Concern::Blocks, ..item }).collect();
        let audit = Remote::Audit { inputs: self.options.files.clone().unwrap_or_default(), target: None, cli: None };
        (!items.is_empty()).then(|| Step {
            details: "What does not reconcile takes none of the changes below, and the gate cannot tell whether the upgrade broke it.".to_owned(),
            items,
            expect: "no `not-ready` and no `suspended` finding".to_owned(),
            ..Step::new(StepKind::Health, "Get every Flux object to reconcile", on_each(group, |_| audit.clone()))
        })
    }

    pub fn backup(&self, group: &[&PlannedCluster<'c>], backup: &Backup) -> Step {
        Step {
            details: "The gate compares with this backup later. It holds Helm values, so keep it out of Git. Keep each cluster's flux CLI, in CI too, until that cluster is upgraded.".to_owned(),
            commands: vec![on_each(group, |_| Remote::Save(backup.clone()))],
            ..Step::new(StepKind::Backup, "Back up the Flux objects", on_each(group, |_| Remote::IsSaved(backup.clone())))
        }
    }

    pub fn drift(&self, group: &[&PlannedCluster<'c>], findings: &[&Finding]) -> Option<Step> {
        let undone = findings.iter().filter_map(|finding| Some((finding, finding.drift.as_ref()?)));
        let undone = undone.filter(|(_, drift)| {
            matches!(drift.outcome, Outcome::Reverted | Outcome::Removed | Outcome::Restored | Outcome::Blocked)
        });
        let items: Vec<Item> = merged(undone.map(|(finding, drift)| {
            let restarts =
                if drift.restarts_pods && !finding.message.contains("pods") { " Its pods restart." } else { "" };
            let concern = match drift.outcome {
                Outcome::Blocked => Concern::Blocks,
                _ if drift.restarts_pods => Concern::Disrupts,
                _ => Concern::Task,
            };
            Item::new(concern, sentence(&finding.message) + restarts).at(position_of(finding))
        }));
        let is_drifted = |cluster: &&PlannedCluster<'c>| {
            findings.iter().any(|it| it.cluster_names().any(|name| name == cluster.install.name))
        };
        let drifted: Vec<&PlannedCluster<'c>> = group.iter().copied().filter(is_drifted).collect();
        let audit = Remote::Audit { inputs: self.options.files.clone().unwrap_or_default(), target: None, cli: None };
        let verify = on_each(if drifted.is_empty() { group } else { &drifted }, |_| audit.clone());
        (!items.is_empty()).then(|| Step {
            details: "Every step below makes Flux reconcile. Put what you want to keep in Git first.".to_owned(),
            items,
            expect: "only drift that you accept losing".to_owned(),
            rollback: "An edit that Flux has undone must be made again by hand.".to_owned(),
            ..Step::new(StepKind::Drift, "Decide about the edits that the next reconcile will undo", verify)
        })
    }

    /// `removed` holds what the upgrade would break.
    pub fn kubernetes(&self, group: &[&PlannedCluster<'c>], to: &Release, removed: &[&Finding]) -> Option<Step> {
        let behind: Vec<&PlannedCluster<'c>> =
            group.iter().copied().filter(|cluster| cluster.may_be_too_old_for(to)).collect();
        let why: String = format!("Flux {} needs it, and installing does not check.", to.version);
        self.kubernetes_step(group, &behind, &to.kubernetes_floor()?, why, removed)
    }

    /// The rest of the way to a Kubernetes that the user named.
    pub fn kubernetes_target(&self, group: &[&PlannedCluster<'c>], removed: &[&Finding]) -> Option<Step> {
        let target: &Version = &self.context.inventory.stated.kubernetes_target.as_ref()?.version;
        let is_behind =
            |cluster: &&PlannedCluster<'c>| oldest_kubernetes(cluster).is_none_or(|oldest| oldest.minor < target.minor);
        let behind: Vec<&PlannedCluster<'c>> = group.iter().copied().filter(is_behind).collect();
        self.kubernetes_step(group, &behind, target, "It is the target that you named.".to_owned(), removed)
    }

    fn kubernetes_step(
        &self,
        group: &[&PlannedCluster<'c>],
        behind: &[&PlannedCluster<'c>],
        to: &Version,
        why: String,
        removed: &[&Finding],
    ) -> Option<Step> {
        let (minor, to) = (to.minor, short(to));
        let known = behind.iter().filter_map(|cluster| cluster.kubernetes.as_ref());
        let known: Vec<String> = Vec::from_iter(known.map(ToString::to_string).collect::<BTreeSet<String>>());
        let title = match known.len() {
            0 => format!("Make sure that Kubernetes is {to} or later"),
            _ => format!("Upgrade Kubernetes from {} to {to}", listed(&known, 3)),
        };
        let removed: Vec<&Finding> = removed.iter().copied().filter(|finding| concerns(finding, behind)).collect();
        let flux = group.iter().map(|cluster| &cluster.release.version).min()?;
        let oldest: Option<Version> = behind.iter().filter_map(|cluster| oldest_kubernetes(cluster)).min();
        let fix =
            self.options.files.as_ref().zip(oldest).filter(|_| removed.iter().any(|finding| is_automatic(finding)));
        let fix = fix.map(|(files, oldest)| Local::Fix {
            inputs: format!(
                "{files} --only {} --kubernetes-version {} --kubernetes-target 1.{minor}",
                Rule::KubernetesApiRemoved,
                short(&oldest)
            ),
            current: Some(flux.clone()),
            target: flux.clone(),
        });
        let first: &str =
            if removed.is_empty() { "" } else { " Move what is listed first, each before the minor that removes it." };
        (!behind.is_empty()).then(|| Step {
            clusters: if behind.len() < group.len() { names(behind) } else { Vec::new() },
            details: format!("{why} Kubernetes moves one minor at a time.{first}"),
            items: items(&removed),
            commands: fix.into_iter().map(Command::Local).collect(),
            expect: format!("a server version of {to} or later"),
            rollback: "Kubernetes cannot be downgraded.".to_owned(),
            irreversible: (!known.is_empty()).then(|| "Kubernetes cannot be downgraded".to_owned()),
            ..Step::new(StepKind::Kubernetes, title, on_each(behind, |_| Remote::KubernetesVersion))
        })
    }
}

/// The one that it runs, or else the floor of its Flux.
fn oldest_kubernetes(cluster: &PlannedCluster<'_>) -> Option<Version> {
    cluster.kubernetes.as_ref().map(|known| known.version.clone()).or_else(|| cluster.release.kubernetes_floor())
}
