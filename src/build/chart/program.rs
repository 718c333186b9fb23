//! Runs the helm program.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use semver::Version;
use serde::Serialize;
use serde_json::Value;

use super::contents::Chart;
use crate::catalog::parse_version;
use crate::repo::program::{self, Printed, RunError};

const MAX_OUTPUT_BYTES: u64 = 128 << 20;
/// A program that hangs this often would cost its whole time limit on each of the rest.
const MAX_OVERRUNS: usize = 3;

/// All that `helm template` is told beside the chart.
#[derive(Clone, Serialize)]
pub struct Request {
    pub name: String,
    pub namespace: String,
    pub values: Value,
    pub kubernetes: String,
    pub apis: Vec<String>,
    pub skips_schema: bool,
}

pub struct Program {
    path: PathBuf,
    pub version: Version,
    timeout: Duration,
    /// Counted separately for rendering and for pulling.
    overruns: [AtomicUsize; 2],
}

impl Program {
    pub fn find(timeout: Duration) -> Result<Self, String> {
        let path: PathBuf = program::find("helm").ok_or("rendering a chart needs helm on PATH")?;
        let mut command = Command::new(&path);
        command.args(["version", "--short"]).env("HELM_NO_PLUGINS", "1");
        let told: Printed = program::run(&mut command, 1 << 20, timeout).map_err(|error| format!("helm {error}"))?;
        let version = parse_version(&told.output).filter(|version| *version >= Version::new(3, 16, 0));
        let version: Version = version.ok_or("rendering a chart needs helm 3.16 or later")?;
        Ok(Self { path, version, timeout, overruns: Default::default() })
    }

    fn run(&self, command: &mut Command, overruns: &AtomicUsize) -> Result<Printed, String> {
        if overruns.load(Ordering::Relaxed) >= MAX_OVERRUNS {
            return Err(format!("helm passed its limits {MAX_OVERRUNS} times, and was given up"));
        }
        program::run(command, MAX_OUTPUT_BYTES, self.timeout).map_err(|error| {
            overruns.fetch_add(1, Ordering::Relaxed);
            let cure: &str = if matches!(error, RunError::TooSlow(_)) { "; --build-timeout allows more" } else { "" };
            format!("helm {error}{cure}")
        })
    }

    pub fn pull(&self, arguments: &[OsString], directory: &Path) -> Result<Printed, String> {
        self.run(Command::new(&self.path).args(arguments).current_dir(directory), &self.overruns[1])
    }

    /// What it prints, or what it says is wrong. It sees a scratch directory, and no kubeconfig or plugin.
    pub fn template(&self, chart: &Chart, request: &Request) -> Result<Result<String, String>, String> {
        let unwritable = |error: io::Error| format!("a scratch directory cannot be written: {error}");
        let scratch = tempfile::Builder::new().prefix("fluxaudit-").tempdir().map_err(unwritable)?;
        write(chart, &request.values, scratch.path()).map_err(unwritable)?;
        let mut command = Command::new(&self.path);
        command.current_dir(scratch.path()).env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
        command.env("HOME", scratch.path()).env("HELM_NO_PLUGINS", "1");
        // Most renderings are too short for collecting garbage to pay, and the other cores render other charts.
        command.env("GOGC", "400").env("GOMAXPROCS", "1");
        command.args(["template", "--include-crds", "--values=values.json"]);
        command.args([format!("--namespace={}", request.namespace), format!("--kube-version={}", request.kubernetes)]);
        command.args(request.apis.chunks(500).map(|apis| format!("--api-versions={}", apis.join(","))));
        command.args(request.skips_schema.then_some("--skip-schema-validation")).args(["--", &request.name, "./chart"]);
        let printed: Printed = self.run(&mut command, &self.overruns[0])?;
        match printed.errors.find("Error: ").filter(|_| printed.status.code() == Some(1)) {
            _ if printed.status.success() => Ok(Ok(printed.output)),
            Some(start) => {
                Ok(Err(printed.errors[start + "Error: ".len()..].replace(&*scratch.path().to_string_lossy(), ".")))
            }
            None => Err(format!("helm crashed with {}", printed.status)),
        }
    }
}

fn write(chart: &Chart, values: &Value, root: &Path) -> io::Result<()> {
    fs::write(root.join("values.json"), values.to_string())?;
    chart.files.iter().try_for_each(|(path, file)| {
        let target: PathBuf = root.join("chart").join(path);
        target.parent().map(fs::create_dir_all).transpose()?;
        fs::write(target, &file.bytes)
    })
}
