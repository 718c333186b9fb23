//! The working tree against a revision.

use std::fs::remove_file;

use serde_json::json;

use super::{WEB, briefs, changes, committed, config_map, diff, replace};
use crate::git::manifests::{helm_release, kustomization};
use crate::support::Workspace;
use crate::support::git::{commit, git, lose_content};

const CLAIM: &str = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop}, spec: {accessModes: [ReadWriteOnce]}}\n";

#[test]
fn an_unknown_revision_a_shallow_clone_and_no_git_each_get_their_message() {
    let workspace: Workspace = committed(&["prod"], "", &[]);
    commit(&workspace);
    let clone = Workspace::new();
    git(&clone, &["clone", "-q", "--depth=1", &format!("file://{}", workspace.path().display()), "."]);
    let plain = Workspace::with(&[("web.yaml", WEB)]);
    for (workspace, arguments, phrase) in [
        (&workspace, &["--base", "nowhere"][..], "no revision `nowhere`; check its name"),
        (&workspace, &["--base=--all"], "no revision `--all`"),
        (&workspace, &[], "name what to compare with"),
        (&workspace, &["--base", "HEAD", "--no-build"], "nothing can be built"),
        (&clone, &["--base", "HEAD~1"], "git fetch --unshallow"),
        (&plain, &["--base", "HEAD"], "no Git repository"),
    ] {
        let run = workspace.run(&[&["diff"], arguments].concat());
        assert!(run.code == 2 && run.stderr.contains(phrase), "{run:?}");
    }
}

#[test]
#[ignore = "needs kustomize"]
fn only_what_is_applied_counts_as_a_change() {
    let files = [(".gitignore", "tracked.yaml\n"), ("apps/tracked.yaml", &config_map("tracked", "{}"))];
    let workspace: Workspace = committed(&["prod"], "", &files);
    git(&workspace, &["add", "-f", "apps/tracked.yaml"]);
    commit(&workspace);
    workspace.write("apps/web.yaml", format!("# A comment.\n{WEB}"));
    workspace.write("unused/other.yaml", config_map("other", "{}"));
    for run in [diff(&workspace), workspace.run(&["diff", "apps", "--base", "HEAD", "--format", "json"])] {
        assert_eq!((run.code, briefs(&run)), (0, vec![]), "{run:?}");
    }
}

#[test]
#[ignore = "needs kustomize"]
fn objects_are_created_changed_and_pruned_in_each_cluster() {
    let workspace: Workspace = committed(&["east", "west"], "", &[("apps/old.yaml", &config_map("old", "{}"))]);
    remove_file(workspace.path().join("apps/old.yaml")).unwrap();
    workspace.write("clusters/west/new.yaml", config_map("new", "{}"));
    replace(&workspace, "apps/web.yaml", "app:1", "app:2");
    let run = diff(&workspace);
    let (changed, pruned) = ("changed Deployment/web, restart", "pruned ConfigMap/old");
    assert_eq!(briefs(&run), [changed, changed, "created ConfigMap/new", pruned, pruned]);
    let image =
        json!({"field": ".spec.template.spec.containers[name=\"app\"].image", "before": "app:1", "after": "app:2"});
    assert_eq!((run.code, &changes(&run)[1]["fields"]), (1, &json!([image])));
}

#[test]
#[ignore = "needs kustomize"]
fn a_stated_default_restarts_nothing_and_a_generated_name_does() {
    let generator: &str =
        "resources: [web.yaml]\nnamespace: shop\nconfigMapGenerator: [{name: env, literals: [a=1]}]\n";
    let web: String = WEB.replace("'app:1'", "'app:1', envFrom: [{configMapRef: {name: env}}]");
    let workspace: Workspace =
        committed(&["prod"], "", &[("apps/kustomization.yaml", generator), ("apps/web.yaml", &web)]);
    replace(&workspace, "apps/web.yaml", "'app:1'", "'app:1', imagePullPolicy: IfNotPresent");
    assert_eq!(briefs(&diff(&workspace)), ["changed Deployment/web"]);
    replace(&workspace, "apps/kustomization.yaml", "a=1", "a=2");
    assert_eq!(briefs(&diff(&workspace))[0], "changed Deployment/web, restart");
}

#[test]
#[ignore = "needs kustomize"]
fn a_deleted_kustomization_takes_its_objects_along_unless_it_spares_them() {
    for (more, claim, web) in [
        ("", "pruned PersistentVolumeClaim/data, next-apply-deletes", "pruned Deployment/web"),
        ("deletionPolicy: Orphan", "orphaned PersistentVolumeClaim/data", "orphaned Deployment/web"),
        ("suspend: true", "orphaned PersistentVolumeClaim/data", "orphaned Deployment/web"),
    ] {
        let workspace: Workspace = committed(&["prod"], more, &[("apps/data.yaml", CLAIM)]);
        remove_file(workspace.path().join("clusters/prod/apps.yaml")).unwrap();
        let mut expected = ["pruned Kustomization/apps", claim, web];
        expected.sort_unstable();
        assert_eq!(briefs(&diff(&workspace)), expected);
    }
}

#[test]
#[ignore = "needs kustomize"]
fn a_move_is_safe_only_once_the_annotation_has_been_applied() {
    let protected: String = CLAIM.replace("shop}", "shop, annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}}");
    for (before, hazard) in [(CLAIM, ", next-apply-deletes"), (&protected, "")] {
        let workspace: Workspace = committed(&["prod"], "", &[("apps/data.yaml", before)]);
        remove_file(workspace.path().join("apps/data.yaml")).unwrap();
        workspace.write("clusters/prod/data.yaml", &protected);
        assert_eq!(briefs(&diff(&workspace)), [format!("moved PersistentVolumeClaim/data{hazard}")]);
    }
}

#[test]
#[ignore = "needs kustomize"]
fn an_immutable_field_is_refused_or_under_force_recreated() {
    for (more, expected) in [
        ("", ["created ConfigMap/new, held", "refused Deployment/web, next-apply-fails"]),
        ("force: true", ["created ConfigMap/new", "recreated Deployment/web, restart, next-apply-deletes"]),
    ] {
        let workspace: Workspace = committed(&["prod"], more, &[]);
        replace(&workspace, "apps/web.yaml", "{app: web}", "{app: shop}");
        workspace.write("apps/new.yaml", config_map("new", "{}"));
        assert_eq!(briefs(&diff(&workspace)), expected);
    }
}

#[test]
#[ignore = "needs kustomize"]
fn a_release_is_uninstalled_when_a_part_of_its_identity_changes() {
    let workspace: Workspace = committed(&["prod"], "", &[("apps/shop.yaml", &helm_release("v2", "shop", ""))]);
    let uninstalled: &str = "changed HelmRelease/shop, release-uninstalled";
    for (release, expected) in [
        (helm_release("v2", "shop", "releaseName: shop"), "changed HelmRelease/shop"),
        (helm_release("v2", "shop", "releaseName: store"), uninstalled),
        (helm_release("v2", "shop", "targetNamespace: flux-system"), uninstalled),
        (helm_release("v2", "shop", "storageNamespace: other"), uninstalled),
        (helm_release("v2", "shop", "").replace("chart: web", "chart: site"), uninstalled),
    ] {
        workspace.write("apps/shop.yaml", &release);
        assert_eq!(briefs(&diff(&workspace)), [expected], "{release}");
    }
}

#[test]
#[ignore = "needs kustomize"]
fn what_does_not_build_is_unchecked_and_never_pruned_or_created() {
    let child: String = kustomization("v1", "child", "./child", "");
    let files = [("apps/child.yaml", child.as_str()), ("child/a.yaml", &config_map("a", "{}"))];
    let workspace: Workspace = committed(&["prod"], "", &files);
    workspace.write("apps/kustomization.yaml", "resources: [gone.yaml]\n");
    let broken = diff(&workspace);
    assert_eq!((broken.code, briefs(&broken)), (3, vec![]), "{broken:?}");
    commit(&workspace);
    remove_file(workspace.path().join("apps/kustomization.yaml")).unwrap();
    let mended = diff(&workspace);
    assert_eq!((mended.code, briefs(&mended)), (3, vec![]), "{mended:?}");
    assert!(mended.stdout.contains("did not build at the base"), "{mended:?}");
}

#[test]
#[ignore = "needs kustomize"]
fn a_named_source_inside_the_repository_is_read_at_the_base_too() {
    let other: String = kustomization("v1", "other", "./", "").replace("name: flux-system", "name: other");
    let files = [("clusters/prod/other.yaml", other.as_str()), ("bundle/a.yaml", &config_map("a", "{a: b}"))];
    let workspace: Workspace = committed(&["prod"], "", &files);
    workspace.write("bundle/a.yaml", config_map("a", "{a: c}"));
    assert!(diff(&workspace).stdout.contains("not compared: what Kustomization flux-system/other applies"));
    let run = workspace.run(&["diff", "--base", "HEAD", "--format", "json", "--source", "flux-system/other=bundle"]);
    assert_eq!(briefs(&run), ["changed ConfigMap/a"]);
}

#[test]
#[ignore = "needs kustomize"]
fn a_named_source_that_the_base_lacks_is_not_taken_from_the_working_tree() {
    let workspace: Workspace = committed(&["prod"], "", &[]);
    let other: String = kustomization("v1", "other", "./", "").replace("name: flux-system", "name: other");
    workspace.write("clusters/prod/other.yaml", other);
    workspace.write("bundle/a.yaml", config_map("a", "{a: b}"));
    let arguments = ["diff", "--base", "HEAD", "--format", "json", "--source", "flux-system/other=bundle"];
    assert_eq!(briefs(&workspace.run(&arguments)), ["created ConfigMap/a", "created Kustomization/other"]);
}

#[test]
#[ignore = "needs kustomize"]
fn a_base_with_a_file_that_git_lacks_is_not_compared() {
    let list: &str = "configMapGenerator: [{name: logo, files: [logo.svg]}]\n";
    let workspace: Workspace =
        committed(&["prod"], "", &[("apps/logo.svg", "<svg/>"), ("apps/kustomization.yaml", list)]);
    lose_content(&workspace, "apps/logo.svg");
    let run = diff(&workspace);
    assert!(run.code == 2 && run.stderr.contains("cannot read apps/logo.svg"), "{run:?}");
}
