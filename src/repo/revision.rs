//! Scans a repository as it was at a Git revision.

use std::fs;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};

use super::files::{files_of_commit, has_commit};
use super::{ScanOptions, scan};
use crate::inventory::Repository;

/// The same paths as they were at `revision`.
pub fn scan_revision(now: &Repository, revision: &str) -> Result<Repository> {
    let root = &now.checkouts.iter().find(|checkout| checkout.is_git).context("--since needs a Git repository")?.root;
    ensure!(!revision.starts_with('-') && has_commit(root, revision), "Git has no revision `{revision}`");
    let scratch = tempfile::tempdir().context("cannot create a temporary directory")?;
    let is_manifest =
        |name: &str| [".yaml", ".yml", ".json", ".tf", ".sh", "Kustomization"].iter().any(|end| name.ends_with(end));
    for (name, content) in files_of_commit(root, revision, false)?.iter().filter(|(name, _)| is_manifest(name)) {
        let path = scratch.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(scratch.path()))?;
        fs::write(path, content.read()?)?;
    }
    let scratch_root = fs::canonicalize(scratch.path())?;
    let is_excluded = |path: &Path| {
        path.strip_prefix(&scratch_root)
            .ok()
            .and_then(|name| now.find(&root.join(name)))
            .is_some_and(|file| !file.in_scope)
    };
    let options = ScanOptions {
        working_directory: Some(&scratch_root),
        is_excluded: &is_excluded,
        widen: false,
        parse_all: false,
    };
    scan(std::slice::from_ref(&scratch_root), &options)
}
