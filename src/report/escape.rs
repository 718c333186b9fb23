//! Keeps users' text from acting on a terminal or on a CI runner that reads the log.

use serde::Serialize;

const LONGEST_LINE: usize = 16_000;

/// Control and direction characters, and those that XML forbids.
fn is_hostile(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || matches!(letter, '\u{fffe}' | '\u{ffff}')
}

/// Users' text with its control and direction characters spelt out, so that it stays text on a terminal.
///
/// Past a length that no real name or message has, it is cut short.
pub fn printable(text: &str) -> String {
    let text = shortened(text, LONGEST_LINE);
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if is_hostile(letter) { shown.extend(letter.escape_default()) } else { shown.push(letter) }
    }
    shown
}

pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<String>>().join("\n")
}

/// At most about `limit` bytes of `text`.
pub fn shortened(text: &str, limit: usize) -> String {
    if text.len() <= limit { text.to_owned() } else { format!("{}...", &text[..text.floor_char_boundary(limit)]) }
}

/// GitHub's runner obeys a line that starts with `::`, and `##[` anywhere in a line.
pub fn without_log_commands(text: &str) -> String {
    let lines = text
        .split_inclusive('\n')
        .map(|line| if line.trim_start().starts_with("::") { line.replacen("::", r"\::", 1) } else { line.to_owned() });
    lines.collect::<String>().replace("##[", r"##\[")
}

/// Indented JSON in which the same characters and log commands are `\u` escapes, so a parser gets them back.
pub fn json(document: &impl Serialize) -> String {
    let mut text = serde_json::to_string_pretty(document).expect("a report has only string keys");
    text.push('\n');
    if text.is_ascii() && !text.contains('\x7f') && !text.contains("##[") {
        return text;
    }
    let mut escaped = String::new();
    let mut done: usize = 0;
    // Serde has escaped what is below a space, so the line ends that are left are the layout's.
    let suspects = text.bytes().enumerate().filter(|(_, byte)| matches!(byte, b'[' | 0x7f | 0xc0..));
    for (at, letter) in suspects.filter_map(|(at, _)| Some((at, text[at..].chars().next()?))) {
        if is_hostile(letter) || (letter == '[' && text[..at].ends_with("##")) {
            escaped += &format!("{}\\u{:04x}", &text[done..at], letter as u32);
            done = at + letter.len_utf8();
        }
    }
    escaped + &text[done..]
}
