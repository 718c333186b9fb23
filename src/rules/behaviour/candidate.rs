//! What a row's conditions are tried on: a Flux object, any other object, a document, an argument or a piece of text.

use std::borrow::Cow;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::mentions::Mentions;
use crate::catalog::{Affected, Circumstance, Condition};
use crate::finding::Finding;
use crate::inventory::usage::Role;
use crate::inventory::{AppliedObject, Applier, FileId, FileNode, Location, SourceFile, is_commented};
use crate::rules::subject::Subject;
use crate::rules::{ClusterGroup, Context, applied_by};
use crate::yaml::{Node, Path, Span};

pub struct Candidate<'c> {
    pub node: Cow<'c, Node>,
    pub cluster_groups: Cow<'c, [ClusterGroup<'c>]>,
    pub origin: Origin<'c>,
}

pub enum Origin<'c> {
    Flux(Subject<'c>),
    /// With all that apply it in this form.
    Applied(AppliedObject<'c>, Vec<Applier<'c>>),
    /// An object of which there is no build.
    Written(FileNode<'c>),
    /// Of a file that a build reads, such as a kustomization file.
    Document(FileNode<'c>),
    /// Nowhere if only a cluster has it.
    Text(Option<Location>),
}

/// For each row, the Flux objects that pass its tests. One object meets all rows while it is in the processor's cache.
pub fn passing_subjects<'s, 'c>(
    context: &Context<'c>,
    subjects: &'s [Subject<'c>],
    rows: &[&Affected],
) -> Vec<Vec<&'s Subject<'c>>> {
    let mut by_kind: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
    for (row, affected) in rows.iter().enumerate() {
        affected.kind.iter().for_each(|kind| by_kind.entry(kind).or_default().push(row));
    }
    let hits = subjects.par_iter().flat_map_iter(|subject| {
        let own = by_kind.get(subject.kind).into_iter().flatten();
        own.filter(|row| is_hit(context, subject, rows[**row])).map(move |row| (*row, subject))
    });
    let mut by_row: Vec<Vec<&Subject<'c>>> = vec![Vec::new(); rows.len()];
    hits.collect_vec_list().into_iter().flatten().for_each(|(row, subject)| by_row[row].push(subject));
    by_row
}

/// For a row that names no Flux kind, all that passes its tests on its own content.
pub fn passing<'c>(context: &'c Context<'c>, mentions: &Mentions<'c>, affected: &Affected) -> Vec<Candidate<'c>> {
    let word: &str = affected.mentions.as_deref().unwrap_or_default();
    let files = || {
        let is_named = |file: &SourceFile| affected.file.as_ref().is_none_or(|name| name.matches(file.file_name()));
        mentions.files_with(word).iter().copied().filter(|file| is_named(file)).collect::<Vec<&SourceFile>>()
    };
    let passes = |node: &Node| affected.when.iter().all(|condition| condition.holds(node));
    let mut found: Vec<Candidate<'c>> = if let Some(controller) = &affected.argument_of {
        arguments(context, controller)
    } else if let Some(pattern) = &affected.text {
        let matches = |file: &'c SourceFile| {
            let found = pattern.regex().into_iter().flat_map(move |regex| {
                file.passages().flat_map(|part| {
                    regex.find_iter(&file.text[part.clone()]).map(move |it| (part.start + it.start(), it))
                })
            });
            found.filter(|(at, _)| !is_commented(&file.text, *at)).map(|(at, it)| {
                let location: Location = file.locate(Span::new(at..at + it.len()));
                Candidate::text(it.as_str(), context.cluster_groups(file.id), Some(location))
            })
        };
        files().into_iter().flat_map(matches).collect()
    } else if affected.file.is_some() {
        let roots = files().into_iter().flat_map(FileNode::roots).filter(|it| passes(it.node));
        let all =
            roots.map(|it| Candidate::borrowed(it.node, context.cluster_groups(it.file.id), Origin::Document(it)));
        // Nearly every kustomization file passes the tests of such a row, and few name the file that it asks for.
        all.filter(|it| !affected.only_if.iter().any(|asked| it.lacks_file_for(context, asked))).collect()
    } else {
        let graph = &context.inventory.graph;
        let is_patch = |id: FileId| graph.listing(id).is_empty() && !graph.configured_by(id).is_empty();
        let unbuilt =
            files().into_iter().filter(|it| !context.unbuilt_cluster_groups_of(it.id).is_empty() && !is_patch(it.id));
        let written = unbuilt
            .flat_map(FileNode::objects)
            .filter(|it| passes(it.node))
            .map(|it| Candidate::borrowed(it.node, context.unbuilt_cluster_groups_of(it.file.id), Origin::Written(it)));
        applied(context, word, affected).into_iter().chain(written).collect()
    };
    found.retain(|candidate| passes(&candidate.node));
    found
}

/// The known strings that a field with `[]` names.
pub fn texts<'n>(object: &'n Node, field: &str) -> Vec<&'n str> {
    let mut texts: Vec<&str> = Vec::new();
    object.each(field, &mut |node, _| texts.extend(node.as_str().filter(|_| !node.is_unknown())));
    texts
}

fn is_hit(context: &Context<'_>, subject: &Subject<'_>, affected: &Affected) -> bool {
    let usage = &context.inventory.usage;
    // Where nothing was built, a field that is missing here may be set by another layer of the object.
    let may_be_supplied = |condition: &Condition| {
        let unbuilt =
            subject.manifest.filter(|_| subject.built.is_none() && condition.accepts_absence() && !affected.once);
        let mut layers = unbuilt.into_iter().flat_map(|(id, _)| usage.layers(id));
        layers.any(|layer| !condition.holds(usage.manifests[layer].file_node.node))
    };
    affected.when.iter().all(|it| it.holds(subject.node) && !may_be_supplied(it))
}

/// A fleet shares most objects, and each is tried once.
fn applied<'c>(context: &'c Context<'c>, word: &str, affected: &Affected) -> Vec<Candidate<'c>> {
    let finder = memchr::memmem::Finder::new(word);
    let mut found: Vec<(AppliedObject<'c>, Vec<Applier<'c>>)> = Vec::new();
    let mut positions: FxHashMap<usize, Option<usize>> = FxHashMap::default();
    for object in context.inventory.applied.appliers().flat_map(Applier::objects) {
        let position = positions.entry(Arc::as_ptr(object.shared()).addr()).or_insert_with(|| {
            finder.find(object.shared().text.as_bytes())?;
            affected.when.iter().all(|it| it.holds(object.node())).then(|| found.push((object, Vec::new())))?;
            Some(found.len() - 1)
        });
        position.iter().for_each(|position| found[*position].1.push(object.by));
    }
    let candidate = |(object, appliers): (AppliedObject<'c>, Vec<Applier<'c>>)| Candidate {
        node: Cow::Borrowed(object.node()),
        cluster_groups: Cow::Owned(cluster_groups_of(context, &appliers)),
        origin: Origin::Applied(object, appliers),
    };
    found.into_iter().map(candidate).collect()
}

fn cluster_groups_of<'c>(context: &'c Context<'c>, appliers: &[Applier<'c>]) -> Vec<ClusterGroup<'c>> {
    let mut cluster_groups: Vec<ClusterGroup<'c>> = context.all_cluster_groups().to_vec();
    for cluster_group in &mut cluster_groups {
        cluster_group.installs.retain(|install| appliers.iter().any(|it| is_in(context, *it, install)));
        let is_left = |name: &&String| cluster_group.installs.iter().any(|install| install.name == **name);
        cluster_group.names = cluster_group.names.iter().filter(is_left).cloned().collect();
    }
    cluster_groups.retain(|cluster_group| !cluster_group.installs.is_empty());
    cluster_groups
}

/// A tree that belongs to no known cluster may belong to any.
pub fn is_in(context: &Context<'_>, applier: Applier<'_>, install: &crate::inventory::Install) -> bool {
    applier.tree.install.is_none_or(|position| std::ptr::eq(&context.inventory.installs[position], install))
}

fn arguments<'c>(context: &'c Context<'c>, controller: &str) -> Vec<Candidate<'c>> {
    let in_git = context.inventory.arguments.iter().filter(|argument| argument.controllers.contains(&controller));
    let mut found: Vec<Candidate<'c>> = Vec::new();
    for argument in in_git.clone() {
        found.push(Candidate::text(
            &argument.text,
            context.cluster_groups(argument.location.id),
            Some(argument.location.clone()),
        ));
    }
    for (index, (_, install)) in context.inventory.live().enumerate() {
        let own = install.arguments.iter().filter(|(name, _)| *name == controller);
        let only_live = own.filter(|(_, text)| in_git.clone().all(|known| known.text != *text));
        found.extend(only_live.map(|(_, text)| Candidate::text(text, context.live_cluster_groups(index), None)));
    }
    found
}

impl<'c> Candidate<'c> {
    pub fn of(subject: &Subject<'c>) -> Self {
        Self::borrowed(subject.node, subject.cluster_groups, Origin::Flux(*subject))
    }

    fn borrowed(node: &'c Node, cluster_groups: &'c [ClusterGroup<'c>], origin: Origin<'c>) -> Self {
        Self { node: Cow::Borrowed(node), cluster_groups: Cow::Borrowed(cluster_groups), origin }
    }

    fn text(text: &str, cluster_groups: &'c [ClusterGroup<'c>], location: Option<Location>) -> Self {
        Self {
            node: Cow::Owned(Node::string(text)),
            cluster_groups: Cow::Borrowed(cluster_groups),
            origin: Origin::Text(location),
        }
    }

    pub fn subject(&self) -> Option<&Subject<'c>> {
        match &self.origin {
            Origin::Flux(subject) => Some(subject),
            _ => None,
        }
    }

    /// Whether it is an object of the named files, and no mere patch.
    pub fn is_whole(&self) -> bool {
        let manifest = self.subject().and_then(|subject| subject.manifest);
        manifest.is_none_or(|(_, manifest)| manifest.file_node.file.in_scope && manifest.role != Role::Patch)
    }

    /// The file that it is written in, unless it was built.
    pub fn file(&self) -> Option<FileId> {
        match &self.origin {
            Origin::Flux(subject) => {
                subject.manifest.filter(|_| subject.built.is_none()).map(|(_, it)| it.file_node.file.id)
            }
            Origin::Applied(..) => None,
            Origin::Written(file_node) | Origin::Document(file_node) => Some(file_node.file.id),
            Origin::Text(location) => location.as_ref().map(|location| location.id),
        }
    }

    /// Whether the circumstance asks for a file that it does not name.
    pub fn lacks_file_for(&self, context: &Context<'_>, circumstance: &Circumstance) -> bool {
        let Circumstance::FileAt { field, like } = circumstance else { return false };
        let repository = context.inventory.repository;
        let Some(directory) = self.file().map(|id| repository.file(id).directory()) else { return true };
        let paths = texts(&self.node, field).into_iter().map(|name| repository.resolve(directory, name));
        !paths.filter_map(|path| repository.find(&path)).any(|file| like.matches(&file.text))
    }

    /// Those that a build shows to apply it, or to read its file.
    pub fn appliers(&self, context: &'c Context<'c>) -> Vec<Applier<'c>> {
        match (&self.origin, self.file()) {
            (Origin::Flux(Subject { built: Some(variant), .. }), _) => variant.appliers.clone(),
            (Origin::Applied(_, appliers), _) => appliers.clone(),
            (_, Some(file)) => {
                let appliers = context.inventory.applied.appliers().filter(|it| it.tree.has_file(file));
                appliers.filter(|it| it.kustomization.built.reads.contains(&file)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The Flux Kustomizations that apply it: as they are built, or where no build reads it, as they are written.
    pub fn kustomizations(&self, context: &'c Context<'c>, cluster_group: &ClusterGroup<'_>) -> Vec<&'c Node> {
        let mut appliers: Vec<Applier<'c>> = self.appliers(context);
        appliers
            .retain(|it| it.kustomization.is_real && cluster_group.installs.iter().any(|own| is_in(context, *it, own)));
        let Some(file) = self.file().filter(|_| appliers.is_empty()) else {
            return appliers.iter().map(|applier| &applier.kustomization.definition.node).collect();
        };
        let builds = context.inventory.graph.around(file);
        let syncs = context.inventory.usage.syncs_at(&builds);
        let is_read = |file: FileId| cluster_group.installs.iter().any(|it| it.reads.is_empty() || it.has_file(file));
        syncs.filter(|sync| is_read(sync.file_node.file.id)).map(|sync| sync.file_node.node).collect()
    }

    /// Whether what was tested is what Flux gets, so that a finding may be an error.
    pub fn is_certain(&self, context: &'c Context<'c>, affected: &Affected, cluster_group: &ClusterGroup<'_>) -> bool {
        let is_exact = || self.appliers(context).iter().any(|applier| applier.is_certain());
        match &self.origin {
            Origin::Flux(subject) => !affected.needs_build || (subject.built.is_some() && is_exact()),
            Origin::Applied(..) => is_exact(),
            Origin::Written(_) => false,
            Origin::Document(_) => !self.kustomizations(context, cluster_group).is_empty(),
            Origin::Text(_) => affected.argument_of.is_some(),
        }
    }

    /// The field that a patch sets, if any: that patch is then what brings the change about.
    pub fn deciding_field(&self, affected: &Affected) -> Path {
        let mut fields = affected.when.iter().filter_map(|condition| condition.witness(&self.node));
        let is_patched = |field: &Path| {
            let Some(subject) = self.subject() else { return false };
            let own = subject.manifest.and_then(|(_, manifest)| manifest.file_node.descend(field));
            subject.blame(field).is_some_and(|file_node| own.is_none_or(|own| !std::ptr::eq(own.node, file_node.node)))
        };
        fields.clone().find(is_patched).or(fields.next()).unwrap_or_default()
    }

    pub fn locate(&self, context: &'c Context<'c>, finding: Finding, field: &Path) -> Finding {
        match &self.origin {
            Origin::Flux(subject) => subject.locate_at(finding, subject.blame(field)),
            Origin::Applied(object, appliers) => Finding {
                location: object.locate(context.inventory.repository, &context.inventory.usage, field),
                applied_by: Some(applied_by::names(appliers.iter().copied())),
                ..finding.about(object.reference())
            },
            Origin::Written(file_node) | Origin::Document(file_node) => {
                let location: Location = file_node.descend(field).as_ref().unwrap_or(file_node).location();
                Finding { object: file_node.enclosing_object(), ..finding.at(location) }
            }
            Origin::Text(location) => Finding { location: location.clone(), ..finding },
        }
    }
}
