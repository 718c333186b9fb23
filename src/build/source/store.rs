//! The files that sources stand for, each listed once.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Artifact, NamedSource};
use crate::build::Overlay;
use crate::inventory::{Checkout, ObjectKey, Repository};
use crate::repo::files::{Content, Files, name_below};
use crate::repo::{Revision, absent_paths, checkout_around, regular_files};
use crate::yaml::Node;

/// The fields of a source that decide which files its artifact has.
const FILTERS: [&str; 4] = ["spec.ignore", "spec.include", "spec.sparseCheckout", "spec.layerSelector.operation"];

pub struct Sources<'s> {
    repository: &'s Repository,
    /// Each with the real path of its directory, if that is there.
    named: Vec<(&'s NamedSource, Option<PathBuf>)>,
    edits: HashMap<PathBuf, Arc<[u8]>>,
    revision: Option<&'s Revision>,
    /// By the root of each checkout: its files, and what Git has and it lacks.
    listings: HashMap<PathBuf, (Vec<Content>, Vec<PathBuf>)>,
    /// Keyed by directory and by the fields that filter its files.
    artifacts: HashMap<Value, Arc<Artifact>>,
}

pub fn address(artifact: &Arc<Artifact>) -> usize {
    Arc::as_ptr(artifact).addr()
}

impl<'s> Sources<'s> {
    pub fn new(repository: &'s Repository, named: &'s [NamedSource], overlay: Overlay<'s>) -> Self {
        let is_there = |directory: &PathBuf| overlay.revision.is_none_or(|revision| !revision.lacks(directory));
        Self {
            repository,
            named: named.iter().map(|it| (it, it.directory.canonicalize().ok().filter(is_there))).collect(),
            edits: overlay.edits.iter().cloned().collect(),
            revision: overlay.revision,
            listings: HashMap::new(),
            artifacts: HashMap::new(),
        }
    }

    /// What `--source` says.
    pub fn named(&self, source: &ObjectKey) -> Option<PathBuf> {
        self.named.iter().rfind(|(named, _)| named.is(source))?.1.clone()
    }

    pub fn artifact(&mut self, root: &Path, source: &Node, included: &[Arc<Artifact>]) -> Result<Arc<Artifact>> {
        let is_bucket: bool = source.str_at("kind") == Some("Bucket");
        let included_ones: Vec<usize> = included.iter().map(address).collect();
        let key: Value = json!([root.to_string_lossy(), is_bucket, FILTERS.map(|it| source.at(it)), included_ones]);
        if let Some(known) = self.artifacts.get(&key) {
            return Ok(known.clone());
        }
        let is_named: bool = self.named.iter().any(|(_, directory)| directory.as_deref() == Some(root));
        // Outside Git, the scanned directory may be a part of the source.
        let scanned =
            self.repository.checkouts.iter().filter(|it| root.starts_with(&it.root) || it.root.starts_with(root));
        let checkouts: Vec<Checkout> =
            if is_named { vec![checkout_around(root, None)] } else { scanned.cloned().collect() };
        let (mut files, mut absent): (Files, Vec<String>) = Default::default();
        for checkout in &checkouts {
            let (present, lacking) = &*self.listings.entry(checkout.root.clone()).or_insert_with(|| {
                if let Some(revision) = self.revision.filter(|it| it.checkout.root == checkout.root) {
                    return (revision.files.clone(), Vec::new());
                }
                let content = |path: PathBuf| match self.edits.get(&path) {
                    Some(bytes) => Content::Edited(path, bytes.clone()),
                    None => Content::Disk(path),
                };
                let lacking = absent_paths(&checkout.root);
                (
                    regular_files(checkout).into_iter().map(content).collect(),
                    [lacking.sparse, lacking.submodules].concat(),
                )
            });
            files.extend(present.iter().filter_map(|it| Some((name_below(root, it.path()?)?, it.clone()))));
            absent.extend(lacking.iter().filter_map(|path| name_below(root, path)));
        }
        let mut artifact = Artifact::new(Arc::new(files), source, included)?;
        artifact.is_whole &= is_named || checkouts.iter().any(|checkout| checkout.root == root);
        artifact.absent = absent.into();
        Ok(self.keep(key, || artifact))
    }

    pub fn keep(&mut self, key: Value, make: impl FnOnce() -> Artifact) -> Arc<Artifact> {
        self.artifacts.entry(key).or_insert_with(|| Arc::new(make())).clone()
    }
}
