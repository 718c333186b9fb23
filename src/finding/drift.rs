//! The part of a finding that says what Flux will do about a changed field.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
    pub field: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manager: Option<String>,
    pub outcome: Outcome,
    pub restarts_pods: bool,
    pub certain: bool,
}
