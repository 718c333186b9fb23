//! Leaving a file unparsed, or a schema out, changes no report.

use std::fs;

use serde_json::Value;

use crate::git::manifests::controllers;
use crate::support::{Workspace, project_path, words};

fn assert_same(workspace: &Workspace, arguments: &[&str], name: &str) {
    let (usual, full) = (workspace.audit(arguments), workspace.audit(&[arguments, &["--parse-all"]].concat()));
    assert!(!usual.all_findings().is_empty(), "{name}");
    assert_eq!((usual.code, usual.stdout), (full.code, full.stdout), "{name}");
}

#[test]
#[ignore = "needs kustomize and helm"]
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

#[test]
fn when_a_field_in_a_committed_crd_is_newer_than_its_release() {
    let crds = |release: &str| Workspace::new().run(&["catalog", "crds", release]).json()["items"].take();
    let kustomization = |crd: &&Value| crd["spec"]["names"]["kind"] == "Kustomization";
    let (old, new) = (crds("2.4.0"), crds("2.5.0"));
    let sync = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nspec: {deletionPolicy: Orphan}\n";
    for (source, unknown) in [(&old, 1), (&new, 0)] {
        let mut all: Vec<&Value> = old.as_array().unwrap().iter().filter(|crd| !kustomization(crd)).collect();
        all.extend(source.as_array().unwrap().iter().find(kustomization));
        let install: String = all.iter().map(|crd| format!("---\n{crd}\n")).collect();
        let images = controllers("ghcr.io/fluxcd", &[("source", ":v1.4.1")]);
        let workspace = Workspace::with(&[("flux.yaml", &(install + &images)), ("a.yaml", sync)]);
        assert_same(&workspace, &[], "CRDs");
        assert_eq!(workspace.audit(&[]).findings("field-unknown").len(), unknown);
    }
}
