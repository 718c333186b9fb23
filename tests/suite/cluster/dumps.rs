//! Snapshots built from what kubectl printed.

use serde_json::{Value, json};

use super::scene::*;
use super::without_access;
use crate::support::Workspace;
use crate::support::server::Server;

fn list(objects: &[Value]) -> String {
    let live = |object: &Value| {
        let mut object = object.clone();
        object["metadata"]["uid"] = json!("1");
        object
    };
    json!({"apiVersion": "v1", "kind": "List", "items": objects.iter().map(live).collect::<Vec<Value>>()}).to_string()
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn a_dump_gives_the_findings_of_the_live_cluster() {
    let (server, workspace) = (Server::start(), Workspace::new());
    install(&server, "0.41.2");
    server.create_namespace("web");
    server.apply("add-on", &git_repository("v1beta2", "web", "repo")).unwrap();
    install(&server, "2.6.4");
    restarted_app(&server, "web");
    server.apply("tests", &secret("web", "unrelated", json!({"a": "b"}))).unwrap();
    let live = audit(&server, &["--target", "2.8"]);
    for rule in ["stored-version", "managed-fields-version", "stored-field", "foreign-manager"] {
        assert!(!live.findings(rule).is_empty(), "{rule}: {live:?}");
    }

    let kinds = "crds,kustomizations,gitrepositories,deployments,configmaps,secrets";
    let old_views =
        "gitrepositories.v1beta2.source.toolkit.fluxcd.io,kustomizations.v1beta2.kustomize.toolkit.fluxcd.io";
    let dump = |kinds: &str, format: &str| server.kubectl(&["get", kinds, "-A", "-o", format, "--show-managed-fields"]);
    workspace.write("version.json", server.kubectl(&["version", "-o", "json"]));
    for format in ["json", "yaml"] {
        workspace.write("all", dump(kinds, format));
        workspace.write("old", dump(old_views, format));
        let run = workspace.run(&[
            "snapshot",
            "--from-dump",
            "all",
            "old",
            "version.json",
            "--name",
            "admin",
            "-o",
            "cluster.json",
        ]);
        assert_eq!(run.code, 0, "{run:?}");
        assert_eq!(
            without_access(&workspace.audit(&["--snapshot", "cluster.json", "--target", "2.8"]).json()["findings"]),
            without_access(&live.json()["findings"])
        );
    }
    let without_old_views = workspace.audit(&["--snapshot", "all", "--fail-on", "never"]);
    assert!(gaps(&without_old_views).contains("kubectl get gitrepositories.v1beta2.source.toolkit.fluxcd.io -A"));

    workspace.write("plain.yaml", server.kubectl(&["get", &format!("{kinds},{old_views}"), "-A", "-o", "yaml"]));
    let plain = workspace.audit(&["--snapshot", "plain.yaml"]);
    assert_eq!((plain.code, plain.findings("foreign-manager").len()), (3, 0), "{plain:?}");
    assert!(gaps(&plain).contains("drift and written versions in plain.yaml"), "{}", gaps(&plain));
}

#[test]
fn what_a_dump_leaves_out_is_unchecked_and_not_missing() {
    let mut owner = kustomization("v1", "web", "apps");
    owner["status"] = json!({
        "inventory": {"entries": [{"id": "web_api_apps_Deployment", "v": "v1"},
                                  {"id": "web_api__Service", "v": "v1"}]},
    });
    let workspace = Workspace::with(&[("dump.json", &list(&[owner]))]);
    let snapshot = workspace.run(&["snapshot", "--from-dump", "dump.json"]);
    assert_eq!(
        snapshot.json()["cluster"]["objects"],
        json!({"/Service/web/api": "unread", "apps/Deployment/web/api": "unread"})
    );

    let run = workspace.audit(&["--snapshot", "dump.json"]);
    assert_eq!((snapshot.code, run.code), (3, 3), "{run:?}");
    for command in ["customresourcedefinitions", "deployments.apps", "service", "secrets"] {
        assert!(gaps(&run).contains(&format!("`kubectl get {command}")), "{command}: {}", gaps(&run));
    }
    assert!(gaps(&run).contains("no object in it has managedFields"));
}

#[test]
fn an_undecodable_helm_release_is_a_gap_that_quotes_nothing() {
    use base64::Engine;
    use std::io::Write;
    let encode = |bytes: &[u8]| base64::engine::general_purpose::STANDARD.encode(bytes);
    let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    member.write_all(&[b' '; 1 << 20]).unwrap();
    let cases: [(Vec<u8>, &str); 2] = [
        (member.finish().unwrap().repeat(65), "limit of 64 MiB"),
        (br#"{"version": "m4rker"}"#.into(), "not a Helm release"),
    ];
    for (stored, cause) in cases {
        let mut revision = secret("web", "sh.helm.release.v1.web.v1", json!({}));
        revision["data"] = json!({"release": encode(encode(&stored).as_bytes())});
        let run = Workspace::with(&[("dump.json", &list(&[revision]))]).audit(&["--snapshot", "dump.json"]);
        let named = gaps(&run).lines().any(|gap| gap.contains("sh.helm.release.v1.web.v1") && gap.contains(cause));
        assert!(run.code == 3 && named && !run.stdout.contains("m4rker"), "{run:?}");
    }
}
