//! How kustomize and Flux match the parts of a selector.

use std::sync::LazyLock;

use regex::Regex;

use super::split_api_version;
use crate::yaml::Node;

/// One requirement of a label selector, up to its comma.
static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| {
    let word = r"[^\s!=<>(),]";
    Regex::new(&format!(r"\s*(!?)\s*({word}+)\s*(?:(==?|!=|<|>)\s*({word}*)|(in|notin)\s*\(([^)]*)\))?\s*(?:,|$)"))
        .expect("a valid pattern")
});

/// The `target` of a patch, or of a rule that makes Flux ignore fields.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a>(pub &'a Node);

impl<'a> Target<'a> {
    /// None where it admits anything.
    pub fn part(self, key: &str) -> Option<&'a str> {
        self.0.get(key)?.as_str().filter(|part| !part.is_empty())
    }

    pub fn admits(self, key: &str, value: &str) -> bool {
        selector_matches(self.part(key).unwrap_or_default())(value)
    }

    /// As a manifest has it, which may get its namespace later.
    pub fn selects(self, object: &Node) -> bool {
        let text = |path: &str| object.str_at(path).unwrap_or_default();
        let namespace: Option<&str> = object.str_at("metadata.namespace");
        self.selects_by([text("apiVersion"), text("kind"), text("metadata.name")], namespace, |map, key| {
            object.at("metadata").at(map).get(key)?.as_str()
        })
    }

    /// `metadata` gives the value of a key among the `labels` or the `annotations`.
    pub fn selects_by<'o>(
        self,
        [api_version, kind, name]: [&str; 3],
        namespace: Option<&str>,
        metadata: impl Fn(&str, &str) -> Option<&'o str>,
    ) -> bool {
        let (group, version) = split_api_version(api_version);
        let parts = [("kind", kind), ("name", name), ("group", group), ("version", version)];
        let maps = [("labelSelector", "labels"), ("annotationSelector", "annotations")];
        parts.into_iter().chain(namespace.map(|it| ("namespace", it))).all(|(key, value)| self.admits(key, value))
            && maps.iter().all(|(part, map)| is_selected(self.part(part).unwrap_or_default(), |key| metadata(map, key)))
    }
}

/// A part of a kustomize selector: a regular expression anchored at both ends. Empty matches all.
pub fn selector_matches(pattern: &str) -> impl Fn(&str) -> bool {
    let is_regex = pattern.contains(['*', '+', '?', '(', '[', '|', '\\', '^', '$']);
    let regex = is_regex.then(|| Regex::new(&format!("^(?:{pattern})$")).ok()).flatten();
    move |value| pattern.is_empty() || pattern == value || regex.as_ref().is_some_and(|regex| regex.is_match(value))
}

/// Whether a label selector holds, given the value of each label.
fn is_selected<'l>(selector: &str, label: impl Fn(&str) -> Option<&'l str>) -> bool {
    selector.is_empty()
        || REQUIREMENT.captures_iter(selector).all(|parts| {
            let part =
                |first: usize, second: usize| parts.get(first).or(parts.get(second)).map_or("", |it| it.as_str());
            let (actual, operand) = (label(&parts[2]), part(4, 6));
            let is_listed: bool = operand.split(',').any(|value| Some(value.trim()) == actual);
            let numbers = actual.and_then(|actual| actual.parse::<i64>().ok()).zip(operand.parse::<i64>().ok());
            match part(3, 5) {
                "" => actual.is_some() == parts[1].is_empty(),
                "!=" | "notin" => !is_listed,
                "<" => numbers.is_some_and(|(actual, bound)| actual < bound),
                ">" => numbers.is_some_and(|(actual, bound)| actual > bound),
                _ => is_listed,
            }
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn selectors_have_every_operator() {
        let labels = json!({"a": "1", "example.com/b": "x"});
        for selector in ["", "a", "!c", "a=1,example.com/b==x", "a!=2", "c!=2", "a in (1, 2), a", "c notin (x)", "a>0"]
        {
            assert!(is_selected(selector, |key| labels[key].as_str()), "{selector}");
        }
        for selector in ["c", "!a", "a=1,c=", "a!=1", "a in (2,3)", "a notin (1)", "a<1"] {
            assert!(!is_selected(selector, |key| labels[key].as_str()), "{selector}");
        }
    }
}
