//! The values that JSON patches write into Flux objects, against those objects' schemas.

use super::destination::Destinations;
use super::schema::nearest;
use super::validate::{Problem, violations};
use crate::catalog::{Release, Rule};
use crate::finding::{EditGroup, Finding, Remedy, Severity};
use crate::inventory::FileNode;
use crate::inventory::usage::{Api, Patch};
use crate::rules::{Context, Output};
use crate::yaml::{Node, Path, Value, is_unknown_text};

pub fn check(context: &Context<'_>, destinations: &Destinations<'_>, output: &mut Output) {
    // Where the object was built, the schema rule checks the patched result instead.
    let is_unbuilt = |patch: &&Patch<'_>| {
        let is_own_unbuilt: bool = !context.unbuilt_cluster_groups_of(patch.file_node.file.id).is_empty();
        patch.reach.objects.iter().any(|id| is_own_unbuilt || !context.unbuilt_cluster_groups(*id).is_empty())
    };
    for patch in context.inventory.usage.patches.iter().filter(is_unbuilt) {
        for operation in patch.operations() {
            if let Some((path, fragment)) = operation.at("path").zip(as_fragment(operation.node)) {
                check_operation(context, destinations, patch, (&path, &fragment), output);
            }
        }
    }
}

/// An object that holds nothing but what the operation writes below `spec`.
fn as_fragment(operation: &Node) -> Option<Node> {
    let path = operation.str_at("path").filter(|path| path.starts_with("/spec/") && path.len() < 256)?;
    let value = operation.get("value").filter(|_| matches!(operation.str_at("op"), Some("add" | "replace")))?;
    Some(Path::from_pointer(path).iter().rev().fold(value.clone(), |inner, step| match step.as_key() {
        Some(key) => Node::mapping([(key, inner)]),
        None => Node::new(Value::Sequence([inner].into())),
    }))
}

/// The rule and the message for the first thing that the schema refuses. Removed fields have a rule of their own.
fn refusal(context: &Context<'_>, release: &Release, api: Api<'_>, fragment: &Node) -> Option<(Rule, String)> {
    let (release, schema) = nearest(context, release, api.kind, api.version)?;
    let is_certain = !context.catalog.has_borrowed_schemas(release);
    violations(&context.catalog.schemas, schema, fragment, is_unknown_text).into_iter().find_map(|violation| {
        let (field, subject) = (violation.path.pattern(), format!("{} {}", api.kind, api.version));
        let is_migrated = context.catalog.migrations.fields_of(api.group, api.kind).any(|row| row.field == field);
        match violation.problem {
            Problem::Unknown if is_certain && !is_migrated => {
                Some((Rule::FieldUnknown, format!("{subject} has no field `{field}`")))
            }
            Problem::NotListed(rule) if is_certain => {
                Some((Rule::FieldInvalid, format!("in {subject}, `{field}` {rule}")))
            }
            Problem::Invalid(rule) => Some((Rule::FieldInvalid, format!("in {subject}, `{field}` {rule}"))),
            _ => None,
        }
    })
}

fn check_operation(
    context: &Context<'_>,
    destinations: &Destinations<'_>,
    patch: &Patch<'_>,
    (path, fragment): (&FileNode<'_>, &Node),
    output: &mut Output,
) {
    let usage = &context.inventory.usage;
    // Without a kind, a target's labels may well pick objects that are not Flux's.
    if patch.target.is_none_or(|target| target.part("kind").is_none()) {
        return;
    }
    let start = output.findings.len();
    for cluster_group in context.cluster_groups(path.file.id) {
        let refusal_at = |api: Api<'_>| refusal(context, context.current_release(cluster_group), api, fragment);
        let today: Option<Vec<_>> = patch.reach.objects.iter().map(|id| refusal_at(usage.manifests[*id].api)).collect();
        let mut verdict = today.and_then(|mut refusals| refusals.pop()).map(|refusal| (Severity::Error, refusal));
        for id in &patch.reach.objects {
            let manifest = &usage.manifests[*id];
            let later = destinations.of(*id).and_then(|version| refusal_at(Api { version, ..manifest.api }));
            if let Some(later) = later.filter(|_| refusal_at(manifest.api).is_none()) {
                output.tie(EditGroup::of(path), EditGroup::of_manifest(manifest));
                verdict = verdict.or(Some((Severity::Warning, later)));
            }
        }
        if let Some((severity, (rule, message))) = verdict {
            let finding = Finding::new(rule, severity, message).at(path.location()).in_edit_group(EditGroup::of(path));
            output.push_once(
                start,
                cluster_group,
                finding.remedy(Remedy::manual("correct what this operation writes")),
            );
        }
    }
}
