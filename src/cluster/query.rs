//! What is asked of a source, and the items of its answer.

use compact_str::CompactString;
use serde::Deserialize;

use super::fault::Fault;
use crate::inventory::{ApiKind, ObjectKey};
use crate::yaml::{Entry, Node};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Whole,
    Metadata,
    /// The Secrets of Helm revisions that are not superseded.
    HelmStorage,
    /// Whole, and only if it can be had through exactly that version.
    OldVersion,
}

#[derive(Clone, Copy)]
pub struct Query<'q> {
    pub kind: &'q ApiKind,
    pub version: &'q str,
    pub shape: Shape,
}

/// A listed object, of which only the identity has been parsed.
pub struct Item<'i> {
    pub key: ObjectKey,
    /// Its controller's group, kind and name, with the item's namespace.
    pub controller: Option<ObjectKey>,
    pub json: &'i str,
    api_version: &'i str,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Header {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: CompactString,
    namespace: CompactString,
    owner_references: Option<Vec<OwnerReference>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OwnerReference {
    api_version: CompactString,
    kind: CompactString,
    name: CompactString,
    controller: Option<bool>,
}

impl<'i> Item<'i> {
    pub fn new(kind: &ApiKind, api_version: &'i str, json: &'i str) -> Result<Self, Fault> {
        let Header { metadata } = serde_json::from_str(json).map_err(|error| Fault::of_json(&error))?;
        let controller = metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true));
        let controller = controller.map(|owner| {
            let (group, _) = crate::inventory::split_api_version(&owner.api_version);
            ObjectKey::new(group, &owner.kind, &metadata.namespace, &owner.name)
        });
        let key = ObjectKey::new(&kind.group, &kind.kind, &metadata.namespace, &metadata.name);
        Ok(Self { key, controller, json, api_version })
    }

    /// With the `apiVersion` and `kind` that list items often lack.
    pub fn parse(&self) -> Result<Node, Fault> {
        let mut object: Node = serde_json::from_str(self.json).map_err(|error| Fault::of_json(&error))?;
        object.edit_entries(|entries| {
            entries.retain(|entry| entry.key != "apiVersion" && entry.key != "kind");
            let identity = [("apiVersion", self.api_version), ("kind", &self.key.kind)];
            entries.splice(..0, identity.map(|(key, text)| Entry::new(key, Node::string(text))));
        });
        Ok(object)
    }
}

/// Turns an item into what is kept of it, if anything, so that no list is ever held whole.
pub trait Keep<T>: Fn(&Item<'_>) -> Result<Option<T>, Fault> + Sync {}

impl<T, F: Fn(&Item<'_>) -> Result<Option<T>, Fault> + Sync> Keep<T> for F {}

/// A built-in kind that every cluster serves at `v1`.
pub fn built_in(group: &str, kind: &str, namespaced: bool) -> ApiKind {
    let plural = format!("{}s", kind.to_lowercase()).into();
    ApiKind {
        group: group.into(),
        kind: kind.into(),
        plural,
        namespaced,
        served: vec!["v1".into()],
        ..ApiKind::default()
    }
}

pub fn crd_kind() -> ApiKind {
    built_in("apiextensions.k8s.io", "CustomResourceDefinition", false)
}
