//! Which files each kustomize build reads.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::file::{FileId, FileKind, SourceFile};
use super::repository::Repository;
use crate::yaml::{Document, Entry, Node};

pub type BuildId = usize;

/// A directory as kustomize builds it: from its kustomization file, or from the one that Flux would generate.
#[derive(Debug, Default)]
pub struct Build {
    pub directory: PathBuf,
    pub file: Option<FileId>,
    pub is_component: bool,
    pub resources: Vec<FileId>,
    /// Bases and components.
    pub children: Vec<BuildId>,
    pub parents: Vec<BuildId>,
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
    /// Keyed by bytes, since hashing a `Path` component by component is slow.
    by_directory: FxHashMap<OsString, BuildId>,
    /// For each file, the builds that it configures: as their kustomization file, or as an input.
    configures: Vec<Vec<BuildId>>,
    /// For each file, the builds that have it as a resource.
    listings: Vec<Vec<BuildId>>,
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

impl Graph {
    pub fn new(repository: &Repository) -> Self {
        let by_file = || vec![Vec::new(); repository.files().len()];
        let mut graph = Graph { configures: by_file(), listings: by_file(), ..Graph::default() };
        let roots = repository.files().par_iter().filter_map(|file| Some((file, kustomization(file)?)));
        let mut files: Vec<(&SourceFile, &Node)> = roots.collect();
        graph.by_directory.reserve(files.len());
        files.retain(|(file, _)| {
            let id = graph.by_directory.len();
            *graph.by_directory.entry(file.directory().into()).or_insert(id) == id
        });
        graph.builds = files.par_iter().map(|(file, root)| graph.read(repository, file, root)).collect();
        (0..graph.builds.len()).for_each(|id| graph.link(id));
        graph
    }

    fn read(&self, repository: &Repository, file: &SourceFile, root: &Node) -> Build {
        let named = |patterns: &[&str]| -> Vec<&str> {
            let mut names: Vec<&str> = Vec::new();
            patterns.iter().for_each(|pattern| root.each(pattern, &mut |node, _| names.extend(node.as_str())));
            names
        };
        let resolve = |name: &str| repository.resolve(file.directory(), name);
        let mut build = Build {
            directory: file.directory().to_path_buf(),
            file: Some(file.id),
            is_component: root.str_at("kind") == Some("Component"),
            generates: ["helmCharts", "generators"].iter().any(|list| !root.at(list).items().is_empty()),
            ..Build::default()
        };
        for name in named(&RESOURCES) {
            let path = resolve(name);
            if let Some(resource) = repository.find(&path) {
                build.resources.push(resource.id);
                build.outside.extend(hides_flux_objects(resource).then(|| name.to_owned()));
            } else if let Some(child) = self.build_in(&path) {
                build.children.push(child);
            } else {
                build.outside.push(name.to_owned());
            }
        }
        for path in named(&INPUTS).into_iter().map(resolve) {
            match repository.find(&path) {
                Some(input) => build.inputs.push(input.id),
                // A directory of transformers.
                None if self.build_in(&path).is_some() => {
                    build.inputs.extend(repository.below(&path).iter().map(|input| input.id))
                }
                None => {}
            }
        }
        let data = named(&DATA).into_iter().map(|name| resolve(name.split_once('=').map_or(name, |(_, path)| path)));
        build.data = data.filter_map(|path| Some(repository.find(&path)?.id)).collect();
        build
    }

    pub fn build_in(&self, directory: &Path) -> Option<BuildId> {
        self.by_directory.get(directory.as_os_str()).copied()
    }

    fn link(&mut self, id: BuildId) {
        for child in self.builds[id].children.clone() {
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
        let id = self.builds.len();
        self.by_directory.insert(directory.into(), id);
        self.builds.push(build);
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
