//! What kustomize-controller does to each object between the build and the apply.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use semver::Version;
use serde_json::{Value, json};

use super::output::Documents;
use super::substitute::{Strictness, Variable, expand, required};
use super::variables::Values;
use crate::drift::{KUSTOMIZE_PREFIX, add_metadata, normalise};
use crate::inventory::{BuiltObject, Culprit, Failure, ObjectKey, Unset};
use crate::yaml::{Node, Path};

pub struct PostBuild<'p> {
    pub definition: &'p Node,
    pub values: &'p Values,
    pub strictness: Strictness,
    pub documents: &'p Documents,
}

#[derive(Default)]
pub struct Substituted {
    /// One for each object of the build. One that cannot be substituted stays as it is.
    pub objects: Vec<Arc<BuiltObject>>,
    /// For each object, the pieces that were made from a variable's value.
    pub inserted: Vec<Vec<String>>,
    pub unset: Vec<Unset>,
    pub unread_sources: BTreeSet<ObjectKey>,
    /// The first reason for which Flux refuses them all.
    pub failure: Option<Failure>,
}

fn opts_out(object: &Node) -> bool {
    let key: String = format!("{KUSTOMIZE_PREFIX}substitute");
    let maps = ["metadata.labels", "metadata.annotations"];
    maps.iter().any(|map| object.at(map).get(&key).and_then(Node::as_str) == Some("disabled"))
}

impl PostBuild<'_> {
    pub fn run(&self, built: &[Arc<BuiltObject>]) -> Substituted {
        let always: bool = self.definition.str_at("spec.postBuild.substituteStrategy") == Some("Always");
        let substitutes: bool = always || !self.values.is_empty();
        let mut done = Substituted::default();
        if let Some(name) = self.values.invalid_name().filter(|_| !built.is_empty()) {
            let cause: String = format!("`{name}` is not a valid variable name, so Flux refuses to substitute");
            done.fail(cause, Culprit::Field(Path::default().keys("spec.postBuild")));
        }
        for (index, object) in built.iter().enumerate() {
            if object.node.get("apiVersion").is_none() {
                let cause: String = format!("{} lacks an apiVersion", ObjectKey::of(&object.node));
                done.fail(cause, Culprit::Object { object: index, text: None });
            }
            let is_changed: bool = substitutes && (object.text.contains("${") || object.text.contains("$$"));
            let changed = (is_changed && !opts_out(&object.node)).then(|| self.substitute(index, object, &mut done));
            let (object, inserted) = changed.flatten().unwrap_or_else(|| (object.clone(), Vec::new()));
            done.objects.push(object);
            done.inserted.push(inserted);
        }
        done
    }

    fn substitute(
        &self,
        index: usize,
        object: &BuiltObject,
        done: &mut Substituted,
    ) -> Option<(Arc<BuiltObject>, Vec<String>)> {
        let unread: RefCell<Vec<&ObjectKey>> = RefCell::default();
        let lookup = |name: &str| {
            unread.borrow_mut().extend(self.values.sources_of(name));
            self.values.get(name)
        };
        let key = ObjectKey::of(&object.node);
        let expansion = match expand(&object.text, self.strictness, &lookup) {
            Ok(expansion) => expansion,
            Err(error) => {
                let text: Option<String> = error.offending(&object.text).map(str::to_owned);
                done.fail(format!("in {key}, {error}"), Culprit::Object { object: index, text });
                return None;
            }
        };
        done.unread_sources.extend(unread.into_inner().into_iter().cloned());
        let needed = required(&object.text, Strictness::AllForms).unwrap_or_default().into_iter();
        done.unset.extend(needed.filter(|needed| self.values.get(needed.name) == Variable::Unset).map(|needed| {
            Unset { object: index, name: needed.name.to_owned(), text: object.text[needed.range].to_owned() }
        }));
        let changed: Option<Arc<BuiltObject>> = self.documents.object(&expansion.text, object.strips_origin);
        let changed = changed.filter(|changed| changed.node.at("metadata").is_mapping());
        if changed.is_none() {
            // The parser's own message could quote a value.
            let cause: String = format!("{key} is no longer valid YAML once its variables are substituted");
            done.fail(cause, Culprit::Object { object: index, text: None });
        }
        Some((changed?, expansion.inserted))
    }
}

impl Substituted {
    fn fail(&mut self, cause: String, culprit: Culprit) {
        self.failure.get_or_insert(Failure { cause, culprit, doubt: None });
    }
}

/// The object as the Kustomization sends it to the API server. None for one that Flux drops.
pub fn as_applied(object: &Node, definition: &Node, release: &Version) -> Option<Value> {
    if ObjectKey::of(object).is("kustomize.config.k8s.io", "Kustomization") {
        return None;
    }
    let (mut object, own): (Value, ObjectKey) = (json!(object), ObjectKey::of(definition));
    let labels = [("name", own.name), ("namespace", own.namespace)];
    let labels = labels.map(|(key, value)| (format!("{KUSTOMIZE_PREFIX}{key}"), json!(value)));
    add_metadata(&mut object["metadata"], "labels", labels);
    normalise(&mut object, release);
    // An encrypted dotenv file keeps SOPS' own settings among its keys.
    if let Some(data) = object.get_mut("data").and_then(Value::as_object_mut).filter(|it| it.contains_key("sops_mac")) {
        data.retain(|key, _| !key.starts_with("sops_"));
    }
    let common: Value = json!(definition.at("spec.commonMetadata"));
    for map in ["labels", "annotations"] {
        add_metadata(&mut object["metadata"], map, common[map].as_object().cloned().unwrap_or_default());
    }
    Some(object)
}
