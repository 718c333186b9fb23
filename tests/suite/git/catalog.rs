//! The catalog against upstream's CRDs, where `FLUX_CRDS` names their folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use super::manifests::words;
use crate::support::{Workspace, project_path};

/// The folder with `releases.json` and `crds/`.
fn upstream() -> PathBuf {
    PathBuf::from(std::env::var_os("FLUX_CRDS").expect("FLUX_CRDS names upstream's CRDs")).parent().unwrap().to_owned()
}

#[test]
#[ignore = "needs FLUX_CRDS"]
fn upstream_crds_and_our_verdicts_agree_for_every_kind_version_and_release() {
    let folder = upstream();
    let releases: Vec<Value> = serde_json::from_slice(&fs::read(folder.join("releases.json")).unwrap()).unwrap();
    let files = |release: &Value| -> Vec<String> {
        release["crds"].as_object().unwrap().values().map(|file| file.as_str().unwrap().to_owned()).collect()
    };
    // Read with another parser than the product's.
    let served_in = |file: &String| -> BTreeSet<(String, String)> {
        let text = fs::read_to_string(folder.join("crds").join(file)).unwrap();
        let crd: Value = serde_yaml::from_str(&text).unwrap();
        let versions = crd["spec"]["versions"].as_array().unwrap().iter().filter(|version| version["served"] == true);
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        versions
            .map(|version| {
                (
                    format!("{}/{}", text(&crd["spec"]["group"]), text(&version["name"])),
                    text(&crd["spec"]["names"]["kind"]),
                )
            })
            .collect()
    };
    let names: BTreeSet<String> = releases.iter().flat_map(files).collect();
    let served: BTreeMap<&String, BTreeSet<(String, String)>> =
        names.iter().map(|file| (file, served_in(file))).collect();
    let all: BTreeSet<(String, String)> = served.values().flatten().cloned().collect();
    let manifests: String = all.iter().map(|(api, kind)| format!("---\napiVersion: {api}\nkind: {kind}\n")).collect();
    let workspace = Workspace::with(&[("all.yaml", &manifests)]);
    assert!(releases.len() >= 160 && all.len() > 30);
    for release in &releases {
        let version = release["version"].as_str().unwrap();
        let run = workspace.audit(&["--current", version, "--target", version]);
        let refused = run.findings("api-removed").into_iter().chain(run.findings("api-not-served"));
        let part = |finding: &Value, key: &str| finding["object"][key].as_str().unwrap().to_owned();
        let refused: BTreeSet<(String, String)> =
            refused.map(|finding| (part(&finding, "apiVersion"), part(&finding, "kind"))).collect();
        let upstream: BTreeSet<(String, String)> =
            files(release).iter().flat_map(|file| served[file].clone()).collect();
        assert_eq!(&all - &refused, upstream, "{version}");
    }
}

#[test]
#[ignore = "needs FLUX_CRDS"]
fn upstream_crds_import_to_the_embedded_catalog() {
    let folder = upstream();
    let workspace = Workspace::new();
    assert_eq!(workspace.run(&["catalog", "import", folder.to_str().unwrap(), "--output", "."]).code, 0);
    let ours = fs::read_to_string(project_path("rules/catalog/releases.jsonl")).unwrap();
    assert!(ours.starts_with(&workspace.read("releases.jsonl")));
    let ours = fs::read_to_string(project_path("rules/catalog/schemas.jsonl")).unwrap();
    assert!(workspace.read("schemas.jsonl").lines().all(|schema| ours.contains(schema)));
}

#[test]
fn one_release_is_added_from_its_install_manifest() {
    let workspace = Workspace::new();
    let crds = workspace.run(&words("catalog crds 2.10.1")).json();
    let names = ["source", "kustomize", "helm", "notification", "image-reflector", "image-automation"]
        .map(|name| (name, ":v9.0.0"));
    let install: String = crds["items"].as_array().unwrap().iter().map(|crd| format!("---\n{crd}\n")).collect();
    workspace.write("install.yaml", install + &super::manifests::controllers("ghcr.io/fluxcd", &names));
    let run = workspace.run(&words(
        "catalog import install.yaml --release 2.11.0 --date 2027-01-01 --kubernetes-min 1.36.0 --output out",
    ));
    assert_eq!(run.code, 0, "{}", run.stderr);
    let added: Value = serde_json::from_str(workspace.read("out/releases.jsonl").lines().last().unwrap()).unwrap();
    assert_eq!(
        (&added["version"], &added["kubernetes"], &added["controllers"]["helm-controller"]),
        (&"2.11.0".into(), &">=1.36.0-0".into(), &"9.0.0".into())
    );
}
