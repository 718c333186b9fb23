//! Turns an offset in a text into a line and a column.

/// Positions are noted this many bytes apart, and the rest is counted when it is asked for.
const BLOCK: usize = 1024;

/// Both start at 1. As in YAML, a line ends with LF, CR or both. A column counts characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    const START: Self = Self { line: 1, column: 1 };

    /// For one use. [`Lines`] is for many.
    pub fn of(text: &str, offset: usize) -> Self {
        Self::START.advance(text.as_bytes(), 0, offset.min(text.len()))
    }

    /// The position at `to`, if this is the one at `from`.
    fn advance(self, bytes: &[u8], from: usize, to: usize) -> Self {
        let ends = line_starts(bytes, from, to);
        let (lines, last): (u32, usize) = ends.fold((0, from), |(lines, _), start| (lines + 1, start));
        let characters: usize = bytes[last..to].iter().filter(|byte| !matches!(byte, 0x80..0xc0)).count();
        Self { line: self.line + lines, column: characters as u32 + if lines == 0 { self.column } else { 1 } }
    }
}

/// Those after `from`, up to and including `to`.
fn line_starts(bytes: &[u8], from: usize, to: usize) -> impl Iterator<Item = usize> {
    let ends = memchr::memchr2_iter(b'\n', b'\r', &bytes[from..to]).map(move |at| from + at);
    ends.filter(|at| !bytes[*at..].starts_with(b"\r\n")).map(|at| at + 1)
}

/// The position at the end of each whole block of one text, which its methods must be given again.
#[derive(Clone, Debug)]
pub struct Lines(Box<[Position]>);

impl Lines {
    pub fn of(text: &str) -> Self {
        let mut position = Position::START;
        let ends = (0..text.len() / BLOCK).map(|block| {
            position = position.advance(text.as_bytes(), block * BLOCK, (block + 1) * BLOCK);
            position
        });
        Self(ends.collect())
    }

    fn after(&self, blocks: usize) -> Position {
        blocks.checked_sub(1).map_or(Position::START, |last| self.0[last])
    }

    pub fn position(&self, text: &str, offset: usize) -> Position {
        let offset: usize = offset.min(text.len());
        self.after(offset / BLOCK).advance(text.as_bytes(), offset - offset % BLOCK, offset)
    }

    pub fn start_of(&self, text: &str, line: u32) -> Option<usize> {
        if line <= 1 {
            return (line == 1).then_some(0);
        }
        let blocks: usize = self.0.partition_point(|end| end.line < line);
        line_starts(text.as_bytes(), blocks * BLOCK, text.len()).nth((line - self.after(blocks).line - 1) as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_offset_has_its_position_wherever_a_block_ends() {
        for shift in 0..8 {
            let long: String = "é".repeat(3 * BLOCK);
            let text: String = format!("{}{}{long}\n", "x".repeat(shift), "a\r\né\r\n\nb\r".repeat(300));
            let (lines, mut expected) = (Lines::of(&text), Position::START);
            for (offset, letter) in text.char_indices().chain([(text.len(), ' ')]) {
                assert_eq!((lines.position(&text, offset), Position::of(&text, offset)), (expected, expected));
                if expected.column == 1 {
                    assert_eq!(lines.start_of(&text, expected.line), Some(offset));
                }
                expected = match letter == '\n' || (letter == '\r' && !text[offset..].starts_with("\r\n")) {
                    true => Position { line: expected.line + 1, column: 1 },
                    false => Position { column: expected.column + 1, ..expected },
                };
            }
            assert_eq!([0, expected.line + 1].map(|line| lines.start_of(&text, line)), [None, None]);
        }
    }
}
