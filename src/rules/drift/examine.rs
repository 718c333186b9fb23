//! Goes through the objects of one Kustomization or HelmRelease, and reports their drift.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde_json::Value;

use super::object::ManagedObject;
use crate::drift::{Ending, Manifest, Prediction, predict};
use crate::finding::{Change, Edit, EditGroup, Finding};
use crate::inventory::{Live, ObjectKey};

use super::owner::{Deferral, LiveOwner, parse};
use super::{field, other_owners, remedy};
use crate::catalog::Rule;
use crate::drift::{Exemption, is_restart_annotation, is_workload};
use crate::finding::{Drift, Outcome, Severity};

impl<'a> LiveOwner<'a> {
    /// None for an object of which there is nothing to say.
    pub fn examine(&'a self, key: &'a ObjectKey, is_shared: bool) -> Option<(ManagedObject<'a>, Prediction)> {
        let live: Value = match self.cluster.objects.get(key)? {
            Live::Present(packed) => parse(packed),
            Live::Missing => Value::Null,
            Live::Unread => return None,
        };
        let git: Value = self.manifest(key);
        let manifest: Option<Manifest> = git.is_object().then(|| Manifest {
            object: &git,
            placeholders_agree: self.render.is_none_or(|render| render.placeholders_agree),
            is_client_side: self.stored.is_some_and(|stored| !stored.server_side),
        });
        let mut prediction: Prediction = predict(&self.reconciler, manifest, &live);
        // Without an author, a difference may be Flux's own work from another spec, commit or owner.
        if is_shared || !self.is_settled() {
            prediction.verdicts.retain(|verdict| verdict.writer.is_some());
        }
        let is_notable: bool = !prediction.verdicts.is_empty() || !live["metadata"]["managedFields"].is_array();
        is_notable.then_some((
            ManagedObject { applier: self, key, git, live, deferral: None, is_reconcile_destructive: false },
            prediction,
        ))
    }

    /// `claims` has the owners of each object that has several. Only the first of them reports on it.
    pub fn findings(&'a self, claims: &BTreeMap<&ObjectKey, Vec<&LiveOwner<'_>>>) -> Vec<Finding> {
        let is_mine = |key: &&ObjectKey| claims.get(key).is_none_or(|owners| owners[0].owner.key == self.owner.key);
        let keys = self.owner.objects.par_iter().filter(is_mine);
        let examined: Vec<(ManagedObject, Prediction)> =
            keys.filter_map(|key| self.examine(key, claims.contains_key(key))).collect();
        let blockers = examined.iter().filter(|(_, prediction)| !prediction.verdicts.is_empty());
        let blockers = blockers.filter_map(|(managed, prediction)| match prediction.ending {
            Ending::Blocked { is_late, .. } => Some((self.reconciler.stage(&managed.key.kind), is_late, managed.key)),
            _ => None,
        });
        let blocker: Option<(u8, bool, &ObjectKey)> = blockers.min().filter(|_| self.reconciler.helm.is_none());
        let recreates: bool = examined.iter().any(|(_, it)| matches!(it.ending, Ending::Recreated { .. }));
        let is_blocked = |prediction: &Prediction| matches!(prediction.ending, Ending::Blocked { .. });
        // helm-controller only logs a failed dry run when another object has drifted.
        let tolerates_failure: bool =
            self.reconciler.only_warns() && examined.iter().any(|(_, prediction)| !is_blocked(prediction));
        let mut findings: Vec<Finding> = Vec::new();
        for (mut managed, mut prediction) in examined {
            managed.is_reconcile_destructive = recreates;
            let own_stage: u8 = self.reconciler.stage(&managed.key.kind);
            let blocked = blocker.filter(|(stage, ..)| *stage <= own_stage).map(|(stage, is_late, key)| Deferral {
                until: format!("once {key} no longer blocks it"),
                certain: !is_late || stage < own_stage,
            });
            let is_blocker: bool = is_blocked(&prediction);
            if is_blocker && tolerates_failure {
                prediction.verdicts.iter_mut().for_each(|verdict| verdict.certain = false);
            }
            managed.deferral = match (self.is_suspended(), is_blocker) {
                (true, _) => self.deferral(),
                (_, true) => None,
                _ => blocked.or_else(|| self.deferral()),
            };
            findings.extend(managed.findings(&prediction));
        }
        // Every edit sets the same field of the owner's manifest, so only the first is kept.
        let mut edited = findings.iter_mut().filter_map(|it| Some((&mut it.edit_group, it.fix.as_mut()?)));
        if let Some((edit_group, remedy)) = edited.find(|(_, remedy)| !remedy.edits.is_empty()) {
            *edit_group = remedy.edits.first().and_then(|edit| self.edit_group_of(edit));
            edited.for_each(|(_, remedy)| remedy.edits.clear());
        }
        findings
    }

    /// A live finding has no place in a file, so its fix is grouped by the document that it edits.
    fn edit_group_of(&self, edit: &Edit) -> Option<EditGroup> {
        let Change::Node { document, .. } = edit.change else { return None };
        let document = self.context.inventory.repository.file(edit.file).documents().get(document)?;
        Some(EditGroup::at(edit.file, document.span.start))
    }
}

impl ManagedObject<'_> {
    pub fn findings(&self, prediction: &Prediction) -> Vec<Finding> {
        if self.live.is_null() {
            return self.missing().into_iter().collect();
        }
        let fields = prediction.verdicts.iter().filter_map(|verdict| field::finding(self, prediction, verdict));
        fields.chain(other_owners::other_appliers(self, &prediction.verdicts)).chain(self.untracked()).collect()
    }

    fn missing(&self) -> Option<Finding> {
        let is_known: bool = self.git.is_object();
        let may_expire: bool = !is_known || !self.git["spec"]["ttlSecondsAfterFinished"].is_null();
        // A release that is not deployed need not have all its objects.
        let is_unsure_release: bool = self.applier.reconciler.helm.is_some() && !is_known;
        if (self.key.is("batch", "Job") && may_expire) || is_unsure_release {
            return None;
        }
        let (outcome, consequence, remedy) = match self.applier.reconciler.policy(&self.git, &Value::Null).skip {
            Some(Exemption::Uncorrected) => {
                (Outcome::Kept, "it stays away until the next Helm upgrade", remedy::correct_helm_drift(self))
            }
            Some(_) => return None,
            None if is_known => (Outcome::Restored, "Flux will create it again", remedy::reconcile(self)),
            None => {
                (Outcome::Restored, "Flux will create it, unless Git tells Flux to skip it", remedy::reconcile(self))
            }
        };
        let mut drift = Drift::new(Drift::WHOLE_OBJECT, outcome, is_known);
        drift.on_upgrade = self.applier.stored.map(|_| Outcome::Restored);
        drift.restarts_pods = outcome == Outcome::Restored && is_workload(&self.key.group, &self.key.kind);
        let message: String = format!("the object is missing from the cluster; {consequence}");
        Some(self.finding(Rule::ObjectMissing, Severity::Warning, &message, drift).remedy(remedy))
    }

    fn untracked(&self) -> Option<Finding> {
        // A dump, which has no server version, lacks managedFields when kubectl was not asked for them.
        let is_from_server: bool = self.applier.cluster.kubernetes.is_some();
        if self.live["metadata"]["managedFields"].is_array()
            || !is_from_server
            || self.applier.reconciler.helm.is_some()
        {
            return None;
        }
        let annotations = |object: &Value| object["spec"]["template"]["metadata"]["annotations"].as_object().cloned();
        let in_git = annotations(&self.git).unwrap_or_default();
        let mut live = annotations(&self.live).unwrap_or_default().into_iter().map(|(key, _)| key);
        let marker: Option<String> = live.find(|key| is_restart_annotation(key) && !in_git.contains_key(key));
        let rollout: String = marker.iter().map(|key| format!(", such as {key}, with a second rollout")).collect();
        let message: String = format!(
            "the object has lost its managedFields, so edits leave no trace; after its next apply Flux will remove \
             every field that Git lacks{rollout}"
        );
        let severity: Severity = if marker.is_some() { Severity::Warning } else { Severity::Info };
        let finding = self.finding(
            Rule::UntrackedObject,
            severity,
            &message,
            Drift::new(Drift::WHOLE_OBJECT, Outcome::Unknown, false),
        );
        Some(
            finding.remedy(crate::finding::Remedy::manual(
                "put what must stay in Git before the object next changes there",
            )),
        )
    }
}
