//! Values as text that is valid in block and in flow style.

use crate::yaml::{Node, Value, old_boolean, scalar};

pub fn json(node: &Node) -> String {
    serde_json::to_string(node).unwrap_or_default()
}

/// Whether the text reads back as the same string without quotes, under YAML 1.1 as well.
pub fn can_be_plain(text: &str, in_flow: bool) -> bool {
    let is_safe = |letter: char| {
        letter.is_ascii_alphanumeric() || "-_./=|".contains(letter) || (!in_flow && ",:@".contains(letter))
    };

    text.chars().all(is_safe)
        && (text.starts_with(|first: char| first.is_ascii_alphanumeric())
            || (text.starts_with("--") && !text.starts_with("---")))
        && !text.ends_with(':')
        && old_boolean(text).is_none()
        && matches!(scalar::resolve(text), Value::String(_))
}

pub fn single_quoted(text: &str) -> Option<String> {
    (!text.contains(char::is_control)).then(|| format!("'{}'", text.replace('\'', "''")))
}

/// A value on one line.
pub fn inline(node: &Node, as_json: bool) -> String {
    match node.as_str() {
        Some(text) if !as_json && can_be_plain(text, true) => text.to_owned(),
        _ => json(node),
    }
}
