//! The files of a commit, or of a directory.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};

/// Far above what fits in a Kubernetes object or a bundle of CRDs.
const MAX_FILE_BYTES: u64 = 256 << 20;

/// A file is read to be scanned, and again by each build, and each read is a round trip to Git.
const KEPT_BLOB_BYTES: usize = 16 << 20;

/// Regular files by their path from the root, with `/` between the parts.
pub type Files = BTreeMap<String, Content>;

#[derive(Clone)]
pub enum Content {
    Disk(PathBuf),
    /// A file as `fix` would write it.
    Edited(PathBuf, Arc<[u8]>),
    Blob(Arc<Mutex<Blobs>>, String),
    /// What a file of the working tree held at a revision.
    Earlier(PathBuf, Box<Content>),
    /// What a chart has given.
    Made(Arc<[u8]>),
}

impl Content {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Content::Disk(path) | Content::Edited(path, _) | Content::Earlier(path, _) => Some(path),
            Content::Blob(..) | Content::Made(_) => None,
        }
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        match self {
            Content::Disk(path) => {
                check_size(fs::metadata(path)?.len())?;
                Ok(fs::read(path)?)
            }
            Content::Edited(_, bytes) | Content::Made(bytes) => Ok(bytes.to_vec()),
            Content::Blob(blobs, id) => blobs.lock().unwrap_or_else(PoisonError::into_inner).read(id),
            Content::Earlier(_, content) => content.read(),
        }
    }
}

fn check_size(bytes: u64) -> Result<()> {
    ensure!(bytes <= MAX_FILE_BYTES, "it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
    Ok(())
}

/// A running `git cat-file --batch`.
pub struct Blobs {
    process: Child,
    output: BufReader<ChildStdout>,
    /// By id, up to [`KEPT_BLOB_BYTES`] in all.
    kept: HashMap<String, Vec<u8>>,
    kept_bytes: usize,
}

impl Blobs {
    fn start(directory: &Path) -> Result<Self> {
        let mut process = git(directory).args(["cat-file", "--batch"]).stdin(Stdio::piped()).spawn()?;
        let output = BufReader::new(process.stdout.take().context("git has no output")?);
        Ok(Self { process, output, kept: HashMap::new(), kept_bytes: 0 })
    }

    fn read(&mut self, id: &str) -> Result<Vec<u8>> {
        if let Some(content) = self.kept.get(id) {
            return Ok(content.clone());
        }
        let content: Vec<u8> = self.ask(id)?;
        if self.kept_bytes + content.len() <= KEPT_BLOB_BYTES {
            self.kept_bytes += content.len();
            self.kept.insert(id.to_owned(), content.clone());
        }
        Ok(content)
    }

    fn ask(&mut self, id: &str) -> Result<Vec<u8>> {
        writeln!(self.process.stdin.as_ref().context("git has no input")?, "{id}")?;
        let mut header = String::new();
        self.output.read_line(&mut header)?;
        let size: Option<u64> = header.split_whitespace().nth(2).and_then(|size| size.parse().ok());
        let size: u64 = size.context("git does not have its content; is the clone partial?")?;
        let mut blob = self.output.by_ref().take(size + 1);
        if let Err(error) = check_size(size) {
            std::io::copy(&mut blob, &mut std::io::sink())?;
            return Err(error);
        }
        let mut content: Vec<u8> = Vec::new();
        blob.read_to_end(&mut content)?;
        ensure!(content.pop() == Some(b'\n'), "git stopped in the middle of it");
        Ok(content)
    }
}

impl Drop for Blobs {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.process.wait();
    }
}

fn git(directory: &Path) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(directory).env("GIT_NO_LAZY_FETCH", "1").stdout(Stdio::piped()).stderr(Stdio::null());
    // A Git hook sets these for its own repository.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
    command
}

fn git_output(directory: &Path, arguments: &[&str]) -> Option<String> {
    let output = git(directory).args(arguments).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn has_commit(root: &Path, commit: &str) -> bool {
    git_output(root, &["cat-file", "-e", &format!("{commit}^{{commit}}")]).is_some()
}

pub fn is_shallow(root: &Path) -> bool {
    git_output(root, &["rev-parse", "--is-shallow-repository"]).is_some_and(|answer| answer.trim() == "true")
}

pub fn files_of_commit(root: &Path, commit: &str, with_submodules: bool) -> Result<Files> {
    let listed: String = git_output(root, &["ls-tree", "-r", "-z", commit])
        .with_context(|| format!("git cannot list commit {commit} in {}", root.display()))?;
    let blobs: Arc<Mutex<Blobs>> = Arc::new(Mutex::new(Blobs::start(root).context("cannot run git")?));
    let mut files = Files::new();
    for (details, path) in listed.split('\0').filter_map(|entry| entry.split_once('\t')) {
        if path.split('/').any(|part| matches!(part, "" | "." | "..")) {
            bail!("commit {commit} holds the invalid path {path:?}");
        }
        match details.split(' ').collect::<Vec<&str>>()[..] {
            ["100644" | "100755", _, id] => drop(files.insert(path.into(), Content::Blob(blobs.clone(), id.into()))),
            ["160000", _, id] if with_submodules => {
                let inner: Files = files_of_commit(&root.join(path), id, true)?;
                files.extend(inner.into_iter().map(|(name, content)| (format!("{path}/{name}"), content)));
            }
            _ => {}
        }
    }
    Ok(files)
}

/// The key of `path` in the [`Files`] of `root`.
pub fn name_below(root: &Path, path: &Path) -> Option<String> {
    Some(path.strip_prefix(root).ok()?.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"))
}

/// An artifact has no symbolic links.
pub fn files_on_disk(root: &Path) -> Result<Files> {
    let mut files = Files::new();
    let mut walker = ignore::WalkBuilder::new(root);
    for entry in walker.standard_filters(false).filter_entry(|entry| entry.file_name() != ".git").build() {
        let entry = entry?;

        if entry.file_type().is_some_and(|kind| kind.is_file()) {
            files.extend(name_below(root, entry.path()).map(|name| (name, Content::Disk(entry.path().to_owned()))));
        }
    }
    Ok(files)
}

/// The commit in `main@sha1:<hex>`, or in `main/<hex>` as Flux wrote it before 2.0.
pub fn commit_of(revision: &str) -> Option<&str> {
    let hash: &str = revision.rsplit([':', '/']).next()?;
    (matches!(hash.len(), 40 | 64) && hash.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(hash)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_hash_is_a_commit() {
        let hash: String = "ab".repeat(20);
        for revision in [format!("refs/heads/a@sha1:{hash}"), format!("main/{hash}"), format!("sha1:{hash}")] {
            assert_eq!(commit_of(&revision), Some(hash.as_str()));
        }
        assert_eq!([commit_of("main@sha1:--all"), commit_of("1.2.3")], [None, None]);
    }
}
