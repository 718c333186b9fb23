//! A HelmRelease is rendered as helm-controller would, and what it emits is audited.

use serde_json::{Value, json};

use super::*;
use crate::git::builds::serious;

fn holder(kind: &str, name: &str, data: Value) -> String {
    let key: &str = if kind == "Secret" { "stringData" } else { "data" };
    format!(
        "---\n{}\n",
        json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "flux-system"}, key: data})
    )
}

fn values_seen(workspace: &Workspace, arguments: &str) -> Value {
    workspace.write("charts/app/templates/a.yaml", format!("{SETTINGS}  all: {{{{ toJson .Values | quote }}}}\n"));
    serde_json::from_str(rendered(workspace, arguments)[0]["data"]["all"].as_str().unwrap()).unwrap()
}

#[test]
#[ignore = "needs kustomize and helm"]
fn values_come_from_files_then_references_then_the_release() {
    let more = "    valuesFiles: [./charts/app/values.yaml, ./prod.yaml]\nvaluesFrom:\n  - {kind: ConfigMap, name: site}\n  \
                - {kind: Secret, name: given, valuesKey: host, targetPath: site.host}\nvalues: {d: inline, site: {host: inline, tls: true}}";
    let site: String = holder("ConfigMap", "site", json!({"values.yaml": "{c: map, d: map}"}));
    let workspace = repository("2.9.4", &(release("shop", more) + &site), "");
    workspace.write("charts/app/values.yaml", "{a: chart, b: chart, c: chart, d: chart}");
    workspace.write("prod.yaml", "{b: file, c: file}");
    workspace.write("given.txt", holder("Secret", "given", json!({"host": "shop.example.com"})));
    let expected = json!({"a": "chart", "b": "file", "c": "map", "d": "inline", "site": {"host": "shop.example.com", "tls": true}});
    assert_eq!(values_seen(&workspace, "--vars given.txt"), expected);
}

#[test]
#[ignore = "needs kustomize and helm"]
fn a_target_path_is_read_as_helm_reads_set() {
    let settings = [
        ("a.b", "1"),
        ("c[1].d", "TRUE"),
        (r"e\.f", "007"),
        ("g", "{x,2}"),
        ("h", r"x\,y"),
        ("i", "x=y"),
        ("j", "-3"),
        ("k[0][1]", "1.5"),
    ];
    let data: Value =
        settings.iter().enumerate().map(|(key, (_, value))| (format!("key{key}"), json!(value))).collect();
    let from = settings.iter().enumerate().map(|(key, (path, _))| json!({"kind": "ConfigMap", "name": "site", "valuesKey": format!("key{key}"), "targetPath": path}));
    let apps: String =
        release("shop", &format!("valuesFrom: {}", Value::from_iter(from))) + &holder("ConfigMap", "site", data);
    let workspace = repository("2.9.4", &apps, "");
    let ours: Value = values_seen(&workspace, "");
    let mut helm = std::process::Command::new(crate::support::server::program("helm"));
    helm.args(["template", "shop", "charts/app"]).args(settings.map(|(path, value)| format!("--set={path}={value}")));
    let theirs: Value = serde_yaml::from_slice(&helm.current_dir(workspace.path()).output().unwrap().stdout).unwrap();
    assert_eq!(ours, serde_json::from_str::<Value>(theirs["data"]["all"].as_str().unwrap()).unwrap());
}

#[test]
#[ignore = "needs kustomize and helm"]
fn the_chart_sees_its_release_and_its_cluster() {
    let data = "  where: {{ .Release.Namespace }}\n  version: {{ .Capabilities.KubeVersion.Version }}\n  \
                has: {{ range list \"helm.toolkit.fluxcd.io/v2\" \"helm.toolkit.fluxcd.io/v2beta1\" \"policy/v1/PodDisruptionBudget\" }}\
                {{ $.Capabilities.APIVersions.Has . }}.{{ end }}\n";
    let workspace = repository("2.9.4", &release("shop", "targetNamespace: web"), &format!("{SETTINGS}{data}"));
    let object: Value = rendered(&workspace, "").remove(0);
    assert_eq!((&object["metadata"]["name"], &object["data"]["where"]), (&json!("web-shop"), &json!("web")));
    assert_eq!(object["data"]["has"], "true.false.true.");
    assert_says(&object["data"]["version"], "v1.3");
}

#[test]
#[ignore = "needs kustomize and helm"]
fn crds_hooks_dependencies_and_post_renderers_follow_the_release() {
    let hook = |name: &str, event: &str| {
        format!(
            "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: {name}, annotations: {{helm.sh/hook: {event}}}}}}}\n"
        )
    };
    let workspace =
        repository("2.9.4", &release("shop", ""), &(hook("migrate", "pre-install") + &hook("probe", "test")));
    workspace.write(
        "charts/app/Chart.yaml",
        format!("{CHART}dependencies: [{{name: lib, version: 1.0.0, repository: 'file://../lib'}}]\n"),
    );
    workspace.write(
        "charts/app/crds/a.yaml",
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things}}",
    );
    workspace.write("charts/lib/Chart.yaml", CHART.replace("app", "lib"));
    workspace.write("charts/lib/templates/a.yaml", format!("{SETTINGS}  a: b\n"));
    let names = |more: &str| {
        workspace.write("clusters/prod/apps.yaml", release("shop", more));
        Vec::from_iter(rendered(&workspace, "").iter().map(|it| it["metadata"]["name"].as_str().unwrap().to_owned()))
            .join(" ")
    };
    assert_eq!(names(""), "things shop migrate");
    assert_eq!(
        names("install: {crds: Skip, disableHooks: true}\nupgrade: {disableHooks: true}\ntest: {enable: true}"),
        "shop probe"
    );
    let renaming = |from: &str, to: &str| json!({"kustomize": {"patches": [{"target": {"name": from}, "patch": adding("/metadata/name", &format!("\"{to}\""))}]}});
    assert_eq!(
        names(&format!("postRenderers: {}", json!([renaming("shop", "first"), renaming("first", "second")]))),
        "things second migrate"
    );
}

#[test]
#[ignore = "needs kustomize and helm"]
fn a_release_that_does_not_render_fails_at_the_line_of_its_template() {
    let apps: String = release("shop", "values: {host: a}") + &release("blog", "");
    let workspace =
        repository("2.9.4", &apps, &format!("{SETTINGS}  host: {{{{ required \"set host\" .Values.host }}}}\n"));
    let run = workspace.audit(&[]);
    let finding: Value = only(&run, "build-failed");
    assert_eq!((run.code, brief(&run)), (1, vec!["error build-failed charts/app/templates/a.yaml:6".to_owned()]));
    assert_eq!(
        (&finding["object"]["name"], &finding["appliedBy"][0]["helmRelease"]),
        (&json!("blog"), &json!("flux-system/blog"))
    );
    assert_says(&finding["message"], "set host");
    assert_eq!(run.json()["summary"]["charts"], json!({"built": 1, "failed": 1, "skipped": 0}));
    assert_says(&run.json()["builtWith"], "helm 4.");
}

#[test]
#[ignore = "needs kustomize and helm"]
fn each_kind_of_failure_points_at_what_to_change() {
    let fine: String = format!("{SETTINGS}  a: b\n");
    let bad_patch = json!([{"kustomize": {"patches": [{"target": {"kind": "ConfigMap"}, "patch": "[{\"op\": \"remove\", \"path\": \"/none\"}]"}]}}]);
    for (more, template, place) in [
        (String::new(), format!("{fine}  b: {{{{ .Values.a.b }}}}\n"), "charts/app/templates/a.yaml:7"),
        (String::new(), format!("{fine}  b: {{{{ nonsense }}}}\n"), "charts/app/templates/a.yaml:7"),
        (String::new(), format!("{fine}  a: c\n"), "charts/app/templates/a.yaml:1"),
        ("values: {size: big}".to_owned(), fine.clone(), "clusters/prod/apps.yaml:13"),
        ("    valuesFiles: [none.yaml]".to_owned(), fine.clone(), "clusters/prod/apps.yaml:13"),
        (format!("postRenderers: {bad_patch}"), fine.clone(), "clusters/prod/apps.yaml:13"),
    ] {
        let workspace = repository("2.9.4", &release("shop", &more), &template);
        workspace.write("charts/app/values.schema.json", r#"{"properties": {"size": {"type": "integer"}}}"#);
        assert_eq!(serious(&workspace, ""), [format!("error build-failed {place}")], "{more}{template}");
    }
}

#[test]
#[ignore = "needs kustomize and helm"]
fn a_chart_that_needs_the_cluster_or_an_unknown_value_is_a_note() {
    for (more, needed, note) in [
        ("", "(lookup \"v1\" \"Secret\" \"a\" \"b\").data", "looks up in the cluster"),
        ("valuesFrom: [{kind: Secret, name: elsewhere}]", ".Values.host", "give them with --vars"),
    ] {
        let template: String = format!("{SETTINGS}  a: {{{{ required \"no\" {needed} }}}}\n");
        let workspace = repository("2.9.4", &release("shop", more), &template);
        assert_eq!(serious(&workspace, ""), [""; 0]);
        assert_says(&workspace.audit(&[]).json()["notes"], note);
        assert_eq!(workspace.audit(&["--require-build"]).code, 3);
    }
}

fn emitting(version: &str) -> String {
    helm_release(version, "mesh", "").replace("  namespace: flux-system\n", "")
}

#[test]
#[ignore = "needs kustomize and helm"]
fn a_flux_object_of_a_chart_is_judged_as_it_is_rendered() {
    let workspace =
        repository("2.9.4", &release("shop", "values: {version: v2beta2}"), &emitting("{{ .Values.version }}"));
    assert_eq!(serious(&workspace, ""), ["error api-removed charts/app/templates/a.yaml:1"]);
    workspace.write(
        "charts/app/templates/a.yaml",
        format!("{{{{ if .Values.old }}}}\n{}{{{{ else }}}}\n{}{{{{ end }}}}\n", emitting("v2beta1"), emitting("v2")),
    );
    assert_eq!(serious(&workspace, ""), ["warning api-removed charts/app/templates/a.yaml:2"]);
    workspace.write("clusters/prod/apps.yaml", release("shop", "values: {old: true}"));
    assert_eq!(serious(&workspace, ""), ["error api-removed charts/app/templates/a.yaml:2"]);
}

#[test]
#[ignore = "needs kustomize and helm"]
fn a_kustomization_that_a_chart_emits_is_followed() {
    let template: String = kustomization("v1", "more", "{{ .Values.path }}", "");
    let workspace = repository("2.9.4", &release("shop", "values: {path: ./more}"), &template);
    workspace.write("more/blog.yaml", helm_release("v2", "blog", "timout: 5m"));
    let finding: Value = only(&workspace.audit(&[]), "field-unknown");
    assert_eq!(finding["appliedBy"], json!([{"cluster": "clusters/prod", "kustomization": "flux-system/more"}]));
}

#[test]
#[ignore = "needs kustomize and helm"]
fn a_chart_that_no_release_names_is_rendered_with_its_own_values() {
    let workspace = Workspace::with(&[
        ("Chart.yaml", CHART),
        ("values.yaml", "version: v2beta1\n"),
        ("templates/a.yaml", &emitting("{{ .Values.version }}")),
    ]);
    assert_eq!(serious(&workspace, "--current 2.9"), ["error api-removed templates/a.yaml:1"]);
    workspace.write("templates/b.yaml", "{{ fail \"give a host\" }}");
    assert_says(&workspace.audit(&words("--current 2.9 --require-build")).json()["notes"], "own values are not enough");
}

#[test]
#[ignore = "needs kustomize and helm"]
fn the_flux_that_a_chart_installs_is_found() {
    let instance = "apiVersion: fluxcd.controlplane.io/v1\nkind: FluxInstance\nmetadata: {name: flux}\nspec:\n  distribution:\n    version: {{ .Values.flux }}\n";
    for (template, value, method) in [
        (controllers("ghcr.io/fluxcd", &[("helm", ":{{ .Values.flux }}")]), "v1.2.0", "helm-chart"),
        (instance.to_owned(), "2.5.0", "operator"),
    ] {
        let workspace = repository("2.9.4", &release("flux", &format!("values: {{flux: {value}}}")), &template);
        let cluster: Value = workspace.audit(&[]).json()["clusters"][0].take();
        assert_eq!((&cluster["flux"], &cluster["method"]), (&json!("2.5.0"), &json!(method)));
    }
}

#[test]
#[ignore = "needs kustomize and helm"]
fn the_chart_of_another_repository_is_not_taken_for_one_at_the_same_path() {
    let elsewhere: String = release("shop", "").replace("name: flux-system}", "name: vendor}");
    let workspace = repository("2.9.4", &elsewhere, "{{ fail \"no\" }}");
    assert_eq!(serious(&workspace, ""), ["warning build-failed charts/app/templates/a.yaml:1"]);
    workspace.write("charts/app/Chart.yaml", CHART.replace("app", "platform"));
    assert_eq!(serious(&workspace, ""), [""; 0]);
    assert_says(&workspace.audit(&[]).json()["notes"], "--source flux-system/vendor=DIR");
}

#[test]
#[ignore = "needs kustomize and helm"]
fn a_plan_and_the_notes_name_what_a_template_emits() {
    let template: String = helm_release("v2beta1", "{{ .Release.Name }}-mesh", "");
    let workspace = repository("2.6.4", &release("shop", ""), &template);
    for command in ["plan", "notes"] {
        let text: String = workspace.run(&[command, ".", "--target", "2.7"]).stdout;
        assert!(text.contains("HelmRelease flux-system/shop-mesh"), "{text}");
    }
}

#[test]
#[ignore = "needs kustomize and helm"]
fn a_comma_in_a_value_for_a_target_path_fails_where_helm_refuses_it() {
    for value in ["a.example.com,b.example.com", "a,b=c", "a,", r"a\,b", "{a,b}"] {
        let from = "valuesFrom: [{kind: ConfigMap, name: site, valuesKey: hosts, targetPath: hosts}]";
        let workspace =
            repository("2.9.4", &(release("shop", from) + &holder("ConfigMap", "site", json!({"hosts": value}))), "");
        let mut helm = std::process::Command::new(crate::support::server::program("helm"));
        helm.args(["template", "shop", "charts/app", &format!("--set=hosts={value}")]).current_dir(workspace.path());
        assert_eq!(workspace.audit(&[]).code == 0, helm.output().unwrap().status.success(), "{value}");
    }
}

#[test]
#[ignore = "needs kustomize and helm"]
fn a_local_dependency_must_have_a_version_that_helm_accepts() {
    for range in ["1.x.x", "0.1.1", "0.1.2", "0.1", "~0.1.0", ">=0.0.0-0", "^0.2.0", "~0.0.0", "*"] {
        let workspace = repository("2.9.4", &release("shop", ""), "");
        let dependency: String =
            format!("dependencies: [{{name: lib, version: '{range}', repository: 'file://../lib'}}]\n");
        workspace.write("charts/app/Chart.yaml", format!("{CHART}{dependency}"));
        workspace.write("charts/lib/Chart.yaml", "apiVersion: v2\nname: lib\nversion: 0.1.2\ntype: library\n");
        let is_accepted: bool = workspace.audit(&[]).code == 0;
        let mut helm = std::process::Command::new(crate::support::server::program("helm"));
        helm.args(["dependency", "build", "--skip-refresh", "charts/app"]).current_dir(workspace.path());
        assert_eq!(is_accepted, helm.env("HOME", workspace.path()).output().unwrap().status.success(), "{range}");
    }
}

#[test]
fn a_charts_own_tests_are_no_error() {
    let suite = "tests:\n  - asserts:\n      - containsDocument: {kind: HelmRelease, apiVersion: helm.toolkit.fluxcd.io/v2beta1}\n";
    for (path, code) in [("charts/app/tests/a_test.yaml", 0), ("tests/a_test.yaml", 1)] {
        let workspace = Workspace::with(&[("charts/app/Chart.yaml", CHART), (path, suite)]);
        assert_eq!(workspace.audit(&words("--no-build --current 2.9")).code, code, "{path}");
    }
}

#[test]
#[ignore = "needs kustomize and helm"]
fn a_removed_field_that_comes_through_values_holds_its_template_back() {
    let template = |version: &str| {
        let spec = "interval: 5m\nchart:\n  spec:\n    chart: web\n    sourceRef: {kind: HelmRepository, name: web}\n    \
                    {{- toYaml .Values.extra | nindent 6 }}";
        object(&format!("helm/{version}"), "HelmRelease", "inner", spec)
    };
    let apps: String = release("shop", "values: {extra: {valuesFile: prod.yaml}}");
    let workspace = repository("2.6.4", &apps, &template("v2beta2"));
    workspace.run(&["fix"]);
    assert_eq!(workspace.read("charts/app/templates/a.yaml"), template("v2beta2"));
    workspace.write("charts/app/templates/a.yaml", template("v2"));
    assert_says(&only(&workspace.audit(&[]), "field-unknown")["message"], "valuesFile");
}
