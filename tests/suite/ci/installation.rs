//! Completions, and running as a plugin of the Flux CLI.

use std::process::Command;

use super::old_source;
use crate::support::{Run, Workspace};

#[test]
fn every_shell_gets_a_script_that_knows_the_flags() {
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let run = Workspace::new().run(&["completions", shell]);
        assert!(run.code == 0 && run.stdout.contains("write-baseline"), "{shell}");
    }
}

#[test]
fn bash_completes_a_format() {
    let workspace = Workspace::new();
    workspace.write("script", workspace.run(&["completions", "bash"]).stdout);
    let script = ". ./script; COMP_WORDS=(fluxaudit audit --format sa); COMP_CWORD=3; \
                  _fluxaudit fluxaudit sa --format; echo ${COMPREPLY[@]}";
    let output = Command::new("bash").args(["-c", script]).current_dir(workspace.path()).output().unwrap();
    assert_eq!(Run::from(output).stdout, "sarif\n");
}

/// Flux executes the link with the words after `flux audit`.
fn as_plugin(words: &[&str]) -> Run {
    use std::os::unix::process::CommandExt;
    let workspace = Workspace::with(&[("source.yaml", &old_source("one"))]);
    workspace.command(words).arg0("/home/user/.fluxcd/plugins/flux-audit").output().unwrap().into()
}

#[test]
fn the_plugin_audits_unless_it_is_given_another_command() {
    for words in [&[][..], &["."], &["--current", "2.7"], &["audit", "."]] {
        let run = as_plugin(words);
        assert!(run.code == 1 && run.stdout.contains("error[api-removed]"), "{run:?}");
    }
    assert!(as_plugin(&["explain", "api-removed"]).stdout.starts_with("# api-removed"));
    assert!(as_plugin(&["--help"]).stdout.contains("Usage: flux audit <COMMAND>"));
}

#[test]
fn the_plugin_answers_fluxs_requests_for_completions() {
    let complete = |words: &[&str]| as_plugin(&[&["__complete"], words].concat()).stdout;
    assert_eq!(complete(&["pl"]), "plan\n:4\n");
    assert_eq!(complete(&["--fail"]), "--fail-on\n:4\n");
    assert_eq!(complete(&[".", "--format", "git"]), "github\ngitlab\n:4\n");
    assert_eq!(complete(&["catalog", "up"]), "update\n:4\n");
    assert_eq!(complete(&["fix", "clusters/"]), ":0\n");
}
