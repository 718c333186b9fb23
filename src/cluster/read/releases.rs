//! Helm's storage: what each HelmRelease installed, and the objects in any release whose API may go.

use crate::catalog::RetiredApi;
use crate::cluster::query::{Item, Query, Shape, built_in};
use std::collections::BTreeMap;

use compact_str::CompactString;

use super::ClusterReader;
use super::owners::is_helm_release;
use crate::cluster::fault::Fault;
use crate::cluster::helm::Revision;
use crate::cluster::source::Source;
use crate::inventory::{
    Concealer, Gap, ObjectKey, ObjectRef, Packed, StoredRelease, is_flux_family, release_name, shortened_release_name,
    split_api_version, visit,
};
use crate::yaml::{Entry, Node};

/// A storage namespace and a release's name.
type Address = (CompactString, String);
/// A storage namespace and what one Secret there holds.
type Decoded = (CompactString, Result<Revision, Gap>);

fn address_of(release: &Node) -> Address {
    let text = |path: &str| release.str_at(path).filter(|text| !text.is_empty());
    let namespace = text("status.storageNamespace").or(text("spec.storageNamespace")).or(text("metadata.namespace"));
    let stored: Option<&str> = newest_revision(release).and_then(|newest| newest.str_at("name"));
    let name: String = stored.map_or_else(|| release_name(release), |name| shortened_release_name(name.to_owned()));
    (namespace.unwrap_or_default().into(), name)
}

fn newest_revision(release: &Node) -> Option<&Node> {
    release.at("status.history").items().iter().max_by_key(|revision| revision.at("version").as_i64())
}

/// Whether an upgrade of Flux or Kubernetes may take its API version away.
fn can_age(object: &ObjectRef) -> bool {
    is_flux_family(split_api_version(&object.api_version).0)
        || RetiredApi::find(&object.api_version, &object.kind).is_some()
}

fn was_installed(release: &Node) -> bool {
    match newest_revision(release) {
        Some(revision) => revision.str_at("status") != Some("uninstalled"),
        None => release.at("status.lastReleaseRevision").as_i64().is_some_and(|revision| revision > 0),
    }
}

impl ClusterReader<'_> {
    pub(super) async fn read_releases(&mut self) {
        let helm_owners = self.cluster.owners.iter().enumerate().filter(|(_, owner)| is_helm_release(&owner.key));
        let owned: Vec<(usize, Address)> =
            helm_owners.map(|(index, owner)| (index, address_of(self.cluster.definition(owner)))).collect();
        let is_owned = |namespace: &str, name: &str| owned.iter().any(|(_, it)| it.0 == namespace && it.1 == name);

        let secrets = built_in("", "Secret", true);
        let mut reach = self.reach();
        reach.namespaces.extend(owned.iter().map(|(_, (namespace, _))| namespace.clone()));
        let keep = |item: &Item<'_>| -> Result<Option<Decoded>, Fault> {
            let namespace = &item.key.namespace;
            if !item.key.name.starts_with("sh.helm.release.v1.")
                || !(reach.everywhere || reach.namespaces.contains(namespace))
            {
                return Ok(None);
            }
            let revision = Revision::decode(&item.parse()?)
                .map_err(|why| Gap::new(format!("the Helm release in {}", item.key), why));
            let wanted = revision.as_ref().map_or(true, |it| it.may_hold_old_apis || is_owned(namespace, &it.name));
            Ok(wanted.then(|| (namespace.clone(), revision)))
        };
        let mut listed =
            self.source.list(Query { kind: &secrets, version: "v1", shape: Shape::HelmStorage }, &reach, keep).await;
        let undumped = matches!(self.source, Source::Dump(dump) if !dump.holds(&secrets));
        let what = "stored Helm releases";
        self.cluster.gaps.extend(if undumped {
            Some(Fault::NotDumped.gap(what, &secrets))
        } else {
            listed.gap(what, &secrets)
        });

        if undumped || listed.fault().is_some() {
            self.distrust_what_helm_rendered();
        }

        let mut stored: BTreeMap<Address, Vec<Revision>> = BTreeMap::new();
        for (namespace, revision) in std::mem::take(&mut listed.items) {
            match revision {
                Ok(revision) => stored.entry((namespace, revision.name.clone())).or_default().push(revision),
                Err(gap) => self.cluster.gaps.push(gap),
            }
        }
        for (index, address) in owned.iter().filter(|(_, address)| !stored.contains_key(address)) {
            self.adopt_inventory(*index);
            let owner = &self.cluster.owners[*index];
            self.concealers.special.extend(owner.objects.iter().map(|key| (key.clone(), Concealer::everything())));
            if listed.covers(&address.0) && !undumped && was_installed(self.cluster.definition(owner)) {
                let why =
                    format!("namespace {} holds no readable revision of the Helm release {}", address.0, address.1);
                self.cluster.gaps.push(Gap::new(format!("the manifest of {}", owner.key), why));
            }
        }
        for (address, revisions) in stored {
            let owners: Vec<usize> = owned.iter().filter(|(_, it)| *it == address).map(|(index, _)| *index).collect();
            self.add_release(&address.0, revisions, &owners).await;
        }
    }

    /// Flux objects are read whoever made them, so they may hold the values of a release that was not.
    fn distrust_what_helm_rendered(&mut self) {
        let is_helms = |object: &&Node| object.at("metadata.annotations").get("meta.helm.sh/release-name").is_some();
        let rendered = self.cluster.flux_objects.iter().filter(is_helms).map(ObjectKey::of);
        self.concealers.special.extend(rendered.map(|key| (key, Concealer::everything())));
    }

    async fn add_release(&mut self, storage_namespace: &str, mut revisions: Vec<Revision>, owners: &[usize]) {
        // After a failed upgrade, the objects hold the values of two revisions.
        let values: Vec<String> = revisions.iter().flat_map(Revision::values).collect();
        let concealer = self.concealers.common.with_values("value", values.iter().map(|value| (value.as_str(), false)));
        revisions.sort_by_key(|revision| revision.version);
        let newest = revisions.last().map(|revision| revision.version);
        // Helm upgrades from the deployed revision, or from the newest if none is.
        revisions.retain(|revision| revision.info.status == "deployed" || Some(revision.version) == newest);
        for revision in revisions {
            let (mut objects, complete) = revision.objects();
            if !complete {
                let what = format!("part of the Helm release {storage_namespace}/{}", revision.name);
                self.cluster.gaps.push(Gap::new(what, "a document of its manifest is not valid YAML"));
            }
            let is_applied = !owners.is_empty() && Some(revision.version) == newest;
            objects.retain(|object| is_applied || can_age(&ObjectRef::of(object)));
            self.discover(objects.iter().map(ObjectKey::of)).await;
            let mut release = StoredRelease {
                name: revision.name,
                namespace: revision.namespace,
                storage_namespace: storage_namespace.to_owned(),
                revision: revision.version,
                status: revision.info.status,
                server_side: revision.apply_method.as_deref() == Some("ssa"),
                flux_apis: Vec::new(),
                manifest: Vec::new(),
            };
            for mut object in objects {
                self.place(&mut object, &release.namespace);
                let (key, reference) = (ObjectKey::of(&object), ObjectRef::of(&object));
                self.concealers.special.entry(key.clone()).or_insert_with(|| concealer.clone());
                if is_applied {
                    self.concealers.of(&key).conceal(&mut object);
                    release.manifest.push(Packed::new(&object));
                    self.members
                        .entry(key.clone())
                        .or_insert_with(|| split_api_version(&reference.api_version).1.into());
                    owners.iter().for_each(|owner| self.cluster.owners[*owner].objects.push(key.clone()));
                }
                if can_age(&reference) {
                    release.flux_apis.push(reference);
                }
            }
            if is_applied {
                owners.iter().for_each(|owner| self.cluster.owners[*owner].release = Some(self.cluster.releases.len()));
            }
            if is_applied || !release.flux_apis.is_empty() {
                self.cluster.releases.push(release);
            }
        }
    }

    /// Gives an object the namespace that it has once applied.
    fn place(&self, object: &mut Node, release_namespace: &str) {
        let key = ObjectKey::of(object);
        let namespaced = self.cluster.kind(&key.group, &key.kind).is_none_or(|kind| kind.namespaced);
        let namespace = if key.namespace.is_empty() { release_namespace } else { &key.namespace };
        visit(object, &["metadata"], &mut |metadata| {
            metadata.edit_entries(|entries| {
                entries.retain(|entry| entry.key != "namespace");
                entries.extend(namespaced.then(|| Entry::new("namespace", Node::string(namespace))));
            });
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(release: &str) -> (String, String) {
        let (namespace, name) = address_of(&serde_json::from_str(release).unwrap());
        (namespace.into(), name)
    }

    #[test]
    fn a_release_is_stored_beside_its_helm_release_and_named_after_its_target() {
        let release = r#"{"metadata": {"name": "web", "namespace": "apps"}, "spec": {"targetNamespace": "shop"}}"#;
        assert_eq!(address(release), ("apps".into(), "shop-web".into()));
    }

    #[test]
    fn the_status_outranks_the_spec() {
        let release = r#"{"spec": {"releaseName": "new", "storageNamespace": "new"},
            "status": {"storageNamespace": "old",
                       "history": [{"version": 1, "name": "older"}, {"version": 2, "name": "old"}]}}"#;
        assert_eq!(address(release), ("old".into(), "old".into()));
    }

    #[test]
    fn a_long_name_is_shortened_as_flux_does() {
        let name = "a-very-long-target-namespace-name-with-a-very-long-release-name";
        assert_eq!(shortened_release_name(name.into()), "a-very-long-target-namespace-name-with-a-48abc737b75a");
    }
}
