//! `not-in-git`: live Flux objects that no scanned file declares, and that `fix` therefore cannot reach.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::LiveCluster;
use crate::catalog::Rule;
use crate::finding::{Finding, Remedy, Severity};
use crate::inventory::{ObjectKey, ObjectRef, Repository, usage::Role};
use crate::yaml::{Node, is_unknown_text};

pub(super) fn check(audited: &LiveCluster<'_>) -> Vec<Finding> {
    let inventory = audited.context.inventory;
    if inventory.repository.files().is_empty() {
        return Vec::new();
    }
    let mut declared: HashMap<&str, HashSet<&str>> = HashMap::new();
    for manifest in inventory.usage.manifests.iter().filter(|manifest| manifest.role != Role::Patch) {
        declared.entry(manifest.api.kind).or_default().insert(manifest.name());
    }
    let affixes = [affixes(inventory.repository, "namePrefix"), affixes(inventory.repository, "nameSuffix")];
    let is_declared = |key: &ObjectKey| {
        let Some(names) = declared.get(key.kind.as_str()) else { return false };
        names.contains(key.name.as_str()) || names.iter().any(|name| may_become(name, &key.name, &affixes))
    };
    let strays = audited.cluster.flux_objects.iter().filter(|object| {
        let key = ObjectKey::of(object);
        audited.context.catalog.flux_kind(&key.group, &key.kind).is_some()
            && !is_generated(object)
            && !is_declared(&key)
    });
    let finding = |object: &Node| {
        let message = "in the cluster but in no scanned file, so `fluxaudit fix` cannot reach it";
        let remedy = Remedy::manual("audit the repository, chart or script that creates it");
        Finding::new(Rule::NotInGit, Severity::Info, message).about(ObjectRef::of(object)).remedy(remedy)
    };
    strays.map(finding).collect()
}

/// Made by a controller from another object, and so at whatever version that controller uses.
fn is_generated(object: &Node) -> bool {
    let is_written_by = |manager: &str| {
        object.at("metadata.managedFields").items().iter().any(|it| it.str_at("manager") == Some(manager))
    };
    match object.str_at("kind") {
        Some("ExternalArtifact") => true,
        Some("HelmChart") if is_written_by("helm-controller") => true,
        _ => {
            !object.at("metadata.ownerReferences").items().is_empty()
                || object.at("metadata.labels").get("fluxcd.controlplane.io/name").is_some()
        }
    }
}

/// The values of `key` in kustomization files and Flux Kustomizations.
fn affixes<'r>(repository: &'r Repository, key: &str) -> BTreeSet<&'r str> {
    let roots = repository.files().iter().filter(|file| file.mentions(key)).flat_map(|file| file.roots());
    roots.filter_map(|(_, root)| root.str_at(key).or(root.at("spec").str_at(key))).filter(|it| !it.is_empty()).collect()
}

/// Whether a build could turn the declared name into the live one.
fn may_become(declared: &str, live: &str, [prefixes, suffixes]: &[BTreeSet<&str>; 2]) -> bool {
    if is_unknown_text(declared) {
        let head = declared.split(['$', '{', '<']).next().unwrap_or_default();
        let tail = declared.rsplit(['}', '>']).next().unwrap_or_default();
        return live.split_once(head).is_some_and(|(_, rest)| rest.contains(tail));
    }
    live.match_indices(declared).any(|(start, _)| {
        let (before, after) = (&live[..start], &live[start + declared.len()..]);
        (before.is_empty() || prefixes.iter().any(|prefix| is_unknown_text(prefix) || before.ends_with(prefix)))
            && (after.is_empty() || suffixes.iter().any(|suffix| is_unknown_text(suffix) || after.starts_with(suffix)))
    })
}
