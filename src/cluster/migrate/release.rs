//! Releases a stale manager's fields in the objects that Flux applies.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Target;
use super::ownership::{Rewrite, rewrite};
use super::write::describe;
use crate::cluster::fault::Fault;
use crate::cluster::fleet::block_on;
use crate::cluster::server::{Server, object_path};
use crate::cluster::source::in_parallel;
use crate::inventory::{ApiKind, Cluster, Live, ObjectKey, Packed, split_api_version};

const CONFLICT_RETRIES: usize = 25;

pub struct Release<'r> {
    pub manager: &'r str,
    /// Also give Flux the fields that it does not own.
    pub hands_over: bool,
}

/// An object in which the manager has an entry.
pub struct Holding<'c> {
    pub key: &'c ObjectKey,
    /// Made from the object as it may be shown. The error says why it is held back.
    pub preview: Result<Rewrite, String>,
    kind: &'c ApiKind,
    version: String,
    flux: &'static str,
}

impl Holding<'_> {
    pub fn is_writable(&self) -> bool {
        self.preview.as_ref().is_ok_and(Rewrite::changes_anything)
    }
}

impl Release<'_> {
    pub fn holdings<'c>(&self, cluster: &'c Cluster) -> Vec<Holding<'c>> {
        let mut holdings: Vec<Holding> = Vec::new();
        for owner in &cluster.owners {
            let flux: &str = if owner.key.kind == "HelmRelease" { "helm-controller" } else { "kustomize-controller" };
            holdings.extend(owner.objects.iter().filter_map(|key| {
                let Live::Present(packed) = cluster.objects.get(key)? else { return None };
                let object: Value = serde_json::from_str(&packed.json()).ok()?;
                Some(Holding {
                    preview: rewrite(&object, self.manager, flux, self.hands_over)?,
                    kind: cluster.kind(&key.group, &key.kind)?,
                    version: split_api_version(object["apiVersion"].as_str()?).1.to_owned(),
                    key,
                    flux,
                })
            }));
        }
        holdings.sort_by_key(|holding| holding.key);
        holdings.dedup_by_key(|holding| holding.key);
        holdings
    }
}

async fn get(server: &Server, holding: &Holding<'_>) -> Result<Packed, Fault> {
    let object = server.get(holding.kind, &holding.version, &holding.key.namespace, &holding.key.name).await?;
    Ok(Packed::new(&object))
}

impl Target<'_> {
    /// Each object whole, with nothing withheld.
    pub fn read_whole(&self, holdings: &[&Holding<'_>]) -> Result<Vec<Packed>> {
        block_on(async {
            let server: Server = self.connect("Reading").await?;
            let objects = in_parallel(holdings.iter().map(|holding| get(&server, holding))).await;
            let named = objects.into_iter().zip(holdings);
            named
                .map(|(object, it)| {
                    object
                        .map_err(|fault| anyhow::anyhow!("{fault}"))
                        .with_context(|| format!("cannot read {}", it.key))
                })
                .collect()
        })
    }

    /// `objects` are those of [`Self::read_whole`]. Returns the ones that were not rewritten, each with the reason.
    pub fn release(
        &self,
        release: &Release<'_>,
        holdings: &[&Holding<'_>],
        objects: &[Packed],
    ) -> Result<Vec<(ObjectKey, String)>> {
        block_on(async {
            let server: &Server = &self.connect("Releasing").await?;
            let writes = holdings.iter().zip(objects).map(|(holding, object)| async move {
                write(server, release, holding, object.clone()).await.err().map(|why| (holding.key.clone(), why))
            });
            Ok(in_parallel(writes).await.into_iter().flatten().collect())
        })
    }
}

async fn write(
    server: &Server,
    release: &Release<'_>,
    holding: &Holding<'_>,
    mut current: Packed,
) -> Result<(), String> {
    let (kind, key) = (holding.kind, holding.key);
    let explain = |fault: Fault| describe(&fault, &kind.group, &kind.plural);
    let parse = |packed: &Packed| serde_json::from_str::<Value>(&packed.json()).unwrap_or_default();
    let first: Value = parse(&current);
    let own_entries = |object: &Value| -> Vec<Value> {
        let entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
        entries.filter(|entry| entry["manager"] == release.manager).map(|entry| entry["time"].clone()).collect()
    };
    for _ in 0..CONFLICT_RETRIES {
        let object: Value = parse(&current);
        let Some(rewritten) = rewrite(&object, release.manager, holding.flux, release.hands_over).transpose()? else {
            return Ok(());
        };
        // Another client has written since the backup, which would lack that change.
        if own_entries(&object) != own_entries(&first) {
            return Err(format!("{} has just written to it", release.manager));
        }
        let version: &Value = &object["metadata"]["resourceVersion"];
        let patch: Value = json!([
            {"op": "test", "path": "/metadata/resourceVersion", "value": version},
            {"op": "replace", "path": "/metadata/managedFields", "value": rewritten.entries},
        ]);
        let path: String = object_path(kind, &holding.version, &key.namespace, &key.name);
        let refusal: Fault = match server.transport.json_patch(&path, &patch).await {
            Ok(_) | Err(Fault::NotFound) => return Ok(()),
            // A failed `test` and an invalid object are both 422; only a second read tells them apart.
            Err(fault @ Fault::Refused { code: 409 | 422, .. }) => fault,
            Err(fault) => return Err(explain(fault)),
        };
        current = get(server, holding).await.map_err(explain)?;
        if parse(&current)["metadata"]["resourceVersion"] == *version {
            return Err(explain(refusal));
        }
    }
    Err(format!("another client changed it {CONFLICT_RETRIES} times in a row"))
}
