//! Which clusters apply what each finding is about, and what it means if none does.

use std::collections::hash_map::Entry;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Context, Output};
use crate::catalog::{Rule, Topic};
use crate::finding::{AppliedBy, Finding, Severity};
use crate::inventory::usage::{Manifest, ManifestId, Role};
use crate::inventory::{AppliedObject, Applier, FileKind, FileNode, Inventory, Location, SourceFile};
use crate::yaml::Unknown;

pub const NOT_RENDERED: &str = "; no rendering of its chart reaches this line";
pub const WITH_KNOWN_VALUES: &str = ", with the values that are known here";

/// A tree that belongs to no known cluster has no name to give.
pub fn names<'s>(appliers: impl Iterator<Item = Applier<'s>>) -> Vec<AppliedBy> {
    let name = |by: Applier<'s>| {
        let mut above = std::iter::successors(Some(by), |it| Some(it.as_object()?.by)).map(|it| it.kustomization);
        AppliedBy {
            cluster: by.tree.name.clone(),
            kustomization: above.find(|it| !it.is_release()).unwrap_or(by.kustomization).name.clone(),
            helm_release: by.kustomization.is_release().then(|| by.kustomization.name.clone()),
        }
    };
    appliers.filter(|applier| applier.tree.install.is_some()).map(name).collect()
}

pub fn settle(context: &Context<'_>, output: &mut Output) {
    let Inventory { applied, repository, .. } = context.inventory;
    for finding in output.findings.iter_mut().filter(|it| it.severity == Severity::Error && it.applied_by.is_none()) {
        if finding.location.as_ref().is_some_and(|at| is_chart_test(context.inventory, repository.file(at.id))) {
            finding.severity = Severity::Warning;
            finding.message += "; this is a test of a chart, which no cluster applies";
        }
    }
    if applied.trees.is_empty() {
        return;
    }
    output.findings.par_iter_mut().for_each(|finding| {
        match finding.applied_by.take() {
            Some(mut names) => {
                names.retain(|name| concerns(finding, &name.cluster));
                // A message may quote a substituted value, so it is concealed.
                finding.message = Unknown::as_variables(&applied.concealer.conceal_text(&finding.message));
                finding.applied_by = Some(names);
            }
            None => attribute(context, finding),
        }
        // A name that its file spells out is no secret, and a baseline relies on it.
        let file: Option<&SourceFile> = finding.location.as_ref().map(|at| context.inventory.repository.file(at.id));
        let is_built: bool = finding.applied_by.is_some();
        let objects = finding.object.iter_mut().filter(|_| is_built).chain(&mut finding.rendered_as);
        for part in objects.flat_map(|it| [&mut it.name, &mut it.namespace]) {
            let shown: String = Unknown::as_variables(&applied.concealer.conceal_text(part));
            if shown != *part && !file.is_some_and(|file| file.mentions(part)) {
                *part = shown.into();
            }
        }
    });
    merge(&mut output.findings);
}

/// Under `tests/` beside a Chart.yaml, where helm-unittest has its suites and fixtures.
fn is_chart_test(inventory: &Inventory<'_>, file: &SourceFile) -> bool {
    let mut charts = inventory.repository.charts_around(file);
    inventory.graph.holders(file.id).is_empty()
        && charts.any(|chart| file.path.starts_with(chart.directory().join("tests")))
}

fn concerns(finding: &Finding, cluster: &str) -> bool {
    finding.cluster_names().next().is_none() || finding.cluster_names().any(|name| name == cluster)
}

/// Finds who applies the subject of a finding that a rule made from a file, not from a build.
fn attribute(context: &Context<'_>, finding: &mut Finding) {
    let inventory: &Inventory<'_> = context.inventory;
    let Some(location) = finding.location.as_ref().filter(|_| finding.drift.is_none()) else { return };
    let file: &SourceFile = inventory.repository.file(location.id);
    if inventory.applied.has_rendered(file.id) {
        return attribute_in_template(context, finding, location.clone());
    }
    let is_read: bool = inventory.applied.trees.iter().any(|tree| tree.has_file(file.id));
    let is_unapplied: bool = match manifest_at(inventory, location).filter(|_| is_read) {
        Some(id) => {
            let mut objects: Vec<AppliedObject<'_>> = built_from(inventory, id);
            objects.retain(|it| concerns(finding, &it.by.tree.name) && still_holds(context, finding, id, *it));
            finding.applied_by = Some(names(objects.iter().map(|object| object.by)));
            let is_seen_whole = || {
                context.unbuilt_cluster_groups(id).is_empty()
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

/// The text of a template is certain only where a rendering has it too.
fn attribute_in_template(context: &Context<'_>, finding: &mut Finding, location: Location) {
    let Inventory { applied, repository, usage, .. } = context.inventory;
    let text: &str = repository.file(location.id).text[location.span.range()].trim_matches(['"', '\'']);
    // A `lookup` or a capability test names an API without emitting it, and still depends on it.
    if finding.rule == Rule::StaleReference || text.is_empty() {
        return;
    }
    let holds = |object: &AppliedObject<'_>| {
        let is_from_here: bool =
            object.by.rendering().is_some_and(|it| it.templates[object.index] == Some(location.id));
        let is_in_document = |origin: &FileNode<'_>| origin.source().span.contains(location.span);
        let has_text = || match finding.rule.topic() {
            Topic::Version => object.node().str_at("apiVersion") == Some(text),
            _ => {
                object.origin().is_some_and(is_in_document)
                    && (object.shared().text.contains(text) || Unknown::Template.is_in(text))
            }
        };
        is_from_here && concerns(finding, &object.by.tree.name) && has_text()
    };
    let charts =
        applied.appliers().filter(|by| by.rendering().is_some() && by.kustomization.built.reads.contains(&location.id));
    let emitted: Vec<AppliedObject<'_>> = charts.flat_map(Applier::objects).filter(holds).collect();
    let is_nested = || {
        usage.manifests[usage.manifests_in(location.id)]
            .iter()
            .any(|it| it.role == Role::Nested && it.file_node.node.span().contains(location.span))
    };
    if emitted.is_empty() && finding.severity == Severity::Error && !is_nested() {
        finding.severity = Severity::Warning;
        finding.message += NOT_RENDERED;
    }
    finding.applied_by = Some(names(emitted.iter().map(|object| object.by)));
    finding.rendered_as = emitted.iter().map(|object| object.built_reference()).collect();
}

fn is_about_objects(finding: &Finding) -> bool {
    matches!(finding.rule.topic(), Topic::Version | Topic::Field)
        || matches!(finding.rule, Rule::BehaviourChange | Rule::CommitTemplate | Rule::StaleReference)
}

/// A template, or a file of a chart, reaches a cluster by ways that no build shows.
fn is_plain_manifest(inventory: &Inventory<'_>, file: &SourceFile) -> bool {
    file.kind == FileKind::Manifest
        && !file.is_stdin()
        && !file.documents().iter().any(|document| document.templated)
        && inventory.repository.charts_around(file).next().is_none()
}

/// The innermost manifest at that position, unless something other than kustomize applies it.
fn manifest_at(inventory: &Inventory<'_>, location: &Location) -> Option<ManifestId> {
    let ids = inventory.usage.manifests_in(location.id);
    let manifests: &[Manifest<'_>] = &inventory.usage.manifests[ids.clone()];
    let document: usize = inventory.repository.file(location.id).document_index(location.span.start);
    let end: usize = manifests.partition_point(|manifest| manifest.file_node.document <= document);
    let in_document = (0..end).rev().take_while(|position| manifests[*position].file_node.document == document);
    let position = in_document.into_iter().find(|it| manifests[*it].file_node.node.span().contains(location.span))?;
    matches!(manifests[position].role, Role::Resource | Role::Patch).then_some(ids.start + position)
}

fn built_from<'s>(inventory: &'s Inventory<'s>, id: ManifestId) -> Vec<AppliedObject<'s>> {
    let Inventory { usage, applied, .. } = inventory;
    let bases = [id].into_iter().chain(usage.bases(id));
    let objects = bases.flat_map(|base| applied.made_from(&usage.manifests[base].file_node));
    objects.filter(|object| object.by.tree.has_file(usage.manifests[id].file_node.file.id)).collect()
}

/// A patch may have changed the version, or taken the field away.
fn still_holds(context: &Context<'_>, finding: &Finding, id: ManifestId, object: AppliedObject<'_>) -> bool {
    let Manifest { api, file_node, role, .. } = &context.inventory.usage.manifests[id];
    let mut rows = context.catalog.migrations.fields_of(api.group, api.kind);
    match rows.find(|row| finding.change.as_ref() == Some(&row.id)) {
        Some(row) => !object.node().select(&row.field).is_empty(),
        None if *role == Role::Resource && finding.rule.topic() == Topic::Version => {
            object.node().str_at("apiVersion") == file_node.node.str_at("apiVersion")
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
                first.rendered_as.extend(finding.rendered_as);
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
    for objects in merged.iter_mut().map(|finding| &mut finding.rendered_as) {
        objects.sort();
        objects.dedup();
    }
    *findings = merged;
}
