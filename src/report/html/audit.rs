//! An audit as a web page, whose findings can be filtered.

use maud::{Markup, html};

use super::{command, page, prose};
use crate::finding::{Finding, Severity, listed};
use crate::report::text::{clusters_of, groups, remedy_notes};
use crate::report::verdict::{next_step, verdict};
use crate::report::{Presentation, Report, overview, printable, whereabouts};

/// Places shown for a group before the rest are folded away.
const PLACES: usize = 5;

pub fn render(report: &Report<'_>, presentation: &Presentation) -> String {
    let rows: Vec<Vec<String>> = overview::cluster_rows(report);
    let body = html! {
        header {
            h1 { "Flux audit" }
            p.verdict { (verdict(report)) }
            @if let Some(next) = next_step(report, presentation) {
                p { "Next: " (prose(&next.advice)) @if next.command.is_some() { ":" } @else { "." } }
                @if let Some(line) = &next.command { (command(line)) }
            }
            .scrolls tabindex="0" { table {
                thead { tr { @for cell in &rows[0] { th scope="col" { (cell) } } } }
                tbody { @for row in &rows[1..] { tr { @for cell in row { td { (printable(cell)) } } } } }
            } }
        }
        @if !report.gaps.is_empty() {
            h2 { "Not checked" }
            ul { @for gap in &report.gaps { li { (prose(&overview::gap_line(gap))) } } }
        }
        @if !report.findings.is_empty() {
            section #findings {
                h2 { "Findings" }
                (filters(report))
                @for group in groups(report.findings.iter().collect(), presentation.verbose) { (article(&group, report)) }
            }
        }
        @if !report.notes.is_empty() {
            h2 { "Notes" }
            ul { @for note in &report.notes { li { (prose(note)) } } }
        }
        footer { "Catalog: " (report.catalog_name()) "." }
    };
    page("Flux audit", body)
}

/// The boxes work through the style sheet alone. The script shows the search field.
fn filters(report: &Report<'_>) -> Markup {
    html! {
        .filters {
            @for severity in [Severity::Error, Severity::Warning, Severity::Info] {
                label {
                    input type="checkbox" id={ "show-" (severity.name()) } checked;
                    " " (severity.name()) " (" (report.count(severity)) ")"
                }
            }
            input #search type="search" placeholder="Rule, file, object or cluster" aria-label="Filter the findings" hidden;
        }
    }
}

fn position(finding: &Finding) -> Markup {
    let object: Option<String> = finding.object.as_ref().map(ToString::to_string);
    let parts = [Some(whereabouts(finding)), object, finding.drift.as_ref().map(|drift| drift.field.clone())];
    html! { li { @for part in parts.iter().flatten().filter(|it| !it.is_empty()) { code { (printable(part)) } " " } } }
}

fn article(group: &[&Finding], report: &Report<'_>) -> Markup {
    let first: &Finding = group[0];
    let (shown, rest) = group.split_at(group.len().min(PLACES));
    let clusters: Vec<&str> = clusters_of(group, report);
    html! {
        article class=(first.severity.name()) {
            p.title {
                span class={ "badge " (first.severity.name()) } { (first.severity.name()) }
                code { (first.rule) }
                @if group.len() > 1 { span.quiet { (group.len()) " times" } }
            }
            p { (prose(&first.message)) }
            ul.places { @for finding in shown { (position(finding)) } }
            @if !rest.is_empty() {
                details { summary { (rest.len()) " more" } ul.places { @for finding in rest { (position(finding)) } } }
            }
            @if !clusters.is_empty() { p.quiet { "For " (printable(&listed(&clusters, usize::MAX))) "." } }
            @for (name, note) in first.fix.as_deref().into_iter().flat_map(remedy_notes) {
                @if matches!(name, "run" | "write") { (command(&note)) } @else { p { strong { (name) ": " } (prose(&note)) } }
            }
        }
    }
}
