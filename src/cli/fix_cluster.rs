//! `fluxaudit fix --cluster`.

use anyhow::Result;

use super::Exit;
use super::cluster_args::ClusterArgs;
use crate::catalog::Catalog;

#[derive(clap::Args, Debug)]
#[group(id = "migration")]
pub struct Args {}

/// Whether the flags ask for a storage migration rather than for changes to files.
pub fn is_asked(_args: &Args, _cluster: &ClusterArgs) -> bool {
    false
}

pub fn run(_args: &Args, _cluster: &ClusterArgs, _allow_unsafe: bool, _catalog: &Catalog) -> Result<Exit> {
    Ok(Exit::CouldNotRun)
}
