//! Pure functions from inventory and catalog to findings.

mod behaviour;
mod context;
mod coverage;
mod drift;
mod editable;
mod flux_v1;
mod live;
mod migration;
mod output;
mod skew;
mod unreadable;

use rayon::prelude::*;

pub use context::{Context, Reader, Target};
pub use migration::operations as rewrite_operations;
pub use output::Output;

type Check = fn(&Context<'_>, &mut Output);

/// The registry. One check may report under several rule ids.
const CHECKS: &[Check] = &[
    migration::check,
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
    all.finish(context.inventory.repository);
    all
}
