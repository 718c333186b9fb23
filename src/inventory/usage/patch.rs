//! Kustomize's patches and selectors: what they select, and what they write.

use super::{Api, ManifestId};
use crate::inventory::Place;
use crate::inventory::selector::{is_selected, selector_matches};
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

impl<'a> Patch<'a> {
    /// Its JSON operations.
    pub fn operations(&self) -> impl Iterator<Item = Place<'a>> {
        self.bodies.iter().flat_map(Place::items)
    }

    /// The last value that it gives to a dotted field of the object with this name.
    pub fn written(&self, name: &str, field: &str) -> Option<Place<'a>> {
        let takes_any = self.target.is_some() || self.bodies.len() == 1;
        self.bodies.iter().rev().find_map(|body| match body.node.items() {
            [] if takes_any || body.node.str_at("metadata.name") == Some(name) => body.at(field),
            operations => operations.iter().enumerate().rev().find_map(|(index, operation)| {
                let value = format!("value{}", below_pointer(field, operation.str_at("path")?)?);
                let writes = matches!(operation.str_at("op"), Some("add" | "replace"));
                body.descend(&[Step::Index(index)]).filter(|_| writes)?.at(&value)
            }),
        })
    }

    /// Whether it reaches an object of this kind, with the name in `named` and the labels and annotations in `marked`.
    pub fn selects(&self, kind: &str, named: &Node, marked: &Node) -> bool {
        let name = named.str_at("name").unwrap_or_default();
        let Some(target) = self.target else {
            let mut bodies = self.bodies.iter().map(|body| body.node);
            return bodies.any(|body| body.str_at("kind") == Some(kind) && body.str_at("metadata.name") == Some(name));
        };
        let part = |key: &str| target.str_at(key).unwrap_or_default();
        let is_marked =
            |selector: &str, marks: &str| is_selected(part(selector), |key| marked.at(marks).get(key)?.as_str());
        selector_matches(part("kind"))(kind)
            && selector_matches(part("name"))(name)
            && is_marked("labelSelector", "labels")
            && is_marked("annotationSelector", "annotations")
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
