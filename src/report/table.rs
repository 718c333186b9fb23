//! One row for each finding.

use super::{Presentation, Report, overview, whereabouts};
use crate::finding::Finding;

fn row(finding: &Finding) -> Vec<String> {
    vec![
        finding.severity.name().to_owned(),
        finding.rule.to_string(),
        whereabouts(finding),
        finding.object.as_ref().map(ToString::to_string).unwrap_or_default(),
        finding.fix.as_ref().map_or("", |fix| fix.applicability.name()).to_owned(),
        finding.message.clone(),
    ]
}

pub fn render(report: &Report<'_>, presentation: &Presentation) -> String {
    let mut text = overview::opening(report, presentation);
    if !report.findings.is_empty() {
        let heading: Vec<String> = ["Severity", "Rule", "Where", "Object", "Fix", "Message"].map(str::to_owned).into();
        text += &overview::columns(std::iter::once(heading).chain(report.findings.iter().map(row)).collect());
        text.push('\n');
    }
    text + &overview::closing(report, presentation)
}
