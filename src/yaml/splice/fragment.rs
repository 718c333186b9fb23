//! A value with its comments, lifted out of its place so that it can be written in another.

use super::emit;
use super::layout::Source;
use crate::yaml::{Node, Path, Step, Style};

pub struct Fragment {
    /// The comment lines above its key.
    pub lead: Vec<String>,
    /// What follows the colon on the key's line.
    head: String,
    /// The lines below, as if the key stood in the first column.
    body: Vec<String>,
    /// The value for a flow collection, without comments.
    pub inline: String,
    /// `lead`, `head` and `body` hold the comments of the place that it came from.
    pub has_comments: bool,
}

impl Fragment {
    pub fn inline(text: String) -> Self {
        Self { lead: Vec::new(), head: format!(" {text}"), body: Vec::new(), inline: text, has_comments: false }
    }

    pub fn lift(source: &Source<'_>, path: &Path) -> Option<Self> {
        let parent = source.parent(path)?;
        let entry = parent.entry(path.last()?.as_key()?)?;
        let inline = inline_text(source, &entry.value, parent.style() == Style::Flow);
        if parent.style() == Style::Flow {
            return Some(Self::inline(inline));
        }
        let (key, colon) = (entry.key_span.start as usize, source.after_colon(entry)?);
        let column = source.column(key);
        Some(Self {
            lead: source.dedented(source.lead_start(key)..source.line_start(key), column),
            head: source.text[colon..source.line_end(colon)].to_owned(),
            body: source.dedented(
                source.next_line(colon)..source.next_line((entry.value.span().end as usize).max(colon)),
                column,
            ),
            inline,
            has_comments: true,
        })
    }

    /// The lines of `start`, which is `key:` or a dash, followed by this value.
    pub fn lines(&self, start: &str) -> Vec<String> {
        self.lead.iter().cloned().chain([format!("{start}{}", self.head)]).chain(self.body.iter().cloned()).collect()
    }

    /// This value at the end of `steps`, in new mappings and lists.
    pub fn nested(self, steps: &[Step], source: &Source<'_>, as_json: bool) -> Self {
        let (mapping_step, sequence_step) = source.indentation();
        steps.iter().rev().fold(self, |inner, step| {
            let (lines, step, inline) = match step.as_key() {
                Some(key) => {
                    let key = emit::inline(&Node::string(key), as_json);
                    (inner.lines(&format!("{key}:")), mapping_step, format!("{{{key}: {}}}", inner.inline))
                }
                None => (inner.lines("-"), sequence_step, format!("[{}]", inner.inline)),
            };
            let body = lines.into_iter().map(|line| if line.is_empty() { line } else { format!("{:step$}{line}", "") });
            Self {
                lead: Vec::new(),
                head: String::new(),
                body: body.collect(),
                inline,
                has_comments: inner.has_comments,
            }
        })
    }
}

/// The value's own text where that is valid on one line of a flow collection, and JSON otherwise.
pub fn inline_text(source: &Source<'_>, node: &Node, is_in_flow: bool) -> String {
    let written = &source.text[node.span().range()];
    let fits = match node.style() {
        Style::Block | Style::Literal | Style::Folded => false,
        Style::Plain => !written.is_empty() && (is_in_flow || !written.contains([',', '[', ']', '{', '}', ':'])),
        _ => true,
    };
    if fits && !written.contains('\n') { written.to_owned() } else { emit::json(node) }
}
