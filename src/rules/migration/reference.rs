//! Versions in references from one object to another, in policies and in monitoring.

use std::collections::BTreeSet;

use super::{destination, manifest, verdict};
use crate::catalog::{Rule, compare_api_versions, short};
use crate::finding::{Applicability, Edit, EditGroup, Finding, Remedy, Severity};
use crate::inventory::usage::{Api, Manifest, Purpose, Reference};
use crate::inventory::{FileNode, split_api_version};
use crate::rules::{Context, Output};
use crate::yaml::{Node, Operation, is_unknown_text};

pub fn check(context: &Context<'_>, output: &mut Output) {
    for reference in &context.inventory.usage.references {
        check_version(context, reference, output);
        check_status_fields(context, reference, output);
    }
    context.inventory.usage.manifests.iter().for_each(|manifest| check_lists(manifest, output));
}

/// Lists of references that the schema accepts and the controller does not.
fn check_lists(manifest: &Manifest<'_>, output: &mut Output) {
    const VERSION_IS_IMPLIED: [&str; 6] =
        ["Bucket", "GitRepository", "HelmChart", "HelmRepository", "ImageRepository", "OCIRepository"];
    let mut report = |item: &FileNode<'_>, message: String, advice: &str| {
        output.push(
            Finding::new(Rule::FieldInvalid, Severity::Error, message)
                .at(item.location())
                .about(manifest.object())
                .remedy(Remedy::manual(advice)),
        );
    };
    for item in if manifest.api.kind == "Receiver" { manifest.file_node.select("spec.resources[]") } else { Vec::new() }
    {
        let kind = item.node.str_at("kind").filter(|kind| !VERSION_IS_IMPLIED.contains(kind) && !is_unknown_text(kind));
        if let Some(kind) = kind.filter(|_| item.node.get("apiVersion").is_none()) {
            report(
                &item,
                format!("a Receiver fails on a {kind} without `apiVersion` when a webhook arrives"),
                "add the version that the cluster serves",
            );
        }
    }
    let has_expressions: bool = manifest.file_node.file.may_hold_any(["healthCheckExprs"]);
    let expressions = if has_expressions { manifest.file_node.select("spec.healthCheckExprs[]") } else { Vec::new() };
    let mut seen: BTreeSet<(&str, &str)> = BTreeSet::new();
    for item in expressions.iter().filter(|_| !manifest.file_node.source().templated) {
        let (group, kind) = (
            split_api_version(item.node.str_at("apiVersion").unwrap_or_default()).0,
            item.node.str_at("kind").unwrap_or_default(),
        );
        if !seen.insert((group, kind)) {
            report(
                item,
                format!("`healthCheckExprs` has two entries for {kind}, which is an error whatever their versions"),
                "keep one",
            );
        }
    }
}

fn check_version(context: &Context<'_>, reference: &Reference<'_>, output: &mut Output) {
    let Reference { file_node, api, purpose } = reference;
    let cluster_groups = context.cluster_groups(file_node.file.id);
    let is_known =
        context.catalog.flux_kind(api.group, api.kind).is_some_and(|kind| kind.lifecycle(api.version).is_some());
    if *purpose == Purpose::Receiver && !is_known && !api.kind.is_empty() {
        return output.findings.extend(manifest::unknown(context, *api, file_node));
    }
    let has_current_sibling = || {
        siblings(reference).any(|version| {
            cluster_groups
                .iter()
                .all(|cluster_group| verdict::judge(context, cluster_group, Api { version, ..*api }).is_none())
        })
    };
    let (ceiling, effect) = match purpose {
        Purpose::Unread => (Severity::Info, "Flux does not read the version in this reference"),
        Purpose::Receiver => (Severity::Error, "this Receiver then applies cleanly and fails when a webhook arrives"),
        Purpose::Owner => (Severity::Warning, "the garbage collector then cannot find this owner"),
        Purpose::Metrics => (Severity::Warning, "kube-state-metrics then exports nothing for that kind"),
        Purpose::PolicyKind | Purpose::Admission if has_current_sibling() => {
            (Severity::Info, "this rule also lists a current version")
        }
        Purpose::PolicyKind if is_in_denial(file_node) => {
            (Severity::Warning, "this rule then denies nothing of that kind")
        }
        Purpose::PolicyKind => (Severity::Error, "this policy then stops matching that kind"),
        Purpose::Admission => (Severity::Warning, "this rule may then stop matching"),
        Purpose::Other => (Severity::Error, "whatever follows this reference then finds nothing"),
    };
    let to = destination::destination_in(context, cluster_groups, *api);
    let remedy = match purpose {
        Purpose::Admission => Remedy::manual("list the new version beside it, or `*`"),
        Purpose::PolicyKind if is_in_denial(file_node) => {
            Remedy::manual("name the new version, unless the rule is there to ban the old one")
        }
        _ => remedy(context, reference, to),
    };
    output.push_for(cluster_groups, |cluster_group| {
        let verdict = verdict::judge(context, cluster_group, *api)
            .filter(|verdict| *purpose != Purpose::Unread || verdict.rule != Rule::ApiNotServed)?;
        let finding =
            verdict.into_reference(ceiling, effect).at(file_node.location()).in_edit_group(EditGroup::of(file_node));
        Some(Finding { object: file_node.enclosing_object(), ..finding.remedy(remedy.clone()) })
    });
}

/// Whether it is in a Kyverno rule that denies whatever it matches.
fn is_in_denial(file_node: &FileNode<'_>) -> bool {
    let mut above = (1..=file_node.path.len()).filter_map(|levels| file_node.ancestor(levels));
    above.any(|rule| {
        rule.node.lookup("validate.deny").is_some_and(|deny| deny.get("conditions").is_none())
            && rule.node.get("preconditions").is_none()
    })
}

/// The versions that the same list names for the same kind, the reference's own included.
fn siblings<'a>(reference: &Reference<'a>) -> impl Iterator<Item = &'a str> {
    let list = reference.file_node.ancestor(1).map_or(&[][..], |list| list.node.items());
    let kind = reference.api.kind;
    list.iter().filter_map(Node::as_str).filter_map(move |item| match item.rsplit('/').collect::<Vec<&str>>()[..] {
        [version] => (kind.is_empty() || version == kind).then_some(version),
        [own, version, ..] => (own == kind).then_some(version),
        [] => None,
    })
}

fn remedy(context: &Context<'_>, reference: &Reference<'_>, to: Option<&str>) -> Remedy {
    let Reference { file_node, api, purpose } = reference;
    let written = file_node.node.as_str().unwrap_or_default();
    let mut remedy = destination::remedy(context, *api, to, |to| {
        let parts: Vec<&str> = written.split('/').map(|part| if part == api.version { to } else { part }).collect();
        vec![Edit::set(file_node, &parts.join("/"))]
    });
    // Of several old entries only the newest is raised, so that none is repeated.
    let is_covered = |to: &str| {
        siblings(reference)
            .any(|other| compare_api_versions(other, api.version).is_gt() && compare_api_versions(other, to).is_le())
    };
    if *purpose == Purpose::PolicyKind && to.is_some_and(is_covered) {
        let removal = Edit::new(file_node, Operation::Remove { path: file_node.path.clone() });
        remedy = Remedy::with_edits(Applicability::Safe, "delete this entry", vec![removal]);
    }
    remedy
}

/// kube-state-metrics paths and health expressions beside the reference.
fn check_status_fields(context: &Context<'_>, reference: &Reference<'_>, output: &mut Output) {
    let Some(holder) = reference.file_node.ancestor(if reference.purpose == Purpose::Metrics { 2 } else { 1 }) else {
        return;
    };
    for row in context.catalog.migrations.status_fields.iter().filter(|row| row.kind == reference.api.kind) {
        let expression = format!("status.{}", row.field);
        holder.visit(&mut |file_node: &FileNode<'_>| {
            let is_path = file_node.node.items().iter().map(Node::as_str).eq(expression.split('.').map(Some));
            if is_path || file_node.node.as_str().is_some_and(|text| text.contains(&expression)) {
                output.push_for(context.cluster_groups(file_node.file.id), |cluster_group| {
                    let severity =
                        context.severity_of_break(cluster_group.installed, &row.removed)?.min(Severity::Warning);
                    let message = format!("from Flux {}, a {} has no `{expression}`", short(&row.removed), row.kind);
                    let finding = Finding::new(Rule::StaleReference, severity, message).at(file_node.location());
                    Some(
                        finding.breaking_in(&row.removed).remedy(Remedy::manual(format!("read {} instead", row.r#use))),
                    )
                });
            }
        });
    }
}
