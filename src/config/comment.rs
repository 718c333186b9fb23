//! Ignores that stand in a file: comments, and the annotation on a manifest.

use super::annotation::{ANNOTATION, rule_ids};
use crate::inventory::{FileNode, SourceFile, is_commented};
use crate::yaml::{Document, Node, Span};

const MARKER: &str = "fluxaudit:";

/// One rule id in a comment or an annotation.
#[derive(Debug)]
pub struct Marker {
    /// What was written, or why it cannot be understood.
    pub rule: Result<String, &'static str>,
    pub span: Span,
    /// The part of the file for which it holds.
    pub covers: Span,
    /// An annotation may be meant for the live object.
    pub is_comment: bool,
}

pub fn markers(file: &SourceFile) -> Vec<Marker> {
    if file.is_prose() || !file.may_name_flux() || !file.mentions("fluxaudit") {
        return Vec::new();
    }
    let mut markers: Vec<Marker> = file.text.match_indices(MARKER).flat_map(|(at, _)| comment(file, at)).collect();
    for object in FileNode::objects(file) {
        let Some(value) = object.node.at("metadata.annotations").get(ANNOTATION) else { continue };
        markers.extend(rule_ids(value.as_str().unwrap_or_default()).map(|rule| Marker {
            rule: Ok(rule.to_owned()),
            span: value.span(),
            covers: object.node.span(),
            is_comment: false,
        }));
    }
    markers
}

fn comment(file: &SourceFile, at: usize) -> Vec<Marker> {
    let before = file.text[..at].trim_end_matches([' ', '\t']);
    let Some(before) = before.strip_suffix('#').or(before.strip_suffix("//")) else { return Vec::new() };
    let rest = file.text[at + MARKER.len()..].trim_start_matches([' ', '\t']);
    let Some(rest) = rest.strip_prefix("ignore").filter(|_| is_commented(&file.text, at)) else { return Vec::new() };
    let number = file.line_number(at);
    let line = file.line(number).unwrap_or_default();
    let list = rest[..rest.floor_char_boundary(1024)].lines().next().unwrap_or_default().trim_start();
    let list: Option<&str> = list.strip_prefix('[').and_then(|list| Some(list.split_once(']')?.0));
    let stands_alone =
        before.get(line.start as usize..).is_none_or(|code| code.trim_start_matches([' ', '\t', '#']).is_empty());
    let mut covers = if stands_alone { following(file, number) } else { block(file, number) };
    let span = Span { start: before.len() as u32, end: line.end };
    let root = file.document_at(span.start).and_then(|document| document.root.as_ref().ok());
    if let Some(string) = root.and_then(|root| string_around(root, span.start)) {
        // It is a comment only to the YAML that the string holds.
        covers = Span { start: covers.start.min(string.end), end: covers.end.min(string.end) };
    }
    let marker = |rule: Result<String, &'static str>| Marker { rule, span, covers, is_comment: true };
    match list.filter(|list| rule_ids(list).next().is_some()) {
        Some(list) => rule_ids(list).map(|rule| marker(Ok(rule.to_owned()))).collect(),
        None => vec![marker(Err("it names no rule; write `fluxaudit: ignore[rule] reason`"))],
    }
}

/// The innermost string that a comment at `offset` stands in.
fn string_around(node: &Node, offset: u32) -> Option<Span> {
    let is_before = |node: &Node| node.span().end < offset;
    let (entries, items) = (node.entries(), if node.is_sequence() { node.items() } else { node.embedded() });
    let entry = entries.get(entries.partition_point(|entry| is_before(&entry.value))).map(|entry| &entry.value);
    let child = entry.or(items.get(items.partition_point(is_before))).filter(|child| child.span().start <= offset);
    child.and_then(|child| string_around(child, offset)).or(node.as_str().map(|_| node.span()))
}

/// The lines from `first` on that hold more than a comment, with their numbers.
fn code_lines(file: &SourceFile, first: u32) -> impl Iterator<Item = (u32, Span, &str)> {
    let lines = (first..).map_while(|number| file.line(number).map(|span| (number, span, &file.text[span.range()])));
    lines.filter(|(_, _, text)| {
        let text = text.trim_start();
        !text.is_empty() && !text.starts_with('#') && !text.starts_with("//")
    })
}

/// What a comment on a line of its own stands above: a whole document, or a line with what is nested under it.
fn following(file: &SourceFile, comment: u32) -> Span {
    // An indented comment belongs to the document that it ends.
    let is_indented = file.line(comment).is_some_and(|line| file.text[line.range()].starts_with([' ', '\t']));
    let next = code_lines(file, comment + 1).find(|(_, _, text)| is_indented || !text.starts_with("---"));
    let next = next.filter(|(_, _, text)| !text.starts_with("---"));
    let Some((number, line, _)) = next else { return Span::default() };
    let opens = |document: &&Document| document.root.as_ref().is_ok_and(|it| it.span().start >= line.start);
    file.document_at(line.start).filter(opens).map_or_else(|| block(file, number), |document| document.span)
}

/// A line and what is nested under it.
fn block(file: &SourceFile, number: u32) -> Span {
    let first = file.line(number).unwrap_or_default();
    let depth = |text: &str| {
        let content = text.trim_start();
        // The items of a list may stand at the indentation of its key.
        (text.len() - content.len(), content.starts_with("- "))
    };
    let own = depth(&file.text[first.range()]);
    let nested = code_lines(file, number + 1).take_while(|(_, _, text)| depth(text) > own);
    Span { start: first.start, end: nested.last().map_or(first.end, |(_, line, _)| line.end) }
}
