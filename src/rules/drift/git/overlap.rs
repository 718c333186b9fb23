//! `two-owners`, from Git: a Kustomization whose whole path another one of the same cluster also applies.

use std::collections::HashMap;
use std::path::Path;

use super::super::other_owners::one_owner_remedy;
use super::Survey;
use crate::catalog::Rule;
use crate::finding::{Drift, Finding, Outcome, Severity};
use crate::inventory::usage::{Role, Sync};
use crate::inventory::{BuildId, FileNode, ObjectRef, kustomization, reachable};
use crate::yaml::{Node, is_unknown_text};

/// Two Kustomizations that differ in one of these make different objects from the same files.
const IDENTITY: [&str; 6] =
    ["targetNamespace", "namePrefix", "nameSuffix", "kubeConfig", "sourceRef.name", "sourceRef.kind"];

/// The one build of a Kustomization that no patch sends elsewhere.
fn plain_build(survey: &Survey<'_>, sync: &Sync<'_>) -> Option<BuildId> {
    let usage = &survey.context.inventory.usage;
    let manifest = &usage.manifests[usage.manifest_at(&sync.file_node)?];
    let bodies = manifest.patched_by.iter().flat_map(|patch| &usage.patches[*patch].bodies);
    let mut texts = bodies.map(|body| body.file.text.get(body.node.span().range()).unwrap_or_default());
    let is_redirected: bool =
        texts.any(|text| ["path", "targetNamespace", "kubeConfig"].iter().any(|it| text.contains(it)));
    let is_active: bool =
        sync.file_node.node.at("spec.suspend").as_bool() != Some(true) && !sync.file_node.source().templated;
    let is_plain: bool = matches!(manifest.role, Role::Resource | Role::Loose) && !is_unknown_text(sync.path);
    sync.builds.first().copied().filter(|_| sync.builds.len() == 1 && is_plain && is_active && !is_redirected)
}

pub fn check(survey: &Survey<'_>) -> Vec<Finding> {
    let inventory = survey.context.inventory;
    let builds = &inventory.graph.builds;
    let plain = inventory.usage.syncs.iter().filter_map(|sync| Some((&sync.file_node, plain_build(survey, sync)?)));
    let plain: Vec<(&FileNode, BuildId)> = plain.collect();
    let mut by_directory: HashMap<&Path, Vec<(usize, &FileNode)>> = HashMap::new();
    for (index, (file_node, build)) in plain.iter().enumerate() {
        by_directory.entry(&builds[*build].directory).or_default().push((index, file_node));
    }
    let keeps_names = |id: &BuildId| {
        let root: Option<&Node> = builds[*id].file.and_then(|file| kustomization(inventory.repository.file(file)));
        root.is_none_or(|root| ["namespace", "namePrefix", "nameSuffix"].iter().all(|key| root.get(key).is_none()))
    };
    let mut findings: Vec<Finding> = Vec::new();
    for (index, (inner, own)) in plain.iter().enumerate() {
        let build = &builds[*own];
        let mut around: Vec<BuildId> = reachable(&[*own], |id| builds[id].parents.iter().copied().filter(keeps_names));
        // A generated kustomization lists the files of a directory below it that has none either.
        let sharing = build.resources.first().map(|file| survey.builds_listing(inventory.repository.file(*file)));
        let sharing = sharing.or(build.children.first().map(|child| &builds[*child].parents[..])).unwrap_or_default();
        let encloses = |id: &&BuildId| {
            **id != *own && builds[**id].file.is_none() && build.directory.starts_with(&builds[**id].directory)
        };
        around.extend(sharing.iter().filter(encloses).filter(|_| build.file.is_none()));
        let mut others = around.iter().flat_map(|id| {
            let found = by_directory.get(&*builds[*id].directory).into_iter().flatten();
            // Of two on one path, the later is reported.
            found.filter(move |(other, _)| id != own || *other < index).map(|(_, file_node)| *file_node)
        });
        let Some(outer) =
            others.find(|outer| make_the_same(inner.node, outer.node) && share_a_cluster(survey, inner, outer))
        else {
            continue;
        };
        let message: String = format!(
            "{} also applies everything in this path; each overwrites the other at every interval, and either may delete the objects",
            ObjectRef::of(outer.node)
        );
        let finding = Finding::new(Rule::TwoOwners, Severity::Error, message).about(ObjectRef::of(inner.node));
        let finding = finding.at(inner.at("spec.path").as_ref().unwrap_or(inner).location());
        findings
            .push(finding.with_drift(Drift::new(Drift::WHOLE_OBJECT, Outcome::Fight, true)).remedy(one_owner_remedy()));
    }
    findings
}

fn make_the_same(inner: &Node, outer: &Node) -> bool {
    let is_equal = |field: &str| inner.at("spec").at(field).same_data(outer.at("spec").at(field));
    // Variables can name the objects, and so can patches.
    let substitutes_alike: bool = is_equal("postBuild.substitute") || outer.at("spec.postBuild").is_null();
    inner.str_at("metadata.name") != outer.str_at("metadata.name")
        && IDENTITY.into_iter().all(is_equal)
        && substitutes_alike
        && (inner.str_at("spec.path") != outer.str_at("spec.path") || (is_equal("postBuild") && is_equal("patches")))
}

/// One applies the other, or both are written or built together.
fn share_a_cluster<'a>(survey: &Survey<'a>, inner: &FileNode<'a>, outer: &FileNode<'a>) -> bool {
    let applies = |parent: &FileNode<'a>, child: &FileNode<'a>| {
        survey.appliers(child.file).iter().any(|it| std::ptr::eq(it.node, parent.node))
    };
    let (inner_builds, outer_builds) = (survey.builds_around(inner.file), survey.builds_around(outer.file));
    inner.file.id == outer.file.id
        || applies(outer, inner)
        || applies(inner, outer)
        || inner_builds.iter().any(|build| outer_builds.contains(build))
        || (inner_builds.is_empty() && outer_builds.is_empty() && inner.file.directory() == outer.file.directory())
}
