//! `fluxaudit diff`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};

use super::build_args::BuildArgs;
use super::cluster_args::ClusterArgs;
use super::config_args::ConfigArgs;
use super::inputs::{InputArgs, Inputs, Purpose};
use super::{Exit, stdout_takes_colour, write_output};
use crate::build::Overlay;
use crate::diff::{self, Diff, Scope};
use crate::finding::Finding;
use crate::inventory::{Inventory, Repository};
use crate::repo::Revision;
use crate::report;
use crate::rules::{self, Context};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Text,
    Markdown,
    Json,
}

#[derive(clap::Args, Debug)]
#[command(mut_arg("no_build", |flag| flag.hide(true)))]
pub struct Args {
    /// A directory of the repository [default: .]
    #[arg(value_name = "PATH")]
    path: Option<PathBuf>,
    /// Compare with this Git revision, and read no cluster
    #[arg(long, value_name = "REVISION", conflicts_with_all = ["cluster", "context", "all_contexts", "snapshot"])]
    base: Option<String>,
    /// The installed Flux [default: the cluster's, else what Git says]
    #[arg(long, value_name = "VERSION")]
    current: Option<String>,
    /// How to write the diff
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Write to this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Exit 0 instead of 3 when nothing changes but something could not be compared
    #[arg(long)]
    allow_incomplete: bool,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    build: BuildArgs,
}

pub fn run(args: Args) -> Result<Exit> {
    let Args { path, base, current, format, output, allow_incomplete, config, cluster, build } = args;
    ensure!(
        base.is_some() || cluster.is_given(),
        "name what to compare with: --base REVISION, --cluster, --context NAME or --snapshot FILE"
    );
    let paths: Vec<PathBuf> = path.into_iter().collect();
    let input = InputArgs { paths, current, config, cluster, build, ..InputArgs::default() };
    let inputs: Inputs = input.read(Purpose::Build)?;
    let diff: Diff = match &base {
        Some(revision) => against_revision(&inputs, input.paths.first(), revision)?,
        None => {
            let inventory: Inventory<'_> = inputs.inventory_with_drift()?;
            ensure_built(&inventory)?;
            diff::against_clusters(&inputs.catalog, &inventory, &errors(&inputs, &inventory), Scope::Everything)
        }
    };
    let against: &str = base.as_deref().unwrap_or("what is running");
    let text: String = match format {
        Format::Text => report::diff::text(&diff, against, output.is_none() && stdout_takes_colour()),
        Format::Markdown => report::diff::markdown(&diff, against),
        Format::Json => report::diff::json(&diff, base.as_deref()),
    };
    write_output(output.as_deref(), &text)?;
    std::mem::forget(inputs);
    Ok(if diff.changes_anything() { Exit::Findings } else { Exit::by_gaps(&diff.unchecked, allow_incomplete) })
}

fn errors(inputs: &Inputs, inventory: &Inventory<'_>) -> Vec<Finding> {
    rules::check_applies(&Context::new(&inputs.catalog, inventory, inputs.target()))
}

fn ensure_built(inventory: &Inventory<'_>) -> Result<()> {
    match &inventory.applied.unbuilt {
        Some(why) => bail!("nothing can be built, and so nothing compared: {why}"),
        None => Ok(()),
    }
}

fn against_revision(inputs: &Inputs, path: Option<&PathBuf>, revision: &str) -> Result<Diff> {
    let scope: PathBuf = path.map_or_else(|| PathBuf::from("."), Clone::clone).canonicalize()?;
    let commit = Revision::whole(&inputs.repository, revision).context("--base")?;
    let is_context = |path: &Path| !path.starts_with(&scope) || inputs.config.excludes(path);
    let (now, earlier) = rayon::join(|| inputs.inventory(), || commit.scan(&is_context));
    let (now, earlier): (_, Repository) = (now?, earlier.with_context(|| format!("cannot read {revision}"))?);
    ensure_built(&now)?;
    let build_base = || {
        let mut base = Inventory::new(&inputs.catalog, &earlier, &[], inputs.stated.clone());
        let applied = inputs.stage.applied(&base, Overlay { revision: Some(&commit), ..Overlay::default() });
        base.take_in(applied, &inputs.catalog);
        base
    };
    let (base, errors) = rayon::join(build_base, || errors(inputs, &now));
    ensure!(
        !(now.applied.trees.is_empty() && base.applied.trees.is_empty()),
        "found no cluster, Flux Kustomization or overlay of Flux objects to compare"
    );
    let diff: Diff = diff::between(&inputs.catalog, &base, &now, &errors);
    // As in `audit`, freeing them would only delay the end of the process.
    std::mem::forget((base, now));
    Ok(diff)
}
