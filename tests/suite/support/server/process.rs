//! Server processes that cannot outlive the tests.

use std::fs::File;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};

/// Ends the program when its standard input closes, which also happens when the tests are killed.
const SUPERVISOR: &str = r#"trap '' INT; "$@" & child=$!; read -r _; kill -9 "$child"; wait "$child""#;
const SWEEPER: &str = r#"trap '' INT; read -r _; rm -rf "$1" || { sleep 2; rm -rf "$1"; }"#;

pub struct Supervised(Child);

impl Supervised {
    /// Runs in `directory`, and logs to `<name>.log` there.
    pub fn start(directory: &Path, name: &str, arguments: &[String]) -> Self {
        let log = File::create(directory.join(format!("{name}.log"))).unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-c", SUPERVISOR, "sh"]).arg(program(name)).args(arguments).current_dir(directory);
        Self(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(log).spawn().unwrap())
    }

    /// Removes a directory whose owner may be a static, which is never dropped.
    pub fn sweeper(directory: &Path) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", SWEEPER, "sh"]).arg(directory);
        Self(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        // Waiting closes the standard input first.
        let _ = self.0.wait();
    }
}

/// A program from `KUBEBUILDER_ASSETS` or PATH.
pub fn program(name: &str) -> std::path::PathBuf {
    let directories = ["KUBEBUILDER_ASSETS", "PATH"].map(|variable| std::env::var_os(variable).unwrap_or_default());
    let mut candidates = directories.iter().flat_map(std::env::split_paths).map(|directory| directory.join(name));
    let found = candidates.find(|path| path.is_file());
    std::path::absolute(found.unwrap_or_else(|| panic!("{name} is not on PATH; tests/run installs it"))).unwrap()
}

pub fn free_ports<const COUNT: usize>() -> [u16; COUNT] {
    let listeners = [(); COUNT].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    listeners.each_ref().map(|listener| listener.local_addr().unwrap().port())
}
