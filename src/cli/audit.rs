//! `fluxaudit audit`.

use anyhow::Result;

use super::Exit;
use super::baseline_args::BaselineArgs;
use super::inputs::{InputArgs, Purpose};
use super::report_args::ReportArgs;
use crate::finding::Severity;
use crate::report::Presentation;
use crate::rules::Context;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Threshold {
    Error,
    Warning,
    Info,
    Never,
}

impl Threshold {
    fn severity(self) -> Option<Severity> {
        match self {
            Threshold::Error => Some(Severity::Error),
            Threshold::Warning => Some(Severity::Warning),
            Threshold::Info => Some(Severity::Info),
            Threshold::Never => None,
        }
    }
}

#[derive(clap::Args, Debug)]
pub struct Args {
    /// The least severity that makes the exit code 1
    #[arg(long, value_enum, value_name = "SEVERITY", default_value = "error")]
    fail_on: Threshold,
    /// Exit 0 instead of 3 when something could not be checked
    #[arg(long)]
    allow_incomplete: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    baseline: BaselineArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    let destinations = args.report.destinations()?;
    let inputs = args.input.read(Purpose::Audit)?;
    let inventory = inputs.inventory_with_drift()?;
    let context = Context::new(&inputs.catalog, &inventory, inputs.target());
    let mut report = inputs.report(&context);
    args.baseline.apply(&mut report, &inputs.config)?;
    let fail_on = args.fail_on.severity();
    let presentation = Presentation {
        verbose: args.report.verbose,
        arguments: args.input.words(),
        cluster_arguments: args.input.cluster.words(),
        fail_on,
        ..Presentation::default()
    };
    destinations.write(&report, &presentation)?;
    let exit = if fail_on.is_some_and(|threshold| report.findings.iter().any(|finding| finding.severity >= threshold)) {
        Exit::Findings
    } else {
        Exit::by_gaps(&report.gaps, args.allow_incomplete)
    };
    // Freeing a large repository node by node takes a tenth of the run, and the process is about to end.
    std::mem::forget(report);
    std::mem::forget(inventory);
    std::mem::forget(inputs);
    Ok(exit)
}
