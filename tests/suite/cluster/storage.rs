//! Stored and written versions, judged against what the API server then does.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::scene::*;
use crate::support::server::{Api, Server, eventually};

fn errors(findings: Vec<Value>) -> Vec<Value> {
    findings.into_iter().filter(|finding| finding["severity"] == "error").collect()
}

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn the_crds_called_blocked_are_exactly_those_that_the_server_refuses() {
    let server = Server::start();
    install(&server, "0.17.2");
    let skew = errors(audit(&server, &["--cli-version", "0.18.0"]).findings("cli-skew"));
    assert!(skew.iter().any(|it| message(it).contains("Kustomization") && message(it).contains("v1beta2")), "{skew:?}");

    install(&server, "2.6.4");
    // One kind that was migrated, so that the answer is not simply every old CRD.
    set_stored_versions(&server, "alerts.notification.toolkit.fluxcd.io", &["v1beta3"]);
    let today = audit(&server, &[]);
    assert!(today.code == 0 && !today.findings("stored-version").is_empty(), "{today:?}");
    let run = audit(&server, &["--target", "2.7"]);
    let findings = errors(run.findings("stored-version"));
    let blocked: BTreeSet<&str> = findings.iter().map(|finding| finding["object"]["name"].as_str().unwrap()).collect();
    let refusals = server.try_install_flux("2.7.5");
    assert!(refusals.iter().all(|(_, reply)| reply.body.to_string().contains("status.storedVersions")), "{refusals:?}");
    assert_eq!(blocked, refusals.iter().map(|(name, _)| name.as_str()).collect());
    assert_eq!((run.code, blocked.len()), (1, 11));
    for finding in &findings {
        let advice = finding["fix"].to_string();
        assert!(
            advice.contains("fluxaudit fix --kubeconfig") && !advice.contains("--force") && !advice.contains("kubectl")
        );
    }
}

#[test]
#[ignore = "needs etcd and kube-apiserver"]
fn a_stale_managed_fields_entry_is_an_error_of_its_own_and_names_its_writer() {
    let server = Server::start();
    install(&server, "0.17.2");
    let [stale, fresh] = ["stale", "fresh"].map(|name| git_repository("v1", "flux-system", name));
    server.apply("add-on", &git_repository("v1beta1", "flux-system", "stale")).unwrap();
    install(&server, "2.6.4");
    server.apply(FLUX, &fresh).unwrap();
    // An empty patch migrates the storage, and leaves the entry.
    let patched = server.patch(&server.path_of(&stale), "tests", &json!({})).unwrap();
    for crd in Api::flux_crds("2.6.4") {
        let storage = crd["spec"]["versions"].as_array().unwrap().iter().find(|it| it["storage"] == true).unwrap();
        set_stored_versions(&server, crd["metadata"]["name"].as_str().unwrap(), &[storage["name"].as_str().unwrap()]);
    }

    let run = audit(&server, &["--target", "2.7"]);
    assert_eq!((run.code, errors(run.findings("stored-version")).len()), (1, 0), "{run:?}");
    let [finding] = &run.findings("managed-fields-version")[..] else { panic!("{run:?}") };
    let last_write = patched["metadata"]["managedFields"][0]["time"].as_str().unwrap();
    assert!(message(finding).contains("add-on") && message(finding).contains(last_write), "{finding}");
    assert_eq!([&finding["object"]["name"], &finding["severity"]], ["stale", "error"]);
    assert_eq!(audit(&server, &[]).findings("managed-fields-version")[0]["severity"], "warning");

    install(&server, "2.7.5");
    eventually("the apply to fail as predicted", || server.apply(FLUX, &stale).code == 500);
    server.apply(FLUX, &fresh).unwrap();
    assert_eq!(errors(audit(&server, &[]).findings("managed-fields-version")).len(), 1);

    migrate(&server, &[]);
    server.apply(FLUX, &stale).unwrap();
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn a_stale_status_entry_on_a_third_party_kind_is_found_and_the_printed_command_cures_it() {
    let (server, here, group) = (Server::shared(), "third-party", "stale.example.com");
    let widget = |version: &str| object(&format!("{group}/{version}"), "Widget", here, "w", json!({"size": 1}));
    let findings = || audit(server, &["-n", here]).findings("managed-fields-version");
    install_crd(server, &widget_crd(group, &[("v1beta1", true), ("v1", true)]));
    reconcile(server, &kustomization("v1", here, "apps"), &[widget("v1")]);
    server.set_status("widget-operator", &widget("v1beta1"), &json!({"ready": true}));
    assert_eq!(findings(), [Value::Null; 0]);

    install_crd(server, &widget_crd(group, &[("v1beta1", false), ("v1", true)]));
    assert_eq!(findings()[0]["severity"], "warning");

    install_crd(server, &widget_crd(group, &[("v1", true)]));
    eventually("the apply to fail", || server.apply(FLUX, &widget("v1")).code == 500);
    let [finding] = &findings()[..] else { panic!() };
    assert!(finding["severity"] == "error" && message(finding).contains("widget-operator"), "{finding}");
    assert_success(
        &server.command("sh").args(["-c", finding["fix"]["commands"][0].as_str().unwrap()]).output().unwrap(),
    );
    let cured = server.apply(FLUX, &widget("v1")).unwrap();
    assert!(cured["metadata"]["managedFields"].to_string().contains("widget-operator") && findings().is_empty());
}
