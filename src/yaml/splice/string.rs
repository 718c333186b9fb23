//! Changes a string in the style that it is written in, and turns values into strings.

use super::layout::Source;
use super::{Splice, emit};
use crate::yaml::{Node, Path, Style};

pub fn replace(source: &Source<'_>, old: &Node, new: &str) -> Option<Splice> {
    let range = old.span().range();
    let written = &source.text[range.clone()];
    if let Some(splice) = replace_word(written, old.as_str()?, new).filter(|_| old.style() != Style::Alias) {
        return Some((range.start + splice.0.start..range.start + splice.0.end, splice.1));
    }
    let quoted = || emit::json(&Node::string(new));
    let text = match old.style() {
        Style::Literal => {
            let (header, content) = written.split_once('\n')?;
            let column =
                content.lines().find(|line| !line.trim().is_empty())?.bytes().take_while(|byte| *byte == b' ').count();
            let lines: Vec<String> = new.trim_end_matches('\n').split('\n').map(str::to_owned).collect();
            format!("{header}\n{}", source.indented(&lines, column).trim_end_matches(['\r', '\n']))
        }
        Style::SingleQuoted => emit::single_quoted(new).unwrap_or_else(quoted),
        Style::Plain | Style::Alias if emit::can_be_plain(new, !written.contains(',')) => new.to_owned(),
        _ => quoted(),
    };
    Some((range, text))
}

/// Where the two values differ in one word that needs no escape, replaces just that word in the source.
fn replace_word(written: &str, old: &str, new: &str) -> Option<Splice> {
    let is_word = |letter: char| letter.is_ascii_alphanumeric();
    let common = old
        .char_indices()
        .zip(new.chars())
        .find(|((_, a), b)| a != b)
        .map_or(old.len().min(new.len()), |((at, _), _)| at);
    let start = old.get(..common)?.trim_end_matches(is_word).len();
    let word_of = |text: &'_ str| text[start..].find(|letter| !is_word(letter)).unwrap_or(text.len() - start);
    let (old_word, new_word) = (&old[start..start + word_of(old)], &new[start..start + word_of(new)]);
    let is_only_change = old[start + old_word.len()..] == new[start + new_word.len()..];
    if !is_only_change || !old_word.starts_with(char::is_alphabetic) || !new_word.starts_with(char::is_alphabetic) {
        return None;
    }
    let (at, _) = written.match_indices(old_word).nth(old[..start].matches(old_word).count())?;
    (written.matches(old_word).count() == old.matches(old_word).count())
        .then(|| (at..at + old_word.len(), new_word.to_owned()))
}

/// A block value keeps its lines, comments included. Any other becomes JSON, which is how kustomize reads a
/// patch that starts with a bracket.
pub fn embed(source: &Source<'_>, path: &Path, under: Option<&str>) -> Option<Vec<Splice>> {
    let parent = source.parent(path)?;
    let node = source.root.find(path)?;
    let range = node.span().range();
    if node.style() != Style::Block {
        let as_json = source.is_json(parent);
        let json = emit::json(node);
        let string =
            emit::single_quoted(&json).filter(|_| !as_json).unwrap_or_else(|| emit::json(&Node::string(&json)));
        let text = match under.map(|key| emit::inline(&Node::string(key), as_json)) {
            Some(key) if parent.style() == Style::Flow => format!("{{{key}: {string}}}"),
            Some(key) => format!("{key}: {string}"),
            None => string,
        };
        return Some(vec![(range, text)]);
    }
    let (step, _) = source.indentation();
    let end = source.next_line(range.end);
    if let Some(key) = under {
        let column = source.column(range.start);
        let mut lines = vec![source.text[range.start..source.line_end(range.start)].to_owned()];
        lines.extend(source.dedented(source.next_line(range.start)..end, column));
        return Some(vec![(
            range.start..end,
            format!("{key}: |{}{}", source.newline(), source.indented(&lines, column + step)),
        )]);
    }
    let entry = parent.entry(path.last()?.as_key()?)?;
    let colon = source.after_colon(entry)?;
    let (key_column, dash) = (source.column(entry.key_span.start as usize), source.dash(node.items().first()?)?);
    // The first line sets a block scalar's indentation, so comments above the first item may not stand further in.
    let mut lines =
        source.dedented(source.next_line(colon)..source.line_start(dash).max(source.next_line(colon)), usize::MAX);
    lines.extend(source.dedented(source.line_start(dash)..end, source.column(dash)));
    let column = if source.column(dash) > key_column { source.column(dash) } else { key_column + step };
    Some(vec![(colon..colon, " |".to_owned()), (source.next_line(colon)..end, source.indented(&lines, column))])
}
