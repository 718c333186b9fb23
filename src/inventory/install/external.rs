//! Clusters whose Flux no manifest here installs: Terraform or a script does, or only their sync is committed.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use rayon::prelude::*;

use super::reads::{directory_name, files_read};
use super::{Install, Method, Scanned, text};
use crate::inventory::usage::{Sync, directories_at};
use crate::inventory::{BuildId, FileKind, Graph, Location, SourceFile};

pub fn add(installs: &mut Vec<Install>, scanned: Scanned<'_, '_>, graph: &mut Graph) {
    add_terraform(installs, scanned, graph);
    add_scripts(installs, scanned, graph);
    add_lone_syncs(installs, scanned, graph);
}

/// Names the installation after the directory that it bootstraps, or else after the file that says so.
fn placed(
    install: Install,
    path: Option<&str>,
    file: &SourceFile,
    scanned: Scanned<'_, '_>,
    graph: &mut Graph,
) -> Install {
    let directory = path.and_then(|path| directories_at(scanned.repository, file.directory(), path).pop());
    let entry = directory.as_ref().map(|directory| graph.build_at(scanned.repository, directory));
    let name = directory.map_or_else(|| file.name.to_string(), |directory| directory_name(&directory, scanned));
    let may_read_anything = entry.is_none() && !matches!(install.method, Method::HelmChart | Method::CloudExtension);
    Install { name, entry, may_read_anything, ..install }
}

/// Terraform commits the same files as bootstrap, so where those are present it only names the method.
fn add_terraform(installs: &mut Vec<Install>, scanned: Scanned<'_, '_>, graph: &mut Graph) {
    let is_terraform = |file: &&SourceFile| {
        file.kind == FileKind::Text && [".tf", ".bicep"].iter().any(|end| file.name.ends_with(end))
    };
    let committed = installs.len();
    for file in scanned.repository.in_scope().filter(is_terraform) {
        for (install, path) in text::terraform(file, scanned.repository, scanned.catalog) {
            let install = placed(install, path, file, scanned, graph);
            let is_same = |known: &&mut Install| {
                install.method == Method::Terraform
                    && matches!(known.method, Method::Bootstrap | Method::Terraform)
                    && known.entry.is_some()
                    && (install.entry.is_none() || known.entry == install.entry)
            };
            let same: Vec<&mut Install> = installs[..committed].iter_mut().filter(is_same).collect();
            if same.is_empty() {
                installs.push(install);
                continue;
            }
            for known in same {
                known.method = Method::Terraform;
                known.evidence.push(format!("flux_bootstrap_git in {}", file.name));
            }
        }
    }
}

/// A command counts for the directory that it bootstraps. Without one, it counts only where nothing else installs Flux.
fn add_scripts(installs: &mut Vec<Install>, scanned: Scanned<'_, '_>, graph: &mut Graph) {
    let others = installs.len();
    let is_only_evidence = others == 0;
    let files =
        scanned.repository.files().par_iter().filter(|file| file.in_scope && !file.is_prose() && file.may_name_flux());
    let files = files.filter(|file| is_only_evidence || file.mentions("flux bootstrap"));
    let commands =
        files.flat_map_iter(|file| text::script(file, scanned.catalog).into_iter().map(move |found| (file, found)));
    for (file, (install, path)) in commands.collect::<Vec<_>>() {
        let install = placed(install, path, file, scanned, graph);
        let is_inside = |at: &Location| {
            install
                .entry
                .is_some_and(|entry| scanned.repository.file(at.id).path.starts_with(&graph.builds[entry].directory))
        };
        let is_committed =
            |known: &Install| known.name == install.name || known.location.as_ref().is_some_and(is_inside);
        let namesakes = || installs[others..].iter().filter(|known| known.name == install.name);

        if (install.entry.is_none() && !is_only_evidence)
            || installs[..others].iter().any(is_committed)
            || namesakes().any(|known| known.claimed() == install.claimed())
        {
            continue;
        }
        let name = install.location.as_ref().filter(|_| namesakes().next().is_some()).map(ToString::to_string);
        installs.push(Install { name: name.unwrap_or(install.name.clone()), ..install });
    }
}

/// Adds a cluster of unknown release, so that it is not assumed to run what the others do.
fn add_lone_syncs(installs: &mut Vec<Install>, scanned: Scanned<'_, '_>, graph: &Graph) {
    if installs.iter().any(|install| install.entry.is_none()) {
        return;
    }
    let is_bootstrap = |sync: &&Sync<'_>| sync.file_node.file.file_name() == "gotk-sync.yaml" && !sync.is_variable;
    let entries: Vec<BuildId> = installs.iter().filter_map(|install| install.entry).collect();
    let read = LazyCell::new(|| files_read(&entries, &[], scanned.usage, graph));
    let mut known: BTreeSet<BuildId> = entries.iter().copied().collect();
    for sync in scanned.usage.syncs.iter().filter(is_bootstrap) {
        let is_own = |id: &&BuildId| sync.file_node.file.directory().parent() == Some(&graph.builds[**id].directory);
        let Some(&entry) = sync.builds.iter().find(is_own) else { continue };

        if known.insert(entry) && read.binary_search(&sync.file_node.file.id).is_err() {
            installs.push(Install {
                name: directory_name(&graph.builds[entry].directory, scanned),
                entry: Some(entry),
                evidence: vec![format!("only {}, which names no release", sync.file_node.file.name)],
                ..Install::default()
            });
        }
    }
}
