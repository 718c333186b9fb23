//! Lines, columns and the extents of entries and items in a document's text.

use std::ops::Range;

use crate::yaml::{Entry, Node, Step, Style, comments, template};

pub struct Source<'s> {
    pub text: &'s str,
    pub root: &'s Node,
    pub templated: bool,
}

pub fn line_end_of(text: &str) -> &'static str {
    if text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r')) { "\r\n" } else { "\n" }
}

impl<'s> Source<'s> {
    pub fn newline(&self) -> &'static str {
        line_end_of(self.text)
    }

    pub fn line_start(&self, offset: usize) -> usize {
        self.text[..offset].rfind('\n').map_or(0, |at| at + 1)
    }

    /// Just past the line break.
    pub fn next_line(&self, offset: usize) -> usize {
        self.text[offset..].find('\n').map_or(self.text.len(), |at| offset + at + 1)
    }

    /// Just before the line break.
    pub fn line_end(&self, offset: usize) -> usize {
        offset + self.text[offset..self.next_line(offset)].trim_end_matches(['\r', '\n']).len()
    }

    pub fn column(&self, offset: usize) -> usize {
        self.text[self.line_start(offset)..offset].chars().count()
    }

    pub fn starts_line(&self, offset: usize) -> bool {
        self.text[self.line_start(offset)..offset].trim().is_empty()
    }

    /// The start of the comment lines that stand directly above `offset`, in its column.
    pub fn lead_start(&self, offset: usize) -> usize {
        let mut start = self.line_start(offset);
        while start > 0 && self.starts_line(offset) {
            let above = self.line_start(start - 1);
            if self.text[above..start].find(|letter| letter != ' ') != Some(self.column(offset))
                || !self.text[above..start].trim_start().starts_with('#')
            {
                break;
            }
            start = above;
        }
        start
    }

    pub fn after_colon(&self, entry: &Entry) -> Option<usize> {
        let key_end = entry.key_span.end as usize;
        Some(key_end + self.text[key_end..].find(':')? + 1)
    }

    /// The dash of an item of a block sequence.
    pub fn dash(&self, item: &Node) -> Option<usize> {
        let mut end = item.span().start as usize;
        loop {
            let start = self.line_start(end);
            let line = self.text[start..end].split(" #").next()?;
            let words = line.split_whitespace().rev();
            if let Some(word) = words
                .into_iter()
                .find(|word| !word.starts_with(['&', '!']))
                .filter(|_| !line.trim_start().starts_with('#'))
            {
                return (word == "-").then(|| start + (word.as_ptr() as usize - line.as_ptr() as usize));
            }
            end = start.checked_sub(1)?;
        }
    }

    /// From the key or dash to the end of the value, for each child of a collection.
    pub fn extents(&self, parent: &Node) -> Option<Vec<Range<usize>>> {
        let own_entries = parent.entries().iter().filter(|entry| parent.span().contains(entry.key_span));
        let entries = own_entries
            .map(|entry| Some(entry.key_span.start as usize..entry.value.span().end.max(entry.key_span.end) as usize));
        let items = parent.items().iter().map(|item| {
            let start = if parent.style() == Style::Flow { item.span().start as usize } else { self.dash(item)? };
            Some(start..item.span().end as usize)
        });
        entries.chain(items).collect()
    }

    /// The collection that holds the last step of `path`, if it is written here and not behind an alias.
    pub fn parent(&self, path: &[Step]) -> Option<&'s Node> {
        let (last, parents) = path.split_last()?;
        let parent = parents
            .iter()
            .try_fold(self.root, |node, step| node.child(step).filter(|child| child.style() != Style::Alias))?;
        let is_inherited = last
            .as_key()
            .and_then(|key| parent.entry(key))
            .is_some_and(|entry| !parent.span().contains(entry.key_span));
        (!is_inherited).then_some(parent)
    }

    /// The comments within `range`, those inside an inline patch included.
    pub fn comments_in(&self, range: Range<usize>) -> Vec<&'s str> {
        let start = self.line_start(range.start);
        let text = &self.text[start..range.end];
        let masked = self.templated.then(|| template::mask(text)).flatten();
        let found = comments(masked.as_deref().unwrap_or(text)).into_iter();
        found.filter_map(|comment| text.get(comment)).map(str::trim_end).collect()
    }

    /// How far this document indents a mapping under its key, and a sequence.
    pub fn indentation(&self) -> (usize, usize) {
        fn first(source: &Source<'_>, node: &Node, offset_of: &dyn Fn(&Node) -> Option<usize>) -> Option<usize> {
            let own = node.entries().iter().filter(|entry| entry.value.style() == Style::Block).find_map(|entry| {
                source.column(offset_of(&entry.value)?).checked_sub(source.column(entry.key_span.start as usize))
            });
            own.or_else(|| {
                node.children()
                    .filter(|(_, child)| child.style() == Style::Block)
                    .find_map(|(_, child)| first(source, child, offset_of))
            })
        }
        let mapping = first(self, self.root, &|node| Some(node.entries().first()?.key_span.start as usize))
            .filter(|step| *step > 0)
            .unwrap_or(2);
        (mapping, first(self, self.root, &|node| self.dash(node.items().first()?)).unwrap_or(mapping))
    }

    pub fn is_json(&self, mapping: &Node) -> bool {
        let key = mapping.entries().first().or(self.root.entries().first());
        key.is_some_and(|entry| self.text[entry.key_span.range()].starts_with('"'))
    }

    /// The lines of `range` with `column` blanks taken off each.
    pub fn dedented(&self, range: Range<usize>, column: usize) -> Vec<String> {
        let lines = self.text[range]
            .lines()
            .map(|line| &line[line.bytes().take(column).take_while(|byte| *byte == b' ').count()..]);
        lines.map(str::to_owned).collect()
    }

    /// Whole lines, each with `column` blanks before it.
    pub fn indented(&self, lines: &[String], column: usize) -> String {
        lines
            .iter()
            .map(|line| {
                format!("{:width$}{line}{}", "", self.newline(), width = if line.is_empty() { 0 } else { column })
            })
            .collect()
    }
}
