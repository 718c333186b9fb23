//! No input makes a run panic, hang, exhaust memory or pass falsely.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use wait4::Wait4;

use super::{new_source, old_source, places};
use crate::support::{FORMATS, Run, Workspace};

/// Processor time, which other load does not inflate. Work that grows with the square of these inputs takes hours.
const PROCESSOR_SECONDS: u32 = 240;
const HANG: Duration = Duration::from_secs(600);
const MEMORY_MIB: u64 = 1024;

fn capped(workspace: &Workspace, arguments: &[&str]) -> Run {
    let plain = workspace.command(arguments);
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(format!("ulimit -t {PROCESSOR_SECONDS}; ulimit -d {}; exec \"$@\"", MEMORY_MIB << 12));
    command.arg("sh").arg(plain.get_program()).args(arguments).current_dir(workspace.path()).env_clear();
    let [stdout, stderr] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
    let mut child = command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap()).spawn().unwrap();
    let start = Instant::now();
    let used = loop {
        match child.try_wait4().unwrap() {
            Some(used) => break used,
            None if start.elapsed() > HANG => child.kill().unwrap(),
            None => std::thread::sleep(Duration::from_millis(10)),
        }
    };
    assert!(used.status.code().is_some(), "{}", used.status);
    assert!(used.rusage.maxrss >> 20 < MEMORY_MIB, "{} MiB", used.rusage.maxrss >> 20);
    Output { status: used.status, stdout: fs::read(stdout).unwrap(), stderr: fs::read(stderr).unwrap() }.into()
}

fn audit(workspace: &Workspace) -> Run {
    capped(workspace, &["audit", "--current", "2.7", "--format", "json"])
}

/// The file is a named gap, the run does not pass, and the file beside it is still audited.
fn assert_refused(workspace: &Workspace, cause: &str) {
    let run = audit(workspace);
    let gap = &run.json()["unchecked"][0];
    assert_eq!(run.code, 3, "{run:?}");
    assert!(
        gap["what"].as_str().unwrap().starts_with("bad.yaml") && gap["why"].as_str().unwrap().contains(cause),
        "{gap}"
    );
    workspace.write("other.yaml", old_source("other"));
    assert_eq!(places(&audit(workspace)), ["api-removed other.yaml:1"]);
}

fn with_tail(tail: impl AsRef<[u8]>) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("bad.yaml", [new_source("bad").as_bytes(), tail.as_ref()].concat());
    workspace
}

fn alias_bomb() -> String {
    let level = |level: usize| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9));
    format!("a0: &a0 [x]\n{}", (1..30).map(level).collect::<String>())
}

#[test]
fn alias_bombs() {
    assert_refused(&with_tail(alias_bomb()), "aliases expand past the limit");
    assert_refused(
        &with_tail(format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(100_000))),
        "aliases expand",
    );
    let merges: String =
        (1..40).map(|n| format!("m{n}: &m{n} {{a: {{<<: *m{0}}}, b: {{<<: *m{0}}}}}\n", n - 1)).collect();
    assert_refused(&with_tail(format!("m0: &m0 {{x: 1}}\n{merges}")), "aliases expand");
}

#[test]
#[ignore = "heavy input"]
fn alias_bombs_that_are_padded_or_spread_over_documents() {
    assert_refused(&with_tail(format!("#{}\n{}", " ".repeat(20 << 20), alias_bomb())), "aliases expand");
    let small: String = alias_bomb().lines().take(4).flat_map(|line| [line, "\n"]).collect();
    assert_refused(&with_tail(format!("---\n{small}b: [*a3, *a3, *a3]\n").repeat(20_000)), "aliases expand");
}

#[test]
fn deep_nesting() {
    assert_refused(&with_tail(format!("a: {}", "[".repeat(1_000_000))), "limit");
    assert_refused(&with_tail(format!("a: {}1{}", "{a: ".repeat(200), "}".repeat(200))), "limit of 128 levels");
    assert_refused(&with_tail(format!("a:\n{}x\n", "- ".repeat(100_000))), "limit");
}

#[test]
fn nesting_just_within_the_limit_in_patches_within_patches() {
    let nest = |inner: String| format!("{}{{patch: {inner:?}}}{}", "[".repeat(120), "]".repeat(120));
    let workspace = with_tail(format!("---\n{}\n", (0..8).fold("a: b".to_owned(), |inner, _| nest(inner))));
    assert_eq!(audit(&workspace).code, 0);
}

#[test]
fn a_file_past_the_size_limit() {
    let workspace = with_tail("");
    File::options().write(true).open(workspace.path().join("bad.yaml")).unwrap().set_len(5 << 30).unwrap();
    assert_refused(&workspace, "limit of 128 MiB");
}

#[test]
#[ignore = "heavy input"]
fn a_file_of_more_nodes_than_memory_holds() {
    assert_refused(&with_tail(format!("a: [{}]", "1,".repeat(5_100_000))), "limit of");
}

#[test]
#[ignore = "heavy input"]
fn a_line_of_30_megabytes_is_cut_short() {
    let filler = "x".repeat(15_000_000);
    let text = format!("{{a: {filler}, apiVersion: source.toolkit.fluxcd.io/v1beta1, kind: Bucket, b: {filler}}}");
    let run = capped(&Workspace::with(&[("a.yaml", &text)]), &["audit", "--current", "2.7"]);
    assert!(run.code == 1 && run.stdout.contains("v1beta1, kind: Bucket") && run.stdout.len() < 5_000);
}

#[test]
#[ignore = "heavy input"]
fn a_huge_name_or_version_is_cut_short() {
    let filler = "x".repeat(1_000_000);
    let text = format!("{}---\n{}", old_source(&filler), old_source("a").replace("v1beta1", &format!("v{filler}")));
    let workspace = Workspace::with(&[("a.yaml", &text)]);
    for format in FORMATS.into_iter().filter(|format| *format != "json") {
        let run = capped(&workspace, &["audit", "--current", "2.7", "--format", format]);
        assert!(run.code == 1 && run.stdout.len() < 500_000, "{format}: {} bytes", run.stdout.len());
    }
}

#[test]
#[ignore = "heavy input"]
fn many_findings_on_one_line() {
    let item = r#"{"apiVersion":"source.toolkit.fluxcd.io/v1beta1","kind":"GitRepository","metadata":{"name":"é"}}"#;
    let list = format!(r#"{{"apiVersion":"v1","kind":"List","items":[{}]}}"#, vec![item; 50_000].join(","));
    let run = capped(
        &Workspace::with(&[("a.json", &list)]),
        &["audit", "--current", "2.7", "--target", "2.7", "--write-baseline"],
    );
    assert!(run.stderr.contains("Wrote 50000 findings"), "{run:?}");
}

#[test]
#[ignore = "heavy input"]
fn half_a_million_documents() {
    let text = "apiVersion: v1\nkind: Namespace\n---\n".repeat(500_000) + &old_source("last");
    assert_eq!(places(&audit(&Workspace::with(&[("a.yaml", &text)]))), ["api-removed a.yaml:1500001"]);
}

#[test]
fn invalid_bytes() {
    assert_refused(&with_tail(b"# caf\xe9\n"), "not valid UTF-8");
    assert_refused(&with_tail(b"\0\0\0\0a: b\n"), "not valid YAML");
}

#[test]
fn a_file_cut_off_anywhere_after_its_old_version_does_not_pass() {
    let text = old_source("one").replace("name: one", "name: \"é\"\n  labels: {a: [b]}");
    let workspace = Workspace::new();
    let cuts = text.find('\n').unwrap()..text.len();
    cuts.clone().for_each(|cut| workspace.write(format!("{cut}.yaml"), &text.as_bytes()[..cut]));
    let run = audit(&workspace);
    for cut in cuts {
        assert!(run.stdout.contains(&format!("\"{cut}.yaml")), "{:?}", text.get(..cut));
    }
}

#[test]
fn link_loops() {
    let workspace = Workspace::with(&[("a/good.yaml", &new_source("good"))]);
    symlink("..", workspace.path().join("a/up")).unwrap();
    workspace.write("a/kustomization.yaml", "resources: [good.yaml, ../a, up/a/up/a]\n");
    assert_eq!(audit(&workspace).json()["summary"]["objects"], 1);
    symlink("bad.yaml", workspace.path().join("bad.yaml")).unwrap();
    assert_refused(&workspace, "cannot be read");
}

fn make_pipe(workspace: &Workspace, name: &str) {
    assert!(Command::new("mkfifo").arg(workspace.path().join(name)).status().unwrap().success());
}

#[test]
fn named_pipes() {
    let workspace = Workspace::new().in_git();
    ["bad.yaml", "notes.txt", ".gitignore"].iter().for_each(|name| make_pipe(&workspace, name));
    assert_refused(&workspace, "not a regular file");
    assert_eq!(capped(&workspace, &["audit", "bad.yaml"]).code, 3);
    make_pipe(&workspace, ".fluxaudit.yaml");
    assert!(audit(&workspace).stderr.contains("cannot read .fluxaudit.yaml: it is not a regular file"));
}

#[test]
fn unreadable_files_and_directories() {
    let workspace = Workspace::with(&[("bad.yaml", ""), ("locked/a.yaml", ""), ("other.yaml", &new_source("other"))]);
    let set_mode =
        |name: &str, mode: u32| fs::set_permissions(workspace.path().join(name), Permissions::from_mode(mode));
    // Root reads everything, so it runs a copy of the binary as nobody.
    let programs = tempfile::Builder::new().permissions(Permissions::from_mode(0o755)).tempdir().unwrap();
    let copied = Command::new("cp").arg(env!("CARGO_BIN_EXE_fluxaudit")).arg(programs.path()).status();
    assert!(copied.unwrap().success());
    let mut command = Command::new(programs.path().join("fluxaudit"));
    if fs::metadata(workspace.path()).unwrap().uid() == 0 {
        command.uid(65534);
    }
    [(".", 0o755), ("bad.yaml", 0), ("locked", 0)].iter().for_each(|(name, mode)| set_mode(name, *mode).unwrap());
    let output = command.args(["audit", "--format", "json"]).current_dir(workspace.path()).env_clear().output();
    set_mode("locked", 0o755).unwrap();
    let run = Run::from(output.unwrap());
    let report = run.json();
    assert_eq!((run.code, report["summary"]["objects"].as_u64()), (3, Some(1)));
    assert_eq!([&report["unchecked"][0]["what"], &report["unchecked"][1]["what"]], ["bad.yaml", "locked"]);
}

#[test]
#[cfg(target_os = "linux")]
fn names_that_are_not_utf8() {
    let workspace = Workspace::new();
    workspace.write(OsStr::from_bytes(b"d\xff/caf\xe9.yaml"), old_source("one"));
    assert_eq!(places(&audit(&workspace)), ["api-removed d\u{fffd}/caf\u{fffd}.yaml:1"]);
    let named = workspace.command(&["audit", "--format", "sarif"]).arg(OsStr::from_bytes(b"d\xff")).output();
    assert_eq!(Run::from(named.unwrap()).code, 1);
}

#[test]
fn a_closed_stdout_keeps_the_exit_code() {
    let workspace = Workspace::with(&[("a.yaml", &old_source("one"))]);
    for (arguments, code) in [(&["audit"][..], 1), (&["--help"], 0), (&["rules"], 0), (&["completions", "zsh"], 0)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let run = Run::from(workspace.command(arguments).stdout(writer).output().unwrap());
        assert_eq!((run.code, run.stderr.as_str()), (code, ""), "{arguments:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_no_pass() {
    let workspace = Workspace::with(&[("a.yaml", &new_source("one"))]);
    let full = File::options().write(true).open("/dev/full").unwrap();
    assert_eq!(Run::from(workspace.command(&["audit"]).stdout(full).output().unwrap()).code, 2);
}
