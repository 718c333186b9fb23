//! The name of a field, as the API server writes it in a conflict.

use std::fmt;

use compact_str::{CompactString, format_compact};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Segment {
    Key(CompactString),
    /// What stands between the brackets: `name="app"` in a keyed list, `="value"` in a set.
    Item(CompactString),
}

impl Segment {
    pub fn key(name: &str) -> Self {
        Segment::Key(name.into())
    }

    /// An item of a list with these sorted `keys`, or of a set if there are none.
    pub fn item(item: &Value, keys: &[CompactString]) -> Self {
        if keys.is_empty() {
            return Segment::Item(format_compact!("={item}"));
        }
        let part = |key: &CompactString| match item.get(key.as_str()) {
            Some(value) => Some(format!("{key}={value}")),
            None => (key == "protocol").then(|| r#"protocol="TCP""#.to_owned()),
        };
        Segment::Item(keys.iter().filter_map(part).collect::<Vec<String>>().join(",").into())
    }

    pub fn as_key(&self) -> Option<&str> {
        match self {
            Segment::Key(name) => Some(name),
            Segment::Item(_) => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct FieldPath(pub Vec<Segment>);

impl FieldPath {
    pub fn join(&self, segment: Segment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }

    pub fn is_under(&self, keys: &[&str]) -> bool {
        keys.len() <= self.0.len() && keys.iter().zip(&self.0).all(|(key, segment)| segment.as_key() == Some(key))
    }

    pub fn last_key(&self) -> Option<&str> {
        self.0.last()?.as_key()
    }
}

/// `.spec.containers[name="app"].image`.
impl fmt::Display for FieldPath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|segment| match segment {
            Segment::Key(name) => write!(out, ".{name}"),
            Segment::Item(identity) => write!(out, "[{identity}]"),
        })
    }
}
