//! Drift that is found from Git alone.

use serde_json::{Value, json};

use super::harness::yaml;
use super::lab::assert_says;
use super::manifests::{
    SSA, VSO_RESTART, autoscaler, config_map, deployment, kustomization, manifest_text, webhook, with,
};
use crate::support::Workspace;

fn text(object: Value) -> String {
    manifest_text(&[object])
}

fn findings(files: &[(&str, &str)], release: &str, rule: &str) -> Vec<Value> {
    Workspace::with(files).audit(&["--current", release]).findings(rule)
}

fn sync(name: &str, path: &str, spec: Value) -> String {
    text(kustomization("flux-system", name, path, &spec))
}

#[test]
fn replicas_against_an_autoscaler_is_a_fight() {
    let keda: &str =
        "{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: a}, spec: {scaleTargetRef: {name: web}}}";
    for (scaler, severity) in [(text(autoscaler("web")), "error"), (keda.to_owned(), "warning")] {
        let found =
            findings(&[("web.yaml", &text(deployment())), ("scaler.yaml", &scaler)], "2.9", "replicas-autoscaled");
        assert_eq!((found.len(), &found[0]["file"], &found[0]["severity"]), (1, &json!("web.yaml"), &json!(severity)));
        assert_says(&found[0], &["\"outcome\":\"fight\"", "drops to 1", "\"applicability\":\"unsafe\""]);
    }
}

#[test]
fn replicas_are_followed_through_overlays() {
    let (web, scaler) = (text(deployment()), text(autoscaler("web")));
    let audit = |overlay: &str, flux: &str| {
        let overlay: String = format!("resources: [../base, scaler.yaml]\n{overlay}");
        let files = [
            ("base/kustomization.yaml", "resources: [web.yaml]"),
            ("base/web.yaml", &web),
            ("test/kustomization.yaml", "resources: [../base]"),
            ("prod/kustomization.yaml", &overlay),
            ("prod/scaler.yaml", &scaler),
            ("cluster/apps.yaml", flux),
        ];
        findings(&files, "2.9", "replicas-autoscaled")
    };
    let plain: String = sync("apps", "./prod", json!({}));
    // The base also serves an overlay without an autoscaler.
    assert_eq!(audit("", &plain)[0]["fix"]["applicability"], "manual");
    assert_eq!(audit("replicas: [{name: web, count: 2}]", &plain)[0]["file"], "prod/kustomization.yaml");
    assert!(
        audit("patches: [{target: {name: web}, patch: '- {op: remove, path: /spec/replicas}'}]", &plain).is_empty()
    );
    assert!(audit("", &sync("apps", "./prod", json!({"ignore": [{"paths": ["/spec/replicas"]}]}))).is_empty());
}

#[test]
fn replicas_that_nothing_contests_are_left_alone() {
    let scaler: String = text(autoscaler("web"));
    for web in [
        with(deployment(), "/spec/replicas", json!(0)),
        with(deployment(), "/metadata/namespace", json!("other")),
        with(deployment(), "/metadata/name", json!("web-2")),
        with(deployment(), SSA, json!("IfNotPresent")),
    ] {
        assert!(
            findings(&[("web.yaml", &text(web)), ("scaler.yaml", &scaler)], "2.9", "replicas-autoscaled").is_empty()
        );
    }
}

#[test]
fn a_placeholder_counts_where_the_release_applies_it() {
    let hook = |bundle: &str| with(webhook("hook"), "/webhooks/0/clientConfig/caBundle", json!(bundle));
    let crd: Value = yaml("{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a}}");
    let crd: Value = with(crd, "/spec/conversion/webhook/clientConfig/caBundle", json!("Cg=="));
    let certificate: &str = "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCg==";
    for (object, release, count) in [
        (hook("Cg=="), "2.9", 1),
        (hook(""), "2.1", 1),
        (hook(""), "2.2", 0),
        (hook(certificate), "2.9", 0),
        (hook("${ca}"), "2.9", 0),
        (crd.clone(), "2.6", 1),
        (crd, "2.7", 0),
    ] {
        assert_eq!(
            findings(&[("a.yaml", &text(object.clone()))], release, "placeholder-field").len(),
            count,
            "{object}"
        );
    }
}

#[test]
fn a_root_and_a_kustomization_below_it_are_two_owners() {
    let (root, settings) = (sync("root", "./c", json!({})), text(config_map()));
    let count = |second: &str, extra: &[(&str, &str)]| {
        let files = [("c/root.yaml", root.as_str()), ("c/second.yaml", second), ("c/apps/settings.yaml", &settings)];
        findings(&[&files, extra].concat(), "2.9", "two-owners").len()
    };
    let (second, own_file) =
        (sync("apps", "./c/apps", json!({})), ("c/apps/kustomization.yaml", "resources: [settings.yaml]"));
    assert_eq!([count(&second, &[]), count(&second, &[own_file])], [1, 1]);
    assert_eq!(count(&second, &[own_file, ("c/kustomization.yaml", "resources: [root.yaml, second.yaml]")]), 0);
    assert_eq!(count(&sync("apps", "./c/apps", json!({"targetNamespace": "other"})), &[]), 0);
}

#[test]
fn two_clusters_may_apply_one_path() {
    let (prod, test) = (sync("prod-apps", "./apps", json!({})), sync("test-apps", "./apps", json!({})));
    let files = [("prod/apps.yaml", prod.as_str()), ("test/apps.yaml", &test), ("apps/a.yaml", &text(config_map()))];
    assert!(findings(&files, "2.9", "two-owners").is_empty());
}

#[test]
fn reloaders_strategy_works_only_on_a_rollout() {
    const KEY: &str = "/metadata/annotations/reloader.stakater.com~1rollout-strategy";
    for (kind, prefix, count) in [
        ("Deployment", "", 1),
        ("StatefulSet", "/spec/template", 1),
        ("Rollout", "", 0),
        ("Rollout", "/spec/template", 1),
    ] {
        let object: Value = with(with(deployment(), "/kind", json!(kind)), &format!("{prefix}{KEY}"), json!("restart"));
        assert_eq!(findings(&[("a.yaml", &text(object))], "2.9", "reloader-strategy").len(), count, "{kind}{prefix}");
    }
}

#[test]
fn only_an_unsafe_fix_edits_git() {
    let exported: String = text(with(deployment(), VSO_RESTART, json!("2026-01-01T00:00:00Z")));
    let workspace = Workspace::with(&[("web.yaml", &exported), ("scaler.yaml", &text(autoscaler("web")))]);
    workspace.run(&["fix", "--current", "2.9"]);
    assert_eq!(workspace.read("web.yaml"), exported);
    workspace.run(&["fix", "--current", "2.9", "--unsafe"]);
    let fixed: String = workspace.read("web.yaml");
    assert!(!fixed.contains("replicas") && !fixed.contains("restartedAt") && fixed.contains("app:1"), "{fixed}");
    assert!(workspace.audit(&["--current", "2.9"]).all_findings().is_empty());
}
