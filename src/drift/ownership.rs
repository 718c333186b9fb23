//! A position in an object: its type, who owns it, and how its value divides into units of ownership.

use std::collections::BTreeMap;

use compact_str::CompactString;
use serde_json::Value;

use super::fields::{Entry, Fields};
use super::path::Segment;
use super::shape::Shape;

#[derive(Clone)]
pub struct Ownership<'e> {
    pub shape: Shape,
    /// The entries that own this position or something below it.
    pub claims: Vec<(&'e Entry, &'e Fields)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout<'e> {
    /// A scalar, or an atomic list or map.
    Whole,
    Map,
    /// A keyed list, or a set if there are no keys.
    List(&'e [CompactString]),
}

impl<'e> Ownership<'e> {
    pub fn root(object: &Value, entries: &'e [Entry]) -> Self {
        Self { shape: Shape::of(object), claims: entries.iter().map(|entry| (entry, &entry.fields)).collect() }
    }

    pub fn child(&self, segment: &Segment) -> Self {
        let claims = self.claims.iter().filter_map(|(entry, fields)| Some((*entry, fields.children.get(segment)?)));
        let shape: Shape = segment.as_key().map_or_else(|| self.shape.element(), |key| self.shape.field(key));
        Self { shape, claims: claims.collect() }
    }

    pub fn owners(&self) -> impl Iterator<Item = &'e Entry> {
        self.claims.iter().filter(|(_, fields)| fields.is_owned).map(|(entry, _)| *entry)
    }

    /// The owners, and those who own something below.
    pub fn claimants(&self) -> impl Iterator<Item = &'e Entry> {
        self.claims.iter().map(|(entry, _)| *entry)
    }

    /// The entries say how the server divides a value, also in a custom resource. The type decides where they are silent.
    pub fn layout(&self, value: &Value, other: Option<&Value>) -> Layout<'e> {
        if other.is_some_and(|other| std::mem::discriminant(other) != std::mem::discriminant(value)) {
            return Layout::Whole;
        }
        let divided = self.claims.iter().map(|(_, fields)| *fields).filter(|fields| !fields.children.is_empty());
        match (value, divided.max_by_key(|fields| fields.keys.len()), self.shape) {
            (Value::Array(_), Some(fields), _) => Layout::List(&fields.keys),
            (Value::Array(_), None, Shape::List(field)) if self.shape.is_atomic() == Some(false) => {
                Layout::List(&field.keys)
            }
            (Value::Object(_), Some(_), _) => Layout::Map,
            (Value::Object(map), None, shape) => {
                let is_atomic: bool = shape.is_atomic().unwrap_or(!map.is_empty() && !self.claims.is_empty());
                if is_atomic { Layout::Whole } else { Layout::Map }
            }
            _ => Layout::Whole,
        }
    }
}

/// The parts of a value, in order.
#[derive(Default)]
pub struct Parts<'v> {
    pub list: Vec<(Segment, &'v Value)>,
    positions: BTreeMap<Segment, usize>,
}

impl<'v> Parts<'v> {
    pub fn get(&self, segment: &Segment) -> Option<&'v Value> {
        self.position(segment).map(|position| self.list[position].1)
    }

    pub fn position(&self, segment: &Segment) -> Option<usize> {
        self.positions.get(segment).copied()
    }

    pub fn segments(&self) -> impl Iterator<Item = &Segment> {
        self.list.iter().map(|(segment, _)| segment)
    }
}

impl Layout<'_> {
    pub fn split<'v>(self, value: Option<&'v Value>) -> Parts<'v> {
        let list: Vec<(Segment, &Value)> = match (self, value) {
            (Layout::Map, Some(Value::Object(map))) => map
                .iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(key, value)| (Segment::key(key), value))
                .collect(),
            (Layout::List(keys), Some(Value::Array(items))) => {
                items.iter().map(|item| (Segment::item(item, keys), item)).collect()
            }
            _ => return Parts::default(),
        };
        let positions = list.iter().enumerate().map(|(position, (segment, _))| (segment.clone(), position)).collect();
        Parts { list, positions }
    }

    pub fn join(self, parts: impl IntoIterator<Item = (Segment, Value)>) -> Value {
        let parts = parts.into_iter();
        match self {
            Layout::Map => {
                parts.map(|(segment, value)| (segment.as_key().unwrap_or_default().to_owned(), value)).collect()
            }
            _ => parts.map(|(_, value)| value).collect(),
        }
    }

    /// Puts back the fields that identify an item, which outlive their owner.
    pub fn keep_identity(self, item: &mut Value, original: &Value) {
        let (Layout::List(keys), Some(item)) = (self, item.as_object_mut()) else { return };
        item.extend(keys.iter().filter_map(|key| Some((key.to_string(), original.get(key.as_str())?.clone()))));
    }
}
