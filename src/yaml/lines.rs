//! Turns an offset in a text into a line.

/// Where each line starts. As in YAML, a line ends with LF, CR or both.
#[derive(Debug)]
pub struct Lines(Vec<u32>);

impl Lines {
    pub fn of(text: &str) -> Self {
        let bytes: &[u8] = text.as_bytes();
        let ends = memchr::memchr2_iter(b'\n', b'\r', bytes).filter(|at| !bytes[*at..].starts_with(b"\r\n"));
        Self(std::iter::once(0).chain(ends.map(|at| at as u32 + 1)).collect())
    }

    /// Lines are numbered from 1.
    pub fn number_at(&self, offset: usize) -> u32 {
        self.0.partition_point(|start| *start as usize <= offset) as u32
    }

    pub fn start_of(&self, number: u32) -> Option<usize> {
        self.0.get((number as usize).checked_sub(1)?).map(|start| *start as usize)
    }
}
