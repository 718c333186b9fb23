//! `spec.ignore` and `spec.driftDetection.ignore`.

use serde_json::Value;

use crate::inventory::{is_selected, selector_matches, split_api_version};
use crate::yaml::{Node, split_pointer};

#[derive(Debug)]
pub struct IgnoreRule {
    /// JSON pointers.
    pub paths: Vec<String>,
    /// For group, version, kind, name and namespace.
    patterns: [String; 5],
    label_selector: String,
    annotation_selector: String,
}

impl IgnoreRule {
    pub fn all_of(rules: &Node) -> Vec<IgnoreRule> {
        let rule = |rule: &Node| {
            let target = |key: &str| rule.at("target").str_at(key).unwrap_or_default().to_owned();
            IgnoreRule {
                paths: rule.at("paths").items().iter().filter_map(Node::as_str).map(str::to_owned).collect(),
                patterns: ["group", "version", "kind", "name", "namespace"].map(target),
                label_selector: target("labelSelector"),
                annotation_selector: target("annotationSelector"),
            }
        };
        rules.items().iter().map(rule).collect()
    }

    pub fn selects(&self, object: &Value) -> bool {
        let text = |pointer: &str| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let (group, version) = split_api_version(text("/apiVersion"));
        let identity: [&str; 5] = [group, version, text("/kind"), text("/metadata/name"), text("/metadata/namespace")];
        self.patterns.iter().zip(identity).all(|(pattern, text)| selector_matches(pattern)(text))
            && is_selected(&self.label_selector, |key| object["metadata"]["labels"][key].as_str())
            && is_selected(&self.annotation_selector, |key| object["metadata"]["annotations"][key].as_str())
    }
}

/// Whether `pointer` is `ancestor` or lies below it.
pub fn is_within(pointer: &str, ancestor: &str) -> bool {
    pointer.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub fn remove(object: &mut Value, pointer: &str) {
    let Some((parent, last)) = split_pointer(pointer) else { return };
    match (object.pointer_mut(parent), last.parse::<usize>()) {
        (Some(Value::Object(map)), _) => drop(map.remove(&last)),
        (Some(Value::Array(items)), Ok(index)) if index < items.len() => drop(items.remove(index)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn patterns_are_anchored_and_all_must_match() {
        let selects = |target: Value| {
            let rules: Node = serde_json::from_value(json!([{"paths": [""], "target": target}])).unwrap();
            let object = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web-1"}});
            IgnoreRule::all_of(&rules)[0].selects(&object)
        };
        assert!(selects(json!(null)) && selects(json!({"kind": "Job|Deployment", "name": "web-.*", "group": ""})));
        assert!(!selects(json!({"name": "web"})) && !selects(json!({"group": "apps", "version": "v2"})));
    }
}
