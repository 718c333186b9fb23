//! `fluxaudit fix --cluster`.

mod backup;
mod summary;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::cluster_args::ClusterArgs;
use super::{Exit, print};
use crate::catalog::Catalog;
use crate::cluster::migrate::{KindOutcome, Target, Trim};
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
}

/// Whether the flags ask for a storage migration rather than for changes to files.
pub fn is_asked(args: &Args, cluster: &ClusterArgs) -> bool {
    args.apply || args.backup.is_some() || cluster.is_live()
}

pub fn run(args: &Args, cluster: &ClusterArgs, allow_unsafe: bool, catalog: &Catalog) -> Result<Exit> {
    ensure!(cluster.is_live(), "--apply and --backup are for storage migration, which needs --cluster or --context");
    let is_one = cluster.context.len() <= 1 && !cluster.all_contexts && cluster.snapshot.is_empty();
    ensure!(is_one, "storage is migrated in one live cluster at a time; name it with one --context");
    let kubeconfig = cluster.access.kubeconfig()?;
    let context = kubeconfig.choose(cluster.context.first().map(String::as_str))?;
    let target = Target { kubeconfig: &kubeconfig, context: &context, options: cluster.access.options() };
    let say = |lines: &[String]| print(&lines.iter().map(|line| printable(line) + "\n").collect::<String>());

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
        let mut narrowing: String = cluster.access.namespace.iter().map(|name| flag("-n", name)).collect();
        narrowing.extend(args.backup.iter().map(|path| flag("--backup", &path.to_string_lossy())));
        narrowing.extend(allow_unsafe.then_some(" --unsafe"));
        let action = Remote::MigrateStorage { apply: true, narrowing };
        let command = format!("  {}", Command::on(&kubeconfig.access(&context), action));
        return say(&[String::new(), "Nothing was changed. To carry this out:".to_owned(), command])
            .map(|()| unless_incomplete);
    }

    if let Some(path) = backup::save(&survey, &context, args.backup.as_deref()).context("nothing was changed")? {
        say(&[String::new(), format!("Saved the objects to {}", path.display())])?;
    }
    let outcomes = target.migrate(&survey)?;
    say(&summary::of_outcomes(&survey, &outcomes))?;
    let has_failed = |outcome: &KindOutcome| !outcome.failures.is_empty() || matches!(outcome.trim, Trim::Failed(_));
    let holds_back = survey.kinds.iter().flat_map(|kind| &kind.objects).any(|object| object.held_back);
    Ok(if holds_back || outcomes.iter().any(has_failed) { Exit::Findings } else { unless_incomplete })
}
