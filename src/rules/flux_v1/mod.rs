//! What is left of Flux v1 and the Helm Operator, which Flux 2 ignores.

mod helm_release;

use rayon::prelude::*;

use super::{Context, Output};
use crate::catalog::{FLUX_V1_GROUPS, Release, Rule};
use crate::finding::{Applicability, Edit, Finding, Remedy, Severity};
use crate::inventory::{FileKind, FileNode, Image, ObjectRef, SourceFile, is_commented};
use crate::yaml::{Node, Operation, Span};

const RULE: Rule = Rule::FluxV1;

pub fn check(context: &Context<'_>, output: &mut Output) {
    let usage = &context.inventory.usage;
    for manifest in usage.manifests.iter().filter(|manifest| FLUX_V1_GROUPS.contains(&manifest.api.group)) {
        let file_node = manifest.file_node.at("apiVersion").unwrap_or_else(|| manifest.file_node.clone());
        let release = context.current_release(&context.cluster_groups(file_node.file.id)[0]);
        output.push(helm_release_finding(manifest.file_node.node, release).at(file_node.location()));
    }
    for (cluster, install) in context.inventory.live() {
        let is_old = |object: &&Node| {
            object
                .str_at("apiVersion")
                .and_then(|api| api.split('/').next())
                .is_some_and(|group| FLUX_V1_GROUPS.contains(&group))
        };
        let release = install.release.as_ref().unwrap_or(context.target.release);
        output.findings.extend(
            cluster
                .flux_objects
                .iter()
                .filter(is_old)
                .map(|object| helm_release_finding(object, release).in_cluster(&cluster.name)),
        );
    }
    let files = context.inventory.repository.files().par_iter().filter(|file| file.in_scope && !file.is_prose());
    output.findings.par_extend(files.flat_map_iter(|file| leftovers(context, file)));
}

fn helm_release_finding(object: &Node, release: &Release) -> Finding {
    let mut remedy = Remedy::manual(
        "stop the Helm Operator first, since deleting this object while it runs uninstalls the release; then replace the object",
    );
    remedy.yaml = helm_release::convert(object, release);
    Finding::new(RULE, Severity::Warning, "this HelmRelease is for the archived Helm Operator, and Flux 2 ignores it")
        .about(ObjectRef::of(object))
        .remedy(remedy)
}

fn leftovers(context: &Context<'_>, file: &SourceFile) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    if file.file_name() == ".flux.yaml" {
        let remedy = Remedy::manual(
            "point a Flux Kustomization at this directory, add any patchFile to kustomization.yaml as a patch, and run other generators in CI",
        );
        findings.push(
            Finding::new(RULE, Severity::Warning, "Flux 2 runs none of the generators and updaters of .flux.yaml")
                .at(file.locate(Span::default()))
                .remedy(remedy),
        );
    }
    let words = ["helm.fluxcd.io/v1", "flux.weave.works/v1"]
        .into_iter()
        .chain((file.kind == FileKind::Text).then_some("fluxctl "));
    for word in words.filter(|word| file.may_name_flux() && file.mentions(word)) {
        let spans = file.text.match_indices(word).map(|(at, _)| Span::new(at..at + word.trim_end().len()));
        let spans = spans.filter(|span| {
            !context.inventory.usage.is_claimed(file.id, *span) && !is_commented(&file.text, span.start as usize)
        });
        let finding =
            Finding::new(RULE, Severity::Warning, format!("`{}` belongs to the archived Flux v1", word.trim_end()))
                .remedy(Remedy::manual("move it to Flux 2, or delete it"));
        findings.extend(spans.map(|span| finding.clone().at(file.locate(span))));
    }
    let may_have_any: bool =
        file.is_parsed() && file.may_hold_any(["annotations", "labels", "containers", "CustomResourceDefinition"]);
    for object in may_have_any.then(|| FileNode::objects(file)).into_iter().flatten() {
        let found = annotations(&object).into_iter().chain(installation(&object));
        findings.extend(found.map(|finding| Finding { object: object.enclosing_object(), ..finding }));
    }
    findings
}

fn installation(object: &FileNode<'_>) -> Option<Finding> {
    let is_old_image = |image: &FileNode<'_>| Image::parse(image.node.as_str().unwrap_or_default()).is_flux_v1();
    let crd = object.at("spec.group").filter(|group| {
        object.node.str_at("kind") == Some("CustomResourceDefinition")
            && group.node.as_str().is_some_and(|group| FLUX_V1_GROUPS.contains(&group))
    });
    let file_node =
        crd.or_else(|| object.select("spec.template.spec.containers[].image").into_iter().find(is_old_image))?;
    let remedy = Remedy::manual(
        "remove it once everything has moved to Flux 2; deleting the CRD while the Helm Operator runs uninstalls its releases",
    );
    Some(
        Finding::new(RULE, Severity::Warning, "this installs a part of Flux v1, which was archived in 2022")
            .at(file_node.location())
            .remedy(remedy),
    )
}

fn annotations(object: &FileNode<'_>) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    for map in ["metadata.annotations", "metadata.labels"].into_iter().filter_map(|map| object.at(map)) {
        for (step, value) in
            map.node.children().filter(|(step, _)| step.as_key().is_some_and(|key| key.contains("flux")))
        {
            let (Some((prefix, name)), Some(file_node)) =
                (step.as_key().and_then(|key| key.split_once('/')), map.descend(std::slice::from_ref(&step)))
            else {
                continue;
            };
            let is_on = value.as_str() == Some("true") || value.as_bool() == Some(true);
            let finding = match (prefix, name) {
                ("fluxcd.io" | "flux.weave.works", "ignore") if is_on || value.as_str() == Some("sync_only") => {
                    ignored(&file_node, is_on)
                }
                ("fluxcd.io" | "flux.weave.works", "automated") if is_on => {
                    let remedy = Remedy::manual(
                        "add an ImageRepository, an ImagePolicy and an ImageUpdateAutomation, and mark the image's line; Flux 2 cannot order tags by build time",
                    );
                    Finding::new(RULE, Severity::Warning, "Flux 2 does not update images by annotation")
                        .remedy(remedy.yaml("image: ... # {\"$imagepolicy\": \"<namespace>:<policy>\"}"))
                }
                ("fluxcd.io", "sync-checksum" | "sync-gc-mark") | ("helm.fluxcd.io", "antecedent") => bookkeeping(),
                ("fluxcd.io" | "flux.weave.works", _) if !name.starts_with("tag") && !name.starts_with("locked") => {
                    continue;
                }
                (
                    "fluxcd.io"
                    | "flux.weave.works"
                    | "filter.fluxcd.io"
                    | "registry.fluxcd.io"
                    | "repository.fluxcd.io"
                    | "tag.fluxcd.io",
                    _,
                ) => Finding::new(RULE, Severity::Info, "Flux 2 does not read this image policy").remedy(
                    Remedy::manual("put it in an ImagePolicy: `policy.semver`, or `filterTags` with a sortable order"),
                ),
                _ => continue,
            };
            findings.push(finding.at(file_node.key_location()));
        }
    }
    findings
}

fn ignored(file_node: &FileNode<'_>, is_whole: bool) -> Finding {
    const SUCCESSOR: &str = "kustomize.toolkit.fluxcd.io/reconcile";
    let advice = format!("set `{SUCCESSOR}: disabled`, which also stops pruning");
    let successor = file_node.path.parent().key(SUCCESSOR);
    let edits = vec![
        Edit::new(file_node, Operation::Set { path: successor.clone(), value: Node::string("disabled") }),
        Edit::remove(file_node),
    ];
    if file_node.root().find(&successor).is_some() {
        return bookkeeping();
    }
    let remedy =
        if is_whole { Remedy::with_edits(Applicability::Unsafe, advice, edits) } else { Remedy::manual(advice) };
    Finding::new(RULE, Severity::Warning, "Flux v1 skipped this object, and Flux 2 applies it").remedy(remedy)
}

fn bookkeeping() -> Finding {
    Finding::new(RULE, Severity::Info, "this is Flux v1's bookkeeping, and means nothing to Flux 2")
        .remedy(Remedy::manual("delete it once Flux v1 is gone"))
}
