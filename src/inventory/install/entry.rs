//! Finds the clusters of a repository: the outermost builds that install Flux, and all that they lead to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rayon::prelude::*;

use super::reads::{directory_name, files_read, syncs_of};
use super::{Install, Method, Scanned, conclude, external, manifests};
use crate::inventory::usage::{Patch, Sync, Usage, operator_sync};
use crate::inventory::{BuildId, FileId, Graph, SourceFile, reachable};

/// The builds that include each build, through kustomize or through a Flux Kustomization's fixed path.
fn includers(usage: &Usage<'_>, graph: &Graph) -> Vec<Vec<BuildId>> {
    let mut includers: Vec<Vec<BuildId>> = graph.builds.iter().map(|build| build.parents.to_vec()).collect();
    for id in 0..graph.builds.len() {
        let fixed = syncs_of(id, usage, graph).filter(|sync| !sync.is_variable);
        fixed.flat_map(|sync| &sync.builds).for_each(|target| includers[*target].push(id));
    }
    includers
}

/// Of `holders` and all that include them, those that nothing else includes. Of a cycle, the one that Flux starts at, or else
/// the outermost directory.
fn outermost(holders: &[BuildId], includers: &[Vec<BuildId>], usage: &Usage<'_>, graph: &Graph) -> Vec<BuildId> {
    let above = |starts: &[BuildId]| reachable(starts, |id| includers[id].iter().copied());
    let ancestors: BTreeMap<BuildId, Vec<BuildId>> = above(holders).into_iter().map(|id| (id, above(&[id]))).collect();
    let rank = |id: &BuildId| {
        let is_root = |sync: &Sync<'_>| {
            operator_sync(sync.file_node.node).is_some() || sync.file_node.file.file_name() == "gotk-sync.yaml"
        };
        let is_synced: bool = usage.syncs_at(&[*id]).any(is_root);
        (!is_synced, graph.builds[*id].parents.len(), graph.builds[*id].directory.components().count(), *id)
    };
    let is_outermost = |(id, own): &(&BuildId, &Vec<BuildId>)| {
        own.iter().all(|other| ancestors[other].contains(id) && rank(id) <= rank(other))
    };
    ancestors.iter().filter(is_outermost).map(|(id, _)| *id).collect()
}

fn is_patch(file: &SourceFile, graph: &Graph) -> bool {
    !file.is_kustomization() && !graph.configured_by(file.id).is_empty()
}

pub fn installs(scanned: Scanned<'_, '_>, graph: &mut Graph) -> Vec<Install> {
    let Scanned { repository, catalog, usage, .. } = scanned;
    let parsed = repository.files().par_iter().filter(|file| file.is_parsed());

    let seen: Vec<(&SourceFile, Install)> = parsed
        .filter_map(|file| Some((file, manifests::observe(file, is_patch(file, graph), &[], catalog)?)))
        .collect();
    for (file, _) in seen
        .iter()
        .filter(|(file, _)| file.directory().ends_with("flux-system") && file.file_name() == "gotk-components.yaml")
    {
        // Without gotk-sync.yaml, bootstrap's layout still tells the cluster's directory.
        let mut holders = graph.listing(file.id).iter().map(|id| &graph.builds[*id]);
        if holders.all(|build| build.directory == file.directory() && build.parents.is_empty() && build.file.is_some())
        {
            graph.build_at(repository, file.directory().parent().unwrap_or(file.directory()));
        }
    }
    let mut installs = assign_to_clusters(seen, scanned, graph);
    external::add(&mut installs, scanned, graph);
    let mut entries: Vec<BuildId> = installs.iter().filter_map(|install| install.entry).collect();
    entries.sort_unstable();
    installs.par_iter_mut().for_each(|install| {
        install.reads = files_read(install.entry.as_slice(), &entries, usage, graph);
        let reads = |file: &FileId| install.reads.is_empty() || install.has_file(*file);
        let set_here =
            scanned.arguments.iter().filter(|argument| reads(&argument.location.id) || argument.file_node.is_none());
        install.arguments = super::by_controller(set_here);
    });
    conclude::all(&mut installs, catalog);
    // An installation elsewhere in the Git repository counts if it reads the named files, or belongs to the repository itself.
    installs.retain(|install| {
        let belongs = |entry: BuildId| {
            let directory = &graph.builds[entry].directory;
            let from_root =
                repository.checkout_of(directory).and_then(|checkout| directory.strip_prefix(&checkout.root).ok());
            from_root.is_some_and(|path| {
                !path.iter().any(|part| ["fixtures", "testdata", "tests", "examples"].iter().any(|name| part == *name))
            })
        };
        install.reads.iter().any(|file| repository.file(*file).in_scope) || install.entry.is_none_or(belongs)
    });
    // If some clusters have a sync, a copy of Flux's manifests without one is a test fixture or a spare, not a cluster.
    let syncs = |install: &Install| install.reads.iter().any(|file| !usage.syncs_in(*file).is_empty());
    if installs.iter().any(syncs) {
        installs.retain(|install| syncs(install) || install.controllers.is_empty() || is_bootstrapped(install, graph));
    }
    installs.sort_by(|a, b| a.name.cmp(&b.name));
    installs
}

/// Whether it has the layout that `flux bootstrap` writes, whose sync may be made elsewhere.
fn is_bootstrapped(install: &Install, graph: &Graph) -> bool {
    let mut builds = graph.closure(install.entry.as_slice()).into_iter().map(|id| &graph.builds[id]);
    builds.any(|build| build.directory.ends_with("flux-system"))
}

/// Gives each file that installs Flux to the clusters that read it.
fn assign_to_clusters(mut seen: Vec<(&SourceFile, Install)>, scanned: Scanned<'_, '_>, graph: &Graph) -> Vec<Install> {
    if seen.is_empty() {
        return Vec::new();
    }
    let includers = includers(scanned.usage, graph);
    let generators: Vec<BuildId> = (0..graph.builds.len()).filter(|id| !graph.builds[*id].data.is_empty()).collect();
    // The clusters whose pin was read under all its patches.
    let mut settled: BTreeSet<(String, Method)> = BTreeSet::new();
    let mut by_name: BTreeMap<String, Vec<Install>> = BTreeMap::new();
    // A patch of the version comes after the file that it overrides.
    seen.sort_by_key(|(file, _)| is_patch(file, graph));
    for (file, install) in seen {
        let around = graph.around(file.id);
        // A chart's values reach a cluster through a generator.
        let generators = generators.iter().copied().filter(|id| graph.builds[*id].data.contains(&file.id));
        let holders: Vec<BuildId> = graph.holders(file.id).into_iter().chain(generators).collect();
        let entries: Vec<Option<BuildId>> =
            outermost(&holders, &includers, scanned.usage, graph).into_iter().map(Some).collect();
        if entries.is_empty() && !file.in_scope {
            continue;
        }
        for entry in if entries.is_empty() { vec![None] } else { entries } {
            let name = directory_name(entry.map_or(file.directory(), |id| &graph.builds[id].directory), scanned);
            let leads_here =
                |id: &BuildId| reachable(&[*id], |id| includers[id].iter().copied()).contains(&entry.unwrap_or(*id));
            let overlays: Vec<BuildId> = around.iter().copied().filter(leads_here).collect();
            let is_pinned = matches!(install.method, Method::OciManifests | Method::HelmChart | Method::Operator);
            if is_patch(file, graph) && settled.contains(&(name.clone(), install.method)) {
                continue;
            }
            let patched = (is_pinned && !is_patch(file, graph)).then(|| {
                settled.insert((name.clone(), install.method));
                let appliers = overlays.iter().flat_map(|id| &includers[*id]).copied().filter(leads_here).collect();
                manifests::observe(file, false, &patches_of(&overlays, appliers, scanned.usage, graph), scanned.catalog)
            });
            let mut install =
                Install { name: name.clone(), entry, ..patched.flatten().unwrap_or_else(|| install.clone()) };
            install.apply_overlays(&overlays, scanned, graph);
            let same_place = by_name.entry(name).or_default();
            match same_place.iter().position(|known| known.is_completed_by(&install)) {
                Some(known) => same_place[known].merge(install),
                None if same_place.is_empty() => same_place.push(install),
                None => same_place.push(Install { name: file.name.to_string(), ..install }),
            }
        }
    }
    let is_installation = |install: &Install| !install.controllers.is_empty() || install.location.is_some();
    by_name.into_values().flatten().filter(is_installation).collect()
}

/// The patches of `overlays` and their components, then those of the Flux Kustomizations in `appliers` that build one.
fn patches_of<'u, 'a>(
    overlays: &[BuildId],
    appliers: Vec<BuildId>,
    usage: &'u Usage<'a>,
    graph: &'u Graph,
) -> Vec<&'u Patch<'a>> {
    let builds = overlays.iter().map(|id| &graph.builds[*id]).flat_map(|build| {
        build.children.iter().map(|child| &graph.builds[*child]).filter(|child| child.is_component).chain([build])
    });
    let own = builds.filter_map(|build| build.file).flat_map(|file| usage.patches_in(file));
    let syncs = appliers.into_iter().flat_map(|id| syncs_of(id, usage, graph));
    let by_flux = syncs
        .filter(|sync| sync.builds.iter().any(|build| overlays.contains(build)))
        .flat_map(|sync| usage.patches_within(sync.file_node.file.id, sync.file_node.node.span()));
    own.chain(by_flux).collect()
}

impl Install {
    /// Whether two files describe parts of one installation rather than two.
    fn is_completed_by(&self, other: &Install) -> bool {
        let repeats =
            other.controllers.iter().any(|new| self.controllers.iter().any(|own| own.deployment == new.deployment));
        let disagree =
            self.entry.is_none() && self.claim.as_ref().zip(other.claim.as_ref()).is_some_and(|(a, b)| a.0 != b.0);
        !repeats && !disagree
    }

    fn merge(&mut self, other: Install) {
        // Where an operator or a chart has taken over, it decides the version.
        if other.method >= self.method && other.method > Method::Bootstrap {
            (self.claim, self.range, self.evidence, self.location) =
                (other.claim, other.range, other.evidence, other.location);
        } else if self.claim.is_none() && self.range.is_none() {
            (self.claim, self.location) = (other.claim, other.location.or(self.location.take()));
        }
        self.method = self.method.max(other.method);
        self.namespace = self.namespace.take().or(other.namespace);
        self.controllers.extend(other.controllers);
        Arc::make_mut(&mut self.served).extend(Arc::unwrap_or_clone(other.served));
        Arc::make_mut(&mut self.fields).extend(Arc::unwrap_or_clone(other.fields));
    }
}
