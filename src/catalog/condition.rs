//! A test on one field of an object, as data.

use std::sync::OnceLock;

use regex::Regex;
use serde::Deserialize;

use crate::yaml::{Node, Path};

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
    /// None if it is not valid.
    pub fn regex(&self) -> Option<&Regex> {
        self.compiled.get_or_init(|| Regex::new(&self.source).ok()).as_ref()
    }

    pub fn matches(&self, text: &str) -> bool {
        self.regex().is_some_and(|regex| regex.is_match(text))
    }
}

/// With only `field`, the test is that the field is set. Where it names several values, one must pass.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Condition {
    /// `[]` stands for each item of a list. Empty for the object itself.
    #[serde(default)]
    pub field: String,
    /// Goes on from the field to those of its entries whose key matches.
    key: Option<Pattern>,
    #[serde(default)]
    absent: bool,
    #[serde(default)]
    or_absent: bool,
    /// It is written, without a value.
    #[serde(default)]
    is_null: bool,
    #[serde(default)]
    one_of: Vec<Node>,
    like: Option<Pattern>,
    unlike: Option<Pattern>,
    /// Tests on the value, of which all must hold.
    #[serde(default)]
    all: Vec<Condition>,
    /// Likewise, of which one must.
    #[serde(default)]
    any: Vec<Condition>,
    /// Likewise, of which none may.
    #[serde(default)]
    none: Vec<Condition>,
}

impl Condition {
    /// Whether a missing field can satisfy it, which a fragment cannot prove.
    pub fn accepts_absence(&self) -> bool {
        self.absent || self.or_absent
    }

    pub fn holds(&self, object: &Node) -> bool {
        let (mut is_set, mut passes) = (false, false);
        let mut test = |node: &Node| {
            is_set |= !node.is_null();
            passes = passes || self.admits(node);
        };
        object.each(&self.field, &mut |node, _| match &self.key {
            Some(key) => node.entries().iter().filter(|it| key.matches(&it.key)).for_each(|it| test(&it.value)),
            None => test(node),
        });
        passes || (!is_set && self.accepts_absence())
    }

    /// The first value that passes, if it is not absence that satisfies the test.
    pub fn witness(&self, object: &Node) -> Option<Path> {
        let values = object.select(&self.field).into_iter().flat_map(|(path, node)| match &self.key {
            Some(key) => {
                let entries = node.entries().iter().filter(|entry| key.matches(&entry.key));
                entries.map(|entry| (path.key(&entry.key), &entry.value)).collect()
            }
            None => vec![(path, node)],
        });
        let (path, node) = values.into_iter().find(|(_, node)| self.admits(node))?;
        let inner = self.all.iter().chain(&self.any).find_map(|condition| condition.witness(node));
        Some(path.join(&inner.unwrap_or_default()))
    }

    /// A value that is decided later satisfies no test on its content.
    fn admits(&self, node: &Node) -> bool {
        if node.is_null() || self.is_null || self.absent {
            return node.is_null() && self.is_null;
        }
        let text = node.as_str().filter(|_| !node.is_unknown());
        (self.one_of.is_empty() || self.one_of.iter().any(|value| value.same_data(node)))
            && self.like.as_ref().is_none_or(|pattern| text.is_some_and(|text| pattern.matches(text)))
            && self.unlike.as_ref().is_none_or(|pattern| text.is_some_and(|text| !pattern.matches(text)))
            && self.all.iter().all(|condition| condition.holds(node))
            && (self.any.is_empty() || self.any.iter().any(|condition| condition.holds(node)))
            && !self.none.iter().any(|condition| condition.holds(node))
    }

    /// Its field and those of the tests inside it, from the object's root.
    #[cfg(test)]
    pub fn fields(&self) -> Vec<String> {
        let inner = self.all.iter().chain(&self.any).chain(&self.none).flat_map(Condition::fields);
        let inner = inner.map(|field| format!("{}.{field}", self.field).trim_matches('.').to_owned());
        inner.chain([self.field.clone()]).filter(|field| !field.is_empty()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_holds_for_what_it_names_and_points_at_it() {
        let text = "{a: {x/y: v, none: null}, list: [{k: 1, name: p}, {k: 2, name: '${V}'}]}";
        let object: Node = crate::yaml::parse(text).remove(0).root.unwrap();
        for (condition, expected) in [
            ("{field: a, key: x/y, like: ^v}", Some("/a/x~1y")),
            ("{field: a, key: x/y, absent: true}", None),
            ("{field: a, key: z, absent: true}", Some("")),
            ("{field: a, key: '', isNull: true}", Some("/a/none")),
            ("{field: a.missing, isNull: true}", None),
            ("{field: a.none}", None),
            ("{field: a.none, like: x, orAbsent: true}", Some("")),
            ("{field: 'list[].k', oneOf: [2]}", Some("/list/1/k")),
            ("{field: 'list[].name', unlike: p}", None),
            ("{field: 'list[]', all: [{field: k, oneOf: [2]}, {field: name, like: p}]}", None),
            ("{field: 'list[]', all: [{field: k, oneOf: [1]}, {field: name, like: p}]}", Some("/list/0/k")),
            ("{any: [{field: b}, {field: a}]}", Some("/a")),
            ("{none: [{field: b}, {field: a}]}", None),
        ] {
            let test: Condition = serde_yaml::from_str(condition).unwrap();
            let found = test.holds(&object).then(|| test.witness(&object).unwrap_or_default().pointer());
            assert_eq!(found.as_deref(), expected, "{condition}");
        }
    }
}
