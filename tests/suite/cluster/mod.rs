//! Clusters and snapshots.
