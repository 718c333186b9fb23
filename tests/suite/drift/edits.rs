//! Scenarios about edits by people and tools.

use serde_json::{Value, json};

use super::judge::summaries;
use super::lab::{Lab, assert_says};
use super::manifests::{APP, IMAGE, NEW_ENV, SSA, config_map, deployment, env, manifest_text, remove, set, with};

const REVERTED_IMAGE: &str = "reverted app.image by kubectl-set, restart";

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t01_a_changed_image_is_reverted() {
    let mut lab = Lab::web("t01");
    lab.kubectl("set image deploy/web app=app:2");
    let text: String = lab.run(&["audit", "."]).stdout;
    for line in [
        "Deployment t01/web in cluster admin, from Kustomization t01/app",
        "git: \"app:1\"",
        "live: \"app:2\"",
        "kubectl-set, last at 2",
    ] {
        assert!(text.contains(line), "{text}");
    }
    let alone: Vec<Value> = lab.run(&["audit", "--format", "json"]).findings("foreign-manager");
    assert_eq!(summaries(&alone), [format!("{REVERTED_IMAGE}, uncertain")]);
    lab.check(&[REVERTED_IMAGE]);
    lab.assert_revision(3);
    lab.check(&[]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t06_nothing_protects_a_field_that_git_sets() {
    let mut lab = Lab::web("t06");
    lab.kubectl("set image deploy/web app=app:2 --field-manager=flux-client-side-apply");
    lab.check(&["reverted app.image by flux-client-side-apply, restart"]);
    lab.assert_revision(3);
    set(&mut lab.objects[0], SSA, json!("Merge"));
    lab.push();
    lab.kubectl("set image deploy/web app=app:2");
    lab.check(&[REVERTED_IMAGE]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t17_a_deleted_field_is_restored() {
    let mut lab = Lab::web("t17");
    lab.kubectl("set env deploy/web A-");
    lab.check(&["restored app.env, restart"]);
    lab.assert_revision(3);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t18_atomic_lists_metadata_and_pausing() {
    let mut lab = Lab::web("t18");
    lab.set("k9s", &format!("{APP}/args/-"), json!("c"));
    lab.check(&["reverted app.args by k9s, restart"]);
    lab.assert_revision(3);
    lab.kubectl("label deploy/web team=a");
    lab.set("kubectl-patch", "/metadata/finalizers/-", json!("example.com/f"));
    lab.check(&[
        "removed .metadata.finalizers[=\"example.com/f\"] by kubectl-patch",
        "removed .metadata.labels.team by kubectl-label",
    ]);
    lab.kubectl("rollout pause deploy/web");
    lab.check(&["removed .spec.paused by kubectl-rollout"]);
    lab.assert_revision(3);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t19_a_field_changed_and_changed_back_outlives_git() {
    let mut lab = Lab::web("t19");
    for args in [json!(["c"]), json!(["a", "b"])] {
        lab.set("k9s", &format!("{APP}/args"), args);
        lab.settle();
    }
    assert_says(&lab.check(&[])[0], &["latent-owner", "k9s", "args"]);
    remove(&mut lab.objects[0], &format!("{APP}/args"));
    lab.push();
    lab.check(&["kept app.args by k9s"]);
    lab.assert_revision(3);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t21_a_removed_item_takes_the_fields_of_others_along() {
    let mut lab = Lab::web("t21");
    lab.set("kubectl-edit", "/spec/template/spec/containers/-", json!({"name": "side", "image": "side:1"}));
    lab.settle();
    lab.set("Reloader", "/spec/template/spec/containers/1/env/-", env("STAKATER_A_SECRET"));
    lab.check(&[
        "removed .spec.template.spec.containers[name=\"side\"] by kubectl-edit, restart",
        "removed .spec.template.spec.containers[name=\"side\"].env[name=\"STAKATER_A_SECRET\"] by Reloader, restart",
    ]);
    lab.assert_revision(4);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t22_a_live_annotation_can_disable_but_not_if_not_present() {
    let mut lab = Lab::web("t22");
    lab.kubectl("annotate deploy/web kustomize.toolkit.fluxcd.io/ssa=IfNotPresent");
    lab.kubectl("set image deploy/web app=app:2");
    lab.check(&["removed .metadata.annotations.kustomize.toolkit.fluxcd.io/ssa by kubectl-annotate", REVERTED_IMAGE]);
    lab.assert_revision(3);
    lab.kubectl("annotate deploy/web kustomize.toolkit.fluxcd.io/reconcile=disabled");
    lab.kubectl("set image deploy/web app=app:2");
    lab.check(&[
        "kept .metadata.annotations.kustomize.toolkit.fluxcd.io/reconcile by kubectl-annotate",
        "kept app.image by kubectl-set",
    ]);
    lab.assert_revision(4);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t23_a_deleted_object_is_created_again() {
    let mut lab = Lab::new("t23", vec![config_map()]).started();
    lab.kubectl("delete configmap settings");
    lab.check(&["restored ."]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t25_an_edit_that_does_not_merge_blocks_everything() {
    for manager in ["k9s", "kubectl-edit"] {
        let mut lab = Lab::new(&format!("t25-{manager}"), vec![deployment(), config_map()]).started();
        let from_field: Value = json!({"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
        lab.set(manager, &format!("{APP}/env/0"), from_field);
        lab.kubectl("label configmap settings team=a");
        let findings: Vec<Value> = lab.check(&[
            &format!("blocked app.env[name=\"A\"].valueFrom by {manager}"),
            "kept .metadata.labels.team by kubectl-label",
        ]);
        lab.assert_revision(2);
        let blocker: &Value = findings.iter().find(|finding| finding["severity"] == "error").unwrap();
        lab.carry_out(blocker);
        assert!(lab.reconcile()["error"].is_null() && lab.findings().is_empty());
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t25_with_force_the_object_is_deleted() {
    let mut lab = Lab::new("t25-force", vec![deployment()]);
    lab.spec = json!({"force": true});
    lab.push();
    lab.set("k9s", "/spec/strategy", json!({"type": "Recreate"}));
    set(&mut lab.objects[0], "/spec/strategy/rollingUpdate/maxSurge", json!(1));
    lab.push();
    lab.set("k9s", "/spec/strategy", json!({"type": "Recreate"}));
    let findings: Vec<Value> =
        lab.check(&["removed .spec.strategy.type by k9s, restart", "restored .spec.strategy.rollingUpdate, restart"]);
    assert_says(&findings[0], &["deleting and recreating"]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t26_adopting_an_object_changes_no_default() {
    let mut lab = Lab::new("t26", vec![deployment()]);
    lab.repository.write("by-hand.yaml", manifest_text(&lab.objects));
    lab.kubectl(&format!("apply -f {}/by-hand.yaml", lab.repository.path().display()));
    lab.push();
    assert!(lab.check(&[]).is_empty());
    lab.kubectl(&format!("replace -f {}/by-hand.yaml", lab.repository.path().display()));
    lab.check(&["restored .metadata.labels"]);
    lab.assert_revision(1);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t27_an_edit_that_reaches_git_causes_no_further_rollout() {
    let mut lab = Lab::web("t27");
    lab.kubectl("set env deploy/web B=2");
    set(&mut lab.objects[0], NEW_ENV, env("B"));
    lab.push();
    assert!(lab.check(&[]).is_empty());
    lab.assert_revision(2);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t28_what_admission_does_is_no_drift() {
    let mut lab = Lab::new("t28", vec![config_map()]);
    let rule: Value =
        json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["configmaps"]});
    let mutation: &str = r#"Object{data: {"a": "rewritten", "added": "1"}}"#;
    for (kind, spec) in [
        (
            "MutatingAdmissionPolicy",
            json!({
                "reinvocationPolicy": "Never",
                "matchConstraints": {"resourceRules": [rule], "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "t28"}}},
                "mutations": [{"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": mutation}}],
            }),
        ),
        ("MutatingAdmissionPolicyBinding", json!({"policyName": "t28"})),
    ] {
        let api_version: &str = "admissionregistration.k8s.io/v1beta1";
        lab.server
            .apply(
                "tests",
                &json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "t28"}, "spec": spec}),
            )
            .unwrap();
    }
    let probe: Value = with(lab.objects[0].clone(), "/metadata/name", json!("probe"));
    crate::support::server::eventually("the policy", || lab.server.apply("tests", &probe).body["data"]["added"] == "1");
    lab.push();
    assert_eq!(lab.live()["data"], json!({"a": "rewritten", "added": "1"}));
    assert!(lab.check(&[]).is_empty());
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t37_kubectl_apply_is_undone_on_either_side() {
    let mut lab = Lab::web("t37");
    let edited: Value = with(with(lab.objects[0].clone(), IMAGE, json!("app:2")), NEW_ENV, env("B"));
    lab.repository.write("by-hand.txt", edited.to_string());
    for (flags, manager, revision) in
        [("--server-side=false", "kubectl-client-side-apply", 3), ("--server-side --force-conflicts", "kubectl", 5)]
    {
        lab.kubectl(&format!("apply {flags} -f {}/by-hand.txt", lab.repository.path().display()));
        lab.check(&[
            &format!("removed app.env[name=\"B\"] by {manager}, restart"),
            &format!("reverted app.image by {manager}, restart"),
        ]);
        lab.assert_revision(revision);
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t38_any_name_that_starts_with_kubectl_is_taken() {
    let mut lab = Lab::web("t38");
    lab.set("kubectl-myplugin", NEW_ENV, env("B"));
    lab.check(&["removed app.env[name=\"B\"] by kubectl-myplugin, restart"]);
    lab.assert_revision(3);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn a_suspended_kustomization_changes_nothing_until_it_is_resumed() {
    let mut lab = Lab::web("suspended");
    lab.spec = json!({"suspend": true});
    lab.push();
    lab.kubectl("set image deploy/web app=app:2");
    let findings: Vec<Value> = lab.check(&["kept app.image by kubectl-set"]);
    assert_says(&findings[0], &["warning", "suspended", "\"afterwards\":\"reverted\""]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn the_printed_removal_deletes_what_flux_never_would() {
    let mut lab = Lab::web("removal");
    lab.set("k9s", NEW_ENV, env("B"));
    lab.set("k9s", &format!("{APP}/livenessProbe"), json!({"httpGet": {"port": 80}}));
    lab.set("k9s", NEW_ENV, env("it's $HOME"));
    lab.set("k9s", "/metadata/finalizers/-", json!("example.com/f"));
    assert_eq!(lab.findings().len(), 4);
    (0..4).for_each(|_| lab.carry_out(&lab.findings()[0]));
    assert!(lab.check(&[]).is_empty());
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn the_printed_reconcile_request_reaches_the_kustomization() {
    let lab = Lab::web("request");
    lab.kubectl("set image deploy/web app=app:2");
    lab.carry_out(&lab.findings()[0]);
    let requested: Value = lab.server.get(&lab.server.path_of(&lab.kustomization())).unwrap();
    assert!(
        requested["metadata"]["annotations"]["reconcile.fluxcd.io/requestedAt"]
            .as_str()
            .unwrap()
            .parse::<u64>()
            .is_ok()
    );
    lab.reconcile();
    assert!(lab.findings().is_empty());
}
