//! A live object beside its manifest.

use serde_json::Value;

use super::owner::{Deferral, LiveOwner};
use crate::catalog::Rule;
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
}
