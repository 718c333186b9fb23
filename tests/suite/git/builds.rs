//! What each cluster applies, and how findings on that lead back to the files.

use serde_json::{Value, json};

use super::manifests::*;
use crate::support::Workspace;
use crate::support::git::commit;

pub const FLUX_2_9: [(&str, &str); 1] = [("kustomize", ":v1.9.4")];

/// Clusters on Flux 2.9, each of which applies `apps/<cluster>`: an overlay on `apps/base` with one release.
pub fn fleet(clusters: &[&str], release: &str) -> Workspace {
    let workspace = Workspace::with(&[
        ("apps/base/shop.yaml", release),
        ("apps/base/kustomization.yaml", "resources: [shop.yaml]\n"),
    ]);
    for cluster in clusters {
        bootstrap(&workspace, cluster, "2.9.4", &FLUX_2_9);
        syncing(&workspace, cluster, "");
        overlay(&workspace, cluster, "");
    }
    workspace
}

pub fn syncing(workspace: &Workspace, cluster: &str, more: &str) {
    workspace.write(
        format!("clusters/{cluster}/apps.yaml"),
        kustomization("v1", "apps", &format!("./apps/{cluster}"), more),
    );
}

pub fn overlay(workspace: &Workspace, cluster: &str, more: &str) {
    workspace.write(format!("apps/{cluster}/kustomization.yaml"), format!("resources:\n  - ../base\n{more}"));
}

pub fn shop() -> String {
    helm_release("v2", "shop", "")
}

fn patching(operation: &str) -> String {
    format!("patches:\n  - target: {{kind: HelmRelease}}\n    patch: |\n      - {operation}\n")
}

fn by(cluster: &str) -> Value {
    json!({"cluster": format!("clusters/{cluster}"), "kustomization": "flux-system/apps"})
}

/// The errors and warnings.
pub fn serious(workspace: &Workspace, arguments: &str) -> Vec<String> {
    let mut found: Vec<String> = brief(&workspace.audit(&words(arguments)));
    found.retain(|line| !line.starts_with("info") && !line.contains("end-of-life"));
    found
}

#[test]
#[ignore = "needs kustomize"]
fn a_fault_in_a_base_is_reported_once_for_all_that_apply_it() {
    let run = fleet(&["east", "west"], &helm_release("v2", "shop", "timout: 5m")).audit(&[]);
    let finding: Value = only(&run, "field-unknown");
    assert_eq!((&finding["file"], &finding["line"]), (&json!("apps/base/shop.yaml"), &json!(14)));
    assert_eq!(finding["appliedBy"], json!([by("east"), by("west")]));
    assert_eq!(run.json()["summary"]["builds"], json!({"built": 4, "failed": 0, "skipped": 0}));
    assert_says(&run.json()["builtWith"], "kustomize 5.");
}

#[test]
#[ignore = "needs kustomize"]
fn the_last_layer_that_names_a_field_is_blamed() {
    let workspace = fleet(&["east", "west"], &shop());
    overlay(&workspace, "west", &patching("{op: remove, path: /spec/interval}"));
    assert_eq!(serious(&workspace, ""), ["error field-invalid apps/west/kustomization.yaml:6"]);
    assert_eq!(only(&workspace.audit(&[]), "field-invalid")["appliedBy"], json!([by("west")]));

    syncing(&workspace, "west", &patching("{op: add, path: /spec/interval, value: soon}"));
    assert_eq!(serious(&workspace, ""), ["error field-invalid clusters/west/apps.yaml:16"]);
    syncing(&workspace, "west", &patching("{op: add, path: /spec/interval, value: 1h}"));
    assert_eq!(serious(&workspace, ""), [""; 0]);
}

#[test]
#[ignore = "needs kustomize"]
fn a_parent_patches_its_childrens_patches() {
    let workspace = fleet(&["prod"], &shop().replace("  interval: 10m\n", ""));
    assert_eq!(serious(&workspace, ""), ["error field-invalid apps/base/shop.yaml:6"]);
    let inner = json!([{"target": {"kind": "HelmRelease"}, "patch": adding("/spec/interval", "\"1h\"")}]);
    let outer = json!([{"target": {"name": "apps"}, "patch": adding("/spec/patches", &inner.to_string())}]);
    let root: String = kustomization("v1", "flux-system", "./clusters/prod", &format!("patches: {outer}"));
    workspace.write("clusters/prod/flux-system/gotk-sync.yaml", root);
    assert_eq!(serious(&workspace, ""), [""; 0]);
}

#[test]
#[ignore = "needs kustomize"]
fn what_no_cluster_applies_is_no_error_as_long_as_every_tree_ends_here() {
    let workspace = fleet(&["prod"], &shop());
    workspace.write("attic/old.yaml", helm_release("v2beta1", "old", ""));
    assert_eq!(serious(&workspace, ""), ["warning api-removed attic/old.yaml:1"]);
    assert_eq!(serious(&workspace, "--no-build"), ["error api-removed attic/old.yaml:1"]);

    let tenant: String = kustomization("v1", "tenant", "./", "").replace("    name: flux-system", "    name: tenant");
    workspace.write("clusters/prod/tenant.yaml", tenant);
    assert_eq!(serious(&workspace, ""), ["error api-removed attic/old.yaml:1"]);
}

#[test]
#[ignore = "needs kustomize"]
fn an_object_that_a_patch_deletes_fails_only_where_it_stays() {
    let workspace = fleet(&["east", "west"], &helm_release("v2beta1", "shop", ""));
    let deleting = "patches:\n  - target: {name: shop}\n    patch: '{kind: HelmRelease, metadata: {name: shop}, $patch: delete}'\n";
    overlay(&workspace, "east", deleting);
    let finding: Value = only(&workspace.audit(&[]), "api-removed");
    assert_eq!((&finding["severity"], &finding["appliedBy"]), (&json!("error"), &json!([by("west")])));
    overlay(&workspace, "west", deleting);
    assert_eq!(serious(&workspace, ""), ["warning api-removed apps/base/shop.yaml:1"]);
}

#[test]
#[ignore = "needs kustomize"]
fn a_failed_build_is_reported_at_the_entry_at_fault() {
    let unmatched = "patches:\n  - patch: '{apiVersion: v1, kind: Secret, metadata: {name: nobody}}'\n";
    for (base, more, place, cause) in [
        ("resources:\n  - shop.yaml\n  - blog.yaml\n", "", "apps/base/kustomization.yaml:3", "blog.yaml"),
        ("resources: [shop.yaml]\n", unmatched, "apps/prod/kustomization.yaml:4", "nobody"),
        ("resources: [shop.yaml]\n", "  - ../base/shop.yaml\n", "apps/prod/kustomization.yaml:3", "already registered"),
        ("resources: [shop.yaml]\n", "  - ../../../outside\n", "apps/prod/kustomization.yaml:3", "outside the source"),
    ] {
        let workspace = fleet(&["prod"], &shop());
        workspace.write("apps/base/kustomization.yaml", base);
        overlay(&workspace, "prod", more);
        assert_eq!(serious(&workspace, ""), [format!("error build-failed {place}")]);
        assert_says(&only(&workspace.audit(&[]), "build-failed")["message"], cause);
        assert_eq!(workspace.run(&["build"]).code, 1);
    }
}

#[test]
#[ignore = "needs kustomize"]
fn a_missing_path_fails_at_its_kustomization_unless_that_is_suspended() {
    let workspace = fleet(&["prod"], &shop());
    for (more, severity) in [("", "error"), ("suspend: true", "warning")] {
        workspace.write("clusters/prod/gone.yaml", kustomization("v1", "gone", "./gone", more));
        assert_eq!(serious(&workspace, ""), [format!("{severity} build-failed clusters/prod/gone.yaml:8")]);
        assert_eq!(only(&workspace.audit(&[]), "build-failed")["object"]["name"], "gone");
    }
}

#[test]
#[ignore = "needs kustomize"]
fn another_repository_is_a_note_until_source_names_it() {
    let workspace = fleet(&["prod"], &shop());
    let tenant: String =
        kustomization("v1", "tenant", "./deploy", "").replace("    name: flux-system", "    name: tenant");
    workspace.write("clusters/prod/tenant.yaml", tenant);
    let run = workspace.audit(&[]);
    assert_eq!((run.code, &run.json()["summary"]["builds"]["skipped"]), (0, &json!(1)));
    assert_says(&run.json()["notes"], "--source flux-system/tenant=DIR");
    assert_eq!(workspace.audit(&["--require-build"]).code, 3);

    let other = Workspace::with(&[("deploy/blog.yaml", &helm_release("v2", "blog", "timout: 1m"))]);
    let source: String = format!("--source flux-system/tenant={}", other.path().display());
    assert_eq!(serious(&workspace, &source), ["error field-unknown clusters/prod/tenant.yaml:1"]);
    assert_eq!(workspace.audit(&words(&source.replace("tenant=", "typo="))).code, 2);
}

#[test]
#[ignore = "needs kustomize"]
fn a_generated_artifact_is_followed() {
    let workspace = fleet(&["prod"], &helm_release("v2", "shop", "timout: 1m"));
    let spec = "sources: [{alias: git, kind: GitRepository, name: flux-system}]\n\
                artifacts: [{name: apps, copy: [{from: '@git/apps/**', to: '@artifact/'}]}]";
    workspace.write(
        "clusters/prod/artifacts.yaml",
        object("source.extensions.fluxcd.io", "ArtifactGenerator", "a", spec).replace(".io\n", ".io/v1beta1\n"),
    );
    let sync: String = kustomization("v1", "apps", "./prod", "");
    workspace.write(
        "clusters/prod/apps.yaml",
        sync.replace("GitRepository\n    name: flux-system", "ExternalArtifact\n    name: apps"),
    );
    assert_eq!(only(&workspace.audit(&[]), "field-unknown")["appliedBy"], json!([by("prod")]));
}

#[test]
#[ignore = "needs kustomize"]
fn a_variable_in_a_version_is_judged_by_its_value() {
    let workspace = fleet(&["east", "west"], &helm_release("${API}", "shop", ""));
    syncing(&workspace, "east", "postBuild: {substitute: {API: v2}}");
    syncing(&workspace, "west", "postBuild: {substitute: {API: v2beta1}}");
    assert_eq!(serious(&workspace, ""), ["error api-removed apps/base/shop.yaml:1"]);
    assert_eq!(only(&workspace.audit(&[]), "api-removed")["appliedBy"], json!([by("west")]));
}

#[test]
#[ignore = "needs kustomize"]
fn a_value_that_git_lacks_is_one_note_until_it_is_given() {
    let workspace =
        fleet(&["prod"], &helm_release("v2", "shop", "timeout: ${WAIT}\nvalues: {a: '${WAIT}', b: '${B}'}"));
    syncing(&workspace, "prod", "postBuild: {substituteFrom: [{kind: Secret, name: site}]}");
    assert_eq!(serious(&workspace, ""), [""; 0]);
    assert_eq!(workspace.audit(&[]).json()["notes"].to_string().matches("Secret flux-system/site").count(), 1);
    assert!(workspace.run(&["build"]).stdout.contains("timeout: ${WAIT}"));

    let given = Workspace::with(&[
        ("vars.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: site}, stringData: {WAIT: marker-never, B: b}}"),
        ("config.yaml", "version: 1\nvariables: {WAIT: marker-never}\n"),
    ]);
    let at = |name: &str| given.path().join(name).display().to_string();
    for flags in [
        "--var WAIT=marker-never".to_owned(),
        format!("--vars {}", at("vars.yaml")),
        format!("--config {}", at("config.yaml")),
    ] {
        assert_eq!(serious(&workspace, &flags), ["error field-invalid apps/base/shop.yaml:14"], "{flags}");
        for command in ["audit", "plan", "notes"] {
            let run = workspace.run(&words(&format!("{command} . {flags}")));
            assert!(run.code < 2 && !run.stdout.contains("marker"), "{run:?}");
        }
    }
    for bad in ["--var marker", "--var a.b=marker", "--vars apps/base/shop.yaml", "--vars nowhere.yaml"] {
        let run = workspace.audit(&words(bad));
        assert!(run.code == 2 && run.stderr.contains("--var") && !run.stderr.contains("marker"), "{run:?}");
    }
}

#[test]
#[ignore = "needs kustomize"]
fn variables_may_come_from_further_down_the_tree() {
    let workspace = fleet(&["prod"], &helm_release("v2", "shop", "timeout: ${WAIT}"));
    syncing(&workspace, "prod", "postBuild: {substituteFrom: [{kind: ConfigMap, name: site}]}");
    workspace.write("clusters/prod/outer.yaml", kustomization("v1", "outer", "./outer", ""));
    workspace.write("outer/inner.yaml", kustomization("v1", "inner", "./inner", "targetNamespace: flux-system"));
    workspace.write("inner/site.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: site}, data: {WAIT: 7m}}");
    assert!(workspace.run(&["build"]).stdout.contains("timeout: 7m"));
}

#[test]
#[ignore = "needs kustomize"]
fn the_trees_own_crds_decide_with_their_patches_and_rules() {
    let alert = |kind: &str| {
        object(
            "notification/v1beta3",
            "Alert",
            "ops",
            &format!("providerRef: {{name: chat}}\neventSources: [{{kind: {kind}, name: a}}]"),
        )
    };
    let workspace = fleet(&["prod"], &alert("Terraform"));
    let directory = "clusters/prod/flux-system";
    workspace.write(format!("{directory}/crds.json"), workspace.run(&words("catalog crds 2.9.4")).stdout);
    let patched = |operation: String| {
        let patches = json!([{"target": {"name": "alerts.*"}, "patch": operation}]);
        let file: String =
            format!("resources: [gotk-components.yaml, gotk-sync.yaml, crds.json]\npatches: {patches}\n");
        workspace.write(format!("{directory}/kustomization.yaml"), file);
        serious(&workspace, "--target 2.9.4")
    };
    let spec = "/spec/versions/0/schema/openAPIV3Schema/properties/spec";
    let kinds: String = format!("{spec}/properties/eventSources/items/properties/kind/enum/-");
    assert_eq!(patched(adding(&kinds, "\"Other\"")), ["error field-invalid apps/base/shop.yaml:8"]);
    assert_eq!(patched(adding(&kinds, "\"Terraform\"")), [""; 0]);
    assert_eq!(serious(&workspace, "--target 2.9.4 --no-build"), ["warning field-invalid apps/base/shop.yaml:8"]);

    workspace.write("apps/base/shop.yaml", alert("Bucket"));
    let rule = |name: &str| format!(r#"[{{"rule": "self.providerRef.name == '{name}'", "message": "only {name}"}}]"#);
    assert_eq!(patched(adding(&format!("{spec}/x-kubernetes-validations"), &rule("chat"))), [""; 0]);
    assert_eq!(
        patched(adding(&format!("{spec}/x-kubernetes-validations"), &rule("mail"))),
        ["error field-invalid apps/base/shop.yaml:6"]
    );
    assert_says(&only(&workspace.audit(&[]), "field-invalid")["message"], "only mail");
}

#[test]
fn the_operator_lets_alerts_name_its_kinds() {
    let spec = "providerRef: {name: chat}\neventSources: [{kind: FluxInstance, name: flux}]";
    let alert: String = object("notification/v1beta3", "Alert", "ops", spec);
    let instance = "{apiVersion: fluxcd.controlplane.io/v1, kind: FluxInstance, metadata: {name: flux}, spec: {distribution: {version: 2.9.4}}}";
    assert_eq!(serious(&Workspace::with(&[("a.yaml", &alert), ("flux.yaml", instance)]), ""), [""; 0]);
    assert_eq!(serious(&fleet(&["prod"], &alert), ""), ["error field-invalid apps/base/shop.yaml:8"]);
}

#[test]
#[ignore = "needs kustomize"]
fn the_installed_flux_is_the_one_that_is_built() {
    let flux = |workspace: &Workspace| workspace.audit(&[]).json()["clusters"].clone();
    let workspace = fleet(&["prod"], &shop());
    let pin = "images: [{name: ghcr.io/fluxcd/kustomize-controller, newTag: v1.6.1}]";
    workspace
        .write("clusters/prod/flux-system/gotk-sync.yaml", kustomization("v1", "flux-system", "./clusters/prod", pin));
    assert_says(&flux(&workspace)[0]["flux"], "2.6.");

    let instance = "{apiVersion: fluxcd.controlplane.io/v1, kind: FluxInstance, metadata: {name: flux, namespace: flux-system}, \
                    spec: {distribution: {version: '${FLUX}'}, sync: {path: clusters/prod}}}";
    let sync: String = kustomization("v1", "flux", "./flux", "postBuild: {substitute: {FLUX: 2.8.3}}");
    let clusters = flux(&Workspace::with(&[("flux/instance.yaml", instance), ("clusters/prod/flux.yaml", &sync)]));
    assert_eq!(
        (&clusters[0]["name"], &clusters[0]["flux"], &clusters[1]),
        (&json!("clusters/prod"), &json!("2.8.3"), &Value::Null)
    );
}

#[test]
fn the_instance_chart_floats_by_default_and_a_spare_copy_of_flux_is_no_cluster() {
    let values = "interval: 1h\nchartRef: {kind: OCIRepository, name: flux-instance}\nvalues: {instance: {sync: {path: clusters/prod}}}";
    let workspace = Workspace::with(&[("clusters/prod/flux.yaml", &object("helm/v2", "HelmRelease", "flux", values))]);
    workspace.write("tools/input/gotk-components.yaml", controllers("ghcr.io/fluxcd", &FLUX_2_2));
    let run = workspace.audit(&[]);
    assert_says(&only(&run, "unattended-upgrade")["message"], "2.x");
    assert_eq!((run.code, run.json()["clusters"].as_array().unwrap().len()), (0, 1));
}

#[test]
fn with_no_release_known_only_what_all_supported_ones_refuse_is_an_error() {
    let policy: String =
        object("image/v1beta2", "ImagePolicy", "a", "imageRepositoryRef: {name: a}\npolicy: {semver: {range: '*'}}");
    assert_eq!(brief(&audit_one(&policy, "")), ["warning api-removed a.yaml:1"]);
    assert_eq!(brief(&audit_one(&policy, "--target 2.9")), ["error api-removed a.yaml:1"]);
    let run = audit_one(&helm_release("v2beta2", "a", ""), "");
    assert_eq!(only(&run, "api-removed")["severity"], "error");
    assert_says(&run.json()["notes"], "assumed: 2.8 to 2.10");
}

#[test]
fn a_terraform_directive_makes_a_template_and_no_broken_file() {
    let text: String = format!("%{{ if enabled ~}}\n{}%{{ endif ~}}\n", helm_release("v2beta1", "${name}", ""));
    let run = audit_one(&text, "--current 2.6.4 --target 2.9");
    assert_eq!((&only(&run, "api-removed")["line"], &run.json()["complete"]), (&json!(2), &json!(true)));
}

#[test]
#[ignore = "needs kustomize"]
fn build_prints_what_is_asked_for() {
    let workspace = fleet(&["east", "west"], &helm_release("v2", "shop", "values: {answer: 'no'}"));
    overlay(&workspace, "west", "namePrefix: west-\n");
    let run = workspace.run(&words("build --cluster west --kustomization apps"));
    assert_eq!(run.code, 0);
    insta::assert_snapshot!(run.stdout);
    let run = workspace.run(&words("build --cluster north"));
    assert!(run.code == 2 && run.stderr.contains("clusters/east and clusters/west"), "{run:?}");
}

#[test]
#[ignore = "needs kustomize"]
fn no_filter_turns_a_failed_build_into_a_pass() {
    let workspace: Workspace = fleet(&["east"], &helm_release("v2", "shop", ""));
    let list =
        |missing: &str| workspace.write("apps/base/kustomization.yaml", format!("resources: [shop.yaml, {missing}]\n"));
    let audit = |arguments: &str| workspace.audit(&words(arguments)).code;
    list("blog.yaml");
    commit(&workspace);
    assert_eq!(audit("apps/base/shop.yaml"), 1);
    audit("--write-baseline known.json");
    assert_eq!([audit("--baseline known.json"), audit("--baseline known.json --require-build")], [0, 3]);
    list("wiki.yaml");
    assert_eq!(audit("--baseline known.json"), 1);
}
