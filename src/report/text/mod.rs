//! The report for a terminal: one paragraph for each group of like findings.

mod drift;
mod snippet;

use std::cmp::Reverse;
use std::collections::HashMap;

use annotate_snippets::{Group, Level, Origin, Renderer};

use super::escape::printable_lines;
use super::{Presentation, Report, overview, printable, whereabouts};
use crate::finding::{Applicability, Finding, Remedy, Severity, listed};

/// Places named beside a group's snippet.
const FURTHER_PLACES: usize = 3;

pub fn render(report: &Report<'_>, presentation: &Presentation) -> String {
    let is_live_drift = |finding: &&Finding| finding.drift.is_some() && finding.location.is_none();
    let (drifted, others): (Vec<&Finding>, Vec<&Finding>) = report.findings.iter().partition(is_live_drift);
    let mut text = overview::opening(report, presentation);
    for group in groups(others, presentation.verbose) {
        text += &paragraph(&group, report, presentation);
    }
    text + &drift::render(&drifted, presentation) + &overview::closing(report, presentation)
}

/// The gravest first; otherwise in the order of their first findings.
pub fn groups(findings: Vec<&Finding>, one_each: bool) -> Vec<Vec<&Finding>> {
    let mut groups: Vec<Vec<&Finding>> = Vec::new();
    let mut positions: HashMap<_, usize> = HashMap::new();
    for (index, finding) in findings.into_iter().enumerate() {
        let remedy = finding.fix.as_ref().map(|fix| (fix.applicability, &fix.description));
        let key = (
            finding.severity,
            finding.rule,
            &finding.message,
            remedy,
            finding.cluster_names().collect::<Vec<&str>>(),
            one_each.then_some(index),
        );
        let position = *positions.entry(key).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(finding);
    }
    groups.sort_by_key(|group| Reverse(group[0].severity));
    groups
}

fn level(severity: Severity) -> Level<'static> {
    match severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Info => Level::INFO,
    }
}

fn position_and_object(finding: &Finding) -> String {
    match (&finding.location, &finding.object) {
        (None, Some(object)) => format!("{object} in {}", whereabouts(finding)),
        _ => whereabouts(finding),
    }
}

/// The clusters for which a group of findings in files holds, where there are any to tell apart.
pub fn clusters_of<'f>(group: &[&'f Finding], report: &Report<'_>) -> Vec<&'f str> {
    let first: &Finding = group[0];
    let mut clusters: Vec<&str> = first.cluster_names().filter(|_| first.location.is_some()).collect();
    if clusters.is_empty() && report.inventory.installs.len() > 1 {
        clusters.extend(group.iter().flat_map(|it| it.applied_by.iter().flatten()).map(|by| &*by.cluster));
        clusters.sort_unstable();
        clusters.dedup();
    }
    clusters
}

/// The first finding of a group in full, and where the others are.
fn paragraph(group: &[&Finding], report: &Report<'_>, presentation: &Presentation) -> String {
    let first = group[0];
    let count = if group.len() > 1 { format!(" ({} times)", group.len()) } else { String::new() };
    let mut elements =
        Group::with_title(level(first.severity).primary_title(printable(&first.message) + &count).id(first.rule.id()));
    let is_brief = first.severity == Severity::Info && !presentation.verbose;
    let position = printable(&position_and_object(first));
    match (!is_brief).then(|| snippet::quote(first, report)).flatten() {
        Some(snippet) => elements = elements.element(snippet),
        None if position.is_empty() => {}
        None => elements = elements.element(Origin::path(position)),
    }
    let mut notes: Vec<(&str, String)> = Vec::new();
    if group.len() > 1 {
        let places: Vec<String> =
            group[1..].iter().take(FURTHER_PLACES).map(|finding| printable(&position_and_object(finding))).collect();
        let rest = (group.len() - 1).checked_sub(FURTHER_PLACES).filter(|rest| *rest > 0);
        notes.push((
            "also",
            places
                .into_iter()
                .chain(rest.map(|rest| format!("and {rest} more; --verbose shows them all")))
                .collect::<Vec<String>>()
                .join("\n"),
        ));
    }
    let clusters: Vec<&str> = clusters_of(group, report);
    notes.extend((!clusters.is_empty()).then(|| ("for", printable(&listed(&clusters, 4)))));
    notes.extend(first.fix.as_deref().into_iter().flat_map(remedy_notes));
    let notes = notes.into_iter().map(|(name, text)| Level::NOTE.with_name(name).message(text));
    let renderer = if presentation.colour { Renderer::styled() } else { Renderer::plain() };
    let rendered = renderer.term_width(snippet::WIDTH + 20).render(&[elements.elements(notes)]);
    rendered.lines().flat_map(|line| [line.trim_end(), "\n"]).chain(["\n"]).collect()
}

/// What to do, as named notes.
pub fn remedy_notes(remedy: &Remedy) -> Vec<(&'static str, String)> {
    let name = match remedy.applicability {
        Applicability::Safe => "fix",
        Applicability::Unsafe => "unsafe fix",
        Applicability::Manual => "help",
    };
    let mut notes: Vec<(&'static str, String)> = vec![(name, printable(&remedy.description))];
    notes.extend(remedy.held_back.as_deref().map(|reason| ("held back", printable(reason))));
    notes.extend(remedy.commands.iter().map(|command| ("run", printable_lines(command))));
    notes.extend(remedy.yaml.as_deref().map(|yaml| ("write", printable_lines(yaml))));
    notes
}
