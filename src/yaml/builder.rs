//! Builds the tree of one document from the parser's events. The only user of the parser.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use granit_parser::{Event, Options, Parser, ScalarStyle, StrInput, StructureStyle, Tag};

use super::key::Key;
use super::node::{Entry, Node, Value};
use super::scalar;
use super::span::{Span, Style};

pub const MAX_DEPTH: usize = 128;
/// Aliases may add this many nodes to a file, plus one for each byte of its text.
const MAX_ALIAS_NODES: usize = 10_000;
/// Real files of the largest size have fewer. Past it, the tree would take gigabytes.
const MAX_NODES: usize = 5_000_000;

/// What the documents of one file may still add to memory.
#[derive(Debug)]
pub struct Budget {
    pub nodes: usize,
    alias_nodes: usize,
    pub is_spent: bool,
}

impl Budget {
    pub fn for_text(text: &str) -> Self {
        Self { nodes: MAX_NODES, alias_nodes: (MAX_ALIAS_NODES + text.len()).min(MAX_NODES), is_spent: false }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct ParseError {
    /// Byte offset in the file.
    pub offset: usize,
    pub cause: String,
}

/// The text of one document, and where it lies in its file.
#[derive(Clone, Copy)]
pub struct Chunk<'t> {
    pub text: &'t str,
    pub offset: usize,
    /// When `text` is a masked template: the text before masking, of the same length.
    pub unmasked: Option<&'t str>,
    /// The whole file, if it is never freed, or else nothing. Strings may point into it instead of holding a copy.
    pub lasting: &'static str,
}

fn parser(text: &str, with_comments: bool) -> Parser<'_, StrInput<'_>> {
    let mut options = Options::default();
    options.block_scalar_eof_without_line_feed = true;
    options.block_scalar_indent_at_least_one = true;
    options.emit_comments = with_comments;
    options.max_buffered_comment_events = usize::MAX;
    Parser::new_from_str_with_options(text, options)
}

/// The byte ranges of the comments in `text`, as far as it parses.
pub fn comments(text: &str) -> Vec<Range<usize>> {
    if !text.contains('#') {
        return Vec::new();
    }
    let events = parser(text, true).map_while(Result::ok);
    let comments = events.filter(|(event, _)| matches!(event, Event::Comment { .. }));
    let mut ranges: Vec<Range<usize>> = comments.filter_map(|(_, span)| span.byte_range()).collect();
    ranges.sort_by_key(|range| range.start);
    ranges
}

/// The root of the document in `chunk`; null if it holds only comments.
pub fn build(chunk: Chunk<'_>, budget: &mut Budget) -> Result<Node, ParseError> {
    let mut builder =
        Builder { events: parser(chunk.text, false), chunk, anchors: HashMap::new(), budget, nodes: 0, deepest: 0 };
    let mut root: Option<Node> = None;
    loop {
        let (event, span) = builder.next()?;
        match event {
            Event::StreamEnd { .. } => return Ok(root.unwrap_or_default()),
            event if event.is_node() && root.is_some() => {
                return Err(error(span, "a second document starts without `---`"));
            }
            event if event.is_node() => root = Some(builder.node(event, span, 0)?),
            _ => {}
        }
    }
}

struct Anchored {
    node: Node,
    nodes: usize,
    height: usize,
}

struct Builder<'t, 'b> {
    events: Parser<'t, StrInput<'t>>,
    chunk: Chunk<'t>,
    anchors: HashMap<usize, Anchored>,
    budget: &'b mut Budget,
    /// Nodes built so far, counting long strings by their size.
    nodes: usize,
    deepest: usize,
}

fn error(span: Span, cause: impl Into<String>) -> ParseError {
    ParseError { offset: span.start as usize, cause: cause.into() }
}

impl<'t> Builder<'t, '_> {
    fn next(&mut self) -> Result<(Event<'t>, Span), ParseError> {
        let offset = self.chunk.offset;
        match self.events.next() {
            Some(Ok((event, span))) => {
                let mut range = span.byte_range().unwrap_or_default();
                if let Event::Scalar { style, .. } = &event
                    && let ScalarStyle::Literal { syntax, .. } | ScalarStyle::Folded { syntax, .. } = style
                {
                    range.start = syntax
                        .and_then(|syntax| syntax.header_byte_range(&span))
                        .map_or(range.start, |header| header.start);
                    range.end =
                        range.start + self.chunk.text.get(range.clone()).map_or(0, |text| text.trim_ascii_end().len());
                }
                Ok((event, Span::new(offset + range.start..offset + range.end)))
            }
            Some(Err(failure)) => {
                Err(ParseError { offset: offset + failure.marker().byte_offset().unwrap_or(0), cause: failure.info() })
            }
            None => Err(ParseError { offset, cause: "the document ends early".into() }),
        }
    }

    fn node(&mut self, event: Event<'t>, span: Span, depth: usize) -> Result<Node, ParseError> {
        let (anchor, nodes_before, deepest_before) = (event.anchor_id(), self.nodes, self.deepest);
        self.nodes += 1;
        self.budget.nodes = self.budget.nodes.checked_sub(1).ok_or_else(|| {
            self.budget.is_spent = true;
            error(span, format!("the file has more than the limit of {MAX_NODES} nodes"))
        })?;
        self.deepest = 0;
        self.descend_to(depth, span)?;
        let node = match event {
            Event::Scalar { value, style, tag, .. } => self.scalar(&value, style, tag.as_deref(), span),
            Event::SequenceStart { style, .. } => self.sequence(style, span, depth)?,
            Event::MappingStart { style, .. } => self.mapping(style, span, depth)?,
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, span, depth)?,
            _ => return Err(error(span, "expected a value")),
        };
        if let Some(anchor) = anchor {
            let (nodes, height) = (self.nodes - nodes_before, self.deepest - depth);
            // Nested anchors each keep a copy, which costs as an alias does.
            self.spend(nodes, span)?;
            self.anchors.insert(anchor, Anchored { node: node.clone(), nodes, height });
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(node)
    }

    fn descend_to(&mut self, depth: usize, span: Span) -> Result<(), ParseError> {
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH {
            return Err(error(span, format!("nested deeper than the limit of {MAX_DEPTH} levels")));
        }
        Ok(())
    }

    fn spend(&mut self, nodes: usize, span: Span) -> Result<(), ParseError> {
        self.budget.alias_nodes = self.budget.alias_nodes.checked_sub(nodes).ok_or_else(|| {
            self.budget.is_spent = true;
            let limit = format!("{MAX_ALIAS_NODES} nodes plus one for each byte of the file, up to {MAX_NODES}");
            error(span, format!("aliases expand past the limit of {limit}"))
        })?;
        Ok(())
    }

    fn alias(&mut self, anchor: usize, span: Span, depth: usize) -> Result<Node, ParseError> {
        let Some(&Anchored { nodes, height, .. }) = self.anchors.get(&anchor) else {
            return Err(error(span, "an alias refers to the node that contains it"));
        };
        self.spend(nodes, span)?;
        self.descend_to(depth + height, span)?;
        self.nodes += nodes;
        Ok(Node::written(self.anchors[&anchor].node.value.clone(), span, Style::Alias))
    }

    /// The template text of a scalar that masking changed.
    fn template_text(&self, span: Span, style: Style) -> Option<&'t str> {
        let range = span.start as usize - self.chunk.offset..span.end as usize - self.chunk.offset;
        let original = self.chunk.unmasked?.get(range.clone())?;
        if Some(original) == self.chunk.text.get(range) {
            return None;
        }
        match style {
            Style::SingleQuoted | Style::DoubleQuoted => original.get(1..original.len() - 1),
            _ => Some(original),
        }
    }

    fn scalar(&mut self, text: &str, style: ScalarStyle, tag: Option<&Tag>, span: Span) -> Node {
        self.nodes += text.len() / 64;
        let style = match style {
            ScalarStyle::SingleQuoted { .. } => Style::SingleQuoted,
            ScalarStyle::DoubleQuoted { .. } => Style::DoubleQuoted,
            ScalarStyle::Literal { .. } => Style::Literal,
            ScalarStyle::Folded { .. } => Style::Folded,
            _ => Style::Plain,
        };
        let is_typed = match tag.and_then(Tag::core_suffix) {
            Some(suffix) => matches!(suffix, "int" | "float" | "bool" | "null"),
            None => style == Style::Plain,
        };
        let value = match self.template_text(span, style) {
            Some(template) => Value::String(template.into()),
            None if is_typed => scalar::resolve(text),
            None => Value::String(text.into()),
        };
        Node::written(value, span, style)
    }

    fn sequence(&mut self, style: StructureStyle, start: Span, depth: usize) -> Result<Node, ParseError> {
        let mut items: Vec<Node> = Vec::new();
        loop {
            let (event, span) = self.next()?;
            if matches!(event, Event::SequenceEnd { .. }) {
                let last_end = items.last().map_or(start.end, |item| item.span().end);
                return Ok(collection(Value::Sequence(items.into()), style, start, last_end, span));
            }
            items.push(self.node(event, span, depth + 1)?);
        }
    }

    fn mapping(&mut self, style: StructureStyle, start: Span, depth: usize) -> Result<Node, ParseError> {
        let mut entries: Vec<Entry> = Vec::new();
        let mut merged: Vec<Node> = Vec::new();
        let mut last_end: u32 = start.end;
        loop {
            let (event, key_span) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                // Both branches of a template's `if` stay in, so it may repeat a key.
                if self.chunk.unmasked.is_none() {
                    reject_duplicates(&entries)?;
                }
                merge(&mut entries, merged);
                return Ok(collection(Value::Mapping(entries.into()), style, start, last_end, key_span));
            }
            let (key, is_merge) = self.key(event, key_span, depth)?;
            let (event, span) = self.next()?;
            let mut value = self.node(event, span, depth + 1)?;
            if value.span().start == value.span().end {
                // The parser puts an omitted value at the next token, perhaps lines away.
                value.move_to(self.after_colon(key_span));
            }
            last_end = value.span().end.max(key_span.end);
            if is_merge {
                merged.push(value);
            } else {
                entries.push(Entry { key, key_span, value });
            }
        }
    }

    fn after_colon(&self, key: Span) -> Span {
        let rest = self.chunk.text.get(key.end as usize - self.chunk.offset..).unwrap_or_default();
        let trimmed = rest.trim_start_matches([' ', '\t']);
        let end = key.end as usize + if trimmed.starts_with(':') { rest.len() - trimmed.len() + 1 } else { 0 };
        Span::new(end..end)
    }

    fn key(&mut self, event: Event<'t>, span: Span, depth: usize) -> Result<(Key, bool), ParseError> {
        if let Event::Scalar { value, style, anchor_id: 0, .. } = &event {
            let is_plain = matches!(style, ScalarStyle::Plain { .. });
            let text = self.template_text(span, Style::Plain).unwrap_or(value);
            self.nodes += text.len() / 64;
            return Ok((text.into(), is_plain && text == "<<"));
        }
        match self.node(event, span, depth + 1)?.value {
            Value::String(text) => Ok((text.as_str().into(), false)),
            Value::Number(number) => Ok((number.to_string().as_str().into(), false)),
            Value::Bool(value) => Ok((value.to_string().as_str().into(), false)),
            _ => Err(error(span, "a key must be a string")),
        }
    }
}

/// A block collection's end event lies at the next token, so it ends with its last child.
fn collection(value: Value, style: StructureStyle, start: Span, last_end: u32, end: Span) -> Node {
    let (style, end) = match style {
        StructureStyle::Flow => (Style::Flow, end.end),
        _ => (Style::Block, last_end),
    };
    Node::written(value, Span { start: start.start, end: end.max(start.start) }, style)
}

pub fn reject_duplicates(entries: &[Entry]) -> Result<(), ParseError> {
    const WORTH_HASHING: usize = 24;
    let duplicate = if entries.len() < WORTH_HASHING {
        let repeats =
            |(index, entry): &(usize, &Entry)| entries[..*index].iter().any(|earlier| earlier.key == entry.key);
        entries.iter().enumerate().find(repeats).map(|(_, entry)| entry)
    } else {
        let mut seen: HashSet<&str> = HashSet::new();
        entries.iter().find(|entry| !seen.insert(&entry.key))
    };
    duplicate.map_or(Ok(()), |entry| Err(error(entry.key_span, format!("the key `{}` appears twice", entry.key))))
}

/// Expands `<<`: the mapping's own keys win, then earlier sources over later ones.
fn merge(entries: &mut Vec<Entry>, sources: Vec<Node>) {
    if sources.is_empty() {
        return;
    }
    let mut seen: HashSet<Key> = entries.iter().map(|entry| entry.key.clone()).collect();
    for source in &sources {
        let mappings = if source.is_sequence() { source.items() } else { std::slice::from_ref(source) };
        let inherited = mappings.iter().flat_map(Node::entries);
        entries.extend(inherited.filter(|entry| seen.insert(entry.key.clone())).cloned());
    }
}
