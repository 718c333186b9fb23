//! Which clusters apply what each finding is about, and what it means if none does.

use std::collections::hash_map::Entry;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Context, Output};
use crate::catalog::{Rule, Topic};
use crate::finding::{AppliedBy, Finding, Severity};
use crate::inventory::usage::{Manifest, ManifestId, Role};
use crate::inventory::{AppliedObject, Applier, FileKind, Inventory, Location, SourceFile};
use crate::yaml::Unknown;

/// A tree that belongs to no known cluster has no name to give.
pub fn names<'s>(appliers: impl Iterator<Item = Applier<'s>>) -> Vec<AppliedBy> {
    let name =
        |it: Applier<'_>| AppliedBy { cluster: it.tree.name.clone(), kustomization: it.kustomization.name.clone() };
    appliers.filter(|applier| applier.tree.install.is_some()).map(name).collect()
}

pub fn settle(context: &Context<'_>, output: &mut Output) {
    let applied = &context.inventory.applied;
    if applied.trees.is_empty() {
        return;
    }
    output.findings.par_iter_mut().for_each(|finding| {
        match finding.applied_by.take() {
            Some(mut names) => {
                names.retain(|name| concerns(finding, &name.cluster));
                // It may quote what was substituted.
                finding.message = Unknown::as_variables(&applied.concealer.conceal_text(&finding.message));
                finding.applied_by = Some(names);
            }
            None => attribute(context, finding),
        }
    });
    merge(&mut output.findings);
}

fn concerns(finding: &Finding, cluster: &str) -> bool {
    finding.cluster_names().next().is_none() || finding.cluster_names().any(|name| name == cluster)
}

/// For a finding that a rule made from the text.
fn attribute(context: &Context<'_>, finding: &mut Finding) {
    let inventory: &Inventory<'_> = context.inventory;
    let Some(location) = finding.location.as_ref().filter(|_| finding.drift.is_none()) else { return };
    let file: &SourceFile = inventory.repository.file(location.id);
    let is_read: bool = inventory.applied.trees.iter().any(|tree| tree.has_file(file.id));
    let is_unapplied: bool = match manifest_at(inventory, location).filter(|_| is_read) {
        Some(id) => {
            let mut objects: Vec<AppliedObject<'_>> = built_from(inventory, id);
            objects.retain(|it| concerns(finding, &it.by.tree.name) && still_holds(context, finding, id, *it));
            finding.applied_by = Some(names(objects.iter().map(|object| object.by)));
            let is_seen_whole = || {
                context.unbuilt_readers(id).is_empty()
                    && inventory.applied.trees.iter().all(|tree| tree.install.is_some() || !tree.has_file(file.id))
            };
            objects.is_empty() && is_seen_whole()
        }
        None => {
            !is_read
                && inventory.applied.is_conclusive
                && is_plain_manifest(inventory, file)
                && is_about_objects(finding)
        }
    };
    if is_unapplied && finding.severity == Severity::Error {
        finding.severity = Severity::Warning;
        finding.message +=
            if is_read { "; a patch keeps that from being applied" } else { "; no cluster applies this file" };
    }
}

fn is_about_objects(finding: &Finding) -> bool {
    matches!(finding.rule.topic(), Topic::Version | Topic::Field)
        || matches!(finding.rule, Rule::BehaviourChange | Rule::CommitTemplate | Rule::StaleReference)
}

/// A template, or a file of a chart, reaches a cluster by ways that no build shows.
fn is_plain_manifest(inventory: &Inventory<'_>, file: &SourceFile) -> bool {
    let mut directories = file.path.ancestors().skip(1);
    file.kind == FileKind::Manifest
        && !file.is_stdin()
        && !file.documents().iter().any(|document| document.templated)
        && !directories.any(|directory| inventory.repository.find(&directory.join("Chart.yaml")).is_some())
}

/// The innermost manifest there, unless something other than kustomize applies it.
fn manifest_at(inventory: &Inventory<'_>, location: &Location) -> Option<ManifestId> {
    let ids = inventory.usage.manifests_in(location.id);
    let manifests: &[Manifest<'_>] = &inventory.usage.manifests[ids.clone()];
    let document: usize = inventory.repository.file(location.id).document_index(location.span.start);
    let end: usize = manifests.partition_point(|manifest| manifest.place.document <= document);
    let in_document = (0..end).rev().take_while(|position| manifests[*position].place.document == document);
    let position = in_document.into_iter().find(|it| manifests[*it].place.node.span.contains(location.span))?;
    matches!(manifests[position].role, Role::Resource | Role::Patch).then_some(ids.start + position)
}

fn built_from<'s>(inventory: &'s Inventory<'s>, id: ManifestId) -> Vec<AppliedObject<'s>> {
    let Inventory { usage, applied, .. } = inventory;
    let bases = [id].into_iter().chain(usage.bases(id));
    let objects = bases.flat_map(|base| applied.made_from(&usage.manifests[base].place));
    objects.filter(|object| object.by.tree.has_file(usage.manifests[id].place.file.id)).collect()
}

/// A patch may have changed the version, or taken the field away.
fn still_holds(context: &Context<'_>, finding: &Finding, id: ManifestId, object: AppliedObject<'_>) -> bool {
    let Manifest { api, place, role, .. } = &context.inventory.usage.manifests[id];
    let mut rows = context.catalog.migrations.fields_of(api.group, api.kind);
    match rows.find(|row| finding.change.as_ref() == Some(&row.id)) {
        Some(row) => !object.node().select(&row.field).is_empty(),
        None if *role == Role::Resource && finding.rule.topic() == Topic::Version => {
            object.node().str_at("apiVersion") == place.node.str_at("apiVersion")
        }
        None => true,
    }
}

/// One line is reported once, however many builds hold it, and is edited once.
fn merge(findings: &mut Vec<Finding>) {
    let mut merged: Vec<Finding> = Vec::with_capacity(findings.len());
    let mut positions: FxHashMap<_, usize> = FxHashMap::default();
    let mut edited: FxHashSet<_> = FxHashSet::default();
    for mut finding in findings.drain(..) {
        let Some(location) = finding.location.as_ref().filter(|_| finding.applied_by.is_some()) else {
            merged.push(finding);
            continue;
        };
        let subject = (location.id, location.span, finding.rule, finding.change.clone());
        match positions.entry((subject.clone(), finding.severity, finding.message.clone())) {
            Entry::Occupied(position) => {
                let first: &mut Finding = &mut merged[*position.get()];
                first.applied_by.get_or_insert_default().extend(finding.applied_by.into_iter().flatten());
                let more = finding.clusters.iter().filter(|name| !first.clusters.contains(name));
                first.clusters = first.clusters.iter().chain(more).cloned().collect();
            }
            Entry::Vacant(position) => {
                let remedy = finding.fix.as_mut().filter(|remedy| !remedy.edits.is_empty());
                remedy.filter(|_| !edited.insert(subject)).into_iter().for_each(|remedy| remedy.edits.clear());
                position.insert(merged.len());
                merged.push(finding);
            }
        }
    }
    for names in merged.iter_mut().filter_map(|finding| finding.applied_by.as_mut()) {
        names.sort();
        names.dedup();
    }
    *findings = merged;
}
