//! The flags for reading and writing a baseline.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use tracing::warn;

use crate::baseline::Baseline;
use crate::config::Config;
use crate::finding::counted;
use crate::inventory::SourceFile;
use crate::report::{Report, printable};

const DEFAULT_FILE: &str = ".fluxaudit-baseline.json";

#[derive(clap::Args, Debug)]
pub struct BaselineArgs {
    /// Report only the findings that this file does not list
    #[arg(long, value_name = "FILE", help_heading = "Baseline")]
    baseline: Option<PathBuf>,
    /// Accept the present findings [default: the file of --baseline or the config, else .fluxaudit-baseline.json]
    #[arg(long, value_name = "FILE", help_heading = "Baseline")]
    write_baseline: Option<Option<PathBuf>>,
    /// Report every finding, although the config names a baseline
    #[arg(long, conflicts_with_all = ["baseline", "write_baseline"], help_heading = "Baseline")]
    no_baseline: bool,
}

impl BaselineArgs {
    /// Writes the baseline if asked to, then takes its findings out of the report.
    pub fn apply(&self, report: &mut Report<'_>, config: &Config) -> Result<()> {
        let named: Option<&Path> = self.baseline.as_deref().or(config.baseline.as_deref());
        let baseline = match (&self.write_baseline, named.filter(|_| !self.no_baseline)) {
            (Some(path), _) => write(report, path.as_deref().or(named).unwrap_or(Path::new(DEFAULT_FILE)))?,
            (None, Some(path)) => read(path).context("no baseline was read; --write-baseline writes one")?,
            (None, None) => return Ok(()),
        };
        let accepted = baseline.accept(&mut report.findings, report.inventory);
        if !accepted.findings.is_empty() {
            report.notes.push(format!("{} in the baseline", counted(accepted.findings.len(), "finding")));
        }
        if accepted.gone > 0 {
            let gone = counted(accepted.gone, "finding");
            report.notes.push(format!("the baseline lists {gone} that this run lacks; --write-baseline renews it"));
        }
        report.baselined = accepted.findings;
        Ok(())
    }
}

fn read(path: &Path) -> Result<Baseline> {
    let file = SourceFile::read(path)?;
    Baseline::parse(&file.name, &file.text)
}

fn write(report: &Report<'_>, path: &Path) -> Result<Baseline> {
    // The flag's value is optional, so it may have swallowed a path that was meant to be audited.
    let is_replaceable = |file: SourceFile| file.text.is_empty() || file.mentions("fluxauditBaseline");
    ensure!(
        !path.exists() || SourceFile::read(path).is_ok_and(is_replaceable),
        "{} exists and is not a baseline; put the paths to audit before --write-baseline",
        path.display()
    );
    let baseline = Baseline::of(&report.findings, report.inventory.repository);
    super::write_output(Some(path), &baseline.to_text())?;
    warn!("{}", printable(&format!("Wrote {} to {}", counted(report.findings.len(), "finding"), path.display())));
    Ok(baseline)
}
