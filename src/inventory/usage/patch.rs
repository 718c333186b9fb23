//! Kustomize's patches and selectors: what they select, and what they write.

use super::{Api, ManifestId};
use crate::inventory::{FileNode, Target};
use crate::yaml::{Node, Path, Step};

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
    pub file_node: FileNode<'a>,
    pub target: Option<Target<'a>>,
    /// Its documents, inline or in the file that it names: mappings, or lists of JSON operations.
    pub bodies: Box<[FileNode<'a>]>,
    pub reach: Reach,
}

/// What a patch does to one field.
pub enum Effect<'a> {
    /// To this value.
    Sets(FileNode<'a>),
    /// With this null, directive or operation.
    Clears(FileNode<'a>),
}

impl<'a> Effect<'a> {
    pub fn value(self) -> Option<FileNode<'a>> {
        match self {
            Effect::Sets(value) => Some(value),
            Effect::Clears(_) => None,
        }
    }

    pub fn file_node(self) -> FileNode<'a> {
        let (Effect::Sets(file_node) | Effect::Clears(file_node)) = self;
        file_node
    }
}

impl<'a> Patch<'a> {
    /// Its JSON operations.
    pub fn operations(&self) -> impl Iterator<Item = FileNode<'a>> {
        self.bodies.iter().flat_map(FileNode::items)
    }

    /// What it last does to a field of the object with this name.
    pub fn effect_on(&self, name: &str, field: &[Step]) -> Option<Effect<'a>> {
        let takes_any = self.target.is_some() || self.bodies.len() == 1;
        let of = |value: Option<FileNode<'a>>, cause: FileNode<'a>| {
            value.filter(|value| !value.node.is_null()).map_or(Effect::Clears(cause), Effect::Sets)
        };
        self.bodies.iter().rev().find_map(|body| match body.node.items() {
            [] if takes_any || body.node.str_at("metadata.name") == Some(name) => {
                let mut parents = (0..field.len()).filter_map(|length| body.descend(&field[..length]));
                let cause = body.descend(field).or_else(|| parents.find(|parent| parent.node.wipes_base()))?;
                Some(of(body.descend(field), cause))
            }
            _ => body.items().into_iter().rev().find_map(|operation| {
                let pointer: FileNode<'a> = operation.at("path")?;
                let below: &[Step] = below(field, &Path::from_pointer(pointer.node.as_str()?))?;
                let writes = matches!(operation.node.str_at("op"), Some("add" | "replace" | "remove"));
                writes.then(|| of(operation.at("value").and_then(|value| value.descend(below)), pointer))
            }),
        })
    }

    /// Whether it names the object as its manifest has it.
    pub fn selects(&self, object: &Node) -> bool {
        let is_same = |body: &FileNode<'_>| {
            ["kind", "metadata.name"].iter().all(|field| body.node.str_at(field) == object.str_at(field))
        };
        self.target.map_or_else(|| self.bodies.iter().any(is_same), |target| target.selects(object))
    }
}

/// What is left of a field below the place that an operation writes. None if it lies elsewhere.
fn below<'f>(field: &'f [Step], written: &[Step]) -> Option<&'f [Step]> {
    let (start, rest) = field.split_at_checked(written.len())?;
    let is_same =
        |(own, step): (&Step, &Step)| own == step || (*step == Step::Index(Path::END) && own.as_key().is_none());
    start.iter().zip(written).all(is_same).then_some(rest)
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
    pub file_node: FileNode<'a>,
    /// Each part may be a regular expression, or empty.
    pub api: Api<'a>,
    pub selection: Selection,
    pub reach: Reach,
}

impl<'a> Selector<'a> {
    /// The fields that it reads or writes in its objects: a replacement's, a variable's or a field spec's.
    pub fn paths(&self) -> Vec<FileNode<'a>> {
        let beside = |key: &str| self.file_node.ancestor(1).map(|holder| holder.select(key)).unwrap_or_default();
        match self.selection {
            Selection::PatchTarget => Vec::new(),
            Selection::ReplacementSource => self.file_node.select("fieldPath"),
            Selection::ReplacementTarget => beside("fieldPaths[]"),
            Selection::FieldSpec => self.file_node.select("path"),
            Selection::Variable => [beside("fieldref.fieldpath"), beside("fieldref.fieldPath")].concat(),
        }
    }
}
