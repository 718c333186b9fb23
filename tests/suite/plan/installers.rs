//! What the upgrade step says for each way of installing Flux.

use serde_json::{Value, json};

use super::release::POLICY;
use super::{assert_lacks, commands, plan, steps_of};
use crate::git::manifests::{FLUX_2_6, assert_says, bootstrap, controllers, kustomization_file};
use crate::support::{Workspace, words};

const COMPONENTS: &str = "flux-system/gotk-components.yaml";

fn upgrade(files: &[(&str, &str)], arguments: &str) -> Value {
    steps_of(&plan(&Workspace::with(files), &format!(". {arguments}")), "upgrade")[0].clone()
}

fn export(registry: &str) -> String {
    format!("# Flux Version: v2.6.4\n{}", controllers(registry, &FLUX_2_6))
}

fn instance(distribution: &str) -> String {
    format!(
        "apiVersion: fluxcd.controlplane.io/v1\nkind: FluxInstance\nmetadata: {{name: flux}}\nspec: {{distribution: {{{distribution}}}}}\n"
    )
}

#[test]
fn an_export_repeats_every_option_and_names_what_has_none() {
    let pod = "imagePullSecrets: [{name: pull}], tolerations: [{key: a/b, operator: Exists}, {key: c, operator: Exists}], \
               containers: [{args: [--log-level=debug, --watch-all-namespaces=false, --concurrent=9, \
               \"--events-addr=http://notification-controller.gitops.svc.k8s.example.com./\"], ";
    let file: String =
        export("example.com/flux") + &controllers("example.com/flux", &[("image-reflector", ":v0.35.2")]);
    let file: String = file.replace("containers: [{", pod).replace("flux-system", "gitops");
    let step: Value = upgrade(&[(COMPONENTS, &file)], "--target 2.7");
    let flags = "--export --version=v2.7.5 --namespace=gitops --components=source-controller,kustomize-controller,helm-controller \
                 --components-extra=image-reflector-controller --registry=example.com/flux --image-pull-secret=pull \
                 --cluster-domain=k8s.example.com --log-level=debug --toleration-keys=a/b,c --watch-all-namespaces=false \
                 --network-policy=false)";
    assert_says(&step["commands"], flags);
    assert_says(&step["items"], "`--concurrent` of helm-controller");
    let plain: Value = upgrade(&[(COMPONENTS, &(export("ghcr.io/fluxcd") + POLICY))], "--target 2.7");
    assert_says(&plain["commands"], ",helm-controller)");
    let is_catalog_note = |item: &Value| item["text"].as_str().unwrap().starts_with("From Flux 2.7: ");
    assert!(plain["items"].as_array().into_iter().flatten().all(is_catalog_note), "{plain:#}");
}

#[test]
fn an_overlays_images_are_moved_by_hand_and_do_not_become_the_registry() {
    let images: String = FLUX_2_6.iter().map(|(name, tag)| format!("- {{name: ghcr.io/fluxcd/{name}-controller, newName: example.com/m/flux-{name}-controller, newTag: {}}}\n", &tag[1..])).collect();
    let overlay: String = kustomization_file(&format!("resources: [gotk-components.yaml]\nimages:\n{images}"));
    let step = upgrade(
        &[(COMPONENTS, &export("ghcr.io/fluxcd")), ("flux-system/kustomization.yaml", &overlay)],
        "--target 2.7",
    );
    assert_says(&step["commands"], "flux install --export");
    assert_lacks(&step["commands"], "--registry");
    assert_says(&step["items"], "Mirror the new images to `example.com/m`");
    assert_says(&step["items"], "move source-controller to v1.7.4");
}

#[test]
fn a_file_whose_other_objects_would_be_lost_gets_no_command() {
    let monitor = "---\nkind: PodMonitor\nmetadata: {name: flux, labels: {app.kubernetes.io/part-of: flux}}\n";
    let step: Value = upgrade(&[(COMPONENTS, &(export("ghcr.io/fluxcd") + monitor))], "--target 2.7");
    assert_eq!(commands(&step), [""; 0]);
    assert_says(&step["items"], "Flux would prune them: PodMonitor flux");
}

#[test]
fn the_check_is_for_the_release_that_the_chart_installs() {
    let chart = |version: &str, target: &str| {
        upgrade(
            &[("Chart.yaml", &format!("dependencies: [{{name: flux2, version: {version}}}]\n"))],
            &format!("--target {target}"),
        )
    };
    for (from, target, text, flux) in [
        ("2.17.2", "2.8", "to exactly 2.18.3", "2.8.5"),
        ("2.17.2", "2.8.2", "to exactly 2.18.1", "2.8.2"),
        ("2.18.3", "2.8.8", "No chart is known", "2.8.8"),
        ("2.18.3", "2.9", "No chart is known", "2.9"),
    ] {
        let step: Value = chart(from, target);
        assert_says(&step, text);
        assert_says(&step["verify"], &format!("--flux {flux} "));
    }
    let release = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: flux}\n\
                   spec: {chart: {spec: {chart: flux2, version: 2.17.2}}, values: {installCRDs: false}}\n";
    assert_says(&upgrade(&[("a.yaml", release)], "--target 2.8")["items"], "does not manage the CRDs");
}

#[test]
fn the_operator_must_hold_the_release_and_never_goes_down_a_minor() {
    for (distribution, target, operator, flux, reversible) in [
        ("version: 2.8.8", "2.9.4", "v0.58.0", "2.9.4", false),
        ("version: 2.8.0", "2.8.4", "v0.45.0", "2.8.3", true),
        ("version: 2.8.0, artifact: \"oci://example.com/manifests\"", "2.8.4", "v0.45.0", "2.8.4", true),
        ("version: 2.9.4", "2.9.6", "a release that holds Flux 2.9.6", "2.9.6", true),
    ] {
        let plan: Value =
            plan(&Workspace::with(&[("a.yaml", &instance(distribution))]), &format!(". --target {target}"));
        assert_says(&steps_of(&plan, "operator")[0]["title"], operator);
        assert_says(&steps_of(&plan, "upgrade")[0]["items"], &format!("`distribution.version` to {flux},"));
        assert_says(&steps_of(&plan, "gate")[0]["verify"], &format!("--flux {flux} "));
        assert_eq!(plan["hops"][0]["reversible"], reversible, "{target}");
    }
    let floating: Value =
        plan(&Workspace::with(&[("a.yaml", &instance("version: 2.x"))]), ". --current 2.8.8 --target 2.9.4");
    assert_says(&steps_of(&floating, "operator")[0]["items"], "First set `distribution.version` to 2.8.8");
}

#[test]
fn terraform_is_pinned_at_every_hop_and_not_run_inside_a_module() {
    let module = |resource: &str| {
        let required = "terraform {\n  required_providers {\n    flux = { source = \"fluxcd/flux\", version = \"1.5.1\" }\n  }\n}\n";
        Workspace::with(&[(
            "main.tf",
            &format!("{required}resource \"flux_bootstrap_git\" \"this\" {{\n  {resource}\n}}\n"),
        )])
    };
    let embedded: Value = plan(&module("embedded_manifests = true"), ". --target 2.9");
    let [first, second] = steps_of(&embedded, "upgrade")[..] else { panic!("{embedded:#}") };
    assert_says(&first["items"], r#"`version = \"1.7.6\"`, which embeds Flux 2.7.5"#);
    assert_says(&second["items"], r#"`version = \"~> 1.9.0\"`"#);
    assert_eq!((commands(first), &embedded["clusters"][0]["stops"]), (Vec::new(), &json!(["2.7.5", "2.9"])));
    let stated: Value = plan(&module("version = \"v2.7.5\""), ". --target 2.8.8");
    assert_says(&steps_of(&stated, "upgrade")[0]["items"], r#"Set `version = \"v2.8.8\"`"#);
    assert_says(&steps_of(&stated, "upgrade")[0]["rollback"], "do not revert");
}

#[test]
fn what_terraform_committed_is_not_edited_by_hand() {
    let workspace =
        Workspace::with(&[("main.tf", "resource \"flux_bootstrap_git\" \"this\" {\n  path = \"clusters/prod\"\n}\n")]);
    bootstrap(&workspace, "prod", "2.6.4", &FLUX_2_6);
    let plan: Value = plan(&workspace, ". --target 2.7");
    assert_says(steps_of(&plan, "upgrade")[0], "1.7.6");
    assert_lacks(steps_of(&plan, "upgrade")[0], "gotk-components.yaml");
}

#[test]
fn a_clouds_flux_gets_no_command_and_no_promise() {
    let step = upgrade(&[("a.yaml", &controllers("registry.example.com/oss/fluxcd", &FLUX_2_6))], "--target 2.7");
    assert_says(&step["details"], "upgrade its extension");
    assert!(commands(&step).is_empty() && step["rollback"].as_str().unwrap().starts_with("None"), "{step:#}");
}

#[test]
fn a_snapshots_name_is_no_context() {
    let arguments = "repo --snapshot cluster.json --snapshot cluster.json --target 2.7";
    for command in ["plan", "audit"] {
        let text: String =
            Workspace::from_fixture("demo").run(&words(&format!("{command} {arguments} --format json"))).stdout;
        assert!(text.contains("${CONTEXT_PROD:?}") && text.contains("${CONTEXT_PROD_CLUSTER_JSON:?}"), "{text}");
        assert!(!text.contains("--context prod"), "{text}");
    }
}

#[test]
fn a_namespace_that_narrows_the_read_reaches_no_command() {
    let workspace = Workspace::from_fixture("demo");
    let mut snapshot: Value = serde_json::from_str(&workspace.read("cluster.json")).unwrap();
    snapshot["cluster"]["namespace"] = json!("narrow");
    workspace.write("cluster.json", snapshot.to_string());
    let plan: Value = plan(&workspace, "--snapshot cluster.json --target 2.7");
    assert_says(&plan["summary"]["notChecked"], "the namespace narrow");
    assert_says(&plan["hops"], " --apply");
    assert_lacks(&plan["hops"], "narrow");
}
