//! Renders a HelmRelease with the helm program, as helm-controller would.

mod archive;
mod contents;
mod failure;
mod locate;
mod order;
mod post_render;
mod program;
mod pull;
mod render;
mod target_path;
mod values;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use sha2::{Digest, Sha256};

pub use contents::Chart;
pub use locate::chart_of;
pub use order::{Environment, Order};
pub use render::Renderer;
pub use values::{ChartValues, leaves};

use super::kustomize::Cache;
use crate::inventory::{Culprit, Failure, Skip, State};
use crate::yaml::Path;
use program::{Program, Request};
use pull::{Pulled, Remote};

/// Why helm was not run.
#[derive(Clone, Debug)]
pub enum ChartFault {
    /// Flux fails too, on this field of the HelmRelease.
    Field(String, Path),
    Skipped(Skip),
}

impl ChartFault {
    fn at_field(cause: String, field: &str) -> Self {
        Self::Field(cause, Path::default().keys(field))
    }

    pub fn into_state(self) -> State {
        match self {
            Self::Field(cause, path) => State::Failed(Failure { cause, culprit: Culprit::Field(path), doubt: None }),
            Self::Skipped(skip) => State::Skipped(skip),
        }
    }
}

/// What helm printed, or its error.
type Answer = Result<Arc<str>, Arc<str>>;

/// Runs each distinct rendering and pull once.
pub struct Helm {
    program: OnceLock<Result<Program, String>>,
    timeout: Duration,
    allows_remote: bool,
    cache: Cache,
    answers: Mutex<HashMap<[u8; 32], Answer>>,
    pulled: Mutex<HashMap<Remote, Pulled>>,
}

impl Helm {
    pub fn new(timeout: Duration, cache: Option<PathBuf>, allows_remote: bool) -> Self {
        let (answers, pulled) = Default::default();
        Self { program: OnceLock::new(), timeout, allows_remote, cache: Cache::new(cache), answers, pulled }
    }

    /// It is looked for only once there is a chart to render.
    fn program(&self) -> Result<&Program, String> {
        self.program.get_or_init(|| Program::find(self.timeout)).as_ref().map_err(String::clone)
    }

    /// Such as `helm 4.2.0`, if it was run.
    pub fn name(&self) -> Option<String> {
        Some(format!("helm {}", self.program.get()?.as_ref().ok()?.version))
    }

    pub fn trim_cache(&self) {
        self.cache.trim();
    }

    /// `may_store` is false if the request holds a secret. The outer error says why helm gave no answer.
    fn template(&self, chart: &Chart, request: &Request, may_store: bool) -> Result<Answer, String> {
        let program: &Program = self.program()?;
        let asked: String = serde_json::json!([program.version.to_string(), request]).to_string();
        let digest: [u8; 32] = Sha256::new().chain_update(chart.digest).chain_update(asked).finalize().into();
        let answers = || self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = answers().get(&digest) {
            return Ok(known.clone());
        }
        // The first byte tells an output from an error.
        let stored = self.cache.load(&digest).and_then(|bytes| String::from_utf8(bytes).ok());
        let marked: String = match stored {
            Some(marked) => marked,
            None => {
                let marked: String =
                    program.template(chart, request)?.map_or_else(|it| format!("-{it}"), |it| format!("+{it}"));
                if may_store {
                    self.cache.store(&digest, marked.as_bytes());
                }
                marked
            }
        };
        let answer: Answer = marked.strip_prefix('+').map(Into::into).ok_or_else(|| marked[1..].into());
        // A chart that draws random numbers must give the same when `fix` builds again.
        Ok(answers().entry(digest).or_insert(answer).clone())
    }
}
