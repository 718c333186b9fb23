//! `gate`, against a real API server.

use serde_json::{Value, json};

use super::release::{self, SOURCE};
use crate::support::server::{Options, Server};
use crate::support::{Run, Workspace, words};

#[track_caller]
fn assert_ends(run: Run, code: i32, text: &str) {
    let output: String = format!("{}{}", run.stdout, run.stderr);
    assert!(run.code == code && output.contains(text) && !output.contains("hunter2"), "{run:?}");
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn it_passes_only_once_the_release_is_up_and_all_is_ready_again() {
    let (server, workspace) = (Server::with(Options { users: &["guest"], ..Options::default() }), Workspace::new());
    let gate = |arguments: &str| {
        workspace.run(&words(&format!("gate --kubeconfig {} --context admin {arguments}", server.kubeconfig())))
    };
    assert_ends(gate("--flux 2.6.4"), 1, "no Flux controller");
    release::install(&server, &release::objects("2.6.4", &json!({})));
    let source: Value = server.apply_yaml("flux", SOURCE).remove(0);
    let path: String = server.path_of(&source);
    release::roll_out(&server);
    release::reconcile(&server, "True");
    server.apply_yaml("flux", &SOURCE.replace("fleet,", "never-ready,"));
    workspace.write("before.yaml", server.kubectl(&["get", "gitrepositories", "-A", "-o", "yaml"]));
    let check = "--flux 2.7.5 --before before.yaml";
    assert_ends(gate("--flux 2.6.4 --before before.yaml"), 0, "1 object Ready as before");
    assert_ends(gate(check), 1, "source-controller runs v1.6.2, and Flux 2.7.5 has v1.7.4");

    let (crds, controllers): (Vec<Value>, Vec<Value>) =
        release::objects("2.7.2", &json!({})).into_iter().partition(|object| object["kind"] != "Deployment");
    release::install(&server, &controllers);
    assert_ends(gate("--flux 2.7"), 1, "kustomize-controller has not rolled out");
    release::roll_out(&server);
    assert_ends(gate("--flux 2.7"), 1, "the CRD of ImagePolicy does not store v1");
    release::install(&server, &crds);
    assert_ends(gate("--flux 2.7"), 0, "Passed");
    assert_ends(gate(check), 1, "and Flux 2.7.5 has");
    release::install(&server, &release::objects("2.7.5", &json!({})));
    release::roll_out(&server);

    // A status that the old controller wrote proves nothing.
    server
        .patch(&path, "flux", &json!({"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": "1"}}}))
        .unwrap();
    assert_ends(gate(check), 1, "GitRepository/flux-system/fleet has not been reconciled yet");
    release::reconcile(&server, "False");
    assert_ends(gate(&format!("{check} --wait 1s")), 1, "1 failure");
    assert_ends(gate(check), 1, "GitRepository/flux-system/fleet is no longer Ready: Fetched");
    release::reconcile(&server, "True");
    assert_ends(gate(check), 0, "Passed: admin runs Flux 2.7.5");
    server.patch(&path, "flux", &json!({"spec": {"suspend": true}})).unwrap();
    assert_ends(gate(check), 0, "1 suspended and so not tried");
    server.delete(&path).unwrap();
    assert_ends(gate(check), 1, "fleet is gone");
    assert_ends(gate(&format!("{check} --except GitRepository/flux-system/fleet")), 0, "Passed");

    let image = json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "example.com/source-controller@sha256:1"}]);
    server.patch("/apis/apps/v1/namespaces/flux-system/deployments/source-controller", "flux", &image).unwrap();
    release::roll_out(&server);
    assert_ends(gate("--flux 2.7.5"), 3, "its image does not tell");

    workspace.write("other.yaml", workspace.read("before.yaml").replace("uid: ", "uid: 0"));
    assert_ends(gate("--flux 2.7.5 --before other.yaml"), 2, "of another cluster");
    let as_guest = format!("gate --kubeconfig {} --context guest --flux 2.7.5", server.kubeconfig_of("guest"));
    assert_ends(workspace.run(&words(&as_guest)), 2, "cannot read cluster guest");
}

#[test]
fn bad_input_is_refused_before_any_cluster_is_read() {
    let workspace = Workspace::with(&[("empty.yaml", ""), ("odd.yaml", "kind: List\nitems: hunter2\n")]);
    for (arguments, cause) in [
        ("--flux latest", "`latest` is not a version"),
        ("--flux 2.99.0", "the catalog has no Flux 2.99.0"),
        ("--flux 2.7 --before empty.yaml", "empty.yaml:1: not a list of Flux objects"),
        ("--flux 2.7 --before odd.yaml", "odd.yaml:2: not a list of Flux objects"),
        ("--flux 2.7 -n apps", "whole cluster"),
    ] {
        assert_ends(workspace.run(&words(&format!("gate --context prod {arguments}"))), 2, cause);
    }
}
