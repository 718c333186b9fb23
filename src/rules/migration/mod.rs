//! Old API versions and fields in files, and everything that must move together with them.

mod constraint;
mod crd;
mod crd_patch;
mod destination;
mod extension;
mod field;
mod json_patch;
mod json_value;
mod manifest;
mod patch_order;
mod patch_string;
mod reference;
mod repair;
mod rewrite;
mod schema;
mod schema_comment;
mod selector;
mod text;
mod unread;
mod validate;
mod verdict;

use rayon::prelude::*;

pub use constraint::is_patched;
pub use rewrite::operations;
pub use validate::undeclared_fields;

use super::subject::{self, Subject};
use super::{Context, Output};
use destination::Destinations;

/// Their findings are held twice while they are gathered.
const MANIFESTS_AT_ONCE: usize = 1024;

/// The checks of what names a version or a field without being a manifest.
const BESIDE_MANIFESTS: [for<'c> fn(&'c Context<'c>, &Destinations<'c>, &mut Output); 8] = [
    |context, destinations, output| selector::check(context, destinations, output),
    |context, destinations, output| json_patch::check(context, destinations, output),
    |context, destinations, output| json_value::check(context, destinations, output),
    |context, _, output| crd_patch::check(context, output),
    |context, _, output| reference::check(context, output),
    |context, _, output| text::check(context, output),
    |context, _, output| schema_comment::check(context, output),
    |context, destinations, output| unread::check(context, destinations, output),
];

pub fn check<'c>(context: &'c Context<'c>, output: &mut Output) {
    let destinations = Destinations::new(context);
    let count: usize = context.inventory.usage.manifests.len();
    output.findings.reserve(2 * count);
    for first in (0..count).step_by(MANIFESTS_AT_ONCE) {
        output.gather((first..count.min(first + MANIFESTS_AT_ONCE)).into_par_iter(), |id, output| {
            if manifest::check(context, &destinations, id, output) {
                field::check(context, &destinations, id, output);
                if let Some(subject) = Subject::written(context, id, context.unbuilt_cluster_groups(id)) {
                    schema::check(context, &destinations, subject, None, output);
                }
            }
        });
    }
    let built: Vec<Subject<'c>> = subject::built(context).collect();
    let crds = crd::Crds::new(&built);
    output.gather(built.par_iter(), |subject, output| {
        if manifest::check_built(context, subject, output) {
            schema::check(context, &destinations, *subject, crds.of(subject), output);
        }
    });
    output.gather(BESIDE_MANIFESTS.par_iter(), |check, output| check(context, &destinations, output));
}
