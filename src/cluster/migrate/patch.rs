//! The JSON patches of a migration.

use serde_json::{Value, json};

use crate::yaml::Node;

/// Stores an object anew and moves its managedFields to `api_version`, provided that nobody has written it since.
pub fn rewrite(object: &Node, api_version: &str) -> Value {
    let guard =
        json!({"op": "test", "path": "/metadata/resourceVersion", "value": object.at("metadata.resourceVersion")});
    let mut entries: Vec<Value> = Vec::new();
    for entry in object.at("metadata.managedFields").items() {
        let mut entry = json!(entry);
        if let Some(fields) = entry.as_object_mut() {
            fields.insert("apiVersion".to_owned(), json!(api_version));
        }
        // Entries that differed only in version would collide, and the server would keep just one's fields.
        let same_owner =
            |other: &&mut Value| ["manager", "operation", "subresource"].iter().all(|key| other[key] == entry[key]);
        match entries.iter_mut().find(same_owner) {
            Some(other) => unite_entries(other, &entry),
            None => entries.push(entry),
        }
    }
    if entries.is_empty() {
        return json!([guard]);
    }
    json!([guard, {"op": "replace", "path": "/metadata/managedFields", "value": entries}])
}

fn unite_entries(entry: &mut Value, other: &Value) {
    let Some(entry) = entry.as_object_mut() else { return };
    if other["time"].as_str() > entry.get("time").and_then(Value::as_str) {
        entry.insert("time".to_owned(), other["time"].clone());
    }
    let fields = entry.entry("fieldsV1").or_insert_with(|| json!({}));
    unite_children(fields, &other["fieldsV1"]);
}

fn unite_children(fields: &mut Value, other: &Value) {
    let (Some(fields), Some(other)) = (fields.as_object_mut(), other.as_object()) else { return };
    for (key, theirs) in other {
        let ours = fields.entry(key).or_insert_with(|| theirs.clone());
        // `{}` means that the node itself is owned, which beside children is written `.`.
        let one_is_a_leaf = (*ours == json!({})) != (*theirs == json!({}));
        unite_children(ours, theirs);
        if one_is_a_leaf && let Some(children) = ours.as_object_mut() {
            children.insert(".".to_owned(), json!({}));
        }
    }
}

/// Sets `status.storedVersions` to the storage version, provided that the CRD is the one that was surveyed.
pub fn trim(crd: &Node, storage: &str) -> Value {
    json!([
        {"op": "test", "path": "/metadata/uid", "value": crd.at("metadata.uid")},
        {"op": "test", "path": "/metadata/generation", "value": crd.at("metadata.generation")},
        {"op": "replace", "path": "/status/storedVersions", "value": [storage]},
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_that_differ_only_in_version_are_united() {
        let entry = |version: &str, time: &str, spec: Value| {
            let fields = json!({"f:spec": spec});
            json!({"manager": "bot", "operation": "Update", "apiVersion": version, "time": time, "fieldsV1": fields})
        };
        let entries = [
            entry("g/v1beta1", "2024", json!({"f:a": {}, "f:map": {}})),
            entry("g/v1", "2025", json!({"f:b": {}, "f:map": {"f:key": {}}})),
        ];
        let object: Node =
            serde_json::from_value(json!({"metadata": {"resourceVersion": "7", "managedFields": entries}})).unwrap();
        let patch = rewrite(&object, "g/v1");
        assert_eq!(patch[0], json!({"op": "test", "path": "/metadata/resourceVersion", "value": "7"}));
        let united = json!({"f:a": {}, "f:b": {}, "f:map": {".": {}, "f:key": {}}});
        assert_eq!(patch[1]["value"], json!([entry("g/v1", "2025", united)]));
    }
}
