//! The behaviour changes whose reach `rules/behaviours.yaml` describes.

use std::cell::LazyCell;

use rayon::prelude::*;

use super::circumstances::Surroundings;
use super::sources::Sources;
use crate::catalog::{Affected, Behaviour, Condition, Effect, Rule, minor_of, short};
use crate::finding::{Applicability, Edit, Finding, Remedy, Severity, counted};
use crate::rules::subject::Subject;

use crate::inventory::usage::Role;
use crate::rules::{Context, Output, Reader};
use crate::yaml::Operation;

pub fn check<'c>(context: &'c Context<'c>, subjects: &[Subject<'c>], output: &mut Output) {
    if subjects.is_empty() {
        return;
    }
    let behaviours = &context.catalog.behaviours().behaviours;
    let rows =
        || behaviours.iter().flat_map(|behaviour| behaviour.affects.iter().map(move |affected| (behaviour, affected)));
    let secrets = LazyCell::new(|| {
        let with_secret = rows()
            .filter(|(_, affected)| affected.reads_secret())
            .flat_map(|(_, affected)| subjects.iter().filter(|subject| is_hit(context, subject, affected)));
        let mut names: Vec<&str> =
            with_secret.filter_map(|subject| subject.node.str_at("spec.secretRef.name")).collect();
        names.sort_unstable();
        names.dedup();
        Sources::named(context.inventory.repository, &names)
    });
    let surroundings = LazyCell::new(|| Surroundings::new(context));
    for (behaviour, affected) in rows() {
        let may_matter = |subject: &&Subject<'c>| {
            subject.kind == affected.kind
                && subject.readers.iter().any(|reader| severity(context, reader, behaviour, subject).is_some())
        };
        let mut hits: Vec<Subject<'c>> = subjects
            .par_iter()
            .filter(may_matter)
            .filter(|subject| is_hit(context, subject, affected))
            .copied()
            .collect();
        if hits.is_empty() {
            continue;
        }
        let mut extent = String::new();
        if affected.once {
            hits.retain(|subject| {
                subject
                    .manifest
                    .is_none_or(|(_, manifest)| manifest.place.file.in_scope && manifest.role != Role::Patch)
            });
            hits.dedup_by(|a, b| a.manifest.zip(b.manifest).is_some_and(|(a, b)| a.0 == b.0));
            extent = format!(" That concerns {}.", counted(hits.len(), &affected.kind));
            hits.truncate(1);
        }
        for subject in &hits {
            let doubt = if affected.reads_secret() { secret_doubt(&secrets, subject, affected) } else { Some("") };
            let Some(doubt) = doubt else { continue };
            output.push_for(subject.readers, |reader| {
                let mut severity = severity(context, reader, behaviour, subject)?;
                if !affected.only_if.iter().all(|it| surroundings.show(*it, subject, reader)) {
                    return None;
                }
                severity = if doubt.is_empty() { severity } else { severity.min(Severity::Warning) };
                let message = format!("From Flux {}: {}{extent}{doubt}", short(&behaviour.release), behaviour.change);
                let mut finding =
                    Finding::new(Rule::BehaviourChange, severity, message).remedy(remedy(behaviour, affected, subject));
                finding.change = Some(behaviour.id.clone());
                finding.breaks_in = Some(behaviour.release.clone()).filter(|release| reader.is_before(release));
                Some(subject.locate(finding, deciding_field(subject, affected)))
            });
        }
    }
}

fn is_hit(context: &Context<'_>, subject: &Subject<'_>, affected: &Affected) -> bool {
    let usage = &context.inventory.usage;
    // Where nothing was built, a field that is missing here may be set by another layer of the object.
    let may_be_supplied = |condition: &Condition| {
        let unbuilt =
            subject.manifest.filter(|_| subject.built.is_none() && condition.accepts_absence() && !affected.once);
        let mut layers = unbuilt.into_iter().flat_map(|(id, _)| usage.layers(id));
        layers.any(|layer| !condition.holds(usage.manifests[layer].place.node))
    };
    subject.kind == affected.kind && affected.when.iter().all(|it| it.holds(subject.node) && !may_be_supplied(it))
}

/// The one that a patch sets, if any: that patch is then what brings the change about.
fn deciding_field<'f>(subject: &Subject<'_>, affected: &'f Affected) -> &'f str {
    let mut fields = affected.when.iter().map(|condition| condition.field.as_str());
    let is_patched = |field: &&str| {
        let own = subject.manifest.and_then(|(_, manifest)| manifest.place.at(field));
        subject.place(field).is_some_and(|place| own.is_none_or(|own| !std::ptr::eq(own.node, place.node)))
    };
    fields.clone().find(is_patched).or(fields.next()).unwrap_or("spec")
}

/// None if the Secret shows that the object is not affected; otherwise what to add to the message.
fn secret_doubt<'c>(secrets: &Sources<'c>, subject: &Subject<'c>, affected: &Affected) -> Option<&'static str> {
    let definitions = secrets.get("Secret", subject.node.str_at("spec.secretRef.name").unwrap_or_default());
    let has = |key: &String| definitions.iter().any(|secret| secret.keys.contains(&key.as_str()));
    if definitions.is_empty() {
        // Most Secrets lack keys that a release newly asks for, and few have those that it retires.
        return (!affected.secret_lacks.is_empty())
            .then_some(" Its Secret is not among the scanned files, so check it.");
    }
    (affected.secret_has.iter().any(has) || !affected.secret_lacks.iter().all(has)).then_some("")
}

fn severity(
    context: &Context<'_>,
    reader: &Reader<'_>,
    behaviour: &Behaviour,
    subject: &Subject<'_>,
) -> Option<Severity> {
    let (release, target) = (&behaviour.release, &context.target.release.version);
    let is_past = reader.installed.is_some_and(|installed| installed.version >= *release);
    let is_over = behaviour
        .until
        .as_ref()
        .is_some_and(|until| if is_past { context.judge(reader).version >= *until } else { target >= until });
    if is_over || (!is_past && target < release) {
        return None;
    }
    if let Some(gate) = &behaviour.unless_gate
        && reader.installs.iter().all(|install| install.gate(&gate.controller, &gate.gate) == Some(gate.value))
    {
        return None;
    }
    // With the installed release unknown, an API version that the release lacks proves that it lies ahead.
    let is_crossed = match reader.installed {
        Some(_) => !is_past,
        None => {
            let lifecycle = context.catalog.kind(subject.kind).and_then(|kind| kind.lifecycle(subject.version));
            (context.target.named && minor_of(target) == minor_of(release))
                || lifecycle.and_then(|own| own.removed.as_ref()).is_some_and(|removed| removed <= release)
        }
    };
    match behaviour.effect {
        Effect::Breaks => context.severity_of_break(reader.installed, release),
        Effect::Changes => is_crossed.then_some(Severity::Warning),
        Effect::Note => (is_crossed || behaviour.lasting).then_some(Severity::Info),
    }
}

fn remedy(behaviour: &Behaviour, affected: &Affected, subject: &Subject<'_>) -> Remedy {
    let mut installed = subject.readers.iter().filter_map(|reader| reader.installed);
    if let Some(from) =
        behaviour.possible_from.as_ref().filter(|from| installed.any(|release| release.version < **from))
    {
        return Remedy::waiting(&behaviour.advice, from);
    }
    let layer = subject.place(deciding_field(subject, affected)).and_then(|place| subject.layer_of(&place));
    let Some(place) = layer.map(|(_, layer)| &layer.place).filter(|place| !place.source().templated) else {
        return Remedy::manual(&behaviour.advice);
    };
    if let Some(assignment) = &affected.set {
        // It keeps the old behaviour only where that is still in force.
        let is_before = subject
            .readers
            .iter()
            .all(|reader| reader.installed.is_some_and(|installed| installed.version < behaviour.release));
        let applicability = if assignment.safe && is_before { Applicability::Safe } else { Applicability::Unsafe };
        let operation = Operation::Set { path: place.path.keys(&assignment.field), value: assignment.value.clone() };
        return Remedy::with_edits(applicability, &behaviour.advice, vec![Edit::new(place, operation)]);
    }
    match affected.delete.as_ref().and_then(|field| place.at(field)) {
        Some(field) => Remedy::with_edits(Applicability::Unsafe, &behaviour.advice, vec![Edit::remove(&field)]),
        None => Remedy::manual(&behaviour.advice),
    }
}
