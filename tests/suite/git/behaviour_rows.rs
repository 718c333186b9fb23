//! Every row of the behaviour tables against what it hits, a near miss, and the releases around it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use rayon::prelude::*;
use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::manifests::{kustomization, kustomization_file};
use crate::support::{Workspace, project_path};

/// `fixtures/behaviours.yaml` describes the format.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    severity: String,
    #[serde(default)]
    objects: Vec<String>,
    #[serde(default)]
    files: BTreeMap<String, String>,
    #[serde(default)]
    apps: String,
}

fn read<T: serde::de::DeserializeOwned>(name: &str) -> T {
    serde_yaml::from_str(&fs::read_to_string(project_path(name)).unwrap()).unwrap()
}

fn rows() -> Vec<Value> {
    let rows = |name: &str| read::<Value>(name)["behaviours"].as_array().unwrap().clone();
    [rows("rules/behaviours.yaml"), rows("rules/faults.yaml")].concat()
}

fn text<'v>(row: &'v Value, key: &str) -> &'v str {
    row[key].as_str().unwrap_or_else(|| panic!("no {key} in {row}"))
}

/// Each release, oldest first, with the `apiVersion` at which it stores each kind.
fn releases() -> Vec<(String, BTreeMap<String, String>)> {
    let mut apis: BTreeMap<String, String> = BTreeMap::new();
    let lines = fs::read_to_string(project_path("rules/catalog/releases.jsonl")).unwrap();
    let release = |line: &str| {
        let line: Value = serde_json::from_str(line).unwrap();
        for (kind, crd) in line["crds"].as_object().into_iter().flatten().filter(|(_, crd)| !crd.is_null()) {
            let stored = crd["versions"].as_array().unwrap().iter().find(|api| api["storage"] == true).unwrap();
            apis.insert(kind.clone(), format!("{}/{}", text(crd, "group"), text(stored, "name")));
        }
        (text(&line, "version").to_owned(), apis.clone())
    };
    lines.lines().map(release).collect()
}

/// One side of each `<<hit|miss>>`.
fn choose(text: &str, is_hit: bool) -> String {
    let choice = Regex::new(r"(?s)<<([^|]*)\|(.*?)>>").unwrap();
    choice.replace_all(text, if is_hit { "$1" } else { "$2" }).into_owned()
}

fn manifest(line: &str, apis: &BTreeMap<String, String>) -> String {
    let (kind, body) = line.split_once(' ').unwrap();
    let body: Value = serde_yaml::from_str(&format!("{{{body}}}")).unwrap_or_else(|error| panic!("{line}: {error}"));
    let is_whole: bool = !apis.contains_key(kind) || body.get("spec").is_some();
    let mut object: Value = if is_whole { body } else { json!({"spec": body}) };
    object["kind"] = kind.into();
    for (slot, default) in [("apiVersion", json!(apis.get(kind).map_or("v1", String::as_str))), ("metadata", json!({}))]
    {
        object.as_object_mut().unwrap().entry(slot).or_insert(default);
    }
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.entry("name").or_insert("a".into());
    if !kind.starts_with("Cluster") {
        metadata.entry("namespace").or_insert("flux-system".into());
    }
    format!("---\n{}", serde_yaml::to_string(&object).unwrap())
}

/// A cluster whose Kustomization `apps` applies the directory of that name.
fn cluster(case: &Case, is_hit: bool, apis: &BTreeMap<String, String>) -> Workspace {
    let version: &str = apis["Kustomization"].rsplit('/').next().unwrap();
    let own = "GitRepository metadata: {name: flux-system}, spec: {interval: 1m, url: 'https://git.example.com/fleet'}";
    let sync = kustomization(version, "flux-system", "./clusters/prod", "") + &manifest(own, apis);
    let objects = case.objects.iter().map(|object| manifest(&choose(object, is_hit), apis));
    let workspace = Workspace::with(&[
        ("clusters/prod/flux-system/gotk-sync.yaml", &sync),
        ("clusters/prod/flux-system/kustomization.yaml", &kustomization_file("resources: [gotk-sync.yaml]\n")),
        ("clusters/prod/apps.yaml", &kustomization(version, "apps", "./apps", &choose(&case.apps, is_hit))),
        ("apps/objects.yaml", &(manifest("ConfigMap metadata: {name: base}", apis) + &objects.collect::<String>())),
    ]);
    case.files.iter().for_each(|(name, text)| workspace.write(choose(name, is_hit), choose(text, is_hit)));
    workspace
}

#[test]
fn every_row_has_its_own_id_a_source_and_valid_patterns() {
    fn check_patterns(value: &Value) {
        for (key, inner) in value.as_object().into_iter().flatten() {
            if ["like", "unlike", "key", "file", "text"].contains(&key.as_str()) {
                Regex::new(inner.as_str().unwrap()).unwrap();
            }
            check_patterns(inner);
        }
        value.as_array().into_iter().flatten().for_each(check_patterns);
    }
    let source = Regex::new(r"^[\w-]+/[\w-]+/((pull|issues)/\d+|commit/[0-9a-f]{8}|(blob|releases/tag)/\S+)$").unwrap();
    let mut ids: BTreeSet<String> = BTreeSet::new();
    for row in rows() {
        assert!(ids.insert(text(&row, "id").to_owned()) && source.is_match(text(&row, "source")), "{row}");
        let selects =
            |affected: &Value| ["kind", "mentions", "argumentOf"].iter().any(|key| affected.get(key).is_some());
        assert!(row["affects"].as_array().into_iter().flatten().all(selects), "{row}");
        check_patterns(&row);
    }
}

#[test]
#[ignore = "needs kustomize"]
fn every_detected_row_matches_its_fixtures_and_not_their_near_misses() {
    let (cases, releases): (BTreeMap<String, Vec<Case>>, _) = (read("fixtures/behaviours.yaml"), releases());
    let rows: Vec<Value> = rows().into_iter().filter(|row| row.get("affects").or(row.get("rule")).is_some()).collect();
    assert_eq!(BTreeSet::from_iter(cases.keys().map(String::as_str)), rows.iter().map(|row| text(row, "id")).collect());
    let problems = rows.par_iter().flat_map_iter(|row| {
        let (id, release) = (text(row, "id"), text(row, "release"));
        let position: usize = releases.iter().position(|(version, _)| version == release).unwrap();
        let (before, apis): (&str, _) = (&releases[position - 1].0, &releases[position].1);
        let severities = |workspace: &Workspace, current: &str, target: &str| {
            let mut findings = workspace.audit(&["--current", current, "--target", target]).all_findings();
            findings.retain(|it| it["change"] == id || it["rule"] == row["rule"]);
            BTreeSet::from_iter(findings.iter().map(|finding| text(finding, "severity").to_owned()))
        };
        let mut problems: Vec<String> = Vec::new();
        for (number, case) in cases[id].iter().enumerate() {
            let (hit, miss) = (cluster(case, true, apis), cluster(case, false, apis));
            let mut runs =
                vec![("the fixture", &hit, before, release, true), ("the near miss", &miss, before, release, false)];
            if number == 0 {
                runs.push(("the release before", &hit, before, before, false));
                let end: Option<&str> = row.get("mendedIn").or(row.get("until")).and_then(Value::as_str);
                runs.extend(end.map(|end| ("passing over it", &hit, before, end, false)));
                runs.extend(row["mendedIn"].as_str().map(|end| ("leaving it", &hit, release, end, true)));
            }
            for (what, workspace, current, target, is_found) in runs {
                let found: BTreeSet<String> = severities(workspace, current, target);
                if found != BTreeSet::from_iter(is_found.then(|| case.severity.clone())) {
                    problems.push(format!("{id}, case {number}: {what} gives {found:?}"));
                }
            }
        }
        problems
    });
    let problems: Vec<String> = problems.collect();
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn every_row_that_cannot_be_detected_is_in_the_notes_of_those_whom_it_concerns() {
    let releases = releases();
    let is_unseen = |row: &&Value| row.get("affects").or(row.get("rule")).is_none() || row["partly"] == true;
    rows().par_iter().filter(is_unseen).for_each(|row| {
        let at = |version: &str| releases.iter().position(|(known, _)| known == version).unwrap();
        let (release, apis) = &releases[at(text(row, "release"))];
        let before: &str = &releases[at(row["onlyFromBefore"].as_str().unwrap_or(release)) - 1].0;
        // The longest part that no escape changes.
        let words: &str = text(row, "change")
            .split(|it: char| !it.is_alphanumeric() && !" .,-".contains(it))
            .max_by_key(|it| it.len())
            .unwrap();
        let is_noted = |kind: &str, target: &str| {
            let workspace = Workspace::with(&[("a.yaml", &manifest(&format!("{kind} suspend: false"), apis))]);
            let run = workspace.run(&["notes", ".", "--no-build", "--current", before, "--target", target]);
            run.stdout.lines().any(|line| line.contains(words) && line.contains(text(row, "source")))
        };
        let kind: Option<&str> = row["kinds"][0].as_str();
        assert!(is_noted(kind.unwrap_or("GitRepository"), release), "{row}");
        // The near miss: someone without the kind, or else the release before.
        assert!(!is_noted("GitRepository", if kind.is_some() { release } else { before }), "{row}");
    });
}
