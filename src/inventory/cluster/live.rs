//! What Flux applies, and what the cluster holds of it.

use serde::{Deserialize, Serialize};

use super::key::ObjectKey;
use super::packed::Packed;
use crate::catalog::Catalog;
use crate::inventory::identity::{ObjectRef, split_api_version};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Live {
    /// Read at the version that its owner applied, if that is still served. It has no `status`.
    Present(Packed),
    Missing,
    /// It could not be read, and one of the cluster's gaps says why.
    Unread,
}

/// A Kustomization or a HelmRelease.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Owner {
    pub key: ObjectKey,
    /// An index into `Cluster::flux_objects`.
    pub definition: usize,
    /// A Kustomization's inventory. For a HelmRelease, its stored manifest, or its inventory if that was not read.
    pub objects: Vec<ObjectKey>,
    /// An index into `Cluster::releases`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Child {
    pub parent: ObjectKey,
    pub object: Packed,
}

/// One revision in Helm's storage, without its chart and values.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredRelease {
    pub name: String,
    /// Where its objects go.
    pub namespace: String,
    pub storage_namespace: String,
    pub revision: u64,
    /// Such as `deployed` or `failed`.
    pub status: String,
    pub server_side: bool,
    /// The Flux objects in the manifest, and those of a retired Kubernetes API, at the versions that it names.
    pub flux_apis: Vec<ObjectRef>,
    /// Empty unless this is the newest revision of a HelmRelease. Each object has the namespace that Helm gives it.
    pub manifest: Vec<Packed>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OldFields {
    /// At the version through which the fields show.
    pub object: ObjectRef,
    /// Such as `spec.postRenderers[].kustomize.patchesJson6902`.
    pub paths: Vec<String>,
}

impl OldFields {
    /// The paths that hold something worth keeping, each with how to carry it over.
    pub fn worth_keeping<'o>(&'o self, catalog: &'o Catalog) -> impl Iterator<Item = (&'o str, &'o str)> {
        let (group, _) = split_api_version(&self.object.api_version);
        self.paths.iter().filter_map(move |path| {
            match catalog.migrations.fields_of(group, &self.object.kind).find(|row| row.field == *path) {
                Some(row) if row.is_plain_delete() => None,
                Some(row) => Some((path.as_str(), row.advice.as_str())),
                None => Some((path.as_str(), "no replacement is known; see the release notes of its controller")),
            }
        })
    }
}
