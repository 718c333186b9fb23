//! Where a node is written, and how.

use std::fmt;
use std::ops::Range;

/// A byte range in the decoded text of a file. Empty for nodes that came from no file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The limit on file size keeps every offset within `u32`.
    pub fn new(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn contains(self, other: Span) -> bool {
        self.start <= other.start && other.end <= self.end
    }
}

/// How a node is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    #[default]
    Plain,
    SingleQuoted,
    DoubleQuoted,
    /// `|`. The span covers the header and the content.
    Literal,
    /// `>`. The span covers the header and the content.
    Folded,
    Block,
    Flow,
    /// `*name`. The span is the alias; children keep the spans of the anchor's definition.
    Alias,
}

/// A span and a style in eight bytes. Side by side they would make every tree a fifth larger.
#[derive(Clone, Copy, Default)]
pub struct StyledSpan(u64);

const STYLES: [Style; 8] = [
    Style::Plain,
    Style::SingleQuoted,
    Style::DoubleQuoted,
    Style::Literal,
    Style::Folded,
    Style::Block,
    Style::Flow,
    Style::Alias,
];
const OFFSET_BITS: u32 = 30;
/// 1 GiB, which is above the limits on input.
const LAST_OFFSET: u32 = (1 << OFFSET_BITS) - 1;

impl StyledSpan {
    pub const NOWHERE: Self = Self(0);

    pub fn new(span: Span, style: Style) -> Self {
        let [start, end]: [u64; 2] = [span.start, span.end].map(|offset| offset.min(LAST_OFFSET).into());
        Self(start | end << OFFSET_BITS | (style as u64) << (2 * OFFSET_BITS))
    }

    pub fn span(self) -> Span {
        Span { start: self.0 as u32 & LAST_OFFSET, end: (self.0 >> OFFSET_BITS) as u32 & LAST_OFFSET }
    }

    pub fn style(self) -> Style {
        STYLES[(self.0 >> (2 * OFFSET_BITS)) as usize]
    }
}

impl fmt::Debug for StyledSpan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.span(), self.style()).fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_style_and_the_last_offset_come_back() {
        for style in STYLES {
            for span in [0..0, 0..1, 1..LAST_OFFSET as usize, LAST_OFFSET as usize..LAST_OFFSET as usize].map(Span::new)
            {
                let packed = StyledSpan::new(span, style);
                assert_eq!((packed.span(), packed.style()), (span, style));
            }
        }
    }
}
