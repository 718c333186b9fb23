//! Runs the kustomize program.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use regex::Regex;
use semver::Version;

use super::Fault;
use super::stage::Staged;
use crate::catalog::parse_version;
use crate::repo::program::{self, RunError};

const MAX_OUTPUT_BYTES: u64 = 128 << 20;
/// A program that hangs on this many builds would cost its whole time limit on each of the rest.
const MAX_OVERRUNS: usize = 3;
/// Each program, with the words that make it build and those that make it tell the version of kustomize.
const PROGRAMS: [(&str, &str, &[&str]); 2] =
    [("kustomize", "build", &["version"]), ("kubectl", "kustomize", &["version", "--client"])];

pub struct Kustomize {
    path: PathBuf,
    subcommand: &'static str,
    /// Such as `kustomize 5.8.1`.
    pub name: String,
    /// None for a build that does not tell it.
    pub version: Option<Version>,
    timeout: Duration,
    overruns: AtomicUsize,
}

impl Kustomize {
    /// `kustomize` on PATH, else the one inside `kubectl`. The error says why there is none.
    pub fn find(timeout: Duration) -> Result<Self, String> {
        static VERSION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"v\d+\.\d+\.\d+").expect("a valid pattern"));
        let found = PROGRAMS.into_iter().find_map(|row| Some((program::find(row.0)?, row)));
        let (path, (name, subcommand, asking)) = found.ok_or("rendering needs kustomize or kubectl on PATH")?;
        let told = program::run(Command::new(&path).args(asking), 1 << 20, timeout);
        let told = told.map_err(|error| format!("{name} {error}"))?;
        // kubectl tells its own version first.
        let version: Option<Version> = VERSION.find_iter(&told.output).last().and_then(|it| parse_version(it.as_str()));
        let number: String = version.as_ref().map_or_else(|| "of unknown version".to_owned(), Version::to_string);
        let name: String = format!("kustomize {number}{}", if name == "kubectl" { " in kubectl" } else { "" });
        Ok(Self { path, subcommand, name, version, timeout, overruns: AtomicUsize::new(0) })
    }

    /// Builds in a scratch directory that holds the staged files and no others.
    pub fn build(&self, staged: &Staged) -> Result<String, Fault> {
        if self.overruns.load(Ordering::Relaxed) >= MAX_OVERRUNS {
            return Err(Fault::unavailable(format!(
                "kustomize passed its limits {MAX_OVERRUNS} times, and was given up"
            )));
        }
        let unwritable =
            |error: io::Error| Fault::unavailable(format!("a scratch directory cannot be written: {error}"));
        let scratch = tempfile::Builder::new().prefix("fluxaudit-").tempdir().map_err(unwritable)?;
        let root: PathBuf = scratch.path().canonicalize().map_err(unwritable)?;
        write(staged, &root).map_err(unwritable)?;

        let mut command = Command::new(&self.path);
        command.args([self.subcommand, "--load-restrictor", "LoadRestrictionsNone"]);
        command.arg(Path::new(".").join(&staged.directory)).current_dir(&root);
        // A build is too short for collecting its garbage to pay, and the other cores run other builds.
        command.env("GOGC", "off").env("GOMEMLIMIT", "192MiB").env("GOMAXPROCS", "1");
        let printed = program::run(&mut command, MAX_OUTPUT_BYTES, self.timeout).map_err(|error| {
            self.overruns.fetch_add(1, Ordering::Relaxed);
            let cure: &str = if matches!(error, RunError::TooSlow(_)) { "; --build-timeout allows more" } else { "" };
            Fault::unavailable(format!("kustomize {error}{cure}"))
        })?;
        if printed.status.success() {
            return Ok(printed.output);
        }
        let errors: String = printed.errors.replace(&format!("{}/", root.display()), "");
        match errors.lines().find(|line| !line.starts_with('#')).filter(|_| printed.status.code() == Some(1)) {
            Some(line) => Err(Fault::broken(innermost_cause(&line.replace(&root.display().to_string(), ".")))),
            None => Err(Fault::unavailable(format!("kustomize crashed with {}", printed.status))),
        }
    }
}

fn write(staged: &Staged, root: &Path) -> io::Result<()> {
    staged.files.iter().try_for_each(|(path, file)| {
        let target: PathBuf = root.join(path);
        target.parent().map(fs::create_dir_all).transpose()?;
        fs::write(target, file.bytes())
    })
}

/// kustomize wraps a cause in one clause for each directory on the way, and goes on to quote what it could not read,
/// which may be a Secret.
fn innermost_cause(line: &str) -> String {
    static WRAPPING: LazyLock<Regex> = LazyLock::new(|| {
        let clauses = "[Ee]rror: |accumulating (?:resources|components): |accumulation err='|loading KV pairs: ";
        Regex::new(&format!(r#"^(?:.*recursed \w+ \w+ path '[^']*': )?(?:.*: is a directory': )?(?:{clauses})*"#))
            .expect("a valid pattern")
    });
    const ENDS: [&str; 9] =
        ["{", "map[", "`", "literal source", "patch: ", "env source", "': must build at", "': got file", "[patch"];
    let cause = WRAPPING.replace(line, "");
    let end: usize = ENDS.iter().filter_map(|end| cause.find(end)).min().unwrap_or(cause.len());
    match cause[..cause.floor_char_boundary(end.min(400))].trim_end_matches([' ', ':']) {
        "" => "kustomize refuses it".to_owned(),
        cause => format!("kustomize failed: {cause}"),
    }
}
