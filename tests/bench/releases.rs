//! `audit --cluster` of 500 stored Helm releases, for the memory that they take.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use rayon::prelude::*;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::Options;
use crate::cluster::app;
use crate::measure::{Row, medians, once};
use crate::support::Workspace;
use crate::support::server::Server;

const RELEASES: usize = 500;
const NAMESPACE: &str = "apps";

/// `lines` of 65 bytes that compress by half, as a chart's files do.
fn filler(seed: &str, lines: usize) -> String {
    (0..lines).map(|line| hex::encode(Sha256::digest(format!("{seed}{line}"))) + "\n").collect()
}

/// Helm's record of a release with 200 values, a chart of 260 kB and a manifest of 130 kB.
fn stored(name: &str, objects: &[Value]) -> Value {
    let values: Map<String, Value> =
        (0..200).map(|key| (format!("setting{key}"), json!(format!("{name}.example.com/value-{key}")))).collect();
    let record = json!({
        "name": name, "namespace": NAMESPACE, "version": 1, "info": {"status": "deployed"}, "config": values,
        "chart": {"templates": [{"name": "templates/all.yaml", "data": filler(name, 4_000)}]},
        "manifest": objects.iter().map(|it| format!("---\n{}", serde_yaml::to_string(it).unwrap())).collect::<String>(),
    });
    let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
    packed.write_all(record.to_string().as_bytes()).unwrap();
    let labels = json!({"owner": "helm", "name": name, "status": "deployed", "version": "1"});
    json!({
        "apiVersion": "v1", "kind": "Secret", "type": "helm.sh/release.v1",
        "metadata": {"namespace": NAMESPACE, "name": format!("sh.helm.release.v1.{name}.v1"), "labels": labels},
        "data": {"release": STANDARD.encode(STANDARD.encode(packed.finish().unwrap()))},
    })
}

fn install(server: &Server, name: &str) {
    let mut objects: [Value; 4] = app(NAMESPACE, name);
    objects.iter_mut().for_each(|object| object["metadata"]["labels"] = json!({"app": name}));
    let panel =
        |number: usize| format!("{{\"id\": {number}, \"title\": \"Requests to {name}\", \"type\": \"graph\"}},\n");
    objects[2]["data"]["dashboard.json"] = json!((0..2_200).map(panel).collect::<String>());
    let release = json!({
        "apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"namespace": NAMESPACE, "name": name},
        "spec": {"interval": "10m", "chartRef": {"kind": "OCIRepository", "name": "chart"}},
    });
    for object in objects.iter().chain([&stored(name, &objects), &release]) {
        server.apply("helm-controller", object).unwrap();
    }
}

pub fn run(_options: &Options) -> Vec<Row> {
    let server = Server::start();
    server.install_flux("2.9.4");
    server.install_controllers("2.9.4", &[]);
    server.create_namespace(NAMESPACE);
    (0..RELEASES).into_par_iter().for_each(|number| install(&server, &format!("app-{number}")));

    let workspace = Workspace::new();
    let audit = ["audit", "--format", "json", "--cluster", "--kubeconfig", &server.kubeconfig()];
    let get = ["get", "secrets,deployments,services,configmaps,serviceaccounts", "-A", "-o", "json"];
    let [ours, kubectl] =
        medians(3, [&mut || once(&mut workspace.command(&audit)), &mut || once(server.command("kubectl").args(get))]);
    vec![Row {
        work: format!("`audit --cluster`, {RELEASES} Helm releases"),
        ours,
        baseline: "`kubectl get -A -o json`",
        baseline_time: kubectl.time,
        ratio_limit: 1.0,
        mib_limit: Some(150),
    }]
}
