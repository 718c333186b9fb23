//! What Flux does to a manifest before it applies it: a round trip through Kubernetes' Go types.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use semver::Version;
use serde_json::{Map, Value, json};

use super::compare::Comparer;
use super::features::Feature;
use super::shape::Shape;

const ALWAYS_NORMALISED: [&str; 8] =
    ["Service", "Secret", "Pod", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "HorizontalPodAutoscaler"];
const ANY_SECRET: Comparer = Comparer { placeholders_agree: false, knows_defaults: true };

pub fn normalise(object: &mut Value, release: &Version) {
    let (shape, kind) = (Shape::of(object), object["kind"].as_str().unwrap_or_default().to_owned());
    let is_typed: bool = matches!(shape, Shape::Struct { .. })
        && !matches!(kind.as_str(), "Role" | "ClusterRole")
        && (Feature::NormalisesAllKinds.is_in(release) || ALWAYS_NORMALISED.contains(&kind.as_str()));
    let Some(root) = object.as_object_mut() else { return };
    root.remove("status");
    root.remove("sops");
    if shape.name() == "core.v1.Secret" {
        fold_string_data(root);
    }
    if is_typed {
        drop_unknown_fields(shape, object);
        encode(shape, object);
        default_protocols(shape, object);
    }
    if kind == "CustomResourceDefinition" && Feature::DropsInvalidCaBundle.is_in(release) {
        let client = object.pointer_mut("/spec/conversion/webhook/clientConfig").and_then(Value::as_object_mut);
        client.into_iter().for_each(|client| client.retain(|key, value| key != "caBundle" || is_certificate(value)));
    }
}

/// Whether a `caBundle` holds, or may hold, a certificate and not a placeholder.
pub fn is_certificate(bundle: &Value) -> bool {
    let decoded: Option<Vec<u8>> = bundle.as_str().and_then(|text| STANDARD.decode(text.replace(['\n', ' '], "")).ok());
    ANY_SECRET.is_unknown(bundle)
        || decoded.is_some_and(|bytes| String::from_utf8_lossy(&bytes).contains("-----BEGIN CERTIFICATE-----"))
}

fn fold_string_data(secret: &mut Map<String, Value>) {
    let Some(Value::Object(plain)) = secret.remove("stringData") else { return };
    let data: &mut Value = secret.entry("data").or_insert(Value::Null);
    if !data.is_object() {
        *data = json!({});
    }
    for (key, value) in plain {
        let is_known: bool = !ANY_SECRET.is_unknown(&value);
        data[key] = if is_known { json!(STANDARD.encode(value.as_str().unwrap_or_default())) } else { value };
    }
}

/// Calls `action` on each child that has a type.
pub fn each_child(shape: Shape, value: &mut Value, mut action: impl FnMut(Shape, &mut Value)) {
    match (shape, value) {
        (Shape::Unknown, _) => {}
        (_, Value::Object(map)) => map.iter_mut().for_each(|(key, child)| action(shape.field(key), child)),
        (_, Value::Array(items)) => items.iter_mut().for_each(|item| action(shape.element(), item)),
        _ => {}
    }
}

fn drop_unknown_fields(shape: Shape, value: &mut Value) {
    if let (Shape::Struct { fields, .. }, Some(map)) = (shape, value.as_object_mut()) {
        map.retain(|key, _| fields.contains_key(key));
    }
    each_child(shape, value, drop_unknown_fields);
}

pub fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
    }
}

/// Drops the zero values that Go's JSON encoding omits, and adds those that it always writes.
pub fn encode(shape: Shape, value: &mut Value) {
    match (shape, value.as_object_mut()) {
        (Shape::Struct { fields, .. }, Some(map)) => {
            map.retain(|key, child| {
                !child.is_null() && (!is_zero(child) || fields.get(key).is_none_or(|it| it.keeps_zero))
            });
            for (key, absent) in fields.iter().filter_map(|(key, field)| Some((key, field.absent.as_ref()?))) {
                map.entry(key).or_insert_with(|| absent.clone());
            }
        }
        (Shape::Map(_), Some(map)) => map.values_mut().filter(|it| it.is_null()).for_each(|it| *it = json!("")),
        _ => {}
    }
    each_child(shape, value, encode);
}

fn default_protocols(shape: Shape, value: &mut Value) {
    let holders: Vec<&mut Value> = match shape.name() {
        "core.v1.ServiceSpec" => vec![value],
        "core.v1.PodSpec" => items_mut(value, "containers").collect(),
        _ => return each_child(shape, value, default_protocols),
    };
    for port in holders.into_iter().flat_map(|holder| items_mut(holder, "ports")).filter_map(Value::as_object_mut) {
        port.entry("protocol").or_insert(json!("TCP"));
    }
}

pub fn items_mut<'v>(value: &'v mut Value, key: &str) -> impl Iterator<Item = &'v mut Value> + use<'v> {
    value.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}
