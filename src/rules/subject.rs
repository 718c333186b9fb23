//! A Flux object as it is applied, as it is written or as a cluster holds it, so that a rule is written once for all.

use std::collections::HashSet;

use super::variant::Variant;
use super::{ClusterGroup, Context, applied_by};
use crate::catalog::Topic;
use crate::finding::{EditGroup, Finding, Severity};
use crate::inventory::usage::{Manifest, ManifestId, Usage};
use crate::inventory::{FileNode, Inventory, ObjectRef, split_api_version};
use crate::yaml::{Node, Path, Step};

#[derive(Clone, Copy)]
pub struct Subject<'c> {
    pub node: &'c Node,
    pub kind: &'c str,
    pub version: &'c str,
    pub cluster_groups: &'c [ClusterGroup<'c>],
    /// The manifest that it is, or is built from.
    pub manifest: Option<(ManifestId, &'c Manifest<'c>)>,
    pub built: Option<&'c Variant<'c>>,
    inventory: &'c Inventory<'c>,
}

/// Each object as it is applied. Where no build shows that, as it is written, or else as a cluster holds it.
pub fn effective<'c>(context: &'c Context<'c>) -> Vec<Subject<'c>> {
    let ids = 0..context.inventory.usage.manifests.len();
    let unbuilt = ids.filter_map(|id| Subject::written(context, id, context.unbuilt_cluster_groups(id)));
    let mut subjects: Vec<Subject<'c>> = Vec::with_capacity(context.inventory.usage.manifests.len());
    subjects.extend(built(context).chain(unbuilt));
    subjects.sort_by_key(|subject| (subject.manifest.is_none(), subject.manifest.map(|(id, _)| id)));
    subjects.extend(live(context));
    subjects
}

pub fn built<'c>(context: &'c Context<'c>) -> impl Iterator<Item = Subject<'c>> {
    let usage: &Usage<'c> = &context.inventory.usage;
    context.variants().map(move |(variant, cluster_groups)| Subject {
        manifest: variant.manifest.map(|id| (id, &usage.manifests[id])),
        built: Some(variant),
        ..Subject::of(variant.object.node(), cluster_groups, context.inventory)
    })
}

/// Every manifest as it is written, for a rule whose remedy is to edit them all.
pub fn as_written<'c>(context: &'c Context<'c>) -> Vec<Subject<'c>> {
    let manifests = context.inventory.usage.manifests.iter().enumerate();
    let written =
        manifests.filter_map(|(id, it)| Subject::written(context, id, context.cluster_groups(it.file_node.file.id)));
    let mut subjects: Vec<Subject<'c>> = Vec::with_capacity(context.inventory.usage.manifests.len());
    subjects.extend(written.chain(live(context)));
    subjects
}

/// Each live object that has no manifest: the file is where a finding can be mended.
fn live<'c>(context: &'c Context<'c>) -> Vec<Subject<'c>> {
    let inventory = context.inventory;
    let identity =
        |node: &'c Node| (node.str_at("kind"), node.str_at("metadata.namespace"), node.str_at("metadata.name"));
    let named =
        inventory.usage.manifests.iter().filter(|it| !inventory.clusters.is_empty() && it.file_node.file.in_scope);
    let in_git: HashSet<_> = named.map(|manifest| identity(manifest.file_node.node)).collect();
    let mut subjects: Vec<Subject<'c>> = Vec::new();
    for (index, cluster) in inventory.clusters.iter().enumerate() {
        for node in &cluster.flux_objects {
            let (kind, namespace, name) = identity(node);
            let group: &str = split_api_version(node.str_at("apiVersion").unwrap_or_default()).0;
            let is_in_git: bool = in_git.contains(&(kind, namespace, name)) || in_git.contains(&(kind, None, name));
            if !is_in_git && kind.is_some_and(|kind| context.catalog.flux_kind(group, kind).is_some()) {
                subjects.push(Subject::of(node, context.live_cluster_groups(index), inventory));
            }
        }
    }
    subjects
}

impl<'c> Subject<'c> {
    fn of(node: &'c Node, cluster_groups: &'c [ClusterGroup<'c>], inventory: &'c Inventory<'c>) -> Self {
        let version: &str = split_api_version(node.str_at("apiVersion").unwrap_or_default()).1;
        Self {
            node,
            kind: node.str_at("kind").unwrap_or_default(),
            version,
            cluster_groups,
            manifest: None,
            built: None,
            inventory,
        }
    }

    /// None unless it is of a Flux kind, and some cluster reads it.
    pub fn written(context: &'c Context<'c>, id: ManifestId, cluster_groups: &'c [ClusterGroup<'c>]) -> Option<Self> {
        let inventory: &Inventory<'c> = context.inventory;
        let manifest @ Manifest { api, file_node, .. } = &inventory.usage.manifests[id];
        context.catalog.flux_kind(api.group, api.kind).filter(|_| !cluster_groups.is_empty())?;
        let manifest = Some((id, manifest));
        Some(Self {
            node: file_node.node,
            kind: api.kind,
            version: api.version,
            cluster_groups,
            manifest,
            built: None,
            inventory,
        })
    }

    /// The text that decides a field. Where nothing names the field, that of the nearest above it.
    pub fn blame(&self, path: &[Step]) -> Option<FileNode<'c>> {
        let Some(variant) = self.built else {
            let file_node: &FileNode<'c> = &self.manifest?.1.file_node;
            return (0..=path.len()).rev().find_map(|length| file_node.descend(&path[..length]));
        };
        let above = std::iter::successors(Some(variant.object.by), |by| Some(by.as_object()?.by));
        let mut definitions = above.filter_map(|by| by.kustomization.origin.clone());
        variant.object.blame(&self.inventory.usage, path).or_else(|| definitions.next())
    }

    /// Where a field that it has is written.
    pub fn file_node(&self, field: &str) -> Option<FileNode<'c>> {
        self.node.lookup(field).and_then(|_| self.blame(&Path::default().keys(field)))
    }

    /// The manifest, whole or a strategic-merge patch, of which `file_node` is a part.
    pub fn layer_of(&self, file_node: &FileNode<'_>) -> Option<(ManifestId, &'c Manifest<'c>)> {
        if self.built.is_none() {
            return self.manifest;
        }
        let id: ManifestId =
            self.inventory.usage.manifest_at(file_node).or_else(|| self.inventory.usage.manifest_around(file_node))?;
        let is_operation = |above: usize| file_node.ancestor(above).is_some_and(|it| it.node.get("op").is_some());
        let layer: &Manifest<'c> = &self.inventory.usage.manifests[id];
        let is_own: bool =
            layer.api.kind == self.kind && !(1..file_node.path.len() - layer.file_node.path.len()).any(is_operation);
        is_own.then_some((id, layer))
    }

    /// Says whom a finding at `file_node` is about. The object is named as it is written, which a baseline relies on.
    pub fn own(&self, finding: Finding, file_node: Option<&FileNode<'_>>) -> Finding {
        let manifest = file_node.and_then(|file_node| self.layer_of(file_node)).or(self.manifest);
        let built = || self.built.map_or_else(|| ObjectRef::of(self.node), |variant| variant.object.reference());
        let object = manifest.map_or_else(built, |(_, it)| it.object());
        let trees = &self.inventory.applied.trees;
        let applied_by = match self.built {
            Some(variant) => Some(applied_by::names(variant.appliers.iter().copied())),
            // Clusters that were built are judged by their build, so this finding does not name them.
            None => {
                let file =
                    manifest.map(|(_, it)| it.file_node.file.id).filter(|it| !self.inventory.applied.has_rendered(*it));
                file.filter(|file| trees.iter().any(|tree| tree.has_file(*file))).map(|_| Vec::new())
            }
        };
        let from_chart = self.built.map(|variant| variant.object).filter(|object| object.by.rendering().is_some());
        let rendered_as: Vec<ObjectRef> = from_chart.into_iter().map(|object| object.built_reference()).collect();
        let mut finding = Finding { applied_by, rendered_as, ..finding.about(object) };
        if let Some(doubt) = self.doubt_in_chart(&finding, file_node).filter(|_| finding.severity == Severity::Error) {
            // A chart's own values often leave a field empty for every user to fill.
            let is_own_values: bool =
                doubt == applied_by::WITH_KNOWN_VALUES && from_chart.is_some_and(|it| !it.by.kustomization.is_real);
            finding.severity = if is_own_values { Severity::Info } else { Severity::Warning };
            finding.message += doubt;
        }
        finding
    }

    /// Why the cluster may get something else from a chart than what was rendered here.
    fn doubt_in_chart(&self, finding: &Finding, file_node: Option<&FileNode<'_>>) -> Option<&'static str> {
        let by = self.built?.object.by;
        let group: &str = split_api_version(self.node.str_at("apiVersion")?).0;
        if finding.rule.topic() == Topic::Version {
            let is_chosen: bool = by.rendering()?.traits.probes_group(group);
            return is_chosen.then_some("; the chart may choose another once the cluster serves it");
        }
        let is_literal = |file_node: &FileNode<'_>| {
            self.node.find(&file_node.path).is_some_and(|built| built.same_data(file_node.node))
        };
        (by.rendering().is_some() && !by.kustomization.is_exact && !file_node.is_some_and(is_literal))
            .then_some(applied_by::WITH_KNOWN_VALUES)
    }

    /// Points a finding at a field, or at the live object.
    pub fn locate(&self, finding: Finding, field: &str) -> Finding {
        self.locate_at(finding, self.file_node(field))
    }

    pub fn locate_at(&self, finding: Finding, file_node: Option<FileNode<'c>>) -> Finding {
        let finding: Finding = self.own(finding, file_node.as_ref());
        match file_node {
            Some(file_node) => finding.at(file_node.location()).in_edit_group(EditGroup::of(&file_node)),
            None => finding,
        }
    }
}
