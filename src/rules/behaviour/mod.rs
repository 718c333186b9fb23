//! What a release changes although the schema does not, reported where it hits this user's objects.

mod candidate;
mod circumstances;
mod commit_template;
mod declared;
mod flags;
mod mentions;
mod neighbours;
mod permissions;
mod sources;
mod substitution;
mod timing;

use super::{Context, Output, applied_by, subject};
use crate::finding::Finding;
use timing::Scope;

pub fn check(context: &Context<'_>, output: &mut Output) {
    let subjects = subject::effective(context);
    declared::check(context, Scope::Ends, &subjects, output);
    commit_template::check(context, &subjects, output);
    drop(subjects);
    flags::check(context, &subject::as_written(context), output);
}

/// What the faults of the releases between the installed one and the target would hit, if a plan stopped there.
pub fn faults_on_the_way(context: &Context<'_>) -> Vec<Finding> {
    let mut output = Output::default();
    declared::check(context, Scope::Between, &subject::effective(context), &mut output);
    applied_by::settle(context, &mut output);
    output.finish(context.inventory.repository);
    output.findings
}

pub use neighbours::Neighbours;
pub use substitution::check as check_substitution;
