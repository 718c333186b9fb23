//! From a field of a built object back to the line that decides it.

use super::{AppliedObject, Applier};
use crate::inventory::usage::{Effect, Patch, Usage};
use crate::inventory::{FileNode, Location, Repository, SourceFile};
use crate::yaml::{Node, Span, Step};

impl<'s> Applier<'s> {
    /// The line of its name. If no scanned file defines it, the line of its nearest ancestor that one does.
    pub fn locate(self) -> Option<Location> {
        let own = self.kustomization.origin.as_ref().map(|it| it.at("metadata.name").unwrap_or(it.clone()).location());
        own.or_else(|| self.as_object()?.by.locate())
    }

    /// The patches that may affect its build, the last to run first. Those of its ancestors count, since they can add
    /// patches to it.
    fn patches<'u>(self, usage: &'u Usage<'s>) -> Vec<&'u Patch<'s>> {
        let own = self.kustomization.origin.iter().flat_map(|it| usage.patches_within(it.file.id, it.node.span()));
        let inherited = self.as_object().map(|own| own.by.patches(usage)).unwrap_or_default();
        let bodies = inherited.into_iter().flat_map(|patch| &patch.bodies);
        let inherited = bodies.flat_map(|body| usage.patches_within(body.file.id, body.node.span()));
        let mut patches: Vec<&Patch<'s>> = own.chain(inherited).collect();
        patches.reverse();
        let files = self.kustomization.built.reads.iter().map(|file| usage.patches_in(*file));
        // A patch nested in an object belongs to another build or to a chart, so it is left out.
        let is_kustomizes = |patch: &&Patch<'s>| patch.file_node.path.len() <= 2;
        patches.extend(files.flat_map(|patches| patches.iter().rev()).filter(is_kustomizes));
        patches
    }
}

impl<'s> AppliedObject<'s> {
    fn unsubstituted(self) -> &'s Node {
        &self.by.kustomization.built.objects[self.index].node
    }

    /// The last base or patch that gives the field its built value, or removes it. If there is none, the answer for its
    /// parent field.
    pub fn blame(self, usage: &Usage<'s>, path: &[Step]) -> Option<FileNode<'s>> {
        // Variables are substituted after every patch.
        let object: &Node = self.unsubstituted();
        let origin: Option<&FileNode<'s>> = self.origin();
        let written: &Node = origin.map_or(self.node(), |origin| origin.node);
        let name: &str = written.str_at("metadata.name").unwrap_or_default();
        let mut patches: Vec<&Patch<'s>> = self.by.patches(usage);
        patches.retain(|patch| patch.selects(written) || patch.selects(self.node()));
        (0..=path.len()).rev().find_map(|length| {
            let (field, is_whole) = (&path[..length], length == path.len());
            let own: Option<FileNode<'s>> = origin.and_then(|origin| origin.descend(field));
            let built: Option<&Node> = object.find(field).filter(|node| !node.is_null());
            let effects = || patches.iter().filter_map(|patch| patch.effect_on(name, field));
            let agrees = |effect: &Effect<'s>| match (effect, built) {
                (Effect::Sets(value), Some(built)) => value.node.same_data(built) || has_variable(value.node),
                (Effect::Clears(_), None) => own.is_some(),
                _ => false,
            };
            let last: Option<Effect<'s>> = effects().find(agrees).filter(|_| is_whole && !field.is_empty());
            let set_by_patch = || effects().find_map(Effect::value).filter(|_| built.is_some());
            last.map(Effect::file_node).or(own).or_else(set_by_patch)
        })
    }

    /// The line of a field. In a template that does not parse, that of its kind; in a remote chart, the HelmRelease.
    pub fn locate(self, repository: &Repository, usage: &Usage<'s>, path: &[Step]) -> Option<Location> {
        let in_template = || {
            let file: &SourceFile = repository.file(self.by.rendering()?.templates[self.index]?);
            let words = ["apiVersion", "kind"].into_iter().filter_map(|key| self.node().str_at(key));
            let mut found = words.filter_map(|word| file.text.find(word).map(|at| at..at + word.len()));
            Some(file.locate(Span::new(found.next().unwrap_or_default())))
        };
        let blamed: Option<Location> = self.blame(usage, path).map(|file_node| file_node.location());
        blamed.or_else(in_template).or_else(|| self.by.locate())
    }

    /// Where `text`, which one of its strings or keys holds, is written.
    pub fn find_text(self, repository: &Repository, usage: &Usage<'s>, text: &str) -> Vec<Location> {
        let raw: &Node = self.unsubstituted();
        let within = |file: &SourceFile, span: Span| -> Vec<Location> {
            let starts = file.text.get(span.range()).unwrap_or_default().match_indices(text);
            let starts = starts.map(|(at, _)| span.start as usize + at).filter(|at| !is_escaped(&file.text[..*at]));
            starts.map(|at| file.locate(Span::new(at..at + text.len()))).collect()
        };
        let mut found: Vec<Location> = Vec::new();
        for path in paths_with(raw, text) {
            let Some(file_node) = self.blame(usage, &path) else { continue };
            let is_key: bool = path.last().and_then(Step::as_key).is_some_and(|key| key.contains(text));
            found.extend(within(
                file_node.file,
                if is_key { file_node.key_location().span } else { file_node.node.span() },
            ));
        }
        if found.is_empty() {
            // A generator's input, or a field of a kustomization such as `images`.
            let files = self.by.kustomization.built.reads.iter().map(|id| repository.file(*id));
            let (listed, others): (Vec<_>, Vec<_>) = files.partition(|file| {
                self.origin()
                    .is_some_and(|origin| origin.file.text[origin.node.span().range()].contains(file.file_name()))
            });
            let others = others.into_iter().filter(|file| file.is_kustomization());
            let anywhere = |file: &SourceFile| within(file, Span::new(0..file.text.len()));
            found = listed.into_iter().flat_map(anywhere).collect();
            if found.is_empty() {
                found = others.map(anywhere).find(|file_nodes| !file_nodes.is_empty()).unwrap_or_default();
            }
        }
        found.sort();
        found.dedup();
        found
    }
}

/// A parent may have substituted into the patch.
fn has_variable(node: &Node) -> bool {
    node.is_unknown() || (node.is_sequence() && !paths_with(node, "${").is_empty())
}

/// `$$` stands for a dollar sign.
fn is_escaped(before: &str) -> bool {
    before.bytes().rev().take_while(|byte| *byte == b'$').count() % 2 == 1
}

fn paths_with(node: &Node, text: &str) -> Vec<Vec<Step>> {
    let mut paths: Vec<Vec<Step>> = Vec::new();
    for (step, child) in node.children() {
        if step.as_key().into_iter().chain(child.as_str()).any(|own| own.contains(text)) {
            paths.push(vec![step.clone()]);
        }
        paths.extend(paths_with(child, text).into_iter().map(|below| [vec![step.clone()], below].concat()));
    }
    paths
}
