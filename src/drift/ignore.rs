//! `spec.ignore` and `spec.driftDetection.ignore`.

use serde_json::Value;

use crate::inventory::Target;
use crate::yaml::{Node, split_pointer};

#[derive(Debug)]
pub struct IgnoreRule {
    /// JSON pointers.
    pub paths: Vec<String>,
    target: Node,
}

impl IgnoreRule {
    pub fn all_of(rules: &Node) -> Vec<IgnoreRule> {
        let rule = |rule: &Node| IgnoreRule {
            paths: rule.at("paths").items().iter().filter_map(Node::as_str).map(str::to_owned).collect(),
            target: rule.at("target").clone(),
        };
        rules.items().iter().map(rule).collect()
    }

    pub fn selects(&self, object: &Value) -> bool {
        let text = |pointer: &str| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let identity: [&str; 3] = ["/apiVersion", "/kind", "/metadata/name"].map(text);
        let namespace: Option<&str> = Some(text("/metadata/namespace"));
        Target(&self.target).selects_by(identity, namespace, |map, key| object["metadata"][map][key].as_str())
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
