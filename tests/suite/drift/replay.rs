//! Replays reconciles that were recorded from a real server and Flux's library. Needs no server, Go or kustomize.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::harness::{recorded, yaml};
use super::judge::{disagreements, summaries};
use super::lab::{assert_says, controllers};
use super::manifests::{SSA, kustomization, manifest_text, set, with};
use crate::support::{Run, Workspace, project_path};

/// Each recorded directory holds one file, of which a build changes nothing.
const STAND_IN: &str = "#!/bin/sh\nfor directory; do :; done\nexec /bin/cat \"$directory/objects.yaml\"\n";

fn recording(name: &str) -> Value {
    recorded(&format!("fixtures/drift/recorded/{name}.json"))
}

/// A dump of the recorded cluster, the recorded manifests, and `files`.
fn lay_out(recording: &Value, files: &[(&str, &str)]) -> Workspace {
    let workspace = Workspace::with(files);
    workspace.write("bin/kustomize", STAND_IN);
    fs::set_permissions(workspace.path().join("bin/kustomize"), fs::Permissions::from_mode(0o755)).unwrap();
    let overrides: Vec<&str> = recording["overrides"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
    let mut dump: Vec<Value> = controllers(&overrides);
    for case in recording["cases"].as_object().unwrap().values() {
        let (git, cluster) = (case["git"].as_array().unwrap(), case["cluster"].as_array().unwrap());
        workspace
            .write(format!("source/{}/objects.yaml", cluster[0]["spec"]["path"].as_str().unwrap()), manifest_text(git));
        // A dump shows that an object is missing only if it has others of the kind.
        dump.extend(git.iter().map(|object| with(object.clone(), "/metadata/name", json!("another"))));
        dump.extend(cluster.iter().cloned());
    }
    dump.iter_mut().for_each(|object| object["metadata"]["uid"] = json!("0"));
    workspace.write("dump.json", json!({"items": dump}).to_string());
    workspace
}

fn run(workspace: &Workspace, arguments: &[&str]) -> Run {
    let inputs: [&str; 4] = ["--snapshot", "dump.json", "--source", "flux-system/fleet=source"];
    workspace.command(&[arguments, &inputs].concat()).env("PATH", workspace.path().join("bin")).output().unwrap().into()
}

fn audit(recording: &Value, files: &[(&str, &str)], arguments: &[&str]) -> Run {
    run(&lay_out(recording, files), &[&["audit", "--format", "json"], arguments].concat())
}

fn drift_of(run: &Run) -> Vec<Value> {
    run.all_findings().into_iter().filter(|finding| finding["drift"].is_object()).collect()
}

#[test]
fn every_recorded_reconcile_is_predicted() {
    let mut cases: usize = 0;
    for file in fs::read_dir(project_path("fixtures/drift/recorded")).unwrap() {
        let recording: Value = recording(file.unwrap().path().file_stem().unwrap().to_str().unwrap());
        let findings: Vec<Value> = drift_of(&audit(&recording, &[], &[]));
        for (name, case) in recording["cases"].as_object().unwrap() {
            let metadata: &Value = &case["cluster"][0]["metadata"];
            let owner: String =
                format!("Kustomization {}/{}", metadata["namespace"], metadata["name"]).replace('"', "");
            let own: Vec<Value> = findings.iter().filter(|it| it["drift"]["appliedBy"] == owner).cloned().collect();
            assert_eq!(disagreements(&own, &case["observed"]), Vec::<String>::new(), "{name}");
            assert_eq!(json!(summaries(&own)), case["predicted"], "{name}");
            cases += 1;
        }
    }
    assert!(cases > 140, "{cases}");
}

fn on_release(recording: &Value, release: &str) -> Vec<Value> {
    drift_of(&audit(recording, &[], &["--current", release]))
}

fn outcome_on(recording: &Value, release: &str) -> String {
    let findings: Vec<Value> = on_release(recording, release);
    findings.first().map_or("nothing", |finding| finding["drift"]["outcome"].as_str().unwrap()).to_owned()
}

#[test]
fn each_behaviour_starts_with_its_release() {
    let mut if_not_present: Value = recording("t01-1");
    set(&mut if_not_present["cases"]["t01"]["git"][0], SSA, json!("IfNotPresent"));
    for (recording, before, since) in [
        (recording("t02-1"), ("0.25", "kept"), ("0.26", "removed")),
        (recording("t04-1"), ("2.0", "removed"), ("2.1", "kept")),
        (recording("t08-1"), ("2.1", "nothing"), ("2.2", "removed")),
        (recording("t15-1"), ("2.8", "reverted"), ("2.9", "kept")),
        (if_not_present, ("2.0", "restored"), ("2.1", "kept")),
    ] {
        for (release, outcome) in [before, since] {
            assert_eq!(outcome_on(&recording, release), outcome, "{release}: {}", recording["cases"]);
        }
    }
}

#[test]
fn a_remedy_is_offered_only_where_the_release_has_it() {
    let fight: Value = recording("t34-1");
    let yaml_on = |release: &str| on_release(&fight, release)[0]["fix"]["yaml"].as_str().unwrap_or_default().to_owned();
    assert!(yaml_on("2.9").contains("ignore:"));
    assert!(yaml_on("2.8").contains("IfNotPresent"));
    assert_eq!(yaml_on("2.0"), "");
}

#[test]
fn the_config_adds_known_managers() {
    let config: &str = "managers:\n  - {name: node-*, role: controller, benign: ['*.env[name=\"B\"]']}\n";
    let findings: Vec<Value> = drift_of(&audit(&recording("t12-2"), &[(".fluxaudit.yaml", config)], &[]));
    assert_eq!(summaries(&findings), ["kept app.resources.limits.cpu by k9s"]);
}

#[test]
fn a_failing_kustomization_defers_its_drift() {
    let mut recording: Value = recording("t01-1");
    let ready: Value = json!([{"type": "Ready", "status": "False", "reason": "DependencyNotReady"}]);
    recording["cases"]["t01"]["cluster"][0]["status"]["conditions"] = ready;
    let findings: Vec<Value> = drift_of(&audit(&recording, &[], &[]));
    assert_eq!(summaries(&findings), ["kept app.image by kubectl-set, uncertain"]);
    assert_says(&findings[0], &["DependencyNotReady"]);
}

#[test]
fn a_spec_that_flux_has_not_seen_yet_makes_no_field_missing() {
    let mut recording: Value = recording("t17-1");
    recording["cases"]["t17"]["cluster"][0]["metadata"]["generation"] = json!(2);
    assert_eq!(drift_of(&audit(&recording, &[], &[])), Vec::<Value>::new());
}

#[test]
fn an_unsafe_fix_adds_the_ignore_rule_to_the_kustomization() {
    let manifest: String = manifest_text(&[kustomization("t34", "app", "./app", &json!({}))]);
    let workspace: Workspace = lay_out(&recording("t34-1"), &[("flux/app.yaml", &manifest)]);
    let fixed: Run = run(&workspace, &["fix", "--unsafe", "flux"]);
    let rule: Value = json!({"paths": ["/spec/containers"], "target": {"kind": "Widget", "name": "web"}});
    assert_eq!(yaml(&workspace.read("flux/app.yaml"))["spec"]["ignore"], json!([rule]), "{fixed:?}");
}
