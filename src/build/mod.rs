//! Builds what each cluster applies, as kustomize-controller and helm-controller would.

mod builder;
mod chart;
mod desired;
mod known;
mod kustomize;
mod origin;
mod output;
mod post_build;
#[cfg(all(test, unix))]
mod recorded;
mod roots;
mod source;
pub mod substitute;
mod tree;
mod trials;
mod unclaimed;
mod variables;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, bail};

pub use chart::leaves;
pub use post_build::as_applied;
pub use source::{NamedSource, parse_source};
pub use trials::trials;
pub use variables::Given;

use crate::catalog::Release;
use crate::inventory::SOURCE_GROUP;
use crate::inventory::usage::Role;
use crate::inventory::{Applied, Concealer, Inventory, ObjectKey, Tree};
use crate::repo::Revision;
use builder::Builder;
use chart::Helm;
use kustomize::{Kustomize, Runner};

/// What to build in the place of the files on disk.
#[derive(Clone, Copy, Default)]
pub struct Overlay<'o> {
    /// Files as `fix` would write them.
    pub edits: &'o [(PathBuf, Arc<[u8]>)],
    /// It stands for the whole of its checkout.
    pub revision: Option<&'o Revision>,
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub is_wanted: bool,
    /// What could not be built is a gap.
    pub is_required: bool,
    /// A rule may point into any object, and not only into those that concern Flux.
    pub traces_every_object: bool,
    pub allow_remote_bases: bool,
    pub allow_remote_charts: bool,
    /// The Flux to be ready for. Its floor is the Kubernetes to render for, where none is known.
    pub target: Option<Release>,
    /// For one run of kustomize or helm.
    pub timeout: Duration,
    pub cache: Option<PathBuf>,
    pub sources: Vec<NamedSource>,
    pub given: Given,
}

/// It remembers what it has built, so a second call costs only what differs.
#[derive(Default)]
pub struct Stage {
    pub settings: Settings,
    runner: OnceLock<Result<Runner, String>>,
    helm: OnceLock<Helm>,
}

impl Stage {
    pub fn new(settings: Settings) -> Self {
        Self { settings, ..Self::default() }
    }

    /// One that builds nothing, and gives this reason.
    pub fn idle(why: &str) -> Self {
        Self { runner: Err(why.to_owned()).into(), ..Self::default() }
    }

    /// The error says why nothing can be built.
    fn runner(&self) -> Result<&Runner, &str> {
        let Settings { timeout, cache, allow_remote_bases, .. } = &self.settings;
        let start = || match self.settings.is_wanted {
            true => Kustomize::find(*timeout).map(|found| Runner::new(found, cache.clone(), *allow_remote_bases)),
            false => Err("--no-build was given".to_owned()),
        };
        self.runner.get_or_init(start).as_ref().map_err(String::as_str)
    }

    /// What the clusters apply from the scanned files.
    pub fn applied<'a>(&self, inventory: &Inventory<'a>, overlay: Overlay<'_>) -> Applied<'a> {
        let mut applied = match roots::has_any(inventory).then(|| self.runner()) {
            None => Applied::default(),
            Some(Err(why)) => Applied::nothing(why),
            Some(Ok(runner)) => self.build(runner, inventory, overlay),
        };
        applied.is_required = self.settings.is_required;
        applied
    }

    fn build<'a>(&self, runner: &Runner, inventory: &Inventory<'a>, overlay: Overlay<'_>) -> Applied<'a> {
        let concealer: Concealer = self.settings.given.concealer(inventory.clusters);
        let Settings { timeout, cache, allow_remote_charts, .. } = &self.settings;
        let helm: &Helm = self.helm.get_or_init(|| Helm::new(*timeout, cache.clone(), *allow_remote_charts));
        let mut builder = Builder::new((runner, helm), &self.settings, inventory, overlay, &concealer);
        let clusters = roots::of_clusters(&mut builder);
        let mut trees: Vec<Tree<'a>> = tree::follow(&mut builder, &clusters);
        let is_conclusive: bool = is_conclusive(inventory, &trees);
        if !is_conclusive {
            for find in [unclaimed::outermost, unclaimed::left_over] {
                let others = find(inventory, &trees);
                trees.extend(tree::follow(&mut builder, &others));
            }
        }
        let charts = unclaimed::charts(inventory, &trees);
        trees.extend(tree::follow(&mut builder, &charts));
        let secrets: Vec<String> = std::mem::take(&mut builder.secrets);
        builder.finish();
        let concealer: Concealer = concealer.with_values("value", secrets.iter().map(|value| (value.as_str(), true)));
        let mut applied = Applied::new(trees, inventory.repository);
        let programs: Vec<String> = [runner.kustomize.name.clone()].into_iter().chain(helm.name()).collect();
        applied.program = Some(programs.join(", "));
        (applied.is_conclusive, applied.concealer) = (is_conclusive, concealer);
        applied
    }

    /// A `--source` that names nothing is a typing error, and would leave the real source unread.
    pub fn check_sources(&self, inventory: &Inventory<'_>) -> Result<()> {
        let live = inventory.clusters.iter().flat_map(|cluster| &cluster.flux_objects);
        let built = inventory.applied.appliers().flat_map(|applier| applier.objects()).map(|object| object.node());
        let written = inventory.usage.manifests.iter().map(|manifest| manifest.file_node.node);
        let objects = live.chain(built).chain(written);
        for named in &self.settings.sources {
            let mut keys = objects.clone().flat_map(|object| {
                let references = ["spec.sourceRef", "spec.chart.spec.sourceRef", "spec.chartRef"];
                references
                    .map(|field| source::referred(object.at(field), object))
                    .into_iter()
                    .chain([ObjectKey::of(object)])
            });
            if !keys.any(|key| key.group == SOURCE_GROUP && named.is(&key)) {
                bail!("--source: no cluster or file that was read has a source {}/{}", named.namespace, named.name);
            }
        }
        Ok(())
    }
}

/// Whether the trees are all that any cluster takes from the scanned files.
fn is_conclusive(inventory: &Inventory<'_>, trees: &[Tree<'_>]) -> bool {
    let is_followed = |(position, install): (usize, &crate::inventory::Install)| {
        trees.iter().any(|tree| tree.install == Some(position) && tree.is_complete)
            || (install.entry.is_some() && !roots::is_in_scope(inventory, install))
    };
    // A chart or a ResourceSet may make Kustomizations that no build shows.
    let is_made_later = |manifest: &crate::inventory::usage::Manifest<'_>| {
        manifest.api.kind == "Kustomization" && (manifest.role == Role::Nested || manifest.file_node.source().templated)
    };
    inventory.installs.iter().enumerate().all(is_followed) && !inventory.usage.manifests.iter().any(is_made_later)
}
