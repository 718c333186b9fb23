//! The files that Git tracks. Flux deploys them even where `.gitignore` names them.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use gix_index::entry::{Flags, Mode};
use gix_index::hash::Kind;

use crate::repo::WorkTree;

/// The index of one work tree, read on first need.
pub struct Tracked {
    root: PathBuf,
    /// Sorted.
    files: OnceLock<Result<Vec<PathBuf>, String>>,
}

impl Tracked {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), files: OnceLock::new() }
    }

    /// The tracked files at or below `path`.
    pub fn below(&self, path: &Path) -> io::Result<&[PathBuf]> {
        let files = self.files.get_or_init(|| read_index(&self.root, |_| true)).as_ref();
        let files =
            files.map_err(|cause| io::Error::other(format!("Git's index may track it, and is broken: {cause}")))?;
        let rest = &files[files.partition_point(|file| file.as_path() < path)..];
        Ok(&rest[..rest.partition_point(|file| file.starts_with(path))])
    }
}

/// What Git has in a work tree and has not checked out.
#[derive(Debug, Default)]
pub struct Absent {
    /// Left out by a sparse checkout.
    pub sparse: Vec<PathBuf>,
    pub submodules: Vec<PathBuf>,
}

pub fn absent_paths(root: &Path) -> Absent {
    let mut sparse = read_index(root, |entry| entry.flags.contains(Flags::SKIP_WORKTREE)).unwrap_or_default();
    sparse.retain(|path| !path.exists());
    let mut submodules = submodules(root);
    submodules.retain(|path| WorkTree::at(path).is_none());
    Absent { sparse, submodules }
}

/// The repository that has this work tree as a submodule.
pub fn enclosing_project(root: &Path) -> Option<PathBuf> {
    let outer: PathBuf = WorkTree::around(root.parent()?)?.root;
    submodules(&outer).iter().any(|path| path == root).then_some(outer)
}

fn submodules(root: &Path) -> Vec<PathBuf> {
    read_index(root, |entry| entry.mode == Mode::COMMIT).unwrap_or_default()
}

fn read_index(root: &Path, is_wanted: fn(&gix_index::Entry) -> bool) -> Result<Vec<PathBuf>, String> {
    let path: Option<PathBuf> = WorkTree::at(root).map(|found| found.git_directory.join("index"));
    let Some(path) = path.filter(|path| path.is_file()) else { return Ok(Vec::new()) };
    let open = |hash: Kind| gix_index::File::at(&path, hash, false, Default::default());
    let index = open(Kind::Sha1).or_else(|error| open(Kind::Sha256).map_err(|_| error.to_string()))?;
    let names = index
        .entries()
        .iter()
        .filter(|entry| is_wanted(entry))
        .map(|entry| PathBuf::from(entry.path(&index).to_string()));
    let inside = names.filter(|name| name.components().all(|part| matches!(part, std::path::Component::Normal(_))));
    let mut files: Vec<PathBuf> = inside.map(|name| root.join(name)).collect();
    files.sort_unstable();
    Ok(files)
}
