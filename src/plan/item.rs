//! Findings as items of a step.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Concern, Item};
use crate::catalog::{Rule, Topic};
use crate::finding::{Applicability, Finding, Severity, sentence};

pub fn is_automatic(finding: &Finding) -> bool {
    finding.fix.as_ref().is_some_and(|fix| fix.applicability == Applicability::Safe)
}

/// Whether a person must act. Not so if `fix` makes the change now or after an upgrade, or holds it back for another
/// finding.
pub fn needs_a_person(finding: &Finding) -> bool {
    let Some(fix) = &finding.fix else { return true };
    let is_version_bump = matches!(finding.rule.topic(), Topic::Version | Topic::Reference);
    let is_made_by_fix = is_automatic(finding) || (is_version_bump && fix.waits_for.is_some());
    let follows_another = fix.held_back.is_some() && !fix.edits.is_empty() && finding.rule == Rule::ApiRemoved;
    finding.severity > Severity::Info && !is_made_by_fix && !follows_another
}

/// `file:line`, or an object with its cluster.
pub fn position_of(finding: &Finding) -> Option<String> {
    let position: String = Some(finding.position()).filter(|position| !position.is_empty())?;
    let cluster = finding.cluster.as_ref().filter(|_| finding.location.is_none());
    Some(cluster.map(|cluster| format!("{position} in {cluster}")).unwrap_or(position))
}

/// One item for each kind of finding, with every place, the gravest first.
pub fn items(findings: &[&Finding]) -> Vec<Item> {
    let mut places: BTreeMap<(Concern, Rule, String), Vec<String>> = BTreeMap::new();
    for finding in findings {
        let mut text: String = sentence(&finding.message);
        if let Some(fix) = &finding.fix {
            text += &format!(" {}", sentence(&fix.description));
            if fix.applicability == Applicability::Unsafe {
                text += &format!(" With `--unsafe --only {}`, `fix` does it; read its diff first.", finding.rule);
            }
        }
        let concern = match finding.severity {
            Severity::Error => Concern::Blocks,
            Severity::Warning => Concern::Task,
            Severity::Info => Concern::Information,
        };
        places.entry((concern, finding.rule, text)).or_default().extend(position_of(finding));
    }
    merged(places.into_iter().map(|((concern, _, text), places)| Item { text, places, concern }))
}

/// Items with one text as one, in the order in which each first appears.
pub fn merged(items: impl IntoIterator<Item = Item>) -> Vec<Item> {
    let mut merged: Vec<Item> = Vec::new();
    let mut positions: HashMap<String, usize> = HashMap::new();
    for item in items {
        let position: usize = *positions.entry(item.text.clone()).or_insert(merged.len());
        match merged.get_mut(position) {
            Some(known) => known.places.extend(item.places),
            None => merged.push(item),
        }
    }
    for item in &mut merged {
        let mut seen: HashSet<String> = HashSet::new();
        item.places.retain(|position| seen.insert(position.clone()));
    }
    merged
}
