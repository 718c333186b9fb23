//! Finds and reads the files to audit.

mod content;
mod copies;
mod directory;
mod huge_pages;
mod relevance;
mod tracked;
mod tree;

use std::borrow::Cow;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::checkout;
use super::files::Content;
use crate::inventory::{Checkout, FileKind, Gap, Repository, STDIN, SourceFile};
use crate::yaml::{Encoding, Node};
use content::{cause, is_own_output, kind_of, read_limited, read_unless_binary};
use copies::Copies;
use directory::EntryKind;
use huge_pages::HugePages;
pub use tracked::{absent_paths, enclosing_project};
use tree::{Entry, Tree};

/// Room that stays unused costs no memory, whereas a list that grows is held twice while it moves.
const RESERVED_FILES: usize = 1 << 17;
/// From this many on, a scan takes huge pages.
const MANY_FILES: usize = 2048;

pub struct ScanOptions<'o> {
    /// What file names are relative to, if not the process's working directory.
    pub working_directory: Option<&'o Path>,
    /// Files for which this holds are read like the rest of the Git repository: for context, and not reported on.
    pub is_excluded: &'o (dyn Fn(&Path) -> bool + Sync),
    /// Outside Git, read the whole working directory for context.
    pub widen: bool,
    /// Parse every manifest, not only those that can matter.
    pub parse_all: bool,
}

#[derive(Default)]
struct Found {
    files: Vec<SourceFile>,
    links: Vec<(PathBuf, PathBuf)>,
    gaps: Vec<Gap>,
    huge_pages: Option<HugePages>,
}

struct Scanner<'o> {
    working_directory: PathBuf,
    options: &'o ScanOptions<'o>,
    found: Mutex<Found>,
    copies: Copies,
}

/// Reads `paths`, and the rest of their Git repositories as context. `-` is standard input.
pub fn scan(paths: &[PathBuf], options: &ScanOptions<'_>) -> Result<Repository> {
    let working_directory = fs::canonicalize(options.working_directory.unwrap_or(Path::new(".")))
        .context("cannot read the working directory")?;
    let scanner = Scanner::new(working_directory, options);
    let mut checkouts: Vec<Checkout> = Vec::new();
    let mut named: Vec<PathBuf> = Vec::new();
    for path in paths {
        if path == Path::new("-") {
            scanner.read_pipe(read_limited(io::stdin().lock(), 0));
        } else if path.starts_with("/dev/fd") || path.starts_with("/dev/stdin") {
            scanner.read_pipe(File::open(path).and_then(|pipe| read_limited(pipe, 0)));
        } else {
            let path = fs::canonicalize(path).with_context(|| format!("cannot read {}", path.display()))?;
            let widened = Some(scanner.working_directory.as_path())
                .filter(|directory| options.widen && path.starts_with(directory));
            let checkout = checkout::around(&path, widened);
            if path.is_dir() {
                scanner.walk(&path, &checkout, &[], true);
            } else {
                scanner.read(&path, Naming::Named);
            }
            if !checkouts.iter().any(|known| known.root == checkout.root) {
                checkouts.push(checkout);
            }
            named.push(path);
        }
    }
    for checkout in &checkouts {
        let has_context = checkout.is_git || (options.widen && checkout.root == scanner.working_directory);
        if has_context && !named.contains(&checkout.root) {
            scanner.walk(&checkout.root, checkout, &named, false);
        }
    }
    let repository: Repository = scanner.finish(checkouts);
    let has_input = repository.in_scope().any(|file| match file.kind {
        FileKind::Manifest if file.is_stdin() => !file.documents().is_empty(),
        FileKind::Manifest => !file.text.trim().is_empty(),
        FileKind::Text => file.mentions("flux"),
    });
    ensure!(has_input || !repository.gaps.is_empty(), "found no YAML or JSON to audit");
    Ok(repository)
}

/// As [`scan`] of a whole checkout, with these files in the place of those on disk. It fails on any that cannot be
/// read, since a build may need that.
pub fn scan_contents(
    checkout: &Checkout,
    files: &[Content],
    is_excluded: &(dyn Fn(&Path) -> bool + Sync),
) -> Result<Repository> {
    let options = ScanOptions { working_directory: None, is_excluded, widen: false, parse_all: false };
    let scanner = Scanner::new(checkout.root.clone(), &options);
    files.par_iter().filter_map(|it| it.path().zip(Some(it))).try_for_each(|(path, content)| {
        let bytes: Vec<u8> = content.read().with_context(|| format!("cannot read {}", scanner.name(path)))?;
        let Some(kind) = kind_of(&Entry::at(path), Naming::Walked) else { return Ok(()) };
        let bytes = read_unless_binary(&bytes[..], bytes.len() as u64, kind).transpose();
        scanner.add(bytes.and_then(|bytes| scanner.decode(path, bytes, kind, Naming::Walked)));
        anyhow::Ok(())
    })?;
    Ok(scanner.finish(vec![checkout.clone()]))
}

/// The regular files that a commit of the work tree would hold.
pub fn regular_files(checkout: &Checkout) -> Vec<PathBuf> {
    let (sender, receiver) = mpsc::channel::<PathBuf>();
    let visit = |entry: &Entry<'_>, kind: io::Result<EntryKind>| {
        if matches!(kind, Ok(EntryKind::File)) {
            _ = sender.send(entry.path.to_owned());
        }
    };
    Tree { skipped: &[], visit: &visit }.walk(&checkout.root, &checkout.root);
    receiver.try_iter().collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Naming {
    /// The user named the file itself.
    Named,
    /// It is in a directory that the user named.
    Walked,
    Context,
}

impl<'o> Scanner<'o> {
    fn new(working_directory: PathBuf, options: &'o ScanOptions<'o>) -> Self {
        let found = Mutex::new(Found { files: Vec::with_capacity(RESERVED_FILES), ..Found::default() });
        Self { working_directory, options, found, copies: Copies::default() }
    }

    fn finish(self, checkouts: Vec<Checkout>) -> Repository {
        let Found { mut files, links, gaps, huge_pages } = std::mem::take(&mut *self.found());
        let large = files.par_iter_mut().filter(|file| copies::is_large(&file.text) && self.is_parsed_at_once(file));
        copies::parse_once(large.collect(), |file| self.parse(file));
        drop(huge_pages);
        let mut repository = Repository::new(files);
        (repository.checkouts, repository.links, repository.gaps) = (checkouts, links, gaps);
        repository
    }

    fn found(&self) -> MutexGuard<'_, Found> {
        self.found.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn walk(&self, root: &Path, checkout: &Checkout, skipped: &[PathBuf], in_scope: bool) {
        let naming = if in_scope { Naming::Walked } else { Naming::Context };
        let visit = |entry: &Entry<'_>, kind: io::Result<EntryKind>| match kind {
            Ok(EntryKind::File) => self.add(self.read_regular(entry, naming)),
            Ok(EntryKind::Link) => self.link(entry.path, root, naming),
            Ok(_) => self.read(entry.path, naming),
            Err(error) if in_scope => self.gap(entry.path, cause(&error)),
            Err(_) => {}
        };
        Tree { skipped, visit: &visit }.walk(root, if checkout.is_git { &checkout.root } else { root });
    }

    /// A link within the tree is audited where it leads. One to a file outside is audited under its own name.
    fn link(&self, path: &Path, root: &Path, naming: Naming) {
        match fs::canonicalize(path) {
            Ok(target) if target.starts_with(root) || target.is_dir() => {
                self.found().links.push((path.to_owned(), target))
            }
            // A link that leads nowhere has no content to miss, and Flux reads no link.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            _ => self.read(path, naming),
        }
    }

    fn read(&self, path: &Path, naming: Naming) {
        let problem = match fs::metadata(path) {
            Ok(metadata) if metadata.is_file() => {
                let mut file: Option<SourceFile> = self.read_regular(&Entry::at(path), naming);
                file.iter_mut().for_each(|file| file.is_link = path.is_symlink());
                return self.add(file);
            }
            // Opening a pipe without a writer would wait for ever.
            Ok(_) => "it is not a regular file; pipe its content to `-` instead".to_owned(),
            Err(error) => cause(&error),
        };
        if naming != Naming::Context && kind_of(&Entry::at(path), naming) == Some(FileKind::Manifest) {
            self.gap(path, problem);
        }
    }

    fn read_regular(&self, entry: &Entry<'_>, naming: Naming) -> Option<SourceFile> {
        let kind: FileKind = kind_of(entry, naming)?;
        let bytes = entry.open().and_then(|file| read_unless_binary(&file, file.metadata()?.len(), kind));
        self.decode(entry.path, bytes.transpose()?, kind, naming)
    }

    fn read_pipe(&self, bytes: io::Result<Vec<u8>>) {
        self.add(self.decode(Path::new(STDIN), bytes, FileKind::Manifest, Naming::Named));
    }

    /// None if it is not to be audited, or has become a gap.
    fn decode(&self, path: &Path, bytes: io::Result<Vec<u8>>, kind: FileKind, naming: Naming) -> Option<SourceFile> {
        let in_scope = naming != Naming::Context && !(self.options.is_excluded)(path);
        let (text, encoding) = match &bytes {
            Ok(bytes) => Encoding::decode(bytes),
            Err(error) => {
                if in_scope {
                    self.gap(path, cause(error));
                }
                return None;
            }
        };
        // Nothing in it would be recognised, so it would pass.
        if in_scope
            && kind == FileKind::Manifest
            && matches!(text.as_bytes(), [1..=255, 0, 1..=255, 0, ..] | [0, 1..=255, 0, 1..=255, ..])
        {
            self.gap(path, "it has NUL bytes, as UTF-16 without a byte order mark does; save it as UTF-8".to_owned());
            return None;
        }
        if naming != Naming::Named && is_own_output(&text) {
            return None;
        }
        let mut file = SourceFile::new(path, &self.name(path), kind, self.copies.share(&text), encoding);
        file.in_scope = in_scope;
        file.is_named = naming == Naming::Named;
        if !copies::is_large(&text) && self.is_parsed_at_once(&file) {
            self.parse(&mut file);
        }
        Some(file)
    }

    fn is_parsed_at_once(&self, file: &SourceFile) -> bool {
        file.kind == FileKind::Manifest && (self.options.parse_all || file.is_named || relevance::concerns_flux(file))
    }

    fn parse(&self, file: &mut SourceFile) {
        file.parse_with(if self.options.parse_all { |_: &mut Node| () } else { relevance::trim_flux_crd });
    }

    fn add(&self, file: Option<SourceFile>) {
        let mut found = self.found();
        found.files.extend(file);
        if found.files.len() == MANY_FILES {
            found.huge_pages.get_or_insert_with(HugePages::allow);
        }
    }

    fn gap(&self, path: &Path, why: String) {
        if !(self.options.is_excluded)(path) {
            self.found().gaps.push(Gap::new(self.name(path), why));
        }
    }

    fn name<'p>(&self, path: &'p Path) -> Cow<'p, str> {
        let bytes = path.as_os_str().as_encoded_bytes();
        match bytes.strip_prefix(self.working_directory.as_os_str().as_encoded_bytes()) {
            Some([b'/', below @ ..]) => String::from_utf8_lossy(below),
            _ if path.is_relative() => path.to_string_lossy(),
            _ => relative_path(&self.working_directory, path).display().to_string().into(),
        }
    }
}

/// The way from one absolute path to another.
pub fn relative_path(from: &Path, to: &Path) -> PathBuf {
    let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
    let path: PathBuf = from.iter().skip(shared).map(|_| "..".as_ref()).chain(to.iter().skip(shared)).collect();
    if path.as_os_str().is_empty() { PathBuf::from(".") } else { path }
}
