//! Which objects meet the conditions of a behaviour change, as they stand or under a patch.

use super::subject::Subject;
use crate::catalog::{Affected, Condition};
use crate::inventory::Place;
use crate::rules::Context;

/// The object if it is hit as it stands, or else under each patch that makes it so.
pub fn hits_of<'c>(context: &'c Context<'c>, subject: &Subject<'c>, affected: &Affected) -> Vec<Subject<'c>> {
    let is_hit = |subject: &Subject<'c>| affected.when.iter().all(|condition| holds(condition, subject));
    // A patch that has all the fields is a subject of its own.
    let is_hit_alone = |body: &Place<'_>| affected.when.iter().all(|condition| condition.holds(body.node));
    if subject.kind != affected.kind {
        return Vec::new();
    }
    let mut hits: Vec<Subject<'c>> = Vec::new();
    if is_hit(subject) {
        hits.push(*subject);
    } else if !affected.once {
        let patched = subject.patched(context).filter(is_hit);
        hits.extend(patched.filter(|hit| !hit.patch.is_some_and(|patch| patch.bodies.iter().any(is_hit_alone))));
        if hits.is_empty() {
            return hits;
        }
        for condition in &affected.when {
            let is_cure = |patched: &Subject<'c>| patched.is_patched(&condition.field) && !holds(condition, patched);
            let cures: Vec<Subject<'c>> = subject.patched(context).filter(is_cure).collect();
            hits.retain(|hit| !cures.iter().rev().any(|cure| outranks(cure, hit, &condition.field)));
        }
    }
    if hits.is_empty() || is_supplied_by_layer(context, subject, affected) { Vec::new() } else { hits }
}

fn holds(condition: &Condition, subject: &Subject<'_>) -> bool {
    condition.admits(subject.value(&condition.field))
}

/// Whether the first patch has the last word on a field. Where two files set it, each is taken for another cluster's.
fn outranks(first: &Subject<'_>, second: &Subject<'_>, field: &str) -> bool {
    let follows = first.patch.zip(second.patch).is_some_and(|(first, second)| {
        first.place.file.id == second.place.file.id && first.place.node.span > second.place.node.span
    });
    follows || !second.is_patched(field) || second.value(field).is_null()
}

/// A field that is missing here may be set by another layer of the object.
fn is_supplied_by_layer(context: &Context<'_>, subject: &Subject<'_>, affected: &Affected) -> bool {
    let usage = &context.inventory.usage;
    let mut absences = affected.when.iter().filter(|condition| condition.accepts_absence() && !affected.once);
    absences.any(|condition| {
        let mut layers = subject.manifest.into_iter().flat_map(|(id, _)| usage.layers(id));
        layers.any(|layer| !condition.holds(usage.manifests[layer].place.node))
    })
}
