//! The next release that a fleet stops at, and which clusters stop there.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::faults::Faults;
use super::planned_cluster::PlannedCluster;
use super::route::{Route, Window};
use crate::catalog::Release;
use crate::rules::Context;

/// The releases at the start and at the end of a hop.
pub type Leg<'c> = (&'c Release, &'c Release);

pub struct Stop<'c> {
    pub release: &'c Release,
    pub why: String,
    /// Indexes the clusters, in their order.
    pub members: Vec<usize>,
}

/// The nearest of all next stops, so that a shared file always has a version that every cluster group serves.
pub fn next<'c>(
    context: &Context<'c>,
    clusters: &[PlannedCluster<'c>],
    windows: &[Window],
    faults: &Faults<'c>,
    every_minor: bool,
) -> Result<Option<Stop<'c>>> {
    let target: &Release = context.target.release;
    let route = |cluster: &PlannedCluster<'c>| {
        Route::new(context.catalog, target, cluster.kinds.clone(), windows.to_vec()).avoiding(faults.of(cluster))
    };
    // In a fleet most clusters are alike, and share the search.
    let mut searched: BTreeMap<_, &'c Release> = BTreeMap::new();
    let mut wanted: Vec<(usize, &'c Release)> = Vec::new();
    for (index, cluster) in clusters.iter().enumerate().filter(|(_, cluster)| cluster.release.version < target.version)
    {
        let stored: Vec<_> = cluster.kinds.iter().map(|kind| (*kind, cluster.release.storage(kind))).collect();
        let key = (&cluster.release.version, stored, Vec::from_iter(faults.of(cluster).iter().map(|fault| &fault.id)));
        let search = || route(cluster).stops(cluster.release, every_minor)?.first().copied();
        let Some(stop) = searched.get(&key).copied().or_else(search) else {
            let obstacle: String = route(cluster).obstacle(cluster.release, target).unwrap_or_default();
            bail!("there is no safe way on from Flux {}: {obstacle}", cluster.release.version);
        };
        searched.insert(key, stop);
        wanted.push((index, stop));
    }
    let nearest = wanted.iter().min_by_key(|(index, stop)| (&stop.version, &clusters[*index].release.version));
    let Some(&(cause, release)) = nearest else { return Ok(None) };
    let mut members: Vec<usize> =
        wanted.iter().filter(|(_, stop)| stop.version == release.version).map(|(index, _)| *index).collect();
    // No wave gets a release that an earlier one has not reached, and one pin cannot say two releases.
    let must_join = |cluster: &PlannedCluster<'c>, members: &[usize]| {
        let mut members = members.iter().map(|member| &clusters[*member]);
        cluster.release.version < release.version
            && members.any(|member| cluster.wave < member.wave || cluster.installer.shares_pin(&member.installer))
    };
    while let Some(index) = (0..clusters.len()).find(|it| !members.contains(it) && must_join(&clusters[*it], &members))
    {
        members.push(index);
    }
    members.sort_unstable();
    Ok(Some(Stop { release, why: route(&clusters[cause]).why(clusters[cause].release, release), members }))
}
