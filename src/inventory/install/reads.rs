//! The files that a cluster reads, and the name that its directory gives it.

use std::path::Path;

use super::Scanned;
use crate::inventory::usage::{Sync, Usage, opens_with_variable};
use crate::inventory::{BuildId, FileId, Graph, reachable};

/// The Flux Kustomizations that a build applies, except those that go to another cluster.
pub fn syncs_of<'u, 'a>(id: BuildId, usage: &'u Usage<'a>, graph: &'u Graph) -> impl Iterator<Item = &'u Sync<'a>> {
    let build = &graph.builds[id];
    let files = build.resources.iter().chain(&build.inputs).chain(&build.data).chain(&build.file);
    files.flat_map(|file| usage.syncs_in(*file)).filter(|sync| !sync.is_remote)
}

/// Every file that `starts` lead to. A path with variables is taken to lead everywhere it could, except to `others`.
pub fn files_read(starts: &[BuildId], others: &[BuildId], usage: &Usage<'_>, graph: &Graph) -> Vec<FileId> {
    let is_other = |build: &BuildId| others.binary_search(build).is_ok();
    let builds = reachable(starts, |id| {
        let synced = syncs_of(id, usage, graph).filter(|sync| {
            // A path with variables belongs to this cluster, since the variables are what tells the clusters apart.
            !sync.is_variable || opens_with_variable(sync.path) || !sync.builds.iter().any(is_other)
        });
        let synced =
            synced.flat_map(|sync| sync.builds.iter().filter(move |build| !sync.is_variable || !is_other(build)));
        graph.builds[id].children.iter().chain(synced).copied()
    });
    let builds = builds.iter().map(|id| &graph.builds[*id]);
    let mut files: Vec<FileId> = builds
        .flat_map(|build| build.resources.iter().chain(&build.inputs).chain(&build.data).chain(&build.file))
        .copied()
        .collect();
    files.sort_unstable();
    files.dedup();
    files.shrink_to_fit();
    files
}

pub fn directory_name(directory: &Path, scanned: Scanned<'_, '_>) -> String {
    let root = scanned.repository.checkout_of(directory).map_or(directory, |checkout| &checkout.root);
    let name = directory.strip_prefix(root).unwrap_or(directory);
    if name.as_os_str().is_empty() { ".".to_owned() } else { name.display().to_string() }
}
