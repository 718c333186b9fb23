//! What RBAC lets a controller's ServiceAccount do.

use super::neighbours::{Neighbours, may_be_in};
use crate::inventory::Install;
use crate::yaml::Node;

pub struct Account<'a> {
    pub name: &'a str,
    pub namespace: Option<&'a str>,
}

/// A verb on a resource of the core API group.
#[derive(Clone, Copy)]
pub struct Permission<'p> {
    pub verb: &'p str,
    pub resource: &'p str,
}

impl Permission<'_> {
    fn is_in(self, role: &Node) -> bool {
        let grants = |rule: &Node| {
            let has = |key: &str, wanted: &str| {
                rule.at(key).items().iter().filter_map(Node::as_str).any(|item| item == wanted || item == "*")
            };
            has("apiGroups", "") && has("resources", self.resource) && has("verbs", self.verb)
        };
        role.at("rules").items().iter().any(grants)
    }
}

impl Account<'_> {
    /// Those that give it something in `namespace`; without one, in any.
    pub fn bindings<'c>(&self, objects: &Neighbours<'c>, install: &Install, namespace: Option<&str>) -> Vec<&'c Node> {
        let group: String = format!("system:serviceaccounts:{}", self.namespace.unwrap_or("flux-system"));
        let is_own = |subject: &Node| match subject.str_at("kind") {
            Some("Group") => subject.str_at("name") == Some(&group),
            _ => subject.str_at("name") == Some(self.name) && may_be_in(subject, "namespace", self.namespace),
        };
        let mut bindings: Vec<&Node> = objects.find(install, "RoleBinding", None);
        bindings.retain(|binding| may_be_in(binding, "metadata.namespace", namespace));
        bindings.extend(objects.find(install, "ClusterRoleBinding", None));
        bindings.retain(|binding| binding.at("subjects").items().iter().any(is_own));
        bindings
    }
}

/// None if the binding's role is not known, or takes its rules from others.
pub fn grants(objects: &Neighbours<'_>, install: &Install, binding: &Node, permission: Permission<'_>) -> Option<bool> {
    let (kind, name) = (binding.str_at("roleRef.kind")?, binding.str_at("roleRef.name")?);
    if name == "cluster-admin" {
        return Some(true);
    }
    let mut roles: Vec<&Node> = objects.find(install, kind, Some(name));
    roles.retain(|role| kind != "Role" || may_be_in(role, "metadata.namespace", binding.str_at("metadata.namespace")));
    roles.retain(|role| role.at("aggregationRule").is_null());
    (!roles.is_empty()).then(|| roles.iter().any(|role| permission.is_in(role)))
}
