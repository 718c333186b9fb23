//! Runs every printed command of each install method in bash, against a real API server.

use serde_json::{Value, json};

use super::release::{self, POLICY, SOURCE};
use super::terminal::Terminal;
use super::{commands, plan, steps, steps_of};
use crate::git::manifests::{FLUX_2_6, bootstrap, kustomization, kustomization_file};
use crate::support::Workspace;
use crate::support::git::commit;
use crate::support::server::{ADMIN, Options, Server, kubeconfig};

const OLD: &str = "2.7.5";
const NEW: &str = "2.8.5";
/// As a context and as a directory.
const NAME: &str = "-eu prod $(touch injected) 'a\"";
/// Whoever a command would act as if it lost the kubeconfig or the context.
const BYSTANDER: &str = "bystander";

struct Scene {
    server: Server,
    repository: Workspace,
    /// Of Flux's own objects.
    metadata: Value,
}

fn exported() -> Value {
    json!({"labels": {"app.kubernetes.io/version": "v$VERSION"}})
}

fn applied_by_flux(mut metadata: Value) -> Value {
    for key in ["name", "namespace"] {
        metadata["labels"][format!("kustomize.toolkit.fluxcd.io/{key}")] = json!("flux-system");
    }
    metadata
}

impl Scene {
    fn new(metadata: Value) -> Self {
        let server = Server::with(Options { users: &[BYSTANDER], ..Options::default() });
        release::install(&server, &release::objects(OLD, &metadata));
        server.apply_yaml("kustomize-controller", SOURCE);
        release::roll_out(&server);
        release::reconcile(&server, "True");
        Self { server, repository: Workspace::with(&[("source.yaml", SOURCE)]), metadata }
    }

    /// Returns the path of the kubeconfig to use. In the default one, the same context leads elsewhere.
    fn open(&self, terminal: &Terminal<'_>) -> String {
        let (url, certificate) = (format!("https://127.0.0.1:{}", self.server.port), self.server.certificate());
        terminal.home.write(".kube/config", kubeconfig(&[(NAME, &url, BYSTANDER)], &certificate).to_string());
        let own: Value = kubeconfig(&[("current", &url, BYSTANDER), (NAME, &url, ADMIN)], &certificate);
        terminal.home.write("my clusters", own.to_string());
        terminal.home.path().join("my clusters").display().to_string()
    }

    /// Follows the plan to its end, and returns the calls of the upgrade's commands.
    ///
    /// `new_file` is the metadata in what the stand-ins fetch. `edits` are what the plan leaves to a person.
    fn follow(&self, new_file: &Value, edits: &[(&str, &str, &str)]) -> Vec<String> {
        commit(&self.repository);
        let terminal = Terminal::new(&self.repository);
        terminal.home.write("release.yaml", release::yaml(&release::objects(NEW, new_file)));
        let (kubeconfig, context) = (self.open(&terminal), format!("--context={NAME}"));
        let arguments = ["plan", ".", "--kubeconfig", &kubeconfig, &context, "--target", NEW, "--format", "json"];
        let plan: Value = self.repository.run(&arguments).json();
        let mut calls: Vec<String> = Vec::new();
        for step in steps(&plan) {
            let (is_upgrade, verify) = (step["kind"] == "upgrade", step["verify"].as_str().unwrap());
            if is_upgrade {
                assert_eq!(terminal.paste(&verify.replace(" --wait 10m", ""), 0).code, 1, "it passes on the old Flux");
                for (file, old, new) in edits {
                    self.repository.write(file, self.repository.read(file).replace(old, new));
                }
            }
            for command in commands(step) {
                terminal.shellcheck(command);
                terminal.succeed_after_every_failure(command);
                calls.extend(terminal.calls().iter().filter(|_| is_upgrade).map(|call| call.join(" ")));
            }
            let installs_itself = |call: &String| call.contains("context") && !call.contains(" patch ");
            if is_upgrade && !calls.iter().any(installs_itself) {
                release::install(&self.server, &release::objects(NEW, &self.metadata));
            }
            release::roll_out(&self.server);
            release::reconcile(&self.server, "True");
            terminal.shellcheck(verify);
            terminal.succeed(&verify.replace(" --wait 10m", ""));
        }
        assert_eq!(steps_of(&plan, "gate").len(), 1, "{plan:#}");
        assert_eq!(self.server.audit_log(), [Value::Null; 0]);
        assert!(!self.repository.path().join("injected").exists());
        // The log would have shown a command that went astray.
        assert_ne!(terminal.paste("kubectl get crd", 0).code, 0);
        assert!(!self.server.audit_log().is_empty());
        calls
    }
}

#[track_caller]
fn assert_called(calls: &[String], start: &str, end: &str) {
    assert!(calls.iter().any(|call| call.starts_with(start) && call.ends_with(end)), "{calls:#?}");
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kubectl and shellcheck"]
fn bootstrap_keeps_the_other_objects_of_its_file() {
    let (scene, file) = (Scene::new(applied_by_flux(exported())), format!("{NAME}/flux.yaml"));
    let own: String = format!("---\n# Ours\n{}", kustomization("v1", "root", "./apps", "suspend: true"));
    scene.repository.write(&file, release::yaml(&release::objects(OLD, &exported())) + &own);
    assert_called(&scene.follow(&exported(), &[]), "flux install --export --version=v2.8.5", "");
    assert!(scene.repository.read(&file) == release::yaml(&release::objects(NEW, &exported())) + &own);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kubectl and shellcheck"]
fn flux_install_keeps_its_namespace_and_its_lack_of_policies() {
    let calls: Vec<String> = Scene::new(exported()).follow(&exported(), &[]);
    assert_called(&calls, "flux install --kubeconfig", "source-watcher --network-policy=false");
    assert!(calls.iter().any(|call| call.contains("--version=v2.8.5 --namespace=flux-system")), "{calls:?}");
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kubectl and shellcheck"]
fn a_vendored_release_is_replaced_whole() {
    let (scene, plain) = (Scene::new(applied_by_flux(json!({}))), json!({"labels": {}}));
    scene.repository.write("install.yaml", release::yaml(&release::objects(OLD, &plain)) + POLICY);
    assert_called(&scene.follow(&plain, &[]), "curl", "/v2.8.5/install.yaml");
    assert!(scene.repository.read("install.yaml") == release::yaml(&release::objects(NEW, &plain)));
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kubectl and shellcheck"]
fn a_release_that_flux_applies_from_its_url_is_not_applied_by_hand() {
    let scene = Scene::new(applied_by_flux(json!({})));
    let url = format!("https://github.com/fluxcd/flux2/releases/download/v{OLD}/install.yaml");
    scene.repository.write("flux/kustomization.yaml", kustomization_file(&format!("resources: [{url}]\n")));
    assert_eq!(scene.follow(&json!({}), &[("flux/kustomization.yaml", OLD, NEW)]), [""; 0]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kubectl and shellcheck"]
fn a_release_that_was_applied_by_hand_is_tried_first() {
    let plain = json!({"labels": {}});
    let calls: Vec<String> = Scene::new(plain.clone()).follow(&plain, &[]);
    assert_called(&calls[..2], "kubectl", "--dry-run=server -f -");
    assert_called(&calls[2..], "kubectl", "--force-conflicts -f -");
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kubectl and shellcheck"]
fn the_operator_gets_an_exact_version() {
    let scene = Scene::new(json!({"labels": {"app.kubernetes.io/managed-by": "flux-operator"}}));
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "fluxinstances.fluxcd.controlplane.io"},
        "spec": {"group": "fluxcd.controlplane.io", "scope": "Namespaced",
                 "names": {"kind": "FluxInstance", "plural": "fluxinstances"},
                 "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]},
    });
    let instance = json!({
        "apiVersion": "fluxcd.controlplane.io/v1", "kind": "FluxInstance",
        "metadata": {"name": "flux", "namespace": "flux-system"}, "spec": {"distribution": {"version": "2.7.x"}},
    });
    release::install(&scene.server, &[crd, instance.clone()]);
    scene.follow(&json!({}), &[]);
    assert_eq!(scene.server.get(&scene.server.path_of(&instance)).unwrap()["spec"]["distribution"]["version"], NEW);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kubectl and shellcheck"]
fn the_chart_is_upgraded_under_its_own_release() {
    let metadata = json!({
        "labels": {"app.kubernetes.io/managed-by": "Helm", "app.kubernetes.io/version": "$VERSION"},
        "annotations": {"meta.helm.sh/release-name": "gitops", "meta.helm.sh/release-namespace": "charts"},
    });
    let calls: Vec<String> = Scene::new(metadata.clone()).follow(&metadata, &[]);
    assert_called(&calls, "helm", "/flux2 --version 2.18.3 --reset-then-reuse-values");
    assert!(calls.iter().any(|call| call.contains("-n charts upgrade gitops ")), "{calls:?}");
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kubectl and shellcheck"]
fn terraform_applies_only_with_the_pinned_provider() {
    let (scene, file) = (Scene::new(applied_by_flux(exported())), format!("{NAME}/main.tf"));
    let module = "terraform {\n  required_providers {\n    flux = {\n      source = \"fluxcd/flux\"\n      \
                  version = \"1.7.6\"\n    }\n  }\n}\nprovider \"flux\" {\n}\n\
                  resource \"flux_bootstrap_git\" \"this\" {\n  embedded_manifests = true\n}\n";
    scene.repository.write(&file, module);
    scene.repository.write(format!("{NAME}/.terraform.lock.hcl"), "1.7.6\n");
    let terminal = Terminal::new(&scene.repository);
    let plan: Value = plan(&scene.repository, ". --target 2.8.5");
    let unedited = terminal.paste(commands(steps_of(&plan, "upgrade")[0])[0], 0);
    assert!(unedited.code != 0 && terminal.calls().iter().all(|call| call[1] != "apply"), "{unedited:?}");
    let calls: Vec<String> = scene.follow(&json!({}), &[(&file, "1.7.6", "1.8.5")]);
    assert_called(&calls, "terraform apply", "-target=flux_bootstrap_git.this");
    assert_eq!(scene.repository.read(&format!("{NAME}/.terraform.lock.hcl")), "1.8.5\n");
}

#[test]
#[ignore = "needs kubectl and shellcheck"]
fn a_wave_of_files_changes_together_or_not_at_all() {
    let repository = Workspace::new();
    ["dev", "prod a", "prod-a", "prod_a", "prod$b"]
        .iter()
        .for_each(|it| bootstrap(&repository, it, "2.6.4", &FLUX_2_6));
    commit(&repository);
    let (plan, terminal) = (plan(&repository, ". --target 2.7"), Terminal::new(&repository));
    terminal.home.write("release.yaml", "new: true\n");
    for step in steps(&plan) {
        commands(step).into_iter().chain(step["verify"].as_str()).for_each(|command| terminal.shellcheck(command));
    }
    let [replace] = commands(steps_of(&plan, "upgrade")[1])[..] else { panic!("{plan:#}") };
    let file = "clusters/prod_a/flux-system/gotk-components.yaml";
    let committed: String = repository.read(file);
    repository.write(file, "# not committed\n");
    let before = terminal.files();
    assert!(terminal.paste(replace, 0).code != 0 && terminal.files() == before);
    repository.write(file, committed);
    terminal.succeed_after_every_failure(replace);
    assert_eq!(terminal.files().values().filter(|text| *text == b"new: true\n").count(), 4);

    // With no context named, no command falls back on the current one.
    for step in steps(&plan).filter(|step| ["backup", "storage", "gate"].iter().any(|kind| step["kind"] == *kind)) {
        for command in commands(step) {
            let run = terminal.paste(command, 0);
            assert!(
                run.code != 0
                    && run.stderr.contains("CONTEXT_")
                    && terminal.calls().iter().all(|it| it[0] != "kubectl" && it[0] != "fluxaudit"),
                "{run:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kubectl and shellcheck"]
fn clusters_that_share_their_manifests_are_held_back_and_resumed() {
    let scene = Scene::new(applied_by_flux(exported()));
    let root: Vec<Value> = scene.server.apply_yaml("flux", &kustomization("v1", "flux-system", "./clusters/prod", ""));
    scene.repository.write("base/gotk-components.yaml", release::yaml(&release::objects(OLD, &exported())));
    scene.repository.write("base/kustomization.yaml", kustomization_file("resources: [gotk-components.yaml]\n"));
    for cluster in ["staging", "prod"] {
        scene
            .repository
            .write(format!("clusters/{cluster}/kustomization.yaml"), kustomization_file("resources: [../../base]\n"));
    }
    let plan: Value = plan(&scene.repository, ". --target 2.8.5");
    let mut terminal = Terminal::new(&scene.repository);
    let kubeconfig: String = scene.open(&terminal);
    terminal.variables =
        vec![("KUBECONFIG", kubeconfig), ("CONTEXT_PROD", NAME.to_owned()), ("CONTEXT_STAGING", "current".to_owned())];
    let is_suspended = || scene.server.get(&scene.server.path_of(&root[0])).unwrap()["spec"]["suspend"] == true;
    let (hold, resume) = (steps_of(&plan, "hold")[0], steps_of(&plan, "upgrade")[1]);
    let verify: &str = hold["verify"].as_str().unwrap();
    assert_eq!((&hold["wave"], &resume["wave"]), (&json!("staging"), &json!("production")));
    assert_ne!(terminal.paste(verify, 0).code, 0);
    for (command, suspends) in [(commands(hold)[0], true), (verify, true), (commands(resume)[0], false)] {
        terminal.shellcheck(command);
        terminal.succeed_after_every_failure(command);
        assert_eq!(is_suspended(), suspends);
    }
    assert_eq!(scene.server.audit_log(), [Value::Null; 0]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kubectl and shellcheck"]
fn no_two_backups_share_a_file() {
    let scene = Scene::new(exported());
    let (terminal, url) = (Terminal::new(&scene.repository), format!("https://127.0.0.1:{}", scene.server.port));
    let contexts = ["a/b", "a-b", "a b"].map(|name| (name, url.as_str(), ADMIN));
    for file in ["one", "two"] {
        terminal.home.write(file, kubeconfig(&contexts, &scene.server.certificate()).to_string());
        let arguments =
            format!("--all-contexts --kubeconfig {}/{file} --target 2.9 --every-minor", terminal.home.path().display());
        for step in steps_of(&plan(&scene.repository, &arguments), "backup") {
            terminal.shellcheck(commands(step)[0]);
            terminal.succeed(commands(step)[0]);
            terminal.succeed(step["verify"].as_str().unwrap());
        }
    }
    let backups: Vec<Vec<u8>> = terminal
        .files()
        .into_iter()
        .filter(|(path, _)| path.starts_with(terminal.home.path()))
        .map(|(_, text)| text)
        .collect();
    assert_eq!(backups.len(), 2 * 3 * 2);
    assert!(backups.iter().all(|text| String::from_utf8_lossy(text).contains("name: fleet")));
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kubectl and shellcheck"]
fn an_audits_remedy_reaches_the_cluster_that_was_read() {
    let scene = Scene::new(exported());
    scene.server.apply_yaml("old", &SOURCE.replace("/v1", "/v1beta2").replace("fleet,", "old,"));
    let terminal = Terminal::new(&scene.repository);
    let (kubeconfig, context) = (scene.open(&terminal), format!("--context={NAME}"));
    let audit = || {
        scene
            .repository
            .audit(&["--kubeconfig", &kubeconfig, &context, "--target", NEW])
            .findings("managed-fields-version")
    };
    for command in commands(&audit()[0]["fix"]) {
        terminal.shellcheck(command);
        terminal.succeed(command);
    }
    assert_eq!((audit(), scene.server.audit_log()), (Vec::new(), Vec::new()));
}
