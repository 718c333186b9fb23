//! Variables that strict substitution will find undefined.

use std::collections::HashMap;
use std::sync::Arc;

use semver::Version;

use crate::build::substitute::Strictness;
use crate::catalog::{Rule, is_flux_group};
use crate::finding::{Finding, Remedy, Severity};
use crate::inventory::{AppliedObject, Applier, Install, Inventory, Location, ObjectRef, Unset};
use crate::rules::{ClusterGroup, Context, Output, applied_by};

const STRICT_BY_DEFAULT: Version = Version::new(2, 9, 0);

pub fn check(context: &Context<'_>, output: &mut Output) {
    let Inventory { applied, repository, usage, installs, .. } = context.inventory;
    // A fleet lacks the same variables in the same builds.
    let mut uses: HashMap<(usize, usize, &str), Vec<Location>> = HashMap::new();
    for by in applied.appliers() {
        let own: Option<&Install> = by.tree.install.map(|position| &installs[position]);
        let cluster_groups = context.all_cluster_groups().iter().filter_map(|cluster_group| {
            let install =
                cluster_group.installs.iter().find(|install| own.is_none_or(|own| std::ptr::eq(own, **install)))?;
            Some((cluster_group, *install))
        });
        for unset in &by.kustomization.unset {
            let object = AppliedObject { by, index: unset.object };
            // Their descriptions quote the syntax, and the upgrade replaces them with ones that opt out.
            if object.node().str_at("spec.group").is_some_and(is_flux_group) {
                continue;
            }
            for (cluster_group, install) in cluster_groups.clone() {
                let Some(mut finding) = judge(context, cluster_group, install, by, unset) else { continue };
                let origin = object.origin().map(|origin| ObjectRef::of(origin.node));
                finding.object = origin.filter(|object| !object.name.is_empty());
                finding.applied_by = Some(applied_by::names([by].into_iter()));
                finding.clusters =
                    cluster_group.names.iter().filter(|it| own.is_none_or(|own| own.name == **it)).cloned().collect();
                let key = (Arc::as_ptr(&by.kustomization.built).addr(), unset.object, unset.text.as_str());
                let found = uses.entry(key).or_insert_with(|| object.find_text(repository, usage, &unset.text));
                let fallback = object.origin().or(by.kustomization.origin.as_ref()).filter(|_| found.is_empty());
                let locations = found.iter().cloned().chain(fallback.map(|file_node| file_node.location()));
                output.findings.extend(locations.map(|location| finding.clone().at(location)));
            }
        }
    }
}

fn judge(
    context: &Context<'_>,
    cluster_group: &ClusterGroup<'_>,
    install: &Install,
    by: Applier<'_>,
    unset: &Unset,
) -> Option<Finding> {
    let name: &str = &unset.name;
    let gate: Option<bool> = install.gate("kustomize-controller", "StrictPostBuildSubstitutions");
    let fails_in = |release: &Version| match Strictness::of(release, gate) {
        Strictness::Off => false,
        Strictness::PlainForm => unset.text == format!("${{{name}}}"),
        Strictness::AllForms => true,
    };
    let is_today: bool = context.installed_or_assumed(cluster_group).is_some_and(|release| fails_in(&release.version));
    if !is_today && !fails_in(&context.target.release.version) {
        return None;
    }
    let severity = if is_today || context.target.named { Severity::Error } else { Severity::Warning };
    let owner: &str = by.kustomization.name.rsplit('/').next().unwrap_or_default();
    let when: &str = if is_today { "" } else { " from Flux 2.9" };
    let message = format!("`{name}` is not defined for the Kustomization {owner}, which fails on it{when}");
    let remedy = Remedy::manual(format!("define it, or write `$${{{name}}}` if it is not meant for Flux"));
    let finding = Finding::new(Rule::UndefinedVariable, severity, message).remedy(remedy);
    Some(Finding { breaks_in: (!is_today).then_some(STRICT_BY_DEFAULT), ..finding })
}
