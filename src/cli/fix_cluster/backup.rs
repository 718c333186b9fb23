//! Saves the objects that `fix --cluster` is about to rewrite.

use std::borrow::Cow;
use std::fs::DirBuilder;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::cli::private_file::{user_directory, write_private};
use crate::inventory::Packed;

/// Writes a `List` to a new file, since a second run cannot see what the first destroyed. None if it is empty.
pub fn save<'p>(
    objects: impl Iterator<Item = &'p Packed>,
    context: &str,
    directory: Option<&Path>,
) -> Result<Option<PathBuf>> {
    let items: Vec<Cow<'_, str>> = objects.map(Packed::json).collect();
    if items.is_empty() {
        return Ok(None);
    }
    let directory = match directory {
        Some(directory) => directory.to_owned(),
        None => {
            user_directory("XDG_STATE_HOME", ".local/state").context("name a directory with --backup")?.join("backups")
        }
    };
    let name = context.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.6fZ");
    let path = directory.join(format!("{name:.100}-{time}.json"));

    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let list = format!("{{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[\n{}\n]}}\n", items.join(",\n"));
    let written = builder
        .recursive(true)
        .create(&directory)
        .map_err(Into::into)
        .and_then(|()| write_private(&path, list.as_bytes()));
    written.with_context(|| format!("cannot write the backup {}", path.display()))?;
    Ok(Some(path))
}
