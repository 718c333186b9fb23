//! What each format shows, and what none may.

use super::{briefs, committed, config_map, diff, replace};
use crate::git::manifests::helm_release;
use crate::support::Workspace;

const FORMATS: [&str; 3] = ["text", "markdown", "json"];

#[test]
#[ignore = "needs kustomize"]
fn clusters_with_the_same_changes_share_a_section() {
    let settings: String = config_map("settings", r#"{app.conf: "a\nb\nc\nd\ne\nf\n"}"#);
    let namespace: &str = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n";
    let workspace: Workspace =
        committed(&["east", "west"], "", &[("apps/settings.yaml", &settings), ("apps/ns.yaml", namespace)]);
    replace(&workspace, "apps/web.yaml", "'app:1'", "'app:2', env: [{name: A, value: b}]");
    replace(&workspace, "apps/settings.yaml", r"\ne\n", r"\nE\n");
    std::fs::remove_file(workspace.path().join("apps/ns.yaml")).unwrap();
    for format in FORMATS {
        insta::assert_snapshot!(format, workspace.run(&["diff", "--base", "HEAD", "--format", format]).stdout);
    }
}

#[test]
#[ignore = "needs kustomize"]
fn secret_data_helm_values_and_variables_are_masked_but_their_changes_show() {
    let secret: &str = "{apiVersion: v1, kind: Secret, metadata: {name: vars, namespace: flux-system}, stringData: {PW: hidden-one}}\n";
    let values: &str =
        "valuesFrom: [{kind: ConfigMap, name: values}]\nvalues: {key: hidden-one-a, env: [{name: hidden-one-b}]}";
    let files = [
        ("clusters/prod/vars.yaml", secret),
        ("apps/shop.yaml", &helm_release("v2", "shop", values)),
        ("apps/values.yaml", &config_map("values", "{values.yaml: 'key: hidden-one-c'}")),
        (
            "apps/user.yaml",
            &config_map("user", "{dsn: 'x ${PW} ${GIVEN:=none}', url: 'https://u:hidden-one-d@example.com'}"),
        ),
    ];
    let workspace: Workspace =
        committed(&["prod"], "postBuild: {substituteFrom: [{kind: Secret, name: vars}]}", &files);
    files.iter().for_each(|(name, _)| {
        replace(&workspace, name, "hidden-one", if name.ends_with("vars.yaml") { "hidden-two" } else { "hidden-3" })
    });
    let expected =
        ["ConfigMap/user", "ConfigMap/values", "HelmRelease/shop", "Secret/vars"].map(|it| format!("changed {it}"));
    assert_eq!(briefs(&diff(&workspace)), expected);
    for format in FORMATS {
        let run = workspace.run(&["diff", "--base", "HEAD", "--format", format, "--var", "GIVEN=hidden-given"]);
        assert!(run.stdout.contains(".spec.values.key") && run.stdout.contains(".data.PW"), "{run:?}");
        assert!(!run.stdout.contains("hidden") && !run.stdout.contains("aGlkZGVu"), "{}", run.stdout);
    }
}

#[test]
#[ignore = "needs kustomize"]
fn a_value_stays_text_in_a_terminal_a_log_and_a_comment() {
    let workspace: Workspace = committed(&["prod"], "", &[("apps/a.yaml", &config_map("a", "{a: b}"))]);
    workspace.write("apps/a.yaml", config_map("a", r#"{a: "\e[31m\n```\n::error::x\n##[group]\n"}"#));
    for format in FORMATS {
        let text: String = workspace.run(&["diff", "--base", "HEAD", "--format", format]).stdout;
        assert!(!text.contains('\x1b') && !text.contains("##["), "{text}");
        assert!(text.lines().all(|line| !line.trim_start().starts_with("::")), "{text}");
        assert_eq!(text.contains("````diff"), format == "markdown", "{text}");
    }
}
