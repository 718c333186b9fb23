//! Which files each kustomize build reads.

use std::path::{Path, PathBuf};

use hashbrown::HashTable;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::file::{FileId, FileKind, SourceFile};
use super::repository::{Repository, hash_path};
use crate::yaml::{Document, Entry, Node};

pub type BuildId = usize;
/// Nearly always one or two, which then need no allocation.
type Builds = SmallVec<[BuildId; 2]>;

/// A directory as kustomize builds it: from its kustomization file, or from the one that Flux would generate.
#[derive(Debug, Default)]
pub struct Build {
    pub directory: PathBuf,
    pub file: Option<FileId>,
    pub is_component: bool,
    pub resources: Vec<FileId>,
    /// Bases and components.
    pub children: Vec<BuildId>,
    pub parents: Builds,
    /// Patches, replacements, transformers and configurations.
    pub inputs: Vec<FileId>,
    /// Files that generators put into ConfigMaps and Secrets.
    pub data: Vec<FileId>,
    /// Resources whose objects are not known, as written.
    pub outside: Vec<String>,
    /// A chart or a plugin adds objects that no file shows.
    pub generates: bool,
}

#[derive(Debug, Default)]
pub struct Graph {
    pub builds: Vec<Build>,
    by_directory: HashTable<BuildId>,
    /// For each file, the builds that it configures: as their kustomization file, or as an input.
    configures: Vec<Builds>,
    /// For each file, the builds that have it as a resource.
    listings: Vec<Builds>,
}

const RESOURCES: [&str; 3] = ["resources[]", "bases[]", "components[]"];
const INPUTS: [&str; 6] = [
    "patches[].path",
    "patchesStrategicMerge[]",
    "patchesJson6902[].path",
    "replacements[].path",
    "transformers[]",
    "configurations[]",
];
const DATA: [&str; 4] = [
    "configMapGenerator[].files[]",
    "configMapGenerator[].envs[]",
    "secretGenerator[].files[]",
    "secretGenerator[].envs[]",
];

/// The root of a kustomization file. A Flux Kustomization may have the same file name.
pub fn kustomization(file: &SourceFile) -> Option<&Node> {
    let (_, root) = file.is_kustomization().then(|| file.roots().next())??;
    root.str_at("apiVersion").is_none_or(|api| api.starts_with("kustomize.config.k8s.io")).then_some(root)
}

fn hides_flux_objects(file: &SourceFile) -> bool {
    let is_unread =
        file.kind == FileKind::Text || (file.is_parsed() && file.documents().iter().any(Document::is_broken));
    is_unread && file.mentions("toolkit.fluxcd.io")
}

/// A key that kustomize takes in any case, and that is looked for here only as it is documented.
pub fn capitalised_key(node: &Node) -> Option<&Entry> {
    const NESTED: [&str; 8] =
        ["patches", "patchesJson6902", "target", "replacements", "source", "targets", "select", "reject"];
    node.items().iter().find_map(capitalised_key).or_else(|| {
        node.entries().iter().find_map(|entry| match entry.key.as_str() {
            key if key.starts_with(|first: char| first.is_ascii_uppercase()) => Some(entry),
            key if NESTED.contains(&key) => capitalised_key(&entry.value),
            _ => None,
        })
    })
}

impl Build {
    /// Takes in what its kustomization file lists. `build_in` finds the build of another directory.
    fn read(&mut self, repository: &Repository, directory: &Path, build_in: impl Fn(&Path) -> Option<BuildId>) {
        let Some(root) = self.file.and_then(|file| kustomization(repository.file(file))) else { return };
        let named = |patterns: &[&str]| -> Vec<&str> {
            let mut names: Vec<&str> = Vec::new();
            patterns.iter().for_each(|pattern| root.each(pattern, &mut |node, _| names.extend(node.as_str())));
            names
        };
        let resolve = |name: &str| repository.resolve(directory, name);
        self.is_component = root.str_at("kind") == Some("Component");
        self.generates = ["helmCharts", "generators"].iter().any(|list| !root.at(list).items().is_empty());
        for name in named(&RESOURCES) {
            let path = resolve(name);
            if let Some(resource) = repository.find(&path) {
                self.resources.push(resource.id);
                self.outside.extend(hides_flux_objects(resource).then(|| name.to_owned()));
            } else if let Some(child) = build_in(&path) {
                self.children.push(child);
            } else {
                self.outside.push(name.to_owned());
            }
        }
        for path in named(&INPUTS).into_iter().map(resolve) {
            match repository.find(&path) {
                Some(input) => self.inputs.push(input.id),
                // A directory of transformers.
                None if build_in(&path).is_some() => {
                    self.inputs.extend(repository.below(&path).iter().map(|input| input.id))
                }
                None => {}
            }
        }
        let data = named(&DATA).into_iter().map(|name| resolve(name.split_once('=').map_or(name, |(_, path)| path)));
        self.data = data.filter_map(|path| Some(repository.find(&path)?.id)).collect();
    }
}

impl Graph {
    pub fn new(repository: &Repository) -> Self {
        let by_file = || vec![Builds::new(); repository.files().len()];
        let mut graph = Graph { configures: by_file(), listings: by_file(), ..Graph::default() };
        let roots = repository.files().par_iter().filter(|file| kustomization(file).is_some());
        let files: Vec<&SourceFile> = roots.collect();
        graph.by_directory = HashTable::with_capacity(files.len());
        // Directories without a kustomization file are added later.
        graph.builds.reserve(2 * files.len());
        for file in files {
            let directory: &Path = file.directory();
            if graph.build_in(directory).is_none() {
                graph.add(Build { directory: directory.to_owned(), file: Some(file.id), ..Build::default() });
            }
        }
        let directories: Vec<PathBuf> = graph.builds.iter_mut().map(|it| std::mem::take(&mut it.directory)).collect();
        let find = |path: &Path| {
            graph.by_directory.find(hash_path(path), |id| directories[*id].as_os_str() == path.as_os_str()).copied()
        };
        graph.builds.par_iter_mut().zip(&directories).for_each(|(build, it)| build.read(repository, it, find));
        graph.builds.iter_mut().zip(directories).for_each(|(build, directory)| build.directory = directory);
        (0..graph.builds.len()).for_each(|id| graph.link(id));
        graph
    }

    pub fn build_in(&self, directory: &Path) -> Option<BuildId> {
        let is_own = |id: &BuildId| self.builds[*id].directory.as_os_str() == directory.as_os_str();
        self.by_directory.find(hash_path(directory), is_own).copied()
    }

    /// Makes it the build of its directory.
    fn add(&mut self, build: Build) -> BuildId {
        let (id, hash): (BuildId, u64) = (self.builds.len(), hash_path(&build.directory));
        self.builds.push(build);
        self.by_directory.insert_unique(hash, id, |id| hash_path(&self.builds[*id].directory));
        id
    }

    fn link(&mut self, id: BuildId) {
        for position in 0..self.builds[id].children.len() {
            let child: BuildId = self.builds[id].children[position];
            self.builds[child].parents.push(id);
        }
        let build = &self.builds[id];
        build.file.iter().chain(&build.inputs).for_each(|file| self.configures[file.0 as usize].push(id));
        build.resources.iter().for_each(|file| self.listings[file.0 as usize].push(id));
    }

    /// The build of a directory that Flux reads. Without a kustomization file, it takes every manifest below.
    pub fn build_at(&mut self, repository: &Repository, directory: &Path) -> BuildId {
        if let Some(id) = self.build_in(directory) {
            return id;
        }
        let mut build = Build { directory: directory.to_path_buf(), ..Build::default() };
        for file in repository.below(directory) {
            let between = file.path.ancestors().skip(1).take_while(|ancestor| *ancestor != directory);
            let own_builds = between.filter_map(|ancestor| self.build_in(ancestor));
            match own_builds.filter(|id| self.builds[*id].file.is_some()).last() {
                Some(child) if build.children.last() == Some(&child) => {}
                Some(child) => build.children.push(child),
                None if file.path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml") => {
                    build.resources.push(file.id);
                }
                None => {}
            }
        }
        let id: BuildId = self.add(build);
        self.link(id);
        id
    }

    /// The build of `base` with a Flux Kustomization's `spec.components` added. None if it names none that is here.
    pub fn with_components(&mut self, repository: &Repository, base: BuildId, kustomization: &Node) -> Option<BuildId> {
        let directory = self.builds[base].directory.clone();
        let names = kustomization.at("spec.components").items().iter().filter_map(Node::as_str);
        let components = names.filter_map(|name| self.build_in(&repository.resolve(&directory, name)));
        let children: Vec<BuildId> = components.chain([base]).collect();
        (children.len() > 1).then(|| {
            self.builds.push(Build { directory, children, ..Build::default() });
            self.link(self.builds.len() - 1);
            self.builds.len() - 1
        })
    }

    /// The builds whose kustomization file this is, or that name it as a patch or another input.
    pub fn configured_by(&self, file: FileId) -> &[BuildId] {
        &self.configures[file.0 as usize]
    }

    /// The builds that have the file as a resource.
    pub fn listing(&self, file: FileId) -> &[BuildId] {
        &self.listings[file.0 as usize]
    }

    /// The builds that read the file themselves, as a resource or to configure them.
    pub fn holders(&self, file: FileId) -> Vec<BuildId> {
        [self.configured_by(file), self.listing(file)].concat()
    }

    /// The builds whose output holds what the file has or writes, innermost first.
    pub fn around(&self, file: FileId) -> Vec<BuildId> {
        self.including(&self.holders(file))
    }

    /// `starts` and all that include them.
    pub fn including(&self, starts: &[BuildId]) -> Vec<BuildId> {
        reachable(starts, |id| self.builds[id].parents.iter().copied())
    }

    /// `starts` and all that they include.
    pub fn closure(&self, starts: &[BuildId]) -> Vec<BuildId> {
        reachable(starts, |id| self.builds[id].children.iter().copied())
    }

    /// The builds whose objects the patches of `starts` can change. A component's patches reach those of each build
    /// that includes it.
    pub fn patched_by(&self, starts: &[BuildId]) -> Vec<BuildId> {
        let hosts = reachable(starts, |id| {
            self.builds[id].parents.iter().copied().filter(move |_| self.builds[id].is_component)
        });
        self.closure(&hosts)
    }
}

/// `starts` and whatever `next` leads to from them, each once, nearest first.
pub fn reachable<I: Iterator<Item = usize>>(starts: &[usize], mut next: impl FnMut(usize) -> I) -> Vec<usize> {
    let mut seen: FxHashSet<usize> = FxHashSet::default();
    let mut order: Vec<usize> = starts.iter().copied().filter(|id| seen.insert(*id)).collect();
    let mut position: usize = 0;
    while let Some(&id) = order.get(position) {
        order.extend(next(id).filter(|id| seen.insert(*id)));
        position += 1;
    }
    order
}
