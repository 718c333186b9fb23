//! What each cluster applies: its Flux Kustomizations and HelmReleases, and the objects that they build.

mod blame;
mod kustomization;
mod rendering;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

pub use kustomization::*;
pub use rendering::*;

use super::{Concealer, FileId, FileNode, ObjectRef, Repository};
use crate::yaml::{Node, Unknown};

/// How many Flux Kustomizations, or HelmReleases, were built. Each cluster's count separately.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct BuildCounts {
    pub built: usize,
    pub failed: usize,
    /// Not built, or only in part. A note or a gap says why.
    pub skipped: usize,
}

/// The Kustomizations and HelmReleases that one root directory leads to.
#[derive(Debug, Default)]
pub struct Tree<'a> {
    /// The cluster's name, or the directory of a root that belongs to no known cluster.
    pub name: Arc<str>,
    /// Indexes the installations.
    pub install: Option<usize>,
    /// Parents come before their children.
    pub kustomizations: Vec<Kustomization<'a>>,
    /// It was followed to its end, so the cluster takes nothing else from the scanned files.
    pub is_complete: bool,
    /// The scanned files that its builds read, sorted.
    pub reads: Vec<FileId>,
}

/// A Kustomization in its tree.
#[derive(Clone, Copy, Debug)]
pub struct Applier<'s> {
    pub tree: &'s Tree<'s>,
    pub kustomization: &'s Kustomization<'s>,
}

/// An object as one Kustomization applies it.
#[derive(Clone, Copy, Debug)]
pub struct AppliedObject<'s> {
    pub by: Applier<'s>,
    pub index: usize,
}

#[derive(Debug, Default)]
pub struct Applied<'a> {
    /// The programs that built it, with their versions.
    pub program: Option<String>,
    /// Why nothing was built, although there was something to build.
    pub unbuilt: Option<String>,
    /// What could not be built is a gap, and not a note.
    pub is_required: bool,
    pub trees: Vec<Tree<'a>>,
    /// There are known clusters, and each one's tree is complete.
    pub is_conclusive: bool,
    /// Withholds the values of variables that the scanned files do not hold.
    pub concealer: Concealer,
    /// The scanned templates of the charts that were rendered.
    templates: FxHashSet<FileId>,
    /// For the file and the start of each manifest: the tree, Kustomization and position of all that it becomes.
    by_origin: FxHashMap<(FileId, u32), Vec<[u32; 3]>>,
}

fn origin_key(file_node: &FileNode<'_>) -> (FileId, u32) {
    (file_node.file.id, file_node.node.span().start)
}

impl<'a> Applied<'a> {
    pub fn new(trees: Vec<Tree<'a>>, repository: &Repository) -> Self {
        let mut by_origin: FxHashMap<(FileId, u32), Vec<[u32; 3]>> = FxHashMap::default();
        for (in_trees, tree) in trees.iter().enumerate() {
            for (in_tree, kustomization) in tree.kustomizations.iter().enumerate() {
                for (index, origin) in kustomization.built.origins.iter().enumerate() {
                    let Some(origin) = origin else { continue };
                    by_origin
                        .entry(origin_key(origin))
                        .or_default()
                        .push([in_trees, in_tree, index].map(|it| it as u32));
                }
            }
        }
        let builds = trees.iter().flat_map(|tree| &tree.kustomizations).map(|it| &it.built);
        let rendered = builds.filter(|built| built.rendering.is_some()).flat_map(|built| &built.reads).copied();
        let is_template = |file: &FileId| repository.file(*file).path.iter().any(|part| part == "templates");
        let templates: FxHashSet<FileId> = rendered.filter(is_template).collect();
        Self { trees, templates, by_origin, ..Self::default() }
    }

    /// Whether the file is a template of a chart that was rendered.
    pub fn has_rendered(&self, file: FileId) -> bool {
        self.templates.contains(&file)
    }

    pub fn nothing(why: &str) -> Self {
        Self { unbuilt: Some(why.to_owned()), ..Self::default() }
    }

    pub fn appliers(&self) -> impl Iterator<Item = Applier<'_>> + Clone {
        self.trees.iter().flat_map(Tree::appliers)
    }

    /// Every applied object that is built from a manifest.
    pub fn made_from(&self, manifest: &FileNode<'_>) -> impl Iterator<Item = AppliedObject<'_>> + use<'_, 'a> {
        self.by_origin.get(&origin_key(manifest)).into_iter().flatten().map(|[tree, kustomization, index]| {
            let tree: &Tree<'_> = &self.trees[*tree as usize];
            let by = Applier { tree, kustomization: &tree.kustomizations[*kustomization as usize] };
            AppliedObject { by, index: *index as usize }
        })
    }

    /// Counts the Kustomizations only.
    pub fn counts(&self) -> BuildCounts {
        self.counts_of("Kustomization")
    }

    pub fn counts_of(&self, kind: &str) -> BuildCounts {
        let mut counts = BuildCounts::default();
        for applier in self.appliers().filter(|it| it.kustomization.is_real && it.kustomization.kind() == kind) {
            *match applier.kustomization.state {
                State::Built => &mut counts.built,
                State::Failed(_) => &mut counts.failed,
                State::Skipped(_) => &mut counts.skipped,
            } += 1;
        }
        counts
    }
}

impl Tree<'_> {
    pub fn appliers(&self) -> impl Iterator<Item = Applier<'_>> + Clone {
        self.kustomizations.iter().map(|kustomization| Applier { tree: self, kustomization })
    }

    /// The applied objects, except those that `spec.kubeConfig` sends to another cluster.
    pub fn own_objects(&self) -> impl Iterator<Item = AppliedObject<'_>> {
        self.appliers().filter(|applier| !applier.kustomization.is_remote).flat_map(Applier::objects)
    }

    /// Whether its builds show every scanned file that the cluster reads. Another repository that refers back to these
    /// files is not seen.
    pub fn is_traced(&self) -> bool {
        self.kustomizations.iter().any(|it| it.is_real)
            && self.kustomizations.iter().all(|it| {
                it.has_output()
                    || it.is_release()
                    || matches!(it.state, State::Skipped(Skip::OtherSource(_) | Skip::FluxManifests))
            })
    }

    pub fn has_file(&self, file: FileId) -> bool {
        self.reads.binary_search(&file).is_ok()
    }
}

impl<'s> Applier<'s> {
    pub fn objects(self) -> impl Iterator<Item = AppliedObject<'s>> + Clone {
        (0..self.kustomization.objects.len()).map(move |index| AppliedObject { by: self, index })
    }

    /// A known cluster applies exactly its objects.
    pub fn is_certain(self) -> bool {
        self.tree.install.is_some() && self.kustomization.is_exact
    }

    pub fn rendering(self) -> Option<&'s Rendering> {
        self.kustomization.built.rendering.as_ref()
    }

    /// `text` without the values of this release, and of those that it comes from.
    pub fn conceal(self, text: &str) -> String {
        let renderings =
            std::iter::successors(Some(self), |by| Some(by.as_object()?.by)).filter_map(Applier::rendering);
        renderings.fold(text.to_owned(), |text, rendering| rendering.conceal(&text))
    }

    /// Its name as the file spells it, because baselines store that name.
    pub fn reference(self) -> ObjectRef {
        let own = self.kustomization.origin.as_ref().map(|origin| ObjectRef::of(origin.node));
        own.or_else(|| Some(self.as_object()?.reference()))
            .unwrap_or_else(|| ObjectRef::of(&self.kustomization.definition.node))
    }

    /// The Kustomization itself, as an object of its parent.
    pub fn as_object(self) -> Option<AppliedObject<'s>> {
        let (parent, index) = self.kustomization.parent?;
        Some(AppliedObject { by: Applier { kustomization: &self.tree.kustomizations[parent], ..self }, index })
    }
}

impl<'s> AppliedObject<'s> {
    pub fn shared(self) -> &'s Arc<BuiltObject> {
        &self.by.kustomization.objects[self.index]
    }

    pub fn node(self) -> &'s Node {
        &self.shared().node
    }

    /// Its name as its file spells it. An object without a file has its built name, with Helm values withheld.
    pub fn reference(self) -> ObjectRef {
        self.origin().map_or_else(|| self.built_reference(), |origin| ObjectRef::of(origin.node))
    }

    pub fn built_reference(self) -> ObjectRef {
        let own = ObjectRef::of(self.node());
        let shown = |text: &str| Unknown::as_variables(&self.by.conceal(text)).into();
        ObjectRef { name: shown(&own.name), namespace: shown(&own.namespace), ..own }
    }

    /// The manifest that it is made from, or its generator's entry.
    pub fn origin(self) -> Option<&'s FileNode<'s>> {
        self.by.kustomization.built.origins[self.index].as_ref()
    }
}
