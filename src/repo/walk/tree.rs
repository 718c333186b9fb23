//! Lists a directory tree on all cores, leaving out what Git ignores.
//!
//! Only `.gitignore` counts: a user's global or local excludes would make two machines disagree. It is opened only
//! where a listing shows one, which spares several system calls for each directory.

use std::ffi::OsString;
use std::fs::{self, FileType};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::Gitignore;
use rayon::Scope;

use super::tracked::Tracked;

pub struct Tree<'t> {
    pub skipped: &'t [PathBuf],
    /// Gets everything but directories, and the directories that cannot be listed.
    pub visit: &'t (dyn Fn(PathBuf, io::Result<FileType>) + Sync),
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
        let entries: io::Result<Vec<(OsString, FileType)>> = fs::read_dir(&directory).and_then(|entries| {
            entries.map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?)))).collect()
        });
        let mut entries = match entries {
            Ok(entries) => entries,
            Err(error) => return (self.visit)(directory, Err(error)),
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
        let (mut files, mut directories): (Vec<(PathBuf, FileType)>, Vec<PathBuf>) = Default::default();
        for (name, kind) in entries.into_iter().filter(|(name, _)| name != ".git") {
            let mut path = PathBuf::with_capacity(directory.as_os_str().len() + 1 + name.len());
            path.extend([directory.as_os_str(), &name]);
            if self.skipped.contains(&path) {
                continue;
            }
            if ignores.name(&path, kind.is_dir()) {
                self.visit_tracked(path, &ignores.tracked, scope);
            } else if kind.is_dir() {
                directories.push(path);
            } else {
                files.push((path, kind));
            }
        }
        // A thread takes up first what it spawned last.
        for path in directories.into_iter().rev() {
            let ignores: Ignores = ignores.clone();
            scope.spawn(move |scope| self.list(path, ignores, scope));
        }
        for (path, kind) in files.into_iter().rev() {
            scope.spawn(move |_| (self.visit)(path, Ok(kind)));
        }
    }

    fn visit_tracked<'s>(&'s self, ignored: PathBuf, tracked: &Tracked, scope: &Scope<'s>) {
        let files = match tracked.below(&ignored) {
            Ok(files) => files,
            Err(error) => return (self.visit)(ignored, Err(error)),
        };
        for path in files.iter().cloned() {
            match fs::symlink_metadata(&path).map(|metadata| metadata.file_type()) {
                // A submodule.
                Ok(kind) if kind.is_dir() => self.list(path.clone(), Ignores::new(&path), scope),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                kind => scope.spawn(move |_| (self.visit)(path, kind)),
            }
        }
    }
}
