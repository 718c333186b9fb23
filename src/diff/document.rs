//! A diff as it is written out, in JSON too. No value in it is secret.

use serde::Serialize;
use serde_json::Value;

use crate::catalog::Rule;
use crate::drift::FieldPath;
use crate::finding::Severity;
use crate::inventory::{Gap, Location, ObjectKey, ObjectRef};

#[derive(Debug, Default, Serialize)]
pub struct Diff {
    pub clusters: Vec<ClusterChanges>,
    /// What was left out for want of something that the user did not give.
    pub notes: Vec<String>,
    pub unchecked: Vec<Gap>,
}

impl Diff {
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.clusters.iter().flat_map(|cluster| &cluster.changes)
    }

    pub fn changes_anything(&self) -> bool {
        self.changes().any(|change| change.action != Action::Skipped)
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterChanges {
    pub name: String,
    /// False for a directory that no known cluster applies.
    pub is_cluster: bool,
    pub changes: Vec<Change>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Created,
    Changed,
    /// Another Kustomization or HelmRelease takes it on.
    Moved,
    /// Deleted, and created again.
    Recreated,
    Pruned,
    /// It leaves Git, and stays in the cluster.
    Orphaned,
    /// The API server refuses the change.
    Refused,
    /// Git changes, and the object does not.
    Skipped,
}

impl Action {
    pub const ALL: [Action; 8] = [
        Action::Created,
        Action::Changed,
        Action::Moved,
        Action::Recreated,
        Action::Pruned,
        Action::Orphaned,
        Action::Refused,
        Action::Skipped,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Action::Created => "created",
            Action::Changed => "changed",
            Action::Moved => "moved",
            Action::Recreated => "recreated",
            Action::Pruned => "pruned",
            Action::Orphaned => "orphaned",
            Action::Refused => "refused",
            Action::Skipped => "skipped",
        }
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub action: Action,
    pub object: ObjectRef,
    #[serde(skip)]
    pub key: ObjectKey,
    /// The Kustomization or HelmRelease. Empty in a directory that none applies.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub applied_by: String,
    /// Of its manifest in the working tree.
    #[serde(flatten)]
    pub location: Option<Location>,
    pub restarts_pods: bool,
    pub certain: bool,
    /// Why its manifest may not be the one that Flux gets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
    /// Why it does not happen yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held: Option<String>,
    pub fields: Vec<FieldChange>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hazards: Vec<Hazard>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FieldChange {
    pub field: String,
    #[serde(skip)]
    pub path: FieldPath,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
    /// The manager that wrote the value which is lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lost_edit_by: Option<String>,
}

/// What a change runs into. `audit` reports each as a finding.
#[derive(Debug, Serialize)]
pub struct Hazard {
    pub rule: Rule,
    pub severity: Severity,
    pub message: String,
    pub advice: String,
}
