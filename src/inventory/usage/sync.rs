//! Which directories of this checkout each Flux Kustomization reads.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{Manifest, ManifestId, Patch, Usage};
use crate::inventory::graph::{BuildId, Graph};
use crate::inventory::{FileId, FileNode, KUSTOMIZATION_FILES, Repository, SourceFile, Subtree, normalise_remote};
use crate::yaml::{Node, is_unknown_text};

/// A path that Flux is told to read: by a Kustomization, a patch of one, or a FluxInstance.
#[derive(Debug)]
pub struct Sync<'a> {
    /// The object or the JSON operation that states the path.
    pub file_node: FileNode<'a>,
    pub path: &'a str,
    /// The path has variables or template actions.
    pub is_variable: bool,
    /// It applies to another cluster.
    pub is_remote: bool,
    /// Empty if the path is not in this checkout. For a path with variables, every directory that it could name.
    pub builds: Vec<BuildId>,
}

/// What a FluxInstance, or the values of its chart, tell the operator to sync.
pub fn operator_sync(object: &Node) -> Option<&Node> {
    match object.str_at("kind") {
        Some("FluxInstance") => object.lookup("spec.sync"),
        Some("HelmRelease") => object.lookup("spec.values.instance.sync"),
        _ => object.lookup("instance.sync"),
    }
}

fn is_root(path: &str) -> bool {
    path.trim_matches(['.', '/']).is_empty()
}

pub fn opens_with_variable(path: &str) -> bool {
    path.trim_start_matches(['.', '/']).starts_with('$')
}

/// The directories that `path` names, read from the outermost directory around `from` where it exists.
pub fn directories_at(repository: &Repository, from: &Path, path: &str) -> Vec<PathBuf> {
    // A path that a template writes could be anything at all.
    if path.trim_start_matches(['.', '/']).starts_with(['{', '<']) {
        return Vec::new();
    }
    // Outside Git the named directory may be only a part of what Flux reads.
    let limit =
        repository.checkout_of(from).filter(|checkout| checkout.is_git || is_root(path) || opens_with_variable(path));
    let roots: Vec<&Path> =
        from.ancestors().take_while(|root| limit.is_none_or(|limit| root.starts_with(&limit.root))).collect();
    let within_scan = |directory: &PathBuf| repository.checkout_of(directory).is_some();
    let mut found =
        roots.into_iter().rev().map(|root| expand(repository, root, path).into_iter().filter(within_scan).collect());
    found.find(|directories: &Vec<PathBuf>| !directories.is_empty()).unwrap_or_default()
}

/// A part of the path that holds a variable matches any directory with the same fixed text around it.
fn expand(repository: &Repository, root: &Path, path: &str) -> Vec<PathBuf> {
    let mut found: Vec<Subtree<'_>> = vec![repository.subtree(root.to_path_buf())];
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if !is_unknown_text(part) {
            found.iter_mut().for_each(|it| *it = repository.subtree(repository.resolve(&it.directory, part)));
            found.retain(|it| !it.files.is_empty());
            continue;
        }
        let prefix = part.split(['$', '{', '<']).next().unwrap_or_default();
        let suffix = part.rsplit(['}', '>']).next().unwrap_or_default();
        let fits = |name: &str| name.starts_with(prefix) && name.ends_with(suffix);
        found = found.iter().flat_map(Subtree::children).collect();
        found.retain(|child| child.directory.file_name().and_then(|name| name.to_str()).is_some_and(fits));
        // One variable often stands for the rest of a path, such as `prod/eu`.
        if path.ends_with(part) {
            let deeper: Vec<Subtree<'_>> = found.iter().flat_map(Subtree::children).collect();
            found.extend(deeper);
        }
    }
    let mut found: Vec<PathBuf> = found.into_iter().map(|it| it.directory).collect();
    let has_kustomization =
        |directory: &PathBuf| KUSTOMIZATION_FILES.iter().any(|name| repository.find(&directory.join(name)).is_some());
    if found.len() > 1 && found.iter().any(has_kustomization) {
        found.retain(has_kustomization);
    }
    found
}

/// The repositories that the scanned GitRepositories name, and which of them are this checkout.
struct Sources<'a> {
    by_name: BTreeMap<&'a str, Vec<String>>,
    own: Vec<String>,
}

/// A fork or a mirror has another host or owner but usually the same name.
pub fn repository_name(url: &str) -> Option<String> {
    Some(normalise_remote(url).filter(|_| !is_unknown_text(url))?.rsplit('/').next()?.to_owned())
}

impl<'a> Sources<'a> {
    fn new(usage: &Usage<'a>, repository: &Repository) -> Self {
        let mut by_name: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for source in usage.manifests.iter().filter(|manifest| manifest.api.kind == "GitRepository") {
            by_name
                .entry(source.name())
                .or_default()
                .extend(source.file_node.node.str_at("spec.url").and_then(repository_name));
        }
        by_name.values_mut().for_each(Vec::dedup);
        let remotes = repository.checkouts.iter().flat_map(|checkout| &checkout.remotes);
        let mut own: Vec<String> = remotes.filter_map(|url| repository_name(url)).collect();
        own.extend(by_name.get("flux-system").into_iter().flatten().cloned());
        Self { by_name, own }
    }

    fn is_elsewhere(&self, kustomization: &Node, path: &str) -> bool {
        let name = kustomization.str_at("spec.sourceRef.name").unwrap_or_default();
        match kustomization.str_at("spec.sourceRef.kind") {
            // The path `./` exists in every source, so it does not show that these files are the source.
            Some("OCIRepository" | "Bucket" | "ExternalArtifact") => name != "flux-system" && is_root(path),
            _ => self.by_name.get(name).is_some_and(|urls| {
                !self.own.is_empty() && !urls.is_empty() && !urls.iter().any(|url| self.own.contains(url))
            }),
        }
    }
}

pub fn find<'a>(usage: &Usage<'a>, repository: &'a Repository, graph: &mut Graph) -> Vec<Sync<'a>> {
    let kustomizations = usage.manifests.par_iter().filter(|manifest| manifest.api.kind == "Kustomization");
    let own_paths = kustomizations.filter_map(|manifest| {
        let node = manifest.file_node.node;
        let is_whole = || ["spec.sourceRef", "spec.interval", "spec.prune"].iter().all(|it| !node.at(it).is_null());
        let may_be_patch =
            !graph.configured_by(manifest.file_node.file.id).is_empty() || manifest.file_node.path.len() > 2;
        let path = node.str_at("spec.path").or_else(|| (!may_be_patch && is_whole()).then_some(""))?;
        Some((manifest.file_node.clone(), path))
    });
    let mut stated: Vec<(FileNode<'a>, &str)> = own_paths.collect();
    let patches = usage.patches.par_iter().filter(|it| it.target.is_some_and(|it| it.admits("kind", "Kustomization")));
    let operations = patches.flat_map_iter(Patch::operations).filter(|it| it.node.str_at("path") == Some("/spec/path"));
    stated.par_extend(operations.filter_map(|it| it.node.str_at("value").map(|path| (it, path))));
    let may_sync = |file: &&SourceFile| file.is_parsed() && file.may_hold_any(["FluxInstance", "instance"]);
    let objects = repository.files().par_iter().filter(may_sync).flat_map_iter(FileNode::objects);
    stated.par_extend(objects.filter_map(|it| operator_sync(it.node)?.str_at("path").map(|path| (it, path))));
    stated.sort_by_key(|(file_node, _)| (file_node.file.id, file_node.document));
    let sources = Sources::new(usage, repository);
    let directories = stated.par_iter().map(|(file_node, path)| match sources.is_elsewhere(file_node.node, path) {
        true => Vec::new(),
        false => with_known_start(usage, path)
            .iter()
            .flat_map(|path| directories_at(repository, file_node.file.directory(), path))
            .collect(),
    });
    let directories: Vec<Vec<PathBuf>> = directories.collect();
    let syncs = stated.into_iter().zip(directories).map(|((file_node, path), directories)| Sync {
        is_variable: is_unknown_text(path),
        is_remote: !file_node.node.at("spec.kubeConfig").is_null(),
        file_node,
        path,
        builds: directories.iter().map(|directory| graph.build_at(repository, directory)).collect(),
    });
    let mut syncs: Vec<Sync<'a>> = syncs.collect();
    add_components(usage, repository, graph, &mut syncs);
    syncs
}

/// A variable that opens a path could name any directory, so the values that Git gives it are tried first.
fn with_known_start(usage: &Usage<'_>, path: &str) -> Vec<String> {
    let opening = path.trim_start_matches(['.', '/']).strip_prefix("${").and_then(|rest| rest.split_once('}'));
    let Some((name, rest)) = opening else { return vec![path.to_owned()] };
    let values = usage
        .manifests
        .iter()
        .filter_map(|manifest| manifest.file_node.node.at("spec.postBuild.substitute").get(name)?.as_str());
    let paths: Vec<String> =
        values.filter(|value| !is_unknown_text(value)).map(|value| format!("{value}{rest}")).collect();
    if paths.is_empty() { vec![path.to_owned()] } else { paths }
}

/// `spec.components` may stand beside the path, or in a patch of the Kustomization that has it.
fn add_components(usage: &Usage<'_>, repository: &Repository, graph: &mut Graph, syncs: &mut [Sync<'_>]) {
    let holders =
        usage.manifests.par_iter().filter(|manifest| !manifest.file_node.node.at("spec.components").items().is_empty());
    for holder in holders.collect::<Vec<&Manifest<'_>>>() {
        let is_own = |sync: &Sync<'_>| std::ptr::eq(sync.file_node.node, holder.file_node.node);
        let is_namesake = |sync: &Sync<'_>| sync.file_node.node.str_at("metadata.name") == Some(holder.name());
        let (has_own, has_namesake) = (syncs.iter().any(is_own), syncs.iter().any(is_namesake));
        for sync in
            syncs.iter_mut().filter(|sync| if has_own { is_own(sync) } else { !has_namesake || is_namesake(sync) })
        {
            let extended =
                sync.builds.iter().filter_map(|base| graph.with_components(repository, *base, holder.file_node.node));
            sync.builds.extend(extended.collect::<Vec<BuildId>>());
        }
    }
}

impl<'a> Usage<'a> {
    pub fn syncs_in(&self, file: FileId) -> &[Sync<'a>] {
        &self.syncs[self.syncs_by_file.range(file)]
    }

    /// The syncs that start at one of `builds`.
    pub fn syncs_at(&self, builds: &[BuildId]) -> impl Iterator<Item = &Sync<'a>> {
        builds.iter().flat_map(|build| {
            let rest = self.starts[self.starts.partition_point(|(id, _)| id < build)..].iter();
            rest.take_while(move |(id, _)| id == build).map(|(_, index)| &self.syncs[*index])
        })
    }

    /// The builds that a Flux Kustomization may read: by its own path, its patches' or, for a patch, its bases'.
    pub fn builds_of(&self, id: ManifestId) -> Vec<BuildId> {
        let mut file_nodes: Vec<FileNode<'a>> = Vec::new();
        for object in std::iter::once(id).chain(self.bases(id)) {
            file_nodes
                .extend(self.overlays(object).chain([object]).map(|layer| self.manifests[layer].file_node.clone()));
            file_nodes.extend(self.patches_of(object).flat_map(Patch::operations));
        }
        let mut builds: Vec<BuildId> = Vec::new();
        for file_node in file_nodes {
            let syncs = self.syncs_in(file_node.file.id);
            let from_document = &syncs[syncs.partition_point(|sync| sync.file_node.document < file_node.document)..];
            let mut in_document = from_document.iter().take_while(|sync| sync.file_node.document == file_node.document);
            builds.extend(
                in_document
                    .find(|sync| sync.file_node.path == file_node.path)
                    .into_iter()
                    .flat_map(|sync| &sync.builds),
            );
        }
        builds.sort_unstable();
        builds.dedup();
        builds
    }
}
