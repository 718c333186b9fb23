//! The `apiVersion` of a manifest.

use super::destination::{self, Destinations, has_ignored_version, matches_by_body};
use super::{text, verdict};
use crate::catalog::{FLUX_V1_GROUPS, Kind, Rule, compare_api_versions, is_flux_group, nearest};
use crate::finding::{Applicability, Edit, EditGroup, Finding, Remedy, Severity};
use crate::inventory::FileNode;
use crate::inventory::usage::{Api, Manifest, ManifestId};
use crate::rules::subject::Subject;
use crate::rules::{Context, Output};
use crate::yaml::{Path, is_unknown_text};

/// Returns whether the API is one whose fields can be checked.
pub fn check(context: &Context<'_>, destinations: &Destinations<'_>, id: ManifestId, output: &mut Output) -> bool {
    let usage = &context.inventory.usage;
    let manifest = &usage.manifests[id];
    let Manifest { api, file_node, .. } = manifest;

    let is_known =
        context.catalog.flux_kind(api.group, api.kind).is_some_and(|kind| kind.lifecycle(api.version).is_some());
    let is_known = is_known || context.catalog.migrations.own_groups().contains(&api.group);
    if !is_known && has_ignored_version(usage, manifest) {
        // Whatever version the patch names, its fields must fit the version of its base.
        return usage.bases(id).any(|base| Api { version: api.version, ..usage.manifests[base].api } == *api);
    }
    let Some(version) = manifest.version().filter(|_| !api.version.is_empty() || manifest.body_of.is_empty()) else {
        return false;
    };
    if !is_known {
        output.findings.extend(unknown(context, *api, &version).map(|finding| finding.about(manifest.object())));
        return false;
    }
    let cluster_groups = context.cluster_groups(file_node.file.id);
    let located = |finding: Finding| {
        finding.at(version.location()).about(manifest.object()).in_edit_group(EditGroup::of(&version))
    };
    if text::is_deliberate_branch(context, file_node.file, file_node.source(), *api) {
        output.push_for(cluster_groups, |cluster_group| {
            Some(located(text::deliberate_branch(verdict::judge(context, cluster_group, *api)?)))
        });
        return false;
    }
    let bump = |to: &str| vec![Edit::set(&version, &format!("{}/{to}", api.group))];
    if has_ignored_version(usage, manifest) {
        // The patch's version moves only after its bases have, but they can move without it.
        output.needs.extend(
            usage.bases(id).map(|base| (EditGroup::of(&version), EditGroup::of_manifest(&usage.manifests[base]))),
        );
        let newer = destinations.of(id).filter(|to| compare_api_versions(to, api.version).is_gt());
        let remedy = destination::remedy(context, *api, newer, bump);
        let effect = "this patch has a target, so kustomize ignores the version in its body";
        output.push_for(cluster_groups, |cluster_group| {
            Some(located(
                verdict::judge(context, cluster_group, *api)?
                    .into_reference(Severity::Info, effect)
                    .remedy(remedy.clone()),
            ))
        });
        return true;
    }
    if let Some(finding) = tie_to_bases(context, destinations, id, &version, output) {
        output.push(located(finding));
        return true;
    }
    let mut remedy = destination::remedy(context, *api, destinations.of(id), bump);
    let patches = manifest.body_of.iter().map(|patch| &usage.patches[*patch]).filter(|patch| matches_by_body(patch));
    if let Some(outside) =
        patches.filter_map(|patch| patch.reach.outside.as_ref()).next().filter(|_| !remedy.edits.is_empty())
    {
        remedy = Remedy::manual(format!(
            "{} in the same change as its base: a patch must name the version of {outside}",
            remedy.description
        ));
    } else if file_node.source().templated && file_node.file.name.contains("templates/") && !remedy.edits.is_empty() {
        remedy.description += ", and raise the chart's version";
    }
    let mut moving = cluster_groups.iter().filter(|_| !remedy.edits.is_empty());
    if let Some(field) = moving
        .find_map(|cluster_group| context.catalog.default_unknown_to(cluster_group.installed?, api.kind, api.version))
    {
        remedy.description += &format!(
            "; run `fluxaudit fix --cluster --apply` just before you push, or the apply can fail on the default of `{field}`"
        );
    }
    output.push_for(cluster_groups, |cluster_group| {
        Some(located(verdict::judge(context, cluster_group, *api)?.into_finding().remedy(remedy.clone())))
    });
    true
}

/// Judges a version that a variable or a patch has put there. Returns whether the object's fields can be checked.
pub fn check_built(context: &Context<'_>, subject: &Subject<'_>, output: &mut Output) -> bool {
    let Some(kind) = context.catalog.kind(subject.kind).filter(|_| !is_unknown_text(subject.version)) else {
        return false;
    };
    let (api, is_known) = (
        Api { group: &kind.group, kind: subject.kind, version: subject.version },
        kind.lifecycle(subject.version).is_some(),
    );
    if subject.manifest.is_some_and(|(_, manifest)| manifest.api == api) {
        return is_known;
    }
    let Some(file_node) = subject.file_node("apiVersion") else { return is_known };
    let object = subject.built.map(|variant| variant.object).filter(|object| object.by.rendering().is_some());
    let template =
        object.and_then(|it| it.by.rendering()?.templates[it.index]).map(|id| context.inventory.repository.file(id));
    let version: &str = subject.node.str_at("apiVersion").unwrap_or_default();
    // The rules on JSON patches and on text report a version that one of them spells out.
    if object.map_or(file_node.node.as_str() == Some(version), |_| template.is_some_and(|file| file.mentions(version)))
    {
        return is_known;
    }
    let remedy = Remedy::manual(match object {
        Some(_) => "upgrade the chart, or change the value that gives the version",
        None => "change the value of the variable that gives the version",
    });
    let (inventory, field) = (context.inventory, Path::default().key("apiVersion"));
    let location =
        object.and_then(|it| it.locate(inventory.repository, &inventory.usage, &field)).unwrap_or(file_node.location());
    output.push_for(subject.cluster_groups, |cluster_group| {
        let finding = match is_known {
            true => verdict::judge(context, cluster_group, api)?.into_finding(),
            false => unknown(context, api, &file_node)?,
        };
        Some(subject.own(finding, Some(&file_node)).at(location.clone()).remedy(remedy.clone()))
    });
    is_known
}

/// Ties a patch without a target to its bases. Returns a finding if their versions already disagree.
fn tie_to_bases(
    context: &Context<'_>,
    destinations: &Destinations<'_>,
    id: ManifestId,
    version: &FileNode<'_>,
    output: &mut Output,
) -> Option<Finding> {
    let usage = &context.inventory.usage;
    let manifest = &usage.manifests[id];
    let patches = manifest.body_of.iter().map(|patch| &usage.patches[*patch]).filter(|patch| matches_by_body(patch));
    let bases: Vec<ManifestId> = patches.flat_map(|patch| usage.bases_through(id, patch)).collect();
    let matching: Vec<&Manifest<'_>> =
        bases.iter().map(|base| &usage.manifests[*base]).filter(|base| base.api == manifest.api).collect();
    matching.iter().for_each(|base| output.tie(EditGroup::of(version), EditGroup::of_manifest(base)));
    let namesake =
        bases.iter().find(|base| matching.is_empty() && usage.manifests[**base].name() == manifest.name())?;
    let base = &usage.manifests[*namesake];
    let to = destinations.of(*namesake).unwrap_or(base.api.version);
    output.needs.push((EditGroup::of(version), EditGroup::of_manifest(base)));
    if to == manifest.api.version {
        output.needs.push((EditGroup::of_manifest(base), EditGroup::of(version)));
    }
    let message =
        format!("this patch says {} and its base says {}, so the build fails", manifest.api.version, base.api.version);
    let edit = Edit::set(version, &format!("{}/{to}", base.api.group));
    let remedy =
        Remedy::with_edits(Applicability::Unsafe, format!("use {to} in both; the patch then takes effect"), vec![edit]);
    Some(Finding::new(Rule::StaleReference, Severity::Error, message).remedy(remedy))
}

/// The finding for a group, kind or version that no Flux release has.
pub fn unknown(context: &Context<'_>, api: Api<'_>, version: &FileNode<'_>) -> Option<Finding> {
    let catalog = context.catalog;
    let cluster_groups = context.cluster_groups(version.file.id);
    let is_real_group = catalog.kinds().any(|kind| kind.group == api.group);

    if FLUX_V1_GROUPS.contains(&api.group)
        || (!is_flux_group(api.group) && catalog.kind(api.kind).is_none())
        || (is_real_group && cluster_groups.iter().all(|cluster_group| cluster_group.is_newer))
    {
        return None;
    }
    let kind: Option<&Kind> = catalog
        .kind(api.kind)
        .or_else(|| catalog.kind(nearest(api.kind, catalog.kinds().map(|kind| kind.name.as_str()))?));
    let message = format!("no Flux release has {} in {}/{}", api.kind, api.group, api.version);
    let finding = Finding::new(Rule::ApiUnknown, Severity::Error, message).at(version.location());
    let Some(kind) = kind else {
        return Some(finding.remedy(Remedy::manual("check the kind and the group against Flux's CRDs")));
    };
    let own = Api { group: &kind.group, kind: &kind.name, version: api.version };
    let to = destination::destination_in(context, cluster_groups, own).filter(|_| {
        !cluster_groups.iter().all(|cluster_group| context.current_release(cluster_group).serves(own.kind, own.version))
    });
    let to = to.unwrap_or(api.version);
    let likely = format!("{}/{to}", kind.group);
    let description = format!("you probably mean {} in {likely}", kind.name);
    if kind.name != api.kind || kind.lifecycle(to).is_none() || to != api.version {
        return Some(finding.remedy(Remedy::manual(description)));
    }
    // Upstream's own announcement put ArtifactGenerator in the wrong group; anything else is a guess.
    let applicability = if api.kind == "ArtifactGenerator" { Applicability::Safe } else { Applicability::Unsafe };
    Some(
        finding
            .remedy(Remedy::with_edits(applicability, description, vec![Edit::set(version, &likely)]))
            .in_edit_group(EditGroup::of(version)),
    )
}
