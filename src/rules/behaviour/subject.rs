//! A Flux object in a file or in a cluster, so that a rule is written once for both.

use std::collections::HashSet;

use crate::finding::{Finding, Unit};
use crate::inventory::usage::{Effect, Manifest, ManifestId, Patch};
use crate::inventory::{ObjectRef, Place, split_api_version};
use crate::rules::{Context, Reader};
use crate::yaml::Node;

#[derive(Clone, Copy)]
pub struct Subject<'c> {
    pub node: &'c Node,
    pub kind: &'c str,
    pub version: &'c str,
    pub readers: &'c [Reader<'c>],
    in_file: Option<&'c Manifest<'c>>,
    /// None for a live object.
    pub manifest: Option<(ManifestId, &'c Place<'c>)>,
    /// One of its patches, whose values stand in for its own.
    pub patch: Option<&'c Patch<'c>>,
}

/// Every manifest, and each live object that has none: the file is where a finding can be mended.
pub fn all<'c>(context: &'c Context<'c>) -> Vec<Subject<'c>> {
    let manifests = &context.inventory.usage.manifests;
    let in_files = manifests
        .iter()
        .enumerate()
        .filter(|(_, manifest)| context.catalog.flux_kind(manifest.api.group, manifest.api.kind).is_some());
    let subjects = in_files.map(|(id, manifest)| Subject {
        node: manifest.place.node,
        kind: manifest.api.kind,
        version: manifest.api.version,
        readers: context.readers(manifest.place.file.id),
        in_file: Some(manifest),
        manifest: Some((id, &manifest.place)),
        patch: None,
    });
    let mut subjects: Vec<Subject<'c>> = subjects.collect();
    let identity =
        |node: &'c Node| (node.str_at("kind"), node.str_at("metadata.namespace"), node.str_at("metadata.name"));
    for (index, cluster) in context.inventory.clusters.iter().enumerate() {
        let in_git: HashSet<_> = manifests
            .iter()
            .filter(|manifest| manifest.place.file.in_scope)
            .map(|manifest| identity(manifest.place.node))
            .collect();
        for node in &cluster.flux_objects {
            let (kind, namespace, name) = identity(node);
            if !in_git.contains(&(kind, namespace, name)) && !in_git.contains(&(kind, None, name)) {
                let (group, version) = split_api_version(node.str_at("apiVersion").unwrap_or_default());
                let kind = kind.filter(|kind| context.catalog.flux_kind(group, kind).is_some());
                subjects.extend(kind.map(|kind| Subject {
                    node,
                    kind,
                    version,
                    readers: context.live_readers(index),
                    in_file: None,
                    manifest: None,
                    patch: None,
                }));
            }
        }
    }
    subjects
}

impl<'c> Subject<'c> {
    /// The object under each of its patches in turn.
    pub fn patched(&self, context: &'c Context<'c>) -> impl Iterator<Item = Subject<'c>> {
        let patches = self.manifest.into_iter().flat_map(|(id, _)| context.inventory.usage.patches_of(id));
        patches.map(|patch| Subject { patch: Some(patch), readers: context.readers(patch.place.file.id), ..*self })
    }

    fn effect(&self, field: &str) -> Option<Effect<'c>> {
        // What a patch reaches is a wide guess, too wide to report on.
        self.patch.and_then(|patch| patch.effect(self.in_file?.name(), field).filter(|_| patch.selects(self.node)))
    }

    /// Whether the patch sets or clears the field.
    pub fn is_patched(&self, field: &str) -> bool {
        self.effect(field).is_some()
    }

    pub fn value(&self, field: &str) -> &'c Node {
        self.effect(field)
            .map_or_else(|| self.node.at(field), |effect| effect.value().map_or(Node::absent(), |place| place.node))
    }

    pub fn place(&self, field: &str) -> Option<Place<'c>> {
        self.effect(field).and_then(Effect::value).or_else(|| self.manifest?.1.at(field))
    }

    /// Points a finding at a field, or at the live object.
    pub fn locate(&self, finding: Finding, field: &str) -> Finding {
        let finding = finding.about(self.in_file.map_or_else(|| ObjectRef::of(self.node), Manifest::object));
        match self.place(field) {
            Some(place) => finding.at(place.location()).in_unit(Unit::of(&place)),
            None => finding,
        }
    }
}
