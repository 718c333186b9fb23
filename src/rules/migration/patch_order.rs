//! Whether moving a Kustomization's old patch list into `patches` changes what the build gives.
//!
//! Kustomize runs strategic-merge patches, then `patches`, then the namespace, affixes, labels and annotations,
//! and then JSON patches. Flux appends to each list of the kustomization file.

use super::constraint::is_patched;
use crate::catalog::ListEnd;
use crate::inventory::selector_matches;
use crate::inventory::usage::{ManifestId, Patch};
use crate::inventory::{FileNode, kustomization};
use crate::rules::Context;
use crate::yaml::{Node, Step, pointer_to};

const TRANSFORMERS: [&str; 6] =
    ["namespace", "namePrefix", "nameSuffix", "commonLabels", "labels", "commonAnnotations"];

pub fn risk(context: &Context<'_>, id: ManifestId, list: &FileNode<'_>, end: ListEnd) -> Option<String> {
    let inventory = context.inventory;
    let usage = &inventory.usage;
    let has_namespace = |layer: ManifestId| {
        !usage.manifests[layer].file_node.node.at("spec.targetNamespace").is_null()
            || is_patched(context, layer, "spec.targetNamespace")
    };
    if end == ListEnd::Last && usage.bases(id).chain([id]).any(has_namespace) {
        return Some("the JSON patches would run before `targetNamespace` is set, not after".to_owned());
    }
    let builds = usage.builds_of(id);
    if builds.is_empty() {
        return Some(
            "its path is not among the scanned files, and a kustomization.yaml there could change the result"
                .to_owned(),
        );
    }
    let in_list =
        |patch: &&Patch<'_>| patch.file_node.document == list.document && patch.file_node.path.parent() == list.path;
    let moved: Vec<&Patch<'_>> = usage.patches_in(list.file.id).iter().filter(in_list).collect();
    builds
        .iter()
        .filter_map(|build| inventory.graph.builds[*build].file)
        .map(|file| inventory.repository.file(file))
        .find_map(|file| {
            let root = kustomization(file)?;
            if let Some(key) = TRANSFORMERS.iter().find(|key| end == ListEnd::Last && root.get(key).is_some()) {
                return Some(format!("the JSON patches would run before the `{key}` of {}, not after", file.name));
            }
            let (overtaken, change) =
                if end == ListEnd::First { ("patches", "after") } else { ("patchesJson6902", "before") };
            let mut own = usage
                .patches_in(file.id)
                .iter()
                .filter(|patch| patch.file_node.path.first().and_then(Step::as_key) == Some(overtaken));
            let rival = own.find(|own| moved.iter().any(|patch| overlap(own, patch)))?;
            Some(format!(
                "the patches would now run {change} the one at {}, which sets the same fields",
                rival.file_node.location()
            ))
        })
}

/// A patch that could not be read may touch anything.
fn overlap(left: &Patch<'_>, right: &Patch<'_>) -> bool {
    let pairs = left.bodies.iter().flat_map(|own| right.bodies.iter().map(move |other| (own.node, other.node)));
    let mut pairs = pairs.filter(|(own, other)| {
        [("kind", "kind"), ("name", "metadata.name")].iter().all(|(in_target, in_body)| {
            let part = |patch: &Patch<'_>, body: &Node| {
                patch
                    .target
                    .map_or(body.str_at(in_body), |target| target.part(in_target))
                    .unwrap_or_default()
                    .to_owned()
            };
            let (a, b) = (part(left, own), part(right, other));
            selector_matches(&a)(&b)
                || selector_matches(&b)(&a)
                || [&a, &b].iter().all(|part| part.contains(['*', '|', '(', '[']))
        })
    });
    left.bodies.is_empty()
        || pairs.any(|(own, other)| {
            let others = pointers(other);
            pointers(own).iter().any(|own| others.iter().any(|other| own.starts_with(other) || other.starts_with(own)))
        })
}

/// The fields that a patch writes or reads, as JSON pointers that end in a slash. A list counts as one field.
fn pointers(body: &Node) -> Vec<String> {
    fn leaves(node: &Node, pointer: &str, found: &mut Vec<String>) {
        if node.entries().is_empty() || node.get("$patch").is_some() {
            return found.push(format!("{pointer}/"));
        }
        for entry in node.entries() {
            leaves(&entry.value, &pointer_to(pointer, &entry.key), found);
        }
    }
    if body.is_sequence() {
        let paths =
            body.items().iter().flat_map(|operation| ["path", "from"].map(|key| operation.str_at(key))).flatten();
        let before_index = |path: &str| -> String {
            let parts = path.split('/').take_while(|part| *part != "-" && part.parse::<usize>().is_err());
            parts.flat_map(|part| [part, "/"]).collect()
        };
        // After a rename, other patches find the object by another name or not at all.
        return paths
            .map(|path| {
                if matches!(path, "/metadata/name" | "/metadata/namespace") {
                    "/".to_owned()
                } else {
                    before_index(path)
                }
            })
            .collect();
    }
    let mut found: Vec<String> = Vec::new();
    leaves(body, "", &mut found);
    found.retain(|pointer| {
        !["/apiVersion/", "/kind/", "/metadata/name/", "/metadata/namespace/"].contains(&pointer.as_str())
    });
    found
}
