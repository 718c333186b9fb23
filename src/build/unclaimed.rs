//! Roots for the files that no known cluster leads to.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use super::roots::{Root, as_built, chart_files, is_walked, stand_in};
use crate::inventory::usage::{Manifest, ManifestId, Role};
use crate::inventory::{
    BuildId, BuiltObject, FileId, FileNode, Inventory, Kustomization, SourceFile, Tree, is_flux_kustomization,
};
use crate::yaml::{Node, Unknown};

/// The manifests that no tree has read.
fn unread<'i, 'a>(inventory: &'i Inventory<'a>, trees: &[Tree<'a>]) -> Vec<(ManifestId, &'i Manifest<'a>)> {
    let starts = trees.iter().flat_map(|tree| &tree.kustomizations).filter_map(|it| Some(it.origin.as_ref()?.file.id));
    let claimed: BTreeSet<FileId> = trees.iter().flat_map(|tree| &tree.reads).copied().chain(starts).collect();
    let manifests = inventory.usage.manifests.iter().enumerate();
    manifests.filter(|(_, it)| !it.file_node.source().templated && !claimed.contains(&it.file_node.file.id)).collect()
}

/// Roots that no known cluster reaches, though an unknown one may: outermost overlays, and Kustomizations that nothing
/// lists.
pub fn outermost<'a>(inventory: &Inventory<'a>, trees: &[Tree<'a>]) -> Vec<Root<'a>> {
    let Inventory { repository, graph, usage, .. } = inventory;
    let manifests = unread(inventory, trees);
    let resources = manifests.iter().filter(|(_, it)| it.role == Role::Resource && it.file_node.file.in_scope);
    let listing: Vec<BuildId> = resources.flat_map(|(_, it)| graph.listing(it.file_node.file.id)).copied().collect();
    let mut overlays: Vec<BuildId> = graph.including(&listing);
    overlays.retain(|id| {
        let build = &graph.builds[*id];
        build.file.is_some()
            && !build.is_component
            && build.parents.is_empty()
            && usage.syncs_at(&[*id]).next().is_none()
    });
    overlays.sort_unstable();
    let overlays = overlays.iter().filter_map(|id| stand_in(repository, &graph.builds[*id].directory));
    let is_start = |(id, manifest): &&(ManifestId, &Manifest<'a>)| {
        let applies_itself =
            || usage.builds_of(*id).iter().any(|build| graph.around(manifest.file_node.file.id).contains(build));
        manifest.role == Role::Loose
            || (manifest.role == Role::Resource && manifest.name() == "flux-system" && applies_itself())
    };
    overlays.chain(by_directory(inventory, manifests.iter().filter(is_start).map(|(_, it)| *it), true)).collect()
}

/// Kustomizations that were left to another root, whose build then did not include them.
pub fn left_over<'a>(inventory: &Inventory<'a>, trees: &[Tree<'a>]) -> Vec<Root<'a>> {
    let graph = &inventory.graph;
    let is_unlisted = |manifest: &&Manifest<'a>| {
        manifest.role == Role::Resource
            && graph.listing(manifest.file_node.file.id).iter().all(|id| graph.builds[*id].file.is_none())
    };
    by_directory(inventory, unread(inventory, trees).into_iter().map(|(_, it)| it).filter(is_unlisted), false)
}

/// Each chart that no HelmRelease names, with its own values.
pub fn charts<'a>(inventory: &Inventory<'a>, trees: &[Tree<'a>]) -> Vec<Root<'a>> {
    let unnamed = chart_files(inventory.repository).filter(|file| !trees.iter().any(|tree| tree.has_file(file.id)));
    let installable = unnamed
        .filter(|file| file.roots().any(|(_, it)| it.get("name").is_some() && it.str_at("type") != Some("library")));
    let root = |file: &SourceFile| {
        let root: Root<'a> = stand_in(inventory.repository, file.directory())?;
        let spec: &Node = root.starts[0].definition.node.at("spec");
        let release = json!({
            "apiVersion": "helm.toolkit.fluxcd.io/v2",
            "kind": "HelmRelease",
            "metadata": {"name": "release-name", "namespace": "flux-system"},
            "spec": {"chart": {"spec": {"chart": spec.at("path"), "sourceRef": spec.at("sourceRef")}}},
        });
        let start =
            Kustomization { definition: as_built(&serde_json::from_value(release).ok()?), ..Default::default() };
        Some(Root { starts: vec![start], ..root })
    };
    installable.filter_map(root).collect()
}

/// One root for the Kustomizations in each outermost directory, beside the sources and variables that lie there.
fn by_directory<'i, 'a: 'i>(
    inventory: &Inventory<'a>,
    manifests: impl Iterator<Item = &'i Manifest<'a>>,
    is_exact: bool,
) -> Vec<Root<'a>> {
    let Inventory { repository, graph, .. } = inventory;
    let mut starts: BTreeMap<&Path, Vec<Kustomization<'a>>> = BTreeMap::new();
    for file_node in
        manifests.map(|manifest| &manifest.file_node).filter(|file_node| is_flux_kustomization(file_node.node))
    {
        let directory: &Path = file_node.file.directory();
        if !file_node.node.at("spec.sourceRef").is_null() && is_walked(repository, directory) {
            let definition: Arc<BuiltObject> = as_built(file_node.node);
            let is_exact: bool = is_exact && !Unknown::Variable.is_in(&definition.text);
            let start = Kustomization {
                definition,
                origin: Some(file_node.clone()),
                is_real: true,
                is_exact,
                ..Default::default()
            };
            let outer: Option<&Path> = directory.ancestors().find(|outer| starts.contains_key(outer));
            starts.entry(outer.unwrap_or(directory)).or_default().push(start);
        }
    }
    let roots = starts.into_iter().filter_map(|(directory, starts)| {
        let is_unlisted = |file: &&SourceFile| graph.holders(file.id).iter().all(|id| graph.builds[*id].file.is_none());
        let files = repository.below(directory).iter().filter(is_unlisted);
        let files = files.filter(|file| file.is_parsed() || file.mentions("ConfigMap") || file.mentions("Secret"));
        let around = files.flat_map(FileNode::objects).map(|object| as_built(object.node)).collect();
        Some(Root { home: directory.to_owned(), home_source: None, starts, around, ..stand_in(repository, directory)? })
    });
    roots.collect()
}
