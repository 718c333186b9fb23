//! Which changes must be made together.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::inventory::usage::Manifest;
use crate::inventory::{FileId, FileNode};

/// Names the findings that are fixed together or not at all, by the node or text that they are about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EditGroup {
    file: FileId,
    offset: u32,
}

impl EditGroup {
    pub fn of(file_node: &FileNode<'_>) -> Self {
        Self::at(file_node.file.id, file_node.node.span.start)
    }

    /// For a field as a whole, whose value may be empty or start where its first child does.
    pub fn of_key(file_node: &FileNode<'_>) -> Self {
        Self::at(file_node.file.id, file_node.key_location().span.start)
    }

    /// The group of a manifest's version bump.
    pub fn of_manifest(manifest: &Manifest<'_>) -> Self {
        Self::of(&manifest.version().unwrap_or_else(|| manifest.file_node.clone()))
    }

    pub fn at(file: FileId, offset: u32) -> Self {
        Self { file, offset }
    }
}

/// Which edit groups wait for which.
#[derive(Debug, Default)]
pub struct Needs {
    needed_by: FxHashMap<EditGroup, Vec<EditGroup>>,
}

impl Needs {
    /// In each pair, the first needs the second.
    pub fn new(pairs: &[(EditGroup, EditGroup)]) -> Self {
        let mut needed_by: FxHashMap<EditGroup, Vec<EditGroup>> = FxHashMap::default();
        pairs.iter().for_each(|(dependent, needed)| needed_by.entry(*needed).or_default().push(*dependent));
        Self { needed_by }
    }

    /// The edit groups of `causes` and all that need them, each with the cause that is nearest to it.
    pub fn spread(&self, causes: Vec<(EditGroup, String)>) -> BTreeMap<EditGroup, Arc<str>> {
        let mut held: BTreeMap<EditGroup, Arc<str>> = BTreeMap::new();
        let mut queue: std::collections::VecDeque<(EditGroup, Arc<str>)> =
            causes.into_iter().map(|(edit_group, cause)| (edit_group, cause.into())).collect();
        while let Some((edit_group, cause)) = queue.pop_front() {
            if let std::collections::btree_map::Entry::Vacant(slot) = held.entry(edit_group) {
                queue.extend(
                    self.needed_by.get(&edit_group).into_iter().flatten().map(|dependent| (*dependent, cause.clone())),
                );
                slot.insert(cause);
            }
        }
        held
    }
}
