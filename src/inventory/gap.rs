//! What could not be checked.

use serde::{Deserialize, Serialize};

/// A part of the scope that was not checked. Any gap keeps a run from passing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Gap {
    pub what: String,
    /// The cause, and what would close the gap.
    pub why: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
}

impl Gap {
    pub fn new(what: impl Into<String>, why: impl Into<String>) -> Self {
        Self { what: what.into(), why: why.into(), cluster: None }
    }
}
