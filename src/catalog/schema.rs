//! Compact schemas. Each distinct node is stored once, under a hash of its content, and parsed on first use.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use compact_str::CompactString;
use regex::Regex;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::release::ByName;

/// The part of OpenAPI that decides whether a manifest is accepted. Children are ids.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Schema {
    pub r#type: Option<CompactString>,
    pub properties: ByName<CompactString>,
    pub required: Vec<CompactString>,
    pub items: Option<CompactString>,
    pub additional_properties: Option<CompactString>,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    pub open: bool,
    pub r#enum: Vec<Value>,
    pub pattern: Option<String>,
    pub default: Option<Value>,
    pub min_length: Option<usize>,
    pub max_length: Option<usize>,
    pub min_items: Option<usize>,
    pub max_items: Option<usize>,
    #[serde(skip)]
    compiled: OnceLock<Option<Regex>>,
}

const SCALAR_KEYWORDS: [&str; 13] = [
    "type",
    "required",
    "enum",
    "pattern",
    "default",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "x-kubernetes-preserve-unknown-fields",
    "x-kubernetes-list-type",
    "x-kubernetes-list-map-keys",
    "x-kubernetes-map-type",
];
const CHILD_KEYWORDS: [&str; 2] = ["items", "additionalProperties"];

impl Schema {
    pub fn matches_pattern(&self, text: &str) -> bool {
        let compiled = self.compiled.get_or_init(|| Regex::new(self.pattern.as_deref()?).ok());
        compiled.as_ref().is_none_or(|regex| regex.is_match(text))
    }
}

#[derive(Debug)]
struct Stored {
    json: Cow<'static, str>,
    parsed: OnceLock<Schema>,
}

#[derive(Debug, Default)]
pub struct Schemas(FxHashMap<CompactString, Stored>);

impl Schemas {
    /// Each line is `["<id>",<schema>]`.
    pub fn from_lines(lines: impl Iterator<Item = Cow<'static, str>>) -> Result<Self> {
        let stored = lines.map(|line| {
            let id = line.split('"').nth(1).context("a schema has no id")?.into();
            Ok((id, Stored { json: line, parsed: OnceLock::new() }))
        });
        stored.collect::<Result<_>>().map(Self)
    }

    pub fn to_lines(&self) -> String {
        let by_id: BTreeMap<&CompactString, &Stored> = self.0.iter().collect();
        by_id.values().flat_map(|stored| [&stored.json, "\n"]).collect()
    }

    /// An unknown id gives the schema that accepts everything.
    pub fn get(&self, id: &str) -> &Schema {
        static ANYTHING: OnceLock<Schema> = OnceLock::new();
        let parse = |json: &str| serde_json::from_str::<(CompactString, Schema)>(json).unwrap_or_default().1;
        match self.0.get(id) {
            Some(stored) => stored.parsed.get_or_init(|| parse(&stored.json)),
            None => ANYTHING.get_or_init(Schema::default),
        }
    }

    /// Whether the schema of a `spec` has a field such as `spec.postRenderers[].kustomize`.
    pub fn declares(&self, spec: &str, field: &str) -> bool {
        field.strip_prefix("spec.").and_then(|below| self.at(spec, below)).is_some()
    }

    fn at(&self, root: &str, pattern: &str) -> Option<&Schema> {
        pattern.split('.').try_fold(self.get(root), |schema, part| {
            let key = part.trim_end_matches("[]");
            let child = self.get(schema.properties.get(key).or(schema.additional_properties.as_ref())?);
            if key == part { Some(child) } else { child.items.as_deref().map(|id| self.get(id)) }
        })
    }

    /// Stores an OpenAPI schema without its descriptions and CEL rules, and returns its id.
    pub fn intern(&mut self, openapi: &Value) -> CompactString {
        let kept = SCALAR_KEYWORDS.iter().filter_map(|keyword| Some((*keyword, openapi.get(keyword)?.clone())));
        let mut compact: BTreeMap<&str, Value> = kept.collect();
        for keyword in CHILD_KEYWORDS {
            if let Some(child) = openapi.get(keyword) {
                compact.insert(keyword, json!(self.intern(child)));
            }
        }
        if let Some(properties) = openapi["properties"].as_object() {
            let ids: BTreeMap<&String, CompactString> =
                properties.iter().map(|(name, child)| (name, self.intern(child))).collect();
            compact.insert("properties", json!(ids));
        }
        let body = json!(compact);
        let id: CompactString = match body["type"].as_str() {
            Some(name) if compact.len() == 1 => name.into(),
            _ => hex::encode(&Sha256::digest(body.to_string())[..5]).into(),
        };
        self.0
            .entry(id.clone())
            .or_insert_with(|| Stored { json: json!([id, body]).to_string().into(), parsed: OnceLock::new() });
        id
    }

    /// The inverse of [`Self::intern`].
    pub fn expand(&self, id: &str) -> Value {
        let stored = self.0.get(id).and_then(|stored| serde_json::from_str::<(String, Value)>(&stored.json).ok());
        let Some((_, mut schema)) = stored else { return json!({}) };
        for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
            let children: Vec<&mut Value> = match value {
                Value::Object(properties) if keyword == "properties" => properties.values_mut().collect(),
                child if CHILD_KEYWORDS.contains(&keyword.as_str()) => vec![child],
                _ => continue,
            };
            for child in children {
                *child = self.expand(child.as_str().unwrap_or_default());
            }
        }
        schema
    }
}
