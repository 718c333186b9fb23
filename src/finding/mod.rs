//! What rules produce and reports show.

mod drift;
mod edit_group;
mod english;

use std::sync::Arc;

use semver::Version;
use serde::{Deserialize, Serialize};

pub use drift::*;
pub use edit_group::{EditGroup, Needs};
pub use english::{counted, listed, sentence};

pub use crate::shell::quote as shell_word;

use crate::catalog::Rule;
use crate::inventory::{FileId, FileNode, Location, ObjectRef};
use crate::shell::Command;
use crate::yaml::{Node, Operation, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Severity::Info => "info",
            Severity::Warning => "warning",
            Severity::Error => "error",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Applicability {
    /// `fix` makes it, and what gets deployed stays the same.
    Safe,
    /// `fix --unsafe` makes it.
    Unsafe,
    Manual,
}

impl Applicability {
    pub fn name(self) -> &'static str {
        match self {
            Applicability::Safe => "safe",
            Applicability::Unsafe => "unsafe",
            Applicability::Manual => "manual",
        }
    }
}

/// One change to a scanned file.
#[derive(Clone, Debug)]
pub struct Edit {
    pub file: FileId,
    pub change: Change,
}

impl Edit {
    /// An operation on the document that `file_node` is in.
    pub fn new(file_node: &FileNode<'_>, operation: Operation) -> Self {
        Self { file: file_node.file.id, change: Change::Node { document: file_node.document, operation } }
    }

    pub fn set(file_node: &FileNode<'_>, text: &str) -> Self {
        Self::new(file_node, Operation::Set { path: file_node.path.clone(), value: Node::string(text) })
    }

    pub fn remove(file_node: &FileNode<'_>) -> Self {
        Self::new(file_node, Operation::Remove { path: file_node.path.clone() })
    }

    pub fn replace(file: FileId, span: Span, replacement: impl Into<String>) -> Self {
        Self { file, change: Change::Text { span, replacement: replacement.into() } }
    }
}

#[derive(Clone, Debug)]
pub enum Change {
    /// `document` indexes `SourceFile::documents`.
    Node { document: usize, operation: Operation },
    /// For text that is no YAML node: comments, scripts, template actions.
    Text { span: Span, replacement: String },
}

#[derive(Clone, Debug, Serialize)]
pub struct Remedy {
    pub applicability: Applicability,
    pub description: String,
    /// Shell commands, quoted and ready to paste.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<String>,
    /// Replacement YAML to paste.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub yaml: Option<String>,
    /// Why `fix` leaves it, or needs `--unsafe`, when the cause lies in another part of the same fix.
    #[serde(rename = "heldBack", skip_serializing_if = "Option::is_none")]
    pub held_back: Option<String>,
    /// The release that must be installed before the change, or the rest of it, can be made.
    #[serde(rename = "waitsFor", skip_serializing_if = "Option::is_none")]
    pub waits_for: Option<Version>,
    #[serde(skip)]
    pub edits: Vec<Edit>,
}

impl Remedy {
    pub fn manual(description: impl Into<String>) -> Self {
        Self::with_edits(Applicability::Manual, description, Vec::new())
    }

    pub fn waiting(description: impl Into<String>, release: &Version) -> Self {
        Self { waits_for: Some(release.clone()), ..Self::manual(description) }
    }

    pub fn with_edits(applicability: Applicability, description: impl Into<String>, edits: Vec<Edit>) -> Self {
        Self {
            applicability,
            description: description.into(),
            commands: Vec::new(),
            yaml: None,
            held_back: None,
            waits_for: None,
            edits,
        }
    }

    pub fn command(mut self, command: Command) -> Self {
        self.commands.push(command.to_string());
        self
    }

    pub fn yaml(mut self, yaml: impl Into<String>) -> Self {
        self.yaml = Some(yaml.into());
        self
    }
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    /// What is wrong and what will happen. Findings with equal messages are shown as one group.
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<ObjectRef>,
    #[serde(flatten)]
    pub location: Option<Location>,
    /// The cluster that the finding is about, when it is about exactly one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The clusters for which a finding in a shared file holds, when there are several.
    #[serde(skip_serializing_if = "<[String]>::is_empty")]
    pub clusters: Arc<[String]>,
    /// Who applies the object. None unless the finding is about something that was built.
    #[serde(skip_serializing_if = "names_nobody")]
    pub applied_by: Option<Vec<AppliedBy>>,
    /// For a finding in a chart's template, the objects that it is rendered as.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rendered_as: Vec<ObjectRef>,
    /// For a value that a JSON patch writes, that operation's `path`, by which baselines know the finding.
    #[serde(skip)]
    pub operation: Option<Span>,
    /// The later Flux release in which this starts to break. A plan deals with it before crossing that release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub breaks_in: Option<Version>,
    /// The later Kubernetes release in which this starts to break.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub breaks_in_kubernetes: Option<Version>,
    /// The id of the entry in `rules/` that this finding comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift: Option<Box<Drift>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<Box<Remedy>>,
    /// Findings with the same edit group are fixed together or not at all.
    #[serde(skip)]
    pub edit_group: Option<EditGroup>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AppliedBy {
    pub cluster: Arc<str>,
    /// `namespace/name`.
    pub kustomization: Arc<str>,
    /// For an object of a chart. The Kustomization is then the one that applies this release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub helm_release: Option<Arc<str>>,
}

fn names_nobody(applied_by: &Option<Vec<AppliedBy>>) -> bool {
    applied_by.as_ref().is_none_or(Vec::is_empty)
}

impl Finding {
    pub fn new(rule: Rule, severity: Severity, message: impl Into<String>) -> Self {
        Self {
            rule,
            severity,
            message: message.into(),
            object: None,
            location: None,
            cluster: None,
            clusters: Arc::default(),
            applied_by: None,
            rendered_as: Vec::new(),
            operation: None,
            breaks_in: None,
            breaks_in_kubernetes: None,
            change: None,
            drift: None,
            fix: None,
            edit_group: None,
        }
    }

    pub fn about(mut self, object: ObjectRef) -> Self {
        self.object = Some(object);
        self
    }

    pub fn at(mut self, location: Location) -> Self {
        self.location = Some(location);
        self
    }

    pub fn in_cluster(mut self, cluster: &str) -> Self {
        self.cluster = Some(cluster.to_owned());
        self
    }

    pub fn breaking_in(mut self, release: &Version) -> Self {
        self.breaks_in = Some(release.clone());
        self
    }

    pub fn in_edit_group(mut self, edit_group: EditGroup) -> Self {
        self.edit_group = Some(edit_group);
        self
    }

    /// `file:line`, or else its object.
    pub fn position(&self) -> String {
        let object = || self.object.as_ref().map(ToString::to_string).unwrap_or_default();
        self.location.as_ref().map_or_else(object, ToString::to_string)
    }

    /// Files first, by position; then live objects.
    pub fn sort_key(&self) -> (bool, Option<(FileId, u32)>) {
        (self.location.is_none(), self.location.as_ref().map(|at| (at.id, at.span.start)))
    }

    /// The clusters that it names; none if it holds for all.
    pub fn cluster_names(&self) -> impl Iterator<Item = &str> {
        self.cluster.iter().chain(self.clusters.iter()).map(String::as_str)
    }

    pub fn remedy(mut self, remedy: Remedy) -> Self {
        self.fix = Some(Box::new(remedy));
        self
    }
}
