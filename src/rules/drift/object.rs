//! The findings about one live object.

use serde_json::Value;

use super::owner::{Deferral, LiveOwner};
use super::{field, other_owners, remedy};
use crate::catalog::Rule;
use crate::drift::{Exemption, Prediction, is_restart_annotation, is_workload};
use crate::finding::{Drift, Finding, Outcome, Severity};
use crate::inventory::{ObjectKey, ObjectRef};

pub struct ManagedObject<'a> {
    pub applier: &'a LiveOwner<'a>,
    pub key: &'a ObjectKey,
    /// Null where the desired state is not available.
    pub git: Value,
    /// Null for an object that is missing.
    pub live: Value,
    pub deferral: Option<Deferral>,
    /// The next reconcile deletes and recreates some object of the owner, so no remedy may ask for one.
    pub is_reconcile_destructive: bool,
}

impl ManagedObject<'_> {
    pub fn findings(&self, prediction: &Prediction) -> Vec<Finding> {
        if self.live.is_null() {
            return self.missing().into_iter().collect();
        }
        let fields = prediction.verdicts.iter().filter_map(|verdict| field::finding(self, prediction, verdict));
        fields.chain(other_owners::other_appliers(self, &prediction.verdicts)).chain(self.untracked()).collect()
    }

    pub fn reference(&self) -> ObjectRef {
        let served =
            self.applier.cluster.kind(&self.key.group, &self.key.kind).map(|it| it.api_version(it.preferred()));
        let written: Option<&str> = self.live["apiVersion"].as_str().or(self.git["apiVersion"].as_str());
        let ObjectKey { kind, namespace, name, .. } = self.key.clone();
        ObjectRef { api_version: written.or(served.as_deref()).unwrap_or_default().into(), kind, namespace, name }
    }

    /// A finding about this object. While its owner is held, what would change stays as it is.
    pub fn finding(&self, rule: Rule, severity: Severity, message: &str, mut drift: Drift) -> Finding {
        let owner: &ObjectKey = &self.applier.owner.key;
        let mut message: String = message.to_owned();
        if let Some(deferral) =
            self.deferral.as_ref().filter(|_| !matches!(drift.outcome, Outcome::Kept | Outcome::Unknown))
        {
            message += &format!(". That is {}: until then {owner} changes nothing", deferral.until);
            (drift.afterwards, drift.outcome, drift.restarts_pods) = (Some(drift.outcome), Outcome::Kept, false);
            drift.certain = deferral.certain;
        }
        drift.applied_by = Some(owner.to_string());
        Finding::new(rule, severity, message).about(self.reference()).with_drift(drift)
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
