//! Puts clusters into the states that the tests examine.

use serde_json::{Value, json};

use crate::support::server::{Api, Server, eventually};
use crate::support::{Run, Workspace};

pub const FLUX: &str = "kustomize-controller";
pub const KUSTOMIZATIONS: &str = "kustomizations.kustomize.toolkit.fluxcd.io";

/// `audit --cluster` as the administrator.
pub fn audit(server: &Server, arguments: &[&str]) -> Run {
    Workspace::new().audit(&[&["--cluster", "--kubeconfig", &server.kubeconfig()], arguments].concat())
}

/// What was not checked, one `what: why` for each line.
pub fn gaps(run: &Run) -> String {
    let report = run.json();
    let text = |gap: &Value| format!("{}: {}\n", gap["what"].as_str().unwrap(), gap["why"].as_str().unwrap());
    report["unchecked"].as_array().into_iter().flatten().map(text).collect()
}

pub fn message(finding: &Value) -> &str {
    finding["message"].as_str().unwrap()
}

pub fn object(api_version: &str, kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}, "spec": spec})
}

pub fn kustomization(version: &str, namespace: &str, name: &str) -> Value {
    let spec = json!({
        "interval": "10m", "prune": true, "path": "./apps",
        "sourceRef": {"kind": "GitRepository", "name": "repo"},
    });
    object(&format!("kustomize.toolkit.fluxcd.io/{version}"), "Kustomization", namespace, name, spec)
}

pub fn git_repository(version: &str, namespace: &str, name: &str) -> Value {
    let spec = json!({"interval": "1m", "url": "https://example.com/fleet.git", "ref": {"branch": "main"}});
    object(&format!("source.toolkit.fluxcd.io/{version}"), "GitRepository", namespace, name, spec)
}

pub fn helm_release(version: &str, namespace: &str, name: &str) -> Value {
    let chart = json!({"spec": {"chart": name, "sourceRef": {"kind": "HelmRepository", "name": "charts"}}});
    object(
        &format!("helm.toolkit.fluxcd.io/{version}"),
        "HelmRelease",
        namespace,
        name,
        json!({"interval": "10m", "chart": chart}),
    )
}

pub fn config_map(namespace: &str, name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": namespace, "name": name}, "data": data})
}

pub fn secret(namespace: &str, name: &str, data: Value) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": namespace, "name": name},
        "stringData": data,
    })
}

pub fn deployment(namespace: &str, name: &str) -> Value {
    let pod = json!({
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [{"name": "app", "image": "example.com/app:1"}]},
    });
    object(
        "apps/v1",
        "Deployment",
        namespace,
        name,
        json!({"selector": {"matchLabels": {"app": name}}, "template": pod}),
    )
}

/// A third party's CRD of `Widget`, from versions given as name and whether it is served. The last is stored.
pub fn widget_crd(group: &str, versions: &[(&str, bool)]) -> Value {
    let version = |(index, (name, served)): (usize, &(&str, bool))| {
        json!({
            "name": name, "served": served, "storage": index + 1 == versions.len(), "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
        })
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("widgets.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": versions.iter().enumerate().map(version).collect::<Vec<Value>>(),
        },
    })
}

pub fn install_crd(api: &Api, crd: &Value) {
    api.apply("tests", crd).unwrap();
    api.await_crd(crd);
}

pub fn flux_crd(release: &str, name: &str) -> Value {
    Api::flux_crds(release).into_iter().find(|crd| crd["metadata"]["name"] == name).unwrap()
}

pub fn delete_crd(api: &Api, name: &str) {
    api.delete(&crd_path(name));
    eventually("the CRD to go", || api.get(&crd_path(name)).code == 404);
}

pub fn install(api: &Api, version: &str) {
    api.install_flux(version);
    api.install_controllers(version, &[]);
}

/// Creates a Kustomization if need be, applies its objects, and records them as its inventory.
pub fn reconcile(api: &Api, kustomization: &Value, objects: &[Value]) {
    api.create_namespace(kustomization["metadata"]["namespace"].as_str().unwrap());
    if api.get(&api.path_of(kustomization)).code == 404 {
        api.apply(FLUX, kustomization).unwrap();
    }
    for object in objects {
        let mut object = object.clone();
        for key in ["name", "namespace"] {
            object["metadata"]["labels"][format!("kustomize.toolkit.fluxcd.io/{key}")] =
                kustomization["metadata"][key].clone();
        }
        api.apply(FLUX, &object).unwrap();
    }
    api.set_inventory(kustomization, objects);
}

/// A namespace whose one Kustomization applied a Deployment, since restarted by hand, and a ConfigMap.
pub fn restarted_app(server: &Server, namespace: &str) {
    let objects = [deployment(namespace, "api"), config_map(namespace, "settings", json!({"a": "1"}))];
    reconcile(server, &kustomization("v1", namespace, "apps"), &objects);
    server.kubectl(&["-n", namespace, "rollout", "restart", "deployment/api"]);
}

pub fn crd_path(name: &str) -> String {
    format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}")
}

pub fn stored_versions(api: &Api, crd: &str) -> Value {
    api.get(&crd_path(crd)).unwrap()["status"]["storedVersions"].clone()
}

/// What careless migration scripts do.
pub fn set_stored_versions(api: &Api, crd: &str, versions: &[&str]) {
    api.patch(&format!("{}/status", crd_path(crd)), "tests", &json!({"status": {"storedVersions": versions}})).unwrap();
}

/// `fix --cluster --apply`, which must succeed.
pub fn migrate(server: &Server, arguments: &[&str]) {
    let run = Workspace::new()
        .run(&[&["fix", "--cluster", "--apply", "--kubeconfig", &server.kubeconfig()], arguments].concat());
    assert_eq!(run.code, 0, "{run:?}");
}

/// Installs or upgrades, with real Helm, a chart of one template.
pub fn helm_install(
    server: &Server,
    namespace: &str,
    name: &str,
    template: &str,
    values: &Value,
) -> std::process::Output {
    let chart = Workspace::with(&[
        ("chart/Chart.yaml", "apiVersion: v2\nname: chart\nversion: 1.0.0\n"),
        ("chart/templates/all.yaml", template),
        ("values.json", &values.to_string()),
    ]);
    let mut helm = server.command("helm");
    helm.current_dir(chart.path()).args([
        "upgrade",
        "--install",
        name,
        "./chart",
        "-n",
        namespace,
        "-f",
        "values.json",
    ]);
    helm.arg("--create-namespace").output().unwrap()
}

#[track_caller]
pub fn assert_success(output: &std::process::Output) {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// Binds a ClusterRole to a user, in one namespace or in all, and waits until that is in force.
pub fn bind(server: &Server, user: &str, role: &str, namespace: Option<&str>) {
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": if namespace.is_some() { "RoleBinding" } else { "ClusterRoleBinding" },
        "metadata": {"name": format!("{user}-{role}"), "namespace": namespace},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [{"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": user}],
    });
    server.apply("tests", &binding).unwrap();
    let rule = &server.get(&format!("/apis/rbac.authorization.k8s.io/v1/clusterroles/{role}")).unwrap()["rules"][0];
    await_access(server, user, namespace, rule);
}

pub fn await_access(api: &Api, user: &str, namespace: Option<&str>, rule: &Value) {
    let attributes = json!({
        "namespace": namespace, "verb": rule["verbs"][0],
        "group": rule["apiGroups"][0], "resource": rule["resources"][0],
    });
    let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
    eventually("the role to be in force", || {
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        api.send("POST", path, "application/json", Some(&review)).unwrap()["status"]["allowed"] == true
    });
}

/// Gives a user a role of these rules.
pub fn grant(server: &Server, user: &str, role: &str, namespace: Option<&str>, rules: Value) {
    let manifest = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": role},
        "rules": rules,
    });
    server.apply("tests", &manifest).unwrap();
    bind(server, user, role, namespace);
}

pub fn read_everything() -> Value {
    json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}])
}
