//! The files that source-controller would put in a source's artifact.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::inventory::KUSTOMIZATION_FILES;
use crate::repo::files::{Content, Files};
use crate::yaml::Node;

const IGNORE_FILE: &str = ".sourceignore";
const ALWAYS_EXCLUDED: &str = ".git/ .gitignore .gitmodules .gitattributes";
const EXCLUDED_BY_DEFAULT: &str = "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip .github/ .circleci/ .travis.yml \
    .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml codeship-steps.yml \
    **/.goreleaser.yml **/.sops.yaml **/.flux.yaml";

pub struct Artifact {
    files: Arc<Files>,
    /// False if the files are only a part of the source, so that one that is missing proves nothing.
    pub is_whole: bool,
    /// What Git has and the checkout lacks: paths outside a sparse checkout, and empty submodules.
    pub absent: Arc<[String]>,
    /// One pattern each, with the directory that it holds for. The last match wins, even below an excluded directory.
    patterns: Vec<(String, Gitignore)>,
}

/// `path` as seen from `directory`, or None if it leaves the root. The root is empty.
pub fn resolve(directory: &str, path: &str) -> Option<String> {
    let mut parts: Vec<&str> = Vec::new();
    for part in directory.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

/// `path` from the root, where `..` stays at the root.
pub fn clamp(path: &str) -> String {
    path.split('/').fold(String::new(), |directory, part| resolve(&directory, part).unwrap_or_default())
}

/// What the paths below a directory start with.
pub fn prefix_of(directory: &str) -> String {
    if directory.is_empty() { String::new() } else { format!("{directory}/") }
}

impl Artifact {
    /// `included` holds the artifact of each entry of the source's `spec.include`.
    pub fn new(mut files: Arc<Files>, source: &Node, included: &[Arc<Artifact>]) -> Result<Self> {
        let sparse = source.at("spec.sparseCheckout").items().iter().filter_map(Node::as_str);
        let sparse: Vec<String> = sparse.map(|directory| prefix_of(&clamp(directory))).collect();
        if !sparse.is_empty() {
            Arc::make_mut(&mut files).retain(|path, _| sparse.iter().any(|prefix| path.starts_with(prefix)));
        }
        for (include, other) in source.at("spec.include").items().iter().zip(included) {
            let from: String = clamp(include.str_at("fromPath").unwrap_or_default());
            let to: String = clamp(include.str_at("toPath").or(include.str_at("repository.name")).unwrap_or_default());
            Arc::make_mut(&mut files).extend(other.moved(&from, &to));
        }
        let is_bucket: bool = source.str_at("kind") == Some("Bucket");
        let mut own: Vec<(String, String)> = Vec::new();
        for (path, content) in files.iter() {
            let prefix = path.strip_suffix(IGNORE_FILE).filter(|it| it.is_empty() || (it.ends_with('/') && !is_bucket));
            if let Some(prefix) = prefix {
                let text: Vec<u8> = content.read().with_context(|| format!("cannot read {path}"))?;
                own.push((prefix.to_owned(), String::from_utf8_lossy(&text).into_owned()));
            }
        }
        own.sort();
        own.push((String::new(), source.str_at("spec.ignore").unwrap_or_default().to_owned()));
        let lines = own.iter().flat_map(|(prefix, text)| text.lines().map(move |line| (prefix.as_str(), line)));
        let own: Vec<(&str, &str)> =
            lines.filter(|(_, line)| !line.starts_with('#') && !line.trim().is_empty()).collect();
        let built_in: &[&str] = match (is_bucket, own.is_empty()) {
            (true, _) => &[],
            (_, true) => &[ALWAYS_EXCLUDED, EXCLUDED_BY_DEFAULT],
            _ => &[ALWAYS_EXCLUDED],
        };
        let built_in = built_in.iter().flat_map(|list| list.split_whitespace()).map(|pattern| ("", pattern));
        let compile = |(prefix, line): (&str, &str)| {
            Some((prefix.to_owned(), GitignoreBuilder::new(".").add_line(None, line).ok()?.build().ok()?))
        };
        let is_copied: bool = source.str_at("spec.layerSelector.operation") == Some("copy");
        let patterns = built_in.chain(own).filter(|_| !is_copied).filter_map(compile).collect();
        Ok(Self { patterns, files, is_whole: included.iter().all(|other| other.is_whole), absent: Arc::default() })
    }

    pub fn unfiltered(files: Files, is_whole: bool) -> Self {
        Self { files: Arc::new(files), is_whole, absent: Arc::default(), patterns: Vec::new() }
    }

    /// The file at `from`, or those below it, with `to` in its place.
    pub fn moved<'s>(&'s self, from: &'s str, to: &'s str) -> impl Iterator<Item = (String, Content)> + 's {
        let paths = self.below(from).chain(self.has_file(from).then_some(from));
        paths.map(move |path| (clamp(&format!("{to}/{}", &path[from.len()..])), self.files[path].clone()))
    }

    /// Whether the source may have something at `path` that is not here.
    pub fn may_lack(&self, path: &str) -> bool {
        !self.is_whole || self.is_sparse_below(path)
    }

    pub fn is_sparse_below(&self, path: &str) -> bool {
        let is_within = |inner: &str, outer: &str| inner == outer || inner.starts_with(&prefix_of(outer));
        self.absent.iter().any(|absent| is_within(path, absent) || is_within(absent, path))
    }

    /// The path under which a file of the source may have been scanned.
    pub fn scanned_path(&self, path: &str) -> Option<&Path> {
        self.files.get(path)?.path()
    }

    fn is_excluded(&self, path: &str) -> bool {
        let applicable = self.patterns.iter().rev().filter_map(|(prefix, it)| Some((path.strip_prefix(prefix)?, it)));
        let mut matches = applicable.map(|(path, pattern)| pattern.matched_path_or_any_parents(path, false));
        matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
    }

    pub fn has_file(&self, path: &str) -> bool {
        self.files.contains_key(path) && !self.is_excluded(path)
    }

    pub fn has_directory(&self, path: &str) -> bool {
        path.is_empty() || self.below(path).next().is_some()
    }

    /// The files at any depth below a directory.
    pub fn below(&self, directory: &str) -> impl Iterator<Item = &str> + use<'_> {
        let prefix: String = prefix_of(directory);
        let paths = self.files.range(prefix.clone()..).map(|(path, _)| path.as_str());
        paths.take_while(move |path| path.starts_with(&prefix)).filter(|path| !self.is_excluded(path))
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        let content = self.files.get(path).with_context(|| format!("{path} is not in the source"))?;
        content.read().with_context(|| format!("cannot read {path}"))
    }

    /// The kustomization file of a directory.
    pub fn kustomization_in(&self, directory: &str) -> Option<String> {
        KUSTOMIZATION_FILES.into_iter().map(|name| prefix_of(directory) + name).find(|path| self.has_file(path))
    }
}
