//! Every rule has a page, a fixture on which it fires, and a clean twin on which no rule does.

use std::fs;

use crate::support::{Workspace, project_path, words};

fn rule_ids() -> Vec<String> {
    Workspace::new()
        .run(&["rules"])
        .stdout
        .lines()
        .filter_map(|line| line.split(' ').next())
        .map(str::to_owned)
        .collect()
}

/// A dry run needs a live cluster, so `charts::dry_run` tests its rule.
fn rules_with_fixtures() -> Vec<String> {
    rule_ids().into_iter().filter(|rule| rule != "dry-run-refused").collect()
}

fn open(rule: &str, variant: &str) -> (Workspace, String) {
    let workspace = Workspace::from_fixture(&format!("rules/{rule}/{variant}"));
    let arguments = workspace.read("args");
    (workspace, arguments)
}

#[test]
fn every_rule_has_fixtures_and_every_fixture_a_rule() {
    let entries = fs::read_dir(project_path("fixtures/rules")).unwrap();
    let mut fixtures: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    fixtures.sort();
    assert_eq!(fixtures, rules_with_fixtures());
}

#[test]
#[ignore = "needs kustomize and helm"]
fn each_rule_fires_on_its_flagged_fixture() {
    let rules = rules_with_fixtures();
    for rule in &rules {
        let (workspace, arguments) = open(rule, "flagged");
        let arguments: Vec<&str> = words(&arguments);
        let run = workspace.audit(&arguments);
        assert!(!run.findings(rule).is_empty(), "{rule}: {}", run.stdout);
        let has_error: bool = run.all_findings().iter().any(|finding| finding["severity"] == "error");
        assert_eq!(run.code, i32::from(has_error), "{rule}: {}", run.stdout);
        for finding in run.all_findings() {
            assert!(rules.iter().any(|rule| finding["rule"] == **rule), "no page for {finding}");
            assert!(finding["fix"]["description"].is_string(), "no remedy for {finding}");
        }
        insta::assert_snapshot!(
            format!("{rule}-flagged"),
            workspace.run(&[&["audit"], &arguments[..]].concat()).stdout
        );
    }
}

#[test]
#[ignore = "needs kustomize and helm"]
fn no_rule_fires_on_a_clean_fixture() {
    for rule in rules_with_fixtures() {
        let (workspace, arguments) = open(&rule, "clean");
        let run = workspace.run(&[&["audit", "--fail-on", "info"], &words(&arguments)[..]].concat());
        assert_eq!(run.code, 0, "{rule}: {}{}", run.stdout, run.stderr);
        insta::assert_snapshot!(format!("{rule}-clean"), run.stdout);
    }
}

#[test]
fn every_fix_on_a_fixture_settles_in_one_run() {
    for rule in rules_with_fixtures() {
        let (workspace, arguments) = open(&rule, "flagged");
        if !arguments.contains("--snapshot") {
            let fix = [&["fix", "--unsafe"], &words(&arguments)[..]].concat();
            assert!(!workspace.run(&fix).stdout.contains("was left alone"), "{rule}");
            assert_eq!(workspace.run(&[&fix[..], &["--diff"]].concat()).stdout, "", "{rule}");
        }
    }
}

#[test]
fn every_page_has_the_same_sections() {
    for rule in rule_ids() {
        let page = Workspace::new().run(&["explain", &rule]).stdout;
        let sections: Vec<&str> = page.lines().filter_map(|line| line.strip_prefix("## ")).collect();
        assert_eq!(
            sections,
            ["What it does", "Why it matters", "Example", "Fix", "Fix safety", "References"],
            "{rule}"
        );
    }
}

#[test]
fn the_demo_shows_all_three_kinds_of_finding() {
    let run = Workspace::new().run(&["demo", "--format", "json"]);
    assert_eq!(run.code, 0);
    for rule in ["api-removed", "cli-skew", "foreign-manager"] {
        assert!(!run.findings(rule).is_empty(), "{rule}: {}", run.stdout);
    }
}
