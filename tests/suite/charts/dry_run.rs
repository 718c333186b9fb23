//! `--server-dry-run`, against a real API server and its audit log.

use serde_json::json;

use super::*;
use crate::support::server::{Options, Server, eventually};

const POLICY: &str = r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: tokens}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [configmaps]}]}
  validations: [{expression: "!('token' in object.data)", messageExpression: "'no token such as ' + object.data.token"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: tokens}
spec: {policyName: tokens, validationActions: [Deny]}
"#;

fn grant(server: &Server, user: &str, verbs: &str) {
    server.kubectl(&["create", "clusterrole", user, "--resource=*.*", &format!("--verb={verbs}")]);
    server.kubectl(&[
        "create",
        "clusterrolebinding",
        user,
        &format!("--clusterrole={user}"),
        &format!("--user={user}"),
    ]);
}

#[test]
#[ignore = "needs an API server, kustomize and helm"]
fn the_cluster_answers_and_nothing_is_written() {
    let server = Server::with(Options { users: &["writer", "reader"], ..Options::default() });
    server.install_flux("2.9.4");
    server.install_controllers("2.9.4", &[]);
    server.apply_yaml("test", POLICY);
    grant(&server, "writer", "get,list,create,patch");
    grant(&server, "reader", "get,list");
    let probe = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe", "namespace": "default"}, "data": {"token": "a"}});
    eventually("the policy", || !server.apply("test", &probe).is_success());
    server.apply_yaml("test", &kustomization("v1", "flux-system", "./clusters/prod", ""));

    let service = |name: &str, namespace: &str, port: u32| {
        format!(
            "---\napiVersion: v1\nkind: Service\nmetadata: {{name: {name}, namespace: {namespace}}}\nspec:\n  ports:\n    - port: {port}\n"
        )
    };
    let apps: String = [
        service("wrong", "default", 80_000),
        service("right", "default", 80),
        service("later", "new", 80),
        release("shop", "values: {token: marker4711}"),
    ]
    .concat();
    let workspace = repository("2.9.4", &apps, &format!("{SETTINGS}  token: {{{{ .Values.token }}}}\n"));
    let audit =
        |user: &str| workspace.audit(&["--cluster", "--server-dry-run", "--kubeconfig", &server.kubeconfig_of(user)]);

    let run = audit("writer");
    let mut refused: Vec<String> = brief(&run);
    refused.retain(|line| line.contains("dry-run"));
    assert_eq!(
        refused,
        ["error dry-run-refused charts/app/templates/a.yaml:1", "error dry-run-refused clusters/prod/apps.yaml:7"],
        "{run:?}"
    );
    assert!(run.stdout.contains("no token such as") && !run.stdout.contains("marker4711"), "{run:?}");
    assert_says(&run.json()["notes"], "lacks their kind or namespace");

    let writes: Vec<Value> = server
        .audit_log()
        .into_iter()
        .filter(|event| !["get", "list"].contains(&event["verb"].as_str().unwrap()))
        .collect();
    assert!(
        writes.len() >= 5 && writes.iter().all(|event| event["requestURI"].as_str().unwrap().contains("?dryRun=All&")),
        "{writes:?}"
    );
    assert!(!server.get("/api/v1/namespaces/default/services/right").is_success());

    let run = audit("reader");
    assert_eq!(run.findings("dry-run-refused").len(), 0);
    assert_says(&run.json()["unchecked"], "patch");
}

#[test]
fn it_needs_a_cluster() {
    let run = Workspace::new().run(&words("audit --server-dry-run"));
    assert_eq!(run.code, 2);
    assert!(run.stderr.contains("--server-dry-run needs --cluster"), "{run:?}");
}
