//! Leaving a file unparsed changes no report.

use std::fs;

use crate::support::{Workspace, project_path, words};

fn assert_same(workspace: &Workspace, arguments: &[&str], name: &str) {
    let (usual, full) = (workspace.audit(arguments), workspace.audit(&[arguments, &["--parse-all"]].concat()));
    assert!(!usual.all_findings().is_empty(), "{name}");
    assert_eq!((usual.code, usual.stdout), (full.code, full.stdout), "{name}");
}

#[test]
fn on_every_rules_fixture() {
    for rule in fs::read_dir(project_path("fixtures/rules")).unwrap() {
        let fixture = format!("rules/{}/flagged", rule.unwrap().file_name().display());
        let workspace = Workspace::from_fixture(&fixture);
        assert_same(&workspace, &words(&workspace.read("args")), &fixture);
    }
}

#[test]
fn when_escapes_spell_the_group() {
    for group in [r"\x66luxcd", r"\u0066luxcd", r"\U00000066luxcd", "fl\\\n  uxcd", "fl\\\r\n  uxcd", "fluxcd\\\n  "] {
        let text = format!("apiVersion: \"source.toolkit.{group}.io/v1beta1\"\nkind: Bucket\nmetadata: {{name: a}}\n");
        assert_same(&Workspace::with(&[("a.yaml", &text)]), &["--current", "2.7"], group);
    }
}

#[test]
fn when_a_policy_names_a_kind_without_its_group() {
    let policy = "apiVersion: kyverno.io/v1\nkind: ClusterPolicy\nmetadata: {name: a}\n\
                  spec:\n  rules:\n    - match: {resources: {kinds: [v2beta1/HelmRelease]}}\n";
    assert_same(&Workspace::with(&[("a.yaml", policy)]), &["--current", "2.7"], "policy");
}

#[test]
fn when_only_a_charts_values_show_the_installation() {
    let source = super::old_source("one");
    for values in [
        "instance:\n  distribution:\n    version: 2.7.1\n",
        "helmController:\n  container:\n    additionalArgs: [--no-such-flag]\n",
    ] {
        assert_same(&Workspace::with(&[("values.yaml", values), ("a.yaml", &source)]), &[], values);
    }
}
