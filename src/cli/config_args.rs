//! The flags that name the config file and a team's own rules, and reading those.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};

use crate::catalog::Catalog;
use crate::config::{self, Config};
use crate::inventory::SourceFile;
use crate::repo::WorkTree;
use crate::shell;

#[derive(clap::Args, Debug, Default)]
pub struct ConfigArgs {
    /// The config file [default: the nearest .fluxaudit.yaml, up to the Git root]
    #[arg(long, value_name = "FILE", help_heading = "Config")]
    config: Option<PathBuf>,
    /// Read no config file
    #[arg(long, conflicts_with = "config", help_heading = "Config")]
    no_config: bool,
    /// A directory of your own deprecation and migration rules; repeatable
    #[arg(long, value_name = "DIR", help_heading = "Config")]
    rules: Vec<PathBuf>,
}

impl ConfigArgs {
    /// The config for a run over `paths`. Its rules and managers are added to the catalog.
    pub fn load(&self, paths: &[PathBuf], catalog: &mut Catalog) -> Result<Config> {
        let working_directory = fs::canonicalize(".").context("cannot read the working directory")?;
        let start = common_directory(paths).unwrap_or_else(|| working_directory.clone());
        let git_root: Option<PathBuf> = WorkTree::around(&start).map(|found| found.root);
        let found = || config::find(&start, git_root.as_deref(), &working_directory).filter(|_| !self.no_config);
        let mut config = match self.config.clone().or_else(found) {
            Some(path) => Config::parse(&SourceFile::read(&path)?, catalog)?,
            None => Config::default(),
        };
        let directories = config.rules.iter().chain(&self.rules).map(|directory| {
            fs::canonicalize(directory).with_context(|| format!("cannot read the rules in {}", directory.display()))
        });
        config.rules = directories.collect::<Result<_>>()?;
        config.rules.sort();
        config.rules.dedup();
        config.rules.iter().try_for_each(|directory| load_rules(directory, catalog))?;
        catalog.own_managers = std::mem::take(&mut config.managers);
        Ok(config)
    }

    /// These flags as words of a command, each after a space.
    pub fn words(&self) -> String {
        let flags =
            self.config.iter().map(|path| ("--config", path)).chain(self.rules.iter().map(|it| ("--rules", it)));
        let words = flags.map(|(flag, path)| shell::flag(flag, &path.to_string_lossy()));
        words.chain(self.no_config.then(|| " --no-config".to_owned())).collect()
    }
}

/// The innermost directory that holds all of `paths`. Standard input and pipes lie nowhere.
fn common_directory(paths: &[PathBuf]) -> Option<PathBuf> {
    let on_disk = paths.iter().filter(|path| !path.starts_with("/dev/fd") && !path.starts_with("/dev/stdin"));
    let common = on_disk.filter_map(|path| fs::canonicalize(path).ok()).reduce(|common, path| {
        common.iter().zip(&path).take_while(|(left, right)| left == right).map(|(part, _)| part).collect()
    })?;
    common.ancestors().find(|path| path.is_dir()).map(Path::to_owned)
}

fn load_rules(directory: &Path, catalog: &mut Catalog) -> Result<()> {
    let entries = fs::read_dir(directory).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> =
        entries.with_context(|| format!("cannot read the rules in {}", directory.display()))?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml"));
    paths.sort();
    ensure!(!paths.is_empty(), "{} has no rules: it holds no .yaml file", directory.display());
    paths
        .iter()
        .try_for_each(|path| SourceFile::read(path).and_then(|file| catalog.migrations.load(&file.name, &file.text)))
}
