//! `.fluxaudit.yaml` and a team's own rules.

use super::{old_source, places};
use crate::support::{Run, Workspace};

fn with_config(config: &str) -> Workspace {
    let (one, two) = (old_source("one"), old_source("two"));
    Workspace::with(&[("apps/one.yaml", &one), ("vendor/two.yaml", &two), (".fluxaudit.yaml", config)]).in_git()
}

#[test]
fn it_is_found_upward_and_flags_outrank_it() {
    let workspace = with_config("version: 1\ncurrent: 2.5\ntarget: v2.6.1\n");
    let mut command = workspace.command(&["audit", "--format", "json"]);
    let report = Run::from(command.current_dir(workspace.path().join("apps")).output().unwrap()).json();
    assert_eq!((report["current"].as_str(), report["target"].as_str()), (Some("2.5.1"), Some("2.6.1")));
    let report = workspace.audit(&["apps/one.yaml", "--target", "2.7.0"]).json();
    assert_eq!((report["current"].as_str(), report["target"].as_str()), (Some("2.5.1"), Some("2.7.0")));
    assert!(workspace.audit(&["--no-config"]).json()["current"].is_null());
}

#[test]
fn the_search_stops_at_the_git_root() {
    let workspace = with_config("current: 2.5\n");
    crate::support::git::git(&workspace, &["init", "-q", "apps"]);
    assert!(workspace.audit(&["apps"]).json()["current"].is_null());
    assert_eq!(workspace.audit(&["apps", "--config", ".fluxaudit.yaml"]).json()["current"], "2.5.1");
}

#[test]
fn a_bare_minor_is_not_read_as_a_number() {
    assert_eq!(with_config("current: 0.40\n").audit(&[]).json()["current"], "0.40.2");
}

#[test]
fn excluded_files_give_neither_findings_nor_gaps() {
    for pattern in ["vendor", "vendor/", "./vendor", "/vendor/**", "'t*.yaml'"] {
        let workspace = with_config(&format!("current: 2.7\nexclude: [{pattern}]\n"));
        workspace.write("vendor/truncated.yaml", old_source("three") + "  a: [");
        let run = workspace.audit(&[]);
        assert_eq!(places(&run), ["api-removed apps/one.yaml:1"], "{pattern}");
        assert_eq!(run.json()["complete"], true, "{pattern}");
    }
}

#[test]
fn severities_decide_the_exit_code() {
    let run = with_config("current: 2.7\ntarget: 2.7\nseverities: {api-removed: warning}\n").audit(&[]);
    assert_eq!((run.code, run.json()["summary"]["warnings"].as_u64()), (0, Some(2)));
    let run = with_config("current: 2.7\nseverities: {api-removed: off}\n").audit(&[]);
    assert_eq!((run.code, run.json()["summary"]["ignored"].as_u64()), (0, Some(2)));
}

#[test]
fn all_mistakes_are_reported_with_their_lines() {
    let config = "\
curent: 2.6
target: 2.99
exclude: vendor
severities:
  api-remove: error
  api-removed: fatal
ignore:
  - rule: api-removed
  - rule: nonsense
    reason: x
    expires: soon
    path: [a]
    paths: ['a[']
managers:
  - {name: x, role: robot}
";
    let run = with_config(config).audit(&[]);
    assert_eq!((run.code, run.stdout.as_str()), (2, ""));
    let newest = with_config("").audit(&[]).json()["target"].take();
    insta::assert_snapshot!(run.stderr.replace(newest.as_str().unwrap(), "NEWEST"));
}

#[test]
fn a_file_that_cannot_be_understood_stops_the_run() {
    for (config, cause) in [
        ("version: 2\nnew: true\n", ".fluxaudit.yaml:1: its version is 2"),
        ("current: 2.6\ncurrent: 2.7\n", ".fluxaudit.yaml:2: the key `current` appears twice"),
        ("- a\n", ".fluxaudit.yaml:1: expected a mapping"),
        ("current: 2.6\n---\ntarget: 2.7\n", ".fluxaudit.yaml:2: the config is one document"),
        ("rules: [absent]\n", "cannot read the rules in"),
    ] {
        let run = with_config(config).audit(&[]);
        assert!(run.code == 2 && run.stderr.contains(cause), "{config}: {run:?}");
    }
}

const OWN_RULES: &str = "version: 1
deprecations:
  - {group: example.com, kind: Widget, version: v1alpha1, replacement: v1, removed: true}
fields:
  - id: widget-size
    group: example.com
    kind: Widget
    field: spec.size
    rewrite: [{op: move, to: replicas}]
    advice: Rename it to `replicas`.
";
const WIDGET: &str = "apiVersion: example.com/v1alpha1\nkind: Widget\nmetadata:\n  name: w\nspec:\n  size: 2\n";

#[test]
fn own_rules_report_and_fix_other_projects_kinds() {
    let workspace = Workspace::with(&[("widget.yaml", WIDGET), ("policy/widgets.yaml", OWN_RULES)]);
    assert_eq!(workspace.audit(&["--current", "2.7"]).code, 0);
    let run = workspace.audit(&["--current", "2.7", "--rules", "policy"]);
    let lines: Vec<u64> = run.all_findings().iter().filter_map(|finding| finding["line"].as_u64()).collect();
    assert_eq!((run.code, lines), (1, vec![1, 6]));
    workspace.write(".fluxaudit.yaml", "current: 2.7\nrules: [policy]\n");
    assert_eq!(workspace.run(&["fix"]).code, 0);
    assert_eq!(workspace.read("widget.yaml"), WIDGET.replace("v1alpha1", "v1").replace("size", "replicas"));
}

#[test]
fn a_mistake_in_own_rules_names_its_line() {
    let workspace =
        Workspace::with(&[("widget.yaml", WIDGET), ("policy/w.yaml", &OWN_RULES.replace("advice", "advise"))]);
    let run = workspace.audit(&["--rules", "policy"]);
    assert!(run.code == 2 && run.stderr.contains("policy/w.yaml:10") && run.stderr.contains("advise"), "{run:?}");
}
