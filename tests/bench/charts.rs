//! An audit that renders charts, cold and warm.

use std::process::Command;

use crate::Options;
use crate::build::{assert_built, audit, kustomization};
use crate::measure::{Row, Sample, medians, once};
use crate::support::Workspace;
use crate::support::server::program;

const CHARTS: usize = 20;
const RELEASES_OF_EACH: usize = 4;
const ROUNDS: usize = 5;

const WORKLOAD: &str = "apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-PART
  labels: {{- include \"labels\" . | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include \"labels\" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include \"labels\" . | nindent 8 }}
    spec:
      containers:
        - name: app
          image: {{ .Values.image }}
          env:
            {{- range $name, $value := .Values.env }}
            - name: {{ $name }}
              value: {{ $value | quote }}
            {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-PART
spec:
  selector: {{- include \"labels\" . | nindent 4 }}
  ports:
    - port: 80
";

fn releases() -> impl Iterator<Item = (String, String)> {
    (0..CHARTS * RELEASES_OF_EACH).map(|number| (format!("app-{number}"), format!("charts/{}", number % CHARTS)))
}

/// Each chart has three workloads with their services.
fn generate() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("cluster/flux-system/gotk-sync.yaml", kustomization("flux-system", "./cluster", ""));
    for (name, chart) in releases() {
        let settings: String = (0..10).map(|key| format!("  SETTING_{key}: {chart}\n")).collect();
        workspace.write(format!("{chart}/Chart.yaml"), "apiVersion: v2\nname: app\nversion: 1.0.0\n");
        workspace.write(format!("{chart}/values.yaml"), format!("image: app:1\nenv:\n{settings}"));
        workspace.write(
            format!("{chart}/templates/_helpers.tpl"),
            "{{- define \"labels\" }}app: {{ .Release.Name }}{{ end }}",
        );
        for part in ["web", "api", "worker"] {
            workspace.write(format!("{chart}/templates/{part}.yaml"), WORKLOAD.replace("PART", part));
        }
        let release: String = format!(
            "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: {name}, namespace: flux-system}}\nspec:\n  interval: 5m\n  \
             chart: {{spec: {{chart: {chart}, sourceRef: {{kind: GitRepository, name: flux-system}}}}}}\n  values: {{image: {name}}}\n"
        );
        workspace.write(format!("cluster/{name}.yaml"), release);
    }
    workspace
}

/// helm on each release in turn.
fn serial(workspace: &Workspace) -> Sample {
    let render = |(name, chart): (String, String)| {
        let mut helm = Command::new(program("helm"));
        once(helm.args(["template", &name, &chart, &format!("--set=image={name}")]).current_dir(workspace.path()))
    };
    Sample { time: releases().map(render).map(|sample| sample.time).sum(), peak_mib: 0 }
}

pub fn run(_: &Options) -> Vec<Row> {
    let (workspace, cache) = (generate(), Workspace::new());
    assert_built(&workspace, "charts", CHARTS * RELEASES_OF_EACH);
    let [cold, warm, baseline] = medians(
        ROUNDS,
        [&mut || audit(&workspace, &cache, true), &mut || audit(&workspace, &cache, false), &mut || serial(&workspace)],
    );
    let row = |(state, ours, ratio_limit): (&str, Sample, f64)| Row {
        work: format!("`audit`, {state}, {} HelmReleases", CHARTS * RELEASES_OF_EACH),
        ours,
        baseline: "helm",
        baseline_time: baseline.time,
        ratio_limit,
        mib_limit: Some(300),
    };
    [("cold", cold, 0.65), ("warm", warm, 0.05)].map(row).into()
}
