//! Faults that a real API server produces itself.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::http::Request;
use super::proxy::{PROXIED, through_proxy};
use super::scene::*;
use crate::support::Workspace;
use crate::support::server::{Options, Server, eventually};

#[test]
#[ignore = "needs etcd, etcdctl and kube-apiserver"]
fn a_list_that_expires_between_pages_is_still_read_whole_and_requests_do_not_grow_with_objects() {
    let server = Server::with(Options { flags: &["--watch-cache=false"], ..Options::default() });
    install(&server, "2.9.4");
    let maps: Vec<Value> = (0..520).map(|number| config_map("web", &format!("map-{number}"), json!({}))).collect();
    reconcile(&server, &kustomization("v1", "web", "apps"), &maps);

    let compacted = AtomicBool::new(false);
    let compact_before_second_page = |request: &Request| {
        if request.target.contains("continue=") && !compacted.swap(true, Ordering::SeqCst) {
            let written = server.apply("tests", &config_map("web", "later", json!({}))).unwrap();
            let revision = written["metadata"]["resourceVersion"].as_str().unwrap();
            let mut etcdctl = server.command("etcdctl");
            assert_success(
                &etcdctl.args(["--endpoints", &server.etcd_url, "compact", revision, "--physical"]).output().unwrap(),
            );
            assert_eq!(server.get(&request.target).code, 410);
        }
        None
    };
    let workspace = Workspace::new();
    let (run, requests) = through_proxy(&server, &workspace, compact_before_second_page, || {
        workspace.run(&[&["snapshot"], &PROXIED[..]].concat())
    });
    let objects = &run.json()["cluster"]["objects"];
    let present = objects.as_object().unwrap().values().filter(|state| state["present"].is_object());
    assert_eq!((run.code, present.count(), compacted.into_inner()), (0, 520, true), "{}", run.stderr);
    assert_eq!(requests.iter().filter(|request| request.target.contains("configmaps")).count(), 3);
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn a_throttled_user_gets_the_true_report_or_gaps_that_say_so() {
    let server = Server::with(Options { users: &["throttled"], ..Options::default() });
    install(&server, "2.9.4");
    restarted_app(&server, "web");
    grant(&server, "throttled", "reader", None, read_everything());
    server.apply_yaml(
        "tests",
        "apiVersion: flowcontrol.apiserver.k8s.io/v1\nkind: PriorityLevelConfiguration\nmetadata: {name: starved}\n\
         spec: {type: Limited, limited: {nominalConcurrencyShares: 0, borrowingLimitPercent: 0, \
           limitResponse: {type: Reject}}}\n---\n\
         apiVersion: flowcontrol.apiserver.k8s.io/v1\nkind: FlowSchema\nmetadata: {name: starved}\n\
         spec: {matchingPrecedence: 100, priorityLevelConfiguration: {name: starved}, rules: [{\
           subjects: [{kind: User, user: {name: throttled}}],\
           resourceRules: [{verbs: ['*'], apiGroups: ['*'], resources: ['*'], \
             namespaces: ['*'], clusterScope: true}]}]}",
    );
    let refusals = || {
        server
            .kubectl(&["get", "--raw", "/metrics"])
            .lines()
            .any(|line| line.starts_with("apiserver_flowcontrol_rejected_requests_total") && line.contains("starved"))
    };
    eventually("a run during which the server throttled", || {
        let run = Workspace::new().audit(&["--cluster", "--kubeconfig", &server.kubeconfig_of("throttled")]);
        match run.code {
            0 => assert_eq!(run.findings("foreign-manager").len(), 1),
            code => assert!(code == 3 && gaps(&run).lines().all(|gap| gap.contains("429")), "{run:?}"),
        }
        refusals()
    });
}

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn a_stored_version_that_is_gone_is_diagnosed_and_the_cure_works() {
    let server = Server::start();
    install(&server, "0.17.2");
    server.apply(FLUX, &kustomization("v1beta1", "flux-system", "apps")).unwrap();
    install(&server, "2.6.4");
    set_stored_versions(&server, KUSTOMIZATIONS, &["v1"]);
    server.apply("flux", &flux_crd("2.7.5", KUSTOMIZATIONS)).unwrap();
    let list = "/apis/kustomize.toolkit.fluxcd.io/v1/kustomizations?limit=500";
    eventually("lists to fail", || server.get(list).code == 500);

    let run = audit(&server, &[]);
    let cure = "Put kustomize.toolkit.fluxcd.io/v1beta1 back in the CRD";
    assert!(run.code != 0 && gaps(&run).contains(cure), "{}", gaps(&run));

    install_crd(&server, &flux_crd("2.6.4", KUSTOMIZATIONS));
    set_stored_versions(&server, KUSTOMIZATIONS, &["v1beta1", "v1"]);
    migrate(&server, &[]);
    install(&server, "2.7.5");
    assert_eq!(gaps(&audit(&server, &[])), "");
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn a_dead_aggregated_api_matters_only_if_flux_applies_its_objects() {
    let server = Server::start();
    install(&server, "2.9.4");
    restarted_app(&server, "web");
    // The Service does not exist, so the server connects to nothing.
    let spec = json!({
        "group": "dead.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
        "insecureSkipTLSVerify": true, "service": {"namespace": "web", "name": "absent"},
    });
    let service = json!({
        "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
        "metadata": {"name": "v1.dead.example.com"}, "spec": spec,
    });
    server.apply("tests", &service).unwrap();
    eventually("the API to be down", || server.get("/apis/dead.example.com/v1").code == 503);
    assert_eq!(audit(&server, &[]).code, 0);

    let members = [deployment("web", "api"), object("dead.example.com/v1", "Gadget", "web", "g", json!({}))];
    server.set_inventory(&kustomization("v1", "web", "apps"), &members);
    let run = audit(&server, &[]);
    assert!(gaps(&run).starts_with("Gadget objects of dead.example.com: that API is not answering"), "{run:?}");
    assert_eq!((run.code, run.all_findings().iter().filter(|finding| finding["drift"].is_object()).count()), (3, 1));
}
