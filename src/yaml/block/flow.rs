//! The quick reader's part for `[...]` and `{...}` that hold only words, quoted strings and more of their own kind.

use super::{BlockReader, LONGEST_KEY};
use crate::yaml::builder::{MAX_DEPTH, reject_duplicates};
use crate::yaml::key::Key;
use crate::yaml::node::{Entry, Node, Value};
use crate::yaml::span::Style;

/// As the column of a parent, it leaves a quoted string no second line.
const ONE_LINE: usize = usize::MAX;

impl<'t> BlockReader<'t> {
    /// A collection or a scalar in one, whose lines are indented by at least `indent`. Leaves the reader just after it.
    pub(super) fn flow(&mut self, indent: usize, depth: usize) -> Option<Node> {
        let start: usize = self.at;
        self.count_node().filter(|()| depth < MAX_DEPTH)?;
        let (value, style): (Value, Style) = match self.byte(start) {
            b'[' => {
                let items = self.parts(b']', indent, |reader| reader.flow(indent, depth + 1))?;
                (Value::Sequence(items), Style::Flow)
            }
            b'{' => {
                let entries = self.parts(b'}', indent, |reader| reader.flow_entry(indent, depth + 1))?;
                reject_duplicates(&entries).ok()?;
                (Value::Mapping(entries), Style::Flow)
            }
            b'"' | b'\'' => self.flow_string()?,
            _ => (self.word().map(|word| self.unquoted(word))?, Style::Plain),
        };
        Some(Node::written(value, self.span(start, self.at), style))
    }

    fn parts<T>(&mut self, closer: u8, indent: usize, part: impl Fn(&mut Self) -> Option<T>) -> Option<Box<[T]>> {
        let mut parts: Vec<T> = Vec::new();
        self.at += 1;
        self.skip_blanks(indent)?;
        while self.byte(self.at) != closer {
            if !parts.is_empty() {
                self.at += (self.byte(self.at) == b',').then_some(1)?;
                self.skip_blanks(indent)?;
            }
            parts.push(part(self)?);
            self.skip_blanks(indent)?;
        }
        self.at += 1;
        Some(parts.into())
    }

    fn flow_entry(&mut self, indent: usize, depth: usize) -> Option<Entry> {
        let start: usize = self.at;
        let is_quoted: bool = matches!(self.byte(start), b'"' | b'\'');
        let key: Key = match is_quoted {
            true => Node::new(self.flow_string()?.0).as_str()?.into(),
            false => self.word()?.into(),
        };
        let colon: usize = self.at;
        if self.byte(colon) != b':' || colon - start > LONGEST_KEY || !(is_quoted || self.byte(colon + 1) == b' ') {
            return None;
        }
        self.at = self.after_spaces(colon + 1);
        Some(Entry { key, key_span: self.span(start, colon), value: self.flow(indent, depth)? })
    }

    fn flow_string(&mut self) -> Option<(Value, Style)> {
        let (value, style, end) = self.quoted(ONE_LINE)?;
        self.at = end;
        Some((value, style))
    }

    fn word(&mut self) -> Option<&'t str> {
        let (start, rest): (usize, &[u8]) = (self.at, self.text.as_bytes().get(self.at..)?);
        let length: usize = rest.iter().take_while(|it| it.is_ascii_alphanumeric() || b"_./-=".contains(it)).count();
        // Dashes or dots alone can be a list's item or a document's marker.
        rest[..length].iter().any(u8::is_ascii_alphanumeric).then(|| self.at += length)?;
        Some(&self.text[start..self.at])
    }

    fn skip_blanks(&mut self, indent: usize) -> Option<()> {
        self.at = self.after_spaces(self.at);
        if self.byte(self.at) == b'\n' {
            let next = self.next_line(self.at).filter(|next| next.content - next.start >= indent)?;
            (self.line, self.at) = (next.start, next.content);
        }
        Some(())
    }
}
