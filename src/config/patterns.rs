//! Sets of paths, written as in `.gitignore`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

#[derive(Debug, Default)]
pub struct Patterns {
    root: PathBuf,
    matcher: Option<Gitignore>,
}

impl Patterns {
    /// `root` is the absolute directory to which the patterns are relative.
    pub fn new<T: AsRef<str>>(root: &Path, patterns: &[T]) -> Result<Self> {
        let mut builder = GitignoreBuilder::new("");
        builder.allow_unclosed_class(false);
        for pattern in patterns.iter().map(T::as_ref) {
            // Git would let `./apps` match nothing.
            builder
                .add_line(None, pattern.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(pattern))?;
        }
        let matcher = if patterns.is_empty() { None } else { Some(builder.build()?) };
        Ok(Self { root: root.to_owned(), matcher })
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.matcher.as_ref().is_some_and(|matcher| {
            let relative = path.strip_prefix(&self.root).ok().filter(|relative| relative.is_relative());
            relative.is_some_and(|relative| matcher.matched_path_or_any_parents(relative, false).is_ignore())
        })
    }
}
