//! A plan's JSON, and the web pages.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::{Value, json};

use super::{commands, plan, steps};
use crate::git::manifests::*;
use crate::support::{Workspace, project_path};

const HOSTILE: &str = "<img src=x onerror=alert(1)>`<svg>`\"'><a href=javascript:1>&lt;##[x]\n::y";

/// The text is a wave, a cluster's directory, an object's name and a field.
fn hostile() -> Workspace {
    let workspace = Workspace::new();
    [HOSTILE, "other"].iter().for_each(|cluster| bootstrap(&workspace, cluster, "2.6.4", &FLUX_2_6));
    workspace.write(format!("clusters/{HOSTILE}/flux-system/gotk-sync.yaml"), "");
    let name: String = json!(format!("</pre></script>{HOSTILE}")).to_string();
    workspace.write(
        format!("clusters/{HOSTILE}/a.yaml"),
        helm_release("v2beta1", &name, &format!("upgrade: {{force: true}}\n{name}: 1")),
    );
    workspace.write(".fluxaudit.yaml", format!("waves: [{{name: {name}, clusters: [other]}}]\n"));
    workspace
}

#[test]
fn text_from_a_manifest_stays_text_and_the_page_loads_nothing() {
    let ours = "a article body code dd details div dl dt footer h1 h2 h3 head header html input label li main meta p pre \
                script section small span strong style summary table tbody td th thead title tr ul";
    let attributes =
        "aria-label charset checked class content hidden href http-equiv id lang name placeholder scope tabindex type";
    let (tag, attribute) =
        (Regex::new(r"<([a-zA-Z]\w*)([^>]*)>").unwrap(), Regex::new(r#"\s([^\s=]+)(?:="([^"]*)")?"#).unwrap());
    for command in ["plan", "audit", "notes"] {
        let page: String = hostile().run(&[command, ".", "--target", "2.8", "--format", "html"]).stdout;
        assert!(page.starts_with("<!DOCTYPE html>") && page.contains("&lt;img src=x onerror=alert(1)&gt;"), "{page}");
        assert_eq!((page.matches("<script").count(), page.matches("</script").count()), (1, 1), "{command}");
        assert!(page.contains("default-src 'none'") && !page.contains("##[") && !page.contains("\n::"), "{command}");
        for element in tag.captures_iter(&page) {
            assert!(words(ours).contains(&&element[1]), "{command}: {}", &element[0]);
            for found in attribute.captures_iter(&element[2]) {
                let is_our_link = || found[2].starts_with("#hop-") || found[2].starts_with("https://github.com/");
                assert!(
                    words(attributes).contains(&&found[1]) && (&found[1] != "href" || is_our_link()),
                    "{}",
                    &element[0]
                );
            }
        }
    }
}

#[test]
fn every_format_has_every_command_unchanged() {
    let workspace = hostile();
    let output = |format: &str| workspace.run(&["plan", ".", "--target", "2.8", "--format", format]).stdout;
    let html: String =
        output("html").replace("&quot;", "\"").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
    let unindented = |text: &str| text.lines().map(str::trim_start).collect::<Vec<&str>>().join("\n");
    let pages: [String; 3] = [output("text"), output("markdown"), html].map(|page| unindented(&page));
    let plan: Value = plan(&workspace, ". --target 2.8");
    assert_says(&plan, "gotk-components.yaml'");
    for command in steps(&plan).flat_map(|step| commands(step).into_iter().chain(step["verify"].as_str())) {
        assert!(pages.iter().all(|page| page.contains(&unindented(command))), "{command}");
    }
}

#[test]
fn the_released_keys_remain_and_the_schema_has_all_others() {
    let demo: Value = plan(&Workspace::from_fixture("demo"), "repo --snapshot cluster.json --target 2.7");
    let keys = |values: Vec<&Value>| -> BTreeSet<String> {
        values.iter().flat_map(|value| value.as_object().unwrap().keys().cloned()).collect()
    };
    let old: Value = plan(&Workspace::new(), "--current 0.17.2");
    for (found, released) in [
        (keys(vec![&demo, &old]), "schemaVersion current target complete hops notes unchecked"),
        (keys(vec![&demo["hops"][0], &old["hops"][0]]), "from to kubernetesMin clusters why reversible caution steps"),
        (keys(steps(&demo).collect()), "title details items commands verify expect rollback"),
    ] {
        assert!(words(released).iter().all(|key| found.contains(*key)), "{found:?}");
    }
    let schema: String = std::fs::read_to_string(project_path("docs/schemas/plan.json")).unwrap();
    // Users' copies let new keys pass. Here a key that the schema lacks is a failure.
    let closed: String = schema.replace("\"properties\":", "\"additionalProperties\": false, \"properties\":");
    let validator = jsonschema::validator_for(&serde_json::from_str(&closed).unwrap()).unwrap();
    let settled: Value =
        plan(&Workspace::with(&[("a.yaml", &helm_release("v2beta2", "web", ""))]), ". --current 2.6.4 --target 2.6.4");
    assert!(settled["steps"].is_array(), "{settled:#}");
    for plan in [demo, old, settled, plan(&hostile(), ".")] {
        validator.validate(&plan).unwrap();
    }
}
