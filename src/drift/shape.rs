//! The types of Kubernetes' built-in kinds, and what the API server does with each.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use compact_str::CompactString;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::inventory::split_api_version;
use crate::yaml::from_data_file;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Field {
    of: Option<String>,
    #[serde(rename = "in")]
    collection: Option<Collection>,
    atomic: bool,
    pub keys: Vec<CompactString>,
    /// A zero value survives Go's JSON encoding.
    pub keeps_zero: bool,
    /// What Go's JSON encoding writes when the field is absent.
    pub absent: Option<Value>,
    /// The JSON type of a scalar. None for one that takes several.
    pub is: Option<Scalar>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scalar {
    String,
    Number,
    Boolean,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Collection {
    List,
    Map,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Clause {
    when: BTreeMap<String, Vec<Value>>,
    pub default: Map<String, Value>,
    pub clear: Vec<String>,
    pub allocated: Vec<String>,
    pub forbid: Vec<String>,
    pub require: Vec<String>,
    pub at_most_one: Vec<String>,
    pub exactly_one: Vec<String>,
    pub immutable: Vec<String>,
    pub unique_names: Vec<String>,
}

impl Clause {
    pub fn holds_for(&self, value: &Value) -> bool {
        self.when.iter().all(|(field, allowed)| allowed.contains(&value[field]))
    }
}

#[derive(Deserialize)]
struct Types {
    kinds: HashMap<String, String>,
    types: HashMap<String, BTreeMap<String, Field>>,
}

#[derive(Deserialize)]
struct Behaviour {
    complete: Vec<String>,
    types: HashMap<String, Vec<Clause>>,
}

static TYPES: LazyLock<Types> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../rules/kubernetes-types.json")).expect("built-in data is valid")
});
static BEHAVIOUR: LazyLock<Behaviour> = LazyLock::new(|| {
    from_data_file("rules/kubernetes-behaviour.yaml", include_str!("../../rules/kubernetes-behaviour.yaml"))
        .expect("built-in data is valid")
});

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    Unknown,
    /// The root of a kind of which only `metadata` is known.
    Custom,
    Scalar,
    Quantity,
    Struct {
        name: &'static str,
        fields: &'static BTreeMap<String, Field>,
        atomic: bool,
    },
    List(&'static Field),
    Map(&'static Field),
}

impl Shape {
    pub fn of(object: &Value) -> Shape {
        let [api_version, kind] = ["apiVersion", "kind"].map(|key| object[key].as_str().unwrap_or_default());
        TYPES.kinds.get(&format!("{api_version}/{kind}")).map_or(Shape::Custom, |name| Shape::named(name, false))
    }

    fn named(name: &str, atomic: bool) -> Shape {
        match TYPES.types.get_key_value(name) {
            Some((name, fields)) => Shape::Struct { name, fields, atomic },
            None if name == "quantity" => Shape::Quantity,
            None => Shape::Unknown,
        }
    }

    pub fn field(self, key: &str) -> Shape {
        match self {
            Shape::Custom if key == "metadata" => Shape::named("meta.v1.ObjectMeta", false),
            Shape::Map(_) => self.element(),
            Shape::Struct { fields, .. } => fields.get(key).map_or(Shape::Unknown, |field| match field.collection {
                Some(Collection::List) => Shape::List(field),
                Some(Collection::Map) => Shape::Map(field),
                None => field.of.as_ref().map_or(Shape::Scalar, |name| Shape::named(name, field.atomic)),
            }),
            _ => Shape::Unknown,
        }
    }

    pub fn element(self) -> Shape {
        match self {
            Shape::List(field) | Shape::Map(field) => {
                field.of.as_ref().map_or(Shape::Scalar, |name| Shape::named(name, false))
            }
            _ => Shape::Unknown,
        }
    }

    /// Whether a value has one owner as a whole, where that is known.
    pub fn is_atomic(self) -> Option<bool> {
        match self {
            Shape::Unknown => None,
            Shape::Custom => Some(false),
            Shape::Scalar | Shape::Quantity => Some(true),
            Shape::Struct { atomic, .. } => Some(atomic),
            Shape::List(field) | Shape::Map(field) => Some(field.atomic),
        }
    }

    /// Such as `core.v1.Container`; empty for anything but a struct.
    pub fn name(self) -> &'static str {
        if let Shape::Struct { name, .. } = self { name } else { "" }
    }

    pub fn clauses(self) -> &'static [Clause] {
        BEHAVIOUR.types.get(self.name()).map_or(&[], Vec::as_slice)
    }

    /// Whether every default of this kind is known.
    pub fn has_known_defaults(self) -> bool {
        self.name().rsplit_once('.').is_some_and(|(_, kind)| BEHAVIOUR.complete.iter().any(|known| known == kind))
    }
}

/// Each as `apiVersion/Kind`.
pub fn built_in_kinds() -> impl Iterator<Item = &'static str> {
    TYPES.kinds.keys().map(String::as_str)
}

/// Whether the object is built in, but at an alpha or beta version whose types are not known.
pub fn is_unlisted_built_in(object: &Value) -> bool {
    let (group, version) = split_api_version(object["apiVersion"].as_str().unwrap_or_default());
    version.contains(['a', 'b']) && TYPES.kinds.keys().any(|kind| kind.split('/').next() == Some(group))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn behaviour_names_only_fields_that_exist() {
        for (name, clauses) in &BEHAVIOUR.types {
            let fields = TYPES.types.get(name).unwrap_or_else(|| panic!("no type {name}"));
            for it in clauses {
                let lists = [&it.allocated, &it.forbid, &it.require, &it.at_most_one, &it.exactly_one, &it.immutable];
                let named = lists.into_iter().flatten().chain(&it.unique_names).chain(&it.clear);
                for field in named.chain(it.when.keys()).chain(it.default.keys()) {
                    assert!(fields.contains_key(field) || field == "status", "{name} has no {field}");
                }
            }
        }
    }
}
