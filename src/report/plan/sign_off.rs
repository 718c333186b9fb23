//! The first screen of a plan, which stays one screen however large the fleet is.

use std::collections::BTreeSet;

use semver::Version;

use crate::finding::{counted, listed};
use crate::plan::{ClusterRoute, Plan};
use crate::report::escape::shortened;

const ROWS: usize = 8;
/// Under each heading. The steps have the rest.
const POINTS: usize = 2;
const LONGEST_POINT: usize = 200;
const LONGEST_NAMES: usize = 36;

/// Clusters that take the same way.
pub struct Row {
    pub wave: String,
    pub clusters: String,
    pub installed_by: String,
    pub from: String,
    /// For each hop, what it installs here, if anything.
    pub stops: Vec<Option<String>>,
}

pub fn name_of(cluster: &ClusterRoute) -> &str {
    if cluster.name.is_empty() { "your cluster" } else { &cluster.name }
}

fn row(clusters: &[&ClusterRoute], hops: usize) -> Row {
    let names = clusters.iter().map(|cluster| name_of(cluster));
    let names: Vec<&str> = names.map(|name| name.strip_prefix("clusters/").unwrap_or(name)).collect();
    let mut candidates = (1..=3).rev().map(|limit| listed(&names, limit));
    let one_of = |values: BTreeSet<&str>, plural: &str| match values.len() {
        1 => shortened(values.first().unwrap_or(&""), LONGEST_NAMES),
        count => format!("{count} {plural}"),
    };
    let versions: BTreeSet<&Version> = clusters.iter().map(|cluster| &cluster.from).collect();
    let ends: BTreeSet<&&Version> = versions.first().into_iter().chain(versions.last()).collect();
    let stop = |hop: usize| {
        let own: BTreeSet<&str> = clusters.iter().filter_map(|cluster| cluster.stops[hop].as_deref()).collect();
        let minor = |stop: &&str| stop.split('.').take(2).collect::<Vec<&str>>().join(".");
        own.first().map(|first| if own.len() == 1 { (*first).to_owned() } else { minor(first) + ".x" })
    };
    Row {
        wave: one_of(clusters.iter().map(|cluster| cluster.wave.as_str()).collect(), "waves"),
        clusters: candidates.find(|text| text.len() <= LONGEST_NAMES).unwrap_or_else(|| match &names[..] {
            [only] => format!("...{}", &only[only.ceil_char_boundary(only.len() - LONGEST_NAMES + 3)..]),
            _ => counted(names.len(), "cluster"),
        }),
        installed_by: one_of(clusters.iter().map(|cluster| cluster.installed_by).collect(), "ways"),
        from: ends.iter().map(ToString::to_string).collect::<Vec<String>>().join(" to "),
        stops: (0..hops).map(stop).collect(),
    }
}

fn grouped<'p, K: PartialEq>(plan: &'p Plan, key: impl Fn(&'p ClusterRoute) -> K) -> Vec<Vec<&'p ClusterRoute>> {
    let mut groups: Vec<Vec<&ClusterRoute>> = Vec::new();
    for cluster in &plan.clusters {
        match groups.iter_mut().find(|group| key(group[0]) == key(cluster)) {
            Some(group) => group.push(cluster),
            None => groups.push(vec![cluster]),
        }
    }
    groups
}

/// A row for each route; if those are too many, for each wave; and the last waves as one.
pub fn rows(plan: &Plan) -> Vec<Row> {
    let mut groups = grouped(plan, |cluster| (&cluster.wave, &cluster.from, &cluster.stops, cluster.installed_by));
    if groups.len() > ROWS {
        groups = grouped(plan, |cluster| &cluster.wave);
    }
    if groups.len() > ROWS {
        let rest: Vec<&ClusterRoute> = groups.split_off(ROWS - 1).concat();
        groups.push(rest);
    }
    groups.iter().map(|clusters| row(clusters, plan.hops.len())).collect()
}

pub fn every_row(plan: &Plan) -> Vec<Row> {
    let whole = |cluster| Row { clusters: name_of(cluster).to_owned(), ..row(&[cluster], plan.hops.len()) };
    plan.clusters.iter().map(whole).collect()
}

/// The rows as cells of text, the heading first.
pub fn table(plan: &Plan) -> Vec<Vec<String>> {
    let skipped: usize = usize::from(plan.waves.len() == 1);
    let cells = rows(plan).into_iter().map(|row| {
        let mut route: Vec<String> = std::iter::once(row.from).chain(row.stops.into_iter().flatten()).collect();
        if route.len() > 5 {
            let hidden = format!("{} more", route.len() - 3);
            route.splice(2..route.len() - 1, [hidden]);
        }
        [row.wave, row.clusters, row.installed_by, route.join(" -> ")]
    });
    let heading = ["Wave", "Clusters", "Installed by", "Route"].map(str::to_owned);
    std::iter::once(heading).chain(cells).map(|cells| cells[skipped..].to_vec()).collect()
}

/// Each heading with its first few sentences.
pub fn points(plan: &Plan) -> Vec<(&'static str, Vec<String>)> {
    let summary = &plan.summary;
    let first_of = |all: &[String], otherwise: &str| -> Vec<String> {
        let mut shown: Vec<String> = all.iter().take(POINTS).map(|point| clipped(point)).collect();
        match shown.last_mut() {
            Some(last) if all.len() > POINTS => *last += &format!(" And {} more below.", all.len() - POINTS),
            Some(_) => {}
            None => shown.push(otherwise.to_owned()),
        }
        shown
    };
    vec![
        ("Blocks", first_of(&summary.blockers, "Nothing in what was checked, beyond what the commands mend.")),
        ("Restarts", first_of(&summary.disruptions, "Nothing.")),
        ("Point of no return", first_of(summary.point_of_no_return.as_slice(), "None: Flux can go back at any step.")),
        (
            "Needs a person",
            first_of(&summary.by_hand, "To clear any blocker, run the commands, and review and push the commits."),
        ),
        ("Not checked", first_of(&summary.not_checked, "Nothing that was given.")),
    ]
}

/// Cut between words.
fn clipped(point: &str) -> String {
    if point.len() <= LONGEST_POINT {
        return point.to_owned();
    }
    let start: &str = &point[..point.floor_char_boundary(LONGEST_POINT)];
    format!("{} ...", start.rsplit_once(' ').map_or(start, |(words, _)| words))
}
