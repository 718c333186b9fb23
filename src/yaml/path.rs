//! The address of a node within a document, and its spellings: dotted, as a pattern, and as a JSON pointer.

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
    /// The position after the last item of a list.
    pub const END: usize = usize::MAX;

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

    /// Reads a JSON pointer. A number is a position in a list, and `-` the end of one.
    pub fn from_pointer(pointer: &str) -> Path {
        let step = |token: &str| match token.parse::<usize>() {
            Ok(index) => Step::Index(index),
            Err(_) if token == "-" => Step::Index(Self::END),
            Err(_) => Step::Key(unescape(token).into()),
        };
        Path(pointer.split('/').skip(1).map(step).collect())
    }

    /// Reads `spec.a[0].b`.
    pub fn from_dotted(dotted: &str) -> Path {
        let step = |part: &str| part.parse().map_or_else(|_| Step::Key(part.into()), Step::Index);
        Path(dotted.split(['.', '[', ']']).filter(|part| !part.is_empty()).map(step).collect())
    }

    pub fn pointer(&self) -> String {
        self.iter().fold(String::new(), |pointer, step| match step {
            Step::Key(key) => pointer_to(&pointer, key),
            Step::Index(Self::END) => pointer + "/-",
            Step::Index(index) | Step::Embedded(index) => format!("{pointer}/{index}"),
        })
    }

    /// `spec.a[].b`, as the tables in `rules/` name fields.
    pub fn pattern(&self) -> String {
        let parts = self.iter().flat_map(|step| step.as_key().map_or(["[", "]"], |key| [".", key]));
        parts.collect::<String>().trim_start_matches('.').to_owned()
    }

    /// Its keys, without the positions in lists.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.iter().filter_map(Step::as_key)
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

/// A JSON pointer followed by a key, escaped as in RFC 6901.
pub fn pointer_to(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// The pointer to the parent, and the last key.
pub fn split_pointer(pointer: &str) -> Option<(&str, String)> {
    pointer.rsplit_once('/').map(|(parent, key)| (parent, unescape(key)))
}

fn unescape(token: &str) -> String {
    token.replace("~1", "/").replace("~0", "~")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pointer_keeps_slashes_and_tildes_in_its_keys() {
        let pointer = "/metadata/example.com~1a~01/2/-";
        let path = Path::from_pointer(pointer);
        assert_eq!(path, Path::default().key("metadata").key("example.com/a~1").index(2).index(Path::END));
        assert_eq!(path.pointer(), pointer);
    }
}
