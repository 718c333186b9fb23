//! Rules between the fields of one object, and what its patches may add to it.

use crate::catalog::{Condition, Rule, short};
use crate::finding::{EditGroup, Finding, Remedy, Severity};
use crate::inventory::usage::{Manifest, ManifestId, Patch, Role, Selection};
use crate::rules::subject::Subject;
use crate::rules::{ClusterGroup, Context, Output};
use crate::yaml::Path;

/// Whether it may state only a part of an object.
pub fn is_partial(manifest: &Manifest<'_>) -> bool {
    matches!(manifest.role, Role::Patch | Role::Nested) || manifest.file_node.source().templated
}

/// Whether another layer of the object writes the field.
pub fn is_patched(context: &Context<'_>, id: ManifestId, field: &str) -> bool {
    let usage = &context.inventory.usage;
    let field = field.split("[]").next().unwrap_or(field);
    let own: Path = Path::default().keys(field);
    let mut operations = usage.patches_of(id).flat_map(Patch::operations);

    usage.layers(id).into_iter().any(|layer| usage.manifests[layer].file_node.node.lookup(field).is_some())
        || operations.any(|operation| {
            let written: Option<Path> = operation.node.str_at("path").map(Path::from_pointer);
            written.is_some_and(|written| written.starts_with(&own) || own.starts_with(&written))
        })
        || usage.selectors_of(id).any(|selector| selector.selection == Selection::ReplacementTarget)
}

pub fn findings(
    context: &Context<'_>,
    cluster_group: &ClusterGroup<'_>,
    subject: &Subject<'_>,
    (version, destination): (&str, &str),
    is_fragment: bool,
    output: &mut Output,
) -> Vec<Finding> {
    let kind = subject.kind;
    let unbuilt = subject.manifest.filter(|_| subject.built.is_none());
    let is_proved = |condition: &Condition| match unbuilt {
        None => true,
        Some((id, manifest)) if condition.accepts_absence() => {
            !is_fragment && !is_partial(manifest) && !is_patched(context, id, &condition.field)
        }
        // Both branches of a template's `if` are in the tree.
        Some((id, manifest)) => {
            !manifest.file_node.source().templated
                && (condition.field == "spec" || !is_patched(context, id, &condition.field))
        }
    };
    let at_target = context.target.release.storage(kind).unwrap_or(version);
    let constraints = context
        .catalog
        .migrations
        .constraints
        .iter()
        .filter(|constraint| constraint.kinds.iter().any(|own| own == kind));
    let broken = constraints.filter(|constraint| {
        constraint.when.iter().all(|condition| condition.holds(subject.node)) && constraint.when.iter().all(is_proved)
    });
    let findings = broken.filter_map(|constraint| {
        let binds =
            |version: &str| constraint.versions.is_empty() || constraint.versions.iter().any(|own| own == version);
        let mut severity = context
            .severity_of_break(cluster_group.installed, &constraint.since)
            .filter(|_| binds(version) || binds(at_target))?;
        let file_node = subject.file_node(&constraint.when.first()?.field)?;
        if !binds(version) {
            severity = Severity::Warning;
            if let Some((_, manifest)) = subject.manifest.filter(|_| binds(destination)) {
                output.tie(EditGroup::of_key(&file_node), EditGroup::of_manifest(manifest));
            }
        }
        let message = format!("from Flux {}, in a {kind} {}", short(&constraint.since), constraint.message);
        let finding = Finding::new(Rule::FieldInvalid, severity, message)
            .at(file_node.key_location())
            .in_edit_group(EditGroup::of_key(&file_node));
        let breaks_in = Some(constraint.since.clone()).filter(|since| cluster_group.is_before(since));
        Some(
            subject
                .own(Finding { breaks_in, ..finding.remedy(Remedy::manual("correct the fields")) }, Some(&file_node)),
        )
    });
    findings.collect()
}
