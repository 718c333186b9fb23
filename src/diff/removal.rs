//! What leaves a Kustomization or a HelmRelease, and whether Flux deletes it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::comparison::{Comparison, Progress};
use super::document::{Action, Change, Hazard};
use super::live::live_object;
use super::release_identity::new_identity;
use super::side::Deployer;
use crate::catalog::Rule;
use crate::drift::{KUSTOMIZE_PREFIX, Reconciler, data_lost_with, is_workload};
use crate::finding::{Severity, listed};
use crate::inventory::{Live, ObjectKey};
use crate::yaml::Node;

const NAMES_SHOWN: usize = 3;

/// The circumstances in which objects leave a deployer.
struct Removal<'l> {
    by: &'l Deployer<'l>,
    /// Why it deletes none of them.
    kept_because: Option<&'static str>,
    /// The deployer itself is deleted, or its release uninstalled.
    is_owner_deleted: bool,
    certain: bool,
    held: Option<String>,
}

fn prunes(deployer: &Deployer<'_>) -> bool {
    // The field is required, and absent only where no file defines the Kustomization.
    deployer.is_helm() || deployer.definition.at("spec.prune").as_bool() != Some(false)
}

impl Comparison<'_> {
    pub fn find_removals(&self, progress: &mut Progress) {
        let mut pending: Vec<(Removal, Vec<&ObjectKey>)> = Vec::new();
        for before in &self.before().deployers {
            let Some((after, held)) = self.after().deployer(&before.key).zip(progress.holds.get(&before.key)) else {
                continue;
            };
            let held: Option<String> = held.clone();
            let renamed = new_identity(before.definition, after.definition).filter(|_| before.is_helm());
            if let Some(part) = renamed {
                let hazard: Hazard = self.uninstall(before, &format!("its {part} changes"), " and install it anew");
                progress
                    .change_of(&before.key)
                    .into_iter()
                    .zip([hazard])
                    .for_each(|(change, it)| change.hazards.push(it));
            }
            // The Flux Operator takes over a Kustomization that applied itself, and with it much that it applied.
            let is_taken_over: bool =
                before.objects.contains_key(&before.key) && !after.objects.contains_key(&before.key);
            let is_gone =
                |key: &&ObjectKey| renamed.is_some() || (after.unbuilt.is_none() && !after.objects.contains_key(key));
            // If `prune` changes too, the Kustomization may reconcile the new revision before its parent updates it.
            let removal = Removal {
                by: before,
                kept_because: (!prunes(before) && !prunes(after)).then_some("`prune` is off"),
                is_owner_deleted: renamed.is_some(),
                certain: prunes(before) == prunes(after)
                    && after.doubt.is_none()
                    && after.unbuilt.is_none()
                    && !is_taken_over,
                held,
            };
            pending.push((removal, before.objects.keys().filter(is_gone).filter(|key| **key != before.key).collect()));
        }
        let mut ended: BTreeSet<&ObjectKey> = BTreeSet::new();
        while let Some((removal, keys)) = pending.pop() {
            for key in keys {
                let is_deleted: bool = self.remove(&removal, key, progress);
                if let Some(child) = self.before().deployer(key).filter(|_| is_deleted && ended.insert(key)) {
                    pending.push((self.ending(child, &removal, progress), child.objects.keys().collect()));
                }
            }
        }
        let is_foreign =
            |it: &&Deployer| !it.is_helm() && self.after().deployer(&it.key).is_none() && !ended.contains(&it.key);
        for deployer in self.before().deployers.iter().filter(is_foreign).filter(|it| it.parent.is_none()) {
            let why = "nothing that was built from these files defines it".to_owned();
            progress.outcome.left_out.push((why, format!("what {} applies", self.name(&deployer.key))));
        }
    }

    /// What a deployer does with its objects when `parent` deletes it.
    fn ending<'l>(&self, deployer: &'l Deployer<'l>, parent: &Removal<'_>, progress: &mut Progress) -> Removal<'l> {
        let kept_because: Option<&str> = match deployer.definition.str_at("spec.deletionPolicy") {
            _ if deployer.is_suspended() => Some("its owner is suspended when it is deleted"),
            Some("Orphan") => Some("its owner has `deletionPolicy: Orphan`"),
            Some("Delete" | "WaitForTermination") => None,
            _ => (!prunes(deployer)).then_some("`prune` is off"),
        };
        if let Some(change) = progress.change_of(&deployer.key).filter(|_| kept_because.is_none()) {
            change
                .hazards
                .extend(deployer.is_helm().then(|| self.uninstall(deployer, "the HelmRelease is pruned", "")));
            change.notes.extend(deployer.unbuilt.as_ref().map(|_| "its objects go too, and are not known".to_owned()));
        }
        Removal {
            by: deployer,
            kept_because,
            is_owner_deleted: true,
            certain: parent.certain,
            held: parent.held.clone(),
        }
    }

    fn uninstall(&self, release: &Deployer<'_>, cause: &str, then: &str) -> Hazard {
        let reconciler = Reconciler::new(release.definition, self.install);
        let is_kept = |key: &ObjectKey| {
            release.manifest(key, &self.release).is_some_and(|it| reconciler.protection(&it).is_some())
        };
        let holders =
            release.objects.keys().filter(|key| data_lost_with(&key.group, &key.kind).is_some() && !is_kept(key));
        let holders: Vec<String> = holders.map(|key| self.name(key)).collect();
        let with: String = if holders.is_empty() {
            String::new()
        } else {
            format!(", with {} and the data there", listed(&holders, NAMES_SHOWN))
        };
        Hazard {
            rule: Rule::ReleaseUninstalled,
            severity: Severity::Warning,
            message: format!("{cause}, so Flux will uninstall the release{then}. That deletes its objects{with}"),
            advice: "if it must keep running, keep its names; to retire or rename only the HelmRelease, suspend it in an earlier commit".to_owned(),
        }
    }

    /// Returns whether the object is deleted for good.
    fn remove(&self, removal: &Removal<'_>, key: &ObjectKey, progress: &mut Progress) -> bool {
        let by: &Deployer = removal.by;
        let live: Option<Value> = self.cluster.and_then(|cluster| live_object(cluster, key));
        let is_missing: bool = self.cluster.is_some_and(|it| matches!(it.objects.get(key), Some(Live::Missing)));
        let label = |live: &Value, name: &str| live["metadata"]["labels"][format!("{KUSTOMIZE_PREFIX}{name}")].clone();
        let is_own =
            |live: &Value| label(live, "name") == *by.key.name && label(live, "namespace") == *by.key.namespace;
        // An uninstall reads the policy from the manifest, and everything else from the live object.
        let judged: Option<Value> = live.clone().filter(|_| !(by.is_helm() && removal.is_owner_deleted));
        let judged: Value = judged.or_else(|| by.manifest(key, &self.release)).unwrap_or_default();
        let protection = Reconciler::new(by.definition, self.install).protection(&judged);
        let spared: Option<String> = match (removal.kept_because, protection) {
            _ if is_missing => return false,
            (Some(why), _) => Some(why.to_owned()),
            (_, Some(policy)) => Some(format!("it has `{policy}`")),
            _ if !by.is_helm() && live.as_ref().is_some_and(|live| !is_own(live)) => {
                Some("its labels name another owner".to_owned())
            }
            _ => None,
        };
        if let Some(new_owner) = self.after().deployer_of(key).filter(|_| !by.is_remote) {
            if spared.is_none() && !self.goes_first(new_owner, by, removal) {
                self.report_deletion_during_move(removal, new_owner, key, progress);
            }
            return false;
        }
        let action: Action = if spared.is_some() { Action::Orphaned } else { Action::Pruned };
        let mut change = Change {
            location: None,
            certain: removal.certain,
            doubt: self.after().deployer(&by.key).and_then(|after| Some(self.mask().text(after.doubt.as_ref()?))),
            held: removal.held.clone(),
            notes: spared.iter().map(|why| format!("it stays in the cluster, because {why}")).collect(),
            ..self.change(action, key, by)
        };
        let lost = data_lost_with(&key.group, &key.kind)
            .filter(|_| spared.is_none() && !(by.is_helm() && removal.is_owner_deleted));
        change.hazards.extend(lost.map(|lost| self.loss(by, key, lost)));
        // An uninstall overrides what an upgrade would have done.
        match progress.change_of(key).filter(|known| known.applied_by == change.applied_by) {
            Some(known) => *known = change,
            None => progress.add(change),
        }
        spared.is_none()
    }

    fn loss(&self, by: &Deployer<'_>, key: &ObjectKey, lost: &str) -> Hazard {
        let wanted = self.after().deployers.iter().filter(|it| !it.is_remote).flat_map(|it| it.objects.keys());
        let inside = wanted.filter(|it| key.is("", "Namespace") && it.namespace == key.name);
        let inside: Vec<String> = inside.map(|key| self.name(key)).collect();
        let still: String = if inside.is_empty() {
            String::new()
        } else {
            format!(". Git still has {} in it", listed(&inside, NAMES_SHOWN))
        };
        Hazard {
            rule: Rule::NextApplyDeletes,
            severity: if inside.is_empty() { Severity::Warning } else { Severity::Error },
            message: format!("it has left the manifests, so Flux will prune it, which deletes {lost}{still}"),
            advice: format!("to keep it, {}", protect_first(by)),
        }
    }

    /// Whether `new_owner` relabels its objects before `by` prunes. A dependency on the same source must have its revision.
    fn goes_first(&self, new_owner: &Deployer<'_>, by: &Deployer<'_>, removal: &Removal<'_>) -> bool {
        let names_new_owner = |it: &Node| {
            it.str_at("name") == Some(&new_owner.key.name)
                && it.str_at("namespace").unwrap_or(&by.key.namespace) == new_owner.key.namespace
        };
        let [source, own] = [new_owner, by].map(|it| it.definition.at("spec.sourceRef"));
        let waits: bool = by.definition.at("spec.dependsOn").items().iter().any(names_new_owner);
        waits && source.same_data(own) && !removal.is_owner_deleted && !by.is_helm() && !new_owner.is_helm()
    }

    fn report_deletion_during_move(
        &self,
        removal: &Removal<'_>,
        new_owner: &Deployer<'_>,
        key: &ObjectKey,
        progress: &mut Progress,
    ) {
        if progress.change_of(key).is_none() {
            progress.add(Change { held: removal.held.clone(), ..self.change(Action::Moved, key, new_owner) });
        }
        let Some(change) = progress.change_of(key) else { return };
        let by: &Deployer = removal.by;
        if new_owner.key == by.key {
            (change.action, change.restarts_pods) = (Action::Recreated, is_workload(&key.group, &key.kind));
            // The new release meets no old object, so nothing is refused.
            return change.hazards.clear();
        }
        let lost: String = match (data_lost_with(&key.group, &key.kind), self.before().deployer(key)) {
            (Some(lost), _) => format!(", which deletes {lost}"),
            (_, Some(own)) if own.is_helm() && !own.is_suspended() => ", which uninstalls the release".to_owned(),
            (_, Some(own)) if prunes(own) && !own.is_suspended() => ", and with it all that it applies".to_owned(),
            _ => String::new(),
        };
        let [from, to] = [by, new_owner].map(|it| self.name(&it.key));
        // Only another Kustomization changes the labels by which a Kustomization knows its own.
        let when: &str = if by.is_helm() || new_owner.is_helm() {
            "The first deletes it all the same"
        } else {
            "If the first reconciles first, it deletes the object"
        };
        change.hazards.push(Hazard {
            rule: if super::side::is_helm_release(key) { Rule::ReleaseUninstalled } else { Rule::NextApplyDeletes },
            severity: Severity::Warning,
            message: format!("it moves from {from} to {to}. {when}{lost}"),
            advice: format!("before you move it, {}", protect_first(by)),
        });
    }
}

fn protect_first(by: &Deployer<'_>) -> String {
    let annotation: String = if by.is_helm() {
        "helm.sh/resource-policy: keep".to_owned()
    } else {
        format!("{KUSTOMIZE_PREFIX}prune: disabled")
    };
    format!("annotate it with `{annotation}` in an earlier commit, and let Flux apply that")
}
