//! `fluxaudit snapshot` and `--snapshot`.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::scene::*;
use super::without_access;
use crate::support::server::Server;
use crate::support::{Workspace, project_path, utf16};

fn recorded() -> String {
    std::fs::read_to_string(project_path("fixtures/rules/stored-version/flagged/cluster.json")).unwrap()
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn a_snapshot_gives_the_same_report_offline() {
    let (server, workspace) = (Server::shared(), Workspace::new());
    restarted_app(server, "offline");
    let live = audit(server, &["-n", "offline"]);
    assert_eq!(live.findings("foreign-manager").len(), 1, "{live:?}");
    for file in ["cluster.json", "cluster.json.gz"] {
        let run = workspace.run(&[
            "snapshot",
            "--cluster",
            "--kubeconfig",
            &server.kubeconfig(),
            "-n",
            "offline",
            "-o",
            file,
        ]);
        assert_eq!((run.code, run.stdout.as_str(), run.stderr.as_str()), (0, "", ""));
        assert_eq!(without_access(workspace.audit(&["--snapshot", file]).stdout), without_access(&live.stdout));
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn a_snapshot_holds_what_flux_applies_and_what_surrounds_it() {
    let (server, here) = (Server::shared(), "surrounded");
    let (parent, deleted) = (config_map(here, "parent", json!({})), config_map(here, "deleted", json!({})));
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
        "metadata": {"name": "surrounded:reader"},
    });
    let owner = kustomization("v1", here, "apps");
    let members = [parent.clone(), deleted.clone(), role, secret(here, "token", json!({"key": "value"}))];
    reconcile(server, &owner, &members);
    server.delete(&server.path_of(&deleted)).unwrap();
    let uninstalled = object("gone.example.com/v1", "Gadget", here, "g", json!({}));
    let mut listed: Vec<Value> = [&members[..], &[uninstalled]].concat();
    listed[2]["metadata"]["namespace"] = json!("given-by-kustomize");
    server.set_inventory(&owner, &listed);
    let mut child = deployment(here, "child");
    let uid = server.get(&server.path_of(&parent)).unwrap()["metadata"]["uid"].clone();
    child["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "parent", "uid": uid, "controller": true}]);
    let scale =
        json!({"maxReplicas": 3, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "child"}});
    for other in
        [child, deployment(here, "stranger"), object("autoscaling/v2", "HorizontalPodAutoscaler", here, "hpa", scale)]
    {
        server.apply("operator", &other).unwrap();
    }

    let run = Workspace::new().run(&["snapshot", "--cluster", "--kubeconfig", &server.kubeconfig(), "-n", here]);
    let cluster = &run.json()["cluster"];
    let objects = &cluster["objects"];
    assert_eq!((run.code, objects.as_object().unwrap().len()), (0, 5), "{}", run.stderr);
    assert_eq!(
        [&objects["/ConfigMap/surrounded/deleted"], &objects["gone.example.com/Gadget/surrounded/g"]],
        ["missing"; 2]
    );
    assert_eq!(objects["rbac.authorization.k8s.io/ClusterRole//surrounded:reader"]["present"]["kind"], "ClusterRole");
    assert_eq!(objects["/Secret/surrounded/token"]["present"]["data"], json!({"key": "<<withheld>>"}));
    assert_eq!(cluster["children"][0]["parent"], "/ConfigMap/surrounded/parent");
    assert_eq!(cluster["autoscalers"][0]["metadata"]["name"], "hpa");
    assert!(!run.stdout.contains("stranger") && run.stdout.contains("ghcr.io/fluxcd/kustomize-controller:v1.9"));
}

#[test]
fn a_damaged_snapshot_is_refused_by_name() {
    let whole = recorded();
    let mut dangling: Value = serde_json::from_str(&whole).unwrap();
    dangling["cluster"]["owners"] = json!([{"key": "g/K/n/n", "definition": 99, "objects": []}]);
    let mut compressed = GzEncoder::new(Vec::new(), Compression::default());
    compressed.write_all(whole.as_bytes()).unwrap();
    let cases: [(Vec<u8>, &str); 8] = [
        (whole[..whole.len() / 2].into(), "not valid JSON"),
        (whole.replace("\"fluxauditSnapshot\":1", "\"fluxauditSnapshot\":2").into(), "format version is 2"),
        (whole.replace("\"crds\"", "\"cdrs\"").into(), "unknown field `cdrs`"),
        (dangling.to_string().into(), "refers to what it does not hold"),
        (compressed.finish().unwrap()[..200].into(), "gzip is damaged"),
        (Vec::new(), "is empty"),
        ("{\"a\":".repeat(100_000).into(), "not valid JSON"),
        (deployment("web", "api").to_string().into(), "not from a cluster"),
    ];
    for (content, cause) in cases {
        let workspace = Workspace::new();
        workspace.write("bad.json", content);
        let run = workspace.audit(&["--snapshot", "bad.json"]);
        assert!(run.code == 2 && run.stderr.contains("bad.json") && run.stderr.contains(cause), "{cause}: {run:?}");
    }
}

#[test]
fn a_snapshot_that_unpacks_past_the_limit_is_refused() {
    let mut member = GzEncoder::new(Vec::new(), Compression::fast());
    member.write_all(&[b' '; 1 << 20]).unwrap();
    let workspace = Workspace::new();
    workspace.write("bomb.json.gz", member.finish().unwrap().repeat(513));
    let run = workspace.audit(&["--snapshot", "bomb.json.gz"]);
    assert!(run.code == 2 && run.stderr.contains("bomb.json.gz") && run.stderr.contains("limit of 512 MiB"), "{run:?}");
}

#[test]
fn line_ends_and_encodings_change_nothing() {
    let (whole, workspace) = (recorded(), Workspace::new());
    let utf16: Vec<u8> = utf16(&whole, u16::to_le_bytes);
    let report = |content: &[u8]| {
        workspace.write("cluster.json", content);
        workspace.audit(&["--snapshot", "cluster.json"])
    };
    let plain = report(whole.as_bytes());
    assert!(!plain.findings("stored-version").is_empty());
    for content in [&utf16, format!("\u{feff}{}", whole.replace('\n', "\r\n")).as_bytes()] {
        assert_eq!(report(content).stdout, plain.stdout);
    }
}

#[test]
fn several_snapshots_give_one_report_and_keep_their_clusters_apart() {
    let workspace = Workspace::with(&[("a.json", &recorded()), ("b.json", &recorded())]);
    let one = workspace.audit(&["--snapshot", "a.json"]).findings("stored-version");
    let both = workspace.audit(&["--snapshot", "a.json", "--snapshot", "b.json"]).findings("stored-version");
    let of_second = both.iter().filter(|finding| finding["cluster"].as_str().unwrap().ends_with("(b.json)"));
    assert_eq!((both.len(), of_second.count()), (2 * one.len(), one.len()));
}

#[test]
fn no_cluster_is_contacted_unless_asked_for() {
    let workspace = Workspace::with(&[("app.json", &deployment("web", "api").to_string())]);
    let (runs, requests) = super::http::serving(
        |_| super::http::Response::new(500, ""),
        |url| {
            workspace.write(
                "config",
                crate::support::server::kubeconfig(&[("prod", url, "admin")], "".as_ref()).to_string(),
            );
            [&["audit", "app.json"][..], &["snapshot"], &["audit", "app.json", "--kubeconfig", "config"]].map(
                |arguments| workspace.command(arguments).env("KUBECONFIG", "config").output().unwrap().status.code(),
            )
        },
    );
    assert_eq!((runs, requests.len()), ([Some(0), Some(2), Some(2)], 0));
}

#[test]
fn a_snapshot_that_has_lost_its_managed_fields_does_not_pass() {
    let workspace = Workspace::from_fixture("demo");
    let audit = || workspace.audit(&["--snapshot", "cluster.json", "--fail-on", "never"]);
    assert_eq!(audit().code, 0);
    workspace.write("cluster.json", workspace.read("cluster.json").replace("\"managedFields\"", "\"removed\""));
    let run = audit();
    assert_eq!(run.code, 3, "{run:?}");
    assert!(run.json()["unchecked"].to_string().contains("no object in it has managedFields"));
}
