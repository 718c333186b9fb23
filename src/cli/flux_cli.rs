//! Asks the Flux CLI on PATH for its version.

use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use semver::Version;

use crate::catalog::parse_version;

const DEADLINE: Duration = Duration::from_secs(5);

/// None if there is no `flux`, if it is another project's, or if it was built from source.
pub fn version() -> Option<Version> {
    let mut child = Command::new("flux")
        .arg("--version")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    let stdout = child.stdout.take()?;
    let (sender, receiver) = mpsc::channel::<String>();
    std::thread::spawn(move || {
        let mut answer = String::new();
        _ = stdout.take(256).read_to_string(&mut answer);
        _ = sender.send(answer);
    });
    let answer = receiver.recv_timeout(DEADLINE);
    _ = child.kill();
    _ = child.wait();
    parse_version(answer.ok()?.strip_prefix("flux version ")?)
        .filter(|version| (version.major, version.minor) != (0, 0))
}
