//! Charts from a real OCI registry and an HTTP repository, both on loopback.

use crate::git::builds::FLUX_2_9;
use std::fs;
use std::net::TcpStream;
use std::process::Command;

use serde_json::json;

use super::*;
use crate::cluster::http::{Request, Response, serving};
use crate::support::server::{Supervised, eventually, free_ports, program};

/// A directory with the chart, packed as 1.0.0, whose Deployment server-side apply refuses.
fn packed() -> Workspace {
    let charts = Workspace::with(&[("app/Chart.yaml", CHART), ("app/templates/a.yaml", &deployment("bogus: 1", ""))]);
    helm(&charts, "package app");
    charts
}

fn helm(directory: &Workspace, arguments: &str) -> String {
    let output = Command::new(program("helm"))
        .args(words(arguments))
        .current_dir(directory.path())
        .env("HOME", directory.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// A cluster with one release of `app`, from a source of this kind and spec.
fn using(kind: &str, spec: Value, version: &str) -> Workspace {
    let chart: String = match kind {
        "OCIRepository" => "chartRef: {kind: OCIRepository, name: charts}".to_owned(),
        _ => format!(
            "chart: {}",
            json!({"spec": {"chart": "app", "version": version, "sourceRef": {"kind": kind, "name": "charts"}}})
        ),
    };
    let source = json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": kind, "metadata": {"name": "charts", "namespace": "flux-system"}, "spec": spec});
    let apps: String =
        format!("{}---\n{source}\n", object("helm/v2", "HelmRelease", "shop", &format!("interval: 5m\n{chart}")));
    let workspace = Workspace::with(&[("clusters/prod/apps.yaml", &apps)]);
    bootstrap(&workspace, "prod", "2.9.4", &FLUX_2_9);
    workspace
}

#[track_caller]
fn assert_rendered(workspace: &Workspace, arguments: &str) {
    let finding: Value = only(&workspace.audit(&words(arguments)), "helm-apply");
    assert_eq!(finding["object"]["name"], "shop");
}

#[test]
#[ignore = "needs kustomize, helm and crane"]
fn a_chart_is_pulled_from_a_registry_and_a_fixed_one_only_once() {
    let (charts, [port]) = (packed(), free_ports());
    let registry = Supervised::start(
        charts.path(),
        "crane",
        &["registry", "serve", &format!("--address=127.0.0.1:{port}")].map(str::to_owned),
    );
    eventually("the registry", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    let url: String = format!("oci://127.0.0.1:{port}/charts");
    let pushed: String = helm(&charts, &format!("push app-1.0.0.tgz {url} --plain-http"));
    let digest: &str = pushed.split_whitespace().find(|word| word.starts_with("sha256:")).unwrap();
    let at = |reference: Value| {
        using(
            "OCIRepository",
            json!({"interval": "1h", "url": format!("{url}/app"), "insecure": true, "ref": reference}),
            "",
        )
    };
    let fixed = [
        at(json!({"tag": "1.0.0"})),
        at(json!({"digest": digest})),
        using("HelmRepository", json!({"type": "oci", "url": url, "insecure": true}), "1.0.0"),
    ];
    let floating: Workspace = at(json!({"semver": "1.x"}));
    fixed.iter().chain([&floating]).for_each(|workspace| assert_rendered(workspace, "--allow-remote-charts"));
    assert_says(
        &at(json!({"tag": "2.0.0"})).audit(&["--allow-remote-charts"]).json()["notes"],
        "cannot be pulled from oci://127.0.0.1",
    );
    drop(registry);
    fixed.iter().for_each(|workspace| assert_rendered(workspace, "--allow-remote-charts"));
    assert_says(&floating.audit(&["--allow-remote-charts"]).json()["notes"], "cannot be pulled");
    assert_says(&fixed[0].audit(&[]).json()["notes"], "--allow-remote-charts would pull");
}

#[test]
#[ignore = "needs kustomize and helm"]
fn a_chart_is_pulled_from_an_http_repository_only_with_the_flag() {
    let charts: Workspace = packed();
    helm(&charts, "repo index .");
    let files = |request: &Request| Response::Bytes(fs::read(charts.path().join(&request.target[1..])).unwrap());
    let repository = |url: &str| using("HelmRepository", json!({"url": url}), ">=1");
    assert_eq!(serving(files, |url| repository(url).audit(&[])).1.len(), 0);
    assert_eq!(serving(files, |url| assert_rendered(&repository(url), "--allow-remote-charts")).1.len(), 2);
    assert_rendered(
        &repository("https://charts.example.com"),
        &format!("--source flux-system/charts={}", charts.path().display()),
    );
}

#[test]
#[ignore = "needs kustomize and helm"]
fn a_repository_that_refuses_or_stalls_is_a_note_without_its_password() {
    type Answer = fn() -> Response;
    let answers: [(Answer, &str); 2] =
        [(|| Response::new(401, ""), "401"), (|| Response::Stall(""), "did not finish in 5 seconds")];
    for (answer, note) in answers {
        let audit = |url: &str| {
            using("HelmRepository", json!({"url": url.replace("://", "://user:hunter2@")}), "1.0.0")
                .audit(&words("--allow-remote-charts --build-timeout 5"))
        };
        let (run, _) = serving(|_| answer(), audit);
        assert_says(&run.json()["notes"], note);
        assert!(run.code == 0 && !run.stdout.contains("hunter2"), "{run:?}");
    }
}
