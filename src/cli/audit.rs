//! `fluxaudit audit`.

use std::path::PathBuf;

use anyhow::{Context as _, Result};

use super::inputs::{InputArgs, Purpose};
use super::{Exit, print, stdout_takes_colour};
use crate::finding::Severity;
use crate::report::{Format, Presentation, Report};
use crate::rules::Context;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Threshold {
    Error,
    Warning,
    Info,
    Never,
}

#[derive(clap::Args, Debug)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Write the report to a file
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The least severity that makes the exit code 1
    #[arg(long, value_enum, default_value = "error")]
    fail_on: Threshold,
    /// Exit 0 instead of 3 when something could not be checked
    #[arg(long)]
    allow_incomplete: bool,
    /// Show every finding in full, and the evidence for each cluster's release
    #[arg(long, short)]
    verbose: bool,
}

pub fn run(args: &Args) -> Result<Exit> {
    let inputs = args.input.read(Purpose::Audit)?;
    let mut inventory = inputs.inventory();
    inventory.desired = args.input.desired.render(&inventory)?;
    let context = Context::new(&inputs.catalog, &inventory, inputs.target());
    let report = Report::new(&context, inputs.check(&context));
    let presentation = Presentation {
        colour: args.output.is_none() && stdout_takes_colour(),
        verbose: args.verbose,
        arguments: args.input.words(),
        cluster_arguments: if args.input.cluster.is_given() { " --cluster".to_owned() } else { String::new() },
    };
    let text = report.render(args.format, &presentation);
    match &args.output {
        Some(path) => std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?,
        None => print(&text)?,
    }
    Ok(exit_code(args, &report))
}

fn exit_code(args: &Args, report: &Report<'_>) -> Exit {
    let threshold = match args.fail_on {
        Threshold::Error => Some(Severity::Error),
        Threshold::Warning => Some(Severity::Warning),
        Threshold::Info => Some(Severity::Info),
        Threshold::Never => None,
    };
    if threshold.is_some_and(|threshold| report.findings.iter().any(|finding| finding.severity >= threshold)) {
        Exit::Findings
    } else if report.gaps.is_empty() || args.allow_incomplete {
        Exit::Passed
    } else {
        Exit::Incomplete
    }
}
