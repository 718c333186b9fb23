//! `fluxaudit snapshot`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use tracing::warn;

use super::cluster_args::{AccessArgs, read_bounded};
use super::private_file::write_private;
use super::{Exit, print};
use crate::cluster::{self, Dump, snapshot};
use crate::inventory::Cluster;
use crate::report::printable;

#[derive(clap::Args, Debug)]
pub struct Args {
    /// Record the cluster of the current context
    #[arg(long, required_unless_present_any = ["context", "from_dump"], help_heading = "Cluster")]
    cluster: bool,
    /// Record the cluster of this context
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    context: Option<String>,
    #[command(flatten)]
    access: AccessArgs,
    /// Build it from the output of `kubectl get -o json --show-managed-fields`, contacting no cluster
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["cluster", "context", "kubeconfig"])]
    from_dump: Vec<PathBuf>,
    /// What reports call the cluster [default: the context]
    #[arg(long)]
    name: Option<String>,
    /// Where to write, gzipped if the name ends in .gz [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Exit with 0 even if part of the cluster could not be read
    #[arg(long)]
    allow_incomplete: bool,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut cluster = record(args)?;
    if let Some(name) = &args.name {
        cluster.name.clone_from(name);
    }
    cluster.gaps.iter_mut().for_each(|gap| gap.cluster = None);
    let text = snapshot::save(&cluster)?;
    match &args.output {
        Some(path) => write(path, &text).with_context(|| format!("cannot write {}", path.display()))?,
        None => print(&text)?,
    }
    for gap in &cluster.gaps {
        warn!("{}", printable(&format!("not recorded: {}: {}", gap.what, gap.why)));
    }
    Ok(Exit::by_gaps(&cluster.gaps, args.allow_incomplete))
}

fn record(args: &Args) -> Result<Cluster> {
    if args.from_dump.is_empty() {
        let kubeconfig = args.access.kubeconfig()?;
        let context = kubeconfig.choose(args.context.as_deref())?;
        let clusters = cluster::read_contexts(&kubeconfig, &[context], &args.access.options())?;
        return clusters.into_iter().next().context("no cluster was read");
    }
    let mut dump = Dump::default();
    for path in &args.from_dump {
        let file = path.display().to_string();
        dump.add(&file, &snapshot::decode(&file, &read_bounded(path)?)?)?;
    }
    cluster::read_dump(dump, "dump", args.access.namespace.as_deref())
}

fn write(path: &Path, text: &str) -> Result<()> {
    if path.extension().is_none_or(|extension| extension != "gz") {
        return write_private(path, text.as_bytes());
    }
    let mut compressed = GzEncoder::new(Vec::new(), Compression::default());
    compressed.write_all(text.as_bytes())?;
    write_private(path, &compressed.finish()?)
}
