//! Which changes must be made together.

use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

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
        Self::at(file_node.file.id, file_node.node.span().start)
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
    /// Each dependent with what it needs, sorted by the latter.
    pairs: Vec<(EditGroup, EditGroup)>,
}

impl Needs {
    /// In each pair, the first needs the second.
    pub fn new(pairs: &[(EditGroup, EditGroup)]) -> Self {
        let mut pairs: Vec<(EditGroup, EditGroup)> = pairs.to_vec();
        pairs.par_sort_by_key(|(_, needed)| *needed);
        Self { pairs }
    }

    fn dependents(&self, edit_group: EditGroup) -> impl Iterator<Item = EditGroup> {
        let rest = &self.pairs[self.pairs.partition_point(|(_, needed)| *needed < edit_group)..];
        rest.iter().take_while(move |(_, needed)| *needed == edit_group).map(|(dependent, _)| *dependent)
    }

    /// The edit groups of `causes` and all that need them, each with the cause that is nearest to it.
    pub fn spread(&self, causes: Vec<(EditGroup, String)>) -> BTreeMap<EditGroup, Arc<str>> {
        let mut held: BTreeMap<EditGroup, Arc<str>> = BTreeMap::new();
        let mut queue: std::collections::VecDeque<(EditGroup, Arc<str>)> =
            causes.into_iter().map(|(edit_group, cause)| (edit_group, cause.into())).collect();
        while let Some((edit_group, cause)) = queue.pop_front() {
            if let std::collections::btree_map::Entry::Vacant(slot) = held.entry(edit_group) {
                queue.extend(self.dependents(edit_group).map(|dependent| (dependent, cause.clone())));
                slot.insert(cause);
            }
        }
        held
    }
}
