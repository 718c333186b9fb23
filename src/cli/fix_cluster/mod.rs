//! `fluxaudit fix --cluster`.

mod backup;
mod release;
mod summary;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::cluster_args::ClusterArgs;
use super::{Exit, print};
use crate::catalog::Catalog;
use crate::cluster::migrate::{KindMigration, KindOutcome, Release, Target, Trim};
use crate::report::printable;
use crate::shell::{Command, Remote, flag};

#[derive(clap::Args, Debug)]
#[group(id = "migration")]
pub struct Args {
    /// With --cluster: write to the cluster, instead of showing what would change
    #[arg(long, help_heading = "Storage migration")]
    apply: bool,
    /// With --cluster: where to save the objects first [default: ~/.local/state/fluxaudit/backups]
    #[arg(long, value_name = "DIR", help_heading = "Storage migration")]
    backup: Option<PathBuf>,
    /// With --cluster: instead of migrating, take the fields that Flux owns too away from this field manager
    #[arg(long, value_name = "NAME", help_heading = "Storage migration")]
    release_manager: Option<String>,
}

impl Args {
    /// The end of a preview. `own` are further words of the command, each after a space.
    fn invitation(&self, target: &Target<'_>, own: &str, allow_unsafe: bool) -> [String; 2] {
        let mut narrowing: String = target.options.namespace.iter().map(|name| flag("-n", name)).collect();
        narrowing.extend(self.backup.iter().map(|path| flag("--backup", &path.to_string_lossy())));
        narrowing += own;
        narrowing.extend(allow_unsafe.then_some(" --unsafe"));
        let command =
            Command::on(&target.kubeconfig.access(target.context), Remote::MigrateStorage { apply: true, narrowing });
        ["Nothing was changed. To carry this out:".to_owned(), format!("  {command}")]
    }
}

fn say(lines: &[String]) -> Result<()> {
    print(&lines.iter().map(|line| printable(line) + "\n").collect::<String>())
}

/// Whether the flags ask for a storage migration rather than for changes to files.
pub fn is_asked(args: &Args, cluster: &ClusterArgs) -> bool {
    args.apply || args.backup.is_some() || args.release_manager.is_some() || cluster.is_live()
}

pub fn run(args: &Args, cluster: &ClusterArgs, allow_unsafe: bool, catalog: &Catalog) -> Result<Exit> {
    ensure!(cluster.is_live() || args.release_manager.is_none(), "--release-manager needs --cluster or --context");
    ensure!(cluster.is_live(), "--apply and --backup are for storage migration, which needs --cluster or --context");
    let is_one = cluster.context.len() <= 1 && !cluster.all_contexts && cluster.snapshot.is_empty();
    ensure!(is_one, "storage is migrated in one live cluster at a time; name it with one --context");
    let kubeconfig = cluster.access.kubeconfig()?;
    let context = kubeconfig.choose(cluster.context.first().map(String::as_str))?;
    let target = Target { kubeconfig: &kubeconfig, context: &context, options: cluster.access.options() };
    if let Some(manager) = &args.release_manager {
        return release::run(args, &target, &Release { manager, hands_over: allow_unsafe });
    }

    let survey = target.survey(catalog, allow_unsafe)?;
    let mode = if args.apply { "Storage migration" } else { "Preview of the storage migration" };
    say(&[format!("{mode} of context {context}")])?;
    say(&summary::of_survey(&survey))?;
    let unless_incomplete = if survey.gaps.is_empty() { Exit::Passed } else { Exit::Incomplete };
    if survey.kinds.is_empty() {
        let scope = if survey.gaps.is_empty() { "" } else { " in the kinds that could be read" };
        return say(&[String::new(), format!("Nothing to migrate{scope}.")]).map(|()| unless_incomplete);
    }
    if !args.apply {
        say(&[String::new()])?;
        return say(&args.invitation(&target, "", allow_unsafe)).map(|()| unless_incomplete);
    }

    let objects = survey.kinds.iter().flat_map(KindMigration::writable).flat_map(|object| &object.backup);
    if let Some(path) = backup::save(objects, &context, args.backup.as_deref()).context("nothing was changed")? {
        say(&[String::new(), format!("Saved the objects to {}", path.display())])?;
    }
    let outcomes = target.migrate(&survey)?;
    say(&summary::of_outcomes(&survey, &outcomes))?;
    let has_failed = |outcome: &KindOutcome| !outcome.failures.is_empty() || matches!(outcome.trim, Trim::Failed(_));
    let holds_back = survey.kinds.iter().flat_map(|kind| &kind.objects).any(|object| object.held_back);
    Ok(if holds_back || outcomes.iter().any(has_failed) { Exit::Findings } else { unless_incomplete })
}
