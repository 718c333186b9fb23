//! Checks a manifest against a schema, as the API server would.

use crate::catalog::{Catalog, Schema, Schemas};
use crate::inventory::split_api_version;
use crate::yaml::{Node, Path, Step, Value, is_unknown_text};

#[derive(Clone, Debug)]
pub struct Violation<'s> {
    /// From the object's root. For a missing field, where it should be.
    pub path: Path,
    pub problem: Problem,
    /// For an unknown or missing field, its parent's.
    pub schema: &'s Schema,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Problem {
    Unknown,
    Missing,
    /// A newer schema may have more values.
    NotListed(String),
    Invalid(String),
}

const TOP_LEVEL: [&str; 6] = ["apiVersion", "kind", "metadata", "spec", "status", "sops"];

/// The fields of a Flux object that its version lacks, in the last release that serves it.
pub fn undeclared_fields(catalog: &Catalog, object: &Node) -> Vec<Path> {
    let (group, version) = split_api_version(object.str_at("apiVersion").unwrap_or_default());
    let kind = catalog.flux_kind(group, object.str_at("kind").unwrap_or_default());
    let api = kind.and_then(|kind| catalog.at(&kind.lifecycle(version)?.last_served).api(kind, version));
    let found = api.into_iter().flat_map(|api| violations(&catalog.schemas, &api.schema, object, is_unknown_text));
    found.filter(|violation| violation.problem == Problem::Unknown).map(|violation| violation.path).collect()
}

/// `is_unknown` tells the text whose value is decided later.
pub fn violations<'s>(
    schemas: &'s Schemas,
    spec_schema: &str,
    object: &Node,
    is_unknown: fn(&str) -> bool,
) -> Vec<Violation<'s>> {
    let schema = schemas.get(spec_schema);
    let mut validator = Validator { schemas, is_unknown, path: Path::default(), found: Vec::new() };
    for entry in object.entries() {
        validator.path.0.push(entry.step());
        if entry.key == "spec" {
            validator.node(&entry.value, schema);
        } else if !TOP_LEVEL.contains(&entry.key.as_str()) {
            validator.unknown(&entry.key, schema);
        }
        validator.path.0.pop();
    }
    validator.found
}

struct Validator<'s> {
    schemas: &'s Schemas,
    is_unknown: fn(&str) -> bool,
    path: Path,
    found: Vec<Violation<'s>>,
}

impl<'s> Validator<'s> {
    fn report(&mut self, problem: Problem, schema: &'s Schema) {
        self.found.push(Violation { path: self.path.clone(), problem, schema });
    }

    /// Keys that start with `$` steer a strategic merge.
    fn unknown(&mut self, key: &str, parent: &'s Schema) {
        if !key.starts_with('$') && !(self.is_unknown)(key) {
            self.report(Problem::Unknown, parent);
        }
    }

    fn node(&mut self, node: &Node, schema: &'s Schema) {
        let Some(expected) =
            schema.r#type.as_deref().filter(|_| !node.is_null() && !node.as_str().is_some_and(self.is_unknown))
        else {
            return;
        };
        let problem = match (&node.value, expected) {
            (Value::Mapping(_), "object") => return self.mapping(node, schema),
            (Value::Sequence(items), "array") => {
                for (index, item) in items.iter().enumerate() {
                    self.child(Step::Index(index), item, schema.items.as_deref().unwrap_or_default());
                }
                bounds(items.len(), schema.min_items, schema.max_items, "item")
            }
            (Value::String(_) | Value::Embedded(_), "string") => {
                text_problem(node.as_str().unwrap_or_default(), schema)
            }
            (Value::Bool(_), "boolean") | (Value::Number(_), "number") => None,
            (Value::Number(number), "integer") if !number.is_f64() => None,
            (_, "string") if !node.is_mapping() && !node.is_sequence() => {
                Some(Problem::Invalid("must be a string: put it in quotes".to_owned()))
            }
            (_, "boolean") => Some(Problem::Invalid("must be true or false, without quotes".to_owned())),
            (_, "array") => Some(Problem::Invalid("must be a list".to_owned())),
            (_, "object") => Some(Problem::Invalid("must be a mapping".to_owned())),
            (_, "string") => Some(Problem::Invalid("must be a string".to_owned())),
            _ => Some(Problem::Invalid("must be a whole number".to_owned())),
        };
        problem.into_iter().for_each(|problem| self.report(problem, schema));
    }

    fn child(&mut self, step: Step, node: &Node, schema: &str) {
        self.path.0.push(step);
        self.node(node, self.schemas.get(schema));
        self.path.0.pop();
    }

    fn mapping(&mut self, node: &Node, schema: &'s Schema) {
        for entry in node.entries() {
            match schema.properties.get(entry.key.as_str()).or(schema.additional_properties.as_ref()) {
                Some(child) => self.child(entry.step(), &entry.value, child),
                None if schema.open => {}
                None => {
                    self.path.0.push(entry.step());
                    self.unknown(&entry.key, schema);
                    self.path.0.pop();
                }
            }
        }
        for name in schema.required.iter().filter(|name| node.get(name).is_none_or(Node::is_null)) {
            if schema.properties.get(name).is_none_or(|child| self.schemas.get(child).default.is_none()) {
                self.found.push(Violation { path: self.path.key(name), problem: Problem::Missing, schema });
            }
        }
    }
}

fn bounds(count: usize, least: Option<usize>, most: Option<usize>, noun: &str) -> Option<Problem> {
    match (least.filter(|least| count < *least), most.filter(|most| count > *most)) {
        (Some(1), _) => Some("may not be empty".to_owned()),
        (Some(least), _) => Some(format!("needs at least {least} {noun}s")),
        (_, Some(most)) => Some(format!("may have at most {most} {noun}s")),
        _ => None,
    }
    .map(Problem::Invalid)
}

fn text_problem(text: &str, schema: &Schema) -> Option<Problem> {
    if !schema.r#enum.is_empty() && !schema.r#enum.iter().any(|value| value == text) {
        let values: Vec<&str> = schema.r#enum.iter().filter_map(|value| value.as_str()).collect();
        return Some(Problem::NotListed(format!("must be one of {}", values.join(", "))));
    }
    let mismatch = || {
        (!schema.matches_pattern(text))
            .then(|| Problem::Invalid(format!("must match {}", schema.pattern.as_deref().unwrap_or_default())))
    };
    bounds(text.chars().count(), schema.min_length, schema.max_length, "character").or_else(mismatch)
}
