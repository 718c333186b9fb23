//! The objects of a tree that its Kustomizations refer to: sources, and the holders of variables.

use std::sync::{Arc, Mutex, PoisonError};

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use crate::inventory::SOURCE_GROUP;
use crate::inventory::{BuiltObject, ObjectKey};
use crate::yaml::{Node, is_unknown_text};

type Objects = FxHashMap<(CompactString, CompactString), Vec<(CompactString, Arc<BuiltObject>)>>;

/// A Kustomization may need what one further down applies, so a tree is followed again until no answer changes.
#[derive(Default)]
pub struct Known {
    /// By kind and name, each with its namespace.
    objects: Objects,
    earlier: Objects,
    answers: Mutex<Vec<(ObjectKey, Option<Arc<BuiltObject>>)>>,
}

/// The kind and the names of what the object is, or makes.
fn provided(object: &Node) -> (&str, Vec<&str>) {
    let name: &str = object.str_at("metadata.name").unwrap_or_default();
    let group: &str = object.str_at("apiVersion").unwrap_or_default().split('/').next().unwrap_or_default();
    match (group, object.str_at("kind").unwrap_or_default()) {
        ("v1", kind @ ("ConfigMap" | "Secret")) | (SOURCE_GROUP, kind) => (kind, vec![name]),
        ("bitnami.com", "SealedSecret") => ("Secret", vec![name]),
        ("source.extensions.fluxcd.io", "ArtifactGenerator") => {
            let artifacts = object.at("spec.artifacts").items().iter();
            ("ExternalArtifact", artifacts.filter_map(|artifact| artifact.str_at("name")).collect())
        }
        _ => ("", Vec::new()),
    }
}

/// Where a namespace is missing or unknown, the name alone decides.
fn find(objects: &Objects, key: &ObjectKey) -> Option<Arc<BuiltObject>> {
    let namesakes = objects.get(&(key.kind.clone(), key.name.clone()))?;
    let is_open = |namespace: &str| namespace.is_empty() || is_unknown_text(namespace);
    let exact = namesakes.iter().find(|(namespace, _)| *namespace == key.namespace);
    let loose = || namesakes.iter().find(|(namespace, _)| is_open(namespace) || is_open(&key.namespace));
    exact.or_else(loose).map(|(_, object)| object.clone())
}

impl Known {
    pub fn add(&mut self, object: &Arc<BuiltObject>) {
        let (kind, names) = provided(&object.node);
        let namespace: &str = object.node.str_at("metadata.namespace").unwrap_or_default();
        for name in names {
            let namesakes = self.objects.entry((kind.into(), name.into())).or_default();
            namesakes.retain(|(own, _)| own != namespace);
            namesakes.push((namespace.into(), object.clone()));
        }
    }

    pub fn get(&self, key: &ObjectKey) -> Option<Arc<BuiltObject>> {
        let answer: Option<Arc<BuiltObject>> = find(&self.earlier, key).or_else(|| find(&self.objects, key));
        self.answers.lock().unwrap_or_else(PoisonError::into_inner).push((key.clone(), answer.clone()));
        answer
    }

    /// The objects with which to follow the tree again. None if that would change nothing.
    pub fn for_next_pass(self) -> Option<Self> {
        let answers = self.answers.into_inner().unwrap_or_else(PoisonError::into_inner);
        let address = |object: Option<Arc<BuiltObject>>| object.map(|object| Arc::as_ptr(&object));
        let is_settled: bool = answers.into_iter().all(|(key, it)| address(it) == address(find(&self.objects, &key)));
        (!is_settled).then(|| Self { earlier: self.objects, ..Self::default() })
    }
}
