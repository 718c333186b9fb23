//! Changes whose reach depends on more than one field, on a patch release or on other objects.

use crate::git::manifests::*;
use crate::support::Workspace;

/// The ids of the behaviour changes that are errors or warnings.
fn changes(manifests: &[&str], arguments: &str) -> Vec<String> {
    let findings = audit_one(&manifests.join("\n---\n"), arguments).findings("behaviour-change");
    let grave = findings.iter().filter(|finding| finding["severity"] != "info");
    grave.map(|finding| finding["change"].as_str().unwrap().to_owned()).collect()
}

fn oci(host: &str, more: &str) -> String {
    object("source/v1", "OCIRepository", "web", &format!("interval: 1m\nurl: oci://{host}/web\n{more}"))
}

fn account(more: &str) -> String {
    format!("apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: own\n  namespace: flux-system\n{more}")
}

#[test]
fn a_provider_is_judged_by_the_hosts_of_its_release() {
    let (ecr, s3ns) = (oci("public.ecr.aws", "provider: aws"), oci("docker.s3nsregistry.fr", "provider: gcp"));
    assert_eq!(changes(&[&ecr, &s3ns], "--current 2.6.1"), ["provider-public-ecr", "provider-s3ns"]);
    assert_eq!(changes(&[&ecr, &s3ns], "--current 2.8"), ["provider-s3ns"]);
    assert_eq!(changes(&[&ecr, &s3ns], "--current 2.9"), [""; 0]);
}

#[test]
fn a_pull_secret_comes_before_the_provider_except_for_images_from_2_7() {
    let login = "provider: aws\nsecretRef: {name: pull}";
    let images: String =
        object("image/v1beta2", "ImageRepository", "web", &format!("interval: 1m\nimage: example.com/web\n{login}"));
    assert_eq!(changes(&[&oci("example.com", login), &images], "--current 2.6.4 --target 2.6.4"), [""; 0]);
    assert_eq!(
        changes(&[&oci("example.com", login), &images], "--current 2.6.4 --target 2.7"),
        ["provider-before-secret"]
    );
    let through_account: String = oci("example.com", "provider: aws\nserviceAccountName: own");
    assert_eq!(changes(&[&through_account, &account("imagePullSecrets: [{name: pull}]")], "--current 2.8"), [""; 0]);
    assert!(changes(&[&through_account, &account("")], "--current 2.8").contains(&"provider-mismatch".to_owned()));
}

#[test]
fn the_token_permission_counts_only_if_the_controller_gets_it() {
    let source: String = oci("1.dkr.ecr.eu-west-1.amazonaws.com", "provider: aws\nserviceAccountName: own");
    let lacks_it =
        |more: &str| changes(&[&source, more], "--current 2.9 --target 2.10").contains(&"token-rbac".to_owned());
    let grant = |verb: &str, name: &str| {
        format!(
            "kind: ClusterRole\nmetadata: {{name: tokens}}\nrules: [{{apiGroups: [''], resources: [serviceaccounts/token], verbs: [{verb}]}}]\n---\n\
             kind: ClusterRoleBinding\nroleRef: {{kind: ClusterRole, name: tokens}}\nsubjects: [{{kind: ServiceAccount, name: {name}, namespace: flux-system}}]"
        )
    };
    assert!(!lacks_it(&grant("create", "source-controller")));
    assert!(lacks_it(&grant("create", "image-reflector-controller")) && lacks_it(&grant("get", "source-controller")));
    for (setting, expected) in
        [("objectLevelWorkloadIdentity: true", 0), ("objectIdentityRBAC: true", 0), ("objectIdentityRBAC: false", 2)]
    {
        let instance = format!(
            "apiVersion: fluxcd.controlplane.io/v1\nkind: FluxInstance\nspec: {{distribution: {{version: 2.9.4}}, cluster: {{{setting}}}}}"
        );
        assert_eq!(changes(&[&source, &instance], "--target 2.10").len(), expected, "{setting}");
    }
}

#[test]
fn audiences_fail_only_beside_the_annotations_that_replace_them() {
    let remote: String = kustomization("v1", "remote", "./remote", "kubeConfig: {configMapRef: {name: remote}}");
    let map =
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: remote}\ndata: {serviceAccountName: own, audiences: a}";
    let annotated: String = account("  annotations: {credential.auth.fluxcd.io/type: jwt}");
    let arguments = "--current 2.9 --target 2.10";
    assert_eq!(changes(&[&remote, map, &annotated], arguments), ["kubeconfig-audiences-twice"]);
    assert_eq!(changes(&[&remote, map, &account("")], arguments), [""; 0]);
    assert_eq!(changes(&[&remote, &map.replace("audiences", "address"), &annotated], arguments), [""; 0]);
}

#[test]
fn a_chart_may_be_an_oci_repository_from_2_10() {
    let url = "url: \"oci://example.com/web\"";
    for (chart, mistakes) in [
        (
            format!(
                "kind: OCIRepository, spec: {{{url}, secretRef: {{name: pull}}, layerSelector: {{operation: copy}}}}"
            ),
            0,
        ),
        (format!("kind: OCIRepository, spec: {{{url}, version: 1.0.0}}"), 1),
        ("kind: OCIRepository, spec: {insecure: true}".to_owned(), 1),
        (format!("spec: {{{url}}}"), 1),
        ("spec: {chart: web}".to_owned(), 1),
    ] {
        let run = audit_one(
            &object("helm/v2", "HelmRelease", "web", &format!("interval: 1m\nchart: {{{chart}}}")),
            "--current 2.10.1",
        );
        assert_eq!(brief(&run).len(), mistakes, "{chart}: {}", run.stdout);
    }
}

#[test]
fn a_gate_that_a_patch_release_added_is_known_from_there_on() {
    let container = "name: manager, args: [--feature-gates=DisableCommitStatusEvent=true]";
    for (tag, mistakes) in [(":v1.9.4", 1), (":v1.9.6", 0)] {
        let deployment: String =
            controllers("ghcr.io/fluxcd", &[("kustomize", tag)]).replace("name: manager", container);
        assert_eq!(audit_one(&deployment, "").findings("controller-flag").len(), mistakes, "{tag}");
    }
}

#[test]
fn the_summary_names_all_that_uninstalls_a_release() {
    let plan = super::plan(
        &Workspace::with(&[("a.yaml", &helm_release("v2beta1", "web", ""))]),
        ". --current 2.1 --target 2.2",
    );
    assert_says(
        &plan["summary"]["disruptions"],
        "`targetNamespace`, `storageNamespace` or the chart's name uninstalls",
    );
}

#[test]
fn the_summary_says_that_a_rewritten_post_renderer_upgrades_its_release() {
    let renderer =
        "postRenderers: [{kustomize: {patchesStrategicMerge: [{apiVersion: v1, kind: Pod, metadata: {name: a}}]}}]";
    let workspace = Workspace::with(&[("a.yaml", &helm_release("v2beta1", "web", renderer))]);
    let plan = super::plan(&workspace, ". --current 2.2 --target 2.3");
    assert_says(&plan["summary"]["disruptions"], "and runs its hooks (a.yaml:");
}
