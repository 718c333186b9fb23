//! The escapes that keep users' text from becoming Markdown.

use super::escape::{printable, printable_lines};

/// Text in which nothing is markup, HTML, a link or a mention.
pub fn literal(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in printable(text).chars() {
        match letter {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            // No escape stops a mention, but a space without width does.
            '@' => escaped += "@&#8203;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' => escaped.extend(['\\', letter]),
            _ => escaped.push(letter),
        }
    }
    escaped.replace("://", r"\://").replace("www.", r"www\.")
}

/// A code span, also for a table cell. What a span cannot hold safely is escaped instead.
pub fn code(text: &str) -> String {
    let is_awkward = text.trim().is_empty() || text.contains(['`', '|', '<']);
    if is_awkward { literal(text) } else { format!("`{}`", printable(text)) }
}

/// A sentence of ours with users' text in it. Only its code spans stay markup.
pub fn text(sentence: &str) -> String {
    let parts: Vec<&str> = sentence.split('`').collect();
    // Spans that touch would run together.
    if parts.len().is_multiple_of(2) || sentence.contains("``") {
        return literal(sentence);
    }
    parts.iter().enumerate().map(|(index, part)| if index % 2 == 1 { code(part) } else { literal(part) }).collect()
}

/// A code block with a fence that its content cannot close.
pub fn fenced(language: &str, content: &str) -> String {
    let longest_run: usize = content.split(|letter| letter != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n", printable_lines(content))
}
