//! No secret value leaves the cluster, wherever it has spread to.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::proxy::{PROXIED, through_proxy};
use super::scene::*;
use crate::support::server::{Options, Server};
use crate::support::{FORMATS, Workspace};

const MARKER: &str = "m4rker";
const NAMESPACE: &str = "shop";
const CHART: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: from-chart}
data:
  url: "db?user={{ .Values.db.user }}"
  key: |
    {{- .Values.key | nindent 4 }}
---
apiVersion: v1
kind: Secret
metadata: {name: from-chart}
stringData: {generated: m4rker-generated}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: from-chart}
spec: {url: "https://example.com/{{ .Values.db.user }}"}
"#;

fn plant_markers(server: &Server) {
    server.create_namespace(NAMESPACE);
    server
        .apply("tests", &secret(NAMESPACE, "vars", json!({"PASSWORD": "m4rker-secret", "UNUSED": "m4rker-unused"})))
        .unwrap();
    server.apply("tests", &config_map(NAMESPACE, "vars", json!({"DOMAIN": "m4rker-config.example.com"}))).unwrap();

    let mut owner = kustomization("v1", NAMESPACE, "apps");
    let sources = json!([{"kind": "Secret", "name": "vars"}, {"kind": "ConfigMap", "name": "vars"}]);
    owner["spec"]["postBuild"] = json!({"substitute": {"INLINE": "m4rker-inline"}, "substituteFrom": sources});
    owner["spec"]["patches"] = json!([
        {"patch": "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\n\
                   metadata: {name: web}\nspec: {values: {a: m4rker-patch}}"},
        {"patch": "- {op: add, path: /spec/values/b, value: m4rker-operation}", "target": {"kind": "HelmRelease"}},
    ]);
    let mut app = deployment(NAMESPACE, "api");
    let container = &mut app["spec"]["template"]["spec"]["containers"][0];
    container["args"] = json!(["--password=m4rker-secret", "--harmless=visible-argument"]);
    container["env"] = json!([{"name": "HOST", "value": "api.m4rker-config.example.com"}]);
    container["volumeMounts"] = json!([{"name": "data", "mountPath": "/srv/m4rker-inline"}]);
    app["spec"]["template"]["spec"]["volumes"] = json!([{"name": "data", "emptyDir": {}}]);
    let values = json!({"db": {"user": "m4rker-value"}, "key": "m4rker-line-one\nm4rker-line-two"});
    let mut release = helm_release("v2", NAMESPACE, "web");
    release["spec"]["values"] = values.clone();
    let mut repository = git_repository("v1", NAMESPACE, "repo");
    repository["spec"]["url"] = json!("https://bot:m4rker-password@example.com/fleet.git?private_token=m4rker-token");
    let slack = json!({"type": "slack", "address": "https://hooks.example.com/services/m4rker-hook"});
    let provider = object("notification.toolkit.fluxcd.io/v1beta3", "Provider", NAMESPACE, "slack", slack);
    let token = secret(NAMESPACE, "token", json!({"token": "m4rker-data"}));
    reconcile(server, &owner, &[app, release, repository, provider, token]);
    assert_success(&helm_install(server, NAMESPACE, "web", CHART, &values));

    // Foreign edits make reports show these fields, and client-side apply copies a Secret into an annotation.
    let edited =
        Workspace::with(&[("secret.json", &secret(NAMESPACE, "token", json!({"token": "m4rker-edit"})).to_string())]);
    server.kubectl(&["apply", "-f", edited.path().join("secret.json").to_str().unwrap()]);
    let append = r#"[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--debug"}]"#;
    server.kubectl(&["-n", NAMESPACE, "patch", "deployment", "api", "--type=json", "-p", append]);
    server.kubectl(&["-n", NAMESPACE, "patch", "configmap", "from-chart", "-p", r#"{"data": {"url": "edited"}}"#]);
    server.kubectl(&[
        "-n",
        NAMESPACE,
        "patch",
        "hr",
        "web",
        "--type=merge",
        "-p",
        r#"{"spec": {"values": {"x": "m4rker-new"}}}"#,
    ]);
}

#[track_caller]
fn assert_no_marker(what: &str, text: &str) {
    for form in [MARKER.to_owned(), STANDARD.encode(MARKER)] {
        if let Some(at) = text.find(&form) {
            panic!("{what} leaks: {}", &text[text.floor_char_boundary(at.saturating_sub(200))..at + form.len()]);
        }
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kubectl and helm"]
fn markers_reach_no_snapshot_and_no_report() {
    let server = Server::with(Options { users: &["viewer"], ..Options::default() });
    install(&server, "2.9.4");
    plant_markers(&server);
    let all_but_secrets = json!([
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list"]},
        {"apiGroups": ["apps", "autoscaling", "apiextensions.k8s.io", "kustomize.toolkit.fluxcd.io",
                       "helm.toolkit.fluxcd.io", "source.toolkit.fluxcd.io", "notification.toolkit.fluxcd.io"],
         "resources": ["*"], "verbs": ["get", "list"]},
    ]);
    grant(&server, "viewer", "all-but-secrets", None, all_but_secrets);

    let workspace = Workspace::new();
    // The viewer cannot learn the variables' values, yet can read the objects that hold them.
    for (user, code, shows_harmless_text) in [("admin", 0, true), ("viewer", 3, false)] {
        let access = ["--cluster", "--kubeconfig", &server.kubeconfig_of(user)];
        let snapshot = workspace.run(&[&["snapshot"], &access[..]].concat());
        assert_eq!(snapshot.code, code, "{}", snapshot.stderr);
        assert_no_marker(&format!("{user}'s snapshot"), &format!("{}{}", snapshot.stdout, snapshot.stderr));
        assert!(snapshot.stdout.contains("apps/Deployment/shop/api"));
        assert_eq!(snapshot.stdout.contains("visible-argument"), shows_harmless_text);
        for format in FORMATS {
            let report = workspace.run(&[&["audit", "--verbose", "--format", format], &access[..]].concat());
            assert!(report.stdout.contains("foreign-manager"), "{format}: {report:?}");
            assert_no_marker(&format!("{user}'s {format} report"), &format!("{}{}", report.stdout, report.stderr));
        }
    }

    let kinds = "crds,ks,hr,gitrepositories,helmrepositories,providers,deployments,configmaps,secrets";
    workspace.write("dump.json", server.kubectl(&["get", kinds, "-A", "-o", "json", "--show-managed-fields"]));
    let from_dump = workspace.run(&["snapshot", "--from-dump", "dump.json"]);
    assert!(workspace.read("dump.json").contains(MARKER) && from_dump.code == 0, "{}", from_dump.stderr);
    assert_no_marker("a snapshot from a dump", &from_dump.stdout);

    let (run, requests) =
        through_proxy(&server, &workspace, |_| None, || workspace.run(&[&["snapshot"], &PROXIED[..]].concat()));
    let reads_data = requests
        .iter()
        .filter(|it| it.target.contains("/secrets") && !it.header("accept").contains("PartialObjectMetadata"));
    let targets: Vec<&str> = reads_data.map(|request| request.target.as_str()).collect();
    assert!(
        matches!(targets[..], ["/api/v1/namespaces/shop/secrets/vars", helm] if helm.contains("owner%3Dhelm")),
        "{targets:?}"
    );
    let sources: Value = run.json()["cluster"]["variableSources"].clone();
    assert_eq!(
        sources[1],
        json!({
            "key": "/Secret/shop/vars",
            "variables": {"read": {"PASSWORD": "<<withheld>>", "UNUSED": "<<withheld>>"}},
        })
    );
}
