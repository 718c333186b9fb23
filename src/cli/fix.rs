//! `fluxaudit fix`.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use rayon::prelude::*;
use tracing::warn;

use super::inputs::{InputArgs, Inputs, Purpose};
use super::{Exit, catalog, fix_cluster, print};

use crate::catalog::Rule;
use crate::catalog::Topic;
use crate::finding::{Finding, Severity, listed};
use crate::fix::{self, Outcome, Rewritten, Selection};
use crate::inventory::{Repository, SourceFile};
use crate::repo::write::{self, Replacement};
use crate::repo::{WorkTree, relative_path};
use crate::report::fix::Summary;
use crate::rules::{Context, Output};

const WAITING: &str = "Waiting for another fix in this repository to finish.";

#[derive(clap::Args, Debug)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// Print the changes as a patch and write nothing; exits 1 if there are any
    #[arg(long)]
    diff: bool,
    /// Also make the changes that may alter what gets deployed
    #[arg(long = "unsafe")]
    allow_unsafe: bool,
    /// Fix only this rule's findings, and what must change with them; repeatable
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    only: Vec<Rule>,
    /// Exit 0 instead of 3 when something could not be checked
    #[arg(long)]
    allow_incomplete: bool,
    /// List every finding that is left
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    migration: fix_cluster::Args,
}

pub fn run(args: &Args) -> Result<Exit> {
    if fix_cluster::is_asked(&args.migration, &args.input.cluster) {
        ensure!(
            args.input.paths.is_empty() && !args.diff,
            "fix --cluster migrates stored objects and takes no files; to fix files, name the cluster's release with --current"
        );
        return fix_cluster::run(&args.migration, &args.input.cluster, args.allow_unsafe, &catalog::load()?);
    }

    ensure!(
        !args.input.paths.iter().any(|path| path == Path::new("-")),
        "fix rewrites files, so it cannot read standard input"
    );
    let _locks: Vec<File> =
        if args.diff { Vec::new() } else { write::lock(&args.input.paths, || warn!("{}", WAITING)) };
    let mut inputs = args.input.read(Purpose::Fix)?;
    if !args.diff && write::recover(&inputs.repository)? {
        warn!("Resumed a fix that was interrupted.");
        inputs = args.input.read(Purpose::Fix)?;
    }
    with_findings(&inputs, |context, output| {
        let selection = Selection { allow_unsafe: args.allow_unsafe, only: &args.only };
        let outcome = fix::apply(&inputs.repository, output, &selection, write::obstacle);
        let mut notes = vouch_for_release(context, &outcome)?;
        notes.extend(unproved(context, &outcome).into_iter().chain(edited_charts(&inputs.repository, &outcome)));
        if args.diff || outcome.files.is_empty() {
            return conclude(args, &outcome, output, &notes);
        }
        let replacements: Vec<Replacement<'_>> = outcome.files.iter().map(replacement).collect::<Result<_>>()?;
        let checkout = inputs.repository.checkouts.first().context("fix needs a directory or a file")?;
        write::replace_all(&checkout.root, &replacements)?;
        // What is left is what an audit of the new files finds.
        with_findings(&args.input.read(Purpose::Fix)?, |_, afterwards| conclude(args, &outcome, afterwards, &notes))
    })
}

fn with_findings(inputs: &Inputs, then: impl FnOnce(&Context<'_>, &Output) -> Result<Exit>) -> Result<Exit> {
    let inventory = inputs.inventory_with_drift()?;
    let context = Context::new(&inputs.catalog, &inventory, inputs.target());
    then(&context, &inputs.check(&context))
}

/// Says which of the changes no build has confirmed.
fn unproved(context: &Context<'_>, outcome: &Outcome<'_>) -> Option<String> {
    let applied = &context.inventory.applied;
    if let Some(why) = applied.unbuilt.as_ref().filter(|_| !outcome.files.is_empty()) {
        return Some(format!("no build has confirmed these changes: {why}"));
    }
    let is_unbuilt = |file: &&SourceFile| context.lacks_build_of(file.id);
    let names: Vec<&str> = outcome.files.iter().map(|it| it.file).filter(is_unbuilt).map(|file| &*file.name).collect();
    (!names.is_empty()).then(|| format!("no build has confirmed the changes to {}", listed(&names, 3)))
}

/// source-controller packs a chart again only for a new version, which is the user's to choose.
fn edited_charts(repository: &Repository, outcome: &Outcome<'_>) -> Option<String> {
    let manifests = outcome.files.iter().flat_map(|it| repository.charts_around(it.file));
    let names: Vec<&str> = Vec::from_iter(manifests.map(|file| &*file.name).collect::<BTreeSet<&str>>());
    (!names.is_empty()).then(|| {
        format!(
            "raise the version in {} with these changes, or Flux keeps the chart that it has, unless its \
             `reconcileStrategy` is `Revision`",
            listed(&names, 3)
        )
    })
}

/// Nothing is written for a cluster of unknown release, unless the user has named a target.
fn vouch_for_release(context: &Context<'_>, outcome: &Outcome<'_>) -> Result<Vec<String>> {
    let stated = &context.inventory.stated;
    let is_for_kubernetes: bool =
        !outcome.fixed.is_empty() || stated.kubernetes.is_some() || stated.kubernetes_target.is_some();
    if is_for_kubernetes && outcome.fixed.iter().all(|finding| finding.rule.topic() == Topic::Kubernetes) {
        return Ok(Vec::new());
    }
    let mut cluster_groups = outcome.files.iter().flat_map(|rewritten| context.cluster_groups(rewritten.file.id));
    if !cluster_groups.any(|cluster_group| cluster_group.installed.is_none())
        && context.all_cluster_groups().iter().any(|cluster_group| cluster_group.installed.is_some())
    {
        return Ok(Vec::new());
    }
    ensure!(
        context.target.named,
        "the installed Flux is unknown, and fix writes only versions that it serves: name it with --current VERSION"
    );
    Ok(vec![format!(
        "the installed Flux is unknown, so this takes your word that it serves what {} does",
        context.target.release.version
    )])
}

fn replacement<'r>(rewritten: &Rewritten<'r>) -> Result<Replacement<'r>> {
    let file = rewritten.file;
    let encode = |text: &str| {
        file.encoding.encode(text).with_context(|| format!("{} cannot be written in its encoding", file.name))
    };
    Ok(Replacement { path: &file.path, old: encode(&file.text)?, new: encode(&rewritten.text())? })
}

/// git applies no path that leads out of its directory, so with such a file the paths start higher up.
fn patch_base(outcome: &Outcome<'_>, working_directory: &Path) -> PathBuf {
    let holds_all = |directory: &Path| outcome.files.iter().all(|it| it.file.path.starts_with(directory));
    let git_root: Option<PathBuf> = WorkTree::around(working_directory).map(|found| found.root);
    let mut candidates =
        [working_directory].into_iter().chain(git_root.as_deref()).chain(working_directory.ancestors());
    candidates.find(|directory| holds_all(directory)).unwrap_or(working_directory).to_owned()
}

fn print_patch(outcome: &Outcome<'_>) -> Result<()> {
    let working_directory: PathBuf = std::fs::canonicalize(".")?;
    let base: PathBuf = patch_base(outcome, &working_directory);
    if base != working_directory {
        warn!(
            "The paths start at {0}; apply this with `git -C {0} apply`.",
            relative_path(&working_directory, &base).display()
        );
    }
    let patches = outcome.files.par_iter().map(|rewritten| {
        let Replacement { path, old, new } = replacement(rewritten)?;
        Ok(fix::unified_diff(relative_path(&base, path).as_os_str().as_encoded_bytes(), &old, &new))
    });
    print(&patches.collect::<Result<Vec<Vec<u8>>>>()?.concat())
}

/// Whether it is `fix` that a user would expect to deal with the finding.
fn is_covered(finding: &Finding, only: &[Rule]) -> bool {
    let has_edits = finding.fix.as_ref().is_some_and(|fix| !fix.edits.is_empty());
    ((finding.rule.is_migration() && finding.location.is_some()) || has_edits)
        && (only.is_empty() || only.contains(&finding.rule))
}

fn conclude(args: &Args, outcome: &Outcome<'_>, remaining: &Output, notes: &[String]) -> Result<Exit> {
    let identity = |finding: &'_ Finding| {
        (finding.location.as_ref().map(|at| at.file.clone()), finding.object.clone(), finding.rule)
    };
    let refusals: BTreeMap<_, &str> =
        outcome.refused.iter().map(|(finding, reason)| (identity(finding), reason.as_str())).collect();
    let previewed: HashSet<_> = outcome
        .fixed
        .iter()
        .filter(|_| args.diff)
        .map(|finding| &finding.location)
        .map(|at| at.as_ref().map(|at| (at.id, at.span)))
        .collect();
    let left = remaining.findings.iter().filter(|finding| {
        is_covered(finding, &args.only) && !previewed.contains(&finding.location.as_ref().map(|at| (at.id, at.span)))
    });
    let left: Vec<(&Finding, Option<&str>)> =
        left.map(|finding| (finding, refusals.get(&identity(finding)).copied())).collect();
    let summary = Summary {
        is_preview: args.diff,
        verbose: args.verbose,
        files: outcome.files.len(),
        fixed: &outcome.fixed,
        left: &left,
        gaps: &remaining.gaps,
        notes,
    };
    if args.diff {
        print_patch(outcome)?;
        warn!("{}", summary.render().trim_end());
    } else {
        print(&summary.render())?;
    }
    let has_changes_to_make = args.diff && !outcome.files.is_empty();
    Ok(if has_changes_to_make || left.iter().any(|(finding, _)| finding.severity == Severity::Error) {
        Exit::Findings
    } else {
        Exit::by_gaps(&remaining.gaps, args.allow_incomplete)
    })
}
