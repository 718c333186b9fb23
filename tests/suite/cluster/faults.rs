//! Faults that take a proxy or a broken client set-up. Each ends in a true report or a named gap.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::http::{Request, Response, refusing_url, serving};
use super::proxy::{PROXIED, pass_on, through_proxy};
use super::scene::*;
use crate::support::server::{Server, eventually, kubeconfig};
use crate::support::{Run, Workspace};

fn app_in(namespace: &str) -> &'static Server {
    restarted_app(Server::shared(), namespace);
    Server::shared()
}

fn audit_disturbed(arguments: &[&str], disturb: impl Fn(&Request) -> Option<Response> + Sync) -> (Run, Vec<Request>) {
    let workspace = Workspace::new();
    through_proxy(Server::shared(), &workspace, disturb, || workspace.audit(&[&PROXIED, arguments].concat()))
}

#[track_caller]
fn assert_true_report(run: &Run) {
    assert_eq!((run.code, gaps(run).as_str(), run.findings("foreign-manager").len()), (0, "", 1), "{run:?}");
}

fn status(code: u16, message: &str) -> Response {
    Response::new(code, json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "message": message, "code": code}))
}

fn throttled(seconds: &str) -> Response {
    Response::Whole(429, vec![("retry-after", seconds.into())], "Too many requests, please try again later.\n".into())
}

type Fault = fn(&Request) -> Response;

/// Each with a word of the gap that it causes when it lasts.
const FAULTS: [(&str, Fault); 5] = [
    ("Too many requests", |_| throttled("0")),
    ("503", |_| status(503, "the server is currently unable to handle the request")),
    ("connection failed", |request| Response::Cut(pass_on(Server::shared(), request))),
    ("sent nothing", |_| Response::Stall("")),
    ("sent nothing", |_| Response::Stall("HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{")),
];

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn a_passing_fault_is_retried() {
    app_in("passing");
    for (_, fault) in FAULTS {
        let struck = AtomicBool::new(false);
        let once = |request: &Request| {
            (request.lists("kustomizations") && !struck.swap(true, Ordering::SeqCst)).then(|| fault(request))
        };
        assert_true_report(&audit_disturbed(&["-n", "passing", "--request-timeout", "2s"], once).0);
        assert!(struck.into_inner());
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn a_lasting_fault_on_one_kind_is_a_gap_and_the_rest_is_audited() {
    app_in("lasting");
    let unretried: [(&str, Fault); 5] = [
        ("resources: [\"configmaps\"]", |_| status(403, "forbidden")),
        ("not what an API server sends", |_| Response::new(200, "<html>Sign in</html>")),
        ("not what an API server sends", |_| Response::new(200, "{}")),
        ("never end", |_| Response::new(200, json!({"metadata": {"continue": "same"}, "items": []}))),
        ("kept expiring", |_| status(410, "The provided continue parameter is too old")),
    ];
    for (cause, fault) in FAULTS.into_iter().chain(unretried) {
        let always = |request: &Request| request.lists("configmaps").then(|| fault(request));
        let (run, requests) = audit_disturbed(&["-n", "lasting", "--request-timeout", "2s"], always);
        assert!(gaps(&run).starts_with("configmaps: ") && gaps(&run).contains(cause), "{cause}: {}", gaps(&run));
        // The unread ConfigMap is not called missing.
        assert_eq!(
            (run.code, run.all_findings().iter().filter(|it| it["drift"].is_object()).count()),
            (3, 1),
            "{run:?}"
        );
        assert!(requests.iter().filter(|request| request.lists("configmaps")).count() <= 8);
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn a_server_that_stops_answering_is_given_up_on() {
    app_in("silent");
    let hang_up = |request: &Request| request.target.contains("/namespaces/").then(|| Response::Cut("{}".into()));
    let (run, requests) = audit_disturbed(&["-n", "silent"], hang_up);
    assert!(run.code == 3 && gaps(&run).contains("kustomizations"), "{run:?}");
    let attempts = requests.iter().filter(|request| request.target.contains("/namespaces/")).count();
    assert!(attempts < 3 * gaps(&run).lines().count(), "{attempts} attempts");
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn an_expired_list_without_a_fresh_token_starts_again() {
    let (server, pages) = (app_in("expired"), AtomicUsize::new(0));
    let expire_second_page =
        |request: &Request| match request.lists("kustomizations").then(|| pages.fetch_add(1, Ordering::SeqCst))? {
            0 => {
                let mut page: Value = serde_json::from_str(&pass_on(server, request)).unwrap();
                page["metadata"]["continue"] = json!("a token");
                Some(Response::new(200, page))
            }
            1 => Some(status(410, "too old")),
            _ => None,
        };
    let run = audit_disturbed(&["-n", "expired"], expire_second_page).0;
    assert_true_report(&run);
    assert_eq!((messages_of(&run), pages.into_inner()), (messages_of(&audit(server, &["-n", "expired"])), 3));
}

fn messages_of(run: &Run) -> Vec<Value> {
    run.all_findings().iter().map(|finding| finding["message"].clone()).collect()
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn a_token_that_expires_midway_leaves_gaps_and_one_that_never_worked_stops_the_run() {
    app_in("token");
    let (midway, _) = audit_disturbed(&["-n", "token"], |request| {
        request.target.contains("/namespaces/").then(|| status(401, "Unauthorized"))
    });
    assert!(midway.code == 3 && gaps(&midway).contains("log in again"), "{midway:?}");

    let server = Server::shared();
    let config =
        kubeconfig(&[("prod", &format!("https://127.0.0.1:{}", server.port), "stranger")], &server.certificate());
    let run = Workspace::with(&[("config", &config.to_string())]).audit(&["--cluster", "--kubeconfig", "config"]);
    assert!(run.code == 2 && run.stderr.contains("401") && !run.stderr.contains("stranger-token"), "{run:?}");
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn an_object_deleted_during_the_run_is_missing_unless_flux_pruned_it() {
    for (namespace, pruned) in [("deleted", false), ("pruned", true)] {
        let server = app_in(namespace);
        let delete_first = |request: &Request| {
            if request.lists("configmaps") {
                server.delete(&server.path_of(&config_map(namespace, "settings", json!({})))).unwrap();
                if pruned {
                    server.set_inventory(&kustomization("v1", namespace, "apps"), &[deployment(namespace, "api")]);
                }
            }
            None
        };
        let (run, _) = audit_disturbed(&["-n", namespace], delete_first);
        let reported = run.all_findings().iter().any(|finding| finding["object"]["name"] == "settings");
        assert_eq!((gaps(&run).as_str(), reported), ("", !pruned), "{run:?}");
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn a_credential_plugin_is_used() {
    let server = app_in("plugin");
    let credential = json!({
        "apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
        "status": {"token": "admin-token"},
    });
    let mut config: Value = serde_json::from_str(&std::fs::read_to_string(server.kubeconfig()).unwrap()).unwrap();
    config["users"][0]["user"] = plugin("sh", &format!("echo '{credential}'"));
    assert_true_report(&Workspace::with(&[("config", &config.to_string())]).audit(&[
        "--cluster",
        "--kubeconfig",
        "config",
        "-n",
        "plugin",
    ]));
}

fn plugin(command: &str, script: &str) -> Value {
    json!({
        "exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": command,
                 "args": ["-c", script], "interactiveMode": "Never"},
    })
}

fn plain_kubeconfig(url: &str) -> Value {
    let mut config = kubeconfig(&[("prod", url, "admin")], "".as_ref());
    config["clusters"][0]["cluster"] = json!({"server": url});
    config
}

#[test]
fn a_failing_credential_plugin_is_named_and_its_output_is_not_quoted() {
    let (url, _sockets) = refusing_url();
    let cases = [
        (plugin("sh", "echo m4rker; exit 7"), "30s", "`sh` failed (exit status: 7)"),
        (plugin("sh", "echo '{m4rker'"), "30s", "printed no credentials"),
        (plugin("./no-such-plugin", ""), "30s", "cannot start"),
        // It ends by itself once fluxaudit, which reads its output, has gone.
        (plugin("sh", "while echo; do sleep 1; done"), "100ms", "did not finish"),
    ];
    for (user, timeout, cause) in cases {
        let mut config = plain_kubeconfig(&url.replace("https", "http"));
        config["users"][0]["user"] = user;
        let run = Workspace::with(&[("config", &config.to_string())]).audit(&[
            "--cluster",
            "--kubeconfig",
            "config",
            "--request-timeout",
            timeout,
        ]);
        assert!(run.code == 2 && run.stderr.contains(cause) && !run.stderr.contains("m4rker"), "{cause}: {run:?}");
    }
}

#[test]
fn a_bad_kubeconfig_is_named_and_not_quoted() {
    let workspace = Workspace::with(&[("broken", "users:\n- name: a\n  user: {token: m4rker\n"), ("empty", "")]);
    for (file, cause) in [("broken", "broken: line"), ("absent", "absent"), ("empty", "no current context")] {
        let run = workspace.audit(&["--cluster", "--kubeconfig", file]);
        assert!(run.code == 2 && run.stderr.contains(cause) && !run.stderr.contains("m4rker"), "{run:?}");
    }
    assert!(workspace.audit(&["--cluster"]).stderr.contains("no kubeconfig found"));
}

#[test]
fn an_interrupt_ends_the_run_and_leaves_the_old_snapshot() {
    let (workspace, asked) = (Workspace::with(&[("cluster.json", "the old one")]), AtomicBool::new(false));
    let stall = |_: &Request| {
        asked.store(true, Ordering::SeqCst);
        Response::Stall("")
    };
    let (output, _) = serving(stall, |url| {
        workspace.write("config", plain_kubeconfig(url).to_string());
        let mut command = workspace.command(&["snapshot", "--cluster", "--kubeconfig", "config", "-o", "cluster.json"]);
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        eventually("the first request", || asked.load(Ordering::SeqCst));
        assert_success(&Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).output().unwrap());
        child.wait_with_output().unwrap()
    });
    assert_eq!(
        (output.status.signal().or(output.status.code().map(|code| code - 128)), output.stdout.len()),
        (Some(2), 0)
    );
    assert_eq!(workspace.read("cluster.json"), "the old one");
}
