//! The order in which a fleet moves: the config's, or a guess from the clusters' names.

use anyhow::{Result, bail};

use super::document::{Wave, WaveOrder};
use crate::catalog::managers::matches;
use crate::config;
use crate::finding::listed;
use crate::inventory::Install;

/// From the least to the most cautious. A name with none of the words goes where the list is empty.
const STAGES: [(&str, &[&str]); 4] = [
    (
        "development",
        &["ci", "demo", "dev", "devel", "develop", "development", "kind", "lab", "local", "playground", "sandbox"],
    ),
    (
        "staging",
        &[
            "acc",
            "acceptance",
            "int",
            "integration",
            "nonprod",
            "nonproduction",
            "preprod",
            "preproduction",
            "qa",
            "stage",
            "staging",
            "stg",
            "test",
            "testing",
            "uat",
        ],
    ),
    ("others", &[]),
    ("production", &["live", "prd", "prod", "production"]),
];

pub struct Order {
    pub source: WaveOrder,
    /// Never empty, and none is empty.
    pub waves: Vec<Wave>,
    /// For each cluster that was given, an index into `waves`.
    pub wave_of: Vec<usize>,
    pub notes: Vec<String>,
}

impl Order {
    /// `wave_indexes` holds an index into `names` for each cluster.
    fn new(source: WaveOrder, names: &[&str], clusters: &[&Install], wave_indexes: &[usize]) -> Self {
        let used: Vec<usize> = (0..names.len()).filter(|wave| wave_indexes.contains(wave)).collect();
        let waves = used.iter().map(|wave| {
            let members = clusters.iter().zip(wave_indexes).filter(|(_, own)| *own == wave);
            Wave { name: names[*wave].to_owned(), clusters: members.map(|(it, _)| it.name.clone()).collect() }
        });
        let wave_of = wave_indexes.iter().map(|wave| used.partition_point(|other| other < wave));
        Self { source, waves: waves.collect(), wave_of: wave_of.collect(), notes: Vec::new() }
    }
}

/// A context also answers to its directory in Git, and a directory to its last part.
fn is_named(cluster: &Install, pattern: &str) -> bool {
    let in_git: Option<&Install> = if cluster.live.is_some() { cluster.in_git.as_deref() } else { Some(cluster) };
    let directory =
        in_git.into_iter().flat_map(|it| [it.name.as_str(), it.name.rsplit('/').next().unwrap_or_default()]);
    directory.chain([cluster.name.as_str()]).any(|name| matches(pattern, name))
}

/// Orders `moving`. The config is checked against `known`, which also holds the clusters of unknown release.
pub fn configured(waves: &[config::Wave], known: &[Install], moving: &[&Install]) -> Result<Order> {
    let holds = |wave: &config::Wave, cluster: &Install| wave.clusters.iter().any(|name| is_named(cluster, name));
    let names: Vec<&str> = known.iter().map(|cluster| cluster.name.as_str()).collect();
    let (mut mistakes, mut notes): (Vec<String>, Vec<String>) = Default::default();
    for (index, wave) in waves.iter().enumerate() {
        let (position, name) = (&wave.position, &wave.name);
        let idle: Vec<&String> =
            wave.clusters.iter().filter(|name| !known.iter().any(|cluster| is_named(cluster, name))).collect();
        if idle.len() == wave.clusters.len() {
            let names: String = listed(&names, 10);
            mistakes.push(format!("{position}: the wave `{name}` names no cluster; this run has {names}"));
        } else if !idle.is_empty() {
            notes.push(format!("In the wave {name}, no cluster that was read is called {}.", listed(&idle, 5)));
        }
        for earlier in &waves[..index] {
            let twice = known.iter().filter(|cluster| holds(earlier, cluster) && holds(wave, cluster));
            let twice: Vec<&str> = twice.map(|cluster| cluster.name.as_str()).collect();
            if !twice.is_empty() {
                let (verb, twice) = (if twice.len() == 1 { "is" } else { "are" }, listed(&twice, 5));
                mistakes.push(format!("{position}: {twice} {verb} in two waves, `{}` and `{name}`", earlier.name));
            }
        }
    }
    if !mistakes.is_empty() {
        bail!("{}", mistakes.join("\nerror: "));
    }
    let wave_of = |cluster: &&Install| waves.iter().position(|wave| holds(wave, cluster)).unwrap_or(waves.len());
    let wave_indexes: Vec<usize> = moving.iter().map(wave_of).collect();
    let mut names: Vec<&str> = waves.iter().map(|wave| wave.name.as_str()).collect();
    names.push(if names.contains(&"unlisted") { "in no wave" } else { "unlisted" });
    let order = Order::new(WaveOrder::Config, &names, moving, &wave_indexes);
    let unlisted = order.waves.last().filter(|_| wave_indexes.contains(&waves.len()));
    notes.extend(unlisted.map(|wave| format!("No wave names {}, which therefore go last.", listed(&wave.clusters, 5))));
    Ok(Order { notes, ..order })
}

/// Of several signs, the most cautious counts.
fn stage_of(cluster: &Install) -> usize {
    let in_git: &str = cluster.in_git.as_ref().map_or("", |in_git| &in_git.name);
    let name: String = format!("{} {in_git}", cluster.name).to_lowercase();
    let words = name.split(|letter: char| !letter.is_ascii_alphabetic()).filter(|word| !word.is_empty());
    let words: String = words.flat_map(|word| [" ", word]).collect();
    let words: String = words.replace(" pre prod", " preprod").replace(" non prod", " nonprod");
    let has_sign = |(_, signs): &(&str, &[&str])| words.split(' ').any(|word| signs.contains(&word));
    STAGES.iter().rposition(has_sign).or(STAGES.iter().position(|(_, signs)| signs.is_empty())).unwrap_or_default()
}

pub fn guessed(clusters: &[&Install]) -> Order {
    let wave_indexes: Vec<usize> = clusters.iter().map(|cluster| stage_of(cluster)).collect();
    if clusters.len() == 1 {
        return Order::new(WaveOrder::Single, &["all"], clusters, &[0]);
    }
    if wave_indexes.iter().any(|stage| *stage != wave_indexes[0]) {
        return Order::new(WaveOrder::Guess, &STAGES.map(|(name, _)| name), clusters, &wave_indexes);
    }
    // The names tell nothing, and one cluster going first is still safer than all at once.
    let wave_indexes: Vec<usize> = (0..clusters.len()).map(|index| index.min(1)).collect();
    Order::new(WaveOrder::Guess, &["canary", "rest"], clusters, &wave_indexes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_tell_the_stage() {
        for (name, stage) in [
            ("clusters/dev1", "development"),
            ("eu-pre-prod", "staging"),
            ("NonProd_2", "staging"),
            ("clusters/product-search", "others"),
            ("devon", "others"),
            ("prod-test-tools", "production"),
            ("arn:aws:eks:eu-west-1:1:cluster/prd01", "production"),
        ] {
            let mut cluster = Install::default();
            cluster.name = name.to_owned();
            assert_eq!(STAGES[stage_of(&cluster)].0, stage, "{name}");
        }
    }
}
