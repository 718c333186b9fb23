//! Skew is judged by what breaks, not by the distance between numbers.

use super::manifests::*;
use crate::support::Workspace;

#[test]
fn one_minor_can_break_the_cli_or_leave_it_working() {
    let broken = only(&audit_one("a: 1\n", "--current 0.17.2 --cli-version 0.18.0"), "cli-skew");
    assert_eq!(broken["severity"], "error");
    assert_says(
        &broken["message"],
        r#"no matches for kind \"Kustomization\" in version \"kustomize.toolkit.fluxcd.io/v1beta2\""#,
    );
    assert_says(&broken["fix"], "FLUX_VERSION=0.17.2");
    assert_eq!(only(&audit_one("a: 1\n", "--current 2.4 --cli-version 2.5"), "cli-skew")["severity"], "info");
}

#[test]
fn an_older_cli_cannot_install_over_crds_that_store_a_version_which_it_lacks() {
    let older = only(&audit_one("a: 1\n", "--current 2.2.3 --target 2.2.3 --cli-version 2.1.2"), "cli-skew");
    assert_eq!(older["severity"], "warning");
    assert_says(&older["message"], "Alert v1beta3");
    let same_crds = only(&audit_one("a: 1\n", "--current 2.5 --target 2.5 --cli-version 2.4"), "cli-skew");
    assert_eq!(same_crds["severity"], "info");
}

#[test]
fn every_form_of_pin_is_checked() {
    let pins = [
        (
            ".github/workflows/a.yml",
            "steps:\n  - uses: fluxcd/flux2/action@v2.2.3\n    with:\n      version: 'v2.6.4'\n",
        ),
        ("mise.toml", "[tools]\nflux2 = \"2.6\"\n"),
        (".mise.toml", "[tools]\n\"aqua:fluxcd/flux2\" = [\"2.6.4\"]\n"),
        (".tool-versions", "flux2 2.6.4\n"),
        ("aqua.yaml", "packages:\n  - name: fluxcd/flux2@v2.6.4\n"),
        ("aqua.yaml", "packages:\n  - name: fluxcd/flux2\n    version: v2.6.4\n"),
        ("Makefile", "FLUX_VERSION ?= 2.6.4\n"),
        (".gitlab-ci.yml", "variables:\n  FLUX_VERSION: \"2.6.4\"\n"),
        ("Dockerfile", "FROM registry.example.com/fluxcd/flux-cli:v2.6.4-amd64\n"),
        ("get.sh", "curl -LO https://github.com/fluxcd/flux2/releases/download/v2.6.4/flux_2.6.4_linux_amd64.tar.gz\n"),
    ];
    for (name, text) in pins {
        let workspace = Workspace::with(&[(name, text), ("a.yaml", "a: 1\n")]);
        let finding = only(&workspace.audit(&words("--current 2.2 --target 2.2")), "cli-skew");
        assert_eq!((&finding["severity"], &finding["file"]), (&"error".into(), &name.into()));
        assert_eq!(brief(&workspace.audit(&words("--current 2.6 --target 2.6"))), [""; 0], "{text}");
    }
}

#[cfg(unix)]
#[test]
fn the_cli_on_path_is_asked_unless_it_is_another_flux() {
    use std::os::unix::fs::PermissionsExt;
    for (answer, findings) in [("flux version 0.18.0", 1), ("commands: 0.18.0", 0)] {
        let workspace =
            Workspace::with(&[("bin/flux", &format!("#!/bin/sh\necho '{answer}'\n")), ("a.yaml", "a: 1\n")]);
        std::fs::set_permissions(workspace.path().join("bin/flux"), PermissionsExt::from_mode(0o755)).unwrap();
        // Another test's fork can hold the new script open for a moment, which makes running it fail.
        crate::support::server::eventually("the script can run", || {
            std::process::Command::new(workspace.path().join("bin/flux")).output().is_ok()
        });
        let mut command = workspace.command(&words("audit --format json --current 0.17.2"));
        let run: crate::support::Run = command.env("PATH", workspace.path().join("bin")).output().unwrap().into();
        assert_eq!(run.findings("cli-skew").len(), findings, "{answer}");
        // A relative entry leads into the repository under audit.
        let run: crate::support::Run = command.env("PATH", "bin").output().unwrap().into();
        assert_eq!(run.findings("cli-skew").len(), 0);
    }
}

#[test]
fn a_raised_image_is_judged_against_the_crds() {
    let crds = Workspace::new().run(&words("catalog crds 2.3.0")).stdout;
    let with_source = |tag: &str| {
        let deployments = controllers("ghcr.io/fluxcd", &[("source", tag), ("kustomize", ":v1.3.0")]);
        Workspace::with(&[("gotk-components.yaml", &format!("# Flux Version: v2.3.0\n{crds}{deployments}"))])
            .audit(&words("--target 2.3"))
    };
    let run = with_source(":v1.4.1");
    assert_eq!((run.code, &run.json()["current"]), (1, &"2.3.0".into()));
    assert_says(&only(&run, "controller-skew")["message"], "needs Bucket v1");
    assert_eq!(brief(&with_source(":v1.3.0")), [""; 0]);
}

#[test]
fn the_kubernetes_floor_is_checked_now_and_at_the_target() {
    let severity = |arguments: &str| {
        audit_one("a: 1\n", arguments).findings("kubernetes-skew").first().map(|finding| finding["severity"].clone())
    };
    assert_eq!(severity("--current 2.6 --kubernetes-version 1.30"), Some("error".into()));
    assert_eq!(severity("--current 2.6 --kubernetes-version 1.31"), Some("warning".into()));
    assert_eq!(severity("--current 2.6 --kubernetes-version 1.31 --target 2.7"), Some("error".into()));
    assert_eq!(severity("--current 2.6 --kubernetes-version v1.32.1-eks-abc --target 2.7"), None);
    assert_eq!(severity("--current 0.18 --kubernetes-version 1.18.3 --target 0.18"), Some("error".into()));
    assert_eq!(severity("--current 0.18 --kubernetes-version 1.18.4 --target 0.18"), None);
}
