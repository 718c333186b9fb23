//! GitLab's Code Quality report.

use serde_json::{Value, json};

use super::{Report, escape, headline, overview, printable, stand_in};
use crate::baseline::{fingerprints, gap_fingerprint};
use crate::finding::Severity;

fn issue(check: &str, description: &str, severity: &str, fingerprint: &str, (path, line): (String, u32)) -> Value {
    json!({
        "check_name": format!("fluxaudit/{check}"),
        "description": printable(description),
        "fingerprint": fingerprint,
        "severity": severity,
        "location": {"path": path, "lines": {"begin": line}},
    })
}

pub fn render(report: &Report<'_>) -> String {
    let gaps = report.gaps.iter().map(|gap| {
        issue(
            "unchecked",
            &overview::gap_line(gap),
            "critical",
            &gap_fingerprint(gap),
            stand_in(gap.cluster.as_deref()),
        )
    });
    let fingerprints = fingerprints(&report.findings, report.inventory.repository);
    let findings = report.findings.iter().zip(&fingerprints).map(|(finding, fingerprint)| {
        let severity = match finding.severity {
            Severity::Error => "critical",
            Severity::Warning => "minor",
            Severity::Info => "info",
        };
        issue(finding.rule.id(), &headline(finding), severity, fingerprint, report.anchor(finding))
    });
    escape::json(&gaps.chain(findings).collect::<Vec<Value>>())
}
