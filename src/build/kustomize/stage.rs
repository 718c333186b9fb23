//! Gathers what a build refers to, and refuses any reference that leaves the source.
//!
//! Flux lets a kustomization load files anywhere in its source. The flag that makes the kustomize program allow that
//! also lets it read the whole machine, so every reference is checked here first. Files that hold references are
//! written again as JSON, so that kustomize cannot read in them anything but what was checked.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::generate::TopFile;
use super::references::{documents, is_remote, missing, read, read_documents, shown};
use super::{Entry, Fault};
use crate::build::source::{Artifact, prefix_of, resolve};
use crate::inventory::KUSTOMIZATION_FILES;
use crate::yaml::Encoding;

const MAX_NESTING: usize = 200;

/// Where a kustomization or the configuration of a built-in plugin names files or directories.
#[rustfmt::skip]
const REFERENCES: &[&str] = &[
    "resources", "bases", "components", "crds", "configurations", "openapi.path", "patches.path",
    "patchesjson6902.path", "replacements.path", "path", "targetfilepath", "envs", "env",
    "configmapgenerator.envs", "configmapgenerator.env", "secretgenerator.envs", "secretgenerator.env",
];
/// `key=path` or `path`.
const KEYED_REFERENCES: &[&str] = &["files", "configmapgenerator.files", "secretgenerator.files"];
/// A path, or the YAML itself.
const PATCHES: &[&str] = &["patchesstrategicmerge", "paths"];
const PLUGINS: &[&str] = &["generators", "transformers", "validators"];

#[derive(Clone)]
pub enum StagedFile {
    Copied(Vec<u8>),
    /// The documents of a file that holds references.
    Checked(Vec<Value>),
}

impl StagedFile {
    pub fn bytes(&self) -> Cow<'_, [u8]> {
        match self {
            StagedFile::Copied(bytes) => bytes.into(),
            StagedFile::Checked(documents) => as_text(documents).into_bytes().into(),
        }
    }
}

fn as_text(documents: &[Value]) -> String {
    documents.iter().map(|document| format!("{document}\n")).collect::<Vec<String>>().join("---\n")
}

/// All that one run of kustomize sees.
#[derive(Clone, Default)]
pub struct Staged {
    pub directory: String,
    pub top_file: String,
    pub files: BTreeMap<String, StagedFile>,
    /// Remote resources that were taken out, since fetching is not allowed.
    pub left_out: Vec<String>,
    /// kustomize will fetch something, so the files alone do not decide the result.
    pub fetches: bool,
    /// The objects carry their origin in the cluster too.
    pub keeps_origin: bool,
    /// Those of the files that are listed as resources.
    pub resources: HashSet<String>,
}

impl Staged {
    /// On a fault, returns the files that were found before it.
    pub fn fill(&mut self, artifact: &Artifact, top: TopFile, allow_remote: bool) -> Result<(), Fault> {
        (self.directory, self.top_file, self.keeps_origin) =
            (top.directory.clone(), top.path.clone(), top.keeps_origin);
        let seen: HashSet<(String, Option<String>)> = HashSet::from([(top.directory.clone(), None)]);
        let mut stager = Stager { artifact, staged: self, allow_remote, seen, depth: 0 };
        stager.add_checked(&top.path, vec![top.content], &top.directory)
    }

    pub fn digest(&self, program: &str) -> [u8; 32] {
        let mut hasher = Sha256::new().chain_update([u8::from(self.keeps_origin)]);
        let files = self.files.iter().flat_map(|(path, file)| [path.as_bytes().into(), file.bytes()]);
        let names = [program, &self.directory].into_iter().chain(self.left_out.iter().map(String::as_str));
        for part in names.map(|name| Cow::from(name.as_bytes())).chain(files) {
            hasher.update((part.len() as u64).to_le_bytes());
            hasher.update(part);
        }
        hasher.finalize().into()
    }

    pub fn kustomization_in(&self, directory: &str) -> Option<String> {
        KUSTOMIZATION_FILES.iter().map(|name| prefix_of(directory) + name).find(|path| self.files.contains_key(path))
    }

    /// A patch or a generator's input that Flux decrypts before it builds.
    pub fn encrypted_input(&self) -> Option<&str> {
        let mut inputs = self.files.iter().filter(|(path, _)| !self.resources.contains(*path));
        inputs
            .find(|(_, file)| memchr::memmem::find(&file.bytes(), b"ENC[AES").is_some())
            .map(|(path, _)| path.as_str())
    }

    pub fn is_malformed(&self, path: &str) -> bool {
        self.files.get(path).is_some_and(|file| documents(&Encoding::decode(&file.bytes()).0).is_err())
    }
}

pub fn not_fetched(reference: &str) -> Fault {
    Fault::unavailable(format!("{} is remote; pass --allow-remote-bases to fetch it", shown(reference)))
}

/// The strings at a dotted path, through lists. Go matches keys in any case.
fn strings_at<'v>(value: &'v mut Value, path: &str) -> Vec<&'v mut String> {
    let (first, rest) = path.split_once('.').unwrap_or((path, ""));
    match value {
        Value::String(text) if path.is_empty() => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(|item| strings_at(item, path)).collect(),
        Value::Object(map) if !path.is_empty() => {
            let matching = map.iter_mut().filter(|(key, _)| key.to_uppercase().to_lowercase() == first);
            matching.flat_map(|(_, child)| strings_at(child, rest)).collect()
        }
        _ => Vec::new(),
    }
}

struct Stager<'s> {
    artifact: &'s Artifact,
    staged: &'s mut Staged,
    allow_remote: bool,
    /// Each path; for a plugin's configuration, with the directory from which its references are read.
    seen: HashSet<(String, Option<String>)>,
    depth: usize,
}

impl Stager<'_> {
    fn add_checked(&mut self, path: &str, mut documents: Vec<Value>, directory: &str) -> Result<(), Fault> {
        let checked = self.check(&mut documents, directory);
        self.staged.files.insert(path.to_owned(), StagedFile::Checked(documents));
        checked.map_err(|fault| Fault { file: fault.file.clone().or_else(|| Some(path.to_owned())), ..fault })
    }

    fn check(&mut self, documents: &mut [Value], directory: &str) -> Result<(), Fault> {
        if self.depth >= MAX_NESTING {
            return Err(Fault::unavailable(format!("kustomizations nest more than {MAX_NESTING} deep")));
        }
        self.depth += 1;
        documents.iter_mut().try_for_each(|document| self.follow_references(document, directory))?;
        self.depth -= 1;
        Ok(())
    }

    /// Leaving out a remote resource does not change the objects of the local files.
    fn leave_out_remote_resources(&mut self, document: &mut Value) {
        for list in ["resources", "bases"] {
            let Some(items) = document.get_mut(list).and_then(Value::as_array_mut) else { continue };
            let is_left_out = |item: &mut Value| item.as_str().is_some_and(is_remote);
            let remote: Vec<Value> = items.extract_if(.., is_left_out).collect();
            let names = remote.iter().filter_map(Value::as_str);
            self.staged.left_out.extend(names.map(shown));
        }
        // kustomize refuses a file with nothing in it.
        if let Some(file) = document.as_object_mut().filter(|_| !self.staged.left_out.is_empty()) {
            file.entry("resources").or_insert(Value::Array(Vec::new()));
        }
    }

    fn follow_references(&mut self, document: &mut Value, directory: &str) -> Result<(), Fault> {
        if !self.allow_remote {
            self.leave_out_remote_resources(document);
        }
        for field in REFERENCES.iter().chain(KEYED_REFERENCES).chain(PATCHES).chain(PLUGINS) {
            for reference in strings_at(document, field).into_iter().filter(|reference| !reference.is_empty()) {
                self.follow(field, reference, directory).map_err(|fault| match fault.file {
                    Some(_) => fault,
                    None => Fault { entry: Some(Entry::Text(reference.clone())), ..fault },
                })?;
            }
        }
        let mut items = document.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten();
        items.try_for_each(|item| self.follow_references(item, directory))
    }

    fn follow(&mut self, field: &&str, reference: &mut String, directory: &str) -> Result<(), Fault> {
        let is_inline: bool = reference.contains('\n') || reference.starts_with('{');
        if is_inline && (PATCHES.contains(field) || PLUGINS.contains(field)) {
            if PLUGINS.contains(field) {
                let mut inline: Vec<Value> = documents(reference)?;
                self.check(&mut inline, directory)?;
                *reference = as_text(&inline);
            }
            // kustomize falls back to reading it as a path.
            return match !reference.starts_with('/') && resolve(directory, reference).is_some() {
                true => Ok(()),
                false => {
                    Err(Fault::unavailable("an inline patch or plugin could be read as a path outside the source"))
                }
            };
        }
        if PLUGINS.contains(field) {
            return self.copy_plugin(directory, reference, directory);
        }
        if matches!(*field, "resources" | "bases") {
            self.staged.resources.extend(resolve(directory, reference));
        }
        let keyed = reference.split_once('=').filter(|_| KEYED_REFERENCES.contains(field));
        self.copy(directory, keyed.map_or(reference, |(_, path)| path))
    }

    /// The path in the source, or None for a remote one that is allowed.
    fn locate(&mut self, directory: &str, reference: &str) -> Result<Option<String>, Fault> {
        if is_remote(reference) {
            self.staged.fetches = true;
            return if self.allow_remote { Ok(None) } else { Err(not_fetched(reference)) };
        }
        match resolve(directory, reference).filter(|_| !reference.contains("://") && !reference.starts_with('/')) {
            None => Err(Fault {
                is_broken: self.artifact.is_whole,
                ..Fault::broken(format!("{reference} is outside the source"))
            }),
            Some(path) if self.artifact.has_file(&path) || self.artifact.has_directory(&path) => Ok(Some(path)),
            Some(path) => Err(missing(self.artifact, &path)),
        }
    }

    fn kustomization_in(&self, directory: &str) -> Result<(String, Vec<Value>), Fault> {
        let path: String = self.artifact.kustomization_in(directory).ok_or_else(|| Fault {
            is_broken: !self.artifact.may_lack(directory),
            ..Fault::broken(format!("{directory} has no kustomization file"))
        })?;
        Ok((path.clone(), read_documents(self.artifact, &path)?))
    }

    fn copy(&mut self, directory: &str, reference: &str) -> Result<(), Fault> {
        let Some(path) = self.locate(directory, reference)?.filter(|path| self.seen.insert((path.clone(), None)))
        else {
            return Ok(());
        };
        if !self.artifact.has_file(&path) {
            let (file, documents) = self.kustomization_in(&path)?;
            return self.add_checked(&file, documents, &path);
        }
        // A file whose references were checked must not be replaced by its unchecked original.
        if !self.staged.files.contains_key(&path) {
            self.staged.files.insert(path.clone(), StagedFile::Copied(read(self.artifact, &path)?));
        }
        Ok(())
    }

    /// A plugin reads its files from `user`, the directory of the kustomization that runs it.
    fn copy_plugin(&mut self, directory: &str, reference: &str, user: &str) -> Result<(), Fault> {
        let path: Option<String> = self.locate(directory, reference)?;
        let path: String = path.ok_or_else(|| Fault::unavailable("a remote plugin configuration cannot be checked"))?;
        if !self.seen.insert((path.clone(), Some(user.to_owned()))) {
            return Ok(());
        }
        if self.artifact.has_file(&path) {
            return self.add_checked(&path, read_documents(self.artifact, &path)?, user);
        }
        let (file, mut documents) = self.kustomization_in(&path)?;
        for document in &mut documents {
            let mut keys = document.as_object().into_iter().flat_map(|map| map.keys());
            if !keys.all(|key| matches!(key.as_str(), "apiVersion" | "kind" | "resources")) {
                let cause =
                    format!("{file} transforms the configuration of plugins, whose paths then cannot be checked");
                return Err(Fault::unavailable(cause));
            }
            strings_at(document, "resources").into_iter().try_for_each(|inner| self.copy_plugin(&path, inner, user))?;
        }
        self.add_checked(&file, documents, &path)
    }
}
