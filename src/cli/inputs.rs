//! The flags that say what to look at, and reading it. Shared by `audit`, `fix`, `plan` and `notes`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use semver::Version;

use super::build_args::BuildArgs;
use super::cluster_args::ClusterArgs;
use super::config_args::ConfigArgs;
use super::{catalog, flux_cli};
use crate::build::{self, Overlay, Settings, Stage};
use crate::catalog::{Catalog, LooseVersion};
use crate::cluster::{self, Kubeconfig};
use crate::config::Config;
use crate::finding::{Finding, shell_word};
use crate::inventory::{Cluster, DryRun, Inventory, Repository, Stated};
use crate::repo::{self, ScanOptions};
use crate::report::Report;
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
    /// The Kubernetes to be ready for [default: the installed one, or the target Flux's floor if that is higher]
    #[arg(long, value_name = "VERSION")]
    pub kubernetes_target: Option<String>,
    /// Ask the cluster about each apply, with dryRun=All; needs permission to create and patch
    #[arg(long, conflicts_with = "no_build", help_heading = "Cluster")]
    pub server_dry_run: bool,
    /// Parse every manifest, not only those on which a rule could fire
    #[arg(long, hide = true)]
    pub parse_all: bool,
    #[command(flatten)]
    pub config: ConfigArgs,
    #[command(flatten)]
    pub cluster: ClusterArgs,
    #[command(flatten)]
    pub build: BuildArgs,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// Reads the working directory unless given a path or a cluster.
    Audit,
    /// Always reads files, and all that might reach them.
    Fix,
    /// Always reads files.
    Build,
    /// Reads nothing unless told to.
    Describe,
}

/// All that was read.
pub struct Inputs {
    pub catalog: Catalog,
    pub config: Config,
    pub repository: Repository,
    pub clusters: Vec<Cluster>,
    pub stated: Stated,
    /// The target that the user named, in a flag or in the config.
    pub target: Option<Version>,
    pub stage: Stage,
    /// How to reach the clusters again, if they are to be asked about each apply.
    dry_run: Option<(Kubeconfig, Duration)>,
}

impl InputArgs {
    pub fn read(&self, purpose: Purpose) -> Result<Inputs> {
        let mut catalog = catalog::load()?;
        let config = self.config.load(&self.paths, &mut catalog)?;
        let target = self.target.as_deref().map(|text| catalog.resolve(text)).transpose().context("--target")?;
        let target = target.map(|release| release.version.clone()).or(config.target.clone());
        let mut stated = self.stated(&catalog, purpose)?;
        // A cluster knows its release better than a file does.
        stated.flux = stated.flux.or(config.current.clone().filter(|_| !self.cluster.is_given()));
        ensure!(
            self.cluster.is_live() || !self.server_dry_run,
            "--server-dry-run needs --cluster, --context or --all-contexts"
        );
        let access = &self.cluster.access;
        let dry_run =
            self.server_dry_run.then(|| anyhow::Ok((access.kubeconfig()?, access.options().timeout))).transpose()?;
        let reads_working_directory = self.server_dry_run
            || matches!(purpose, Purpose::Fix | Purpose::Build)
            || (purpose == Purpose::Audit && !self.cluster.is_given());
        let paths: &[PathBuf] =
            if self.paths.is_empty() && reads_working_directory { &[PathBuf::from(".")] } else { &self.paths };
        let options = ScanOptions {
            working_directory: None,
            is_excluded: &|path| config.excludes(path),
            widen: purpose == Purpose::Fix,
            parse_all: self.parse_all,
        };
        let repository = if paths.is_empty() { Repository::default() } else { repo::scan(paths, &options)? };
        let settings = self.build.settings(&config, target.as_ref().map_or(catalog.newest(), |it| catalog.at(it)))?;
        Ok(Inputs {
            stage: Stage::new(Settings { traces_every_object: self.server_dry_run, ..settings }),
            dry_run,
            catalog,
            config,
            repository,
            clusters: self.cluster.read()?,
            stated,
            target,
        })
    }

    fn stated(&self, catalog: &Catalog, purpose: Purpose) -> Result<Stated> {
        let flux = |text: &Option<String>, flag: &'static str| {
            text.as_deref().map(|text| catalog.normalise(text)).transpose().context(flag)
        };
        let kubernetes = |text: &Option<String>, flag: &str| {
            let parse = |text: &str| {
                LooseVersion::parse(text)
                    .filter(|it| it.version.major == 1)
                    .with_context(|| format!("{flag}: `{text}` is not a version such as 1.33"))
            };
            text.as_deref().map(parse).transpose()
        };
        let on_path = || {
            matches!(purpose, Purpose::Audit | Purpose::Describe)
                .then(flux_cli::version)
                .flatten()
                .map(|version| (version, "on PATH"))
        };
        Ok(Stated {
            flux: flux(&self.current, "--current")?,
            kubernetes: kubernetes(&self.kubernetes_version, "--kubernetes-version")?,
            kubernetes_target: kubernetes(&self.kubernetes_target, "--kubernetes-target")?,
            cli: flux(&self.cli_version, "--cli-version")?.map(|version| (version, "given")).or_else(on_path),
        })
    }

    /// The paths as words of a command, each after a space.
    pub fn path_words(&self) -> String {
        self.paths.iter().map(|path| format!(" {}", crate::shell::path(&path.to_string_lossy()))).collect()
    }

    /// The flags that say how to build, likewise.
    pub fn build_words(&self) -> String {
        self.build.words()
    }

    /// The paths, versions and config that the user stated, likewise.
    pub fn words(&self) -> String {
        let flags = [
            ("--current", &self.current),
            ("--target", &self.target),
            ("--kubernetes-version", &self.kubernetes_version),
            ("--kubernetes-target", &self.kubernetes_target),
        ];
        let flags =
            flags.into_iter().filter_map(|(flag, value)| Some(format!(" {flag} {}", shell_word(value.as_ref()?))));
        self.path_words() + &flags.collect::<String>() + &self.config.words() + &self.build_words()
    }
}

impl Inputs {
    pub fn for_demo(
        catalog: Catalog,
        repository: Repository,
        clusters: Vec<Cluster>,
        stated: Stated,
        target: Option<Version>,
    ) -> Self {
        Self {
            catalog,
            config: Config::default(),
            repository,
            clusters,
            stated,
            target,
            stage: Stage::idle("the demo runs no other program"),
            dry_run: None,
        }
    }

    /// The files and clusters, with what each cluster applies.
    pub fn inventory(&self) -> Result<Inventory<'_>> {
        let mut inventory = Inventory::new(&self.catalog, &self.repository, &self.clusters, self.stated.clone());
        let applied = self.stage.applied(&inventory, Overlay::default());
        inventory.take_in(applied, &self.catalog);
        self.stage.check_sources(&inventory)?;
        Ok(inventory)
    }

    /// As [`Self::inventory`], with what each live Kustomization last applied.
    pub fn inventory_with_drift(&self) -> Result<Inventory<'_>> {
        let mut inventory = self.inventory()?;
        inventory.desired = self.stage.desired(&inventory);
        inventory.dry_run = self.dry_run.as_ref().map(|access| ask_clusters(&inventory, access)).transpose()?;
        Ok(inventory)
    }

    pub fn target(&self) -> Target<'_> {
        let release = self.target.as_ref().map_or(self.catalog.newest(), |version| self.catalog.at(version));
        Target { release, named: self.target.is_some() }
    }

    /// Runs the rules, under the config's severities and without what is ignored.
    pub fn check(&self, context: &Context<'_>) -> Output {
        self.check_and_ignored(context).0
    }

    pub fn report<'a>(&self, context: &'a Context<'a>) -> Report<'a> {
        let (output, ignored) = self.check_and_ignored(context);
        Report { ignored, ..Report::new(context, output) }
    }

    fn check_and_ignored(&self, context: &Context<'_>) -> (Output, Vec<Finding>) {
        let mut output = rules::run(context);
        let today = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).date();
        let ignored = self.config.apply(&mut output, context.inventory, today);
        crate::fix::vet(context, &self.stage, &mut output);
        (output, ignored)
    }
}

fn ask_clusters(inventory: &Inventory<'_>, (kubeconfig, timeout): &(Kubeconfig, Duration)) -> Result<DryRun> {
    let (mut all, contexts) = (DryRun::default(), kubeconfig.contexts());
    // A snapshot cannot be asked, nor a cluster that did not answer before.
    for (position, cluster) in inventory.clusters.iter().enumerate().filter(|(_, it)| {
        it.kubernetes.is_some() && contexts.contains(&it.name) && it.access() == kubeconfig.access(&it.name)
    }) {
        let (trials, left_out) = build::trials(inventory, position);
        let answers = cluster::dry_run(kubeconfig, &cluster.name, *timeout, &trials)?;
        all.answers.extend(trials.iter().map(|trial| trial.address).zip(answers));
        all.left_out += left_out;
    }
    Ok(all)
}
