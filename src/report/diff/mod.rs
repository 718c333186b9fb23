//! What `diff` prints.

mod json;
mod lines;
mod markdown;
mod text;

pub use json::json;
pub use markdown::markdown;
pub use text::text;

use std::collections::BTreeSet;

use crate::diff::{Action, Change, ClusterChanges, Diff};
use crate::finding::{counted, listed};
use crate::inventory::Gap;

const NAMES_SHOWN: usize = 5;

fn count(diff: &Diff, action: Action) -> usize {
    diff.changes().filter(|change| change.action == action).count()
}

fn restarts(diff: &Diff) -> usize {
    diff.changes().filter(|change| change.restarts_pods).count()
}

fn lost_edits(diff: &Diff) -> usize {
    diff.changes().flat_map(|change| &change.fields).filter(|field| field.lost_edit_by.is_some()).count()
}

/// The closing sentence. `against` is such as `main` or `the cluster`.
fn verdict(diff: &Diff, against: &str) -> String {
    let counts = Action::ALL.into_iter().map(|action| (count(diff, action), action.name()));
    let mut parts: Vec<String> =
        counts.filter(|(count, _)| *count > 0).map(|(count, name)| format!("{count} {name}")).collect();
    parts.extend((restarts(diff) > 0).then(|| format!("pods restart in {}", counted(restarts(diff), "workload"))));
    parts.extend((lost_edits(diff) > 0).then(|| format!("{} lost", counted(lost_edits(diff), "edit"))));
    parts.extend((!diff.unchecked.is_empty()).then(|| format!("{} unchecked", diff.unchecked.len())));
    let answer: &str = match (diff.changes_anything(), diff.unchecked.is_empty() && diff.notes.is_empty()) {
        (true, _) => "Changes",
        (false, true) => "No changes",
        (false, false) => "No changes in what was compared",
    };
    let clusters: usize = diff.clusters.iter().filter(|cluster| cluster.is_cluster).count();
    let mut covered: String = counted(clusters, "cluster");
    covered.extend(
        (clusters < diff.clusters.len())
            .then(|| format!(", {}", counted(diff.clusters.len() - clusters, "other tree"))),
    );
    let details: String = if parts.is_empty() { String::new() } else { format!(": {}", parts.join(", ")) };
    format!("{answer} against {against}{details} ({covered}).")
}

/// A heading and its changes. Clusters that get the very same changes share one.
fn sections(diff: &Diff) -> Vec<(String, &[Change])> {
    let mut groups: Vec<(String, Vec<&ClusterChanges>)> = Vec::new();
    for cluster in diff.clusters.iter().filter(|cluster| !cluster.changes.is_empty()) {
        let content: String = serde_json::json!([cluster.is_cluster, cluster.changes]).to_string();
        match groups.iter_mut().find(|(known, _)| *known == content) {
            Some((_, members)) => members.push(cluster),
            None => groups.push((content, vec![cluster])),
        }
    }
    let sections = groups.into_iter().map(|(_, members)| {
        let names: Vec<&str> = members.iter().map(|cluster| cluster.name.as_str()).collect();
        let loose: &str = if members[0].is_cluster { "" } else { ", which no known cluster applies" };
        (listed(&names, NAMES_SHOWN) + loose, &members[0].changes[..])
    });
    sections.collect()
}

/// What was left out, and each reason for a doubt once.
fn notes(diff: &Diff) -> Vec<String> {
    let doubts: BTreeSet<&String> = diff.changes().filter_map(|change| change.doubt.as_ref()).collect();
    diff.notes.iter().cloned().chain(doubts.into_iter().map(|doubt| format!("not certain: {doubt}"))).collect()
}

fn gap_line(gap: &Gap) -> String {
    let cluster: String = gap.cluster.iter().map(|name| format!(" in {name}")).collect();
    format!("{}{cluster}: {}", gap.what, gap.why)
}

/// What follows an object's name.
fn remarks(change: &Change) -> String {
    let remarks = [
        change.restarts_pods.then(|| "pods restart".to_owned()),
        (!change.certain).then(|| "not certain".to_owned()),
        change.held.as_ref().map(|why| format!("not yet: {why}")),
    ];
    let remarks: Vec<String> = remarks.into_iter().flatten().collect();
    if remarks.is_empty() { String::new() } else { format!(" ({})", remarks.join("; ")) }
}
