//! The writes to a cluster. Storage migration rewrites Flux objects at their storage version, then trims
//! `status.storedVersions`. A release takes fields away from a stale manager.
//!
//! It keeps no state between runs. A kind's list is trimmed last, so a run that is killed can simply be repeated.

mod ownership;
mod patch;
mod release;
mod survey;
mod write;

use anyhow::{Context, Result};

use super::connect::Kubeconfig;
use super::fleet::{ReadOptions, block_on, progress_bar};
use super::server::Server;
use super::source::Source;
use crate::catalog::Catalog;
pub use release::{Holding, Release};
pub use survey::{KindMigration, Survey};
pub use write::{KindOutcome, Trim};

pub struct Target<'t> {
    pub kubeconfig: &'t Kubeconfig,
    pub context: &'t str,
    pub options: ReadOptions<'t>,
}

impl Target<'_> {
    async fn connect(&self, verb: &'static str) -> Result<Server> {
        let transport = self.kubeconfig.connect(self.context, self.options.timeout).await?;
        Ok(Server::new(transport, progress_bar(verb)))
    }

    /// Only reads. With `may_destroy`, no object is held back for the sake of a field that a write would lose.
    pub fn survey(&self, catalog: &Catalog, may_destroy: bool) -> Result<Survey> {
        let survey = block_on(async {
            let source = Source::Server(self.connect("Reading").await?);
            survey::survey(&source, self.options.namespace, catalog, may_destroy).await
        });
        survey.with_context(|| format!("cannot read cluster {}", self.context))
    }

    /// One outcome for each kind of the survey.
    pub fn migrate(&self, survey: &Survey) -> Result<Vec<KindOutcome>> {
        block_on(async {
            let server = self.connect("Migrating").await?;
            server.progress.set_length(survey.kinds.iter().map(|kind| kind.writable().count() as u64).sum());
            let mut outcomes: Vec<KindOutcome> = Vec::new();
            for kind in &survey.kinds {
                outcomes.push(write::migrate_kind(&server, kind).await);
            }
            Ok(outcomes)
        })
    }
}
