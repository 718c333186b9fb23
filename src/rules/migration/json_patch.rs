//! JSON patches and selectors that name a removed field, or that set the version itself.

use super::destination::{self, Destinations};
use super::verdict;
use crate::catalog::{FieldMigration, RewriteStep, Rule, is_common_kind};
use crate::finding::{Edit, EditGroup, Finding, Remedy, Severity};
use crate::inventory::usage::{Api, ManifestId, Patch, Reach, Selector, Usage};
use crate::inventory::{FileNode, split_api_version};
use crate::rules::{Context, Output};
use crate::yaml::Node;

/// The parts of a JSON pointer, a field spec's path or a replacement's, without the list positions.
fn keys(path: &str) -> Vec<&str> {
    let separator = if path.starts_with('/') || path.starts_with("spec/") { '/' } else { '.' };
    path.split(separator)
        .map(|part| part.trim_end_matches("[]"))
        .filter(|part| !matches!(*part, "" | "-" | "*") && !part.starts_with('[') && part.parse::<usize>().is_err())
        .collect()
}

fn field_keys(field: &str) -> Vec<&str> {
    field.split('.').map(|part| part.trim_end_matches("[]")).collect()
}

fn holds(node: &Node, keys: &[&str]) -> bool {
    let Some((first, rest)) = keys.split_first() else { return true };
    node.get(first).is_some_and(|child| holds(child, rest)) || node.items().iter().any(|item| holds(item, keys))
}

/// Whether `path` leads into the field, or writes a `value` that contains it.
fn names_field(path: &[&str], value: &Node, field: &str) -> bool {
    let mut keys = field.split('.').map(|part| part.trim_end_matches("[]"));
    path.iter().zip(&mut keys).all(|(own, key)| *own == key) && holds(value, &keys.collect::<Vec<&str>>())
}

/// Every path by which a JSON patch or a selector reads or writes the object that a manifest is part of.
fn paths_into<'a>(usage: &Usage<'a>, id: ManifestId) -> Vec<FileNode<'a>> {
    let mut paths: Vec<FileNode<'a>> = Vec::new();
    for object in usage.bases(id).chain([id]) {
        let operations = usage.patches_of(object).flat_map(Patch::operations);
        paths.extend(operations.flat_map(|operation| [operation.at("path"), operation.at("from")]).flatten());
        paths.extend(usage.selectors_of(object).flat_map(Selector::paths));
    }
    paths
}

/// The first path that leads into a field of the object, and so depends on how that field is written.
pub fn path_into<'a>(usage: &Usage<'a>, id: ManifestId, field: &str) -> Option<FileNode<'a>> {
    let field = field_keys(field);
    paths_into(usage, id).into_iter().find(|path| keys(path.node.as_str().unwrap_or_default()).starts_with(&field))
}

/// Why a path keeps the row from being applied: positions in the list that it names would shift.
pub fn touching_destination(context: &Context<'_>, id: ManifestId, row: &FieldMigration) -> Option<String> {
    let goes_first = row.rewrite.iter().all(|step| {
        matches!(step, RewriteStep::Prepend { .. } | RewriteStep::Patches { place: crate::catalog::ListEnd::First, .. })
    });
    let rival = paths_into(&context.inventory.usage, id).into_iter().find(|path| {
        let path = path.node.as_str().unwrap_or_default();
        !(goes_first && path.ends_with("/-"))
            && row.destinations().any(|field| {
                // Writing a parent of the new field wipes it, unless it wipes the old one as well.
                let (path, field) = (keys(path), field_keys(&field));
                path.starts_with(&field) || (field.starts_with(&path) && !field_keys(&row.field).starts_with(&path))
            })
    })?;
    Some(format!("the path at {} also names the field that it moves to", rival.location()))
}

pub fn check(context: &Context<'_>, destinations: &Destinations<'_>, output: &mut Output) {
    let usage = &context.inventory.usage;
    for patch in &usage.patches {
        let kind = patch.target.and_then(|target| target.part("kind")).unwrap_or_default();
        for operation in patch.operations() {
            if operation.node.str_at("path") == Some("/apiVersion") {
                operation
                    .at("value")
                    .into_iter()
                    .for_each(|value| set_version(context, &value, kind, &patch.reach, output));
            }
            for path in ["path", "from"].iter().filter_map(|key| operation.at(key)) {
                removed_field(context, destinations, (&path, operation.node.at("value")), kind, &patch.reach, output);
            }
        }
    }
    for selector in &usage.selectors {
        for path in selector.paths() {
            removed_field(context, destinations, (&path, &Node::default()), selector.api.kind, &selector.reach, output);
        }
    }
}

fn set_version(context: &Context<'_>, value: &FileNode<'_>, kind: &str, reach: &Reach, output: &mut Output) {
    let (group, version) = split_api_version(value.node.as_str().unwrap_or_default());
    let api = Api { group, version, kind: if context.catalog.flux_kind(group, kind).is_some() { kind } else { "" } };
    let cluster_groups = context.cluster_groups(value.file.id);
    let remedy = match &reach.outside {
        Some(outside) => Remedy::manual(format!("raise it once the fields of {outside} fit the new version")),
        None => destination::remedy(context, api, destination::destination_in(context, cluster_groups, api), |to| {
            vec![Edit::set(value, &format!("{group}/{to}"))]
        }),
    };
    let start = output.findings.len();
    output.push_for(cluster_groups, |cluster_group| {
        let finding = verdict::judge(context, cluster_group, api)?
            .into_reference(Severity::Error, "this patch gives its objects that version");
        Some(finding.at(value.location()).in_edit_group(EditGroup::of(value)).remedy(remedy.clone()))
    });
    if output.findings.len() > start && remedy.waits_for.is_none() {
        reach.objects.iter().for_each(|id| {
            output.tie(EditGroup::of(value), EditGroup::of_manifest(&context.inventory.usage.manifests[*id]))
        });
    }
}

fn removed_field(
    context: &Context<'_>,
    destinations: &Destinations<'_>,
    (path, value): (&FileNode<'_>, &Node),
    kind: &str,
    reach: &Reach,
    output: &mut Output,
) {
    let usage = &context.inventory.usage;
    let Some(pointer) = path.node.as_str() else { return };
    let written: Vec<&str> = keys(pointer);
    let is_reached = |row: &&FieldMigration| {
        row.kind == kind || reach.objects.iter().any(|id| usage.manifests[*id].api.kind == row.kind)
    };
    let Some(row) = context
        .catalog
        .migrations
        .fields
        .iter()
        .filter(|row| names_field(&written, value, &row.field))
        .find(is_reached)
    else {
        return;
    };
    if reach.objects.is_empty() && is_common_kind(kind) {
        return;
    }
    let is_gone = |release: &crate::catalog::Release, version: &str| {
        let schema = super::schema::nearest(context, release, &row.kind, version);
        schema.is_some_and(|(_, id)| !context.catalog.schemas.declares(id, &row.field))
    };
    let target = context.target.release;
    let objects = || reach.objects.iter().copied().filter(|id| usage.manifests[*id].api.kind == row.kind);
    for id in objects() {
        let manifest = &usage.manifests[id];
        let fields =
            usage.overlays(id).chain([id]).flat_map(|layer| usage.manifests[layer].file_node.select(&row.field));
        output.needs.extend(fields.map(|field| (EditGroup::of_key(&field), EditGroup::of(path))));
        output.needs.extend(
            destinations
                .of(id)
                .filter(|to| is_gone(target, to))
                .map(|_| (EditGroup::of_manifest(manifest), EditGroup::of(path))),
        );
    }
    output.push_for(context.cluster_groups(path.file.id), |cluster_group| {
        let is_refused =
            objects().any(|id| is_gone(context.current_release(cluster_group), usage.manifests[id].api.version));
        let upcoming =
            row.cut_off.as_ref().and_then(|cut_off| context.severity_of_break(cluster_group.installed, cut_off));
        let is_removed = target.storage(&row.kind).is_some_and(|newest| is_gone(target, newest));
        let severity = if is_refused {
            Severity::Error
        } else {
            upcoming.unwrap_or(if is_removed { Severity::Warning } else { Severity::Info })
        };
        let state = if is_refused { "which its object no longer has" } else { "which is on its way out" };
        let finding = Finding::new(
            Rule::StaleReference,
            severity,
            format!("this path names the {}'s `{}`, {state}", row.kind, row.name()),
        );
        let remedy = Remedy::manual(format!("rewrite it together with the object. {}", row.advice));
        let breaks_in = row.cut_off.clone().filter(|cut_off| cluster_group.is_before(cut_off));
        Some(Finding {
            breaks_in,
            change: Some(row.id.clone()),
            ..finding.at(path.location()).in_edit_group(EditGroup::of(path)).remedy(remedy)
        })
    });
}
