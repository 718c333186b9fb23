//! Applies edits to one file, document by document.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::finding::{Change, Edit};
use crate::inventory::SourceFile;
use crate::yaml::{self, Operation, Span};

/// The edits within one document, or one edit outside any, each with the index of its group.
#[derive(Default)]
struct Part<'e> {
    texts: Vec<(usize, Span, &'e str)>,
    operations: Vec<(usize, &'e Operation)>,
}

/// For each group that failed, its index and the reason.
type Failures = Vec<(usize, &'static str)>;

/// In the order of the text. Each changes something.
pub type Replacements = Arc<[(Span, String)]>;

/// The part of `text` at `within`, which holds all the replacements.
pub fn replaced(text: &str, within: Range<usize>, replacements: &[(Span, impl AsRef<str>)]) -> String {
    let mut result = String::with_capacity(within.len());
    let mut done: usize = within.start;
    for (span, replacement) in replacements {
        result.extend([&text[done..span.range().start], replacement.as_ref()]);
        done = span.range().end;
    }
    result + &text[done..within.end]
}

/// One finding's edits as the least replacements of the file's text.
pub fn splices(file: &SourceFile, edits: &[&Edit]) -> Option<Vec<(Span, String)>> {
    match in_one_item(file, edits) {
        Some((span, new)) => Some(narrowed(file, span, &new).into_iter().collect()),
        None => Some(replacements(file, &[edits.to_vec()]).ok()?.to_vec()),
    }
}

/// The part of a replacement that differs from what is there, if any.
fn narrowed(file: &SourceFile, span: Span, new: &str) -> Option<(Span, String)> {
    let old: &str = Some(&file.text[span.range()]).filter(|old| *old != new)?;
    let same = |(a, b): &(u8, u8)| a == b;
    let head: usize = old.floor_char_boundary(old.bytes().zip(new.bytes()).take_while(same).count());
    let same_at_end: usize = old[head..].bytes().rev().zip(new[head..].bytes().rev()).take_while(same).count();
    let tail: usize = old.len() - old.ceil_char_boundary(old.len() - same_at_end);
    Some((Span::new(span.range().start + head..span.range().end - tail), new[head..new.len() - tail].to_owned()))
}

fn in_one_item(file: &SourceFile, edits: &[&Edit]) -> Option<(Span, String)> {
    let Change::Node { document: first, .. } = &edits.first()?.change else { return None };
    let operations = edits.iter().map(|edit| match &edit.change {
        Change::Node { document, operation } if document == first => Some(operation),
        _ => None,
    });
    let operations: Vec<&Operation> = operations.collect::<Option<_>>()?;
    yaml::splice_item(&file.text, file.documents()[*first].root.as_ref().ok()?, &operations)
}

/// Each group holds one finding's edits, in the order in which they must be made.
pub fn replacements(file: &SourceFile, groups: &[Vec<&Edit>]) -> Result<Replacements, Failures> {
    let documents = file.documents();
    let mut parts: BTreeMap<Span, (Option<usize>, Part<'_>)> = BTreeMap::new();
    for group in in_safe_order(groups) {
        for edit in &groups[group] {
            match &edit.change {
                Change::Node { document, operation } => {
                    parts
                        .entry(documents[*document].span)
                        .or_insert((Some(*document), Part::default()))
                        .1
                        .operations
                        .push((group, operation));
                }
                Change::Text { span, replacement } => {
                    let index = file.document_index(span.start);
                    let around = documents.get(index).filter(|document| document.span.contains(*span));
                    let part = parts
                        .entry(around.map_or(*span, |document| document.span))
                        .or_insert((around.map(|_| index), Part::default()));
                    part.1.texts.push((group, *span, replacement));
                }
            }
        }
    }
    let mut replacements: Vec<(Span, String)> = Vec::new();
    let mut failures: Failures = Vec::new();
    for (span, (document, part)) in parts {
        if let ([], [(_, operation)], Some(index)) = (&part.texts[..], &part.operations[..], document)
            && let Some((own, word)) = yaml::swapped_word(&file.text, &documents[index], operation)
        {
            replacements.extend(narrowed(file, own, word));
            continue;
        }
        match edit_part(file, span, document, &part) {
            Ok(text) => replacements.extend(narrowed(file, span, &text)),
            Err(reason) => {
                let groups =
                    part.texts.iter().map(|(group, ..)| *group).chain(part.operations.iter().map(|(group, _)| *group));
                failures.extend(groups.map(|group| (group, reason)));
            }
        }
    }
    if failures.is_empty() { Ok(replacements.into()) } else { Err(failures) }
}

/// Paths name the document as it was, so values are set first, and then inner and later nodes move before others.
fn in_safe_order(groups: &[Vec<&Edit>]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..groups.len()).collect();
    order.sort_by_key(|group| {
        let moved = groups[*group].iter().filter_map(|edit| match &edit.change {
            Change::Node { operation, .. } if !matches!(operation, Operation::Set { .. }) => Some(operation.path()),
            _ => None,
        });
        moved.map(|path| (path.len(), path)).min().map(Reverse)
    });
    order
}

fn edit_part(file: &SourceFile, span: Span, document: Option<usize>, part: &Part<'_>) -> Result<String, &'static str> {
    let mut texts: Vec<(Span, &str)> = part.texts.iter().map(|(_, span, replacement)| (*span, *replacement)).collect();
    texts.sort_unstable();
    texts.dedup();
    if texts.windows(2).any(|pair| pair[0].0.end > pair[1].0.start) {
        return Err("two changes collide");
    }
    let text: String = replaced(&file.text, span.range(), &texts);
    let Some(Ok(root)) = document.map(|index| &file.documents()[index].root) else { return Ok(text) };
    let operations: Vec<&Operation> = part.operations.iter().map(|(_, operation)| *operation).collect();
    if texts.is_empty() {
        return yaml::splice(&text, root, &operations);
    }
    let reparsed = yaml::parse_manifests(&text);
    let root =
        reparsed.first().and_then(|document| document.root.as_ref().ok()).ok_or("the edited text would not parse")?;
    yaml::splice(&text, root, &operations)
}
