//! The APIs that Kubernetes removes.

use serde_json::json;

use super::*;
use crate::git::builds::serious;
use crate::support::project_path;
use crate::support::server::Server;

const CRON_JOB: &str =
    "apiVersion: batch/v1beta1\nkind: CronJob\nmetadata:\n  name: report\nspec:\n  schedule: 0 3 * * *\n";
const BUDGET: &str = "apiVersion: policy/v1beta1\nkind: PodDisruptionBudget\nmetadata:\n  name: shop\nspec:\n  selector:\n    matchLabels: {a: b}\n";

#[test]
fn the_severity_follows_what_is_known_and_what_was_asked() {
    for (arguments, expected) in [
        ("--kubernetes-version 1.20 --current 0.36 --target 0.36", None),
        ("--kubernetes-version 1.24 --kubernetes-target 1.24", Some("warning kubernetes-api-deprecated")),
        ("--kubernetes-version 1.24", Some("warning kubernetes-api-removed")),
        ("--kubernetes-version 1.24 --kubernetes-target 1.25", Some("error kubernetes-api-removed")),
        ("--kubernetes-version 1.24 --target 2.6", Some("error kubernetes-api-removed")),
        ("--kubernetes-version 1.25", Some("error kubernetes-api-removed")),
        ("", Some("warning kubernetes-api-removed")),
    ] {
        let mut found: Vec<String> = brief(&audit_one(CRON_JOB, arguments));
        found.retain(|line| line.contains("kubernetes-api"));
        assert_eq!(found, Vec::from_iter(expected.map(|it| format!("{it} a.yaml:1"))), "{arguments}");
    }
    assert_says(
        &json!(Workspace::new().run(&words("audit --kubernetes-target 2.9")).stderr),
        "--kubernetes-target: `2.9` is not",
    );
}

#[test]
fn fix_moves_a_kind_with_its_patches_once_the_cluster_serves_the_new_version() {
    let overlay = "resources: [job.yaml]\npatches:\n  - path: patch.yaml\n  - target: {group: batch, version: v1beta1, kind: CronJob}\n    \
                   patch: '[{\"op\": \"add\", \"path\": \"/spec/suspend\", \"value\": true}]'\n";
    let files = [("job.yaml", CRON_JOB), ("patch.yaml", CRON_JOB), ("kustomization.yaml", overlay)];
    let workspace = Workspace::with(&files);
    workspace.run(&words("fix --kubernetes-version 1.20 --kubernetes-target 1.25"));
    files.iter().for_each(|(name, text)| assert_eq!(workspace.read(name), *text));
    let unbuilt = "fix --no-build --kubernetes-version 1.24 --kubernetes-target 1.25";
    assert_eq!(workspace.run(&words(unbuilt)).code, 1);
    files.iter().for_each(|(name, text)| assert_eq!(workspace.read(name), *text));
    assert_eq!(workspace.run(&words(&format!("{unbuilt} --unsafe"))).code, 0);
    files.iter().for_each(|(name, text)| assert_eq!(workspace.read(name), text.replace("v1beta1", "v1")));
}

#[test]
fn fix_leaves_what_would_mean_something_else() {
    let ingress = "apiVersion: extensions/v1beta1\nkind: Ingress\nmetadata: {name: shop}\n";
    let by_version = "resources: [a.yaml]\npatches: [{target: {version: v1beta1}, patch: '[]'}]\n";
    for (manifest, overlay) in [(ingress, ""), (&BUDGET.replace("{a: b}", "{}"), ""), (CRON_JOB, by_version)] {
        let workspace = Workspace::with(&[("a.yaml", manifest), ("kustomization.yaml", overlay)]);
        assert_eq!(workspace.run(&words("fix --unsafe --kubernetes-version 1.25")).code, 1);
        assert_eq!(workspace.read("a.yaml"), manifest);
    }
}

#[test]
#[ignore = "needs kustomize and helm"]
fn a_chart_is_judged_by_what_it_emits_today_and_on_the_target() {
    let choosing = |test: &str| {
        BUDGET.replace("policy/v1beta1", &format!("{{{{ ternary \"policy/v1beta1\" \"policy/v1\" ({test}) }}}}"))
    };
    let by_version: String = choosing("semverCompare \"<1.21-0\" .Capabilities.KubeVersion.Version");
    for (template, installed, expected) in [
        (BUDGET.to_owned(), "1.24", Some("error")),
        (choosing("true"), "1.24", Some("error")),
        (choosing(".Capabilities.APIVersions.Has \"policy/v1beta1\""), "1.25", Some("warning")),
        (by_version.clone(), "1.20", Some("warning")),
        (by_version, "1.24", None),
    ] {
        let workspace = repository("2.9.4", &release("shop", ""), &template);
        let mut found: Vec<String> =
            serious(&workspace, &format!("--kubernetes-version {installed} --kubernetes-target 1.25"));
        found.retain(|line| line.contains("kubernetes-api"));
        assert_eq!(
            found,
            Vec::from_iter(expected.map(|it| format!("{it} kubernetes-api-removed charts/app/templates/a.yaml:1"))),
            "{template}"
        );
    }
}

#[test]
#[ignore = "needs kustomize and helm"]
fn a_branch_that_no_release_takes_is_a_warning() {
    let workspace =
        repository("2.9.4", &release("shop", ""), &format!("{{{{ if .Values.old }}}}\n{BUDGET}{{{{ end }}}}"));
    assert_eq!(serious(&workspace, ""), ["warning kubernetes-api-removed charts/app/templates/a.yaml:2"]);
}

#[test]
fn a_plan_moves_each_api_before_the_kubernetes_step_that_removes_it() {
    let flow = "apiVersion: flowcontrol.apiserver.k8s.io/v1beta3\nkind: FlowSchema\nmetadata: {name: a}\n";
    let workspace = Workspace::with(&[("job.yaml", CRON_JOB), ("flow.yaml", flow)]);
    let plan: Value = workspace
        .run(&words(
            "plan . --current 2.0.1 --target 2.6 --kubernetes-version 1.24 --kubernetes-target 1.33 --format json",
        ))
        .json();
    let steps = plan["hops"].as_array().unwrap().iter().flat_map(|hop| hop["steps"].as_array().unwrap());
    let steps: Vec<&Value> = steps.filter(|step| step["kind"] == "kubernetes").collect();
    assert_eq!(
        Vec::from_iter(steps.iter().map(|step| &step["items"][0]["places"])),
        [&json!(["job.yaml:1"]), &json!(["flow.yaml:1"])]
    );
    assert_says(&steps[0]["commands"], "--kubernetes-version 1.24 --kubernetes-target 1.3");
    assert_says(&steps[1]["title"], "to 1.33");
}

#[test]
#[ignore = "needs an API server"]
fn a_stored_manifest_with_a_removed_api_is_found() {
    use base64::{Engine, engine::general_purpose::STANDARD};
    let server: &Server = Server::shared();
    server.create_namespace("stored-api");
    let revision = json!({"name": "old", "namespace": "stored-api", "version": 1, "info": {"status": "deployed"}, "manifest": BUDGET});
    let metadata = json!({"name": "sh.helm.release.v1.old.v1", "namespace": "stored-api", "labels": {"owner": "helm", "status": "deployed"}});
    server.apply("helm", &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"release": STANDARD.encode(revision.to_string())}})).unwrap();
    let finding: Value = only(
        &Workspace::new().audit(&["--cluster", "--kubeconfig", &server.kubeconfig(), "-n", "stored-api"]),
        "helm-stored-api",
    );
    assert_eq!(finding["severity"], "error");
    assert_says(&finding["message"], "PodDisruptionBudget policy/v1beta1");
}

#[test]
#[ignore = "needs an API server"]
fn the_table_agrees_with_a_server_that_has_every_api_on() {
    let options = crate::support::server::Options {
        flags: &["--runtime-config=api/all=true", "--feature-gates=AllAlpha=true,AllBeta=true"],
        ..Default::default()
    };
    let server = Server::with(options);
    let minor: u64 = server.get("/version").unwrap()["minor"].as_str().unwrap().trim_end_matches('+').parse().unwrap();
    let table: Value =
        serde_yaml::from_str(&std::fs::read_to_string(project_path("rules/kubernetes-apis.yaml")).unwrap()).unwrap();
    for row in table["apis"].as_array().unwrap() {
        let reply = server.get(&format!("/apis/{}", row["api"].as_str().unwrap()));
        let resources: Value = if reply.is_success() { reply.unwrap()["resources"].take() } else { json!([]) };
        let is_due: bool = (row["introduced"].as_u64().unwrap_or(0)..row["removed"].as_u64().unwrap()).contains(&minor);
        for kind in row["kinds"].as_array().unwrap() {
            assert_eq!(resources.as_array().unwrap().iter().any(|it| it["kind"] == *kind), is_due, "{kind} of {row}");
        }
    }
}

#[test]
fn fix_leaves_a_kind_that_a_patch_selects_from_what_is_not_here() {
    let by_target: Value = json!([{"target": {"version": "v1beta1", "kind": "CronJob"}, "patch": "[]"}]);
    for patches in [by_target, json!([{"patch": CRON_JOB}])] {
        let holders: [(&str, String); 2] = [
            ("release.yaml", release("shop", &format!("postRenderers: [{{kustomize: {{patches: {patches}}}}}]"))),
            ("app/kustomization.yaml", format!("resources: ['https://example.com/base']\npatches: {patches}\n")),
        ];
        for (name, text) in holders {
            let workspace = Workspace::with(&[("job.yaml", CRON_JOB), (name, &text)]);
            let run = workspace.run(&words("fix --unsafe --no-build --current 2.9 --kubernetes-version 1.25"));
            assert_says(&json!(run.stdout + &run.stderr), "selects by this version from");
            assert_eq!([workspace.read("job.yaml"), workspace.read(name)], [CRON_JOB, &text]);
        }
    }
}

#[test]
#[ignore = "needs kustomize"]
fn fix_leaves_a_budget_whose_selector_a_patch_empties() {
    for (emptied, is_moved) in [("/spec/selector/matchLabels", false), ("/spec/selector", true)] {
        let patch: String = json!([{"op": "remove", "path": emptied}]).to_string();
        let patches: Value = json!([{"target": {"name": "shop"}, "patch": patch}]);
        let workspace = repository("2.9.4", BUDGET, "");
        let overlay = json!({"resources": ["flux-system", "apps.yaml"], "patches": patches});
        workspace.write("clusters/prod/kustomization.yaml", overlay.to_string());
        workspace.run(&words("fix --unsafe"));
        assert_eq!(workspace.read("clusters/prod/apps.yaml") != BUDGET, is_moved, "{emptied}");
    }
}

#[test]
#[ignore = "needs kustomize and helm"]
fn fix_asks_for_a_new_version_of_a_chart_that_it_edits() {
    let run = repository("2.9.4", &release("shop", ""), CRON_JOB).run(&["fix"]);
    assert_says(&json!(run.stdout + &run.stderr), "raise the version in charts/app/Chart.yaml");
}

#[test]
#[ignore = "needs kustomize and helm"]
fn a_chart_that_refuses_the_target_kubernetes_blocks_the_step_to_it() {
    let workspace = repository("2.9.4", &release("shop", ""), "");
    workspace.write("charts/app/Chart.yaml", format!("{CHART}kubeVersion: '>=1.25.0-0 <1.35.0-0'\n"));
    let within = workspace.audit(&words("--kubernetes-version 1.33.1 --kubernetes-target 1.34"));
    assert_eq!(within.code, 0, "{within:?}");
    let run = workspace.audit(&words("--kubernetes-version 1.33.1 --kubernetes-target 1.36"));
    let finding: Value = only(&run, "build-failed");
    assert_eq!((run.code, &finding["breaksInKubernetes"]), (1, &json!("1.35.0")));
    let text = workspace.run(&words("audit --kubernetes-version 1.33.1 --kubernetes-target 1.36")).stdout;
    assert_says(&json!(text), "Not ready for the target Kubernetes");
}
