//! The flags that name clusters and snapshots.

use anyhow::Result;

use crate::inventory::Cluster;

#[derive(clap::Args, Debug, Default)]
pub struct ClusterArgs {}

impl ClusterArgs {
    pub fn is_given(&self) -> bool {
        false
    }

    pub fn read(&self) -> Result<Vec<Cluster>> {
        Ok(Vec::new())
    }
}
