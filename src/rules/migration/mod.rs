//! Old API versions and fields in files, and everything that must move together with them.

mod constraint;
mod crd_patch;
mod destination;
mod field;
mod json_patch;
mod json_value;
mod manifest;
mod patch_order;
mod reference;
mod repair;
mod rewrite;
mod schema;
mod selector;
mod text;
mod validate;
mod verdict;

use rayon::prelude::*;

pub use manifest::unit_of;
pub use rewrite::operations;

use super::{Context, Output};
use destination::Destinations;

pub fn check(context: &Context<'_>, output: &mut Output) {
    let destinations = Destinations::new(context);
    let parts = (0..context.inventory.usage.manifests.len()).into_par_iter().fold(Output::default, |mut output, id| {
        if manifest::check(context, &destinations, id, &mut output) {
            field::check(context, &destinations, id, &mut output);
            schema::check(context, &destinations, id, &mut output);
        }
        output
    });
    output.extend(parts.collect());
    selector::check(context, &destinations, output);
    json_patch::check(context, &destinations, output);
    json_value::check(context, &destinations, output);
    crd_patch::check(context, output);
    reference::check(context, output);
    text::check(context, output);
}
