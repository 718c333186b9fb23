//! `placeholder-field`: values in Git for fields that a controller fills in.

use serde_json::json;

use super::{Survey, deletion};
use crate::catalog::Rule;
use crate::drift::{Feature, is_certificate};
use crate::finding::{Drift, Finding, Outcome, Severity};
use crate::inventory::FileNode;
use crate::yaml::Path;

const RULE: Rule = Rule::PlaceholderField;

fn pointer(object: &FileNode<'_>, field: &FileNode<'_>) -> String {
    Path(field.path[object.path.len()..].to_vec()).pointer()
}

/// A patch that names the field may well remove it.
fn is_left_in<'a>(survey: &Survey<'a>, object: &FileNode<'a>, field: &FileNode<'a>, words: &[&str]) -> bool {
    let is_patched =
        |file: &&crate::inventory::SourceFile| file.id != object.file.id && words.iter().any(|it| file.mentions(it));
    !survey.is_spared(object, &pointer(object, field)) && !survey.patchers(object.file).iter().any(is_patched)
}

pub fn ca_bundles<'a>(survey: &Survey<'a>, object: &FileNode<'a>) -> Vec<Finding> {
    let all_have = |feature: Feature| {
        let mut cluster_groups = survey.context.cluster_groups(object.file.id).iter();
        cluster_groups.all(|cluster_group| feature.is_in(&survey.context.current_release(cluster_group).version))
    };
    let (pattern, drops_empty) = match object.node.str_at("kind") {
        Some("ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration") => {
            ("webhooks[].clientConfig.caBundle", all_have(Feature::NormalisesAllKinds))
        }
        Some("CustomResourceDefinition") if !all_have(Feature::DropsInvalidCaBundle) => {
            ("spec.conversion.webhook.clientConfig.caBundle", false)
        }
        Some("APIService") => ("spec.caBundle", false),
        _ => return Vec::new(),
    };
    let mut annotations = object.node.at("metadata.annotations").entries().iter();
    let is_injected: bool = annotations.any(|entry| entry.key.contains("/inject-"));
    let is_placeholder = |field: &FileNode<'a>| match field.node.as_str() {
        Some("") => !drops_empty,
        Some(text) => !field.node.is_unknown() && !text.contains("$(") && !is_certificate(&json!(text)),
        None => false,
    };
    let finding = |field: FileNode<'a>| {
        let severity: Severity = if is_injected { survey.fight_severity(object.file) } else { Severity::Warning };
        let message = "`caBundle` is a placeholder, which Flux writes over the injected certificate at every interval";
        let drift = Drift::new(pointer(object, &field).replace('/', "."), Outcome::Fight, is_injected);
        deletion(Finding::new(RULE, severity, message).with_drift(drift), object, &field, "delete the field")
    };
    let fields = object.select(pattern).into_iter().filter(is_placeholder);
    fields.filter(|field| is_left_in(survey, object, field, &["caBundle"])).map(finding).collect()
}

pub fn aggregated_rules<'a>(survey: &Survey<'a>, object: &FileNode<'a>) -> Vec<Finding> {
    let is_aggregated: bool =
        object.node.str_at("kind") == Some("ClusterRole") && object.node.at("aggregationRule").is_mapping();
    let field: Option<FileNode> = object.at("rules").filter(|rules| is_aggregated && rules.node.is_sequence());
    let finding = |field: FileNode<'a>| {
        let message =
            "Kubernetes fills in the `rules` of an aggregated ClusterRole, and Flux overwrites them at every interval";
        let finding = Finding::new(RULE, survey.fight_severity(object.file), message);
        deletion(finding.with_drift(Drift::new(".rules", Outcome::Fight, true)), object, &field, "delete the field")
    };
    field
        .filter(|field| is_left_in(survey, object, field, &["/rules", "rules: null"]))
        .map(finding)
        .into_iter()
        .collect()
}
