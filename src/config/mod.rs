//! What a team decides: its config file, and the findings that it ignores.

mod annotation;
mod apply;
mod comment;
mod file;
mod patterns;
mod wave;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::civil::Date;
use semver::Version;

pub use patterns::Patterns;
pub use wave::Wave;

use crate::catalog::Rule;
use crate::catalog::managers::KnownManager;
use crate::finding::Severity;
use crate::inventory::Sensitive;
use crate::yaml::Span;

const FILE_NAMES: [&str; 2] = [".fluxaudit.yaml", ".fluxaudit.yml"];

/// The default is that of a run without a config file.
#[derive(Debug, Default)]
pub struct Config {
    /// Absolute. Paths in the file are relative to its directory.
    pub path: PathBuf,
    /// As reports show it.
    pub name: String,
    pub current: Option<Version>,
    pub target: Option<Version>,
    pub exclude: Patterns,
    pub managers: Vec<KnownManager>,
    /// Directories of the team's own rules.
    pub rules: Vec<PathBuf>,
    pub baseline: Option<PathBuf>,
    /// Values of `postBuild` variables that Git lacks.
    pub variables: BTreeMap<String, Sensitive>,
    /// The order in which a fleet moves.
    pub waves: Vec<Wave>,
    /// None turns a rule off.
    severities: BTreeMap<Rule, Option<Severity>>,
    ignores: Vec<Ignore>,
}

/// An item of `ignore`. It holds for the findings of its rule that meet every condition that it sets.
#[derive(Debug)]
struct Ignore {
    rule: Rule,
    paths: Option<Patterns>,
    cluster: Option<String>,
    kind: Option<String>,
    namespace: Option<String>,
    name: Option<String>,
    manager: Option<String>,
    /// The last day on which it holds.
    expires: Option<Date>,
    span: Span,
    line: u32,
}

/// The nearest config file at or above `start`: up to the Git root, or outside Git up to the working directory.
pub fn find(start: &Path, git_root: Option<&Path>, working_directory: &Path) -> Option<PathBuf> {
    let top = git_root.unwrap_or(if start.starts_with(working_directory) { working_directory } else { start });
    let directories = start.ancestors().take_while(|directory| directory.starts_with(top));
    let mut candidates = directories.flat_map(|directory| FILE_NAMES.map(|name| directory.join(name)));
    candidates.find(|path| path.symlink_metadata().is_ok())
}
