//! GitHub Actions workflow commands, which become annotations.

use super::escape::{printable, printable_lines};
use super::verdict::verdict;
use super::{Report, details, overview};
use crate::baseline::repository_path;
use crate::finding::Severity;

fn data(text: &str) -> String {
    printable_lines(text).replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(&printable(text)).replace(':', "%3A").replace(',', "%2C")
}

/// GitHub shows only the first few annotations of each level, so the gaps go first.
pub fn render(report: &Report<'_>) -> String {
    let gaps = report.gaps.iter().map(overview::gap_line);
    let mut text: String = gaps.map(|gap| format!("::error title=Not checked::{}\n", data(&printable(&gap)))).collect();
    for (_, finding) in report.gravest_first() {
        let level = if finding.severity == Severity::Info { "notice" } else { finding.severity.name() };
        let position = finding.location.as_ref().map(|location| {
            let file = property(&repository_path(location, report.inventory.repository));
            format!("file={file},line={},col={},", location.line, location.column)
        });
        text +=
            &format!("::{level} {}title={}::{}\n", position.unwrap_or_default(), finding.rule, data(&details(finding)));
    }
    let remarks = report.notes.iter().map(|note| format!("note: {}\n", printable(note)));
    let closing: String = remarks.chain([verdict(report) + "\n"]).collect();
    text + &super::escape::without_log_commands(&closing)
}
