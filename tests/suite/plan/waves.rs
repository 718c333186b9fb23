//! The order in which a fleet moves, and its summary.

use serde_json::{Value, json};

use super::{assert_lacks, list, plan, steps, steps_of};
use crate::git::manifests::*;
use crate::support::Workspace;

fn fleet(names: &[&str]) -> Workspace {
    let workspace = Workspace::new();
    names.iter().for_each(|name| bootstrap(&workspace, name, "2.6.4", &FLUX_2_6));
    workspace
}

/// Each as `name: cluster cluster`.
fn waves(plan: &Value) -> Vec<String> {
    let wave = |wave: &Value| {
        let clusters: Vec<&str> = list(&wave["clusters"]).iter().filter_map(Value::as_str).collect();
        format!("{}: {}", wave["name"].as_str().unwrap(), clusters.join(" ").replace("clusters/", ""))
    };
    list(&plan["waves"]).iter().map(wave).collect()
}

#[test]
fn without_a_config_the_order_is_a_guess_that_says_so() {
    let workspace = fleet(&["a-prod", "b-prod", "tools", "x-staging", "z-dev"]);
    let guessed: Value = plan(&workspace, ". --target 2.7");
    assert_eq!(
        waves(&guessed),
        ["development: z-dev", "staging: x-staging", "others: tools", "production: a-prod b-prod"]
    );
    assert!(workspace.run(&["plan", "."]).stdout.contains("is a guess"));
    assert_eq!(waves(&plan(&fleet(&["a", "b", "c"]), ".")), ["canary: a", "rest: b c"]);
    assert_eq!(plan(&fleet(&["a"]), ".")["waveOrder"], "single");
}

#[test]
fn the_config_decides_and_a_gate_follows_each_wave() {
    let workspace = fleet(&["dev", "eu-1", "eu-2", "us"]);
    workspace.write(
        ".fluxaudit.yaml",
        "waves:\n- {name: first, clusters: [clusters/us, gone]}\n- {name: second, clusters: [\"eu-*\"]}\n",
    );
    let plan: Value = plan(&workspace, ". --target 2.7");
    assert_eq!(waves(&plan), ["first: us", "second: eu-1 eu-2", "unlisted: dev"]);
    assert_says(&plan["notes"], "is called gone");
    let order = steps(&plan).filter(|step| step["kind"] == "upgrade" || step["kind"] == "gate");
    let order: Vec<String> = order.map(|step| format!("{} {}", step["kind"], step["wave"]).replace('"', "")).collect();
    assert_eq!(
        order,
        ["upgrade first", "gate first", "upgrade second", "gate second", "upgrade unlisted", "gate unlisted"]
    );
    let second: &Value = steps_of(&plan, "upgrade")[1];
    assert_eq!(list(&second["commands"]).len(), 1);
    ["clusters/us", "CONTEXT_US", "clusters/dev"].iter().for_each(|other| assert_lacks(second, other));
    let text: String = workspace.run(&words("plan . --target 2.7 --format text")).stdout;
    assert!(text.matches("exports Flux again").count() == 1 && !text.contains("guess"), "{text}");
}

#[test]
fn a_wave_without_a_cluster_and_a_cluster_in_two_waves_are_errors() {
    let workspace = fleet(&["prod", "staging"]);
    for (second, error) in [
        ("{name: b, clusters: []}", ":3: the wave `b` names no cluster"),
        ("{name: b}", ":3: the wave `b` names no cluster"),
        (
            "{name: b, clusters: [prd]}",
            ":3: the wave `b` names no cluster; this run has clusters/prod and clusters/staging",
        ),
        ("{name: b, clusters: [prod, staging]}", ":3: `staging` is in two waves, `a` and `b`"),
        ("{name: b, clusters: [\"*\"]}", ":3: clusters/staging is in two waves, `a` and `b`"),
        ("{name: a, clusters: [prod]}", ":3: two waves are called `a`"),
        ("{clusters: [prod]}", ":3: this item needs a `name`"),
        ("{name: b, clusters: prod}", ":3: expected a list"),
        ("prod", ":3: expected a mapping"),
    ] {
        workspace.write(".fluxaudit.yaml", format!("waves:\n- {{name: a, clusters: [staging]}}\n- {second}\n"));
        let run = workspace.run(&["plan", "."]);
        assert!(run.code == 2 && run.stderr.contains(&format!(".fluxaudit.yaml{error}")), "{run:?}");
    }
}

#[test]
fn no_wave_gets_a_release_before_the_earlier_ones() {
    for (old, new, stops) in
        [("prod", "staging", json!(["2.7.5", "2.9.6"])), ("staging", "prod", json!([null, "2.9.6"]))]
    {
        let workspace = fleet(&[new]);
        bootstrap(&workspace, old, "2.2.3", &FLUX_2_2);
        let plan: Value = plan(&workspace, ". --target 2.9");
        let newer = list(&plan["clusters"]).iter().find(|cluster| cluster["from"] == "2.6.4");
        assert_eq!(newer.unwrap()["stops"], stops);
        assert_eq!(steps_of(&plan, "upgrade")[0]["wave"], "staging");
    }
}

#[test]
fn a_shared_base_says_what_waits_for_the_slowest() {
    let workspace = fleet(&["prod", "staging"]);
    workspace.write(
        "base/images.yaml",
        object("image/v1beta2", "ImageRepository", "web", "image: example.com/web\ninterval: 1m"),
    );
    assert!(plan(&workspace, ". --target 2.7")["hops"][0]["shared"].is_null());
    for cluster in ["prod", "staging"] {
        workspace.write(format!("clusters/{cluster}/apps.yaml"), kustomization("v1", "apps", "./base", ""));
    }
    let shared: &Value = &plan(&workspace, ". --target 2.7")["hops"][0]["shared"];
    assert_says(&shared[0], "`spec.suspend`");
    assert_says(&shared[1]["text"], "the move to ImageRepository v1.");
    assert_eq!(shared[1]["places"], json!(["base/images.yaml"]));
}

#[test]
fn a_shared_pin_is_not_changed_for_the_first_wave() {
    let instance = "apiVersion: fluxcd.controlplane.io/v1\nkind: FluxInstance\nmetadata: {name: flux}\nspec: {distribution: {version: 2.8.8}}\n";
    let overlay: String = kustomization_file("resources: [../base]\n");
    let workspace = Workspace::with(&[
        ("base/flux.yaml", instance),
        ("base/kustomization.yaml", &kustomization_file("resources: [flux.yaml]\n")),
        ("prod/kustomization.yaml", &overlay),
        ("staging/kustomization.yaml", &overlay),
    ]);
    let plan: Value = plan(&workspace, ". --target 2.9.4");
    assert_says(steps_of(&plan, "upgrade")[0], "Later waves read the same pin");
    assert_lacks(steps_of(&plan, "upgrade")[1], "Later waves");
}

#[test]
fn clusters_with_like_names_have_variables_of_their_own() {
    let plan: Value = plan(&fleet(&["a-b", "a_b", "a.b", "a-b-2"]), ".");
    let variables = list(&plan["clusters"]).iter().filter_map(|cluster| cluster["contextVariable"].as_str());
    assert_eq!(variables.collect::<std::collections::BTreeSet<&str>>().len(), 4);
}

#[test]
fn the_summary_of_a_hundred_clusters_fits_one_screen() {
    let workspace = Workspace::new();
    for number in 0..100 {
        let name = format!("{}-a-region-with-a-long-name-{number}", ["dev", "staging", "edge", "prod"][number % 4]);
        let (version, images) = [("2.2.3", FLUX_2_2), ("2.6.4", FLUX_2_6), ("2.6.4", FLUX_2_6)][number % 3];
        bootstrap(&workspace, &name, version, &images);
        workspace
            .write(format!("clusters/{name}/web.yaml"), helm_release("v2beta2", "web", &format!("odd{number}: 1")));
    }
    let many: String = (0..20).map(|wave| format!("- {{name: wave {wave}, clusters: [\"*-{wave}\"]}}\n")).collect();
    for config in ["version: 1\n".to_owned(), format!("waves:\n{many}")] {
        workspace.write(".fluxaudit.yaml", config);
        let text: String = workspace.run(&words("plan . --no-build --kubernetes-version 1.30 --format text")).stdout;
        let summary: &str = text.split_once("Before you start").unwrap().0;
        let rows: usize = summary.lines().map(|line| line.chars().count().div_ceil(120).max(1)).sum();
        assert!(rows <= 32, "{summary}");
        for part in [
            "2.2.3",
            "-> 2.10.1",
            "Blocks:",
            "Upgrade Kubernetes",
            "Restarts:",
            "no return:",
            "a person:",
            "No cluster was read",
        ] {
            assert!(summary.contains(part), "{part}: {summary}");
        }
    }
}
