//! `fluxaudit notes`.

use anyhow::Result;

use super::Exit;

#[derive(clap::Args, Debug)]
pub struct Args {}

pub fn run(_args: &Args) -> Result<Exit> {
    Ok(Exit::CouldNotRun)
}
