//! A bash in which printed commands are pasted. It records the programs that they call, and can make any call fail.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::support::server::program;
use crate::support::{Run, Workspace};

const REAL: [&str; 8] = ["awk", "cat", "git", "grep", "kubectl", "mkdir", "mv", "paste"];

/// Takes the next number, which is safe in a pipeline too. A call that fails has already written half an answer.
const PROLOGUE: &str = r#"#!/bin/bash
PATH=$REAL_PATH number=1
until (set -o noclobber; printf '%s\n' "${0##*/}" "$@" > "$HOME/calls/$number") 2>/dev/null; do number=$((number + 1)); done
if [ "$number" = "$FAIL_AT" ]; then printf 'half'; exit 1; fi
"#;

/// Applies the release to the cluster that the arguments name, as the real program would.
const INSTALL: &str = r#"
flags=()
while [ $# -gt 0 ]; do
  case $1 in
    --kubeconfig | --context | --kube-context) flags+=("${1/kube-/}=$2") ;;
    --kubeconfig=* | --context=*) flags+=("$1") ;;
    --kube-context=*) flags+=("--context=${1#*=}") ;;
  esac
  shift
done
exec kubectl "${flags[@]}" apply --server-side --force-conflicts -f "$HOME/release.yaml"
"#;
const FLUX: &str = r#"case " $* " in *" --export "*) exec cat "$HOME/release.yaml" ;; esac"#;
const HELM: &str = r#"case " $* " in *" get metadata "*) echo 'chart: flux2'; exit ;; esac"#;
const CURL: &str = r#"cat "$HOME/release.yaml""#;
const TERRAFORM: &str = r#"
case $1 in
  init) sed -n 's/^ *version *= *"\(1\..*\)"/\1/p' main.tf > .terraform.lock.hcl ;;
  version) echo "+ provider fluxcd/flux v$(cat .terraform.lock.hcl)" ;;
  state) echo flux_bootstrap_git.this ;;
esac
"#;

pub struct Terminal<'t> {
    directory: &'t Path,
    pub home: Workspace,
    pub variables: Vec<(&'static str, String)>,
}

impl<'t> Terminal<'t> {
    pub fn new(workspace: &'t Workspace) -> Self {
        let home = Workspace::new();
        let real = REAL.map(|name| (name, program(name))).into_iter();
        let real = real.chain([("fluxaudit", env!("CARGO_BIN_EXE_fluxaudit").into())]);
        let real = real.map(|(name, path): (&str, PathBuf)| (name, format!("exec '{}' \"$@\"", path.display())));
        let stand_ins = [
            ("flux", [FLUX, INSTALL]),
            ("helm", [HELM, INSTALL]),
            ("curl", [CURL, ""]),
            ("terraform", [TERRAFORM, ""]),
        ];
        for (name, body) in real.chain(stand_ins.map(|(name, parts)| (name, parts.concat()))) {
            home.write(format!("bin/{name}"), format!("{PROLOGUE}{body}\n"));
            fs::set_permissions(home.path().join("bin").join(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        Self { directory: workspace.path(), home, variables: Vec::new() }
    }

    /// The call with the number `fail_at` fails; they count from 1.
    pub fn paste(&self, text: &str, fail_at: usize) -> Run {
        let calls: PathBuf = self.home.path().join("calls");
        _ = fs::remove_dir_all(&calls);
        fs::create_dir(calls).unwrap();
        let path = format!("{}:{}", program("kubectl").parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut bash = Command::new(program("bash"));
        bash.args(["-c", text]).current_dir(self.directory).stdin(Stdio::null()).env_clear();
        bash.env("PATH", format!("{}/bin:{path}", self.home.path().display())).env("REAL_PATH", path);
        bash.env("HOME", self.home.path()).env("FAIL_AT", fail_at.to_string()).envs(self.variables.iter().cloned());
        bash.output().unwrap().into()
    }

    /// Of the last paste, each with its arguments.
    pub fn calls(&self) -> Vec<Vec<String>> {
        let calls =
            (1..).map_while(|number: usize| fs::read_to_string(self.home.path().join(format!("calls/{number}"))).ok());
        calls.map(|call| call.lines().map(str::to_owned).collect()).collect()
    }

    /// Of the working directory and the backups.
    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let mut walker = ignore::WalkBuilder::new(self.directory);
        walker.add(self.home.path().join("flux-backups")).standard_filters(false);
        let entries = walker.filter_entry(|entry| entry.file_name() != ".git").build().flatten();
        let files = entries.map(|entry| entry.into_path()).filter(|path| path.is_file());
        files.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
    }

    #[track_caller]
    pub fn succeed(&self, text: &str) -> Run {
        let run: Run = self.paste(text, 0);
        assert_eq!(run.code, 0, "{text}\n{run:?}");
        run
    }

    /// Makes each of its calls fail in turn, and then lets it succeed.
    pub fn succeed_after_every_failure(&self, text: &str) {
        let before = self.files();
        for number in 1.. {
            let run: Run = self.paste(text, number);
            let Some(failed) = self.calls().into_iter().nth(number - 1) else {
                return assert_eq!(run.code, 0, "{text}\n{run:?}");
            };
            assert_ne!(run.code, 0, "it went on after {failed:?} had failed:\n{text}");
            assert!(self.files() == before, "files changed although {failed:?} failed:\n{text}");
        }
    }

    #[track_caller]
    pub fn shellcheck(&self, text: &str) {
        self.home.write("command.sh", text);
        let mut shellcheck = Command::new(program("shellcheck"));
        // It doubts that a `$` in single quotes is meant to stay text, which in a name it is.
        shellcheck.args(["--shell=bash", "--norc", "--exclude=SC2016"]).arg(self.home.path().join("command.sh"));
        let run: Run = shellcheck.output().unwrap().into();
        assert_eq!(run.code, 0, "{}", run.stdout);
    }
}
