//! The last line of an audit.

use crate::git::manifests::{helm_release, words};
use crate::support::Workspace;

fn last_line(manifests: &[String], arguments: &str) -> String {
    let run = Workspace::with(&[("a.yaml", &manifests.join("\n---\n"))]).run(&words(&format!("audit . {arguments}")));
    run.stdout.lines().last().unwrap().to_owned()
}

#[test]
fn ready_is_not_said_under_a_warning_about_the_target() {
    let forced = [helm_release("v2", "web", "upgrade: {force: true}")];
    assert!(
        last_line(&forced, "--current 2.7 --target 2.8")
            .starts_with("Needs review before Flux 2.8.8: 0 errors, 1 warning")
    );
    let line: String = last_line(&forced, "--current 2.6 --target 2.7");
    assert!(line.starts_with("Ready for Flux 2.7.5") && line.contains("no cluster read"), "{line}");
    assert!(line.ends_with("with `fluxaudit plan . --current 2.6 --target 2.7`."), "{line}");
}

#[test]
fn fix_is_the_next_step_only_where_it_mends_an_error() {
    let manifests = [helm_release("v2beta2", "old", ""), helm_release("v2", "odd", "odd: 1")];
    assert!(last_line(&manifests, "--current 2.6 --target 2.7").ends_with("Next: mend the error as the help says."));
    let line: String = last_line(&manifests, "--current 2.6 --target 2.8");
    assert!(line.contains("Next: mend 1 of the 2 errors with `fluxaudit fix ."), "{line}");
}

#[test]
fn a_deprecation_is_not_said_to_stop_anything() {
    let metrics = "spec: {resources: [{groupVersionKind: {group: notification.toolkit.fluxcd.io, kind: Alert, version: v1beta3}}]}";
    let run = Workspace::with(&[("a.yaml", metrics)]).run(&words("audit . --current 2.10"));
    assert!(run.stdout.contains("works until a later release removes it: kube-state-metrics"), "{run:?}");
}
