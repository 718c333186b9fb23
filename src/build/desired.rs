//! What each live Kustomization last applied, for drift to compare with.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use rayon::prelude::*;
use semver::Version;
use serde_json::Value;

use super::Stage;
use super::kustomize::{Dialect, Recipe, Runner};
use super::output::Output;
use super::post_build::{PostBuild, as_applied};
use super::source::{Artifact, Finder, source_of};
use super::substitute::Strictness;
use super::variables::Values;
use crate::drift::release_of;
use crate::inventory::{
    BuiltObject, Cluster, Desired, Gap, Install, Inventory, ObjectKey, Owner, Packed, Render, Sensitive,
};
use crate::yaml::{Node, Unknown};

impl Stage {
    pub fn desired(&self, inventory: &Inventory<'_>) -> Desired {
        let mut desired = Desired::default();
        for (position, (cluster, install)) in inventory.live().enumerate().filter(|_| self.settings.is_wanted) {
            let mut by_source: BTreeMap<(ObjectKey, &str), Vec<&Owner>> = BTreeMap::new();
            for owner in cluster.owners.iter().filter(|it| it.key.kind == "Kustomization" && !it.objects.is_empty()) {
                let definition: &Node = cluster.definition(owner);
                let revision: &str = definition.str_at("status.lastAppliedRevision").unwrap_or_default();
                by_source.entry((source_of(definition), revision)).or_default().push(owner);
            }
            let checkouts = &inventory.repository.checkouts;
            let mut finder = Finder { named: &self.settings.sources, checkouts, cluster, notes: Vec::new() };
            for ((source, revision), owners) in by_source {
                let noted: usize = finder.notes.len();
                let Some(artifact) = finder.artifact(&source, revision, 0).transpose() else { continue };
                let is_presumed: bool = finder.notes.len() > noted;
                let render = |owner: &&Owner| {
                    let artifact: &Artifact = artifact.as_ref().map_err(|error| anyhow!("{error:#}"))?;
                    let runner: &Runner = self.runner().map_err(|why| anyhow!("{why}"))?;
                    Renderer::new(runner, cluster, cluster.definition(owner), install).render(artifact, &owner.objects)
                };
                let results: Vec<Result<Render>> = owners.par_iter().map(render).collect();
                for (owner, result) in owners.iter().zip(results) {
                    match result {
                        Ok(render) => drop(
                            desired.renders.insert((position, owner.key.clone()), Render { is_presumed, ..render }),
                        ),
                        Err(error) => desired.gaps.push(gap(cluster, owner, &error)),
                    }
                }
            }
            desired.notes.extend(finder.notes);
        }
        desired
    }
}

fn gap(cluster: &Cluster, owner: &Owner, error: &anyhow::Error) -> Gap {
    // kustomize quotes what it cannot read, and a patch may hold a variable's value.
    let why: String = cluster.concealer.clone().unwrap_or_default().conceal_text(&format!("{error:#}")).into_owned();
    Gap { cluster: Some(cluster.name.clone()), ..Gap::new(format!("drift from Git in {}", owner.key), why) }
}

/// An object, the pieces of it that were made from a variable's value, and the object as it was built.
type Finished = (Value, Vec<String>, Arc<BuiltObject>);

pub struct Renderer<'r> {
    runner: &'r Runner,
    cluster: &'r Cluster,
    definition: &'r Node,
    release: Version,
    strictness: Strictness,
}

impl<'r> Renderer<'r> {
    pub fn new(runner: &'r Runner, cluster: &'r Cluster, definition: &'r Node, install: &Install) -> Self {
        let release: Version = release_of(install);
        let gate: Option<bool> = install.gate("kustomize-controller", "StrictPostBuildSubstitutions");
        Self { runner, cluster, definition, strictness: Strictness::of(&release, gate), release }
    }

    pub fn build(&self, artifact: &Artifact) -> Result<Output> {
        let recipe = Recipe::new(self.definition.at("spec"), Dialect::of(&self.release));
        // A live Kustomization's patches may hold any value that its parent put there.
        let build = self.runner.build(artifact, &recipe, recipe.spec.get("patches").is_none());
        match build.left_out.first() {
            Some(remote) => bail!("{remote} is remote; pass --allow-remote-bases to fetch it"),
            None => Ok(build.output.map_err(|fault| anyhow!(fault.cause))?.to_vec()),
        }
    }

    /// The objects that Flux applies, given what kustomize printed.
    pub fn finish(&self, built: &Output) -> Result<Vec<Finished>> {
        let values: Values = Values::in_cluster(self.definition, self.cluster).map_err(|why| anyhow!(why))?;
        let (definition, strictness, documents) = (self.definition, self.strictness, &self.runner.documents);
        let done = PostBuild { definition, values: &values, strictness, documents }.run(built);
        if let Some(failure) = done.failure {
            bail!(failure.cause);
        }
        let objects = done.objects.iter().zip(done.inserted);
        Ok(objects
            .filter_map(|(it, inserted)| Some((as_applied(&it.node, definition, &self.release)?, inserted, it.clone())))
            .collect())
    }

    /// By key and safe to show. Fails unless they are the objects of `inventory`.
    fn render(&self, artifact: &Artifact, inventory: &[ObjectKey]) -> Result<Render> {
        let mut unmatched: BTreeSet<&ObjectKey> = inventory.iter().collect();
        let mut objects: Vec<Finished> = self.finish(&self.build(artifact)?)?;
        let mut render = Render::default();
        if self.definition.at("spec.decryption").is_mapping() {
            let renames: Vec<(String, String)> =
                objects.iter().filter_map(|it| self.true_name(&it.0, inventory)).collect();
            for (object, ..) in objects.iter_mut().filter(|_| !renames.is_empty()) {
                let text = renames.iter().fold(object.to_string(), |text, (ours, flux)| text.replace(ours, flux));
                *object = serde_json::from_str(&text)?;
            }
            render.renames = renames;
        }
        let mut has_unknown_names: bool = false;
        for (object, inserted, built) in objects {
            let key: ObjectKey = self.key(&object);
            if Unknown::Unresolved.is_in(&key.name) || Unknown::Unresolved.is_in(&key.namespace) {
                has_unknown_names = true;
                continue;
            }
            ensure!(
                unmatched.remove(&key),
                "the render holds a {} that the inventory lacks, so it is not what Flux applied",
                key.kind
            );
            let mut node: Node = serde_json::from_value(object)?;
            render.placeholders_agree = self.cluster.conceal(&mut node);
            render.inserted.insert(key.clone(), inserted.into_iter().map(Sensitive::new).collect());
            render.built.insert(key.clone(), built);
            render.objects.insert(key, Packed::new(&node));
        }
        match unmatched.first().filter(|_| !has_unknown_names) {
            Some(key) => bail!("the render lacks {key} of the inventory, so it is not what Flux applied"),
            None => Ok(render),
        }
    }

    /// kustomize gives a namespace to every kind that it does not know.
    fn key(&self, object: &Value) -> ObjectKey {
        let text = |pointer: &str| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let (group, kind) = (crate::inventory::split_api_version(text("/apiVersion")).0, text("/kind"));
        let is_namespaced: bool = self.cluster.kind(group, kind).is_none_or(|kind| kind.namespaced);
        ObjectKey::new(
            group,
            kind,
            if is_namespaced { text("/metadata/namespace") } else { "" },
            text("/metadata/name"),
        )
    }

    /// A Secret generated from encrypted files has another hash in its name than the one that Flux, decrypting, gets.
    fn true_name(&self, object: &Value, inventory: &[ObjectKey]) -> Option<(String, String)> {
        let stem = |key: &ObjectKey| {
            let (stem, _) = key.name.rsplit_once('-').filter(|(_, hash)| hash.len() == 10 && key.is("", "Secret"))?;
            Some((key.namespace.clone(), stem.to_owned()))
        };
        let ours: ObjectKey = self.key(object);
        let own_stem = stem(&ours).filter(|_| !inventory.contains(&ours))?;
        let flux: &ObjectKey = inventory.iter().find(|key| stem(key).as_ref() == Some(&own_stem))?;
        Some((ours.name.into(), flux.name.to_string()))
    }
}
