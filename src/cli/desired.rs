//! The flags for rendering a checkout, and the rendering itself.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use rayon::prelude::*;
use semver::Version;

use crate::drift::substitute::Strictness;
use crate::drift::{Feature, PostBuild, release_of};
use crate::inventory::{
    Checkout, Cluster, Desired, Gap, Install, Inventory, ObjectKey, Owner, Render, normalise_remote,
};
use crate::repo::render::{
    Artifact, Dialect, Kustomize, Renderer, commit_of, files_of_commit, files_on_disk, has_commit,
};
use crate::yaml::Node;

const SOURCE_GROUP: &str = "source.toolkit.fluxcd.io";
const MAX_INCLUDE_DEPTH: usize = 8;

#[derive(clap::Args, Debug, Default)]
pub struct DesiredArgs {
    /// The directory that holds a source, where its revision and URL do not tell; repeatable
    #[arg(long, value_name = "NAMESPACE/NAME=DIR", value_parser = parse_source, help_heading = "Drift")]
    source: Vec<NamedSource>,
    /// Let kustomize fetch the remote bases that a kustomization names
    #[arg(long, help_heading = "Drift")]
    allow_remote_bases: bool,
}

#[derive(Clone, Debug)]
struct NamedSource {
    namespace: String,
    name: String,
    directory: PathBuf,
}

impl NamedSource {
    fn is(&self, source: &ObjectKey) -> bool {
        source.namespace == self.namespace && source.name == self.name
    }
}

fn parse_source(text: &str) -> Result<NamedSource> {
    let parts = text.split_once('=').and_then(|(source, directory)| Some((source.split_once('/')?, directory)));
    let ((namespace, name), directory) = parts.context("expected NAMESPACE/NAME=DIR")?;
    ensure!(Path::new(directory).is_dir(), "{directory} is not a directory");
    Ok(NamedSource { namespace: namespace.into(), name: name.into(), directory: directory.into() })
}

/// A source, and the revision of it that a Kustomization last applied.
type Applied<'c> = (ObjectKey, &'c str);

fn applied<'c>(cluster: &'c Cluster, owner: &Owner) -> Applied<'c> {
    let definition: &Node = cluster.definition(owner);
    let text = |path: &str| definition.str_at(path).unwrap_or_default();
    let namespace: &str = definition.str_at("spec.sourceRef.namespace").unwrap_or(&owner.key.namespace);
    let source = ObjectKey::new(SOURCE_GROUP, text("spec.sourceRef.kind"), namespace, text("spec.sourceRef.name"));
    (source, text("status.lastAppliedRevision"))
}

fn kustomizations(cluster: &Cluster) -> impl Iterator<Item = &Owner> {
    cluster.owners.iter().filter(|owner| owner.key.kind == "Kustomization" && !owner.objects.is_empty())
}

impl DesiredArgs {
    pub fn render(&self, inventory: &Inventory<'_>) -> Result<Desired> {
        let mut desired = Desired::default();
        let mut used: BTreeSet<ObjectKey> = BTreeSet::new();
        for (position, (cluster, install)) in inventory.live().enumerate() {
            let mut by_source: BTreeMap<Applied<'_>, Vec<&Owner>> = BTreeMap::new();
            kustomizations(cluster).for_each(|owner| by_source.entry(applied(cluster, owner)).or_default().push(owner));
            let mut finder =
                Finder { named: &self.source, checkouts: &inventory.repository.checkouts, cluster, notes: Vec::new() };
            for ((source, revision), owners) in by_source {
                let Some(artifact) = finder.artifact(&source, revision, 0).transpose() else { continue };
                let render = |owner: &&Owner| match &artifact {
                    Ok(artifact) => self.render_one(artifact, cluster, install, owner),
                    Err(error) => Err(anyhow!("{error:#}")),
                };
                for (owner, result) in owners.iter().zip(owners.par_iter().map(render).collect::<Vec<Result<Render>>>())
                {
                    match result {
                        Ok(render) => drop(desired.renders.insert((position, owner.key.clone()), render)),
                        Err(error) => desired.gaps.push(gap(cluster, owner, &error)),
                    }
                }
            }
            desired.notes.extend(finder.notes);
            used.extend(cluster.owners.iter().map(|owner| applied(cluster, owner).0));
            used.extend(cluster.flux_objects.iter().map(ObjectKey::of).filter(|key| key.group == SOURCE_GROUP));
        }
        match self.source.iter().find(|named| !used.iter().any(|source| named.is(source))) {
            Some(named) => bail!("--source: no cluster that was read has a source {}/{}", named.namespace, named.name),
            None => Ok(desired),
        }
    }

    fn render_one(&self, artifact: &Artifact, cluster: &Cluster, install: &Install, owner: &Owner) -> Result<Render> {
        let kustomize = Kustomize::find().context("rendering needs kustomize or kubectl on PATH")?;
        let (kustomization, release): (&Node, Version) = (cluster.definition(owner), release_of(install));
        let dialect = Dialect {
            annotates_origin: Feature::OriginAnnotations.is_in(&release),
            merges_images: Feature::MergesImages.is_in(&release),
        };
        let built = Renderer { kustomize, allow_remote_bases: self.allow_remote_bases }.build(
            artifact,
            kustomization,
            dialect,
        )?;
        let gate: Option<bool> = install.gate("kustomize-controller", "StrictPostBuildSubstitutions");
        let strictness = Strictness::of(&release, gate);
        PostBuild { cluster, kustomization, release: &release, strictness }.render(&built, &owner.objects)
    }
}

fn gap(cluster: &Cluster, owner: &Owner, error: &anyhow::Error) -> Gap {
    // kustomize quotes what it cannot read, and a patch may hold a variable's value.
    let why: String = cluster.concealer.clone().unwrap_or_default().conceal_text(&format!("{error:#}")).into_owned();
    Gap { cluster: Some(cluster.name.clone()), ..Gap::new(format!("drift from Git in {}", owner.key), why) }
}

/// Finds the files of one cluster's sources.
struct Finder<'f> {
    named: &'f [NamedSource],
    checkouts: &'f [Checkout],
    cluster: &'f Cluster,
    notes: Vec<String>,
}

impl<'f> Finder<'f> {
    fn definition(&self, source: &ObjectKey) -> Option<&'f Node> {
        self.cluster.flux_objects.iter().find(|object| ObjectKey::of(object) == *source)
    }

    /// None if the source is not at hand.
    fn artifact(&mut self, source: &ObjectKey, revision: &str, depth: usize) -> Result<Option<Artifact>> {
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
                "git does not find the applied revision `{revision}` in the checkout of {source}; run `git fetch`, or \
                 pass --source {}/{}=DIR to compare with the files as they are",
                source.namespace,
                source.name,
            ),
            (None, None) => return Ok(None),
        };
        ensure!(depth < MAX_INCLUDE_DEPTH, "{source} includes itself");
        let mut included: Vec<Artifact> = Vec::new();
        for include in definition.at("spec.include").items() {
            let name: &str = include.str_at("repository.name").unwrap_or_default();
            let other = ObjectKey::new(SOURCE_GROUP, "GitRepository", &source.namespace, name);
            let revision = self.definition(&other).and_then(|other| other.str_at("status.artifact.revision"));
            let artifact: Option<Artifact> = self.artifact(&other, revision.unwrap_or_default(), depth + 1)?;
            included
                .push(artifact.with_context(|| format!("{source} includes {other}; name its checkout with --source"))?);
        }
        Artifact::new(files, definition, &included).map(Some)
    }
}
