//! Checks substitution and rendering against what Flux's own libraries gave, as `fixtures/render` records it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use semver::Version;
use serde_json::{Value, json};

use super::desired::Renderer;
use super::kustomize::{Kustomize, Runner};
use super::source::Artifact;
use super::substitute::{Strictness, Variable, expand};
use crate::inventory::{Cluster, Install, ObjectKey, Sensitive, VariableSource, Variables};
use crate::repo::files::files_on_disk;
use crate::yaml::{Node, from_data_file};

#[test]
fn substitution_equals_that_of_flux() {
    let recorded: Value = serde_json::from_str(include_str!("../../fixtures/render/substitutions.json")).unwrap();
    let lookup = |name: &str| recorded["variables"][name].as_str().map_or(Variable::Unset, Variable::Set);
    let texts = recorded["texts"].as_object().unwrap();
    assert!(texts.len() > 500);
    for (text, results) in texts {
        let ours =
            [Strictness::Off, Strictness::AllForms].map(|mode| expand(text, mode, &lookup).ok().map(|it| it.text));
        assert_eq!(json!(ours), *results, "{text}");
    }
}

fn variable_sources(kustomization: &Node, case: &Value) -> Vec<VariableSource> {
    let source = |key: ObjectKey| {
        let mut held = case["cluster"].as_array().into_iter().flatten();
        let data: Option<&Value> = match key.kind.as_str() {
            "Kustomization" => Some(&case["spec"]["postBuild"]["substitute"]),
            _ => held.find(|object| object["metadata"]["name"] == key.name.as_str()).map(|object| &object["data"]),
        };
        let decode = |text: &str| match key.kind.as_str() {
            "Secret" => String::from_utf8(STANDARD.decode(text).unwrap()).unwrap(),
            _ => text.to_owned(),
        };
        let read = |data: &Value| {
            let entries = data.as_object().unwrap().iter();
            Variables::Read(
                entries.map(|(name, it)| (name.clone(), Sensitive::new(decode(it.as_str().unwrap())))).collect(),
            )
        };
        VariableSource { variables: data.map_or(Variables::Missing, read), key }
    };
    VariableSource::keys_for(kustomization).into_iter().map(source).collect()
}

fn render(case: &Value, root: &Path) -> Result<Vec<Value>> {
    for (name, text) in case["files"].as_object().unwrap() {
        fs::create_dir_all(root.join(name).parent().unwrap())?;
        fs::write(root.join(name), text.as_str().unwrap())?;
    }
    for (name, target) in case["links"].as_object().into_iter().flatten() {
        std::os::unix::fs::symlink(target.as_str().unwrap(), root.join(name))?;
    }
    let node = |value: Value| serde_json::from_value::<Node>(value).unwrap();
    let metadata: Value = json!({"name": "apps", "namespace": "flux-system"});
    let kustomization: Node = node(json!({"kind": "Kustomization", "metadata": metadata, "spec": case["spec"]}));
    let artifact = Artifact::new(files_on_disk(root)?.into(), &node(json!({"spec": {"ignore": case["ignore"]}})), &[])?;
    let runner = Runner::new(Kustomize::find(std::time::Duration::from_secs(60)).unwrap(), None, false);
    let cluster = Cluster { variable_sources: variable_sources(&kustomization, case), ..Cluster::default() };
    let mut install = Install::default();
    install.version = Some(Version::new(2, 9, 4));
    let renderer = Renderer::new(&runner, &cluster, &kustomization, &install);
    Ok(renderer.finish(&renderer.build(&artifact)?)?.into_iter().map(|(object, ..)| object).collect())
}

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

#[test]
#[ignore = "needs kustomize"]
fn rendering_equals_that_of_flux() {
    let cases: BTreeMap<String, Value> =
        from_data_file("cases", include_str!("../../fixtures/render/cases.yaml")).unwrap();
    let expected: Value = serde_json::from_str(include_str!("../../fixtures/render/expected.json")).unwrap();
    let sorted = |objects: &[Value]| {
        let mut objects: Vec<Value> = objects.iter().map(without_nulls).collect();
        objects.sort_by_key(|object| (object["kind"].to_string(), object["metadata"]["name"].to_string()));
        objects
    };
    for (name, case) in &cases {
        let rendered: Result<Vec<Value>> = render(case, tempfile::tempdir().unwrap().path());
        let expected: &Value = &expected["cases"].as_object().unwrap()[name];
        assert_eq!(
            rendered.as_deref().ok().map(sorted),
            expected.as_array().map(|it| sorted(it)),
            "{name}: {rendered:?}"
        );
    }
}
