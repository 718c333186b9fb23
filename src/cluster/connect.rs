//! From a kubeconfig, or a pod's own credentials, to a client.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use kube::config::{KubeConfigOptions, KubeconfigError};

use super::fault::Fault;
use super::proxy::proxy_for;
use super::transport::{Transport, fault_of};
use crate::shell::Access;

/// What a cluster is called when it is read from one of its own pods.
const IN_CLUSTER: &str = "in-cluster";
/// A credential plugin may wait for a person to log in.
const LOGIN_TIMEOUTS: u32 = 4;

pub enum Kubeconfig {
    /// With the absolute paths of its files, unless it is the default one.
    Loaded(Box<kube::config::Kubeconfig>, Vec<String>),
    InCluster,
}

impl Kubeconfig {
    /// As kubectl: the given file, else `KUBECONFIG`, else `~/.kube/config`, else the pod's service account.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let listed = std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty());
        let is_default: bool = file.is_none() && listed.is_none();
        let mut paths: Vec<PathBuf> = match (file, listed) {
            (Some(file), _) => vec![file.to_owned()],
            (None, Some(listed)) => std::env::split_paths(&listed).collect(),
            (None, None) => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
        };
        paths.retain(|path| file.is_some() || path.exists());
        if paths.is_empty() {
            let in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
            ensure!(in_pod, "no kubeconfig found; name one with --kubeconfig or KUBECONFIG");
            return Ok(Self::InCluster);
        }
        let mut merged = kube::config::Kubeconfig::default();
        for path in &paths {
            let next = kube::config::Kubeconfig::read_from(path).and_then(|next| merged.merge(next));
            merged = next.map_err(|error| anyhow!("{}: {}", path.display(), describe(&error)))?;
        }
        let absolute = |path: &PathBuf| std::path::absolute(path).unwrap_or(path.clone()).display().to_string();
        Ok(Self::Loaded(Box::new(merged), paths.iter().filter(|_| !is_default).map(absolute).collect()))
    }

    /// How a command reaches the same cluster from another directory or shell.
    pub fn access(&self, context: &str) -> Access {
        match self {
            Self::Loaded(_, files) => Access::context(context, files),
            Self::InCluster => Access::asked(""),
        }
    }

    /// Sorted.
    pub fn contexts(&self) -> Vec<String> {
        let Self::Loaded(config, _) = self else { return vec![IN_CLUSTER.to_owned()] };
        let mut names: Vec<String> = config.contexts.iter().map(|context| context.name.clone()).collect();
        names.sort();
        names.dedup();
        names
    }

    /// The named context, which must exist, or else the current one.
    pub fn choose(&self, context: Option<&str>) -> Result<String> {
        let current = match self {
            Self::Loaded(config, _) => config.current_context.as_deref().filter(|name| !name.is_empty()),
            Self::InCluster => Some(IN_CLUSTER),
        };
        let name =
            context.or(current).ok_or_else(|| anyhow!("the kubeconfig has no current context; use --context"))?;
        let known = self.contexts();
        ensure!(known.iter().any(|it| it == name), "the kubeconfig has no context {name:?}; it has {known:?}");
        Ok(name.to_owned())
    }

    fn proxy_url(&self, context: &str) -> Option<&str> {
        let Self::Loaded(config, _) = self else { return None };
        let name: &String = &config.contexts.iter().find(|it| it.name == context)?.context.as_ref()?.cluster;
        let cluster = config.clusters.iter().find(|it| it.name == *name)?.cluster.as_ref()?;
        cluster.proxy_url.as_deref().filter(|url| !url.is_empty())
    }

    pub(super) async fn connect(&self, context: &str, timeout: Duration) -> Result<Transport, Fault> {
        let mut config = match self {
            Self::InCluster => kube::Config::incluster().map_err(|error| Fault::Credentials(error.to_string()))?,
            Self::Loaded(loaded, _) => {
                let options = KubeConfigOptions { context: Some(context.to_owned()), ..KubeConfigOptions::default() };
                let config = kube::Config::from_custom_kubeconfig((**loaded).clone(), &options).await;
                config.map_err(|error| Fault::Credentials(describe(&error)))?
            }
        };
        config.default_retry = false;
        config.proxy_url = proxy_for(&config.cluster_url, self.proxy_url(context))?;
        // Building the client runs the credential plugin, and blocks for as long as that does.
        let building = tokio::task::spawn_blocking(move || kube::Client::try_from(config));
        let patience = timeout * LOGIN_TIMEOUTS;
        match tokio::time::timeout(patience, building).await {
            Ok(Ok(client)) => Ok(Transport::new(client.map_err(|error| fault_of(&error))?, timeout)),
            Ok(Err(error)) => Err(Fault::Credentials(error.to_string())),
            Err(_) => Err(Fault::Credentials(format!("the credential plugin did not finish in {patience:?}"))),
        }
    }
}

/// A parser's message quotes the file, tokens included, so only the position is kept.
fn describe(error: &KubeconfigError) -> String {
    match error {
        KubeconfigError::Parse(cause) => match cause.location() {
            Some(location) => format!("line {}: not a valid kubeconfig", location.line()),
            None => "not a valid kubeconfig".to_owned(),
        },
        KubeconfigError::ParseNoProxy(cause) => format!("NO_PROXY cannot be read: {cause}"),
        _ => error.to_string(),
    }
}
