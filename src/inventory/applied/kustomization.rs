//! One Flux Kustomization or HelmRelease of one cluster, and what became of its build.

use std::fmt;
use std::sync::Arc;

use super::{Rendering, is_helm_release};
use crate::inventory::{FileId, FileNode, Location, ObjectKey};
use crate::yaml::Node;

/// An object as kustomize prints it, or as substitution leaves that.
#[derive(Default)]
pub struct BuiltObject {
    pub text: Arc<str>,
    pub node: Node,
    /// The file that it comes from, as seen from the directory that was built.
    pub file: Option<String>,
    /// That file is the kustomization which generates it.
    pub is_generated: bool,
    /// The text has an origin annotation that the node, like the cluster, lacks.
    pub strips_origin: bool,
}

/// Prints only the kind, since the object may hold the values of variables.
impl fmt::Debug for BuiltObject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.node.str_at("kind").unwrap_or_default())
    }
}

/// What one run of kustomize or helm gave. A fleet shares it.
#[derive(Debug, Default)]
pub struct Built<'a> {
    /// Before substitution.
    pub objects: Vec<Arc<BuiltObject>>,
    /// The manifest that each of `objects` comes from.
    pub origins: Vec<Option<FileNode<'a>>>,
    /// The scanned files that it read, its own kustomization file first.
    pub reads: Vec<FileId>,
    /// For a chart that was rendered.
    pub rendering: Option<Rendering>,
}

#[derive(Clone, Debug, Default)]
pub enum State {
    #[default]
    Built,
    Failed(Failure),
    /// Not built. If only a remote base was left out, the rest of the objects are there.
    Skipped(Skip),
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub cause: String,
    pub culprit: Culprit,
    /// Why Flux may not fail although this build does.
    pub doubt: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Culprit {
    Line(Location),
    /// A field of the Flux Kustomization.
    Field(crate::yaml::Path),
    /// One of its objects, or some text in it.
    Object {
        object: usize,
        text: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Skip {
    /// Its source is not among the scanned files.
    OtherSource(ObjectKey),
    /// It installs Flux from upstream's own manifests.
    FluxManifests,
    RemoteBases(Vec<String>),
    /// Its chart, or one that this depends on, is in a registry.
    RemoteChart,
    /// Its path or its source rests on a variable without a value.
    UnknownPath,
    Other(String),
}

/// Why a source may hold other files than those that were built.
#[derive(Clone, Debug, thiserror::Error)]
pub enum SourceDoubt {
    #[error("{0} may follow another revision than the one that is checked out")]
    OtherRevision(ObjectKey),
    #[error("these files are taken for {0} only because they have its path")]
    OnlyItsPath(ObjectKey),
}

/// A `${name}` that needs a value, and has none.
#[derive(Clone, Debug)]
pub struct Unset {
    pub object: usize,
    pub name: String,
    /// From `${` to `}`.
    pub text: String,
}

/// A HelmRelease stands in the tree as a Kustomization does: it has a parent, a build and children.
#[derive(Clone, Debug, Default)]
pub struct Kustomization<'a> {
    /// `namespace/name`, safe to show.
    pub name: Arc<str>,
    /// Its parent's position in the tree, and its own among the parent's objects.
    pub parent: Option<(usize, usize)>,
    pub definition: Arc<BuiltObject>,
    /// The manifest of the definition.
    pub origin: Option<FileNode<'a>>,
    /// False for a directory that is built only to find what it holds.
    pub is_real: bool,
    /// Nothing unseen patches it or substitutes into it, so its objects are the ones that Flux applies.
    pub is_exact: bool,
    /// It applies to another cluster, through `spec.kubeConfig`.
    pub is_remote: bool,
    pub state: State,
    pub source_doubt: Option<SourceDoubt>,
    pub built: Arc<Built<'a>>,
    /// After substitution, in the order of `built`.
    pub objects: Vec<Arc<BuiltObject>>,
    pub unset: Vec<Unset>,
    /// The ConfigMaps and Secrets whose values its objects need, and that nobody gave.
    pub unread_sources: Vec<ObjectKey>,
}

impl Kustomization<'_> {
    pub fn is_release(&self) -> bool {
        is_helm_release(&self.definition.node)
    }

    pub fn kind(&self) -> &'static str {
        if self.is_release() { "HelmRelease" } else { "Kustomization" }
    }

    /// kustomize gave a result, even if that is nothing at all.
    pub fn has_output(&self) -> bool {
        !self.objects.is_empty() || matches!(self.state, State::Built)
    }
}

pub fn is_flux_kustomization(object: &Node) -> bool {
    object.str_at("kind") == Some("Kustomization")
        && object.str_at("apiVersion").is_some_and(|api| api.starts_with("kustomize.toolkit.fluxcd.io/"))
}
