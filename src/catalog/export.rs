//! The catalog in other forms: CRDs for a test cluster, and the stored result of an update.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::release::{self, Coverage, Crd, Release};
use super::schema::Schemas;
use super::{Catalog, lifecycle};

const UPDATE_FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredUpdate {
    format_version: u32,
    #[serde(default)]
    releases: String,
    #[serde(default)]
    schemas: String,
}

impl Catalog {
    /// The contents of `rules/catalog/`, by file name.
    pub fn to_files(&self) -> Result<[(&'static str, String); 2]> {
        Ok([("releases.jsonl", release::to_lines(&self.releases)?), ("schemas.jsonl", self.schemas.to_lines())])
    }

    /// What `catalog update` keeps in the user's cache.
    pub fn to_update(&self) -> Result<String> {
        let [(_, releases), (_, schemas)] = self.to_files()?;
        Ok(serde_json::to_string(&StoredUpdate { format_version: UPDATE_FORMAT, releases, schemas })?)
    }

    /// Takes from a stored update the releases that this catalog lacks or knows only in part.
    pub fn apply_update(&mut self, text: &str) -> Result<()> {
        let update: StoredUpdate = serde_json::from_str(text).context("it is not a catalog update")?;
        let format = update.format_version;
        ensure!(format == UPDATE_FORMAT, "its format version is {format}, and this fluxaudit reads {UPDATE_FORMAT}");
        let releases = release::from_lines(&update.releases)?;
        let own_schemas = self.schemas.to_lines();
        let lines = update.schemas.lines().chain(own_schemas.lines());
        self.schemas = Schemas::from_lines(lines.map(|line| line.to_owned().into()))?;
        for release in releases.into_iter().filter(|release| !release.coverage.is_entered()) {
            match self.releases.binary_search_by(|known| known.version.cmp(&release.version)) {
                Ok(index) if !self.releases[index].coverage.is_entered() => continue,
                Ok(index) => self.releases[index] = Release { coverage: Coverage::Full, ..release },
                Err(index) => self.releases.insert(index, release),
            }
            self.updated = true;
        }
        self.kinds = lifecycle::derive(&self.releases);
        Ok(())
    }

    /// A `List` of CRDs that accept what the release's own do, CEL rules aside. Any status is accepted.
    pub fn crd_manifests(&self, release: &Release) -> Value {
        let items: Vec<Value> = release.crds.values().map(|crd| self.crd_manifest(crd)).collect();
        json!({"apiVersion": "v1", "kind": "List", "items": items})
    }

    fn crd_manifest(&self, crd: &Crd) -> Value {
        let versions = crd.versions.iter().map(|api| {
            let status = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
            let properties = json!({"spec": self.schemas.expand(&api.schema), "status": status});
            json!({
                "name": api.name, "served": true, "storage": api.storage, "deprecated": api.deprecated,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "properties": properties}},
            })
        });
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": crd.name(), "labels": {"app.kubernetes.io/part-of": "flux"}},
            "spec": {
                "group": crd.group,
                "scope": "Namespaced",
                "names": {"kind": crd.kind, "plural": crd.plural},
                "versions": versions.collect::<Vec<Value>>(),
            },
        })
    }
}
