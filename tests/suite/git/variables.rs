//! Variables that strict substitution will find undefined.

use super::manifests::*;
use crate::support::{Run, Workspace};

fn substitute(post_build: &str, metadata: &str, script: &str, more: &[(&str, &str)]) -> Run {
    let sync = kustomization("v1", "apps", "./apps", &format!("postBuild: {post_build}"));
    let config = format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a, {metadata}}}\ndata:\n  run: |\n    true\n    echo {script}\n"
    );
    Workspace::with(&[&[("sync.yaml", sync.as_str()), ("apps/a.yaml", &config)], more].concat())
        .audit(&words("--current 2.8 --target 2.9"))
}

#[test]
#[ignore = "needs kustomize"]
fn an_undefined_variable_is_found_at_its_line() {
    let defined = "{substitute: {A: a}}";
    let run = substitute(defined, "", "${B}", &[]);
    assert_eq!(
        (brief(&run), &run.all_findings()[0]["column"]),
        (vec!["error undefined-variable apps/a.yaml:7".to_owned()], &10.into())
    );
    let opted_out = "annotations: {kustomize.toolkit.fluxcd.io/substitute: disabled}";
    for (post_build, metadata, script) in
        [(defined, "", "$B $${B} ${B:=d} ${A}"), (defined, opted_out, "${B}"), ("{}", "", "${B}")]
    {
        assert_eq!(brief(&substitute(post_build, metadata, script, &[])), [""; 0], "{post_build} {metadata} {script}");
    }
}

#[test]
#[ignore = "needs kustomize"]
fn a_variable_may_come_from_a_secret() {
    let from_secret = "{substituteFrom: [{kind: Secret, name: vars}]}";
    let run = substitute(from_secret, "", "${B}", &[]);
    assert_eq!(brief(&run), [""; 0]);
    assert_says(&run.json()["notes"], "Secret flux-system/vars");
    let secret = [(
        "vars.yaml",
        "apiVersion: v1\nkind: Secret\nmetadata: {name: vars}\nstringData: {B: \"ENC[AES256_GCM,data:x]\"}\n",
    )];
    assert_eq!(brief(&substitute(from_secret, "", "${B}", &secret)), [""; 0]);
    assert_eq!(substitute(from_secret, "", "${C}", &secret).code, 1);
}

#[test]
#[ignore = "needs kustomize"]
fn a_patch_opts_out_only_what_it_selects() {
    let opt_out = r#"[{"op": "add", "path": "/metadata/annotations", "value": {"kustomize.toolkit.fluxcd.io/substitute": "disabled"}}]"#;
    for (target, code) in [
        ("labelSelector: app=script", 0),
        ("labelSelector: app=other", 1),
        ("namespace: web", 0),
        ("namespace: other", 1),
    ] {
        let file = format!("resources: [a.yaml]\npatches: [{{target: {{{target}}}, patch: '{opt_out}'}}]\n");
        assert_eq!(
            substitute(
                "{substitute: {A: a}}",
                "namespace: web, labels: {app: script}",
                "${B}",
                &[("apps/kustomization.yaml", &file)]
            )
            .code,
            code
        );
    }
}

/// Two clusters on 2.6, of which `one` applies a ConfigMap that needs `B`.
fn needing_b(sync: &str) -> Workspace {
    let workspace = Workspace::with(&[
        ("clusters/one/apps.yaml", &kustomization("v1", "apps", "./apps", sync)),
        ("apps/a.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {a: '${B}'}\n"),
    ]);
    ["one", "two"].iter().for_each(|cluster| bootstrap(&workspace, cluster, "2.6.4", &FLUX_2_6));
    workspace
}

fn undefined(workspace: &Workspace) -> Vec<String> {
    let found = brief(&workspace.audit(&words("--target 2.9")));
    found.into_iter().filter(|line| line.contains("undefined-variable")).collect()
}

#[test]
#[ignore = "needs kustomize"]
fn a_namesake_in_another_cluster_or_namespace_defines_nothing() {
    let is_doubted = |workspace: &Workspace| workspace.audit(&[]).json()["notes"].to_string().contains("/vars are");
    for (cluster, namespace, expected) in
        [("one", "flux-system", false), ("two", "flux-system", true), ("one", "other", true)]
    {
        let workspace = needing_b("postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}");
        let variables = format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: vars, namespace: {namespace}}}\ndata: {{B: b}}\n"
        );
        workspace.write(format!("clusters/{cluster}/vars.yaml"), variables);
        assert_eq!((undefined(&workspace).len(), is_doubted(&workspace)), (0, expected), "{cluster} {namespace}");
        if namespace == "other" {
            workspace.write(
                "clusters/one/kustomization.yaml",
                "namespace: flux-system\nresources: [flux-system, apps.yaml, vars.yaml]\n",
            );
            assert!(!is_doubted(&workspace));
        }
    }
}

#[test]
#[ignore = "needs kustomize"]
fn substitution_that_a_json_patch_turns_on_is_checked() {
    let workspace = needing_b("");
    let patch = adding("/spec/postBuild", r#"{"substitute": {"A": "a"}}"#);
    let overlay =
        format!("resources: [flux-system, apps.yaml]\npatches: [{{target: {{name: apps}}, patch: '{patch}'}}]\n");
    workspace.write("clusters/one/kustomization.yaml", &overlay);
    assert_eq!(undefined(&workspace), ["error undefined-variable apps/a.yaml:4"]);
    workspace.write("clusters/one/kustomization.yaml", overlay.replace("\"A\"", "\"B\""));
    assert_eq!(undefined(&workspace), [""; 0]);
}

#[test]
#[ignore = "needs kustomize"]
fn a_kustomizations_own_patches_need_its_variables_unless_its_parent_substitutes_them() {
    let patches = format!("patches: [{{target: {{name: a}}, patch: '{}'}}]", adding("/data/c", "\"${C}\""));
    let workspace = needing_b(&format!("postBuild: {{substitute: {{B: b}}}}\n{patches}"));
    assert_eq!(undefined(&workspace), ["error undefined-variable clusters/one/apps.yaml:14"]);
    let parent = kustomization("v1", "flux-system", "./clusters/one", "postBuild: {substitute: {C: c}}");
    workspace.write("clusters/one/flux-system/gotk-sync.yaml", parent);
    assert_eq!(undefined(&workspace), [""; 0]);
}

#[test]
#[ignore = "needs kustomize"]
fn a_variable_in_a_patch_that_flux_never_substitutes_is_not_needed() {
    let opt_out = "kustomize.toolkit.fluxcd.io/substitute: disabled";
    for (name, body) in [
        ("a", "a: b # ${C}"),
        ("other", "a: ${C}"),
        ("a", &format!("metadata: {{labels: {{{opt_out}, c: '${{C}}'}}}}")),
    ] {
        let patches = format!("patches:\n  - target: {{name: {name}}}\n    patch: |\n      {body}");
        assert_eq!(
            undefined(&needing_b(&format!("postBuild: {{substitute: {{B: b}}}}\n{patches}"))),
            [""; 0],
            "{body}"
        );
    }
}

#[test]
#[ignore = "needs kustomize"]
fn a_variable_is_found_in_each_file_of_a_generator() {
    let workspace = needing_b("postBuild: {substitute: {B: b}}");
    workspace.write("apps/kustomization.yaml", "configMapGenerator: [{name: boards, files: [a.json, b.json]}]\n");
    workspace.write("apps/a.json", "{\"source\": \"${C}\"}\n");
    workspace.write("apps/b.json", "{\n\"source\": \"${C}\"}\n");
    assert_eq!(
        undefined(&workspace),
        ["error undefined-variable apps/a.json:1", "error undefined-variable apps/b.json:2"]
    );
}
