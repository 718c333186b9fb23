//! What every rule is given: the inventory, the target, and which clusters read each file.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use semver::Version;

use super::variant::{self, Variant};
use crate::catalog::{Catalog, Release};
use crate::finding::Severity;
use crate::inventory::usage::{ManifestId, Patch, Role};
use crate::inventory::{Applier, FileId, Install, Inventory};

/// The Flux to be ready for.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    pub release: &'a Release,
    /// The user named it, so what breaks on the way is an error.
    pub named: bool,
}

/// Clusters that read the same file and run the same Flux release. A rule gives them one verdict.
#[derive(Clone, Debug)]
pub struct ClusterGroup<'a> {
    /// None when the installed release is unknown.
    pub installed: Option<&'a Release>,
    /// Never empty.
    pub installs: Vec<&'a Install>,
    /// One of them runs a Flux newer than the catalog, so a field or version that the catalog lacks may still be valid.
    pub is_newer: bool,
    /// Their names, if the report has clusters to tell apart.
    pub names: Arc<[String]>,
}

impl ClusterGroup<'_> {
    /// Whether `release` lies ahead of it, or may.
    pub fn is_before(&self, release: &Version) -> bool {
        self.installed.is_none_or(|installed| installed.version < *release)
    }
}

pub struct Context<'a> {
    pub catalog: &'a Catalog,
    pub inventory: &'a Inventory<'a>,
    pub target: Target<'a>,
    /// The oldest installed release that is known.
    pub oldest: Option<&'a Version>,
    /// Each distinct set of cluster groups, oldest release first. The first set is every cluster.
    cluster_group_sets: Vec<Vec<ClusterGroup<'a>>>,
    set_of_file: Vec<usize>,
    /// For each file, the set of clusters that read it but were not built. None if all were built.
    unbuilt_set_of_file: Vec<Option<usize>>,
    variants: Vec<(Variant<'a>, usize)>,
    /// One for each cluster that was read.
    live: Vec<ClusterGroup<'a>>,
    crd_patches: OnceLock<Vec<usize>>,
}

impl<'a> Context<'a> {
    pub fn new(catalog: &'a Catalog, inventory: &'a Inventory<'a>, target: Target<'a>) -> Self {
        let installs = &inventory.installs;
        let tells_apart =
            inventory.clusters.len() > 1 || installs.iter().any(|install| install.version != installs[0].version);
        let (readers, readers_of_file) = readers_by_file(inventory);
        let may_read_anything =
            |install: &Install| install.may_read_anything || (install.live.is_some() && install.reads.is_empty());
        let reading_anything: Vec<usize> =
            (0..installs.len()).filter(|index| may_read_anything(&installs[*index])).collect();
        let mut cluster_group_sets: Vec<Vec<ClusterGroup<'a>>> = vec![group(installs.iter(), tells_apart)];
        // A file that no cluster is known to read may be read by any.
        let mut known: FxHashMap<Vec<usize>, usize> = FxHashMap::from_iter([(Vec::new(), 0)]);
        let mut set_of = |mut clusters: Vec<usize>| {
            if !clusters.is_empty() {
                clusters.extend(&reading_anything);
                clusters.sort_unstable();
                clusters.dedup();
            }
            *known.entry(clusters).or_insert_with_key(|clusters| {
                cluster_group_sets.push(group(clusters.iter().map(|index| &installs[*index]), tells_apart));
                cluster_group_sets.len() - 1
            })
        };
        let sets: Vec<usize> = readers.iter().cloned().map(&mut set_of).collect();
        let set_of_file: Vec<usize> = readers_of_file.iter().map(|list| sets[*list]).collect();
        let mut unbuilt_set_of_file: Vec<Option<usize>> = set_of_file.iter().copied().map(Some).collect();
        for (file, builders) in builders_by_file(inventory) {
            let mut clusters: Vec<usize> = readers[readers_of_file[file.0 as usize]].clone();
            clusters.retain(|cluster| !builders.contains(&Some(*cluster)));
            let is_built: bool = builders.contains(&None) || clusters.is_empty();
            unbuilt_set_of_file[file.0 as usize] = (!is_built).then(|| set_of(clusters));
        }
        let variants = variant::all(inventory, catalog).into_iter().map(|variant| {
            let cluster_groups: Option<Vec<usize>> =
                variant.appliers.iter().map(|applier| applier.tree.install).collect();
            (variant, set_of(cluster_groups.unwrap_or_default()))
        });
        let variants: Vec<(Variant<'a>, usize)> = variants.collect();
        let live = inventory.live().flat_map(|(_, install)| group([install].into_iter(), true)).collect();
        Self {
            catalog,
            inventory,
            target,
            oldest: inventory.oldest(),
            cluster_group_sets,
            set_of_file,
            unbuilt_set_of_file,
            variants,
            live,
            crd_patches: OnceLock::new(),
        }
    }

    /// The patches that may change the versions or schemas of some CRD.
    pub fn crd_patches(&self) -> impl Iterator<Item = &'a Patch<'a>> {
        let patches: &'a [Patch<'a>] = &self.inventory.usage.patches;
        let may_change_crd = |patch: &Patch<'_>| {
            patch.target.is_some_and(|it| it.admits("kind", "CustomResourceDefinition"))
                || patch.bodies.iter().any(|body| !body.node.at("spec.versions").is_null())
        };
        let find = || (0..patches.len()).filter(|index| may_change_crd(&patches[*index])).collect();
        self.crd_patches.get_or_init(find).iter().map(|index| &patches[*index])
    }

    /// Each form in which a Flux object is applied, with the clusters that apply it so.
    pub fn variants(&self) -> impl Iterator<Item = (&Variant<'a>, &[ClusterGroup<'a>])> {
        self.variants.iter().map(|(variant, set)| (variant, &self.cluster_group_sets[*set][..]))
    }

    /// The clusters that read a file and were not built, so that rules must judge its text instead.
    pub fn unbuilt_cluster_groups_of(&self, file: FileId) -> &[ClusterGroup<'a>] {
        self.unbuilt_set_of_file[file.0 as usize].map_or(&[], |set| &self.cluster_group_sets[set])
    }

    /// Whether kustomize reads the file for some cluster of which there is no build.
    pub fn lacks_build_of(&self, file: FileId) -> bool {
        !self.inventory.graph.holders(file).is_empty() && !self.unbuilt_cluster_groups_of(file).is_empty()
    }

    /// As [`Self::unbuilt_cluster_groups_of`], for one manifest.
    pub fn unbuilt_cluster_groups(&self, id: ManifestId) -> &[ClusterGroup<'a>] {
        let usage = &self.inventory.usage;
        let file_of = |id: ManifestId| usage.manifests[id].file_node.file.id;
        // A patch shows in a build only on an object that it is known to reach.
        let is_seen = || {
            usage.bases(id).next().is_some()
                && usage.bases(id).all(|base| self.unbuilt_cluster_groups_of(file_of(base)).is_empty())
        };
        let applied = &self.inventory.applied;
        let is_branch_not_taken =
            || applied.has_rendered(file_of(id)) && applied.made_from(&usage.manifests[id].file_node).next().is_none();
        match usage.manifests[id].role {
            Role::Nested => self.cluster_groups(file_of(id)),
            _ if is_branch_not_taken() => self.cluster_groups(file_of(id)),
            Role::Patch if !is_seen() => self.cluster_groups(file_of(id)),
            _ => self.unbuilt_cluster_groups_of(file_of(id)),
        }
    }

    /// Never empty.
    pub fn cluster_groups(&self, file: FileId) -> &[ClusterGroup<'a>] {
        &self.cluster_group_sets[self.set_of_file[file.0 as usize]]
    }

    /// Every cluster, grouped by release.
    pub fn all_cluster_groups(&self) -> &[ClusterGroup<'a>] {
        &self.cluster_group_sets[0]
    }

    /// The cluster of a tree. For one that belongs to no known cluster, one of each release.
    pub fn installs_behind(&self, by: Applier<'_>) -> Vec<&'a Install> {
        match by.tree.install {
            Some(position) => vec![&self.inventory.installs[position]],
            None => self.all_cluster_groups().iter().map(|cluster_group| cluster_group.installs[0]).collect(),
        }
    }

    /// Its name, if the report has clusters to tell apart.
    pub fn names_of(&self, install: &Install) -> Arc<[String]> {
        let is_told_apart: bool = self.all_cluster_groups().iter().any(|cluster_group| !cluster_group.names.is_empty());
        is_told_apart.then(|| install.name.clone()).into_iter().collect()
    }

    /// A live cluster as a group of one, for rules that also judge files.
    pub fn live_cluster_groups(&self, cluster: usize) -> &[ClusterGroup<'a>] {
        &self.live[cluster..=cluster]
    }

    /// How serious it is that something stops working in `release`. None if that lies beyond the target.
    pub fn severity_of_break(&self, installed: Option<&Release>, release: &Version) -> Option<Severity> {
        match installed {
            Some(installed) if installed.version >= *release => Some(Severity::Error),
            _ if self.target.release.version < *release => None,
            _ if self.target.named => Some(Severity::Error),
            None if self.catalog.oldest_supported().version >= *release => Some(Severity::Error),
            _ => Some(Severity::Warning),
        }
    }

    /// The oldest release that the cluster group may be on. With none known and no target, one that upstream supports.
    pub fn installed_or_assumed(&self, cluster_group: &ClusterGroup<'a>) -> Option<&'a Release> {
        cluster_group.installed.or_else(|| self.assumed(cluster_group))
    }

    /// None unless the installed release is only assumed.
    pub fn assumed(&self, cluster_group: &ClusterGroup<'a>) -> Option<&'a Release> {
        (cluster_group.installed.is_none() && !self.target.named).then(|| self.catalog.oldest_supported())
    }

    /// The target, except for clusters that have passed it while others are still behind it.
    pub fn target_for(&self, cluster_group: &ClusterGroup<'a>) -> &'a Release {
        let target = self.target.release;
        let is_ahead = |cluster_group: &ClusterGroup<'a>| {
            cluster_group.installed.is_some_and(|installed| installed.version > target.version)
        };
        let is_going_back = self.target.named && self.all_cluster_groups().iter().all(is_ahead);
        if is_ahead(cluster_group) && !is_going_back { self.current_release(cluster_group) } else { target }
    }

    /// The release that decides what works today: the installed one, or the target when that is unknown.
    pub fn current_release(&self, cluster_group: &ClusterGroup<'a>) -> &'a Release {
        cluster_group.installed.unwrap_or(self.target.release)
    }
}

/// The distinct lists of the clusters that read a file, and for each file the index of its list.
fn readers_by_file(inventory: &Inventory<'_>) -> (Vec<Vec<usize>>, Vec<usize>) {
    // Each list but the first, which is empty, is an earlier one and one more cluster.
    let mut extensions: Vec<Option<(usize, usize)>> = vec![None];
    let mut of_file: Vec<usize> = vec![0; inventory.repository.files().len()];
    for (cluster, install) in inventory.installs.iter().enumerate() {
        let mut extended: FxHashMap<usize, usize> = FxHashMap::default();
        for file in &install.reads {
            let list: &mut usize = &mut of_file[file.0 as usize];
            *list = *extended.entry(*list).or_insert_with_key(|earlier| {
                extensions.push(Some((*earlier, cluster)));
                extensions.len() - 1
            });
        }
    }
    let (mut lists, mut positions): (Vec<Vec<usize>>, FxHashMap<usize, usize>) = Default::default();
    for list in &mut of_file {
        *list = *positions.entry(*list).or_insert_with_key(|last| {
            let steps = std::iter::successors(extensions[*last], |(earlier, _)| extensions[*earlier]);
            lists.push(steps.map(|(_, cluster)| cluster).collect());
            lists.len() - 1
        });
    }
    (lists, of_file)
}

/// For each file that some build reads, the clusters that have one. None is a tree that belongs to no known cluster.
fn builders_by_file(inventory: &Inventory<'_>) -> FxHashMap<FileId, Vec<Option<usize>>> {
    let mut builders: FxHashMap<FileId, Vec<Option<usize>>> = FxHashMap::default();
    for applier in
        inventory.applied.appliers().filter(|it| !it.kustomization.is_remote && it.kustomization.has_output())
    {
        for file in &applier.kustomization.built.reads {
            let known: &mut Vec<Option<usize>> = builders.entry(*file).or_default();
            known.extend((known.last() != Some(&applier.tree.install)).then_some(applier.tree.install));
        }
    }
    builders
}

fn group<'a>(installs: impl Iterator<Item = &'a Install>, with_names: bool) -> Vec<ClusterGroup<'a>> {
    let mut cluster_groups: Vec<ClusterGroup<'a>> = Vec::new();
    for install in installs {
        let installed = install.release.as_ref();
        match cluster_groups.iter_mut().find(|cluster_group| cluster_group.installed == installed) {
            Some(cluster_group) => cluster_group.installs.push(install),
            None => cluster_groups.push(ClusterGroup {
                installed,
                installs: vec![install],
                is_newer: false,
                names: Arc::default(),
            }),
        }
    }
    for cluster_group in &mut cluster_groups {
        cluster_group.is_newer = cluster_group.installs.iter().any(|install| install.is_newer);
    }
    cluster_groups.sort_by_key(|cluster_group| {
        (cluster_group.installed.is_none(), cluster_group.installed.map(|release| &release.version))
    });
    for cluster_group in cluster_groups.iter_mut().filter(|_| with_names) {
        cluster_group.names = cluster_group.installs.iter().map(|install| install.name.clone()).collect();
    }
    cluster_groups
}
