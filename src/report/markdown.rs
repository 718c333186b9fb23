//! Markdown that fits a pull-request comment.

use tabled::builder::Builder;
use tabled::settings::Style;

use super::escape::{shortened, without_log_commands};
use super::markup::{code, fenced, literal, text};
use super::text::{groups, remedy_notes};
use super::verdict::{next_step, verdict};
use super::{Presentation, Report, overview, whereabouts};
use crate::finding::{Finding, counted, listed};

/// GitHub refuses a comment of more than 65,536 characters.
pub const LARGEST: usize = 60_000;
const LONGEST_TEXT: usize = 1_000;
const PLACES: usize = 10;

pub fn brief(sentence: &str) -> String {
    text(&shortened(sentence, LONGEST_TEXT))
}

fn section(group: &[&Finding]) -> String {
    let first = group[0];
    let times = if group.len() > 1 { format!(" ({} times)", group.len()) } else { String::new() };
    let mut section = format!("**{}** `{}`{times}: {}\n\n", first.severity.name(), first.rule, brief(&first.message));
    for finding in group.iter().take(PLACES) {
        let object = finding.object.as_ref().map(ToString::to_string);
        let field = finding.drift.as_ref().map(|drift| drift.field.clone());
        let parts = [Some(whereabouts(finding)), object, field].into_iter().flatten().filter(|part| !part.is_empty());
        let parts: Vec<String> = parts.map(|part| code(&shortened(&part, LONGEST_TEXT / 4))).collect();
        section.extend((!parts.is_empty()).then(|| format!("- at {}\n", parts.join(", "))));
    }
    section.extend((group.len() > PLACES).then(|| format!("- and {} more\n", group.len() - PLACES)));
    let clusters: Vec<&str> = first.cluster_names().filter(|_| first.location.is_some()).collect();
    section.extend((!clusters.is_empty()).then(|| format!("- for {}\n", brief(&listed(&clusters, 4)))));
    for (name, note) in first.fix.as_deref().into_iter().flat_map(remedy_notes) {
        section += &match name {
            "run" => format!("\n{}", fenced("sh", &note)),
            "write" => format!("\n{}", fenced("yaml", &note)),
            _ => format!("- {name}: {}\n", brief(&note)),
        };
    }
    section + "\n"
}

/// As many of `parts` as fit in `room` bytes, and a count of the rest.
pub fn fitting(parts: impl ExactSizeIterator<Item = String>, room: usize, noun: &str) -> String {
    let (mut shown, mut left_out): (String, usize) = (String::new(), parts.len());
    for part in parts {
        if shown.len() + part.len() > room {
            break;
        }
        shown += &part;
        left_out -= 1;
    }
    shown.extend((left_out > 0).then(|| format!("\nLeft out for length: {}.\n", counted(left_out, noun))));
    shown
}

pub fn render(report: &Report<'_>, presentation: &Presentation) -> String {
    let rows = overview::cluster_rows(report);
    let cells = rows.iter().map(|row| row.iter().map(|cell| literal(&shortened(cell, 100))).collect::<Vec<String>>());
    let table = Builder::from_iter(cells).build().with(Style::markdown()).to_string();
    let lines: Vec<String> = table.lines().map(|line| format!("{line}\n")).collect();
    let mut page = format!("## fluxaudit\n\n**{}**\n\n", verdict(report));
    page += &(fitting(lines.into_iter(), LARGEST / 6, "row") + "\n");
    if !report.gaps.is_empty() {
        let gaps = report.gaps.iter().map(|gap| format!("- {}\n", brief(&overview::gap_line(gap))));
        page += &format!("### Not checked\n\n{}\n", fitting(gaps, LARGEST / 4, "gap"));
    }
    let notes = report.notes.iter().map(|note| format!("\nNote: {}\n", brief(note)));
    let mut closing = fitting(notes, LARGEST / 10, "note");
    if let Some(next) = next_step(report, presentation) {
        closing += &format!("\n{}\n", brief(&next.to_string()));
    }
    closing += &format!("\nCatalog: {}.\n", report.catalog_name());
    if !report.findings.is_empty() {
        let groups = groups(report.findings.iter().collect(), false);
        let room = LARGEST.saturating_sub(page.len() + closing.len());
        page += &format!("### Findings\n\n{}", fitting(groups.iter().map(|it| section(it)), room, "group"));
    }
    without_log_commands(&format!("{}\n\n{}", page.trim_end(), closing.trim_start()))
}
