//! The objects that the scenarios start from, and the places in them that they edit.

use serde_json::{Value, json};

use super::harness::yaml;
use super::lab::set;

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
