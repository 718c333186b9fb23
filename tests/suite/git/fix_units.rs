//! A version bump, its fields, and the patches and selectors that reach it are one fix.

use super::manifests::*;
use crate::support::Workspace;

const SELECTOR: &str = "patches:\n  - target: {kind: HelmRelease, version: v2beta1}\n    patch: '[{\"op\": \"add\", \"path\": \"/spec/releaseName\", \"value\": \"a\"}]'\n";

fn layout(base: &str, overlay: &str) -> Workspace {
    Workspace::with(&[
        ("base/kustomization.yaml", &kustomization_file("resources: [web.yaml]\n")),
        ("base/web.yaml", base),
        ("prod/kustomization.yaml", &kustomization_file(&format!("resources: [../base]\n{overlay}"))),
        ("other/web.yaml", &helm_release("v2beta1", "web", "")),
    ])
}

fn fix(workspace: &Workspace, arguments: &str) -> crate::support::Run {
    workspace.run(&words(&format!("fix --current 2.6 --target 2.7 {arguments}")))
}

/// Neither layer changes, the reason is given, and the unrelated object still moves.
#[track_caller]
fn assert_held_back(workspace: &Workspace, arguments: &str, reason: &str) {
    let layers = || ["base/web.yaml", "prod/kustomization.yaml"].map(|name| workspace.read(name));
    let before = layers();
    let run = fix(workspace, arguments);
    assert_eq!((run.code, layers()), (1, before), "{}", run.stdout);
    assert!(run.stdout.contains(reason), "{}", run.stdout);
    assert_eq!(workspace.read("other/web.yaml"), helm_release("v2", "web", ""));
}

#[test]
fn selectors_of_every_kind_move_with_their_base() {
    let overlays = [
        SELECTOR,
        "patchesStrategicMerge:\n  - |\n    apiVersion: helm.toolkit.fluxcd.io/v2beta1\n    kind: HelmRelease\n    metadata: {name: web}\n",
        "patches:\n  - patch: \"apiVersion: helm.toolkit.fluxcd.io/v2beta1\\nkind: HelmRelease\\nmetadata: {name: web}\"\n",
        "replacements:\n  - source: {kind: HelmRelease, version: v2beta1}\n    targets: [{select: {version: v2beta1, name: web}, fieldPaths: [spec.releaseName]}]\n",
        "vars:\n  - {name: A, objref: {apiVersion: helm.toolkit.fluxcd.io/v2beta1, kind: HelmRelease, name: web}}\n",
    ];
    for overlay in overlays {
        let workspace = layout(&helm_release("v2beta1", "web", ""), overlay);
        assert_eq!(fix(&workspace, "--only api-removed").code, 0, "{overlay}");
        assert_eq!(workspace.read("base/web.yaml"), helm_release("v2", "web", ""));
        assert!(workspace.read("prod/kustomization.yaml").ends_with(&overlay.replace("v2beta1", "v2")), "{overlay}");
    }
}

#[test]
fn components_and_flux_patches_reach_the_objects_of_their_builds() {
    let workspace = layout(&helm_release("v2beta1", "web", "    valuesFile: a.yaml"), "components: [../part]\n");
    workspace.write("part/kustomization.yaml", format!("kind: Component\n{SELECTOR}"));
    workspace.write("sync.yaml", kustomization("v1", "apps", "./prod", SELECTOR));
    assert_held_back(&workspace, "", "is dead on Flux 2.6.4");
    assert!(["part/kustomization.yaml", "sync.yaml"].iter().all(|name| workspace.read(name).contains("v2beta1")));
    assert_eq!(fix(&workspace, "--unsafe").code, 0);
    assert!(
        ["part/kustomization.yaml", "sync.yaml", "base/web.yaml"]
            .iter()
            .all(|name| !workspace.read(name).contains("v2beta1"))
    );
}

#[test]
fn an_overlay_outside_the_paths_holds_its_base_back() {
    assert_held_back(&layout(&helm_release("v2beta1", "web", ""), SELECTOR), "base other", "outside the paths given");
}

#[test]
fn a_selector_that_also_reaches_another_repository_holds_its_objects_back() {
    let overlay = format!("bases: [https://git.example.com/more]\n{SELECTOR}");
    assert_held_back(&layout(&helm_release("v2beta1", "web", ""), &overlay), "", "git.example.com/more");
}

#[test]
fn a_selector_that_also_reaches_generated_objects_holds_its_objects_back() {
    for list in ["helmCharts: [{name: tenants}]", "generators: [plugin.yaml]"] {
        let workspace = layout(&helm_release("v2beta1", "web", ""), &format!("{list}\n{SELECTOR}"));
        assert_held_back(&workspace, "", "what kustomize generates");
    }
}

#[test]
fn a_selector_may_not_gain_objects() {
    let both = format!("{}---\n{}", helm_release("v2beta1", "web", ""), helm_release("v2", "new", ""));
    assert_held_back(&layout(&both, SELECTOR), "", "would also select HelmRelease flux-system/new");
    assert_held_back(&layout(&both, &SELECTOR.replace("v2beta1", "v2")), "", "will match it once it is migrated");
}

#[test]
fn a_json_patch_on_a_removed_field_holds_its_object_back() {
    let overlay = "patches:\n  - target: {kind: HelmRelease}\n    patch: |\n      - {op: add, path: /spec/chart/spec/valuesFile, value: a.yaml}\n";
    assert_held_back(
        &layout(&helm_release("v2beta1", "web", ""), overlay),
        "--unsafe",
        "this path names the HelmRelease's `valuesFile`",
    );
}

#[test]
fn layers_that_would_overwrite_each_other_are_left_to_a_person() {
    let overlay = "patches:\n  - target: {kind: HelmRelease}\n    patch: |\n      apiVersion: helm.toolkit.fluxcd.io/v2beta1\n      kind: HelmRelease\n      metadata: {name: a}\n      spec: {chart: {spec: {valuesFiles: [b.yaml]}}}\n";
    assert_held_back(
        &layout(&helm_release("v2beta1", "web", "    valuesFile: a.yaml"), overlay),
        "--unsafe",
        "one would overwrite the other",
    );
}

#[test]
fn a_sops_document_is_never_edited() {
    let encrypted = helm_release("v2beta1", "web", "values:\n  a: ENC[AES256_GCM,data:x]")
        + "sops:\n  mac: ENC[AES256_GCM,data:y]\n";
    assert_held_back(&layout(&encrypted, SELECTOR), "--unsafe", "sops edit base/web.yaml");
}

#[test]
fn an_edit_that_fails_its_check_takes_its_selector_with_it() {
    let shared = helm_release("v2beta1", "web", "values: {a: *api}").replace("apiVersion:", "apiVersion: &api");
    assert_held_back(&layout(&shared, SELECTOR), "", "base/web.yaml was left alone");
}

#[test]
fn a_dead_selector_is_revived_only_on_request() {
    let workspace = layout(&helm_release("v2", "web", ""), SELECTOR);
    assert_held_back(&workspace, "", "--unsafe makes it");
    assert_eq!(fix(&workspace, "--unsafe").code, 0);
    assert!(workspace.read("prod/kustomization.yaml").contains("version: v2}"));
}

#[test]
fn a_bump_that_would_make_the_object_invalid_waits() {
    let receiver =
        object("notification/v1beta2", "Receiver", "a", "type: generic\nresources: [{kind: GitRepository, name: a}]");
    let workspace = Workspace::with(&[("a.yaml", &receiver)]);
    assert!(workspace.run(&words("fix --current 2.2")).stdout.contains("requires `spec.secretRef`"));
    assert_eq!(workspace.read("a.yaml"), receiver);
}

#[test]
fn without_the_installed_release_only_a_target_allows_writing() {
    let old = helm_release("v2beta1", "web", "    valuesFile: a.yaml");
    let workspace = Workspace::with(&[("a.yaml", &old)]);
    let refused = workspace.run(&["fix"]);
    assert!(refused.code == 2 && refused.stderr.contains("--current") && workspace.read("a.yaml") == old);
    let run = workspace.run(&words("fix --target 2.6"));
    assert!(run.stdout.contains("takes your word") && run.stdout.contains("switches it back on"), "{}", run.stdout);
    assert_eq!(workspace.read("a.yaml"), helm_release("v2", "web", "    valuesFiles:\n      - a.yaml"));
}

#[test]
fn what_needs_a_later_release_is_said_to_wait() {
    let workspace = Workspace::with(&[("a.yaml", &helm_release("v2beta1", "web", ""))]);
    let run = workspace.run(&words("fix --current 2.2"));
    assert_eq!((run.code, workspace.read("a.yaml")), (0, helm_release("v2beta2", "web", "")));
    assert!(
        run.stdout.contains("Left for a later hop") && run.stdout.contains("once Flux 2.3 is installed"),
        "{}",
        run.stdout
    );
}

#[test]
fn a_patch_that_is_not_read_as_yaml_holds_its_base_back() {
    let workspace = layout(&helm_release("v2beta1", "web", ""), "patches: [{path: web.patch}]\n");
    workspace.write("prod/web.patch", object("helm/v2beta1", "HelmRelease", "web", "interval: 1m"));
    assert_held_back(&workspace, "", "could not be read as YAML");
}

#[test]
fn a_bump_that_a_default_would_break_comes_with_its_cure() {
    let source = |version: &str| {
        object(&format!("source/{version}"), "HelmRepository", "a", "interval: 1m\nurl: https://example.com")
    };
    let advice = |version: &str| only(&audit_one(&source(version), "--current 2.6"), "api-removed")["fix"].clone();
    assert_says(&advice("v1beta1"), "fix --cluster --apply");
    assert_eq!(advice("v1beta2")["description"], "use source.toolkit.fluxcd.io/v1");
}

fn targeted(kind: &str, body: &str) -> String {
    format!("patches:\n  - target: {{kind: {kind}}}\n    patch: '{body}'\n")
}

#[test]
fn a_component_that_flux_adds_reaches_the_objects_of_its_path() {
    let workspace = layout(&helm_release("v2beta1", "web", ""), "");
    workspace.write("part/kustomization.yaml", format!("kind: Component\n{SELECTOR}"));
    workspace.write("sync.yaml", kustomization("v1", "apps", "./prod", "components: [../part]"));
    assert_eq!(fix(&workspace, "").code, 0);
    assert!(workspace.read("part/kustomization.yaml").contains("version: v2}"));
}

#[test]
fn an_inline_transformer_moves_with_its_base() {
    let inline = "transformers:\n  - |\n    apiVersion: builtin\n    kind: PatchTransformer\n    target: {kind: HelmRelease, version: v2beta1}\n";
    let workspace = layout(&helm_release("v2beta1", "web", ""), inline);
    assert_eq!(fix(&workspace, "").code, 0);
    assert!(workspace.read("prod/kustomization.yaml").contains("version: v2}"));
}

#[test]
fn a_selector_behind_a_variable_path_moves_with_what_it_may_reach() {
    let workspace = layout(&helm_release("v2beta1", "web", ""), "");
    workspace.write("sync.yaml", kustomization("v1", "apps", "./${DIRECTORY}", SELECTOR));
    assert_eq!(fix(&workspace, "").code, 0);
    assert!(workspace.read("sync.yaml").contains("version: v2}"));
}

#[test]
fn a_post_renderer_holds_back_what_its_chart_renders() {
    let renderer: String = SELECTOR.lines().map(|line| format!("      {line}\n")).collect();
    let inner =
        "values: {extra: [{apiVersion: helm.toolkit.fluxcd.io/v2beta1, kind: HelmRelease, metadata: {name: a}}]}";
    let outer = helm_release("v2", "web", &format!("{inner}\npostRenderers:\n  - kustomize:\n{renderer}"));
    let workspace =
        layout(&outer.replace("chart: web", "chart: ./chart").replace("HelmRepository", "GitRepository"), "");
    workspace.write("chart/templates/a.yaml", helm_release("v2beta1", "a", ""));
    assert_held_back(&workspace, "", "what a chart renders");
    assert!(workspace.read("chart/templates/a.yaml").contains("v2beta1"));
}

#[test]
fn a_targeted_patch_needs_no_identity_of_its_own() {
    let source = |version: &str| {
        object(&format!("source/{version}"), "GitRepository", "a", "interval: 1m\nurl: https://example.com/a")
    };
    let workspace = layout(
        &source("v1beta2"),
        &targeted("GitRepository", "{kind: any, metadata: {name: any}, spec: {gitImplementation: go-git}}"),
    );
    assert_eq!(fix(&workspace, "").code, 0);
    assert!(
        workspace.read("base/web.yaml") == source("v1")
            && !workspace.read("prod/kustomization.yaml").contains("gitImplementation")
    );
}

#[test]
fn what_a_json_patch_writes_must_fit_the_new_version() {
    let source = |version: &str| {
        object(&format!("source/{version}"), "GitRepository", "a", "interval: 1m\nurl: https://example.com/a")
    };
    let overlay = targeted("GitRepository", r#"[{"op": "add", "path": "/spec/timeout", "value": "1h"}]"#);
    assert_held_back(&layout(&source("v1beta1"), &overlay), "", "`spec.timeout` must match");
    assert_eq!(
        only(&layout(&source("v1"), &overlay).audit(&words("--current 2.6")), "field-invalid")["severity"],
        "error"
    );
}

#[test]
fn a_json_patch_that_would_wipe_a_moved_field_holds_it_back() {
    let alert = object(
        "notification/v1beta1",
        "Alert",
        "a",
        "summary: a\nproviderRef: {name: a}\neventSources: [{kind: Kustomization, name: a}]",
    );
    let overlay = targeted("Alert", r#"[{"op": "add", "path": "/spec/eventMetadata", "value": {"env": "prod"}}]"#);
    let workspace = layout(&alert, &overlay);
    assert!(fix(&workspace, "").stdout.contains("also names the field"));
    assert!(workspace.read("base/web.yaml").contains("\n  summary: a"));
}

#[test]
fn a_namespace_from_an_overlay_makes_converted_json_patches_unsafe() {
    let sync = kustomization(
        "v1beta2",
        "apps",
        "./other",
        "patchesJson6902: [{target: {name: a}, patch: [{op: remove, path: /a}]}]",
    );
    let workspace =
        layout(&sync, &targeted("Kustomization", r#"[{"op": "add", "path": "/spec/targetNamespace", "value": "a"}]"#));
    assert_eq!(only(&workspace.audit(&words("--current 0.41")), "field-removed")["fix"]["applicability"], "unsafe");
}

#[test]
fn a_kustomization_that_is_not_understood_holds_back_what_it_may_select() {
    let base = helm_release("v2beta1", "web", "");
    let twice = "labels: []\nlabels: []\n";
    for overlay in [
        format!("{SELECTOR}{twice}"),
        SELECTOR.replace("version", "Version"),
        SELECTOR.replace("pat", "Pat"),
        twice.to_owned(),
    ] {
        let workspace = layout(&base, &overlay);
        workspace.write("other/web.yaml", helm_release("v2beta2", "web", ""));
        assert_held_back(&workspace, "", "prod/kustomization.yaml could not be read");
        assert_says(&workspace.audit(&[]).json()["unchecked"], "prod/kustomization.yaml:");
    }
    let workspace = layout(&base, SELECTOR);
    workspace.write("base/kustomization.yaml", format!("resources: [web.yaml]\n{twice}"));
    assert_held_back(&workspace, "", "base/kustomization.yaml could not be read");
}

#[test]
fn a_resource_that_is_not_read_as_yaml_keeps_its_selector() {
    let old = helm_release("v2beta1", "web", "");
    for (name, text) in [("web", old.clone()), ("twice.yaml", format!("{old}spec: {{}}\n"))] {
        let workspace = layout("", SELECTOR);
        workspace.write("base/kustomization.yaml", format!("resources: [{name}]\n"));
        workspace.write(format!("base/{name}"), &text);
        assert_held_back(&workspace, "", &format!("the base {name}"));
        assert_eq!(workspace.read(&format!("base/{name}")), text);
    }
}

#[test]
fn a_selector_of_a_version_that_a_patch_sets_holds_that_patch_back() {
    let set = r#"[{"op": "replace", "path": "/apiVersion", "value": "helm.toolkit.fluxcd.io/v2beta2"}]"#;
    let overlay = targeted("HelmRelease", set) + &SELECTOR.replace("patches:\n", "").replace("v2beta1", "v2beta2");
    let workspace = layout(&helm_release("v2beta1", "web", ""), &overlay);
    let before = workspace.read("prod/kustomization.yaml");
    workspace.run(&words("fix --current 2.6"));
    assert_eq!(workspace.read("prod/kustomization.yaml"), before);
    let findings = workspace.audit(&words("--current 2.6")).findings("stale-reference");
    assert_says(&findings[1]["fix"], "change it together with the patch at prod/kustomization.yaml:6");
}

#[test]
fn what_a_name_reference_refers_to_moves_with_its_object() {
    let workspace = layout(&helm_release("v2beta1", "web", ""), "configurations: [names.yaml]\n");
    let names = "nameReference: [{kind: HelmRelease, version: v2beta1, fieldSpecs: [{path: data/name}]}]\n";
    workspace.write("prod/names.yaml", names);
    assert_eq!((fix(&workspace, "").code, workspace.read("prod/names.yaml")), (0, names.replace("v2beta1", "v2")));
}

#[test]
fn the_patch_files_of_a_transformer_are_patches() {
    let workspace = layout(&helm_release("v2beta1", "web", ""), "transformers: [merge.yaml]\n");
    workspace.write("prod/merge.yaml", "apiVersion: builtin\nkind: PatchStrategicMergeTransformer\npaths: [a.yaml]\n");
    workspace.write("prod/a.yaml", object("helm/v2beta1", "HelmRelease", "web", "suspend: true"));
    assert_eq!(workspace.audit(&words("--current 2.6")).findings("field-invalid").len(), 0);
    assert_held_back(&workspace, "base other", "outside the paths given");
}

fn replacement(field: &str) -> String {
    format!(
        "replacements: [{{source: {{kind: ConfigMap}}, targets: [{{select: {{name: web}}, fieldPaths: [{field}]}}]}}]\n"
    )
}

#[test]
fn a_path_into_a_field_holds_back_what_would_shift_or_delete_it() {
    let files = helm_release("v2beta1", "web", "    valuesFile: a.yaml\n    valuesFiles: [b.yaml]");
    let copy = r#"[{"op": "copy", "from": "/spec/chart/spec/valuesFiles/0", "path": "/spec/releaseName"}]"#;
    for overlay in [replacement("spec.chart.spec.valuesFiles.0"), targeted("HelmRelease", copy)] {
        assert_held_back(&layout(&files, &overlay), "--unsafe", "also names the field that it moves to");
    }
    let placeholder = helm_release("v2beta1", "web", "serviceAccountName: ''");
    let test = r#"[{"op": "test", "path": "/spec/serviceAccountName", "value": ""}]"#;
    for overlay in [replacement("spec.serviceAccountName"), targeted("HelmRelease", test)] {
        let workspace = layout(&placeholder, &overlay);
        fix(&workspace, "--unsafe");
        assert_eq!(workspace.read("base/web.yaml"), placeholder, "{overlay}");
    }
}

#[test]
fn a_field_stays_where_a_layer_or_a_field_spec_needs_it() {
    let alert = object("notification/v1beta3", "Alert", "a", "summary: a\nproviderRef: {name: a}\neventSources: []");
    let merge = |value: &str| {
        targeted("Alert", &format!("{{kind: Alert, metadata: {{name: a}}, spec: {{eventMetadata: {value}}}}}"))
    };
    let moves = |overlay: &str| {
        let workspace = layout(&alert, overlay);
        workspace.write("prod/fields.yaml", "varReference: [{kind: Alert, path: spec/summary}]\n");
        fix(&workspace, "");
        workspace.read("base/web.yaml") != alert
    };
    for overlay in [&merge("null"), &merge("{$patch: replace, env: prod}"), "configurations: [fields.yaml]\n"] {
        assert!(!moves(overlay), "{overlay}");
    }
    assert!(moves(&merge("{env: prod}")));
}
