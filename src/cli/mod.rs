//! Arguments, one file for each command, and exit codes.

mod audit;
mod baseline_args;
mod build;
mod build_args;
mod catalog;
mod catalog_update;
mod cluster_args;
mod config_args;
mod demo;
mod diff;
mod examples;
mod explain;
mod fix;
mod fix_cluster;
mod flux_cli;
mod gate;
mod inputs;
mod notes;
mod plan;
mod plugin;
mod private_file;
mod report_args;
mod snapshot;
mod streams;

use std::ffi::OsString;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tracing::warn;

use crate::inventory::Gap;
use streams::{print, start_log, stdout_takes_colour, stream_output, write_output};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Passed = 0,
    Findings = 1,
    CouldNotRun = 2,
    Incomplete = 3,
}

impl Exit {
    /// For a run that has no findings to fail on.
    fn by_gaps(gaps: &[Gap], allow_incomplete: bool) -> Self {
        if gaps.is_empty() || allow_incomplete { Exit::Passed } else { Exit::Incomplete }
    }
}

#[derive(Parser)]
#[command(name = "fluxaudit", version, about, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Report deprecated APIs, version skew and drift
    Audit(Box<audit::Args>),
    /// Migrate manifests, or with --cluster the stored objects
    Fix(Box<fix::Args>),
    /// Show what the working tree would change in each cluster
    Diff(Box<diff::Args>),
    /// Write the runbook for an upgrade
    Plan(Box<plan::Args>),
    /// Check that a cluster runs a Flux release, and that what was Ready still is
    Gate(gate::Args),
    /// Write release notes for a range of Flux releases
    Notes(Box<notes::Args>),
    /// Print as YAML what the clusters would apply
    Build(Box<build::Args>),
    /// Describe a rule
    Explain {
        /// A rule id, such as api-removed
        rule: String,
    },
    /// List the rules
    Rules(explain::ListArgs),
    /// Audit a built-in repository and a recorded cluster
    Demo(demo::Args),
    /// Record a cluster, secrets left out, to audit elsewhere with --snapshot
    Snapshot(snapshot::Args),
    /// What fluxaudit knows of Flux releases
    #[command(subcommand)]
    Catalog(catalog::Command),
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// Runs the command line in `arguments`, the program's name first, and returns its exit code.
///
/// It is meant to be called once: the memory that holds the files which it read is not freed.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let code = dispatch(arguments.into_iter().collect()).unwrap_or_else(|error| {
        // It may have failed before the arguments were read.
        start_log(false);
        let lines: Vec<String> = format!("error: {error:#}").lines().map(crate::report::printable).collect();
        warn!("{}", lines.join("\n"));
        Exit::CouldNotRun
    });
    ExitCode::from(code as u8)
}

fn dispatch(mut arguments: Vec<OsString>) -> Result<Exit> {
    let mut definition = examples::add(Cli::command());
    if arguments.first().is_some_and(plugin::is_plugin) {
        if arguments.get(1).is_some_and(|word| word == plugin::COMPLETE) {
            return plugin::complete(definition, &arguments[2..]);
        }
        if plugin::implies_audit(arguments.get(1), &definition) {
            arguments.insert(1, "audit".into());
        }
        definition = definition.bin_name("flux audit");
    }
    let matches = definition.try_get_matches_from(arguments).inspect(|matches| {
        start_log(matches.subcommand().is_some_and(|(_, own)| matches!(own.try_get_one("verbose"), Ok(Some(true)))));
    });
    let cli = match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        Err(usage) => {
            _ = usage.print();
            return Ok(if usage.use_stderr() { Exit::CouldNotRun } else { Exit::Passed });
        }
    };
    match cli.command {
        Command::Audit(args) => audit::run(&args),
        Command::Fix(args) => fix::run(&args),
        Command::Diff(args) => diff::run(*args),
        Command::Plan(args) => plan::run(&args),
        Command::Gate(args) => gate::run(&args),
        Command::Notes(args) => notes::run(&args),
        Command::Build(args) => build::run(*args),
        Command::Explain { rule } => explain::explain(&rule),
        Command::Rules(args) => explain::list(&args),
        Command::Demo(args) => demo::run(&args),
        Command::Snapshot(args) => snapshot::run(&args),
        Command::Catalog(command) => catalog::run(&command),
        Command::Completions { shell } => {
            let mut script: Vec<u8> = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "fluxaudit", &mut script);
            print(&script).map(|()| Exit::Passed)
        }
    }
}
