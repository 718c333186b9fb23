//! The address of a node within a document.

use std::fmt;
use std::ops::Deref;

use compact_str::CompactString;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Key(CompactString),
    Index(usize),
    /// Into one of the documents that a string holds.
    Embedded(usize),
}

impl Step {
    pub fn as_key(&self) -> Option<&str> {
        match self {
            Step::Key(key) => Some(key),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(pub Vec<Step>);

impl Path {
    pub fn join(&self, steps: &[Step]) -> Path {
        Path([&self.0, steps].concat())
    }

    pub fn key(&self, key: &str) -> Path {
        self.join(&[Step::Key(key.into())])
    }

    /// Appends every part of a dotted path such as `git.commit.author`.
    pub fn keys(&self, dotted: &str) -> Path {
        let mut steps: Vec<Step> =
            Vec::with_capacity(self.len() + 1 + dotted.bytes().filter(|byte| *byte == b'.').count());
        steps.extend_from_slice(self);
        steps.extend(dotted.split('.').map(|key| Step::Key(key.into())));
        Path(steps)
    }

    pub fn index(&self, index: usize) -> Path {
        self.join(&[Step::Index(index)])
    }

    pub fn parent(&self) -> Path {
        Path(self.0[..self.0.len().saturating_sub(1)].to_vec())
    }
}

impl Deref for Path {
    type Target = [Step];

    fn deref(&self) -> &[Step] {
        &self.0
    }
}

impl fmt::Display for Path {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Key(key) if position == 0 => write!(out, "{key}")?,
                Step::Key(key) => write!(out, ".{key}")?,
                Step::Index(index) => write!(out, "[{index}]")?,
                Step::Embedded(_) => {}
            }
        }
        Ok(())
    }
}
