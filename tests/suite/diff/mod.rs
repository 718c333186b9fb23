//! `fluxaudit diff`, without a server. `drift::next` compares with a real one.

mod base;
mod output;

use std::sync::LazyLock;

use serde_json::Value;

use crate::git::manifests::{bootstrap, kustomization};
use crate::support::git::commit;
use crate::support::{Run, Workspace, project_path};

const WEB: &str = "apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: 'app:1'}]}
";

fn config_map(name: &str, data: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}, namespace: shop}}\ndata: {data}\n")
}

/// A commit in which each cluster applies `apps`, with `more` in the spec of that Kustomization.
fn committed(clusters: &[&str], more: &str, files: &[(&str, &str)]) -> Workspace {
    let workspace = Workspace::with(&[("apps/web.yaml", WEB)]);
    for cluster in clusters {
        bootstrap(&workspace, cluster, "2.9.4", &[("kustomize", ":v1.9.4")]);
        workspace.write(format!("clusters/{cluster}/apps.yaml"), kustomization("v1", "apps", "./apps", more));
    }
    files.iter().for_each(|(name, text)| workspace.write(name, text));
    commit(&workspace);
    workspace
}

fn replace(workspace: &Workspace, file: &str, old: &str, new: &str) {
    assert!(workspace.read(file).contains(old), "{file} lacks {old}");
    workspace.write(file, workspace.read(file).replace(old, new));
}

fn diff(workspace: &Workspace) -> Run {
    workspace.run(&["diff", "--base", "HEAD", "--format", "json"])
}

/// Users' copies let new keys pass. Here a key that the schema lacks is a failure.
static SCHEMA: LazyLock<jsonschema::Validator> = LazyLock::new(|| {
    let text: String = std::fs::read_to_string(project_path("docs/schemas/diff.json")).unwrap();
    let closed: String = text.replace("\"properties\":", "\"additionalProperties\": false, \"properties\":");
    jsonschema::validator_for(&serde_json::from_str(&closed).unwrap()).unwrap()
});

/// Of all clusters, from a document that must fit the schema.
#[track_caller]
pub fn changes(run: &Run) -> Vec<Value> {
    let document: Value = run.json();
    SCHEMA.validate(&document).unwrap_or_else(|error| panic!("{error}: {}", run.stdout));
    document["clusters"].as_array().unwrap().iter().flat_map(|it| it["changes"].as_array().unwrap().clone()).collect()
}

/// Such as `changed Deployment/web, restart`, with the rule of each hazard. Sorted.
#[track_caller]
pub fn briefs(run: &Run) -> Vec<String> {
    let brief = |change: Value| {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let marks = [
            ("restart", change["restartsPods"] == true),
            ("held", change["held"].is_string()),
            ("uncertain", change["certain"] == false),
        ];
        let marks = marks.into_iter().filter(|(_, holds)| *holds).map(|(mark, _)| mark.to_owned());
        let hazards = change["hazards"].as_array().into_iter().flatten().map(|hazard| text(&hazard["rule"]));
        let (action, object) = (text(&change["action"]), &change["object"]);
        let first: String = format!("{action} {}/{}", text(&object["kind"]), text(&object["name"]));
        [first].into_iter().chain(marks).chain(hazards).collect::<Vec<String>>().join(", ")
    };
    let mut briefs: Vec<String> = changes(run).into_iter().map(brief).collect();
    briefs.sort();
    briefs
}
