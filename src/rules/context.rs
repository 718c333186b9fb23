//! What every rule is given: the inventory, the target, and who reads each file.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use semver::Version;

use crate::catalog::{Catalog, Release};
use crate::finding::Severity;
use crate::inventory::{FileId, Install, Inventory};

/// The Flux to be ready for.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    pub release: &'a Release,
    /// The user named it, so what breaks on the way is an error.
    pub named: bool,
}

/// The clusters on one release that read a file.
#[derive(Clone, Debug)]
pub struct Reader<'a> {
    /// None when the installed release is unknown.
    pub installed: Option<&'a Release>,
    /// Never empty.
    pub installs: Vec<&'a Install>,
    /// One of them is newer than the catalog, so what the catalog lacks proves nothing.
    pub is_newer: bool,
    /// Their names, if the report has clusters to tell apart.
    pub names: Arc<[String]>,
}

impl Reader<'_> {
    /// Whether `release` lies ahead of it, or may.
    pub fn is_before(&self, release: &Version) -> bool {
        self.installed.is_none_or(|installed| installed.version < *release)
    }
}

pub struct Context<'a> {
    pub catalog: &'a Catalog,
    pub inventory: &'a Inventory<'a>,
    pub target: Target<'a>,
    /// Each distinct set of readers, oldest release first. The first set is every cluster.
    reader_sets: Vec<Vec<Reader<'a>>>,
    set_of_file: Vec<usize>,
    /// One for each cluster that was read.
    live: Vec<Reader<'a>>,
}

impl<'a> Context<'a> {
    pub fn new(catalog: &'a Catalog, inventory: &'a Inventory<'a>, target: Target<'a>) -> Self {
        let installs = &inventory.installs;
        let tells_apart =
            inventory.clusters.len() > 1 || installs.iter().any(|install| install.version != installs[0].version);
        let mut by_file: Vec<Vec<usize>> = vec![Vec::new(); inventory.repository.files().len()];
        for (index, install) in installs.iter().enumerate() {
            install.reads.iter().for_each(|file| by_file[file.0 as usize].push(index));
        }
        let may_read_anything =
            |install: &Install| install.may_read_anything || (install.live.is_some() && install.reads.is_empty());
        let reading_anything: Vec<usize> =
            (0..installs.len()).filter(|index| may_read_anything(&installs[*index])).collect();
        let mut reader_sets: Vec<Vec<Reader<'a>>> = vec![group(installs.iter(), tells_apart)];
        // A file that no cluster is known to read may be read by any.
        let mut known: FxHashMap<Vec<usize>, usize> = FxHashMap::from_iter([(Vec::new(), 0)]);
        let set_of_file = by_file.into_iter().map(|readers| {
            *known.entry(readers).or_insert_with_key(|readers| {
                reader_sets
                    .push(group(readers.iter().chain(&reading_anything).map(|index| &installs[*index]), tells_apart));
                reader_sets.len() - 1
            })
        });
        let set_of_file: Vec<usize> = set_of_file.collect();
        let live = inventory.live().flat_map(|(_, install)| group([install].into_iter(), true)).collect();
        Self { catalog, inventory, target, reader_sets, set_of_file, live }
    }

    /// Never empty.
    pub fn readers(&self, file: FileId) -> &[Reader<'a>] {
        &self.reader_sets[self.set_of_file[file.0 as usize]]
    }

    /// Every cluster, grouped by release.
    pub fn all_readers(&self) -> &[Reader<'a>] {
        &self.reader_sets[0]
    }

    /// One cluster as the reader of its own live objects.
    pub fn live_readers(&self, cluster: usize) -> &[Reader<'a>] {
        &self.live[cluster..=cluster]
    }

    /// How serious it is that something stops working in `release`. None if that lies beyond the target.
    pub fn severity_of_break(&self, installed: Option<&Release>, release: &Version) -> Option<Severity> {
        match installed {
            Some(installed) if installed.version >= *release => Some(Severity::Error),
            _ if self.target.release.version < *release => None,
            Some(_) if !self.target.named => Some(Severity::Warning),
            _ => Some(Severity::Error),
        }
    }

    /// The target, except for clusters that have passed it while others are still behind it.
    pub fn target_for(&self, reader: &Reader<'a>) -> &'a Release {
        let target = self.target.release;
        let is_ahead =
            |reader: &Reader<'a>| reader.installed.is_some_and(|installed| installed.version > target.version);
        let is_going_back = self.target.named && self.all_readers().iter().all(is_ahead);
        if is_ahead(reader) && !is_going_back { self.judge(reader) } else { target }
    }

    /// The release that decides what works today: the installed one, or the target when that is unknown.
    pub fn judge(&self, reader: &Reader<'a>) -> &'a Release {
        reader.installed.unwrap_or(self.target.release)
    }
}

fn group<'a>(installs: impl Iterator<Item = &'a Install>, with_names: bool) -> Vec<Reader<'a>> {
    let mut readers: Vec<Reader<'a>> = Vec::new();
    for install in installs {
        let installed = install.release.as_ref();
        match readers.iter_mut().find(|reader| reader.installed == installed) {
            Some(reader) => reader.installs.push(install),
            None => readers.push(Reader { installed, installs: vec![install], is_newer: false, names: Arc::default() }),
        }
    }
    for reader in &mut readers {
        reader.is_newer = reader.installs.iter().any(|install| install.is_newer);
    }
    readers.sort_by_key(|reader| (reader.installed.is_none(), reader.installed.map(|release| &release.version)));
    for reader in readers.iter_mut().filter(|_| with_names) {
        reader.names = reader.installs.iter().map(|install| install.name.clone()).collect();
    }
    readers
}
