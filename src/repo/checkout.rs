//! The Git work tree around a path, read without running git.

use std::path::{Path, PathBuf};

use gix_discover::upwards::Options;

use crate::inventory::Checkout;

pub struct WorkTree {
    pub root: PathBuf,
    /// Its own, which holds its index.
    pub git_directory: PathBuf,
}

impl WorkTree {
    /// `path` is absolute.
    pub fn around(path: &Path) -> Option<Self> {
        let options = Options { cross_fs: true, dot_git_only: true, ..Options::default() };
        let (found, _) = gix_discover::upwards_opts(directory_of(path), options).ok()?;
        let (git_directory, root) = found.into_repository_and_work_tree_directories();
        Some(Self { root: root?, git_directory })
    }

    pub fn at(root: &Path) -> Option<Self> {
        Self::around(root).filter(|found| found.root == root)
    }

    fn branch(&self) -> Option<String> {
        let head: PathBuf = Some(self.git_directory.join("HEAD")).filter(|path| path.is_file())?;
        Some(std::fs::read_to_string(head).ok()?.trim_end().strip_prefix("ref: refs/heads/")?.to_owned())
    }

    fn remotes(&self) -> Option<Vec<String>> {
        // A linked work tree shares the configuration of the main one.
        let common = gix_discover::path::from_plain_file_relative_to_file(&self.git_directory.join("commondir"));
        let common: PathBuf = common.and_then(Result::ok).unwrap_or(self.git_directory.clone());
        let path: PathBuf = Some(common.join("config")).filter(|path| path.is_file())?;
        let config = gix_config::File::from_path_no_includes(path, gix_config::Source::Local).ok()?;
        let urls = config.sections_by_name("remote")?.flat_map(|remote| remote.values("url"));
        Some(urls.map(|url| url.to_string()).collect())
    }
}

fn directory_of(path: &Path) -> &Path {
    if path.is_dir() { path } else { path.parent().unwrap_or(path) }
}

/// Outside Git, the checkout is `fallback`, or else the directory at or around `path`.
pub fn around(path: &Path, fallback: Option<&Path>) -> Checkout {
    match WorkTree::around(path) {
        Some(found) => Checkout {
            is_git: true,
            remotes: found.remotes().unwrap_or_default(),
            branch: found.branch(),
            root: found.root,
        },
        None => Checkout {
            root: fallback.unwrap_or(directory_of(path)).to_owned(),
            is_git: false,
            remotes: Vec::new(),
            branch: None,
        },
    }
}
