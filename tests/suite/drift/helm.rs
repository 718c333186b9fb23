//! Scenarios about HelmReleases, installed by the real Helm, whose managedFields entries are then given helm-controller's name.

use serde_json::{Value, json};

use super::harness::yaml;
use super::judge::{disagreements, summaries};
use super::lab::{Lab, ask, assert_says};
use super::manifests::{IMAGE, VSO_RESTART, autoscaler, config_map, deployment, manifest_text, set, widget, with};

pub struct Release {
    pub lab: Lab,
    server_side: bool,
    revision: u64,
}

impl Release {
    pub fn install(namespace: &str, objects: Vec<Value>, server_side: bool, values: &[&str]) -> Self {
        let lab = Lab::new(namespace, objects);
        lab.repository.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
        lab.repository.write("chart/templates/objects.yaml", manifest_text(&lab.objects));
        let mut release = Self { lab, server_side, revision: 0 };
        release.upgrade(values);
        assert_eq!(release.lab.findings(), Vec::<Value>::new());
        release
    }

    fn helm(&self, arguments: &[&str]) -> String {
        let mut command = self.lab.server.command("helm");
        command.args(["-n", &self.lab.namespace]).args(arguments);
        let output = command.current_dir(self.lab.repository.path()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn upgrade(&mut self, flags: &[&str]) {
        let method: &[&str] =
            if self.server_side { &["--server-side=true", "--force-conflicts"] } else { &["--server-side=false"] };
        self.rename_manager("helm-controller", "helm");
        self.helm(&[&["upgrade", "--install", "web", "chart"], method, flags].concat());
        self.configure_revision();
        self.rename_manager("helm", "helm-controller");
    }

    fn configure_revision(&mut self) {
        self.revision += 1;
        self.configure(json!({}));
        // So far it is a release that a HelmRelease adopted from the Helm CLI.
        assert!(self.revision > 1 || self.lab.findings().is_empty(), "{:#?}", self.lab.findings());
    }

    fn rename_manager(&self, from: &str, to: &str) {
        self.lab.settle();
        for path in self.lab.objects.iter().map(|object| self.lab.server.path_of(object)) {
            let mut live: Value = self.lab.server.get(&path).body;
            let Some(entries) = live["metadata"]["managedFields"].as_array_mut() else { continue };
            entries.iter_mut().filter(|entry| entry["manager"] == from).for_each(|entry| entry["manager"] = json!(to));
            self.lab.server.patch(&path, to, &json!({"metadata": {"managedFields": entries}})).unwrap();
        }
    }

    /// Writes the HelmRelease, with these fields in its spec.
    pub fn configure(&self, mut spec: Value) {
        let namespace: &str = &self.lab.namespace;
        (spec["interval"], spec["chartRef"]) = (json!("10m"), json!({"kind": "OCIRepository", "name": "web"}));
        let metadata: Value = json!({"name": "web", "namespace": namespace});
        let release = json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": metadata, "spec": spec});
        self.lab.server.apply("tests", &release).unwrap();
        let history: Value = json!({
            "name": "web", "namespace": namespace, "version": self.revision, "status": "deployed", "chartName": "web",
            "chartVersion": "1.0.0", "configDigest": "sha256:0", "digest": "sha256:0",
            "firstDeployed": "2026-01-01T00:00:00Z", "lastDeployed": "2026-01-01T00:00:00Z",
        });
        self.lab.server.set_status(
            "helm-controller",
            &release,
            &json!({"history": [history], "storageNamespace": namespace}),
        );
    }

    /// Checks that the predictions are `expected`, and that Flux's drift correction bears them out.
    #[track_caller]
    fn check(&self, expected: &[&str]) -> Vec<Value> {
        self.lab.settle();
        let findings: Vec<Value> = self.lab.findings();
        let predicted: Vec<String> = summaries(&findings);
        assert_eq!(predicted, expected, "{findings:#?}");
        let observed: Value = ask(&json!({"correct": {
            "kubeconfig": self.lab.server.kubeconfig(), "helmRelease": format!("{}/web", self.lab.namespace),
            "manifest": self.helm(&["get", "manifest", "web"]),
        }}));
        assert_eq!(disagreements(&findings, &observed), Vec::<String>::new(), "{observed}");
        findings
    }
}

const ADDITIONS: [&str; 2] = [
    "kept .spec.template.metadata.annotations.kubectl.kubernetes.io/restartedAt by kubectl-rollout",
    "kept app.env[name=\"B\"] by kubectl-set",
];

fn edited(namespace: &str, server_side: bool) -> Release {
    let release = Release::install(&format!("{namespace}-{server_side}"), vec![deployment()], server_side, &[]);
    for line in ["rollout restart deploy/web", "set env deploy/web B=2", "set image deploy/web app=app:2"] {
        release.lab.kubectl(line);
        release.lab.settle();
    }
    release
}

#[test]
#[ignore = "needs etcd, kube-apiserver, helm and Go"]
fn t30_drift_correction_reverts_changes_and_keeps_additions() {
    for server_side in [false, true] {
        let release = edited("t30", server_side);
        release.configure(json!({"driftDetection": {"mode": "warn"}}));
        release.check(&[ADDITIONS[0], ADDITIONS[1], "kept app.image by kubectl-set"]);
        release.configure(json!({"driftDetection": {"mode": "enabled", "ignore": [{"paths": [IMAGE]}]}}));
        release.check(&[ADDITIONS[0], ADDITIONS[1], "kept app.image by kubectl-set"]);
        release.configure(json!({"driftDetection": {"mode": "enabled"}}));
        release.check(&[ADDITIONS[0], ADDITIONS[1], "reverted app.image by kubectl-set, restart"]);
        release.check(&ADDITIONS);
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver, helm and Go"]
fn t31_an_upgrade_reverts_changes_and_keeps_additions() {
    for server_side in [false, true] {
        let mut release = edited("t31", server_side);
        let findings: Vec<Value> = release.check(&[ADDITIONS[0], ADDITIONS[1], "kept app.image by kubectl-set"]);
        assert_says(findings.last().unwrap(), &["warning", "until the next Helm upgrade"]);
        release.upgrade(&["--set=unrelated=1"]);
        release.check(&ADDITIONS);
        release.lab.assert_revision(5);
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver, helm and Go"]
fn the_printed_mode_corrects_drift_and_spares_an_autoscaler() {
    let release = Release::install("helm-mode", vec![deployment(), config_map(), widget()], true, &[]);
    let lab: &Lab = &release.lab;
    lab.server.apply("tests", &with(autoscaler("helm-mode"), "/spec/minReplicas", json!(1))).unwrap();
    lab.kubectl("scale deploy/web --replicas=3");
    lab.kubectl("set env deploy/web A-");
    lab.kubectl("delete configmap settings");
    let findings: Vec<Value> = release.check(&["kept .", "kept .spec.replicas by kubectl", "kept app.env"]);
    release.configure(yaml(findings[0]["fix"]["yaml"].as_str().unwrap())["spec"].take());
    release.check(&["kept .spec.replicas by kubectl", "restored .", "restored app.env, restart"]);
    release.check(&["kept .spec.replicas by kubectl"]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, helm and Go"]
fn an_object_can_opt_out_of_drift_correction() {
    let mut opted_out: Value = config_map();
    set(&mut opted_out, "/metadata/labels/helm.toolkit.fluxcd.io~1driftDetection", json!("disabled"));
    let release = Release::install("helm-opt-out", vec![opted_out], true, &[]);
    release.configure(json!({"driftDetection": {"mode": "enabled"}}));
    release.lab.set("kubectl-edit", "/data/a", json!("2"));
    release.check(&["kept .data.a by kubectl-edit"]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, helm and Go"]
fn a_forced_upgrade_is_named_as_the_cause_of_a_rollout() {
    let mut release = Release::install("helm-force", vec![deployment()], false, &[]);
    release.lab.set("vault-secrets-operator", VSO_RESTART, json!("now"));
    release.check(&[]);
    release.configure(json!({"upgrade": {"force": true}}));
    assert_says(&release.lab.findings()[0], &["warning", "upgrade.force"]);
    release.upgrade(&["--force-replace"]);
    assert!(release.lab.live().pointer(VSO_RESTART).is_none());
}
