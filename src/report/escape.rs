//! Keeps users' text from acting on a terminal or on a CI runner that reads the log.

use std::io::{self, BufWriter, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};

const JSON_BUFFER_BYTES: usize = 64 << 10;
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
pub fn write_json(out: &mut dyn Write, document: &impl Serialize) -> io::Result<()> {
    serialize(&mut BufWriter::with_capacity(JSON_BUFFER_BYTES, out), document)
}

pub fn json(document: &impl Serialize) -> String {
    let mut bytes: Vec<u8> = Vec::new();
    serialize(&mut bytes, document).expect("a report has only string keys");
    String::from_utf8(bytes).expect("JSON is UTF-8")
}

fn serialize(out: &mut impl Write, document: &impl Serialize) -> io::Result<()> {
    document.serialize(&mut Serializer::with_formatter(&mut *out, Escaping(PrettyFormatter::new())))?;
    out.write_all(b"\n")?;
    out.flush()
}

struct Escaping(PrettyFormatter<'static>);

macro_rules! layout_as_pretty {
    ($($method:ident($($first:ident)?)),*) => {$(
        fn $method<W: ?Sized + Write>(&mut self, out: &mut W $(, $first: bool)?) -> io::Result<()> {
            self.0.$method(out $(, $first)?)
        }
    )*};
}

impl Formatter for Escaping {
    layout_as_pretty!(begin_array(), end_array(), begin_array_value(first), end_array_value());
    layout_as_pretty!(begin_object(), end_object(), begin_object_key(first), begin_object_value(), end_object_value());

    /// Serde has already escaped what is below a space.
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        let is_suspect = |byte: u8| byte == b'[' || byte >= 0x7f;
        // Without an early exit the loop is vectorised.
        if !text.bytes().fold(false, |found, byte| found | is_suspect(byte)) {
            return out.write_all(text.as_bytes());
        }
        let mut done: usize = 0;
        let suspects = text.char_indices().filter(|(at, _)| is_suspect(text.as_bytes()[*at]));
        for (at, letter) in suspects {
            if is_hostile(letter) || (letter == '[' && text[..at].ends_with("##")) {
                write!(out, "{}\\u{:04x}", &text[done..at], letter as u32)?;
                done = at + letter.len_utf8();
            }
        }
        out.write_all(&text.as_bytes()[done..])
    }
}
