//! `stored-field`: fields that are still stored, but that only an old version shows.

use super::LiveCluster;
use crate::catalog::Rule;
use crate::finding::{Finding, Remedy, Severity};
use crate::inventory::split_api_version;
use crate::shell::ObjectAction;

pub(super) fn check(audited: &LiveCluster<'_>) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    for fields in &audited.cluster.old_fields {
        let (kind, (_, version)) = (&fields.object.kind, split_api_version(&fields.object.api_version));
        for path in &fields.paths {
            let stored = format!("{path} is still stored, but only {kind} {version} has it");
            let (severity, message, remedy) = match fields
                .worth_keeping(audited.context.catalog)
                .find(|(it, _)| it == path)
            {
                Some((_, advice)) => (
                    Severity::Warning,
                    format!("{stored}: the controller no longer sees it, and the next write destroys it"),
                    Remedy::manual(format!("read it now, and carry it over in Git if it is still wanted. {advice}"))
                        .command(audited.kubectl(&fields.object, ObjectAction::Show)),
                ),
                None => (
                    Severity::Info,
                    format!("{stored}; it has no effect"),
                    Remedy::manual("nothing is lost when the next write or the storage migration drops it"),
                ),
            };
            findings
                .push(Finding::new(Rule::StoredField, severity, message).about(fields.object.clone()).remedy(remedy));
        }
    }
    findings
}
