//! Every use of a Flux API in the parsed files, and which objects each patch and selector reaches.

mod collect;
mod patch;
mod reach;
mod sync;

use std::ops::Range;

use rayon::prelude::*;

pub use patch::{Effect, Patch, Reach, Selection, Selector};
pub use sync::{Sync, directories_at, opens_with_variable, operator_sync, repository_name};

use super::file::{FileId, SourceFile};
use super::file_node::FileNode;
use super::graph::{BuildId, Graph};
use super::identity::ObjectRef;
use super::repository::Repository;
use crate::catalog::{Catalog, KindName};
use crate::yaml::Span;

pub type ManifestId = usize;

/// What is found in them is held twice while the lists are joined.
const FILES_AT_ONCE: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Api<'a> {
    pub group: &'a str,
    pub version: &'a str,
    pub kind: &'a str,
}

impl KindName for Api<'_> {
    fn kind(&self) -> &str {
        self.kind
    }

    fn group(&self) -> Option<&str> {
        Some(self.group)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A build reads it as an object, or it came from standard input.
    Resource,
    /// A strategic-merge patch: a field missing there proves nothing.
    Patch,
    /// In a file that nothing refers to, so it may be either.
    Loose,
    /// Inside another object or a values file, for something else to apply.
    Nested,
}

/// An object of a Flux kind, whole or as a patch.
#[derive(Debug)]
pub struct Manifest<'a> {
    pub file_node: FileNode<'a>,
    pub api: Api<'a>,
    pub role: Role,
    /// The patches whose body it is.
    pub body_of: Vec<usize>,
    /// The patches that reach it.
    pub patched_by: Vec<usize>,
    /// The selectors that reach it.
    pub selected_by: Vec<usize>,
}

impl<'a> Manifest<'a> {
    fn new(file_node: FileNode<'a>, api: Api<'a>, role: Role) -> Self {
        Self { file_node, api, role, body_of: Vec::new(), patched_by: Vec::new(), selected_by: Vec::new() }
    }

    pub fn name(&self) -> &'a str {
        self.file_node.node.str_at("metadata.name").unwrap_or_default()
    }

    /// A name inside Secret data or Helm values is left out.
    pub fn object(&self) -> ObjectRef {
        let own = ObjectRef::of(self.file_node.node);
        if self.role != Role::Nested {
            return own;
        }
        let api = ObjectRef {
            api_version: format!("{}/{}", self.api.group, self.api.version).into(),
            kind: self.api.kind.into(),
            ..ObjectRef::default()
        };
        if self.file_node.file.is_confidential(self.file_node.node.span()) {
            api
        } else {
            ObjectRef { namespace: own.namespace, name: own.name, ..api }
        }
    }

    /// Its `apiVersion`, which a Kyverno `generate` rule has beside the object's `data`.
    pub fn version(&self) -> Option<FileNode<'a>> {
        self.file_node
            .at("apiVersion")
            .or_else(|| self.file_node.ancestor(1).filter(|_| self.role == Role::Nested)?.at("apiVersion"))
    }

    /// In its file. Outer manifests come before those inside them.
    fn position(&self) -> impl Ord + '_ {
        (self.file_node.document, &self.file_node.path, !self.api.version.is_empty())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Flux reads the kind and name, and never the version.
    Unread,
    Receiver,
    Owner,
    /// kube-state-metrics.
    Metrics,
    /// An item of a Kyverno `kinds` list.
    PolicyKind,
    /// An item of an admission rule's `apiVersions`.
    Admission,
    Other,
}

/// A mention of an API version that is no manifest and no selector.
#[derive(Debug)]
pub struct Reference<'a> {
    /// The string that holds the version.
    pub file_node: FileNode<'a>,
    pub api: Api<'a>,
    pub purpose: Purpose,
}

#[derive(Debug, Default)]
pub struct Usage<'a> {
    /// In the order of the files.
    pub manifests: Vec<Manifest<'a>>,
    pub patches: Vec<Patch<'a>>,
    pub selectors: Vec<Selector<'a>>,
    pub references: Vec<Reference<'a>>,
    pub syncs: Vec<Sync<'a>>,
    /// Each build that a sync starts at, with the index of that sync. Sorted.
    starts: Vec<(BuildId, usize)>,
    /// What the lists above account for, so that the search of the text skips it. Sorted.
    claimed: Vec<(FileId, Span)>,
    manifests_by_file: ByFile,
    patches_by_file: ByFile,
    syncs_by_file: ByFile,
}

/// For each file, and for the end, the first item of a sorted list that is not in an earlier file.
#[derive(Debug, Default)]
struct ByFile(Vec<u32>);

impl ByFile {
    fn new(files: impl Iterator<Item = FileId>, repository: &Repository) -> Self {
        let mut starts: Vec<u32> = vec![0; repository.files().len() + 1];
        files.for_each(|file| starts[file.0 as usize + 1] += 1);
        (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        Self(starts)
    }

    fn range(&self, file: FileId) -> Range<usize> {
        self.0[file.0 as usize] as usize..self.0[file.0 as usize + 1] as usize
    }
}

impl<'a> Usage<'a> {
    pub fn new(repository: &'a Repository, graph: &mut Graph, catalog: &'a Catalog) -> Self {
        let own_groups = catalog.migrations.own_groups();
        let matters = |file: &&SourceFile| {
            file.is_parsed()
                || !graph.configured_by(file.id).is_empty()
                || own_groups.iter().any(|group| file.mentions(group))
        };
        let mut usage = Usage::default();
        usage.manifests.reserve(repository.files().len());
        usage.patches.reserve(repository.files().len());
        for files in repository.files().chunks(FILES_AT_ONCE) {
            let parts = files.par_iter().filter(matters).fold(Usage::default, |mut part, file| {
                collect::collect(file, repository, graph, catalog, &own_groups, &mut part);
                part
            });
            for part in parts.collect::<Vec<Usage<'a>>>() {
                usage.manifests.extend(part.manifests);
                usage.patches.extend(part.patches);
                usage.selectors.extend(part.selectors);
                usage.references.extend(part.references);
                usage.claimed.extend(part.claimed);
            }
        }
        usage.claimed.par_sort_unstable();
        // A patch's `target`, which may be in another file, decides its kind, whatever its body says.
        usage.manifests.sort_by_cached_key(|manifest| manifest.file_node.file.id);
        let by_file = usage.manifests.par_chunk_by_mut(|a, b| std::ptr::eq(a.file_node.file, b.file_node.file));
        by_file.for_each(|manifests| manifests.sort_by(|a, b| a.position().cmp(&b.position())));
        usage.manifests.dedup_by(|a, b| std::ptr::eq(a.file_node.node, b.file_node.node));
        usage.manifests_by_file =
            ByFile::new(usage.manifests.iter().map(|manifest| manifest.file_node.file.id), repository);
        usage.patches_by_file = ByFile::new(usage.patches.iter().map(|patch| patch.file_node.file.id), repository);
        usage.syncs = sync::find(&usage, repository, graph);
        usage.syncs_by_file = ByFile::new(usage.syncs.iter().map(|sync| sync.file_node.file.id), repository);
        let starts =
            usage.syncs.iter().enumerate().flat_map(|(index, sync)| sync.builds.iter().map(move |id| (*id, index)));
        usage.starts = starts.collect();
        usage.starts.sort_unstable();
        reach::resolve(&mut usage, repository, graph);
        usage
    }

    pub fn manifests_in(&self, file: FileId) -> Range<ManifestId> {
        self.manifests_by_file.range(file)
    }

    pub fn patches_in(&self, file: FileId) -> &[Patch<'a>] {
        &self.patches[self.patches_by_file.range(file)]
    }

    pub fn patches_within(&self, file: FileId, span: Span) -> impl Iterator<Item = &Patch<'a>> + Clone {
        self.patches_in(file).iter().filter(move |patch| span.contains(patch.file_node.node.span()))
    }

    /// The manifest at exactly this node.
    pub fn manifest_at(&self, file_node: &FileNode<'_>) -> Option<ManifestId> {
        self.manifest_above(file_node, file_node.path.len())
    }

    /// The innermost manifest that has `file_node` inside it.
    pub fn manifest_around(&self, file_node: &FileNode<'_>) -> Option<ManifestId> {
        (0..file_node.path.len()).rev().find_map(|depth| self.manifest_above(file_node, depth))
    }

    /// The manifest that the first `depth` steps of the way to `file_node` lead to.
    fn manifest_above(&self, file_node: &FileNode<'_>, depth: usize) -> Option<ManifestId> {
        let in_file = self.manifests_in(file_node.file.id);
        let wanted = (file_node.document, &file_node.path[..depth]);
        let found = self.manifests[in_file.clone()]
            .binary_search_by(|own| (own.file_node.document, &own.file_node.path[..]).cmp(&wanted));
        found.ok().map(|position| in_file.start + position)
    }

    /// The objects that a manifest changes as a patch.
    pub fn bases(&self, id: ManifestId) -> impl Iterator<Item = ManifestId> {
        self.manifests[id].body_of.iter().flat_map(move |patch| self.bases_through(id, &self.patches[*patch]))
    }

    /// Without a target, each document of a patch file finds its own object.
    pub fn bases_through(&self, id: ManifestId, patch: &Patch<'a>) -> impl Iterator<Item = ManifestId> {
        let body = &self.manifests[id];
        let is_own = move |base: &Manifest<'_>| base.api.kind == body.api.kind && body.name().contains(base.name());
        let takes_all = patch.target.is_some() || patch.bodies.len() == 1;
        patch.reach.objects.iter().copied().filter(move |base| takes_all || is_own(&self.manifests[*base]))
    }

    /// The strategic-merge patches that change a manifest.
    pub fn overlays(&self, id: ManifestId) -> impl Iterator<Item = ManifestId> {
        self.patches_of(id).flat_map(move |patch| {
            let bodies = patch.bodies.iter().filter_map(|body| self.manifest_at(body));
            bodies
                .filter(move |body| patch.bodies.len() == 1 || self.bases_through(*body, patch).any(|base| base == id))
        })
    }

    /// The patches that reach a manifest.
    pub fn patches_of(&self, id: ManifestId) -> impl Iterator<Item = &Patch<'a>> {
        self.manifests[id].patched_by.iter().map(|patch| &self.patches[*patch])
    }

    pub fn selectors_of(&self, id: ManifestId) -> impl Iterator<Item = &Selector<'a>> {
        self.manifests[id].selected_by.iter().map(|selector| &self.selectors[*selector])
    }

    /// The other manifests that make up one deployed object together with this one.
    pub fn layers(&self, id: ManifestId) -> Vec<ManifestId> {
        let siblings = self.bases(id).flat_map(|base| self.overlays(base).chain([base]));
        let mut layers: Vec<ManifestId> = self.overlays(id).chain(siblings).filter(|layer| *layer != id).collect();
        layers.sort_unstable();
        layers.dedup();
        layers
    }

    /// Whether a structural use already stands for the text at `span`.
    pub fn is_claimed(&self, file: FileId, span: Span) -> bool {
        let before =
            &self.claimed[..self.claimed.partition_point(|(id, claim)| (*id, claim.start) <= (file, span.start))];
        before.last().is_some_and(|(id, claim)| *id == file && claim.contains(span))
    }
}
