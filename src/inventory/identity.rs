//! What names a Kubernetes object, in a file or in a cluster.

use std::fmt;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::catalog::is_flux_group;
use crate::yaml::Node;

/// Parts that a manifest does not state are empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ObjectRef {
    #[serde(skip_serializing_if = "str::is_empty")]
    pub api_version: CompactString,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub kind: CompactString,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub namespace: CompactString,
    #[serde(skip_serializing_if = "str::is_empty")]
    pub name: CompactString,
}

impl ObjectRef {
    pub fn of(object: &Node) -> Self {
        let text = |path: &str| CompactString::from(object.str_at(path).unwrap_or_default());
        Self {
            api_version: text("apiVersion"),
            kind: text("kind"),
            namespace: text("metadata.namespace"),
            name: text("metadata.name"),
        }
    }
}

/// `Kind namespace/name`.
impl fmt::Display for ObjectRef {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.namespace.as_str(), self.name.as_str()) {
            (_, "") => write!(out, "{}", self.kind),
            ("", name) => write!(out, "{} {name}", self.kind),
            (namespace, name) => write!(out, "{} {namespace}/{name}", self.kind),
        }
    }
}

/// `group/version` as its two parts. The core group is empty.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.rsplit_once('/').unwrap_or(("", api_version))
}

pub fn is_flux_crd(object: &Node) -> bool {
    object.str_at("kind") == Some("CustomResourceDefinition") && object.str_at("spec.group").is_some_and(is_flux_group)
}
