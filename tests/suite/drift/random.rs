//! Seeded random manifests, policies and edits, predicted by fluxaudit and then reconciled by Flux's library.

use std::collections::BTreeMap;
use std::io::Write;

use serde_json::{Map, Value, json};

use super::harness::{Dice, is_recording, record, yaml};
use super::judge::{disagreements, is_certain, predictions, summaries, unfulfilled};
use super::lab::{ask, drift_findings, start_server, vector};
use super::manifests::{kustomization, manifest_text, remove, set};
use crate::support::git::commit;
use crate::support::server::Server;
use crate::support::{Workspace, project_path};

const OVERRIDES: [&str; 1] = ["legacy"];
const RECORDED_CASES: usize = 80;
#[rustfmt::skip]
const MANAGERS: [&str; 12] = [
    "kubectl-edit", "kubectl-patch", "kubectl-rollout", "kubectl", "kubectl-client-side-apply", "legacy-sync",
    "flux-client-side-apply", "k9s", "oncall", "tanka", "Reloader", "vault-secrets-operator",
];

struct Kind {
    manifest: Value,
    fields: Vec<(String, Vec<Value>)>,
}

/// Each kind as many times as its weight.
fn kinds() -> Vec<Kind> {
    let data: Value = yaml(&std::fs::read_to_string(project_path("fixtures/drift/kinds.yaml")).unwrap());
    let fields = |fields: &Value, prefix: &str| -> Vec<(String, Vec<Value>)> {
        let entries = fields.as_object().unwrap().iter();
        entries.map(|(pointer, values)| (format!("{prefix}{pointer}"), values.as_array().unwrap().clone())).collect()
    };
    let kind = |written: &Value| {
        let mut kind = Kind { manifest: written["manifest"].clone(), fields: fields(&written["fields"], "") };
        kind.fields.extend(fields(&data["common"], ""));
        if let Some(template) = written["pod"].as_str() {
            for part in ["/metadata", "/spec/containers", "/spec/volumes"] {
                set(
                    &mut kind.manifest,
                    &format!("{template}{part}"),
                    data["pod"]["manifest"].pointer(part).unwrap().clone(),
                );
            }
            kind.fields.extend(fields(&data["pod"]["fields"], template));
        }
        kind
    };
    let listed = data["kinds"].as_array().unwrap().iter();
    listed.flat_map(|written| (0..written["weight"].as_u64().unwrap()).map(|_| kind(written))).collect()
}

struct Case<'k> {
    name: String,
    kind: &'k Kind,
    object: Value,
    kustomization: Value,
    dice: Dice,
    /// Edits prefer these, so that they meet each other, Git's fields and the ignore rule.
    focus: Vec<usize>,
}

impl<'k> Case<'k> {
    fn new(server: &Server, kinds: &'k [Kind], seed: u64) -> Self {
        let mut dice = Dice(Dice(seed).below(usize::MAX) as u64);
        let (name, kind) = (format!("case-{seed}"), &kinds[dice.below(kinds.len())]);
        let focus: Vec<usize> = (0..3).map(|_| dice.below(kind.fields.len())).collect();
        let mut case = Case { name, kind, object: Value::Null, kustomization: Value::Null, dice, focus };
        while !case.write_manifest(server) {}
        let mut spec: Value = json!({});
        let place: &str = case.dice.pick(&["labels", "annotations"]);
        let mut policy = |key: &str, value: &str| {
            set(&mut case.object, &format!("/metadata/{place}/kustomize.toolkit.fluxcd.io~1{key}"), json!(value));
        };
        match case.dice.below(16) {
            0 | 1 => policy("ssa", case.dice.pick(&["Merge", "merge"])),
            2 => policy("ssa", "IfNotPresent"),
            3 => policy("force", "enabled"),
            4 => spec["force"] = json!(true),
            5..=7 => spec["ignore"] = json!([{"paths": [kind.fields[case.focus[0]].0.trim_end_matches("/-")]}]),
            _ => {}
        }
        case.kustomization = kustomization("random", &case.name, &case.name, &spec);
        case
    }

    /// False if the server would refuse it.
    fn write_manifest(&mut self, server: &Server) -> bool {
        let mut object: Value = self.kind.manifest.clone();
        object["metadata"] = json!({"name": self.name, "namespace": "random"});
        for _ in 0..self.dice.below(2 + self.kind.fields.len() / 4) {
            let (pointer, value) = self.choose();
            set(&mut object, pointer, value);
        }
        let path: String = format!("{}?fieldManager=probe&dryRun=All", server.path_of(&object));
        let is_valid: bool = server.send("PATCH", &path, "application/apply-patch+yaml", Some(&object)).is_success();
        self.object = object;
        is_valid
    }

    fn choose(&mut self) -> (&'k str, Value) {
        let index: usize =
            if self.dice.one_in(2) { self.dice.pick(&self.focus) } else { self.dice.below(self.kind.fields.len()) };
        let (pointer, values) = &self.kind.fields[index];
        (pointer, values[self.dice.below(values.len())].clone())
    }

    fn change(&mut self, object: &mut Value) {
        let (pointer, value) = self.choose();
        let list = pointer.strip_suffix("/-").and_then(|list| object.pointer_mut(list)).and_then(Value::as_array_mut);
        let repeats: bool = list.as_ref().is_some_and(|items| items.contains(&value));
        match (self.dice.below(24), list) {
            (0..=3, _) => remove(object, pointer),
            (4..=6, Some(items)) => items.reverse(),
            (7, _) => {
                let (key, value) = self.dice.pick(&[
                    ("ssa", "Merge"),
                    ("ssa", "Ignore"),
                    ("ssa", "IfNotPresent"),
                    ("reconcile", "disabled"),
                ]);
                set(object, &format!("/metadata/annotations/kustomize.toolkit.fluxcd.io~1{key}"), json!(value));
            }
            _ if repeats => remove(object, pointer),
            _ => set(object, pointer, value),
        }
    }

    /// False if the server refused the edit, or it changed nothing.
    fn try_edit(&mut self, server: &Server) -> bool {
        let path: String = server.path_of(&self.object);
        let before: Value = server.get(&path).body;
        let (manager, verb) = (self.dice.pick(&MANAGERS), self.dice.below(40));
        let written: String = format!("{path}?fieldManager={manager}");
        // Either the live object is edited, or a copy of the manifest.
        let mut edited: Value = if verb < 28 { before.clone() } else { self.object.clone() };
        self.change(&mut edited);
        let reply = match verb {
            _ if before["code"] == 404 => return true,
            0 if before["metadata"]["finalizers"].is_null() => return server.delete(&path).is_success(),
            1..=3 => server.patch(&format!("{path}/scale"), manager, &json!({"spec": {"replicas": 4}})),
            4..=9 => server.patch(&path, manager, &edited),
            10..=13 => server.send("PATCH", &written, "application/strategic-merge-patch+json", Some(&edited)),
            28..=37 => server.apply(manager, &edited),
            _ => {
                edited["metadata"]["resourceVersion"] = before["metadata"]["resourceVersion"].clone();
                server.send("PUT", &written, "application/json", Some(&edited))
            }
        };
        reply.is_success() && reply.body["metadata"]["resourceVersion"] != before["metadata"]["resourceVersion"]
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |number| number.parse().unwrap())
}

#[test]
#[ignore = "needs etcd, kube-apiserver, kustomize, git and Go"]
fn no_certain_prediction_disagrees_with_flux() {
    let (first, count) = (setting("FLUXAUDIT_DRIFT_SEED", 1), setting("FLUXAUDIT_DRIFT_CASES", 200));
    let (server, repository, kinds) = (start_server(false, &OVERRIDES), Workspace::new(), kinds());
    server.create_namespace("random");
    let mut cases: Vec<Case> = (first..first + count).map(|seed| Case::new(&server, &kinds, seed)).collect();
    for case in &cases {
        repository.write(format!("{}/objects.yaml", case.name), manifest_text(std::slice::from_ref(&case.object)));
        server.apply("tests", &case.kustomization).unwrap();
    }
    let reconcile: Value = json!({"reconcile": {
        "kubeconfig": server.kubeconfig(), "source": repository.path(), "revision": commit(&repository),
        "kustomizations": cases.iter().map(|case| format!("random/{}", case.name)).collect::<Vec<String>>(),
        "overrideManagers": OVERRIDES,
    }});
    let audit = |paths: &[&str]| {
        drift_findings(&repository.audit(&[paths, &["--cluster", "--kubeconfig", &server.kubeconfig()]].concat()))
    };
    ask(&reconcile).as_array().unwrap().iter().for_each(|observed| assert!(observed["error"].is_null(), "{observed}"));
    assert_eq!([audit(&["."]), audit(&[])].concat(), Vec::<Value>::new(), "untouched objects gave findings");

    for case in &mut cases {
        for _ in 0..1 + case.dice.below(3) {
            assert!((0..500).any(|_| case.try_edit(&server)), "{} takes no edit", case.name);
        }
    }
    let (findings, without_git): (Vec<Value>, Vec<Value>) = (audit(&["."]), audit(&[]));
    let snapshot = |case: &Case| vector(&server, &case.kustomization, std::slice::from_ref(&case.object));
    let mut vectors: Vec<Value> = cases.iter().map(snapshot).collect();
    let observations: Value = ask(&reconcile);

    let mut wrong: Vec<String> = Vec::new();
    let mut certain_cases: u64 = 0;
    for ((case, vector), observed) in cases.iter().zip(&mut vectors).zip(observations.as_array().unwrap()) {
        let [own, alone]: [Vec<Value>; 2] = [&findings, &without_git]
            .map(|all| all.iter().filter(|it| it["object"]["name"] == case.name).cloned().collect());
        certain_cases += u64::from(predictions(&own).into_iter().all(is_certain));
        (vector["observed"], vector["predicted"]) = (observed.clone(), json!(summaries(&own)));
        let mut found: Vec<String> = disagreements(&own, observed);
        found.extend(unfulfilled(&alone, observed).into_iter().map(|text| format!("without Git, {text}")));
        if !found.is_empty() {
            wrong.push(json!({"case": case.name, "wrong": found, "findings": own, "vector": vector}).to_string());
        }
    }
    let all: Vec<&Value> = predictions(&findings);
    let certain: usize = all.iter().filter(|finding| is_certain(finding)).count();
    let mut outcomes: BTreeMap<&str, usize> = BTreeMap::new();
    all.iter().for_each(|finding| *outcomes.entry(finding["drift"]["outcome"].as_str().unwrap()).or_default() += 1);
    let figures: String = format!(
        "{count} cases, {certain_cases} wholly certain, {} with a disagreement; {} predictions, {certain} certain: {outcomes:?}",
        wrong.len(),
        all.len(),
    );
    writeln!(std::io::stderr(), "{figures}").unwrap();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
    assert!(certain * 100 >= all.len() * 95 && outcomes.len() >= 5, "{figures}");
    if is_recording() {
        let named = cases.iter().map(|case| case.name.clone()).zip(vectors).take(RECORDED_CASES);
        let content: Value =
            json!({"version": 1, "overrides": OVERRIDES, "cases": named.collect::<Map<String, Value>>()});
        record("fixtures/drift/recorded/random.json", &content);
    }
}
