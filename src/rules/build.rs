//! Builds that fail, and what could not be built.

use std::collections::{BTreeMap, BTreeSet};

use super::{Context, Output, applied_by};
use crate::catalog::Rule;
use crate::finding::{Finding, Remedy, Severity, counted, listed, shell_word};
use crate::inventory::{
    AppliedObject, Applier, Culprit, Failure, FileId, FileNode, Gap, Inventory, Location, ObjectKey, Skip, State,
};
use crate::yaml::Unknown;

const SHOWN: usize = 3;

pub fn check(context: &Context<'_>, output: &mut Output) {
    let appliers: Vec<Applier<'_>> = context.inventory.applied.appliers().collect();
    report(context.inventory, &appliers, output);
}

pub fn report(inventory: &Inventory<'_>, appliers: &[Applier<'_>], output: &mut Output) {
    let applied = &inventory.applied;
    // Helm's storage stands in for a chart that was not rendered.
    let is_stored = |by: &Applier<'_>| inventory.stored_release(*by).is_some_and(|(_, stored)| stored.is_some());
    let (releases, others): (Vec<Applier<'_>>, Vec<Applier<'_>>) =
        appliers.iter().partition(|by| by.kustomization.is_release());
    let (releases, charts): (Vec<Applier<'_>>, Vec<Applier<'_>>) =
        releases.into_iter().filter(|by| !is_stored(by)).partition(|by| by.kustomization.is_real);
    let mut unbuilt: Vec<(String, String)> =
        [skipped(&others, "Kustomization"), skipped(&releases, "HelmRelease")].concat();
    // No cluster is known to need these, so they are never a gap.
    let unnamed = skipped(&charts, "chart").into_iter();
    output.notes.extend(unnamed.map(|(what, why)| format!("did not build {what} that no HelmRelease names: {why}")));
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
    let mut unread_values: BTreeSet<String> = BTreeSet::new();
    for applier in appliers {
        let sources = applier.kustomization.unread_sources.iter();
        match applier.kustomization.is_release() {
            true if matches!(applier.kustomization.state, State::Skipped(Skip::RemoteChart)) => {}
            true => unread_values.extend(sources.map(|source| applier.conceal(&source.to_string()))),
            false => sources.for_each(|source| *unread.entry(source).or_default() += 1),
        }
        if let State::Failed(failure) = &applier.kustomization.state {
            output.push(within_scope(inventory, *applier, failed(inventory, *applier, failure)));
            let gap = || Gap::new(format!("the build of {}", name(applier)), "it fails");
            output.gaps.extend((applied.is_required && applier.kustomization.is_real).then(gap));
        }
    }
    if !unread_values.is_empty() {
        let sources: String =
            Unknown::as_variables(&applied.concealer.conceal_text(&listed(&Vec::from_iter(unread_values), SHOWN)));
        output.notes.push(format!(
            "charts were rendered without the values in {sources}, which cannot be read from Git; give them with --vars"
        ));
    }
    // A Kustomization's own variables are substituted by its parent.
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
fn skipped(appliers: &[Applier<'_>], noun: &str) -> Vec<(String, String)> {
    let mut reasons: BTreeMap<Skip, (usize, BTreeSet<&str>, BTreeSet<String>)> = BTreeMap::new();
    let mut first_source: Option<ObjectKey> = None;
    for applier in appliers {
        let State::Skipped(skip) = &applier.kustomization.state else { continue };
        let (reason, details): (Skip, Vec<String>) = match skip {
            Skip::OtherSource(source) => {
                let shown = ObjectKey {
                    name: applier.conceal(&source.name).into(),
                    namespace: applier.conceal(&source.namespace).into(),
                    ..source.clone()
                };
                first_source = first_source.into_iter().chain([shown]).min();
                (Skip::OtherSource(ObjectKey::default()), vec![source.to_string()])
            }
            Skip::RemoteBases(bases) => (Skip::RemoteBases(Vec::new()), bases.clone()),
            Skip::Other(cause) => (Skip::Other(applier.conceal(cause)), Vec::new()),
            other => (other.clone(), Vec::new()),
        };
        let (count, names, all_details) = reasons.entry(reason).or_default();
        *count += 1;
        names.insert(name(applier));
        all_details.extend(details.iter().map(|detail| applier.conceal(detail)));
    }
    let describe = |(reason, (count, names, details)): (Skip, (usize, BTreeSet<&str>, BTreeSet<String>))| {
        let details: String = listed(&Vec::from_iter(details), SHOWN);
        let why: String = match reason {
            Skip::OtherSource(_) => {
                let example = first_source.as_ref().map(|source| {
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
            Skip::RemoteChart => "--allow-remote-charts would pull their charts".to_owned(),
            Skip::UnknownPath => {
                "a variable without a value decides the path or the source; give it with --var".to_owned()
            }
            Skip::Other(cause) => cause,
        };
        (format!("{} ({})", counted(count, noun), listed(&Vec::from_iter(names), SHOWN)), why)
    };
    reasons.into_iter().map(describe).collect()
}

/// A failure is reported if the build holds a file that the user named, wherever the line at fault lies.
fn within_scope(inventory: &Inventory<'_>, applier: Applier<'_>, mut finding: Finding) -> Finding {
    let is_named = |file: &FileId| inventory.repository.file(*file).in_scope;
    let definition: Option<Location> = applier.locate().filter(|at| is_named(&at.id));
    if let Some(culprit) = finding.location.as_ref().filter(|at| !is_named(&at.id))
        && (definition.is_some() || applier.kustomization.built.reads.iter().any(is_named))
    {
        finding.message += &format!(" (at {culprit})");
        finding.object = applier.kustomization.is_real.then(|| applier.reference());
        finding.location = definition;
    }
    finding
}

fn failed(inventory: &Inventory<'_>, applier: Applier<'_>, failure: &Failure) -> Finding {
    let Inventory { repository, usage, .. } = inventory;
    let definition: Option<&FileNode<'_>> = applier.kustomization.origin.as_ref();
    let culprit: Option<Location> = match &failure.culprit {
        Culprit::Line(location) => Some(location.clone()),
        Culprit::Field(path) => {
            let blamed = applier.as_object().and_then(|own| own.blame(usage, path));
            blamed.or_else(|| definition?.descend(path)).map(|file_node| file_node.location())
        }
        Culprit::Object { object, text } => {
            let object = AppliedObject { by: applier, index: *object };
            let found = text.as_ref().and_then(|text| object.find_text(repository, usage, text).into_iter().next());
            found.or_else(|| object.origin().map(FileNode::location))
        }
    };
    let cause: String =
        Unknown::as_variables(&applier.as_object().map_or(failure.cause.clone(), |own| own.by.conceal(&failure.cause)));
    let build: String = if culprit.is_none() && definition.is_none() {
        format!("the build of {}", name(&applier))
    } else {
        "the build".to_owned()
    };
    let is_release: bool = applier.kustomization.is_release();
    let (severity, message) = match &failure.doubt {
        None if is_release => (Severity::Error, format!("HelmRelease {} cannot be rendered: {cause}", name(&applier))),
        Some(doubt) if is_release => {
            (Severity::Warning, format!("HelmRelease {} cannot be rendered here, but {doubt}: {cause}", name(&applier)))
        }
        None => (Severity::Error, format!("{build} fails, so Flux applies nothing of it: {cause}")),
        Some(doubt) => (Severity::Warning, format!("{build} fails here, but {doubt}: {cause}")),
    };
    let remedy = Remedy::manual(if is_release {
        "mend its values or its chart"
    } else {
        "mend it; `fluxaudit build` repeats the build"
    });
    let is_at_definition: bool = is_release || culprit.is_none() || matches!(failure.culprit, Culprit::Field(_));
    Finding {
        object: Some(applier.reference()).filter(|_| is_at_definition && applier.kustomization.is_real),
        location: culprit.or_else(|| definition.map(FileNode::location)).or_else(|| applier.locate()),
        applied_by: Some(applied_by::names([applier].into_iter())),
        ..Finding::new(Rule::BuildFailed, severity, message).remedy(remedy)
    }
}
