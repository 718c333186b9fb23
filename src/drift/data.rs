//! What goes with an object that is deleted.

use crate::inventory::ObjectKey;

/// What is lost beside the object itself, as the end of a sentence that starts "which deletes".
pub fn data_lost_with(group: &str, kind: &str) -> Option<&'static str> {
    Some(match (group, kind) {
        ("", "PersistentVolumeClaim") => "the data on its volume, unless that volume's reclaim policy is Retain",
        ("", "PersistentVolume") => "the data on it, unless its reclaim policy is Retain",
        ("", "Namespace") => "everything in that namespace, volume claims included",
        ("apiextensions.k8s.io", "CustomResourceDefinition") => "every object of that kind in the cluster",
        ("snapshot.storage.k8s.io", "VolumeSnapshot" | "VolumeSnapshotContent") => {
            "the snapshot's data, unless its deletion policy is Retain"
        }
        _ => return None,
    })
}

/// What it costs to get past a field that cannot be changed.
pub fn recreation_warning(key: &ObjectKey) -> String {
    let lost: &str = match (data_lost_with(&key.group, &key.kind), key.kind.as_str()) {
        (Some(lost), _) => return format!("Do not delete the object or turn `force` on: that deletes {lost}"),
        (_, "StatefulSet") => "stops its pods and, under `whenDeleted: Delete`, deletes their volumes",
        (_, "Deployment" | "DaemonSet") => "stops all its pods at once",
        (_, "Job") => "runs it again",
        (_, "Service") => "gives it new addresses",
        _ => "loses all in it that Git lacks",
    };
    format!("Otherwise only deleting the object, for Flux to create it again, gets past this; that {lost}")
}
