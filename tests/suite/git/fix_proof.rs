//! `fix` writes only what a build has confirmed, and `audit` promises no more than that.

use std::process::Stdio;

use serde_json::Value;

use super::manifests::*;
use crate::support::git::{commit, git};
use crate::support::{Run, Workspace};

const FLAGS: &str = "--current 2.6.4 --target 2.7";

fn fix(workspace: &Workspace, more: &str) -> Run {
    workspace.run(&words(&format!("fix {FLAGS} {more}")))
}

fn remedy(workspace: &Workspace, path: &str) -> Value {
    workspace.audit(&words(&format!("{FLAGS} {path}"))).findings("api-removed")[0]["fix"].clone()
}

#[test]
#[ignore = "needs kustomize"]
fn a_move_that_would_change_another_object_is_held_back() {
    // No selector names the version, yet the name of the ConfigMap is made from it.
    let overlay = "resources: [shop.yaml, note.yaml]\nreplacements:\n  - source: {kind: HelmRelease, fieldPath: apiVersion, options: {delimiter: /, index: 1}}\n    \
                   targets: [{select: {kind: ConfigMap}, fieldPaths: [data.release]}]\n";
    let workspace = Workspace::with(&[
        ("a/kustomization.yaml", overlay),
        ("a/shop.yaml", &helm_release("v2beta1", "shop", "")),
        ("a/note.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {release: none}}"),
        ("b/kustomization.yaml", "resources: [blog.yaml]\n"),
        ("b/blog.yaml", &helm_release("v2beta1", "blog", "")),
    ]);
    assert_eq!(remedy(&workspace, "--no-build")["applicability"], "safe");
    assert_says(&remedy(&workspace, "")["heldBack"], "`data.release` of ConfigMap note would change");
    assert_eq!(fix(&workspace, "--unsafe").code, 1);
    assert!(workspace.read("a/shop.yaml").contains("/v2beta1\n") && workspace.read("b/blog.yaml").contains("/v2\n"));
}

#[test]
#[ignore = "needs kustomize"]
fn a_move_that_would_break_the_build_is_held_back() {
    let test = r#"[{"op": "test", "path": "/apiVersion", "value": "helm.toolkit.fluxcd.io/v2beta1"}]"#;
    let twins: String = format!("{}---\n{}", helm_release("v2beta1", "shop", ""), helm_release("v2", "shop", ""));
    for (release, more) in [
        (helm_release("v2beta1", "shop", ""), format!("patches: [{{target: {{name: shop}}, patch: '{test}'}}]")),
        (twins, String::new()),
    ] {
        let workspace = Workspace::with(&[
            ("kustomization.yaml", &format!("resources: [shop.yaml]\n{more}\n")),
            ("shop.yaml", &release),
        ]);
        fix(&workspace, "--unsafe");
        assert_eq!(workspace.run(&["build"]).code, 0, "{}", workspace.read("shop.yaml"));
    }
}

#[test]
fn audit_calls_no_fix_safe_that_fix_refuses() {
    let release: String =
        helm_release("v2beta1", "shop", "values: {api: *api}").replace("apiVersion: ", "apiVersion: &api ");
    let workspace = Workspace::with(&[("shop.yaml", &release)]);
    assert_eq!(remedy(&workspace, "")["applicability"], "manual");
    assert_eq!((fix(&workspace, "").code, workspace.read("shop.yaml")), (1, release));
}

#[test]
fn a_checkout_that_hides_files_is_not_moved_silently() {
    let release: String = helm_release("v2beta1", "shop", "");
    let sparse = Workspace::with(&[
        ("base/shop.yaml", &release),
        ("prod/kustomization.yaml", "resources: [../base/shop.yaml]\n"),
    ]);
    commit(&sparse);
    git(&sparse, &["sparse-checkout", "set", "base"]);
    let inner = Workspace::with(&[("shop.yaml", &release)]);
    commit(&inner);
    let outer = Workspace::new();
    commit(&outer);
    git(
        &outer,
        &["-c", "protocol.file.allow=always", "submodule", "add", "-q", inner.path().to_str().unwrap(), "base"],
    );
    for (workspace, cause) in [(sparse, "sparse checkout"), (outer, "submodule")] {
        assert_says(&remedy(&workspace, "base")["heldBack"], cause);
        assert!(fix(&workspace, "base").stdout.contains(cause));
        assert_eq!(workspace.read("base/shop.yaml"), release);
        fix(&workspace, "base --unsafe");
        assert!(workspace.read("base/shop.yaml").contains("/v2\n"));
    }
}

#[test]
fn runs_at_once_take_turns() {
    let workspace = Workspace::new();
    (0..200).for_each(|number| {
        workspace.write(format!("{number}.yaml"), helm_release("v2beta1", &format!("r{number}"), ""))
    });
    let start = |()| {
        workspace
            .command(&words(&format!("fix {FLAGS}")))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let runs: [Run; 4] = [(); 4].map(start).map(|child| child.wait_with_output().unwrap().into());
    assert!(runs.iter().all(|run| run.code == 0), "{runs:?}");
    assert!((0..200).all(|number| workspace.read(&format!("{number}.yaml")).contains("/v2\n")));
    assert_eq!(std::fs::read_dir(workspace.path()).unwrap().count(), 200);
}

#[test]
fn a_guard_against_an_old_version_is_no_error_and_is_not_turned_around() {
    let old: &str = "helm.toolkit.fluxcd.io/v2beta1";
    let rule = format!("{{match: {{resources: {{kinds: [{old}/HelmRelease]}}}}, validate: {{deny: {{}}}}}}");
    for (name, text) in [
        ("check.sh", format!("if grep -rn 'apiVersion: {old}' apps; then exit 1; fi\n")),
        ("move.sh", format!("sed -i 's/a/b/; s#{old}#helm.toolkit.fluxcd.io/v2#' apps/*.yaml\n")),
        ("ban.rego", format!("deny {{ input.apiVersion == \"{old}\" }}\n")),
        ("ban.yaml", format!("apiVersion: kyverno.io/v1\nkind: ClusterPolicy\nspec:\n  rules:\n    - {rule}\n")),
        ("ban.yaml", format!("kind: VerifyDeprecatedAPI\nspec:\n  deprecatedAPI: {old}\n")),
    ] {
        let workspace = Workspace::with(&[(name, &text)]);
        let run = workspace.audit(&["--current", "2.9"]);
        assert_eq!((run.code, &run.json()["summary"]["warnings"]), (0, &Value::from(1)), "{text}");
        fix(&workspace, "");
        assert_eq!(workspace.read(name), text);
    }
}

#[test]
#[ignore = "needs kustomize"]
fn a_selector_stays_while_its_objects_come_from_a_tag() {
    let sync = "interval: 5m\npath: ./apps\nprune: true\nsourceRef: {kind: GitRepository, name: pinned}\n\
                patches: [{target: {kind: HelmRelease, version: v2beta2}, patch: '[{\"op\": \"add\", \"path\": \"/spec/suspend\", \"value\": true}]'}]";
    let source: String =
        object("source/v1", "GitRepository", "pinned", "interval: 5m\nurl: https://example.com/fleet\nref: {tag: v1}");
    let apps: String = format!("{}---\n{source}", object("kustomize/v1", "Kustomization", "apps", sync));
    let workspace = Workspace::with(&[("clusters/prod/apps.yaml", &apps)]);
    bootstrap(&workspace, "prod", "2.6.4", &[("kustomize", ":v1.6.1")]);
    commit(&workspace);
    git(&workspace, &words("remote add origin https://example.com/fleet"));
    workspace.write("apps/shop.yaml", helm_release("v2beta2", "shop", ""));
    let run = workspace.run(&["fix"]);
    assert_says(&Value::from(run.stdout + &run.stderr), "would move, and its objects may not");
    assert_eq!(workspace.read("clusters/prod/apps.yaml"), apps);
}

#[test]
fn a_use_stays_an_error_after_an_unrelated_search_or_under_a_condition() {
    let old: &str = "helm.toolkit.fluxcd.io/v2beta1";
    let rule =
        format!("{{match: {{resources: {{kinds: [{old}/HelmRelease]}}}}, validate: {{deny: {{conditions: []}}}}}}");
    for (name, text) in [
        ("a.sh", format!("ls | grep team- | xargs -I{{}} kubectl get --raw /apis/{old}/{{}}/helmreleases\n")),
        ("a.sh", format!("[ $ENV == prod ] && echo 'apiVersion: {old}' | kubectl apply -f -\n")),
        ("a.tf", format!("apiVersion = var.channel == \"edge\" ? var.new : \"{old}\"\n")),
        ("a.yaml", format!("apiVersion: kyverno.io/v1\nkind: ClusterPolicy\nspec:\n  rules:\n    - {rule}\n")),
    ] {
        assert_eq!(Workspace::with(&[(name, &text)]).audit(&["--current", "2.9"]).code, 1, "{text}");
    }
}
