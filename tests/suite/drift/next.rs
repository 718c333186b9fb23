//! A working tree that is ahead of a real API server, and releasing a stale manager's fields there.

use serde_json::{Value, json};

use super::harness::yaml;
use super::lab::{Lab, assert_says};
use super::manifests::{IMAGE, config_map, deployment, manifest_text, remove, set, with};
use crate::diff::{briefs, changes};
use crate::support::git::commit;
use crate::support::server::{Options, Server, eventually};
use crate::support::{Run, Workspace};

const SIDECAR: &str = "/spec/template/spec/containers/1";

impl Lab {
    /// Writes the objects to the working tree, and commits nothing.
    fn draft(&self) -> Run {
        self.settle();
        self.repository.write("app/objects.yaml", manifest_text(&self.objects));
        self.run(&["diff", "--format", "json", "--source", "flux-system/fleet=."])
    }

    fn foreseen(&self, rule: &str) -> Vec<Value> {
        self.run(&["audit", ".", "--format", "json", "--source", "flux-system/fleet=."]).findings(rule)
    }

    fn release(&self, more: &[&str]) -> Run {
        self.settle();
        self.run(&[&["fix", "--release-manager", "tanka", "--backup", "saved"], more].concat())
    }
}

/// tanka has applied a variable to the sidecar, which the working tree no longer has.
fn half_removed(namespace: &str) -> Lab {
    let mut lab =
        Lab::new(namespace, vec![with(deployment(), SIDECAR, json!({"name": "side", "image": "side:1"}))]).started();
    let mut addition: Value =
        yaml("{spec: {template: {spec: {containers: [{name: side, env: [{name: X, value: y}]}]}}}}");
    ["apiVersion", "kind", "metadata"].into_iter().for_each(|key| addition[key] = lab.objects[0][key].clone());
    lab.server.apply("tanka", &addition).unwrap();
    remove(&mut lab.objects[0], SIDECAR);
    lab
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn a_half_removed_container_is_foreseen_and_releasing_its_manager_clears_the_way() {
    let mut lab: Lab = half_removed("half");
    assert_eq!(briefs(&lab.draft()), ["refused Deployment/web, next-apply-fails"]);
    assert_says(&lab.foreseen("next-apply-fails")[0], &["error", "tanka", "`image` is required", "app/objects.yaml"]);
    assert_says(&lab.reconcile()["error"], &["image: Required value"]);

    let before: Value = lab.live();
    let preview: Run = lab.release(&[]);
    assert!(preview.stdout.contains("--release-manager") && preview.stdout.contains("--apply"), "{preview:?}");
    assert_eq!((preview.code, lab.live(), lab.repository.path().join("saved").exists()), (0, before.clone(), false));
    assert_eq!(lab.release(&["--apply"]).code, 0);
    assert_eq!(lab.live()["spec"], before["spec"]);
    let saved = std::fs::read_dir(lab.repository.path().join("saved")).unwrap().next().unwrap().unwrap().path();
    assert_eq!(yaml(&std::fs::read_to_string(saved).unwrap())["items"][0], before);
    assert!(lab.release(&["--apply"]).stdout.contains("Nothing to release"));

    assert_eq!(briefs(&lab.draft()), ["changed Deployment/web, restart"]);
    lab.push();
    assert!(lab.live().pointer(SIDECAR).is_none());
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn only_unsafe_hands_over_what_flux_does_not_own() {
    let lab = Lab::new("hand-over", vec![config_map()]).started();
    lab.server.apply("tanka", &with(lab.objects[0].clone(), "/data/b", json!("2"))).unwrap();
    assert!(lab.release(&["--apply"]).stdout.contains("keep, as Flux does not own them"));
    lab.reconcile();
    assert_eq!(lab.live()["data"], json!({"a": "1", "b": "2"}));
    assert!(
        lab.release(&["--apply", "--unsafe"])
            .stdout
            .contains("deletes those that Git lacks, which can restart pods:\n    .data.b")
    );
    lab.reconcile();
    assert_eq!(lab.live()["data"], json!({"a": "1"}));
    assert_eq!(lab.run(&["fix", "--release-manager", "kustomize-controller"]).code, 2);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn a_lost_edit_and_a_change_to_a_secret_show_without_its_value() {
    let secret: Value = yaml("{apiVersion: v1, kind: Secret, metadata: {name: pw}, stringData: {a: hidden-one}}");
    let mut lab = Lab::new("ahead", vec![deployment(), secret]).started();
    assert_eq!(lab.draft().code, 0);
    lab.kubectl("set env deploy/web B=2");
    set(&mut lab.objects[0], IMAGE, json!("app:2"));
    set(&mut lab.objects[1], "/stringData/a", json!("hidden-two"));
    let run: Run = lab.draft();
    assert_eq!(briefs(&run), ["changed Deployment/web, restart", "changed Secret/pw"]);
    let lost: Vec<Value> =
        changes(&run)[1]["fields"].as_array().unwrap().iter().map(|it| it["lostEditBy"].clone()).collect();
    assert_eq!((run.code, lost), (1, vec![json!("kubectl-set"), Value::Null]));
    assert!(!run.stdout.contains("hidden") && !run.stdout.contains("aGlkZGVu"), "{run:?}");
    lab.push();
    assert_eq!(briefs(&lab.draft()), Vec::<String>::new());
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn no_remedy_deletes_a_claim_unannounced() {
    let claim: Value = yaml(
        "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}",
    );
    let mut lab = Lab::new("claim", vec![claim, config_map()]).started();
    lab.objects[0]["spec"]["accessModes"] = json!(["ReadWriteMany"]);
    lab.draft();
    assert_says(&lab.foreseen("next-apply-fails")[0]["fix"], &["Do not delete the object", "the data on its volume"]);
    lab.spec = json!({"force": true});
    lab.server.apply("tests", &lab.kustomization()).unwrap();
    assert_says(&lab.foreseen("next-apply-deletes")[0], &["`force` is on", "the data on its volume"]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn a_claim_that_was_grown_by_hand_is_not_to_be_deleted_nor_a_reconcile_hastened() {
    let claim: Value = yaml(
        "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
          spec: {storageClassName: growing, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}",
    );
    let mut lab = Lab::new("grown", vec![claim, config_map()]).started();
    let class = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: growing}, provisioner: example.com/disk, allowVolumeExpansion: true}";
    lab.server.apply_yaml("tests", class);
    lab.server.set_status("tests", &lab.objects[0], &json!({"phase": "Bound", "capacity": {"storage": "1Gi"}}));
    let growth: Value = json!({"spec": {"resources": {"requests": {"storage": "2Gi"}}}});
    eventually("the class to be seen", || lab.server.patch(&lab.path(), "kubectl-edit", &growth).is_success());
    assert_says(&lab.findings()[0]["fix"], &["Do not delete the object", "the data on its volume"]);

    lab.spec = json!({"force": true});
    lab.server.apply("tests", &lab.kustomization()).unwrap();
    lab.kubectl("patch configmap settings -p {\"data\":{\"a\":\"2\"}}");
    let findings: Vec<Value> = lab.findings();
    assert_says(&json!(findings), &["That deletes the data on its volume", ".data.a"]);
    assert!(findings.iter().all(|finding| finding["fix"]["commands"].is_null()), "{findings:#?}");
}

/// A cluster on Flux 2.6 in which `app` has applied a Kustomization at v1beta2.
fn on_an_old_version(server: &Server) -> (Workspace, Value) {
    server.install_flux("2.6.4");
    server.install_controllers("2.6.4", &[]);
    let sync = |name: &str| super::manifests::kustomization("flux-system", name, &format!("./{name}"), &json!({}));
    let child: Value = with(sync("child"), "/apiVersion", json!("kustomize.toolkit.fluxcd.io/v1beta2"));
    let workspace = Workspace::with(&[
        ("app/a.yaml", &manifest_text(std::slice::from_ref(&child))),
        ("child/kustomization.yaml", "resources: []\n"),
    ]);
    let labels =
        json!({"kustomize.toolkit.fluxcd.io/name": "app", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"});
    server.apply("kustomize-controller", &with(child.clone(), "/metadata/labels", labels)).unwrap();
    server.apply("tests", &sync("app")).unwrap();
    let entry: Value = json!({"id": "flux-system_child_kustomize.toolkit.fluxcd.io_Kustomization", "v": "v1beta2"});
    let status: Value = json!({"lastAppliedRevision": commit(&workspace), "inventory": {"entries": [entry]}});
    server.set_status("gotk-kustomize-controller", &sync("app"), &status);
    (workspace, with(child, "/apiVersion", json!("kustomize.toolkit.fluxcd.io/v1")))
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kubectl and kustomize"]
fn a_new_field_with_a_version_bump_is_refused_as_the_server_does_and_only_reads_reach_it() {
    let server = Server::with(Options { users: &["reader"], ..Options::default() });
    let (workspace, bumped) = on_an_old_version(&server);
    server.kubectl(&["create", "clusterrolebinding", "reader", "--clusterrole=cluster-admin", "--user=reader"]);
    let diff = |more: &[&str]| {
        workspace.run(&[&["diff", "--format", "json", "--source", "flux-system/fleet=."], more].concat())
    };
    for (object, expected) in [
        (bumped.clone(), "changed Kustomization/child"),
        (with(bumped, "/spec/namePrefix", json!("a-")), "refused Kustomization/child, next-apply-fails"),
    ] {
        workspace.write("app/a.yaml", manifest_text(std::slice::from_ref(&object)));
        assert_eq!(briefs(&diff(&["--cluster", "--kubeconfig", &server.kubeconfig_of("reader")])), [expected]);
        let path: String =
            format!("{}?fieldManager=kustomize-controller&force=true&dryRun=All", server.path_of(&object));
        let reply = server.send("PATCH", &path, "application/apply-patch+yaml", Some(&object));
        assert_eq!(reply.is_success(), expected.starts_with("changed"), "{reply:?}");
    }
    let verbs: Vec<Value> = server.audit_log().iter().map(|event| event["verb"].clone()).collect();
    assert!(!verbs.is_empty() && verbs.iter().all(|verb| verb == "get" || verb == "list"), "{verbs:?}");

    workspace.write(".git/dump.json", server.kubectl(&["get", "crds,kustomizations,deployments", "-A", "-o", "json"]));
    assert_says(&diff(&["--snapshot", ".git/dump.json"]).json()["unchecked"], &["--show-managed-fields"]);
}
