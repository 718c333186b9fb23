//! The little of a cluster that a gate looks at, cheap enough to read again and again.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;

use super::connect::Kubeconfig;
use super::fault::Fault;
use super::fleet::{block_on, progress_bar};
use super::query::{Item, Query, Shape, built_in, crd_kind};
use super::read::controllers::is_controller;
use super::read::flux::crds;
use super::server::Server;
use super::source::{Reach, Source, in_parallel};
use crate::inventory::{ApiKind, Gap};
use crate::yaml::Node;

#[derive(Debug, Default)]
pub struct Health {
    pub crds: Vec<Node>,
    /// With their status.
    pub controllers: Vec<Node>,
    pub objects: Vec<Object>,
    pub gaps: Vec<Gap>,
}

/// A Flux object, in a cluster or in a backup.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Object {
    pub kind: String,
    pub metadata: Metadata,
    pub spec: Spec,
    status: Status,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    namespace: String,
    name: String,
    pub uid: String,
    generation: i64,
    annotations: BTreeMap<String, String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub suspend: bool,
    pub r#type: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: Option<i64>,
    last_handled_reconcile_at: Option<String>,
    conditions: Vec<Condition>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Condition {
    r#type: String,
    pub status: String,
    pub reason: String,
}

impl Object {
    /// `KIND/NAMESPACE/NAME`.
    pub fn id(&self) -> String {
        format!("{}/{}/{}", self.kind, self.metadata.namespace, self.metadata.name)
    }

    pub fn readiness(&self) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| condition.r#type == "Ready")
    }

    /// Whether its status is of an earlier spec.
    pub fn is_behind(&self) -> bool {
        self.status.observed_generation.is_some_and(|observed| observed < self.metadata.generation)
    }

    pub fn has_open_request(&self) -> bool {
        let request: Option<&String> = self.metadata.annotations.get("reconcile.fluxcd.io/requestedAt");
        request.is_some() && request != self.status.last_handled_reconcile_at.as_ref()
    }
}

/// The objects in the output of `kubectl get -o yaml` or `-o json`.
pub fn parse_backup(file: &str, text: &str) -> Result<Vec<Object>> {
    #[derive(Deserialize)]
    struct List {
        items: Vec<Object>,
    }
    // The parser's own message can quote the file, which holds Helm values.
    let list: List = serde_yaml::from_str(text).map_err(|error| {
        let line: usize = error.location().map_or(1, |at| at.line());
        anyhow!("{file}:{line}: not a list of Flux objects as `kubectl get -o yaml` writes it")
    })?;
    Ok(list.items)
}

pub fn read(kubeconfig: &Kubeconfig, context: &str, timeout: Duration) -> Result<Health> {
    let health = block_on(async {
        let source = Source::Server(Server::new(kubeconfig.connect(context, timeout).await?, progress_bar("Reading")));
        let crds = crds(&source).await.map_err(|fault| anyhow!("its CRDs: {}", fault.gap("", &crd_kind()).why))?.flux;
        let everywhere = Reach { everywhere: true, ..Reach::default() };
        let kinds: Vec<ApiKind> = crds.iter().map(ApiKind::of_crd).filter(|kind| !kind.served.is_empty()).collect();
        let mut health = Health { crds, ..Health::default() };
        let lists = kinds.iter().map(|kind| {
            let query = Query { kind, version: kind.preferred(), shape: Shape::Whole };
            source.list(query, &everywhere, |item: &Item<'_>| {
                let object: Object = serde_json::from_str(item.json).map_err(|error| Fault::of_json(&error))?;
                Ok(Some(Object { kind: item.key.kind.to_string(), ..object }))
            })
        });
        for (kind, listed) in kinds.iter().zip(in_parallel(lists).await) {
            health.gaps.extend(listed.gap(&kind.resource(), kind));
            health.objects.extend(listed.items);
        }
        let kind: ApiKind = built_in("apps", "Deployment", true);
        let query = Query { kind: &kind, version: "v1", shape: Shape::Whole };
        let listed =
            source.list(query, &everywhere, |item: &Item<'_>| Ok(Some(item.parse()?).filter(is_controller))).await;
        health.gaps.extend(listed.gap(&kind.resource(), &kind));
        Ok(Health { controllers: listed.items, ..health })
    });
    health.with_context(|| format!("cannot read cluster {context}"))
}
