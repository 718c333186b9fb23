//! From a source and a Flux Kustomization's fields to what `kustomize build` prints.

mod bisect;
mod cache;
mod generate;
mod program;
mod references;
mod stage;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

pub use cache::Cache;
pub use generate::{Dialect, Recipe};
pub use program::Kustomize;

use super::output::{Documents, Output};
use super::source::Artifact;
use stage::Staged;

/// Why a build gave nothing.
#[derive(Clone, Debug)]
pub struct Fault {
    pub cause: String,
    /// True if Flux fails too. False if the cause is local: a program, a limit or an incomplete checkout.
    pub is_broken: bool,
    /// The file at fault, by its path in the source.
    pub file: Option<String>,
    pub entry: Option<Entry>,
}

/// A part of a kustomization file.
#[derive(Clone, Debug)]
pub enum Entry {
    /// A position in one of its lists.
    Item(&'static str, usize),
    /// A string that it holds.
    Text(String),
}

impl Fault {
    pub fn broken(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), is_broken: true, file: None, entry: None }
    }

    pub fn unavailable(cause: impl Into<String>) -> Self {
        Self { is_broken: false, ..Self::broken(cause) }
    }
}

pub type Outcome = Result<Arc<Output>, Fault>;

pub struct Build {
    pub output: Outcome,
    /// The files that it read, by their paths in the source.
    pub reads: Vec<String>,
    /// Those of them that are listed as resources.
    pub resources: HashSet<String>,
    /// Remote resources that it was built without.
    pub left_out: Vec<String>,
    /// The directory that was built, and its kustomization file, which Flux may have generated.
    pub directory: String,
    pub top_file: String,
}

/// Runs each distinct build once.
pub struct Runner {
    pub kustomize: Kustomize,
    pub documents: Documents,
    cache: Cache,
    allow_remote_bases: bool,
    done: Mutex<HashMap<[u8; 32], Outcome>>,
}

impl Runner {
    pub fn new(kustomize: Kustomize, cache: Option<PathBuf>, allow_remote_bases: bool) -> Self {
        // Without a version, nothing would tell one program's results from another's.
        let cache = Cache::new(cache.filter(|_| kustomize.version.is_some()));
        Self { kustomize, documents: Documents::default(), cache, allow_remote_bases, done: Mutex::default() }
    }

    /// `may_store` is false if the recipe holds a secret.
    pub fn build(&self, artifact: &Artifact, recipe: &Recipe, may_store: bool) -> Build {
        let mut staged = Staged::default();
        let output = generate::top_file(artifact, recipe)
            .and_then(|top| staged.fill(artifact, top, self.allow_remote_bases))
            .and_then(|()| self.output_of(&staged, may_store && !staged.fetches));
        let Staged { directory, top_file, files, left_out, resources, .. } = staged;
        Build { output, reads: files.into_keys().collect(), resources, left_out, directory, top_file }
    }

    fn output_of(&self, staged: &Staged, may_store: bool) -> Outcome {
        let digest: [u8; 32] = staged.digest(&self.kustomize.name);
        let done = || self.done.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = done().get(&digest) {
            return known.clone();
        }
        let run = || {
            let printed: String = self.kustomize.build(staged).map_err(|fault| self.explain(staged, fault))?;
            if may_store {
                self.cache.store(&digest, printed.as_bytes());
            }
            Ok(printed)
        };
        let printed: Result<String, Fault> =
            self.cache.load(&digest).and_then(|bytes| String::from_utf8(bytes).ok()).map_or_else(run, Ok);
        let output =
            printed.and_then(|text| self.documents.read(&text, !staged.keeps_origin).map_err(Fault::unavailable));
        let output = output.map(Arc::new);
        done().insert(digest, output.clone());
        output
    }

    /// If Flux has files that this checkout lacks, it may build what fails here.
    fn explain(&self, staged: &Staged, fault: Fault) -> Fault {
        if !fault.is_broken {
            fault
        } else if let Some(remote) = staged.left_out.first() {
            stage::not_fetched(remote)
        } else if staged.fetches {
            Fault::unavailable(format!("it has a remote base, and {}", fault.cause))
        } else if let Some(path) = staged.encrypted_input() {
            Fault::unavailable(format!("it does not build while {path} is encrypted"))
        } else {
            bisect::locate(&self.kustomize, staged, fault)
        }
    }

    pub fn trim_cache(&self) {
        self.cache.trim();
    }
}
