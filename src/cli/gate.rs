//! `fluxaudit gate`.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use tracing::warn;

use super::cluster_args::{AccessArgs, parse_timeout, read_bounded};
use super::{Exit, catalog, print};
use crate::catalog::LooseVersion;
use crate::cluster::health::{self, Health, Object};
use crate::cluster::snapshot::decode;
use crate::finding::counted;
use crate::plan::gate::{Verdict, Wanted};
use crate::report::printable;

const PAUSE: Duration = Duration::from_secs(5);

#[derive(clap::Args, Debug)]
#[command(mut_arg("namespace", |namespace| namespace.hide(true)))]
pub struct Args {
    /// The Flux that must be up; a later patch of it counts too
    #[arg(long, value_name = "VERSION")]
    flux: String,
    /// A plan's backup: every object that is Ready in it must be Ready now
    #[arg(long, value_name = "FILE")]
    before: Option<PathBuf>,
    /// An object of the backup that may be gone or failing; repeatable
    #[arg(long, value_name = "KIND/NAMESPACE/NAME", requires = "before")]
    except: Vec<String>,
    /// Keep looking for this long, such as 10m [default: look once]
    #[arg(long, value_name = "DURATION", value_parser = parse_timeout)]
    wait: Option<Duration>,
    /// The context of the cluster to look at
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    context: String,
    #[command(flatten)]
    access: AccessArgs,
}

pub fn run(args: &Args) -> Result<Exit> {
    ensure!(args.access.namespace.is_none(), "a gate covers the whole cluster, so it takes no --namespace");
    let catalog = catalog::load()?;
    let version = LooseVersion::parse(&args.flux);
    let version = version.with_context(|| format!("--flux: `{}` is not a version such as 2.7.5", args.flux))?;
    let wanted = Wanted::new(&catalog, &version).context("--flux")?;
    let before: Vec<Object> = args.before.as_deref().map_or(Ok(Vec::new()), |path| {
        let file: String = path.display().to_string();
        health::parse_backup(&file, &decode(&file, &read_bounded(path)?)?)
    })?;
    let kubeconfig = args.access.kubeconfig()?;
    let context: String = kubeconfig.choose(Some(&args.context))?;
    let deadline: Instant = Instant::now() + args.wait.unwrap_or_default();
    let mut last_said: Option<String> = None;
    loop {
        let health: Health = health::read(&kubeconfig, &context, args.access.options().timeout)?;
        ensure!(
            is_of_cluster(&before, &health),
            "the backup is of another cluster: it shares no object with {context}"
        );
        let verdict = Verdict::of(&health, &wanted, &before, &args.except);
        let left: Duration = deadline.saturating_duration_since(Instant::now());
        let Some(first) = verdict.failures.first().filter(|_| !left.is_zero()) else {
            return report(&verdict, &context, &version, args.before.is_some());
        };
        if last_said.replace(first.clone()).as_ref() != Some(first) {
            warn!("{}", printable(&format!("waiting in {context}: {first}")));
        }
        std::thread::sleep(left.min(PAUSE));
    }
}

/// Clusters of a fleet have objects of the same names, but never of the same uid.
fn is_of_cluster(before: &[Object], health: &Health) -> bool {
    let uids: HashSet<&str> = health.objects.iter().map(|object| object.metadata.uid.as_str()).collect();
    before.is_empty() || uids.is_empty() || before.iter().any(|object| uids.contains(object.metadata.uid.as_str()))
}

fn report(verdict: &Verdict, context: &str, flux: &LooseVersion, has_before: bool) -> Result<Exit> {
    let mut lines: Vec<String> = verdict.failures.iter().map(|failure| format!("failed: {failure}")).collect();
    lines.extend(verdict.unchecked.iter().map(|what| format!("not checked: {what}")));
    let mut covered: String = counted(verdict.controllers, "controller");
    covered.extend(has_before.then(|| format!(", {} Ready as before", counted(verdict.ready, "object"))));
    covered.extend((verdict.suspended > 0).then(|| format!(", {} suspended and so not tried", verdict.suspended)));
    let (exit, last) = match (verdict.failures.len(), verdict.unchecked.len()) {
        (0, 0) => (Exit::Passed, format!("Passed: {context} runs Flux {flux} ({covered}).")),
        (0, _) => (Exit::Incomplete, format!("Not fully checked: {context} ({covered}). Check the rest by hand.")),
        (count, _) => {
            let failures: String = counted(count, "failure");
            (Exit::Findings, format!("Not passed: {failures} in {context} ({covered}). Do not go on to the next wave."))
        }
    };
    print(&lines.iter().chain([&last]).map(|line| printable(line) + "\n").collect::<String>())?;
    Ok(exit)
}
