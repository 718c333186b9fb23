//! A test on one field of an object, as data.

use std::sync::OnceLock;

use regex::Regex;
use serde::Deserialize;

use crate::yaml::Node;

/// A regular expression, compiled on first use.
#[derive(Debug, Deserialize)]
#[serde(from = "String")]
pub struct Pattern {
    source: String,
    compiled: OnceLock<Option<Regex>>,
}

impl From<String> for Pattern {
    fn from(source: String) -> Self {
        Self { source, compiled: OnceLock::new() }
    }
}

impl Pattern {
    pub fn matches(&self, text: &str) -> bool {
        self.compiled.get_or_init(|| Regex::new(&self.source).ok()).as_ref().is_some_and(|regex| regex.is_match(text))
    }
}

/// With only `field`, the test is that the field is set.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Condition {
    pub field: String,
    #[serde(default)]
    absent: bool,
    #[serde(default)]
    or_absent: bool,
    #[serde(default)]
    one_of: Vec<Node>,
    like: Option<Pattern>,
    unlike: Option<Pattern>,
}

impl Condition {
    /// Whether a missing field can satisfy it, which a fragment cannot prove.
    pub fn accepts_absence(&self) -> bool {
        self.absent || self.or_absent
    }

    pub fn holds(&self, object: &Node) -> bool {
        self.admits(object.at(&self.field))
    }

    /// A value that is decided later satisfies no test on its content.
    pub fn admits(&self, node: &Node) -> bool {
        if node.is_null() || self.absent {
            return node.is_null() && self.accepts_absence();
        }
        let text = node.as_str().filter(|_| !node.is_unknown());
        (self.one_of.is_empty() || self.one_of.iter().any(|value| value.same_data(node)))
            && self.like.as_ref().is_none_or(|pattern| text.is_some_and(|text| pattern.matches(text)))
            && self.unlike.as_ref().is_none_or(|pattern| text.is_some_and(|text| !pattern.matches(text)))
    }
}
