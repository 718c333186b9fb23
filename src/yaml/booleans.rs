//! Scalars as Kubernetes' YAML 1.1 library types them. It reads kustomization files and substituted text.

use serde_json::Value as Json;

use super::{Node, Style, Value};

/// The value of a word that is a boolean in YAML 1.1 and a string since.
pub fn old_boolean(word: &str) -> Option<bool> {
    match word {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

/// `node` as JSON, with an unquoted `yes`, `on`, `no` or `off` as a boolean.
pub fn with_yaml_1_1_booleans(node: &Node) -> Json {
    match (&node.value, node.as_str().filter(|_| node.style == Style::Plain).and_then(old_boolean)) {
        (_, Some(value)) => Json::Bool(value),
        (Value::Sequence(items), _) => items.iter().map(with_yaml_1_1_booleans).collect(),
        (Value::Mapping(entries), _) => {
            entries.iter().map(|entry| (entry.key.as_str(), with_yaml_1_1_booleans(&entry.value))).collect()
        }
        _ => serde_json::to_value(node).unwrap_or_default(),
    }
}
