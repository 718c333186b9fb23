//! Changes to a document, named by path, and what each means for the data.

use super::node::{Embedded, Entry, Node, Value};
use super::path::{Path, Step};

#[derive(Clone, Debug)]
pub enum Operation {
    /// Replaces the value at `path`, or adds it together with any missing parents.
    Set { path: Path, value: Node },
    /// Removes a mapping's entry or a sequence's item.
    Remove { path: Path },
    /// Moves a value with its comments. A `to` that ends in index 0 puts it first in that list.
    Move { from: Path, to: Path },
    /// Moves the items of one list into another beside it, which is created if need be.
    Merge { from: Path, to: Path, in_front: bool },
    /// Turns a value into a string that holds its YAML, optionally as the only entry `under` a key.
    Embed { path: Path, under: Option<&'static str> },
}

impl Operation {
    /// The node that it starts from.
    pub fn path(&self) -> &Path {
        match self {
            Self::Set { path, .. } | Self::Remove { path } | Self::Embed { path, .. } => path,
            Self::Move { from, .. } | Self::Merge { from, .. } => from,
        }
    }

    /// The same operation, seen from the node that the first `steps` lead to.
    pub(super) fn below(&self, steps: usize) -> Self {
        let mut inner = self.clone();
        let paths: Vec<&mut Path> = match &mut inner {
            Self::Set { path, .. } | Self::Remove { path } | Self::Embed { path, .. } => vec![path],
            Self::Move { from, to } | Self::Merge { from, to, .. } => vec![from, to],
        };
        paths.into_iter().for_each(|path| drop(path.0.drain(..steps.min(path.len()))));
        inner
    }

    /// Applies it to the data alone. None if the path does not fit.
    pub fn apply(&self, root: &mut Node) -> Option<()> {
        match self {
            Self::Set { path, value } => *slot(root, path)? = value.clone(),
            Self::Remove { path } => drop(take(root, path)?),
            Self::Move { from, to } => {
                let value = take(root, from)?;
                match to.split_last()? {
                    (Step::Index(_), list) => items(slot(root, list)?)?.insert(0, value),
                    _ => *slot(root, to)? = value,
                }
            }
            Self::Merge { from, to, in_front } => {
                let moved = std::mem::take(items(&mut take(root, from)?)?);
                let list = items(slot(root, to)?)?;
                let at = if *in_front { 0 } else { list.len() };
                list.splice(at..at, moved);
            }
            Self::Embed { path, under } => {
                let node = slot(root, path)?;
                let roots = vec![std::mem::take(node)];
                let text = Node::new(Value::Embedded(Box::new(Embedded { text: Default::default(), roots })));
                *node = match under {
                    Some(key) => Node::mapping([(*key, text)]),
                    None => text,
                };
            }
        }
        Some(())
    }
}

/// The node at `path`, created as null where mappings lack it.
fn slot<'n>(root: &'n mut Node, path: &[Step]) -> Option<&'n mut Node> {
    path.iter().try_fold(root, |node, step| {
        if node.is_null() && step.as_key().is_some() {
            node.value = Value::Mapping(Vec::new());
        }
        match (&mut node.value, step) {
            (Value::Mapping(entries), Step::Key(key)) => {
                let position = entries.iter().position(|entry| entry.key == key).unwrap_or(entries.len());
                if position == entries.len() {
                    entries.push(Entry::new(key, Node::default()));
                }
                Some(&mut entries[position].value)
            }
            (Value::Sequence(items), Step::Index(index)) => items.get_mut(*index),
            (Value::Embedded(embedded), Step::Embedded(index)) => embedded.roots.get_mut(*index),
            _ => None,
        }
    })
}

fn items(node: &mut Node) -> Option<&mut Vec<Node>> {
    if node.is_null() {
        node.value = Value::Sequence(Vec::new());
    }
    match &mut node.value {
        Value::Sequence(items) => Some(items),
        _ => None,
    }
}

fn take(root: &mut Node, path: &[Step]) -> Option<Node> {
    let (last, parents) = path.split_last()?;
    match (&mut slot(root, parents)?.value, last) {
        (Value::Mapping(entries), Step::Key(key)) => {
            Some(entries.remove(entries.iter().position(|entry| entry.key == key)?).value)
        }
        (Value::Sequence(items), Step::Index(index)) if *index < items.len() => Some(items.remove(*index)),
        _ => None,
    }
}
