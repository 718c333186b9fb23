//! A quick reader for the plain block style in which nearly all manifests are written.
//!
//! It gives the same tree as the full parser, or nothing: for anchors, tags, tabs, CRLF and every error.

mod flow;

use compact_str::CompactString;

use super::builder::{Chunk, MAX_DEPTH, reject_duplicates};
use super::key::Key;
use super::node::{Entry, Node, Value};
use super::scalar;
use super::span::{Span, Style};

const LONGEST_KEY: usize = 512;

/// The root, and how many nodes it has, if those are at most `most_nodes`.
pub fn read(chunk: Chunk<'_>, most_nodes: usize) -> Option<(Node, usize)> {
    let text = chunk.text;
    // Without an early exit the loop is vectorised.
    let has_control = text.bytes().fold(false, |found, byte| found | (byte < b' ' && byte != b'\n') | (byte == 0x7f));
    let is_special =
        |letter: char| matches!(letter, '\u{80}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}'..='\u{ffff}');
    if has_control || (!text.is_ascii() && text.contains(is_special)) {
        return None;
    }
    let mut reader = BlockReader {
        text,
        offset: chunk.offset,
        lasting: chunk.lasting,
        at: 0,
        line: 0,
        nodes_left: most_nodes,
        entries: Vec::with_capacity(32),
        items: Vec::with_capacity(32),
    };
    reader.seek(0);
    if reader.column() == 0 && text[reader.at..].starts_with("---") {
        reader.at += 3;
        reader.finish_line()?;
    }
    let root = if reader.is_done() { Node::default() } else { reader.node(None, 0)? };
    reader.is_done().then_some((root, most_nodes - reader.nodes_left))
}

struct BlockReader<'t> {
    text: &'t str,
    offset: usize,
    lasting: &'static str,
    at: usize,
    /// Where the line of `at` starts.
    line: usize,
    nodes_left: usize,
    /// The entries of the mappings that are still open, so that each is allocated once.
    entries: Vec<Entry>,
    /// Likewise for sequences.
    items: Vec<Node>,
}

/// What follows a line of a scalar.
struct NextLine {
    empty_lines: usize,
    start: usize,
    content: usize,
}

impl BlockReader<'_> {
    /// The end of the text reads as a line end.
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(b'\n')
    }

    /// `part` is a slice of the text.
    fn string(&self, part: &str) -> Value {
        let start: Option<usize> = part.as_ptr().addr().checked_sub(self.lasting.as_ptr().addr());
        let in_file: Option<&'static str> = start.and_then(|start| self.lasting.get(start..start + part.len()));
        Value::String(in_file.map_or_else(|| part.into(), CompactString::const_new))
    }

    fn unquoted(&self, part: &str) -> Value {
        scalar::unless_string(part).unwrap_or_else(|| self.string(part))
    }

    fn is_gap(&self, at: usize) -> bool {
        matches!(self.byte(at), b' ' | b'\n')
    }

    fn after_spaces(&self, mut at: usize) -> usize {
        let bytes = self.text.as_bytes();
        while bytes.get(at..at + 8) == Some(b"        ") {
            at += 8;
        }
        while self.byte(at) == b' ' {
            at += 1;
        }
        at
    }

    fn line_end(&self, at: usize) -> usize {
        memchr::memchr(b'\n', &self.text.as_bytes()[at..]).map_or(self.text.len(), |length| at + length)
    }

    fn is_done(&self) -> bool {
        self.at >= self.text.len()
    }

    fn column(&self) -> usize {
        self.at - self.line
    }

    fn is_at_item(&self) -> bool {
        self.byte(self.at) == b'-' && self.is_gap(self.at + 1)
    }

    fn span(&self, start: usize, end: usize) -> Span {
        Span::new(self.offset + start..self.offset + end)
    }

    /// Moves to the first content in or after the line that starts at `line`.
    fn seek(&mut self, mut line: usize) {
        while line < self.text.len() {
            let content = self.after_spaces(line);
            match self.byte(content) {
                b'\n' => line = content + 1,
                b'#' => line = self.line_end(content) + 1,
                _ => return (self.line, self.at) = (line, content),
            }
        }
        (self.line, self.at) = (self.text.len(), self.text.len());
    }

    /// Moves to the next content, if the rest of this line is at most a comment.
    fn finish_line(&mut self) -> Option<()> {
        let next = self.after_spaces(self.at);
        match self.byte(next) {
            b'\n' => self.seek(next + 1),
            b'#' if next > self.at => self.seek(self.line_end(next) + 1),
            _ => return None,
        }
        Some(())
    }

    /// The next line after `line_end` that is not empty.
    fn next_line(&self, line_end: usize) -> Option<NextLine> {
        let (mut start, mut empty_lines): (usize, usize) = (line_end + 1, 0);
        while start < self.text.len() {
            let content = self.after_spaces(start);
            if self.byte(content) != b'\n' {
                return Some(NextLine { empty_lines, start, content });
            }
            (start, empty_lines) = (content + 1, empty_lines + 1);
        }
        None
    }

    fn count_node(&mut self) -> Option<()> {
        self.nodes_left.checked_sub(1).map(|left| self.nodes_left = left)
    }

    /// `parent` is the column of the collection that holds it.
    fn node(&mut self, parent: Option<usize>, depth: usize) -> Option<Node> {
        if depth >= MAX_DEPTH {
            None
        } else if self.is_at_item() {
            self.sequence(depth, false)
        } else if let Some(colon) = self.key_end() {
            self.mapping(colon, depth)
        } else {
            self.value(parent, depth)
        }
    }

    /// The colon of the plain key that starts here.
    fn key_end(&self) -> Option<usize> {
        let rest = &self.text.as_bytes()[self.at..];
        let can_start = |byte: &u8| byte.is_ascii_alphanumeric() || b"_/.$".contains(byte);
        if !rest.first().is_some_and(can_start) || rest.starts_with(b"...") {
            return None;
        }
        let colon = self.at + rest.iter().take(LONGEST_KEY).position(|byte| matches!(byte, b':' | b' ' | b'\n'))?;
        (self.byte(colon) == b':' && self.is_gap(colon + 1)).then_some(colon)
    }

    fn mapping(&mut self, mut colon: usize, depth: usize) -> Option<Node> {
        let (start, column, first) = (self.at, self.column(), self.entries.len());
        self.count_node()?;
        loop {
            let (key, key_span) = (Key::from(&self.text[self.at..colon]), self.span(self.at, colon));
            self.at = colon + 1;
            let value = if self.finish_line().is_none() {
                self.at = self.after_spaces(self.at);
                self.value(Some(column), depth + 1)?
            } else if self.column() > column {
                self.node(Some(column), depth + 1)?
            } else if self.column() == column && self.is_at_item() {
                self.sequence(depth + 1, true)?
            } else {
                self.count_node()?;
                Node::written(Value::Null, self.span(colon + 1, colon + 1), Style::Plain)
            };
            let span = Span { start: (self.offset + start) as u32, end: value.span().end };
            self.entries.push(Entry { key, key_span, value });
            if self.is_done() || self.column() < column {
                let entries: Box<[Entry]> = self.entries.drain(first..).collect();
                reject_duplicates(&entries).ok()?;
                return Some(Node::written(Value::Mapping(entries), span, Style::Block));
            }
            colon = self.key_end().filter(|_| self.column() == column)?;
        }
    }

    /// A sequence that `shares_column` with its key starts after its first dash, as the full parser has it.
    fn sequence(&mut self, depth: usize, shares_column: bool) -> Option<Node> {
        let column = self.column();
        let start = if shares_column { self.after_spaces(self.at + 1) } else { self.at };
        let first: usize = self.items.len();
        self.count_node()?;
        while self.column() == column && self.is_at_item() {
            self.at = self.after_spaces(self.at + 1);
            let item: Node = self.node(Some(column), depth + 1)?;
            self.items.push(item);
        }
        let items: Box<[Node]> = self.items.drain(first..).collect();
        let span = Span { start: (self.offset + start) as u32, end: items.last()?.span().end };
        (self.column() <= column).then_some(Node::written(Value::Sequence(items), span, Style::Block))
    }

    /// A scalar, or a collection in flow style. Leaves the reader at the next content.
    fn value(&mut self, parent: Option<usize>, depth: usize) -> Option<Node> {
        let node: Node = match self.byte(self.at) {
            b'[' | b'{' => self.flow(parent.map_or(0, |column| column + 1), depth)?,
            _ => self.scalar(parent?)?,
        };
        self.finish_line().map(|()| node)
    }

    fn scalar(&mut self, parent: usize) -> Option<Node> {
        let start = self.at;
        self.count_node()?;
        let (value, style, end): (Value, Style, usize) = match (self.byte(start), self.byte(start + 1)) {
            (b'\'' | b'"', _) => self.quoted(parent)?,
            (b'|', _) => self.literal(parent)?,
            (b'-', b' ' | b'\n') => return None,
            (first, _) if b"\n#?:,]}&*!>%@`".contains(&first) => return None,
            _ => self.plain(parent)?,
        };
        self.at = end;
        Some(Node::written(value, self.span(start, end), style))
    }

    fn plain(&self, parent: usize) -> Option<(Value, Style, usize)> {
        let (mut folded, mut start): (String, usize) = (String::new(), self.at);
        loop {
            let mut marks =
                memchr::memchr3_iter(b'\n', b':', b'#', &self.text.as_bytes()[start..]).map(|at| start + at);
            let ends_text = |at: &usize| match self.byte(*at) {
                b':' => self.is_gap(at + 1),
                b'#' => self.byte(at - 1) == b' ',
                _ => true,
            };
            let stop = marks.find(ends_text).unwrap_or(self.text.len());
            let part = self.text[start..stop].trim_ascii_end();
            let continues = |next: &NextLine| next.content - next.start > parent && self.byte(next.content) != b'#';
            let next = if self.byte(stop) == b'\n' { self.next_line(stop).filter(continues) } else { None };
            let Some(next) = next else {
                let value = if folded.is_empty() { self.unquoted(part) } else { Value::String((folded + part).into()) };
                return Some((value, Style::Plain, start + part.len()));
            };
            fold(&mut folded, part, &next);
            start = next.content;
        }
    }

    fn quoted(&self, parent: usize) -> Option<(Value, Style, usize)> {
        let quote: u8 = self.byte(self.at);
        let (style, escape) = if quote == b'"' { (Style::DoubleQuoted, b'\\') } else { (Style::SingleQuoted, quote) };
        let (mut value, mut start): (String, usize) = (String::new(), self.at + 1);
        loop {
            let stop = start + memchr::memchr3(quote, escape, b'\n', self.text.as_bytes().get(start..)?)?;
            let part = &self.text[start..stop];
            let escaped: char = match (self.byte(stop), self.byte(stop + 1)) {
                (b'\n', _) => {
                    let next = self.next_line(stop).filter(|next| next.content - next.start > parent)?;
                    fold(&mut value, part.trim_ascii_end(), &next);
                    start = next.content;
                    continue;
                }
                (b'\'', b'\'') => '\'',
                (b'\\', letter @ (b'"' | b'\\')) => letter.into(),
                (b'\\', b'n') => '\n',
                (b'\\', _) => return None,
                _ if value.is_empty() => return Some((self.string(part), style, stop + 1)),
                _ => return Some((Value::String((value + part).into()), style, stop + 1)),
            };
            value += part;
            value.push(escaped);
            start = stop + 2;
        }
    }

    fn literal(&self, parent: usize) -> Option<(Value, Style, usize)> {
        let strips = self.byte(self.at + 1) == b'-';
        let mut end = self.at + 1 + usize::from(strips);
        let first = self.next_line(end).filter(|first| self.byte(end) == b'\n' && first.empty_lines == 0)?;
        let indent = Some(first.content - first.start).filter(|indent| *indent > parent)?;
        let mut value = String::new();
        loop {
            let next = self.next_line(end);
            // Blanks past the indentation would be content.
            let empty = self.text.get(end..next.as_ref().map_or(self.text.len(), |next| next.start))?;
            if empty.len() > 1 && empty.split('\n').any(|line| line.len() > indent) {
                return None;
            }
            let Some(next) = next.filter(|next| next.content - next.start >= indent) else { break };
            value.extend(std::iter::repeat_n('\n', next.empty_lines + usize::from(!value.is_empty())));
            end = self.line_end(next.content);
            value += &self.text[next.start + indent..end];
        }
        value.extend((!strips && end < self.text.len()).then_some('\n'));
        Some((Value::String(value.into()), Style::Literal, self.text[..end].trim_ascii_end().len()))
    }
}

/// Adds a line of a scalar, and what its line break stands for.
fn fold(value: &mut String, part: &str, next: &NextLine) {
    value.push_str(part);
    match next.empty_lines {
        0 => value.push(' '),
        count => value.extend(std::iter::repeat_n('\n', count)),
    }
}
