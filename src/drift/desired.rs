//! What helm-controller does to a stored manifest before it compares it.

use semver::Version;
use serde_json::{Value, json};

use super::normalise::normalise;

/// An object of a stored Helm manifest, as helm-controller compares it.
pub fn finish_helm_object(object: &mut Value, name: &str, namespace: &str, release: &Version) {
    if let Some(metadata) = object.get_mut("metadata") {
        add_metadata(metadata, "labels", [("app.kubernetes.io/managed-by".to_owned(), json!("Helm"))]);
        let annotations = [("name", name), ("namespace", namespace)];
        add_metadata(
            metadata,
            "annotations",
            annotations.map(|(key, it)| (format!("meta.helm.sh/release-{key}"), json!(it))),
        );
    }
    normalise(object, release);
}

/// Sets labels or annotations.
pub fn add_metadata(metadata: &mut Value, field: &str, entries: impl IntoIterator<Item = (String, Value)>) {
    let Some(metadata) = metadata.as_object_mut() else { return };
    for (key, value) in entries {
        let map: &mut Value = metadata.entry(field).or_insert(Value::Null);
        if !map.is_object() {
            *map = json!({});
        }
        map[key] = value;
    }
}
