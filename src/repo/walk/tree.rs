//! Lists a directory tree on all cores, leaving out what Git ignores.
//!
//! Only `.gitignore` counts: a user's global or local excludes would make two machines disagree. It is opened only
//! where a listing shows one, which spares several system calls for each directory.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::Gitignore;
use rayon::Scope;
use rayon::prelude::*;

use super::directory::{Directory, EntryKind};
use super::tracked::Tracked;

/// Fewer files than twice this are not worth sharing with another thread.
const FILES_AT_ONCE: usize = 4;

pub struct Tree<'t> {
    pub skipped: &'t [PathBuf],
    /// Gets everything but directories, and the directories that cannot be listed.
    pub visit: &'t (dyn Fn(&Entry<'_>, io::Result<EntryKind>) + Sync),
}

pub struct Entry<'e> {
    pub path: &'e Path,
    /// Its directory and its name, if a listing showed it.
    listed: Option<(&'e Directory, &'e OsStr)>,
}

impl<'e> Entry<'e> {
    pub fn at(path: &'e Path) -> Self {
        Self { path, listed: None }
    }

    pub fn name(&self) -> Option<&'e OsStr> {
        self.listed.map(|(_, name)| name).or_else(|| self.path.file_name())
    }

    pub fn open(&self) -> io::Result<File> {
        self.listed.map_or_else(|| File::open(self.path), |(directory, name)| directory.open(name))
    }
}

/// What decides whether Git ignores a path in one directory.
#[derive(Clone)]
struct Ignores {
    /// Outermost first.
    files: Arc<[Gitignore]>,
    tracked: Arc<Tracked>,
}

impl Ignores {
    fn new(work_tree: &Path) -> Self {
        Self { files: Arc::default(), tracked: Arc::new(Tracked::new(work_tree)) }
    }

    fn with_gitignore(self, directory: &Path) -> Self {
        let file = Some(directory.join(".gitignore")).filter(|file| file.is_file());
        Self { files: self.files.iter().cloned().chain(file.map(|file| Gitignore::new(file).0)).collect(), ..self }
    }

    fn name(&self, path: &Path, is_directory: bool) -> bool {
        let mut verdicts = self.files.iter().rev().map(|ignore| ignore.matched(path, is_directory));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

impl Tree<'_> {
    /// The `.gitignore` files from `top` down count too.
    pub fn walk(&self, root: &Path, top: &Path) {
        let above: Vec<&Path> = root.ancestors().skip(1).take_while(|directory| directory.starts_with(top)).collect();
        let ignores = above.into_iter().rfold(Ignores::new(top), Ignores::with_gitignore);
        rayon::scope(|scope| self.list(root.to_owned(), ignores, scope));
    }

    fn list<'s>(&'s self, directory: PathBuf, mut ignores: Ignores, scope: &Scope<'s>) {
        let (handle, mut entries) = match Directory::list(&directory) {
            Ok(listed) => listed,
            Err(error) => return (self.visit)(&Entry::at(&directory), Err(error)),
        };
        let has = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        if has(".git") {
            ignores = Ignores::new(&directory);
        }
        if has(".gitignore") {
            ignores = ignores.with_gitignore(&directory);
        }
        // What is read in the order of its paths lies in memory as the rules will go through it.
        entries.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        let (mut files, mut directories): (Vec<(PathBuf, &OsStr, EntryKind)>, Vec<PathBuf>) = Default::default();
        for (name, kind) in entries.iter().filter(|(name, _)| name != ".git") {
            let mut path = PathBuf::with_capacity(directory.as_os_str().len() + 1 + name.len());
            path.extend([directory.as_os_str(), name]);
            if self.skipped.contains(&path) {
                continue;
            }
            if ignores.name(&path, *kind == EntryKind::Directory) {
                self.visit_tracked(path, &ignores.tracked, scope);
            } else if *kind == EntryKind::Directory {
                directories.push(path);
            } else {
                files.push((path, name, *kind));
            }
        }
        // A thread takes up first what it spawned last.
        for path in directories.into_iter().rev() {
            let ignores: Ignores = ignores.clone();
            scope.spawn(move |scope| self.list(path, ignores, scope));
        }
        files.par_iter().with_min_len(FILES_AT_ONCE).for_each(|(path, name, kind)| {
            (self.visit)(&Entry { path, listed: Some((&handle, name)) }, Ok(*kind));
        });
    }

    fn visit_tracked<'s>(&'s self, ignored: PathBuf, tracked: &Tracked, scope: &Scope<'s>) {
        let files = match tracked.below(&ignored) {
            Ok(files) => files,
            Err(error) => return (self.visit)(&Entry::at(&ignored), Err(error)),
        };
        for path in files {
            match EntryKind::of(path) {
                // A submodule.
                Ok(EntryKind::Directory) => self.list(path.clone(), Ignores::new(path), scope),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                kind => {
                    let path: PathBuf = path.clone();
                    scope.spawn(move |_| (self.visit)(&Entry::at(&path), kind));
                }
            }
        }
    }
}
