//! Old APIs and fields, and the places where a version hides.

use super::manifests::*;
use crate::support::git::git;
use crate::support::{Workspace, utf16};

const TO_2_7: &str = "--current 2.6 --target 2.7";

#[test]
fn a_file_gives_the_same_findings_however_it_is_saved() {
    let clean = kustomization("v1beta1", "apps", "./", "");
    let api = "kustomize.toolkit.fluxcd.io/v1beta1";
    let utf16: Vec<u8> = utf16(&clean, u16::to_le_bytes);
    let json = format!(
        r#"{{"kind": "Kustomization", "apiVersion": "{api}", "metadata": {{"name": "apps"}}, "spec": {{"interval": "1m", "prune": true, "sourceRef": {{"kind": "GitRepository", "name": "a"}}}}}}"#
    );
    let variants: [(&str, Vec<u8>); 10] = [
        ("a.yaml", clean.replace(api, &format!("{api} # old")).into()),
        ("a.yaml", clean.replace(api, &format!("'{api}'")).into()),
        ("a.yaml", format!("{}apiVersion: {api}", clean.split_once('\n').unwrap().1).into()),
        ("a.yaml", clean.replace('\n', "\r\n").into()),
        ("a.yaml", format!("\u{feff}{clean}").into()),
        ("a.yaml", utf16),
        (".hidden/A.YML", clean.replace(api, &format!("&api {api}")).into()),
        ("a.json", json.clone().into()),
        ("a.yaml", format!("apiVersion: v1\nkind: List\nitems: [{json}]\n").into()),
        ("a.yaml", format!("---\n# nothing\n---\n{clean}...\n").into()),
    ];
    for (name, bytes) in variants {
        let workspace = Workspace::new();
        workspace.write(name, &bytes);
        assert_eq!(only(&workspace.audit(&words(TO_2_7)), "api-removed")["severity"], "error");
        assert_eq!(workspace.run(&words("fix --current 2.6")).code, 0);
        let fixed = std::fs::read(workspace.path().join(name)).unwrap();
        let without = |bytes: &[u8], word: &str| String::from_utf8_lossy(bytes).replace('\0', "").replace(word, "/v1");
        assert_eq!(without(&fixed, "/v1"), without(&bytes, "/v1beta1"), "{name}");
    }
}

#[test]
fn ignored_files_are_skipped_unless_named() {
    let old = kustomization("v1beta1", "apps", "./", "");
    let workspace = Workspace::with(&[(".gitignore", "build/\n"), ("build/a.yaml", &old), ("b.yaml", "a: 1\n")]);
    assert_eq!(workspace.audit(&words(TO_2_7)).code, 0);
    assert_eq!(workspace.audit(&words("build/a.yaml --current 2.6 --target 2.7")).code, 1);
}

#[test]
fn ignored_files_that_git_tracks_are_read() {
    let old = kustomization("v1beta1", "apps", "./", "");
    for options in ["", "--object-format=sha256", "--separate-git-dir=build/git"] {
        let workspace = Workspace::with(&[(".gitignore", "build/\nc.yaml\n"), ("d.yaml", "a: 1\n")]);
        ["build/a.yaml", "build/b.yaml", "c.yaml"].iter().for_each(|name| workspace.write(name, &old));
        git(&workspace, &words(&format!("init {options}")));
        git(&workspace, &words("add -f build/a.yaml c.yaml"));
        for change in ["--index-version 2", "--index-version 4", "--split-index"] {
            git(&workspace, &words(&format!("update-index {change}")));
            let found = brief(&workspace.audit(&words(&format!("{TO_2_7} --no-build"))));
            assert_eq!(found, ["error api-removed build/a.yaml:1", "error api-removed c.yaml:1"], "{options} {change}");
        }
    }
}

#[test]
fn a_broken_index_leaves_ignored_files_unchecked() {
    let workspace = Workspace::with(&[(".gitignore", "a.yaml\n"), ("a.yaml", "a: 1\n"), ("b.yaml", "a: 1\n")]);
    git(&workspace, &["init"]);
    git(&workspace, &["add", "."]);
    let index = std::fs::read(workspace.path().join(".git/index")).unwrap();
    for length in [0, 5, 12, 25, 40, index.len() - 1] {
        workspace.write(".git/index", &index[..length]);
        let run = workspace.audit(&words(TO_2_7));
        assert_eq!((run.code, &run.json()["unchecked"][0]["what"]), (3, &"a.yaml".into()), "{length}");
    }
}

#[test]
fn severity_depends_on_what_is_installed_and_what_was_asked() {
    let old = kustomization("v1beta1", "apps", "./", "");
    let cases = [("--current 2.6", "warning"), (TO_2_7, "error"), ("--current 2.7", "error"), ("", "error")];
    for (arguments, severity) in cases {
        assert_eq!(only(&audit_one(&old, arguments), "api-removed")["severity"], severity, "{arguments}");
    }
    assert_eq!(brief(&audit_one(&old, "--current 2.6 --target 2.6")), ["warning api-deprecated a.yaml:1"]);
}

#[test]
fn a_removed_field_under_a_current_version_is_an_error_and_is_deleted() {
    let workspace = Workspace::with(&[("a.yaml", &kustomization("v1", "apps", "./", "validation: client"))]);
    assert_eq!(brief(&workspace.audit(&words(TO_2_7))), ["error field-removed a.yaml:13"]);
    workspace.run(&words("fix --current 2.6"));
    assert_eq!(workspace.read("a.yaml"), kustomization("v1", "apps", "./", ""));
}

#[test]
fn versions_are_judged_by_kind_not_by_group() {
    let kinds = [
        ("source", "GitRepository"),
        ("source", "HelmRepository"),
        ("notification", "Receiver"),
        ("notification", "Alert"),
    ];
    let all = kinds.map(|(group, kind)| object(&format!("{group}/v1"), kind, "a", "suspend: true")).join("---\n");
    let wrong = audit_one(&all, "--current 2.1").findings("api-not-served");
    assert_eq!(wrong.iter().map(|finding| &finding["object"]["kind"]).collect::<Vec<_>>(), ["HelmRepository", "Alert"]);
}

#[test]
fn a_version_that_is_too_new_is_never_lowered_unasked() {
    let policy = object("image/v1", "ImagePolicy", "web", "imageRepositoryRef: {name: web}\npolicy: {numerical: {}}");
    let workspace = Workspace::with(&[("a.yaml", &policy)]);
    let finding = only(&workspace.audit(&words("--current 2.6.4")), "api-not-served");
    assert_says(&finding["message"], "2.7");
    assert_says(&finding["fix"], "v1beta2 for now");
    assert_eq!(workspace.run(&words("fix --current 2.6.4")).code, 1);
    assert_eq!(workspace.read("a.yaml"), policy);
}

#[test]
fn unknown_fields_and_apis_come_with_the_likely_one() {
    assert_says(
        &only(&audit_one(&helm_release("v2beta1", "web", "forceUpgrade: true"), ""), "field-unknown")["fix"],
        "upgrade.force",
    );
    assert_says(
        &only(&audit_one(&helm_release("v2", "web", "releasename: a"), TO_2_7), "field-unknown")["fix"],
        "releaseName",
    );
    let misspelt = helm_release("v2", "web", "").replace("helm.", "helmrelease.helm.");
    assert_says(&only(&audit_one(&misspelt, ""), "api-unknown")["fix"], "in helm.toolkit.fluxcd.io/v2");
}

#[test]
fn the_newest_release_is_judged_by_its_own_schemas() {
    let announced = object(
        "helm/v2",
        "HelmRelease",
        "web",
        "interval: 1m\nchart:\n  kind: OCIRepository\n  spec: {url: oci://example.com/web, ref: {tag: a}}",
    );
    assert_eq!(brief(&audit_one(&announced, "--current 2.10")), [""; 0]);
    assert_eq!(audit_one(&announced, "--current 2.9").code, 1);
    assert_eq!(
        brief(&audit_one(&helm_release("v2", "web", "notYetKnown: true"), "--current 2.10")),
        ["error field-unknown a.yaml:14"]
    );
    assert_eq!(audit_one(&announced.replace("tag:", "branch:"), "--current 2.10").code, 1);
    for (version, code) in [("v1", 0), ("v1beta3", 1)] {
        let provider = object(&format!("notification/{version}"), "Provider", "a", "type: mastodon");
        assert_eq!(audit_one(&provider, "--current 2.10").code, code, "{version}");
    }
}

#[test]
fn a_release_beyond_the_catalog_is_audited_but_never_passes() {
    assert_eq!(audit_one(&helm_release("v2", "web", ""), "--current 2.11").code, 3);
    assert_eq!(audit_one(&helm_release("v2beta1", "web", ""), "--current 2.11").code, 1);
}

#[test]
fn a_schema_that_tightens_is_reported_before_it_does() {
    let release =
        object("helm/v2", "HelmRelease", "web", "interval: 1m\nchart: {spec: {chart: web, sourceRef: {name: charts}}}");
    let finding = only(&audit_one(&release, "--current 2.3 --target 2.4"), "field-invalid");
    assert_eq!((&finding["severity"], &finding["breaksIn"]), (&"error".into(), &"2.4.0".into()));
    assert_eq!(audit_one(&release, "--current 2.3 --target 2.3").code, 0);
}

#[test]
fn templates_are_read_without_rendering() {
    let template = format!(
        "{{{{- if .Values.enabled }}}}\n{}{{{{- end }}}}\n",
        helm_release("v2beta1", "{{ .Release.Name }}", "values:\n  {{- toYaml .Values | nindent 4 }}")
    );
    let lookup = "{{- $old := lookup \"source.toolkit.fluxcd.io/v1beta1\" \"GitRepository\" \"a\" \"b\" }}\n";
    let workspace = Workspace::with(&[("templates/a.yaml", &template), ("templates/_helpers.tpl", lookup)]);
    assert_eq!(
        brief(&workspace.audit(&words(TO_2_7))),
        ["error stale-reference templates/_helpers.tpl:1", "error api-removed templates/a.yaml:2"]
    );
    workspace.run(&words("fix --current 2.6"));
    assert_eq!(workspace.read("templates/a.yaml"), template.replace("v2beta1", "v2"));
    assert_eq!(workspace.read("templates/_helpers.tpl"), lookup.replace("v1beta1", "v1"));
}

#[test]
fn a_branch_on_capabilities_is_noted_and_left_alone() {
    let choice = "{{- if .Capabilities.APIVersions.Has \"helm.toolkit.fluxcd.io/v2\" }}\napiVersion: helm.toolkit.fluxcd.io/v2\n{{- else }}\napiVersion: helm.toolkit.fluxcd.io/v2beta1\n{{- end }}\nkind: HelmRelease\n";
    let workspace = Workspace::with(&[("templates/a.yaml", choice)]);
    assert_eq!(brief(&workspace.audit(&words(TO_2_7))), ["info stale-reference templates/a.yaml:4"]);
    workspace.run(&words("fix --unsafe --current 2.6"));
    assert_eq!(workspace.read("templates/a.yaml"), choice);
}

#[test]
fn each_hiding_place_has_the_severity_of_its_effect_and_is_fixed() {
    let reference = "{apiVersion: source.toolkit.fluxcd.io/v1beta1, kind: GitRepository, name: a}";
    let cases: [(&str, String, &str); 9] = [
        ("a.yaml", object("notification/v1", "Receiver", "a", &format!("type: github\nsecretRef: {{name: a}}\nresources: [{reference}]")), "error"),
        ("a.yaml", kustomization("v1", "a", "./", &format!("healthChecks: [{reference}]")), "info"),
        ("values.yaml", "resources:\n  - groupVersionKind: {group: source.toolkit.fluxcd.io, version: v1beta1, kind: Bucket}\n".into(), "warning"),
        ("a.yaml", "apiVersion: kyverno.io/v1\nkind: ClusterPolicy\nspec: {rules: [{match: {resources: {kinds: [v1beta1/GitRepository]}}}]}\n".into(), "error"),
        ("a.yaml", format!("kind: ConfigMap\nmetadata:\n  ownerReferences: [{reference}]\n"), "warning"),
        ("a.sh", "kubectl get gitrepositories.v1beta1.source.toolkit.fluxcd.io\n".into(), "error"),
        ("a.sh", "curl $API/apis/source.toolkit.fluxcd.io/v1beta1/buckets\n".into(), "error"),
        ("a.yaml", format!("# yaml-language-server: $schema=https://example.com/kustomization-kustomize-v1beta1.json\n{}", kustomization("v1", "a", "./", "")), "info"),
        ("a.yaml", "url: /apis/kustomize.toolkit.fluxcd.io/v1beta1/kustomizations\n".into(), "error"),
    ];
    for (name, text, severity) in cases {
        let workspace = Workspace::with(&[(name, &text)]);
        assert_eq!(only(&workspace.audit(&words(TO_2_7)), "stale-reference")["severity"], severity, "{text}");
        workspace.run(&words("fix --current 2.6"));
        assert_eq!(workspace.read(name), text.replace("v1beta1", "v1"));
    }
}

#[test]
fn terraform_is_reported_and_never_rewritten() {
    let terraform = "resource \"kubernetes_manifest\" \"web\" {\n  manifest = {\n    # apiVersion = \"helm.toolkit.fluxcd.io/v2beta1\"\n    apiVersion = \"helm.toolkit.fluxcd.io/v2beta1\"\n  }\n}\n";
    let run = Workspace::with(&[("main.tf", terraform)]).audit(&words(TO_2_7));
    assert_eq!(brief(&run), ["error api-removed main.tf:4"]);
    assert_eq!(run.all_findings()[0]["fix"]["applicability"], "manual");
}

#[test]
fn a_policy_that_lists_both_versions_gets_no_duplicate() {
    let policy = "kinds:\n  - helm.toolkit.fluxcd.io/v2beta1/HelmRelease\n  - helm.toolkit.fluxcd.io/v2beta2/HelmRelease\n  - helm.toolkit.fluxcd.io/v2/HelmRelease\n";
    let workspace = Workspace::with(&[("a.yaml", policy)]);
    assert_eq!(workspace.audit(&words("--current 2.6 --target 2.8")).findings("stale-reference").len(), 2);
    workspace.run(&words("fix --current 2.6"));
    assert_eq!(workspace.read("a.yaml"), "kinds:\n  - helm.toolkit.fluxcd.io/v2/HelmRelease\n");
}

#[test]
fn helm_values_show_only_the_offending_token() {
    let release = helm_release(
        "v2",
        "web",
        "values: {password: hunter2, extra: [{apiVersion: source.toolkit.fluxcd.io/v1beta1, kind: Bucket, spec: {}}]}",
    );
    let run = Workspace::with(&[("a.yaml", &release)]).run(&words("audit -v --current 2.7"));
    assert!(
        run.stdout.contains("source.toolkit.fluxcd.io/v1beta1") && !run.stdout.contains("hunter2"),
        "{}",
        run.stdout
    );
}

#[test]
fn a_broken_document_spares_the_others_but_never_passes() {
    let broken = "a: [\n---\n";
    assert_eq!(
        brief(&audit_one(&format!("{broken}{}", helm_release("v2beta1", "web", "")), TO_2_7)),
        ["error api-removed a.yaml:3"]
    );
    let run = audit_one(&format!("{broken}{}", helm_release("v2", "web", "")), TO_2_7);
    assert_eq!((run.code, &run.json()["complete"]), (3, &false.into()));
    assert_says(&run.json()["unchecked"], "a.yaml:");
}

#[test]
fn nothing_to_audit_is_never_a_pass() {
    assert_eq!(audit_one("a: 1\n", "--target 2.99").code, 2);
    assert_eq!(Workspace::new().audit(&[]).code, 2);
    assert_eq!(Workspace::new().audit(&["-"]).code, 2);
}

#[test]
fn what_a_policy_generates_is_migrated_like_any_manifest() {
    let policy = |version: &str, more: &str| {
        format!(
            "kind: ClusterPolicy\ngenerate:\n  apiVersion: kustomize.toolkit.fluxcd.io/{version}\n  kind: Kustomization\n  name: a\n  data:\n    spec:\n      prune: true\n{more}"
        )
    };
    let workspace = Workspace::with(&[("a.yaml", &policy("v1beta2", "      validation: client\n"))]);
    assert_eq!(workspace.run(&words("fix --current 2.6")).code, 0);
    assert_eq!(workspace.read("a.yaml"), policy("v1", ""));
}

#[test]
fn references_that_only_the_controller_refuses_are_errors() {
    let receiver = |kind: &str| {
        object(
            "notification/v1",
            "Receiver",
            "a",
            &format!("type: github\nsecretRef: {{name: a}}\nresources: [{{kind: {kind}, name: a}}]"),
        )
    };
    assert_eq!(
        (audit_one(&receiver("Kustomization"), TO_2_7).code, audit_one(&receiver("GitRepository"), TO_2_7).code),
        (1, 0)
    );
    let checks = "healthCheckExprs: [{apiVersion: example.com/v1, kind: A, current: a}, {apiVersion: example.com/v2, kind: A, current: a}]";
    assert_says(&only(&audit_one(&kustomization("v1", "a", "./", checks), TO_2_7), "field-invalid"), "two entries");
}

#[test]
fn a_name_inside_a_secret_is_not_shown() {
    let secret = "kind: Secret\nstringData:\n  a: |\n    apiVersion: helm.toolkit.fluxcd.io/v2beta1\n    kind: HelmRelease\n    metadata: {name: hunter2}\n";
    let run = audit_one(secret, "--current 2.7");
    assert!(run.code == 1 && !run.stdout.contains("hunter2"), "{}", run.stdout);
}

#[test]
fn a_patch_of_a_flux_v1_release_is_not_held_to_flux_2s_schema() {
    let old = "apiVersion: helm.fluxcd.io/v1\nkind: HelmRelease\nmetadata: {name: a}\nspec: {chart: {path: a}}\n";
    let file = "resources: [a.yaml]\npatches: [{path: patch.yaml, target: {kind: HelmRelease}}]\n";
    let run =
        Workspace::with(&[("a.yaml", old), ("patch.yaml", old), ("kustomization.yaml", file)]).audit(&words(TO_2_7));
    assert_eq!(brief(&run), ["warning flux-v1 a.yaml:1", "warning flux-v1 patch.yaml:1"]);
}

#[test]
fn a_version_from_a_variable_is_judged_by_its_default_and_noted() {
    let run = audit_one(&helm_release("${VERSION:=v2beta1}", "web", ""), TO_2_7);
    assert_eq!(only(&run, "api-removed")["fix"]["applicability"], "manual");
    let run = audit_one(&helm_release("${VERSION}", "web", ""), TO_2_7);
    assert_eq!(brief(&run), [""; 0]);
    assert_says(&run.json()["notes"], "API version is a variable were not checked in a.yaml");
}
