//! A Helm Operator's HelmRelease as a Flux 2 HelmRelease and its source. It is shown, never applied.

use serde_json::{Value, json};

use crate::catalog::Release;
use crate::inventory::{normalise_remote, split_user};
use crate::yaml::Node;

/// Fields that carry over under a new name.
const RENAMED: [(&str, &str); 11] = [
    ("targetNamespace", "targetNamespace"),
    // The Helm Operator stored a release in its target namespace.
    ("targetNamespace", "storageNamespace"),
    ("maxHistory", "maxHistory"),
    ("forceUpgrade", "upgrade.force"),
    ("disableOpenAPIValidation", "install.disableOpenAPIValidation"),
    ("disableOpenAPIValidation", "upgrade.disableOpenAPIValidation"),
    ("rollback.force", "rollback.force"),
    ("rollback.recreate", "rollback.recreate"),
    ("rollback.disableHooks", "rollback.disableHooks"),
    ("test.enable", "test.enable"),
    ("test.ignoreFailures", "test.ignoreFailures"),
];
const WITHOUT_COUNTERPART: [&str; 3] = ["chart.skipDepUpdate", "chart.chartPullSecret", "test.cleanup"];

fn set(spec: &mut Value, dotted: &str, value: Value) {
    *dotted.split('.').fold(spec, |node, key| &mut node[key]) = value;
}

/// None for a fragment that names no chart.
pub fn convert(object: &Node, release: &Release) -> Option<String> {
    let old = object.at("spec");
    let (name, namespace) = (object.str_at("metadata.name")?, object.str_at("metadata.namespace"));
    let manifest = |kind: &str, spec: Value| {
        let crd = release.crds.get(kind)?;
        let metadata =
            namespace.map_or_else(|| json!({"name": name}), |namespace| json!({"name": name, "namespace": namespace}));
        serde_yaml::to_string(&json!({"apiVersion": format!("{}/{}", crd.group, crd.storage()), "kind": kind, "metadata": metadata, "spec": spec})).ok()
    };
    let (source_kind, source, mut chart) = source_and_chart(old.at("chart"))?;
    chart["sourceRef"] = json!({"kind": source_kind, "name": name});
    let own_namespace = namespace.unwrap_or("<namespace>");
    let target = old
        .str_at("targetNamespace")
        .filter(|target| *target != own_namespace)
        .map(|target| format!("{target}-"))
        .unwrap_or_default();
    // Another name would install a second release.
    let release_name =
        old.str_at("releaseName").map_or_else(|| format!("{own_namespace}-{target}{name}"), str::to_owned);
    let mut spec = json!({"interval": "5m", "releaseName": release_name, "maxHistory": 10, "chart": {"spec": chart}, "install": {"remediation": {"retries": -1}}});
    for (from, to) in RENAMED.iter().filter(|(from, _)| !old.at(from).is_null()) {
        set(&mut spec, to, json!(old.at(from)));
    }
    convert_actions(old, &mut spec);
    let mut remarks: Vec<String> = WITHOUT_COUNTERPART
        .iter()
        .filter(|field| !old.at(field).is_null())
        .map(|field| format!("{field} has no counterpart"))
        .collect();
    convert_values(old, own_namespace, &mut spec, &mut remarks);
    let values = if old.at("values").is_null() { "" } else { "  values: {} # copy the old values here, unchanged\n" };
    let remarks: String = remarks.iter().map(|remark| format!("# {remark}\n")).collect();
    Some(format!("{}---\n{remarks}{}{values}", manifest(source_kind, source)?, manifest("HelmRelease", spec)?))
}

fn source_and_chart(chart: &Node) -> Option<(&'static str, Value, Value)> {
    // Credentials in a URL are not repeated.
    let url = |scheme: &str, url: &str| match url.split_once("://") {
        Some((own, rest)) if own.starts_with("http") => format!("{own}://{}", split_user(rest).1),
        None if normalise_remote(url).is_some() => format!("{scheme}://{}", url.replacen(':', "/", 1)),
        _ => url.to_owned(),
    };
    if let Some(git) = chart.str_at("git") {
        let reference = chart.str_at("ref").unwrap_or("master");
        let is_commit = reference.len() == 40 && reference.bytes().all(|byte| byte.is_ascii_hexdigit());
        let kind = if is_commit {
            "commit"
        } else if crate::catalog::parse_version(reference).is_some() {
            "tag"
        } else {
            "branch"
        };
        let mut source = json!({"interval": "1m", "url": url("ssh", git), "ref": {kind: reference}});
        chart.str_at("secretRef.name").into_iter().for_each(|secret| source["secretRef"] = json!({"name": secret}));
        return Some((
            "GitRepository",
            source,
            json!({"chart": chart.str_at("path")?, "reconcileStrategy": "Revision"}),
        ));
    }
    let source = json!({"interval": "10m", "url": url("https", chart.str_at("repository")?)});
    Some((
        "HelmRepository",
        source,
        json!({"chart": chart.str_at("name")?, "version": chart.str_at("version").unwrap_or("*")}),
    ))
}

fn convert_actions(old: &Node, spec: &mut Value) {
    let is = |field: &str| old.at(field).as_bool();
    for field in ["timeout", "rollback.timeout", "test.timeout"] {
        old.at(field).as_i64().into_iter().for_each(|seconds| set(spec, field, json!(format!("{seconds}s"))));
    }
    let rolls_back = is("rollback.enable") == Some(true);
    if !is("wait").unwrap_or(rolls_back || is("test.enable") == Some(true)) {
        set(spec, "install.disableWait", json!(true));
        set(spec, "upgrade.disableWait", json!(true));
    }
    if rolls_back {
        set(spec, "rollback.disableWait", json!(is("rollback.wait") != Some(true)));
        match is("rollback.retry") {
            Some(true) => {
                set(spec, "upgrade.remediation.retries", json!(old.at("rollback.maxRetries").as_i64().unwrap_or(5)))
            }
            _ => set(spec, "upgrade.remediation.remediateLastFailure", json!(true)),
        }
    }
    if is("resetValues") == Some(false) {
        set(spec, "upgrade.preserveValues", json!(true));
    }
    if is("skipCRDs") == Some(true) {
        set(spec, "install.crds", json!("Skip"));
    }
}

fn convert_values(old: &Node, namespace: &str, spec: &mut Value, remarks: &mut Vec<String>) {
    let mut sources: Vec<Value> = old
        .at("valueFileSecrets")
        .items()
        .iter()
        .map(|secret| json!({"kind": "Secret", "name": secret.at("name")}))
        .collect();
    let mut files: Vec<&str> = Vec::new();
    for item in old.at("valuesFrom").items() {
        files.extend(item.str_at("chartFileRef.path"));
        remarks.extend(
            item.get("externalSourceRef").map(|_| "valuesFrom.externalSourceRef has no counterpart".to_owned()),
        );
        for (key, kind) in [("configMapKeyRef", "ConfigMap"), ("secretKeyRef", "Secret")] {
            let Some(reference) = item.get(key) else { continue };
            sources.push(json!({"kind": kind, "name": reference.at("name"), "valuesKey": reference.str_at("key").unwrap_or("values.yaml"), "optional": reference.at("optional").as_bool().unwrap_or(false)}));
            remarks.extend(
                reference
                    .str_at("namespace")
                    .filter(|other| *other != namespace)
                    .map(|_| format!("a {kind} of valuesFrom must move into this namespace")),
            );
        }
    }
    if !files.is_empty() {
        let directory =
            old.str_at("chart.path").map(|path| format!("{}/", path.trim_end_matches('/'))).unwrap_or_default();
        set(
            spec,
            "chart.spec.valuesFiles",
            std::iter::once("values.yaml").chain(files).map(|file| json!(format!("{directory}{file}"))).collect(),
        );
    }
    if !sources.is_empty() {
        spec["valuesFrom"] = Value::Array(sources);
    }
}
