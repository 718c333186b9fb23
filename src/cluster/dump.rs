//! The output of `kubectl get`, standing in for a server that cannot be reached.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use compact_str::CompactString;

use super::fault::Fault;
use super::query::{Item, Keep, Query, Shape, built_in, crd_kind};
use crate::inventory::{ApiKind, Gap, ObjectKey, Packed, is_flux_family, split_api_version};
use crate::yaml::{self, Node};

#[derive(Default)]
pub struct Dump {
    pub(super) kubernetes: Option<String>,
    /// Each object at every `apiVersion` in which it was dumped.
    objects: BTreeMap<ObjectKey, BTreeMap<CompactString, Packed>>,
    /// By group and kind.
    kinds: BTreeMap<(CompactString, CompactString), ApiKind>,
    pub(super) gaps: Vec<Gap>,
}

impl Dump {
    /// Adds a file of objects and lists in JSON or YAML, or the output of `kubectl version -o json`.
    pub fn add(&mut self, name: &str, text: &str) -> Result<()> {
        let (mut objects, mut with_managers): (usize, usize) = (0, 0);
        for root in roots(name, text)? {
            if let Some(version) = root.str_at("serverVersion.gitVersion") {
                self.kubernetes = Some(version.to_owned());
                continue;
            }
            for object in root.get("items").map_or(std::slice::from_ref(&root), Node::items) {
                let key = ObjectKey::of(object);
                ensure!(
                    !key.kind.is_empty() && !key.name.is_empty(),
                    "{name}: neither a snapshot nor the output of `kubectl get`"
                );
                let is_live = object.str_at("metadata.uid").is_some();
                ensure!(is_live, "{name}: {key} has no uid, so it is not from a cluster; give manifests as a PATH");
                objects += usize::from(key.kind != crd_kind().kind);
                with_managers += usize::from(!object.at("metadata.managedFields").is_null());
                self.insert(key, object);
            }
        }
        if objects > 0 && with_managers == 0 {
            let why = "no object in it has managedFields; dump again with --show-managed-fields";
            self.gaps.push(Gap::new(format!("drift and written versions in {name}"), why));
        }
        Ok(())
    }

    fn insert(&mut self, key: ObjectKey, object: &Node) {
        let api_version = object.str_at("apiVersion").unwrap_or_default();
        if key.kind == crd_kind().kind {
            let defined = ApiKind::of_crd(object);
            self.kinds.insert((defined.group.clone(), defined.kind.clone()), defined);
        }
        self.kinds.entry((key.group.clone(), key.kind.clone())).or_insert_with(|| ApiKind {
            served: vec![split_api_version(api_version).1.into()],
            ..built_in(&key.group, &key.kind, !key.namespace.is_empty())
        });
        self.objects.entry(key).or_default().insert(api_version.into(), Packed::new(object));
    }

    pub(super) fn groups(&self) -> Vec<CompactString> {
        let mut groups: Vec<CompactString> = self.kinds.keys().map(|(group, _)| group.clone()).collect();
        groups.dedup();
        groups
    }

    pub(super) fn kinds_in(&self, group: &str) -> Vec<ApiKind> {
        self.kinds.values().filter(|kind| kind.group == group).cloned().collect()
    }

    fn of_kind<'d>(
        &'d self,
        kind: &'d ApiKind,
    ) -> impl Iterator<Item = (&'d ObjectKey, &'d BTreeMap<CompactString, Packed>)> {
        let first = ObjectKey::new(&kind.group, &kind.kind, "", "");
        self.objects.range(first..).take_while(|(key, _)| key.is(&kind.group, &kind.kind))
    }

    /// Whether a kind has no objects or was left out cannot be told, so only a kind with some counts as dumped.
    pub(super) fn holds(&self, kind: &ApiKind) -> bool {
        self.of_kind(kind).next().is_some()
    }

    pub(super) fn holds_flux_objects(&self) -> bool {
        self.objects.keys().any(|key| is_flux_family(&key.group))
    }

    pub(super) fn get(&self, kind: &ApiKind, namespace: &str, name: &str) -> Result<Node, Fault> {
        let found = self.objects.get(&ObjectKey::new(&kind.group, &kind.kind, namespace, name));
        let absent = if self.holds(kind) { Fault::NotFound } else { Fault::NotDumped };
        found.and_then(|versions| versions.values().next()).map(Packed::unpack).ok_or(absent)
    }

    pub(super) fn list<T>(&self, query: Query<'_>, namespace: &str, keep: &impl Keep<T>) -> Result<Vec<T>, Fault> {
        let wanted = query.kind.api_version(query.version);
        let mut kept: Vec<T> = Vec::new();
        for (key, versions) in
            self.of_kind(query.kind).filter(|(key, _)| namespace.is_empty() || key.namespace == namespace)
        {
            let other = versions.first_key_value().filter(|_| query.shape != Shape::OldVersion);
            let (api_version, object) = versions.get_key_value(wanted.as_str()).or(other).ok_or(Fault::NotDumped)?;
            if query.shape != Shape::HelmStorage || is_current_helm_revision(key, object) {
                kept.extend(keep(&Item::new(query.kind, api_version, &object.json())?)?);
            }
        }
        Ok(kept)
    }
}

fn is_current_helm_revision(key: &ObjectKey, secret: &Packed) -> bool {
    key.name.starts_with("sh.helm.release.v1.")
        && !matches!(secret.unpack().str_at("metadata.labels.status"), Some("superseded" | "uninstalled"))
}

/// Errors give a line and no text, since a dump may hold Secrets.
fn roots(name: &str, text: &str) -> Result<Vec<Node>> {
    let mut roots: Vec<Node> = Vec::new();
    if text.trim_start().starts_with('{') {
        for root in serde_json::Deserializer::from_str(text).into_iter::<Node>() {
            roots.push(root.or_else(|error| bail!("{name}:{}: not valid JSON", error.line()))?);
        }
    } else {
        for document in yaml::parse(text) {
            roots.push(
                document
                    .root
                    .or_else(|error| bail!("{name}:{}: not valid YAML", yaml::Position::of(text, error.offset).line))?,
            );
        }
    }
    roots.retain(|root| !root.is_null());
    ensure!(!roots.is_empty(), "{name} is empty");
    Ok(roots)
}
