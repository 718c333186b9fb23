//! How `fix` writes: as a patch, or so that no failure leaves a file half written.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use super::manifests::*;
use crate::support::{Run, Workspace, utf16};

const FIX: [&str; 3] = ["fix", "--current", "2.6"];

/// Bases whose selector is in a file that sorts after them all.
fn tied(count: usize) -> Workspace {
    let workspace = Workspace::new();
    (0..count).for_each(|index| {
        workspace.write(format!("base/{index}.yaml"), helm_release("v2beta1", &format!("web{index}"), ""))
    });
    let resources: String = (0..count).map(|index| format!("  - ../base/{index}.yaml\n")).collect();
    workspace.write("prod/kustomization.yaml", format!("resources:\n{resources}patches:\n  - {{path: patch.json, target: {{kind: HelmRelease, version: v2beta1}}}}\n"));
    workspace
}

/// Every file, hidden ones too.
fn contents(workspace: &Workspace) -> Vec<(String, Vec<u8>)> {
    let walk = ignore::WalkBuilder::new(workspace.path()).standard_filters(false).sort_by_file_path(Ord::cmp).build();
    let files = walk.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
    files
        .map(|path| (path.strip_prefix(workspace.path()).unwrap().display().to_string(), fs::read(&path).unwrap()))
        .collect()
}

fn fixed(count: usize) -> Vec<(String, Vec<u8>)> {
    let workspace = tied(count);
    assert_eq!(workspace.run(&FIX).code, 0);
    contents(&workspace)
}

#[test]
fn git_applies_the_diff_to_the_same_result() {
    let old = kustomization("v1beta1", "apps", "./", "validation: client");
    let build = || {
        let workspace = Workspace::with(&[
            ("with space é.yaml", old.trim_end()),
            ("crlf.yaml", &old.replace('\n', "\r\n")),
            ("mark.yaml", &format!("\u{feff}{old}")),
        ]);
        workspace.write("wide.yaml", utf16(&old, u16::to_le_bytes));
        workspace
    };
    let (written, patched, scratch) = (build(), build(), Workspace::new());
    written.run(&FIX);
    let diff = patched.command(&[&FIX[..], &["--diff"]].concat()).output().unwrap();
    assert_eq!((diff.status.code(), contents(&patched)), (Some(1), contents(&build())));
    scratch.write("patch", diff.stdout);
    assert!(
        Command::new("git")
            .args(["apply", "--whitespace=nowarn"])
            .arg(scratch.path().join("patch"))
            .current_dir(patched.path())
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(contents(&patched), contents(&written));
    assert_eq!(patched.run(&[&FIX[..], &["--diff"]].concat()).code, 0);
}

#[test]
fn modes_survive_and_links_out_of_the_tree_are_not_followed() {
    let old = helm_release("v2beta1", "web", "");
    let (workspace, outside) = (Workspace::with(&[("a.yaml", &old)]), Workspace::with(&[("b.yaml", &old)]));
    fs::set_permissions(workspace.path().join("a.yaml"), PermissionsExt::from_mode(0o750)).unwrap();
    symlink(outside.path().join("b.yaml"), workspace.path().join("b.yaml")).unwrap();
    assert!(workspace.run(&FIX).stdout.contains("a link that leaves the scanned tree"));
    assert_eq!(fs::metadata(workspace.path().join("a.yaml")).unwrap().permissions().mode() & 0o777, 0o750);
    assert_eq!((workspace.read("a.yaml"), outside.read("b.yaml")), (helm_release("v2", "web", ""), old));
}

#[test]
fn a_read_only_directory_changes_nothing_until_it_is_writable() {
    const NOBODY: u32 = 65534;
    let (workspace, programs) = (tied(3), Workspace::new());
    let chmod =
        |path: std::path::PathBuf, mode: u32| fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
    [("", 0o777), ("base", 0o777), ("prod", 0o555)]
        .into_iter()
        .for_each(|(name, mode)| chmod(workspace.path().join(name), mode));
    // Permissions do not bind root, and another user may not be able to reach the build directory.
    let program = programs.path().join("fluxaudit");
    assert!(Command::new("cp").arg(env!("CARGO_BIN_EXE_fluxaudit")).arg(&program).status().unwrap().success());
    chmod(programs.path().to_owned(), 0o755);
    let mut command = Command::new(program);
    command.args(FIX).current_dir(workspace.path()).env_clear();
    if std::os::unix::fs::MetadataExt::uid(&fs::metadata(workspace.path()).unwrap()) == 0 {
        command.uid(NOBODY);
    }
    let run: Run = command.output().unwrap().into();
    assert!(run.code == 2 && run.stderr.contains("no file was changed"), "{run:?}");
    assert_eq!(contents(&workspace), contents(&tied(3)));
    chmod(workspace.path().join("prod"), 0o755);
    assert_eq!((workspace.run(&FIX).code, contents(&workspace)), (0, fixed(3)));
}

#[test]
fn a_write_that_runs_out_of_room_changes_nothing() {
    let build = || {
        let workspace = tied(2);
        workspace.write("base/1.yaml", helm_release("v2beta1", "web1", &"# padding\n".repeat(10_000)));
        workspace
    };
    let (workspace, undisturbed) = (build(), build());
    // A limit on file size makes a write fail part of the way, as a full disk does.
    let mut limited = Command::new("sh");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 32; exec \"$@\"", "sh", env!("CARGO_BIN_EXE_fluxaudit")])
        .args(FIX)
        .current_dir(workspace.path());
    let run: Run = limited.output().unwrap().into();
    assert!(run.code == 2 && run.stderr.contains("no file was changed"), "{run:?}");
    assert_eq!(contents(&workspace), contents(&undisturbed));
    assert_eq!((workspace.run(&FIX).code, undisturbed.run(&FIX).code), (0, 0));
    assert_eq!(contents(&workspace), contents(&undisturbed));
}

#[test]
fn a_killed_run_is_completed_by_the_next() {
    const FILES: usize = 400;
    let (before, after) = (contents(&tied(FILES)), fixed(FILES));
    let is_staging = |workspace: &Workspace| workspace.path().join(".fluxaudit-journal").exists();
    let is_renaming = |workspace: &Workspace| !workspace.read("base/0.yaml").contains("v2beta1");
    for has_begun in [&is_staging as &dyn Fn(&Workspace) -> bool, &is_renaming] {
        // The window is short, so try until a kill has landed inside it.
        let interrupted = (0..100).find_map(|_| {
            let workspace = tied(FILES);
            let mut child = workspace.command(&FIX).stdout(Stdio::null()).spawn().unwrap();
            while !has_begun(&workspace) && child.try_wait().unwrap().is_none() {}
            _ = child.kill();
            child.wait().unwrap();
            is_staging(&workspace).then_some(workspace)
        });
        let workspace = interrupted.expect("no kill landed in mid-run");
        let manifests = contents(&workspace).into_iter().filter(|(name, _)| name.ends_with(".yaml"));
        assert!(manifests.into_iter().all(|file| before.contains(&file) || after.contains(&file)));
        assert_eq!(workspace.run(&FIX).code, 0);
        assert!(contents(&workspace) == after);
    }
}
