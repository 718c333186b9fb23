//! The scanned files.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf, is_separator};

use hashbrown::HashTable;
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use super::file::{FileId, SourceFile};
use super::gap::Gap;

/// A Git work tree, or a named directory that is in none.
#[derive(Clone, Debug)]
pub struct Checkout {
    pub root: PathBuf,
    pub is_git: bool,
    pub remotes: Vec<String>,
    /// None where no branch is checked out.
    pub branch: Option<String>,
}

#[derive(Debug, Default)]
pub struct Repository {
    /// Sorted by path, so a directory's files are adjacent.
    files: Vec<SourceFile>,
    by_path: HashTable<FileId>,
    pub checkouts: Vec<Checkout>,
    /// Symbolic links, with what they resolve to.
    pub links: Vec<(PathBuf, PathBuf)>,
    pub gaps: Vec<Gap>,
}

const NEARBY: usize = 32;

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

/// Of its bytes, since hashing a `Path` component by component is slow.
pub fn hash_path(path: &Path) -> u64 {
    FxBuildHasher.hash_one(bytes(path))
}

/// The first of some sorted files, as far as their paths start with `prefix`.
fn starting_with<'f>(files: &'f [SourceFile], prefix: &[u8]) -> &'f [SourceFile] {
    let is_inside = |file: &SourceFile| bytes(&file.path).starts_with(prefix);
    // Most directories are small, so the end is looked for nearby first.
    let near = files.get(..NEARBY).filter(|near| !near.last().is_some_and(is_inside)).unwrap_or(files);
    &files[..near.partition_point(is_inside)]
}

/// A directory, and every file in it and below it.
pub struct Subtree<'r> {
    pub directory: PathBuf,
    pub files: &'r [SourceFile],
}

impl<'r> Subtree<'r> {
    /// The directories directly in it that hold a file.
    pub fn children(&self) -> Vec<Subtree<'r>> {
        let length: usize = bytes(&self.directory.join("")).len();
        let mut children: Vec<Subtree<'r>> = Vec::new();
        let mut rest: &'r [SourceFile] = self.files;
        while let Some(file) = rest.first() {
            let path: &[u8] = bytes(&file.path);
            let Some(name) = path[length..].iter().position(|byte| is_separator(char::from(*byte))) else {
                rest = &rest[1..];
                continue;
            };
            let files: &'r [SourceFile] = starting_with(rest, &path[..=length + name]);
            let directory = file.path.ancestors().find(|it| bytes(it).len() == length + name);
            children.extend(directory.map(|directory| Subtree { directory: directory.to_owned(), files }));
            rest = &rest[files.len()..];
        }
        children
    }
}

impl Repository {
    pub fn new(mut files: Vec<SourceFile>) -> Self {
        files.par_sort_unstable_by(|a, b| bytes(&a.path).cmp(bytes(&b.path)).then(b.in_scope.cmp(&a.in_scope)));
        files.dedup_by(|later, first| bytes(&later.path) == bytes(&first.path));
        let numbered = files.par_iter_mut().enumerate().map(|(index, file)| {
            file.id = FileId(index as u32);
            hash_path(&file.path)
        });
        let hashes: Vec<u64> = numbered.collect();
        let mut by_path: HashTable<FileId> = HashTable::with_capacity(files.len());
        for (index, hash) in hashes.iter().enumerate() {
            by_path.insert_unique(*hash, FileId(index as u32), |id| hashes[id.0 as usize]);
        }
        Self { files, by_path, ..Self::default() }
    }

    pub fn files(&self) -> &[SourceFile] {
        &self.files
    }

    /// The files that the user named, which are the ones to report on.
    pub fn in_scope(&self) -> impl Iterator<Item = &SourceFile> {
        self.files.iter().filter(|file| file.in_scope)
    }

    pub fn file(&self, id: FileId) -> &SourceFile {
        &self.files[id.0 as usize]
    }

    pub fn find(&self, path: &Path) -> Option<&SourceFile> {
        self.by_path.find(hash_path(path), |id| bytes(&self.file(*id).path) == bytes(path)).map(|id| self.file(*id))
    }

    /// Every file in a directory and below it.
    pub fn below(&self, directory: &Path) -> &[SourceFile] {
        let prefix: PathBuf = directory.join("");
        let first: usize = self.files.partition_point(|file| bytes(&file.path) < bytes(&prefix));
        starting_with(&self.files[first..], bytes(&prefix))
    }

    pub fn subtree(&self, directory: PathBuf) -> Subtree<'_> {
        Subtree { files: self.below(&directory), directory }
    }

    /// The Chart.yaml of each chart that holds the file, innermost first.
    pub fn charts_around(&self, file: &SourceFile) -> impl Iterator<Item = &SourceFile> {
        file.path.ancestors().skip(1).filter_map(|directory| self.find(&directory.join("Chart.yaml")))
    }

    /// The innermost checkout that holds `path`.
    pub fn checkout_of(&self, path: &Path) -> Option<&Checkout> {
        let holders = self.checkouts.iter().filter(|checkout| path.starts_with(&checkout.root));
        holders.max_by_key(|checkout| checkout.root.as_os_str().len())
    }

    /// `relative` as seen from `directory`, with `..` and links resolved.
    pub fn resolve(&self, directory: &Path, relative: &str) -> PathBuf {
        let mut path = PathBuf::with_capacity(directory.as_os_str().len() + 1 + relative.len());
        path.push(directory);
        for part in relative.split(is_separator) {
            match part {
                "" | "." => {}
                ".." => _ = path.pop(),
                name => path.push(name),
            }
            if let Some((_, target)) = self.links.iter().find(|(link, _)| bytes(link) == bytes(&path)) {
                path = target.clone();
            }
        }
        path
    }
}

/// The credentials, if any, and the rest of what follows a URL's scheme.
pub fn split_user(address: &str) -> (Option<&str>, &str) {
    let authority = address.split('/').next().unwrap_or_default();
    authority.rfind('@').map_or((None, address), |at| (Some(&address[..at]), &address[at + 1..]))
}

/// `host/owner/name` in lower case, whichever way the URL is written. None for a local path.
pub fn normalise_remote(url: &str) -> Option<String> {
    let url: gix_url::Url = gix_url::parse(url).ok().filter(|url| url.scheme != gix_url::Scheme::File)?;
    let path: String = url.path.to_string();
    Some(format!("{}/{}", url.host()?, path.trim_matches('/').trim_end_matches(".git")).to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_repository_has_one_normal_form() {
        for url in [
            "git@example.com:Team/fleet.git",
            "ssh://git@example.com:22/team/fleet",
            "https://u:p@example.com/team/fleet/",
            "https://u:p@ss@example.com/team/fleet",
        ] {
            assert_eq!(normalise_remote(url).as_deref(), Some("example.com/team/fleet"), "{url}");
        }
        assert_eq!(normalise_remote("/srv/git/fleet"), None);
    }
}
