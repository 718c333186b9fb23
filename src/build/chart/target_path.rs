//! `targetPath`, which Flux reads as Helm reads `--set`. A flag would show the value to every user of the machine.

use serde_json::{Value, json};

/// Helm's own limits.
const MAX_INDEX: usize = 65_536;
const MAX_DEPTH: usize = 30;

/// The parts between the separators that no backslash escapes. The escapes stay.
fn split(text: &str, separator: char) -> Vec<&str> {
    let mut is_escaped: bool = false;
    let ends = |letter: char| {
        let ends: bool = letter == separator && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        ends
    };
    text.split(ends).collect()
}

fn unescaped(text: &str) -> String {
    let mut letters = text.chars();
    std::iter::from_fn(|| letters.next().and_then(|it| if it == '\\' { letters.next() } else { Some(it) })).collect()
}

fn typed(text: &str) -> Value {
    let number: Option<i64> = text.parse().ok().filter(|_| text == "0" || !text.starts_with('0'));
    match text.to_lowercase().as_str() {
        "true" => json!(true),
        "false" => json!(false),
        "null" => Value::Null,
        _ => number.map_or_else(|| json!(text), |number| json!(number)),
    }
}

fn value_of(text: &str, is_literal: bool) -> Option<Value> {
    if is_literal {
        return Some(json!(text));
    }
    let is_quoted: bool = ['"', '\''].iter().any(|quote| text.starts_with(*quote) && text.ends_with(*quote));
    let text: &str = if is_quoted { text.trim_matches(['"', '\'']) } else { text };
    let scalar = |text: &str| if is_quoted { json!(unescaped(text)) } else { typed(&unescaped(text)) };
    match text.strip_prefix('{') {
        Some(list) => Some(split(list.strip_suffix('}')?, ',').into_iter().map(scalar).collect()),
        // After a comma, Helm expects another key.
        None => (split(text, ',').len() == 1).then(|| scalar(text)),
    }
}

fn slot<'v>(values: &'v mut Value, path: &str) -> Option<&'v mut Value> {
    let parts: Vec<&str> = Some(split(path, '.')).filter(|parts| parts.len() <= MAX_DEPTH)?;
    parts.into_iter().try_fold(values, |parent, part| {
        let pieces: Vec<&str> = Some(split(part, '[')).filter(|pieces| pieces.len() <= MAX_DEPTH)?;
        if parent.is_null() {
            *parent = json!({});
        }
        let field: &mut Value = parent.as_object_mut()?.entry(unescaped(pieces[0])).or_insert(Value::Null);
        pieces[1..].iter().try_fold(field, |list, index| {
            let index: usize = index.strip_suffix(']')?.parse().ok().filter(|index| *index <= MAX_INDEX)?;
            if list.is_null() {
                *list = json!([]);
            }
            let items: &mut Vec<Value> = list.as_array_mut()?;
            items.resize(items.len().max(index + 1), Value::Null);
            items.get_mut(index)
        })
    })
}

/// Whether Helm takes what follows a comma for a key, and fails because that has no value.
pub fn has_stray_comma(text: &str) -> bool {
    let is_list: bool = text.trim_start_matches(['"', '\'']).starts_with('{');
    !is_list
        && split(text, ',').get(1).is_some_and(|key| key.contains(char::is_alphanumeric) && !key.contains(['=', '[']))
}

/// False where Helm would refuse it, or read more than one setting from it.
pub fn set(values: &mut Value, path: &str, text: &str, is_literal: bool) -> bool {
    value_of(text, is_literal).zip(slot(values, path)).map(|(value, slot)| *slot = value).is_some()
}

/// Takes from the inline values what a target path below the top level overwrites.
pub fn remove_nested(inline: &mut Value, path: &str) {
    let keys: Vec<&str> = split(path, '.');
    let end: usize = keys.iter().position(|key| key.ends_with(']')).unwrap_or(keys.len() - 1);
    let name = |key: &str| unescaped(split(key, '[')[0]);
    let parent: Option<&mut Value> = keys[..end].iter().try_fold(inline, |parent, key| parent.get_mut(name(key)));
    if let Some(map) = parent.and_then(Value::as_object_mut).filter(|_| end > 0 || keys[0].ends_with(']')) {
        map.remove(&name(keys[end]));
    }
}
