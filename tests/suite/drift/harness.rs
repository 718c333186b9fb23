//! The Go program that runs Flux's own libraries, and the files that record its answers.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::project_path;
use crate::support::server::program;

static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let binary: PathBuf = Path::new(env!("CARGO_TARGET_TMPDIR")).join("conformance");
    let mut build = Command::new(program("go"));
    build.args(["build", "-buildvcs=false", "-o"]).arg(&binary).current_dir(project_path("tests/conformance"));
    assert!(build.status().unwrap().success(), "tests/conformance does not build");
    binary
});

pub struct Harness {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Harness {
    pub fn start() -> Self {
        let mut process = Command::new(&*BINARY).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { answers: BufReader::new(process.stdout.take().unwrap()), process }
    }

    pub fn ask(&mut self, request: &Value) -> Value {
        self.process.stdin.as_ref().unwrap().write_all(format!("{request}\n").as_bytes()).unwrap();
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("the harness failed, and said why on stderr")
    }
}

impl Drop for Harness {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.process.wait();
    }
}

pub fn is_recording() -> bool {
    std::env::var_os("FLUXAUDIT_RECORD").is_some()
}

/// Writes a JSON object with one line for each entry of its values, so that a new recording gives a readable diff.
pub fn record(file: &str, content: &Value) {
    let section = |(key, value): (&String, &Value)| match value.as_object() {
        Some(entries) => {
            let lines: Vec<String> = entries.iter().map(|(key, it)| format!("{}:{it}", Value::from(&**key))).collect();
            format!("\"{key}\":{{\n{}\n}}", lines.join(",\n"))
        }
        None => format!("\"{key}\":{value}"),
    };
    let sections: Vec<String> = content.as_object().unwrap().iter().map(section).collect();
    fs::write(project_path(file), format!("{{{}}}\n", sections.join(",\n"))).unwrap();
}

pub fn recorded(file: &str) -> Value {
    serde_json::from_slice(&fs::read(project_path(file)).unwrap()).unwrap()
}

pub fn assert_recorded(file: &str, content: &Value) {
    if is_recording() {
        record(file, content);
    }
    assert!(recorded(file) == *content, "{file} is not what Flux's libraries give; record it with FLUXAUDIT_RECORD=1");
}

/// SplitMix64, so that a seed means the same cases on every platform and with every version of every crate.
pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed: u64 = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed: u64 = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }
}

pub fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap_or_else(|error| panic!("{error}: {text}"))
}
