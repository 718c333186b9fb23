//! Audits that build: one cluster's tree cold and warm, and a fleet on the same bases.

use std::fs;
use std::process::Command;

use crate::Options;
use crate::measure::{Row, Sample, medians, once};
use crate::support::Workspace;
use crate::support::server::program;

const APPS: usize = 79;
const ROUNDS: usize = 5;

pub fn kustomization(name: &str, path: &str, more: &str) -> String {
    format!(
        "---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {{name: {name}, namespace: flux-system}}\n\
         spec:\n  interval: 10m\n  path: {path}\n  prune: true\n  sourceRef: {{kind: GitRepository, name: flux-system}}\n{more}"
    )
}

/// Each application has a release, a source, a workload, generated settings, and an overlay that patches them.
pub fn generate(clusters: usize) -> Workspace {
    let workspace = Workspace::new();
    let mut syncs = String::new();
    for number in 0..APPS {
        let name: String = format!("app-{number}");
        let write = |file: &str, text: &str| workspace.write(format!("apps/{name}/{file}"), text);
        let values: String = (0..40).map(|key| format!("    setting{key}: value-{number}-{key}\n")).collect();
        write(
            "base/objects.yaml",
            &format!(
                "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: {name}}}\nspec:\n  interval: 5m\n  \
                 chartRef: {{kind: OCIRepository, name: {name}}}\n  values:\n    host: {name}.${{CLUSTER}}.example.com\n{values}---\n\
                 apiVersion: source.toolkit.fluxcd.io/v1\nkind: OCIRepository\nmetadata: {{name: {name}}}\n\
                 spec: {{interval: 1h, url: 'oci://registry.example.com/{name}'}}\n---\n\
                 apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}}}\n\
                 spec: {{template: {{spec: {{containers: [{{name: web, image: 'web:1'}}]}}}}}}\n"
            ),
        );
        write(
            "base/kustomization.yaml",
            "resources: [objects.yaml]\nconfigMapGenerator: [{name: settings, literals: [a=b]}]\n",
        );
        write(
            "prod/patch.yaml",
            &format!("{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{replicas: 3}}}}\n"),
        );
        write(
            "prod/kustomization.yaml",
            &format!("namespace: {name}\nresources: [../base]\npatches: [{{path: patch.yaml}}]\n"),
        );
        let variables = "  postBuild: {substituteFrom: [{kind: ConfigMap, name: site}]}\n";
        syncs += &kustomization(&name, &format!("./apps/{name}/prod"), variables);
    }
    workspace.write("syncs/all.yaml", syncs);
    workspace.write("syncs/kustomization.yaml", "resources: [all.yaml]\n");
    for cluster in 0..clusters {
        let write = |file: &str, text: &str| workspace.write(format!("clusters/{cluster}/{file}"), text);
        write("flux-system/gotk-sync.yaml", &kustomization("flux-system", &format!("./clusters/{cluster}"), ""));
        write(
            "site.yaml",
            &format!(
                "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: site, namespace: flux-system}}, data: {{CLUSTER: c{cluster}}}}}\n"
            ),
        );
        write("kustomization.yaml", "resources: [flux-system/gotk-sync.yaml, site.yaml, ../../syncs]\n");
    }
    workspace
}

pub fn audit(workspace: &Workspace, cache: &Workspace, is_cold: bool) -> Sample {
    if is_cold {
        _ = fs::remove_dir_all(cache.path().join("fluxaudit"));
    }
    let mut command = workspace.command(&["audit", "--format", "json", "--current", "2.9"]);
    once(command.env("XDG_CACHE_HOME", cache.path()))
}

/// kustomize on each distinct directory in turn.
fn serial(workspace: &Workspace, clusters: usize) -> Sample {
    let apps = (0..APPS).map(|number| format!("apps/app-{number}/prod"));
    let directories = apps.chain((0..clusters).map(|cluster| format!("clusters/{cluster}")));
    let samples =
        directories.map(|it| once(Command::new(program("kustomize")).arg("build").arg(workspace.path().join(it))));
    Sample { time: samples.map(|sample| sample.time).sum(), peak_mib: 0 }
}

/// A run that left its work out would be quick for the wrong reason.
pub fn assert_built(workspace: &Workspace, counts: &str, expected: usize) {
    assert_eq!(workspace.audit(&["--current", "2.9"]).json()["summary"][counts]["built"], expected);
}

pub fn run(_: &Options) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    for (clusters, cold_limit, warm_limit) in [(1, 0.65, 0.05), (100, 1.0, 0.25)] {
        let (workspace, cache) = (generate(clusters), Workspace::new());
        assert_built(&workspace, "builds", clusters * (APPS + 1));
        let [cold, warm, baseline] = medians(
            ROUNDS,
            [&mut || audit(&workspace, &cache, true), &mut || audit(&workspace, &cache, false), &mut || {
                serial(&workspace, clusters)
            }],
        );
        for (state, ours, ratio_limit) in [("cold", cold, cold_limit), ("warm", warm, warm_limit)] {
            let work: String = format!("`audit`, {state}, {clusters} x {} Kustomizations", APPS + 1);
            rows.push(Row {
                work,
                ours,
                baseline: "kustomize",
                baseline_time: baseline.time,
                ratio_limit,
                mib_limit: Some(300),
            });
        }
    }
    rows
}
