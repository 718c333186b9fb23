//! All the files of a revision in a scratch directory, to be built as the working tree is.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use tempfile::TempDir;

use super::files::{Files, files_of_commit, has_commit, is_shallow};
use super::walk::NoInput;
use super::{ScanOptions, scan};
use crate::inventory::{Checkout, Repository};

pub struct Export {
    checkout: Checkout,
    revision: String,
    /// The root of the copy, without symbolic links.
    root: PathBuf,
    _scratch: TempDir,
}

impl Export {
    /// Fails unless Git has the revision.
    pub fn new(now: &Repository, revision: &str) -> Result<Self> {
        let checkout: &Checkout =
            now.checkouts.iter().find(|it| it.is_git).context("the files are in no Git repository")?;
        if revision.starts_with('-') || !has_commit(&checkout.root, revision) {
            let cure: &str = match is_shallow(&checkout.root) {
                true => ", and this clone is shallow; run `git fetch --unshallow`, or fetch that revision",
                false => "; check its name, or run `git fetch`",
            };
            bail!("Git has no revision `{revision}`{cure}");
        }
        let scratch: TempDir = tempfile::tempdir().context("cannot create a temporary directory")?;
        let root: PathBuf = fs::canonicalize(scratch.path())?;
        Ok(Self { checkout: checkout.clone(), revision: revision.to_owned(), root, _scratch: scratch })
    }

    /// Where a path of the working tree is in the copy.
    pub fn counterpart(&self, path: &Path) -> Option<PathBuf> {
        let path: PathBuf = path.canonicalize().ok()?;
        // Another checkout may lie inside this one.
        let is_own: bool = super::checkout_around(&path, None).root == self.checkout.root;
        Some(self.root.join(path.strip_prefix(&self.checkout.root).ok()?)).filter(|_| is_own)
    }

    /// Writes and reads the files. `scope` and `is_excluded` speak of the working tree.
    pub fn scan(&self, scope: &Path, is_excluded: &(dyn Fn(&Path) -> bool + Sync)) -> Result<Repository> {
        let list = |with_submodules: bool| files_of_commit(&self.checkout.root, &self.revision, with_submodules);
        let files: Files = list(true).or_else(|_| list(false))?;
        // Whatever a commit holds is tracked, so nothing may hide it, nor make a directory look like a checkout.
        let is_gits =
            |name: &str| name.split('/').any(|part| part == ".gitignore" || part.eq_ignore_ascii_case(".git"));
        let mut made: PathBuf = self.root.clone();
        for (name, content) in files.iter().filter(|(name, _)| !is_gits(name)) {
            let path: PathBuf = self.root.join(name);
            if let Some(directory) = path.parent().filter(|directory| *directory != made) {
                fs::create_dir_all(directory)?;
                made = directory.to_owned();
            }
            fs::write(&path, content.read().with_context(|| format!("cannot read {name}"))?)?;
        }
        let is_context = |path: &Path| {
            let original: PathBuf = self.checkout.root.join(path.strip_prefix(&self.root).unwrap_or(path));
            !original.starts_with(scope) || is_excluded(&original)
        };
        let options = ScanOptions {
            working_directory: Some(&self.root),
            is_excluded: &is_context,
            widen: false,
            parse_all: false,
        };
        let mut repository: Repository = match scan(std::slice::from_ref(&self.root), &options) {
            Err(error) if error.is::<NoInput>() => Repository::default(),
            result => result?,
        };
        repository.checkouts = vec![Checkout { root: self.root.clone(), ..self.checkout.clone() }];
        Ok(repository)
    }
}
