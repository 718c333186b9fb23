//! Runs the reader over one context, many contexts, or a dump.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::runtime::Builder;

use super::connect::Kubeconfig;
use super::dump::Dump;
use super::read::read;
use super::server::Server;
use super::source::Source;
use crate::inventory::{Cluster, Gap};

const PARALLEL_CLUSTERS: usize = 8;

pub struct ReadOptions<'o> {
    pub namespace: Option<&'o str>,
    pub timeout: Duration,
}

/// Runs `task` on a runtime that does not wait for a credential plugin that hangs.
pub(super) fn block_on<T>(task: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime =
        Builder::new_multi_thread().worker_threads(1).enable_all().build().context("cannot start a thread")?;
    let result = runtime.block_on(task);
    runtime.shutdown_background();
    result
}

/// Drawn only if stderr is a terminal, and cleared when dropped.
pub(super) fn progress_bar(verb: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {prefix} [{bar:30}] {pos}/{len} {wide_msg}");
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
    let bar = ProgressBar::new(0).with_style(style).with_prefix(verb).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    bar
}

/// One cluster for each context, in their order. One that cannot be reached is a gap, unless none can.
pub fn read_contexts(kubeconfig: &Kubeconfig, contexts: &[String], options: &ReadOptions<'_>) -> Result<Vec<Cluster>> {
    let progress = progress_bar("Reading");
    let read_one = |context: &String| -> Result<Cluster> {
        block_on(async {
            let server = Server::new(kubeconfig.connect(context, options.timeout).await?, progress.clone());
            Ok(read(&Source::Server(server), context, options.namespace).await?)
        })
    };
    let results: Vec<Result<Cluster>> = in_threads(contexts, read_one);
    if results.iter().all(Result::is_err) {
        let failures = contexts.iter().zip(&results).filter_map(|(name, result)| Some((name, result.as_ref().err()?)));
        let lines: Vec<String> = failures.map(|(name, error)| format!("cannot read cluster {name}: {error}")).collect();
        bail!("{}", lines.join("\n"));
    }
    let unreachable = |name: &String, error: anyhow::Error| {
        let gap = Gap { cluster: Some(name.clone()), ..Gap::new("the whole cluster", error.to_string()) };
        Cluster { name: name.clone(), gaps: vec![gap], ..Cluster::default() }
    };
    Ok(contexts
        .iter()
        .zip(results)
        .map(|(name, result)| Cluster {
            read_through: Some(kubeconfig.access(name)),
            ..result.unwrap_or_else(|error| unreachable(name, error))
        })
        .collect())
}

/// Plain threads, because they mostly wait, and hand their parsing to rayon's.
fn in_threads(contexts: &[String], read_one: impl Fn(&String) -> Result<Cluster> + Sync) -> Vec<Result<Cluster>> {
    let next = AtomicUsize::new(0);
    let work = || -> Vec<(usize, Result<Cluster>)> {
        let claimed = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        claimed.map_while(|index| Some((index, read_one(contexts.get(index)?)))).collect()
    };
    let mut results: Vec<Result<Cluster>> = contexts.iter().map(|_| Err(anyhow!("its reader stopped"))).collect();
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..contexts.len().min(PARALLEL_CLUSTERS)).map(|_| scope.spawn(work)).collect();
        for (index, result) in workers.into_iter().flat_map(|worker| worker.join().unwrap_or_default()) {
            results[index] = result;
        }
    });
    results
}

pub fn read_dump(dump: Dump, name: &str, namespace: Option<&str>) -> Result<Cluster> {
    block_on(async { Ok(read(&Source::Dump(dump), name, namespace).await?) })
}
