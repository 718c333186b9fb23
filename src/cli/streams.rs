//! Standard output, standard error and `--output`.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};

/// Writes to the file, or without one to stdout.
pub fn write_output(path: Option<&Path>, text: &str) -> Result<()> {
    let Some(path) = path else { return print(text) };
    path.parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::write(path, text))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Writes to stdout. A reader that has left is no error.
pub fn print(text: &(impl AsRef<[u8]> + ?Sized)) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Writes a line to stderr, where a failure has nowhere left to be reported.
pub fn warn(line: &str) {
    _ = writeln!(io::stderr(), "{line}");
}

/// Colour is for a terminal, and not under `NO_COLOR`.
pub fn stdout_takes_colour() -> bool {
    anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
}
