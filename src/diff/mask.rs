//! Keeps secret values out of a diff. Objects are compared as they are, and shown through this.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::document::FieldChange;
use super::side::{Deployer, ManifestSource, Side};
use crate::drift::{Difference, FieldPath, Segment};
use crate::inventory::{Concealer, ObjectKey, Sensitive, WITHHELD};
use crate::yaml::{Node, Unknown};

pub struct Mask {
    concealer: Concealer,
    /// The names of the ConfigMaps that hold Helm values.
    values_holders: BTreeSet<String>,
}

pub fn concealed(concealer: &Concealer, object: &Value) -> Value {
    let mut node: Node = serde_json::from_value(object.clone()).unwrap_or_default();
    concealer.conceal(&mut node);
    json!(node)
}

fn texts(node: &Node, found: &mut Vec<String>) {
    found.extend(node.as_str().map(str::to_owned));
    node.children().for_each(|(_, child)| texts(child, found));
}

impl Mask {
    /// `given` knows the values that the files do not hold.
    pub fn new(given: &Concealer, sides: &[Side<'_>]) -> Self {
        let deployers = || sides.iter().flat_map(|side| &side.deployers);
        let named = |list: &'static str, kind: &'static str| {
            let references = deployers().flat_map(move |deployer| deployer.definition.at(list).items());
            references.filter(move |it| it.str_at("kind") == Some(kind)).filter_map(|it| it.str_at("name"))
        };
        let secrets: BTreeSet<&str> =
            named("spec.postBuild.substituteFrom", "Secret").chain(named("spec.valuesFrom", "Secret")).collect();
        let mut values: Vec<String> = Vec::new();
        for (key, written) in deployers().flat_map(|deployer| &deployer.objects) {
            let ManifestSource::Built(secret, _) = written else { continue };
            if key.is("", "Secret") && secrets.contains(&*key.name) {
                texts(secret.node.at("stringData"), &mut values);
                let encoded = secret.node.at("data").entries().iter().filter_map(|entry| entry.value.as_str());
                values.extend(encoded.filter_map(|text| String::from_utf8(STANDARD.decode(text).ok()?).ok()));
            }
        }
        values.retain(|value| !Unknown::outlasts_build(value));
        Self {
            concealer: given.with_values("secret", values.iter().map(|value| (value.as_str(), true))),
            values_holders: named("spec.valuesFrom", "ConfigMap").map(str::to_owned).collect(),
        }
    }

    /// For the objects of these deployers, which also hold the values of those that are HelmReleases.
    pub fn within(&self, deployers: &[&Deployer<'_>]) -> Self {
        let mut values: Vec<String> = Vec::new();
        deployers.iter().for_each(|deployer| texts(deployer.definition.at("spec.values"), &mut values));
        let merged = deployers.iter().filter_map(|deployer| deployer.rendering).flat_map(|it| &it.values);
        values.extend(merged.filter_map(Sensitive::reveal).map(str::to_owned));
        values.retain(|value| !Unknown::outlasts_build(value));
        let concealer = self.concealer.with_values("helm-value", values.iter().map(|value| (value.as_str(), false)));
        Self { concealer, values_holders: self.values_holders.clone() }
    }

    pub fn text(&self, text: &str) -> String {
        Unknown::as_variables(&self.concealer.conceal_text(text))
    }

    fn object(&self, key: &ObjectKey, object: &Value) -> Value {
        let mut shown: Value = concealed(&self.concealer, object);
        let holds_values: bool = key.is("", "ConfigMap") && self.values_holders.contains(&*key.name);
        if let Some(data) = shown.get_mut("data").and_then(Value::as_object_mut).filter(|_| holds_values) {
            data.values_mut().for_each(|value| *value = json!(WITHHELD));
        }
        shown
    }

    /// The `differences` between two versions of an object, as they may be shown.
    pub fn fields(&self, key: &ObjectKey, objects: [&Value; 2], differences: &[Difference]) -> Vec<FieldChange> {
        if differences.is_empty() {
            return Vec::new();
        }
        let shown: [Value; 2] = objects.map(|object| self.object(key, object));
        let mut fields: Vec<FieldChange> = Vec::new();
        for Difference { field, pointers, is_reordering } in differences {
            let values = [0, 1].map(|side| pointers[side].as_ref().map(|pointer| shown[side].pointer(pointer)));
            // A CRD's schema is withheld as a whole, and the names in a list of Helm values are values too.
            let is_secret = |segment: &Segment| match segment {
                Segment::Item(_) => field.is_under(&["spec", "values"]),
                Segment::Key(name) => name == "openAPIV3Schema" && values.contains(&Some(None)),
            };
            let path = FieldPath(field.0.iter().take_while(|segment| !is_secret(segment)).cloned().collect());
            let [before, after] = values.map(|value| match value {
                _ if path != *field => Some(json!(WITHHELD)),
                Some(Some(Value::Array(items))) if *is_reordering => Some(items.iter().map(name_of).collect()),
                value => value.map(|value| value.map_or_else(|| json!(WITHHELD), readable)),
            });
            if fields.last().is_none_or(|last| last.path != path) {
                fields.push(FieldChange {
                    field: self.text(&path.to_string()),
                    path,
                    before,
                    after,
                    lost_edit_by: None,
                });
            }
        }
        fields
    }
}

fn name_of(item: &Value) -> Value {
    readable(item.get("name").unwrap_or(item))
}

fn readable(value: &Value) -> Value {
    match value {
        Value::String(text) if Unknown::Encrypted.is_in(text) => json!(WITHHELD),
        Value::String(text) => json!(Unknown::as_variables(text)),
        Value::Array(items) => items.iter().map(readable).collect(),
        Value::Object(map) => map.iter().map(|(key, value)| (Unknown::as_variables(key), readable(value))).collect(),
        _ => value.clone(),
    }
}
