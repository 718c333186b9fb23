//! Which changes restart pods.

use serde_json::Value;

use super::path::FieldPath;
use crate::inventory::split_api_version;

/// Whether a change at `field` replaces the pods of this object.
pub fn rolls_pods(object: &Value, field: &FieldPath) -> bool {
    let spec: &Value = &object["spec"];
    has_pods(object)
        && field.is_under(&["spec", "template"])
        && spec["paused"] != true
        && spec["updateStrategy"]["type"] != "OnDelete"
}

pub fn is_workload(group: &str, kind: &str) -> bool {
    group == "apps" && matches!(kind, "Deployment" | "StatefulSet" | "DaemonSet")
}

pub fn has_pods(object: &Value) -> bool {
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or_default());
    is_workload(split_api_version(api_version).0, kind)
}

/// An annotation that exists only to restart pods.
pub fn is_restart_marker(field: &FieldPath) -> bool {
    field.is_under(&["spec", "template", "metadata", "annotations"])
        && field.last_key().is_some_and(is_restart_annotation)
}

pub fn is_restart_annotation(key: &str) -> bool {
    key.ends_with("/restartedAt") || key == "reloader.stakater.com/last-reloaded-from"
}
