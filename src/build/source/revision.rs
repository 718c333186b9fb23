//! Finds the files of the revision that a cluster last applied: in a checkout, or where `--source` says.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};

use super::{Artifact, MAX_INCLUDE_DEPTH, NamedSource};
use crate::inventory::SOURCE_GROUP;
use crate::inventory::{Checkout, Cluster, ObjectKey, normalise_remote};
use crate::repo::files::{commit_of, files_of_commit, files_on_disk, has_commit, is_shallow};
use crate::yaml::Node;

pub struct Finder<'f> {
    pub named: &'f [NamedSource],
    pub checkouts: &'f [Checkout],
    pub cluster: &'f Cluster,
    pub notes: Vec<String>,
}

impl<'f> Finder<'f> {
    fn definition(&self, source: &ObjectKey) -> Option<&'f Node> {
        self.cluster.flux_objects.iter().find(|object| ObjectKey::of(object) == *source)
    }

    /// None if the source is not at hand.
    pub fn artifact(&mut self, source: &ObjectKey, revision: &str, depth: usize) -> Result<Option<Artifact>> {
        let unread = Node::default();
        let definition: &Node = self.definition(source).unwrap_or(&unread);
        let commit: Option<&str> = commit_of(revision).filter(|_| source.kind == "GitRepository");
        let named: Option<&Path> = self.named.iter().rfind(|named| named.is(source)).map(|named| &*named.directory);
        let clones = || self.checkouts.iter().filter(|checkout| checkout.is_git);
        let mut candidates = named.into_iter().chain(clones().filter(|_| named.is_none()).map(|it| &*it.root));
        let holder: Option<(&Path, &str)> =
            commit.and_then(|it| Some((candidates.find(|root| has_commit(root, it))?, it)));
        let url: Option<String> = definition.str_at("spec.url").and_then(normalise_remote);
        let is_clone =
            |checkout: &Checkout| checkout.remotes.iter().any(|it| url.is_some() && normalise_remote(it) == url);
        let files = match (holder, named) {
            (Some((root, commit)), _) => {
                files_of_commit(root, commit, definition.at("spec.recurseSubmodules").as_bool() == Some(true))?
            }
            (None, Some(directory)) => {
                let shown = directory.display();
                self.notes.push(format!("The files in {shown} are taken for what Flux last applied from {source}."));
                files_on_disk(directory)?
            }
            (None, None) if clones().any(is_clone) => bail!(
                "git does not find the applied revision `{revision}` in the checkout of {source}; {}, or \
                 pass --source {}/{}=DIR to compare with the files as they are",
                match clones().any(|it| is_clone(it) && is_shallow(&it.root)) {
                    true => "that clone is shallow, so run `git fetch --unshallow`",
                    false => "run `git fetch`",
                },
                source.namespace,
                source.name,
            ),
            (None, None) => return Ok(None),
        };
        ensure!(depth < MAX_INCLUDE_DEPTH, "{source} includes itself");
        let mut included: Vec<Arc<Artifact>> = Vec::new();
        for include in definition.at("spec.include").items() {
            let name: &str = include.str_at("repository.name").unwrap_or_default();
            let other = ObjectKey::new(SOURCE_GROUP, "GitRepository", &source.namespace, name);
            let revision = self.definition(&other).and_then(|other| other.str_at("status.artifact.revision"));
            let artifact: Option<Artifact> = self.artifact(&other, revision.unwrap_or_default(), depth + 1)?;
            included.push(
                artifact
                    .map(Arc::new)
                    .with_context(|| format!("{source} includes {other}; name its checkout with --source"))?,
            );
        }
        Artifact::new(Arc::new(files), definition, &included).map(Some)
    }
}
