//! Converted patch lists, and migrated overlays, against the real kustomize.

use std::process::Command;

use serde_json::{Value, json};

use super::manifests::*;
use crate::support::Workspace;
use crate::support::server::program;

const DEPLOYMENT: &str =
    "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {replicas: 1, paused: false}\n";
const MERGE: &str = "patchesStrategicMerge:\n  - apiVersion: apps/v1\n    kind: Deployment\n    metadata: {name: web}\n    spec: {replicas: 2}\n";

fn json_patch(name: &str) -> String {
    format!(
        "patchesJson6902:\n  - target: {{group: apps, version: v1, kind: Deployment, name: {name}}}\n    patch: [{{op: replace, path: /spec/replicas, value: 3}}]\n"
    )
}

fn kustomize(workspace: &Workspace, directory: &str) -> String {
    let output =
        Command::new(program("kustomize")).arg("build").arg(workspace.path().join(directory)).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Builds as the controllers do: each list of `holder` is appended, as strings, to the list of that name in `own`.
fn build(own: &str, holder: &Value) -> String {
    let mut file: Value = serde_yaml::from_str(&format!("resources: [web.yaml]\n{own}")).unwrap();
    for list in ["patchesStrategicMerge", "patches", "patchesJson6902"] {
        let items = holder[list].as_array().into_iter().flatten().map(|item| match list {
            "patchesStrategicMerge" => json!(item.to_string()),
            "patchesJson6902" => json!({"target": item["target"], "patch": item["patch"].to_string()}),
            _ => item.clone(),
        });
        file[list] = file[list].as_array().into_iter().flatten().cloned().chain(items).collect();
    }
    kustomize(&Workspace::with(&[("kustomization.yaml", &file.to_string()), ("web.yaml", DEPLOYMENT)]), ".")
}

/// How `audit` classes the conversion, and whether it leaves the output as it was.
fn convert(own: &str, manifest: &str, holder: &str) -> (Value, bool) {
    let workspace = Workspace::with(&[
        ("a.yaml", manifest),
        ("apps/kustomization.yaml", &format!("resources: [web.yaml]\n{own}")),
        ("apps/web.yaml", DEPLOYMENT),
    ]);
    let output =
        || build(own, serde_yaml::from_str::<Value>(&workspace.read("a.yaml")).unwrap().pointer(holder).unwrap());
    let class =
        workspace.audit(&words("--current 0.41 --target 2.6")).findings("field-removed")[0]["fix"]["applicability"]
            .clone();
    let before = output();
    assert_ne!(before, build("", &json!({})));
    workspace.run(&words("fix --unsafe --current 0.41 --target 2.6"));
    assert!(!workspace.read("a.yaml").contains("patchesS") && !workspace.read("a.yaml").contains("patchesJ"));
    (class, output() == before)
}

fn convert_sync(own: &str, lists: &str) -> (Value, bool) {
    convert(own, &kustomization("v1beta2", "apps", "./apps", lists), "/spec")
}

fn own_patch(list: &str, field: &str, value: &str) -> String {
    format!(
        "{list}:\n  - target: {{group: apps, version: v1, kind: Deployment, name: web}}\n    patch: |\n      - {{op: replace, path: /spec/{field}, value: {value}}}\n"
    )
}

#[test]
#[ignore = "needs kustomize"]
fn converted_lists_build_the_same() {
    let between = own_patch("patches", "replicas", "5");
    for lists in [
        MERGE.to_owned(),
        json_patch("web"),
        format!("{between}{MERGE}"),
        format!("{}{between}{MERGE}", json_patch("web")),
    ] {
        assert_eq!(convert_sync("", &lists), ("safe".into(), true), "{lists}");
        let renderer: String = lists.lines().map(|line| format!("      {line}\n")).collect();
        let release = helm_release("v2beta1", "web", &format!("postRenderers:\n  - kustomize:\n{renderer}"));
        assert_eq!(convert("", &release, "/spec/postRenderers/0/kustomize"), ("safe".into(), true), "{lists}");
    }
    assert_eq!(convert_sync(&own_patch("patches", "paused", "true"), MERGE), ("safe".into(), true));
}

#[test]
#[ignore = "needs kustomize"]
fn conversions_that_change_the_order_differ_and_are_unsafe() {
    let cases = [
        (own_patch("patches", "replicas", "5"), MERGE.to_owned()),
        ("namePrefix: prod-\n".to_owned(), json_patch("prod-web")),
        (own_patch("patchesJson6902", "replicas", "5"), json_patch("web")),
    ];
    for (own, lists) in cases {
        assert_eq!(convert_sync(&own, &lists), ("unsafe".into(), false), "{own}");
    }
}

#[test]
#[ignore = "needs kustomize"]
fn an_overlay_that_selects_by_version_builds_the_same_after_the_fix() {
    let workspace = Workspace::from_fixture("demo/repo");
    let before = kustomize(&workspace, "apps/prod");
    assert!(before.contains("releaseName: cache-prod") && before.contains("v2beta1"));
    workspace.run(&["fix"]);
    assert_eq!(kustomize(&workspace, "apps/prod"), before.replace("v2beta1", "v2"));
}

#[test]
fn a_patch_that_others_look_into_does_not_become_a_string_unasked() {
    let class = |end_of_line: &str, images: &str| {
        let list = format!(
            "{}    spec:\n      containers:\n        - image: web:1{end_of_line}\n",
            MERGE.split("    spec").next().unwrap()
        );
        let workspace = Workspace::with(&[
            ("sync/a.yaml", &kustomization("v1beta2", "apps", "./apps", &list)),
            ("sync/kustomization.yaml", &format!("resources: [a.yaml]\nimages: [{{name: {images}, newTag: '2'}}]\n")),
            ("apps/web.yaml", DEPLOYMENT),
            ("unrelated/kustomization.yaml", "images: [{name: web, newTag: '3'}]\n"),
        ]);
        only(&workspace.audit(&words("--current 0.41")), "field-removed")["fix"]["applicability"].clone()
    };
    assert_eq!(class(" # pinned", "other"), "safe");
    assert_eq!(class("", "web"), "unsafe");
    assert_eq!(class(" # was ${TAG}", "other"), "unsafe");
    assert_eq!(class(r#" # {"$imagepolicy": "flux-system:web"}"#, "other"), "manual");
}

#[test]
#[ignore = "needs kustomize"]
fn a_patch_that_ends_in_a_block_scalar_is_converted_only_if_it_builds_the_same() {
    let list = |last: &str| {
        let operation = format!("\n      - op: add\n        value: |\n          text\n{last}");
        json_patch("web").replace("[{op: replace, path: /spec/replicas, value: 3}]", &operation)
    };
    assert_eq!(convert_sync("", &list("        path: /spec/note")), ("safe".into(), true));
    let trimmed =
        kustomization("v1beta2", "apps", "./", &list("").replace("op: add", "op: add\n        path: /spec/note"));
    assert_says(&only(&audit_one(&trimmed, "--current 0.41"), "field-removed")["fix"], "would lose its line end");
}
