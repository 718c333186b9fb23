//! Scalars as Kubernetes' YAML 1.1 library types them. It reads kustomization files and substituted text.

use super::{Node, Style, Value};

/// The value of a word that is a boolean in YAML 1.1 and a string since.
pub fn old_boolean(word: &str) -> Option<bool> {
    match word {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

/// Makes each unquoted `yes`, `on`, `no` or `off` a boolean.
pub fn read_old_booleans(node: &mut Node) {
    let is_plain: bool = node.style() == Style::Plain;
    match &mut node.value {
        Value::Sequence(items) => items.iter_mut().for_each(read_old_booleans),
        Value::Mapping(entries) => entries.iter_mut().for_each(|entry| read_old_booleans(&mut entry.value)),
        Value::String(word) if is_plain => {
            old_boolean(word).into_iter().for_each(|value| node.value = Value::Bool(value))
        }
        _ => {}
    }
}
