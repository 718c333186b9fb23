//! `fluxaudit build`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use tracing::warn;

use super::build_args::BuildArgs;
use super::config_args::ConfigArgs;
use super::inputs::{InputArgs, Purpose};
use super::{Exit, print};
use crate::build::as_applied;
use crate::drift::release_of;
use crate::inventory::{Applier, Inventory, State};
use crate::report::printable;
use crate::rules::{self, Context, Output};
use crate::yaml::Unknown;

#[derive(clap::Args, Debug)]
pub struct Args {
    /// A directory of the repository [default: .]
    #[arg(value_name = "PATH")]
    path: Option<PathBuf>,
    /// Only this cluster, by the name that audit gives it
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// Also what the charts of its HelmReleases give
    #[arg(long)]
    charts: bool,
    /// Only this Flux Kustomization, or with --charts this HelmRelease
    #[arg(long, value_name = "[NAMESPACE/]NAME")]
    kustomization: Option<String>,
    /// The installed Flux [default: what Git says]
    #[arg(long, value_name = "VERSION")]
    current: Option<String>,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    build: BuildArgs,
}

pub fn run(mut args: Args) -> Result<Exit> {
    let (paths, current) = (args.path.iter().cloned().collect(), args.current.clone());
    let (config, build) = (std::mem::take(&mut args.config), args.build.clone());
    let inputs = InputArgs { paths, current, config, build, ..InputArgs::default() }.read(Purpose::Build)?;
    let inventory: Inventory<'_> = inputs.inventory()?;
    if let Some(why) = &inventory.applied.unbuilt {
        bail!("nothing can be built: {why}");
    }
    let chosen: Vec<Applier<'_>> = args.choose(&inventory)?;
    for applier in &chosen {
        print(&as_yaml(*applier, &inventory)?)?;
    }
    let output: Output = rules::check_builds(&Context::new(&inputs.catalog, &inventory, inputs.target()), &chosen);
    for finding in &output.findings {
        let position: String = finding.location.as_ref().map(|location| format!("{location}: ")).unwrap_or_default();
        warn!("{}", printable(&format!("error: {position}{}", finding.message)));
    }
    output.notes.iter().for_each(|note| warn!("{}", printable(&format!("note: {note}"))));
    output.gaps.iter().for_each(|gap| warn!("{}", printable(&format!("not built: {}: {}", gap.what, gap.why))));
    let has_failed: bool = chosen.iter().any(|applier| matches!(applier.kustomization.state, State::Failed(_)));
    Ok(if has_failed { Exit::Findings } else { Exit::by_gaps(&output.gaps, false) })
}

impl Args {
    fn choose<'s>(&self, inventory: &'s Inventory<'s>) -> Result<Vec<Applier<'s>>> {
        let mut chosen: Vec<Applier<'s>> =
            inventory.applied.appliers().filter(|it| self.charts || !it.kustomization.is_release()).collect();
        ensure!(!chosen.is_empty(), "found no cluster, Flux Kustomization or overlay of Flux objects to build");
        if let Some(wanted) = &self.cluster {
            narrow(&mut chosen, "--cluster", wanted, |applier| &applier.tree.name)?;
        } else if self.kustomization.is_none() && chosen.iter().any(|applier| applier.tree.install.is_some()) {
            chosen.retain(|applier| applier.tree.install.is_some());
        }
        if let Some(wanted) = &self.kustomization {
            narrow(&mut chosen, "--kustomization", wanted, |applier| &applier.kustomization.name)?;
        }
        Ok(chosen)
    }
}

/// The last part of a name will do for the whole.
fn narrow<'s>(
    chosen: &mut Vec<Applier<'s>>,
    flag: &str,
    wanted: &str,
    name: fn(&Applier<'s>) -> &'s str,
) -> Result<()> {
    let names: BTreeSet<&str> = chosen.iter().map(name).collect();
    let is_whole: bool = names.contains(wanted);
    chosen.retain(|it| name(it) == wanted || (!is_whole && name(it).rsplit('/').next() == Some(wanted)));
    ensure!(
        !chosen.is_empty(),
        "{flag}: there is no `{wanted}`, only {}",
        crate::finding::listed(&Vec::from_iter(names), 20)
    );
    Ok(())
}

fn as_yaml(applier: Applier<'_>, inventory: &Inventory<'_>) -> Result<String> {
    let Applier { tree, kustomization } = applier;
    let release = release_of(&inventory.installs[tree.install.unwrap_or_default()]);
    let by: String = if kustomization.is_real {
        format!(", {} {}", kustomization.kind(), kustomization.name)
    } else {
        String::new()
    };
    let heading: String = printable(&format!("# {}{by}", tree.name));
    let mut text = String::new();
    for object in applier.objects().filter(|_| !matches!(kustomization.state, State::Failed(_))) {
        let finished = match kustomization.is_real && !kustomization.is_release() {
            true => as_applied(object.node(), &kustomization.definition.node, &release),
            false => Some(serde_json::to_value(object.node())?),
        };
        if let Some(finished) = finished {
            text += &format!("---\n{heading}\n{}", Unknown::as_variables(&crate::yaml::to_manifest(&finished)?));
        }
    }
    Ok(text)
}
