//! A file's name as reports show it. That is nearly always the end of its path, whose memory it then shares.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use serde::{Serialize, Serializer};

#[derive(Clone)]
pub struct FileName {
    /// Valid UTF-8.
    whole: Arc<Path>,
    start: usize,
}

impl FileName {
    pub fn new(name: &str, path: &Arc<Path>) -> Self {
        match path.to_str().and_then(|path| path.strip_suffix(name)) {
            Some(before) => Self { whole: path.clone(), start: before.len() },
            None => Self { whole: Path::new(name).into(), start: 0 },
        }
    }
}

impl Deref for FileName {
    type Target = str;

    fn deref(&self) -> &str {
        self.whole.to_str().map_or("", |whole| &whole[self.start..])
    }
}

impl PartialEq for FileName {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for FileName {}

impl PartialOrd for FileName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for FileName {
    fn cmp(&self, other: &Self) -> Ordering {
        (**self).cmp(other)
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&**self, out)
    }
}

impl fmt::Debug for FileName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, out)
    }
}

impl Serialize for FileName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_the_same_whatever_the_path() {
        for name in ["é/a.yaml", "../b/a.yaml", ""] {
            let names = ["/é/a.yaml", "/srv/é/a.yaml", "é/a.yaml", "/b/a.yaml"];
            let names = names.map(|path| FileName::new(name, &Path::new(path).into()));
            assert!(names.iter().all(|it| **it == *name && *it == names[0]), "{name}");
        }
    }
}
