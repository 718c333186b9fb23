//! Findings as items of a step.

use std::collections::BTreeMap;

use super::Item;
use crate::catalog::{Rule, Topic};
use crate::finding::{Applicability, Finding, Severity, shell_word};

pub fn is_automatic(finding: &Finding) -> bool {
    finding.fix.as_ref().is_some_and(|fix| fix.applicability == Applicability::Safe)
}

/// Not what `fix` makes, will make once a release is installed, or holds back for another finding's sake.
pub fn needs_a_person(finding: &Finding) -> bool {
    let Some(fix) = &finding.fix else { return true };
    let is_version_bump = matches!(finding.rule.topic(), Topic::Version | Topic::Reference);
    let is_made_by_fix = is_automatic(finding) || (is_version_bump && fix.waits_for.is_some());
    let follows_another = fix.held_back.is_some() && !fix.edits.is_empty() && finding.rule == Rule::ApiRemoved;
    finding.severity > Severity::Info && !is_made_by_fix && !follows_another
}

/// One item for each kind of finding, with every place.
pub fn items(findings: &[&Finding]) -> Vec<Item> {
    let mut places: BTreeMap<(Rule, String), Vec<String>> = BTreeMap::new();
    for finding in findings {
        let mut text = format!("{}.", finding.message.trim_end_matches('.'));
        if let Some(fix) = &finding.fix {
            let mut letters = fix.description.trim_end_matches('.').chars();
            text += &format!(" {}{}.", letters.next().unwrap_or_default().to_uppercase(), letters.as_str());
            if fix.applicability == Applicability::Unsafe {
                text += &format!(
                    " `fix --unsafe --only {}` makes the change; read its --diff first.",
                    shell_word(finding.rule.id())
                );
            }
        }
        places.entry((finding.rule, text)).or_default().extend(Some(finding.place()).filter(|place| !place.is_empty()));
    }
    places.into_iter().map(|((_, text), places)| Item { text, places }).collect()
}
