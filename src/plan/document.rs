//! A plan as it is written out, in JSON too.

use semver::Version;
use serde::Serialize;

use crate::inventory::Gap;
use crate::shell::Command;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub schema_version: u32,
    pub current: Version,
    pub target: Version,
    pub complete: bool,
    pub summary: Summary,
    pub wave_order: WaveOrder,
    pub waves: Vec<Wave>,
    /// In the order of their waves.
    pub clusters: Vec<ClusterRoute>,
    pub hops: Vec<Hop>,
    /// What is left when no hop is.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    pub unchecked: Vec<Gap>,
}

impl Plan {
    pub fn all_steps(&self) -> impl Iterator<Item = &Step> {
        self.hops.iter().flat_map(|hop| &hop.steps).chain(&self.steps)
    }
}

/// For the person who approves the plan. Each list holds sentences, the gravest first.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub blockers: Vec<String>,
    pub disruptions: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub point_of_no_return: Option<String>,
    pub by_hand: Vec<String>,
    pub not_checked: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum WaveOrder {
    Single,
    Config,
    Guess,
}

#[derive(Debug, Serialize)]
pub struct Wave {
    pub name: String,
    pub clusters: Vec<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ClusterRoute {
    pub name: String,
    pub wave: String,
    pub installed_by: &'static str,
    pub from: Version,
    /// For each hop, the Flux that it installs here, if any. A bare minor where the patch is not known.
    pub stops: Vec<Option<String>>,
    /// The shell variable in which commands expect its context, if that is not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_variable: Option<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Hop {
    /// Of the oldest cluster that takes it.
    pub from: Version,
    pub to: Version,
    pub kubernetes_min: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<String>,
    /// Why it goes no further.
    pub why: String,
    /// Whether every cluster can go back afterwards.
    pub reversible: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caution: Option<String>,
    /// About the files that several waves read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shared: Vec<Item>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StepKind {
    Health,
    Backup,
    Drift,
    Git,
    Storage,
    Kubernetes,
    Hold,
    Operator,
    Upgrade,
    Gate,
    Audit,
}

#[derive(Debug, Serialize)]
pub struct Step {
    pub kind: StepKind,
    pub title: String,
    /// None if it is for the whole hop.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wave: Option<String>,
    /// Named only where they are a part of the wave.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub clusters: Vec<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub details: String,
    /// What a person has to do or know, one thing each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<Item>,
    pub commands: Vec<Command>,
    /// A command that succeeds, or shows the expected state, once the step is done.
    pub verify: Command,
    /// What `verify` should show, where its exit code does not tell.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub expect: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub rollback: String,
    /// Why the old Flux or Kubernetes cannot be had back afterwards, as a clause.
    #[serde(skip)]
    pub irreversible: Option<String>,
}

impl Step {
    pub fn new(kind: StepKind, title: impl Into<String>, verify: Command) -> Self {
        Self {
            kind,
            title: title.into(),
            wave: None,
            clusters: Vec::new(),
            details: String::new(),
            items: Vec::new(),
            commands: Vec::new(),
            verify,
            expect: String::new(),
            rollback: String::new(),
            irreversible: None,
        }
    }
}

/// Where an item counts in the summary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concern {
    Blocks,
    Disrupts,
    Task,
    Information,
}

#[derive(Clone, Debug, Serialize)]
pub struct Item {
    pub text: String,
    /// `file:line`, or an object in a cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub places: Vec<String>,
    #[serde(skip)]
    pub concern: Concern,
}

impl Item {
    pub fn new(concern: Concern, text: impl Into<String>) -> Self {
        Self { text: text.into(), places: Vec::new(), concern }
    }

    pub fn at(self, places: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { places: places.into_iter().map(|position| position.to_string()).collect(), ..self }
    }
}
