//! The distinct forms in which the clusters apply each Flux object, so that a fleet's is judged once.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::catalog::{Catalog, is_flux_group};
use crate::inventory::usage::ManifestId;
use crate::inventory::{AppliedObject, Applier, BuiltObject, Inventory, Tree, split_api_version};
use crate::yaml::Node;

pub struct Variant<'a> {
    pub object: AppliedObject<'a>,
    /// The Kustomizations that apply the object in this form.
    pub appliers: Vec<Applier<'a>>,
    pub manifest: Option<ManifestId>,
    /// The CRD that its tree applies for its kind.
    pub crd: Option<&'a Arc<BuiltObject>>,
}

/// By kind. Git's CRDs count only while they are the installed ones.
fn crds<'a>(tree: &'a Tree<'a>, inventory: &Inventory<'_>) -> FxHashMap<&'a str, &'a Arc<BuiltObject>> {
    let is_current: bool = tree.install.is_some_and(|position| inventory.installs[position].is_as_in_git());
    let crds = tree.own_objects().map(AppliedObject::shared).filter(|object| {
        is_current
            && object.node.str_at("kind") == Some("CustomResourceDefinition")
            && object.node.str_at("spec.group").is_some_and(is_flux_group)
    });
    crds.filter_map(|crd| Some((crd.node.str_at("spec.names.kind")?, crd))).collect()
}

/// In the order of their manifests.
pub fn all<'a>(inventory: &'a Inventory<'a>, catalog: &Catalog) -> Vec<Variant<'a>> {
    let mut variants: Vec<Variant<'a>> = Vec::new();
    let mut positions: FxHashMap<[usize; 5], usize> = FxHashMap::default();
    for tree in &inventory.applied.trees {
        let crds = crds(tree, inventory);
        for object in tree.own_objects() {
            let (node, by): (&Node, Applier<'a>) = (object.node(), object.by);
            let group: &str = split_api_version(node.str_at("apiVersion").unwrap_or_default()).0;
            let Some(kind) = node.str_at("kind").filter(|kind| catalog.flux_kind(group, kind).is_some()) else {
                continue;
            };
            let crd: Option<&'a Arc<BuiltObject>> = crds.get(kind).copied();
            // Equal patches in two files give the same object, but a finding must point at each.
            let has_patches: bool = !by.kustomization.definition.node.at("spec.patches").is_null();
            let patcher = by.kustomization.origin.as_ref().filter(|_| has_patches);
            let key: [usize; 5] = [
                Arc::as_ptr(object.shared()).addr(),
                Arc::as_ptr(&by.kustomization.built).addr(),
                patcher.map_or(0, |file_node| std::ptr::from_ref(file_node.node).addr()),
                crd.map_or(0, |crd| Arc::as_ptr(crd).addr()),
                usize::from(by.is_certain()),
            ];
            let position: usize = *positions.entry(key).or_insert_with(|| {
                let manifest = object.origin().and_then(|origin| inventory.usage.manifest_at(origin));
                variants.push(Variant { object, appliers: Vec::new(), manifest, crd });
                variants.len() - 1
            });
            variants[position].appliers.push(by);
        }
    }
    variants.sort_by_key(|variant| (variant.manifest.is_none(), variant.manifest));
    variants
}
