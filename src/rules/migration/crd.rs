//! The CRDs that a tree applies itself. With their patches, they are what its API server checks objects against.

use std::sync::Arc;

use compact_str::CompactString;
use kube_cel::{CompiledSchema, ErrorKind, Validator, apply_defaults, compile_schema};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use crate::catalog::Schemas;
use crate::inventory::BuiltObject;
use crate::rules::subject::Subject;
use crate::yaml::{Node, Path, is_unknown_text};

/// One version of one CRD.
pub struct Crd {
    pub schemas: Schemas,
    /// The id of the schema of `spec`.
    pub spec: CompactString,
    openapi: Value,
    rules: CompiledSchema,
}

pub struct Crds<'c>(FxHashMap<(usize, &'c str), Crd>);

fn key<'c>(subject: &Subject<'c>) -> Option<((usize, &'c str), &'c BuiltObject)> {
    let crd: &Arc<BuiltObject> = subject.built?.crd?;
    Some(((Arc::as_ptr(crd).addr(), subject.version), crd))
}

impl<'c> Crds<'c> {
    pub fn new(subjects: &[Subject<'c>]) -> Self {
        let wanted: FxHashMap<(usize, &'c str), &'c BuiltObject> = subjects.iter().filter_map(key).collect();
        Self(wanted.into_par_iter().filter_map(|(key, crd)| Some((key, Crd::new(&crd.node, key.1)?))).collect())
    }

    pub fn of(&self, subject: &Subject<'c>) -> Option<&Crd> {
        self.0.get(&key(subject)?.0)
    }
}

impl Crd {
    /// None unless it says which fields the version has.
    fn new(crd: &Node, version: &str) -> Option<Self> {
        let version: &Node = crd.at("spec.versions").items().iter().find(|it| it.str_at("name") == Some(version))?;
        let openapi: Value = json!(version.at("schema.openAPIV3Schema"));
        let spec: &Value = openapi.pointer("/properties/spec").filter(|spec| spec["properties"].is_object())?;
        let mut schemas = Schemas::default();
        Some(Self { spec: schemas.intern(spec), schemas, rules: compile_schema(&openapi), openapi })
    }

    /// The field and the message of each CEL rule that the object breaks, as far as its values are known.
    pub fn broken_rules(&self, object: &Node) -> Vec<(Path, String)> {
        let defaulted: Value = apply_defaults(&self.openapi, &without_nulls(object));
        let errors = Validator::new().validate_compiled(&self.rules, &defaulted, None).err();
        // A rule that cannot be evaluated here may well be by the API server.
        let errors = errors
            .into_iter()
            .flat_map(|errors| errors.into_vec())
            .filter(|it| it.kind == ErrorKind::ValidationFailure);
        let broken = errors.map(|error| (Path::from_dotted(&error.field_path), error.rule, error.message));
        let broken =
            broken.filter(|(path, rule, _)| !object.find(path).is_some_and(|node| rests_on_unknown(node, rule)));
        broken.map(|(path, _, message)| (path, message)).collect()
    }
}

/// To the API server, a field that is null is absent.
fn without_nulls(node: &Node) -> Value {
    let fields = node.entries().iter().filter(|entry| !entry.value.is_null());
    match (node.is_mapping(), node.is_sequence()) {
        (true, _) => fields.map(|entry| (entry.key.as_str(), without_nulls(&entry.value))).collect(),
        (_, true) => node.items().iter().map(without_nulls).collect(),
        _ => json!(node),
    }
}

fn rests_on_unknown(node: &Node, rule: &str) -> bool {
    let mut read = node.children().filter(|(step, _)| step.as_key().is_none_or(|key| rule.contains(key)));
    node.as_str().is_some_and(is_unknown_text) || read.any(|(_, child)| rests_on_unknown(child, rule))
}
