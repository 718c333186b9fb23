//! What Helm 4 changes, each beside what real helm and a real API server do.

use std::process::Output;

use serde_json::json;

use super::*;
use crate::git::builds::serious;
use crate::support::server::Server;

const TWICE: &str = "env: [{name: MODE, value: a}, {name: MODE, value: b}]";
const WIDGET: &str = "apiVersion: charts.example.com/v1\nkind: Widget\nmetadata:\n  name: {{ .Release.Name }}\n";

fn widgets() -> Value {
    let conditions =
        json!({"type": "array", "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({"size": {"type": "integer"}, "note": {"type": "string", "nullable": true}, "mode": {"type": "string", "default": "a"}, "parts": {"type": "array", "items": {"type": "string"}}, "extra": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let fields = json!({"spec": {"type": "object", "properties": spec}, "status": {"type": "object", "properties": {"conditions": conditions}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "widgets.charts.example.com"},
        "spec": {"group": "charts.example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
                 "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "properties": fields}}}]},
    })
}

fn helm(server: &Server, workspace: &Workspace, arguments: &str) -> Output {
    server.command("helm").args(words(arguments)).current_dir(workspace.path()).output().unwrap()
}

fn server_with_widgets(namespace: &str) -> &'static Server {
    let server: &Server = Server::shared();
    server.create_namespace(namespace);
    server.apply("test", &widgets()).unwrap();
    server.await_crd(&widgets());
    server
}

#[test]
#[ignore = "needs an API server, kustomize and helm"]
fn the_findings_are_what_the_server_refuses_under_each_way_of_applying() {
    let server: &Server = server_with_widgets("helm-apply");
    let containers = [
        TWICE,
        "env: [{name: A, value: a}, {name: B}]",
        "ports: [{containerPort: 80}, {containerPort: 80, protocol: TCP}]",
        "ports: [{containerPort: 80}, {containerPort: 80, protocol: UDP}]",
        "args: [a, a, null]",
        "bogus: 1",
        "bogus: null",
        "env: [{name: A, value: 1}]",
        "env: [{name: A, value: yes}]",
        "env: {}",
        "resources: []",
        "ports: [{containerPort: '80'}]",
        "ports: [{containerPort: 0120}]",
        "resources: {limits: {cpu: 0.5}}",
        "readinessProbe: {tcpSocket: {port: web}}",
    ];
    let pods = [
        "imagePullSecrets: [null]",
        "imagePullSecrets: [{name: a}, {name: a}]",
        "tolerations: [{operator: Exists, bogus: 1}]",
    ];
    let mut templates: Vec<String> =
        containers.iter().map(|it| deployment(it, "")).chain(pods.map(|it| deployment("", it))).collect();
    templates.extend(
        ["spec: {size: 1}", "spec: {bogus: 1}", "  finalizers: [a/b, a/b]"].map(|more| format!("{WIDGET}{more}\n")),
    );
    let nulls = ["size: null", "note: null", "mode: null", "parts: null", "extra: null", "extra: {a: null}"];
    templates.extend(nulls.map(|field| format!("{WIDGET}spec: {{{field}}}\n")));
    for (number, template) in templates.iter().enumerate() {
        let workspace = repository("2.9.4", &format!("{}---\n{}\n", release("shop", ""), widgets()), template);
        let passes = |method: bool| {
            helm(
                server,
                &workspace,
                &format!("install r{number}-{method} charts/app -n helm-apply --server-side={method}"),
            )
            .status
            .success()
        };
        let expected: &[&str] = match (passes(false), passes(true)) {
            (true, true) => &[],
            (true, false) => &["warning"],
            (false, _) => &["error"],
        };
        let findings: Vec<Value> = workspace.audit(&[]).findings("helm-apply");
        assert_eq!(Vec::from_iter(findings.iter().map(|it| &it["severity"])), expected, "{template}");
    }
}

#[test]
#[ignore = "needs kustomize and helm"]
fn it_says_when_server_side_apply_meets_a_release() {
    for (flux, more, target, expected) in [
        ("2.7.5", "", "2.7", None),
        ("2.7.5", "", "2.8", Some(("warning", "if Flux 2.8 or later installs it anew"))),
        ("2.9.4", "", "2.9", Some(("warning", "on a new install"))),
        ("2.9.4", "install: {serverSideApply: false}", "2.9", None),
        ("2.9.4", "upgrade: {serverSideApply: enabled}", "2.9", Some(("error", "at its next change"))),
    ] {
        let findings = repository(flux, &release("shop", more), &deployment(TWICE, ""))
            .audit(&["--target", target])
            .findings("helm-apply");
        assert_eq!(findings.len(), expected.iter().count(), "{flux} {more}");
        for (finding, (severity, when)) in findings.iter().zip(expected) {
            assert_eq!(
                (&finding["severity"], &finding["object"]["name"], &finding["line"]),
                (&json!(severity), &json!("shop"), &json!(11))
            );
            [when, "Deployment shop has MODE twice"].iter().for_each(|text| assert_says(&finding["message"], text));
        }
    }
}

#[test]
#[ignore = "needs an API server, kustomize and helm"]
fn a_stored_release_keeps_its_way_of_applying_and_serves_as_the_rendering() {
    let server: &Server = Server::shared();
    server.create_namespace("helm-stored");
    let workspace = repository("2.9.4", "", &deployment(TWICE, ""));
    let helm = |arguments: &str| {
        helm(server, &workspace, &format!("{arguments} shop charts/app -n helm-stored")).status.success()
    };
    assert!(helm("install --server-side=false") && helm("upgrade"));
    let found = |more: &str| {
        server.apply_yaml("test", &helm_release("v2", "shop", more).replace("flux-system", "helm-stored"));
        only(
            &Workspace::new().audit(&["--cluster", "--kubeconfig", &server.kubeconfig(), "-n", "helm-stored"]),
            "helm-apply",
        )
    };
    assert_says(&found("")["message"], "if it is installed anew");
    assert_eq!(found("upgrade: {serverSideApply: enabled}")["severity"], "error");
    assert!(!helm("upgrade --server-side=true"));
}

#[test]
#[ignore = "needs an API server, kustomize and helm"]
fn helm_4_waits_for_a_custom_resource() {
    let server: &Server = server_with_widgets("helm-wait");
    let template: String = format!("{WIDGET}status: {{conditions: [{{type: Ready, status: 'False'}}]}}\n");
    let workspace = repository("2.7.5", &format!("{}---\n{}\n", release("shop", ""), widgets()), &template);
    let passes = |wait: &str, limit: &str| {
        helm(server, &workspace, &format!("install {wait} charts/app -n helm-wait --wait={wait} --timeout={limit}"))
            .status
            .success()
    };
    assert!(passes("legacy", "2m") && !passes("watcher", "2s"));
    assert_says(&only(&workspace.audit(&[]), "helm-change")["message"], "also waits for each Widget");
    assert_eq!(workspace.audit(&words("--current 2.8")).findings("helm-change"), Vec::<Value>::new());
}

#[test]
#[ignore = "needs kustomize and helm"]
fn hooks_that_post_renderers_fail_on_or_change_are_found() {
    let account = "---\napiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: NAME\n";
    let hook = |name: &str| account.replace("NAME", name) + "  annotations: {helm.sh/hook: pre-install}\n";
    let same: String = account.replace("NAME", "app") + &hook("app");
    let patch = json!([{"kustomize": {"patches": [{"target": {"kind": "ServiceAccount"}, "patch": adding("/secrets", "[]")}]}}]);
    let severities = |flux: &str, more: &str, template: &str, target: &str| {
        serious(&repository(flux, &release("shop", more), template), target)
            .iter()
            .map(|it| it.split(" clusters").next().unwrap().to_owned())
            .collect::<Vec<String>>()
    };
    assert_eq!(severities("2.8.8", "", &same, ""), ["warning helm-change"]);
    assert_eq!(severities("2.8.8", "", &same, "--target 2.9"), ["error helm-change"]);
    assert_eq!(severities("2.8.8", "", &same, "--target 2.8"), [""; 0]);
    assert_eq!(severities("2.9.4", "", &same, ""), ["error helm-change"]);
    assert_eq!(severities("2.9.4", "postRenderStrategy: separate", &same, ""), [""; 0]);
    assert_eq!(severities("2.8.8", &format!("postRenderers: {patch}"), &hook("setup"), ""), ["warning helm-change"]);
    assert_eq!(severities("2.8.8", &format!("postRenderers: {patch}"), &account.replace("NAME", "app"), ""), [""; 0]);
}

#[test]
#[ignore = "needs kustomize and helm"]
fn the_rows_on_hooks_speak_only_for_charts_that_were_not_rendered() {
    let more = "postRenderers: [{kustomize: {}}]";
    let remote: String = release("remote", more).replace("GitRepository", "HelmRepository");
    for (flux, target, row) in [("2.8.8", "2.9", "post-render-hooks"), ("2.7.5", "2.8.5", "hooks-post-rendered")] {
        let workspace = repository(flux, &(release("local", more) + &remote), &format!("{SETTINGS}  a: b\n"));
        let mut findings: Vec<Value> = workspace.audit(&["--target", target]).findings("behaviour-change");
        findings.retain(|finding| finding["change"] == row);
        assert_eq!(Vec::from_iter(findings.iter().map(|it| &it["object"]["name"])), ["remote"], "{row}");
    }
}

#[test]
#[ignore = "needs kustomize and helm"]
fn rows_see_what_a_chart_gives_without_its_values_and_leave_it_out_of_kustomize_controllers_faults() {
    let template = "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: {{ .Values.name }}\n  annotations:\n    kustomize.toolkit.fluxcd.io/ssa: IfNotPresent\nspec:\n  {{- if true }}\n  ttlSecondsAfterFinished: 0\n  {{- end }}\n";
    let workspace = repository("2.7.5", &release("shop", "values: {name: private-word}"), template);
    let findings: Vec<Value> = workspace.audit(&words("--target 2.8.6")).findings("behaviour-change");
    let row = |id: &str| findings.iter().find(|finding| finding["change"] == id);
    assert_eq!(row("finished-jobs-healthy").unwrap()["file"], "charts/app/templates/a.yaml");
    assert!(!json!(findings).to_string().contains("private-word"), "{findings:?}");
    assert_eq!(row("skipped-objects-untracked"), None);
}

#[test]
#[ignore = "needs kustomize and helm"]
fn a_schema_that_is_none_and_a_stray_under_crds_are_found() {
    let workspace = repository("2.6.4", &release("shop", ""), &format!("{SETTINGS}  a: b\n"));
    workspace.write("charts/app/values.schema.json", r#"{"properties": {"a": {"required": true}}}"#);
    workspace.write("charts/app/crds/a.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: extra}}");
    let findings: Vec<Value> = workspace.audit(&words("--target 2.9")).findings("helm-change");
    let summary = |it: &Value| (it["severity"].clone(), it["breaksIn"].clone());
    assert_eq!(
        Vec::from_iter(findings.iter().map(summary)),
        [(json!("error"), json!("2.7.0")), (json!("warning"), json!("2.8.8"))]
    );
    workspace.write(
        "clusters/prod/apps.yaml",
        release("shop", "install: {disableSchemaValidation: true}\nupgrade: {disableSchemaValidation: true}"),
    );
    assert_eq!(serious(&workspace, "--target 2.7"), [""; 0]);
}
