//! The flags that say what to look at, and reading it. Shared by `audit`, `fix`, `plan` and `notes`.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use semver::Version;

use super::cluster_args::ClusterArgs;
use super::desired::DesiredArgs;
use super::{catalog, flux_cli};
use crate::catalog::{Catalog, LooseVersion};
use crate::finding::shell_word;
use crate::inventory::{Cluster, Inventory, Repository, Stated};
use crate::repo::{self, ScanOptions};
use crate::rules::{self, Context, Output, Target};

#[derive(clap::Args, Debug, Default)]
pub struct InputArgs {
    /// Directories and files; - is standard input
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The installed Flux [default: the cluster's, else what Git says]
    #[arg(long, value_name = "VERSION")]
    pub current: Option<String>,
    /// The Flux to be ready for [default: the newest]
    #[arg(long, value_name = "VERSION")]
    pub target: Option<String>,
    /// The Flux CLI to check [default: `flux --version`]
    #[arg(long, value_name = "VERSION")]
    pub cli_version: Option<String>,
    /// The cluster's Kubernetes, when no cluster is read
    #[arg(long, value_name = "VERSION")]
    pub kubernetes_version: Option<String>,
    /// Parse every manifest, not only those on which a rule could fire
    #[arg(long, hide = true)]
    pub parse_all: bool,
    #[command(flatten)]
    pub cluster: ClusterArgs,
    #[command(flatten)]
    pub desired: DesiredArgs,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// Reads the working directory unless given a path or a cluster.
    Audit,
    /// Always reads files, and all that might reach them.
    Fix,
    /// Reads nothing unless told to.
    Describe,
}

/// All that was read.
pub struct Inputs {
    pub catalog: Catalog,
    pub repository: Repository,
    pub clusters: Vec<Cluster>,
    pub stated: Stated,
    /// The target that the user named.
    pub target: Option<Version>,
}

impl InputArgs {
    pub fn read(&self, purpose: Purpose) -> Result<Inputs> {
        let catalog = catalog::load()?;
        let target = self.target.as_deref().map(|text| catalog.resolve(text)).transpose().context("--target")?;
        let target = target.map(|release| release.version.clone());
        let stated = self.stated(&catalog, purpose)?;
        let reads_working_directory =
            purpose == Purpose::Fix || (purpose == Purpose::Audit && !self.cluster.is_given());
        let paths: &[PathBuf] =
            if self.paths.is_empty() && reads_working_directory { &[PathBuf::from(".")] } else { &self.paths };
        let options = ScanOptions {
            working_directory: None,
            is_excluded: &|_| false,
            widen: purpose == Purpose::Fix,
            parse_all: self.parse_all,
        };
        let repository = if paths.is_empty() { Repository::default() } else { repo::scan(paths, &options)? };
        Ok(Inputs::of(catalog, repository, self.cluster.read()?, stated, target))
    }

    fn stated(&self, catalog: &Catalog, purpose: Purpose) -> Result<Stated> {
        let flux = |text: &Option<String>, flag: &'static str| {
            text.as_deref().map(|text| catalog.normalise(text)).transpose().context(flag)
        };
        let kubernetes = self.kubernetes_version.as_deref().map(|text| {
            LooseVersion::parse(text)
                .with_context(|| format!("--kubernetes-version: `{text}` is not a version such as 1.33"))
        });
        let on_path =
            || (purpose != Purpose::Fix).then(flux_cli::version).flatten().map(|version| (version, "on PATH"));
        Ok(Stated {
            flux: flux(&self.current, "--current")?,
            kubernetes: kubernetes.transpose()?,
            cli: flux(&self.cli_version, "--cli-version")?.map(|version| (version, "given")).or_else(on_path),
        })
    }

    /// The paths as words of a command, each after a space.
    pub fn path_words(&self) -> String {
        self.paths.iter().map(|path| format!(" {}", shell_word(&path.to_string_lossy()))).collect()
    }

    /// The paths and the versions that the user stated, likewise.
    pub fn words(&self) -> String {
        let flags = [("--current", &self.current), ("--target", &self.target)];
        let flags =
            flags.into_iter().filter_map(|(flag, value)| Some(format!(" {flag} {}", shell_word(value.as_ref()?))));
        self.path_words() + &flags.collect::<String>()
    }
}

impl Inputs {
    pub fn of(
        catalog: Catalog,
        repository: Repository,
        clusters: Vec<Cluster>,
        stated: Stated,
        target: Option<Version>,
    ) -> Self {
        Self { catalog, repository, clusters, stated, target }
    }

    pub fn inventory(&self) -> Inventory<'_> {
        Inventory::new(&self.catalog, &self.repository, &self.clusters, self.stated.clone())
    }

    pub fn target(&self) -> Target<'_> {
        let release = self.target.as_ref().map_or(self.catalog.newest(), |version| self.catalog.at(version));
        Target { release, named: self.target.is_some() }
    }

    /// Runs the rules.
    pub fn check(&self, context: &Context<'_>) -> Output {
        rules::run(context)
    }
}
