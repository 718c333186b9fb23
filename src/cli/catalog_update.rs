//! `fluxaudit catalog update`.

use anyhow::Result;

use super::Exit;
use crate::catalog::Catalog;

#[derive(clap::Args, Debug)]
pub struct Args {}

pub fn run(_args: &Args) -> Result<Exit> {
    Ok(Exit::CouldNotRun)
}

pub fn apply_stored(_catalog: &mut Catalog) -> Result<()> {
    Ok(())
}
