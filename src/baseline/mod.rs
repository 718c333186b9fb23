//! The findings that a team has accepted for now, so that only new ones fail.

mod fingerprint;

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use fingerprint::{fingerprints, gap_fingerprint, repository_path};

use crate::finding::{Finding, Severity};
use crate::inventory::{Inventory, Repository};

const FORMAT: u32 = 1;

/// One finding. `rule` and `object` are there for whoever reviews the file.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cluster: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    object: Option<String>,
    rule: String,
    severity: Severity,
    fingerprint: String,
}

impl Entry {
    fn of(finding: &Finding, repository: &Repository) -> Self {
        Self {
            file: finding.location.as_ref().map(|location| repository_path(location, repository)),
            cluster: finding.cluster.clone().filter(|_| finding.location.is_none()),
            object: finding.object.as_ref().map(ToString::to_string),
            rule: finding.rule.to_string(),
            severity: finding.severity,
            fingerprint: fingerprint::subject(finding, repository),
        }
    }
}

#[derive(Debug, Deserialize)]
pub struct Baseline {
    findings: Vec<Entry>,
}

/// What a baseline took out of a report.
#[derive(Debug, Default)]
pub struct Accepted {
    pub findings: Vec<Finding>,
    /// Entries for files and clusters of this run that match nothing.
    pub gone: usize,
}

impl Baseline {
    pub fn of(findings: &[Finding], repository: &Repository) -> Self {
        let mut entries: Vec<Entry> = findings.par_iter().map(|finding| Entry::of(finding, repository)).collect();
        entries.sort();
        Self { findings: entries }
    }

    /// `name` is the file that an error points at.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            #[serde(rename = "fluxauditBaseline")]
            format: u32,
        }
        let explain = |error: serde_json::Error| anyhow!("{name}:{}: this is not a baseline: {error}", error.line());
        let Header { format } = serde_json::from_str(text).map_err(explain)?;
        ensure!(format == FORMAT, "{name}: its version is {format}, and this fluxaudit reads {FORMAT}");
        serde_json::from_str(text).map_err(explain)
    }

    /// One line for each finding, so that changes merge and review well.
    pub fn to_text(&self) -> String {
        let line = |entry: &Entry| format!("\n  {}", serde_json::to_string(entry).expect("an entry has only text"));
        let lines: Vec<String> = self.findings.iter().map(line).collect();
        format!("{{\"fluxauditBaseline\": {FORMAT}, \"findings\": [{}\n]}}\n", lines.join(","))
    }

    /// Takes out of `findings` those that it lists. Each entry accepts one finding that has become no graver.
    pub fn accept(&self, findings: &mut Vec<Finding>, inventory: &Inventory<'_>) -> Accepted {
        let repository = inventory.repository;
        let found: Vec<Entry> = findings.par_iter().map(|finding| Entry::of(finding, repository)).collect();
        let mut is_accepted: Vec<bool> = vec![false; found.len()];
        let in_place = |entry: &Entry| (entry.fingerprint.clone(), entry.file.clone(), entry.cluster.clone());
        let mut left = pair(self.findings.iter().collect(), &found, &mut is_accepted, in_place);
        // What has left its file may have moved to another. What lies outside this run has not been seen to leave.
        left.retain(|entry| was_looked_for(entry, inventory));
        let anywhere = |entry: &Entry| (entry.fingerprint.clone(), None, entry.cluster.clone());
        let gone = pair(left, &found, &mut is_accepted, anywhere).len();
        let mut verdicts = is_accepted.into_iter();
        Accepted { findings: findings.extract_if(.., |_| verdicts.next() == Some(true)).collect(), gone }
    }
}

type Key = (String, Option<String>, Option<String>);

/// Marks each of `found` for which an entry has the same key, and returns the entries that are left.
fn pair<'e>(
    entries: Vec<&'e Entry>,
    found: &[Entry],
    is_accepted: &mut [bool],
    key: impl Fn(&Entry) -> Key,
) -> Vec<&'e Entry> {
    let mut unused: HashMap<(Key, Severity), Vec<&Entry>> = HashMap::new();
    entries.into_iter().for_each(|entry| unused.entry((key(entry), entry.severity)).or_default().push(entry));
    for (entry, is_accepted) in found.iter().zip(is_accepted).filter(|(_, is_accepted)| !**is_accepted) {
        let mut levels = [Severity::Info, Severity::Warning, Severity::Error].into_iter();
        *is_accepted = levels
            .any(|level| level >= entry.severity && unused.get_mut(&(key(entry), level)).and_then(Vec::pop).is_some());
    }
    unused.into_values().flatten().collect()
}

fn was_looked_for(entry: &Entry, inventory: &Inventory<'_>) -> bool {
    let repository = inventory.repository;
    let Some(file) = &entry.file else {
        return inventory.installs.iter().any(|install| entry.cluster.as_ref().is_none_or(|it| *it == install.name));
    };
    let roots = repository.checkouts.iter().filter(|checkout| checkout.is_git).map(|checkout| checkout.root.as_path());
    let mut paths = roots.chain([Path::new(".")]).filter_map(|root| root.join(file).canonicalize().ok());
    let is_audited = |path: std::path::PathBuf| repository.find(&path).is_some_and(|file| file.in_scope);
    !repository.files().is_empty() && paths.next().is_none_or(is_audited)
}
