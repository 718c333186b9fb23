//! The `postBuild` variables of Kustomizations.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Cluster;
use super::key::ObjectKey;
use super::withheld::WITHHELD;
use crate::yaml::Node;

/// Flux refuses to substitute if any variable, used or not, has another name.
pub fn is_variable_name(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && name.starts_with(|first: char| !first.is_ascii_digit())
}

/// A value that stays in memory: it is neither printed nor saved, so a snapshot lacks it.
#[derive(Clone, Default)]
pub struct Sensitive(Option<String>);

impl Sensitive {
    pub fn new(value: String) -> Self {
        Self(Some(value))
    }

    pub fn reveal(&self) -> Option<&str> {
        self.0.as_deref()
    }
}

impl fmt::Debug for Sensitive {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(WITHHELD)
    }
}

impl Serialize for Sensitive {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(WITHHELD)
    }
}

impl<'de> Deserialize<'de> for Sensitive {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        serde::de::IgnoredAny::deserialize(input).map(|_| Self(None))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Variables {
    /// A Secret's values are decoded. Line breaks are still in them.
    Read(BTreeMap<String, Sensitive>),
    Missing,
    /// It could not be read, and one of the cluster's gaps says why.
    Unread,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VariableSource {
    /// A ConfigMap, a Secret, or the Kustomization whose `substitute` this is.
    pub key: ObjectKey,
    pub variables: Variables,
}

impl VariableSource {
    /// The sources that a Kustomization names, each overriding those before it.
    pub fn keys_for(kustomization: &Node) -> Vec<ObjectKey> {
        let own = ObjectKey::of(kustomization);
        let post_build = kustomization.at("spec.postBuild");
        let named = post_build.at("substituteFrom").items().iter().filter_map(|reference| {
            Some(ObjectKey::new("", reference.str_at("kind")?, &own.namespace, reference.str_at("name")?))
        });
        named.chain(post_build.get("substitute").map(|_| own.clone())).collect()
    }
}

impl Cluster {
    /// The variables in a ConfigMap, a Secret or a Kustomization's `substitute`, if a live Kustomization names it.
    pub fn variables(&self, source: &ObjectKey) -> Option<&Variables> {
        self.variable_sources.iter().find(|known| known.key == *source).map(|known| &known.variables)
    }
}
