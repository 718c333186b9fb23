//! The APIs that Kubernetes removes: in files, in what is built from them, and in Helm's storage.

mod files;
mod verdict;

use verdict::Kubernetes;

use super::{Context, Output, applied_by};
use crate::catalog::{RetiredApi, Rule};
use crate::finding::{Finding, Remedy, Severity};
use crate::inventory::{AppliedObject, Applier, Rendering};
use crate::yaml::Path;

pub fn check(context: &Context<'_>, output: &mut Output) {
    files::check(context, output);
    let objects = context.inventory.applied.trees.iter().flat_map(|tree| tree.own_objects());
    objects.for_each(|object| check_built(context, object, output));
    context.inventory.applied.appliers().for_each(|by| check_chart_range(context, by, output));
    check_stored(context, output);
}

fn advice(row: &RetiredApi) -> String {
    match &row.successor {
        Some(to) if row.same_fields => format!("use {to}"),
        Some(to) => format!("rewrite it for {to}, whose fields or defaults differ"),
        None => "remove it, since nothing takes its place".to_owned(),
    }
}

/// Why a chart that emits the API here may not on the cluster.
fn doubt_in(rendering: &Rendering, row: &RetiredApi, kind: &str) -> Option<&'static str> {
    if rendering.outgrown.contains(&(row.api.clone(), kind.to_owned())) {
        Some("; the chart then emits another, but Helm cannot upgrade from a stored manifest that has this one")
    } else {
        // helm template claims every version that its own library has.
        rendering.traits.probed_apis.contains(&row.api).then_some("; the chart may emit it only where it is served")
    }
}

/// A version that no file spells out: from a remote chart or base, a template's action, a patch or a variable.
fn check_built(context: &Context<'_>, object: AppliedObject<'_>, output: &mut Output) {
    let (Some(api), Some(kind)) = (object.node().str_at("apiVersion"), object.node().str_at("kind")) else { return };
    let is_as_written = || {
        object
            .origin()
            .is_some_and(|it| it.node.str_at("apiVersion") == Some(api) && it.node.str_at("kind") == Some(kind))
    };
    let Some(row) = RetiredApi::find(api, kind).filter(|_| !is_as_written()) else { return };
    let (by, inventory) = (object.by, context.inventory);
    for install in context.installs_behind(by) {
        let Some(mut finding) = Kubernetes::of(context, install).judge(context, row, kind, by.is_certain()) else {
            continue;
        };
        let mut remedy: String = advice(row);
        let about = if by.kustomization.is_release() { by.reference() } else { object.reference() };
        if let Some(rendering) = by.rendering() {
            let is_outgrown: bool = rendering.outgrown.contains(&(api.to_owned(), kind.to_owned()));
            remedy = match is_outgrown {
                true => format!(
                    "upgrade the release once on Kubernetes 1.{} or later, before 1.{}",
                    row.successor_since, row.removed
                ),
                false => format!("upgrade the chart, or set its values so that it does not emit {api}"),
            };
            if let Some(doubt) = doubt_in(rendering, row, kind) {
                finding.severity = Severity::Warning;
                finding.message += doubt;
            }
        }
        output.push(Finding {
            location: object.locate(inventory.repository, &inventory.usage, &Path::default().key("apiVersion")),
            object: Some(about).filter(|_| by.kustomization.is_real),
            applied_by: Some(applied_by::names([by].into_iter())),
            rendered_as: by.rendering().map(|_| object.built_reference()).into_iter().collect(),
            clusters: context.names_of(install),
            ..finding.remedy(Remedy::manual(remedy))
        });
    }
}

fn check_chart_range(context: &Context<'_>, by: Applier<'_>, output: &mut Output) {
    let release = by.kustomization;
    let minor: Option<u64> = by.rendering().and_then(|rendering| rendering.refused_kubernetes);
    let Some(minor) = minor.filter(|_| release.is_real && !release.is_remote) else { return };
    for install in context.installs_behind(by) {
        let kubernetes = Kubernetes::of(context, install);
        let is_certain: bool = kubernetes.is_named && by.tree.install.is_some() && release.source_doubt.is_none();
        let message: String = format!(
            "HelmRelease {} fails at its next change on Kubernetes 1.{minor}, which its chart's `kubeVersion` refuses",
            release.name
        );
        let finding =
            Finding::new(Rule::BuildFailed, if is_certain { Severity::Error } else { Severity::Warning }, message);
        output.push(Finding {
            location: by.locate(),
            applied_by: Some(applied_by::names([by].into_iter())),
            clusters: context.names_of(install),
            ..kubernetes
                .dated(context, minor, finding)
                .about(by.reference())
                .remedy(Remedy::manual("upgrade the chart first"))
        });
    }
}

fn check_stored(context: &Context<'_>, output: &mut Output) {
    for (cluster, install) in context.inventory.live() {
        let kubernetes = Kubernetes::of(context, install);
        for (stored, object) in
            cluster.releases.iter().flat_map(|it| it.flux_apis.iter().map(move |object| (it, object)))
        {
            let Some(row) =
                RetiredApi::find(&object.api_version, &object.kind).filter(|it| it.removed <= kubernetes.target)
            else {
                continue;
            };
            let (namespace, name, revision, removed) =
                (&stored.storage_namespace, &stored.name, stored.revision, row.removed);
            let is_gone: bool = kubernetes.installed.is_some_and(|installed| removed <= installed);
            let message: String = format!(
                "revision {revision} of the Helm release {namespace}/{name} holds {} {}: from Kubernetes 1.{removed} on, Helm can neither upgrade it nor roll it back",
                object.kind, row.api
            );
            let advice: String = match is_gone {
                true => {
                    "rewrite the stored manifest, for instance with Helm's mapkubeapis plugin, and update the chart"
                        .to_owned()
                }
                false => format!(
                    "before Kubernetes 1.{removed}, upgrade the release to a chart that no longer renders {}",
                    row.api
                ),
            };
            let severity = if is_gone || kubernetes.is_named { Severity::Error } else { Severity::Warning };
            let finding = Finding::new(Rule::HelmStoredApi, severity, message).remedy(Remedy::manual(advice));
            output.push(kubernetes.dated(context, removed, finding).about(object.clone()).in_cluster(&cluster.name));
        }
    }
}
