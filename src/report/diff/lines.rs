//! The changed fields of an object, as the lines of a unified diff.

use serde_json::Value;
use similar::TextDiff;

use crate::diff::{Change, FieldChange};
use crate::report::printable;

/// The JSON has them all.
const FIELDS_SHOWN: usize = 40;
const LINES_SHOWN: usize = 60;
const CONTEXT: usize = 2;

/// Each starts with `-`, `+` or a space.
pub fn of(change: &Change) -> Vec<String> {
    let mut lines: Vec<String> = change.fields.iter().take(FIELDS_SHOWN).flat_map(of_field).collect();
    let rest: usize = change.fields.len().saturating_sub(FIELDS_SHOWN);
    lines.extend((rest > 0).then(|| format!("  and {rest} more; --format json has them all")));
    lines.iter().map(|line| printable(line)).collect()
}

fn of_field(change: &FieldChange) -> Vec<String> {
    let lost: String = change.lost_edit_by.iter().map(|manager| format!("  (loses the edit by {manager})")).collect();
    let [before, after] = [&change.before, &change.after].map(|value| value.as_ref().map(as_text).unwrap_or_default());
    let mut lines: Vec<String> = vec![format!("  {}{lost}", change.field)];
    // Both are withheld.
    if before == after {
        lines.extend(['-', '+'].map(|sign| format!("{sign}   {}", before.lines().next().unwrap_or_default())));
    }
    let diff = TextDiff::from_lines(&before, &after);
    for (position, group) in diff.grouped_ops(CONTEXT).iter().enumerate() {
        lines.extend((position > 0).then(|| "    ...".to_owned()));
        let changes = group.iter().flat_map(|operation| diff.iter_changes(operation));
        lines.extend(changes.map(|line| format!("{}   {}", line.tag(), line.value().trim_end_matches('\n'))));
    }
    if lines.len() > LINES_SHOWN {
        let rest: usize = lines.drain(LINES_SHOWN..).count();
        lines.push(format!("    and {rest} more lines"));
    }
    lines
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) if text.trim_end().contains('\n') => text.clone(),
        _ => serde_yaml::to_string(value).unwrap_or_default(),
    }
}
