//! `fluxaudit fix`.

use anyhow::Result;

use super::inputs::InputArgs;
use super::{Exit, catalog, fix_cluster};

#[derive(clap::Args, Debug)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// Also make the changes that may alter what gets deployed
    #[arg(long = "unsafe")]
    allow_unsafe: bool,
    #[command(flatten)]
    migration: fix_cluster::Args,
}

pub fn run(args: &Args) -> Result<Exit> {
    if fix_cluster::is_asked(&args.migration, &args.input.cluster) {
        return fix_cluster::run(&args.migration, &args.input.cluster, args.allow_unsafe, &catalog::load()?);
    }
    Ok(Exit::CouldNotRun)
}
