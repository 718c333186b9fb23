//! Only findings that a baseline does not list fail.

use super::{new_source, old_source, places};
use crate::support::{Run, Workspace};

const APPS: &str = "apiVersion: kustomize.toolkit.fluxcd.io/v1beta1
kind: Kustomization
metadata:
  name: apps
  namespace: flux-system
spec:
  interval: 5m
  prune: true
  validation: client
  sourceRef:
    apiVersion: source.toolkit.fluxcd.io/v1beta1
    kind: GitRepository
    name: fleet
";

fn baselined() -> Workspace {
    let workspace = Workspace::with(&[("a/apps.yaml", APPS), ("a/source.yaml", &old_source("fleet"))]).in_git();
    assert_eq!(workspace.audit(&["--current", "2.7"]).code, 1);
    assert_eq!(workspace.audit(&["--current", "2.7", "--write-baseline", "known.json"]).code, 0);
    workspace
}

fn check(workspace: &Workspace, paths: &[&str]) -> Run {
    workspace.audit(&[paths, &["--current", "2.7", "--baseline", "known.json"]].concat())
}

#[test]
fn accepted_findings_are_counted_and_not_called_healthy() {
    let workspace = baselined();
    let all = workspace.audit(&["--current", "2.7"]).all_findings().len();
    let run = check(&workspace, &[]);
    assert_eq!((run.code, run.json()["summary"]["baselined"].as_u64()), (0, Some(all as u64)));
    let text = workspace.run(&["audit", "--current", "2.7", "--baseline", "known.json"]).stdout;
    assert!(text.contains("No new errors: 0 errors") && !text.contains("Works on"), "{text}");
}

#[test]
fn moved_and_reformatted_findings_stay_accepted() {
    let workspace = baselined();
    let as_json = serde_json::to_string(&serde_yaml::from_str::<serde_json::Value>(APPS).unwrap()).unwrap();
    workspace
        .write("a/apps.yaml", format!("# moved\r\n\r\n{}---\r\n{as_json}", old_source("fleet").replace('\n', "\r\n")));
    std::fs::remove_file(workspace.path().join("a/source.yaml")).unwrap();
    let run = check(&workspace, &[]);
    assert_eq!((run.code, places(&run)), (0, vec![]));
    assert!(!run.stdout.contains("renews"), "{}", run.stdout);
}

#[test]
fn a_finding_in_an_inline_patch_stays_accepted_when_the_patch_is_quoted() {
    let patch = old_source("fleet");
    let overlay = |patch: &str| format!("patches:\n- target: {{kind: GitRepository}}\n  patch: {patch}\n");
    let workspace = Workspace::new();
    workspace.write("kustomization.yaml", overlay(&format!("|\n    {}", patch.replace('\n', "\n    "))));
    assert_eq!(places(&workspace.audit(&["--current", "2.7"])), ["stale-reference kustomization.yaml:4"]);
    workspace.audit(&["--current", "2.7", "--write-baseline", "known.json"]);
    workspace.write("kustomization.yaml", overlay(&format!("{patch:?}")));
    assert_eq!(places(&check(&workspace, &[])), [""; 0]);
}

#[test]
fn a_copy_of_an_accepted_manifest_is_new() {
    let workspace = baselined();
    workspace.write("0/copy.yaml", old_source("fleet"));
    for paths in [&[][..], &["0/copy.yaml"]] {
        let run = check(&workspace, paths);
        assert_eq!((run.code, places(&run)), (1, vec!["api-removed 0/copy.yaml:1".to_owned()]));
    }
}

#[test]
fn a_fixed_finding_does_not_make_room_for_another() {
    let workspace = baselined();
    workspace.write("a/source.yaml", format!("{}---\n{}", new_source("fleet"), old_source("other")));
    let run = check(&workspace, &[]);
    assert_eq!(places(&run), ["api-removed a/source.yaml:10"]);
    assert!(run.stdout.contains("the baseline lists 1 finding that this run lacks"), "{}", run.stdout);
}

#[test]
fn a_finding_is_new_when_it_becomes_graver_and_not_when_it_is_reworded() {
    let workspace = Workspace::with(&[("source.yaml", &old_source("fleet"))]);
    let before = workspace.audit(&["--current", "2.1", "--target", "2.1"]).all_findings();
    let after = workspace.audit(&["--current", "2.6"]).all_findings();
    assert_ne!(before[0]["message"], after[0]["message"]);
    workspace.audit(&["--current", "2.1", "--target", "2.1", "--write-baseline", "known.json"]);
    assert_eq!(places(&workspace.audit(&["--current", "2.6", "--baseline", "known.json"])), [""; 0]);
    assert_eq!(places(&check(&workspace, &[])), ["api-removed source.yaml:1"]);
}

#[test]
fn it_holds_from_any_working_directory() {
    let workspace = baselined();
    let mut command = workspace.command(&["audit", "--current", "2.7", "--baseline", "../known.json"]);
    assert_eq!(Run::from(command.current_dir(workspace.path().join("a")).output().unwrap()).code, 0);
}

#[test]
fn a_gap_is_never_accepted() {
    let workspace = Workspace::with(&[("broken.yaml", &format!("{}  a: [\n", new_source("fleet")))]);
    assert_eq!(workspace.audit(&["--write-baseline"]).code, 3);
    assert_eq!(workspace.audit(&["--baseline", ".fluxaudit-baseline.json"]).code, 3);
}

#[test]
fn the_config_can_name_it() {
    let config = "current: 2.7\nbaseline: ci/known.json\n";
    let workspace = Workspace::with(&[("source.yaml", &old_source("fleet")), (".fluxaudit.yaml", config)]);
    let codes = [&[][..], &["--write-baseline"], &[], &["--no-baseline"]].map(|flags| workspace.audit(flags).code);
    assert_eq!(codes, [2, 0, 0, 1]);
    insta::assert_snapshot!(workspace.read("ci/known.json"));
}

#[test]
fn writing_never_replaces_another_file() {
    let workspace = baselined();
    let run = workspace.audit(&["--write-baseline", "a/apps.yaml"]);
    assert_eq!((run.code, workspace.read("a/apps.yaml").as_str()), (2, APPS));
}

#[test]
fn a_damaged_or_newer_file_is_refused() {
    let workspace = baselined();
    let text = workspace.read("known.json");
    for (content, cause) in [
        (text[..text.find("severity").unwrap()].to_owned(), "known.json:2: this is not a baseline"),
        (text.replacen(": 1,", ": 2,", 1), "its version is 2"),
        ("[]".to_owned(), "known.json:1: this is not a baseline"),
    ] {
        workspace.write("known.json", content);
        let run = check(&workspace, &[]);
        assert!(run.code == 2 && run.stderr.contains(cause), "{run:?}");
    }
}
