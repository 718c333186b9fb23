//! What no file shows: Helm's storage, fields stored in an old version, and objects in no scanned file.

use serde_json::{Value, json};

use super::scene::*;
use crate::support::Workspace;
use crate::support::server::Server;

fn repository_template(version: &str) -> String {
    let mut repository = git_repository(version, "", "tenant");
    repository["metadata"] = json!({"name": "tenant"});
    repository["spec"]["url"] = json!("https://example.com/{{ .Values.path }}");
    serde_yaml::to_string(&repository).unwrap()
}

#[test]
#[ignore = "needs etcd, kube-apiserver and helm"]
fn an_old_api_in_a_release_stored_by_real_helm_is_found_without_its_values() {
    let server = Server::start();
    install(&server, "2.6.4");
    let values = json!({"path": "m4rker-path", "password": "m4rker-password"});
    let upgrade = |namespace: &str, version: &str| {
        helm_install(&server, namespace, "sync", &repository_template(version), &values)
    };
    assert_success(&upgrade("old", "v1beta1"));
    // Only a superseded revision of this twin has the old version.
    assert_success(&upgrade("upgraded", "v1beta1"));
    assert_success(&upgrade("upgraded", "v1"));

    let run = audit(&server, &["--target", "2.7"]);
    let [finding] = &run.findings("helm-stored-api")[..] else { panic!("{run:?}") };
    assert!(finding["severity"] == "error" && message(finding).contains("old/sync"), "{finding}");
    assert_eq!(finding["object"]["apiVersion"], "source.toolkit.fluxcd.io/v1beta1");
    let snapshot = Workspace::new().run(&["snapshot", "--cluster", "--kubeconfig", &server.kubeconfig()]);
    assert!(!run.stdout.contains("m4rker") && !snapshot.stdout.contains("m4rker") && snapshot.code == 0);
    assert_eq!(audit(&server, &[]).findings("helm-stored-api")[0]["severity"], "warning");

    migrate(&server, &[]);
    install(&server, "2.7.5");
    assert_eq!(audit(&server, &[]).findings("helm-stored-api")[0]["severity"], "error");
    let stuck = upgrade("old", "v1");
    assert!(String::from_utf8_lossy(&stuck.stderr).contains("current release manifest"), "{stuck:?}");
    assert_success(&upgrade("upgraded", "v1"));
}

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn a_field_that_only_the_old_version_shows_is_found_until_a_write_destroys_it() {
    let server = Server::start();
    install(&server, "0.41.2");
    let [mut patched, plain] = ["patched", "plain"].map(|name| kustomization("v1beta2", "flux-system", name));
    patched["spec"]["patchesStrategicMerge"] = json!([deployment("web", "api")]);
    patched["spec"]["validation"] = json!("client");
    for object in [&patched, &plain] {
        server.apply(FLUX, object).unwrap();
    }
    assert_eq!(audit(&server, &[]).findings("stored-field"), [Value::Null; 0]);

    install(&server, "2.6.4");
    let findings = audit(&server, &[]).findings("stored-field");
    assert!(
        findings.len() == 2 && findings.iter().all(|finding| finding["object"]["name"] == "patched"),
        "{findings:?}"
    );
    let severity_of =
        |field: &str| &findings.iter().find(|finding| message(finding).contains(field)).unwrap()["severity"];
    assert_eq!([severity_of("spec.patchesStrategicMerge"), severity_of("spec.validation")], ["warning", "info"]);

    server.patch(&server.path_of(&patched), "tests", &json!({})).unwrap();
    assert_eq!(audit(&server, &[]).findings("stored-field"), [Value::Null; 0]);
}

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn only_flux_objects_that_no_scanned_file_can_have_made_are_called_out() {
    let (server, here) = (Server::shared(), "by-hand");
    server.create_namespace(here);
    for name in ["in-git", "prod-prefixed", "team-eu", "by-hand"] {
        server.apply("kubectl", &git_repository("v1", here, name)).unwrap();
    }
    let chart = json!({"chart": "web", "interval": "1m", "sourceRef": {"kind": "HelmRepository", "name": "charts"}});
    server
        .apply("helm-controller", &object("source.toolkit.fluxcd.io/v1", "HelmChart", here, "by-hand-web", chart))
        .unwrap();
    let files: String = ["in-git", "prefixed", "team-${region}"]
        .map(|name| format!("---\n{}\n", git_repository("v1", "elsewhere", name)))
        .concat();
    let workspace =
        Workspace::with(&[("sources.yaml", &files), ("prod/kustomization.yaml", "namePrefix: prod-\nresources: []\n")]);

    let run = workspace.audit(&[".", "--cluster", "--kubeconfig", &server.kubeconfig(), "-n", here]);
    let names: Vec<Value> =
        run.findings("not-in-git").iter().map(|finding| finding["object"]["name"].clone()).collect();
    assert_eq!(names, ["by-hand"], "{run:?}");
    assert_eq!(audit(server, &["-n", here]).findings("not-in-git"), [Value::Null; 0]);
}
