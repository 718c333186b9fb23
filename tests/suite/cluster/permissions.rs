//! Credentials that allow everything, part or nothing, alone and in a fleet.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::http::refusing_url;
use super::scene::*;
use super::without_access;
use crate::support::server::{ADMIN, Options, Server, kubeconfig};
use crate::support::{Run, Workspace, project_path};

fn cluster_with(users: &'static [&'static str]) -> Server {
    let server = Server::with(Options { users, ..Options::default() });
    install(&server, "0.41.2");
    server.apply("add-on", &git_repository("v1beta2", "flux-system", "repo")).unwrap();
    install(&server, "2.6.4");
    restarted_app(&server, "web");
    server
}

fn audit_as(server: &Server, user: &str, arguments: &[&str]) -> Run {
    Workspace::new().audit(&[&["--cluster", "--kubeconfig", &server.kubeconfig_of(user)], arguments].concat())
}

fn messages(run: &Run) -> Vec<String> {
    run.all_findings().iter().map(|finding| message(finding).to_owned()).collect()
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn missing_permissions_never_pass_and_the_named_rules_close_the_gaps() {
    let server = cluster_with(&["nobody", "tenant"]);
    let complete = audit(&server, &[]);
    let [restart] = &complete.findings("foreign-manager")[..] else { panic!("{complete:?}") };
    assert_eq!([&restart["drift"]["outcome"], &restart["drift"]["restartsPods"]], [&json!("removed"), &json!(true)]);
    assert_eq!((complete.code, gaps(&complete).as_str()), (0, ""));

    // Each round grants exactly the rules that the report names, which brings more of the cluster into view.
    let mut run = audit_as(&server, "nobody", &[]);
    for round in 0..3 {
        if run.code == 0 {
            assert!(round > 0, "no permissions, yet a pass: {run:?}");
            break;
        }
        assert_eq!((run.code, &run.json()["complete"]), (3, &json!(false)), "{run:?}");
        let rule_in = |gap: &str| serde_yaml::from_str::<Value>(gap.split_once("RBAC rule ").expect(gap).1).unwrap();
        grant(&server, "nobody", &format!("round-{round}"), None, gaps(&run).lines().map(rule_in).collect());
        run = audit_as(&server, "nobody", &[]);
    }
    assert_eq!((run.code, messages(&run)), (0, messages(&complete)), "{}", gaps(&run));

    grant(&server, "tenant", "reader", Some("web"), read_everything());
    let scoped = audit_as(&server, "tenant", &["-n", "web"]);
    assert_eq!((scoped.code, scoped.findings("foreign-manager").len()), (3, 1), "{scoped:?}");
    assert!(
        gaps(&scoped).contains("deployments.apps outside web") && !gaps(&scoped).contains("kustomizations"),
        "{}",
        gaps(&scoped)
    );
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn a_fleet_with_one_cluster_down_and_one_forbidden_reports_the_third() {
    let (server, (down, _sockets)) = (cluster_with(&["nobody"]), refusing_url());
    let url = format!("https://127.0.0.1:{}", server.port);
    let contexts = [("down", down.as_str(), ADMIN), ("forbidden", &url, "nobody"), ("working", &url, ADMIN)];
    let workspace = Workspace::with(&[("fleet", &kubeconfig(&contexts, &server.certificate()).to_string())]);

    let run = workspace.audit(&["--kubeconfig", "fleet", "--all-contexts"]);
    let clusters = |list: &str| -> BTreeSet<String> {
        run.json()[list]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|entry| Some(entry["cluster"].as_str()?.to_owned()))
            .collect()
    };
    assert_eq!(run.code, 3, "{run:?}");
    assert_eq!(clusters("unchecked"), ["down".into(), "forbidden".into()].into());
    assert_eq!(run.findings("foreign-manager")[0]["cluster"], "working");
    let named = ["--context", "down", "--context", "forbidden", "--context", "working", "--context", "working"];
    assert_eq!(workspace.audit(&[&["--kubeconfig", "fleet"], &named[..]].concat()).stdout, run.stdout);

    for (context, cause) in [("down", "cannot read cluster down"), ("typo", "no context \"typo\"")] {
        let alone = workspace.audit(&["--kubeconfig", "fleet", "--context", context]);
        assert!(alone.code == 2 && alone.stderr.contains(cause), "{alone:?}");
    }
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kubectl and helm"]
fn the_shipped_roles_are_enough_and_only_the_optional_one_reads_secrets() {
    let server = cluster_with(&[]);
    server.apply(FLUX, &helm_release("v2", "web", "chart")).unwrap();
    assert_success(&helm_install(&server, "web", "chart", &deployment("web", "from-chart").to_string(), &json!({})));
    let apply =
        |file: &str| server.kubectl(&["apply", "-f", project_path("docs/manifests").join(file).to_str().unwrap()]);
    let account = "system:serviceaccount:fluxaudit:fluxaudit";
    let await_list = |group: &str, resource: &str| {
        await_access(
            &server,
            account,
            None,
            &json!({"apiGroups": [group], "resources": [resource], "verbs": ["list"]}),
        );
    };
    apply("rbac.yaml");
    apply("cronjob.yaml");
    await_list("apps", "deployments");

    let mut config: Value = serde_json::from_str(&std::fs::read_to_string(server.kubeconfig()).unwrap()).unwrap();
    config["users"][0]["user"]["token"] =
        json!(server.kubectl(&["-n", "fluxaudit", "create", "token", "fluxaudit"]).trim());
    let workspace = Workspace::with(&[("config", &config.to_string())]);
    let job = server.get("/apis/batch/v1/namespaces/fluxaudit/cronjobs/fluxaudit").unwrap();
    let arguments = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap();
    let arguments: Vec<&str> = arguments.iter().map(|argument| argument.as_str().unwrap()).collect();
    let run_job = || -> Run { workspace.command(&arguments).env("KUBECONFIG", "config").output().unwrap().into() };

    let without_secrets = run_job();
    assert_eq!((without_secrets.code, gaps(&without_secrets).lines().count()), (3, 1), "{}", gaps(&without_secrets));
    assert!(gaps(&without_secrets).starts_with("stored Helm releases"));
    apply("rbac-secrets.yaml");
    await_list("", "secrets");
    let complete = run_job();
    assert_eq!(
        (complete.code, without_access(&complete.json()["findings"])),
        (0, without_access(&audit(&server, &[]).json()["findings"])),
        "{}",
        gaps(&complete)
    );
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn the_audit_log_shows_only_reads_until_fix_applies() {
    let (server, workspace) = (cluster_with(&["operator"]), Workspace::new());
    bind(&server, "operator", "cluster-admin", None);
    let mut seen: usize = 0;
    let mut verbs_of = |command: &[&str]| -> BTreeSet<String> {
        let run = workspace.run(&[command, &["--cluster", "--kubeconfig", &server.kubeconfig_of("operator")]].concat());
        assert_eq!(run.code, 0, "{command:?}: {run:?}");
        let log = server.audit_log();
        log[std::mem::replace(&mut seen, log.len())..]
            .iter()
            .map(|event| event["verb"].as_str().unwrap().to_owned())
            .collect()
    };
    for command in ["audit", "plan", "notes", "snapshot", "fix"] {
        assert_eq!(verbs_of(&[command]), ["get".into(), "list".into()].into(), "{command}");
    }
    assert!(verbs_of(&["fix", "--apply"]).contains("patch"));
}
