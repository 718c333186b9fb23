//! What a change does to each cluster: the working tree against another revision, or against the cluster. No I/O.

mod blockage;
mod comparison;
mod document;
mod hazard;
mod live;
mod mask;
mod pair;
mod release_identity;
mod removal;
mod side;
mod version;

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

pub use document::{Action, Change, ClusterChanges, Diff, FieldChange, Hazard};

use crate::catalog::Catalog;
use crate::finding::{Finding, listed};
use crate::inventory::{Cluster, Gap, Inventory, Tree};
use comparison::{Comparison, Outcome};
use side::Side;

const NAMES_SHOWN: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// Also what Flux undoes in objects that Git has not changed.
    Everything,
    ChangedInGit,
}

/// `now` against the same repository at another revision. `errors` are those of `now` that fail an apply.
pub fn between(catalog: &Catalog, base: &Inventory<'_>, now: &Inventory<'_>, errors: &[Finding]) -> Diff {
    // By name, known clusters first. Kustomizations that nothing lists share the name of their directory.
    let mut pairs: BTreeMap<(bool, &str), [Vec<&Tree<'_>>; 2]> = BTreeMap::new();
    for (side, inventory) in [base, now].into_iter().enumerate() {
        for tree in &inventory.applied.trees {
            pairs.entry((tree.install.is_none(), &tree.name)).or_default()[side].push(tree);
        }
    }
    let has_clusters: bool = pairs.keys().any(|(is_loose, _)| !is_loose);
    // A directory is built by itself only while no cluster applies it, so its coming and going is no change.
    pairs.retain(|(is_loose, name), trees| {
        let mut lacking = [base, now].into_iter().zip(trees).filter(|(_, trees)| trees.is_empty());
        !(*is_loose && lacking.any(|(inventory, _)| has_clusters || has_directory(inventory, name)))
    });
    let compare = |((is_loose, name), trees): ((bool, &str), [Vec<&Tree<'_>>; 2])| {
        let outcome: Option<Outcome> = trees[1].first().map(|first| {
            let sides: [Side; 2] = trees.each_ref().map(|trees| Side::of_trees(trees, None));
            let install = &now.installs[first.install.unwrap_or_default()];
            Comparison::new(catalog, install, None, sides, &now.applied.concealer, errors).run(Scope::Everything)
        });
        (name.to_owned(), !is_loose, outcome)
    };
    let mut diff = Diff::default();
    let mut outcomes: Vec<(String, bool, Outcome)> = Vec::new();
    for (name, is_cluster, outcome) in pairs.into_par_iter().map(compare).collect::<Vec<_>>() {
        match outcome {
            Some(outcome) => outcomes.push((name, is_cluster, outcome)),
            None => diff.unchecked.push(Gap::new(name, "it has left the repository, so there is nothing to compare")),
        }
    }
    diff.take_in(outcomes, now);
    diff
}

fn has_directory(inventory: &Inventory<'_>, name: &str) -> bool {
    let repository = inventory.repository;
    repository.checkouts.iter().any(|checkout| name == "." || !repository.below(&checkout.root.join(name)).is_empty())
}

/// The working tree against each cluster that was read.
pub fn against_clusters(catalog: &Catalog, inventory: &Inventory<'_>, errors: &[Finding], scope: Scope) -> Diff {
    let mut diff = Diff::default();
    let mut outcomes: Vec<(String, bool, Outcome)> = Vec::new();
    for (position, (cluster, install)) in inventory.live().enumerate() {
        diff.unchecked.extend(cluster.gaps.iter().cloned());
        let Some(tree) = inventory.applied.trees.iter().find(|tree| tree.install == Some(position)) else {
            diff.unchecked.push(unrelated(cluster));
            continue;
        };
        let live = side::LiveSide { cluster, desired: &inventory.desired, position };
        let sides: [Side; 2] = [Side::of_cluster(live), Side::of_trees(&[tree], Some(live))];
        let comparison = Comparison::new(catalog, install, Some(cluster), sides, &inventory.applied.concealer, errors);
        outcomes.push((cluster.name.clone(), true, comparison.run(scope)));
    }
    diff.unchecked.extend(inventory.desired.gaps.iter().cloned());
    diff.take_in(outcomes, inventory);
    diff
}

fn unrelated(cluster: &Cluster) -> Gap {
    let why = "none of its Kustomizations has its path in these files; give its checkout as PATH";
    Gap { cluster: Some(cluster.name.clone()), ..Gap::new("the whole cluster", why) }
}

impl Diff {
    fn take_in(&mut self, outcomes: Vec<(String, bool, Outcome)>, inventory: &Inventory<'_>) {
        let mut reasons: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        let has_clusters: bool = outcomes.iter().any(|(_, is_cluster, _)| *is_cluster);
        for (name, is_cluster, Outcome { changes, mut gaps, mut left_out }) in outcomes {
            if has_clusters && !is_cluster {
                let why = || "it does not build, and no known cluster applies it".to_owned();
                left_out.extend(gaps.drain(..).map(|_| (why(), name.clone())));
            }
            self.unchecked.extend(gaps.into_iter().map(|gap| Gap { cluster: Some(name.clone()), ..gap }));
            left_out.into_iter().for_each(|(why, what)| _ = reasons.entry(why).or_default().insert(what));
            self.clusters.push(ClusterChanges { name, is_cluster, changes });
        }
        for (why, names) in reasons {
            let names: Vec<String> = names.into_iter().collect();
            let what: String = listed(&names, NAMES_SHOWN);
            match inventory.applied.is_required {
                true => self.unchecked.push(Gap::new(what, why)),
                false => self.notes.push(format!("not compared: {what}: {why}")),
            }
        }
        self.unchecked.extend(inventory.repository.gaps.iter().cloned());
    }
}
