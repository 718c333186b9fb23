//! Which version each manifest moves to.

use std::cmp::Ordering;

use rayon::prelude::*;

use super::verdict;
use crate::catalog::{Release, compare_api_versions, short};
use crate::finding::{Applicability, Edit, Remedy};
use crate::inventory::selector_matches;
use crate::inventory::usage::{Api, Manifest, ManifestId, Patch, Usage};
use crate::rules::{ClusterGroup, Context};

/// The newest version that every cluster group serves, and the target too if there is one such. None if that is the
/// present version, or if the present one works and is newer.
pub fn newest_served<'c>(context: &Context<'c>, cluster_groups: &[&ClusterGroup<'c>], api: Api<'_>) -> Option<&'c str> {
    if let Some(own) = context.catalog.migrations.deprecation(api.group, api.kind, api.version) {
        return Some(&own.replacement);
    }
    let kind = context.catalog.flux_kind(api.group, api.kind)?;
    let serves = |release: &Release, version: &str| release.serves(api, version);
    let served_today = |version: &&str| {
        cluster_groups.iter().all(|cluster_group| serves(context.current_release(cluster_group), version))
    };
    let mut candidates = kind.versions.iter().rev().map(|lifecycle| lifecycle.version.as_str()).filter(served_today);
    let served_later =
        |version: &&str| cluster_groups.iter().all(|cluster_group| serves(context.target_for(cluster_group), version));
    let newest = candidates.clone().find(served_later).or_else(|| candidates.next())?;
    let is_step_back = compare_api_versions(newest, api.version).is_lt();
    let works = served_today(&api.version) && (served_later(&api.version) || !served_later(&newest));
    (newest != api.version && !(is_step_back && works)).then_some(newest)
}

/// The remedy for a version on its own: `edits` writes the one that is given to it.
pub fn remedy(
    context: &Context<'_>,
    api: Api<'_>,
    destination: Option<&str>,
    edits: impl FnOnce(&str) -> Vec<Edit>,
) -> Remedy {
    let Some(version) = destination else { return verdict::wait_for_successor(context, api) };
    let wanted = format!("use {}/{version}", api.group);
    if compare_api_versions(version, api.version) == Ordering::Less {
        return Remedy::with_edits(
            Applicability::Unsafe,
            format!("{wanted} for now, or upgrade Flux first"),
            edits(version),
        );
    }
    let mut remedy = Remedy::with_edits(Applicability::Safe, wanted, edits(version));
    if context.catalog.kind(api).is_some() && !context.target.release.serves(api, version) {
        let later = verdict::wait_for_successor(context, Api { version, ..api });
        remedy.description += &format!(" now; {}", later.description);
        remedy.waits_for = later.waits_for;
    }
    remedy
}

pub fn destination_in<'c>(context: &Context<'c>, cluster_groups: &[ClusterGroup<'c>], api: Api<'_>) -> Option<&'c str> {
    newest_served(context, &cluster_groups.iter().collect::<Vec<&ClusterGroup<'c>>>(), api)
}

/// Whether kustomize matches the patch to its base by the version in its body.
pub fn matches_by_body(patch: &Patch<'_>) -> bool {
    patch.target.is_none()
}

/// Whether kustomize ignores the version in the body, since every use of the patch has a target.
pub fn has_ignored_version(usage: &Usage<'_>, manifest: &Manifest<'_>) -> bool {
    manifest.role == crate::inventory::usage::Role::Patch
        && !manifest.body_of.iter().any(|patch| matches_by_body(&usage.patches[*patch]))
}

pub struct Destinations<'c>(Vec<Option<&'c str>>);

impl<'c> Destinations<'c> {
    /// Manifests that one patch or selector matches by version move as one, as far as the oldest cluster group of any allows.
    pub fn new(context: &'c Context<'c>) -> Self {
        let usage = &context.inventory.usage;
        let mut groups = Groups((0..usage.manifests.len()).collect());
        for (id, manifest) in usage.manifests.iter().enumerate() {
            let patches =
                manifest.body_of.iter().map(|patch| &usage.patches[*patch]).filter(|patch| matches_by_body(patch));
            let bases = patches.flat_map(|patch| usage.bases_through(id, patch));
            bases.filter(|base| usage.manifests[*base].api == manifest.api).for_each(|base| groups.join(id, base));
        }
        for selector in usage.selectors.iter().filter(|selector| !selector.api.version.is_empty()) {
            let is_version = selector_matches(selector.api.version);
            let mut hits: Vec<ManifestId> = selector
                .reach
                .objects
                .iter()
                .copied()
                .filter(|id| is_version(usage.manifests[*id].api.version))
                .collect();
            hits.sort_by_key(|id| usage.manifests[*id].api);
            hits.windows(2)
                .filter(|pair| usage.manifests[pair[0]].api == usage.manifests[pair[1]].api)
                .for_each(|pair| groups.join(pair[0], pair[1]));
        }
        let mut cluster_groups: Vec<Vec<&ClusterGroup<'c>>> = vec![Vec::new(); usage.manifests.len()];
        for (id, manifest) in usage.manifests.iter().enumerate() {
            let known = &mut cluster_groups[groups.leader(id)];
            for cluster_group in context.cluster_groups(manifest.file_node.file.id) {
                if !known.iter().any(|other| std::ptr::eq(*other, cluster_group)) {
                    known.push(cluster_group);
                }
            }
        }
        let leaders: Vec<ManifestId> = (0..usage.manifests.len()).map(|id| groups.leader(id)).collect();
        let manifests = usage.manifests.par_iter().zip(leaders);
        Self(
            manifests.map(|(manifest, leader)| newest_served(context, &cluster_groups[leader], manifest.api)).collect(),
        )
    }

    /// None if the manifest stays as it is.
    pub fn of(&self, id: ManifestId) -> Option<&'c str> {
        self.0[id]
    }

    /// The version of the deployed object that a manifest is part of: now, and after the fix.
    pub fn effective<'u>(&self, usage: &Usage<'u>, id: ManifestId) -> (&'u str, &'u str)
    where
        'c: 'u,
    {
        let base = has_ignored_version(usage, &usage.manifests[id]).then(|| usage.bases(id).next()).flatten();
        let id = base.filter(|base| usage.manifests[*base].api.kind == usage.manifests[id].api.kind).unwrap_or(id);
        let version = usage.manifests[id].api.version;
        (version, self.of(id).unwrap_or(version))
    }
}

/// Disjoint sets of manifests.
struct Groups(Vec<ManifestId>);

impl Groups {
    fn leader(&mut self, mut id: ManifestId) -> ManifestId {
        while self.0[id] != id {
            self.0[id] = self.0[self.0[id]];
            id = self.0[id];
        }
        id
    }

    fn join(&mut self, left: ManifestId, right: ManifestId) {
        let (left, right) = (self.leader(left), self.leader(right));
        self.0[left] = right;
    }
}

impl Remedy {
    /// For a change that needs a newer Flux than is installed.
    pub(super) fn once_installed(what: &str, release: &semver::Version) -> Self {
        Self::waiting(format!("once Flux {} is installed: {what}", short(release)), release)
    }
}
