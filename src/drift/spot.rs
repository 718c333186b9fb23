//! One field, followed through every step of a played reconcile.

use serde_json::Value;

use super::fields::{Entry, Standing};
use super::path::{FieldPath, Segment};
use super::place::{Layout, Parts, Place};
use super::shape::Shape;
use crate::yaml::pointer_to;

#[derive(Clone)]
pub struct Spot<'r> {
    pub place: Place<'r>,
    pub field: FieldPath,
    pub pointer: String,
    pub live: Option<&'r Value>,
    pub git: Option<&'r Value>,
    pub dry_run: Option<&'r Value>,
    pub after: Option<&'r Value>,
    pub bare: Option<&'r Value>,
    pub upgraded: Option<&'r Value>,
    /// The entry that added the unit around this field, and whether the unit stays.
    pub item: Option<(usize, bool)>,
    /// Its writer also made the map around it, which Git therefore lacks.
    pub parent_makers: Vec<usize>,
}

impl<'r> Spot<'r> {
    pub fn layout(&self) -> Layout<'r> {
        self.live.map_or(Layout::Whole, |live| self.place.layout(live, self.git))
    }

    /// The fields that the live object or Git has below this one.
    pub fn children(&self) -> Vec<Spot<'r>> {
        let layout: Layout = self.layout();
        let [live, git, dry_run, after, bare, upgraded]: [Parts; 6] =
            [self.live, self.git, self.dry_run, self.after, self.bare, self.upgraded].map(|value| layout.split(value));
        let child = |segment: &Segment| Spot {
            place: self.place.child(segment),
            field: self.field.join(segment.clone()),
            pointer: match (segment, live.position(segment)) {
                (Segment::Key(key), _) => pointer_to(&self.pointer, key),
                (_, position) => format!("{}/{}", self.pointer, position.or(dry_run.position(segment)).unwrap_or(0)),
            },
            live: live.get(segment),
            git: git.get(segment),
            dry_run: dry_run.get(segment),
            after: after.get(segment),
            bare: bare.get(segment),
            upgraded: upgraded.get(segment),
            item: self.item,
            parent_makers: self.place.owners().map(|entry| entry.writer.index).collect(),
        };
        live.segments().chain(git.segments().filter(|segment| live.get(segment).is_none())).map(child).collect()
    }

    pub fn descend(&self, path: &FieldPath) -> Spot<'r> {
        let next = self.children().into_iter().find(|child| path.0.starts_with(&child.field.0));
        next.map_or_else(|| self.clone(), |child| child.descend(path))
    }

    /// A list item, or a struct that one writer made: its fields mean nothing apart.
    pub fn is_unit(&self) -> bool {
        let is_struct: bool = matches!(self.place.shape, Shape::Struct { atomic: false, .. });
        self.field.last_key().is_none()
            || (is_struct && self.bare.is_none() && self.place.claims.len() == 1 && self.writer().is_some())
    }

    /// Of several owners, one that Flux does not take over decides what happens.
    pub fn writer(&self) -> Option<&'r Entry> {
        latest(self.place.owners())
    }
}

pub fn latest<'e>(entries: impl Iterator<Item = &'e Entry>) -> Option<&'e Entry> {
    let outsiders = entries.filter(|entry| entry.is_outsider());
    outsiders.max_by_key(|entry| (entry.standing == Standing::Foreign, &entry.writer.time))
}
