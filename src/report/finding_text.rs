//! A finding in words, for the formats that have few fields.

use super::escape::printable;
use super::text;
use crate::finding::{Finding, listed};

/// The message with its object, cluster and field, for formats that have no place for those.
pub fn headline(finding: &Finding) -> String {
    let names: Vec<&str> = finding.cluster_names().collect();
    let subject = [
        finding.object.as_ref().map(ToString::to_string),
        finding.drift.as_ref().map(|drift| drift.field.clone()),
        (!names.is_empty()).then(|| format!("cluster {}", listed(&names, 4))),
    ];
    let subject: Vec<String> = subject.into_iter().flatten().collect();
    printable(&if subject.is_empty() {
        finding.message.clone()
    } else {
        format!("{} ({})", finding.message, subject.join(", "))
    })
}

/// The headline, then a line for each part of the remedy.
pub fn details(finding: &Finding) -> String {
    let notes =
        finding.fix.as_deref().into_iter().flat_map(text::remedy_notes).map(|(name, note)| format!("\n{name}: {note}"));
    std::iter::once(headline(finding)).chain(notes).collect()
}

/// The file and line of a finding, or else its cluster.
pub fn whereabouts(finding: &Finding) -> String {
    match &finding.location {
        Some(location) => format!("{location}:{}", location.column),
        None => finding.cluster.as_ref().map(|name| format!("cluster {name}")).unwrap_or_default(),
    }
}
