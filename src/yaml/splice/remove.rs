//! Takes an entry or an item out of its collection.

use std::ops::Range;

use super::Splice;
use super::layout::Source;
use crate::yaml::{Node, Step, Style};

/// With `keep_comments`, the comments of what is removed stay where it was.
pub fn remove(source: &Source<'_>, path: &[Step], keep_comments: bool) -> Option<Vec<Splice>> {
    let parent = source.parent(path)?;
    let extents = source.extents(parent)?;
    let index = match path.last()? {
        Step::Key(key) => parent.entries().iter().position(|entry| entry.key == key.as_str())?,
        Step::Index(index) => *index,
        Step::Embedded(_) => return None,
    };
    if parent.style() == Style::Flow {
        return from_flow(source, &extents, index);
    }
    let own = extents.get(index)?;
    let (column, end) = (source.column(own.start), source.next_line(own.end));
    let mut left: Vec<String> = Vec::new();
    if keep_comments {
        left.extend(source.comments_in(own.start..end).into_iter().map(str::to_owned));
    }
    let start = if keep_comments { source.line_start(own.start) } else { source.lead_start(own.start) };
    if parent.children().count() == 1 && extents.len() == 1 {
        return emptied(source, parent, start..end, own.start, left);
    }
    if source.starts_line(own.start) {
        return Some(vec![(start..end, source.indented(&left, column))]);
    }
    // The dash stays, and whatever follows moves up behind it.
    let following = end + source.text[end..].find(|letter: char| !letter.is_whitespace())?;
    let text = format!("{}{:column$}", source.indented(&left, column), "");
    Some(vec![(own.start..following, text.trim_start().to_owned())])
}

/// Without its last child a block collection would turn into null.
fn emptied(
    source: &Source<'_>,
    parent: &Node,
    lines: Range<usize>,
    start: usize,
    mut comments: Vec<String>,
) -> Option<Vec<Splice>> {
    if source.templated {
        // An action may add children that the tree does not show.
        return None;
    }
    let empty = if parent.is_mapping() { "{}" } else { "[]" };
    let above = source.text[..lines.start].trim_end();
    if source.starts_line(start)
        && above.ends_with(':')
        && source.comments_in(source.line_start(above.len())..above.len()).is_empty()
    {
        let text = format!(" {empty}{}{}", source.newline(), source.indented(&comments, source.column(start)));
        return Some(vec![(above.len()..lines.end, text)]);
    }
    comments.insert(0, empty.to_owned());
    let text = source.indented(&comments, source.column(start));
    Some(vec![if source.starts_line(start) { (lines, text) } else { (start..lines.end, text.trim_start().to_owned()) }])
}

fn from_flow(source: &Source<'_>, extents: &[Range<usize>], index: usize) -> Option<Vec<Splice>> {
    let own = extents.get(index)?;
    let comma_after = |offset: usize| {
        let rest = &source.text[offset..];
        rest.trim_start().starts_with(',').then(|| offset + rest.len() - rest.trim_start().len())
    };
    let blanks_after = |offset: usize| {
        offset + source.text[offset..].len() - source.text[offset..].trim_start_matches([' ', '\t']).len()
    };
    let mut splices: Vec<Splice> = Vec::new();
    let mut range = own.clone();
    if let Some(comma) = comma_after(own.end) {
        range.end = blanks_after(comma + 1);
    } else if let Some(comma) = index.checked_sub(1).and_then(|previous| comma_after(extents[previous].end)) {
        if source.text[comma + 1..own.start].trim().is_empty() {
            return Some(vec![(comma..own.end, String::new())]);
        }
        splices.push((comma..comma + 1, String::new()));
    }
    if source.starts_line(range.start) && range.end == source.line_end(range.end) {
        range = source.line_start(range.start)..source.next_line(range.end);
    }
    splices.push((range, String::new()));
    Some(splices)
}
