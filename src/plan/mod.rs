//! Findings to ordered steps. No I/O.

mod document;
mod faults;
pub mod gate;
mod hop;
mod installer;
mod item;
mod migrate;
mod planned_cluster;
mod prepare;
mod route;
mod shared;
mod stop;
mod summary;
mod upgrade;
mod waves;

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use semver::Version;

pub use document::{ClusterRoute, Concern, Hop, Item, Plan, Step, StepKind, Summary, Wave, WaveOrder};
pub use route::Route;

use crate::catalog::{Release, Rule, minor_of, short};
use crate::config;
use crate::finding::{Finding, counted, listed, sentence};
use crate::inventory::Install;
use crate::rules::{Context, Output};
use crate::shell::Access;
use faults::Faults;
pub use planned_cluster::controllers_in_use;
use planned_cluster::{PlannedCluster, kinds_of};
use route::Window;

#[derive(Debug, Default)]
pub struct Options {
    pub every_minor: bool,
    /// The paths and the config, to repeat in commands: quoted words, each after a space. None if no files were read.
    pub files: Option<String>,
    /// Without any, the order is guessed.
    pub waves: Vec<config::Wave>,
}

/// The release that a cluster should go to next, if it is behind the target.
pub fn next_hop<'c>(context: &Context<'c>, install: &Install, in_use: &BTreeSet<&'c str>) -> Option<Version> {
    let kinds = kinds_of(context, install, in_use);
    let route = Route::new(context.catalog, context.target.release, kinds, Vec::new());
    Some(route.stops(install.release.as_ref()?, false)?.first()?.version.clone())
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
    let (asked, in_use) =
        (Access::asked_of_each(installs.iter().map(|it| it.name.as_str())), controllers_in_use(context));
    let clusters =
        installs.iter().zip(asked).filter_map(|(install, asked)| PlannedCluster::new(context, install, asked, &in_use));
    let mut clusters: Vec<PlannedCluster<'_>> = clusters.collect();
    let Some(current) = clusters.iter().map(|cluster| cluster.installed.clone()).min() else {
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
    let moving: Vec<&Install> = clusters.iter().map(|cluster| cluster.install).collect();
    // A fleet's config also lies in the way of a run for one of its clusters, or for none.
    let is_lone: bool = installs.len() == 1 && options.files.is_none();
    let order = match options.waves.is_empty() || is_lone {
        true => waves::guessed(&moving),
        false => waves::configured(&options.waves, installs, &moving)?,
    };
    clusters.iter_mut().zip(&order.wave_of).for_each(|(cluster, wave)| cluster.wave = *wave);
    clusters.sort_by_key(|cluster| cluster.wave);
    let windows = windows(&output.findings);
    let on_the_way: Vec<Finding> = crate::rules::faults_on_the_way(context);
    let faults = Faults::among(context.catalog, output.findings.iter().chain(&on_the_way));
    let mut planner = hop::Planner::new(context, &output.findings, faults.clone(), options, &order.waves, &clusters);
    let mut hops: Vec<Hop> = Vec::new();
    while let Some(stop) = stop::next(context, &clusters, &windows, &faults, options.every_minor)? {
        hops.push(planner.hop(&mut clusters, stop));
    }
    let mut steps = planner.finish(&clusters, !hops.is_empty());
    if let Some(last) = hops.last_mut() {
        last.steps.append(&mut steps);
    }
    let assumed: Vec<String> = assumptions(context, output, &clusters, !hops.is_empty());
    let gaps = output.gaps.iter().map(|gap| {
        let cluster: String = gap.cluster.iter().map(|name| format!(" in {name}")).collect();
        sentence(&format!("{}{cluster}: {}", gap.what, gap.why))
    });
    let not_checked: Vec<String> = gaps.chain(assumed.iter().cloned()).collect();
    let notes: Vec<String> = [order.notes.clone(), assumed, possible_stops(context, &hops, options)].concat();
    let routes = clusters.iter().map(|cluster| ClusterRoute {
        name: cluster.install.name.clone(),
        wave: order.waves[cluster.wave].name.clone(),
        installed_by: cluster.install.method.name(),
        from: cluster.installed.clone(),
        stops: cluster.stops.clone(),
        context_variable: cluster.access.variable().map(str::to_owned),
    });
    let plan = Plan {
        schema_version: 1,
        current,
        target: target.version.clone(),
        complete: output.gaps.is_empty(),
        summary: Summary::default(),
        clusters: routes.collect(),
        wave_order: order.source,
        waves: order.waves,
        hops,
        steps,
        notes,
        unchecked: output.gaps.clone(),
    };
    Ok(Plan { summary: summary::of(&plan, not_checked), ..plan })
}

/// What the user did not give, and so was not checked.
fn assumptions(context: &Context<'_>, output: &Output, clusters: &[PlannedCluster<'_>], has_hops: bool) -> Vec<String> {
    let inventory = context.inventory;
    let mut notes: Vec<String> = Vec::new();
    let unknown = inventory.installs.iter().filter(|install| install.version.is_none());
    let unknown: Vec<&str> = unknown.map(|install| install.name.as_str()).collect();
    if !unknown.is_empty() {
        notes.push(format!("The Flux of {} is unknown, so this plan leaves it out.", listed(&unknown, 5)));
    }
    if let Some(namespace) = inventory.clusters.iter().find_map(|cluster| cluster.namespace.as_ref()) {
        notes.push(format!("Only the objects of the namespace {namespace} were read, but the steps act on all."));
    }
    let unread: usize = clusters.iter().filter(|cluster| cluster.install.live.is_none()).count();
    if unread > 0 && has_hops {
        let which: String = match unread == clusters.len() {
            true => "No cluster was read".to_owned(),
            false => format!("Of {}, {unread} had only Git to go by", counted(clusters.len(), "cluster")),
        };
        notes.push(format!("{which}, so drift is unknown and every old version counts as stored. Add `--context`."));
    }
    if inventory.repository.files().is_empty() && !inventory.clusters.is_empty() {
        notes.push("No repository was read, so its manifests may need more than this plan says.".to_owned());
    }
    if has_hops
        && clusters.iter().any(|cluster| cluster.install.served.is_empty() && cluster.install.controllers.is_empty())
    {
        notes.push("The installed controllers are unknown, so the route allows for all of them.".to_owned());
    }
    notes.extend(output.notes.iter().filter(|note| !note.contains("end of life")).map(|note| sentence(note)));
    notes
}

/// The rewrites that would force a further stop, where no files say whether they are needed.
fn possible_stops(context: &Context<'_>, hops: &[Hop], options: &Options) -> Vec<String> {
    let mut notes: Vec<String> = Vec::new();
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
                if step.kind == StepKind::Git {
                    let mut shared = Vec::from_iter(&served(installed) & &served(to));
                    shared.sort_by(|a, b| compare_api_versions(&a.1, &b.1));
                    let newest: BTreeMap<String, String> = shared.into_iter().collect();
                    used = used.into_iter().map(|(kind, _)| (kind.clone(), newest[&kind].clone())).collect();
                } else if step.kind == StepKind::Storage {
                    stored = storage(installed);
                } else if step.kind == StepKind::Upgrade {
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
