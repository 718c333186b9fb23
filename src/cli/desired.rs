//! The flags for rendering a checkout, and the rendering itself.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result, anyhow, bail};
use rayon::prelude::*;
use semver::Version;

use super::sources::{Finder, NamedSource, SOURCE_GROUP, parse_source};
use crate::drift::substitute::Strictness;
use crate::drift::{Feature, PostBuild, release_of};
use crate::inventory::{Cluster, Desired, Gap, Install, Inventory, ObjectKey, Owner, Render};
use crate::repo::render::{Artifact, Dialect, Kustomize, Renderer};
use crate::yaml::Node;

#[derive(clap::Args, Clone, Debug, Default)]
pub struct DesiredArgs {
    /// The directory that holds a source, where its revision and URL do not tell; repeatable
    #[arg(long, value_name = "NAMESPACE/NAME=DIR", value_parser = parse_source, help_heading = "Drift")]
    source: Vec<NamedSource>,
    /// Let kustomize fetch the remote bases that a kustomization names
    #[arg(long, help_heading = "Drift")]
    allow_remote_bases: bool,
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
