//! The behaviour changes and faults whose reach the tables in `rules/` describe.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use rayon::prelude::*;

use super::candidate::{self, Candidate};
use super::circumstances::Surroundings;
use super::mentions::Mentions;
use super::sources::Sources;
use super::timing::{Scope, is_crossed, is_in_reach, severity};
use crate::catalog::{Affected, Behaviour, Rule};
use crate::finding::{Applicability, Edit, Finding, Remedy, Severity, counted};
use crate::rules::subject::Subject;
use crate::rules::{ClusterGroup, Context, Output};
use crate::yaml::{Node, Operation, Path};

const UNSEEN_SECRET: &str = "Its Secret is not among the scanned files, so check it.";

pub fn check<'c>(context: &'c Context<'c>, scope: Scope, subjects: &[Subject<'c>], output: &mut Output) {
    let mut due: Vec<(&Behaviour, &Affected)> = Vec::new();
    for behaviour in &context.catalog.behaviours().behaviours {
        if context.all_cluster_groups().iter().any(|it| is_in_reach(context, scope, it, behaviour)) {
            due.extend(behaviour.affects.iter().map(|affected| (behaviour, affected)));
        }
    }
    let searched = due.iter().filter(|(_, affected)| affected.kind.is_none() && affected.argument_of.is_none());
    let words = searched.map(|(_, affected)| affected.mentions.as_deref().unwrap_or_default());
    let mentions = Mentions::find(context.inventory.repository, words.collect());
    let rows: Vec<&Affected> = due.iter().map(|(_, affected)| *affected).collect();
    let flux_objects: Vec<Vec<&Subject<'c>>> = candidate::passing_subjects(context, subjects, &rows);
    let find = |affected: &&Affected| match affected.kind {
        Some(_) => Vec::new(),
        None => candidate::passing(context, &mentions, affected),
    };
    let others: Vec<Vec<Candidate<'c>>> = rows.par_iter().map(find).collect();
    let mut secret_names: Vec<&str> = Vec::new();
    for (row, affected) in rows.iter().enumerate().filter(|(_, affected)| affected.reads_secret()) {
        let nodes = flux_objects[row].iter().map(|it| it.node).chain(others[row].iter().map(|it| &*it.node));
        secret_names.extend(nodes.filter_map(|node| affected.secret_of(node)));
    }
    let secret_names: BTreeSet<String> = secret_names.into_iter().map(str::to_owned).collect();
    let secrets = LazyCell::new(|| Sources::named(context.inventory.repository, &secret_names));
    let surroundings = Surroundings::new(context);
    for (((behaviour, affected), flux_objects), others) in due.iter().zip(flux_objects).zip(others) {
        let judge = |hit: &Candidate<'c>, cluster_group: &ClusterGroup<'c>| {
            let is_due: bool = is_in_reach(context, scope, cluster_group, behaviour);
            let severity = is_due.then(|| severity(context, cluster_group, behaviour, hit))??;
            surroundings.show(&affected.only_if, hit, cluster_group).then_some(severity)
        };
        let mut hits = flux_objects.into_iter().map(Candidate::of).chain(others);
        let counts =
            |hit: &Candidate<'c>| hit.is_whole() && hit.cluster_groups.iter().any(|it| judge(hit, it).is_some());
        let first: Option<(Candidate<'c>, usize)> =
            affected.once.then(|| first_of(hits.by_ref().filter(counts))).flatten();
        let noun: &str = affected.kind.as_deref().unwrap_or("place");
        let extent: String =
            first.iter().map(|(_, count)| format!(" That concerns {}.", counted(*count, noun))).collect();
        // Counting has used up `hits`, so a row that is reported once has only its first left.
        for hit in first.map(|(hit, _)| hit).into_iter().chain(hits) {
            let hit: &Candidate<'c> = &hit;
            let doubt = if affected.reads_secret() { secret_doubt(&secrets, &hit.node, affected) } else { Some(None) };
            let Some(doubt) = doubt.map(|doubt| doubt.or(affected.doubt.as_deref())) else { continue };
            let start: usize = output.findings.len();
            for cluster_group in hit.cluster_groups.iter() {
                let Some(mut severity) = judge(hit, cluster_group) else { continue };
                // On a release that has the change, a Secret that nobody sees has most likely been set right.
                if doubt == Some(UNSEEN_SECRET)
                    && !behaviour.lasting
                    && !is_crossed(context, cluster_group, behaviour, hit)
                {
                    continue;
                }
                if severity == Severity::Error && (doubt.is_some() || !hit.is_certain(context, affected, cluster_group))
                {
                    severity = Severity::Warning;
                }
                let doubt: String = doubt.map(|doubt| format!(" {doubt}")).unwrap_or_default();
                let message = format!("{}{extent}{doubt}", behaviour.statement(context.catalog));
                let field: Path = hit.deciding_field(affected);
                let remedy: Remedy = remedy(behaviour, affected, hit, &field);
                let mut finding = Finding::new(Rule::BehaviourChange, severity, message).remedy(remedy);
                finding.change = Some(behaviour.id.clone());
                finding.breaks_in = Some(behaviour.release.clone()).filter(|release| cluster_group.is_before(release));
                output.push_once(start, cluster_group, hit.locate(context, finding, &field));
            }
        }
    }
}

/// The first, and how many there are. The forms in which one manifest is built count once.
fn first_of<'c>(mut hits: impl Iterator<Item = Candidate<'c>>) -> Option<(Candidate<'c>, usize)> {
    let manifest = |hit: &Candidate<'_>| Some(hit.subject()?.manifest?.0);
    let first: Candidate<'c> = hits.next()?;
    let mut last: Option<usize> = manifest(&first);
    let others =
        hits.map(|hit| manifest(&hit)).filter(|own| std::mem::replace(&mut last, *own) != *own || own.is_none());
    Some((first, 1 + others.count()))
}

/// None if the Secret shows that the object is not affected; otherwise why that is not certain.
fn secret_doubt(secrets: &Sources<'_>, object: &Node, affected: &Affected) -> Option<Option<&'static str>> {
    let definitions = secrets.get("Secret", affected.secret_of(object)?);
    if definitions.is_empty() {
        // Most Secrets lack keys that a release newly asks for, and few have those that it retires.
        return affected.secret_has.is_empty().then_some(Some(UNSEEN_SECRET));
    }
    let namespace: Option<&str> = object.str_at("metadata.namespace");
    let is_near = |own: Option<&str>| own.zip(namespace).is_none_or(|(own, wanted)| own == wanted);
    let has_near: bool = definitions.iter().any(|secret| is_near(secret.namespace));
    let own = || definitions.iter().filter(|secret| !has_near || is_near(secret.namespace));
    let has = |key: &String| own().any(|secret| secret.keys.contains(&key.as_str()));
    let is_hit = (affected.secret_has.is_empty() || affected.secret_has.iter().any(has))
        && (affected.secret_lacks.is_empty() || !affected.secret_lacks.iter().all(has));
    is_hit.then_some((!has_near).then_some("The Secret of that name is written for another namespace, so check it."))
}

fn remedy(behaviour: &Behaviour, affected: &Affected, hit: &Candidate<'_>, field: &Path) -> Remedy {
    let mut installed = hit.cluster_groups.iter().filter_map(|cluster_group| cluster_group.installed);
    if let Some(from) =
        behaviour.possible_from.as_ref().filter(|from| installed.any(|release| release.version < **from))
    {
        return Remedy::waiting(&behaviour.advice, from);
    }
    let layer = hit.subject().and_then(|subject| subject.layer_of(&subject.blame(field)?));
    let Some(file_node) = layer.map(|(_, layer)| &layer.file_node).filter(|file_node| !file_node.source().templated)
    else {
        return Remedy::manual(&behaviour.advice);
    };
    if let Some(assignment) = &affected.set {
        // It keeps the old behaviour only where that is still in force.
        let is_before = hit.cluster_groups.iter().all(|cluster_group| {
            cluster_group.installed.is_some_and(|installed| installed.version < behaviour.release)
        });
        let applicability = if assignment.safe && is_before { Applicability::Safe } else { Applicability::Unsafe };
        let operation =
            Operation::Set { path: file_node.path.keys(&assignment.field), value: assignment.value.clone() };
        return Remedy::with_edits(applicability, &behaviour.advice, vec![Edit::new(file_node, operation)]);
    }
    match affected.delete.as_ref().and_then(|field| file_node.at(field)) {
        Some(field) => Remedy::with_edits(Applicability::Unsafe, &behaviour.advice, vec![Edit::remove(&field)]),
        None => Remedy::manual(&behaviour.advice),
    }
}
