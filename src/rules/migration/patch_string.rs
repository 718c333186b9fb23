//! What changes for a patch once it stands inside a string, where only its final reader sees its structure.

use std::collections::HashSet;

use crate::inventory::{FileNode, Image};
use crate::rules::Context;
use crate::yaml::{self, Node, Style};

/// `text` is the list as it is written, with its comments.
pub fn risk(context: &Context<'_>, list: &FileNode<'_>, text: &str) -> Option<String> {
    if changes_type(list) {
        return Some("a value in it would be read with another type once it is inside a string".to_owned());
    }
    if yaml::comments(text).into_iter().any(|range| text.get(range).is_some_and(|comment| comment.contains("${"))) {
        return Some("a comment in it has a variable, which Flux would substitute inside a string".to_owned());
    }
    let image = overridden_image(context, list)?;
    Some(format!("an `images` list names {image}, and would no longer find it inside a string"))
}

/// Outside a string, kustomize drops the quotes around a variable, and keeps `yes` and `on` as text.
fn changes_type(list: &FileNode<'_>) -> bool {
    let mut found = false;
    list.visit(&mut |file_node| {
        let text = file_node.node.as_str().unwrap_or_default();
        let is_quoted = file_node.node.style() != Style::Plain
            || file_node.ancestor(1).is_some_and(|parent| parent.node.style() == Style::Flow);
        found |=
            if is_quoted { text.starts_with("${") && text.ends_with('}') } else { yaml::old_boolean(text).is_some() };
    });
    found
}

/// Kustomize's `images` finds containers at any depth of any object, so in a patch list too.
fn overridden_image(context: &Context<'_>, list: &FileNode<'_>) -> Option<String> {
    let mut images: Vec<String> = Vec::new();
    list.visit(&mut |file_node| {
        images.extend(file_node.node.str_at("image").map(|image| Image::parse(image).repository))
    });
    let inventory = context.inventory;
    let around = inventory.graph.around(list.file.id);
    let files = around.iter().filter_map(|id| inventory.kustomization_of(*id));
    let by_flux = inventory.usage.syncs_at(&around).map(|sync| sync.file_node.node.at("spec.images"));
    let names = files
        .map(|root| root.at("images"))
        .chain(by_flux)
        .flat_map(Node::items)
        .filter_map(|entry| entry.str_at("name"));
    let names: HashSet<&str> = names.collect();
    images.into_iter().find(|image| names.contains(image.as_str()))
}
