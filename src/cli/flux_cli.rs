//! Asks the Flux CLI on PATH for its version.

use std::process::{Command, Stdio};

use std::time::Duration;

use semver::Version;

use crate::catalog::parse_version;
use crate::repo::program;

const DEADLINE: Duration = Duration::from_secs(5);

/// None if there is no `flux`, if it is another project's, or if it was built from source.
pub fn version() -> Option<Version> {
    let mut child = Command::new(program::find("flux")?)
        .arg("--version")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    let answer = program::output(&mut child, 256, DEADLINE);
    _ = child.kill();
    _ = child.wait();
    parse_version(answer?.ok()?.strip_prefix("flux version ")?)
        .filter(|version| (version.major, version.minor) != (0, 0))
}
