//! From what a build read and printed back to the scanned files.

use crate::catalog::RetiredApi;
use rustc_hash::FxHashMap;

use super::kustomize::{Build, Entry, Fault, Recipe};
use super::source::{Artifact, resolve};
use crate::inventory::{Built, BuiltObject, Culprit, FileId, FileNode, Repository, SourceFile};
use crate::yaml::{Node, Path, Span};

pub struct Tracer<'t, 'a> {
    pub repository: &'a Repository,
    pub artifact: &'t Artifact,
    pub build: &'t Build,
}

/// The objects of one file, by kind and name.
type Index<'a> = FxHashMap<&'a str, FxHashMap<&'a str, Vec<FileNode<'a>>>>;

fn text<'n>(node: &'n Node, path: &str) -> &'n str {
    node.str_at(path).unwrap_or_default()
}

fn index(file: &SourceFile) -> Index<'_> {
    let mut index = Index::default();
    let generators = [("configMapGenerator[]", "ConfigMap"), ("secretGenerator[]", "Secret")];
    for object in FileNode::objects(file) {
        for (list, kind) in generators.into_iter().filter(|_| file.is_kustomization()) {
            for entry in object.select(list) {
                index.entry(kind).or_default().entry(text(entry.node, "name")).or_default().push(entry);
            }
        }
        let of_kind = index.entry(text(object.node, "kind")).or_default();
        of_kind.entry(text(object.node, "metadata.name")).or_default().push(object);
    }
    index
}

/// The build may have put a prefix, a suffix or a hash to the name, and a patch may have changed it whole.
fn manifest_of<'a>(built: &Node, index: &Index<'a>, is_its_file: bool) -> Option<FileNode<'a>> {
    let (name, of_kind) = (text(built, "metadata.name"), index.get(text(built, "kind"))?);
    let affixed = || of_kind.iter().filter(|(own, _)| name.contains(**own)).max_by_key(|(own, _)| (own.len(), **own));
    let only = || of_kind.values().next().filter(|_| is_its_file && of_kind.len() == 1);
    let namesakes: &[FileNode<'a>] = of_kind.get(name).or_else(|| Some(affixed()?.1)).or_else(only)?;
    let agrees = |file_node: &&FileNode<'a>, field: &str| text(file_node.node, field) == text(built, field);
    let likeness =
        |file_node: &&FileNode<'a>| (agrees(file_node, "apiVersion"), agrees(file_node, "metadata.namespace"));
    namesakes.iter().rev().max_by_key(likeness).cloned()
}

/// No rule points into other objects, so their files need not be parsed.
fn may_be_blamed(object: &BuiltObject) -> bool {
    object.text.contains("flux")
        || RetiredApi::find(text(&object.node, "apiVersion"), text(&object.node, "kind")).is_some()
        || matches!(text(&object.node, "kind"), "Deployment" | "CustomResourceDefinition")
        || object.text.contains("${")
}

impl<'a> Tracer<'_, 'a> {
    fn file(&self, path: &str) -> Option<&'a SourceFile> {
        self.repository.find(self.artifact.scanned_path(path)?)
    }

    pub fn built(&self, traces_all: bool) -> Built<'a> {
        let Build { top_file, reads, directory, output, .. } = self.build;
        let paths = [top_file].into_iter().chain(reads.iter().filter(|path| *path != top_file));
        let files: Vec<&'a SourceFile> = paths.filter_map(|path| self.file(path)).collect();
        let objects = output.as_ref().map(|output| output.to_vec()).unwrap_or_default();
        let mut indexes: FxHashMap<FileId, Index<'a>> = FxHashMap::default();
        let mut find = |object: &BuiltObject, file: &'a SourceFile, is_its_file: bool| {
            manifest_of(&object.node, indexes.entry(file.id).or_insert_with(|| index(file)), is_its_file)
        };
        let origins = objects.iter().map(|object| match &object.file {
            _ if !traces_all && !may_be_blamed(object) => None,
            Some(path) => find(object, self.file(&resolve(directory, path)?)?, true),
            // A patch that replaces all annotations takes the origin with them.
            None => {
                let is_resource = |path: &&String| self.build.resources.contains(*path);
                let mut resources = reads.iter().filter(is_resource).filter_map(|path| self.file(path));
                resources.find_map(|file| find(object, file, false))
            }
        });
        Built {
            origins: origins.collect(),
            objects,
            reads: files.iter().map(|file| file.id).collect(),
            rendering: None,
        }
    }

    pub fn culprit(&self, fault: &Fault, recipe: &Recipe) -> Culprit {
        let file: Option<&'a SourceFile> = fault.file.as_deref().and_then(|path| self.file(path));
        let root: Option<FileNode<'a>> = file.and_then(|file| FileNode::roots(file).next());
        let spec: Path = Path::default().key("spec");
        let found: Option<Culprit> = match &fault.entry {
            Some(Entry::Item(list, position)) => {
                let own: Vec<FileNode<'a>> = root.map(|root| root.select(&format!("{list}[]"))).unwrap_or_default();
                // Flux's own entries follow the file's.
                let appended = || recipe.spec.get(list).map(|_| spec.key(list).index(position - own.len()));
                own.get(*position).map(|item| Culprit::Line(item.location())).or_else(|| appended().map(Culprit::Field))
            }
            Some(Entry::Text(wanted)) => {
                let mut first: Option<Culprit> = None;
                root.iter().for_each(|root| {
                    root.visit(&mut |file_node| {
                        if first.is_none() && file_node.node.as_str() == Some(wanted) {
                            first = Some(Culprit::Line(file_node.location()));
                        }
                    })
                });
                let mut components = recipe.spec["components"].as_array().into_iter().flatten();
                let position: Option<usize> = components.position(|component| component == wanted);
                first.or(position.map(|position| Culprit::Field(spec.key("components").index(position))))
            }
            None => None,
        };
        let whole_file = || {
            let error = file?.documents().iter().find_map(|document| document.root.as_ref().err());
            Some(Culprit::Line(
                file?.locate(error.map_or(Span::default(), |error| Span::new(error.offset..error.offset))),
            ))
        };
        found.or_else(whole_file).unwrap_or_else(|| Culprit::Field(spec.key("path")))
    }
}
