//! Findings to ordered steps. No I/O.

mod document;
mod hop;
mod item;
mod migrate;
mod prepare;
mod route;
mod site;
mod upgrade;

use anyhow::{Result, bail};
use semver::Version;

pub use document::{Hop, Item, Plan, Step};
pub use route::Route;

use crate::catalog::{Release, Rule, minor_of, short};
use crate::finding::{Finding, listed};
use crate::inventory::Install;
use crate::rules::{Context, Output};
use route::Window;
use site::Site;

/// How the user ran `plan`, to repeat in its commands. Words are quoted, each after a space.
#[derive(Debug, Default)]
pub struct Options {
    pub every_minor: bool,
    /// The paths and the config. None if no files were read.
    pub files: Option<String>,
    /// The flags that reach each cluster that was read, in their order.
    pub access: Vec<String>,
}

/// The release that a cluster should go to next, if it is behind the target.
pub fn next_hop(context: &Context<'_>, install: &Install) -> Option<Version> {
    let site = Site::new(context, install)?;
    let route = Route::new(context.catalog, context.target.release, site.kinds(context), Vec::new());
    Some(route.stops(site.release, false)?.first()?.version.clone())
}

/// The rewrites that need one release and must be made before another.
fn windows(findings: &[Finding]) -> Vec<Window> {
    let windows = findings
        .iter()
        .filter(|finding| {
            finding.change.is_some() || matches!(finding.rule, Rule::CommitTemplate | Rule::ControllerFlag)
        })
        .filter_map(|finding| {
            let (opens, closes) = (finding.fix.as_ref()?.waits_for.clone()?, finding.breaks_in.clone()?);
            (opens < closes).then(|| Window { opens, closes, what: finding.message.clone() })
        });
    let mut windows: Vec<Window> = windows.collect();
    windows.sort();
    windows.dedup();
    windows
}

pub fn plan<'c>(context: &'c Context<'c>, output: &'c Output, options: &'c Options) -> Result<Plan> {
    let target = context.target.release;
    let installs = &context.inventory.installs;
    let mut sites: Vec<Site<'c>> = installs.iter().filter_map(|install| Site::new(context, install)).collect();
    let Some(current) = sites.iter().map(|site| site.installed.clone()).min() else {
        bail!("the installed Flux is unknown: name it with --current VERSION, or read it with --cluster");
    };
    if current > target.version {
        bail!(
            "Flux {current} is newer than the target {}, and no plan goes back: a cluster that has stored a newer version refuses older CRDs",
            target.version
        );
    }
    if current < context.catalog.releases()[0].version {
        bail!("Flux {current} is older than the catalog; reinstall Flux and apply the repository again");
    }
    let windows = windows(&output.findings);
    let mut planner = hop::Planner::new(context, &output.findings, options);
    let mut hops: Vec<Hop> = Vec::new();
    // The oldest clusters always move next, so a shared file only ever needs a version that all its readers serve.
    while let Some(from) = sites
        .iter()
        .map(|site| site.release)
        .filter(|release| release.version < target.version)
        .min_by_key(|release| &release.version)
    {
        let mut group: Vec<&mut Site<'c>> =
            sites.iter_mut().filter(|site| site.release.version == from.version).collect();
        let route = Route::new(
            context.catalog,
            target,
            group.iter().flat_map(|site| site.kinds(context)).collect(),
            windows.clone(),
        );
        let Some(to) = route.stops(from, options.every_minor).and_then(|stops| stops.first().copied()) else {
            bail!(
                "there is no safe way on from Flux {}: {}",
                from.version,
                route.obstacle(from, target).unwrap_or_default()
            );
        };
        hops.push(planner.hop(&mut group, (from, to), route.why(from, to)));
    }
    let mut steps = planner.finish(&mut sites, !hops.is_empty());
    if let Some(last) = hops.last_mut() {
        last.steps.append(&mut steps);
    }
    let notes = notes(context, &sites, &hops, options);
    Ok(Plan {
        schema_version: 1,
        current,
        target: target.version.clone(),
        complete: output.gaps.is_empty(),
        hops,
        steps,
        notes,
        unchecked: output.gaps.clone(),
    })
}

fn notes(context: &Context<'_>, sites: &[Site<'_>], hops: &[Hop], options: &Options) -> Vec<String> {
    let mut notes: Vec<String> = Vec::new();
    let unknown: Vec<&str> = context
        .inventory
        .installs
        .iter()
        .filter(|install| install.version.is_none())
        .map(|install| install.name.as_str())
        .collect();
    if !unknown.is_empty() {
        notes.push(format!("The Flux of {} is unknown, so this plan leaves it out.", listed(&unknown, 5)));
    }
    if hops.is_empty() {
        return notes;
    }
    if sites.iter().any(|site| site.install.live.is_none()) {
        notes.push("No cluster was read, so every old version is taken to be stored. With --cluster, steps that are not needed are left out.".to_owned());
    }
    if sites.iter().any(|site| site.install.served.is_empty() && site.install.controllers.is_empty()) {
        notes.push("The installed controllers are unknown, so the route allows for all of them.".to_owned());
    }
    if options.files.is_none() {
        let rows = context
            .catalog
            .migrations
            .fields
            .iter()
            .filter_map(|row| Some((row, row.possible_from.as_ref()?, row.cut_off.as_ref()?)));
        for (row, opens, closes) in rows.filter(|(_, opens, closes)| {
            opens < closes && hops.iter().any(|hop| hop.from < **opens && hop.to >= **closes)
        }) {
            notes.push(format!("If a {} uses `{}`, also stop at a release from {} on and before {} to rewrite it. Give your repository to have this checked.", row.kind, row.field, short(opens), short(closes)));
        }
    }
    notes
}

/// How many minors lie from one release to another.
fn distance(context: &Context<'_>, from: &Release, to: &Release) -> usize {
    let minors = context.catalog.last_patches().map(|release| minor_of(&release.version));
    minors.filter(|minor| minor_of(&from.version) < *minor && *minor <= minor_of(&to.version)).count()
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::*;
    use crate::catalog::{Catalog, compare_api_versions};
    use crate::inventory::{Inventory, Repository, Stated};
    use crate::rules::Target;

    /// Follows the plan with a model of the API server, from the worst start: every served version stored and in use.
    fn follow(catalog: &Catalog, start: &Release, plan: &Plan) {
        let served = |release: &Release| -> BTreeSet<(String, String)> {
            release
                .crds
                .values()
                .flat_map(|crd| crd.versions.iter().map(|api| (crd.kind.to_string(), api.name.to_string())))
                .collect()
        };
        let storage = |release: &Release| -> BTreeSet<(String, String)> {
            release.crds.values().map(|crd| (crd.kind.to_string(), crd.storage().to_owned())).collect()
        };
        let (mut stored, mut used, mut installed) = (served(start), served(start), start);
        for hop in &plan.hops {
            let to = catalog.at(&hop.to);
            assert_eq!(hop.from, installed.version);
            for step in &hop.steps {
                if step.commands.iter().any(|command| command.contains("fix --current")) {
                    let mut shared = Vec::from_iter(&served(installed) & &served(to));
                    shared.sort_by(|a, b| compare_api_versions(&a.1, &b.1));
                    let newest: BTreeMap<String, String> = shared.into_iter().collect();
                    used = used.into_iter().map(|(kind, _)| (kind.clone(), newest[&kind].clone())).collect();
                } else if step.commands.iter().any(|command| command.ends_with("--apply")) {
                    stored = storage(installed);
                } else if step.verify == "flux check" {
                    let dropped = &(&stored | &used) - &served(to);
                    assert!(dropped.is_empty(), "{} to {}: {dropped:?} at {}", plan.current, plan.target, hop.to);
                    stored.extend(storage(to));
                    installed = to;
                }
            }
        }
        assert_eq!(installed.version, plan.target);
    }

    #[test]
    fn no_hop_between_any_two_minors_drops_a_stored_or_used_version() {
        let (catalog, repository) = (Catalog::built_in().unwrap(), Repository::default());
        for from in catalog.last_patches() {
            let inventory = Inventory::new(
                &catalog,
                &repository,
                &[],
                Stated { flux: Some(from.version.clone()), ..Stated::default() },
            );
            for release in catalog.last_patches().filter(|to| to.version > from.version) {
                let context = Context::new(&catalog, &inventory, Target { release, named: true });
                follow(&catalog, from, &plan(&context, &Output::default(), &Options::default()).unwrap());
            }
        }
    }
}
