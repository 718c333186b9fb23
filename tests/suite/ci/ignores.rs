//! Ignores in comments, annotations and the config.

use super::{new_source, old_source, places};
use crate::support::{Workspace, words};

const IGNORE: &str = "# fluxaudit: ignore[api-removed] vendored";

fn audit(text: &str) -> Vec<String> {
    places(&Workspace::with(&[("a.yaml", text)]).audit(&["--current", "2.7"]))
}

#[test]
fn a_comment_covers_its_line_or_the_document_that_it_opens() {
    let (one, two) = (old_source("one"), old_source("two"));
    let trailing = one.replacen('\n', &format!(" {IGNORE}\n"), 1);
    assert_eq!(audit(&format!("{trailing}---\n{two}")), ["api-removed a.yaml:10"]);
    assert_eq!(audit(&format!("{one}{IGNORE}\n---\n{two}")), ["api-removed a.yaml:1"]);
    let (version, rest) = one.split_once('\n').unwrap();
    assert_eq!(audit(&format!("{IGNORE}\n\n{rest}{version}\n---\n{two}")), ["api-removed a.yaml:12"]);
}

#[test]
fn a_comment_covers_what_is_nested_under_the_next_line() {
    let item = |name: &str| format!("- {}", old_source(name).trim_end().replace('\n', "\n  ")) + "\n";
    let list = format!("apiVersion: v1\nkind: List\nitems:\n{IGNORE}\n{}{}", item("one"), item("two"));
    assert_eq!(audit(&list), ["api-removed a.yaml:13"]);
    assert_eq!(audit(&list.replace(&format!("items:\n{IGNORE}"), &format!("{IGNORE}\nitems:"))), [""; 0]);
}

#[test]
fn a_comment_hides_only_the_rules_that_it_names() {
    let text = format!("# fluxaudit: ignore[field-removed] wrong rule\n{}", old_source("one"));
    assert_eq!(audit(&text), ["unused-ignore a.yaml:1", "api-removed a.yaml:2"]);
    assert_eq!(audit(&text.replace("[field-", "[api-removed, field-")), ["unused-ignore a.yaml:1"]);
    assert_eq!(audit(&text.replace("[field-removed]", "")), ["invalid-ignore a.yaml:1", "api-removed a.yaml:2"]);
    assert_eq!(audit(&text.replace("field-removed", "api")), ["invalid-ignore a.yaml:1", "api-removed a.yaml:2"]);
}

#[test]
fn a_string_is_no_comment() {
    let text = old_source("one").replace("https://example.com/one", &format!("\"https://example.com/ {IGNORE}\""));
    assert_eq!(audit(&text), ["api-removed a.yaml:1"]);
}

#[test]
fn a_comment_reaches_no_further_than_its_string_or_its_document() {
    let two = old_source("two");
    assert_eq!(
        audit(&format!("a:\n  b: 1\n  {IGNORE}\n---\n{two}")),
        ["unused-ignore a.yaml:3", "api-removed a.yaml:5"]
    );
    let (version, rest) = two.split_once('\n').unwrap();
    let text = format!("{rest}  ignore: |\n    /docs\n    {IGNORE}\n{version}\n");
    assert_eq!(audit(&text), ["unused-ignore a.yaml:10", "api-removed a.yaml:11"]);
}

#[test]
fn the_annotation_works_in_a_manifest() {
    let annotated =
        old_source("one").replace("spec:", "  annotations: {fluxaudit/ignore: 'api-removed, stored-version'}\nspec:");
    assert_eq!(audit(&format!("{annotated}---\n{}", old_source("two"))), ["api-removed a.yaml:11"]);
}

#[test]
fn the_annotation_works_on_a_live_object() {
    let workspace = Workspace::from_fixture("rules/stored-version/flagged");
    let arguments = workspace.read("args");
    let arguments: Vec<&str> = words(&arguments);
    let name = arguments[arguments.iter().position(|word| *word == "--snapshot").unwrap() + 1];
    let before = workspace.audit(&arguments).findings("stored-version");
    let mut snapshot: serde_json::Value = serde_json::from_str(&workspace.read(name)).unwrap();
    let crds = snapshot["cluster"]["crds"].as_array_mut().unwrap();
    let crd = crds.iter_mut().find(|crd| crd["metadata"]["name"] == before[0]["object"]["name"]).unwrap();
    crd["metadata"]["annotations"] = serde_json::json!({"fluxaudit/ignore": "stored-version, stored-versoin"});
    workspace.write(name, snapshot.to_string());
    let run = workspace.audit(&arguments);
    assert_eq!(run.findings("stored-version"), before[1..]);
    assert_eq!(run.findings("invalid-ignore")[0]["object"]["name"], before[0]["object"]["name"]);
}

fn with_ignore(conditions: &str) -> Workspace {
    let config = format!("current: 2.7\nignore:\n  - {{rule: api-removed, reason: vendored, {conditions}}}\n");
    let (one, two) = (old_source("one"), old_source("two"));
    Workspace::with(&[("a/one.yaml", &one), ("b/two.yaml", &two), (".fluxaudit.yaml", &config)]).in_git()
}

#[test]
fn an_item_of_the_config_holds_where_all_its_conditions_do() {
    for conditions in ["paths: [b]", "name: two", "kind: GitRepository, namespace: flux-system, paths: ['**/t*']"] {
        assert_eq!(places(&with_ignore(conditions).audit(&[])), ["api-removed a/one.yaml:1"], "{conditions}");
    }
    let both = ["api-removed a/one.yaml:1", "api-removed b/two.yaml:1"];
    assert_eq!(places(&with_ignore("paths: [b], name: one").audit(&[]))[1..], both);
}

#[test]
fn an_expired_item_no_longer_holds() {
    assert_eq!(places(&with_ignore("expires: 2999-01-01").audit(&[])), [""; 0]);
    assert_eq!(
        places(&with_ignore("expires: 2020-01-01").audit(&[])),
        ["expired-ignore .fluxaudit.yaml:3", "api-removed a/one.yaml:1", "api-removed b/two.yaml:1"]
    );
}

#[test]
fn an_item_is_unused_only_in_a_run_that_covers_it() {
    let workspace = with_ignore("paths: [b]");
    workspace.write("b/two.yaml", new_source("two"));
    assert_eq!(places(&workspace.audit(&["b"])), ["unused-ignore .fluxaudit.yaml:3"]);
    assert_eq!(places(&workspace.audit(&["a"])), ["api-removed a/one.yaml:1"]);
    assert_eq!(with_ignore("cluster: prod").audit(&[]).findings("unused-ignore").len(), 0);
}

#[test]
fn fix_leaves_an_ignored_finding_and_what_must_change_with_it() {
    let overlay = "resources: [source.yaml]\npatches:\n  - target: {kind: GitRepository, version: v1beta1}\n    \
                   patch: '[{\"op\": \"add\", \"path\": \"/spec/suspend\", \"value\": true}]'\n";
    let ignored = format!("{IGNORE}\n{}", old_source("one"));
    let workspace = Workspace::with(&[
        ("a/source.yaml", &ignored),
        ("a/kustomization.yaml", overlay),
        ("b/source.yaml", &old_source("two")),
        ("b/kustomization.yaml", overlay),
    ]);
    workspace.run(&["fix", "--unsafe", "--current", "2.7"]);
    assert_eq!(
        (workspace.read("a/source.yaml"), workspace.read("a/kustomization.yaml")),
        (ignored, overlay.to_owned())
    );
    assert_eq!(workspace.read("b/source.yaml"), new_source("two"));
    assert_eq!(workspace.read("b/kustomization.yaml"), overlay.replace("v1beta1", "v1"));
}
