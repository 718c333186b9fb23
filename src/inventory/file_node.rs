//! A node in a scanned file, with its path.

use super::file::{Location, SourceFile};
use super::identity::ObjectRef;
use crate::yaml::{Document, Node, Path, Step};

#[derive(Clone, Debug)]
pub struct FileNode<'a> {
    pub file: &'a SourceFile,
    /// Indexes [`SourceFile::documents`].
    pub document: usize,
    /// From the document's root.
    pub path: Path,
    pub node: &'a Node,
}

impl<'a> FileNode<'a> {
    /// The root of each document of `file` that parses.
    pub fn roots(file: &'a SourceFile) -> impl Iterator<Item = FileNode<'a>> {
        file.roots().map(move |(document, node)| FileNode { file, document, path: Path::default(), node })
    }

    /// As [`Self::roots`], with the items of a `List` in its stead.
    pub fn objects(file: &'a SourceFile) -> impl Iterator<Item = FileNode<'a>> {
        Self::roots(file).flat_map(|root| {
            let is_list = root.node.str_at("kind").is_some_and(|kind| kind.ends_with("List"))
                && root.node.at("items").is_sequence();
            let items = if is_list { root.select("items[]") } else { Vec::new() };
            (!is_list).then_some(root).into_iter().chain(items)
        })
    }

    pub fn source(&self) -> &'a Document {
        &self.file.documents()[self.document]
    }

    pub fn root(&self) -> &'a Node {
        self.source().root.as_ref().unwrap_or(self.node)
    }

    pub fn descend(&self, steps: &[Step]) -> Option<FileNode<'a>> {
        Some(FileNode { node: self.node.find(steps)?, path: self.path.join(steps), ..*self })
    }

    /// The node at a dotted path such as `spec.interval`.
    pub fn at(&self, dotted: &str) -> Option<FileNode<'a>> {
        Some(FileNode { node: self.node.lookup(dotted)?, path: self.path.keys(dotted), ..*self })
    }

    /// As [`Node::select`].
    pub fn select(&self, pattern: &str) -> Vec<FileNode<'a>> {
        self.node
            .select(pattern)
            .into_iter()
            .map(|(path, node)| FileNode { node, path: self.path.join(&path), ..*self })
            .collect()
    }

    /// The items of a sequence; none for anything else.
    pub fn items(&self) -> Vec<FileNode<'a>> {
        (0..self.node.items().len()).filter_map(|index| self.descend(&[Step::Index(index)])).collect()
    }

    /// The node `levels` above this one.
    pub fn ancestor(&self, levels: usize) -> Option<FileNode<'a>> {
        let path = Path(self.path[..self.path.len().checked_sub(levels)?].to_vec());
        Some(FileNode { node: self.root().find(&path)?, path, ..*self })
    }

    /// Calls `visit` for this node and everything in it.
    pub fn visit(&self, visit: &mut impl FnMut(&FileNode<'a>)) {
        fn walk<'a>(file_node: &mut FileNode<'a>, visit: &mut impl FnMut(&FileNode<'a>)) {
            visit(file_node);
            let node = file_node.node;
            for (step, child) in node.children() {
                file_node.path.0.push(step);
                file_node.node = child;
                walk(file_node, visit);
                file_node.path.0.pop();
            }
            file_node.node = node;
        }
        walk(&mut self.clone(), visit);
    }

    /// The value's position. A block value has none worth pointing at, so its key stands in.
    pub fn location(&self) -> Location {
        let is_block = self.node.is_mapping() || self.node.is_sequence() || self.node.span().range().is_empty();
        if is_block { self.key_location() } else { self.file.locate(self.node.span()) }
    }

    pub fn key_location(&self) -> Location {
        let entry = self.path.split_last().and_then(|(last, parents)| self.root().find(parents)?.entry(last.as_key()?));
        self.file.locate(entry.map_or(self.node.span(), |entry| entry.key_span))
    }

    /// The object whose document this is, unless the document is no Kubernetes object.
    pub fn enclosing_object(&self) -> Option<ObjectRef> {
        let in_list = matches!(&self.path[..], [Step::Key(key), Step::Index(_), ..] if key == "items");
        let object = self.root().find(&self.path[..if in_list { 2 } else { 0 }])?;
        Some(ObjectRef::of(object)).filter(|object| !object.kind.is_empty() && !object.name.is_empty())
    }
}
