//! Writes values: in place of others, as new entries, and as items of lists.

use std::ops::Range;

use super::fragment::{Fragment, inline_text};
use super::layout::Source;
use super::{Splice, emit, string};
use crate::yaml::{Node, Path, Step, Style};

pub fn set(source: &Source<'_>, path: &Path, value: &Node) -> Option<Vec<Splice>> {
    match (source.root.find(path), value.as_str()) {
        (Some(old), _) if old.same_data(value) => Some(Vec::new()),
        (Some(old), Some(text)) if old.as_str().is_some() => Some(vec![string::replace(source, old, text)?]),
        (Some(old), _) if old.style() != Style::Block && !old.span().range().is_empty() => {
            Some(vec![(old.span().range(), emit::inline(value, source.is_json(source.root)))])
        }
        _ => put(source, path, Fragment::inline(emit::inline(value, source.is_json(source.root))), None)
            .map(|(splices, _)| splices),
    }
}

pub fn rename(source: &Source<'_>, path: &Path, name: &str) -> Option<Vec<Splice>> {
    let entry = source.parent(path)?.entry(path.last()?.as_key()?)?;
    let range = entry.key_span.range();
    Some(vec![(range.clone(), source.text[range].replace(entry.key.as_str(), name))])
}

/// Writes the value at `from` to `to` as well. Also returns whether its comments went with it.
pub fn copy(source: &Source<'_>, from: &Path, to: &Path) -> Option<(Vec<Splice>, bool)> {
    put(source, to, Fragment::lift(source, from)?, Some(from))
}

/// A new entry goes before the one that `origin` passes through, so that the order of the file stays.
fn put(source: &Source<'_>, path: &Path, value: Fragment, origin: Option<&Path>) -> Option<(Vec<Splice>, bool)> {
    let is_collection =
        |depth: &usize| source.root.find(&path[..*depth]).is_some_and(|node| node.is_mapping() || node.is_sequence());
    let depth = (0..path.len()).rfind(is_collection)?;
    let parent = source.parent(&path[..=depth])?;
    let as_json = source.is_json(parent);
    let value = value.nested(&path[depth + 1..], source, as_json);
    let comments_moved = value.has_comments && parent.style() != Style::Flow;
    let Some(key) = path[depth].as_key() else {
        return Some((vec![add(source, parent, Some(0), &value.lines("-"), &value.inline)?], comments_moved));
    };
    let start = format!("{}:", emit::inline(&Node::string(key), as_json));
    let splice = match parent.entry(key) {
        Some(old) if parent.style() == Style::Flow => {
            (source.after_colon(old)?..old.value.span().end as usize, format!(" {}", value.inline))
        }
        Some(old) => {
            let range = old.key_span.start as usize..source.next_line(old.value.span().end as usize);
            let kept = source.comments_in(range.clone()).into_iter().map(str::to_owned);
            let text =
                source.indented(&kept.chain(value.lines(&start)).collect::<Vec<String>>(), source.column(range.start));
            (range, text.trim_start().to_owned())
        }
        None => {
            let passed = origin
                .filter(|origin| origin.starts_with(&path[..depth]))
                .and_then(|origin| origin.get(depth))
                .and_then(Step::as_key);
            let before = parent.entries().iter().position(|entry| Some(entry.key.as_str()) == passed);
            add(source, parent, before, &value.lines(&start), &format!("{start} {}", value.inline))?
        }
    };
    Some((vec![splice], comments_moved))
}

/// Adds children to a collection, before one of its own or else last: `lines` in block style, `inline` in flow style.
fn add(source: &Source<'_>, parent: &Node, before: Option<usize>, lines: &[String], inline: &str) -> Option<Splice> {
    let extents: Vec<Range<usize>> = source.extents(parent)?;
    let at = |offset: usize, text: String| Some((offset..offset, text));
    let Some(last) = extents.last() else {
        return at((parent.span().start as usize + 1).min(parent.span().end as usize), inline.to_owned())
            .filter(|_| parent.style() == Style::Flow);
    };
    let next = before.and_then(|index| extents.get(index));
    let neighbour = next.unwrap_or(last).start;
    if parent.style() == Style::Flow {
        let gap = match source.starts_line(neighbour) {
            true => format!("{}{}", source.newline(), &source.text[source.line_start(neighbour)..neighbour]),
            false => " ".to_owned(),
        };
        return if next.is_some() {
            at(neighbour, format!("{inline},{gap}"))
        } else {
            at(last.end, format!(",{gap}{inline}"))
        };
    }
    let column = source.column(neighbour);
    let text = source.indented(lines, column);
    match next {
        Some(_) if source.starts_line(neighbour) => at(source.lead_start(neighbour), text),
        // The first entry of a list's item shares the dash's line.
        Some(_) => at(neighbour, format!("{}{:column$}", text.trim_start(), "")),
        None => at(source.next_line(last.end), text),
    }
}

/// Writes the items at `from` into the list at `to`. Also returns whether their comments went with them.
pub fn merge(source: &Source<'_>, from: &Path, to: &Path, in_front: bool) -> Option<(Vec<Splice>, bool)> {
    let (moved, list) = (source.root.find(from)?, source.root.find(to)?);
    if list.items().is_empty() {
        return copy(source, from, to);
    }
    let entry = source.parent(from)?.entry(from.last()?.as_key()?)?;
    let items: Vec<String> =
        moved.items().iter().map(|item| inline_text(source, item, moved.style() == Style::Flow)).collect();
    let lines: Vec<String> = match moved.style() {
        Style::Block => {
            let (key, colon) = (entry.key_span.start as usize, source.after_colon(entry)?);
            let mut lines = source.dedented(source.lead_start(key)..source.line_start(key), source.column(key));
            let beside_key = source.text[colon..source.line_end(colon)].trim();
            lines.extend(beside_key.starts_with('#').then(|| beside_key.to_owned()));
            let items = source.next_line(colon)..source.next_line(moved.span().end as usize);
            lines.extend(source.dedented(items, source.column(source.dash(moved.items().first()?)?)));
            lines
        }
        Style::Flow => items.iter().map(|item| format!("- {item}")).collect(),
        _ => return None,
    };
    let splice = add(source, source.parent(&to.index(0))?, in_front.then_some(0), &lines, &items.join(", "))?;
    Some((vec![splice], moved.style() == Style::Block && list.style() == Style::Block))
}
