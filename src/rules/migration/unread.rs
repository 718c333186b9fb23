//! Kustomize may accept a file that is not understood here. What that file could select must not move without it.

use rayon::prelude::*;

use super::destination::Destinations;
use super::manifest::unit_of;
use crate::inventory::{SourceFile, capitalised_key, kustomization};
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
        let moving = inventory.usage.manifests.iter().enumerate().filter(|(id, _)| destinations.of(*id).is_some());
        let at_stake = moving.map(|(_, manifest)| manifest).filter(|manifest| {
            let is_below = file.is_kustomization() && manifest.place.file.path.starts_with(file.directory());
            is_below || names_version(&file.text, manifest.api.version)
        });
        output.obstacles.extend(at_stake.map(|manifest| (unit_of(manifest), reason.clone())));
    });
}

/// Kustomize's own `apiVersion` is no selector.
fn names_version(text: &str, version: &str) -> bool {
    text.match_indices(version).any(|(at, _)| !text[..at].ends_with("kustomize.config.k8s.io/"))
}
