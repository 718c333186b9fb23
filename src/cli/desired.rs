//! The flags for rendering a checkout, and the rendering itself.

use anyhow::Result;

use crate::inventory::{Desired, Inventory};

#[derive(clap::Args, Debug, Default)]
pub struct DesiredArgs {}

impl DesiredArgs {
    pub fn render(&self, _inventory: &Inventory<'_>) -> Result<Desired> {
        Ok(Desired::default())
    }
}
