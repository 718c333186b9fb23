//! Where objects come from: an API server, or files that kubectl wrote.

use std::collections::BTreeSet;

use compact_str::CompactString;
use futures::{StreamExt, stream};

use super::dump::Dump;
use super::fault::Fault;
use super::query::{Keep, Query};
use super::server::Server;
use crate::inventory::{ApiKind, Gap};
use crate::yaml::Node;

/// Requests in flight to one server.
const PARALLEL_REQUESTS: usize = 6;
const NAMESPACES_NAMED: usize = 3;

pub enum Source {
    Server(Server),
    Dump(Dump),
}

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
