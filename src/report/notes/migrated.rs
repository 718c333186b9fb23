//! The objects that changed their version between two states of a repository.

use std::collections::BTreeMap;

use super::{Notes, names};
use crate::finding::counted;
use crate::inventory::{Inventory, split_api_version};
use crate::report::markdown_table::table;
use crate::report::markup::text;

/// Kind, old version and new version, with the objects that moved.
pub type Migrated = BTreeMap<(String, String, String), Vec<String>>;

/// Objects are matched by kind, namespace and name, so a file that moved still counts.
pub fn migrations_between(earlier: &Inventory<'_>, now: &Inventory<'_>) -> Migrated {
    let versions = |inventory: &Inventory<'_>| -> BTreeMap<(String, String), String> {
        let objects = inventory
            .usage
            .manifests
            .iter()
            .filter(|manifest| manifest.file_node.file.in_scope && manifest.body_of.is_empty())
            .map(|manifest| manifest.object());
        objects
            .map(|object| {
                ((object.kind.to_string(), object.to_string()), split_api_version(&object.api_version).1.to_owned())
            })
            .collect()
    };
    let (earlier, mut migrated) = (versions(earlier), Migrated::new());
    for (identity, new) in versions(now) {
        if let Some(old) = earlier.get(&identity).filter(|old| **old != new) {
            migrated.entry((identity.0, old.clone(), new)).or_default().push(identity.1);
        }
    }
    migrated
}

impl Notes<'_> {
    pub(super) fn migrated(&self) -> String {
        let rows = self.migrated.iter();
        let rows: Vec<Vec<String>> = rows
            .map(|((kind, old, new), objects)| {
                vec![
                    text(kind),
                    text(old),
                    text(new),
                    format!("{}: {}", counted(objects.len(), "object"), names(objects.clone())),
                ]
            })
            .collect();
        if rows.is_empty() {
            String::new()
        } else {
            table(std::iter::once(["Kind", "From", "To", "Objects"].map(str::to_owned).into()).chain(rows))
        }
    }
}
