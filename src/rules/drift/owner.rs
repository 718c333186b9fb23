//! The drift of all that one Kustomization or HelmRelease applies.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde_json::Value;

use super::object::ManagedObject;
use crate::catalog::managers::KnownManager;
use crate::drift::{Ending, Manifest, Prediction, Reconciler, finish_helm_object, predict};
use crate::finding::{Change, Edit, EditGroup, Finding};
use crate::inventory::{Cluster, Live, ObjectKey, Owner, Packed, Render, StoredRelease};
use crate::rules::Context;
use crate::yaml::Node;

pub struct LiveOwner<'a> {
    pub context: &'a Context<'a>,
    pub cluster: &'a Cluster,
    pub owner: &'a Owner,
    pub definition: &'a Node,
    pub reconciler: Reconciler,
    pub render: Option<&'a Render>,
    /// The deployed Helm revision.
    pub stored: Option<&'a StoredRelease>,
    /// Its parent undoes its suspension, which therefore protects nothing.
    pub is_about_to_resume: bool,
    stored_objects: BTreeMap<ObjectKey, &'a Packed>,
}

/// Why the next reconcile will not reach an object.
#[derive(Clone, Debug)]
pub struct Deferral {
    /// Such as `once it is resumed`.
    pub until: String,
    pub certain: bool,
}

pub fn parse(packed: &Packed) -> Value {
    serde_json::from_str(&packed.json()).unwrap_or_default()
}

impl<'a> LiveOwner<'a> {
    pub fn new(context: &'a Context<'a>, position: usize, owner: &'a Owner) -> Self {
        let (cluster, install) = (&context.inventory.clusters[position], &context.inventory.installs[position]);
        let stored: Option<&StoredRelease> = cluster.release(owner).filter(|stored| stored.status == "deployed");
        let manifest = stored.into_iter().flat_map(|stored| &stored.manifest);
        Self {
            context,
            cluster,
            owner,
            definition: cluster.definition(owner),
            reconciler: Reconciler::new(cluster.definition(owner), install),
            render: context.inventory.desired.renders.get(&(position, owner.key.clone())),
            stored,
            is_about_to_resume: false,
            stored_objects: manifest.map(|object| (ObjectKey::of(&object.unpack()), object)).collect(),
        }
    }

    pub fn known(&self, manager: &str) -> Option<&'a KnownManager> {
        self.context.catalog.managers().find(&self.context.catalog.own_managers, manager)
    }

    /// Null where the desired state is not available.
    pub fn manifest(&self, key: &ObjectKey) -> Value {
        let packed = self.render.and_then(|render| render.objects.get(key)).or(self.stored_objects.get(key).copied());
        let mut object: Value = packed.map(parse).unwrap_or_default();
        self.stored.into_iter().for_each(|stored| {
            finish_helm_object(&mut object, &stored.name, &stored.namespace, &self.reconciler.release)
        });
        object
    }

    pub fn is_suspended(&self) -> bool {
        self.definition.at("spec.suspend").as_bool() == Some(true) && !self.is_about_to_resume
    }

    /// Whether the objects were last written from the spec and revision that the manifest was made from.
    fn is_settled(&self) -> bool {
        let number = |path: &str| self.definition.at(path).as_i64().filter(|number| *number > 0);
        let generations = number("status.observedGeneration").zip(number("metadata.generation"));
        let revisions = self
            .definition
            .str_at("status.lastAttemptedRevision")
            .zip(self.definition.str_at("status.lastAppliedRevision"));
        // Suspending is itself a change of the spec.
        let allowed: i64 = (self.is_suspended() || self.is_about_to_resume).into();
        self.reconciler.helm.is_some()
            || (generations.is_none_or(|(seen, now)| now - seen <= allowed) && revisions.is_none_or(|(a, b)| a == b))
    }

    pub fn deferral(&self) -> Option<Deferral> {
        let conditions = self.definition.at("status.conditions").items().iter();
        let mut failing =
            conditions.filter(|it| it.str_at("type") == Some("Ready") && it.str_at("status") == Some("False"));
        match failing.next().and_then(|ready| ready.str_at("reason")) {
            _ if self.is_suspended() => {
                Some(Deferral { until: "once it is no longer suspended".into(), certain: true })
            }
            Some(
                reason @ ("ArtifactFailed"
                | "BuildFailed"
                | "DependencyNotReady"
                | "ReconciliationFailed"
                | "UpgradeFailed"),
            ) => Some(Deferral { until: format!("once it no longer fails with {reason}"), certain: false }),
            _ => None,
        }
    }

    /// None for an object of which there is nothing to say.
    pub fn examine(&'a self, key: &'a ObjectKey, is_shared: bool) -> Option<(ManagedObject<'a>, Prediction)> {
        let live: Value = match self.cluster.objects.get(key)? {
            Live::Present(packed) => parse(packed),
            Live::Missing => Value::Null,
            Live::Unread => return None,
        };
        let git: Value = self.manifest(key);
        let manifest: Option<Manifest> = git.is_object().then(|| Manifest {
            object: &git,
            placeholders_agree: self.render.is_none_or(|render| render.placeholders_agree),
            is_client_side: self.stored.is_some_and(|stored| !stored.server_side),
        });
        let mut prediction: Prediction = predict(&self.reconciler, manifest, &live);
        // Without an author, a difference may be Flux's own work from another spec, commit or owner.
        if is_shared || !self.is_settled() {
            prediction.verdicts.retain(|verdict| verdict.writer.is_some());
        }
        let is_notable: bool = !prediction.verdicts.is_empty() || !live["metadata"]["managedFields"].is_array();
        is_notable.then_some((
            ManagedObject { applier: self, key, git, live, deferral: None, is_reconcile_destructive: false },
            prediction,
        ))
    }

    /// `claims` has the owners of each object that has several. Only the first of them reports on it.
    pub fn findings(&'a self, claims: &BTreeMap<&ObjectKey, Vec<&LiveOwner<'_>>>) -> Vec<Finding> {
        let is_mine = |key: &&ObjectKey| claims.get(key).is_none_or(|owners| owners[0].owner.key == self.owner.key);
        let keys = self.owner.objects.par_iter().filter(is_mine);
        let examined: Vec<(ManagedObject, Prediction)> =
            keys.filter_map(|key| self.examine(key, claims.contains_key(key))).collect();
        let blockers = examined.iter().filter(|(_, prediction)| !prediction.verdicts.is_empty());
        let blockers = blockers.filter_map(|(managed, prediction)| match prediction.ending {
            Ending::Blocked { is_late, .. } => Some((self.reconciler.stage(&managed.key.kind), is_late, managed.key)),
            _ => None,
        });
        let blocker: Option<(u8, bool, &ObjectKey)> = blockers.min().filter(|_| self.reconciler.helm.is_none());
        let recreates: bool = examined.iter().any(|(_, it)| matches!(it.ending, Ending::Recreated { .. }));
        let mut findings: Vec<Finding> = Vec::new();
        for (mut managed, prediction) in examined {
            managed.is_reconcile_destructive = recreates;
            let own_stage: u8 = self.reconciler.stage(&managed.key.kind);
            let blocked = blocker.filter(|(stage, ..)| *stage <= own_stage).map(|(stage, is_late, key)| Deferral {
                until: format!("once {key} no longer blocks it"),
                certain: !is_late || stage < own_stage,
            });
            let is_blocker: bool = matches!(prediction.ending, Ending::Blocked { .. });
            managed.deferral = match (self.is_suspended(), is_blocker) {
                (true, _) => self.deferral(),
                (_, true) => None,
                _ => blocked.or_else(|| self.deferral()),
            };
            findings.extend(managed.findings(&prediction));
        }
        // Every edit sets the same field of the owner's manifest, so only the first is kept.
        let mut edited = findings.iter_mut().filter_map(|it| Some((&mut it.edit_group, it.fix.as_mut()?)));
        if let Some((edit_group, remedy)) = edited.find(|(_, remedy)| !remedy.edits.is_empty()) {
            *edit_group = remedy.edits.first().and_then(|edit| self.edit_group_of(edit));
            edited.for_each(|(_, remedy)| remedy.edits.clear());
        }
        findings
    }

    /// A live finding has no place in a file, so its fix is grouped by the document that it edits.
    fn edit_group_of(&self, edit: &Edit) -> Option<EditGroup> {
        let Change::Node { document, .. } = edit.change else { return None };
        let document = self.context.inventory.repository.file(edit.file).documents().get(document)?;
        Some(EditGroup::at(edit.file, document.span.start))
    }
}
