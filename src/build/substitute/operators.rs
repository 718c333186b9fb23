//! What each operator of `${...}` does to a value.

use regex::Regex;

use super::parse::{Operator, Side};

pub fn apply(operator: Operator, value: &str, arguments: &[String]) -> String {
    let first: &str = arguments.first().map_or("", String::as_str);
    let second: Option<&str> = arguments.get(1).map(String::as_str);
    let changed: Option<String> = match operator {
        Operator::Value | Operator::MixedCase => None,
        Operator::Default => value.is_empty().then(|| arguments.concat()),
        Operator::Length => Some(value.len().to_string()),
        Operator::Case { upper, all } => Some(change_case(value, upper, all)),
        Operator::Substring => substring(value, first, second),
        Operator::Strip { side: Side::Start, longest } => strip_start(value, first, longest),
        // Flux reverses the pattern too, so a character class does not work at the end.
        Operator::Strip { side: Side::End, longest } => {
            strip_start(&reversed(value), &reversed(first), longest).map(|rest| reversed(&rest))
        }
        Operator::Replace { all: true } => Some(value.replace(first, second.unwrap_or_default())),
        Operator::Replace { all: false } => Some(value.replacen(first, second.unwrap_or_default(), 1)),
        Operator::ReplaceAt(Side::Start) => {
            second.zip(value.strip_prefix(first)).map(|(new, rest)| [new, rest].concat())
        }
        Operator::ReplaceAt(Side::End) => second.zip(value.strip_suffix(first)).map(|(new, rest)| [rest, new].concat()),
    };
    changed.unwrap_or_else(|| value.to_owned())
}

fn reversed(text: &str) -> String {
    text.chars().rev().collect()
}

/// Go maps one character to one, so `ß` stays where Rust would write `SS`.
fn change_case(value: &str, upper: bool, all: bool) -> String {
    let change = |(index, character): (usize, char)| {
        let mapped: Vec<char> =
            if upper { character.to_uppercase().collect() } else { character.to_lowercase().collect() };
        match mapped[..] {
            [single] if all || index == 0 => single,
            _ => character,
        }
    };
    value.chars().enumerate().map(change).collect()
}

/// Counts bytes. Negative numbers count from the end.
fn substring(value: &str, position: &str, length: Option<&str>) -> Option<String> {
    let size = value.len() as i64;
    let position: i64 = position.parse().ok()?;
    let start: i64 = if position < 0 { size + position } else { position }.clamp(0, size);
    let end: i64 = match length.map(str::parse::<i64>).transpose().ok()? {
        None => size,
        Some(length) if length < 0 => size + length,
        Some(length) => start.saturating_add(length),
    };
    Some(String::from_utf8_lossy(&value.as_bytes()[start as usize..end.clamp(start, size) as usize]).into_owned())
}

/// Only a prefix that is not empty counts as a match.
fn strip_start(value: &str, glob: &str, longest: bool) -> Option<String> {
    let pattern: Regex = glob_pattern(glob)?;
    let mut ends = (1..=value.len()).filter(|end| value.get(..*end).is_some_and(|prefix| pattern.is_match(prefix)));
    let end: usize = if longest { ends.next_back() } else { ends.next() }?;
    Some(value[end..].to_owned())
}

/// None for a malformed glob, which matches nothing.
fn glob_pattern(glob: &str) -> Option<Regex> {
    let literal = |character: char| regex::escape(character.encode_utf8(&mut [0; 4]));
    let mut pattern = String::from("(?s)^");
    let mut characters = glob.chars();
    let mut in_class: bool = false;
    while let Some(character) = characters.next() {
        match (character, in_class) {
            ('\\', _) => pattern += &literal(characters.next()?),
            ('*', false) => pattern += ".*",
            ('?', false) => pattern += ".",
            ('[', false) | (']', true) => {
                in_class = !in_class;
                pattern.push(character);
            }
            ('^' | '-', true) => pattern.push(character),
            _ => pattern += &literal(character),
        }
    }
    Regex::new(&(pattern + "$")).ok()
}
