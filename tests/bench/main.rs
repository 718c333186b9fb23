//! Benchmarks of the built binary, each beside its baseline. See docs/performance.md.
//!
//! `cargo bench -- [NAME]... [--checkout DIR]`

mod build;
mod charts;
mod cluster;
mod diff;
mod drift;
mod files;
mod measure;
mod plan;
mod releases;
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../suite/support/mod.rs"]
mod support;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use measure::Row;

struct Options {
    /// The repository to copy, instead of a generated one.
    checkout: Option<PathBuf>,
}

type Benchmark = fn(&Options) -> Vec<Row>;

const BENCHMARKS: [(&str, Benchmark); 11] = [
    ("tree", files::tree),
    ("scaling", files::scaling),
    ("list", files::list),
    ("start", files::start),
    ("build", build::run),
    ("charts", charts::run),
    ("cluster", cluster::run),
    ("releases", releases::run),
    ("drift", drift::run),
    ("diff", diff::run),
    ("plan", plan::run),
];

fn main() -> ExitCode {
    let mut options = Options { checkout: None };
    let mut names: Vec<String> = Vec::new();
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--checkout" => options.checkout = Some(arguments.next().expect("--checkout needs a directory").into()),
            name if BENCHMARKS.iter().any(|(known, _)| *known == name) => names.push(argument),
            _ => panic!("`{argument}` is not --checkout or one of {:?}", BENCHMARKS.map(|(name, _)| name)),
        }
    }
    let mut stdout = std::io::stdout();
    let mut all_met = true;
    _ = writeln!(stdout, "{}\n\n{}", measure::machine(), Row::HEADING);
    for (_, benchmark) in BENCHMARKS.iter().filter(|(name, _)| names.is_empty() || names.iter().any(|it| it == name)) {
        for row in benchmark(&options) {
            all_met &= row.is_met();
            _ = writeln!(stdout, "{row}");
        }
    }
    if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
