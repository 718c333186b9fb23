//! Small valid manifests, and short ways to look at a run.

use serde_json::Value;

pub use crate::support::words;
use crate::support::{Run, Workspace};

/// `api` is short, as in `helm/v2`. `spec` is not indented.
pub fn object(api: &str, kind: &str, name: &str, spec: &str) -> String {
    let spec: String = spec.lines().map(|line| format!("  {line}\n")).collect();
    format!(
        "apiVersion: {}\nkind: {kind}\nmetadata:\n  name: {name}\n  namespace: flux-system\nspec:\n{spec}",
        api.replace('/', ".toolkit.fluxcd.io/")
    )
}

pub fn kustomization(version: &str, name: &str, path: &str, more: &str) -> String {
    let spec = format!(
        "interval: 10m\npath: {path}\nprune: true\nsourceRef:\n  kind: GitRepository\n  name: flux-system\n{more}"
    );
    object(&format!("kustomize/{version}"), "Kustomization", name, &spec)
}

/// `more` continues inside `chart.spec` if it is indented by four.
pub fn helm_release(version: &str, name: &str, more: &str) -> String {
    let spec = format!(
        "interval: 10m\nchart:\n  spec:\n    chart: web\n    sourceRef:\n      kind: HelmRepository\n      name: charts\n{more}"
    );
    object(&format!("helm/{version}"), "HelmRelease", name, &spec)
}

pub fn kustomization_file(body: &str) -> String {
    format!("apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n{body}")
}

/// A JSON patch. `value` is JSON.
pub fn adding(path: &str, value: &str) -> String {
    format!(r#"[{{"op": "add", "path": "{path}", "value": {value}}}]"#)
}

/// Deployments of the controllers, each given as the start of its name and its image's tag.
pub fn controllers(registry: &str, images: &[(&str, &str)]) -> String {
    let deployment = |(name, tag): &(&str, &str)| {
        let container = format!("{{name: manager, image: \"{registry}/{name}-controller{tag}\"}}");
        format!(
            "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: {name}-controller, namespace: flux-system}}\nspec: {{template: {{spec: {{containers: [{container}]}}}}}}\n"
        )
    };
    images.iter().map(deployment).collect()
}

pub const FLUX_2_2: [(&str, &str); 3] = [("source", ":v1.2.4"), ("kustomize", ":v1.2.2"), ("helm", ":v0.37.4")];
pub const FLUX_2_6: [(&str, &str); 3] = [("source", ":v1.6.2"), ("kustomize", ":v1.6.1"), ("helm", ":v1.3.0")];

/// What `flux bootstrap` commits for a cluster.
pub fn bootstrap(workspace: &Workspace, cluster: &str, version: &str, images: &[(&str, &str)]) {
    let directory = format!("clusters/{cluster}/flux-system");
    workspace.write(
        format!("{directory}/gotk-components.yaml"),
        format!("# Flux Version: v{version}\n{}", controllers("ghcr.io/fluxcd", images)),
    );
    workspace.write(
        format!("{directory}/gotk-sync.yaml"),
        kustomization("v1", "flux-system", &format!("./clusters/{cluster}"), ""),
    );
    workspace.write(
        format!("{directory}/kustomization.yaml"),
        kustomization_file("resources: [gotk-components.yaml, gotk-sync.yaml]\n"),
    );
}

pub fn audit_one(manifest: &str, arguments: &str) -> Run {
    Workspace::with(&[("a.yaml", manifest)]).audit(&words(arguments))
}

/// Each finding as `severity rule file:line`.
pub fn brief(run: &Run) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let line = |finding: &Value| {
        format!(
            "{} {} {}:{}",
            text(&finding["severity"]),
            text(&finding["rule"]),
            text(&finding["file"]),
            finding["line"]
        )
    };
    run.all_findings().iter().map(line).collect()
}

/// The one finding of a rule.
#[track_caller]
pub fn only(run: &Run, rule: &str) -> Value {
    let mut findings = run.findings(rule);
    assert_eq!(findings.len(), 1, "{}", run.stdout);
    findings.remove(0)
}

#[track_caller]
pub fn assert_says(value: &Value, text: &str) {
    assert!(value.to_string().contains(text), "no {text:?} in {value:#}");
}
