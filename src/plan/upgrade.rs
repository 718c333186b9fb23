//! The upgrade of one wave, and the gate after it.

use super::hop::{Batch, Planner};
use super::installer::Upgrade;
use super::item::merged;
use super::planned_cluster::{PlannedCluster, names, on_each};
use super::{Concern, Item, Step, StepKind};
use crate::catalog::{LooseVersion, Release};
use crate::finding::listed;
use crate::inventory::{Inventory, Method};
use crate::shell::{Command, Remote};

fn shares_pin(cluster: &PlannedCluster<'_>, others: &[&PlannedCluster<'_>]) -> bool {
    others.iter().any(|other| cluster.installer.shares_pin(&other.installer))
}

impl<'c> Planner<'c> {
    /// The steps, and what each cluster runs after them. `items` go with the first upgrade.
    pub(super) fn upgrade(&self, batch: &Batch<'_, 'c>, items: Vec<Item>) -> (Vec<Step>, Vec<LooseVersion>) {
        let mut lands: Vec<LooseVersion> = Vec::new();
        let mut steps: Vec<(&PlannedCluster<'c>, Step)> = Vec::new();
        for cluster in batch.clusters {
            let is_shared: bool = shares_pin(cluster, batch.earlier) || shares_pin(cluster, batch.later);
            let mut upgrade: Upgrade = cluster.installer.upgrade(self.context, &cluster.state(), batch.to, is_shared);
            lands.push(upgrade.lands.clone());
            steps.extend(upgrade.preparation.take().map(|step| (*cluster, step)));
            steps.push((cluster, self.step_of(cluster, batch, upgrade)));
        }
        steps.sort_by_key(|(_, step)| step.kind == StepKind::Upgrade);
        let mut steps: Vec<Step> = shared(steps, batch.clusters.len());
        if let Some(first) = steps.iter_mut().find(|step| step.kind == StepKind::Upgrade) {
            first.items.extend(items);
        }
        let steps = self.hold(batch).into_iter().chain(steps).chain([gate(batch, &lands)]);
        (steps.collect(), lands)
    }

    fn step_of(&self, cluster: &PlannedCluster<'c>, batch: &Batch<'_, 'c>, mut upgrade: Upgrade) -> Step {
        let is_whole: bool = cluster.installer.is_whole_manifest(self.context.inventory);
        if is_whole && shares_pin(cluster, batch.earlier) {
            upgrade.details =
                "An earlier wave has changed the manifests. Resume the Kustomization that applies them.".to_owned();
            upgrade.command = Some(Command::on(&cluster.access, Remote::SuspendOwner(false)));
            upgrade.items.clear();
            upgrade.rollback =
                upgrade.rollback.map(|_| "Revert the commit, which takes the earlier waves back too.".to_owned());
        } else {
            let release = upgrade.lands.has_patch.then(|| self.context.catalog.at(&upgrade.lands.version));
            upgrade.items.extend(pinned_images(self.context.inventory, cluster, release));
            if !is_whole && shares_pin(cluster, batch.later) {
                let text = "Later waves read the same pin, and would move with this one. Give this wave its own version, in a patch or a variable, and change the shared one with the last wave.";
                upgrade.items.insert(0, Item::new(Concern::Task, text));
            }
        }
        let irreversible: Option<String> = match &cluster.newly_stored(batch.to)[..] {
            [] => upgrade.rollback.clone().err(),
            stored => Some(format!("the new CRDs store {}, and then refuse the older ones", listed(stored, 3))),
        };
        let rollback: String = match &irreversible {
            Some(why) => format!("None, because {why}. Fix forward."),
            None => upgrade.rollback.unwrap_or_default(),
        };
        let verify = Command::on(&cluster.access, Remote::Gate { flux: upgrade.lands.to_string(), before: None });
        Step {
            details: upgrade.details,
            items: upgrade.items,
            commands: upgrade.command.into_iter().collect(),
            rollback,
            irreversible,
            ..Step::new(
                StepKind::Upgrade,
                format!("Upgrade the controllers and CRDs to Flux {}", upgrade.lands),
                verify,
            )
        }
    }

    /// For the later clusters whose manifests this wave is the first to change.
    fn hold(&self, batch: &Batch<'_, 'c>) -> Option<Step> {
        let is_held = |cluster: &&PlannedCluster<'c>| {
            cluster.installer.is_whole_manifest(self.context.inventory)
                && shares_pin(cluster, batch.clusters)
                && !shares_pin(cluster, batch.earlier)
        };
        let held: Vec<&PlannedCluster<'c>> = batch.later.iter().copied().filter(is_held).collect();
        (!held.is_empty()).then(|| Step {
            clusters: names(&held),
            details: "They read the same Flux manifests as this wave, and would upgrade with it. The command suspends the Kustomization that applies those, so all else in that Kustomization waits too. It holds unless Git sets `suspend: false` there.".to_owned(),
            commands: vec![on_each(&held, |_| Remote::SuspendOwner(true))],
            rollback: "Resume them, with the command of their own wave, after reverting the commit.".to_owned(),
            ..Step::new(StepKind::Hold, "Hold the later waves back", on_each(&held, |_| Remote::OwnerIsSuspended))
        })
    }
}

/// Steps with one text as one step.
fn shared(steps: Vec<(&PlannedCluster<'_>, Step)>, wave_size: usize) -> Vec<Step> {
    let mut groups: Vec<(Step, Vec<Command>)> = Vec::new();
    for (cluster, mut step) in steps {
        step.clusters = vec![cluster.install.name.clone()];
        let is_same = |known: &Step| {
            (&known.title, &known.details, &known.rollback) == (&step.title, &step.details, &step.rollback)
        };
        let Some((known, checks)) = groups.iter_mut().find(|(known, _)| is_same(known)) else {
            let checks: Vec<Command> = vec![step.verify.clone()];
            groups.push((step, checks));
            continue;
        };
        known.clusters.append(&mut step.clusters);
        known.items.append(&mut step.items);
        known.commands.append(&mut step.commands);
        checks.push(step.verify);
    }
    let steps = groups.into_iter().map(|(step, checks)| Step {
        clusters: if step.clusters.len() < wave_size { step.clusters } else { Vec::new() },
        items: merged(step.items),
        commands: Command::merged(step.commands),
        verify: Command::all(checks),
        ..step
    });
    steps.collect()
}

fn gate(batch: &Batch<'_, '_>, lands: &[LooseVersion]) -> Step {
    let checks = batch.clusters.iter().zip(lands).map(|(cluster, lands)| {
        Command::on(&cluster.access, Remote::Gate { flux: lands.to_string(), before: Some(batch.backup.clone()) })
    });
    let title: &str = if batch.later.is_empty() { "Pass the gate" } else { "Pass the gate before the next wave" };
    Step {
        details: "The command has the new controllers reconcile every object. The check then waits until all that the backup shows as Ready is Ready again.".to_owned(),
        commands: vec![on_each(batch.clusters, |_| Remote::RequestReconcileOfAll)],
        ..Step::new(StepKind::Gate, title, Command::all(checks))
    }
}

/// Tags that an overlay pins stay behind unless they are changed in the same commit.
fn pinned_images(inventory: &Inventory<'_>, cluster: &PlannedCluster<'_>, to: Option<&Release>) -> Vec<Item> {
    let install = cluster.install.in_git.as_deref().unwrap_or(cluster.install);
    let mirror = cluster.install.registry().or(install.registry());
    let mirror = mirror.filter(|_| cluster.install.method != Method::CloudExtension);
    let mut items: Vec<Item> =
        Vec::from_iter(mirror.map(|it| Item::new(Concern::Task, format!("Mirror the new images to `{it}` first."))));
    for controller in &install.controllers {
        let Some(at) = controller.location.as_ref().filter(|at| !cluster.installer.replaces(inventory, at.id)) else {
            continue;
        };
        let tag = to.and_then(|release| release.controllers.get(controller.name));
        let tag: String = tag.map_or_else(|| "the release's tag".to_owned(), |version| format!("v{version}"));
        let digest: &str = if controller.image.digest.is_some() { ", with its digest" } else { "" };
        let text = format!("In the same commit, move {} to {tag}{digest}.", controller.name);
        items.push(Item::new(Concern::Task, text).at([at]));
    }
    if cluster.install.controllers.iter().any(|controller| controller.deployment.contains("-shard")) {
        items.push(Item::new(Concern::Task, "Upgrade every shard in this hop: they share the CRDs."));
    }
    items
}
