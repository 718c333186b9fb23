//! One cluster as the plan moves it along.

use std::collections::BTreeSet;

use semver::Version;

use crate::catalog::{LooseVersion, Release};
use crate::inventory::{Install, stored_versions};
use crate::rules::Context;

pub struct Site<'c> {
    pub install: &'c Install,
    pub installed: Version,
    /// Where the plan has brought it so far.
    pub release: &'c Release,
    pub kubernetes: Option<LooseVersion>,
    /// The kinds and versions that may still be in `storedVersions` or in managedFields.
    pub recorded: BTreeSet<(&'c str, &'c str)>,
}

impl<'c> Site<'c> {
    /// None if its release is unknown.
    pub fn new(context: &Context<'c>, install: &'c Install) -> Option<Self> {
        let release = install.release.as_ref()?;
        let mut site = Self {
            install,
            installed: install.version.clone()?,
            release,
            kubernetes: install.kubernetes.clone(),
            recorded: BTreeSet::new(),
        };
        site.recorded = match install
            .live
            .map(|index| &context.inventory.clusters[index])
            .filter(|cluster| cluster.gaps.is_empty())
        {
            Some(cluster) => {
                let crds = cluster.crds.iter().filter_map(|crd| Some((crd, crd.str_at("spec.names.kind")?)));
                let stored = crds.flat_map(|(crd, kind)| stored_versions(crd).map(move |version| (kind, version)));
                let objects = cluster.flux_objects.iter().filter_map(|object| Some((object, object.str_at("kind")?)));
                let written = objects.flat_map(|(object, kind)| {
                    crate::inventory::written_versions(object).map(move |(_, version)| (kind, version))
                });
                stored.chain(written).filter(|(kind, version)| release.serves(kind, version)).collect()
            }
            None => site.served(context),
        };
        Some(site)
    }

    /// The kinds of its controllers, those that later releases add included.
    pub fn kinds(&self, context: &Context<'c>) -> BTreeSet<&'c str> {
        let Install { served, controllers, .. } = self.install;
        let with_crd =
            context.catalog.kinds().filter(|kind| served.contains_key(&kind.name)).map(|kind| kind.controller());
        let mut known: BTreeSet<&str> = with_crd.chain(controllers.iter().map(|controller| controller.name)).collect();
        if !known.is_empty() {
            let used = context.inventory.usage.manifests.iter().filter(|_| self.install.live.is_none());
            known.extend(
                used.filter_map(|manifest| context.catalog.flux_kind(manifest.api.group, manifest.api.kind))
                    .map(|kind| kind.controller()),
            );
        }
        context
            .catalog
            .kinds()
            .filter(|kind| known.is_empty() || known.contains(kind.controller()))
            .map(|kind| kind.name.as_str())
            .collect()
    }

    fn served(&self, context: &Context<'c>) -> BTreeSet<(&'c str, &'c str)> {
        let crds = self.kinds(context).into_iter().filter_map(|kind| self.release.crds.get(kind));
        crds.flat_map(|crd| crd.versions.iter().map(|api| (crd.kind.as_str(), api.name.as_str()))).collect()
    }

    /// From here on anything that the release serves may get recorded, since any client may write it.
    pub fn move_to(&mut self, context: &Context<'c>, release: &'c Release) {
        self.release = release;
        self.recorded = self.served(context);
    }
}
