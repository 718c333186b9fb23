//! A plan as it is written out, in JSON too.

use semver::Version;
use serde::Serialize;

use crate::inventory::Gap;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub schema_version: u32,
    pub current: Version,
    pub target: Version,
    pub complete: bool,
    pub hops: Vec<Hop>,
    /// What is left when no hop is.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    pub unchecked: Vec<Gap>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Hop {
    pub from: Version,
    pub to: Version,
    pub kubernetes_min: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<String>,
    /// Why it goes no further.
    pub why: String,
    /// Whether going back to `from` is possible afterwards.
    pub reversible: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caution: Option<String>,
    pub steps: Vec<Step>,
}

#[derive(Debug, Default, Serialize)]
pub struct Step {
    pub title: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub details: String,
    /// What a person has to do or know, one thing each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<Item>,
    pub commands: Vec<String>,
    /// A command that succeeds, or shows the expected state, once the step is done.
    pub verify: String,
    /// What `verify` should show, where its exit code does not tell.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub expect: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub rollback: String,
}

#[derive(Debug, Serialize)]
pub struct Item {
    pub text: String,
    /// `file:line`, or an object in a cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub places: Vec<String>,
}
