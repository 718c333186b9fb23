//! What a Helm upgrade does to one object.

use serde_json::{Map, Value};

use super::apply::{merge, prune};
use super::defaults::stored;
use super::fields::Entry;
use super::ownership::{Layout, Ownership};
use super::shape::{Shape, is_unlisted_built_in};

/// A strategic merge patch that changes one of these drops the keys that the new manifest lacks.
const RETAINS_KEYS: [&str; 2] = ["apps.v1.DeploymentStrategy", "core.v1.Volume"];

/// How Helm writes an object that exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// `adopts_updates` in the upgrade that leaves client-side apply.
    ServerSide { adopts_updates: bool },
    /// A three-way merge. For a custom resource, only the difference between the two manifests is sent.
    ClientSide,
    /// `upgrade.force`, which only client-side apply obeys.
    Replace,
}

impl Method {
    /// Whether a field goes back to the chart's value although the chart has not changed it.
    pub fn resets(self, object: &Value) -> bool {
        self != Method::ClientSide || matches!(Shape::of(object), Shape::Struct { .. }) || is_unlisted_built_in(object)
    }

    /// `live` as the server stores it after an upgrade from `old` to `new`.
    pub fn upgrade(self, ownership: &Ownership, old: &Value, new: &Value, live: &Value) -> Value {
        let sent: Value = match self {
            Method::ServerSide { adopts_updates } => {
                let is_released = |entry: &Entry| entry.is_flux() && (entry.writer.is_apply || adopts_updates);
                prune(ownership, &merge(ownership, live, new), Some(new), &is_released)
            }
            Method::ClientSide => patched(ownership.shape, self.resets(live), old, new, live),
            Method::Replace => new.clone(),
        };
        stored(sent, live)
    }
}

/// Ownership plays no part in a patch. What is absent is null.
fn patched(shape: Shape, resets: bool, old: &Value, new: &Value, live: &Value) -> Value {
    match (shape, new, live) {
        (_, Value::Null, _) if !old.is_null() => Value::Null,
        (_, Value::Null, _) => live.clone(),
        _ if !resets && old == new => live.clone(),
        (_, Value::Object(wanted), _) => {
            let mut map: Map<String, Value> = live.as_object().cloned().unwrap_or_default();
            for key in wanted.keys().chain(old.as_object().into_iter().flat_map(Map::keys)) {
                map.insert(key.clone(), patched(shape.field(key), resets, &old[key], &new[key], &live[key]));
            }
            map.retain(|_, value| !value.is_null());
            if RETAINS_KEYS.contains(&shape.name()) && !wanted.is_empty() && live.as_object() != Some(&map) {
                map.retain(|key, _| wanted.contains_key(key));
            }
            Value::Object(map)
        }
        (Shape::List(field), Value::Array(_), Value::Array(_)) if resets && shape.is_atomic() == Some(false) => {
            let layout = Layout::List(&field.keys);
            let [in_old, in_new, in_live] = [old, new, live].map(|list| layout.split(Some(list)));
            let items = super::apply::interleave(&in_live, &in_new).into_iter().map(|(segment, _)| {
                let [old, new, live] = [&in_old, &in_new, &in_live].map(|it| it.get(segment).unwrap_or(&Value::Null));
                patched(shape.element(), resets, old, new, live)
            });
            items.filter(|item| !item.is_null()).collect()
        }
        _ => new.clone(),
    }
}
