//! A scratch directory in which to run the binary.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

pub fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

pub struct Workspace {
    root: TempDir,
    home: TempDir,
}

impl Workspace {
    pub fn new() -> Self {
        Self { root: TempDir::new().unwrap(), home: TempDir::new().unwrap() }
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let workspace = Self::new();
        files.iter().for_each(|(name, text)| workspace.write(name, text));
        workspace
    }

    /// A copy of a directory under `fixtures/`.
    pub fn from_fixture(name: &str) -> Self {
        let workspace = Self::new();
        let source = project_path("fixtures").join(name);
        for entry in ignore::WalkBuilder::new(&source).standard_filters(false).build() {
            let path = entry.unwrap().into_path();
            if path.is_file() {
                workspace.write(path.strip_prefix(&source).unwrap(), fs::read(&path).unwrap());
            }
        }
        workspace
    }

    pub fn path(&self) -> &Path {
        self.root.path()
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap()
    }

    /// The binary, cut off from the user's kubeconfig, cache, state and Flux CLI.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        let without_flux = std::env::split_paths(&search_path).filter(|directory| !directory.join("flux").exists());
        let mut command = Command::new(env!("CARGO_BIN_EXE_fluxaudit"));
        command.args(arguments).current_dir(self.path()).env_clear();
        command.env("HOME", self.home.path()).env("PATH", std::env::join_paths(without_flux).unwrap());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        self.command(arguments).output().unwrap().into()
    }

    /// `audit --format json`.
    pub fn audit(&self, arguments: &[&str]) -> Run {
        self.run(&[&["audit", "--format", "json"], arguments].concat())
    }
}

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let run = Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        };
        assert!(!run.stderr.contains("panicked"), "{}", run.stderr);
        run
    }
}

impl Run {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    pub fn findings(&self, rule: &str) -> Vec<Value> {
        self.all_findings().into_iter().filter(|finding| finding["rule"] == rule).collect()
    }

    pub fn all_findings(&self) -> Vec<Value> {
        self.json()["findings"].as_array().unwrap().clone()
    }
}
