//! The JSON Schemas under docs/schemas describe what the program writes and reads.

use std::fs;

use serde_json::Value;

use super::old_source;
use crate::support::{Workspace, project_path, words};

/// Users' copies let new keys pass. Here a key that the schema lacks is a failure.
fn close(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.values_mut().for_each(close);
    if keywords.contains_key("properties") {
        keywords.insert("additionalProperties".to_owned(), false.into());
    }
}

fn schema(name: &str) -> Value {
    serde_json::from_str(&fs::read_to_string(project_path("docs/schemas").join(name)).unwrap()).unwrap()
}

#[test]
#[ignore = "needs kustomize and helm"]
fn the_report_of_every_rules_fixture_is_valid() {
    let mut schema = schema("report.json");
    close(&mut schema);
    let validator = jsonschema::validator_for(&schema).unwrap();
    for rule in fs::read_dir(project_path("fixtures/rules")).unwrap() {
        let fixture = format!("rules/{}/flagged", rule.unwrap().file_name().display());
        let workspace = Workspace::from_fixture(&fixture);
        let mut report = workspace.audit(&words(&workspace.read("args"))).json();
        validator.validate(&report).unwrap_or_else(|error| panic!("{fixture}: {error}"));
        report["findings"][0]["severity"] = "fatal".into();
        assert!(!validator.is_valid(&report));
    }
}

#[test]
fn the_documented_config_uses_every_key_and_is_valid_for_schema_and_program() {
    let page = fs::read_to_string(project_path("docs/configuration.md")).unwrap();
    let mut blocks = page.split("```yaml\n").skip(1).map(|block| block.split("```").next().unwrap());
    let text = blocks.next().unwrap();
    let (config, schema): (Value, Value) = (serde_yaml::from_str(text).unwrap(), schema("config.json"));
    jsonschema::validate(&schema, &config).unwrap();
    assert!(config.as_object().unwrap().keys().eq(schema["properties"].as_object().unwrap().keys()));
    let workspace = Workspace::with(&[
        (".fluxaudit.yaml", text),
        ("policy/flux/own.yaml", blocks.last().unwrap()),
        ("source.yaml", &old_source("one")),
    ]);
    let run = workspace.audit(&["--write-baseline"]);
    assert_eq!(run.code, 0, "{run:?}");
}
