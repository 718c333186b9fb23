//! Which files a Flux source stands for.

mod artifact;
mod generator;
mod revision;
mod store;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};

pub use artifact::{Artifact, clamp, prefix_of, resolve};
pub use revision::Finder;
pub use store::Sources;

use super::known::Known;
use crate::inventory::SOURCE_GROUP;
use crate::inventory::usage::{directories_at, repository_name};
use crate::inventory::{BuiltObject, Inventory, ObjectKey, Skip, SourceDoubt, normalise_remote};
use crate::yaml::{Node, is_unknown_text};

const MAX_INCLUDE_DEPTH: usize = 8;

#[derive(Clone, Debug)]
pub struct NamedSource {
    pub namespace: String,
    pub name: String,
    pub directory: PathBuf,
}

impl NamedSource {
    /// A manifest may leave its namespace to whatever applies it.
    pub fn is(&self, source: &ObjectKey) -> bool {
        (source.namespace == self.namespace || source.namespace.is_empty()) && source.name == self.name
    }
}

pub fn parse_source(text: &str) -> Result<NamedSource> {
    let parts = text.split_once('=').and_then(|(source, directory)| Some((source.split_once('/')?, directory)));
    let ((namespace, name), directory) = parts.context("expected NAMESPACE/NAME=DIR")?;
    ensure!(Path::new(directory).is_dir(), "{directory} is not a directory");
    Ok(NamedSource { namespace: namespace.into(), name: name.into(), directory: directory.into() })
}

/// The source that a Kustomization names.
pub fn source_of(definition: &Node) -> ObjectKey {
    referred(definition.at("spec.sourceRef"), definition)
}

pub fn referred(reference: &Node, holder: &Node) -> ObjectKey {
    let text = |key: &str| reference.str_at(key).unwrap_or_default();
    let namespace: Option<&str> = reference.str_at("namespace").or(holder.str_at("metadata.namespace"));
    ObjectKey::new(SOURCE_GROUP, text("kind"), namespace.unwrap_or_default(), text("name"))
}

/// `directory` without `path` at its end.
pub fn root_above(directory: &Path, path: &str) -> Option<PathBuf> {
    let path: PathBuf = clamp(path).into();
    directory.ancestors().nth(path.iter().count()).filter(|_| directory.ends_with(&path)).map(Path::to_owned)
}

#[derive(Clone)]
pub struct Found {
    pub artifact: Arc<Artifact>,
    /// Why the source may hold other files than these.
    pub doubt: Option<SourceDoubt>,
    /// Nothing but the path says that these files are the source.
    pub is_guess: bool,
}

/// Finds the sources of one tree.
pub struct Locator<'l, 'b> {
    pub inventory: &'l Inventory<'l>,
    pub sources: &'l mut Sources<'b>,
    pub known: &'l Known,
    /// Where the tree starts.
    pub home: &'l Path,
    /// The directory of the manifest that asks. A source's root may be any around it.
    pub near: &'l Path,
    /// The source that `home` is the root of.
    pub home_source: Option<&'l ObjectKey>,
    pub allows_remote_charts: bool,
}

impl Locator<'_, '_> {
    /// `path` is the directory that is wanted. If nothing else identifies the source, that path existing here does.
    pub fn find(&mut self, source: &ObjectKey, path: &str, depth: usize) -> Result<Found, Skip> {
        if depth > MAX_INCLUDE_DEPTH {
            return Err(Skip::Other(format!("{source} includes itself")));
        }
        let object: Option<Arc<BuiltObject>> = self.known.get(source);
        let definition: &Node = object.as_ref().map_or_else(|| self.as_written(source), |object| &object.node);
        let named: Option<PathBuf> = self.sources.named(source);
        if named.is_none() && definition.str_at("kind") == Some("ArtifactGenerator") {
            return generator::generate(self, definition, source, depth);
        }
        let (root, mut doubt) = match named {
            Some(root) => (root, None),
            None => self.root_of(source, definition, path)?,
        };
        let is_guess: bool = matches!(doubt, Some(SourceDoubt::OnlyItsPath(_)));
        let mut included: Vec<Arc<Artifact>> = Vec::new();
        for include in definition.at("spec.include").items() {
            let other =
                ObjectKey { name: include.str_at("repository.name").unwrap_or_default().into(), ..source.clone() };
            let found: Found = self.find(&other, include.str_at("fromPath").unwrap_or_default(), depth + 1)?;
            included.push(found.artifact);
            doubt = doubt.or(found.doubt);
        }
        let artifact = self.sources.artifact(&root, definition, &included);
        Ok(Found { artifact: artifact.map_err(|error| Skip::Other(format!("{error:#}")))?, doubt, is_guess })
    }

    /// For a source that the tree does not apply itself.
    pub fn as_written<'s>(&self, source: &ObjectKey) -> &'s Node
    where
        Self: 's,
    {
        let manifests = self.inventory.usage.manifests.iter();
        let mut namesakes = manifests.filter(|it| it.api.kind == source.kind && it.name() == source.name);
        let first: &Node = namesakes.next().map_or(Node::absent(), |manifest| manifest.file_node.node);
        let agree: bool = namesakes.all(|other| other.file_node.node.at("spec").same_data(first.at("spec")));
        if agree { first } else { Node::absent() }
    }

    /// With the doubt of [`Found`].
    fn root_of(
        &self,
        source: &ObjectKey,
        definition: &Node,
        path: &str,
    ) -> Result<(PathBuf, Option<SourceDoubt>), Skip> {
        let is_home = |home: &ObjectKey| {
            (&home.kind, &home.name) == (&source.kind, &source.name)
                && (home.namespace == source.namespace || source.namespace.is_empty())
        };
        if self.home_source.is_some_and(is_home) {
            return Ok((self.home.to_owned(), None));
        }
        let written: &str = definition.str_at("spec.url").unwrap_or_default();
        if written.ends_with("/flux-manifests") {
            return Err(Skip::FluxManifests);
        }
        let home: Option<Arc<BuiltObject>> = self.home_source.and_then(|home| self.known.get(home));
        let home: &Node = home.as_ref().map_or(Node::absent(), |home| &home.node);
        let url: Option<String> = normalise_remote(written).filter(|_| !is_unknown_text(written));
        let other_revision = || SourceDoubt::OtherRevision(source.clone());
        if url.is_some() && url == home.str_at("spec.url").and_then(normalise_remote) {
            let is_same: bool = definition.at("spec.ref").same_data(home.at("spec.ref"));
            return Ok((self.home.to_owned(), (!is_same).then(other_revision)));
        }
        let checkouts = &self.inventory.repository.checkouts;
        let remotes = || checkouts.iter().flat_map(|it| it.remotes.iter().map(move |remote| (it, remote.as_str())));
        if let Some((clone, _)) = remotes().find(|(_, remote)| url.is_some() && normalise_remote(remote) == url) {
            let is_pinned: bool = definition.at("spec.ref").entries().iter().any(|entry| entry.key != "branch");
            // A pull request is checked out under a name of its own, and is taken to be for the main branch.
            let is_here = |branch: &str| matches!(branch, "main" | "master") || clone.branch.as_deref() == Some(branch);
            let is_other_branch: bool = definition.str_at("spec.ref.branch").is_some_and(|branch| !is_here(branch));
            return Ok((clone.root.clone(), (is_pinned || is_other_branch).then(other_revision)));
        }
        let own_urls = remotes().map(|(_, remote)| remote).chain(home.str_at("spec.url"));
        let own_names: Vec<String> = own_urls.filter_map(repository_name).collect();
        let name: Option<String> = repository_name(written).filter(|_| source.kind == "GitRepository");
        let is_namesake: Option<bool> = name.filter(|_| !own_names.is_empty()).map(|name| own_names.contains(&name));
        // The path `./` exists in every source, so it does not show that these files are the source.
        let says_something: bool = !clamp(path).is_empty() || source.name == "flux-system" || is_namesake == Some(true);
        let directories: Vec<PathBuf> = directories_at(self.inventory.repository, self.near, path);
        match directories.iter().find_map(|directory| root_above(directory, path)) {
            Some(root) if says_something && is_namesake != Some(false) => {
                Ok((root, Some(SourceDoubt::OnlyItsPath(source.clone()))))
            }
            _ => Err(Skip::OtherSource(source.clone())),
        }
    }
}
