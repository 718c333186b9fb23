//! Splits a text into documents and parses each on its own, so that a broken one spoils no other.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::builder::{self, Budget, Chunk, ParseError};
use super::node::{Embedded, Node, Value};
use super::span::{Span, Style};
use super::{block, template};

/// Patches nest in patches, but not without end.
const MAX_EMBEDDING: usize = 4;

#[derive(Clone, Debug)]
pub struct Document {
    /// From its `---`, if it has one, to the next.
    pub span: Span,
    pub root: Result<Node, ParseError>,
    /// It parsed only with its template actions masked, or not even then.
    pub templated: bool,
}

impl Document {
    /// It does not parse, and no template is the reason.
    pub fn is_broken(&self) -> bool {
        self.root.is_err() && !self.templated
    }
}

/// Every document of `text` that holds more than comments. Strings that hold YAML stay strings.
pub fn parse(text: &str) -> Vec<Document> {
    parse_at(text, "", 0, MAX_EMBEDDING, &mut Budget::for_text(text))
}

/// As [`parse`], and also reads inline patches and manifests that are embedded in strings.
pub fn parse_manifests(text: &str) -> Vec<Document> {
    parse_at(text, "", 0, 0, &mut Budget::for_text(text))
}

/// As [`parse_manifests`], with no copy of the strings that stand in `text` as they are.
pub fn parse_lasting_manifests(text: &'static str) -> Vec<Document> {
    parse_at(text, text, 0, 0, &mut Budget::for_text(text))
}

fn parse_at(text: &str, lasting: &'static str, offset: usize, level: usize, budget: &mut Budget) -> Vec<Document> {
    // Most texts hold one, and a vector would start with room for four.
    let mut documents: Vec<Document> = Vec::with_capacity(1);
    for range in split(text) {
        let source = &text[range.clone()];
        let chunk = Chunk { text: source, offset: offset + range.start, unmasked: None, lasting };
        let mut root = build(chunk, budget);
        if budget.is_spent && root.is_err() {
            documents.push(Document { span: Span::new(chunk.offset..offset + text.len()), root, templated: false });
            break;
        }
        let masked = if root.is_err() || has_action_line(source) { template::mask(source) } else { None };
        let mut templated = false;
        if let Some(masked) = &masked {
            let from_masked = builder::build(Chunk { text: masked, unmasked: Some(source), ..chunk }, budget);
            // Actions inside a block scalar are plain text to a document that parses without masking.
            templated = !root.as_ref().is_ok_and(|root| root.is_mapping() || root.is_sequence());
            if templated {
                root = from_masked;
            }
        }
        if let Ok(root) = &mut root
            && level < MAX_EMBEDDING
        {
            embed(root, false, chunk, level, budget);
        }
        if !root.as_ref().is_ok_and(Node::is_null) {
            documents.push(Document { span: Span::new(chunk.offset..offset + range.end), root, templated });
        }
    }
    documents
}

fn build(chunk: Chunk<'_>, budget: &mut Budget) -> Result<Node, ParseError> {
    let Some((root, nodes)) = block::read(chunk, budget.nodes) else { return builder::build(chunk, budget) };
    budget.nodes -= nodes;
    Ok(root)
}

/// Jinja and ResourceSet actions can parse as plain scalars, which would hide the manifest after them.
fn has_action_line(text: &str) -> bool {
    text.trim_start().starts_with("<< ")
}

/// A marker in the first column ends a document wherever it stands, even inside a block scalar.
fn split(text: &str) -> Vec<Range<usize>> {
    static DASHES: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("---"));
    let bytes = text.as_bytes();
    let is_marker = |at: usize| bytes.get(at + 3).is_none_or(u8::is_ascii_whitespace);
    let mut ranges: Vec<Range<usize>> = Vec::new();
    let mut start: usize = 0;
    for marker in DASHES.find_iter(bytes) {
        if text[..marker].ends_with(['\n', '\r']) && is_marker(marker) && !is_directives(&text[start..marker]) {
            ranges.push(start..marker);
            start = marker;
        }
    }
    ranges.push(start..text.len());
    ranges
}

/// `%YAML` belongs to the document that follows it.
fn is_directives(text: &str) -> bool {
    let mut lines =
        text.split(['\n', '\r']).filter(|line| !line.trim().is_empty() && !line.starts_with('#')).peekable();
    lines.peek().is_some() && lines.all(|line| line.starts_with('%'))
}

fn embed(node: &mut Node, is_patch: bool, chunk: Chunk<'_>, level: usize, budget: &mut Budget) {
    match &mut node.value {
        Value::Mapping(entries) => {
            for entry in entries {
                let is_patch = matches!(entry.key.as_str(), "patch" | "patchesStrategicMerge" | "transformers");
                embed(&mut entry.value, is_patch, chunk, level, budget);
            }
        }
        Value::Sequence(items) => items.iter_mut().for_each(|item| embed(item, is_patch, chunk, level, budget)),
        Value::String(text) if is_patch || may_hold_flux_object(text) => {
            let text = text.clone();
            if let Some(roots) = embedded_roots(node, &text, chunk, level, budget) {
                node.value = Value::Embedded(Box::new(Embedded { text, roots }));
            }
        }
        _ => {}
    }
}

fn may_hold_flux_object(text: &str) -> bool {
    // Most strings have no colon, which is the quickest to look for.
    text.contains(':') && text.contains("fluxcd.io") && (text.contains("kind") || text.contains("group"))
}

/// Where the content of a string stands in the source as it is, or only indented.
pub fn verbatim_content(node: &Node, source: &str, offset: usize) -> Option<Range<usize>> {
    let range = node.span().range();
    let written = source.get(range.start.checked_sub(offset)?..range.end - offset)?;
    let text = node.as_str()?;
    let content = match node.style() {
        // Kustomize trims a patch, so the last line end is no part of it.
        Style::Literal => range.start + written.find('\n')? + 1..range.end,
        // Folding moves only line breaks, which flow style does not mind.
        Style::Folded if text.trim_start().starts_with(['[', '{']) => range.start + written.find('\n')? + 1..range.end,
        _ => return None,
    };
    // Indented, `---` would no longer separate documents.
    (!text.starts_with("---") && !text.contains("\n---")).then_some(content)
}

fn embedded_roots(node: &Node, text: &str, chunk: Chunk<'_>, level: usize, budget: &mut Budget) -> Option<Box<[Node]>> {
    let content = verbatim_content(node, chunk.text, chunk.offset);
    let documents = match &content {
        Some(range) => {
            let written: &str = &chunk.text[range.start - chunk.offset..range.end - chunk.offset];
            parse_at(written, chunk.lasting, range.start, level + 1, budget)
        }
        None => parse_at(text, "", 0, level + 1, budget),
    };
    let mut roots: Box<[Node]> = documents.into_iter().map(|document| document.root.ok()).collect::<Option<_>>()?;
    if roots.is_empty() || !roots.iter().all(|root| root.is_mapping() || root.is_sequence()) {
        return None;
    }
    if content.is_none() {
        let relocate = Relocation::new(node, text, chunk);
        roots.iter_mut().for_each(|root| relocate.apply(root));
    }
    Some(roots)
}

/// Maps offsets in a string's value back to the file: line by line for `|`, else to the whole string.
struct Relocation {
    whole: Span,
    /// For each line: where it ends in the value, and where it ends in the file.
    line_ends: Vec<(u32, u32)>,
}

impl Relocation {
    fn new(node: &Node, text: &str, chunk: Chunk<'_>) -> Self {
        let ends = |text: &str, start: usize| -> Vec<u32> {
            let lines = text.lines().map(|line| line.as_ptr() as usize - text.as_ptr() as usize + line.len());
            lines.map(|end| (start + end) as u32).collect()
        };
        let range = node.span().range();
        let written = chunk.text.get(range.start.wrapping_sub(chunk.offset)..range.end.wrapping_sub(chunk.offset));
        let line_ends = match written.filter(|written| node.style() == Style::Literal && *written != text) {
            Some(written) => ends(text, 0).into_iter().zip(ends(written, range.start).into_iter().skip(1)).collect(),
            None => Vec::new(),
        };
        Self { whole: node.span(), line_ends }
    }

    fn span(&self, span: Span) -> Span {
        let offset = |at: u32| {
            let line = self.line_ends.partition_point(|(end, _)| *end < at);
            self.line_ends.get(line).and_then(|(in_value, in_file)| in_file.checked_sub(in_value - at))
        };
        offset(span.start).zip(offset(span.end)).map_or(self.whole, |(start, end)| Span { start, end })
    }

    fn apply(&self, node: &mut Node) {
        node.move_to(self.span(node.span()));
        match &mut node.value {
            Value::Mapping(entries) => entries.iter_mut().for_each(|entry| {
                entry.key_span = self.span(entry.key_span);
                self.apply(&mut entry.value);
            }),
            Value::Sequence(items) => items.iter_mut().for_each(|item| self.apply(item)),
            Value::Embedded(embedded) => embedded.roots.iter_mut().for_each(|root| self.apply(root)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn json(text: &str) -> Vec<String> {
        let describe = |document: Document| match document.root {
            Ok(root) => serde_json::to_string(&root).unwrap(),
            Err(error) => format!("error at {}: {error}", error.offset),
        };
        parse_manifests(text).into_iter().map(describe).collect()
    }

    #[test]
    fn long_strings_of_a_lasting_text_are_not_copied() {
        let text: &'static str = "a: 1\n---\nplain: plain-and-longer-than-24-bytes\nflow: ['quoted and longer than 24 bytes']\n\
                            patch: |\n  image: embedded-and-longer-than-24-bytes\nescaped: 'it''s longer than 24 bytes too'\n";
        fn strings<'n>(node: &'n Node, all: &mut Vec<&'n str>) {
            match &node.value {
                Value::String(text) => all.push(text),
                _ => node.children().for_each(|(_, child)| strings(child, all)),
            }
        }
        let documents: Vec<Document> = parse_lasting_manifests(text);
        assert_eq!(format!("{documents:?}"), format!("{:?}", parse_manifests(text)));
        let mut all: Vec<&str> = Vec::new();
        strings(documents[1].root.as_ref().unwrap(), &mut all);
        let in_text: Vec<bool> = all.iter().map(|it| text.as_bytes().as_ptr_range().contains(&it.as_ptr())).collect();
        assert_eq!(in_text, [true, true, true, false]);
    }

    #[test]
    fn a_broken_document_spoils_no_other() {
        let documents = json("a: 1\n---\nb: [\n---\n# nothing\n---\nc: 2");
        assert_eq!((documents[0].as_str(), documents[2].as_str()), (r#"{"a":1}"#, r#"{"c":2}"#));
        assert!(documents[1].starts_with("error"));
        assert_eq!(documents.len(), 3);
    }

    #[test]
    fn merge_keys_yield_to_own_keys() {
        assert_eq!(json("a: &a {x: 1, y: 2}\nb:\n  <<: *a\n  y: 3\n"), [r#"{"a":{"x":1,"y":2},"b":{"y":3,"x":1}}"#]);
    }

    #[test]
    fn duplicate_keys_are_an_error_outside_templates() {
        assert_eq!(json("a: 1\na: 2\n"), ["error at 5: the key `a` appears twice"]);
        assert_eq!(json("{{ if .x }}\na: 1\n{{ else }}\na: {{ .y }}\n{{ end }}\n"), [r#"{"a":1,"a":"{{ .y }}"}"#]);
    }

    #[test]
    fn directives_stay_with_their_document() {
        assert_eq!(json("%YAML 1.1\n---\na: 1\n"), [r#"{"a":1}"#]);
    }

    #[test]
    fn nodes_of_an_inline_patch_point_into_the_file() {
        for text in ["patch: |\n  kind: Old\n", "patch: |-\r\n  ---\r\n  a: é\r\n  kind: Old\r\n"] {
            let documents = parse_manifests(text);
            let kind = documents[0].root.as_ref().unwrap().at("patch").embedded()[0].at("kind");
            assert_eq!(&text[kind.span().range()], "Old");
        }
    }
}
