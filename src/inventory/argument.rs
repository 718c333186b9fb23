//! The arguments that Git gives to Flux's controllers, wherever they are set.

use rayon::prelude::*;

use super::install::Image;
use super::selector_matches;
use super::usage::{Patch, Usage};
use super::{FileKind, FileNode, Graph, Location, Repository, SourceFile, is_commented};
use crate::catalog::CONTROLLERS;
use crate::yaml::{Node, Span, Step};

#[derive(Debug)]
pub struct Argument<'a> {
    pub controllers: Vec<&'static str>,
    /// `--name` or `--name=value`.
    pub text: String,
    pub location: Location,
    /// None in Terraform, which is read as text.
    pub file_node: Option<FileNode<'a>>,
    /// It is part of generated manifests, which the upgrade itself replaces.
    pub generated: bool,
}

/// The community chart's key for a controller.
pub fn values_key(controller: &str) -> &'static str {
    match controller {
        "source-controller" => "sourceController",
        "kustomize-controller" => "kustomizeController",
        "helm-controller" => "helmController",
        "notification-controller" => "notificationController",
        "image-reflector-controller" => "imageReflectionController",
        "image-automation-controller" => "imageAutomationController",
        _ => "sourceWatcher",
    }
}

/// A flag and the value that follows it as an item of its own, as one argument.
fn joined(items: &[Node], index: usize) -> Option<String> {
    let flag = items[index].as_str().filter(|flag| flag.starts_with("--"))?;
    let value =
        items.get(index + 1).and_then(Node::as_str).filter(|value| !flag.contains('=') && !value.starts_with('-'));
    Some(value.map_or_else(|| flag.to_owned(), |value| format!("{flag}={value}")))
}

pub fn joined_arguments(container: &Node) -> Vec<String> {
    let items = container.at("args").items();
    (0..items.len()).filter_map(|index| joined(items, index)).collect()
}

pub fn find<'a>(repository: &'a Repository, usage: &Usage<'a>, graph: &Graph) -> Vec<Argument<'a>> {
    let parsed = repository
        .files()
        .par_iter()
        .filter(|file| file.is_parsed() && (file.mentions("args") || file.mentions("Args")));
    let mut found: Vec<Argument<'a>> = parsed
        .filter(|file| file.is_kustomization() || graph.configured_by(file.id).is_empty())
        .flat_map_iter(outside_patches)
        .collect();
    for patch in &usage.patches {
        let has_arguments = patch.bodies.iter().any(|body| body.file.mentions("args"));
        let controllers = if has_arguments { patched_controllers(patch, repository, graph) } else { Vec::new() };
        for body in patch.bodies.iter().filter(|_| has_arguments) {
            let by_name = CONTROLLERS
                .into_iter()
                .filter(|name| patch.target.is_none() && body.node.str_at("metadata.name") == Some(name));
            let controllers: Vec<&'static str> = controllers.iter().copied().chain(by_name).collect();
            collect(body, &controllers, false, &mut found);
        }
    }
    let terraform = repository.in_scope().filter(|file| file.kind == FileKind::Text && file.name.ends_with(".tf"));
    found.extend(terraform.filter(|file| file.mentions("flux")).flat_map(in_text));
    found.sort_by(|a, b| (&a.location, &a.controllers).cmp(&(&b.location, &b.controllers)));
    found.dedup_by(|a, b| a.location == b.location && a.controllers == b.controllers && a.text == b.text);
    found
}

fn collect<'a>(file_node: &FileNode<'a>, controllers: &[&'static str], generated: bool, found: &mut Vec<Argument<'a>>) {
    file_node.visit(&mut |inner| {
        let text = match inner.path.last() {
            _ if controllers.is_empty() || !inner.node.as_str().is_some_and(|text| text.starts_with("--")) => None,
            Some(Step::Index(index)) => inner.ancestor(1).and_then(|list| joined(list.node.items(), *index)),
            _ => inner.node.as_str().map(str::to_owned),
        };
        found.extend(text.map(|text| Argument {
            controllers: controllers.to_vec(),
            text,
            location: inner.location(),
            file_node: Some(inner.clone()),
            generated,
        }));
    });
}

/// In Deployments themselves, and in the community chart's values.
fn outside_patches(file: &SourceFile) -> Vec<Argument<'_>> {
    let mut found: Vec<Argument<'_>> = Vec::new();
    for object in FileNode::objects(file) {
        for container in object.select("spec.template.spec.containers[]") {
            let controller = Image::parse(container.node.str_at("image").unwrap_or_default()).controller();
            let generated = file.file_name() == "gotk-components.yaml";
            container
                .at("args")
                .into_iter()
                .for_each(|args| collect(&args, controller.as_slice(), generated, &mut found));
        }
        for values in [object.at("spec.values"), object.at("flux2"), Some(object)].into_iter().flatten() {
            for name in CONTROLLERS.into_iter().filter(|name| values.node.get(values_key(name)).is_some()) {
                let arguments = values.at(&format!("{}.container.additionalArgs", values_key(name)));
                arguments.into_iter().for_each(|arguments| collect(&arguments, &[name], false, &mut found));
            }
        }
    }
    found
}

fn patched_controllers(patch: &Patch<'_>, repository: &Repository, graph: &Graph) -> Vec<&'static str> {
    let Some(target) = patch.target.filter(|target| target.admits("kind", "Deployment")) else {
        return Vec::new();
    };
    let labels = target.part("labelSelector").unwrap_or_default();
    let by_label: Vec<&'static str> = CONTROLLERS.into_iter().filter(|name| labels.contains(name)).collect();
    if let Some(name) = target.part("name") {
        let is_name = selector_matches(name);
        let named = CONTROLLERS
            .into_iter()
            .filter(|controller| is_name(controller) || name.starts_with(&format!("{controller}-shard")));
        // A pattern such as `.*` names a controller only where there is one.
        return named
            .filter(|_| {
                name.contains("controller") || name.contains("watcher") || patches_flux(patch, repository, graph)
            })
            .collect();
    }
    let is_everything =
        labels.contains("part-of=flux") || (labels.is_empty() && patches_flux(patch, repository, graph));
    if by_label.is_empty() && is_everything { CONTROLLERS.to_vec() } else { by_label }
}

fn patches_flux(patch: &Patch<'_>, repository: &Repository, graph: &Graph) -> bool {
    let builds = graph.patched_by(graph.configured_by(patch.file_node.file.id));
    let mut resources = builds.iter().flat_map(|id| &graph.builds[*id].resources);
    patch.file_node.file.mentions("gotk-components.yaml")
        || patch.file_node.root().str_at("kind") == Some("FluxInstance")
        || resources.any(|file| repository.file(*file).file_name() == "gotk-components.yaml")
}

/// In a heredoc, an argument belongs to the controllers that its patch names.
fn in_text(file: &SourceFile) -> Vec<Argument<'_>> {
    let text = &file.text;
    let flags =
        text.match_indices("--").filter(|(at, _)| text[..*at].ends_with([' ', '"', '\'']) && !is_commented(text, *at));
    let arguments = flags.take(1000).filter_map(|(at, _)| {
        let length = text[at..].find(|letter: char| letter.is_whitespace() || "\"'\\".contains(letter))?;
        let boundaries = ["- patch:", "- target:", "Controller", "\nresource "];
        let start = boundaries.iter().filter_map(|boundary| text[..at].rfind(boundary)).max()?;
        let end =
            boundaries.iter().filter_map(|boundary| text[at..].find(boundary)).min().map_or(text.len(), |end| at + end);
        let around = &text[text[..start].rfind('\n').unwrap_or(0)..end];
        let controllers: Vec<&'static str> = CONTROLLERS
            .into_iter()
            .filter(|name| {
                around.contains(name) || text[text[..start].rfind('\n').unwrap_or(0)..at].contains(values_key(name))
            })
            .collect();
        let location = file.locate(Span::new(at..at + length));
        (!controllers.is_empty()).then(|| Argument {
            controllers,
            text: text[at..at + length].to_owned(),
            location,
            file_node: None,
            generated: false,
        })
    });
    arguments.collect()
}
