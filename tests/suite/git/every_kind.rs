//! An object of each kind at each version, using the fields that later versions lack.

use super::manifests::{helm_release, kustomization, object};
use crate::support::Workspace;

const MERGE: &str = "patchesStrategicMerge: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: kept-merge}}]";
const JSON: &str =
    "patchesJson6902: [{target: {kind: Service, name: kept-json}, patch: [{op: remove, path: /spec/type}]}]";
const ACCESS: &str = "accessFrom: {namespaceSelectors: []}";
const SOURCE: &str = "sourceRef: {kind: GitRepository, name: a}";

/// A repository with the directories that the Kustomizations read.
pub fn repository() -> Workspace {
    let workspace = Workspace::new();
    ["v1beta1", "v1beta2", "v1"].iter().for_each(|version| {
        workspace.write(format!("apps/{version}/a.yaml"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n")
    });
    workspace
}

/// `lasting` leaves out the fields that a cluster which stores a newer version would already have dropped.
pub fn manifest(group: &str, kind: &str, version: &str, lasting: bool) -> Option<String> {
    let old = |text: &str| if version.len() > 2 && !lasting { text.to_owned() } else { String::new() };
    let spec = match (kind, version) {
        ("Kustomization", _) => return Some(kustomization(version, version, &format!("./apps/{version}"), &old(&format!("validation: client\n{MERGE}\n{JSON}")))),
        ("HelmRelease", _) => return Some(helm_release(version, version, &old(&format!("    valuesFile: kept-values.yaml\npostRenderers: [{{kustomize: {{{MERGE}, {JSON}}}}}]")))),
        ("GitRepository", "v1beta1") => "interval: 1m\ntimeout: 1h\nurl: https://example.com/a\ngitImplementation: go-git".to_owned(),
        ("GitRepository", _) => format!("interval: 1m\nurl: https://example.com/a\n{}", old(ACCESS)),
        ("HelmRepository", _) => "interval: 1m\nurl: https://example.com/a".to_owned(),
        ("OCIRepository", _) => "interval: 1m\nurl: oci://example.com/a".to_owned(),
        ("HelmChart", _) => format!("interval: 1m\nchart: a\n{SOURCE}\n{}", old("valuesFile: kept-values.yaml")),
        ("Bucket", _) => format!("interval: 1m\nbucketName: a\nendpoint: example.com\n{}", if version == "v1beta2" { ACCESS } else { "" }),
        ("Alert", _) => format!("providerRef: {{name: a}}\neventSources: [{{kind: Kustomization, name: a}}]\n{}", old("summary: kept-summary")),
        ("Provider", _) => format!("type: slack\n{}", if version == "v1beta2" { "interval: 1m" } else { "" }),
        ("Receiver", _) => "type: generic\nsecretRef: {name: a}\nresources: [{kind: GitRepository, name: a}]".to_owned(),
        ("ImageRepository", _) => "interval: 1m\nimage: example.com/a".to_owned(),
        ("ImagePolicy", _) => "imageRepositoryRef: {name: a}\npolicy: {semver: {range: 1.x}}".to_owned(),
        ("ImageUpdateAutomation", "v1alpha1") => "interval: 1m\ncheckout: {gitRepositoryRef: {name: a}, branch: kept-branch}\ncommit: {authorName: a, authorEmail: a@example.com}".to_owned(),
        ("ImageUpdateAutomation", _) => format!("interval: 1m\n{SOURCE}\ngit: {{commit: {{author: {{email: a@example.com}}}}}}"),
        // The other kinds have only ever had one version.
        _ => return None,
    };
    Some(object(&format!("{}/{version}", group.split('.').next()?), kind, version, &spec))
}

/// Group, kind, version, and whether it is the stored one, for all that a release serves.
pub fn served(release: &str) -> Vec<(String, String, String, bool)> {
    let crds = Workspace::new().run(&["catalog", "crds", release]).json();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let specs = crds["items"].as_array().unwrap().iter().map(|crd| &crd["spec"]);
    let versions =
        specs.flat_map(|spec| spec["versions"].as_array().unwrap().iter().map(move |version| (spec, version)));
    versions
        .map(|(spec, version)| {
            (text(&spec["group"]), text(&spec["names"]["kind"]), text(&version["name"]), version["storage"] == true)
        })
        .collect()
}

/// The words that mark the values which a migration must carry over.
pub fn kept_words(text: &str) -> Vec<&'static str> {
    ["kept-merge", "kept-json", "kept-values", "kept-summary", "kept-branch"]
        .into_iter()
        .filter(|word| text.contains(word))
        .collect()
}
