//! Flux objects that fail or are suspended.

use serde_json::{Value, json};

use super::lab::assert_says;
use super::manifests::{kustomization, with};
use crate::support::{Run, Workspace};

fn failing(object: Value, reason: &str) -> Value {
    with(object, "/status/conditions", json!([{"type": "Ready", "status": "False", "reason": reason}]))
}

fn sync(name: &str, spec: Value) -> Value {
    kustomization("flux-system", name, "./", &spec)
}

fn waiting(name: &str, dependency: &str) -> Value {
    failing(sync(name, json!({"dependsOn": [{"name": dependency}]})), "DependencyNotReady")
}

fn source() -> Value {
    let metadata: Value = json!({"name": "fleet", "namespace": "flux-system"});
    json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": metadata})
}

fn run(objects: &[Value], arguments: &[&str]) -> Run {
    let kind = json!({"group": "kustomize.toolkit.fluxcd.io", "kind": "Kustomization", "plural": "kustomizations", "namespaced": true, "served": ["v1"]});
    let cluster: Value = json!({"name": "prod", "fluxObjects": objects, "kinds": [kind]});
    let workspace = Workspace::with(&[("cluster.json", &format!("{{\"fluxauditSnapshot\":1,\"cluster\":{cluster}}}"))]);
    workspace.run(&[arguments, &["--snapshot", "cluster.json", "--current", "2.8"]].concat())
}

fn not_ready(objects: &[Value]) -> Vec<String> {
    let findings: Vec<Value> = run(objects, &["audit", "--format", "json"]).findings("not-ready");
    let line = |it: &Value| format!("{} {}: {}", it["severity"], it["object"]["name"], it["message"]).replace('"', "");
    findings.iter().map(line).collect()
}

#[test]
fn the_first_cause_is_reported_once_with_all_that_wait_for_it() {
    let objects = [
        failing(source(), "AuthenticationFailed"),
        failing(sync("infra", json!({})), "ArtifactFailed"),
        waiting("apps", "infra"),
    ];
    let expected = "error fleet: not Ready: AuthenticationFailed. Kustomization flux-system/apps and Kustomization flux-system/infra wait for it";
    assert_eq!(not_ready(&objects), [expected]);
}

#[test]
fn a_failure_of_its_own_is_not_put_down_to_a_failing_source() {
    let objects = [failing(source(), "GitOperationFailed"), failing(sync("infra", json!({})), "BuildFailed")];
    assert_eq!(not_ready(&objects).len(), 2);
}

#[test]
fn a_dependency_may_be_missing_circular_or_merely_slow() {
    assert_eq!(
        not_ready(&[waiting("apps", "infra")]),
        ["error apps: not Ready: DependencyNotReady; Kustomization flux-system/infra does not exist"]
    );
    let [circle] = &not_ready(&[waiting("a", "b"), waiting("b", "c"), waiting("c", "b")])[..] else { panic!() };
    assert!(
        circle.starts_with("error b:") && circle.contains("circle") && circle.contains("flux-system/a"),
        "{circle}"
    );
    let [slow] = &not_ready(&[waiting("apps", "infra"), sync("infra", json!({}))])[..] else { panic!() };
    assert!(slow.starts_with("warning apps:") && slow.contains("may pass"), "{slow}");
}

#[test]
fn a_stall_and_a_failure_that_is_being_retried_are_reported() {
    let condition = |name: &str, status: &str, reason: &str| json!({"type": name, "status": status, "reason": reason});
    let retried =
        json!([condition("Ready", "Unknown", "Progressing"), condition("Healthy", "False", "HealthCheckFailed")]);
    let objects = [
        with(source(), "/status/conditions", json!([condition("Stalled", "True", "URLInvalid")])),
        with(sync("apps", json!({})), "/status/conditions", retried),
        with(sync("busy", json!({})), "/status/conditions", json!([condition("Ready", "Unknown", "Progressing")])),
    ];
    let expected = [
        "error apps: not Ready: HealthCheckFailed",
        "error fleet: stalled with URLInvalid, and Flux no longer retries",
    ];
    assert_eq!(not_ready(&objects), expected);
}

#[test]
fn what_fails_or_is_suspended_blocks_the_first_step_and_never_works() {
    let first_step = |object: &Value| {
        let plan: Value = run(std::slice::from_ref(object), &["plan", "--format", "json", "--target", "2.9"]).json();
        (plan["hops"][0]["steps"][0]["kind"].clone(), plan["summary"]["blockers"].clone())
    };
    for (object, phrase) in [
        (failing(sync("a", json!({})), "BuildFailed"), "BuildFailed"),
        (sync("a", json!({"suspend": true})), "It is suspended"),
    ] {
        let (kind, blockers) = first_step(&object);
        assert_eq!(kind, "health");
        assert_says(&blockers, &[phrase]);
        assert!(!run(&[object], &["audit"]).stdout.contains("Works"));
    }
    assert_eq!(first_step(&sync("a", json!({}))).0, "backup");
    assert!(run(&[sync("a", json!({}))], &["audit"]).stdout.contains("Works"));
}
