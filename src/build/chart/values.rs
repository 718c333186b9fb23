//! The values that helm-controller gives a chart.

use serde_json::{Value, json};

use super::ChartFault;
use super::target_path;
use crate::build::known::Known;
use crate::build::variables::{Given, data_of};
use crate::inventory::ObjectKey;
use crate::yaml::{self, Node, Path, Unknown};

#[derive(Clone, Default)]
pub struct ChartValues {
    pub merged: Value,
    /// ConfigMaps and Secrets that are encrypted or not in Git.
    pub unread: Vec<ObjectKey>,
    /// The strings that came from outside Git.
    pub secrets: Vec<String>,
    pub reads_secret: bool,
}

/// None unless the text is a mapping, or empty.
pub fn read_values(text: &str) -> Option<Value> {
    let mut merged: Value = json!({});
    for document in yaml::parse(text) {
        let mut root: Node = document.root.ok().filter(|root| root.is_mapping() && !document.templated)?;
        yaml::read_old_booleans(&mut root);
        merge(&mut merged, &json!(root));
    }
    Some(merged)
}

pub fn merge(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, over) => *base = over.clone(),
    }
}

/// Every string and number in it.
pub fn leaves(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => vec![text.clone()],
        Value::Number(number) => vec![number.to_string()],
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Object(map) => map.values().flat_map(leaves).collect(),
        _ => Vec::new(),
    }
}

impl ChartValues {
    pub fn of(release: &Node, known: &Known, given: &Given) -> Result<Self, ChartFault> {
        let inline: Value = Some(json!(release.at("spec.values"))).filter(Value::is_object).unwrap_or(json!({}));
        let mut values = ChartValues { merged: json!({}), ..Self::default() };
        for (position, reference) in release.at("spec.valuesFrom").items().iter().enumerate() {
            let text = |key: &str| reference.str_at(key).filter(|text| !text.is_empty());
            let namespace: &str = release.str_at("metadata.namespace").unwrap_or_default();
            let source =
                ObjectKey::new("", text("kind").unwrap_or_default(), namespace, text("name").unwrap_or_default());
            let key: &str = text("valuesKey").unwrap_or("values.yaml");
            let field: Path = Path::default().keys("spec.valuesFrom").index(position);
            let in_git = known.get(&source).map(|object| data_of(&object.node)).filter(|data| !data.is_empty());
            let lacks_key: bool = in_git.as_ref().is_some_and(|data| !data.contains_key(key));
            let from_git: Option<String> = in_git.and_then(|mut data| data.remove(key)?);
            let is_secret: bool = from_git.is_none();
            values.reads_secret |= is_secret || source.kind == "Secret";
            let Some(content) = from_git.or_else(|| data_of(given.object(&source)?).remove(key)?) else {
                match (lacks_key, reference.at("optional").as_bool() == Some(true)) {
                    (true, true) => {}
                    // Git may hold an empty Secret that a controller fills later.
                    (true, false) if source.kind == "ConfigMap" => {
                        return Err(ChartFault::Field(format!("{source} has no key {key}"), field));
                    }
                    _ => values.unread.push(source),
                }
                continue;
            };
            let mut added: Value = json!({});
            let is_read: bool = match text("targetPath") {
                Some(path) => {
                    // Flux merges the inline values into the same maps first, so the target path wins over nested ones.
                    merge(&mut values.merged, &inline);
                    let is_literal: bool = reference.at("literal").as_bool() == Some(true);
                    if !is_literal && !is_unknown(&content) && target_path::has_stray_comma(&content) {
                        let cause = format!("Helm splits the value of {key} in {source} at its comma; write `\\,`");
                        return Err(ChartFault::Field(cause, field));
                    }
                    [&mut values.merged, &mut added]
                        .into_iter()
                        .all(|it| target_path::set(it, path, &content, is_literal))
                }
                None => read_values(&content).map(|read| added = read).is_some(),
            };
            if text("targetPath").is_none() {
                merge(&mut values.merged, &added);
            }
            values.secrets.extend(leaves(&added).into_iter().filter(|_| is_secret));
            values.unread.extend((!is_read).then_some(source));
        }
        let mut last: Value = inline;
        let paths = release.at("spec.valuesFrom").items().iter().filter_map(|it| it.str_at("targetPath"));
        paths.for_each(|path| target_path::remove_nested(&mut last, path));
        merge(&mut values.merged, &last);
        Ok(values)
    }

    pub fn has_unknowns(&self) -> bool {
        !self.unread.is_empty() || leaves(&self.merged).iter().any(|text| is_unknown(text))
    }
}

/// `<<` alone is common in scripts, so a placeholder for a withheld value is not looked for.
pub fn is_unknown(text: &str) -> bool {
    Unknown::Unresolved.is_in(text) || Unknown::Encrypted.is_in(text)
}
