//! The files that more than one wave reads.

use std::collections::BTreeSet;

use super::planned_cluster::PlannedCluster;
use super::stop::Leg;
use super::{Concern, Item};
use crate::finding::{Finding, counted, listed};
use crate::inventory::{FileId, Inventory};
use crate::rules::Context;

/// Sorted.
pub struct SharedFiles(Vec<FileId>);

/// A cluster whose files are not known may read any.
fn reads(cluster: &PlannedCluster<'_>, file: FileId) -> bool {
    cluster.install.reads.is_empty() || cluster.install.has_file(file)
}

/// Whether a finding holds for one of the clusters.
pub fn concerns(finding: &Finding, clusters: &[&PlannedCluster<'_>]) -> bool {
    clusters.iter().any(|cluster| {
        let is_named = finding.cluster_names().any(|name| name == cluster.install.name);
        let is_read = || finding.location.as_ref().is_none_or(|at| reads(cluster, at.id));
        is_named || (finding.cluster_names().next().is_none() && is_read())
    })
}

impl SharedFiles {
    pub fn new(inventory: &Inventory<'_>, clusters: &[PlannedCluster<'_>]) -> Self {
        let files = inventory.repository.files();
        let mut first_reader: Vec<Option<usize>> = vec![None; files.len()];
        let mut shared: BTreeSet<FileId> = BTreeSet::new();
        for cluster in clusters {
            let unknown = inventory.usage.manifests.iter().take_while(|_| cluster.install.reads.is_empty());
            for file in cluster.install.reads.iter().copied().chain(unknown.map(|manifest| manifest.file_node.file.id))
            {
                let first: usize = *first_reader[file.0 as usize].get_or_insert(cluster.wave);
                shared.extend((first != cluster.wave).then_some(file));
            }
        }
        Self(shared.into_iter().collect())
    }

    /// What a hop means for them: which edits wait, and how to keep one from reaching every wave at once.
    pub fn advice(&self, context: &Context<'_>, (oldest, to): Leg<'_>) -> Vec<Item> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let manifests = context.inventory.usage.manifests.iter();
        let manifests = manifests.filter(|manifest| self.0.binary_search(&manifest.file_node.file.id).is_ok());
        let waiting = manifests.filter_map(|manifest| {
            let kind: &str = &context.catalog.flux_kind(manifest.api.group, manifest.api.kind)?.name;
            let newest: &str = to.storage(kind).filter(|newest| !oldest.serves(kind, newest))?;
            Some((format!("{kind} {newest}"), &*manifest.file_node.file.name))
        });
        let (versions, files): (BTreeSet<String>, BTreeSet<&str>) = waiting.unzip();
        let moves: String = match versions.len() {
            0 => String::new(),
            _ => format!(", and so must the move to {}", listed(&Vec::from_iter(versions), 6)),
        };
        let names = self.0.iter().map(|file| &*context.inventory.repository.file(*file).name);
        let directories: BTreeSet<&str> = names.map(|name| name.rsplit_once('/').map_or(".", |(it, _)| it)).collect();
        let reach = format!(
            "More than one wave reads {}, so a push that changes one reaches them all. To try a change on an early wave, make it in that wave's overlay, or set `spec.suspend` on the later waves' GitRepository until it has passed.",
            counted(self.0.len(), "file")
        );
        let wait = format!(
            "In those files, any field that is new in Flux {} must wait until the slowest cluster that reads them runs it{moves}. Until then `fix` writes only versions that all of them serve.",
            to.version
        );
        vec![Item::new(Concern::Information, reach).at(directories), Item::new(Concern::Information, wait).at(files)]
    }
}
