//! One field, followed through each step of a simulated reconcile.

use serde_json::Value;

use super::fields::{Entry, ManagerClass};
use super::ownership::{Layout, Ownership, Parts};
use super::path::{FieldPath, Segment};
use super::shape::Shape;
use crate::yaml::pointer_to;

#[derive(Clone)]
pub struct FieldTrace<'r> {
    pub ownership: Ownership<'r>,
    pub field: FieldPath,
    pub pointer: String,
    pub live: Option<&'r Value>,
    pub git: Option<&'r Value>,
    pub dry_run: Option<&'r Value>,
    pub after: Option<&'r Value>,
    pub without_edits: Option<&'r Value>,
    pub upgraded: Option<&'r Value>,
    /// Inside a list item or struct that was added whole: the index of the entry that added it, and whether it stays.
    pub item: Option<(usize, bool)>,
    /// The indexes of the entries that own the map around it. One of those created that map, so Git lacks it.
    pub parent_owners: Vec<usize>,
}

impl<'r> FieldTrace<'r> {
    pub fn layout(&self) -> Layout<'r> {
        self.live.map_or(Layout::Whole, |live| self.ownership.layout(live, self.git))
    }

    /// The fields that the live object or Git has below this one.
    pub fn children(&self) -> Vec<FieldTrace<'r>> {
        let layout: Layout = self.layout();
        let [live, git, dry_run, after, without_edits, upgraded]: [Parts; 6] =
            [self.live, self.git, self.dry_run, self.after, self.without_edits, self.upgraded]
                .map(|value| layout.split(value));
        let child = |segment: &Segment| FieldTrace {
            ownership: self.ownership.child(segment),
            field: self.field.join(segment.clone()),
            pointer: match (segment, live.position(segment)) {
                (Segment::Key(key), _) => pointer_to(&self.pointer, key),
                (_, position) => format!("{}/{}", self.pointer, position.or(dry_run.position(segment)).unwrap_or(0)),
            },
            live: live.get(segment),
            git: git.get(segment),
            dry_run: dry_run.get(segment),
            after: after.get(segment),
            without_edits: without_edits.get(segment),
            upgraded: upgraded.get(segment),
            item: self.item,
            parent_owners: self.ownership.owners().map(|entry| entry.writer.index).collect(),
        };
        live.segments().chain(git.segments().filter(|segment| live.get(segment).is_none())).map(child).collect()
    }

    pub fn descend(&self, path: &FieldPath) -> FieldTrace<'r> {
        let next = self.children().into_iter().find(|child| path.0.starts_with(&child.field.0));
        next.map_or_else(|| self.clone(), |child| child.descend(path))
    }

    /// A list item, or a struct that one writer made. It is reported as one edit, not field by field.
    pub fn is_added_whole(&self) -> bool {
        let is_struct: bool = matches!(self.ownership.shape, Shape::Struct { atomic: false, .. });
        self.field.last_key().is_none()
            || (is_struct
                && self.without_edits.is_none()
                && self.ownership.claims.len() == 1
                && self.writer().is_some())
    }

    /// Of several owners, one that Flux does not take over decides what happens.
    pub fn writer(&self) -> Option<&'r Entry> {
        deciding_writer(self.ownership.owners())
    }
}

pub fn deciding_writer<'e>(entries: impl Iterator<Item = &'e Entry>) -> Option<&'e Entry> {
    let outsiders = entries.filter(|entry| entry.is_outsider());
    outsiders.max_by_key(|entry| (entry.class == ManagerClass::Foreign, &entry.writer.time))
}
