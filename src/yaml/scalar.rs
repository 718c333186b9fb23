//! The type of an unquoted scalar, as kustomize reads it.

use serde_json::Number;

use super::node::Value;

pub fn resolve(text: &str) -> Value {
    unless_string(text).unwrap_or_else(|| Value::String(text.into()))
}

/// `yes` and `on` stay strings, a leading zero is octal, and `_` may separate digits.
pub fn unless_string(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "true" | "True" | "TRUE" => Some(Value::Bool(true)),
        "false" | "False" | "FALSE" => Some(Value::Bool(false)),
        _ => number(text).map(Value::Number),
    }
}

fn number(text: &str) -> Option<Number> {
    let can_be_in_number = |byte: u8| byte.is_ascii_hexdigit() || b"+-._xXoO".contains(&byte);
    if !matches!(text.as_bytes().first(), Some(b'0'..=b'9' | b'-' | b'+' | b'.')) || !text.bytes().all(can_be_in_number)
    {
        return None;
    }
    let digits = text.replace('_', "");
    if let Some(integer) = integer(&digits) {
        return Some(integer.into());
    }
    let is_decimal = digits.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
    let float: f64 = digits.parse().ok().filter(|_| is_decimal)?;
    if float.fract() == 0.0 && float.abs() < 1e15 {
        return Some((float as i64).into());
    }
    Number::from_f64(float)
}

fn integer(digits: &str) -> Option<i64> {
    let unsigned = digits.strip_prefix(['-', '+']).unwrap_or(digits);
    let (radix, body): (u32, &str) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, &unsigned[1..]),
        _ => (10, unsigned),
    };
    if body.starts_with(['-', '+']) {
        return None;
    }
    let magnitude = i64::from_str_radix(body, radix).ok()?;
    Some(if digits.starts_with('-') { -magnitude } else { magnitude })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::Node;

    #[test]
    fn types_follow_kustomize() {
        let cases: [(&str, &str); 14] = [
            ("yes", "\"yes\""),
            ("off", "\"off\""),
            ("0644", "420"),
            ("0o644", "420"),
            ("0x1F", "31"),
            ("1_000", "1000"),
            ("089", "89"),
            ("1.10", "1.1"),
            ("1e3", "1000"),
            ("12:30", "\"12:30\""),
            ("1.2.3", "\"1.2.3\""),
            ("-inf", "\"-inf\""),
            ("--1", "\"--1\""),
            ("~", "null"),
        ];
        for (text, json) in cases {
            assert_eq!(serde_json::to_string(&Node::new(resolve(text))).unwrap(), json, "{text}");
        }
    }
}
