//! Schema changes of releases without CRD files, applied while importing.

use std::sync::Arc;

use anyhow::{Context, Result};
use semver::Version;
use serde::Deserialize;
use serde_json::{Value, json};

use super::release::{Coverage, Release};
use super::schema::Schemas;
use crate::yaml;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Amendments {
    complete: Vec<Version>,
    amendments: Vec<Amendment>,
}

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
    /// It has the schema of the field with its last name in the `spec` of this kind.
    as_in: Option<String>,
    /// OpenAPI keywords to set, or with null to drop; the field is added if it is new.
    #[serde(default)]
    set: serde_json::Map<String, Value>,
    #[serde(default)]
    allow: Vec<String>,
}

pub fn apply(release: &mut Release, schemas: &mut Schemas) -> Result<()> {
    let Amendments { complete, amendments } =
        yaml::from_data_file("rules/catalog/amendments.yaml", include_str!("../../rules/catalog/amendments.yaml"))?;
    if release.coverage == Coverage::Partial && complete.contains(&release.version) {
        release.coverage = Coverage::Amended;
    }
    for amendment in amendments.iter().filter(|amendment| amendment.release == release.version) {
        let model =
            amendment.as_in.as_ref().and_then(|kind| release.api(kind.as_str(), release.storage(kind.as_str())?));
        let model: Option<Value> = model.map(|api| schemas.expand(&api.schema));
        let Some(crd) = release.crds.get_mut(amendment.kind.as_str()).map(Arc::make_mut) else { continue };
        for api in crd.versions.iter_mut().filter(|api| amendment.version.as_ref().is_none_or(|name| api.name == name))
        {
            let mut spec = schemas.expand(&api.schema);
            amend(&mut spec, amendment, model.as_ref())
                .with_context(|| format!("{} has no field {}", amendment.kind, amendment.field))?;
            api.schema = schemas.intern(&spec);
        }
    }
    Ok(())
}

fn amend(spec: &mut Value, amendment: &Amendment, model: Option<&Value>) -> Option<()> {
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
    if amendment.as_in.is_some() {
        properties.insert(name.to_owned(), model?.get("properties")?.get(name)?.clone());
    }
    let field = properties.entry(name).or_insert_with(|| json!({})).as_object_mut()?;
    field.extend(amendment.set.clone());
    field.retain(|_, value| !value.is_null());
    if !amendment.allow.is_empty() {
        field.get_mut("enum")?.as_array_mut()?.extend(amendment.allow.iter().map(|value| json!(value)));
    }
    Some(())
}
