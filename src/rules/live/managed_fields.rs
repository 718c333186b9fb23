//! `managed-fields-version`: managedFields entries at a version that is gone, or going.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{LiveCluster, Removal};
use crate::catalog::{Rule, short};
use crate::finding::{Finding, Remedy, Severity};
use crate::inventory::{ApiKind, Live, ObjectKey, ObjectRef, is_flux_family, written_versions};
use crate::shell::ObjectAction;
use crate::yaml::Node;

const RULE: Rule = Rule::ManagedFieldsVersion;

/// One manager's writes to a kind at one version.
#[derive(Default)]
struct Writes<'w> {
    last: Option<&'w str>,
    /// Indexes, each once.
    objects: BTreeSet<usize>,
}

pub(super) fn check(audited: &LiveCluster<'_>) -> Vec<Finding> {
    let cluster = audited.cluster;
    let mut findings: Vec<Finding> = Vec::new();
    for kind in &cluster.kinds {
        let is_of_kind = |key: &ObjectKey| key.is(&kind.group, &kind.kind);
        if is_flux_family(&kind.group) {
            let objects: Vec<&Node> = cluster.flux_objects.iter().filter(|it| is_of_kind(&ObjectKey::of(it))).collect();
            findings.extend(check_kind(audited, kind, &objects));
        } else if kind.defined.is_some() {
            let unpacked = cluster.objects.iter().filter_map(|(key, live)| match live {
                Live::Present(object) if is_of_kind(key) => Some(object.unpack()),
                _ => None,
            });
            let objects: Vec<Node> =
                unpacked.filter(|it| written_versions(it).any(|(_, version)| kind.is_retired(version))).collect();
            findings.extend(check_kind(audited, kind, &objects.iter().collect::<Vec<&Node>>()));
        }
    }
    findings
}

fn check_kind(audited: &LiveCluster<'_>, kind: &ApiKind, objects: &[&Node]) -> Vec<Finding> {
    let mut by_writer: BTreeMap<(&str, &str), Writes<'_>> = BTreeMap::new();
    for (index, object) in objects.iter().enumerate() {
        // An entry at the storage version cannot be moved yet, and `stored-version` says when it must.
        for (entry, version) in written_versions(object).filter(|(_, version)| *version != kind.preferred()) {
            let writes = by_writer.entry((entry.str_at("manager").unwrap_or_default(), version)).or_default();
            writes.last = writes.last.max(entry.str_at("time"));
            writes.objects.insert(index);
        }
    }
    let mut findings: Vec<Finding> = Vec::new();
    for ((manager, version), writes) in by_writer {
        let when = writes.last.map(|time| format!(" (last at {time})")).unwrap_or_default();
        let record = format!("managedFields record a write by {manager} as {} {version}{when}", kind.kind);
        let Some(finding) = judge(audited, kind, version, &record) else { continue };
        for object in writes.objects.into_iter().map(|index| objects[index]) {
            findings.push(finding.clone().about(ObjectRef::of(object)).remedy(remedy(audited, kind, manager, object)));
        }
    }
    findings
}

fn judge(audited: &LiveCluster<'_>, kind: &ApiKind, version: &str, record: &str) -> Option<Finding> {
    if kind.defined.as_ref().is_some_and(|defined| !defined.iter().any(|it| it == version)) {
        return Some(Finding::new(
            RULE,
            Severity::Error,
            format!("{record}, which the CRD has dropped: every apply fails"),
        ));
    }
    if let Some(Removal { release, severity, .. }) = audited.removal(&kind.group, &kind.kind, version) {
        let message = format!("{record}: every apply will fail once Flux {} drops that version", short(release));
        return Some(Finding::new(RULE, severity, message).breaking_in(release));
    }
    let message = format!("{record}: every apply will fail once the CRD drops that retired version");
    (!is_flux_family(&kind.group) && kind.is_retired(version)).then(|| Finding::new(RULE, Severity::Warning, message))
}

fn remedy(audited: &LiveCluster<'_>, kind: &ApiKind, manager: &str, object: &Node) -> Remedy {
    let current = kind.preferred();
    let first = match manager {
        "kustomize-controller" => format!("move the manifests to {current} and let Flux reconcile, then rewrite"),
        // Flux's controllers write at the storage version of their own release, and so do people with kubectl.
        _ if manager.starts_with("kubectl") || manager.starts_with("gotk-") || is_flux_controller(audited, manager) => {
            "rewrite".to_owned()
        }
        _ => format!("if {manager} still runs, make it write {current}; then rewrite"),
    };
    let description = format!("{first} the entries, which keeps every owner");
    if is_flux_family(&kind.group) {
        return audited.migration(description);
    }
    let mut patch: Vec<Value> = Vec::new();
    for (index, (entry, version)) in
        written_versions(object).enumerate().filter(|(_, (_, version))| kind.is_retired(version))
    {
        let path = |field: &str| format!("/metadata/managedFields/{index}/{field}");
        patch.push(json!({"op": "test", "path": path("manager"), "value": entry.at("manager")}));
        patch.push(json!({"op": "test", "path": path("apiVersion"), "value": kind.api_version(version)}));
        patch.push(json!({"op": "replace", "path": path("apiVersion"), "value": kind.api_version(current)}));
    }
    let at_current = ObjectRef { api_version: kind.api_version(current).into(), ..ObjectRef::of(object) };
    let command = audited.kubectl(&at_current, ObjectAction::JsonPatch(patch));
    // Two entries that differ only in their version would merge, and the server would keep just one.
    let identities: BTreeSet<[Option<&str>; 3]> = written_versions(object)
        .map(|(entry, _)| ["manager", "operation", "subresource"].map(|key| entry.str_at(key)))
        .collect();
    if identities.len() == written_versions(object).count() {
        Remedy::manual(description).command(command)
    } else {
        Remedy::manual(format!(
            "{first} the entries by hand, merging the fields of those that differ only in apiVersion"
        ))
    }
}

fn is_flux_controller(audited: &LiveCluster<'_>, manager: &str) -> bool {
    audited.context.catalog.kinds().any(|kind| kind.controller() == manager)
}
