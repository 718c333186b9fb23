//! Builds without kustomize, with one that misbehaves, of hostile trees, and from the cache.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::json;

use super::builds::{fleet, overlay, serious, shop, syncing};
use super::manifests::*;
use crate::support::server::program;
use crate::support::{Run, Workspace};

/// A directory with a `kustomize` that runs `script` for a build.
fn kustomize_that(script: &str) -> Workspace {
    let text: String = format!("#!/bin/sh\n[ \"$1\" = version ] && {{ echo v5.8.1; exit; }}\n{script}\n");
    let programs = Workspace::with(&[("kustomize", &text)]);
    fs::set_permissions(programs.path().join("kustomize"), fs::Permissions::from_mode(0o755)).unwrap();
    programs
}

/// The real one, with a line in the file `runs` for each build.
fn counting_kustomize() -> Workspace {
    kustomize_that(&format!("echo >> \"${{0%/*}}/runs\"\nexec '{}' \"$@\"", program("kustomize").display()))
}

pub fn runs(programs: &Workspace) -> usize {
    let count: usize = fs::read(programs.path().join("runs")).unwrap_or_default().len();
    programs.write("runs", "");
    count
}

/// With no other program on PATH, and the cache beside them.
pub fn audit_with(workspace: &Workspace, programs: &Workspace, arguments: &str) -> Run {
    let mut command = workspace.command(&words(&format!("audit --format json {arguments}")));
    command.env("PATH", programs.path()).env("XDG_CACHE_HOME", programs.path().join("cache"));
    command.output().unwrap().into()
}

pub fn cache_files(programs: &Workspace) -> Vec<PathBuf> {
    let entries = ignore::WalkBuilder::new(programs.path().join("cache")).standard_filters(false).build();
    entries.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file()).collect()
}

#[test]
fn without_kustomize_the_files_are_judged_and_one_note_says_so() {
    let (workspace, nothing) = (fleet(&["east", "west"], &helm_release("v2", "shop", "timout: 1m")), Workspace::new());
    let run = audit_with(&workspace, &nothing, "");
    assert_eq!(brief(&run), ["error field-unknown apps/base/shop.yaml:14"]);
    assert_eq!(run.stdout.matches("needs kustomize or kubectl on PATH").count(), 1);
    workspace.write("apps/base/shop.yaml", shop());
    assert_eq!(
        [audit_with(&workspace, &nothing, "").code, audit_with(&workspace, &nothing, "--require-build").code],
        [0, 3]
    );
}

#[test]
fn a_kustomize_that_hangs_floods_or_babbles_is_a_note() {
    for (script, note) in [
        ("exec /bin/sleep 600", "did not finish in 1 second"),
        ("exec /bin/cat /dev/zero", "printed more than the limit"),
        ("echo '- [babble'", "cannot be read"),
        ("kill -9 $$", "kustomize"),
    ] {
        let timeout: &str = if script.contains("sleep") { "--build-timeout 1" } else { "" };
        let run = audit_with(&fleet(&["prod"], &shop()), &kustomize_that(script), timeout);
        assert_eq!((run.code, &run.json()["summary"]["builds"]["built"]), (0, &json!(0)), "{script}: {run:?}");
        assert_says(&run.json()["notes"], note);
    }
}

#[test]
#[ignore = "needs kustomize"]
fn cycles_end() {
    let workspace = fleet(&["prod"], &shop());
    workspace.write("apps/base/kustomization.yaml", "resources: [shop.yaml, again.yaml]\n");
    workspace.write("apps/base/again.yaml", kustomization("v1", "again", "./apps/base", "namePrefix: more-"));
    assert_eq!(workspace.audit(&[]).json()["summary"]["builds"], json!({"built": 3, "failed": 0, "skipped": 0}));
    workspace.write("apps/base/again.yaml", "");
    workspace.write("apps/base/kustomization.yaml", "resources: [shop.yaml, ../prod]\n");
    assert_says(&only(&workspace.audit(&[]), "build-failed")["message"], "cycle");
}

#[test]
#[ignore = "needs kustomize"]
fn nothing_outside_the_repository_is_read_fetched_or_run() {
    let outside = Workspace::with(&[("secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: marker}}")]);
    let workspace = fleet(&["prod"], &shop());
    symlink(outside.path().join("secret.yaml"), workspace.path().join("apps/prod/link.yaml")).unwrap();
    for entry in ["link.yaml".to_owned(), outside.path().join("secret.yaml").display().to_string()] {
        overlay(&workspace, "prod", &format!("  - {entry}\n"));
        assert_eq!(serious(&workspace, ""), ["error build-failed apps/prod/kustomization.yaml:3"]);
        assert!(!workspace.run(&["build"]).stdout.contains("marker"));
    }

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    overlay(&workspace, "prod", &format!("  - http://{}/base.yaml\n", listener.local_addr().unwrap()));
    assert_says(&workspace.audit(&[]).json()["notes"], "--allow-remote-bases");
    assert!(listener.accept().is_err());

    let plugin = kustomize_that("echo > \"${0%/*}/runs\"");
    let function = json!({"exec": {"path": plugin.path().join("kustomize")}}).to_string();
    let metadata = json!({"name": "a", "annotations": {"config.kubernetes.io/function": function}});
    workspace
        .write("apps/prod/plugin.yaml", json!({"apiVersion": "a/v1", "kind": "A", "metadata": metadata}).to_string());
    overlay(&workspace, "prod", "generators:\n  - plugin.yaml\n");
    assert_eq!(serious(&workspace, ""), ["error build-failed apps/prod/kustomization.yaml:4"]);
    assert_eq!(runs(&plugin), 0);
    assert!(!workspace.path().join("clusters/prod/kustomization.yaml").exists());
}

#[test]
#[ignore = "needs kustomize"]
fn a_fleet_costs_its_distinct_builds_and_a_second_run_only_what_changed() {
    let (workspace, programs) = (fleet(&["a", "b", "c"], &shop()), counting_kustomize());
    for cluster in ["a", "b", "c"] {
        let more: String = format!("postBuild: {{substitute: {{CLUSTER: {cluster}}}}}");
        workspace.write(format!("clusters/{cluster}/apps.yaml"), kustomization("v1", "apps", "./apps/a", &more));
    }
    let cold: Run = audit_with(&workspace, &programs, "");
    assert_eq!(runs(&programs), 4);
    assert_eq!((audit_with(&workspace, &programs, "").stdout, runs(&programs)), (cold.stdout, 0));
    workspace.write("apps/base/shop.yaml", helm_release("v2", "shop", "timout: 1m"));
    assert_eq!((audit_with(&workspace, &programs, "").code, runs(&programs)), (1, 1));
}

#[test]
#[ignore = "needs kustomize"]
fn the_cache_survives_damage_and_runs_at_once_and_holds_no_value() {
    let (workspace, programs) =
        (fleet(&["prod"], &helm_release("v2", "shop", "values: {a: '${A}'}")), counting_kustomize());
    syncing(&workspace, "prod", "postBuild: {substitute: {B: b}}");
    let children = [(); 4].map(|()| {
        let mut command = workspace.command(&words("audit --format json --var A=marker-value"));
        command.env("PATH", programs.path()).env("XDG_CACHE_HOME", programs.path().join("cache"));
        command.stdout(Stdio::piped()).spawn().unwrap()
    });
    let reports: [String; 4] = children.map(|child| Run::from(child.wait_with_output().unwrap()).stdout);
    assert!(reports.iter().all(|report| *report == reports[0]) && reports[0].contains("\"built\": 2"));
    let files: Vec<PathBuf> = cache_files(&programs);
    assert_eq!(files.len(), 2);
    for (position, path) in files.iter().enumerate() {
        let mut bytes: Vec<u8> = fs::read(path).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("marker"));
        if position == 0 {
            bytes.truncate(3)
        } else {
            *bytes.last_mut().unwrap() ^= 1
        }
        fs::write(path, bytes).unwrap();
    }
    runs(&programs);
    assert_eq!(
        (audit_with(&workspace, &programs, "--var A=marker-value").stdout, runs(&programs)),
        (reports[0].clone(), 2)
    );
}
