//! Drift of 100 Kustomizations in one checkout, beside building each with kustomize in turn.

use std::process::Command;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::Options;
use crate::measure::{Row, Sample, medians, once};
use crate::support::Workspace;
use crate::support::server::{Server, program};

const KUSTOMIZATIONS: usize = 100;
const BASE: &str = "\
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: app, image: app, envFrom: [{configMapRef: {name: settings}}], resources: {limits: {cpu: 1000m}}}
";

fn build(repository: &Workspace, index: usize) -> Command {
    let mut command = Command::new(program("kustomize"));
    command.args(["build", &format!("apps/{index}")]).current_dir(repository.path());
    command
}

/// Returns the revision.
fn commit_overlays(repository: &Workspace) -> String {
    repository.write("base/web.yaml", BASE);
    repository.write("base/kustomization.yaml", "resources: [web.yaml]");
    for index in 0..KUSTOMIZATIONS {
        let overlay: Value = json!({
            "resources": ["../../base"], "namespace": "apps", "nameSuffix": format!("-{index}"),
            "images": [{"name": "app", "newTag": index.to_string()}],
            "configMapGenerator": [{"name": "settings", "literals": [format!("index={index}")]}],
        });
        repository.write(format!("apps/{index}/kustomization.yaml"), overlay.to_string());
    }
    crate::support::git::commit(repository)
}

/// Applies one overlay as Flux would, and then edits its Deployment.
fn deploy(server: &Server, repository: &Workspace, index: usize, revision: &str) {
    let name: String = format!("app-{index}");
    let built: Vec<u8> = build(repository, index).output().unwrap().stdout;
    let apply = |document: serde_yaml::Deserializer<'_>| {
        let mut object = Value::deserialize(document).unwrap();
        object["metadata"]["labels"] =
            json!({"kustomize.toolkit.fluxcd.io/name": name, "kustomize.toolkit.fluxcd.io/namespace": "apps"});
        server.apply("kustomize-controller", &object).unwrap()
    };
    let objects: Vec<Value> = serde_yaml::Deserializer::from_slice(&built).map(apply).collect();
    let kustomization: Value = json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": name, "namespace": "apps"},
        "spec": {"interval": "10m", "prune": true, "path": format!("./apps/{index}"), "sourceRef": {"kind": "GitRepository", "name": "fleet"}},
    });
    server.apply("tests", &kustomization).unwrap();
    server.set_inventory(&kustomization, &objects);
    server.set_status("gotk-kustomize-controller", &kustomization, &json!({"lastAppliedRevision": revision}));
    let removal: Value = json!([{"op": "remove", "path": "/spec/template/spec/containers/0/envFrom"}]);
    server.patch(&format!("/apis/apps/v1/namespaces/apps/deployments/web-{index}"), "kubectl-edit", &removal).unwrap();
}

pub fn run(_options: &Options) -> Vec<Row> {
    let (server, repository) = (Server::start(), Workspace::new());
    server.install_flux("2.9.4");
    server.install_controllers("2.9.4", &[]);
    server.create_namespace("apps");
    let revision: String = commit_overlays(&repository);
    (0..KUSTOMIZATIONS).for_each(|index| deploy(&server, &repository, index, &revision));

    let arguments: [&str; 7] = ["audit", ".", "--format", "json", "--cluster", "--kubeconfig", &server.kubeconfig()];
    // Only a render shows a deleted field.
    assert_eq!(repository.run(&arguments).findings("foreign-manager").len(), KUSTOMIZATIONS);
    let mut serial = || {
        let samples: Vec<Sample> = (0..KUSTOMIZATIONS).map(|index| once(&mut build(&repository, index))).collect();
        Sample { time: samples.iter().map(|sample| sample.time).sum(), ..samples[0] }
    };
    let [ours, baseline] = medians(3, [&mut || once(&mut repository.command(&arguments)), &mut serial]);
    vec![Row {
        work: format!("Drift of {KUSTOMIZATIONS} Kustomizations in one checkout"),
        ours,
        baseline: "as many `kustomize build` runs in turn",
        baseline_time: baseline.time,
        ratio_limit: 1.0,
        mib_limit: None,
    }]
}
