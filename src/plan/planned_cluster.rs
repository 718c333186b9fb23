//! One cluster as the plan moves it along.

use std::collections::BTreeSet;

use rayon::prelude::*;
use semver::Version;

use super::installer::{ClusterState, Installer};
use crate::catalog::{LooseVersion, Release};
use crate::inventory::{Install, stored_versions, written_versions};
use crate::rules::Context;
use crate::shell::{Access, Command, Remote};

pub struct PlannedCluster<'c> {
    pub install: &'c Install,
    pub installer: Installer<'c>,
    pub access: Access,
    pub wave: usize,
    pub installed: Version,
    /// The last stop that the plan has brought it to.
    pub release: &'c Release,
    /// What it then runs, which is another patch if its installer lacks that one.
    pub runs: LooseVersion,
    /// What each hop so far has installed on it.
    pub stops: Vec<Option<String>>,
    pub kubernetes: Option<LooseVersion>,
    pub kinds: BTreeSet<&'c str>,
    /// The kinds and versions that may still be in `storedVersions` or in managedFields.
    pub recorded: BTreeSet<(&'c str, &'c str)>,
}

/// The controllers that the scanned files have objects for.
pub fn controllers_in_use<'c>(context: &Context<'c>) -> BTreeSet<&'c str> {
    let manifests = context.inventory.usage.manifests.par_iter();
    let kinds = manifests.filter_map(|manifest| context.catalog.flux_kind(manifest.api.group, manifest.api.kind));
    let parts = kinds.fold(BTreeSet::new, |mut controllers, kind| {
        controllers.insert(kind.controller());
        controllers
    });
    parts.flatten_iter().collect()
}

/// The kinds of an installation's controllers, those that later releases add included.
pub fn kinds_of<'c>(context: &Context<'c>, install: &Install, in_use: &BTreeSet<&'c str>) -> BTreeSet<&'c str> {
    let with_crd = context.catalog.kinds().filter(|kind| install.served.contains_key(&kind.name));
    let running = install.controllers.iter().map(|controller| controller.name);
    let mut known: BTreeSet<&str> = with_crd.map(|kind| kind.controller()).chain(running).collect();
    if !known.is_empty() && install.live.is_none() {
        known.extend(in_use);
    }
    let kinds = context.catalog.kinds().filter(|kind| known.is_empty() || known.contains(kind.controller()));
    kinds.map(|kind| kind.name.as_str()).collect()
}

impl<'c> PlannedCluster<'c> {
    /// None if its release is unknown.
    pub fn new(context: &Context<'c>, install: &'c Install, asked: Access, in_use: &BTreeSet<&'c str>) -> Option<Self> {
        let (release, installed) = (install.release.as_ref()?, install.version.clone()?);
        let live = install.live.map(|index| &context.inventory.clusters[index]);
        let mut cluster = Self {
            install,
            installer: Installer::of(context.inventory, install),
            access: live.and_then(|live| live.read_through.clone()).unwrap_or(asked),
            wave: 0,
            runs: LooseVersion { version: installed.clone(), has_patch: true },
            installed,
            release,
            stops: Vec::new(),
            kubernetes: install.kubernetes.clone(),
            kinds: kinds_of(context, install, in_use),
            recorded: BTreeSet::new(),
        };
        cluster.recorded = match live.filter(|live| live.gaps.is_empty() && live.namespace.is_none()) {
            Some(live) => {
                let crds = live.crds.iter().filter_map(|crd| Some((crd, crd.str_at("spec.names.kind")?)));
                let stored = crds.flat_map(|(crd, kind)| stored_versions(crd).map(move |version| (kind, version)));
                let objects = live.flux_objects.iter().filter_map(|object| Some((object, object.str_at("kind")?)));
                let written = objects
                    .flat_map(|(object, kind)| written_versions(object).map(move |(_, version)| (kind, version)));
                stored.chain(written).filter(|(kind, version)| release.serves(kind, version)).collect()
            }
            None => cluster.served(),
        };
        Some(cluster)
    }

    pub fn state(&self) -> ClusterState<'_> {
        ClusterState { install: self.install, access: &self.access, runs: &self.runs, stops: &self.stops }
    }

    fn served(&self) -> BTreeSet<(&'c str, &'c str)> {
        let crds = self.kinds.iter().filter_map(|kind| self.release.crds.get(*kind));
        crds.flat_map(|crd| crd.versions.iter().map(|api| (crd.kind.as_str(), api.name.as_str()))).collect()
    }

    /// What `to` stores and the present release cannot read.
    pub fn newly_stored(&self, to: &Release) -> Vec<String> {
        let kinds = self.kinds.iter().filter(|kind| self.release.crds.contains(**kind));
        let stored = kinds.filter_map(|kind| Some((kind, to.storage(kind)?)));
        let unreadable = stored.filter(|(kind, version)| !self.release.serves(kind, version));
        unreadable.map(|(kind, version)| format!("{kind} {version}")).collect()
    }

    /// Whether its Kubernetes is below the floor of `to`, or is unknown while the floor rises.
    pub fn may_be_too_old_for(&self, to: &Release) -> bool {
        match &self.kubernetes {
            Some(version) => !to.accepts_kubernetes(version),
            None => self.release.kubernetes != to.kubernetes,
        }
    }

    /// From here on anything that the release serves may get recorded, since any client may write it.
    pub fn move_to(&mut self, release: &'c Release, runs: LooseVersion) {
        (self.release, self.runs) = (release, runs);
        self.recorded = self.served();
        self.kubernetes = self.kubernetes.take().map(|version| match release.kubernetes_floor() {
            Some(floor) if !release.accepts_kubernetes(&version) => {
                LooseVersion { has_patch: floor.patch > 0, version: floor }
            }
            _ => version,
        });
    }
}

/// One command that acts on each of the clusters, until it fails on one.
pub fn on_each<'c>(clusters: &[&PlannedCluster<'c>], action: impl Fn(&PlannedCluster<'c>) -> Remote) -> Command {
    Command::all(clusters.iter().map(|cluster| Command::on(&cluster.access, action(cluster))))
}

pub fn names<'c>(clusters: &[&PlannedCluster<'c>]) -> Vec<String> {
    clusters.iter().map(|cluster| cluster.install.name.clone()).filter(|name| !name.is_empty()).collect()
}
