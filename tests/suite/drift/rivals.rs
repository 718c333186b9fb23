//! Scenarios about autoscalers, injectors, operators and other deployers.

use serde_json::{Value, json};

use super::harness::yaml;
use super::lab::{Lab, assert_says};
use super::manifests::{
    IMAGE, NEW_ENV, SSA, autoscaler, config_map, deployment, env, kustomization, remove, set, webhook, widget, with,
};
use crate::support::server::{Reply, eventually};

const CA_BUNDLE: &str = "/webhooks/0/clientConfig/caBundle";

fn apply_unforced(lab: &Lab, manager: &str, object: &Value) -> Reply {
    let path: String = format!("{}?fieldManager={manager}", lab.server.path_of(object));
    lab.server.send("PATCH", &path, "application/apply-patch+yaml", Some(object))
}

/// What the HPA controller sends, without the wait for its next pass.
fn autoscale(lab: &Lab) {
    lab.server
        .patch(&format!("{}/scale", lab.path()), "kube-controller-manager", &json!({"spec": {"replicas": 3}}))
        .unwrap();
}

/// The Deployment that an operator makes from the lab's first object.
fn child_of(lab: &Lab) -> Value {
    let owner = json!({"apiVersion": "example.com/v1", "kind": "Widget", "name": "web", "uid": lab.live()["metadata"]["uid"], "controller": true});
    with(with(deployment(), "/metadata/ownerReferences/-", owner), "/metadata/namespace", json!(lab.namespace))
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t13_scaling_is_reverted_and_an_autoscaler_fights() {
    let mut lab = Lab::web("t13");
    lab.kubectl("scale deploy/web --replicas=3");
    lab.check(&["reverted .spec.replicas by kubectl"]);
    lab.server.apply("tests", &autoscaler("t13")).unwrap();
    eventually("the autoscaler", || lab.live()["spec"]["replicas"] == 3);
    lab.kubectl("delete hpa web");
    assert_eq!(lab.check(&["fight .spec.replicas by kube-controller-manager"])[0]["severity"], "error");
    lab.assert_revision(1);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t14_without_replicas_in_git_scaling_stays_and_patching_does_not() {
    let mut lab = Lab::new("t14", vec![deployment()]);
    remove(&mut lab.objects[0], "/spec/replicas");
    lab.push();
    lab.kubectl("scale deploy/web --replicas=3");
    lab.check(&[]);
    lab.set("kubectl-patch", "/spec/replicas", json!(4));
    lab.check(&["removed .spec.replicas by kubectl-patch"]);
    assert_eq!(lab.live()["spec"]["replicas"], 1);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t15_ignored_replicas_stay_through_a_change_in_git() {
    let mut lab = Lab::new("t15", vec![deployment()]);
    lab.spec = json!({"ignore": [{"paths": ["/spec/replicas"], "target": {"kind": "Deployment"}}]});
    lab.push();
    lab.kubectl("scale deploy/web --replicas=3");
    lab.check(&["kept .spec.replicas by kubectl"]);
    set(&mut lab.objects[0], IMAGE, json!("app:2"));
    lab.push();
    lab.check(&[]);
    assert_eq!(lab.live()["spec"]["replicas"], 3);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t16_the_printed_handover_keeps_replicas_that_leave_git() {
    for (name, hands_over, replicas) in [("t16", false, 1), ("t16-handover", true, 3)] {
        let mut lab = Lab::new(name, vec![with(deployment(), "/spec/replicas", json!(3))]).started();
        lab.repository.write("app/autoscaler.yaml", autoscaler(name).to_string());
        let foretold: Vec<Value> = lab.repository.audit(&["."]).findings("replicas-autoscaled");
        assert_says(&foretold[0], &["drops to 1"]);
        std::fs::remove_file(lab.repository.path().join("app/autoscaler.yaml")).unwrap();
        foretold.iter().filter(|_| hands_over).for_each(|finding| lab.carry_out(finding));
        remove(&mut lab.objects[0], "/spec/replicas");
        lab.push();
        assert_eq!(lab.live()["spec"]["replicas"], replicas);
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn the_printed_remedy_ends_a_fight_over_replicas() {
    let mut lab = Lab::web("replicas-fight");
    autoscale(&lab);
    lab.carry_out(&lab.findings()[0]);
    remove(&mut lab.objects[0], "/spec/replicas");
    lab.push();
    assert_eq!(lab.live()["spec"]["replicas"], 3);
    assert!(lab.findings().iter().all(|finding| finding["severity"] == "info"));
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t20_tanka_shares_conflicts_and_leaves_additions() {
    let mut lab = Lab::web("t20");
    apply_unforced(&lab, "tanka", &lab.objects[0]).unwrap();
    let findings: Vec<Value> = lab.check(&[]);
    assert_says(
        &findings[0],
        &["second-deployer", "shares .spec.replicas", "conflict", "--force", "Whatever it adds stays"],
    );
    let edited: Value = with(with(lab.objects[0].clone(), IMAGE, json!("app:2")), NEW_ENV, env("B"));
    assert_eq!(apply_unforced(&lab, "tanka", &edited).code, 409);
    lab.server.apply("tanka", &edited).unwrap();
    lab.check(&["kept app.env[name=\"B\"] by tanka", "reverted app.image by tanka, restart"]);
    lab.assert_revision(3);
    remove(&mut lab.objects[0], "/spec/template/spec/containers/0/args");
    lab.push();
    lab.check(&["kept app.args by tanka", "kept app.env[name=\"B\"] by tanka"]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t35_an_atomic_spec_conflicts_as_a_whole() {
    let monolith: Value = yaml("{apiVersion: example.com/v1, kind: Monolith, metadata: {name: web}, spec: {a: '1'}}");
    let mut lab = Lab::new("t35", vec![monolith]).started();
    apply_unforced(&lab, "tanka", &lab.objects[0]).unwrap();
    assert_says(&lab.check(&[])[0], &["second-deployer", "shares .spec with Flux"]);
    let edited: Value = with(lab.objects[0].clone(), "/spec/a", json!("2"));
    assert!(apply_unforced(&lab, "tanka", &edited).body["message"].as_str().unwrap().ends_with(": .spec"));
    lab.server.apply("tanka", &edited).unwrap();
    lab.check(&["reverted .spec by tanka"]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t24_two_kustomizations_fight_unless_one_skips() {
    let mut lab = Lab::new("t24", vec![config_map()]).started();
    lab.server.apply("tests", &kustomization("t24", "second", "./app", &json!({}))).unwrap();
    for name in ["second", "app"] {
        assert!(lab.reconcile_as(name)["changes"][0]["reverted"][0].as_str().unwrap().ends_with("fluxcd.io/name"));
        let findings: Vec<Value> = lab.findings();
        assert_eq!(findings.len(), 1);
        assert_says(&findings[0], &["two-owners", "error", "t24/app", "t24/second", "prune: disabled"]);
    }
    set(&mut lab.objects[0], SSA, json!("IfNotPresent"));
    lab.push();
    lab.reconcile_as("second");
    assert!(lab.findings().is_empty());
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t29_an_operator_that_does_not_force_gets_stuck() {
    let lab = Lab::new("t29", vec![widget()]).started();
    let (operator, child) = ("operator.example.com/host", child_of(&lab));
    apply_unforced(&lab, operator, &child).unwrap();
    lab.kubectl("rollout restart deploy/web --field-manager=vault-secrets-operator");
    assert!(lab.findings().is_empty());
    lab.kubectl("scale deploy/web --replicas=3");
    assert_says(&lab.findings()[0], &["operator-child", "Widget t29/web", "reverts", "stuck", "\"certain\":false"]);
    assert_eq!(apply_unforced(&lab, operator, &child).code, 409);
    lab.server.apply(operator, &child).unwrap();
    assert!(lab.findings().is_empty());
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t32_an_operator_that_replaces_its_child_undoes_reloader() {
    let lab = Lab::new("t32", vec![widget()]).started();
    let (child, path) = (child_of(&lab), "/apis/apps/v1/namespaces/t32/deployments");
    lab.server.send("POST", &format!("{path}?fieldManager=manager"), "application/json", Some(&child)).unwrap();
    lab.kubectl("set env deploy/web STAKATER_A_SECRET=1 --field-manager=Reloader");
    let findings: Vec<Value> = lab.findings();
    assert_says(&findings[0], &["operator-child", "Reloader", "Widget t32/web", "second rollout"]);
    assert!(!findings[0].to_string().contains("rollout-strategy"));
    lab.server.send("PUT", &format!("{path}/web?fieldManager=manager"), "application/json", Some(&child)).unwrap();
    assert!(lab.findings().is_empty());
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t33_an_injected_bundle_is_drift_only_against_a_placeholder() {
    let mut lab = Lab::new("t33", vec![webhook("t33")]).started();
    lab.set("cert-manager-cainjector", CA_BUNDLE, json!("Y2VydA=="));
    lab.set("some-operator", "/metadata/finalizers/-", json!("example.com/f"));
    lab.set("some-operator", "/metadata/annotations/example.com~1seen", json!("1"));
    assert!(lab.check(&[]).is_empty());
    set(&mut lab.objects[0], CA_BUNDLE, json!("Cg=="));
    lab.push();
    lab.set("cert-manager-cainjector", CA_BUNDLE, json!("Y2VydA=="));
    lab.check(&["fight .webhooks[name=\"check.example.com\"].clientConfig.caBundle by cert-manager-cainjector"]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn empty_rules_of_an_aggregated_role_fight() {
    let mut role: Value =
        yaml("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: aggregated}, rules: []}");
    role["aggregationRule"] =
        json!({"clusterRoleSelectors": [{"matchLabels": {"rbac.authorization.k8s.io/aggregate-to-view": "true"}}]});
    let mut lab = Lab::new("aggregated", vec![role]);
    lab.push();
    eventually("the rules", || lab.live()["rules"][0].is_object());
    assert_says(
        &lab.findings()[0],
        &["\"outcome\":\"fight\"", "clusterrole-aggregation-controller", "delete the field"],
    );
    remove(&mut lab.objects[0], "/rules");
    lab.push();
    assert!(lab.check(&[]).is_empty());
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn the_printed_ignore_rule_ends_a_fight() {
    let mut lab = Lab::new("ignore-rule", vec![webhook("ignore-rule")]).started();
    lab.set("pilot-discovery", "/webhooks/0/failurePolicy", json!("Ignore"));
    lab.spec = yaml(lab.findings()[0]["fix"]["yaml"].as_str().unwrap())["spec"].take();
    assert_eq!(lab.push(), json!({}));
    assert!(lab.check(&[]).is_empty());
}
