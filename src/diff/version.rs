//! A field that the manifest's version has, and another version in managedFields lacks.
//!
//! The server converts an applied object to the version of each entry, and fails on a field that is not declared there.

use serde_json::Value;

use super::comparison::Comparison;
use super::document::Hazard;
use super::pair::Pair;
use super::side::ManifestSource;
use crate::catalog::{Rule, Schemas, compare_api_versions};
use crate::finding::Severity;
use crate::inventory::{ObjectKey, is_flux_family, split_api_version};
use crate::yaml::Node;

/// An OpenAPI schema, from the catalog or from a CRD that the tree applies.
#[derive(Clone, Copy)]
enum Schema<'s> {
    Catalog(&'s Schemas, &'s str),
    Crd(&'s Node),
}

impl Schema<'_> {
    /// Err for a key that is not declared, and None for one below which anything goes.
    fn child(self, key: Option<&str>) -> Result<Option<Self>, ()> {
        let (child, is_closed) = match self {
            Schema::Catalog(schemas, id) => {
                let own = schemas.get(id);
                let child = key
                    .map_or(own.items.as_ref(), |key| own.properties.get(key).or(own.additional_properties.as_ref()));
                (child.map(|id| Schema::Catalog(schemas, id)), !own.open && !own.properties.is_empty())
            }
            Schema::Crd(own) => {
                let named = |key: &str| own.at("properties").get(key).or(own.get("additionalProperties"));
                let is_open: bool =
                    own.get("x-kubernetes-preserve-unknown-fields").and_then(Node::as_bool) == Some(true);
                (key.map_or(own.get("items"), named).map(Schema::Crd), !is_open && own.get("properties").is_some())
            }
        };
        if child.is_none() && is_closed && key.is_some() { Err(()) } else { Ok(child) }
    }

    fn undeclared(self, value: &Value, path: &str) -> Option<String> {
        match value {
            Value::Array(items) => {
                let schema: Self = self.child(None).ok()??;
                items.iter().find_map(|item| schema.undeclared(item, &format!("{path}[]")))
            }
            Value::Object(map) => map.iter().find_map(|(key, child)| match self.child(Some(key)) {
                Ok(schema) => schema?.undeclared(child, &format!("{path}.{key}")),
                Err(()) => Some(format!("{path}.{key}")),
            }),
            _ => None,
        }
    }
}

impl Comparison<'_> {
    fn spec_schema(&self, key: &ObjectKey, version: &str) -> Option<Schema<'_>> {
        if self.catalog.flux_kind(&key.group, &key.kind).is_some() {
            let api = self.install.release.as_ref()?.api(&key.kind, version)?;
            return Some(Schema::Catalog(&self.catalog.schemas, &api.schema));
        }
        let name: String = self.cluster?.kind(&key.group, &key.kind)?.resource();
        let crd = ObjectKey::new("apiextensions.k8s.io", "CustomResourceDefinition", "", &name);
        let ManifestSource::Built(crd, _) = self.after().deployer_of(&crd)?.objects.get(&crd)? else { return None };
        let mut versions = crd.node.at("spec.versions").items().iter();
        // A webhook converts properly.
        let old = versions.find(|it| {
            it.str_at("name") == Some(version) && crd.node.str_at("spec.conversion.strategy") != Some("Webhook")
        })?;
        old.lookup("schema.openAPIV3Schema.properties.spec").map(Schema::Crd)
    }

    pub fn stale_version(&self, key: &ObjectKey, pair: &Pair<'_>, new: &Value, live: &Value) -> Option<Hazard> {
        if pair.after.is_helm() || self.install.gate("kustomize-controller", "MigrateAPIVersion") == Some(true) {
            return None;
        }
        let entries = live["metadata"]["managedFields"].as_array()?.iter();
        let (manager, version, field) =
            entries.filter(|entry| entry["apiVersion"] != new["apiVersion"]).find_map(|entry| {
                let (_, version) = split_api_version(entry["apiVersion"].as_str()?);
                Some((
                    entry["manager"].as_str()?,
                    version,
                    self.spec_schema(key, version)?.undeclared(&new["spec"], ".spec")?,
                ))
            })?;
        let rewrite: &str = if is_flux_family(&key.group) {
            "run `fluxaudit fix --cluster`"
        } else {
            "rewrite the entries that still name the old one"
        };
        let is_bump: bool = compare_api_versions(version, split_api_version(new["apiVersion"].as_str()?).1).is_lt();
        let advice: String = match is_bump {
            true => format!("change the version alone, let Flux reconcile, {rewrite}, and then add the field"),
            false => format!("move the manifest to {version}, without that field"),
        };
        Some(Hazard {
            // A Flux manifest on an older version is `field-removed`, which `audit` reports from the files and can fix.
            rule: if is_bump || !is_flux_family(&key.group) { Rule::NextApplyFails } else { Rule::FieldRemoved },
            severity: Severity::Error,
            message: format!(
                "managedFields record a write by {manager} as {version}, which has no {}: the server cannot convert the \
                 object, {}",
                self.mask().text(&field),
                super::hazard::consequence(pair)
            ),
            advice,
        })
    }
}
