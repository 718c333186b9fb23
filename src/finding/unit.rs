//! Which changes must be made together.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::inventory::{FileId, Place};

/// Names the findings that are fixed together or not at all, by the node or text that they are about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Unit {
    file: FileId,
    offset: u32,
}

impl Unit {
    pub fn of(place: &Place<'_>) -> Self {
        Self::at(place.file.id, place.node.span.start)
    }

    /// For a field as a whole, whose value may be empty or start where its first child does.
    pub fn of_key(place: &Place<'_>) -> Self {
        Self::at(place.file.id, place.key_location().span.start)
    }

    pub fn at(file: FileId, offset: u32) -> Self {
        Self { file, offset }
    }
}

/// Which units wait for which.
#[derive(Debug, Default)]
pub struct Needs {
    needed_by: FxHashMap<Unit, Vec<Unit>>,
}

impl Needs {
    /// In each pair, the first needs the second.
    pub fn new(pairs: &[(Unit, Unit)]) -> Self {
        let mut needed_by: FxHashMap<Unit, Vec<Unit>> = FxHashMap::default();
        pairs.iter().for_each(|(dependent, needed)| needed_by.entry(*needed).or_default().push(*dependent));
        Self { needed_by }
    }

    /// The units of `causes` and all that need them, each with the cause that is nearest to it.
    pub fn spread(&self, causes: Vec<(Unit, String)>) -> BTreeMap<Unit, Arc<str>> {
        let mut held: BTreeMap<Unit, Arc<str>> = BTreeMap::new();
        let mut queue: std::collections::VecDeque<(Unit, Arc<str>)> =
            causes.into_iter().map(|(unit, cause)| (unit, cause.into())).collect();
        while let Some((unit, cause)) = queue.pop_front() {
            if let std::collections::btree_map::Entry::Vacant(slot) = held.entry(unit) {
                queue.extend(
                    self.needed_by.get(&unit).into_iter().flatten().map(|dependent| (*dependent, cause.clone())),
                );
                slot.insert(cause);
            }
        }
        held
    }
}
