//! Masks template actions with filler of the same length, so that a template parses and keeps its offsets.

use std::ops::Range;

/// Go templates, Jinja, Terraform's directives, and the Flux Operator's ResourceSet templates.
const DELIMITERS: [(&str, &str); 5] = [("{{", "}}"), ("{%", "%}"), ("{#", "#}"), ("<< ", ">>"), ("%{", "}")];

/// The byte ranges of the template actions in `text`.
pub fn actions(text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    let mut unclosed: [bool; DELIMITERS.len()] = [false; DELIMITERS.len()];
    for start in memchr::memchr3_iter(b'{', b'<', b'%', text.as_bytes()) {
        let rest = &text[start..];
        let Some(kind) = DELIMITERS.iter().position(|(open, _)| rest.starts_with(open)) else { continue };
        // Log formats have `%{name}` too.
        if rest.starts_with("%{") && !is_directive(rest) {
            continue;
        }
        if unclosed[kind] || found.last().is_some_and(|last| start < last.end) {
            continue;
        }
        match action_length(rest, DELIMITERS[kind].1) {
            Some(length) => found.push(start..start + length),
            None => unclosed[kind] = true,
        }
    }
    found
}

pub fn is_directive(text: &str) -> bool {
    let body: &str = text.strip_prefix("%{").unwrap_or_default().trim_start_matches(['~', ' ']);
    ["if ", "for ", "else", "endif", "endfor"].iter().any(|word| body.starts_with(word))
}

fn action_length(action: &str, close: &str) -> Option<usize> {
    // A Go comment may hold `}}`.
    let is_comment = action[2..].trim_start_matches(['-', ' ']).starts_with("/*");
    let body_end = if is_comment { action.find("*/")? } else { 2 };
    Some(body_end + action[body_end..].find(close)? + close.len())
}

/// Whether an action steers the template and prints nothing.
fn is_control(action: &str) -> bool {
    const KEYWORDS: [&str; 7] = ["if", "else", "end", "range", "with", "define", "block"];
    let body = action[2..].trim_start_matches(['-', ' ', '\t', '\r', '\n']);
    let word = body.split(|letter: char| !letter.is_ascii_alphabetic()).next().unwrap_or_default();
    ["{%", "{#", "%{"].iter().any(|open| action.starts_with(open)) || body.starts_with("/*") || KEYWORDS.contains(&word)
}

/// Actions on lines of their own become blanks; those that print part of a value become letters.
pub fn mask(text: &str) -> Option<String> {
    let actions = actions(text);
    if actions.is_empty() {
        return None;
    }
    let mut masked: Vec<u8> = text.as_bytes().to_vec();
    for action in &actions {
        masked[action.clone()].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    }
    // Actions are visited in order, so each line is measured once, however many it holds.
    let mut line: Range<usize> = 0..0;
    let mut line_is_blank = true;
    for action in &actions {
        if action.start >= line.end {
            let start = memchr::memrchr(b'\n', &masked[..action.start]).map_or(0, |at| at + 1);
            let end = memchr::memchr(b'\n', &masked[action.start..]).map_or(masked.len(), |at| action.start + at);
            line = start..end;
            line_is_blank = masked[line.clone()].trim_ascii().is_empty();
        }
        let source = &text[action.clone()];
        // `nindent` starts a new line, where the value's children may follow.
        if !line_is_blank && !is_control(source) && !source.contains("nindent") {
            masked[action.start..action.end.min(line.end)].fill(b'x');
        }
    }
    String::from_utf8(masked).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masking_keeps_offsets_and_lines() {
        let text = "{{- if .é }}\nname: {{ .Name }}-x\n{{/* a }}\nb */}}\nlabels: {{ toYaml . | nindent 2 }}\n";
        let masked = mask(text).unwrap();
        let lines: Vec<&str> = masked.lines().map(str::trim_end).collect();
        assert_eq!(lines, ["", "name: xxxxxxxxxxx-x", "", "", "labels:"]);
        assert_eq!(masked.len(), text.len());
    }

    #[test]
    fn text_without_a_closed_action_is_no_template() {
        assert_eq!(mask("a: {{ b\n<<: *c\n"), None);
    }
}
