//! The identity of a live object, whatever version it is read through.

use std::fmt;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::inventory::identity::split_api_version;
use crate::yaml::Node;

pub const SOURCE_GROUP: &str = "source.toolkit.fluxcd.io";

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ObjectKey {
    pub group: CompactString,
    pub kind: CompactString,
    /// Empty for a cluster-scoped object.
    pub namespace: CompactString,
    pub name: CompactString,
}

impl ObjectKey {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    pub fn of(object: &Node) -> Self {
        let text = |path: &str| object.str_at(path).unwrap_or_default();
        let (group, _) = split_api_version(text("apiVersion"));
        Self::new(group, text("kind"), text("metadata.namespace"), text("metadata.name"))
    }

    /// Reads `<namespace>_<name>_<group>_<Kind>`, in which a name's `:` is written `__`.
    pub fn from_inventory_id(id: &str) -> Option<Self> {
        let (namespace, rest) = id.split_once('_')?;
        let (rest, kind) = rest.rsplit_once('_')?;
        let (name, group) = rest.rsplit_once('_')?;
        (!kind.is_empty() && !name.is_empty()).then(|| Self::new(group, kind, namespace, &name.replace("__", ":")))
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }
}

/// Whether an API group belongs to Flux, the Flux Operator or Flux v1.
pub fn is_flux_family(group: &str) -> bool {
    group.ends_with(".fluxcd.io") || group == "fluxcd.controlplane.io" || group.ends_with("flux.weave.works")
}

/// `Kind namespace/name`.
impl fmt::Display for ObjectKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(out, "{} {}{separator}{}", self.kind, self.namespace, self.name)
    }
}

impl From<ObjectKey> for String {
    fn from(key: ObjectKey) -> String {
        format!("{}/{}/{}/{}", key.group, key.kind, key.namespace, key.name)
    }
}

impl TryFrom<String> for ObjectKey {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.splitn(4, '/').collect::<Vec<&str>>()[..] {
            [group, kind, namespace, name] => Ok(Self::new(group, kind, namespace, name)),
            _ => Err(format!("{text:?} is not group/kind/namespace/name")),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_inventory_ids() {
        let read = ObjectKey::from_inventory_id;
        assert_eq!(read("web_api_apps_Deployment"), Some(ObjectKey::new("apps", "Deployment", "web", "api")));
        assert_eq!(read("web_cfg__ConfigMap"), Some(ObjectKey::new("", "ConfigMap", "web", "cfg")));
        assert_eq!(read("_web__Namespace"), Some(ObjectKey::new("", "Namespace", "", "web")));
        assert_eq!(read("_system__x_rbac.authorization.k8s.io_ClusterRole").unwrap().name, "system:x");
        assert_eq!(read("web_api"), None);
    }

    proptest! {
        #[test]
        fn any_id_is_refused_or_survives_a_snapshot(id in "[_a-c:é.]{0,12}") {
            if let Some(key) = ObjectKey::from_inventory_id(&id) {
                prop_assert_eq!(ObjectKey::try_from(String::from(key.clone())), Ok(key));
            }
        }
    }
}
