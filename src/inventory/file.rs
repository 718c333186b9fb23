//! A scanned file: its text, its documents, and positions in it.

use std::fmt;
use std::ops::Range;
use std::path::{Path, is_separator};
use std::sync::{Arc, OnceLock};

use serde::Serialize;

use super::file_name::FileName;
use super::identity::is_flux_crd;
use super::text::Text;
use crate::yaml::{self, Document, Encoding, Lines, Node, Position, Span};

/// An index into the scanned files, which are sorted by path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(pub u32);

/// A place in a scanned file. Lines and columns start at 1; columns count characters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Location {
    /// Relative to the working directory.
    pub file: FileName,
    pub line: u32,
    pub column: u32,
    #[serde(skip)]
    pub id: FileId,
    #[serde(skip)]
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// YAML or JSON, perhaps a template.
    Manifest,
    /// Scripts, Terraform and the like, which are searched as text.
    Text,
}

/// The names that kustomize looks for in a directory, in its order.
pub const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The path and the name of standard input.
pub const STDIN: &str = "<stdin>";

#[derive(Debug)]
pub struct SourceFile {
    pub id: FileId,
    /// Absolute, with links resolved.
    pub path: Arc<Path>,
    /// As reports show it.
    pub name: FileName,
    pub kind: FileKind,
    /// Decoded, without a byte order mark.
    pub text: Text,
    pub encoding: Encoding,
    /// False for the rest of the Git repository, which is read only to know what reaches what.
    pub in_scope: bool,
    /// The user named this very file, so it must be readable whatever it holds.
    pub is_named: bool,
    /// It was read through a symbolic link.
    pub is_link: bool,
    is_kustomization: bool,
    is_prose: bool,
    has_backslash: bool,
    documents: OnceLock<Box<[Document]>>,
    encrypted: OnceLock<Option<u32>>,
    lines: OnceLock<Lines>,
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.file, self.line)
    }
}

impl SourceFile {
    pub fn new(path: &Path, name: &str, kind: FileKind, text: Text, encoding: Encoding) -> Self {
        const PROSE: [&str; 9] = ["md", "mdx", "markdown", "txt", "rst", "adoc", "html", "patch", "diff"];
        let file_name: &str = last_part(name);
        let extension: &str = file_name.rsplit_once('.').filter(|(stem, _)| !stem.is_empty()).unwrap_or_default().1;
        let path: Arc<Path> = path.into();
        Self {
            id: FileId::default(),
            is_kustomization: KUSTOMIZATION_FILES.contains(&file_name),
            has_backslash: memchr::memchr(b'\\', text.as_bytes()).is_some(),
            is_prose: PROSE.iter().any(|prose| extension.eq_ignore_ascii_case(prose)),
            name: FileName::new(name, &path),
            path,
            kind,
            text,
            encoding,
            in_scope: true,
            is_named: false,
            is_link: false,
            encrypted: OnceLock::new(),
            documents: OnceLock::new(),
            lines: OnceLock::new(),
        }
    }

    /// Parsed on first use. Test [`Self::mentions`] first where most files cannot matter.
    pub fn documents(&self) -> &[Document] {
        self.documents.get_or_init(|| match self.kind {
            FileKind::Manifest => yaml::parse_lasting_manifests(self.text.lasting()).into(),
            FileKind::Text => Box::default(),
        })
    }

    /// Parses it now, and lets `trim` drop what no rule reads from each tree.
    pub fn parse_with(&mut self, trim: impl Fn(&mut Node)) {
        self.documents();
        let documents = self.documents.get_mut().into_iter().flatten();
        documents.filter_map(|document| document.root.as_mut().ok()).for_each(trim);
    }

    /// `twin` has the same text. The trees are not shared, since rules tell nodes apart by their address.
    pub fn copy_documents(&mut self, twin: &SourceFile) {
        self.documents = twin.documents.clone();
        self.lines = twin.lines().clone().into();
    }

    /// The index of the document that holds `offset`, or else of the next.
    pub fn document_index(&self, offset: u32) -> usize {
        self.documents().partition_point(|document| document.span.end <= offset)
    }

    pub fn document_at(&self, offset: u32) -> Option<&Document> {
        self.documents().get(self.document_index(offset))
    }

    /// The roots of the documents that parse, each with its index in [`Self::documents`].
    pub fn roots(&self) -> impl Iterator<Item = (usize, &Node)> {
        self.documents().iter().enumerate().filter_map(|(index, document)| Some((index, document.root.as_ref().ok()?)))
    }

    /// The first document that carries a SOPS MAC.
    pub fn encrypted_root(&self) -> Option<&Node> {
        let find = || self.roots().find(|(_, root)| root.str_at("sops.mac").is_some()).map(|(index, _)| index as u32);
        self.documents()[(*self.encrypted.get_or_init(find))? as usize].root.as_ref().ok()
    }

    pub fn mentions(&self, word: &str) -> bool {
        self.text.mentions(word)
    }

    pub fn mentions_any(&self, words: impl IntoIterator<Item = impl AsRef<str>>) -> bool {
        words.into_iter().any(|word| self.mentions(word.as_ref()))
    }

    /// False only if no key or value in its trees holds one of the words. An escape could spell any.
    pub fn may_hold_any(&self, words: impl IntoIterator<Item = impl AsRef<str>>) -> bool {
        (self.has_backslash && self.is_parsed()) || self.mentions_any(words)
    }

    /// The parts of the text outside the `versions` of Flux's own CRDs. Those are long, and name
    /// old versions and fields without using them.
    pub fn passages(&self) -> impl Iterator<Item = Range<usize>> {
        let roots = (self.is_parsed() && self.mentions("CustomResourceDefinition")).then(|| self.roots());
        let crds = roots.into_iter().flatten().filter(|(_, root)| is_flux_crd(root));
        let skipped = crds.filter_map(|(_, crd)| Some(crd.lookup("spec.versions")?.span().range()));
        let skipped = skipped.map(|it| self.text.floor_char_boundary(it.start)..self.text.floor_char_boundary(it.end));
        let ends = skipped.chain(std::iter::once(self.text.len()..self.text.len()));
        ends.scan(0, |start: &mut usize, next| Some(std::mem::replace(start, next.end)..next.start))
    }

    pub fn file_name(&self) -> &str {
        last_part(&self.name)
    }

    pub fn directory(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn is_stdin(&self) -> bool {
        self.path.as_os_str() == STDIN
    }

    pub fn is_kustomization(&self) -> bool {
        self.is_kustomization
    }

    /// Documentation, in which a command or a version is only an example.
    pub fn is_prose(&self) -> bool {
        self.is_prose
    }

    /// True for every manifest that concerns Flux, from the scan on.
    pub fn is_parsed(&self) -> bool {
        self.documents.get().is_some()
    }

    /// False only if the word `flux` is not in it, which spares a search.
    pub fn may_name_flux(&self) -> bool {
        self.kind == FileKind::Text || self.is_parsed()
    }

    pub fn locate(&self, span: Span) -> Location {
        let start = self.text.floor_char_boundary(span.start as usize);
        let Position { line, column } = self.lines().position(&self.text, start);
        Location { file: self.name.clone(), line, column, id: self.id, span }
    }

    pub fn line_number(&self, offset: usize) -> u32 {
        self.lines().position(&self.text, offset).line
    }

    /// The span of a line, without its line end.
    pub fn line(&self, number: u32) -> Option<Span> {
        let start: usize = self.lines().start_of(&self.text, number)?;
        let end: usize = self.lines().start_of(&self.text, number.saturating_add(1)).unwrap_or(self.text.len());
        Some(Span::new(start..start + self.text[start..end].trim_end_matches(['\r', '\n']).len()))
    }

    fn lines(&self) -> &Lines {
        self.lines.get_or_init(|| Lines::of(&self.text))
    }
}

fn last_part(name: &str) -> &str {
    &name[name.bytes().rposition(|byte| is_separator(byte.into())).map_or(0, |at| at + 1)..]
}

/// Whether `offset` follows a `#` or `//` that starts a comment on its line.
pub fn is_commented(text: &str, offset: usize) -> bool {
    // A line of generated JSON can be megabytes long, and has no comments.
    let from = text.ceil_char_boundary(offset.saturating_sub(1024));
    let line = text[from..offset].rsplit(['\n', '\r']).next().unwrap_or_default();
    let outside_quotes = |at: usize| line[..at].matches('"').count().is_multiple_of(2);
    let starts_comment = |(at, _): (usize, &str)| (at == 0 || line[..at].ends_with([' ', '\t'])) && outside_quotes(at);
    line.match_indices('#').chain(line.match_indices("//")).any(starts_comment)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> SourceFile {
        let mut file =
            SourceFile::new(Path::new("/a.yaml"), "a.yaml", FileKind::Manifest, Text::new(text), Encoding::Utf8);
        file.parse_with(|_| ());
        file
    }

    #[test]
    fn a_word_that_an_escape_spells_is_not_ruled_out() {
        assert!(parsed(r#"{"ca\u0042undle": ""}"#).may_hold_any(["caBundle"]));
        assert!(!parsed(r#"{"bundle": ""}"#).may_hold_any(["caBundle"]));
    }

    #[test]
    fn passages_leave_out_only_the_versions_of_a_flux_crd() {
        let crd = |group: &str, versions: &str| {
            format!("---\nkind: CustomResourceDefinition\nspec:\n  versions: {versions}\n  group: {group}\n")
        };
        let other: String = crd("example.com", "[v1]");
        let file: SourceFile = parsed(&(crd("helm.toolkit.fluxcd.io", "[v2]") + &other));
        let kept: String = file.passages().map(|part| &file.text[part]).collect();
        assert_eq!(kept, crd("helm.toolkit.fluxcd.io", "") + &other);
    }
}
