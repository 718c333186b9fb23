//! `audit --cluster` of 10,000 inventory objects on a real API server, beside kubectl fetching the same kinds.

use rayon::prelude::*;
use serde_json::{Value, json};

use crate::Options;
use crate::measure::{Row, medians, once};
use crate::support::Workspace;
use crate::support::server::{self, Server};

const KUSTOMIZATIONS: usize = 100;
/// Each is a Deployment, a Service, a ConfigMap and a ServiceAccount.
const APPS_EACH: usize = 25;
const KINDS: &str = "deployments,services,configmaps,serviceaccounts,kustomizations";
const USER: &str = "auditor";
const MOST_REQUESTS: usize = 100;

pub fn app(namespace: &str, name: &str) -> [Value; 4] {
    let labels = json!({
        "app": name, "kustomize.toolkit.fluxcd.io/name": "apps",
        "kustomize.toolkit.fluxcd.io/namespace": namespace,
    });
    let metadata = json!({"namespace": namespace, "name": name, "labels": labels});
    let env: Vec<Value> =
        (0..6).map(|it| json!({"name": format!("SETTING_{it}"), "value": format!("value-{it}")})).collect();
    let container = json!({
        "name": "app", "image": format!("example.com/{name}:1.0.0"), "env": env, "ports": [{"containerPort": 8080}],
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"memory": "128Mi"}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}},
    });
    let pod =
        json!({"metadata": {"labels": {"app": name}}, "spec": {"serviceAccountName": name, "containers": [container]}});
    let workload = json!({"replicas": 2, "selector": {"matchLabels": {"app": name}}, "template": pod});
    let service = json!({"clusterIP": "None", "selector": {"app": name}, "ports": [{"port": 80, "targetPort": 8080}]});
    let settings = json!({"app.conf": "key = value\n".repeat(50)});
    [
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": workload}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service}),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": settings}),
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}),
    ]
}

/// One Kustomization with variables, whose first Deployment has been restarted by hand.
fn populate(server: &Server, namespace: &str) {
    server.create_namespace(namespace);
    let objects: Vec<Value> = (0..APPS_EACH).flat_map(|number| app(namespace, &format!("app-{number}"))).collect();
    objects.iter().for_each(|object| drop(server.apply("kustomize-controller", object).unwrap()));
    let owner = json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization",
        "metadata": {"namespace": namespace, "name": "apps"},
        "spec": {
            "interval": "10m", "prune": true, "sourceRef": {"kind": "GitRepository", "name": "fleet"},
            "postBuild": {"substitute": {"DOMAIN": format!("{namespace}.example.com")}},
        },
    });
    server.apply("flux", &owner).unwrap();
    server.set_inventory(&owner, &objects);
    let restart = json!({"annotations": {"kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z"}});
    server
        .patch(&server.path_of(&objects[0]), "kubectl-rollout", &json!({"spec": {"template": {"metadata": restart}}}))
        .unwrap();
}

pub fn run(_options: &Options) -> Vec<Row> {
    let server = Server::with(server::Options { users: &[USER], ..server::Options::default() });
    server.install_flux("2.9.4");
    server.install_controllers("2.9.4", &[]);
    server.kubectl(&["create", "clusterrolebinding", USER, "--clusterrole=cluster-admin", "--user", USER]);
    (0..KUSTOMIZATIONS).into_par_iter().for_each(|number| populate(&server, &format!("team-{number}")));

    let workspace = Workspace::new();
    let report = workspace.audit(&["--cluster", "--kubeconfig", &server.kubeconfig_of(USER)]);
    assert_eq!(report.findings("foreign-manager").len(), KUSTOMIZATIONS);
    let requests = server.audit_log().len();
    assert!(requests <= MOST_REQUESTS, "{requests} requests");

    let audit = ["audit", "--format", "json", "--cluster", "--kubeconfig", &server.kubeconfig()];
    let get = ["get", KINDS, "-A", "-o", "json", "--show-managed-fields"];
    let [ours, kubectl] =
        medians(3, [&mut || once(&mut workspace.command(&audit)), &mut || once(server.command("kubectl").args(get))]);
    vec![Row {
        work: format!("`audit --cluster`, {} objects, {requests} requests", KUSTOMIZATIONS * APPS_EACH * 4),
        ours,
        baseline: "`kubectl get -A -o json --show-managed-fields`",
        baseline_time: kubectl.time,
        ratio_limit: 1.0,
        mib_limit: Some(300),
    }]
}
