//! The Git work tree around a path, read without running git.

use std::fs;
use std::path::Path;

use crate::inventory::Checkout;

/// Outside Git, the checkout is `fallback`, or else the directory at or around `path`.
pub fn around(path: &Path, fallback: Option<&Path>) -> Checkout {
    match path.ancestors().find(|directory| directory.join(".git").exists()) {
        Some(root) => Checkout { root: root.to_owned(), is_git: true, remotes: remotes(root) },
        None => {
            let directory = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
            Checkout { root: fallback.unwrap_or(directory).to_owned(), is_git: false, remotes: Vec::new() }
        }
    }
}

fn remotes(root: &Path) -> Vec<String> {
    let config = Some(root.join(".git/config"))
        .filter(|path| path.is_file())
        .and_then(|path| fs::read_to_string(path).ok())
        .unwrap_or_default();
    let sections = config.split('[').filter(|section| section.starts_with("remote "));
    let settings = sections.flat_map(str::lines).filter_map(|line| line.split_once('='));
    settings.filter(|(key, _)| key.trim() == "url").map(|(_, url)| url.trim().to_owned()).collect()
}
