//! Holds back fixes near a file that cannot be parsed here: kustomize may still accept it, and it may select objects by
//! version.

use std::collections::HashSet;
use std::path::PathBuf;

use rayon::prelude::*;

use super::destination::Destinations;
use crate::finding::EditGroup;
use crate::inventory::{BuildId, FileId, Inventory, SourceFile, capitalised_key, kustomization};
use crate::rules::{Context, Output};
use crate::yaml::Document;

pub fn check(context: &Context<'_>, destinations: &Destinations<'_>, output: &mut Output) {
    let inventory = context.inventory;
    let is_unread = |file: &&SourceFile| {
        (file.is_kustomization() || !inventory.graph.configured_by(file.id).is_empty())
            && (file.documents().iter().any(Document::is_broken)
                || kustomization(file).and_then(capitalised_key).is_some())
    };
    output.gather(inventory.repository.files().par_iter().filter(is_unread), |file, output| {
        let reason = format!("{} could not be read, and may select it or lead to it", file.name);
        let reached = files_reached(inventory, file);
        let at_stake = inventory.usage.manifests.iter().enumerate().filter(|(id, manifest)| {
            reached.contains(&manifest.file_node.file.id)
                || (destinations.of(*id).is_some() && names_version(&file.text, manifest.api.version))
        });
        output.obstacles.extend(at_stake.map(|(_, manifest)| (EditGroup::of_manifest(manifest), reason.clone())));
    });
}

/// The resources of the builds that the file configures, and of every path that a word in a kustomization file may be.
fn files_reached(inventory: &Inventory<'_>, file: &SourceFile) -> HashSet<FileId> {
    let Inventory { graph, repository, .. } = inventory;
    let words = file.text.split(|letter: char| letter.is_whitespace() || "[]{},:\"'".contains(letter));
    let words = words.filter(|word| file.is_kustomization() && !word.is_empty());
    let paths: Vec<PathBuf> = words.map(|word| repository.resolve(file.directory(), word)).collect();
    let named = paths.iter().filter_map(|path| graph.build_in(path));
    let builds = graph.patched_by(&named.chain(graph.configured_by(file.id).iter().copied()).collect::<Vec<BuildId>>());
    let resources = builds.into_iter().flat_map(|build| &graph.builds[build].resources).copied();
    resources.chain(paths.iter().filter_map(|path| Some(repository.find(path)?.id))).collect()
}

/// Kustomize's own `apiVersion` is no selector.
fn names_version(text: &str, version: &str) -> bool {
    text.match_indices(version).any(|(at, _)| !text[..at].ends_with("kustomize.config.k8s.io/"))
}
