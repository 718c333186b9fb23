//! The part of a finding that says what Flux will do about a changed field.

use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Reverted,
    Removed,
    Restored,
    Kept,
    Fight,
    Blocked,
    Unknown,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Drift {
    /// `.` is the whole object.
    pub field: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
    /// What the next reconcile does to the field.
    pub outcome: Outcome,
    pub restarts_pods: bool,
    pub certain: bool,
    /// The outcome once a suspended or failing owner reconciles again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub afterwards: Option<Outcome>,
    /// The outcome of the next Helm upgrade, if the chart leaves the field as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_upgrade: Option<Outcome>,
    /// The Kustomization or HelmRelease.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub applied_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub git_value: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live_value: Option<Value>,
    /// The manager's last write to the object, which need not be to this field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
}

impl Drift {
    pub const WHOLE_OBJECT: &str = ".";

    pub fn new(field: impl Into<String>, outcome: Outcome, certain: bool) -> Self {
        Self {
            field: field.into(),
            manager: None,
            outcome,
            restarts_pods: false,
            certain,
            afterwards: None,
            on_upgrade: None,
            applied_by: None,
            git_value: None,
            live_value: None,
            time: None,
        }
    }
}

impl super::Finding {
    pub fn with_drift(mut self, drift: Drift) -> Self {
        self.drift = Some(Box::new(drift));
        self
    }
}
