//! The Flux Operator against the Flux that it is told to install.

use super::manifests::*;

const LATEST: &str = "oci://ghcr.io/controlplaneio-fluxcd/flux-operator-manifests:latest";

fn operator(version: &str) -> String {
    let url = "url: oci://ghcr.io/controlplaneio-fluxcd/charts/flux-operator";
    let source = object("source/v1", "OCIRepository", "operator", &format!("interval: 1h\n{url}\nref: {{{version}}}"));
    let chart = "interval: 1h\nchartRef: {kind: OCIRepository, name: operator}";
    [source, object("helm/v2", "HelmRelease", "operator", chart)].join("---\n")
}

fn severities(operator: &str, instance: &str, arguments: &str) -> String {
    let findings = audit_one(&format!("{operator}---\n{instance}"), arguments).findings("operator-skew");
    findings.iter().map(|finding| finding["severity"].as_str().unwrap()).collect()
}

#[test]
fn an_operator_must_hold_the_flux_of_its_instance() {
    let pinned: &str = &LATEST.replace("latest", "v0.52.0");
    for (version, flux, artifact, arguments, expected) in [
        ("tag: 0.29.0", "2.7.x", "", "", "error"),
        ("tag: 0.30.0", "2.7.x", "", "", ""),
        ("tag: 0.30.0", "2.7.5", "", "", "error"),
        ("tag: 0.30.0", "2.7.5", LATEST, "", ""),
        ("tag: 0.29.0", "2.7.5", LATEST, "", "warning"),
        ("tag: 0.58.0", "2.10.x", LATEST, "", "error"),
        ("semver: '*'", "2.7.x", "", "", ""),
        ("tag: 0.52.0", "2.x", LATEST, "", "warning"),
        ("tag: 0.52.0", "2.x", pinned, "", ""),
        ("tag: 0.54.0", "2.x", LATEST, "", ""),
        ("tag: 0.35.0", "2.7.5", "", "--target 2.8.8", "warning"),
        ("tag: 0.50.0", "2.7.5", "", "--target 2.8.8", ""),
    ] {
        let instance = format!(
            "apiVersion: fluxcd.controlplane.io/v1\nkind: FluxInstance\nmetadata: {{name: flux}}\n\
             spec: {{distribution: {{version: {flux}, artifact: '{artifact}'}}}}\n"
        );
        assert_eq!(severities(&operator(version), &instance, arguments), expected, "{version} {flux} {artifact}");
    }
}

#[test]
fn the_instance_chart_floats_unless_its_values_say_otherwise() {
    let chart = |values: &str| {
        let spec = "interval: 1h\nchartRef: {kind: OCIRepository, name: flux-instance}";
        object(
            "helm/v2",
            "HelmRelease",
            "flux",
            &format!("{spec}\nvalues: {{instance: {{distribution: {{{values}}}}}}}"),
        )
    };
    assert_eq!(severities(&operator("tag: 0.52.0"), &chart(""), ""), "warning");
    assert_eq!(severities(&operator("tag: 0.52.0"), &chart("version: 2.8.x"), ""), "");
}
