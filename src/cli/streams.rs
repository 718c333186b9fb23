//! Standard output, standard error and `--output`.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;

/// Writes to the file, or without one to stdout.
pub fn write_output(path: Option<&Path>, text: &str) -> Result<()> {
    stream_output(path, |out| out.write_all(text.as_bytes()))
}

pub fn print(text: &(impl AsRef<[u8]> + ?Sized)) -> Result<()> {
    stream_output(None, |out| out.write_all(text.as_ref()))
}

/// As [`write_output`], piece by piece. A reader of stdout that has left is no error.
pub fn stream_output(path: Option<&Path>, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    if let Some(path) = path {
        let file = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| File::create(path));
        return file.and_then(|mut file| write(&mut file)).with_context(|| format!("cannot write {}", path.display()));
    }
    let mut stdout = io::stdout().lock();
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Sends our own log to stderr. The libraries' events may quote credentials, and are dropped.
pub fn start_log(is_verbose: bool) {
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), if is_verbose { Level::DEBUG } else { Level::INFO });
    let lines = fmt::layer().without_time().with_level(false).with_target(false).log_internal_errors(false);
    // A program that calls `run` may have a log of its own.
    _ = tracing_subscriber::registry().with(lines.with_writer(io::stderr)).with(own).try_init();
}

/// Colour is for a terminal, and not under `NO_COLOR`.
pub fn stdout_takes_colour() -> bool {
    anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
}
