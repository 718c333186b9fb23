//! Runs the kustomize program.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::repo::program;

const DEADLINE: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: u64 = 512 << 20;

pub struct Kustomize {
    program: PathBuf,
    subcommand: &'static str,
}

impl Kustomize {
    /// `kustomize` on PATH, else the one inside `kubectl`.
    pub fn find() -> Option<Self> {
        [("kustomize", "build"), ("kubectl", "kustomize")]
            .into_iter()
            .find_map(|(name, subcommand)| Some(Self { program: program::find(name)?, subcommand }))
    }

    pub(super) fn build(&self, scratch: &Path, directory: &Path) -> Result<String> {
        let errors = tempfile::NamedTempFile::new()?;
        let mut command = Command::new(&self.program);
        command
            .args([self.subcommand, "--load-restrictor", "LoadRestrictionsNone"])
            .arg(directory)
            .current_dir(scratch);
        // A build is too short for collecting its garbage to pay.
        command.env("GOGC", "off").env("GOMEMLIMIT", "256MiB");
        let started = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(errors.reopen()?).spawn();
        let mut process = started.with_context(|| format!("cannot run {}", self.program.display()))?;
        let Some(output) = program::output(&mut process, MAX_OUTPUT_BYTES, DEADLINE) else {
            bail!("kustomize did not finish in {} seconds", DEADLINE.as_secs());
        };
        let (status, output) = (process.wait()?, output?);
        ensure!((output.len() as u64) < MAX_OUTPUT_BYTES, "kustomize printed over {} MiB", MAX_OUTPUT_BYTES >> 20);
        if !status.success() {
            let printed: String = String::from_utf8_lossy(&fs::read(errors.path())?).into_owned();
            let cause: &str = printed.lines().find(|line| !line.starts_with('#')).unwrap_or_default();
            // It goes on to quote what it could not read, which may be a Secret.
            let quote =
                ["{", "map[", "`", "literal sources", "patch: "].iter().filter_map(|start| cause.find(start)).min();
            let cause: String = quote.map_or_else(|| cause.to_owned(), |start| format!("{}...", &cause[..start]));
            let root: String = scratch.canonicalize()?.display().to_string();
            bail!("kustomize failed: {}", cause.trim_start_matches("Error: ").replace(&root, "."));
        }
        Ok(output)
    }
}
