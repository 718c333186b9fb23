//! `placeholder-field`: values in Git for fields that a controller fills in.

use serde_json::json;

use super::{Survey, deletion};
use crate::catalog::Rule;
use crate::drift::{Feature, is_certificate};
use crate::finding::{Drift, Finding, Outcome, Severity};
use crate::inventory::Place;
use crate::yaml::Path;

const RULE: Rule = Rule::PlaceholderField;

fn pointer(object: &Place<'_>, field: &Place<'_>) -> String {
    Path(field.path[object.path.len()..].to_vec()).pointer()
}

/// A patch that names the field may well remove it.
fn is_left_in<'a>(survey: &Survey<'a>, object: &Place<'a>, field: &Place<'a>, words: &[&str]) -> bool {
    let is_patched =
        |file: &&crate::inventory::SourceFile| file.id != object.file.id && words.iter().any(|it| file.mentions(it));
    !survey.is_spared(object, &pointer(object, field)) && !survey.patchers(object.file).iter().any(is_patched)
}

pub fn ca_bundles<'a>(survey: &Survey<'a>, object: &Place<'a>) -> Vec<Finding> {
    let all_have = |feature: Feature| {
        let mut readers = survey.context.readers(object.file.id).iter();
        readers.all(|reader| feature.is_in(&survey.context.judge(reader).version))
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
    let is_placeholder = |field: &Place<'a>| match field.node.as_str() {
        Some("") => !drops_empty,
        Some(text) => !field.node.is_unknown() && !text.contains("$(") && !is_certificate(&json!(text)),
        None => false,
    };
    let finding = |field: Place<'a>| {
        let severity: Severity = if is_injected { survey.fight_severity(object.file) } else { Severity::Warning };
        let message = "`caBundle` is a placeholder, which Flux writes over the injected certificate at every interval";
        let drift = Drift::new(pointer(object, &field).replace('/', "."), Outcome::Fight, is_injected);
        deletion(Finding::new(RULE, severity, message).with_drift(drift), object, &field, "delete the field")
    };
    let fields = object.select(pattern).into_iter().filter(is_placeholder);
    fields.filter(|field| is_left_in(survey, object, field, &["caBundle"])).map(finding).collect()
}

pub fn aggregated_rules<'a>(survey: &Survey<'a>, object: &Place<'a>) -> Vec<Finding> {
    let is_aggregated: bool =
        object.node.str_at("kind") == Some("ClusterRole") && object.node.at("aggregationRule").is_mapping();
    let field: Option<Place> = object.at("rules").filter(|rules| is_aggregated && rules.node.is_sequence());
    let finding = |field: Place<'a>| {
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
