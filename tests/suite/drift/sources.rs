//! Which files are rendered for a Kustomization, and what a build may not do.

use std::io::{Read, Write};
use std::path::Path;

use serde_json::{Value, json};

use super::judge::summaries;
use super::lab::{Lab, drift_findings};
use super::manifests::{NEW_ENV, config_map, deployment, env, manifest_text, set, with};
use crate::support::git::{commit, git};
use crate::support::server::program;
use crate::support::{Run, Workspace};

const URL: &str = "https://example.com/team/fleet.git";

fn audit(lab: &Lab, directory: &Workspace, arguments: &[&str]) -> Run {
    directory
        .audit(&[arguments, &["--cluster", "--kubeconfig", &lab.server.kubeconfig(), "-n", &lab.namespace]].concat())
}

/// Gives the lab a source in its own namespace, where an audit of that namespace sees it.
fn add_source(lab: &mut Lab, name: &str, mut spec: Value) -> Value {
    (spec["url"], spec["interval"]) = (json!(URL), json!("1m"));
    lab.spec["sourceRef"] = json!({"kind": "GitRepository", "name": name});
    let metadata: Value = json!({"name": name, "namespace": lab.namespace});
    let source = json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": metadata, "spec": spec});
    lab.server.apply("tests", &source).unwrap()
}

#[track_caller]
fn assert_gap(run: &Run, cause: &str) {
    assert!(run.code == 3 && run.json()["unchecked"].to_string().contains(cause), "{run:?}");
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn a_pending_change_is_never_drift() {
    let lab = Lab::web("pending");
    lab.kubectl("set env deploy/web A-");
    let write = |name: &str| {
        lab.repository.write("app/objects.yaml", manifest_text(&[with(lab.objects[0].clone(), NEW_ENV, env(name))]))
    };
    write("COMMITTED");
    commit(&lab.repository);
    write("UNCOMMITTED");
    let findings: Vec<Value> = lab.findings();
    assert_eq!(summaries(&findings), ["restored app.env, restart"]);
    assert_eq!(findings[0]["drift"]["gitValue"], json!([{"name": "A", "value": "1"}]));
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn a_checkout_is_matched_by_revision_url_or_flag() {
    let mut lab = Lab::new("matching", vec![deployment()]);
    add_source(&mut lab, "fleet", json!({}));
    lab.push();
    lab.kubectl("set env deploy/web A-");
    let other = Workspace::with(&[("app/objects.yaml", &manifest_text(&lab.objects)), ("other.txt", "")]);
    commit(&other);
    let unrelated: Run = audit(&lab, &other, &["."]);
    assert!(drift_findings(&unrelated).is_empty() && unrelated.stdout.contains("the cluster alone"), "{unrelated:?}");
    git(&other, &["remote", "add", "origin", "git@example.com:Team/fleet"]);
    assert_gap(&audit(&lab, &other, &["."]), "git fetch");
    let named: Run = audit(&lab, &other, &["--source", "matching/fleet=."]);
    assert_eq!(summaries(&drift_findings(&named)), ["restored app.env, restart"]);
    let with_path = |programs: &Path| -> Run {
        let cluster: [&str; 5] = ["--cluster", "--kubeconfig", &lab.server.kubeconfig(), "-n", "matching"];
        let arguments: Vec<&str> = [&["audit", "--format=json", "--source=matching/fleet=."][..], &cluster].concat();
        other.command(&arguments).env("PATH", programs).output().unwrap().into()
    };
    let only_kubectl = Workspace::new();
    std::os::unix::fs::symlink(program("kubectl"), only_kubectl.path().join("kubectl")).unwrap();
    assert_eq!(drift_findings(&with_path(only_kubectl.path())), drift_findings(&named));
    assert_gap(&with_path(Path::new("/nowhere")), "needs kustomize or kubectl");
    let misspelt: Run = audit(&lab, &other, &["--source", "matching/flete=."]);
    assert!(misspelt.code == 2 && misspelt.stderr.contains("matching/flete"), "{misspelt:?}");

    other.write("app/extra.yaml", "{apiVersion: v1, kind: Secret, stringData: {a: planted}}");
    let failed: Run = audit(&lab, &other, &["--source", "matching/fleet=."]);
    assert_gap(&failed, "kustomize failed");
    assert!(!failed.stdout.contains("planted"), "{failed:?}");
    other.write("app/extra.yaml", manifest_text(&[config_map()]));
    assert_gap(&audit(&lab, &other, &["--source", "matching/fleet=."]), "not what Flux applied");
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn a_source_takes_in_what_it_includes_and_leaves_out_what_it_ignores() {
    let mut lab = Lab::new("including", vec![config_map()]);
    add_source(&mut lab, "shared", json!({}));
    let include: Value = json!([{"repository": {"name": "shared"}, "fromPath": "base", "toPath": "app/shared"}]);
    add_source(&mut lab, "fleet", json!({"include": include, "ignore": "values.yaml"}));
    lab.push();
    lab.kubectl("patch configmap settings --type=merge -p {\"data\":null}");
    let files =
        Workspace::with(&[("fleet/app/values.yaml", "a: 1"), ("shared/base/a.yaml", &manifest_text(&lab.objects))]);
    assert_gap(&audit(&lab, &files, &["--source=including/fleet=fleet"]), "includes GitRepository including/shared");
    let both: Run = audit(&lab, &files, &["--source=including/fleet=fleet", "--source=including/shared=shared"]);
    assert_eq!(summaries(&drift_findings(&both)), ["restored .data"]);
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn a_build_stays_inside_its_source() {
    let lab = Lab::new("confined", vec![config_map()]).started();
    let files = Workspace::with(&[("outside.yaml", &manifest_text(&lab.objects))]);
    let outside: String = files.path().join("outside.yaml").display().to_string();
    let plugin: String =
        format!("{{apiVersion: builtin, kind: PatchTransformer, metadata: {{name: a}}, path: '{outside}'}}");
    files.write("source/app/plugin.yaml", &plugin);
    files.write("source/app/nested/kustomization.yaml", format!("RESOURCES: ['{outside}']"));
    files.write("source/app/plugins/kustomization.yaml", "{resources: [], namePrefix: a}");
    std::os::unix::fs::symlink(&outside, files.path().join("source/app/link.yaml")).unwrap();
    for (kustomization, cause) in [
        (json!({"resources": ["../../outside.yaml"]}), "outside the source"),
        (json!({"resources": [outside]}), "outside the source"),
        (json!({"resources": [format!("file://{outside}")]}), "outside the source"),
        (json!({"resources": ["nested"]}), "outside the source"),
        (json!({"resources": ["link.yaml"]}), "symbolic link"),
        (json!({"secretGenerator": [{"name": "a", "files": [format!("key={outside}")]}]}), "outside the source"),
        (json!({"patchesStrategicMerge": [format!("{{/../../..{outside}")]}), "outside the source"),
        (json!({"transformers": ["plugin.yaml"]}), "outside the source"),
        (json!({"transformers": [plugin]}), "outside the source"),
        (json!({"transformers": ["plugins"]}), "cannot be checked"),
    ] {
        files.write("source/app/kustomization.yaml", kustomization.to_string());
        assert_gap(&audit(&lab, &files, &["--source=flux-system/fleet=source"]), cause);
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn a_remote_base_is_fetched_only_with_the_flag() {
    let lab = Lab::new("remote", vec![config_map()]).started();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let kustomization: String = format!("resources: ['http://{}/a.yaml']", listener.local_addr().unwrap());
    let files = Workspace::with(&[("app/kustomization.yaml", &kustomization)]);
    listener.set_nonblocking(true).unwrap();
    assert_gap(&audit(&lab, &files, &["--source=flux-system/fleet=."]), "--allow-remote-bases");
    assert!(listener.accept().is_err());
    listener.set_nonblocking(false).unwrap();
    let body: String = manifest_text(&lab.objects);
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    });
    assert!(drift_findings(&audit(&lab, &files, &["--source=flux-system/fleet=.", "--allow-remote-bases"])).is_empty());
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize and Go"]
fn what_sops_encrypts_is_unknown_and_never_different() {
    let encrypted: &str = "ENC[AES256_GCM,data:AA==,type:str]";
    let secret_name: &str = "/spec/template/spec/containers/0/envFrom/0/secretRef/name";
    let mut lab = Lab::new("sops", vec![with(deployment(), secret_name, json!("made")), config_map()]);
    lab.spec = json!({"decryption": {"provider": "sops"}});
    let generator: &str = "resources: [all.yaml]\nsecretGenerator: [{name: made, namespace: sops, envs: [made.env]}]";
    let files = [
        ("app/kustomization.yaml", generator),
        ("app/made.env", "A=plain"),
        ("app/all.yaml", &manifest_text(&lab.objects)),
    ];
    files.iter().for_each(|(name, text)| lab.repository.write(name, text));
    lab.push_files();

    set(&mut lab.objects[1], "/data/a", json!(encrypted));
    set(&mut lab.objects[1], "/sops/mac", json!(encrypted));
    let sealed = Workspace::with(&files);
    sealed.write("app/all.yaml", manifest_text(&lab.objects));
    sealed.write("app/made.env", format!("A={encrypted}\nsops_mac={encrypted}\nsops_version=3.9.0\n"));
    let predicted = || summaries(&drift_findings(&audit(&lab, &sealed, &["--source=flux-system/fleet=."])));
    assert_eq!(predicted(), Vec::<String>::new());
    lab.kubectl("patch configmap settings --type=merge -p {\"data\":{\"a\":\"2\"}}");
    assert_eq!(predicted(), ["reverted .data.a by kubectl-patch, uncertain"]);
}
