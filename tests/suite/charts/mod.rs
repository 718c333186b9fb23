//! Charts, Helm 4, Kubernetes' own APIs, and the dry run.

mod diff;
mod dry_run;
mod helm4;
mod kubernetes;
mod limits;
mod remote;
mod rendering;

use serde_json::Value;

use crate::git::manifests::*;
use crate::support::Workspace;

const CHART: &str = "apiVersion: v2\nname: app\nversion: 1.0.0\n";
const SETTINGS: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata:\n";
const FROM_GIT: &str =
    "chart:\n  spec:\n    sourceRef: {kind: GitRepository, name: flux-system}\n    chart: ./charts/app\n";

/// A HelmRelease of `charts/app`. `more` continues inside `chart.spec` if it is indented by four.
fn release(name: &str, more: &str) -> String {
    format!("---\n{}", object("helm/v2", "HelmRelease", name, &format!("interval: 10m\n{FROM_GIT}{more}")))
}

/// A cluster that applies `apps.yaml`, and a chart whose one template is `a.yaml`.
fn repository(flux: &str, apps: &str, template: &str) -> Workspace {
    let workspace = Workspace::with(&[
        ("clusters/prod/apps.yaml", apps),
        ("charts/app/Chart.yaml", CHART),
        ("charts/app/templates/a.yaml", template),
    ]);
    let tags = [("2.6.4", ":v1.6.1"), ("2.7.5", ":v1.7.3"), ("2.8.8", ":v1.8.5"), ("2.9.4", ":v1.9.4")];
    let (_, tag) = tags.into_iter().find(|(release, _)| *release == flux).unwrap();
    bootstrap(&workspace, "prod", flux, &[("kustomize", tag)]);
    workspace
}

/// What the charts give.
fn rendered(workspace: &Workspace, arguments: &str) -> Vec<Value> {
    let run = workspace.run(&words(&format!("build --charts {arguments}")));
    assert_eq!(run.code, 0, "{run:?}");
    let documents =
        run.stdout.split("---\n").filter(|text| text.lines().next().is_some_and(|it| it.contains(", HelmRelease ")));
    documents.map(|text| serde_yaml::from_str(text).unwrap()).collect()
}

/// A Deployment whose one container has `container`, in a pod that has `pod`.
fn deployment(container: &str, pod: &str) -> String {
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: {{{{ .Release.Name }}}}\nspec:\n  selector: {{matchLabels: {{a: b}}}}\n  \
         template:\n    metadata: {{labels: {{a: b}}}}\n    spec:\n      containers:\n        - {{name: app, image: app, {container}}}\n      {pod}\n"
    )
}
