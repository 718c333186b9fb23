//! The flags that name clusters and snapshots.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::cluster::{self, Kubeconfig, ReadOptions, snapshot};
use crate::inventory::Cluster;
use crate::shell::{Access, flag};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(3600);

/// How to reach a cluster, as kubectl takes it.
#[derive(clap::Args, Debug, Default)]
pub struct AccessArgs {
    /// The kubeconfig to use [default: KUBECONFIG, else ~/.kube/config, else the pod's service account]
    #[arg(long, value_name = "FILE", help_heading = "Cluster")]
    kubeconfig: Option<PathBuf>,
    /// Only the Flux objects of this namespace, and what they apply [default: all namespaces]
    #[arg(short, long, value_name = "NAME", value_parser = parse_namespace, help_heading = "Cluster")]
    pub namespace: Option<String>,
    /// How long the API server may stay silent, such as 10s or 2m [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = parse_timeout, help_heading = "Cluster")]
    request_timeout: Option<Duration>,
}

impl AccessArgs {
    pub fn kubeconfig(&self) -> Result<Kubeconfig> {
        Kubeconfig::load(self.kubeconfig.as_deref())
    }

    pub fn options(&self) -> ReadOptions<'_> {
        ReadOptions { namespace: self.namespace.as_deref(), timeout: self.request_timeout.unwrap_or(DEFAULT_TIMEOUT) }
    }
}

fn parse_namespace(text: &str) -> Result<String> {
    let is_label = !text.is_empty() && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    ensure!(is_label, "a namespace has only lower-case letters, digits and dashes");
    Ok(text.to_owned())
}

pub fn parse_timeout(text: &str) -> Result<Duration> {
    let with_unit =
        if text.ends_with(|last: char| last.is_ascii_digit()) { format!("{text}s") } else { text.to_owned() };
    let timeout = with_unit.parse::<jiff::SignedDuration>().ok().and_then(|signed| Duration::try_from(signed).ok());
    timeout.filter(|it| !it.is_zero() && *it <= LONGEST_TIMEOUT).context("expected a duration of up to 1h, such as 10s")
}

#[derive(clap::Args, Debug, Default)]
pub struct ClusterArgs {
    /// Read the cluster of the current context
    #[arg(long, help_heading = "Cluster")]
    pub cluster: bool,
    /// Read the cluster of this context; repeat for a fleet
    #[arg(long, value_name = "NAME", help_heading = "Cluster")]
    pub context: Vec<String>,
    /// Read the cluster of every context in the kubeconfig
    #[arg(long, conflicts_with = "context", help_heading = "Cluster")]
    pub all_contexts: bool,
    /// Read a file from `fluxaudit snapshot` or `kubectl get`; repeat for a fleet
    #[arg(long, value_name = "FILE", help_heading = "Cluster")]
    pub snapshot: Vec<PathBuf>,
    #[command(flatten)]
    pub access: AccessArgs,
}

impl ClusterArgs {
    pub fn is_given(&self) -> bool {
        self.is_live() || !self.snapshot.is_empty()
    }

    pub fn is_live(&self) -> bool {
        self.cluster || self.all_contexts || !self.context.is_empty()
    }

    /// These flags as words of a command, each after a space.
    pub fn words(&self) -> String {
        let mut words = String::new();
        words.extend(self.cluster.then_some(" --cluster"));
        words.extend(self.all_contexts.then_some(" --all-contexts"));
        words.extend(self.context.iter().map(|name| flag("--context", name)));
        words.extend(self.snapshot.iter().map(|path| flag("--snapshot", &path.to_string_lossy())));
        words.extend(self.access.kubeconfig.iter().map(|path| flag("--kubeconfig", &path.to_string_lossy())));
        words.extend(self.access.namespace.iter().map(|name| flag("-n", name)));
        words
    }

    /// The live clusters, then the snapshots. No two have the same name.
    pub fn read(&self) -> Result<Vec<Cluster>> {
        // Passing on the files alone would look like a verdict on the cluster.
        let names_access = self.access.kubeconfig.is_some() || self.access.namespace.is_some();
        ensure!(
            self.is_live() || !names_access,
            "--kubeconfig and --namespace need --cluster, --context or --all-contexts"
        );

        let mut recorded: Vec<(String, Cluster)> = Vec::new();
        for path in &self.snapshot {
            let file = path.display().to_string();
            recorded.push((file.clone(), snapshot::load(&file, &read_bounded(path)?)?));
        }
        let mut clusters: Vec<Cluster> = if self.is_live() { self.read_live()? } else { Vec::new() };
        for (file, mut cluster) in recorded {
            while clusters.iter().any(|known| known.name == cluster.name) {
                cluster.name = format!("{} ({file})", cluster.name);
            }
            cluster.gaps.iter_mut().for_each(|gap| gap.cluster = Some(cluster.name.clone()));
            clusters.push(cluster);
        }
        let asked = Access::asked_of_each(clusters.iter().map(|cluster| cluster.name.as_str()));
        clusters.iter_mut().zip(asked).for_each(|(cluster, asked)| _ = cluster.read_through.get_or_insert(asked));
        Ok(clusters)
    }

    fn read_live(&self) -> Result<Vec<Cluster>> {
        let kubeconfig = self.access.kubeconfig()?;
        let mut contexts: Vec<String> = match (self.all_contexts, self.context.is_empty()) {
            (true, _) => kubeconfig.contexts(),
            (false, true) => vec![kubeconfig.choose(None)?],
            (false, false) => self.context.iter().map(|name| kubeconfig.choose(Some(name))).collect::<Result<_>>()?,
        };
        ensure!(!contexts.is_empty(), "the kubeconfig has no contexts");
        let mut seen: HashSet<String> = HashSet::new();
        contexts.retain(|name| seen.insert(name.clone()));
        cluster::read_contexts(&kubeconfig, &contexts, &self.access.options())
    }
}

/// A snapshot or dump, from standard input if the path is `-`.
pub fn read_bounded(path: &Path) -> Result<Vec<u8>> {
    let (limit, mut bytes): (u64, Vec<u8>) = (snapshot::LARGEST_FILE, Vec::new());
    let result = if path == Path::new("-") {
        std::io::stdin().take(limit + 1).read_to_end(&mut bytes)
    } else {
        File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
    };
    let size = result.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(size as u64 <= limit, "{} is over the limit of {} MiB", path.display(), limit >> 20);
    Ok(bytes)
}
