//! The annotation with which a live object ignores rules.

use crate::inventory::{Cluster, Live, ObjectRef, Packed};
use crate::yaml::Node;

pub const ANNOTATION: &str = "fluxaudit/ignore";

pub fn rule_ids(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|id| !id.is_empty())
}

/// Each annotated object of a cluster, with the annotation's value.
pub fn annotated(cluster: &Cluster) -> Vec<(ObjectRef, String)> {
    let read = |object: &Node| {
        let value = object.at("metadata.annotations").get(ANNOTATION).filter(|value| !value.is_unknown())?;
        Some((ObjectRef::of(object), value.as_str()?.to_owned()))
    };
    let members = cluster.objects.values().filter_map(|live| match live {
        Live::Present(packed) => Some(packed),
        Live::Missing | Live::Unread => None,
    });
    let packed = members.chain(cluster.children.iter().map(|child| &child.object));
    let packed = packed.filter(|packed| packed.json().contains(ANNOTATION)).map(Packed::unpack);
    let trees = [&cluster.flux_objects, &cluster.crds, &cluster.controllers, &cluster.autoscalers];
    let mut found: Vec<(ObjectRef, String)> =
        trees.into_iter().flatten().filter_map(read).chain(packed.filter_map(|object| read(&object))).collect();
    found.sort();
    found.dedup();
    found
}
