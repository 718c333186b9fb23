//! Work trees as git lays them out, and patches that git can apply.

use std::process::Command;

use super::manifests::*;
use crate::support::git::{commit, git};
use crate::support::{Run, Workspace};

fn run_in(workspace: &Workspace, directory: &str, arguments: &str) -> Run {
    workspace.command(&words(arguments)).current_dir(workspace.path().join(directory)).output().unwrap().into()
}

#[test]
fn a_patch_for_files_outside_the_working_directory_applies_where_it_says() {
    let old: String = kustomization("v1beta1", "apps", "./", "");
    for (is_git, base) in [(true, "../.."), (false, "..")] {
        let workspace = Workspace::with(&[("top/here/a.yaml", &old), ("top/other/b.yaml", &old)]);
        let workspace: Workspace = if is_git { workspace.in_git() } else { workspace };
        let run: Run = run_in(&workspace, "top/here", "fix --no-build --current 2.6 --diff . ../other");
        assert!(run.stderr.contains(&format!("`git -C {base} apply`")), "{run:?}");
        workspace.write("patch", &run.stdout);
        let mut apply = Command::new("git");
        apply.args(["-C", base, "apply"]).arg(workspace.path().join("patch"));
        assert!(apply.current_dir(workspace.path().join("top/here")).status().unwrap().success());
        for file in ["top/here/a.yaml", "top/other/b.yaml"] {
            assert_eq!(workspace.read(file), old.replace("v1beta1", "v1"));
        }
    }
}

#[test]
#[ignore = "needs kustomize"]
fn a_linked_work_tree_has_the_remotes_of_the_main_one() {
    let source: String =
        object("source/v1", "GitRepository", "own", "interval: 1m\nurl: https://example.com/team/fleet");
    let apps: String = kustomization("v1", "apps", "./apps", "").replace("name: flux-system", "name: own");
    let workspace = Workspace::with(&[
        ("clusters/prod/apps.yaml", &format!("{source}---\n{apps}")),
        ("apps/kustomization.yaml", &kustomization_file("resources: [missing.yaml]\n")),
    ]);
    bootstrap(&workspace, "prod", "2.9.4", &[("kustomize", ":v1.9.4")]);
    commit(&workspace);
    git(&workspace, &["worktree", "add", "-q", "linked"]);
    let code_with_remote = |url: &str| {
        git(&workspace, &["config", "remote.origin.url", url]);
        run_in(&workspace, "linked", "audit").code
    };
    // The build's failure is certain only once the source is known to be this repository.
    assert_eq!(code_with_remote("git@example.com:team/another.git"), 0);
    assert_eq!(code_with_remote("git@example.com:team/fleet.git"), 1);
}

#[test]
fn utf_16_without_a_byte_order_mark_is_a_gap() {
    let workspace = Workspace::new();
    workspace
        .write("a.yaml", &crate::support::utf16(&kustomization("v1beta1", "apps", "./", ""), u16::to_le_bytes)[2..]);
    let run: Run = workspace.run(&words("audit --no-build"));
    assert!(run.code == 3 && run.stdout.contains("save it as UTF-8"), "{run:?}");
}

#[test]
#[ignore = "needs kustomize"]
fn a_source_on_another_branch_of_this_repository_is_certain_only_where_that_is_checked_out() {
    let spec = "interval: 1m\nurl: https://example.com/team/fleet\nref: {branch: tenant}";
    let apps: String = kustomization("v1", "apps", "./apps", "").replace("name: flux-system", "name: own");
    let workspace = Workspace::with(&[
        ("clusters/prod/apps.yaml", &format!("{}---\n{apps}", object("source/v1", "GitRepository", "own", spec))),
        ("apps/kustomization.yaml", &kustomization_file("resources: [missing.yaml]\n")),
    ]);
    bootstrap(&workspace, "prod", "2.9.4", &[]);
    commit(&workspace);
    git(&workspace, &words("remote add origin https://example.com/team/fleet"));
    let is_error = || workspace.audit(&[]).findings("build-failed").iter().any(|it| it["severity"] == "error");
    assert!(!is_error());
    git(&workspace, &words("checkout --quiet -b tenant"));
    assert!(is_error());
}

#[test]
#[ignore = "needs kustomize"]
fn a_required_field_is_no_error_in_a_retired_application_while_a_remote_base_hides_part_of_the_tree() {
    let workspace = Workspace::with(&[
        ("clusters/prod/apps.yaml", &kustomization("v1", "apps", "./apps/live", "")),
        ("apps/live/kustomization.yaml", &kustomization_file("resources: [https://example.com/base.yaml]\n")),
        ("apps/retired/sync/kustomization.yaml", &kustomization_file("resources: [../../live]\n")),
        (
            "apps/retired/sync/sync.yaml",
            &object("kustomize/v1", "Kustomization", "retired", "path: ./apps/retired/base"),
        ),
        ("apps/retired/base/kustomization.yaml", &kustomization_file("resources: [source.yaml]\n")),
        ("apps/retired/base/source.yaml", &object("source/v1", "GitRepository", "old", "url: https://example.com/a")),
    ]);
    bootstrap(&workspace, "prod", "2.9.4", &[]);
    let findings = workspace.audit(&[]).findings("field-invalid");
    let missing = findings.iter().find(|it| it["file"] == "apps/retired/base/source.yaml").unwrap();
    assert_eq!(missing["severity"], "warning", "{missing}");
}
