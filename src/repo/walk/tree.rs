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

pub struct Tree<'t> {
    pub skipped: &'t [PathBuf],
    /// Gets everything but directories, and the directories that cannot be listed.
    pub visit: &'t (dyn Fn(PathBuf, io::Result<FileType>) + Sync),
}

/// The `.gitignore` files that hold in a directory, outermost first.
type Ignores = Arc<[Gitignore]>;

fn with_gitignore(outer: &Ignores, directory: &Path) -> Ignores {
    let file = Some(directory.join(".gitignore")).filter(|file| file.is_file());
    outer.iter().cloned().chain(file.map(|file| Gitignore::new(file).0)).collect()
}

fn is_ignored(ignores: &Ignores, path: &Path, is_directory: bool) -> bool {
    let mut verdicts = ignores.iter().rev().map(|ignore| ignore.matched(path, is_directory));
    verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
}

impl Tree<'_> {
    /// The `.gitignore` files from `top` down count too.
    pub fn walk(&self, root: &Path, top: &Path) {
        let above: Vec<&Path> = root.ancestors().skip(1).take_while(|directory| directory.starts_with(top)).collect();
        let ignores = above.into_iter().rfold(Ignores::default(), |outer, directory| with_gitignore(&outer, directory));
        rayon::scope(|scope| self.list(root.to_owned(), ignores, scope));
    }

    fn list<'s>(&'s self, directory: PathBuf, mut ignores: Ignores, scope: &Scope<'s>) {
        let entries: io::Result<Vec<(OsString, FileType)>> = fs::read_dir(&directory).and_then(|entries| {
            entries.map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?)))).collect()
        });
        let entries = match entries {
            Ok(entries) => entries,
            Err(error) => return (self.visit)(directory, Err(error)),
        };
        let has = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        if has(".git") {
            ignores = Ignores::default();
        }
        if has(".gitignore") {
            ignores = with_gitignore(&ignores, &directory);
        }
        for (name, kind) in entries.into_iter().filter(|(name, _)| name != ".git") {
            let path = directory.join(name);
            if is_ignored(&ignores, &path, kind.is_dir()) || self.skipped.contains(&path) {
                continue;
            }
            let ignores = kind.is_dir().then(|| ignores.clone());
            scope.spawn(move |scope| match ignores {
                Some(ignores) => self.list(path, ignores, scope),
                None => (self.visit)(path, Ok(kind)),
            });
        }
    }
}
