//! The data that stands in for Flux's and Kubernetes' libraries is what they give today.

use std::fs;

use serde_json::{Map, Value, json};

use super::harness::{Dice, Harness, assert_recorded, yaml};
use crate::support::{Workspace, project_path};

#[test]
#[ignore = "needs Go"]
fn the_table_of_built_in_types_is_current() {
    let mut table: Value = Harness::start().ask(&json!({"types": true}));
    table["version"] = json!(1);
    assert_recorded("rules/kubernetes-types.json", &table);
}

#[test]
#[ignore = "needs Go"]
fn the_recorded_substitutions_are_current() {
    let variables: Value = json!({"v": "a/b.c.a", "u": "éß X", "e": "", "n": "2"});
    let operators = "|:=|=|:-|:+|:?|-|:|:|^|^^|,|,,|^,|#|##|%|%%|/|//|/#|/%".split('|').collect::<Vec<&str>>();
    let pieces = r"a|.|*|?|/|/|\/|\\|:|1|-1|9|[a-c]|[^b]|[|$|$$|${n}|${x}|${x:=a}|}".split('|').collect::<Vec<&str>>();
    let mut dice = Dice(5);
    let mut text = || {
        let operator: &str = dice.pick(&operators);
        let is_case: bool = operator.starts_with(['^', ',']);
        let name: &str = dice.pick(&["v", "v", "v", if is_case { "u" } else { "v" }, "e", "x", "#v"]);
        let count: usize = if is_case || operator.is_empty() { dice.below(5) / 4 } else { dice.below(4) };
        let arguments: String = (0..count).map(|_| dice.pick(&pieces)).collect();
        format!("{}${{{name}{operator}{arguments}}}", dice.pick(&["", "", "", "", "", "$", "$$", "$v "]))
    };
    let texts: Vec<String> =
        (0..1500).map(|_| text()).chain(["${}", "${{ x }}", "${!v}", "${v"].map(Into::into)).collect();
    let mut harness = Harness::start();
    let results = texts.into_iter().map(|text| {
        let both = [false, true].map(|strict| json!({"text": text, "variables": variables, "strict": strict}));
        (text, harness.ask(&json!({"substitute": both})))
    });
    let texts: Map<String, Value> = results.collect();
    assert_recorded(
        "fixtures/render/substitutions.json",
        &json!({"version": 1, "variables": variables, "texts": texts}),
    );
}

#[test]
#[ignore = "needs Go"]
fn the_recorded_renderings_are_current() {
    let cases: Value = yaml(&fs::read_to_string(project_path("fixtures/render/cases.yaml")).unwrap());
    let mut harness = Harness::start();
    let mut render = |case: &Value| {
        let source = Workspace::new();
        case["files"].as_object().unwrap().iter().for_each(|(name, text)| source.write(name, text.as_str().unwrap()));
        for (name, target) in case["links"].as_object().into_iter().flatten() {
            std::os::unix::fs::symlink(target.as_str().unwrap(), source.path().join(name)).unwrap();
        }
        let mut cluster: Vec<Value> = case["cluster"].as_array().cloned().unwrap_or_default();
        for object in &mut cluster {
            (object["apiVersion"], object["metadata"]["namespace"]) = (json!("v1"), json!("flux-system"));
        }
        let kustomization: Value = json!({
            "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization",
            "metadata": {"name": "apps", "namespace": "flux-system"}, "spec": case.get("spec").unwrap_or(&json!({})),
        });
        let request = json!({"source": source.path(), "ignore": case["ignore"], "kustomization": kustomization, "cluster": cluster});
        let mut answer: Value = harness.ask(&json!({"render": request}));
        assert_eq!(answer["error"].is_string(), case["refused"] == true, "{answer}");
        answer["objects"].take()
    };
    // Null where Flux refuses.
    let rendered: Map<String, Value> =
        cases.as_object().unwrap().iter().map(|(name, it)| (name.clone(), render(it))).collect();
    assert_recorded("fixtures/render/expected.json", &json!({"version": 1, "cases": rendered}));
}
