//! The ConfigMaps and Secrets from which Kustomizations take variables.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::ClusterReader;
use super::owners::is_kustomization;
use crate::cluster::fault::Fault;
use crate::cluster::query::built_in;
use crate::cluster::source::in_parallel;
use crate::inventory::{Concealer, ObjectKey, Sensitive, VariableSource, Variables};
use crate::yaml::Node;

impl ClusterReader<'_> {
    /// Asks for each source by name, so that no other Secret's data is read.
    pub(super) async fn read_variables(&mut self) {
        let mut sources: BTreeMap<ObjectKey, Variables> = BTreeMap::new();
        let mut named: BTreeSet<ObjectKey> = BTreeSet::new();
        for object in self.cluster.flux_objects.iter().filter(|object| is_kustomization(&ObjectKey::of(object))) {
            for key in VariableSource::keys_for(object) {
                if is_kustomization(&key) {
                    sources.insert(key, variables_in(object.at("spec.postBuild.substitute"), false));
                } else if matches!(key.kind.as_str(), "ConfigMap" | "Secret") {
                    named.insert(key);
                }
            }
        }
        let source = self.source;
        let reads = named
            .iter()
            .map(|key| async move { source.get(&built_in("", &key.kind, true), &key.namespace, &key.name).await });
        for (key, result) in named.iter().zip(in_parallel(reads).await) {
            let variables = match result {
                Ok(object) => variables_in(object.at("data"), key.kind == "Secret"),
                Err(Fault::NotFound) => Variables::Missing,
                Err(fault) => {
                    let what = format!("postBuild variables in {}s", key.kind);
                    self.cluster.gaps.push(fault.gap(what, &built_in("", &key.kind, true)));
                    Variables::Unread
                }
            };
            sources.insert(key.clone(), variables);
        }

        let values = sources.iter().flat_map(|(key, variables)| {
            let read = if let Variables::Read(read) = variables { Some(read) } else { None };
            read.into_iter().flat_map(BTreeMap::values).filter_map(move |it| Some((it.reveal()?, key.kind == "Secret")))
        });
        self.concealers.common = Concealer::default().with_values("variable", values);
        for index in 0..self.cluster.owners.len() {
            if !is_kustomization(&self.cluster.owners[index].key) {
                continue;
            }
            self.adopt_inventory(index);
            let owner = &self.cluster.owners[index];
            let keys = VariableSource::keys_for(self.cluster.definition(owner));
            if keys.iter().any(|key| matches!(sources.get(key), Some(Variables::Unread))) {
                self.concealers.special.extend(owner.objects.iter().map(|key| (key.clone(), Concealer::everything())));
            }
        }
        self.cluster.variable_sources =
            sources.into_iter().map(|(key, variables)| VariableSource { key, variables }).collect();
    }
}

fn variables_in(data: &Node, encoded: bool) -> Variables {
    let variables = data.entries().iter().map(|entry| {
        let text = entry.value.as_str().unwrap_or_default();
        let decoded = STANDARD.decode(text).ok().filter(|_| encoded);
        let value = decoded.map_or_else(|| text.to_owned(), |bytes| String::from_utf8_lossy(&bytes).into_owned());
        (entry.key.to_string(), Sensitive::new(value))
    });
    Variables::Read(variables.collect())
}
