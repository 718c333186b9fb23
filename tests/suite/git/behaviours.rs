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

#[test]
#[ignore = "needs kustomize"]
fn a_value_from_a_patch_counts_as_the_objects_own() {
    let source = object("source/v1beta2", "OCIRepository", "a", "interval: 1m\nurl: oci://ghcr.io/web");
    let merge = "{kind: OCIRepository, metadata: {name: a}, spec: {provider: aws}}";
    for (patch, count) in
        [(merge, 1), (&adding("/spec/provider", "\"aws\""), 1), (&adding("/spec/provider", "\"generic\""), 0)]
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

#[test]
fn a_setting_is_not_carried_over_what_a_json_patch_sets() {
    let release = helm_release("v2", "a", "");
    let mode = adding("/spec/driftDetection", r#"{"mode": "disabled"}"#);
    let workspace = Workspace::with(&[
        (
            "flux/kustomization.yaml",
            &format!("patches:\n{}", patch_with("helm-controller", "--feature-gates=DetectDrift=true")),
        ),
        (
            "apps/kustomization.yaml",
            &format!("resources: [a.yaml]\npatches: [{{target: {{name: a}}, patch: '{mode}'}}]\n"),
        ),
        ("apps/a.yaml", &release),
    ]);
    assert_eq!(brief(&workspace.audit(&words("--current 2.6 --target 2.6"))), [""; 0]);
}

#[test]
#[ignore = "needs kustomize"]
fn a_patch_counts_once_and_only_for_what_it_selects_and_no_other_patch_cures() {
    let source = |name: &str| object("source/v1beta2", "OCIRepository", name, "interval: 1m\nurl: oci://ghcr.io/web");
    let patch = |target: &str, path: &str, value: &str| {
        format!("  - {{target: {{{target}}}, patch: '{}'}}\n", adding(path, value))
    };
    let (all, aws) = ("kind: OCIRepository", |target: &str| patch(target, "/spec/provider", "\"aws\""));
    for (patches, count) in [
        (aws(all), 1),
        (aws("labelSelector: cloud=aws"), 0),
        (aws("namespace: other"), 0),
        (aws(all) + &patch(all, "/spec/url", "\"oci://123456789012.dkr.ecr.eu-west-1.amazonaws.com/a\""), 0),
        (aws(all) + &patch(all, "/spec/provider", "\"generic\""), 0),
        (patch(all, "/spec/provider", "\"generic\"") + &aws(all), 1),
    ] {
        let workspace = Workspace::with(&[
            ("a.yaml", &[source("a"), source("b")].join("---\n")),
            ("kustomization.yaml", &format!("resources: [a.yaml]\npatches:\n{patches}")),
        ]);
        assert_eq!(workspace.audit(&words("--current 2.6")).findings("behaviour-change").len(), count, "{patches}");
    }
}
