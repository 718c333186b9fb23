//! A diff for a terminal.

use super::{gap_line, lines, notes, remarks, sections, verdict};
use crate::diff::{Change, Diff};
use crate::report::escape::without_log_commands;
use crate::report::printable;

pub fn text(diff: &Diff, against: &str, colour: bool) -> String {
    let mut page = String::new();
    for (heading, changes) in sections(diff) {
        for group in changes.chunk_by(|a, b| a.applied_by == b.applied_by) {
            let owner: &str = &group[0].applied_by;
            page += &printable(&format!("In {heading}{}{owner}", if owner.is_empty() { "" } else { ", from " }));
            page += "\n";
            page.extend(group.iter().flat_map(|change| of_change(change, colour)).map(|line| line + "\n"));
            page += "\n";
        }
    }
    let gaps = diff.unchecked.iter().map(|gap| format!("not checked: {}", gap_line(gap)));
    let closing =
        gaps.chain(notes(diff).into_iter().map(|note| format!("note: {note}"))).chain([verdict(diff, against)]);
    page.extend(closing.map(|line| printable(&line) + "\n"));
    without_log_commands(&page)
}

fn of_change(change: &Change, colour: bool) -> Vec<String> {
    let mut said: Vec<String> = vec![format!("  {} {}{}", change.action.name(), change.object, remarks(change))];
    for hazard in &change.hazards {
        said.push(format!("    {}[{}]: {}", hazard.severity.name(), hazard.rule, hazard.message));
        said.push(format!("    help: {}", hazard.advice));
    }
    said.extend(change.notes.iter().map(|note| format!("    note: {note}")));
    let painted = lines::of(change).into_iter().map(|line| match line.as_bytes().first().filter(|_| colour) {
        Some(b'-') => format!("  \x1b[31m{line}\x1b[0m"),
        Some(b'+') => format!("  \x1b[32m{line}\x1b[0m"),
        _ => format!("  {line}"),
    });
    said.iter().map(|line| printable(line)).chain(painted).collect()
}
