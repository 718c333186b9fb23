//! What a release changes although the schema does not, reported where it hits this user's objects.

mod circumstances;
mod commit_template;
mod declared;
mod flags;
mod sources;
mod substitution;

use super::{Context, Output, subject};

pub fn check(context: &Context<'_>, output: &mut Output) {
    let subjects = subject::effective(context);
    declared::check(context, &subjects, output);
    commit_template::check(context, &subjects, output);
    flags::check(context, &subject::as_written(context), output);
}

pub use substitution::check as check_substitution;
