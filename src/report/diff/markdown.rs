//! A diff that fits a pull-request comment.

use super::{gap_line, lines, notes, remarks, sections, verdict};
use crate::diff::{Change, Diff};
use crate::report::escape::without_log_commands;
use crate::report::markdown::{LARGEST, brief, fitting};
use crate::report::markup::{code, fenced, literal};

pub fn markdown(diff: &Diff, against: &str) -> String {
    let mut page: String = format!("## fluxaudit diff\n\n**{}**\n\n", literal(&verdict(diff, against)));
    let sections: Vec<(String, &[Change])> = sections(diff);
    // What goes wrong comes first, since the end may be cut off.
    let mut hazards: Vec<String> = Vec::new();
    let mut blocks: Vec<String> = Vec::new();
    for (heading, changes) in &sections {
        for (position, change) in changes.iter().enumerate() {
            hazards.extend(change.hazards.iter().map(|hazard| {
                let (object, said) =
                    (code(&change.object.to_string()), format!("in {heading}: {}; {}", hazard.message, hazard.advice));
                format!("- **{}** `{}`: {object} {}\n", hazard.severity.name(), hazard.rule, brief(&said))
            }));
            let title: String =
                if position == 0 { format!("\n### In {}\n\n", literal(heading)) } else { String::new() };
            blocks.push(title + &block(change));
        }
    }
    page += &fitting(hazards.into_iter(), LARGEST / 4, "hazard");
    let gaps = diff.unchecked.iter().map(|gap| format!("- Not checked: {}\n", brief(&gap_line(gap))));
    page += &fitting(gaps, LARGEST / 8, "gap");
    page += &fitting(notes(diff).iter().map(|note| format!("- Note: {}\n", brief(note))), LARGEST / 8, "note");
    page += &fitting(blocks.into_iter(), LARGEST.saturating_sub(page.len()), "object");
    without_log_commands(&format!("{}\n", page.trim_end().replace("**\n\n\n", "**\n\n")))
}

fn block(change: &Change) -> String {
    let owner: String =
        if change.applied_by.is_empty() { String::new() } else { format!(", from {}", code(&change.applied_by)) };
    let object: String = code(&change.object.to_string());
    let mut block: String = format!("**{}** {object}{owner}{}\n\n", change.action.name(), literal(&remarks(change)));
    block.extend(change.notes.iter().map(|note| format!("Note: {}\n\n", brief(note))));
    let lines: Vec<String> = lines::of(change);
    block.extend((!lines.is_empty()).then(|| fenced("diff", &lines.join("\n")) + "\n"));
    block
}
