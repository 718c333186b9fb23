//! `fluxaudit fix --cluster`, checked against what etcd holds.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::http::{Request, Response};
use super::proxy::{PROXIED, through_proxy};
use super::scene::*;
use crate::support::server::{Api, Options, Server, eventually};
use crate::support::{Run, Workspace};

const OLD: &str = "kustomize.toolkit.fluxcd.io/v1beta2";
const NEW: &str = "kustomize.toolkit.fluxcd.io/v1";

/// Leaves `objects` stored as v1beta2 under a CRD that now stores v1, whatever the cluster held before.
fn store_old(server: &Server, objects: &[Value]) {
    delete_crd(server, KUSTOMIZATIONS);
    install_crd(server, &flux_crd("0.41.2", KUSTOMIZATIONS));
    for object in objects {
        server.create_namespace(object["metadata"]["namespace"].as_str().unwrap());
        server.apply(FLUX, object).unwrap();
        label(server, object, "bot", "before");
        server.set_status("gotk-kustomize-controller", object, &json!({"observedGeneration": 1}));
    }
    install_crd(server, &flux_crd("2.6.4", KUSTOMIZATIONS));
}

fn label(api: &Api, object: &Value, manager: &str, key: &str) {
    api.patch(&api.path_of(object), manager, &json!({"metadata": {"labels": {key: "yes"}}})).unwrap();
}

/// The names of the Kustomizations that etcd holds as v1beta2.
fn stored_as_old(server: &Server) -> Vec<String> {
    let prefix = "/registry/kustomize.toolkit.fluxcd.io/kustomizations/";
    let output = server
        .command("etcdctl")
        .args(["--endpoints", &server.etcd_url, "get", prefix, "--prefix", "--print-value-only"])
        .output()
        .unwrap();
    assert_success(&output);
    let stored = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().map(Result::unwrap);
    stored
        .filter(|object| object["apiVersion"] == OLD)
        .map(|object| object["metadata"]["name"].as_str().unwrap().to_owned())
        .collect()
}

fn all(api: &Api) -> Vec<Value> {
    api.get(&format!("/apis/{NEW}/kustomizations")).unwrap()["items"].as_array().unwrap().clone()
}

/// Every owned field, as `object manager operation subresource path`.
fn ownership(api: &Api) -> BTreeSet<String> {
    fn leaves(fields: &Value, path: String, found: &mut BTreeSet<String>) {
        let children = fields.as_object().unwrap();
        if children.is_empty() || children.contains_key(".") {
            found.insert(path.clone());
        }
        children
            .iter()
            .filter(|(key, _)| *key != ".")
            .for_each(|(key, child)| leaves(child, format!("{path}/{key}"), found));
    }
    let mut found: BTreeSet<String> = BTreeSet::new();
    for object in all(api) {
        for entry in object["metadata"]["managedFields"].as_array().into_iter().flatten() {
            let owner = format!(
                "{} {} {} {} ",
                object["metadata"]["name"], entry["manager"], entry["operation"], entry["subresource"]
            );
            leaves(&entry["fieldsV1"], owner, &mut found);
        }
    }
    found
}

fn fix(workspace: &Workspace, server: &Server, arguments: &[&str]) -> Run {
    workspace.run(&[&["fix", "--cluster", "--kubeconfig", &server.kubeconfig()], arguments].concat())
}

fn is_trimmed(server: &Server) -> bool {
    stored_versions(server, KUSTOMIZATIONS) == json!(["v1"])
}

fn backups(workspace: &Workspace, directory: &str) -> Vec<std::path::PathBuf> {
    std::fs::read_dir(workspace.path().join(directory)).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
#[ignore = "needs etcd, etcdctl and kube-apiserver"]
fn it_previews_then_backs_up_rewrites_and_trims_but_spares_a_field_worth_keeping() {
    let (server, workspace) = (Server::start(), Workspace::new());
    assert!(fix(&workspace, &server, &[]).stderr.contains("no Flux CRDs"));
    let [mut validated, mut patched] = ["validated", "patched"].map(|name| kustomization("v1beta2", "web", name));
    validated["spec"]["validation"] = json!("client");
    patched["spec"]["patchesStrategicMerge"] = json!([deployment("web", "api")]);
    store_old(&server, &[validated, patched, kustomization("v1beta2", "other", "both-versions")]);
    // The same manager at both versions, which become one entry.
    label(&server, &kustomization("v1", "other", "both-versions"), "bot", "after");
    let (owners, before) = (ownership(&server), all(&server));

    let preview = fix(&workspace, &server, &["--backup", "saved"]);
    let times = regex::Regex::new(r"\d{4}-\d\d-\d\dT[\d:]+Z").unwrap();
    insta::assert_snapshot!(
        "fix_cluster_preview",
        times.replace_all(&preview.stdout, "[time]").replace(&server.kubeconfig(), "[file]")
    );
    assert_eq!((preview.code, all(&server), workspace.path().join("saved").exists()), (0, before, false));

    workspace.write("a-file", "");
    assert_eq!(
        (fix(&workspace, &server, &["--apply", "--backup", "a-file/below"]).code, stored_as_old(&server).len()),
        (2, 2)
    );

    let held = fix(&workspace, &server, &["--apply", "--backup", "saved"]);
    assert_eq!(
        (held.code, stored_as_old(&server), is_trimmed(&server)),
        (1, vec!["patched".into()], false),
        "{held:?}"
    );
    let [backup] = &backups(&workspace, "saved")[..] else { panic!() };
    assert_eq!(backup.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let saved: Value = serde_json::from_slice(&std::fs::read(backup).unwrap()).unwrap();
    let validated = saved["items"].as_array().unwrap().iter().find(|it| it["metadata"]["name"] == "validated").unwrap();
    assert_eq!([&validated["apiVersion"], &validated["spec"]["validation"]], [OLD, "client"]);

    let scoped = fix(&workspace, &server, &["--apply", "--unsafe", "-n", "web", "--backup", "saved"]);
    assert!(scoped.stdout.contains("other namespaces were not migrated") && !is_trimmed(&server), "{scoped:?}");
    let texts: Vec<String> =
        backups(&workspace, "saved").iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
    assert!(texts.len() == 2 && texts.iter().any(|text| text.contains("example.com/app:1")));

    let mut by_default = workspace.command(&["fix", "--cluster", "--apply", "--kubeconfig", &server.kubeconfig()]);
    assert_success(&by_default.env("XDG_STATE_HOME", workspace.path().join("state")).output().unwrap());
    assert_eq!(
        (backups(&workspace, "state/fluxaudit/backups").len(), stored_as_old(&server).len(), is_trimmed(&server)),
        (1, 0, true)
    );
    assert_eq!(ownership(&server), owners);
    assert!(!json!(all(&server)).to_string().contains(OLD));
    assert!(fix(&workspace, &server, &["--apply"]).stdout.contains("Nothing to migrate"));
}

#[test]
#[ignore = "needs etcd, etcdctl and kube-apiserver"]
fn what_could_not_be_listed_or_written_keeps_the_stored_version() {
    let (server, workspace) = (Server::with(Options { users: &["tenant"], ..Options::default() }), Workspace::new());
    store_old(&server, &[kustomization("v1beta2", "mine", "a"), kustomization("v1beta2", "theirs", "b")]);
    let everything_on =
        |group: &str| json!([{"apiGroups": [group], "resources": ["*"], "verbs": ["get", "list", "patch"]}]);
    grant(&server, "tenant", "crds", None, everything_on("apiextensions.k8s.io"));
    grant(&server, "tenant", "own", Some("mine"), everything_on("kustomize.toolkit.fluxcd.io"));
    let as_tenant = || workspace.run(&["fix", "--cluster", "--apply", "--kubeconfig", &server.kubeconfig_of("tenant")]);

    let unlisted = as_tenant();
    assert!(unlisted.code == 3 && unlisted.stdout.contains("RBAC rule") && !is_trimmed(&server), "{unlisted:?}");
    grant(&server, "tenant", "reader", None, read_everything());
    let unwritten = as_tenant();
    assert!(unwritten.code == 1 && unwritten.stdout.contains("theirs/b") && !is_trimmed(&server), "{unwritten:?}");
    assert_eq!(stored_as_old(&server), ["b"]);

    // A CRD that changes during the run may have a new storage version.
    let change_crd = |request: &Request| {
        if request.method == "PATCH" && request.target.ends_with("/b") {
            server
                .patch(&crd_path(KUSTOMIZATIONS), "tests", &json!({"spec": {"names": {"shortNames": ["changed"]}}}))
                .unwrap();
        }
        None
    };
    let (raced, _) =
        through_proxy(&server, &workspace, change_crd, || workspace.run(&[&["fix", "--apply"], &PROXIED[..]].concat()));
    assert!(raced.code == 1 && raced.stdout.contains("the CRD changed") && !is_trimmed(&server), "{raced:?}");
}

#[test]
#[ignore = "needs etcd, etcdctl and kube-apiserver"]
fn killed_at_seeded_points_beside_another_writer_it_never_trims_early_or_loses_an_owner() {
    const OBJECTS: usize = 16;
    let (server, workspace) = (Server::start(), Workspace::new());
    let objects = |version: &str| -> Vec<Value> {
        (0..OBJECTS).map(|it| kustomization(version, "web", &format!("app-{it}"))).collect()
    };
    let (mut kills, mut kills_with_old_objects, mut conflicts): (usize, usize, usize) = (0, 0, 0);
    for seed in 0..4u64 {
        store_old(&server, &objects("v1beta2"));
        let mut expected = ownership(&server);
        let random = |salt: usize, below: usize| -> usize {
            let digest = <sha2::Sha256 as sha2::Digest>::digest(format!("{seed} {salt}"));
            usize::from(u16::from_le_bytes([digest[0], digest[1]])) % below
        };
        // Each round may go further, so the last ones reach the trim.
        for (round, kill_at) in
            (0..).map(|round: usize| (round, round * 4 + random(round, 6))).take_while(|_| !is_trimmed(&server))
        {
            let (child, writes): (Mutex<Option<Child>>, AtomicUsize) = Default::default();
            let rivals: Mutex<Vec<(usize, String)>> = Mutex::default();
            let disturb = |request: &Request| {
                let write = (request.method == "PATCH").then(|| writes.fetch_add(1, Ordering::SeqCst))?;
                let salt = 1000 * (round + 1) + write;
                // The rival gets in between our read of the object and our write, at either version.
                if let Some(number) =
                    request.target.rsplit_once("/app-").map(|(_, number)| number.parse::<usize>().unwrap())
                    && random(salt, 4) == 0
                {
                    let key = format!("rival-{salt}");
                    label(&server, &objects(["v1", "v1beta2"][salt % 2])[number], "rival", &key);
                    rivals.lock().unwrap().push((number, key));
                }
                if write != kill_at {
                    return None;
                }
                _ = child.lock().unwrap().as_mut().unwrap().kill();
                // The write under way arrives or is lost.
                (random(salt + 500, 2) == 0).then(|| Response::new(503, ""))
            };
            let (status, requests) = through_proxy(&server, &workspace, disturb, || {
                let mut slot = child.lock().unwrap();
                *slot = Some(
                    workspace
                        .command(&[&["fix", "--apply"], &PROXIED[..]].concat())
                        .stdout(Stdio::null())
                        .spawn()
                        .unwrap(),
                );
                drop(slot);
                eventually("the run to end", || child.lock().unwrap().as_mut().unwrap().try_wait().unwrap().is_some());
                child.lock().unwrap().as_mut().unwrap().wait().unwrap()
            });
            assert!(status.code().is_none_or(|code| code == 0), "seed {seed}, round {round}: {status}");

            let old = stored_as_old(&server);
            assert!(old.is_empty() || !is_trimmed(&server), "seed {seed}, round {round}: trimmed with {old:?} left");
            for (number, key) in rivals.into_inner().unwrap() {
                expected.insert(format!("\"app-{number}\" \"rival\" \"Update\" null /f:metadata/f:labels/f:{key}"));
            }
            assert_eq!(ownership(&server), expected, "seed {seed}, round {round}");
            kills += usize::from(status.code().is_none());
            kills_with_old_objects += usize::from(!old.is_empty());
            conflicts +=
                requests.iter().filter(|request| request.method == "GET" && request.target.contains("/app-")).count();
        }
        assert!(!json!(all(&server)).to_string().contains(OLD), "seed {seed}");
    }
    assert!(
        kills >= 12 && kills_with_old_objects >= 4 && conflicts >= 12,
        "{kills} {kills_with_old_objects} {conflicts}"
    );
}
