//! Flux against Kubernetes, against its support window, and against its own unattended upgrades.

use std::collections::BTreeSet;

use super::located;
use crate::catalog::{Release, Rule, minor_of, short};
use crate::finding::{Finding, Remedy, Severity, listed};
use crate::inventory::{Install, Method, range_admits};
use crate::rules::Context;

pub fn findings(context: &Context<'_>, install: &Install) -> Vec<Finding> {
    let findings = [kubernetes(context, install), end_of_life(context, install), unattended(context, install)];
    findings.into_iter().flatten().map(|finding| located(context, finding, install.location.as_ref())).collect()
}

fn kubernetes(context: &Context<'_>, install: &Install) -> Option<Finding> {
    let kubernetes = install.kubernetes.as_ref()?;
    let installed = install.release.as_ref();
    let refuses = |release: &&Release| !release.accepts_kubernetes(kubernetes);
    let release = installed.filter(refuses).or(Some(context.target.release).filter(refuses))?;
    let floor = short(&release.kubernetes_floor()?);
    let message = format!("Flux {} needs Kubernetes {floor} or later, and this is {kubernetes}", release.version);
    let is_today = installed.is_some_and(|installed| installed.version == release.version);
    // Unlike a manifest, a Kubernetes version says nothing about a Flux that is unknown and that nobody asked for.
    let severity = if is_today || context.target.named { Severity::Error } else { Severity::Warning };
    let finding = Finding::new(Rule::KubernetesSkew, severity, message);
    let furthest = context.catalog.releases().iter().rfind(|release| release.accepts_kubernetes(kubernetes));
    let alternative = furthest
        .map(|release| format!("; until then the newest Flux for it is {}", release.version))
        .unwrap_or_default();
    let first_to_refuse = context
        .catalog
        .releases()
        .iter()
        .find(|release| furthest.is_none_or(|furthest| release.version > furthest.version));
    let breaks_in = first_to_refuse.filter(|_| !is_today).map(|release| release.version.clone());
    Some(Finding { breaks_in, ..finding.remedy(Remedy::manual(format!("upgrade Kubernetes to {floor}{alternative}"))) })
}

fn end_of_life(context: &Context<'_>, install: &Install) -> Option<Finding> {
    let oldest_supported = context.catalog.oldest_supported();
    let version = install.version.as_ref()?;
    let (oldest, own) = (minor_of(&oldest_supported.version), minor_of(version));
    let message = format!("Flux {}.{} is past its end of life and gets no more fixes", own.0, own.1);
    let remedy =
        Remedy::manual(format!("go on to {}.{} or later; `fluxaudit plan` writes the steps", oldest.0, oldest.1));
    (own < oldest).then(|| Finding::new(Rule::EndOfLife, Severity::Warning, message).remedy(remedy))
}

fn unattended(context: &Context<'_>, install: &Install) -> Option<Finding> {
    let range = install.range.as_ref()?;
    let manifests = context.inventory.usage.manifests.iter();
    let read = manifests.filter(|manifest| {
        context
            .cluster_groups(manifest.file_node.file.id)
            .iter()
            .flat_map(|cluster_group| &cluster_group.installs)
            .any(|cluster_group| std::ptr::eq(*cluster_group, install))
    });
    let applied = &context.inventory.applied;
    let read =
        read.filter(|manifest| !applied.is_conclusive || applied.made_from(&manifest.file_node).next().is_some());
    let doomed = read.filter_map(|manifest| {
        let removed = context
            .catalog
            .flux_kind(manifest.api.group, manifest.api.kind)?
            .lifecycle(manifest.api.version)?
            .removed
            .as_ref()?;
        let is_ahead = install.version.as_ref().is_none_or(|installed| installed < removed);
        let is_reached = context
            .catalog
            .releases()
            .iter()
            .rev()
            .take_while(|release| release.version >= *removed)
            .any(|release| range_admits(range, &release.version) == Some(true));
        (is_ahead && is_reached).then_some((removed, manifest.api.kind, manifest.api.version))
    });
    let doomed: BTreeSet<_> = doomed.collect();
    let agent = if install.method == Method::Operator { "the operator" } else { "the installation" };
    let Some((first_removal, ..)) = doomed.first() else {
        let message = format!("{agent} follows the range {range}, so Flux moves to a new minor without a commit");
        let remedy = Remedy::manual("pin a minor, to choose when each upgrade happens");
        return Some(Finding::new(Rule::UnattendedUpgrade, Severity::Info, message).remedy(remedy));
    };
    let apis: Vec<String> = doomed.iter().map(|(_, kind, version)| format!("{kind} {version}")).collect();
    let message =
        format!("{agent} follows the range {range}, and will cross the removal of {} unattended", listed(&apis, 4));
    let remedy =
        Remedy::manual(format!("pin a minor before {} until those manifests are migrated", short(first_removal)));
    Some(Finding::new(Rule::UnattendedUpgrade, Severity::Error, message).remedy(remedy))
}
