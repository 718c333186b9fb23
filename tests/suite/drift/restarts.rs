//! Scenarios about restarts: which cause a second rollout, and which do not.

use serde_json::json;

use super::judge::summaries;
use super::lab::{Lab, assert_says};
use super::manifests::{
    IMAGE, NEW_ENV, RESTART_FIELD, SSA, VSO_FIELD, VSO_RESTART, deployment, env, remove, set, widget, with,
};

const VSO: &str = "vault-secrets-operator";

fn restart_by_vso(lab: &Lab) {
    lab.set(VSO, VSO_RESTART, json!("2026-01-01T00:00:00Z"));
}

fn removed_restart() -> String {
    format!("removed {RESTART_FIELD} by kubectl-rollout, restart")
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t02_a_restart_with_kubectl_is_a_coming_second_rollout() {
    let mut lab = Lab::web("t02");
    lab.kubectl("rollout restart deploy/web");
    let alone = lab.run(&["audit", "--format", "json"]).findings("foreign-manager");
    assert_eq!(summaries(&alone), [removed_restart()]);
    let findings = lab.check(&[&removed_restart()]);
    assert_says(&findings[0], &["warning", "second rollout", "--field-manager=flux-client-side-apply"]);
    lab.assert_revision(3);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t03_a_restart_under_another_manager_is_kept() {
    for manager in ["flux-client-side-apply", "oncall"] {
        let mut lab = Lab::web(&format!("t03-{manager}"));
        lab.kubectl(&format!("rollout restart deploy/web --field-manager={manager}"));
        assert_eq!(lab.check(&[&format!("kept {RESTART_FIELD} by {manager}")])[0]["severity"], "info");
        lab.assert_revision(2);
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t04_merge_keeps_a_restart_until_it_is_lifted() {
    let kept: String = format!("kept {RESTART_FIELD} by kubectl-rollout");
    let mut lab = Lab::new("t04", vec![with(deployment(), SSA, json!("Merge"))]).started();
    lab.kubectl("rollout restart deploy/web");
    assert_eq!(lab.check(&[&kept])[0]["severity"], "info");
    remove(&mut lab.objects[0], "/metadata/annotations");
    lab.push();
    lab.assert_revision(2);
    lab.check(&[&removed_restart()]);
    drop(lab);

    let mut lab = Lab::web("t04-live");
    lab.kubectl("annotate deploy/web kustomize.toolkit.fluxcd.io/ssa=merge");
    lab.kubectl("rollout restart deploy/web");
    lab.check(&["kept .metadata.annotations.kustomize.toolkit.fluxcd.io/ssa by kubectl-annotate", &kept]);
    lab.assert_revision(2);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t05_an_ignore_rule_does_not_keep_a_restart() {
    let mut lab = Lab::new("t05", vec![deployment()]);
    lab.spec =
        json!({"ignore": [{"paths": ["/spec/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt"]}]});
    lab.push();
    lab.kubectl("rollout restart deploy/web");
    lab.check(&[&removed_restart()]);
    lab.assert_revision(3);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t07_vault_secrets_operator_raises_no_alarm() {
    for (index, annotations) in
        [None, Some(json!({})), Some(json!(null)), Some(json!({"a": "b"}))].into_iter().enumerate()
    {
        let mut lab = Lab::new(&format!("t07-{index}"), vec![deployment()]);
        annotations.into_iter().for_each(|it| set(&mut lab.objects[0], "/spec/template/metadata/annotations", it));
        lab.push();
        restart_by_vso(&lab);
        assert!(lab.run(&["audit", "--format", "json"]).findings("foreign-manager").is_empty());
        assert!(lab.check(&[]).is_empty());
        lab.assert_revision(2);
        set(&mut lab.objects[0], IMAGE, json!("app:2"));
        lab.push();
        assert!(lab.live().pointer(VSO_RESTART).is_some());
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t08_override_manager_is_named_as_the_cause() {
    Lab::overriding(&["vault"], "t08", vec![deployment()], |lab| {
        let mut lab = lab.started();
        restart_by_vso(&lab);
        let findings = lab.check(&[&format!("removed {VSO_FIELD} by {VSO}, restart")]);
        assert_says(&findings[0], &["second rollout", "--override-manager=vault"]);
        lab.assert_revision(3);
    });
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t09_the_annotation_in_git_is_named_as_the_cause() {
    let mut lab = Lab::new("t09", vec![with(deployment(), VSO_RESTART, json!("2025-01-01T00:00:00Z"))]).started();
    restart_by_vso(&lab);
    let findings = lab.check(&[&format!("reverted {VSO_FIELD} by {VSO}, restart")]);
    assert_says(&findings[0], &["second rollout", "Git holds that annotation"]);
    lab.assert_revision(3);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn kubectl_imitating_the_operator_is_named_as_the_cause() {
    let mut lab = Lab::web("vso-by-kubectl");
    lab.set("kubectl-patch", VSO_RESTART, json!("now"));
    let findings = lab.check(&[&format!("removed {VSO_FIELD} by kubectl-patch, restart")]);
    assert_says(&findings[0], &["second rollout", "whatever kubectl writes"]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t10_only_the_restart_by_kubectl_goes() {
    let mut lab = Lab::web("t10");
    lab.kubectl("rollout restart deploy/web");
    lab.assert_revision(2);
    restart_by_vso(&lab);
    lab.check(&[&removed_restart()]);
    lab.assert_revision(4);
    assert!(lab.live().pointer(VSO_RESTART).is_some());
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t11_lost_managed_fields_are_named_as_the_cause() {
    let mut lab = Lab::web("t11");
    lab.set("reset", "/metadata/managedFields", json!([{}]));
    restart_by_vso(&lab);
    assert_says(&lab.check(&[])[0], &["untracked-object", "warning", "vso.secrets.hashicorp.com/restartedAt"]);
    lab.assert_revision(2);
    set(&mut lab.objects[0], IMAGE, json!("app:2"));
    lab.push();
    let findings = lab.check(&[&format!("removed {VSO_FIELD} by before-first-apply, restart")]);
    assert_says(&findings[0], &["lost its managedFields"]);
    lab.assert_revision(4);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t12_reloader_is_no_drift_and_a_desktop_client_is() {
    let mut lab = Lab::web("t12");
    lab.set("Reloader", NEW_ENV, env("STAKATER_SETTINGS_CONFIGMAP"));
    lab.check(&[]);
    lab.assert_revision(2);
    lab.set("k9s", "/spec/template/spec/containers/0/resources/limits/cpu", json!("1"));
    lab.set("node-fetch", NEW_ENV, env("B"));
    for finding in lab.check(&["kept app.env[name=\"B\"] by node-fetch", "kept app.resources.limits.cpu by k9s"]) {
        assert_says(&finding, &["warning", "flux diff"]);
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t34_reloader_loses_inside_an_atomic_list() {
    let mut lab = Lab::new("t34", vec![widget()]).started();
    lab.set("Reloader", "/spec/containers/0/env/-", env("STAKATER_SETTINGS_CONFIGMAP"));
    lab.check(&["fight .spec.containers by Reloader"]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn t36_the_printed_rename_keeps_the_restart() {
    let mut lab = Lab::web("t36");
    for _ in 0..2 {
        lab.restart_anew();
        lab.carry_out(&lab.findings()[0]);
        let rollouts: u32 = lab.settle();
        assert!(lab.findings().iter().all(|finding| finding["severity"] == "info"));
        assert_eq!(lab.reconcile(), json!({}));
        lab.assert_revision(rollouts);
    }
    lab.restart_anew();
    lab.check(&[&removed_restart()]);
}
