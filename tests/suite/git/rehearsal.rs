//! Follows generated plans on a real API server, with each release's CRDs.

use std::collections::BTreeMap;

use serde_json::Value;

use super::every_kind::{kept_words, manifest, repository, served};
use super::manifests::words;
use crate::support::server::Server;
use crate::support::{Run, Workspace};

const TARGET: &str = "2.9.4";

struct Rehearsal {
    server: Server,
    workspace: Workspace,
    /// Each manifest's file, with the values in it that must survive.
    files: BTreeMap<String, Vec<&'static str>>,
}

impl Rehearsal {
    fn start(release: &str) -> Self {
        let mut rehearsal = Self { server: Server::start(), workspace: repository(), files: BTreeMap::new() };
        rehearsal.server.create_namespace("flux-system");
        assert_eq!(rehearsal.install(release), [""; 0]);
        rehearsal
    }

    /// Returns the CRDs that the server refused. Each kind that is new gets an object at every version that it has.
    fn install(&mut self, release: &str) -> Vec<String> {
        let refused: Vec<String> = self.server.try_install_flux(release).into_iter().map(|(name, _)| name).collect();
        if !refused.is_empty() {
            return refused;
        }
        self.server.install_controllers(release, &[]);
        let known: Vec<String> = self.files.keys().cloned().collect();
        for (group, kind, version, is_stored) in served(release) {
            // The first image layout has been dead since 0.13.
            let is_wanted = !known.iter().any(|name| name.starts_with(&format!("{kind}-")))
                && (kind.as_str(), version.as_str()) != ("ImageUpdateAutomation", "v1alpha1");
            if let Some(mut text) = manifest(&group, &kind, &version, !is_stored).filter(|_| is_wanted) {
                // Early CRDs lack `accessFrom`, and a stored version with a pattern refuses the hour.
                text = text
                    .lines()
                    .filter(|line| !line.contains("accessFrom") && !line.contains("timeout"))
                    .map(|line| format!("{line}\n"))
                    .collect();
                self.workspace.write(format!("{kind}-{version}.yaml"), &text);
                self.files.insert(format!("{kind}-{version}.yaml"), kept_words(&text));
            }
        }
        self.reconcile();
        refused
    }

    /// Applies the repository as Flux would, and checks what the controllers would read.
    fn reconcile(&self) {
        for (name, kept) in &self.files {
            let applied = self.server.apply_yaml("kustomize-controller", &self.workspace.read(name));
            assert_eq!(kept_words(&applied[0]["spec"].to_string()), *kept, "{name}");
        }
    }

    fn run(&self, command: &str) -> Run {
        self.workspace.run(&words(command)[1..])
    }

    fn plan(&self) -> Value {
        self.run(&format!(
            "fluxaudit plan . --no-build --cluster --kubeconfig {} --target {TARGET} --format json",
            self.server.kubeconfig()
        ))
        .json()
    }

    /// Does every step that `is_left_out` does not pick. Stops with the CRDs that the server refuses, if it does.
    fn follow(&mut self, hop: &Value, is_left_out: impl Fn(&str) -> bool) -> Vec<String> {
        for step in hop["steps"].as_array().unwrap().iter().filter(|step| !is_left_out(step["title"].as_str().unwrap()))
        {
            let verify = step["verify"].as_str().unwrap();
            if step["kind"] == "upgrade" {
                let refused = self.install(hop["to"].as_str().unwrap());
                if !refused.is_empty() {
                    return refused;
                }
            }
            let commands = step["commands"].as_array().unwrap().iter().filter_map(Value::as_str).chain([verify]);
            // No controller runs here, so no gate can pass.
            let is_run = |command: &&str| command.starts_with("fluxaudit ") && !command.starts_with("fluxaudit gate");
            for command in commands.filter(is_run) {
                let run = self.run(command);
                assert_eq!(run.code, 0, "{command}\n{}{}", run.stdout, run.stderr);
                if command.starts_with("fluxaudit fix .") {
                    self.reconcile();
                }
            }
        }
        Vec::new()
    }
}

fn rehearse(start: &str, stops: &[&str]) {
    let mut rehearsal = Rehearsal::start(start);
    let plan = rehearsal.plan();
    let hops = plan["hops"].as_array().unwrap();
    let landings =
        |hops: &[Value]| -> Vec<String> { hops.iter().map(|hop| hop["to"].as_str().unwrap().to_owned()).collect() };
    assert_eq!(landings(hops), stops);
    for (index, hop) in hops.iter().enumerate() {
        assert_eq!(rehearsal.follow(hop, |_| false), [""; 0]);
        assert_eq!(landings(rehearsal.plan()["hops"].as_array().unwrap()), stops[index + 1..]);
    }
    assert!(rehearsal.plan()["steps"].is_null());
    let audit = rehearsal.run(&format!(
        "fluxaudit audit . --no-build --cluster --kubeconfig {} --target {TARGET} --fail-on warning",
        rehearsal.server.kubeconfig()
    ));
    assert_eq!(audit.code, 0, "{}", audit.stdout);
    for (name, kept) in &rehearsal.files {
        let object: Value = serde_yaml::from_str(&rehearsal.workspace.read(name)).unwrap();
        assert_eq!(
            kept_words(&rehearsal.server.get(&rehearsal.server.path_of(&object)).unwrap()["spec"].to_string()),
            *kept,
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn from_0_17() {
    rehearse("0.17.2", &["2.2.3", "2.6.4", "2.8.8", TARGET]);
}

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn from_0_41() {
    rehearse("0.41.2", &["2.6.4", "2.8.8", TARGET]);
}

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn from_2_2() {
    rehearse("2.2.3", &["2.6.4", "2.8.8", TARGET]);
}

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn from_2_6() {
    rehearse("2.6.4", &["2.8.8", TARGET]);
}

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn leaving_out_a_stop_or_a_migration_fails() {
    for leaves_out_stop in [true, false] {
        let mut rehearsal = Rehearsal::start("2.2.3");
        let plan = rehearsal.plan();
        let refused = if leaves_out_stop {
            rehearsal.install("2.8.8")
        } else {
            assert_eq!(rehearsal.follow(&plan["hops"][0], |_| false), [""; 0]);
            rehearsal.follow(&plan["hops"][1], |title| title.starts_with("Migrate"))
        };
        assert!(refused.iter().any(|name| name.starts_with("helmreleases")), "{refused:?}");
    }
}
