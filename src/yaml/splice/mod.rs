//! Applies operations to a document's text, changing only the bytes that they concern.
//!
//! Each round works on a fresh parse. The result must parse to what the same operations make of the data, and keep
//! every comment; otherwise it is refused.

mod emit;
mod fragment;
mod insert;
mod layout;
mod remove;
mod string;

use std::collections::HashMap;
use std::ops::Range;

use super::document::{Document, parse_manifests, verbatim_content};
use super::{Node, Operation, Path, Span, Step, Style, comments, template};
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
    }
    for round in rounds(operations) {
        // Items that share an anchor are not apart after all.
        let in_turn = || round.iter().try_fold(edited.clone(), |text, operation| apply(&text, 0, &[operation]));
        edited = apply(&edited, 0, &round).or_else(in_turn).ok_or(MISFIT)?;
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

/// The span and the new text, if `operation` only puts one plain word for another, which needs no second parse.
/// `text` is the whole file, in which `document` has its spans.
pub fn swapped_word<'o>(text: &str, document: &Document, operation: &'o Operation) -> Option<(Span, &'o str)> {
    let Operation::Set { path, value } = operation else { return None };
    let root: &Node = document.root.as_ref().ok()?;
    let (old, new): (&Node, &str) = (root.find(path)?, value.as_str()?);
    // Only in `|` does a string's content stand in the file as it is.
    let mut strings =
        (0..path.len()).filter(|at| matches!(path[*at], Step::Embedded(_))).map(|at| root.find(&path[..at]));
    // One that bears on a node stands before it.
    let has_anchor_or_tag: bool = text.get(document.span.range().start..old.span().range().start)?.contains(['&', '!']);
    let is_simple: bool = !document.templated
        && !has_anchor_or_tag
        && strings.all(|string| string.is_some_and(|string| string.style() == Style::Literal))
        && old.style() == Style::Plain
        && old.as_str() == text.get(old.span().range())
        && [old.as_str()?, new].iter().all(|word| emit::can_be_plain(word, true));
    is_simple.then_some((old.span(), new))
}

/// As [`splice`] for operations inside one item of a `List`, at the cost of that item alone. `root` has spans in `text`.
pub fn splice_item(text: &str, root: &Node, operations: &[&Operation]) -> Option<(Span, String)> {
    let item: &[Step] =
        item_of(operations.first()?).filter(|item| matches!(item, [Step::Key(key), _] if key == "items"))?;
    let node: &Node = root.find(item).filter(|_| operations.iter().all(|it| item_of(it) == Some(item)))?;
    let (source, mut range) = (Source { text, root, templated: false }, node.span().range());
    let mut indent = String::new();
    if node.style() == Style::Block {
        (indent, range.end) = (" ".repeat(source.column(range.start)), source.next_line(range.end));
    }
    let inner: Vec<Operation> = operations.iter().map(|operation| operation.below(item.len())).collect();
    let edited: String = splice(&format!("{indent}{}", &text[range.clone()]), node, &Vec::from_iter(&inner)).ok()?;
    Some((Span::new(range), edited.strip_prefix(&indent)?.to_owned()))
}

/// The item of a list that an operation stays inside.
fn item_of(operation: &Operation) -> Option<&[Step]> {
    let path: &Path = operation.path();
    let item: &[Step] = &path[..=path.iter().position(|step| matches!(step, Step::Index(_)))?];
    let stays: bool = match operation {
        Operation::Move { to, .. } | Operation::Merge { to, .. } => to.starts_with(item),
        _ => true,
    };
    (stays && path.len() > item.len()).then_some(item)
}

/// Operations inside different items share a round, so that a long list is not parsed once for each item.
fn rounds<'o>(operations: &[&'o Operation]) -> Vec<Vec<&'o Operation>> {
    let mut rounds: Vec<Vec<&Operation>> = Vec::new();
    let (mut first, mut next): (usize, HashMap<&[Step], usize>) = Default::default();
    for operation in operations {
        let round: usize = match item_of(operation) {
            Some(item) => *next.entry(item).and_modify(|round| *round += 1).or_insert(first),
            None => {
                (first, next) = (rounds.len() + 1, HashMap::new());
                rounds.len()
            }
        };
        rounds.resize_with(rounds.len().max(round + 1), Vec::new);
        rounds[round].push(operation);
    }
    rounds
}

fn loses_comment(before: &str, after: &str, templated: bool) -> bool {
    let counts = |text: &'_ str| {
        let masked = templated.then(|| template::mask(text)).flatten();
        let mut counts: HashMap<String, usize> = HashMap::new();
        let found = comments(masked.as_deref().unwrap_or(text)).into_iter().filter_map(|range| text.get(range));
        found.for_each(|comment| *counts.entry(comment.trim_end().to_owned()).or_default() += 1);
        counts
    };
    let kept: HashMap<String, usize> = counts(after);
    let mut fewer = counts(before).into_iter().filter(|(comment, count)| kept.get(comment).is_none_or(|it| it < count));
    // One that has moved into a string is no longer a comment, and is still there.
    fewer.any(|(comment, _)| after.matches(&comment).count() < before.matches(&comment).count())
}

fn spliced(text: &str, mut splices: Vec<Splice>) -> Option<String> {
    splices.sort_by_key(|(range, _)| (range.start, range.end));
    splices.dedup();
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

fn apply(text: &str, document: usize, operations: &[&Operation]) -> Option<String> {
    let mut removals: Vec<Removal<'_>> = Vec::new();
    let text = step(text, document, |source| {
        let splices = operations.iter().map(|operation| first_half(source, operation, &mut removals));
        Some(splices.collect::<Option<Vec<Vec<Splice>>>>()?.concat())
    })?;
    if removals.is_empty() {
        return Some(text);
    }
    step(&text, document, |source| {
        let splices = removals.iter().map(|(path, comments_moved)| remove::remove(source, path, !comments_moved));
        Some(splices.collect::<Option<Vec<Vec<Splice>>>>()?.concat())
    })
}

/// What a move leaves to remove, and whether its comments have gone with it.
type Removal<'o> = (&'o Path, bool);

fn first_half<'o>(
    source: &Source<'_>,
    operation: &'o Operation,
    removals: &mut Vec<Removal<'o>>,
) -> Option<Vec<Splice>> {
    let path = operation.path();
    if let Some(depth) = encoded_string_on(source, path) {
        let (string, Step::Embedded(inner)) = (source.root.find(&path[..depth])?, &path[depth]) else {
            return None;
        };
        let edited: String = apply(string.as_str()?, *inner, &[&operation.below(depth + 1)])?;
        return Some(vec![string::replace(source, string, &edited)?]);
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
            removals.push((from, comments_moved));
            Some(splices)
        }
    }
}

/// The depth of the first string on the path whose content is escaped or folded, and so must be edited as a value.
fn encoded_string_on(source: &Source<'_>, path: &Path) -> Option<usize> {
    let is_encoded =
        |string: &Node| string.style() == Style::Alias || verbatim_content(string, source.text, 0).is_none();
    (0..path.len()).find(|depth| {
        matches!(path[*depth], Step::Embedded(_)) && source.root.find(&path[..*depth]).is_some_and(is_encoded)
    })
}
