//! The Kustomizations and HelmReleases, and the objects that their inventories list.

use std::collections::{HashMap, HashSet};

use super::ClusterReader;
use crate::cluster::query::{Item, Query, Shape};
use crate::cluster::source::Source;
use crate::inventory::{Gap, Live, ObjectKey, Owner};
use crate::yaml::Node;

const KUSTOMIZATION: (&str, &str) = ("kustomize.toolkit.fluxcd.io", "Kustomization");
const HELM_RELEASE: (&str, &str) = ("helm.toolkit.fluxcd.io", "HelmRelease");

pub fn is_kustomization(key: &ObjectKey) -> bool {
    key.is(KUSTOMIZATION.0, KUSTOMIZATION.1)
}

pub fn is_helm_release(key: &ObjectKey) -> bool {
    key.is(HELM_RELEASE.0, HELM_RELEASE.1)
}

/// Each entry as its key and version; none for one that is malformed.
pub fn inventory(owner: &Node) -> impl Iterator<Item = Option<(ObjectKey, &str)>> {
    owner
        .at("status.inventory.entries")
        .items()
        .iter()
        .map(|entry| Some((ObjectKey::from_inventory_id(entry.str_at("id")?)?, entry.str_at("v").unwrap_or_default())))
}

impl ClusterReader<'_> {
    pub(super) fn find_owners(&mut self) {
        for (definition, object) in self.cluster.flux_objects.iter().enumerate() {
            let key = ObjectKey::of(object);
            if !is_kustomization(&key) && !is_helm_release(&key) {
                continue;
            }
            if object.at("spec.kubeConfig").is_mapping() {
                let why = "it applies them to another cluster, through spec.kubeConfig";
                self.cluster.gaps.push(Gap::new(format!("the objects of {key}"), why));
            } else {
                self.cluster.owners.push(Owner { key, definition, objects: Vec::new(), release: None });
            }
        }
    }

    /// Takes an owner's objects from its `status.inventory`.
    pub(super) fn adopt_inventory(&mut self, index: usize) {
        let owner = &mut self.cluster.owners[index];
        for entry in inventory(&self.cluster.flux_objects[owner.definition]) {
            let Some((key, version)) = entry else {
                let why = "an id is not <namespace>_<name>_<group>_<kind>";
                self.cluster.gaps.push(Gap::new(format!("part of the inventory of {}", owner.key), why));
                continue;
            };
            self.members.entry(key.clone()).or_insert_with(|| version.into());
            owner.objects.push(key);
        }
    }

    /// An object that Flux pruned while the cluster was being read is not missing, so the owners get a second look.
    pub(super) async fn forget_pruned_objects(&mut self) {
        let is_missing = |key: &ObjectKey| matches!(self.cluster.objects.get(key), Some(Live::Missing));
        let lacking: Vec<&Owner> = self.cluster.owners.iter().filter(|it| it.objects.iter().any(is_missing)).collect();
        let mut pruned: HashMap<ObjectKey, HashSet<ObjectKey>> = HashMap::new();
        for (group, kind) in [KUSTOMIZATION, HELM_RELEASE] {
            let asked =
                lacking.iter().any(|owner| owner.key.is(group, kind)) && matches!(self.source, Source::Server(_));
            let Some(kind) = self.cluster.kind(group, kind).filter(|_| asked) else { continue };
            let query = Query { kind, version: kind.preferred(), shape: Shape::Whole };
            let keep = |item: &Item<'_>| {
                let wanted = lacking.iter().any(|owner| owner.key == item.key);
                wanted.then(|| Ok((item.key.clone(), item.parse()?))).transpose()
            };
            let listed = self.source.list(query, &self.reach(), keep).await;
            for owner in lacking.iter().filter(|it| it.key.kind == kind.kind && listed.covers(&it.key.namespace)) {
                let now = listed.items.iter().find(|(key, _)| *key == owner.key).map(|(_, object)| object);
                let still_wanted = still_wanted(self.cluster.definition(owner), now, owner);
                let gone = owner.objects.iter().filter(|key| is_missing(key) && !still_wanted.contains(key));
                pruned.insert(owner.key.clone(), gone.cloned().collect());
            }
        }
        for owner in &mut self.cluster.owners {
            if let Some(gone) = pruned.get(&owner.key) {
                owner.objects.retain(|key| !gone.contains(key));
            }
        }
        let listed: HashSet<&ObjectKey> = self.cluster.owners.iter().flat_map(|owner| &owner.objects).collect();
        self.cluster.objects.retain(|key, _| listed.contains(key));
    }
}

fn still_wanted(before: &Node, now: Option<&Node>, owner: &Owner) -> HashSet<ObjectKey> {
    let Some(now) = now.filter(|now| now.at("metadata.deletionTimestamp").is_null()) else { return HashSet::new() };
    if is_helm_release(&owner.key) && now.at("status.history").same_data(before.at("status.history")) {
        return owner.objects.iter().cloned().collect();
    }
    inventory(now).flatten().map(|(key, _)| key).collect()
}
