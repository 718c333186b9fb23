//! Versions that must fit each other: the CLI, the controllers, Git, Kubernetes and the support window.

mod cli;
mod controllers;
mod operator;
mod pins;
mod support;

use super::behaviour::Neighbours;
use super::{Context, Output};
use crate::catalog::Rule;
use crate::finding::Finding;
use crate::inventory::{Install, Location};

pub fn check(context: &Context<'_>, output: &mut Output) {
    cli::check(context, output);
    let mut findings: Vec<(&Install, Finding)> = Vec::new();
    let objects = Neighbours::new(context);
    for install in &context.inventory.installs {
        let found = controllers::findings(context, install).into_iter().chain(support::findings(context, install));
        let found = found.chain(operator::finding(context, &objects, install));
        findings.extend(found.map(|finding| (install, finding)));
    }
    // Clusters that share their manifests share these findings too.
    let mut merged: Vec<Finding> = Vec::new();
    for (install, finding) in findings {
        // Whoever names a target is already on the way.
        if finding.rule == Rule::EndOfLife && context.target.named {
            output.notes.push(finding.message);
            continue;
        }
        let is_same = |known: &&mut Finding| {
            install.live.is_none()
                && known.cluster.is_none()
                && (&known.message, &known.location) == (&finding.message, &finding.location)
        };
        let names = context
            .all_cluster_groups()
            .iter()
            .flat_map(|cluster_group| cluster_group.names.iter())
            .filter(|name| **name == install.name)
            .cloned();
        match merged.iter_mut().find(is_same) {
            Some(known) => known.clusters = known.clusters.iter().cloned().chain(names).collect(),
            None if install.live.is_some() => merged.push(finding.in_cluster(&install.name)),
            None => merged.push(Finding { clusters: names.collect(), ..finding }),
        }
    }
    output.findings.extend(merged);
}

/// A finding about an installation is reported whatever paths were given, but points only into those.
fn located(context: &Context<'_>, finding: Finding, location: Option<&Location>) -> Finding {
    let location = location.filter(|location| context.inventory.repository.file(location.id).in_scope);
    Finding { location: location.cloned(), ..finding }
}
