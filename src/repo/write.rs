//! Replaces files so that a failure or a kill leaves none half written, and the next run completes the set.
//!
//! New contents are first staged beside their files. A journal names them, and says whether all are staged: only
//! then are they renamed into place.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::checkout;
use crate::inventory::{Repository, SourceFile};

const JOURNAL: &str = ".fluxaudit-journal";
const JOURNAL_FORMAT: u32 = 1;

pub struct Replacement<'r> {
    pub path: &'r Path,
    pub old: Vec<u8>,
    pub new: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Journal {
    version: u32,
    staged: bool,
    /// Each file, with the digest of the content that its staged copy was made from.
    files: Vec<(OsString, Vec<u8>)>,
}

fn staged_path(path: &Path) -> PathBuf {
    let digest = Sha256::digest(path.file_name().unwrap_or_default().as_encoded_bytes());
    path.with_file_name(format!(".{}.fluxaudit-new", hex::encode(&digest[..8])))
}

/// Why a file may not be replaced.
pub fn obstacle(file: &SourceFile) -> Option<String> {
    // Links within the scanned tree are read at their destination, so this one leads out of it.
    file.is_link.then(|| "it is a link that leaves the scanned tree".to_owned())
}

/// Keeps other runs out of the checkouts around `paths` until the result is dropped. It leaves nothing on disk.
pub fn lock(paths: &[PathBuf], before_waiting: impl Fn()) -> Vec<File> {
    let working_directory: PathBuf = fs::canonicalize(".").unwrap_or_default();
    let named = paths.iter().filter_map(|path| fs::canonicalize(path).ok());
    let named = named.chain(paths.is_empty().then(|| working_directory.clone()));
    let root = |path: PathBuf| {
        checkout::around(&path, path.starts_with(&working_directory).then_some(&working_directory)).root
    };
    // In one order for all, so that no two wait for each other.
    let roots: BTreeSet<PathBuf> = named.map(root).collect();
    let directories = roots.iter().filter_map(|root| File::open(root).ok());
    let locked = directories.inspect(|directory| {
        if matches!(directory.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            before_waiting();
            _ = directory.lock();
        }
    });
    locked.collect()
}

/// `root` holds the journal, and is where the next run looks for it.
pub fn replace_all(root: &Path, replacements: &[Replacement<'_>]) -> Result<()> {
    let files = replacements.iter().map(|file| (file.path.into(), Sha256::digest(&file.old).to_vec()));
    let mut journal = Journal { version: JOURNAL_FORMAT, staged: false, files: files.collect() };
    let staging = journal.save(root).and_then(|()| {
        replacements
            .par_iter()
            .try_for_each(|file| stage(file).with_context(|| format!("cannot write beside {}", file.path.display())))?;
        for file in replacements {
            ensure!(
                fs::read(file.path).is_ok_and(|bytes| bytes == file.old),
                "{} changed while fix ran",
                file.path.display()
            );
        }
        journal.staged = true;
        journal.save(root)
    });
    if let Err(error) = staging {
        journal.discard(root);
        return Err(error.context("no file was changed"));
    }
    journal.commit(root)
}

/// Writes a file that must not exist yet, so that a link in its place leads nowhere.
fn create(path: &Path) -> std::io::Result<File> {
    _ = fs::remove_file(path);
    File::create_new(path)
}

fn stage(replacement: &Replacement<'_>) -> std::io::Result<()> {
    let metadata = fs::metadata(replacement.path)?;
    let mut file = create(&staged_path(replacement.path))?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        // Only a privileged user can give a file away; anyone else keeps their own.
        _ = std::os::unix::fs::fchown(&file, Some(metadata.uid()), Some(metadata.gid()));
    }
    file.set_permissions(metadata.permissions())?;
    file.write_all(&replacement.new)?;
    file.sync_all()
}

/// Completes or clears away what a killed run left. Returns whether there was such a run.
pub fn recover(repository: &Repository) -> Result<bool> {
    let mut found = false;
    for root in repository.checkouts.iter().map(|checkout| &checkout.root) {
        let path = root.join(JOURNAL);
        let Ok(bytes) = fs::read(&path) else { continue };
        let mut journal: Journal = serde_json::from_slice(&bytes)
            .with_context(|| format!("{} is damaged; check `git status` and delete it", path.display()))?;
        ensure!(journal.version == JOURNAL_FORMAT, "{} was written by a newer fluxaudit", path.display());
        let is_scanned = |file: &OsString| repository.find(Path::new(file)).is_some();
        ensure!(
            journal.files.iter().all(|(file, _)| is_scanned(file)),
            "{} names files outside this run; run fix on the same paths as before",
            path.display()
        );
        journal.files.retain(|(file, _)| staged_path(Path::new(file)).is_file());
        if journal.staged {
            for (file, digest) in &journal.files {
                let is_unchanged = fs::read(file).is_ok_and(|bytes| Sha256::digest(bytes)[..] == digest[..]);
                ensure!(
                    is_unchanged,
                    "{} changed after an interrupted fix; restore it, or restore every file and delete {}",
                    file.display(),
                    path.display()
                );
            }
            journal.commit(root)?;
        } else {
            journal.discard(root);
        }
        found = true;
    }
    Ok(found)
}

impl Journal {
    fn save(&self, root: &Path) -> Result<()> {
        let path = root.join(JOURNAL);
        let write = || -> Result<()> {
            let mut file = create(&staged_path(&path))?;
            file.write_all(&serde_json::to_vec(self)?)?;
            file.sync_all()?;
            Ok(fs::rename(staged_path(&path), &path)?)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    fn commit(&self, root: &Path) -> Result<()> {
        for path in self.files.iter().map(|(file, _)| Path::new(file)) {
            fs::rename(staged_path(path), path)
                .with_context(|| format!("cannot replace {}; run fix again to finish", path.display()))?;
        }
        match fs::remove_file(root.join(JOURNAL)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error).context("cannot remove the journal"),
            _ => Ok(()),
        }
    }

    fn discard(&self, root: &Path) {
        let staged = self.files.iter().map(|(file, _)| staged_path(Path::new(file)));
        staged.chain([staged_path(&root.join(JOURNAL)), root.join(JOURNAL)]).for_each(|path| _ = fs::remove_file(path));
    }
}
