//! `plan` and `notes`, from files alone.

use serde_json::Value;

use super::installs::two_clusters;
use super::manifests::*;
use crate::support::Workspace;
use crate::support::git::{commit, git, lose_content};

fn plan(workspace: &Workspace, arguments: &str) -> Value {
    workspace.run(&words(&format!("plan --format json {arguments}"))).json()
}

fn route(plan: &Value) -> Vec<String> {
    plan["hops"]
        .as_array()
        .unwrap()
        .iter()
        .map(|hop| format!("{} {}", hop["from"].as_str().unwrap(), hop["to"].as_str().unwrap()))
        .collect()
}

#[test]
fn with_no_input_the_plan_is_for_every_kind() {
    let empty = Workspace::new();
    assert_eq!(route(&plan(&empty, "--current 0.17.2")), ["0.17.2 2.6.4", "2.6.4 2.8.8", "2.8.8 2.10.1"]);
    assert_eq!(route(&plan(&empty, "--current 2.7.0 --target 2.9 --every-minor")), ["2.7.0 2.8.8", "2.8.8 2.9.6"]);
    assert_says(&plan(&empty, "--current 0.17.2")["notes"], "postRenderers");
    assert_says(&plan(&empty, "--current 0.17.2")["hops"][0]["caution"], "Only the API server's rules");
    assert_eq!(route(&plan(&empty, "--current 2.10.1")), [""; 0]);
}

#[test]
fn a_plan_that_cannot_be_made_says_why() {
    for (arguments, reason) in [("plan --current 2.8 --target 2.6", "newer than the target"), ("plan .", "--current")] {
        let run = Workspace::with(&[("a.yaml", "a: 1\n")]).run(&words(arguments));
        assert!(run.code == 2 && run.stderr.contains(reason), "{run:?}");
    }
}

#[test]
fn a_rewrite_that_needs_a_release_forces_a_stop() {
    let provider = |more: &str| {
        Workspace::with(&[(
            "a.yaml",
            &object("notification/v1beta3", "Provider", "a", &format!("type: slack\n{more}")),
        )])
    };
    let (plain, proxied) = (provider(""), provider("proxy: http://example.com"));
    [&plain, &proxied].into_iter().for_each(|workspace| bootstrap(workspace, "prod", "2.6.4", &FLUX_2_6));
    assert_eq!(route(&plan(&plain, ".")), ["2.6.4 2.10.1"]);
    let plan = plan(&proxied, ".");
    assert_eq!(route(&plan), ["2.6.4 2.9.6", "2.9.6 2.10.1"]);
    assert_says(&plan["hops"][0]["why"], "`proxy`");
    assert_says(&plan["hops"][1]["steps"], "a.yaml:8");
}

#[test]
fn a_fleet_stops_where_its_oldest_cluster_has_to() {
    let plan = plan(&two_clusters(), ".");
    assert_eq!(route(&plan), ["2.2.3 2.7.5", "2.7.5 2.10.1"]);
    assert_says(&plan["hops"][0]["clusters"], "clusters/old");
    // With --current, `fix` would take the newer cluster for the older.
    assert_says(&plan["hops"][0]["steps"], "\"fluxaudit fix . --target 2.7.5\"");
}

#[test]
fn steps_that_do_not_apply_are_left_out() {
    let workspace = Workspace::with(&[("a.yaml", &helm_release("v2", "web", ""))]);
    let plan = plan(&workspace, ". --current 2.9.0 --target 2.9 --kubernetes-version 1.35");
    let titles: Vec<&Value> = plan["hops"][0]["steps"].as_array().unwrap().iter().map(|step| &step["title"]).collect();
    assert_eq!(
        titles,
        [
            "Back up the Flux objects",
            "Upgrade the controllers and CRDs to Flux 2.9.6",
            "Pass the gate",
            "Audit the result"
        ]
    );
    assert_eq!(plan["hops"][0]["reversible"], true);
}

#[test]
fn notes_tell_customers_to_change_their_cli_and_how_to_move_kustomizations() {
    let notes = Workspace::new().run(&words("notes --current 0.17.2 --target 0.24.0")).stdout;
    assert!(notes.contains("**Use flux CLI 0.24.0**, and change it together with the controllers"), "{notes}");
    assert!(
        notes.contains(
            "| `apiVersion: kustomize.toolkit.fluxcd.io/v1beta1` | `apiVersion: kustomize.toolkit.fluxcd.io/v1beta2` |"
        ),
        "{notes}"
    );
}

#[test]
fn notes_for_a_repository_keep_only_what_applies() {
    let workspace = Workspace::with(&[("a.yaml", &helm_release("v2beta1", "web", "upgrade: {force: true}"))]);
    let notes = workspace.run(&words("notes . --current 2.6 --target 2.8")).stdout;
    assert_eq!(notes.matches("`HelmRelease flux-system/web`").count(), 2, "{notes}");
    assert!(!notes.contains("Kustomization v1beta1` |") && !notes.contains(".Updated"), "{notes}");
}

#[test]
fn notes_since_a_revision_take_their_range_from_git() {
    let workspace = Workspace::with(&[("web.yaml", &helm_release("v2beta2", "web", ""))]);
    bootstrap(&workspace, "prod", "2.2.3", &FLUX_2_2);
    commit(&workspace);
    bootstrap(&workspace, "prod", "2.6.4", &FLUX_2_6);
    workspace.write("web.yaml", helm_release("v2", "web", ""));
    let notes = workspace.run(&words("notes --since HEAD")).stdout;
    assert!(
        notes.starts_with("# Flux 2.2.3 to 2.6.4") && notes.contains("| HelmRelease | v2beta2 | v2 | 1 object"),
        "{notes}"
    );
    assert_eq!(workspace.run(&words("notes --since nowhere")).code, 2);
}

#[test]
fn notes_since_a_revision_need_no_file_of_a_submodule() {
    let vendored = Workspace::with(&[("web.yaml", &helm_release("v2", "web", ""))]);
    commit(&vendored);
    let workspace = Workspace::new();
    bootstrap(&workspace, "prod", "2.6.4", &FLUX_2_6);
    commit(&workspace);
    let address: &str = vendored.path().to_str().unwrap();
    git(&workspace, &["-c", "protocol.file.allow=always", "submodule", "add", "-q", address, "vendored"]);
    commit(&workspace);
    lose_content(&workspace, "vendored/web.yaml");
    let run = workspace.run(&words("notes --since HEAD --target 2.7.5"));
    assert!(run.stdout.starts_with("# Flux 2.6.4 to 2.7.5"), "{}", run.stderr);
}

#[test]
fn a_plans_json_spells_out_what_would_act_on_a_terminal() {
    let name = "a\u{202e}##[error].yaml";
    let workspace = Workspace::with(&[(name, &helm_release("v2", "web", "unknown: 1"))]);
    let run = workspace.run(&words("plan . --current 2.6 --format json"));
    assert_says(&run.json(), name);
    assert!(run.stdout.is_ascii() && !run.stdout.contains("##["), "{}", run.stdout);
}
