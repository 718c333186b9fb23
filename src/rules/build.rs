//! Builds that fail, and what could not be built.

use std::collections::{BTreeMap, BTreeSet};

use super::{Context, Output, applied_by};
use crate::catalog::Rule;
use crate::finding::{Finding, Remedy, Severity, counted, listed, shell_word};
use crate::inventory::{
    AppliedObject, Applier, Culprit, Failure, Gap, Inventory, Location, ObjectKey, ObjectRef, Place, Skip, State,
};
use crate::yaml::Unknown;

const SHOWN: usize = 3;

pub fn check(context: &Context<'_>, output: &mut Output) {
    let appliers: Vec<Applier<'_>> = context.inventory.applied.appliers().collect();
    report(context.inventory, &appliers, output);
}

pub fn report(inventory: &Inventory<'_>, appliers: &[Applier<'_>], output: &mut Output) {
    let applied = &inventory.applied;
    let mut unbuilt: Vec<(String, String)> = skipped(appliers);
    unbuilt.extend(applied.unbuilt.as_ref().map(|why| {
        (
            "what the clusters apply".to_owned(),
            format!("{why}. Not checked: whether it builds, and what patches and variables make of it"),
        )
    }));
    for (what, why) in unbuilt {
        let why: String = Unknown::as_variables(&applied.concealer.conceal_text(&why));
        match applied.is_required {
            true => output.gaps.push(Gap::new(format!("the build of {what}"), why)),
            false => output.notes.push(format!("did not build {what}: {why}")),
        }
    }
    let mut unread: BTreeMap<&ObjectKey, usize> = BTreeMap::new();
    for applier in appliers {
        applier.kustomization.unread_sources.iter().for_each(|source| *unread.entry(source).or_default() += 1);
        if let State::Failed(failure) = &applier.kustomization.state {
            output.push(failed(inventory, *applier, failure));
        }
    }
    // Those of a Kustomization come from its parent's sources.
    for (source, count) in unread.into_iter().filter(|(source, _)| source.kind != "Kustomization") {
        let source: String = Unknown::as_variables(&applied.concealer.conceal_text(&source.to_string()));
        output.notes.push(format!(
            "the values in {source} are encrypted or not in Git, so what rests on them is not checked in {}; \
             give them with --vars",
            counted(count, "Kustomization")
        ));
    }
}

fn name<'s>(applier: &Applier<'s>) -> &'s str {
    if applier.kustomization.is_real { &applier.kustomization.name } else { &applier.tree.name }
}

/// What was not built, and why: once for each reason.
fn skipped(appliers: &[Applier<'_>]) -> Vec<(String, String)> {
    let mut reasons: BTreeMap<Skip, (usize, BTreeSet<&str>, BTreeSet<String>)> = BTreeMap::new();
    let mut first_source: Option<&ObjectKey> = None;
    for applier in appliers {
        let State::Skipped(skip) = &applier.kustomization.state else { continue };
        let (reason, details): (Skip, Vec<String>) = match skip {
            Skip::OtherSource(source) => {
                first_source = Some(first_source.map_or(source, |first| first.min(source)));
                (Skip::OtherSource(ObjectKey::default()), vec![source.to_string()])
            }
            Skip::RemoteBases(bases) => (Skip::RemoteBases(Vec::new()), bases.clone()),
            other => (other.clone(), Vec::new()),
        };
        let (count, names, all_details) = reasons.entry(reason).or_default();
        *count += 1;
        names.insert(name(applier));
        all_details.extend(details);
    }
    let describe = |(reason, (count, names, details)): (Skip, (usize, BTreeSet<&str>, BTreeSet<String>))| {
        let details: String = listed(&Vec::from_iter(details), SHOWN);
        let why: String = match reason {
            Skip::OtherSource(_) => {
                let example = first_source.map(|source| {
                    let namespace: &str = if source.namespace.is_empty() { "NAMESPACE" } else { &source.namespace };
                    shell_word(&format!("{namespace}/{}=DIR", source.name))
                });
                format!(
                    "the files of {details} are not here; name a checkout as in --source {}",
                    example.unwrap_or_default()
                )
            }
            Skip::FluxManifests => "Flux's own manifests come from a registry; name a copy with --source".to_owned(),
            Skip::RemoteBases(_) => format!("--allow-remote-bases would fetch {details}"),
            Skip::UnknownPath => {
                "a variable without a value decides the path or the source; give it with --var".to_owned()
            }
            Skip::Other(cause) => cause,
        };
        (format!("{} ({})", counted(count, "Kustomization"), listed(&Vec::from_iter(names), SHOWN)), why)
    };
    reasons.into_iter().map(describe).collect()
}

fn failed(inventory: &Inventory<'_>, applier: Applier<'_>, failure: &Failure) -> Finding {
    let Inventory { repository, usage, .. } = inventory;
    let definition: Option<&Place<'_>> = applier.kustomization.origin.as_ref();
    let culprit: Option<Location> = match &failure.culprit {
        Culprit::Line(location) => Some(location.clone()),
        Culprit::Field(path) => {
            let blamed = applier.as_object().and_then(|own| own.blame(usage, path));
            blamed.or_else(|| definition?.descend(path)).map(|place| place.location())
        }
        Culprit::Object { object, text } => {
            let object = AppliedObject { by: applier, index: *object };
            let found = text.as_ref().and_then(|text| object.find_text(repository, usage, text).into_iter().next());
            found.or_else(|| object.origin().map(Place::location))
        }
    };
    let cause: String = Unknown::as_variables(&failure.cause);
    let build: String = if culprit.is_none() && definition.is_none() {
        format!("the build of {}", name(&applier))
    } else {
        "the build".to_owned()
    };
    let (severity, message) = match &failure.doubt {
        None => (Severity::Error, format!("{build} fails, so Flux applies nothing of it: {cause}")),
        Some(doubt) => (Severity::Warning, format!("{build} fails here, but {doubt}: {cause}")),
    };
    let remedy = Remedy::manual("mend it; `fluxaudit build` repeats the build");
    let is_at_definition: bool = culprit.is_none() || matches!(failure.culprit, Culprit::Field(_));
    Finding {
        object: Some(ObjectRef::of(definition.map_or(&applier.kustomization.definition.node, |place| place.node)))
            .filter(|_| is_at_definition && applier.kustomization.is_real),
        location: culprit.or_else(|| definition.map(Place::location)),
        applied_by: Some(applied_by::names([applier].into_iter())),
        ..Finding::new(Rule::BuildFailed, severity, message).remedy(remedy)
    }
}
