//! The snapshots under `fixtures/`, recorded from a real server.
//!
//! Each test checks that a fresh recording trips the same rules as the committed one. `RECORD=1` replaces that.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::scene::*;
use crate::support::server::{ADMIN, Server};
use crate::support::{Workspace, project_path, words};

/// `directory` is under `fixtures/`, and `arguments` audit it.
fn record(server: &Server, directory: &str, arguments: &[&str]) {
    let access = ["--context", ADMIN, "--kubeconfig", &server.kubeconfig()];
    let run = Workspace::new().run(&[&["snapshot", "--name", "prod"], &access[..]].concat());
    assert_eq!(run.code, 0, "{}", run.stderr);
    if std::env::var_os("RECORD").is_some() {
        std::fs::write(project_path("fixtures").join(directory).join("cluster.json"), &run.stdout).unwrap();
    }
    let workspace = Workspace::from_fixture(directory);
    let findings = || -> BTreeSet<String> {
        let identity = |finding: &Value| format!("{} {}", finding["rule"], finding["severity"]);
        workspace.audit(arguments).all_findings().iter().map(identity).collect()
    };
    let committed = findings();
    workspace.write("cluster.json", &run.stdout);
    assert_eq!(findings(), committed, "{directory}");
}

fn record_rule(server: &Server, rule: &str, side: &str) {
    let directory = format!("rules/{rule}/{side}");
    let arguments = std::fs::read_to_string(project_path("fixtures").join(&directory).join("args")).unwrap();
    record(server, &directory, &words(&arguments));
}

#[test]
#[ignore = "needs etcd, kube-apiserver and helm"]
fn the_rules_fixtures_are_what_a_real_server_gives() {
    const REPOSITORIES: &str = "helmrepositories.source.toolkit.fluxcd.io";
    let server = Server::start();
    let chart = |version: &str| {
        let spec = json!({"interval": "1h", "url": "https://charts.example.com"});
        object(&format!("source.toolkit.fluxcd.io/{version}"), "HelmRepository", "flux-system", "charts", spec)
            .to_string()
    };

    install_crd(&server, &flux_crd("2.2.3", REPOSITORIES));
    install(&server, "2.7.5");
    record_rule(&server, "stored-version", "flagged");
    migrate(&server, &["--unsafe"]);
    record_rule(&server, "stored-version", "clean");

    server.apply("dashboard", &git_repository("v1beta2", "flux-system", "fleet")).unwrap();
    record_rule(&server, "managed-fields-version", "flagged");
    migrate(&server, &["--unsafe"]);
    record_rule(&server, "managed-fields-version", "clean");
    record_rule(&server, "not-in-git", "flagged");
    record_rule(&server, "not-in-git", "clean");

    assert_success(&helm_install(&server, "flux-system", "sources", &chart("v1beta2"), &json!({})));
    migrate(&server, &["--unsafe"]);
    record_rule(&server, "helm-stored-api", "flagged");
    assert_success(&helm_install(&server, "flux-system", "sources", &chart("v1"), &json!({})));
    record_rule(&server, "helm-stored-api", "clean");

    let mut patched = kustomization("v1beta2", "flux-system", "apps");
    patched["spec"]["patchesStrategicMerge"] = json!([config_map("web", "settings", json!({"debug": "false"}))]);
    delete_crd(&server, KUSTOMIZATIONS);
    install_crd(&server, &flux_crd("0.41.2", KUSTOMIZATIONS));
    server.apply(FLUX, &patched).unwrap();
    install(&server, "2.7.5");
    record_rule(&server, "stored-field", "flagged");
    migrate(&server, &["--unsafe"]);
    record_rule(&server, "stored-field", "clean");
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kubectl and kustomize"]
fn the_demo_cluster_is_what_a_real_server_gives() {
    let (server, repository) = (Server::start(), project_path("fixtures/demo/repo"));
    let objects_of = |yaml: &str| -> Vec<Value> {
        serde_yaml::Deserializer::from_str(yaml).map(|document| Value::deserialize(document).unwrap()).collect()
    };
    let build = |path: &str| objects_of(&server.kubectl(&["kustomize", repository.join(path).to_str().unwrap()]));
    let mut cluster = build("clusters/prod/flux-system");
    cluster.extend(objects_of(&std::fs::read_to_string(repository.join("clusters/prod/apps.yaml")).unwrap()));
    let root =
        cluster.iter().find(|it| it["kind"] == "Kustomization" && it["metadata"]["name"] == "flux-system").unwrap();

    // This cluster first ran Flux 2.1, which stored HelmRelease as v2beta1.
    install_crd(&server, &flux_crd("2.1.2", "helmreleases.helm.toolkit.fluxcd.io"));
    server.install_flux("2.6.4");
    delete_crd(&server, "imageupdateautomations.image.toolkit.fluxcd.io");
    reconcile(&server, root, &cluster);
    // Writing an inventory, which v1beta1 lacks, would make the server erase managedFields of that version.
    let apps = kustomization("v1", "flux-system", "apps");
    let at_v1 = json!([{"op": "replace", "path": "/metadata/managedFields/0/apiVersion", "value": apps["apiVersion"]}]);
    server.patch(&server.path_of(&apps), "tests", &at_v1).unwrap();
    reconcile(&server, &apps, &build("apps/prod"));
    server.kubectl(&["-n", "web", "rollout", "restart", "deployment/api"]);
    record(&server, "demo", &["--snapshot", "cluster.json", "--target", "2.7"]);
}
