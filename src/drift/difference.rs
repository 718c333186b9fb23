//! The fields in which two versions of an object differ.

use compact_str::CompactString;
use serde_json::Value;

use super::compare::{Comparer, Likeness};
use super::ownership::{Layout, Parts};
use super::path::{FieldPath, Segment};
use super::shape::Shape;
use crate::yaml::pointer_to;

#[derive(Clone, Debug)]
pub struct Difference {
    pub field: FieldPath,
    /// JSON pointers into the earlier and the later object. None on the side that lacks the field.
    pub pointers: [Option<String>; 2],
    /// Both have the same items, in another order.
    pub is_reordering: bool,
}

type Side<'v> = Option<(&'v Value, String)>;

/// Values that are not the same text or amount. Whether a stand-in hides a difference is for the caller to say.
pub fn differences(before: &Value, after: &Value) -> Vec<Difference> {
    let mut found: Vec<Difference> = Vec::new();
    let sides: [Side; 2] = [before, after].map(|object| Some((object, String::new())));
    walk(Shape::of(after), FieldPath::default(), sides, &mut found);
    found
}

fn walk(shape: Shape, field: FieldPath, sides: [Side<'_>; 2], found: &mut Vec<Difference>) {
    const EXACT: Comparer = Comparer { placeholders_agree: true, knows_defaults: true };
    let [before, after] = sides.each_ref().map(|side| side.as_ref().map_or(&Value::Null, |(value, _)| *value));
    if before == after {
        return;
    }
    let whole = |is_reordering: bool| Difference {
        field: field.clone(),
        pointers: sides.each_ref().map(|side| side.as_ref().map(|(_, pointer)| pointer.clone())),
        is_reordering,
    };
    let by_name: [CompactString; 1] = ["name".into()];
    let is_map = |value: &Value| value.is_object() || value.is_null();
    let layout: Layout = match (shape, before, after) {
        // A map of labels comes and goes with its first key.
        (Shape::Map(_), ..) if is_map(before) && is_map(after) => Layout::Map,
        (_, Value::Object(_), Value::Object(_)) => Layout::Map,
        (Shape::List(list), Value::Array(_), Value::Array(_)) if !list.keys.is_empty() => Layout::List(&list.keys),
        (Shape::Unknown, Value::Array(left), Value::Array(right))
            if left.iter().chain(right).all(|item| item["name"].is_string()) =>
        {
            Layout::List(&by_name)
        }
        _ => Layout::Whole,
    };
    let parts: [Parts; 2] = [before, after].map(|value| layout.split(Some(value)));
    let repeats = |parts: &Parts| parts.segments().enumerate().any(|(at, segment)| parts.position(segment) != Some(at));
    if layout == Layout::Whole || parts.iter().any(repeats) {
        return found.extend((EXACT.compare(shape, before, after) != Likeness::Same).then(|| whole(false)));
    }
    let is_list: bool = layout != Layout::Map;
    if is_list && !parts[0].segments().filter_map(|segment| parts[1].position(segment)).is_sorted() {
        found.push(whole(true));
    }
    for segment in parts[0].segments().chain(parts[1].segments().filter(|segment| parts[0].get(segment).is_none())) {
        let child = |side: usize| {
            let (position, (_, pointer)) = (parts[side].position(segment)?, sides[side].as_ref()?);
            let pointer: String = match segment {
                Segment::Key(key) => pointer_to(pointer, key),
                Segment::Item(_) => format!("{pointer}/{position}"),
            };
            Some((parts[side].list[position].1, pointer))
        };
        let shape: Shape = segment.as_key().map_or_else(|| shape.element(), |key| shape.field(key));
        walk(shape, field.join(segment.clone()), [child(0), child(1)], found);
    }
}
