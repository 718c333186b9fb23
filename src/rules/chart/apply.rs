//! `helm-apply`: objects of a chart that the API server refuses, most of them only under Helm 4's server-side apply.

use std::collections::HashMap;
use std::sync::Arc;

use semver::Version;

use super::refusal::{Problem, Refusal, refusals};
use super::{ReleaseUnderAudit, named};
use crate::catalog::{HelmChange, Rule, is_flux_group, short};
use crate::finding::{Finding, Remedy, Severity};
use crate::inventory::{Install, ObjectKey, ObjectRef, Tree, installs_server_side};
use crate::rules::{Context, Output};
use crate::yaml::{Node, Unknown};

/// The schemas of the CRDs in a tree, by `apiVersion` and kind.
pub type Schemas<'t> = HashMap<(String, &'t str), &'t Node>;

pub fn schemas<'t>(tree: &'t Tree<'t>) -> Schemas<'t> {
    let crds =
        tree.own_objects().map(|it| it.node()).filter(|it| it.str_at("kind") == Some("CustomResourceDefinition"));
    let versions = crds.flat_map(|crd| crd.at("spec.versions").items().iter().map(move |version| (crd, version)));
    let entry = |(crd, version): (&'t Node, &'t Node)| {
        // Flux's own kinds have rules of their own.
        let group: &str = crd.str_at("spec.group").filter(|group| !is_flux_group(group))?;
        let key = (format!("{group}/{}", version.str_at("name")?), crd.str_at("spec.names.kind")?);
        Some((key, version.lookup("schema.openAPIV3Schema")?))
    };
    versions.filter_map(entry).collect()
}

/// When server-side apply first meets the release.
struct Exposure {
    severity: Severity,
    when: String,
    breaks_in: Option<Version>,
    escape: &'static str,
}

fn exposure(context: &Context<'_>, install: &Install, release: &Node, next: Option<bool>) -> Option<Exposure> {
    if next == Some(true) {
        let (when, escape) = ("at its next change".to_owned(), "`upgrade.serverSideApply: disabled`");
        return Some(Exposure { severity: Severity::Error, when, breaks_in: None, escape });
    }
    let target: &Version = &context.target.release.version;
    let today: &Version = install.version.as_ref().unwrap_or(target);
    let first: &Version = HelmChange::ServerSideApply.start_before(target);
    let (when, breaks_in) = match (installs_server_side(release, today, install), next) {
        (true, Some(_)) => ("if it is installed anew".to_owned(), None),
        (true, None) => {
            (format!("on a new install, and at every change if Flux {} or later installed it", short(first)), None)
        }
        (false, _) if target > today && installs_server_side(release, target, install) => (
            format!("if Flux {} or later installs it anew; upgrading Flux leaves it as it is", short(first)),
            Some(first.clone()),
        ),
        (false, _) => return None,
    };
    Some(Exposure { severity: Severity::Warning, when, breaks_in, escape: "`install.serverSideApply: false`" })
}

/// `conceal` takes the release's values out of what comes from its objects.
fn judge(
    release: &str,
    object: &Node,
    refusal: &Refusal,
    exposure: Option<&Exposure>,
    conceal: &dyn Fn(&str) -> String,
) -> Option<Finding> {
    let Refusal { path, problem } = refusal;
    let (object, field, list) =
        (named(object, conceal), conceal(&path.to_string()), conceal(&path.parent().to_string()));
    let (fault, cure) = match problem {
        Problem::WrongType(wanted) => {
            let message =
                format!("{release} fails at its next change, under any Helm: `{field}` of {object} must be {wanted}");
            let remedy = Remedy::manual("correct the value or the template");
            return Some(Finding::new(Rule::HelmApply, Severity::Error, message).remedy(remedy));
        }
        Problem::Repeated(key) => (format!("`{list}` of {object} has {} twice", conceal(key)), "keep one of the two"),
        Problem::NullItem => (format!("`{list}` of {object} has an empty item"), "delete the item"),
        Problem::Null => (format!("`{field}` of {object} is null"), "leave the field out"),
        Problem::Undeclared => {
            (format!("{object} has `{field}`, which its kind lacks"), "delete the field, which has no effect")
        }
    };
    let Exposure { severity, when, breaks_in, escape } = exposure?;
    let message: String = format!("{release} fails {when}: {fault}, and server-side apply refuses that");
    let from: String = breaks_in.iter().map(|release| format!(" once on Flux {}", short(release))).collect();
    let remedy = Remedy::manual(format!("{cure}, in the values, the chart or a post-renderer; or set {escape}{from}"));
    // A field may be newer than the table of types.
    let severity: Severity = if *problem == Problem::Undeclared { Severity::Warning } else { *severity };
    Some(Finding { breaks_in: breaks_in.clone(), ..Finding::new(Rule::HelmApply, severity, message).remedy(remedy) })
}

/// Cached by the object's address, because the clusters of a fleet share their built objects.
pub type Checked = HashMap<(usize, usize), Vec<Refusal>>;

pub fn check_rendered(
    release: &ReleaseUnderAudit<'_>,
    schemas: &Schemas<'_>,
    checked: &mut Checked,
    output: &mut Output,
) {
    let ReleaseUnderAudit { context, by, .. } = *release;
    let next: Option<bool> = context.inventory.next_apply_is_server_side(by);
    let exposure: Option<Exposure> = exposure(context, release.install, &by.kustomization.definition.node, next);
    for object in by.objects() {
        let api = ObjectRef::of(object.node());
        let schema: Option<&Node> = schemas.get(&(api.api_version.to_string(), &api.kind)).copied();
        let key = (Arc::as_ptr(object.shared()).addr(), schema.map_or(0, |it| std::ptr::from_ref(it).addr()));
        for refusal in checked.entry(key).or_insert_with(|| refusals(object.node(), schema)).iter() {
            // A chart's own values often leave a field empty for every user to fill.
            if !by.kustomization.is_real && matches!(refusal.problem, Problem::WrongType(_)) {
                continue;
            }
            let finding = judge(&release.name(), object.node(), refusal, exposure.as_ref(), &|it| by.conceal(it));
            let location = || object.locate(context.inventory.repository, &context.inventory.usage, &refusal.path);
            output.findings.extend(finding.map(|finding| release.own(finding, location())));
        }
    }
}

/// Helm's storage stands in for the charts that were not rendered.
pub fn check_stored(context: &Context<'_>, output: &mut Output) {
    for (position, (cluster, install)) in context.inventory.live().enumerate() {
        let trees = context.inventory.applied.trees.iter().filter(|tree| tree.install == Some(position));
        let rendered = trees.flat_map(Tree::appliers).filter(|by| by.rendering().is_some());
        let rendered: Vec<_> = rendered.map(|by| ObjectKey::of(&by.kustomization.definition.node)).collect();
        for owner in cluster.owners.iter().filter(|owner| !rendered.contains(&owner.key)) {
            let (definition, Some(stored)) = (cluster.definition(owner), cluster.release(owner)) else { continue };
            let next: bool = match definition.str_at("spec.upgrade.serverSideApply") {
                Some("auto") | None => stored.server_side,
                Some(choice) => choice == "enabled",
            };
            let Some(exposure) = exposure(context, install, definition, Some(next)) else { continue };
            for object in stored.manifest.iter().map(|packed| packed.unpack()) {
                // Types are not checked: stored JSON has lost how a scalar was written, and the server accepted it
                // once.
                let mut found: Vec<Refusal> = refusals(&object, None);
                found.retain(|refusal| !matches!(refusal.problem, Problem::WrongType(_)));
                let judged = found.iter().filter_map(|it| {
                    judge(&owner.key.to_string(), &object, it, Some(&exposure), &Unknown::as_variables)
                });
                output.findings.extend(judged.map(|it| it.about(ObjectRef::of(definition)).in_cluster(&cluster.name)));
            }
        }
    }
}
