//! Behaviour that changes under an unchanged schema. Each case has a harmless twin.

use super::manifests::*;
use crate::support::{Run, Workspace};

fn automation(template: &str) -> String {
    let spec = format!(
        "interval: 1m\nsourceRef: {{kind: GitRepository, name: a}}\ngit:\n  commit:\n    author: {{email: a@example.com}}\n    messageTemplate: |\n      {template}"
    );
    object("image/v1beta2", "ImageUpdateAutomation", "a", &spec)
}

#[test]
fn updated_in_a_commit_template_breaks_at_2_7() {
    let old = automation("{{ range .Updated.Images }}{{ . }}{{ end }}");
    let workspace = Workspace::with(&[("a.yaml", &old)]);
    let finding = only(&workspace.audit(&words("--current 2.6 --target 2.7")), "commit-template");
    assert_eq!((&finding["severity"], &finding["fix"]["applicability"]), (&"error".into(), &"unsafe".into()));
    assert!(workspace.audit(&words("--current 2.6 --target 2.6")).findings("commit-template").is_empty());
    workspace.run(&words("fix --unsafe --current 2.6"));
    assert_eq!(workspace.read("a.yaml"), automation("{{ range .Changed.Changes }}{{ .NewValue }}{{ end }}"));
    assert!(workspace.audit(&words("--current 2.6 --target 2.7")).findings("commit-template").is_empty());
    assert_eq!(audit_one(&old.replace(".Updated", ".Changed"), "--current 2.6 --target 2.6").code, 1);
}

fn substitute(post_build: &str, metadata: &str, script: &str, more: &[(&str, &str)]) -> Run {
    let sync = kustomization("v1", "apps", "./apps", &format!("postBuild: {post_build}"));
    let config = format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a, {metadata}}}\ndata:\n  run: |\n    true\n    echo {script}\n"
    );
    Workspace::with(&[&[("sync.yaml", sync.as_str()), ("apps/a.yaml", &config)], more].concat())
        .audit(&words("--current 2.8 --target 2.9"))
}

#[test]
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
fn a_variable_may_come_from_a_secret() {
    let from_secret = "{substituteFrom: [{kind: Secret, name: vars}]}";
    let finding = only(&substitute(from_secret, "", "${B}", &[]), "undefined-variable");
    assert_eq!(finding["severity"], "warning");
    assert_says(&finding["message"], "unless the Secret vars defines it");
    let secret = [(
        "vars.yaml",
        "apiVersion: v1\nkind: Secret\nmetadata: {name: vars}\nstringData: {B: \"ENC[AES256_GCM,data:x]\"}\n",
    )];
    assert_eq!(brief(&substitute(from_secret, "", "${B}", &secret)), [""; 0]);
    assert_eq!(substitute(from_secret, "", "${C}", &secret).code, 1);
}

fn changes(manifest: &str, arguments: &str, id: &str) -> Vec<String> {
    let findings = audit_one(manifest, arguments).findings("behaviour-change");
    let own = findings.iter().filter(|finding| finding["change"] == id);
    own.map(|finding| {
        format!("{} {}", finding["severity"].as_str().unwrap(), finding["object"]["name"].as_str().unwrap())
    })
    .collect()
}

#[test]
fn helm_changes_name_only_the_releases_that_they_hit() {
    let releases =
        [("forced", "upgrade: {force: true}"), ("rendered", "postRenderers: [{kustomize: {}}]"), ("plain", "")];
    let all = releases.map(|(name, more)| helm_release("v2", name, more)).join("---\n");
    assert_eq!(changes(&all, "--current 2.7 --target 2.8", "helm-force"), ["warning forced"]);
    assert_eq!(changes(&all, "--current 2.8 --target 2.9", "post-render-hooks"), ["info rendered"]);
    assert_eq!(changes(&all, "--current 2.8 --target 2.9", "helm-force"), [""; 0]);
    let decided = helm_release("v2", "a", "postRenderers: [{kustomize: {}}]\npostRenderStrategy: nohooks");
    assert_eq!(changes(&decided, "--current 2.8 --target 2.9", "post-render-hooks"), [""; 0]);
}

#[test]
fn a_provider_must_fit_its_registry() {
    let source = |host: &str| {
        object("source/v1beta2", "OCIRepository", "a", &format!("interval: 1m\nprovider: aws\nurl: oci://{host}/web"))
    };
    assert_eq!(changes(&source("ghcr.io"), "--current 2.5 --target 2.6", "provider-mismatch"), ["error a"]);
    assert_eq!(
        changes(
            &source("123456789012.dkr.ecr.eu-west-1.amazonaws.com"),
            "--current 2.5 --target 2.6",
            "provider-mismatch"
        ),
        [""; 0]
    );
}

#[test]
fn proxy_keys_in_a_providers_secret_stop_working_at_2_10() {
    let provider = object("notification/v1beta3", "Provider", "a", "type: slack\nsecretRef: {name: slack}");
    let with_key = |key: &str| {
        format!("{provider}---\napiVersion: v1\nkind: Secret\nmetadata: {{name: slack}}\nstringData: {{{key}: x}}\n")
    };
    assert_eq!(changes(&with_key("proxy"), "--current 2.9 --target 2.10", "provider-secret-keys"), ["error a"]);
    assert_eq!(changes(&with_key("address"), "--current 2.9 --target 2.10", "provider-secret-keys"), [""; 0]);
}

fn patch_with(controller: &str, argument: &str) -> String {
    format!(
        "- target: {{kind: Deployment, name: {controller}}}\n  patch: |\n    - op: add\n      path: /spec/template/spec/containers/0/args/-\n      value: {argument}\n"
    )
}

#[test]
fn a_removed_gate_is_found_wherever_it_is_set() {
    let gate = "--feature-gates=OptimizedGitClones=false";
    let patches = patch_with("source-controller", gate);
    let indented = |columns: usize| patches.lines().map(|line| format!("{:columns$}{line}\n", "")).collect::<String>();
    let places: [(&str, String); 4] = [
        ("kustomization.yaml", format!("patches:\n{patches}")),
        ("a.yaml", format!("kind: FluxInstance\nspec:\n  kustomize:\n    patches:\n{}", indented(4))),
        ("values.yaml", format!("sourceController:\n  container:\n    additionalArgs: [\"{gate}\"]\n")),
        (
            "main.tf",
            format!(
                "resource \"flux_bootstrap_git\" \"this\" {{\n  kustomization_override = <<EOT\npatches:\n{patches}EOT\n}}\n"
            ),
        ),
    ];
    for (name, text) in places {
        let workspace = Workspace::with(&[(name, &text)]);
        assert_eq!(
            only(&workspace.audit(&words("--current 0.41 --target 2.0")), "controller-flag")["severity"],
            "error",
            "{name}"
        );
        assert_eq!(brief(&workspace.audit(&words("--current 0.41 --target 0.41"))), [""; 0], "{name}");
    }
    let others = Workspace::with(&[("kustomization.yaml", &format!("patches:\n{}", patch_with("cert-manager", gate)))]);
    assert_eq!(brief(&others.audit(&words("--current 0.41 --target 2.0"))), [""; 0]);
}

#[test]
fn fix_deletes_a_removed_gate_and_keeps_the_others() {
    let file =
        |gates: &str| format!("patches:\n{}", patch_with("source-controller", &format!("--feature-gates={gates}")));
    for (gates, fixed) in [
        ("OptimizedGitClones=false,CacheSecretsAndConfigMaps=true", file("CacheSecretsAndConfigMaps=true")),
        ("OptimizedGitClones=false", "patches: []\n".to_owned()),
    ] {
        let workspace = Workspace::with(&[("kustomization.yaml", &file(gates))]);
        workspace.run(&words("fix --current 0.41"));
        assert_eq!(workspace.read("kustomization.yaml"), fixed);
    }
}

#[test]
fn settings_that_moved_into_objects_are_carried_over_on_request() {
    let image = |more: &str| {
        object("image/v1beta2", "ImageRepository", "a", &format!("interval: 1m\nimage: team.azurecr.io/web\n{more}"))
    };
    let cases = [
        (patch_with("image-reflector-controller", "--azure-autologin-for-acr"), image(""), image("provider: azure")),
        (
            patch_with("helm-controller", "--feature-gates=DetectDrift=true"),
            helm_release("v2", "a", ""),
            helm_release("v2", "a", "driftDetection:\n  mode: enabled"),
        ),
    ];
    for (patches, before, after) in cases {
        let workspace =
            Workspace::with(&[("flux/kustomization.yaml", &format!("patches:\n{patches}")), ("a.yaml", &before)]);
        workspace.run(&words("fix --current 2.6"));
        assert_eq!(workspace.read("a.yaml"), before);
        workspace.run(&words("fix --current 2.6 --unsafe"));
        assert_eq!(workspace.read("a.yaml"), after);
    }
}

#[test]
fn a_patch_opts_out_only_what_it_selects() {
    let opt_out = r#"[{"op": "add", "path": "/metadata/annotations", "value": {"kustomize.toolkit.fluxcd.io/substitute": "disabled"}}]"#;
    for (selector, code) in [("app=script", 0), ("app=other", 1)] {
        let file =
            format!("resources: [a.yaml]\npatches: [{{target: {{labelSelector: {selector}}}, patch: '{opt_out}'}}]\n");
        assert_eq!(
            substitute("{substitute: {A: a}}", "labels: {app: script}", "${B}", &[("apps/kustomization.yaml", &file)])
                .code,
            code
        );
    }
}

#[test]
fn only_the_removed_data_itself_breaks_a_commit_template() {
    for (template, code) in
        [("{{ .Values.Updated }}{{/* .Updated.Images */}}", 0), ("{{ with .Changed }}{{ .ImageResult }}{{ end }}", 1)]
    {
        assert_eq!(audit_one(&automation(template), "--current 2.7 --target 2.7").code, code, "{template}");
    }
}

/// Audits one object under one patch.
fn patched(base: &str, kind: &str, patch: &str, arguments: &str) -> Run {
    let overlay = format!("resources: [a.yaml]\npatches:\n  - target: {{kind: {kind}}}\n    patch: '{patch}'\n");
    Workspace::with(&[("a.yaml", base), ("kustomization.yaml", &overlay)]).audit(&words(arguments))
}

fn adding(path: &str, value: &str) -> String {
    format!(r#"[{{"op": "add", "path": "{path}", "value": {value}}}]"#)
}

#[test]
fn a_value_from_a_patch_counts_as_the_objects_own() {
    let source = object("source/v1beta2", "OCIRepository", "a", "interval: 1m\nurl: oci://ghcr.io/web");
    let merge = "{kind: OCIRepository, metadata: {name: a}, spec: {provider: aws}}";
    for (patch, count) in [(merge, 1), (&adding("/spec/provider", "aws"), 1), (&adding("/spec/provider", "generic"), 0)]
    {
        let found = brief(&patched(&source, "OCIRepository", patch, "--current 2.5 --target 2.6"));
        assert_eq!(
            found.iter().filter(|line| *line == "error behaviour-change kustomization.yaml:4").count(),
            count,
            "{patch}"
        );
    }
    let force = adding("/spec/upgrade", r#"{"force": true}"#);
    let run = patched(&helm_release("v2", "a", ""), "HelmRelease", &force, "--current 2.7 --target 2.8");
    assert!(run.all_findings().iter().any(|finding| finding["change"] == "helm-force"), "{}", run.stdout);
    let template = adding("/spec/git/commit/messageTemplate", r#""{{ .Updated.Images }}""#);
    let run = patched(&automation("Update"), "ImageUpdateAutomation", &template, "--current 2.6 --target 2.7");
    assert_eq!(only(&run, "commit-template")["file"], "kustomization.yaml");
}

#[test]
fn removed_data_is_found_through_a_template_variable() {
    for (value, code) in [(".", 1), (".Values", 0)] {
        let template = format!("{{{{ $all := {value} }}}}{{{{ $all.Updated.Images }}}}");
        assert_eq!(audit_one(&automation(&template), "--current 2.7 --target 2.7").code, code, "{template}");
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
fn a_namesake_in_another_cluster_or_namespace_defines_nothing() {
    let doubted: &[&str] = &["warning undefined-variable apps/a.yaml:4"];
    for (cluster, namespace, expected) in
        [("one", "flux-system", &[][..]), ("two", "flux-system", doubted), ("one", "other", doubted)]
    {
        let workspace = needing_b("postBuild: {substituteFrom: [{kind: ConfigMap, name: vars}]}");
        let variables = format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: vars, namespace: {namespace}}}\ndata: {{B: b}}\n"
        );
        workspace.write(format!("clusters/{cluster}/vars.yaml"), variables);
        assert_eq!(undefined(&workspace), expected, "{cluster} {namespace}");
        if namespace == "other" {
            workspace.write(
                "clusters/one/kustomization.yaml",
                "namespace: a\nresources: [flux-system, apps.yaml, vars.yaml]\n",
            );
            assert_eq!(undefined(&workspace), [""; 0]);
        }
    }
}

#[test]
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
fn a_kustomizations_own_patches_need_its_variables_unless_its_parent_substitutes_them() {
    let patches = format!("patches: [{{target: {{name: a}}, patch: '{}'}}]", adding("/data/c", "\"${C}\""));
    let workspace = needing_b(&format!("postBuild: {{substitute: {{B: b}}}}\n{patches}"));
    assert_eq!(undefined(&workspace), ["error undefined-variable clusters/one/apps.yaml:14"]);
    let parent = kustomization("v1", "flux-system", "./clusters/one", "postBuild: {substitute: {C: c}}");
    workspace.write("clusters/one/flux-system/gotk-sync.yaml", parent);
    assert_eq!(undefined(&workspace), [""; 0]);
}
