//! Discovery, single objects and paged lists from an API server.

use compact_str::CompactString;
use indicatif::ProgressBar;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIGroupList, APIResourceList};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rayon::prelude::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use tokio::sync::OnceCell;

use super::fault::{Fault, ListMetadata};
use super::query::{Item, Keep, Query, Shape};
use super::transport::{JSON, Transport};
use crate::inventory::ApiKind;
use crate::yaml::Node;

const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const HELM_STORAGE: &str = "owner=helm,status notin (superseded,uninstalled)";
const PAGE: usize = 500;
/// For objects of up to a megabyte each.
const SMALL_PAGE: usize = 50;
/// After the first page, the objects' size decides how many to ask for.
const PAGE_BYTES: usize = 8 << 20;
const MOST_PAGES: usize = 10_000;
const MOST_EXPIRIES: usize = 3;

pub struct Server {
    pub transport: Transport,
    pub progress: ProgressBar,
    groups: OnceCell<Result<Vec<APIGroup>, Fault>>,
}

#[derive(Deserialize)]
struct Page<'p> {
    /// Required, so that some other JSON is not taken for an empty list.
    metadata: ListMetadata,
    #[serde(borrow, deserialize_with = "Option::deserialize")]
    items: Option<Vec<&'p RawValue>>,
}

impl Server {
    pub fn new(transport: Transport, progress: ProgressBar) -> Self {
        Self { transport, progress, groups: OnceCell::new() }
    }

    async fn fetch<T: DeserializeOwned>(&self, path: &str) -> Result<T, Fault> {
        serde_json::from_slice(&self.transport.get(path, JSON).await?).map_err(|error| Fault::of_json(&error))
    }

    pub async fn kubernetes_version(&self) -> Result<Option<String>, Fault> {
        match self.fetch::<Node>("/version").await {
            Ok(version) => Ok(version.str_at("gitVersion").map(str::to_owned)),
            Err(Fault::Forbidden) => Ok(None),
            Err(fault) => Err(fault),
        }
    }

    async fn group_list(&self) -> Result<&[APIGroup], Fault> {
        let list = self.groups.get_or_init(|| async { Ok(self.fetch::<APIGroupList>("/apis").await?.groups) });
        list.await.as_deref().map_err(Fault::clone)
    }

    pub async fn groups(&self) -> Result<Vec<CompactString>, Fault> {
        Ok(self.group_list().await?.iter().map(|group| group.name.as_str().into()).collect())
    }

    /// Asks about this group alone, so that a dead aggregated API elsewhere does not matter.
    pub async fn kinds_in(&self, group: &str) -> Result<Vec<ApiKind>, Fault> {
        let versions: Vec<&str> = if group.is_empty() {
            vec!["v1"]
        } else {
            let listed = self.group_list().await?.iter().filter(|known| known.name == group);
            listed.flat_map(|known| &known.versions).map(|version| version.version.as_str()).collect()
        };
        let mut kinds: Vec<ApiKind> = Vec::new();
        for version in versions {
            let resources = self.fetch::<APIResourceList>(&root(group, version)).await?.resources;
            for resource in resources.into_iter().filter(|resource| !resource.name.contains('/')) {
                match kinds.iter_mut().find(|known| known.kind == resource.kind) {
                    Some(known) => known.served.push(version.into()),
                    None => kinds.push(ApiKind {
                        group: group.into(),
                        kind: resource.kind.into(),
                        plural: resource.name.into(),
                        namespaced: resource.namespaced,
                        served: vec![version.into()],
                        ..ApiKind::default()
                    }),
                }
            }
        }
        Ok(kinds)
    }

    pub async fn get(&self, kind: &ApiKind, version: &str, namespace: &str, name: &str) -> Result<Node, Fault> {
        self.fetch(&object_path(kind, version, namespace, name)).await
    }

    /// An empty `namespace` means all.
    pub async fn list<T: Send>(&self, query: Query<'_>, namespace: &str, keep: &impl Keep<T>) -> Result<Vec<T>, Fault> {
        self.progress.inc_length(1);
        self.progress.set_message(query.kind.resource());
        let items = self.pages(query, namespace, keep).await;
        self.progress.inc(1);
        items
    }

    async fn pages<T: Send>(&self, query: Query<'_>, namespace: &str, keep: &impl Keep<T>) -> Result<Vec<T>, Fault> {
        let Query { kind, version, shape } = query;
        let collection = collection_path(kind, version, namespace);
        let (selector, accept): (String, &str) = match shape {
            Shape::Metadata => (String::new(), METADATA_ONLY),
            Shape::HelmStorage => (format!("&labelSelector={}", escape(HELM_STORAGE)), JSON),
            _ => (String::new(), JSON),
        };
        let may_be_large: bool = matches!(shape, Shape::HelmStorage)
            || (accept == JSON && matches!(&*kind.kind, "CustomResourceDefinition" | "ConfigMap"));
        let mut limit: usize = if may_be_large { SMALL_PAGE } else { PAGE };
        let api_version = kind.api_version(version);
        let (mut kept, mut token, mut expiries): (Vec<T>, Option<String>, usize) = (Vec::new(), None, 0);
        for _ in 0..MOST_PAGES {
            let resume = token.as_deref().map(|token| format!("&continue={}", escape(token))).unwrap_or_default();
            let body = match self.transport.get(&format!("{collection}?limit={limit}{selector}{resume}"), accept).await
            {
                Err(Fault::Expired(fresh)) if expiries < MOST_EXPIRIES => {
                    // A fresh token goes on from the same name, at a newer revision.
                    if fresh.is_none() {
                        kept.clear();
                    }
                    (token, expiries) = (fresh, expiries + 1);
                    continue;
                }
                result => result?,
            };
            let page: Page<'_> = serde_json::from_slice(&body).map_err(|error| Fault::of_json(&error))?;
            let items: Vec<&RawValue> = page.items.unwrap_or_default();
            limit = (items.len() * PAGE_BYTES / body.len()).clamp(SMALL_PAGE, PAGE);
            let items = items.into_par_iter().map(|json| keep(&Item::new(kind, &api_version, json.get())?));
            kept.extend(items.collect::<Result<Vec<Option<T>>, Fault>>()?.into_iter().flatten());
            match page.metadata.next.filter(|next| !next.is_empty()) {
                None => return Ok(kept),
                next if next == token => break,
                next => token = next,
            }
        }
        Err(Fault::Malformed("its pages never end".to_owned()))
    }
}

fn root(group: &str, version: &str) -> String {
    if group.is_empty() {
        format!("/api/{}", escape(version))
    } else {
        format!("/apis/{}/{}", escape(group), escape(version))
    }
}

pub fn collection_path(kind: &ApiKind, version: &str, namespace: &str) -> String {
    let within = kind.namespaced && !namespace.is_empty();
    let scope = if within { format!("/namespaces/{}", escape(namespace)) } else { String::new() };
    format!("{}{scope}/{}", root(&kind.group, version), escape(&kind.plural))
}

pub fn object_path(kind: &ApiKind, version: &str, namespace: &str, name: &str) -> String {
    format!("{}/{}", collection_path(kind, version, namespace), escape(name))
}

/// Names come from objects that tenants write, so none may change the shape of a URL.
fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED).to_string()
}
