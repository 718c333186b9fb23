//! The refusals of the API server that a foreign edit can bring about, once it is merged with Git.

use serde_json::Value;

use super::compare::{Comparer, Likeness, quantity};
use super::ownership::Layout;
use super::path::{FieldPath, Segment};
use super::shape::{Clause, Shape};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub reason: String,
    /// The fields that do not go together. Never empty.
    pub involved: Vec<FieldPath>,
    /// No edit can bring the live object back to Git.
    pub is_permanent: bool,
}

/// Why the server would refuse to replace `live` by `next`.
pub fn refusal(live: &Value, next: &Value, comparer: Comparer) -> Option<Refusal> {
    let refusals = |object: &Value| {
        let mut checker = Checker { comparer, found: Vec::new() };
        checker.walk(Shape::of(live), &FieldPath::default(), object, live);
        checker.found
    };
    // The server accepted the live object, so whatever seems wrong with it is not.
    let accepted: Vec<Refusal> = refusals(live);
    refusals(next).into_iter().find(|refusal| !accepted.contains(refusal))
}

struct Checker {
    comparer: Comparer,
    found: Vec<Refusal>,
}

fn below(path: &FieldPath, keys: &[&str]) -> FieldPath {
    keys.iter().fold(path.clone(), |path, key| path.join(Segment::key(key)))
}

/// The items of the keyed list `key`, each with its path.
fn items<'v>(shape: Shape, path: &FieldPath, value: &'v Value, key: &str) -> Vec<(FieldPath, &'v Value)> {
    let Shape::List(field) = shape.field(key) else { return Vec::new() };
    let parts = Layout::List(&field.keys).split(value.get(key));
    parts.list.into_iter().map(|(segment, item)| (below(path, &[key]).join(segment), item)).collect()
}

impl Checker {
    fn refuse(&mut self, reason: impl Into<String>, involved: impl IntoIterator<Item = FieldPath>) {
        self.found.push(Refusal {
            reason: reason.into(),
            involved: involved.into_iter().collect(),
            is_permanent: false,
        });
    }

    fn refuse_for_good(&mut self, reason: impl Into<String>, field: FieldPath) {
        self.found.push(Refusal { reason: reason.into(), involved: vec![field], is_permanent: true });
    }

    fn walk(&mut self, shape: Shape, path: &FieldPath, value: &Value, live: &Value) {
        match (shape, value) {
            _ if shape.is_atomic() != Some(false) => {}
            (Shape::Struct { .. }, Value::Object(map)) => {
                shape.clauses().iter().for_each(|clause| self.check_clause(clause, shape, path, value, live));
                self.check_relations(shape, path, value, live);
                for (key, child) in map.iter().filter(|(_, child)| child.is_object() || child.is_array()) {
                    self.walk(shape.field(key), &below(path, &[key]), child, &live[key]);
                }
            }
            (Shape::List(field), _) => {
                let [now, before] = [value, live].map(|list| Layout::List(&field.keys).split(Some(list)));
                for (segment, item) in now.list {
                    let live: &Value = before.get(&segment).unwrap_or(&Value::Null);
                    self.walk(shape.element(), &path.join(segment), item, live);
                }
            }
            _ => {}
        }
    }

    fn check_clause(&mut self, clause: &Clause, shape: Shape, path: &FieldPath, value: &Value, live: &Value) {
        let field = |key: &String| below(path, &[key]);
        for key in clause.immutable.iter().filter(|key| clause.holds_for(live) && !live[*key].is_null()) {
            if self.comparer.compare(shape.field(key), &live[key], &value[key]) == Likeness::Different {
                self.refuse_for_good(format!("`{key}` cannot be changed"), field(key));
            }
        }
        if !clause.holds_for(value) {
            return;
        }
        let is_set = |key: &&String| !value[*key].is_null();
        for key in clause.forbid.iter().filter(is_set) {
            self.refuse(format!("`{key}` is not allowed beside the other fields"), [field(key), path.clone()]);
        }
        for key in clause.require.iter().filter(|key| !is_set(key)) {
            self.refuse(format!("`{key}` is required"), [path.clone()]);
        }
        let set: Vec<&String> = clause.at_most_one.iter().chain(&clause.exactly_one).filter(is_set).collect();
        match set[..] {
            [first, second, ..] => {
                self.refuse(format!("`{first}` and `{second}` exclude each other"), set.into_iter().map(field));
            }
            [] if !clause.exactly_one.is_empty() => {
                self.refuse(format!("one of {} is required", clause.exactly_one.join(", ")), [path.clone()]);
            }
            _ => {}
        }
        for key in &clause.unique_names {
            let items: Vec<(FieldPath, &Value)> = items(shape, path, value, key);
            for (position, (item_path, item)) in items.iter().enumerate().filter(|(_, it)| it.1["name"].is_string()) {
                if let Some((twin, _)) = items[..position].iter().find(|(_, other)| other["name"] == item["name"]) {
                    self.refuse(format!("two of the `{key}` have the same name"), [twin.clone(), item_path.clone()]);
                }
            }
        }
    }

    fn check_relations(&mut self, shape: Shape, path: &FieldPath, value: &Value, live: &Value) {
        let exceeds = |left: &Value, right: &Value| quantity(left).zip(quantity(right)).is_some_and(|(a, b)| a > b);
        match shape.name() {
            "core.v1.ResourceRequirements" => {
                for (name, request) in value["requests"].as_object().into_iter().flatten() {
                    if exceeds(request, &value["limits"][name]) {
                        let involved = ["limits", "requests"].map(|side| below(path, &[side, name]));
                        self.refuse("the request is above the limit", involved);
                    }
                }
            }
            "core.v1.VolumeResourceRequirements"
                if exceeds(&live["requests"]["storage"], &value["requests"]["storage"]) =>
            {
                self.refuse_for_good("a volume cannot shrink", below(path, &["requests", "storage"]));
            }
            "autoscaling.v2.HorizontalPodAutoscalerSpec" if exceeds(&value["minReplicas"], &value["maxReplicas"]) => {
                let involved = ["minReplicas", "maxReplicas"].map(|key| below(path, &[key]));
                self.refuse("`minReplicas` is above `maxReplicas`", involved);
            }
            "core.v1.ServiceSpec" => {
                let ports: Vec<(FieldPath, &Value)> = items(shape, path, value, "ports");
                if ports.len() > 1 && ports.iter().any(|(_, port)| port["name"].is_null()) {
                    self.refuse("each of several ports needs a name", ports.into_iter().map(|(path, _)| path));
                }
            }
            // The same type is free to change inside a CronJob.
            "batch.v1.Job" => {
                let [before, after] = [live, value].map(|job| &job["spec"]["template"]);
                let template: Shape = shape.field("spec").field("template");
                if self.comparer.compare(template, before, after) == Likeness::Different {
                    self.refuse_for_good("a Job's `template` cannot be changed", below(path, &["spec", "template"]));
                }
            }
            "core.v1.PodSpec" => self.check_mounts(shape, path, value, live),
            _ => {}
        }
    }

    fn check_mounts(&mut self, shape: Shape, path: &FieldPath, pod: &Value, live: &Value) {
        let has_volume = |pod: &Value, name: &Value| {
            pod["volumes"].as_array().into_iter().flatten().any(|volume| volume["name"] == *name)
        };
        for key in ["containers", "initContainers"] {
            for (container_path, container) in items(shape, path, pod, key) {
                for (mount_path, mount) in items(shape.field(key).element(), &container_path, container, "volumeMounts")
                {
                    // A name that no live volume has is that of a StatefulSet's claim.
                    if has_volume(live, &mount["name"]) && !has_volume(pod, &mount["name"]) {
                        self.refuse("the mount names a volume that Flux removes", [mount_path]);
                    }
                }
            }
        }
    }
}
