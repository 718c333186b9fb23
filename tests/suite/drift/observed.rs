//! What a running helm-controller (v1.6.2) did where fluxaudit had said otherwise. The tests need no controller.

use serde_json::{Value, json};

use super::helm::Release;
use super::judge::summaries;
use super::lab::assert_says;
use super::manifests::{config_map, deployment, widget};

const VALUE_FROM: &str = "/spec/template/spec/containers/0/env/0";

#[test]
#[ignore = "needs etcd, kube-apiserver, helm and Go"]
fn an_edit_that_does_not_merge_fails_a_release_that_only_warns_of_drift() {
    let release = Release::install("seen-warn", vec![deployment(), config_map()], true, &[]);
    release.configure(json!({"driftDetection": {"mode": "warn"}}));
    let variable: Value = json!({"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    release.lab.set("k9s", VALUE_FROM, variable);
    let findings: Vec<Value> = release.lab.findings();
    assert_eq!(summaries(&findings), ["blocked app.env[name=\"A\"].valueFrom by k9s"]);
    assert_says(&findings[0], &["error", "drift detection fails"]);

    release.lab.kubectl("delete configmap settings");
    let findings: Vec<Value> = release.lab.findings();
    assert_eq!(summaries(&findings), ["blocked app.env[name=\"A\"].valueFrom by k9s, uncertain", "kept ."]);
    assert!(findings.iter().all(|finding| finding["severity"] == "warning"), "{findings:#?}");
    let missing: &Value = findings.iter().find(|finding| finding["rule"] == "object-missing").unwrap();
    assert_eq!(missing["drift"]["onUpgrade"], "restored");
}

#[test]
#[ignore = "needs etcd, kube-apiserver, helm and Go"]
fn drift_correction_restores_a_field_of_a_custom_resource_that_helm_patched() {
    let release = Release::install("seen-restore", vec![widget()], false, &[]);
    release.lab.kubectl("patch widget web --type=merge -p {\"spec\":{\"size\":null}}");
    release.configure(json!({"driftDetection": {"mode": "enabled"}}));
    assert_eq!(summaries(&release.lab.findings()), ["restored .spec.size, uncertain"]);
}
