//! The fields that are secret whatever they hold.

use super::WITHHELD;
use crate::inventory::cluster::key::{ObjectKey, is_flux_family};
use crate::yaml::{self, Node, Value};

pub(super) fn withhold_secret_fields(key: &ObjectKey, object: &mut Node) {
    // These annotations hold a copy of the whole object.
    for annotation in ["kubectl.kubernetes.io/last-applied-configuration", "kapp.k14s.io/original"] {
        visit(object, &["metadata", "annotations", annotation], &mut withhold_leaves);
    }
    if key.kind == "CustomResourceDefinition" {
        // No secret, but most of a cluster's bytes.
        visit(object, &["spec", "versions", "*", "schema"], &mut |schema| *schema = Node::string(WITHHELD));
    }
    let paths: &[&[&str]] = match key.kind.as_str() {
        "Secret" => &[&["data"], &["stringData"]],
        _ if !is_flux_family(&key.group) => &[],
        "HelmRelease" => &[&["spec", "values"], &["spec", "postRenderers", "*", "kustomize", "patches", "*", "patch"]],
        "Kustomization" => &[&["spec", "postBuild", "substitute"]],
        // A webhook's address is its password.
        "Provider" => &[&["spec", "address"]],
        "Receiver" => &[&["status", "url"], &["status", "webhookPath"]],
        "ResourceSet" => &[&["spec", "inputs"], &["spec", "resources"], &["spec", "resourcesTemplate"]],
        "ResourceSetInputProvider" => &[&["spec", "defaultValues"], &["status", "exportedInputs"]],
        _ => &[],
    };
    paths.iter().for_each(|path| visit(object, path, &mut withhold_leaves));
    if is_flux_family(&key.group) {
        // Controllers quote values in their errors.
        visit(object, &["status", "conditions", "*", "message"], &mut withhold_leaves);
        for patches in [&["spec", "patches", "*", "patch"][..], &["spec", "kustomize", "patches", "*", "patch"]] {
            visit(object, patches, &mut withhold_in_patch_text);
        }
        for patches in [&["spec", "patchesStrategicMerge", "*"][..], &["spec", "patchesJson6902", "*", "patch"]] {
            visit(object, patches, &mut withhold_in_patch);
        }
    }
}

/// A patch is needed to render, so it loses only the secret parts of what it patches.
fn withhold_in_patch_text(patch: &mut Node) {
    let text = patch.as_str().unwrap_or_default();
    if !["values", "data", "Data", "substitute", "address"].iter().any(|word| text.contains(word)) {
        return;
    }
    let mut documents: Vec<String> = Vec::new();
    let mut changed = false;
    for document in yaml::parse(text) {
        let Ok(before) = document.root else { return withhold_leaves(patch) };
        let mut after = before.clone();
        withhold_in_patch(&mut after);
        changed |= !after.same_data(&before);
        documents.push(serde_json::to_string(&after).unwrap_or_default());
    }
    if changed {
        *patch = Node::string(&documents.join("\n---\n"));
    }
}

fn withhold_in_patch(patch: &mut Node) {
    const SECRET_POINTERS: &[&str] =
        &["/spec/values", "/data", "/stringData", "/spec/postBuild/substitute", "/spec/address"];
    if patch.is_mapping() {
        return withhold_secret_fields(&ObjectKey::of(patch), patch);
    }
    visit(patch, &["*"], &mut |operation| {
        let pointer = format!("{}/", operation.str_at("path").unwrap_or_default());
        for secret in SECRET_POINTERS.iter().map(|secret| format!("{secret}/")) {
            if pointer.starts_with(&secret) {
                visit(operation, &["value"], &mut withhold_leaves);
            } else if let Some(below) = secret.strip_prefix(&pointer) {
                let path: Vec<&str> = ["value"].into_iter().chain(below.split_terminator('/')).collect();
                visit(operation, &path, &mut withhold_leaves);
            }
        }
    });
}

/// Calls `action` on the nodes at `path`, in which `*` is every item of a sequence.
pub fn visit(node: &mut Node, path: &[&str], action: &mut dyn FnMut(&mut Node)) {
    match (path.split_first(), &mut node.value) {
        (None, _) => action(node),
        (Some((&"*", rest)), Value::Sequence(items)) => items.iter_mut().for_each(|item| visit(item, rest, action)),
        (Some((key, rest)), Value::Mapping(entries)) => {
            entries
                .iter_mut()
                .filter(|entry| entry.key == *key)
                .for_each(|entry| visit(&mut entry.value, rest, action));
        }
        _ => {}
    }
}

fn withhold_leaves(node: &mut Node) {
    match &mut node.value {
        Value::Null => {}
        Value::Mapping(entries) => entries.iter_mut().for_each(|entry| withhold_leaves(&mut entry.value)),
        Value::Sequence(items) => items.iter_mut().for_each(withhold_leaves),
        _ => *node = Node::string(WITHHELD),
    }
}
