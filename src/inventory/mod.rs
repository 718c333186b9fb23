//! Objects, their origins and references, the installed versions, and what could not be read.

mod applied;
mod argument;
mod cluster;
mod confidential;
mod desired;
mod dry_run;
mod file;
mod file_name;
mod file_node;
mod gap;
mod graph;
mod identity;
mod install;
mod repository;
mod selector;
mod text;
pub mod usage;

use semver::Version;

pub use applied::*;
pub use argument::{Argument, joined_arguments, values_key};
pub use cluster::*;
pub use desired::*;
pub use dry_run::{Answer, DryRun, Trial};
pub use file::{FileId, FileKind, KUSTOMIZATION_FILES, Location, STDIN, SourceFile, is_commented};
pub use file_node::FileNode;
pub use gap::Gap;
pub use graph::{BuildId, Graph, capitalised_key, kustomization, reachable};
pub use identity::{ObjectRef, is_flux_crd, split_api_version};
pub use install::{Controller, Image, Install, Method, range_admits};
pub use repository::{Checkout, Repository, Subtree, normalise_remote, split_user};
pub use selector::{Target, selector_matches};
pub use text::Text;

use crate::catalog::{Catalog, LooseVersion, Release};
use crate::yaml::Node;
use usage::Usage;

/// What the user says of the installation, which outranks what is detected.
#[derive(Clone, Debug, Default)]
pub struct Stated {
    pub flux: Option<Version>,
    pub kubernetes: Option<LooseVersion>,
    /// The Kubernetes to be ready for.
    pub kubernetes_target: Option<LooseVersion>,
    /// The Flux CLI to check, and where that version comes from.
    pub cli: Option<(Version, &'static str)>,
}

impl Stated {
    /// The minor to be ready for: the named one, else the installed one or the floor of Flux, whichever is higher.
    pub fn kubernetes_for(&self, install: &Install, target: Option<&Release>) -> u64 {
        let floors = [target, install.release.as_ref()].map(|release| Some(release?.kubernetes_floor()?.minor));
        let wanted: Option<u64> = self.kubernetes_target.as_ref().map(|named| named.version.minor);
        let installed: Option<u64> = install.kubernetes.as_ref().map(|known| known.version.minor);
        wanted.or(floors.into_iter().flatten().max()).max(installed).unwrap_or_default()
    }

    fn impose_on(&self, installs: &mut [Install], catalog: &Catalog) {
        for install in installs {
            self.flux.iter().for_each(|version| install.assume(version, catalog));
            install.is_newer = install.is_newer_than(catalog);
            install.kubernetes = self.kubernetes.clone().or(install.kubernetes.take());
        }
    }
}

/// Everything that rules look at.
#[derive(Debug)]
pub struct Inventory<'a> {
    pub repository: &'a Repository,
    pub clusters: &'a [Cluster],
    pub graph: Graph,
    pub usage: Usage<'a>,
    pub arguments: Vec<Argument<'a>>,
    /// Never empty. `installs[n]` is `clusters[n]`; those known from Git alone follow.
    pub installs: Vec<Install>,
    pub stated: Stated,
    /// Empty until the command has rendered it.
    pub desired: Desired,
    /// Empty until the build stage has run.
    pub applied: Applied<'a>,
    /// None unless the clusters were asked.
    pub dry_run: Option<DryRun>,
}

impl<'a> Inventory<'a> {
    pub fn new(catalog: &'a Catalog, repository: &'a Repository, clusters: &'a [Cluster], stated: Stated) -> Self {
        let mut graph = Graph::new(repository);
        let usage = Usage::new(repository, &mut graph, catalog);
        let arguments = argument::find(repository, &usage, &graph);
        let scanned = install::Scanned { catalog, repository, usage: &usage, arguments: &arguments };
        let mut installs = install::detect(scanned, &mut graph, clusters);
        if installs.is_empty() {
            installs.push(Install::undetected(&arguments));
        }
        stated.impose_on(&mut installs, catalog);
        Self {
            repository,
            clusters,
            graph,
            usage,
            arguments,
            installs,
            stated,
            desired: Desired::default(),
            applied: Applied::default(),
            dry_run: None,
        }
    }

    /// What the clusters apply shows their installations better than the files do.
    pub fn take_in(&mut self, applied: Applied<'a>, catalog: &Catalog) {
        if applied.trees.iter().any(|tree| tree.install.is_some()) {
            install::refine(&mut self.installs, &applied.trees, &self.usage, catalog);
            self.stated.impose_on(&mut self.installs, catalog);
        }
        self.applied = applied;
    }

    /// The root of a build's kustomization file.
    pub fn kustomization_of(&self, build: BuildId) -> Option<&'a Node> {
        kustomization(self.repository.file(self.graph.builds[build].file?))
    }

    /// The oldest installed release that is known.
    pub fn oldest(&self) -> Option<&Version> {
        self.installs.iter().filter_map(|install| install.version.as_ref()).min()
    }

    /// Whether a file or a cluster has an object of this Flux kind.
    pub fn has_kind(&self, kind: &str) -> bool {
        let mut live = self.clusters.iter().flat_map(|cluster| &cluster.flux_objects);
        self.usage.manifests.iter().any(|manifest| manifest.api.kind == kind)
            || live.any(|object| object.str_at("kind") == Some(kind))
    }

    /// Each cluster that was read, with its installation.
    pub fn live(&self) -> impl Iterator<Item = (&'a Cluster, &Install)> {
        self.clusters.iter().zip(&self.installs)
    }
}
