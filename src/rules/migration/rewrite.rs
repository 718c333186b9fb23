//! Turns a row of the migration table into operations on one occurrence of its field.

use crate::catalog::{FieldMigration, ListEnd, RewriteStep};
use crate::yaml::{Node, Operation, Path, Style};

/// The operations that migrate the field at `path` below `root`, or why a person has to.
pub fn operations(row: &FieldMigration, root: &Node, path: &Path) -> Result<Vec<Operation>, String> {
    let parent_path = path.parent();
    let (Some(parent), Some(field)) = (root.find(&parent_path), root.find(path)) else { return Ok(Vec::new()) };
    let mut operations: Vec<Operation> = Vec::new();
    let mut moved_parts: Vec<&str> = Vec::new();
    let mut is_consumed = false;
    let is_empty = field.is_null() || field.as_str() == Some("") || (field.is_sequence() && field.items().is_empty());
    for step in row.rewrite.iter().filter(|_| !is_empty) {
        let to = parent_path.keys(step.destination());
        let existing = parent.at(step.destination());
        match step {
            RewriteStep::Move { from: Some(part), .. } if field.at(part).is_null() => {}
            RewriteStep::Move { from: Some(part), .. } => {
                moved_parts.push(part);
                operations.push(Operation::Move { from: path.keys(part), to });
            }
            RewriteStep::Move { from: None, .. } => {
                is_consumed = true;
                operations.push(Operation::Move { from: path.clone(), to });
            }
            RewriteStep::Set { when: Some(_), .. } if field.is_unknown() => {
                return Err("its value is decided later".to_owned());
            }
            RewriteStep::Set { value, when, .. } => {
                if existing.is_null() && when.as_ref().is_none_or(|when| when.same_data(field)) {
                    operations.push(Operation::Set { path: to, value: value.clone() });
                }
            }
            _ if !existing.is_null() && !existing.is_sequence() => {
                return Err(format!("`{}` is not a list", step.destination()));
            }
            RewriteStep::Prepend { .. } => {
                is_consumed = true;
                operations.push(Operation::Move { from: path.clone(), to: to.index(0) });
            }
            RewriteStep::Patches { place: end, .. } => {
                is_consumed = true;
                operations.extend(patches_as_strings(field, path, *end)?);
                operations.push(Operation::Merge { from: path.clone(), to, in_front: *end == ListEnd::First });
            }
        }
    }
    let is_moved = |key: &str| moved_parts.iter().any(|part| part.split('.').next() == Some(key));
    if let Some(left) =
        field.entries().iter().find(|entry| !moved_parts.is_empty() && !is_moved(&entry.key) && !entry.value.is_null())
    {
        return Err(format!("`{}` has no counterpart", left.key));
    }
    operations.extend((!is_consumed).then(|| Operation::Remove { path: path.clone() }));
    Ok(operations)
}

/// Strategic-merge patches go first in `patches`, and JSON patches last.
fn patches_as_strings(list: &Node, path: &Path, end: ListEnd) -> Result<Vec<Operation>, String> {
    if !list.is_sequence() {
        return Err("it is not a list".to_owned());
    }
    let items = list.items().iter().enumerate().filter_map(|(index, item)| match end {
        _ if ends_in_line_end(if end == ListEnd::First { item } else { item.at("patch") }) => Some(Err(format!(
            "kustomize trims a patch, so the block scalar that ends item {} would lose its line end; move another key after it",
            index + 1
        ))),
        ListEnd::First if item.is_mapping() => {
            Some(Ok(Operation::Embed { path: path.index(index), under: Some("patch") }))
        }
        ListEnd::Last if item.at("patch").is_sequence() => {
            Some(Ok(Operation::Embed { path: path.index(index).key("patch"), under: None }))
        }
        ListEnd::Last if item.at("patch").as_str().is_some() => None,
        _ => Some(Err(format!("its item {} is not a patch", index + 1))),
    });
    items.collect()
}

/// Whether the last value in a collection is a block scalar that keeps its line end.
fn ends_in_line_end(collection: &Node) -> bool {
    collection.entries().last().map(|entry| &entry.value).or(collection.items().last()).is_some_and(|last| {
        let is_block_scalar = matches!(last.style(), Style::Literal | Style::Folded);
        (is_block_scalar && last.as_str().is_some_and(|text| text.ends_with('\n'))) || ends_in_line_end(last)
    })
}
