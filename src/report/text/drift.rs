//! Drift, grouped by object.

use std::cmp::Reverse;

use annotate_snippets::{Group, Level, Renderer};
use serde_json::Value;

use super::{level, remedy_notes, snippet};
use crate::finding::{Drift, Finding, Severity, counted};
use crate::report::{Presentation, printable, whereabouts};

const OBJECTS_SHOWN: usize = 20;
const FINDINGS_SHOWN: usize = 6;

/// `findings` are those with `drift` and no place in a file, sorted by cluster and object.
pub fn render(findings: &[&Finding], presentation: &Presentation) -> String {
    let same_object = |a: &&Finding, b: &&Finding| (&a.cluster, &a.object) == (&b.cluster, &b.object);
    let mut objects: Vec<Vec<&Finding>> = findings.chunk_by(same_object).map(<[&Finding]>::to_vec).collect();
    objects.iter_mut().for_each(|object| object.sort_by_key(|finding| Reverse(finding.severity)));
    objects.sort_by_key(|object| Reverse(object[0].severity));
    let (shown, rest) = split(&objects, OBJECTS_SHOWN, presentation);
    let mut text: String = shown.iter().map(|object| block(object, presentation)).collect();
    if rest > 0 {
        text += &format!("Drift in {}; --verbose shows them all.\n\n", counted(rest, "more object"));
    }
    text
}

fn split<'i, T>(items: &'i [T], limit: usize, presentation: &Presentation) -> (&'i [T], usize) {
    let count: usize = if presentation.verbose { items.len() } else { items.len().min(limit) };
    (&items[..count], items.len() - count)
}

fn block(findings: &[&Finding], presentation: &Presentation) -> String {
    let first: &Finding = findings[0];
    let object: String = first.object.iter().map(ToString::to_string).collect();
    let owner: String =
        first.drift.iter().flat_map(|it| &it.applied_by).map(|owner| format!(", from {owner}")).collect();
    let mut text: String = printable(&format!("{object} in {}{owner}", whereabouts(first))) + "\n";
    let renderer: Renderer = if presentation.colour { Renderer::styled() } else { Renderer::plain() };
    let (shown, rest) = split(findings, FINDINGS_SHOWN, presentation);
    for (position, finding) in shown.iter().enumerate() {
        let mut notes: Vec<(&str, String)> = Vec::new();
        if finding.severity > Severity::Info || presentation.verbose {
            notes.extend(finding.drift.iter().flat_map(|drift| facts(drift)));
            // A remedy that several fields share stands after the last of them.
            let remedy = |finding: &Finding| finding.fix.as_deref().map(remedy_notes);
            if shown
                .get(position + 1)
                .is_none_or(|next| next.severity != finding.severity || remedy(next) != remedy(finding))
            {
                notes.extend(remedy(finding).unwrap_or_default());
            }
        }
        let title = level(finding.severity).primary_title(printable(&finding.message)).id(finding.rule.id());
        let notes = notes.into_iter().map(|(name, text)| Level::NOTE.with_name(name).message(text));
        let rendered: String = renderer.render(&[Group::with_title(title).elements(notes)]);
        let lines = rendered.lines().map(str::trim_end).filter(|line| line.trim() != "|");
        text.extend(lines.map(|line| format!("  {line}\n")));
    }
    if rest > 0 {
        text += &format!("  and {}; --verbose shows them all\n", counted(rest, "more finding"));
    }
    text + "\n"
}

fn facts(drift: &Drift) -> Vec<(&'static str, String)> {
    let value = |value: &Value| {
        let text: String = value.to_string();
        let end: usize = text.floor_char_boundary(snippet::WIDTH);
        format!("{}{}", &text[..end], if end < text.len() { "..." } else { "" })
    };
    let time: String = drift.time.iter().map(|time| format!(", last at {time}")).collect();
    let facts: [(&str, Option<String>); 4] = [
        ("git", drift.git_value.as_ref().map(value)),
        ("live", drift.live_value.as_ref().map(value)),
        ("manager", drift.manager.as_ref().map(|manager| format!("{manager}{time}"))),
        ("note", (!drift.certain).then(|| "not certain".to_owned())),
    ];
    facts.into_iter().filter_map(|(name, text)| Some((name, printable(&text?)))).collect()
}
