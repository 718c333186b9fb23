//! A Flux release as each installer leaves it, and what its controllers would do.

use serde_json::{Value, json};

use crate::support::server::{Api, Server};

pub const SOURCE: &str = "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\n\
                          metadata: {name: fleet, namespace: flux-system}\n\
                          spec: {interval: 1m, url: \"https://git.example.com/fleet\"}\n";

pub const POLICY: &str = "---\napiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: allow-egress}\n";

/// Its CRDs and Deployments, with `metadata` merged into each one's. `$VERSION` in it stands for the release.
pub fn objects(version: &str, metadata: &Value) -> Vec<Value> {
    let metadata: Value = serde_json::from_str(&metadata.to_string().replace("$VERSION", version)).unwrap();
    let mut objects: Vec<Value> = [Api::flux_crds(version), Api::flux_controllers(version, &[])].concat();
    for object in &mut objects {
        metadata.as_object().unwrap().iter().for_each(|(key, value)| object["metadata"][key] = value.clone());
        object["metadata"]["labels"]["app.kubernetes.io/part-of"] = json!("flux");
    }
    objects
}

pub fn yaml(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{}", serde_yaml::to_string(object).unwrap())).collect()
}

/// Replaces the labels and annotations too, whoever set them.
pub fn install(server: &Server, objects: &[Value]) {
    server.create_namespace("flux-system");
    for object in objects {
        server.apply("flux", object).unwrap();
        let replace = |key: &str| {
            let value: Value = object["metadata"].get(key).cloned().unwrap_or_else(|| json!({}));
            json!({"op": "add", "path": format!("/metadata/{key}"), "value": value})
        };
        server.patch(&server.path_of(object), "flux", &json!([replace("labels"), replace("annotations")])).unwrap();
    }
    objects.iter().filter(|object| object["kind"] == "CustomResourceDefinition").for_each(|crd| server.await_crd(crd));
}

fn listed(server: &Server, api_version: &str, plural: &str, kind: &str) -> Vec<Value> {
    let mut items: Vec<Value> =
        super::list(&server.get(&format!("/apis/{api_version}/{plural}")).unwrap()["items"]).to_vec();
    items.iter_mut().for_each(|item| (item["apiVersion"], item["kind"]) = (json!(api_version), json!(kind)));
    items
}

/// No kubelet runs, so the status is written as if the pods had started.
pub fn roll_out(server: &Server) {
    for deployment in listed(server, "apps/v1", "deployments", "Deployment") {
        let generation: &Value = &deployment["metadata"]["generation"];
        let status = json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1});
        server.set_status("kube-controller-manager", &deployment, &status);
    }
}

/// Reconciles every GitRepository, with this status of the condition Ready.
pub fn reconcile(server: &Server, ready: &str) {
    for source in listed(server, "source.toolkit.fluxcd.io/v1", "gitrepositories", "GitRepository") {
        let condition = json!({"type": "Ready", "status": ready, "reason": "Fetched", "message": "hunter2",
                               "lastTransitionTime": "2026-01-01T00:00:00Z"});
        let status = json!({
            "observedGeneration": source["metadata"]["generation"],
            "lastHandledReconcileAt": source["metadata"]["annotations"]["reconcile.fluxcd.io/requestedAt"],
            "conditions": [condition],
        });
        server.set_status("source-controller", &source, &status);
    }
}
