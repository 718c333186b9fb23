//! `stored-version`: versions in `status.storedVersions` that a later release drops.

use super::{LiveCluster, Removal};
use crate::catalog::{Rule, short};
use crate::finding::{Finding, Remedy};
use crate::inventory::{ApiKind, ObjectRef, stored_versions};

pub(super) fn check(audited: &LiveCluster<'_>) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    for crd in &audited.cluster.crds {
        let kind = ApiKind::of_crd(crd);
        for version in stored_versions(crd) {
            let Some(Removal { release, lifecycle, severity }) = audited.removal(&kind.group, &kind.kind, version)
            else {
                continue;
            };
            let refusal = format!("the API server will refuse the CRD of Flux {}, which drops it", short(release));
            let (message, remedy) = if version == kind.preferred() {
                let stop = &lifecycle.last_served;
                let advice =
                    format!("stop at Flux {stop} and migrate the storage there; `fluxaudit plan` gives the route");
                (format!("this cluster's Flux stores {version}: {refusal}"), Remedy::manual(advice))
            } else {
                let advice = format!("once Git is off {version} and Flux has reconciled, migrate the storage");
                (format!("status.storedVersions still lists {version}: {refusal}"), audited.migration(advice))
            };
            let finding = Finding::new(Rule::StoredVersion, severity, message).about(ObjectRef::of(crd));
            findings.push(finding.breaking_in(release).remedy(remedy));
        }
    }
    findings
}
