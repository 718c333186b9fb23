//! Arguments, one file for each command, and exit codes.

mod cluster_args;
mod snapshot;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Passed = 0,
    Findings = 1,
    CouldNotRun = 2,
    Incomplete = 3,
}

#[derive(Parser)]
#[command(name = "fluxaudit", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Record a cluster, secrets left out, to audit elsewhere with --snapshot
    Snapshot(snapshot::Args),
}

/// Runs the command line in `arguments`, the program's name first, and returns its exit code.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let result = match Cli::parse_from(arguments).command {
        Command::Snapshot(args) => snapshot::run(&args),
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        Exit::CouldNotRun
    }) as u8)
}
