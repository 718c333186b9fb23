//! `fluxaudit build` beside Flux's own kustomize library, object for object.

use std::fs;

use serde::Deserialize;
use serde_json::{Value, json};

use super::harness::{Harness, yaml};
use crate::git::manifests::{FLUX_2_6, bootstrap, helm_release, kustomization};
use crate::support::{Run, Workspace, project_path};

/// To the API server, a field that is null is absent.
fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(map) => {
            map.iter().filter(|it| !it.1.is_null()).map(|(key, it)| (key, without_nulls(it))).collect()
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        _ => value.clone(),
    }
}

fn sorted(objects: &[Value]) -> Vec<Value> {
    let mut objects: Vec<Value> = objects.iter().map(without_nulls).collect();
    objects.sort_by_key(Value::to_string);
    objects
}

fn printed(run: &Run) -> Vec<Value> {
    let documents =
        serde_yaml::Deserializer::from_str(&run.stdout).map(|document| Value::deserialize(document).unwrap());
    sorted(&documents.filter(|object| !object.is_null()).collect::<Vec<Value>>())
}

#[test]
#[ignore = "needs Go and kustomize"]
fn a_whole_tree_is_what_flux_would_build() {
    let child = "targetNamespace: web\nnamePrefix: ${SITE}-\ncomponents: [../extra]\nimages: [{name: web, newTag: '2'}]\n\
                 commonMetadata: {labels: {team: web}}\n\
                 postBuild: {substitute: {SITE: '${SITE}'}, substituteFrom: [{kind: ConfigMap, name: site}]}";
    let inner = json!([{"target": {"kind": "HelmRelease"}, "patch": r#"[{"op": "add", "path": "/spec/timeout", "value": "$${WAIT}"}]"#}]);
    let adding = json!([{"op": "add", "path": "/spec/patches", "value": inner}]).to_string();
    let parent: String = format!(
        "postBuild: {{substitute: {{SITE: east}}}}\npatches: {}",
        json!([{"target": {"name": "web"}, "patch": adding}])
    );
    let workspace = Workspace::with(&[
        ("clusters/prod/apps.yaml", &kustomization("v1", "apps", "./apps", &parent)),
        (
            "clusters/prod/site.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: site, namespace: flux-system}, data: {WAIT: 9m, PORT: '80', ON: 'yes'}}",
        ),
        ("apps/web.yaml", &kustomization("v1", "web", "./web", child)),
        (
            "web/shop.yaml",
            &helm_release(
                "v2",
                "shop",
                "values: {port: '${PORT}', flag: '${ON}', word: 'off', site: '${SITE^^}', shell: '$${HOME}'}",
            ),
        ),
        (
            "web/deep/pod.yaml",
            "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: web, image: 'web:1'}]}}",
        ),
        (
            "extra/kustomization.yaml",
            "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, configMapGenerator: [{name: extra, literals: ['a=${SITE}']}]}",
        ),
    ]);
    bootstrap(&workspace, "prod", "2.6.4", &FLUX_2_6);

    let mut harness = Harness::start();
    let mut due: Vec<Value> = vec![yaml(&workspace.read("clusters/prod/flux-system/gotk-sync.yaml"))];
    let (mut applied, mut count): (Vec<Value>, usize) = (Vec::new(), 0);
    while let Some(kustomization) = due.pop() {
        let cluster: Vec<&Value> = applied.iter().filter(|object| object["kind"] == "ConfigMap").collect();
        let answer = harness
            .ask(&json!({"render": {"source": workspace.path(), "kustomization": kustomization, "cluster": cluster}}));
        let objects: &Vec<Value> = answer["objects"].as_array().unwrap_or_else(|| panic!("{answer}"));
        due.extend(
            objects
                .iter()
                .filter(|it| it["kind"] == "Kustomization" && it["metadata"]["name"] != "flux-system")
                .cloned(),
        );
        applied.extend(objects.iter().cloned());
        count += 1;
    }
    assert_eq!((count, applied.len()), (3, 10));
    assert_eq!(printed(&workspace.run(&["build", "--current", "2.9.4"])), sorted(&applied));
}

/// `libraries` holds the recording to what Flux gives today.
#[test]
#[ignore = "needs kustomize"]
fn each_recorded_rendering_is_what_build_prints() {
    let cases: Value = yaml(&fs::read_to_string(project_path("fixtures/render/cases.yaml")).unwrap());
    let expected: Value = super::harness::recorded("fixtures/render/expected.json");
    for (name, case) in cases.as_object().unwrap() {
        let (source, workspace) = (Workspace::new(), Workspace::new());
        case["files"].as_object().unwrap().iter().for_each(|(name, text)| source.write(name, text.as_str().unwrap()));
        for (name, target) in case["links"].as_object().into_iter().flatten() {
            std::os::unix::fs::symlink(target.as_str().unwrap(), source.path().join(name)).unwrap();
        }
        let object = |api: &str, kind: &str, name: &str, spec: Value| json!({"apiVersion": api, "kind": kind, "metadata": {"name": name, "namespace": "flux-system"}, "spec": spec});
        let mut spec: Value = case.get("spec").cloned().unwrap_or(json!({}));
        spec["sourceRef"] = json!({"kind": "GitRepository", "name": "case"});
        let mut objects: Vec<Value> = case["cluster"].as_array().cloned().unwrap_or_default();
        objects.iter_mut().for_each(|held| held["apiVersion"] = json!("v1"));
        // Git cannot tell that an optional source is absent, so the user says that it is empty.
        let optional =
            spec["postBuild"]["substituteFrom"].as_array().into_iter().flatten().filter(|it| it["optional"] == true);
        let empty = optional.map(|it| json!({"kind": it["kind"], "metadata": {"name": it["name"]}}));
        let spare: Value = json!({"kind": "Secret", "metadata": {"name": "spare"}});
        let given = Workspace::with(&[(
            "vars.json",
            &json!({"kind": "List", "items": Vec::from_iter(empty.chain([spare]))}).to_string(),
        )]);
        let vars: String = format!("--vars={}", given.path().join("vars.json").display());
        objects.push(object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "apps", spec));
        objects.push(object("source.toolkit.fluxcd.io/v1", "GitRepository", "case", json!({"ignore": case["ignore"]})));
        workspace.write("all.yaml", objects.iter().map(|object| format!("---\n{object}\n")).collect::<String>());

        let named: String = format!("flux-system/case={}", source.path().display());
        let run = workspace.run(&["build", "--current", "2.9.4", "--kustomization", "apps", "--source", &named, &vars]);
        match expected["cases"][name].as_array() {
            Some(objects) => assert_eq!(printed(&run), sorted(objects), "{name}: {}", run.stderr),
            // What fails by a missing source or by strict mode is for `audit` to judge, and has a note or a finding.
            None => {
                let audit = workspace.audit(&["--current", "2.9.4", "--source", &named, &vars]);
                let is_told: bool =
                    run.stderr.contains("not in Git") || !audit.findings("undefined-variable").is_empty();
                assert!(run.code == 1 || is_told, "{name}: {run:?}");
            }
        }
    }
}
