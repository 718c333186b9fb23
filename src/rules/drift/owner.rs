//! A live Kustomization or HelmRelease, with the manifests that it applies.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::catalog::managers::KnownManager;
use crate::drift::{Reconciler, finish_helm_object};
use crate::inventory::{Cluster, ObjectKey, Owner, Packed, Render, StoredRelease};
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
    pub fn is_settled(&self) -> bool {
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
}
