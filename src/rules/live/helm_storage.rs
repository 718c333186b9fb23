//! `helm-stored-api`: Flux objects at old versions inside stored Helm releases.

use super::{LiveCluster, Removal};
use crate::catalog::{Rule, short};
use crate::finding::{Finding, Remedy, Severity};
use crate::inventory::{ObjectRef, StoredRelease, is_flux_family, split_api_version};

const RULE: Rule = Rule::HelmStoredApi;

pub(super) fn check(audited: &LiveCluster<'_>) -> Vec<Finding> {
    let releases = audited.cluster.releases.iter();
    let stored = releases.flat_map(|release| release.flux_apis.iter().map(move |object| (release, object)));
    let stored = stored.filter(|(_, object)| is_flux_family(split_api_version(&object.api_version).0));
    stored.filter_map(|(release, object)| Some(judge(audited, release, object)?.about(object.clone()))).collect()
}

fn judge(audited: &LiveCluster<'_>, stored: &StoredRelease, object: &ObjectRef) -> Option<Finding> {
    let (group, version) = split_api_version(&object.api_version);
    let (namespace, name, revision) = (&stored.storage_namespace, &stored.name, stored.revision);
    let holds = format!("revision {revision} of the Helm release {namespace}/{name} holds {} {version}", object.kind);
    if audited.cluster.kind(group, &object.kind).is_some_and(|kind| !kind.served.iter().any(|served| served == version))
    {
        let message = format!("{holds}, which is no longer served: Helm can neither upgrade it nor roll it back");
        let advice = "rewrite the stored manifest, for instance with Helm's mapkubeapis plugin, and update the chart";
        return Some(Finding::new(RULE, Severity::Error, message).remedy(Remedy::manual(advice)));
    }
    let Removal { release, severity, .. } = audited.removal(group, &object.kind, version)?;
    let flux = short(release);
    let message = format!("{holds}: once Flux {flux} drops that version, Helm can neither upgrade it nor roll it back");
    let advice = format!("before Flux {flux}, upgrade the release to a chart that no longer renders {version}");
    Some(Finding::new(RULE, severity, message).breaking_in(release).remedy(Remedy::manual(advice)))
}
