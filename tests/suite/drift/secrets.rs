//! No secret value reaches a report or a snapshot, even when the field that holds it has drifted.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::helm::Release;
use super::judge::summaries;
use super::lab::{Lab, drift_findings};
use super::manifests::{APP, deployment, manifest_text, with};
use crate::support::FORMATS;

const MARKER: &str = "planted-marker-7f3a";

fn secret(namespace: &str, name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": namespace}, "stringData": {"token": value}})
}

fn assert_no_marker(lab: &Lab) {
    lab.run(&["snapshot", "--output", "snapshot.out"]);
    let mut outputs: Vec<String> = vec![lab.repository.read("snapshot.out")];
    for format in FORMATS {
        let arguments: [&str; 4] = ["audit", "--verbose", "--format", format];
        let offline = lab.repository.run(&[&arguments[..], &[".", "--snapshot", "snapshot.out"]].concat());
        for run in [lab.run(&arguments), lab.run(&[&arguments[..], &["."]].concat()), offline] {
            assert!(run.stdout.contains("foreign-manager"), "{run:?}");
            outputs.push(run.stdout + &run.stderr);
        }
    }
    for form in [MARKER.to_owned(), MARKER.to_uppercase(), STANDARD.encode(MARKER)] {
        outputs.iter().for_each(|output| assert!(!output.contains(&form), "{form} is in {output}"));
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn secrets_and_variables_stay_out_of_every_output() {
    let web: Value = with(deployment(), &format!("{APP}/args"), json!(["--a=${token}", "--b=${token^^}", "${inline}"]));
    let web: Value = with(web, &format!("{APP}/env/0/value"), json!("${token}"));
    let mut lab = Lab::new("variables", vec![web, secret("variables", "applied", "${token}")]);
    lab.server.apply("tests", &secret("variables", "settings", MARKER)).unwrap();
    let from: Value = json!([{"kind": "Secret", "name": "settings"}]);
    lab.spec = json!({"postBuild": {"substituteFrom": from, "substitute": {"inline": format!("inline-{MARKER}")}}});
    lab.repository.write("app/all.yaml", manifest_text(&lab.objects));
    lab.push_files();
    lab.run(&["snapshot", "--output", "snapshot.out"]);
    assert!(lab.findings().is_empty());
    assert!(drift_findings(&lab.repository.audit(&[".", "--snapshot", "snapshot.out"])).is_empty());

    lab.set("kubectl-edit", &format!("{APP}/args/-"), json!("more"));
    lab.kubectl("set env deploy/web A-");
    lab.kubectl(&format!(
        "patch secret applied -p {}",
        json!({"stringData": {"token": format!("{MARKER}-2"), "other": MARKER}})
    ));
    let expected: [&str; 4] = [
        "removed .data.other by kubectl-patch",
        "restored app.env, restart",
        "reverted .data.token by kubectl-patch, uncertain",
        "reverted app.args by kubectl-edit, restart",
    ];
    assert_eq!(summaries(&lab.findings()), expected);
    assert_no_marker(&lab);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, helm and Go"]
fn helm_values_stay_out_of_every_output() {
    let args: Value = json!(["{{ .Values.token }}", "{{ .Values.token | b64enc }}", "{{ .Values.token | upper }}"]);
    let objects: Vec<Value> =
        vec![with(deployment(), &format!("{APP}/args"), args), secret("values", "web", "{{ .Values.token }}")];
    let release = Release::install("values", objects, true, &[&format!("--set=token={MARKER}")]);
    release.configure(json!({"values": {"token": MARKER}}));
    release.lab.repository.write("empty.yaml", "a: 1");
    release.lab.set("kubectl-edit", &format!("{APP}/args/-"), json!("more"));
    assert_eq!(summaries(&release.lab.findings()), ["kept app.args by kubectl-edit"]);
    assert_no_marker(&release.lab);
}
