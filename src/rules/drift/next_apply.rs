//! What a working tree that is ahead of a cluster will run into there.

use crate::catalog::Topic;
use crate::diff::{self, Change, Hazard, Scope};
use crate::finding::{Finding, Remedy};
use crate::rules::{Context, Output};

pub fn check(context: &Context<'_>, output: &mut Output) {
    if context.inventory.applied.trees.is_empty() {
        return;
    }
    for cluster in diff::against_clusters(context.catalog, context.inventory, &[], Scope::ChangedInGit).clusters {
        for change in &cluster.changes {
            output.findings.extend(
                change
                    .hazards
                    .iter()
                    .filter(|it| it.rule.topic() == Topic::NextApply)
                    .map(|it| finding(change, it).in_cluster(&cluster.name)),
            );
        }
    }
}

fn finding(change: &Change, hazard: &Hazard) -> Finding {
    let held: String = change.held.iter().map(|why| format!(". Not yet, since {why}")).collect();
    let doubt: &str = if change.certain { "" } else { ". This is not certain" };
    let finding = Finding::new(hazard.rule, hazard.severity, format!("{}{held}{doubt}", hazard.message));
    Finding {
        location: change.location.clone(),
        ..finding.about(change.object.clone()).remedy(Remedy::manual(&hazard.advice))
    }
}
