//! Assembles a [`Cluster`]: Flux's own objects first, then what they lead to.

pub(super) mod controllers;
pub(super) mod flux;
mod kinds;
mod objects;
mod owners;
mod releases;
mod variables;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use compact_str::CompactString;

use super::fault::Fault;
use super::source::{Reach, Source};
use crate::inventory::{Cluster, Concealer, Gap, ObjectKey};
use crate::yaml::Node;

/// Where Flux runs unless told otherwise.
const FLUX_NAMESPACE: &str = "flux-system";

struct ClusterReader<'r> {
    source: &'r Source,
    cluster: Cluster,
    /// The names of all CRDs, if they could be listed.
    crd_names: Option<BTreeSet<CompactString>>,
    /// The API groups that have been asked about, with the fault if that failed.
    groups: BTreeMap<CompactString, Option<Fault>>,
    /// The version at which each object of an owner was applied.
    members: BTreeMap<ObjectKey, CompactString>,
    concealers: Concealers,
}

#[derive(Default)]
struct Concealers {
    /// Knows the value of every variable.
    common: Concealer,
    /// For objects that hold Helm values too, or values that could not be read.
    special: HashMap<ObjectKey, Concealer>,
}

impl Concealers {
    fn of(&self, key: &ObjectKey) -> &Concealer {
        self.special.get(key).unwrap_or(&self.common)
    }
}

/// Fails only if the cluster does not answer at all. Anything else that cannot be read becomes a gap.
pub async fn read(source: &Source, name: &str, namespace: Option<&str>) -> Result<Cluster, Fault> {
    let kubernetes = source.kubernetes_version().await?;
    let cluster =
        Cluster { name: name.to_owned(), kubernetes, namespace: namespace.map(str::to_owned), ..Cluster::default() };
    let mut reader = ClusterReader {
        source,
        cluster,
        crd_names: None,
        groups: BTreeMap::new(),
        members: BTreeMap::new(),
        concealers: Concealers::default(),
    };
    reader.read_crds().await;
    reader.read_flux_objects().await;
    reader.find_owners();
    reader.read_variables().await;
    reader.read_releases().await;
    reader.read_objects().await;
    reader.forget_pruned_objects().await;
    Ok(reader.finish())
}

impl ClusterReader<'_> {
    /// The namespace that the user named, or else all.
    fn reach(&self) -> Reach {
        match &self.cluster.namespace {
            Some(namespace) => Reach { everywhere: false, namespaces: [namespace.into()].into() },
            None => {
                let likely = [FLUX_NAMESPACE].into_iter().chain(self.source.default_namespace());
                Reach { everywhere: true, namespaces: likely.map(CompactString::from).collect() }
            }
        }
    }

    fn finish(self) -> Cluster {
        let Self { mut cluster, concealers, source, .. } = self;
        for object in &mut cluster.flux_objects {
            concealers.of(&ObjectKey::of(object)).conceal(object);
        }
        if let Source::Dump(dump) = source {
            cluster.gaps.extend_from_slice(&dump.gaps);
            if !dump.holds_flux_objects() {
                cluster.gaps.push(Gap::new("Flux objects", "the dump holds none"));
            }
        }
        cluster.gaps.iter_mut().for_each(|gap| gap.cluster = Some(cluster.name.clone()));
        cluster.gaps.sort();
        cluster.gaps.dedup();
        cluster.kinds.sort_by(|a, b| (&a.group, &a.kind).cmp(&(&b.group, &b.kind)));
        Cluster { concealer: Some(concealers.common), own_concealers: concealers.special, ..cluster }
    }
}

/// Removes `keys` from the mappings at `path`, in which `*` is every item of a sequence.
fn remove(object: &mut Node, path: &[&str], keys: &[&str]) {
    crate::inventory::visit(object, path, &mut |node| {
        node.edit_entries(|entries| {
            entries.retain(|entry| !keys.contains(&entry.key.as_str()));
        });
    });
}
