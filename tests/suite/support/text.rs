//! Command lines, formats and encodings.

pub const FORMATS: [&str; 9] = ["text", "table", "json", "markdown", "sarif", "junit", "github", "gitlab", "html"];

pub fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

/// With a byte order mark.
pub fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}
