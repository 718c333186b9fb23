//! Schema changes that are known only from release notes, applied while importing.

use std::sync::Arc;

use anyhow::{Context, Result};
use semver::Version;
use serde::Deserialize;
use serde_json::{Value, json};

use super::release::Release;
use super::schema::Schemas;
use crate::yaml;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Amendment {
    release: Version,
    kind: String,
    /// Every version when absent.
    version: Option<String>,
    /// Below `spec`.
    field: String,
    #[serde(default)]
    remove: bool,
    #[serde(default)]
    optional: bool,
    /// OpenAPI keywords to set; the field is added if it is new.
    #[serde(default)]
    set: serde_json::Map<String, Value>,
    #[serde(default)]
    allow: Vec<String>,
}

pub fn apply(release: &mut Release, schemas: &mut Schemas) -> Result<()> {
    let amendments: Vec<Amendment> =
        yaml::from_data_file("rules/catalog/amendments.yaml", include_str!("../../rules/catalog/amendments.yaml"))?;
    for amendment in amendments.iter().filter(|amendment| amendment.release == release.version) {
        let Some(crd) = release.crds.get_mut(amendment.kind.as_str()).map(Arc::make_mut) else { continue };
        for api in crd.versions.iter_mut().filter(|api| amendment.version.as_ref().is_none_or(|name| api.name == name))
        {
            let mut spec = schemas.expand(&api.schema);
            amend(&mut spec, amendment)
                .with_context(|| format!("{} has no field {}", amendment.kind, amendment.field))?;
            api.schema = schemas.intern(&spec);
        }
    }
    Ok(())
}

fn amend(spec: &mut Value, amendment: &Amendment) -> Option<()> {
    let (parents, name) = amendment.field.rsplit_once('.').unwrap_or(("", &amendment.field));
    let parents = parents.split('.').filter(|part| !part.is_empty());
    let pointer: String = parents.map(|part| format!("/properties/{}", part.replace("[]", "/items"))).collect();
    let parent = spec.pointer_mut(&pointer)?;
    if let Some(required) = parent.get_mut("required").and_then(Value::as_array_mut) {
        required.retain(|field| field != name || !(amendment.optional || amendment.remove));
    }
    let properties = parent.get_mut("properties")?.as_object_mut()?;
    if amendment.remove {
        return properties.remove(name).map(drop);
    }
    let field = properties.entry(name).or_insert_with(|| json!({})).as_object_mut()?;
    field.extend(amendment.set.clone());
    if !amendment.allow.is_empty() {
        field.get_mut("enum")?.as_array_mut()?.extend(amendment.allow.iter().map(|value| json!(value)));
    }
    Some(())
}
