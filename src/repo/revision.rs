//! A checkout as it was at a Git revision. Its files have the paths of the working tree's, and are read from Git.

use std::path::Path;

use anyhow::{Context as _, Result, bail};

use super::files::{Content, Files, files_of_commit, has_commit, is_shallow};
use super::walk::scan_contents;
use crate::inventory::{Checkout, Repository};

pub struct Revision {
    pub checkout: Checkout,
    /// Each has a path.
    pub files: Vec<Content>,
}

impl Revision {
    /// Every file, and those of its submodules if all are there.
    pub fn whole(now: &Repository, revision: &str) -> Result<Self> {
        Self::of(now, revision, |root| {
            files_of_commit(root, revision, true).or_else(|_| files_of_commit(root, revision, false))
        })
    }

    /// Only its own files that can name a Flux version, which is all that a partial clone then needs to have.
    pub fn manifests(now: &Repository, revision: &str) -> Result<Self> {
        const ENDS: [&str; 6] = [".yaml", ".yml", ".json", ".tf", ".sh", "Kustomization"];
        Self::of(now, revision, |root| {
            let mut files: Files = files_of_commit(root, revision, false)?;
            files.retain(|name, _| ENDS.iter().any(|end| name.ends_with(end)));
            Ok(files)
        })
    }

    /// Of the first Git repository that was scanned.
    fn of(now: &Repository, revision: &str, list: impl Fn(&Path) -> Result<Files>) -> Result<Self> {
        let checkout: &Checkout =
            now.checkouts.iter().find(|it| it.is_git).context("the files are in no Git repository")?;
        let root: &Path = &checkout.root;
        if revision.starts_with('-') || !has_commit(root, revision) {
            let cure: &str = match is_shallow(root) {
                true => ", and this clone is shallow; run `git fetch --unshallow`, or fetch that revision",
                false => "; check its name, or run `git fetch`",
            };
            bail!("Git has no revision `{revision}`{cure}");
        }
        let files = list(root)?.into_iter().map(|(name, content)| Content::Earlier(root.join(name), content.into()));
        Ok(Self { checkout: checkout.clone(), files: files.collect() })
    }

    /// Files for which `is_context` holds are not reported on.
    pub fn scan(&self, is_context: &(dyn Fn(&Path) -> bool + Sync)) -> Result<Repository> {
        scan_contents(&self.checkout, &self.files, is_context)
    }

    /// Whether it is a directory of this checkout that has only been made since.
    pub fn lacks(&self, directory: &Path) -> bool {
        super::checkout_around(directory, None).root == self.checkout.root
            && !self.files.iter().filter_map(Content::path).any(|path| path.starts_with(directory))
    }
}
