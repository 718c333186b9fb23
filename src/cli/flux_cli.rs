//! Asks the Flux CLI on PATH for its version.

use std::process::Command;
use std::time::Duration;

use semver::Version;

use crate::catalog::parse_version;
use crate::repo::program;

const DEADLINE: Duration = Duration::from_secs(5);

/// None if there is no `flux`, if it is another project's, or if it was built from source.
pub fn version() -> Option<Version> {
    let printed = program::run(Command::new(program::find("flux")?).arg("--version"), 256, DEADLINE).ok()?;
    parse_version(printed.output.strip_prefix("flux version ")?)
        .filter(|version| (version.major, version.minor) != (0, 0))
}
