//! From a checkout to what `kustomize build` prints for a Flux Kustomization.

mod artifact;

mod files;
mod generate;
mod kustomize;
mod stage;

use anyhow::{Context, Result};

pub use artifact::Artifact;

pub use files::{commit_of, files_of_commit, files_on_disk, has_commit};
pub use generate::Dialect;
pub use kustomize::Kustomize;

use crate::yaml::Node;

pub struct Renderer {
    pub kustomize: Kustomize,
    pub allow_remote_bases: bool,
}

impl Renderer {
    /// Each build gets a scratch directory with the files that it refers to and no others.
    pub fn build(&self, artifact: &Artifact, kustomization: &Node, dialect: Dialect) -> Result<String> {
        let top = generate::top_file(artifact, kustomization.at("spec"), dialect)?;
        let scratch =
            tempfile::Builder::new().prefix("fluxaudit-").tempdir().context("cannot make a scratch directory")?;
        let directory = stage::stage(artifact, top, scratch.path(), self.allow_remote_bases)?;
        self.kustomize.build(scratch.path(), &directory)
    }
}
