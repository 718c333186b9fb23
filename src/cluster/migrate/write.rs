//! Carries out a surveyed migration.

use super::patch;
use super::survey::{KindMigration, ObjectMigration};
use crate::cluster::fault::{Fault, rbac_rule};
use crate::cluster::query::crd_kind;
use crate::cluster::server::{Server, object_path};
use crate::cluster::source::in_parallel;
use crate::inventory::{ApiKind, ObjectKey, written_versions};

const CONFLICT_RETRIES: usize = 25;

pub struct KindOutcome {
    /// The objects that could not be rewritten, each with the reason.
    pub failures: Vec<(ObjectKey, String)>,
    pub trim: Trim,
}

#[derive(PartialEq)]
pub enum Trim {
    NotNeeded,
    Due,
    /// Some object may still be stored in an old version.
    Premature(&'static str),
    Failed(String),
}

impl KindMigration {
    /// What becomes of `status.storedVersions` if every write succeeds.
    pub fn trim(&self) -> Trim {
        if self.old_stored.is_empty() {
            Trim::NotNeeded
        } else if self.objects.iter().any(|object| object.held_back) {
            Trim::Premature("an object is held back")
        } else if !self.everywhere {
            Trim::Premature("other namespaces were not migrated")
        } else {
            Trim::Due
        }
    }
}

pub(super) async fn migrate_kind(server: &Server, migration: &KindMigration) -> KindOutcome {
    let kind = &migration.kind;
    server.progress.set_message(kind.resource());
    let writes = migration.writable().map(|object| async move {
        let result = rewrite(server, kind, object).await;
        server.progress.inc(1);
        result.err().map(|fault| (object.key.clone(), describe(&fault, &kind.group, &kind.plural)))
    });
    let failures: Vec<(ObjectKey, String)> = in_parallel(writes).await.into_iter().flatten().collect();
    let trim = match migration.trim() {
        Trim::Due if !failures.is_empty() => Trim::Premature("an object was not rewritten"),
        Trim::Due => trim(server, migration).await.map_or_else(Trim::Failed, |()| Trim::Due),
        other => other,
    };
    KindOutcome { failures, trim }
}

async fn rewrite(server: &Server, kind: &ApiKind, object: &ObjectMigration) -> Result<(), Fault> {
    let (storage, ObjectKey { namespace, name, .. }) = (kind.preferred(), &object.key);
    let path = object_path(kind, storage, namespace, name);
    let mut current = object.current.clone();
    for _ in 0..CONFLICT_RETRIES {
        let refusal =
            match server.transport.json_patch(&path, &patch::rewrite(&current, &kind.api_version(storage))).await {
                Ok(_) | Err(Fault::NotFound) => return Ok(()),
                // A failed `test` and an invalid object are both 422; only a second read tells them apart.
                Err(fault @ Fault::Refused { code: 409 | 422, .. }) => fault,
                Err(fault) => return Err(fault),
            };
        let newer = match server.get(kind, storage, namespace, name).await {
            Err(Fault::NotFound) => return Ok(()),
            result => result?,
        };
        if newer.at("metadata.resourceVersion").same_data(current.at("metadata.resourceVersion")) {
            return Err(refusal);
        }
        // The other client's write has stored it anew, so only its managedFields can still need ours.
        if written_versions(&newer).all(|(_, version)| version == storage) {
            return Ok(());
        }
        current = newer;
    }
    Err(Fault::Refused { code: 409, message: format!("another client changed it {CONFLICT_RETRIES} times in a row") })
}

async fn trim(server: &Server, migration: &KindMigration) -> Result<(), String> {
    let crds = crd_kind();
    let path = format!("{}/status", object_path(&crds, "v1", "", &migration.kind.resource()));
    match server.transport.json_patch(&path, &patch::trim(&migration.crd, migration.kind.preferred())).await {
        Ok(_) => Ok(()),
        Err(Fault::Refused { code: 409 | 422, .. }) => Err("the CRD changed meanwhile; run again".to_owned()),
        Err(fault) => Err(describe(&fault, &crds.group, "customresourcedefinitions/status")),
    }
}

pub(super) fn describe(fault: &Fault, group: &str, resource: &str) -> String {
    match fault {
        Fault::Forbidden => {
            format!("forbidden (403) by an admission policy, or for lack of {}", rbac_rule(group, resource, &["patch"]))
        }
        // A validation error goes on to quote the offending value.
        Fault::Refused { code: 422, message } => {
            format!("the server refused it (422): {}", message.split(": Invalid value").next().unwrap_or_default())
        }
        _ => fault.to_string(),
    }
}
