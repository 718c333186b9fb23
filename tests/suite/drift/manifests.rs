//! The objects that the scenarios start from, the places in them that they edit, and editing.

use serde_json::{Value, json};

use super::harness::yaml;

pub const APP: &str = "/spec/template/spec/containers/0";
pub const IMAGE: &str = "/spec/template/spec/containers/0/image";
pub const NEW_ENV: &str = "/spec/template/spec/containers/0/env/-";
pub const VSO_RESTART: &str = "/spec/template/metadata/annotations/vso.secrets.hashicorp.com~1restartedAt";
pub const SSA: &str = "/metadata/annotations/kustomize.toolkit.fluxcd.io~1ssa";
pub const RESTART_FIELD: &str = ".spec.template.metadata.annotations.kubectl.kubernetes.io/restartedAt";
pub const VSO_FIELD: &str = ".spec.template.metadata.annotations.vso.secrets.hashicorp.com/restartedAt";

pub fn deployment() -> Value {
    yaml(
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {
           replicas: 1, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {
             containers: [{name: app, image: 'app:1', args: [a, b], env: [{name: A, value: '1'}]}]}}}}",
    )
}

pub fn config_map() -> Value {
    yaml("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: '1'}}")
}

pub fn widget() -> Value {
    yaml(
        "{apiVersion: example.com/v1, kind: Widget, metadata: {name: web}, spec: {size: 1, containers: [{name: app}]}}",
    )
}

/// It matches no request, so it never needs to answer.
pub fn webhook(name: &str) -> Value {
    let hook: Value = json!({
        "name": "check.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "failurePolicy": "Fail",
        "clientConfig": {"service": {"name": "none", "namespace": name}},
    });
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": name}, "webhooks": [hook],
    })
}

pub fn autoscaler(namespace: &str) -> Value {
    json!({
        "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web", "namespace": namespace},
        "spec": {"minReplicas": 3, "maxReplicas": 5, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}},
    })
}

pub fn env(name: &str) -> Value {
    json!({"name": name, "value": "2"})
}

pub fn with(mut object: Value, pointer: &str, value: Value) -> Value {
    set(&mut object, pointer, value);
    object
}

/// Sets the value at a JSON pointer, with any missing parents. `-` appends to a list.
pub fn set(object: &mut Value, pointer: &str, value: Value) {
    let mut place: &mut Value = object;
    for token in pointer.split('/').skip(1) {
        let is_index: bool = token == "-" || token.parse::<usize>().is_ok();
        if if is_index { !place.is_array() } else { !place.is_object() } {
            *place = if is_index { json!([]) } else { json!({}) };
        }
        place = match place {
            Value::Array(items) => {
                let index: usize = token.parse().unwrap_or(usize::MAX).min(items.len());
                items.resize(items.len().max(index + 1), Value::Null);
                &mut items[index]
            }
            map => &mut map[token.replace("~1", "/")],
        };
    }
    *place = value;
}

pub fn remove(object: &mut Value, pointer: &str) {
    let (parent, last) = pointer.rsplit_once('/').unwrap();
    match object.pointer_mut(parent) {
        Some(Value::Object(map)) => drop(map.remove(&last.replace("~1", "/"))),
        Some(Value::Array(items)) if !items.is_empty() => {
            drop(items.remove(last.parse().unwrap_or(0).min(items.len() - 1)))
        }
        _ => {}
    }
}

pub fn kustomization(namespace: &str, name: &str, path: &str, spec: &Value) -> Value {
    let source: Value = json!({"kind": "GitRepository", "name": "fleet", "namespace": "flux-system"});
    let mut whole: Value = json!({"interval": "10m", "prune": true, "path": path, "sourceRef": source});
    whole.as_object_mut().unwrap().extend(spec.as_object().cloned().unwrap_or_default());
    json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization",
        "metadata": {"name": name, "namespace": namespace}, "spec": whole,
    })
}

pub fn manifest_text(objects: &[Value]) -> String {
    objects.iter().map(|object| serde_yaml::to_string(object).unwrap()).collect::<Vec<String>>().join("---\n")
}
