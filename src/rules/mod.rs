//! Pure functions from inventory and catalog to findings.

mod applied_by;
mod behaviour;
mod build;
mod chart;
mod context;
mod coverage;
mod drift;
mod dry_run;
mod editable;
mod flux_v1;
mod kubernetes;
mod live;
mod migration;
mod output;
mod skew;
mod subject;
mod unreadable;
mod variant;

use rayon::prelude::*;

pub use behaviour::faults_on_the_way;
pub use context::{ClusterGroup, Context, Target};
pub use migration::{operations as rewrite_operations, undeclared_fields};
pub use output::Output;

type Check = fn(&Context<'_>, &mut Output);

/// The registry. One check may report under several rule ids.
const CHECKS: &[Check] = &[
    migration::check,
    build::check,
    chart::check,
    kubernetes::check,
    dry_run::check,
    unreadable::check,
    coverage::check,
    skew::check,
    behaviour::check,
    behaviour::check_substitution,
    flux_v1::check,
    live::check,
    drift::check,
];

/// Runs every check. The result is sorted, and has nothing from files that were read only for context.
pub fn run(context: &Context<'_>) -> Output {
    let mut all = Output::default();
    all.gather(CHECKS.par_iter(), |check, output| check(context, output));
    all.gaps.extend(context.inventory.repository.gaps.iter().cloned());
    all.gaps.extend(context.inventory.clusters.iter().flat_map(|cluster| cluster.gaps.iter().cloned()));
    applied_by::settle(context, &mut all);
    all.finish(context.inventory.repository);
    all
}

/// Only the errors for which the installed Flux cannot apply what a Kustomization builds.
pub fn check_applies(context: &Context<'_>) -> Vec<crate::finding::Finding> {
    let mut output = Output::default();
    [migration::check, behaviour::check_substitution].iter().for_each(|check| check(context, &mut output));
    applied_by::settle(context, &mut output);
    output.findings.retain(|it| it.severity == crate::finding::Severity::Error && it.breaks_in.is_none());
    output.findings
}

/// Only what is wrong with the builds of `appliers`, wherever the line at fault lies.
pub fn check_builds(context: &Context<'_>, appliers: &[crate::inventory::Applier<'_>]) -> Output {
    let mut output = Output::default();
    build::report(context.inventory, appliers, &mut output);
    applied_by::settle(context, &mut output);
    output
}
