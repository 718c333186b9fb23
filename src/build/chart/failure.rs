//! What helm's error says, in words that hold no value.
//!
//! A template can put a value into its message in any disguise, so only text that the chart itself holds is quoted.

use std::sync::LazyLock;

use regex::Regex;

use super::contents::Chart;
use crate::finding::listed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The chart is broken, whatever its values are.
    Loading,
    /// values.schema.json is not a schema.
    Schema,
    Values,
    KubernetesVersion,
    /// The chart's author refuses it, with `required` or `fail`.
    Refusal,
    Execution,
    Unknown,
}

#[derive(Clone, Debug)]
pub struct HelmError {
    pub stage: Stage,
    pub cause: String,
    /// The template as helm calls it, and the line.
    pub at: Option<(String, u32)>,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

pub fn read(error: &str, chart: &Chart) -> HelmError {
    static POSITION: LazyLock<Regex> = LazyLock::new(|| pattern(r#"([^\s("]+/templates/[^\s:"]+)(?::(\d+))?"#));
    static ACTION: LazyLock<Regex> = LazyLock::new(|| pattern(r" at <([^\n]{1,120}?)>:"));
    static POINTER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"- at '([^']*)': (missing propert\w+ '[^\n]*|got \w+, want \w+)?"));
    let error: &str = error.split("\n\nUse --debug").next().unwrap_or_default().trim();
    let positions = POSITION.captures_iter(error).filter(|found| chart.file(&found[1]).is_some());
    let line = |found: &regex::Captures<'_>| found.get(2).and_then(|line| line.as_str().parse().ok());
    let positions: Vec<(String, Option<u32>)> = positions.map(|found| (found[1].to_owned(), line(&found))).collect();
    // The innermost template is the last one named.
    let at = positions.iter().rfind(|(_, line)| line.is_some()).or(positions.first());
    let at: Option<(String, u32)> = at.map(|(file, line)| (file.clone(), line.unwrap_or(1)));
    let first_line: &str = error.lines().next().unwrap_or_default();
    let message: &str = error.split_once("): ").map_or("", |(_, message)| message).trim();
    let (stage, cause): (Stage, String) = if error.starts_with("parse error") {
        (Stage::Loading, format!("a template does not parse: {message}"))
    } else if error.starts_with("execution error") {
        let is_own: bool = !message.is_empty() && chart.says(message);
        (Stage::Refusal, if is_own { message.to_owned() } else { "the template refuses these values".to_owned() })
    } else if error.starts_with("YAML parse error") {
        (Stage::Execution, "a template gives text that is not a YAML object".to_owned())
    } else if error.starts_with("values don't meet") && error.contains("not valid against metaschema") {
        (Stage::Schema, "values.schema.json is not a valid schema".to_owned())
    } else if error.starts_with("values don't meet") {
        let describe = |found: regex::Captures<'_>| {
            let keys = found[1].split('/').skip(1).map(|key| if chart.says(key) { key } else { "*" });
            let field: String = ["values"].into_iter().chain(keys).collect::<Vec<&str>>().join(".");
            format!("`{field}`{}", found.get(2).map(|why| format!(" ({})", why.as_str())).unwrap_or_default())
        };
        let fields: Vec<String> = POINTER.captures_iter(error).map(describe).collect();
        let fields: String = if fields.is_empty() { "the values".to_owned() } else { listed(&fields, 3) };
        (Stage::Values, format!("the chart's schema refuses {fields}"))
    } else if error.starts_with("chart requires kubeVersion") {
        (Stage::KubernetesVersion, first_line.to_owned())
    } else if at.is_some() {
        let actions = ACTION.captures_iter(error).map(|found| found[1].to_owned());
        let action: String =
            actions.filter(|it| chart.says(it)).last().map_or("an action".to_owned(), |it| format!("`{it}`"));
        let why: &str =
            if error.contains("nil pointer") { "reads a field of a value that is not set" } else { "fails" };
        (Stage::Execution, format!("{action} {why}"))
    } else {
        let is_broken: bool = ["validation: chart.", "cannot load Chart.yaml", "cannot load values.yaml"]
            .iter()
            .any(|it| error.contains(it));
        (if is_broken { Stage::Loading } else { Stage::Unknown }, first_line.to_owned())
    };
    HelmError { stage, cause: cause[..cause.floor_char_boundary(400)].replace('\n', " "), at }
}
