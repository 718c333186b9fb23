//! Kustomize's patches and selectors: what they select, and what they write.

use super::{Api, ManifestId};
use crate::inventory::selector::{is_selected, selector_matches};
use crate::inventory::{Place, split_api_version};
use crate::yaml::{Node, Step};

/// The objects that a patch or selector names, whatever their version.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    pub objects: Vec<ManifestId>,
    /// What else it may reach that is not among the scanned files.
    pub outside: Option<String>,
    /// The objects come through a chart, whose installed version may be another than the scanned one.
    pub through_chart: bool,
}

#[derive(Debug)]
pub struct Patch<'a> {
    /// The item of a patch list.
    pub place: Place<'a>,
    pub target: Option<&'a Node>,
    /// Its documents, inline or in the file that it names: mappings, or lists of JSON operations.
    pub bodies: Vec<Place<'a>>,
    pub reach: Reach,
}

/// What a patch does to one field.
pub enum Effect<'a> {
    Sets(Place<'a>),
    Clears,
}

impl<'a> Effect<'a> {
    pub fn value(self) -> Option<Place<'a>> {
        match self {
            Effect::Sets(value) => Some(value),
            Effect::Clears => None,
        }
    }
}

impl<'a> Patch<'a> {
    /// Its JSON operations.
    pub fn operations(&self) -> impl Iterator<Item = Place<'a>> {
        self.bodies.iter().flat_map(Place::items)
    }

    /// What it last does to a dotted field of the object with this name.
    pub fn effect(&self, name: &str, field: &str) -> Option<Effect<'a>> {
        let takes_any = self.target.is_some() || self.bodies.len() == 1;
        let of =
            |value: Option<Place<'a>>| value.filter(|value| !value.node.is_null()).map_or(Effect::Clears, Effect::Sets);
        self.bodies.iter().rev().find_map(|body| match body.node.items() {
            [] if takes_any || body.node.str_at("metadata.name") == Some(name) => {
                let mut parents = field.match_indices('.').filter_map(|(at, _)| body.node.lookup(&field[..at]));
                let is_touched = body.node.lookup(field).is_some() || parents.any(Node::wipes_base);
                is_touched.then(|| of(body.at(field)))
            }
            operations => operations.iter().enumerate().rev().find_map(|(index, operation)| {
                let value = format!("value{}", below_pointer(field, operation.str_at("path")?)?);
                let writes = matches!(operation.str_at("op"), Some("add" | "replace" | "remove"));
                Some(of(body.descend(&[Step::Index(index)]).filter(|_| writes)?.at(&value)))
            }),
        })
    }

    /// Whether it names the object as its manifest has it. A namespace that the manifest lacks may be any.
    pub fn selects(&self, object: &Node) -> bool {
        let own = |field: &str| object.str_at(field).unwrap_or_default();
        let Some(target) = self.target else {
            let is_same = |body: &Place<'_>| {
                ["kind", "metadata.name"].iter().all(|field| body.node.str_at(field) == Some(own(field)))
            };
            return self.bodies.iter().any(is_same);
        };
        let part = |key: &str| target.str_at(key).unwrap_or_default();
        let is_marked =
            |selector: &str, marks: &str| is_selected(part(selector), |key| object.at(marks).get(key)?.as_str());
        let (group, version) = split_api_version(own("apiVersion"));
        let parts = [("kind", own("kind")), ("name", own("metadata.name")), ("group", group), ("version", version)];
        let namespace = object.str_at("metadata.namespace").map(|namespace| ("namespace", namespace));
        parts.into_iter().chain(namespace).all(|(key, value)| selector_matches(part(key))(value))
            && is_marked("labelSelector", "metadata.labels")
            && is_marked("annotationSelector", "metadata.annotations")
    }
}

/// What is left of a dotted field below a JSON pointer: nothing, or a dot and more. None if it lies elsewhere.
fn below_pointer<'f>(field: &'f str, pointer: &str) -> Option<&'f str> {
    let pointer = pointer.strip_prefix('/')?;
    let (start, rest) = field.split_at_checked(pointer.len())?;
    (start.split('.').eq(pointer.split('/')) && (rest.is_empty() || rest.starts_with('.'))).then_some(rest)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection {
    PatchTarget,
    ReplacementSource,
    ReplacementTarget,
    FieldSpec,
    Variable,
}

/// A kustomize selector that names a version or a field.
#[derive(Debug)]
pub struct Selector<'a> {
    pub place: Place<'a>,
    /// Each part may be a regular expression, or empty.
    pub api: Api<'a>,
    pub selection: Selection,
    pub reach: Reach,
}

impl<'a> Selector<'a> {
    /// The fields that it reads or writes in its objects: a replacement's, a variable's or a field spec's.
    pub fn paths(&self) -> Vec<Place<'a>> {
        let beside = |key: &str| self.place.ancestor(1).map(|holder| holder.select(key)).unwrap_or_default();
        match self.selection {
            Selection::PatchTarget => Vec::new(),
            Selection::ReplacementSource => self.place.select("fieldPath"),
            Selection::ReplacementTarget => beside("fieldPaths[]"),
            Selection::FieldSpec => self.place.select("path"),
            Selection::Variable => [beside("fieldref.fieldpath"), beside("fieldref.fieldPath")].concat(),
        }
    }
}
