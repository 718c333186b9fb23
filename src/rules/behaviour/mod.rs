//! What a release changes although the schema does not, reported where it hits this user's objects.

mod circumstances;
mod commit_template;
mod declared;
mod flags;
mod hits;
mod sources;
mod subject;
mod substitution;
mod variable_uses;

use super::{Context, Output};

pub fn check(context: &Context<'_>, output: &mut Output) {
    let subjects = subject::all(context);
    declared::check(context, &subjects, output);
    commit_template::check(context, &subjects, output);
    flags::check(context, &subjects, output);
}

pub use substitution::check as check_substitution;
