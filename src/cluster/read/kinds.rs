//! What the server says of the kinds that Flux applies.

use std::collections::BTreeSet;

use compact_str::CompactString;

use super::ClusterReader;
use crate::cluster::query::crd_kind;
use crate::cluster::source::in_parallel;
use crate::inventory::{ApiKind, ObjectKey};

impl ClusterReader<'_> {
    /// Learns the kinds of these objects' groups, asking about each group once.
    pub(super) async fn discover(&mut self, keys: impl Iterator<Item = ObjectKey>) {
        let new: BTreeSet<CompactString> =
            keys.map(|key| key.group).filter(|group| !self.groups.contains_key(group)).collect();
        let answers = in_parallel(new.iter().map(|group| self.source.kinds_in(group))).await;
        for (group, answer) in new.into_iter().zip(answers) {
            self.groups.insert(group, answer.as_ref().err().cloned());
            self.cluster.kinds.extend(answer.unwrap_or_default());
        }
    }

    /// Discovery does not tell which versions are deprecated, or still defined though not served.
    pub(super) async fn read_defined_versions(&mut self, resources: BTreeSet<String>) {
        let is_custom =
            |resource: &String| self.crd_names.as_ref().is_some_and(|names| names.contains(resource.as_str()));
        let (resources, kind): (Vec<String>, ApiKind) = (resources.into_iter().filter(is_custom).collect(), crd_kind());
        let crds = in_parallel(resources.iter().map(|resource| self.source.get(&kind, "", resource))).await;
        for (resource, crd) in resources.iter().zip(crds) {
            match (crd, self.cluster.kinds.iter_mut().find(|known| known.resource() == *resource)) {
                (Ok(crd), Some(known)) => {
                    let ApiKind { defined, deprecated, .. } = ApiKind::of_crd(&crd);
                    (known.defined, known.deprecated) = (defined, deprecated);
                }
                (Err(fault), _) => self.cluster.gaps.push(fault.gap(format!("the versions of {resource}"), &kind)),
                (Ok(_), None) => {}
            }
        }
    }
}
