//! Where objects come from: an API server, or files that kubectl wrote.

use std::collections::BTreeSet;

use compact_str::CompactString;
use futures::{StreamExt, stream};
use serde::Deserialize;

use super::dump::Dump;
use super::fault::Fault;
use super::server::Server;
use crate::inventory::{ApiKind, Gap, ObjectKey};
use crate::yaml::{Entry, Node, Value};

/// Requests in flight to one server.
const PARALLEL_REQUESTS: usize = 6;
const NAMESPACES_NAMED: usize = 3;

pub enum Source {
    Server(Server),
    Dump(Dump),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Whole,
    Metadata,
    /// The Secrets of Helm revisions that are not superseded.
    HelmStorage,
    /// Whole, and only if it can be had through exactly that version.
    OldVersion,
}

#[derive(Clone, Copy)]
pub struct Query<'q> {
    pub kind: &'q ApiKind,
    pub version: &'q str,
    pub shape: Shape,
}

/// A listed object, of which only the identity has been parsed.
pub struct Item<'i> {
    pub key: ObjectKey,
    /// Its controller's group, kind and name, with the item's namespace.
    pub controller: Option<ObjectKey>,
    pub json: &'i str,
    api_version: &'i str,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Header {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: CompactString,
    namespace: CompactString,
    owner_references: Option<Vec<OwnerReference>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OwnerReference {
    api_version: CompactString,
    kind: CompactString,
    name: CompactString,
    controller: Option<bool>,
}

impl<'i> Item<'i> {
    pub fn new(kind: &ApiKind, api_version: &'i str, json: &'i str) -> Result<Self, Fault> {
        let Header { metadata } = serde_json::from_str(json).map_err(|error| Fault::of_json(&error))?;
        let controller = metadata.owner_references.iter().flatten().find(|owner| owner.controller == Some(true));
        let controller = controller.map(|owner| {
            let (group, _) = crate::inventory::split_api_version(&owner.api_version);
            ObjectKey::new(group, &owner.kind, &metadata.namespace, &owner.name)
        });
        let key = ObjectKey::new(&kind.group, &kind.kind, &metadata.namespace, &metadata.name);
        Ok(Self { key, controller, json, api_version })
    }

    /// With the `apiVersion` and `kind` that list items often lack.
    pub fn parse(&self) -> Result<Node, Fault> {
        let mut object: Node = serde_json::from_str(self.json).map_err(|error| Fault::of_json(&error))?;
        if let Value::Mapping(entries) = &mut object.value {
            entries.retain(|entry| entry.key != "apiVersion" && entry.key != "kind");
            let identity = [("apiVersion", self.api_version), ("kind", &self.key.kind)];
            entries.splice(..0, identity.map(|(key, text)| Entry::new(key, Node::string(text))));
        }
        Ok(object)
    }
}

/// Turns an item into what is kept of it, if anything, so that no list is ever held whole.
pub trait Keep<T>: Fn(&Item<'_>) -> Result<Option<T>, Fault> + Sync {}
impl<T, F: Fn(&Item<'_>) -> Result<Option<T>, Fault> + Sync> Keep<T> for F {}

/// The namespaces that a list must cover.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    /// All of them are wanted, and `namespaces` are those to try if that is forbidden.
    pub everywhere: bool,
    pub namespaces: BTreeSet<CompactString>,
}

pub struct Listed<T> {
    pub items: Vec<T>,
    /// None if every namespace that was wanted has been read; else the first fault, and the namespaces read.
    failure: Option<(Fault, BTreeSet<CompactString>)>,
}

impl<T> Listed<T> {
    pub fn covers(&self, namespace: &str) -> bool {
        self.failure.as_ref().is_none_or(|(_, read)| read.contains(namespace))
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.failure.as_ref().map(|(fault, _)| fault)
    }

    pub fn gap(&self, what: &str, kind: &ApiKind) -> Option<Gap> {
        let (fault, read) = self.failure.as_ref()?;
        let outside = match read.len() {
            0 => String::new(),
            1..=NAMESPACES_NAMED => {
                format!(" outside {}", read.iter().map(CompactString::as_str).collect::<Vec<&str>>().join(", "))
            }
            count => format!(" outside {count} namespaces"),
        };
        Some(fault.gap(format!("{what}{outside}"), kind))
    }
}

impl Source {
    pub async fn kubernetes_version(&self) -> Result<Option<String>, Fault> {
        match self {
            Self::Server(server) => server.kubernetes_version().await,
            Self::Dump(dump) => Ok(dump.kubernetes.clone()),
        }
    }

    pub async fn groups(&self) -> Result<Vec<CompactString>, Fault> {
        match self {
            Self::Server(server) => server.groups().await,
            Self::Dump(dump) => Ok(dump.groups()),
        }
    }

    /// None if the source has no such group.
    pub async fn kinds_in(&self, group: &str) -> Result<Vec<ApiKind>, Fault> {
        match self {
            Self::Server(server) => server.kinds_in(group).await,
            Self::Dump(dump) => Ok(dump.kinds_in(group)),
        }
    }

    /// The one namespace that narrow credentials most likely cover.
    pub fn default_namespace(&self) -> Option<&str> {
        match self {
            Self::Server(server) => Some(server.transport.default_namespace()),
            Self::Dump(_) => None,
        }
    }

    pub async fn get(&self, kind: &ApiKind, namespace: &str, name: &str) -> Result<Node, Fault> {
        match self {
            Self::Server(server) => server.get(kind, kind.preferred(), namespace, name).await,
            Self::Dump(dump) => dump.get(kind, namespace, name),
        }
    }

    /// One paged list, or one for each namespace if that is all the credentials allow.
    pub async fn list<T: Send>(&self, query: Query<'_>, reach: &Reach, keep: impl Keep<T>) -> Listed<T> {
        let (mut items, mut read): (Vec<T>, BTreeSet<CompactString>) = (Vec::new(), BTreeSet::new());
        let mut fault: Option<Fault> = None;
        if !query.kind.namespaced || reach.everywhere || reach.namespaces.len() > 1 {
            match self.list_in(query, "", &keep).await {
                Ok(items) => return Listed { items, failure: None },
                Err(Fault::Forbidden) if query.kind.namespaced => fault = reach.everywhere.then_some(Fault::Forbidden),
                Err(other) => return Listed { items, failure: Some((other, read)) },
            }
        }
        let lists = in_parallel(reach.namespaces.iter().map(|namespace| self.list_in(query, namespace, &keep))).await;
        for (namespace, list) in reach.namespaces.iter().zip(lists) {
            match list {
                Ok(more) => {
                    items.extend(more);
                    read.insert(namespace.clone());
                }
                Err(other) => fault = fault.or(Some(other)),
            }
        }
        Listed { items, failure: fault.map(|fault| (fault, read)) }
    }

    async fn list_in<T: Send>(&self, query: Query<'_>, namespace: &str, keep: &impl Keep<T>) -> Result<Vec<T>, Fault> {
        match self {
            Self::Server(server) => server.list(query, namespace, keep).await,
            Self::Dump(dump) => dump.list(query, namespace, keep),
        }
    }
}

/// The results, in the order of the tasks.
pub async fn in_parallel<T>(tasks: impl IntoIterator<Item = impl Future<Output = T>>) -> Vec<T> {
    // Unordered, so that one long list does not hold up those behind it.
    let numbered = tasks.into_iter().enumerate().map(|(index, task)| async move { (index, task.await) });
    let mut results: Vec<(usize, T)> = stream::iter(numbered).buffer_unordered(PARALLEL_REQUESTS).collect().await;
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// A built-in kind that every cluster serves at `v1`.
pub fn built_in(group: &str, kind: &str, namespaced: bool) -> ApiKind {
    let plural = format!("{}s", kind.to_lowercase()).into();
    ApiKind {
        group: group.into(),
        kind: kind.into(),
        plural,
        namespaced,
        served: vec!["v1".into()],
        ..ApiKind::default()
    }
}

pub fn crd_kind() -> ApiKind {
    built_in("apiextensions.k8s.io", "CustomResourceDefinition", false)
}
