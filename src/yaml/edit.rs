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
                    (Step::Index(_), list) => edit_list(slot(root, list)?, |items| items.insert(0, value))?,
                    _ => *slot(root, to)? = value,
                }
            }
            Self::Merge { from, to, in_front } => {
                let moved: Vec<Node> = edit_list(&mut take(root, from)?, std::mem::take)?;
                edit_list(slot(root, to)?, |list| {
                    let at: usize = if *in_front { 0 } else { list.len() };
                    list.splice(at..at, moved);
                })?;
            }
            Self::Embed { path, under } => {
                let node = slot(root, path)?;
                let roots = Box::new([std::mem::take(node)]);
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
            node.value = Value::Mapping(Box::default());
        }
        if let Some(key) = step.as_key().filter(|key| node.get(key).is_none()) {
            node.edit_entries(|entries| entries.push(Entry::new(key, Node::default())));
        }
        match (&mut node.value, step) {
            (Value::Mapping(entries), Step::Key(key)) => {
                entries.iter_mut().find(|entry| entry.key == key.as_str()).map(|entry| &mut entry.value)
            }
            (Value::Sequence(items), Step::Index(index)) => items.get_mut(*index),
            (Value::Embedded(embedded), Step::Embedded(index)) => embedded.roots.get_mut(*index),
            _ => None,
        }
    })
}

/// Null counts as an empty list.
fn edit_list<T>(node: &mut Node, edit: impl FnOnce(&mut Vec<Node>) -> T) -> Option<T> {
    if node.is_null() {
        node.value = Value::Sequence(Box::default());
    }
    node.edit_items(edit)
}

fn take(root: &mut Node, path: &[Step]) -> Option<Node> {
    let (last, parents) = path.split_last()?;
    let parent: &mut Node = slot(root, parents)?;
    match last {
        Step::Key(key) => {
            let position: usize = parent.entries().iter().position(|entry| entry.key == key.as_str())?;
            parent.edit_entries(|entries| entries.remove(position).value)
        }
        Step::Index(index) if *index < parent.items().len() => parent.edit_items(|items| items.remove(*index)),
        _ => None,
    }
}
