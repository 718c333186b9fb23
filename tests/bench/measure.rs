//! Times commands, and sets the result beside a limit.

use std::fmt;
use std::fs::{self, File};
use std::process::Command;
use std::time::{Duration, Instant};

use wait4::Wait4;

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub time: Duration,
    pub peak_mib: u64,
}

/// Runs a command to its end. Output goes to a file, since grep stops early when it writes to /dev/null.
fn timed(command: &mut Command) -> (Sample, Option<i32>, String) {
    let (stdout, stderr): (File, _) = (tempfile::tempfile().unwrap(), tempfile::NamedTempFile::new().unwrap());
    command.stdout(stdout).stderr(stderr.reopen().unwrap());
    let start = Instant::now();
    let used = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")).wait4().unwrap();
    let sample = Sample { time: start.elapsed(), peak_mib: used.rusage.maxrss >> 20 };
    (sample, used.status.code(), fs::read_to_string(stderr.path()).unwrap_or_default())
}

pub fn once(command: &mut Command) -> Sample {
    let (sample, code, errors) = timed(command);
    // 1 is findings. Anything above means that part of the work was not done.
    assert!(matches!(code, Some(0 | 1)), "{command:?}: {errors}");
    sample
}

/// For other tools, whose exit codes mean other things.
pub fn whatever_the_exit(command: &mut Command) -> Sample {
    timed(command).0
}

/// The median time and highest peak of each piece of work. They take turns, after one round that warms the caches.
pub fn medians<const N: usize>(rounds: usize, mut works: [&mut dyn FnMut() -> Sample; N]) -> [Sample; N] {
    let taken: Vec<[Sample; N]> = (0..=rounds).map(|_| works.each_mut().map(|work| work())).collect();
    std::array::from_fn(|index| {
        let mut samples: Vec<Sample> = taken[1..].iter().map(|round| round[index]).collect();
        samples.sort_by_key(|sample| sample.time);
        Sample { time: samples[rounds / 2].time, peak_mib: samples.iter().map(|it| it.peak_mib).max().unwrap() }
    })
}

pub struct Row {
    pub work: String,
    pub ours: Sample,
    pub baseline: &'static str,
    pub baseline_time: Duration,
    /// The most that our time may be, as a multiple of the baseline's.
    pub ratio_limit: f64,
    pub mib_limit: Option<u64>,
}

impl Row {
    pub const HEADING: &str =
        "| Work | Time | Peak memory | Baseline | Ratio | Limit | Met |\n|---|---|---|---|---|---|---|";

    fn ratio(&self) -> f64 {
        self.ours.time.div_duration_f64(self.baseline_time)
    }

    pub fn is_met(&self) -> bool {
        self.ratio() <= self.ratio_limit && self.mib_limit.is_none_or(|limit| self.ours.peak_mib <= limit)
    }
}

impl fmt::Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { work, ours, baseline, baseline_time, ratio_limit, mib_limit } = self;
        let memory_limit = mib_limit.map(|limit| format!(", {limit} MiB")).unwrap_or_default();
        write!(out, "| {work} | {:.1?} | {} MiB | {baseline}: {baseline_time:.1?} ", ours.time, ours.peak_mib)?;
        let met = if self.is_met() { "yes" } else { "no" };
        write!(out, "| {:.2}x | {ratio_limit}x{memory_limit} | {met} |", self.ratio())
    }
}

pub fn machine() -> String {
    let cores: usize = std::thread::available_parallelism().map_or(1, usize::from);
    let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    format!("{cores} cores, load average {}", load.split_whitespace().next().unwrap_or("unknown"))
}
