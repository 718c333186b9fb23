//! Flux's CRDs and their objects, with the fields that only an old version shows.

use std::collections::{BTreeSet, HashMap};

use compact_str::CompactString;

use super::{ClusterReader, remove};
use crate::cluster::fault::Fault;
use crate::cluster::query::{Item, Query, Shape, crd_kind};
use crate::cluster::source::{Reach, Source, in_parallel};
use crate::inventory::{ApiKind, Gap, ObjectKey, ObjectRef, OldFields, is_flux_family, stored_versions};
use crate::yaml::Node;

pub struct Crds {
    /// Of every CRD in the cluster.
    pub names: BTreeSet<CompactString>,
    /// Flux's, without their schemas.
    pub flux: Vec<Node>,
}

/// Lists names only, since a cluster's CRDs can run to hundreds of megabytes.
pub async fn crds(source: &Source) -> Result<Crds, Fault> {
    let kind = crd_kind();
    let query = Query { kind: &kind, version: "v1", shape: Shape::Metadata };
    let listed = source.list(query, &Reach::default(), |item: &Item<'_>| Ok(Some(item.key.name.clone()))).await;
    if let Some(fault) = listed.fault() {
        return Err(fault.clone());
    }
    if listed.items.is_empty() && matches!(source, Source::Dump(_)) {
        return Err(Fault::NotDumped);
    }
    let names: BTreeSet<CompactString> = listed.items.into_iter().collect();
    let of_flux = names.iter().filter(|name| name.split_once('.').is_some_and(|(_, group)| is_flux_family(group)));
    let mut flux: Vec<Node> = Vec::new();
    for result in in_parallel(of_flux.map(|name| source.get(&kind, "", name))).await {
        let mut crd = match result {
            Err(Fault::NotFound) => continue,
            result => result?,
        };
        remove(
            &mut crd,
            &["spec", "versions", "*"],
            &["schema", "additionalPrinterColumns", "deprecationWarning", "subresources"],
        );
        remove(&mut crd, &["metadata"], &["managedFields"]);
        remove(&mut crd, &["metadata", "annotations"], &["kubectl.kubernetes.io/last-applied-configuration"]);
        remove(&mut crd, &["status"], &["conditions", "acceptedNames"]);
        flux.push(crd);
    }
    Ok(Crds { names, flux })
}

fn is_empty(node: &Node) -> bool {
    node.is_null()
        || node.as_str() == Some("")
        || ((node.is_mapping() || node.is_sequence()) && node.children().next().is_none())
}

/// The versions in which objects may still be stored and can still be read, the most recently used first.
pub fn old_versions<'c>(crd: &'c Node, kind: &ApiKind) -> Vec<&'c str> {
    let is_old = |version: &&str| *version != kind.preferred() && kind.served.iter().any(|served| served == version);
    let mut versions: Vec<&str> = stored_versions(crd).filter(is_old).collect();
    versions.reverse();
    versions
}

/// The paths under `spec` that an object has when read through an old version, and lacks otherwise.
pub fn old_only_paths(old: &Node, current: &Node) -> Vec<String> {
    fn compare(old: &Node, current: &Node, path: &str, found: &mut BTreeSet<String>) {
        for entry in old.entries() {
            let path = format!("{path}.{}", entry.key);
            match current.get(&entry.key) {
                Some(other) => compare(&entry.value, other, &path, found),
                None if is_empty(&entry.value) => {}
                None => _ = found.insert(path),
            }
        }
        for (old, current) in old.items().iter().zip(current.items()) {
            compare(old, current, &format!("{path}[]"), found);
        }
    }
    let mut found: BTreeSet<String> = BTreeSet::new();
    // Written between the two reads, the object is now stored without its old fields.
    if old.at("metadata.resourceVersion").same_data(current.at("metadata.resourceVersion")) {
        compare(old.at("spec"), current.at("spec"), "spec", &mut found);
    }
    found.into_iter().collect()
}

impl ClusterReader<'_> {
    pub(super) async fn read_crds(&mut self) {
        match crds(self.source).await {
            Ok(Crds { names, flux }) => {
                self.cluster.kinds = flux.iter().map(ApiKind::of_crd).filter(|kind| !kind.served.is_empty()).collect();
                self.groups.extend(self.cluster.kinds.iter().map(|kind| (kind.group.clone(), None)));
                (self.cluster.crds, self.crd_names) = (flux, Some(names));
            }
            Err(fault) => {
                self.cluster.gaps.push(fault.gap("Flux's CRDs and their stored versions", &crd_kind()));
                self.discover_flux_kinds().await;
            }
        }
    }

    /// Discovery is open to everyone, so the objects can still be found.
    async fn discover_flux_kinds(&mut self) {
        let groups = self.source.groups().await.unwrap_or_else(|fault| {
            self.cluster.gaps.push(Gap::new("Flux objects", format!("the API groups cannot be listed: {fault}")));
            Vec::new()
        });
        for group in groups.into_iter().filter(|group| is_flux_family(group)) {
            match self.source.kinds_in(&group).await {
                Ok(kinds) => {
                    self.cluster.kinds.extend(kinds);
                    self.groups.insert(group, None);
                }
                Err(fault) => self.cluster.gaps.push(Gap::new(format!("the objects of {group}"), fault.to_string())),
            }
        }
    }

    pub(super) async fn read_flux_objects(&mut self) {
        let reach = self.reach();
        let reads = self.cluster.kinds.iter().map(|kind| self.read_flux_kind(kind, &reach));
        for (objects, old_fields, gaps) in in_parallel(reads).await {
            self.cluster.flux_objects.extend(objects);
            self.cluster.old_fields.extend(old_fields);
            self.cluster.gaps.extend(gaps);
        }
    }

    async fn read_flux_kind(&self, kind: &ApiKind, reach: &Reach) -> (Vec<Node>, Vec<OldFields>, Vec<Gap>) {
        let query = Query { kind, version: kind.preferred(), shape: Shape::Whole };
        let mut listed = self.source.list(query, reach, |item: &Item<'_>| item.parse().map(Some)).await;
        listed.items.sort_by_cached_key(ObjectKey::of);
        let mut gaps: Vec<Gap> = listed.gap(&kind.resource(), kind).into_iter().collect();

        let current: HashMap<ObjectKey, &Node> = listed.items.iter().map(|it| (ObjectKey::of(it), it)).collect();
        let keep = |item: &Item<'_>| -> Result<Option<OldFields>, Fault> {
            let old = item.parse()?;
            let paths = current.get(&item.key).map(|now| old_only_paths(&old, now)).unwrap_or_default();
            Ok((!paths.is_empty()).then(|| OldFields { object: ObjectRef::of(&old), paths }))
        };
        let crd = self.cluster.crds.iter().find(|crd| crd.str_at("metadata.name") == Some(&kind.resource()));
        let mut old_fields: Vec<OldFields> = Vec::new();
        for version in crd.filter(|_| !current.is_empty()).map(|crd| old_versions(crd, kind)).unwrap_or_default() {
            let old = self.source.list(Query { kind, version, shape: Shape::OldVersion }, reach, &keep).await;
            if listed.fault().is_none() {
                let at_version = ApiKind { plural: format!("{}.{version}", kind.plural).into(), ..kind.clone() };
                let named = if old.fault() == Some(&Fault::NotDumped) { &at_version } else { kind };
                gaps.extend(old.gap(&format!("fields stored only in {} {version}", kind.kind), named));
            }
            // A field that several versions show is named once.
            for mut found in old.items {
                let same = |known: &&OldFields| {
                    (&known.object.namespace, &known.object.name) == (&found.object.namespace, &found.object.name)
                };
                let known: Vec<&String> = old_fields.iter().filter(same).flat_map(|known| &known.paths).collect();
                found.paths.retain(|path| !known.contains(&path));
                old_fields.extend((!found.paths.is_empty()).then_some(found));
            }
        }
        (listed.items, old_fields, gaps)
    }
}
