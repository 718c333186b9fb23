//! The next release that a fleet stops at, and which clusters stop there.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::faults::Faults;
use super::route::{Route, Window};
use super::site::Site;
use crate::catalog::Release;
use crate::rules::Context;

pub struct Stop<'c> {
    pub release: &'c Release,
    pub why: String,
    /// Indexes the sites, in their order.
    pub members: Vec<usize>,
}

/// The nearest of all next stops, so that a shared file always has a version that every reader serves.
pub fn next<'c>(
    context: &Context<'c>,
    sites: &[Site<'c>],
    windows: &[Window],
    faults: &Faults<'c>,
    every_minor: bool,
) -> Result<Option<Stop<'c>>> {
    let target: &Release = context.target.release;
    let route = |site: &Site<'c>| {
        Route::new(context.catalog, target, site.kinds.clone(), windows.to_vec()).avoiding(faults.of(site))
    };
    // In a fleet most clusters are alike, and share the search.
    let mut searched: BTreeMap<_, &'c Release> = BTreeMap::new();
    let mut wanted: Vec<(usize, &'c Release)> = Vec::new();
    for (index, site) in sites.iter().enumerate().filter(|(_, site)| site.release.version < target.version) {
        let stored: Vec<_> = site.kinds.iter().map(|kind| (*kind, site.release.storage(kind))).collect();
        let key = (&site.release.version, stored, Vec::from_iter(faults.of(site).iter().map(|fault| &fault.id)));
        let search = || route(site).stops(site.release, every_minor)?.first().copied();
        let Some(stop) = searched.get(&key).copied().or_else(search) else {
            let obstacle: String = route(site).obstacle(site.release, target).unwrap_or_default();
            bail!("there is no safe way on from Flux {}: {obstacle}", site.release.version);
        };
        searched.insert(key, stop);
        wanted.push((index, stop));
    }
    let nearest = wanted.iter().min_by_key(|(index, stop)| (&stop.version, &sites[*index].release.version));
    let Some(&(cause, release)) = nearest else { return Ok(None) };
    let mut members: Vec<usize> =
        wanted.iter().filter(|(_, stop)| stop.version == release.version).map(|(index, _)| *index).collect();
    // No wave gets a release that an earlier one has not reached, and one pin cannot say two releases.
    let must_join = |site: &Site<'c>, members: &[usize]| {
        let mut members = members.iter().map(|member| &sites[*member]);
        site.release.version < release.version
            && members.any(|member| site.wave < member.wave || site.installer.shares_pin(&member.installer))
    };
    while let Some(index) = (0..sites.len()).find(|it| !members.contains(it) && must_join(&sites[*it], &members)) {
        members.push(index);
    }
    members.sort_unstable();
    Ok(Some(Stop { release, why: route(&sites[cause]).why(sites[cause].release, release), members }))
}
