//! Copies what a build refers to into a scratch directory, and refuses any reference that leaves the source.
//!
//! Flux lets a kustomization load files anywhere in its source. The flag that makes the kustomize program allow that
//! also lets it read the whole machine, so every reference is checked here first. Files that hold references are
//! written again as JSON, so that kustomize cannot read in them anything but what was checked.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::artifact::{Artifact, resolve};
use super::generate::TopFile;
use crate::yaml::{self, Encoding};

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

/// Returns the directory to build, relative to `scratch`.
pub fn stage(artifact: &Artifact, top: TopFile, scratch: &Path, allow_remote: bool) -> Result<PathBuf> {
    let seen: HashSet<(String, Option<String>)> = HashSet::from([(top.directory.clone(), None)]);
    let mut stager = Stager { artifact, scratch, allow_remote, seen, depth: 0 };
    stager.write_checked(&top.path, vec![top.content], &top.directory)?;
    Ok(Path::new(".").join(top.directory))
}

pub fn is_remote(reference: &str) -> bool {
    let lower: String = reference.to_lowercase();
    let has_user: bool = lower.split('/').next().is_some_and(|first| first.contains('@') && first.contains(['.', ':']));
    let is_file_name: bool = !lower.contains(['/', ':']);
    lower.contains("://")
        || ["git::", "gh:", "github.com"].iter().any(|it| lower.starts_with(it))
        || (has_user && !is_file_name)
}

pub fn read_documents(artifact: &Artifact, path: &str) -> Result<Vec<Value>> {
    let (text, _) = Encoding::decode(artifact.read(path)?);
    documents(&text).with_context(|| format!("{path} is not valid YAML"))
}

/// Kubernetes' YAML library, which reads kustomization files, takes `yes` and `off` for booleans.
fn documents(text: &str) -> Result<Vec<Value>> {
    yaml::parse(text).into_iter().map(|document| Ok(yaml::with_yaml_1_1_booleans(&document.root?))).collect()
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
    scratch: &'s Path,
    allow_remote: bool,
    /// Each path; for a plugin's configuration, with the directory from which its references are read.
    seen: HashSet<(String, Option<String>)>,
    depth: usize,
}

impl Stager<'_> {
    fn write(&self, path: &str, content: &[u8]) -> Result<()> {
        let target: PathBuf = self.scratch.join(path);
        target.parent().map(fs::create_dir_all).transpose()?;
        fs::write(&target, content).with_context(|| format!("cannot write {}", target.display()))
    }

    fn write_checked(&mut self, path: &str, documents: Vec<Value>, directory: &str) -> Result<()> {
        let text: String = self.checked(documents, directory).with_context(|| format!("in {path}"))?;
        self.write(path, text.as_bytes())
    }

    fn checked(&mut self, mut documents: Vec<Value>, directory: &str) -> Result<String> {
        self.depth += 1;
        ensure!(self.depth <= MAX_NESTING, "kustomizations nest more than {MAX_NESTING} deep");
        documents.iter_mut().try_for_each(|document| self.follow_references(document, directory))?;
        self.depth -= 1;
        Ok(documents.iter().map(|document| format!("{document}\n")).collect::<Vec<String>>().join("---\n"))
    }

    fn follow_references(&mut self, document: &mut Value, directory: &str) -> Result<()> {
        let is_inline = |text: &str| text.contains('\n') || text.starts_with('{');
        for place in REFERENCES.iter().chain(KEYED_REFERENCES).chain(PATCHES).chain(PLUGINS) {
            for reference in strings_at(document, place).into_iter().filter(|reference| !reference.is_empty()) {
                if is_inline(reference) && (PATCHES.contains(place) || PLUGINS.contains(place)) {
                    if PLUGINS.contains(place) {
                        *reference = self.checked(documents(reference)?, directory)?;
                    }
                    // kustomize falls back to reading it as a path.
                    let is_harmless: bool = !reference.starts_with('/') && resolve(directory, reference).is_some();
                    ensure!(is_harmless, "an inline patch or plugin could be read as a path outside the source");
                } else if PLUGINS.contains(place) {
                    self.copy_plugin(directory, reference, directory)?;
                } else {
                    let keyed = reference.split_once('=').filter(|_| KEYED_REFERENCES.contains(place));
                    self.copy(directory, keyed.map_or(reference, |(_, path)| path))?;
                }
            }
        }
        let mut items = document.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten();
        items.try_for_each(|item| self.follow_references(item, directory))
    }

    /// The path in the source, or None for a remote one that is allowed.
    fn locate(&self, directory: &str, reference: &str) -> Result<Option<String>> {
        let is_local_url: bool = reference.to_lowercase().contains("file://");
        if is_remote(reference) && !is_local_url {
            let shown: &str = reference.split('?').next().unwrap_or_default();
            ensure!(self.allow_remote, "{shown} is remote; pass --allow-remote-bases to fetch it");
            return Ok(None);
        }
        match resolve(directory, reference).filter(|_| !is_local_url && !reference.starts_with('/')) {
            None => bail!("{reference} is outside the source"),
            Some(path) if self.artifact.has_file(&path) || self.artifact.has_directory(&path) => Ok(Some(path)),
            Some(path) => bail!("{path} is not in the source: it is missing, a symbolic link, or excluded"),
        }
    }

    fn kustomization_in(&self, directory: &str) -> Result<(String, Vec<Value>)> {
        let path = self.artifact.kustomization_in(directory);
        let path: String = path.with_context(|| format!("{directory} has no kustomization file"))?;
        Ok((path.clone(), read_documents(self.artifact, &path)?))
    }

    fn copy(&mut self, directory: &str, reference: &str) -> Result<()> {
        let Some(path) = self.locate(directory, reference)?.filter(|path| self.seen.insert((path.clone(), None)))
        else {
            return Ok(());
        };
        if !self.artifact.has_file(&path) {
            let (file, documents) = self.kustomization_in(&path)?;
            return self.write_checked(&file, documents, &path);
        }
        // What was written as checked JSON must stay so.
        if self.scratch.join(&path).exists() { Ok(()) } else { self.write(&path, &self.artifact.read(&path)?) }
    }

    /// A plugin reads its files from `user`, the directory of the kustomization that runs it.
    fn copy_plugin(&mut self, directory: &str, reference: &str, user: &str) -> Result<()> {
        let path: String =
            self.locate(directory, reference)?.context("a remote plugin configuration cannot be checked")?;
        if !self.seen.insert((path.clone(), Some(user.to_owned()))) {
            return Ok(());
        }
        if self.artifact.has_file(&path) {
            return self.write_checked(&path, read_documents(self.artifact, &path)?, user);
        }
        let (file, mut documents) = self.kustomization_in(&path)?;
        for document in &mut documents {
            let mut keys = document.as_object().into_iter().flat_map(|map| map.keys());
            let only_lists: bool = keys.all(|key| matches!(key.as_str(), "apiVersion" | "kind" | "resources"));
            ensure!(only_lists, "{file} transforms the configuration of plugins, whose paths then cannot be checked");
            strings_at(document, "resources").into_iter().try_for_each(|inner| self.copy_plugin(&path, inner, user))?;
        }
        self.write_checked(&file, documents, &path)
    }
}
