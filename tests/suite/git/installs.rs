//! Which Flux is installed, for every way of installing it.

use serde_json::{Value, json};

use super::manifests::*;
use crate::support::Workspace;

#[track_caller]
fn assert_detected(files: &[(&str, &str)], method: &str, flux: Option<&str>, evidence: &str) {
    let report = Workspace::with(&[files, &[("other.yaml", "a: 1\n")]].concat()).audit(&[]).json();
    let [cluster] = &report["clusters"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_eq!((cluster["method"].as_str(), cluster["flux"].as_str()), (Some(method), flux), "{cluster:#}");
    assert_says(&cluster["evidence"], evidence);
}

#[test]
fn exported_manifests_are_judged_by_their_images() {
    let upstream = controllers("ghcr.io/fluxcd", &FLUX_2_6);
    let with_header = |version: &str| format!("# Flux Version: v{version}\n{upstream}");
    assert_detected(
        &[("flux-system/gotk-components.yaml", &with_header("2.6.4"))],
        "bootstrap",
        Some("2.6.4"),
        "the header of flux-system/gotk-components.yaml says 2.6.4",
    );
    assert_detected(
        &[("flux.yaml", &with_header("2.6.4").replace("Version", "version"))],
        "flux-install",
        Some("2.6.4"),
        "kustomize-controller 1.6.1",
    );
    assert_detected(
        &[("gotk-components.yaml", &with_header("2.2.0"))],
        "bootstrap",
        Some("2.6.4"),
        "images and CRDs outrank it",
    );
    assert_detected(
        &[("install.yaml", &upstream.replace("flux-system", "gitops"))],
        "release-manifest",
        Some("2.6.4"),
        "images:",
    );
    let mirrored = controllers("registry.example.com:5000/vendor", &FLUX_2_6)
        .replace("vendor/", "vendor/flux-")
        .replace(":v1", ":1");
    assert_detected(&[("install.yaml", &mirrored)], "release-manifest", Some("2.6.4"), "source-controller 1.6.2");
    let pinned = format!("# Flux Version: v2.5.1\n{}", controllers("ghcr.io/fluxcd", &[("source", "@sha256:abc")]));
    assert_detected(&[("gotk-components.yaml", &pinned)], "bootstrap", Some("2.5.1"), "digest");
    let azure =
        controllers("registry.example.com/oss/v2/fluxcd", &[("source", ":v1.2.4-3"), ("kustomize", ":v1.2.2-1")]);
    assert_detected(&[("dump.yaml", &azure)], "cloud-extension", Some("2.2.3"), "source-controller 1.2.4");
}

#[test]
fn overlays_and_shards_count() {
    let base = format!("# Flux Version: v2.2.3\n{}", controllers("ghcr.io/fluxcd", &FLUX_2_2));
    let images: String = FLUX_2_6
        .iter()
        .map(|(name, tag)| format!("  - {{name: ghcr.io/fluxcd/{name}-controller, newTag: {}}}\n", &tag[1..]))
        .collect();
    let overlay = kustomization_file(&format!("resources: [gotk-components.yaml]\nimages:\n{images}"));
    assert_detected(
        &[("flux/gotk-components.yaml", &base), ("flux/kustomization.yaml", &overlay)],
        "bootstrap",
        Some("2.6.4"),
        "helm-controller 1.3.0",
    );
    let (root, shard) = (
        kustomization_file("resources: [gotk-components.yaml, shard1]\n"),
        kustomization_file("resources: [../gotk-components.yaml]\nnameSuffix: -shard1\n"),
    );
    assert_detected(
        &[
            ("flux/gotk-components.yaml", &base),
            ("flux/kustomization.yaml", &root),
            ("flux/shard1/kustomization.yaml", &shard),
        ],
        "bootstrap",
        Some("2.2.3"),
        "header",
    );
}

#[test]
fn pins_in_manifests_name_the_release() {
    for url in [
        "https://github.com/fluxcd/flux2/releases/download/v2.5.1/install.yaml",
        "github.com/fluxcd/flux2/manifests/install?ref=v2.5.1",
    ] {
        assert_detected(
            &[("kustomization.yaml", &kustomization_file(&format!("resources:\n  - {url}\n")))],
            "release-manifest",
            Some("2.5.1"),
            "kustomization.yaml:4",
        );
    }
    let oci = object(
        "source/v1",
        "OCIRepository",
        "flux",
        "interval: 1h\nurl: oci://ghcr.io/fluxcd/flux-manifests\nref: {tag: v2.7.2}",
    );
    assert_detected(&[("a.yaml", &oci)], "oci-manifests", Some("2.7.2"), "a.yaml:9");
    let instance = |version: &str| {
        format!(
            "apiVersion: fluxcd.controlplane.io/v1\nkind: FluxInstance\nspec:\n  distribution:\n    version: {version}\n"
        )
    };
    assert_detected(&[("a.yaml", &instance("2.6.x"))], "operator", Some("2.6.4"), "the newest of 2.6.x");
    assert_detected(&[("a.yaml", &instance("2.10"))], "operator", Some("2.10.1"), "a.yaml:5");
    assert_detected(&[("a.yaml", &instance("2.x"))], "operator", None, "range 2.x");
    let chart = helm_release("v2", "flux", "    version: 2.14.1").replace("chart: web", "chart: flux2");
    assert_detected(&[("a.yaml", &chart)], "helm-chart", Some("2.4.0"), "the chart flux2 2.14.1");
    assert_detected(
        &[("Chart.yaml", "dependencies:\n  - {name: flux2, version: 2.16.4}\n")],
        "helm-chart",
        Some("2.6.4"),
        "Chart.yaml:2",
    );
}

#[test]
fn terraform_and_scripts_name_the_release() {
    let resource =
        |more: &str| format!("resource \"flux_bootstrap_git\" \"this\" {{\n  path = \"clusters/prod\"\n{more}}}\n");
    assert_detected(&[("main.tf", &resource("  version = \"v2.4.0\"\n"))], "terraform", Some("2.4.0"), "main.tf:3");
    let provider = "terraform {\n  required_providers {\n    flux = {\n      source = \"fluxcd/flux\"\n      version = \"1.5.1\"\n    }\n  }\n}\n";
    assert_detected(
        &[("main.tf", &resource("  version = \"v2.4.0\"\n  embedded_manifests = true\n")), ("versions.tf", provider)],
        "terraform",
        Some("2.5.1"),
        "provider 1.5.1",
    );
    let extension =
        "resource \"azurerm_kubernetes_cluster_extension\" \"flux\" {\n  extension_type = \"microsoft.flux\"\n}\n";
    assert_detected(&[("main.tf", extension)], "cloud-extension", None, "microsoft.flux");
    assert_detected(
        &[("install.sh", "flux install \\\n  --version=v2.3.0\n")],
        "flux-install",
        Some("2.3.0"),
        "install.sh:2",
    );
}

pub fn two_clusters() -> Workspace {
    let workspace = Workspace::with(&[
        ("base/kustomization.yaml", &kustomization_file("resources: [web.yaml]\n")),
        ("base/web.yaml", &helm_release("v2beta1", "web", "")),
        ("old/kustomization.yaml", &kustomization_file("resources: [../base]\n")),
        (
            "new/kustomization.yaml",
            &kustomization_file("resources: [../base, own.yaml]\npatches: [{path: patch.yaml}]\n"),
        ),
        ("new/own.yaml", &helm_release("v2beta1", "own", "")),
        ("new/patch.yaml", &object("helm/v2beta1", "HelmRelease", "web", "interval: 1m")),
    ]);
    for (cluster, version, images) in [("old", "2.2.3", FLUX_2_2), ("new", "2.6.4", FLUX_2_6)] {
        bootstrap(&workspace, cluster, version, &images);
        workspace
            .write(format!("clusters/{cluster}/apps.yaml"), kustomization("v1", "apps", &format!("./{cluster}"), ""));
    }
    workspace
}

#[test]
fn each_cluster_judges_the_files_that_it_reads() {
    let workspace = two_clusters();
    workspace.write("base/web.yaml", helm_release("v2", "web", ""));
    let run = workspace.audit(&[]);
    assert_eq!(run.json()["current"], "2.2.3");
    assert_eq!(only(&run, "api-not-served")["cluster"], "clusters/old");
    assert_eq!(only(&run, "api-removed")["cluster"], "clusters/new");
    let text = workspace.run(&["audit"]).stdout;
    let verdict = |name: &str| text.lines().find(|line| line.starts_with(name)).unwrap_or_default().to_owned();
    assert!(verdict("clusters/old").contains("2.2.3") && verdict("clusters/new").contains("2.6.4"), "{text}");
}

#[test]
fn the_oldest_reader_limits_a_fix() {
    let workspace = two_clusters();
    assert_eq!(workspace.run(&["fix"]).code, 0);
    let version = |name: &str| workspace.read(name).lines().next().unwrap().rsplit('/').next().unwrap().to_owned();
    assert_eq!(["base/web.yaml", "new/patch.yaml", "new/own.yaml"].map(version), ["v2beta2", "v2beta2", "v2"]);
    assert_eq!(workspace.audit(&[]).code, 0);
}

#[test]
fn a_path_in_another_repository_is_not_this_checkout() {
    let workspace = two_clusters();
    let source = |name: &str| {
        object("source/v1", "GitRepository", name, &format!("interval: 1m\nurl: https://git.example.com/{name}"))
    };
    let foreign = kustomization("v1", "foreign", "./new", "").replace("    name: flux-system", "    name: upstream");
    workspace.write("clusters/old/foreign.yaml", [source("flux-system"), source("upstream"), foreign].join("---\n"));
    workspace.run(&["fix"]);
    assert_eq!(workspace.read("new/own.yaml"), helm_release("v2", "own", ""));
}

#[test]
fn a_part_of_a_git_repository_is_judged_by_the_cluster_that_reads_it() {
    let workspace = two_clusters().in_git();
    let run = workspace.audit(&words("new/patch.yaml --target 2.7"));
    assert_eq!(brief(&run), ["error api-removed new/patch.yaml:1"]);
    assert_eq!(run.all_findings()[0]["cluster"], "clusters/new");
}

/// The demo's recorded cluster, with `change` made to each of its CRDs and Deployments.
fn recorded(change: impl Fn(&mut Value)) -> Workspace {
    let workspace = Workspace::from_fixture("demo");
    let mut snapshot: Value = serde_json::from_str(&workspace.read("cluster.json")).unwrap();
    for list in ["crds", "controllers"] {
        snapshot["cluster"][list].as_array_mut().unwrap().iter_mut().for_each(&change);
    }
    workspace.write("cluster.json", snapshot.to_string());
    workspace
}

#[test]
fn a_cluster_shows_its_install_method_in_its_labels() {
    let cases = [
        (
            json!({"app.kubernetes.io/version": "v2.6.4", "kustomize.toolkit.fluxcd.io/name": "flux-system"}),
            "bootstrap",
        ),
        (json!({"app.kubernetes.io/version": "v2.1.0"}), "flux-install"),
        (json!({}), "release-manifest"),
        (json!({"app.kubernetes.io/managed-by": "flux-operator"}), "operator"),
        (
            json!({"app.kubernetes.io/managed-by": "Helm", "helm.sh/chart": "flux2-2.16.4", "app.kubernetes.io/version": "2.6.4"}),
            "helm-chart",
        ),
    ];
    for (labels, method) in cases {
        let report = recorded(|object| object["metadata"]["labels"] = labels.clone())
            .audit(&words("--snapshot cluster.json"))
            .json();
        assert_eq!(
            (&report["clusters"][0]["method"], &report["current"]),
            (&method.into(), &"2.6.4".into()),
            "{labels}"
        );
    }
}

#[test]
fn a_vendors_cluster_is_judged_by_what_it_serves_and_never_told_to_bootstrap() {
    let workspace = recorded(|object| {
        object["metadata"]["labels"] = json!({});
        if let Some(image) = object.pointer_mut("/spec/template/spec/containers/0/image") {
            let name = image.as_str().unwrap().rsplit('/').next().unwrap().split(':').next().unwrap();
            *image = json!(format!("registry.example.com/oss/v2/fluxcd/{name}@sha256:abc"));
        }
    });
    let cluster = &workspace.audit(&words("--snapshot cluster.json")).json()["clusters"][0];
    assert_eq!((&cluster["method"], &cluster["flux"]), (&"cloud-extension".into(), &"2.6.0".into()));
    let plan = workspace.run(&words("plan --snapshot cluster.json --target 2.7")).stdout;
    assert!(plan.contains("upgrade its extension") && !plan.contains("flux bootstrap"), "{plan}");
}

#[test]
fn a_path_from_a_patch_or_a_variable_makes_a_cluster_a_reader() {
    let patched = "resources: [flux-system, apps.yaml]\npatches: [{target: {name: apps}, patch: '[{\"op\": \"add\", \"path\": \"/spec/path\", \"value\": \"./new\"}]'}]\n";
    for (name, text) in
        [("kustomization.yaml", patched), ("apps.yaml", &kustomization("v1", "apps", "./${DIRECTORY}", ""))]
    {
        let workspace = two_clusters();
        workspace.write(format!("clusters/old/{name}"), text);
        workspace.run(&["fix"]);
        assert_eq!(workspace.read("new/own.yaml"), helm_release("v2beta2", "own", ""), "{name}");
    }
}

#[test]
fn a_cluster_without_flux_does_not_pass() {
    let empty = json!({"fluxauditSnapshot": 1, "cluster": {"name": "other", "kubernetes": "v1.35.0"}});
    assert_eq!(
        Workspace::with(&[("cluster.json", &empty.to_string())]).audit(&words("--snapshot cluster.json")).code,
        3
    );
}

/// Each cluster as `name release`.
fn releases(workspace: &Workspace) -> Vec<String> {
    let report = workspace.audit(&[]).json();
    let line =
        |cluster: &Value| format!("{} {}", cluster["name"].as_str().unwrap(), cluster["flux"].as_str().unwrap_or("?"));
    report["clusters"].as_array().into_iter().flatten().map(line).collect()
}

#[test]
fn a_patch_of_the_pin_gives_its_cluster_that_release() {
    let instance = "apiVersion: fluxcd.controlplane.io/v1\nkind: FluxInstance\nmetadata: {name: flux}\nspec: {distribution: {version: 2.6.4}}\n";
    let chart = helm_release("v2beta1", "flux", "    version: 2.16.4").replace("chart: web", "chart: flux2");
    let replacing = |path: &str, value: &str| format!(r#"[{{"op": "replace", "path": "{path}", "value": "{value}"}}]"#);
    for (base, patch) in [
        (instance, instance.replace("2.6.4", "2.4.0")),
        (instance, replacing("/spec/distribution/version", "2.4.0")),
        (&chart, replacing("/spec/chart/spec/version", "2.14.1")),
    ] {
        let patches = |name: &str| format!("patches: [{}]\n", json!({"target": {"name": name}, "patch": patch}));
        let workspace = Workspace::with(&[
            ("base/flux.yaml", base),
            ("base/kustomization.yaml", "resources: [flux.yaml]\n"),
            ("new/kustomization.yaml", &format!("resources: [../base]\n{}", patches("other"))),
            ("old/kustomization.yaml", &format!("resources: [../base]\n{}", patches("flux"))),
            ("synced/kustomization.yaml", "resources: [sync.yaml]\n"),
            ("synced/sync.yaml", &kustomization("v1", "sync", "./base", &patches("flux"))),
        ]);
        assert_eq!(releases(&workspace), ["new 2.6.4", "old 2.4.0", "synced 2.4.0"], "{patch}");
    }
}

#[test]
fn no_cluster_is_taken_to_run_what_its_neighbour_does() {
    let resource = |cluster: &str| {
        format!(
            "resource \"flux_bootstrap_git\" \"{cluster}\" {{\n  path = \"clusters/{cluster}\"\n  version = \"v2.1.2\"\n}}\n"
        )
    };
    let command = |cluster: &str| format!("flux bootstrap git --path=clusters/{cluster} \\\n  --version=v2.1.2\n");
    for (name, text, old) in [
        ("main.tf", resource("new") + &resource("old"), "2.1.2"),
        ("install.sh", command("new") + &command("old"), "2.1.2"),
        ("clusters/old/flux-system/gotk-sync.yaml", kustomization("v1", "flux-system", "./clusters/old", ""), "?"),
    ] {
        let manifest = helm_release("v2beta1", "web", "");
        let workspace = Workspace::with(&[(name, &text), ("clusters/old/web.yaml", &manifest)]);
        bootstrap(&workspace, "new", "2.6.4", &FLUX_2_6);
        assert_eq!(releases(&workspace), ["clusters/new 2.6.4".to_owned(), format!("clusters/old {old}")], "{name}");
        workspace.run(&["fix"]);
        assert_eq!(workspace.read("clusters/old/web.yaml"), manifest, "{name}");
    }
}

#[test]
fn what_a_test_installs_in_a_throwaway_cluster_is_no_evidence() {
    for command in ["install", "bootstrap git --path=."] {
        let script = format!("kind create cluster\nflux {command} --version=v2.6.4\n");
        assert_eq!(releases(&Workspace::with(&[("e2e.sh", &script)])), [""; 0]);
    }
}

#[test]
fn every_script_limits_the_files_that_its_cluster_may_read() {
    let command = |path: &str, version: &str| format!("flux bootstrap git --path={path} --version=v{version}\n");
    for path in ["clusters/new", "\"$DIRECTORY\""] {
        let workspace = Workspace::with(&[
            ("a.sh", &command("clusters/new", "2.6.4")),
            ("b.sh", &command(path, "2.2.3")),
            ("clusters/new/web.yaml", &helm_release("v2beta1", "web", "")),
        ]);
        workspace.run(&["fix"]);
        assert_eq!(workspace.read("clusters/new/web.yaml"), helm_release("v2beta2", "web", ""), "{path}");
    }
}

#[test]
fn a_pin_is_what_all_its_patches_leave() {
    let source = |reference: &str| {
        object(
            "source/v1beta2",
            "OCIRepository",
            "flux",
            &format!("url: oci://example.com/flux-manifests\nref: {reference}"),
        )
    };
    let replace = r#"[{"op": "replace", "path": "/spec/ref", "value": {"tag": "v2.2.3"}}]"#;
    for (target, patch, expected) in [
        ("{name: flux}", replace, "prod 2.2.3"),
        ("{name: flux}", "{spec: {ref: {semver: null, tag: v2.2.3}}}", "prod 2.2.3"),
        ("{namespace: apps}", replace, "prod 2.6.4"),
        ("{group: example.com}", replace, "prod 2.6.4"),
    ] {
        let workspace = Workspace::with(&[
            ("base/flux.yaml", &source("{semver: 2.5.x}")),
            ("base/newer.yaml", &source("{semver: 2.6.x}")),
            ("base/kustomization.yaml", "resources: [flux.yaml]\npatches: [{path: newer.yaml}]\n"),
            (
                "prod/kustomization.yaml",
                &format!("resources: [../base]\npatches: [{{target: {target}, patch: '{patch}'}}]\n"),
            ),
        ]);
        assert_eq!(releases(&workspace), [expected], "{target} {patch}");
    }
}
