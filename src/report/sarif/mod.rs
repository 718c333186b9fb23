//! SARIF 2.1.0, within the limits of GitHub's code scanning.

mod fixes;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::escape::{self, printable_lines, shortened};
use super::{Report, details, overview, printable};
use crate::baseline::fingerprints;
use crate::catalog::Rule;

use crate::finding::{Finding, Severity, counted};
use crate::inventory::SourceFile;
use crate::yaml::Span;
use fixes::Fixes;

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// GitHub rejects a run with more.
const MOST_RESULTS: usize = 25_000;
const LONGEST_MESSAGE: usize = 4_000;
const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

fn level(severity: Severity) -> &'static str {
    if severity == Severity::Info { "note" } else { severity.name() }
}

/// In a message, square brackets make links and braces make placeholders.
fn message(text: &str) -> Value {
    let text = printable_lines(&shortened(text, LONGEST_MESSAGE));
    let text = text.replace('[', r"\[").replace(']', r"\]").replace('{', "{{").replace('}', "}}");
    json!({"text": text})
}

fn artifact(path: &str) -> Value {
    json!({"uri": utf8_percent_encode(path, ESCAPED_IN_PATH).to_string()})
}

fn region(file: &SourceFile, span: Span) -> Value {
    let (start, end) = (file.locate(span), file.locate(Span { start: span.end, end: span.end }));
    json!({"startLine": start.line, "startColumn": start.column, "endLine": end.line, "endColumn": end.column})
}

fn describe(rule: &Rule) -> Value {
    json!({
        "id": rule.id(),
        "shortDescription": {"text": rule.summary()},
        "fullDescription": {"text": rule.summary()},
        "help": {"text": rule.body(), "markdown": rule.body()},
        "properties": {"tags": ["flux"]},
    })
}

/// GitHub rejects a result without a file, so a live object gets a path that stands for its cluster.
fn location(finding: &Finding, report: &Report<'_>) -> Value {
    let region = match &finding.location {
        Some(location) => region(report.inventory.repository.file(location.id), location.span),
        None => json!({"startLine": 1}),
    };
    let mut location =
        json!({"physicalLocation": {"artifactLocation": artifact(&report.anchor(finding).0), "region": region}});
    if let Some(object) = &finding.object {
        location["logicalLocations"] =
            json!([{"fullyQualifiedName": printable(&object.to_string()), "kind": "resource"}]);
    }
    location
}

pub fn render(report: &Report<'_>) -> String {
    let fingerprints: Vec<String> = fingerprints(&report.findings, report.inventory.repository);
    let fixes = Fixes::new(report);
    let results = report.gravest_first().into_iter().take(MOST_RESULTS).map(|(index, finding)| {
        let mut result = json!({
            "ruleId": finding.rule,
            "level": level(finding.severity),
            "message": message(&details(finding)),
            "locations": [location(finding, report)],
            "partialFingerprints": {"fluxaudit/v1": fingerprints[index]},
        });
        fixes.of(finding).into_iter().for_each(|fix| result["fixes"] = json!([fix]));
        result
    });
    let notification = |level: &str, text: &str| json!({"level": level, "message": message(&printable(text))});
    let left_out = report.findings.len().checked_sub(MOST_RESULTS).filter(|count| *count > 0).map(|count| {
        notification(
            "warning",
            &format!("{} left out, past GitHub's limit of {MOST_RESULTS}", counted(count, "finding")),
        )
    });
    let gaps = report.gaps.iter().map(|gap| notification("error", &overview::gap_line(gap)));
    let notes = report.notes.iter().map(|note| notification("note", note));
    escape::json(&json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "fluxaudit",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": Rule::ALL.iter().map(describe).collect::<Vec<Value>>(),
            }},
            "columnKind": "unicodeCodePoints",
            "invocations": [{
                "executionSuccessful": report.gaps.is_empty(),
                "toolExecutionNotifications": gaps.chain(left_out).chain(notes).collect::<Vec<Value>>(),
            }],
            "properties": {"catalog": report.catalog_name(), "target": report.target.release.version},
            "results": results.collect::<Vec<Value>>(),
        }],
    }))
}
