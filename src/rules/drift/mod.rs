//! Rules on drift.

mod children;
mod examine;
mod field;
mod git;
mod next_apply;
mod object;
mod other_owners;
mod owner;
mod remedy;
mod suspension;
mod values;

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{Context, Output};
use crate::finding::{Finding, counted};
use crate::inventory::{Cluster, Install, ObjectKey};
use owner::LiveOwner;

pub fn check(context: &Context<'_>, output: &mut Output) {
    git::check(context, output);
    next_apply::check(context, output);
    for (position, (cluster, install)) in context.inventory.live().enumerate() {
        let new = |owner| LiveOwner::new(context, position, owner);
        let mut appliers: Vec<LiveOwner<'_>> = cluster.owners.iter().map(new).collect();
        let lifted: Vec<bool> = appliers.iter().map(|applier| suspension::is_lifted(applier, &appliers)).collect();
        appliers.iter_mut().zip(lifted).for_each(|(applier, is_lifted)| applier.is_about_to_resume = is_lifted);
        let mut claims: BTreeMap<&ObjectKey, Vec<&LiveOwner<'_>>> = BTreeMap::new();
        for applier in &appliers {
            applier.owner.objects.iter().for_each(|key| claims.entry(key).or_default().push(applier));
        }
        claims.retain(|_, claimants| claimants.len() > 1);
        let mut findings: Vec<Finding> =
            claims.iter_mut().filter_map(|(key, it)| other_owners::two_owners(key, it)).collect();
        findings.par_extend(appliers.par_iter().flat_map_iter(|applier| applier.findings(&claims)));
        findings.extend(cluster.children.iter().flat_map(|child| children::check(child, &appliers)));
        findings.extend(suspension::check(cluster, &appliers));
        output.findings.extend(findings.into_iter().map(|finding| finding.in_cluster(&cluster.name)));
        output.notes.extend(assumptions(cluster, install, &appliers));
    }
    output.gaps.extend(context.inventory.desired.gaps.iter().cloned());
    output.notes.extend(context.inventory.desired.notes.iter().cloned());
}

fn assumptions(cluster: &Cluster, install: &Install, appliers: &[LiveOwner<'_>]) -> Vec<String> {
    let active: Vec<&LiveOwner<'_>> = appliers.iter().filter(|applier| !applier.owner.objects.is_empty()).collect();
    let unrendered: usize = active.iter().filter(|it| it.reconciler.helm.is_none() && it.render.is_none()).count();
    let name: &str = &cluster.name;
    let mut notes: Vec<String> = Vec::new();
    if unrendered > 0 {
        notes.push(format!(
            "In {name}, the drift of {} is what the cluster alone shows. To compare with Git, give the checkout as \
             PATH or with --source.",
            counted(unrendered, "Kustomization")
        ));
    }
    if !active.is_empty() && install.controllers.is_empty() {
        notes.push(format!("The controllers of {name} were not seen, so drift is judged with their default flags."));
    }
    notes
}
