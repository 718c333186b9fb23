//! `diff --base` inside charts.

use super::*;
use crate::diff::briefs;
use crate::support::Run;
use crate::support::git::commit;

const HOOK: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: hook\n  annotations: {helm.sh/hook: pre-upgrade}\n\
                    data: {token: {{ .Values.token }}}\n";

fn with_token(token: &str) -> String {
    release("web", &format!("values: {{token: {token}}}"))
}

fn committed(apps: &str) -> Workspace {
    let workspace: Workspace = repository("2.9.4", apps, &deployment("args: [{{ .Values.token }}]", ""));
    workspace.write("charts/app/templates/hook.yaml", HOOK);
    commit(&workspace);
    workspace
}

fn diff(workspace: &Workspace) -> Run {
    workspace.run(&words("diff --base HEAD --format json"))
}

#[test]
#[ignore = "needs helm and kustomize"]
fn a_new_value_restarts_the_pods_that_get_it_and_is_not_shown() {
    let workspace: Workspace = committed(&with_token("first-secret"));
    assert_eq!(diff(&workspace).code, 0);
    workspace.write("clusters/prod/apps.yaml", with_token("second-secret"));
    let run: Run = diff(&workspace);
    assert_eq!(briefs(&run), ["changed Deployment/web, restart", "changed HelmRelease/web"]);
    assert!(!run.stdout.contains("-secret"), "{run:?}");
}

#[test]
#[ignore = "needs helm and kustomize"]
fn a_changed_template_waits_for_a_new_chart_version_unless_the_strategy_is_revision() {
    let by_revision: String = release("web", "    reconcileStrategy: Revision");
    for (apps, version, held) in
        [(with_token("a"), "1.0.0", ", held"), (with_token("a"), "1.0.1", ""), (by_revision, "1.0.0", "")]
    {
        let workspace: Workspace = committed(&apps);
        workspace.write("charts/app/Chart.yaml", CHART.replace("1.0.0", version));
        workspace.write("charts/app/templates/a.yaml", format!("{SETTINGS}  a: b\n"));
        assert_eq!(
            briefs(&diff(&workspace)),
            [format!("created ConfigMap/web{held}"), format!("pruned Deployment/web{held}")]
        );
    }
}

#[test]
#[ignore = "needs helm and kustomize"]
fn a_renamed_release_is_installed_anew_whatever_its_charts_version() {
    let workspace: Workspace =
        repository("2.9.4", &release("web", ""), "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: fixed}\n");
    commit(&workspace);
    workspace.write("charts/app/templates/NOTES.txt", "Installed.\n");
    workspace.write("clusters/prod/apps.yaml", release("web", "releaseName: other"));
    assert_eq!(
        briefs(&diff(&workspace)),
        ["changed HelmRelease/web, release-uninstalled", "recreated ConfigMap/fixed"]
    );
}

#[test]
#[ignore = "needs helm and kustomize"]
fn a_chart_in_a_git_source_that_is_not_recognised_is_named_as_left_out() {
    let workspace: Workspace =
        committed(&with_token("a").replace("name: flux-system}", "name: other}").replace("./charts/app", "./chart"));
    let notes: String = diff(&workspace).json()["notes"].to_string();
    assert!(notes.contains("not compared: what HelmRelease") && notes.contains("--source"), "{notes}");
}

#[test]
#[ignore = "needs helm and kustomize"]
fn new_values_with_new_templates_are_certain_only_under_a_new_chart_version() {
    for (version, doubt) in [("1.0.0", ", uncertain"), ("1.0.1", "")] {
        let workspace: Workspace = committed(&with_token("a"));
        workspace.write("clusters/prod/apps.yaml", with_token("b"));
        workspace.write("charts/app/Chart.yaml", CHART.replace("1.0.0", version));
        workspace.write("charts/app/templates/a.yaml", deployment("command: [{{ .Values.token }}]", ""));
        assert_eq!(briefs(&diff(&workspace))[0], format!("changed Deployment/web, restart{doubt}"));
    }
}

#[test]
#[ignore = "needs kustomize"]
fn what_rests_on_variables_that_have_left_git_is_not_certain() {
    let sync = "interval: 5m\npath: ./apps\nprune: true\nsourceRef: {kind: GitRepository, name: flux-system}\n\
                postBuild: {substituteFrom: [{kind: ConfigMap, name: site}]}";
    let settings = |name: &str, value: &str| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, namespace: flux-system}}, data: {{HOST: '{value}'}}}}"
        )
    };
    let workspace: Workspace = repository("2.9.4", &object("kustomize/v1", "Kustomization", "apps", sync), "");
    workspace.write("clusters/prod/site.yaml", settings("site", "shop.example.com"));
    workspace.write("apps/web.yaml", settings("web", "${HOST}"));
    commit(&workspace);
    workspace.write("clusters/prod/site.yaml", "");
    assert_eq!(briefs(&diff(&workspace)), ["changed ConfigMap/web, uncertain", "pruned ConfigMap/site"]);
}
