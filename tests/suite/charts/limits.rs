//! Charts without helm, with one that misbehaves, that are hostile, and from the cache.

use crate::git::builds::FLUX_2_9;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use flate2::{Compression, write::GzEncoder};
use serde_json::json;

use super::*;
use crate::cluster::http::{Response, serving};
use crate::git::build_limits::{audit_with, cache_files, runs};
use crate::support::server::program;

/// A directory with the real kustomize, and a `helm` that runs `script` to render.
fn helm_that(script: Option<&str>) -> Workspace {
    let programs = Workspace::new();
    symlink(program("kustomize"), programs.path().join("kustomize")).unwrap();
    if let Some(script) = script {
        programs.write("helm", format!("#!/bin/sh\n[ \"$1\" = version ] && {{ echo v4.2.0; exit; }}\n{script}\n"));
        fs::set_permissions(programs.path().join("helm"), fs::Permissions::from_mode(0o755)).unwrap();
    }
    programs
}

fn counting_helm() -> Workspace {
    helm_that(Some(&format!("echo >> \"${{0%/*}}/runs\"\nexec '{}' \"$@\"", program("helm").display())))
}

#[test]
#[ignore = "needs kustomize"]
fn a_helm_that_is_missing_hangs_floods_or_crashes_is_a_note() {
    for (script, arguments, note) in [
        (None, "", "needs helm on PATH"),
        (Some("exec /bin/sleep 600"), "--build-timeout 5", "did not finish in 5 seconds"),
        (Some("exec /bin/cat /dev/zero"), "", "printed more than the limit"),
        (Some("kill -9 $$"), "", "helm crashed"),
    ] {
        let run = audit_with(&repository("2.9.4", &release("shop", ""), ""), &helm_that(script), arguments);
        assert_eq!((run.code, &run.json()["summary"]["charts"]["skipped"]), (0, &json!(1)), "{run:?}");
        assert_says(&run.json()["notes"], note);
    }
}

fn archive(path: &str, size: u64) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    let mut header = tar::Header::new_old();
    // `set_path` refuses what this is meant to hold.
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_size(size);
    header.set_cksum();
    archive.append(&header, std::io::Read::take(std::io::repeat(0), size)).unwrap();
    archive.into_inner().unwrap().finish().unwrap()
}

#[test]
#[ignore = "needs kustomize and helm"]
fn an_archive_or_a_dependency_that_is_out_of_bounds_is_a_note() {
    let depending =
        |path: &str| format!("{CHART}dependencies: [{{name: lib, repository: 'file://{path}'}}]\n").into_bytes();
    for (file, content, note) in [
        ("charts/lib.tgz", archive("lib/large", 101 << 20), "larger than the limit of 100 MiB"),
        ("charts/lib.tgz", archive("lib/../../escaped", 1), "which is outside the chart"),
        ("charts/lib.tgz", b"not an archive".to_vec(), "archive is damaged"),
        ("Chart.yaml", depending("../../../lib"), "is outside the source"),
        ("Chart.yaml", depending("."), "more than 16 deep"),
    ] {
        let workspace = repository("2.9.4", &release("shop", ""), "");
        workspace.write(format!("charts/app/{file}"), content);
        assert_says(&workspace.audit(&[]).json()["notes"], note);
    }
}

#[test]
#[ignore = "needs kustomize and helm"]
fn nothing_that_a_values_schema_names_is_fetched() {
    let (run, requests) = serving(
        |_| Response::new(200, "{}"),
        |url| {
            let workspace = repository("2.9.4", &release("shop", "values: {a: 1}"), "");
            workspace.write(
                "charts/app/values.schema.json",
                json!({"properties": {"a": {"$ref": format!("{url}/a.json")}}}).to_string(),
            );
            workspace.audit(&[])
        },
    );
    assert_eq!((requests.len(), &run.json()["summary"]["charts"]["built"]), (0, &json!(1)));
}

#[test]
#[ignore = "needs kustomize and helm"]
fn a_fleet_renders_a_release_once_and_the_cache_changes_nothing() {
    let workspace = repository("2.9.4", &kustomization("v1", "apps", "./apps", ""), &deployment("bogus: 1", ""));
    bootstrap(&workspace, "test", "2.9.4", &FLUX_2_9);
    workspace.write("clusters/test/apps.yaml", workspace.read("clusters/prod/apps.yaml"));
    workspace.write("apps/shop.yaml", release("shop", ""));
    let programs: Workspace = counting_helm();
    let audit = || (audit_with(&workspace, &programs, ""), runs(&programs));
    let (cold, warm) = (audit(), audit());
    assert_eq!((cold.1, warm.1, &cold.0.stdout), (1, 0, &warm.0.stdout));
    assert_eq!(only(&cold.0, "helm-apply")["appliedBy"].as_array().unwrap().len(), 2);
    workspace.write("charts/app/templates/a.yaml", deployment("", ""));
    assert_eq!(audit().0.findings("helm-apply").len(), 0);
}

#[test]
#[ignore = "needs kustomize and helm"]
fn no_value_reaches_a_report_or_the_cache() {
    const MARKER: &str = "marker4711";
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "given"}, "stringData": {"values.yaml": format!("token: {MARKER}")}});
    let templates = [
        "{{ fail (printf \"bad %s\" (b32enc .Values.token)) }}".to_owned(),
        "{{ fail .Values.token }}".to_owned(),
        "{{ mustRegexMatch (printf \"(%s\" .Values.token) \"\" }}".to_owned(),
        "{{ tpl (printf \"{{ %s }}\" .Values.token) . }}".to_owned(),
        "a: b\n {{ .Values.token }}: c: d".to_owned(),
        deployment("env: [{name: {{ .Values.token }}}, {name: {{ .Values.token }}}], {{ .Values.token }}: 1", "")
            .replace("Release.Name", "Values.token"),
        format!("{0}---\n{0}", SETTINGS.replace("Release.Name", "Values.token")),
        helm_release("v2", "{{ .Values.token }}", "timeout: {{ .Values.token }}"),
    ];
    for template in &templates {
        for more in [format!("values: {{token: {MARKER}}}"), "valuesFrom: [{kind: Secret, name: given}]".to_owned()] {
            let (workspace, programs) = (repository("2.9.4", &release("shop", &more), template), counting_helm());
            workspace.write("given.txt", secret.to_string());
            let run = audit_with(&workspace, &programs, "--vars given.txt");
            assert!(run.all_findings().iter().any(|it| it["severity"] != "info"), "{template}: {run:?}");
            let cached = cache_files(&programs)
                .into_iter()
                .map(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned());
            for text in cached.chain([run.stdout, run.stderr]) {
                assert!(!text.contains(MARKER) && !text.contains("NVQXE23F"), "{template}: {text}");
            }
        }
    }
}
