//! Retired APIs of Kubernetes as they are written, and the edits that move them.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::verdict::Kubernetes;
use crate::catalog::RetiredApi;
use crate::finding::{Applicability, Edit, EditGroup, Finding, Remedy, Severity};
use crate::inventory::{Applier, FileKind, FileNode, Install, Inventory, ObjectRef, SourceFile, split_api_version};
use crate::rules::{Context, Output, applied_by};
use crate::yaml::{Entry, Node, Step};

/// A mapping with such an `apiVersion` and kind.
struct Use<'c> {
    file_node: FileNode<'c>,
    row: &'static RetiredApi,
    kind: &'c str,
    /// An object, or a patch for one. Anything else only refers to one.
    is_object: bool,
}

fn uses_in(file: &SourceFile) -> Vec<Use<'_>> {
    let mut uses: Vec<Use<'_>> = Vec::new();
    for root in FileNode::roots(file) {
        root.visit(&mut |file_node| {
            let (Some(api), Some(kind)) = (file_node.node.str_at("apiVersion"), file_node.node.str_at("kind")) else {
                return;
            };
            let is_object: bool = matches!(&file_node.path[..], [] | [.., Step::Embedded(_)])
                || matches!(&file_node.path[..], [Step::Key(key), Step::Index(_)] if key == "items");
            uses.extend(RetiredApi::find(api, kind).map(|row| Use {
                file_node: file_node.clone(),
                row,
                kind,
                is_object,
            }));
        });
    }
    uses
}

/// The `target` of each patch, and the `select` or `source` of each replacement, that names a version.
fn selectors<'c>(context: &Context<'c>, version: &str) -> Vec<FileNode<'c>> {
    let files =
        context.inventory.repository.files().iter().filter(|it| it.kind == FileKind::Manifest && it.mentions(version));
    let mut found: Vec<FileNode<'c>> = Vec::new();
    for root in files.filter(|file| file.mentions("version")).flat_map(FileNode::roots) {
        root.visit(&mut |file_node| {
            let role: Option<&str> = file_node.path.names().last();
            let is_selector: bool = matches!(role, Some("target" | "select" | "reject" | "source"));
            found.extend((is_selector && file_node.node.str_at("version") == Some(version)).then(|| file_node.clone()));
        });
    }
    found
}

pub fn check(context: &Context<'_>, output: &mut Output) {
    let files = context.inventory.repository.files().par_iter();
    let files = files.filter(|file| {
        file.kind == FileKind::Manifest && file.passages().any(|part| RetiredApi::is_named_in(&file.text[part]))
    });
    let mut by_api: BTreeMap<(&str, &str), Vec<Use<'_>>> = BTreeMap::new();
    for found in files.flat_map_iter(uses_in).filter(|it| it.is_object).collect::<Vec<Use<'_>>>() {
        by_api.entry((&found.row.api, found.kind)).or_default().push(found);
    }
    for uses in by_api.values() {
        let installs = |it: &Use<'_>| {
            context.cluster_groups(it.file_node.file.id).iter().flat_map(|cluster_group| cluster_group.installs.clone())
        };
        let mut clusters: Vec<Kubernetes> =
            uses.iter().flat_map(installs).map(|it| Kubernetes::of(context, it)).collect();
        clusters.dedup();
        let ways = clusters.iter().map(|it| it.destination(context, uses[0].row, uses[0].kind));
        let way = ways
            .collect::<Result<Vec<Vec<&RetiredApi>>, u64>>()
            .map(|ways| ways.into_iter().min_by_key(Vec::len).unwrap_or_default());
        // Patches and selectors may lie anywhere, so all the objects of one API move together.
        let edit_group: EditGroup = EditGroup::of(&uses[0].file_node);
        let obstacles = patches_of(context, uses).filter_map(|patch| unseen_reach(context, patch));
        output.obstacles.extend(obstacles.chain(empty_when_built(context, &uses[0])).map(|why| (edit_group, why)));
        let mut others: Option<Vec<Edit>> = None;
        for found in uses {
            let start: usize = output.findings.len();
            let mut remedy: Remedy = remedy(found, &way);
            // kustomize knows these kinds by version: in merging lists, in labels and in name references.
            if remedy.applicability == Applicability::Safe && context.lacks_build_of(found.file_node.file.id) {
                remedy.applicability = Applicability::Unsafe;
                remedy.held_back =
                    Some("kustomize may treat the new version differently, and no build shows that".to_owned());
            }
            if let Some(to) = way
                .as_ref()
                .ok()
                .and_then(|way| way.last()?.successor.as_ref())
                .filter(|_| others.is_none() && !remedy.edits.is_empty())
            {
                remedy
                    .edits
                    .extend(others.insert(selector_edits(context, found, to, edit_group, output)).iter().cloned());
            }
            installs(found).for_each(|install| judge(context, found, install, start, output));
            for (position, finding) in output.findings[start..].iter_mut().enumerate() {
                let edits: Vec<Edit> = if position == 0 { remedy.edits.clone() } else { Vec::new() };
                finding.fix = Some(Box::new(Remedy { edits, ..remedy.clone() }));
                finding.edit_group = Some(edit_group);
            }
        }
    }
}

/// The patches that find their object by the version in one of `uses`.
fn patches_of<'c>(context: &Context<'c>, uses: &[Use<'c>]) -> impl Iterator<Item = &'c FileNode<'c>> {
    let bodies: FxHashSet<*const Node> = uses.iter().map(|it| std::ptr::from_ref(it.file_node.node)).collect();
    let patches = context.inventory.usage.patches.iter().filter(|patch| patch.target.is_none());
    patches
        .filter(move |patch| patch.bodies.iter().any(|body| bodies.contains(&std::ptr::from_ref(body.node))))
        .map(|patch| &patch.file_node)
}

/// Why a patch or a selector may not move: its objects might stay behind.
fn unseen_reach(context: &Context<'_>, file_node: &FileNode<'_>) -> Option<String> {
    let Inventory { usage, repository, graph, .. } = context.inventory;
    let unseen: String = usage.unseen_from(repository, graph, file_node)?;
    Some(format!("{} selects by this version from {unseen}, which this fix may not move", file_node.location()))
}

fn has_empty(object: &Node, field: &str) -> bool {
    let is_blank = |entry: &Entry| entry.value.children().next().is_none();
    object.lookup(field).is_some_and(|node| node.is_mapping() && node.entries().iter().all(is_blank))
}

/// A patch may empty the field whose emptiness changes its meaning.
fn empty_when_built(context: &Context<'_>, found: &Use<'_>) -> Option<String> {
    let field: &str = found.row.unless_empty.as_ref()?;
    let is_hit = |object: &Node| {
        (object.str_at("apiVersion"), object.str_at("kind")) == (Some(&found.row.api), Some(found.kind))
            && has_empty(object, field)
    };
    let mut objects = context.inventory.applied.appliers().flat_map(Applier::objects);
    let object: ObjectRef = objects.find(|it| is_hit(it.node()))?.reference();
    Some(format!("{object} is built with an empty `{field}`, which would then mean every pod and not none"))
}

fn judge(context: &Context<'_>, found: &Use<'_>, install: &Install, start: usize, output: &mut Output) {
    let Use { file_node, row, kind, .. } = found;
    let applied = &context.inventory.applied;
    let is_template: bool = applied.has_rendered(file_node.file.id);
    let is_own = |position: usize| std::ptr::eq(&context.inventory.installs[position], install);
    let built = applied.made_from(file_node).filter(|it| it.by.tree.install.is_none_or(is_own));
    let appliers: Vec<_> =
        built.filter(|it| it.node().str_at("apiVersion") == Some(&row.api)).map(|it| it.by).collect();
    let is_applied: bool = appliers.iter().any(|by| by.is_certain());
    let Some(mut finding) = Kubernetes::of(context, install).judge(context, row, kind, is_applied) else { return };
    let (is_patch, is_read) = (
        !context.inventory.graph.configured_by(file_node.file.id).is_empty() || !file_node.path.is_empty(),
        applied.trees.iter().any(|it| it.has_file(file_node.file.id)),
    );
    let doubt: Option<&str> = match appliers.first().and_then(|by| by.rendering()) {
        Some(rendering) => super::doubt_in(rendering, row, kind),
        None if is_template => Some(applied_by::NOT_RENDERED),
        None if file_node.source().templated => Some("; this template may not emit it"),
        None if !appliers.is_empty() || !applied.is_conclusive => None,
        None if is_patch && is_read => Some("; this patch must move with its object"),
        None => Some("; no cluster applies this"),
    };
    if let Some(doubt) = doubt {
        finding.severity = Severity::Warning;
        finding.message += doubt;
    }
    let names = applied_by::names(appliers.into_iter());
    let rendered_as = applied.made_from(file_node).filter(|_| is_template).map(|it| it.built_reference()).collect();
    match output.findings[start..]
        .iter_mut()
        .find(|it| (it.severity, &it.message) == (finding.severity, &finding.message))
    {
        Some(twin) => {
            twin.clusters = twin.clusters.iter().chain(context.names_of(install).iter()).cloned().collect();
            twin.applied_by.get_or_insert_default().extend(names);
        }
        None => output.push(Finding {
            location: file_node.at("apiVersion").map(|version| version.location()),
            object: Some(ObjectRef::of(file_node.node)).filter(|_| file_node.path.len() <= 2),
            applied_by: Some(names),
            rendered_as,
            clusters: context.names_of(install),
            ..finding
        }),
    }
}

fn remedy(found: &Use<'_>, way: &Result<Vec<&RetiredApi>, u64>) -> Remedy {
    let Use { file_node, row, .. } = found;
    let steps: &[&RetiredApi] = match way {
        Ok(steps) => steps,
        Err(minor) => {
            return Remedy::manual(format!("{} once every cluster runs Kubernetes 1.{minor}", super::advice(row)));
        }
    };
    let last: &RetiredApi = steps.last().unwrap_or(row);
    if let Some(field) = row.unless_empty.as_ref().filter(|field| has_empty(file_node.node, field)) {
        return Remedy::manual(format!(
            "{}, where an empty `{field}` means every pod and not none",
            super::advice(last)
        ));
    }
    // A template may choose its version on purpose.
    let is_chosen: bool = file_node.source().templated && file_node.file.mentions(".Capabilities");
    match last
        .successor
        .as_ref()
        .zip(file_node.at("apiVersion"))
        .filter(|_| steps.iter().all(|it| it.same_fields) && !is_chosen)
    {
        Some((to, version)) => {
            Remedy::with_edits(Applicability::Safe, format!("use {to}"), vec![Edit::set(&version, to)])
        }
        None => Remedy::manual(super::advice(last)),
    }
}

/// Moves the selectors that name the kind. One that names only the version may select other kinds too.
fn selector_edits(
    context: &Context<'_>,
    found: &Use<'_>,
    to: &str,
    edit_group: EditGroup,
    output: &mut Output,
) -> Vec<Edit> {
    let ((group, version), (new_group, new_version)) = (split_api_version(&found.row.api), split_api_version(to));
    let mut edits: Vec<Edit> = Vec::new();
    for selector in
        selectors(context, version).iter().filter(|it| it.node.str_at("group").is_none_or(|own| own == group))
    {
        match selector.node.str_at("kind") {
            Some(kind) if kind == found.kind => {
                output.obstacles.extend(unseen_reach(context, selector).map(|why| (edit_group, why)));
                edits.extend(selector.at("version").map(|file_node| Edit::set(&file_node, new_version)));
                edits.extend(
                    selector
                        .at("group")
                        .filter(|_| group != new_group)
                        .map(|file_node| Edit::set(&file_node, new_group)),
                );
            }
            Some(kind) if kind.chars().all(|letter| letter.is_ascii_alphanumeric()) => {}
            _ => output
                .obstacles
                .push((edit_group, format!("{} selects {version} without naming one kind", selector.location()))),
        }
    }
    edits
}
