//! What a build prints, as objects. Equal objects share their memory, however many builds hold them.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use crate::inventory::BuiltObject;
use crate::yaml::{self, Entry, Node};

pub const ORIGIN: &str = "config.kubernetes.io/origin";

pub type Output = Vec<Arc<BuiltObject>>;

/// An object's text, and whether its origin is to be stripped.
type Printed = (Arc<str>, bool);

#[derive(Default)]
pub struct Documents(Mutex<FxHashMap<Printed, Arc<BuiltObject>>>);

impl Documents {
    /// `strips_origin` takes away the annotation that was asked for only to find each object's file.
    pub fn read(&self, printed: &str, strips_origin: bool) -> Result<Output, String> {
        let starts = printed.match_indices("\n---\n").map(|(at, marker)| (at + 1, at + marker.len()));
        let mut texts: Vec<&str> = Vec::new();
        let rest: usize = starts.fold(0, |start, (end, next)| {
            texts.push(&printed[start..end]);
            next
        });
        texts.extend(Some(&printed[rest..]).filter(|text| !text.trim().is_empty()));
        let objects = texts.into_iter().map(|text| self.object(text, strips_origin));
        objects.collect::<Option<Output>>().ok_or_else(|| "what kustomize printed cannot be read".to_owned())
    }

    /// None unless the text is a mapping.
    pub fn object(&self, text: &str, strips_origin: bool) -> Option<Arc<BuiltObject>> {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key: Printed = (text.into(), strips_origin);
        if let Some(object) = known().get(&key) {
            return Some(object.clone());
        }
        let document = yaml::parse(text).into_iter().next().filter(|document| !document.templated)?;
        let mut node: Node = document.root.ok().filter(Node::is_mapping)?;
        yaml::read_old_booleans(&mut node);
        let origin: &str = node.at("metadata.annotations").get(ORIGIN).and_then(Node::as_str).unwrap_or_default();
        let origin: Node = yaml::parse(origin).pop().and_then(|document| document.root.ok()).unwrap_or_default();
        if strips_origin {
            strip_origin(&mut node);
        }
        let file = origin.str_at("path").or(origin.str_at("configuredIn")).filter(|_| origin.get("repo").is_none());
        let object = BuiltObject {
            text: key.0.clone(),
            node,
            file: file.map(str::to_owned),
            is_generated: origin.get("configuredBy").is_some(),
            strips_origin,
        };
        Some(known().entry(key).or_insert(Arc::new(object)).clone())
    }
}

pub fn strip_origin(object: &mut Node) {
    crate::inventory::visit(object, &["metadata"], &mut |metadata| {
        let is_left_empty = |annotations: &mut Vec<Entry>| {
            annotations.retain(|annotation| annotation.key != ORIGIN);
            annotations.is_empty()
        };
        metadata.edit_entries(|entries| {
            entries
                .retain_mut(|entry| entry.key != "annotations" || entry.value.edit_entries(is_left_empty) != Some(true))
        });
    });
}
