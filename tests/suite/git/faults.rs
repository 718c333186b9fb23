//! Faults that a later release mends: what plans and notes make of them.

use serde_json::{Value, json};

use super::manifests::*;
use crate::support::Workspace;
use crate::support::server::Server;

/// With the fault of Flux 2.7.0 to 2.8.6 if `policy` is IfNotPresent.
fn seeded(version: &str, images: &[(&str, &str)], policy: &str) -> Workspace {
    let role = format!(
        "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata:\n  name: seeded\n  namespace: web\n  \
         annotations: {{kustomize.toolkit.fluxcd.io/ssa: {policy}}}\n"
    );
    let workspace = Workspace::with(&[("clusters/prod/role.yaml", &role)]);
    bootstrap(&workspace, "prod", version, images);
    workspace
}

fn plan(workspace: &Workspace, arguments: &str) -> Value {
    workspace.run(&words(&format!("plan . --format json {arguments}"))).json()
}

fn stops(plan: &Value) -> Vec<&str> {
    plan["hops"].as_array().unwrap().iter().map(|hop| hop["to"].as_str().unwrap()).collect()
}

const FLAPS: &str = "deleted and made again";

#[test]
fn a_plan_goes_around_a_release_whose_fault_would_hit() {
    assert_eq!(stops(&plan(&seeded("2.2.3", &FLUX_2_2, "Merge"), "--target 2.9.4")), ["2.7.5", "2.9.4"]);
    let around: Value = plan(&seeded("2.2.3", &FLUX_2_2, "IfNotPresent"), "--target 2.9.4");
    assert_eq!(stops(&around), ["2.6.4", "2.9.4"]);
    assert_says(&around["hops"][0]["why"], "Flux 2.7.0 to 2.8.6 would bring the fault if-not-present-flaps");
    assert!(!around.to_string().contains(FLAPS));
}

#[test]
fn a_stop_that_has_to_be_made_tells_of_its_fault_once() {
    let workspace = seeded("2.6.4", &FLUX_2_6, "IfNotPresent");
    let each: Value = plan(&workspace, "--target 2.9.4 --every-minor");
    let tells: Vec<bool> = each["hops"].as_array().unwrap().iter().map(|hop| hop.to_string().contains(FLAPS)).collect();
    assert_eq!((stops(&each), tells), (vec!["2.7.5", "2.8.8", "2.9.4"], vec![true, false, false]));
    assert_says(&plan(&workspace, "--target 2.8.3")["hops"][0], "Flux 2.8.7 mends that");
}

#[test]
fn a_plan_asks_nothing_for_a_fault_that_its_upgrade_mends() {
    let workspace = seeded("2.6.4", &FLUX_2_6, "IfNotPresent");
    assert!(!plan(&workspace, "--current 2.8.3 --target 2.8.8").to_string().contains(FLAPS));
    assert_says(&plan(&workspace, "--current 2.8.3 --target 2.8.5"), FLAPS);
}

#[test]
fn notes_tell_of_the_faults_at_either_end() {
    let section = |arguments: &str| {
        let notes: String = seeded("2.6.4", &FLUX_2_6, "IfNotPresent").run(&words(arguments)).stdout;
        notes.split("\n## ").find(|section| section.contains(FLAPS)).map(|it| it.lines().next().unwrap().to_owned())
    };
    assert_eq!(section("notes . --target 2.7.5").as_deref(), Some("Known faults"));
    assert_eq!(section("notes . --current 2.7.5 --target 2.8.8").as_deref(), Some("Faults mended"));
    assert_eq!(section("notes . --target 2.8.8"), None);
}

#[test]
fn a_controller_from_the_mending_release_is_spared() {
    for (tag, count) in [(":v1.8.2", 1), (":v1.8.5", 0)] {
        let images = [("source", ":v1.8.1"), ("kustomize", tag), ("helm", ":v1.5.3")];
        let findings = seeded("2.8.3", &images, "IfNotPresent").audit(&[]).all_findings();
        assert_eq!(findings.iter().filter(|it| it["change"] == "if-not-present-flaps").count(), count, "{tag}");
    }
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_api_server_refuses_a_null_variable_and_takes_an_empty_one() {
    let server = Server::start();
    server.install_flux("2.9.4");
    server.create_namespace("flux-system");
    for (value, is_taken) in [(json!(null), false), (json!(""), true)] {
        let mut object: Value = serde_yaml::from_str(&kustomization("v1", "a", "./", "")).unwrap();
        object["spec"]["postBuild"] = json!({"substitute": {"A": value}});
        assert_eq!(server.apply("kustomize-controller", &object).is_success(), is_taken, "{value}");
    }
}
