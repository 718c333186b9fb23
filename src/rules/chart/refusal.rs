//! What the API server refuses in an object before it validates any value.

use std::collections::HashSet;

use serde_json::json;

use crate::drift::{Scalar, Shape};
use crate::yaml::{Node, Path, Step, Style, Unknown, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum Problem {
    /// Holds the key that two items share.
    Repeated(String),
    NullItem,
    /// A field of a custom resource that its CRD does not make nullable.
    Null,
    Undeclared,
    /// With the type that is wanted. Unlike the others, client-side apply refuses it too.
    WrongType(&'static str),
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub path: Path,
    pub problem: Problem,
}

/// `schema` is that of its CRD's version, for a kind that is not built in.
pub fn refusals(object: &Node, schema: Option<&Node>) -> Vec<Refusal> {
    let mut walker = Walker { path: Path::default(), found: Vec::new() };
    let shape = Shape::of(&json!({"apiVersion": object.at("apiVersion"), "kind": object.at("kind")}));
    walker.built_in(object, shape, None);
    if let Some(schema) = schema.filter(|_| matches!(shape, Shape::Custom)) {
        walker.custom(object, schema, true);
    }
    walker.found
}

struct Walker {
    path: Path,
    found: Vec<Refusal>,
}

/// `0644` and `1_000` are numbers to Kubernetes' reader, and `1e3` may be either.
fn is_open(node: &Node) -> bool {
    let is_numeral = |text: &str| text.trim_start_matches(['-', '+']).starts_with(|first: char| first.is_ascii_digit());
    let may_be_number =
        |text: &str| is_numeral(text) && text.bytes().all(|it| it.is_ascii_hexdigit() || b"_xob+-.".contains(&it));
    node.is_null()
        || node
            .as_str()
            .is_some_and(|text| Unknown::outlasts_build(text) || (node.style() == Style::Plain && may_be_number(text)))
}

/// A null gives way to the field's default, if it has one.
fn refuses_null(schema: &Node) -> bool {
    schema.get("type").is_some() && schema.get("default").is_none() && schema.at("nullable").as_bool() != Some(true)
}

impl Walker {
    fn at(&mut self, step: Step, check: impl FnOnce(&mut Self)) {
        self.path.0.push(step);
        check(self);
        self.path.0.pop();
    }

    fn refuse(&mut self, problem: Problem) {
        self.found.push(Refusal { path: self.path.clone(), problem });
    }

    fn built_in(&mut self, node: &Node, shape: Shape, scalar: Option<Scalar>) {
        match (shape, &node.value) {
            _ if is_open(node) => {}
            (Shape::Custom, _) => self
                .at(Step::Key("metadata".into()), |it| it.built_in(node.at("metadata"), shape.field("metadata"), None)),
            (Shape::Struct { fields, .. }, Value::Mapping(entries)) => {
                // The table leaves out the status of every kind.
                for entry in entries.iter().filter(|entry| entry.key != "status" || !fields.contains_key("kind")) {
                    self.at(entry.step(), |it| match fields.get(entry.key.as_str()) {
                        Some(field) => it.built_in(&entry.value, shape.field(&entry.key), field.is),
                        None if Unknown::outlasts_build(&entry.key) => {}
                        None => it.refuse(Problem::Undeclared),
                    });
                }
            }
            (Shape::Map(_), Value::Mapping(_)) | (Shape::List(_), Value::Sequence(_)) => {
                if let Shape::List(field) = shape
                    && shape.is_atomic() == Some(false)
                {
                    self.keyed(node, &Vec::from_iter(field.keys.iter().map(|key| key.as_str())));
                }
                node.children()
                    .for_each(|(step, child)| self.at(step, |it| it.built_in(child, shape.element(), scalar)));
            }
            (Shape::Struct { .. } | Shape::Map(_), _) => self.refuse(Problem::WrongType("a mapping")),
            (Shape::List(_), _) => self.refuse(Problem::WrongType("a list")),
            (_, value) => match (scalar, value) {
                (None, _) | (Some(Scalar::String), Value::String(_) | Value::Embedded(_)) => {}
                (Some(Scalar::Number), Value::Number(_)) | (Some(Scalar::Boolean), Value::Bool(_)) => {}
                (Some(Scalar::String), _) => self.refuse(Problem::WrongType("a string")),
                (Some(Scalar::Number), _) => self.refuse(Problem::WrongType("a number")),
                (Some(Scalar::Boolean), _) => self.refuse(Problem::WrongType("true or false")),
            },
        }
    }

    /// A list whose items `keys` identify. Without any it is a set.
    fn keyed(&mut self, list: &Node, keys: &[&str]) {
        let mut seen: HashSet<Vec<String>> = HashSet::new();
        for (position, item) in list.items().iter().enumerate() {
            let text = |node: &Node| node.as_str().map_or_else(|| json!(node).to_string(), str::to_owned);
            let part = |key: &&str| match item.at(key) {
                // A port's `protocol` is the only list key in Kubernetes that has a default.
                node if node.is_null() && *key == "protocol" => "TCP".to_owned(),
                node => text(node),
            };
            let key: Vec<String> = if keys.is_empty() { vec![text(item)] } else { keys.iter().map(part).collect() };
            if item.is_null() && !keys.is_empty() {
                self.at(Step::Index(position), |it| it.refuse(Problem::NullItem));
            } else if !key.iter().any(|part| Unknown::outlasts_build(part)) && !seen.insert(key.clone()) {
                self.at(Step::Index(position), |it| it.refuse(Problem::Repeated(key.join("/"))));
            }
        }
    }

    /// Under client-side apply the server drops what a CRD does not declare. It refuses the rest under both.
    fn custom(&mut self, node: &Node, schema: &Node, is_resource: bool) {
        let is_set = |key: &str| schema.get(key).and_then(Node::as_bool) == Some(true);
        let is_resource: bool = is_resource || is_set("x-kubernetes-embedded-resource");
        for (step, child) in node.children() {
            let inner: Option<&Node> = match step.as_key() {
                Some("apiVersion" | "kind" | "metadata" | "status") if is_resource => continue,
                Some(key) => schema.at("properties").get(key).or(schema.get("additionalProperties")),
                None => schema.get("items"),
            };
            let is_closed: bool =
                schema.str_at("type") == Some("object") && !is_set("x-kubernetes-preserve-unknown-fields");
            self.at(step, |it| match inner {
                Some(inner) if child.is_null() && node.is_mapping() && refuses_null(inner) => it.refuse(Problem::Null),
                Some(inner) => it.custom(child, inner, false),
                None if is_closed && node.is_mapping() => it.refuse(Problem::Undeclared),
                None => {}
            });
        }
    }
}
