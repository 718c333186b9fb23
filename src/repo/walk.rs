//! Finds and reads the files to audit.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use anyhow::{Context, Result, bail};
use ignore::{WalkBuilder, WalkState};

use super::checkout;
use crate::inventory::{Checkout, FileKind, Gap, Repository, STDIN, SourceFile};
use crate::yaml::Encoding;

pub const MAX_FILE_BYTES: u64 = 128 << 20;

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

enum Found {
    File(Box<SourceFile>),
    Link(PathBuf, PathBuf),
    Gap(Gap),
}

struct Scanner<'o> {
    working_directory: PathBuf,
    options: &'o ScanOptions<'o>,
    found: mpsc::Sender<Found>,
}

/// Reads `paths`, and the rest of their Git repositories as context. `-` is standard input.
pub fn scan(paths: &[PathBuf], options: &ScanOptions<'_>) -> Result<Repository> {
    let working_directory = fs::canonicalize(options.working_directory.unwrap_or(Path::new(".")))
        .context("cannot read the working directory")?;
    let (sender, receiver) = mpsc::channel::<Found>();
    let scanner = Scanner { working_directory, options, found: sender };
    let mut checkouts: Vec<Checkout> = Vec::new();
    let mut named: Vec<PathBuf> = Vec::new();
    for path in paths {
        if path == Path::new("-") {
            scanner.add(Path::new(STDIN), read_limited(io::stdin().lock(), 0), FileKind::Manifest, Naming::Named);
        } else if path.starts_with("/dev/fd") || path.starts_with("/dev/stdin") {
            scanner.add(
                Path::new(STDIN),
                File::open(path).and_then(|pipe| read_limited(pipe, 0)),
                FileKind::Manifest,
                Naming::Named,
            );
        } else {
            let path = fs::canonicalize(path).with_context(|| format!("cannot read {}", path.display()))?;
            let widened = Some(scanner.working_directory.as_path())
                .filter(|directory| options.widen && path.starts_with(directory));
            let checkout = checkout::around(&path, widened);
            if path.is_dir() {
                scanner.walk(&path, checkout.is_git, &[], true);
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
            scanner.walk(&checkout.root, checkout.is_git, &named, false);
        }
    }
    drop(scanner);
    assemble(receiver.into_iter(), checkouts)
}

impl SourceFile {
    /// Reads one of our own inputs, such as the config, under the same limit and in the same encodings as a manifest.
    pub fn read(path: &Path) -> Result<Self> {
        let working_directory = fs::canonicalize(".").context("cannot read the working directory")?;
        let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let absolute =
            fs::canonicalize(directory).unwrap_or(directory.into()).join(path.file_name().unwrap_or_default());
        let name = relative_path(&working_directory, &absolute).display().to_string();
        let bytes = fs::metadata(path).and_then(|metadata| match metadata.is_file() || path.starts_with("/dev/fd") {
            true => read_limited(File::open(path)?, metadata.len()),
            false => Err(io::Error::other("it is not a regular file")),
        });
        let (text, encoding) = Encoding::decode(bytes.with_context(|| format!("cannot read {name}"))?);
        Ok(Self::new(absolute, &name, FileKind::Manifest, text, encoding))
    }
}

fn assemble(found: impl Iterator<Item = Found>, checkouts: Vec<Checkout>) -> Result<Repository> {
    let (mut files, mut links, mut gaps) = (Vec::new(), Vec::new(), Vec::new());
    for found in found {
        match found {
            Found::File(file) => files.push(*file),
            Found::Link(link, target) => links.push((link, target)),
            Found::Gap(gap) => gaps.push(gap),
        }
    }
    let mut repository = Repository::new(files);
    let has_input = repository.in_scope().any(|file| match file.kind {
        FileKind::Manifest => !file.text.trim().is_empty() && !(file.is_stdin() && file.documents().is_empty()),
        FileKind::Text => file.mentions("flux"),
    });
    if !has_input && gaps.is_empty() {
        bail!("found no YAML or JSON to audit");
    }
    (repository.checkouts, repository.links, repository.gaps) = (checkouts, links, gaps);
    Ok(repository)
}

#[derive(Clone, Copy, PartialEq)]
enum Naming {
    /// The user named the file itself.
    Named,
    /// It is in a directory that the user named.
    Walked,
    Context,
}

impl Scanner<'_> {
    fn walk(&self, root: &Path, is_git: bool, skipped: &[PathBuf], in_scope: bool) {
        let naming = if in_scope { Naming::Walked } else { Naming::Context };
        let mut walker = WalkBuilder::new(root);
        // Only `.gitignore`: a user's global or local excludes would make two machines disagree.
        walker.standard_filters(false).git_ignore(true).require_git(is_git).parents(is_git);
        walker.threads(rayon::current_num_threads()).build_parallel().run(|| {
            Box::new(move |entry| {
                match entry {
                    Ok(entry) if entry.file_name() == ".git" || skipped.iter().any(|path| path == entry.path()) => {
                        return WalkState::Skip;
                    }
                    Ok(entry) => match entry.file_type() {
                        Some(kind) if kind.is_dir() => {}
                        Some(kind) if kind.is_symlink() => self.link(entry.path(), root, naming),
                        Some(kind) if kind.is_file() => self.read_regular(entry.path(), naming),
                        _ => self.read(entry.path(), naming),
                    },
                    Err(ignore::Error::WithPath { path, err }) if in_scope => {
                        self.gap(&path, err.io_error().map_or_else(|| err.to_string(), cause))
                    }
                    Err(error) if in_scope => self.gap(root, error.to_string()),
                    Err(_) => {}
                }
                WalkState::Continue
            })
        });
    }

    /// A link within the tree is audited where it leads. One to a file outside is audited under its own name.
    fn link(&self, path: &Path, root: &Path, naming: Naming) {
        match fs::canonicalize(path) {
            Ok(target) if target.starts_with(root) || target.is_dir() => {
                _ = self.found.send(Found::Link(path.to_owned(), target))
            }
            _ => self.read(path, naming),
        }
    }

    fn read(&self, path: &Path, naming: Naming) {
        let problem = match fs::metadata(path) {
            Ok(metadata) if metadata.is_file() => return self.read_regular(path, naming),
            // Opening a pipe without a writer would wait for ever.
            Ok(_) => "it is not a regular file; pipe its content to `-` instead".to_owned(),
            Err(error) => cause(&error),
        };
        if naming != Naming::Context && kind_of(path, naming) == Some(FileKind::Manifest) {
            self.gap(path, problem);
        }
    }

    fn read_regular(&self, path: &Path, naming: Naming) {
        let Some(kind) = kind_of(path, naming) else { return };
        let bytes = File::open(path).and_then(|mut file| {
            let size = file.metadata()?.len();
            let mut head: Vec<u8> = Vec::new();
            if kind == FileKind::Text {
                file.by_ref().take(1024).read_to_end(&mut head)?;
                if is_binary(&head) {
                    return Ok(None);
                }
            }
            read_limited(head.chain(file), size).map(Some)
        });
        if let Some(bytes) = bytes.transpose() {
            self.add(path, bytes, kind, naming);
        }
    }

    fn add(&self, path: &Path, bytes: io::Result<Vec<u8>>, kind: FileKind, naming: Naming) {
        let in_scope = naming != Naming::Context && !(self.options.is_excluded)(path);
        let (text, encoding) = match bytes {
            Ok(bytes) => Encoding::decode(bytes),
            Err(error) if in_scope => return self.gap(path, cause(&error)),
            Err(_) => return,
        };
        if naming != Naming::Named && is_own_output(&text) {
            return;
        }
        let mut file = SourceFile::new(path.to_owned(), &self.name(path), kind, text, encoding);
        file.in_scope = in_scope;
        file.is_named = naming == Naming::Named;
        if kind == FileKind::Manifest && (self.options.parse_all || file.is_named || file.concerns_flux()) {
            file.documents();
        }
        _ = self.found.send(Found::File(Box::new(file)));
    }

    fn gap(&self, path: &Path, why: String) {
        if !(self.options.is_excluded)(path) {
            _ = self.found.send(Found::Gap(Gap::new(self.name(path), why)));
        }
    }

    fn name(&self, path: &Path) -> String {
        let bytes = path.as_os_str().as_encoded_bytes();
        match bytes.strip_prefix(self.working_directory.as_os_str().as_encoded_bytes()) {
            Some([b'/', below @ ..]) => String::from_utf8_lossy(below).into_owned(),
            _ if path.is_relative() => path.display().to_string(),
            _ => relative_path(&self.working_directory, path).display().to_string(),
        }
    }
}

/// The way from one absolute path to another.
pub fn relative_path(from: &Path, to: &Path) -> PathBuf {
    let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
    let path: PathBuf = from.iter().skip(shared).map(|_| "..".as_ref()).chain(to.iter().skip(shared)).collect();
    if path.as_os_str().is_empty() { PathBuf::from(".") } else { path }
}

fn cause(error: &io::Error) -> String {
    if error.kind() == io::ErrorKind::FileTooLarge { error.to_string() } else { format!("it cannot be read: {error}") }
}

fn read_limited(reader: impl Read, size: u64) -> io::Result<Vec<u8>> {
    let too_large = || {
        io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20),
        )
    };
    if size > MAX_FILE_BYTES {
        return Err(too_large());
    }
    let mut bytes: Vec<u8> = Vec::with_capacity(size as usize + 1);
    reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES { Err(too_large()) } else { Ok(bytes) }
}

/// A report or baseline that an earlier run left in the tree quotes old APIs, but uses none.
fn is_own_output(text: &str) -> bool {
    const SIGNS: [&str; 4] = [
        r#""tool": "fluxaudit"#,
        r#""fluxauditBaseline""#,
        r#""check_name": "fluxaudit/"#,
        r#"<testsuites name="fluxaudit""#,
    ];
    let head = &text[..text.floor_char_boundary(100)];
    head.starts_with(['{', '[', '<']) && SIGNS.iter().any(|sign| head.contains(sign))
}

fn is_binary(head: &[u8]) -> bool {
    head.contains(&0) && !matches!(head, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
}

/// None for files in which an API version is never a use of it.
fn kind_of(path: &Path, naming: Naming) -> Option<FileKind> {
    const TEMPLATES: [&str; 7] = ["tpl", "tmpl", "gotmpl", "j2", "jinja", "template", "tftpl"];
    const SKIPPED: [&str; 9] = ["fluxaudit-new", "sarif", "svg", "lock", "sum", "log", "tfstate", "snap", "drawio"];
    const TEXT: [&str; 12] = ["sh", "bash", "tf", "hcl", "md", "toml", "jsonnet", "libsonnet", "cue", "py", "go", "mk"];
    let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
    let mut extensions = name.split('.').skip(1).collect::<Vec<&str>>().into_iter().rev();
    let last = extensions.next().unwrap_or_default();
    let is_data = |extension: &str| matches!(extension, "yaml" | "yml" | "json");
    if is_data(last) || name == "kustomization" || (TEMPLATES.contains(&last) && extensions.next().is_none_or(is_data))
    {
        return Some(FileKind::Manifest);
    }
    match naming {
        Naming::Named
            if !TEXT.contains(&last) && !matches!(name.as_str(), "makefile" | "dockerfile" | ".tool-versions") =>
        {
            Some(FileKind::Manifest)
        }
        _ => (!SKIPPED.contains(&last)).then_some(FileKind::Text),
    }
}
