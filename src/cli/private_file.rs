//! Writes files that are for this user only: snapshots, backups and caches.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

/// The file appears whole or not at all, is on disk when this returns, and only its owner can read it.
pub fn write_private(path: &Path, bytes: &[u8]) -> Result<()> {
    // Renaming over a device or a link, such as /dev/stdout, would replace it.
    if path.symlink_metadata().is_ok_and(|existing| !existing.is_file()) {
        return Ok(std::fs::write(path, bytes)?);
    }
    let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut file = NamedTempFile::new_in(directory)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}

/// Our directory under an XDG `variable`, or else under `fallback` in the home directory.
pub fn user_directory(variable: &str, fallback: &str) -> Result<PathBuf> {
    let named = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let base = named.or_else(|| Some(std::env::home_dir().filter(|home| home.is_absolute())?.join(fallback)));
    Ok(base.with_context(|| format!("neither {variable} nor HOME is set"))?.join("fluxaudit"))
}
