//! Applies operations to a document's text, changing only the bytes that they concern.
//!
//! Each step works on a fresh parse. The result must parse to what the same operations make of the data, and keep
//! every comment; otherwise it is refused.

mod emit;
mod fragment;
mod insert;
mod layout;
mod remove;
mod string;

use std::ops::Range;

use super::document::{parse_manifests, verbatim_content};
use super::{Node, Operation, Path, Step, Style, comments, template};
use layout::Source;

/// Replaces a byte range.
type Splice = (Range<usize>, String);

/// `text` is one document, and `root` its tree, wherever that was parsed.
pub fn splice(text: &str, root: &Node, operations: &[&Operation]) -> Result<String, &'static str> {
    const MISFIT: &str = "its layout is one that cannot be edited safely";
    let mut expected = root.clone();
    let padding = if text.ends_with('\n') { "" } else { layout::line_end_of(text) };
    let mut edited = format!("{text}{padding}");
    for operation in operations {
        operation.apply(&mut expected).ok_or("two changes collide")?;
        edited = apply(&edited, 0, operation).ok_or(MISFIT)?;
    }
    edited.truncate(edited.strip_suffix(padding).map_or(edited.len(), str::len));
    let documents = parse_manifests(&edited);
    if !matches!(&documents[..], [document] if document.root.as_ref().is_ok_and(|root| root.same_data(&expected))) {
        return Err("the edited text would not mean what the change intends, as happens where an anchor is shared");
    }
    let only_sets = operations
        .iter()
        .all(|operation| matches!(operation, Operation::Set { path, .. } if root.find(path).is_some()));
    if !only_sets && loses_comment(text, &edited, documents[0].templated) {
        return Err("a comment would be lost");
    }
    Ok(edited)
}

fn loses_comment(before: &str, after: &str, templated: bool) -> bool {
    let masked = templated.then(|| template::mask(before)).flatten();
    let mut ranges = comments(masked.as_deref().unwrap_or(before)).into_iter();
    ranges.any(|range| {
        before
            .get(range)
            .map(str::trim_end)
            .is_some_and(|comment| after.matches(comment).count() < before.matches(comment).count())
    })
}

fn spliced(text: &str, mut splices: Vec<Splice>) -> Option<String> {
    splices.sort_by_key(|(range, _)| (range.start, range.end));
    let mut result = String::with_capacity(text.len());
    let mut done: usize = 0;
    for (range, replacement) in splices {
        result += text.get(done..range.start)?;
        result += &replacement;
        done = range.end;
    }
    Some(result + text.get(done..)?)
}

/// Parses `text` and lets `edit` say what to replace in its `document`.
fn step(text: &str, document: usize, edit: impl FnOnce(&Source<'_>) -> Option<Vec<Splice>>) -> Option<String> {
    let documents = parse_manifests(text);
    let document = documents.get(document)?;
    spliced(text, edit(&Source { text, root: document.root.as_ref().ok()?, templated: document.templated })?)
}

fn apply(text: &str, document: usize, operation: &Operation) -> Option<String> {
    // Where the operation has a second half, the first says what it is.
    let mut removal: Option<(&Path, bool)> = None;
    let text = step(text, document, |source| {
        let path = operation.path();
        if let Some(depth) = encoded_string_on(source, path) {
            let (string, Step::Embedded(inner)) = (source.root.find(&path[..depth])?, &path[depth]) else {
                return None;
            };
            return Some(vec![string::replace(
                source,
                string,
                &apply(string.as_str()?, *inner, &operation.below(depth + 1))?,
            )?]);
        }
        match operation {
            Operation::Set { path, value } => insert::set(source, path, value),
            // A definition that two aliases share may be gone already.
            Operation::Remove { path } if source.root.find(path).is_none() => Some(Vec::new()),
            Operation::Remove { path } => remove::remove(source, path, true),
            Operation::Embed { path, under } => string::embed(source, path, *under),
            Operation::Merge { from, to, .. } if source.root.find(to).is_none() => {
                insert::rename(source, from, to.last()?.as_key()?)
            }
            Operation::Move { from, to } | Operation::Merge { from, to, .. } => {
                let (splices, comments_moved) = match operation {
                    Operation::Merge { in_front, .. } => insert::merge(source, from, to, *in_front)?,
                    _ => insert::copy(source, from, to)?,
                };
                removal = Some((from, comments_moved));
                Some(splices)
            }
        }
    })?;
    match removal {
        Some((path, comments_moved)) => step(&text, document, |source| remove::remove(source, path, !comments_moved)),
        None => Some(text),
    }
}

/// The depth of the first string on the path whose content is escaped or folded, and so must be edited as a value.
fn encoded_string_on(source: &Source<'_>, path: &Path) -> Option<usize> {
    let is_encoded = |string: &Node| string.style == Style::Alias || verbatim_content(string, source.text, 0).is_none();
    (0..path.len()).find(|depth| {
        matches!(path[*depth], Step::Embedded(_)) && source.root.find(&path[..*depth]).is_some_and(is_encoded)
    })
}
