//! `not-ready`: Flux objects that fail, each with those that only wait for it.

use std::collections::{BTreeMap, BTreeSet};

use super::LiveCluster;
use crate::catalog::Rule;
use crate::finding::{Finding, Remedy, Severity, listed};
use crate::inventory::SOURCE_GROUP;
use crate::inventory::{Cluster, ObjectKey, ObjectRef};
use crate::shell::ObjectAction;
use crate::yaml::Node;

const WAITERS_NAMED: usize = 3;
const DEPENDENCY_NOT_READY: &str = "DependencyNotReady";

fn condition<'o>(object: &'o Node, name: &str, status: &str) -> Option<&'o Node> {
    let mut conditions = object.at("status.conditions").items().iter();
    conditions.find(|it| it.str_at("type") == Some(name) && it.str_at("status") == Some(status))
}

fn is_suspended(object: &Node) -> bool {
    object.at("spec.suspend").as_bool() == Some(true)
}

struct Failure<'c> {
    object: &'c Node,
    reason: &'c str,
    is_stalled: bool,
}

impl<'c> Failure<'c> {
    fn of(object: &'c Node) -> Option<Self> {
        let stalled: Option<&Node> = condition(object, "Stalled", "True");
        // During a retry Ready is Unknown, and only these conditions remember the last attempt.
        let retried = || {
            let earlier = condition(object, "Healthy", "False").or(condition(object, "FetchFailed", "True"));
            earlier.filter(|_| condition(object, "Ready", "Unknown").is_some())
        };
        let cause: &Node = condition(object, "Ready", "False").or(stalled).or_else(retried)?;
        let reason: &str = cause.str_at("reason").unwrap_or("no reason given");
        Some(Self { object, reason, is_stalled: stalled.is_some() })
    }

    /// The objects whose failure would explain this one.
    fn awaited(&self, cluster: &Cluster) -> Vec<ObjectKey> {
        let (object, own) = (self.object, ObjectKey::of(self.object));
        let named = |group: &str, kind: &str, reference: &Node| {
            let namespace: &str = reference.str_at("namespace").unwrap_or(&own.namespace);
            Some(ObjectKey::new(group, reference.str_at("kind").unwrap_or(kind), namespace, reference.str_at("name")?))
        };
        match self.reason {
            DEPENDENCY_NOT_READY => {
                let dependencies = object.at("spec.dependsOn").items().iter();
                let dependencies = dependencies.filter_map(|it| named(&own.group, &own.kind, it));
                dependencies.chain(named(&own.group, "ImageRepository", object.at("spec.imageRepositoryRef"))).collect()
            }
            "ArtifactFailed" | "SourceNotReady" | "SourceUnavailable" | "NoSourceArtifact" => {
                let chart = object.str_at("status.helmChart").and_then(|chart| chart.split_once('/'));
                let chart = chart.map(|(namespace, name)| ObjectKey::new(SOURCE_GROUP, "HelmChart", namespace, name));
                let references = ["spec.sourceRef", "spec.chartRef", "spec.chart.spec.sourceRef"];
                references.iter().filter_map(|path| named(SOURCE_GROUP, "", object.at(path))).chain(chart).collect()
            }
            "HealthCheckFailed" => {
                let checks: &[Node] = object.at("spec.healthChecks").items();
                let checked = checks.iter().filter_map(|check| {
                    named(crate::inventory::split_api_version(check.str_at("apiVersion")?).0, "", check)
                });
                let waits_for_all: bool = object.at("spec.wait").as_bool() == Some(true);
                let owner = cluster.owners.iter().find(|owner| waits_for_all && owner.key == own);
                checked.chain(owner.into_iter().flat_map(|owner| owner.objects.iter().cloned())).collect()
            }
            _ => Vec::new(),
        }
    }
}

pub(super) fn check(audited: &LiveCluster<'_>) -> Vec<Finding> {
    let cluster: &Cluster = audited.cluster;
    let failing: BTreeMap<ObjectKey, Failure> =
        cluster.flux_objects.iter().filter_map(Failure::of).map(|it| (ObjectKey::of(it.object), it)).collect();
    let causes: BTreeMap<&ObjectKey, Vec<&ObjectKey>> = failing
        .iter()
        .map(|(key, failure)| {
            let awaited = failure.awaited(cluster).into_iter().filter(|awaited| awaited != key);
            (key, awaited.filter_map(|awaited| Some(failing.get_key_value(&awaited)?.0)).collect())
        })
        .collect();
    let mut waiters: BTreeMap<&ObjectKey, Vec<&ObjectKey>> = BTreeMap::new();
    for (key, causes) in &causes {
        causes.iter().for_each(|cause| waiters.entry(cause).or_default().push(key));
    }
    // A failure that has no first cause is part of a dependency cycle, or waits for one.
    let is_in_circle = |key: &&ObjectKey| reachable(key, &causes).contains(key);
    let first_causes = failing.keys().filter(|key| causes[key].is_empty());
    let mut explained: BTreeSet<&ObjectKey> = BTreeSet::new();
    let mut findings: Vec<Finding> = Vec::new();
    for key in first_causes.chain(failing.keys().filter(|key| !causes[key].is_empty())) {
        let is_first_cause: bool = causes[key].is_empty();
        if explained.contains(key) || !(is_first_cause || is_in_circle(&key)) {
            continue;
        }
        let behind: BTreeSet<&ObjectKey> = reachable(key, &waiters);
        let names: Vec<String> = behind.iter().filter(|it| **it != key).map(ToString::to_string).collect();
        explained.extend(behind);
        findings.push(finding(audited, &failing[key], &names, !is_first_cause));
    }
    findings
}

/// The result includes `start` only if it is part of a cycle.
fn reachable<'k>(start: &'k ObjectKey, edges: &BTreeMap<&'k ObjectKey, Vec<&'k ObjectKey>>) -> BTreeSet<&'k ObjectKey> {
    let (mut found, mut pending): (BTreeSet<&ObjectKey>, Vec<&ObjectKey>) = (BTreeSet::new(), vec![start]);
    while let Some(key) = pending.pop() {
        pending.extend(edges.get(key).into_iter().flatten().filter(|next| found.insert(next)));
    }
    found
}

fn finding(audited: &LiveCluster<'_>, failure: &Failure<'_>, waiters: &[String], is_in_circle: bool) -> Finding {
    let Failure { object, reason, is_stalled } = failure;
    let cluster: &Cluster = audited.cluster;
    let was_read = |key: &ObjectKey| {
        let resource: Option<String> = cluster.kind(&key.group, &key.kind).map(|kind| kind.resource());
        resource.is_some_and(|resource| !cluster.gaps.iter().any(|gap| gap.what.contains(&resource)))
            && cluster.namespace.as_ref().is_none_or(|only| key.namespace == only)
    };
    let is_absent = |key: &ObjectKey| {
        crate::inventory::is_flux_family(&key.group)
            && was_read(key)
            && !cluster.flux_objects.iter().any(|it| ObjectKey::of(it) == *key)
    };
    let absent: Option<ObjectKey> = failure.awaited(cluster).into_iter().find(is_absent);
    // Every new revision makes dependants wait for a moment.
    let may_pass: bool = *reason == DEPENDENCY_NOT_READY && absent.is_none() && !is_in_circle && !is_stalled;
    let mut message: String = match is_stalled {
        true => format!("stalled with {reason}, and Flux no longer retries"),
        false => format!("not Ready: {reason}"),
    };
    message.extend(absent.map(|key| format!("; {key} does not exist")));
    message.extend(is_in_circle.then_some("; it waits for itself, through a circle of dependencies"));
    message.extend(may_pass.then_some("; no dependency was seen to fail, so this may pass"));
    message.extend(is_suspended(object).then_some("; that was before it was suspended"));
    if !waiters.is_empty() {
        let verb: &str = if waiters.len() == 1 { "waits" } else { "wait" };
        message += &format!(". {} {verb} for it", listed(waiters, WAITERS_NAMED));
    }
    let severity: Severity = if may_pass || is_suspended(object) { Severity::Warning } else { Severity::Error };
    let reference = ObjectRef::of(object);
    let remedy = Remedy::manual("read the message of its conditions, which can quote secrets and so is left out here")
        .command(audited.kubectl(&reference, ObjectAction::Show));
    Finding::new(Rule::NotReady, severity, message).about(reference).remedy(remedy)
}
