//! What the API server stores when it is sent an object.

use serde_json::{Map, Value, json};

use super::normalise::{encode, items_mut};
use super::shape::Shape;
use crate::inventory::Image;

/// `object` with its defaults, when it replaces `previous`.
pub fn stored(mut object: Value, previous: &Value) -> Value {
    let shape: Shape = Shape::of(&object);
    encode(shape, &mut object);
    fill(shape, &mut object, previous);
    object
}

fn fill(shape: Shape, value: &mut Value, previous: &Value) {
    for clause in shape.clauses() {
        let holds: bool = clause.holds_for(value);
        let Some(map) = value.as_object_mut().filter(|_| holds) else { continue };
        let allocated = clause.allocated.iter().filter_map(|key| Some((key, previous.get(key)?)));
        for (key, default) in clause.default.iter().chain(allocated) {
            if map.get(key).is_none_or(|value| value == "") {
                map.insert(key.clone(), default.clone());
            }
        }
        map.retain(|key, _| !clause.clear.contains(key));
    }
    match (shape, &mut *value) {
        (Shape::Struct { .. }, Value::Object(map)) => {
            map.iter_mut().for_each(|(key, child)| fill(shape.field(key), child, &previous[key]));
            derive(shape.name(), map);
        }
        (Shape::List(field), Value::Array(items)) => {
            let earlier: &[Value] = previous.as_array().filter(|_| !field.keys.is_empty()).map_or(&[], Vec::as_slice);
            for item in items {
                let same =
                    earlier.iter().find(|it| field.keys.iter().all(|key| it[key.as_str()] == item[key.as_str()]));
                fill(shape.element(), item, same.unwrap_or(&Value::Null));
            }
        }
        _ => {}
    }
    if shape.name() == "core.v1.ServiceSpec" && value["type"] == "ClusterIP" {
        items_mut(value, "ports").filter_map(Value::as_object_mut).for_each(|port| drop(port.remove("nodePort")));
    }
}

/// The defaults that depend on another field.
fn derive(type_name: &str, map: &mut Map<String, Value>) {
    match type_name {
        "core.v1.Container" if !map.contains_key("imagePullPolicy") => {
            let image = Image::parse(map.get("image").and_then(Value::as_str).unwrap_or_default());
            let is_latest: bool =
                image.tag.map_or(image.digest.is_none() && !image.repository.is_empty(), |tag| tag == "latest");
            map.insert("imagePullPolicy".into(), json!(if is_latest { "Always" } else { "IfNotPresent" }));
        }
        // The two are one field under two names.
        "core.v1.PodSpec" => {
            if let Some(account) = map.get("serviceAccountName").or(map.get("serviceAccount")).cloned() {
                map.extend(["serviceAccountName", "serviceAccount"].map(|key| (key.to_owned(), account.clone())));
            }
        }
        "core.v1.Volume" if map.len() == 1 => drop(map.insert("emptyDir".into(), json!({}))),
        "core.v1.ServicePort" if map.get("targetPort").is_none_or(|port| *port == 0) => {
            map.insert("targetPort".into(), map.get("port").cloned().unwrap_or_default());
        }
        "core.v1.Namespace" => {
            if let Some(metadata) = map.get_mut("metadata").filter(|it| it.is_object() && !it["labels"].is_string()) {
                let name: Value = metadata["name"].clone();
                super::desired::add_metadata(metadata, "labels", [("kubernetes.io/metadata.name".to_owned(), name)]);
            }
        }
        _ => {}
    }
}
