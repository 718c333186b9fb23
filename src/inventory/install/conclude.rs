//! From what was seen of an installation to its release. CRDs outrank images, which outrank labels and headers.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use compact_str::CompactString;
use rayon::prelude::*;
use semver::Version;

use super::{Controller, Install};
use crate::catalog::{Catalog, Crd, Release, minor_of};

/// Concludes every installation. In a fleet most look alike, and then share the search of the catalog.
pub fn all<'i>(installs: impl IntoIterator<Item = &'i mut Install>, catalog: &Catalog) {
    let mut alike: BTreeMap<_, Vec<&mut Install>> = BTreeMap::new();
    for install in installs {
        // Start afresh: the build stage may have changed the evidence since the last call.
        install.evidence.retain(|line| !install.explanation.contains(line));
        (install.version, install.release, install.is_assumed) = (None, None, false);
        let claimed = install.claimed().cloned();
        alike
            .entry((install.images(), install.served.clone(), install.fields.clone(), claimed))
            .or_default()
            .push(install);
    }
    alike.into_par_iter().for_each(|(_, installs)| {
        let Some(version) = installs[0].version(catalog) else { return };
        let release = installs[0].release(&version, catalog);
        for install in installs {
            install.explain(&version);
            (install.version, install.release) = (Some(version.clone()), Some(release.clone()));
        }
    });
}

impl Install {
    fn images(&self) -> Vec<(&'static str, Version)> {
        self.controllers.iter().filter_map(|own| Some((own.name, own.image.version()?))).collect()
    }

    fn version(&self, catalog: &Catalog) -> Option<Version> {
        let images = self.images();
        let claimed = self.claimed();
        let has_facts = !images.is_empty() || !self.served.is_empty();
        let best = catalog.releases().iter().filter(|_| has_facts).max_by_key(|release| {
            let crds = self
                .served
                .iter()
                .filter(|(kind, served)| release.crds.get(*kind).is_some_and(|crd| serves_exactly(crd, served)));
            let closeness =
                images.iter().filter_map(|(name, version)| Some((version, release.controllers.get(*name)?)));
            let (same_minor, not_newer, equal) =
                closeness.fold((0, 0, 0), |(same_minor, not_newer, equal), (own, shipped)| {
                    let is_same_minor = minor_of(own) == minor_of(shipped);
                    (
                        same_minor + i32::from(is_same_minor),
                        not_newer + i32::from(is_same_minor && shipped <= own),
                        equal + i32::from(own == shipped),
                    )
                });
            let is_claimed = claimed.is_some_and(|claimed| catalog.at(claimed).version == release.version);
            // A version in a header, label or pin decides the patch release, unless the images name another. Otherwise
            // the oldest is the cautious choice.
            let is_confirmed = is_claimed && not_newer as usize == images.len() && equal * 2 >= not_newer;
            (crds.count(), same_minor, is_confirmed, equal, is_claimed, not_newer, Reverse(&release.version))
        });
        let mut version = best.map(|release| release.version.clone()).or(claimed.cloned());
        if let (Some(found), Some(claimed)) = (&version, claimed)
            && (catalog.at(claimed).version == *found
                || (claimed > &catalog.newest().version && self.is_beyond(catalog)))
        {
            version = Some(claimed.clone());
        }
        version
    }

    /// The catalog's release, with the CRDs that were seen.
    fn release(&self, version: &Version, catalog: &Catalog) -> Release {
        let mut release = catalog.at(version).clone();
        for (kind, served) in self.served.iter() {
            let by_distance =
                catalog.releases().iter().filter_map(|other| other.crds.get(kind).map(|crd| (other, crd)));
            let same = by_distance.filter(|(_, crd)| serves_exactly(crd, served));
            // A distribution may take one CRD from a later release, for the sake of a new field.
            let lacks_field = |crd: &Crd| {
                let schema = catalog.schemas.get(crd.version(crd.storage()).map_or("", |api| &api.schema));
                self.fields
                    .get(kind)
                    .is_some_and(|fields| fields.iter().any(|field| !schema.properties.contains_key(field)))
            };
            let mut same: Vec<_> = same.collect();
            same.sort_by_key(|(other, _)| other.version < release.version);
            if let Some((_, crd)) = same.iter().find(|(_, crd)| !lacks_field(crd)).or(same.first()) {
                release.crds.insert(Arc::clone(crd));
            }
        }
        release
    }

    pub(in crate::inventory) fn is_newer_than(&self, catalog: &Catalog) -> bool {
        self.version.as_ref().is_some_and(|version| *version > catalog.newest().version) || self.is_beyond(catalog)
    }

    /// Whether a controller or a served version is newer than anything in the catalog.
    fn is_beyond(&self, catalog: &Catalog) -> bool {
        let is_newer = |own: &Controller| {
            let shipped = catalog.releases().iter().rev().find_map(|release| release.controllers.get(own.name));
            own.image.version().zip(shipped).is_some_and(|(own, shipped)| minor_of(&own) > minor_of(shipped))
        };
        let is_unknown = |(kind, served): (&CompactString, &Vec<CompactString>)| {
            let newest = catalog.kind(kind).and_then(|kind| kind.versions.last());
            served.iter().any(|version| {
                newest.is_none_or(|newest| crate::catalog::compare_api_versions(version, &newest.version).is_gt())
            })
        };
        self.controllers.iter().any(is_newer) || self.served.iter().any(is_unknown)
    }

    fn explain(&mut self, version: &Version) {
        let start: usize = self.evidence.len();
        let images = self.images();
        if !images.is_empty() {
            let mut tags: Vec<String> = images.iter().map(|(name, version)| format!("{name} {version}")).collect();
            tags.sort();
            tags.dedup();
            self.evidence.push(format!("images: {}", tags.join(", ")));
        }
        if self.controllers.iter().any(|own| own.image.version().is_none()) {
            self.evidence.push("some images have a digest or a tag that names no version".to_owned());
        }
        if !self.served.is_empty() {
            let only = if images.is_empty() && self.claim.is_none() {
                ", taken for the oldest release that has them"
            } else {
                ""
            };
            self.evidence.push(format!("the versions served by {} CRDs{only}", self.served.len()));
        }
        if let Some((claimed, source)) = &self.claim {
            let outranked = if claimed == version { "" } else { ", but images and CRDs outrank it" };
            self.evidence.push(format!("{source} says {claimed}{outranked}"));
        }
        self.explanation = self.evidence[start..].to_vec();
    }
}

fn serves_exactly(crd: &Crd, served: &[CompactString]) -> bool {
    crd.versions.len() == served.len() && served.iter().all(|version| crd.version(version).is_some())
}
