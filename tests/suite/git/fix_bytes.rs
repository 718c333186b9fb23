//! The fixer against seeded random styles: right data, no comment lost, other bytes untouched, settled at once.

use serde::Deserialize;
use serde_json::{Value, json};

use super::manifests::words;
use crate::support::Workspace;

const FILES: u64 = 600;

/// Writes a value as YAML in a style that the seed decides.
struct Writer {
    seed: u64,
    step: usize,
    indents_lists: bool,
    /// In how many of ten cases a collection is written in flow style.
    flow_share: u64,
    comments: Vec<String>,
}

impl Writer {
    fn below(&mut self, limit: u64) -> u64 {
        self.seed = self.seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.seed >> 33) % limit
    }

    fn comment(&mut self, before: &str, after: &str) -> String {
        if self.below(5) > 0 {
            return String::new();
        }
        self.comments.push(format!("# note {}é.", self.comments.len()));
        format!("{before}{}{after}", self.comments[self.comments.len() - 1])
    }

    fn shuffled<'v>(&mut self, value: &'v Value) -> Vec<(&'v String, &'v Value)> {
        let mut entries: Vec<(u64, (&String, &Value))> =
            value.as_object().unwrap().iter().map(|entry| (self.below(100), entry)).collect();
        entries.sort_by_key(|(order, _)| *order);
        entries.into_iter().map(|(_, entry)| entry).collect()
    }

    fn flow(&mut self, value: &Value) -> String {
        match value {
            Value::Object(_) => format!(
                "{{{}}}",
                self.shuffled(value)
                    .into_iter()
                    .map(|(key, child)| format!("{key}: {}", self.flow(child)))
                    .collect::<Vec<String>>()
                    .join(", ")
            ),
            Value::Array(items) => {
                format!("[{}]", items.iter().map(|item| self.flow(item)).collect::<Vec<String>>().join(", "))
            }
            Value::String(text) if !text.contains([':', ' ', '@']) && self.below(2) == 0 => text.clone(),
            Value::String(text) if !text.contains('\n') && self.below(2) == 0 => format!("'{text}'"),
            other => other.to_string(),
        }
    }

    fn is_block(&mut self, value: &Value) -> bool {
        (value.is_object() || value.is_array()) && self.below(10) >= self.flow_share
    }

    fn block(&mut self, value: &Value, column: usize) -> String {
        let margin = " ".repeat(column);
        let mut text = String::new();
        for item in value.as_array().into_iter().flatten() {
            text += &self.comment(&margin, "\n");
            text += &match item.is_object() && self.is_block(item) {
                true => format!("{margin}- {}", &self.block(item, column + 2)[column + 2..]),
                false => format!("{margin}- {}{}\n", self.flow(item), self.comment(" ", "")),
            };
        }
        for (key, child) in if value.is_object() { self.shuffled(value) } else { Vec::new() } {
            text += &self.comment(&margin, "\n");
            let depth = if child.is_array() && !self.indents_lists { column } else { column + self.step };
            text += &match self.is_block(child) {
                true => format!("{margin}{key}:{}\n{}", self.comment("  ", ""), self.block(child, depth)),
                false => format!("{margin}{key}: {}{}\n", self.flow(child), self.comment(" ", "")),
            };
        }
        text
    }
}

fn manifest(api: &str, kind: &str, spec: Value) -> Value {
    json!({"apiVersion": api.replace('/', ".toolkit.fluxcd.io/"), "kind": kind, "metadata": {"name": "untouched-name"}, "spec": spec})
}

fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// Manifests before and after. Afterwards, a `patch` is given as the data that its string must hold.
fn migrations() -> Vec<(Value, Value)> {
    let merge_patch =
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"replicas": 2}});
    let json_patch = json!({"target": {"kind": "Service", "name": "web"}, "patch": [{"op": "remove", "path": "/spec/type"}, {"op": "add", "path": "/a", "value": {"b": 1}}]});
    let old_lists = json!({"patchesStrategicMerge": [merge_patch, merge_patch], "patchesJson6902": [json_patch]});
    let (written, read) = (json!({"patch": "kind: Job\n"}), json!({"patch": {"kind": "Job"}}));
    let converted = |middle: &[Value]| json!({"patches": ([&[json!({"patch": merge_patch}), json!({"patch": merge_patch})], middle, std::slice::from_ref(&json_patch)].concat())});
    let sync = |more: Value| {
        merged(
            json!({"interval": "1m", "prune": true, "path": "./apps", "sourceRef": {"kind": "GitRepository", "name": "a"}}),
            more,
        )
    };
    let release = |chart: Value, more: Value| {
        merged(
            json!({"interval": "1m", "chart": {"spec": merged(json!({"chart": "a", "sourceRef": {"kind": "HelmRepository", "name": "a"}}), chart)}}),
            more,
        )
    };
    let alert = |more: Value| {
        merged(json!({"providerRef": {"name": "a"}, "eventSources": [{"kind": "Kustomization", "name": "a"}]}), more)
    };
    let pair = |kind: &str, (old_api, old): (&str, Value), (new_api, new): (&str, Value)| {
        (manifest(old_api, kind, old), manifest(new_api, kind, new))
    };
    vec![
        pair(
            "Kustomization",
            ("kustomize/v1beta1", sync(merged(json!({"validation": "client"}), old_lists.clone()))),
            ("kustomize/v1", sync(converted(&[]))),
        ),
        pair(
            "Kustomization",
            ("kustomize/v1beta2", sync(merged(json!({"patches": [written]}), old_lists.clone()))),
            ("kustomize/v1", sync(converted(&[read]))),
        ),
        pair(
            "HelmRelease",
            (
                "helm/v2beta1",
                release(json!({"valuesFile": "a.yaml"}), json!({"postRenderers": [{"kustomize": old_lists}]})),
            ),
            (
                "helm/v2",
                release(json!({"valuesFiles": ["a.yaml"]}), json!({"postRenderers": [{"kustomize": converted(&[])}]})),
            ),
        ),
        pair(
            "HelmRelease",
            (
                "helm/v2beta2",
                release(
                    json!({"valuesFile": "a.yaml", "valuesFiles": ["b.yaml"]}),
                    json!({"install": {"skipCRDs": true}, "rollback": {"recreate": true}}),
                ),
            ),
            (
                "helm/v2",
                release(
                    json!({"valuesFiles": ["a.yaml", "b.yaml"]}),
                    json!({"install": {"crds": "Skip"}, "rollback": {}}),
                ),
            ),
        ),
        pair(
            "Alert",
            ("notification/v1beta1", alert(json!({"summary": "In production"}))),
            ("notification/v1beta3", alert(json!({"eventMetadata": {"summary": "In production"}}))),
        ),
        pair(
            "Alert",
            ("notification/v1beta2", alert(json!({"summary": "new", "eventMetadata": {"summary": "old"}}))),
            ("notification/v1beta3", alert(json!({"eventMetadata": {"summary": "new"}}))),
        ),
        pair(
            "GitRepository",
            (
                "source/v1beta1",
                json!({"interval": "1m", "timeout": "1h", "url": "https://example.com/a", "gitImplementation": "go-git"}),
            ),
            ("source/v1", json!({"interval": "1m", "timeout": "60m", "url": "https://example.com/a"})),
        ),
        pair(
            "ImageUpdateAutomation",
            (
                "image/v1alpha1",
                json!({"interval": "1m", "checkout": {"gitRepositoryRef": {"name": "a"}, "branch": "main"}, "commit": {"authorName": "a", "authorEmail": "a@example.com"}, "push": {"branch": "b"}}),
            ),
            (
                "image/v1",
                json!({"interval": "1m", "sourceRef": {"kind": "GitRepository", "name": "a"}, "git": {"checkout": {"ref": {"branch": "main"}}, "commit": {"author": {"name": "a", "email": "a@example.com"}}, "push": {"branch": "b"}}}),
            ),
        ),
    ]
}

fn with_patches_read(value: Value) -> Value {
    let read = |(key, child): (String, Value)| match child.as_str() {
        Some(text) if key == "patch" => (key, serde_yaml::from_str(text).unwrap()),
        _ => (key, with_patches_read(child)),
    };
    match value {
        Value::Object(entries) => entries.into_iter().map(read).collect(),
        Value::Array(items) => items.into_iter().map(with_patches_read).collect(),
        other => other,
    }
}

struct Case {
    text: String,
    expected: Vec<Value>,
    comments: Vec<String>,
}

fn case(seed: u64, migrations: &[(Value, Value)]) -> Case {
    let mut writer = Writer {
        seed,
        step: 2 + seed as usize % 3,
        indents_lists: seed % 5 < 3,
        flow_share: [0, 0, 2, 6][seed as usize % 4],
        comments: Vec::new(),
    };
    let bystander = json!({"kind": "ConfigMap", "data": {"validation": "client"}});
    let (mut documents, mut expected): (Vec<String>, Vec<Value>) = (Vec::new(), Vec::new());
    for _ in 0..=writer.below(3) {
        let (old, new) = migrations
            .get(writer.below(migrations.len() as u64 + 1) as usize)
            .cloned()
            .unwrap_or((bystander.clone(), bystander.clone()));
        documents.push(match writer.below(12) {
            0 => format!("{old:#}\n"),
            1 => writer.flow(&old) + "\n",
            _ => writer.block(&old, 0),
        });
        expected.push(new);
    }
    let text = documents.join("---\n");
    let text = if writer.below(4) == 0 { text.trim_end() } else { &text };
    Case {
        text: if writer.below(4) == 0 { text.replace('\n', "\r\n") } else { text.to_owned() },
        expected,
        comments: writer.comments,
    }
}

#[test]
fn any_style_is_migrated_and_otherwise_kept() {
    let migrations = migrations();
    let cases: Vec<Case> = (0..FILES).map(|seed| case(seed, &migrations)).collect();
    let workspace = Workspace::with(&[("apps/a.yaml", "kind: ConfigMap\n")]);
    cases.iter().enumerate().for_each(|(seed, case)| workspace.write(format!("{seed}.yaml"), &case.text));
    let run = workspace.run(&words("fix --target 2.9"));
    for (seed, Case { text, expected, comments }) in cases.iter().enumerate() {
        let fixed = workspace.read(&format!("{seed}.yaml"));
        let reason =
            run.stdout.lines().find(|line| line.contains(&format!(" {seed}.yaml was left"))).unwrap_or_default();
        let context = format!("seed {seed}: {reason}\n{text}\n=== became ===\n{fixed}");
        let data = serde_yaml::Deserializer::from_str(&fixed)
            .map(|document| with_patches_read(Value::deserialize(document).expect(&context)));
        assert!(data.collect::<Vec<Value>>() == *expected, "{context}");
        assert!(comments.iter().all(|comment| fixed.matches(comment).count() == 1), "{context}");
        let line_ends =
            |text: &str| (text.ends_with('\n'), text.contains("\r\n"), text.replace("\r\n", "").contains('\n'));
        assert!(line_ends(&fixed) == line_ends(text), "{context}");
        let is_bystander = |line: &&str| {
            ["untouched-name", "interval", "prune", "ConfigMap", "url"].iter().any(|word| line.contains(word))
                && line.matches(':').count() <= 2
        };
        assert!(
            text.lines().filter(is_bystander).filter(|line| !line.contains('{')).all(|line| fixed.contains(line)),
            "{context}"
        );
    }
    assert_eq!(run.code, 0, "{}", run.stdout);
    assert_eq!(workspace.run(&words("fix --target 2.9 --diff")).stdout, "");
}

#[test]
fn comments_move_with_their_keys_and_markers_stay() {
    let before = "\
apiVersion: helm.toolkit.fluxcd.io/v2beta1
kind: HelmRelease
spec:
    chart:
        spec:
            # Production needs more memory.
            valuesFile: 'prod.yaml' # not staging
            version: 1.2.3 # {\"$imagepolicy\": \"flux-system:web:tag\"}
    postRenderers:
    - kustomize:
        patchesJson6902:
        # The chart has no setting for it.
        - target: {kind: Service}
          patch:
          - op: remove # ever since 1.2
            path: /spec/type
";
    let workspace = Workspace::with(&[("a.yaml", before)]);
    workspace.run(&words("fix --target 2.9"));
    insta::assert_snapshot!(workspace.read("a.yaml"));
}

#[test]
fn fields_in_a_template_change_only_where_no_action_is_in_the_way() {
    let template = |version: &str, field: &str| {
        format!(
            "{{{{- if .Values.on }}}}\napiVersion: kustomize.toolkit.fluxcd.io/{version}\nkind: Kustomization\nspec:\n  path: {{{{ .Values.path }}}}\n{field}{{{{- end }}}}\n"
        )
    };
    let guarded = template(
        "v1beta2",
        "  patchesStrategicMerge:\n    {{- range .Values.names }}\n    - metadata: {name: a}\n    {{- end }}\n",
    );
    let workspace =
        Workspace::with(&[("a.yaml", &template("v1beta2", "  validation: client\n")), ("b.yaml", &guarded)]);
    assert!(workspace.run(&words("fix --unsafe --target 2.9")).stdout.contains("a template action is in the way"));
    assert_eq!((workspace.read("a.yaml"), workspace.read("b.yaml")), (template("v1", ""), guarded));
}
