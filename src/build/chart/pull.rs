//! Charts in registries, which helm pulls with the user's own credentials.

use std::ffi::OsString;
use std::fs;
use std::sync::{Arc, OnceLock, PoisonError};

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::archive::{MAX_BYTES, too_large};
use super::{ChartFault, Helm};
use crate::inventory::{Concealer, Skip};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Remote {
    /// An HTTP repository. None if `chart` is an `oci://` address.
    pub repository: Option<String>,
    pub chart: String,
    /// A version or a range. Empty for the newest, and beside a digest.
    pub version: String,
    pub is_plain_http: bool,
}

pub type Pulled = Arc<OnceLock<Result<Arc<[u8]>, String>>>;

impl Remote {
    pub fn in_repository(url: &str, name: &str, version: &str, is_plain_http: bool) -> Self {
        let (repository, chart) = match url.starts_with("oci://") {
            true => (None, format!("{}/{name}", url.trim_end_matches('/'))),
            false => (Some(url.to_owned()), name.to_owned()),
        };
        Self { repository, chart, version: version.to_owned(), is_plain_http }
    }

    /// Flux itself does not pull such a chart twice.
    fn is_fixed(&self) -> bool {
        self.chart.contains("@sha256:") || semver::Version::parse(self.version.trim_start_matches('v')).is_ok()
    }
}

impl Helm {
    pub(super) fn pull(&self, remote: &Remote) -> Result<Arc<[u8]>, ChartFault> {
        if !self.allows_remote {
            return Err(ChartFault::Skipped(Skip::RemoteChart));
        }
        let slot: Pulled =
            self.pulled.lock().unwrap_or_else(PoisonError::into_inner).entry(remote.clone()).or_default().clone();
        let pull = || {
            let name: [u8; 32] = Sha256::digest(format!("chart {}", serde_json::json!(remote))).into();
            let stored = || self.cache.load(&self.cache.load(&name).filter(|_| remote.is_fixed())?.try_into().ok()?);
            let archive: Vec<u8> = match stored() {
                Some(archive) => archive,
                None => self.download(remote).inspect(|archive| {
                    let digest: [u8; 32] = Sha256::digest(archive).into();
                    self.cache.store(&digest, archive);
                    self.cache.store(&name, &digest);
                })?,
            };
            Ok(archive.into())
        };
        slot.get_or_init(pull).clone().map_err(|why: String| {
            let address: &str = remote.repository.as_ref().unwrap_or(&remote.chart);
            let why: String = format!("a chart cannot be pulled from {address}: {why}");
            ChartFault::Skipped(Skip::Other(Concealer::default().conceal_text(&why).into_owned()))
        })
    }

    fn download(&self, remote: &Remote) -> Result<Vec<u8>, String> {
        let is_web = |url: &String| url.starts_with("https://") || url.starts_with("http://");
        if !remote.repository.as_ref().map_or(remote.chart.starts_with("oci://"), is_web) {
            return Err("only HTTP and OCI repositories are known here".to_owned());
        }
        let scratch = tempfile::tempdir().map_err(|error| error.to_string())?;
        let mut arguments: Vec<OsString> = vec!["pull".into(), "--destination".into(), scratch.path().into()];
        arguments.extend(remote.repository.iter().map(|url| format!("--repo={url}").into()));
        arguments.extend((!remote.version.is_empty()).then(|| format!("--version={}", remote.version).into()));
        arguments.extend(remote.is_plain_http.then(|| "--plain-http".into()));
        arguments.extend(["--".into(), (&remote.chart).into()]);
        let printed = self.program()?.pull(&arguments, scratch.path())?;
        if !printed.status.success() {
            let line: &str =
                printed.errors.lines().find_map(|line| line.strip_prefix("Error: ")).unwrap_or("helm failed");
            return Err(line[..line.floor_char_boundary(300)].to_owned());
        }
        let files = fs::read_dir(scratch.path()).map_err(|error| error.to_string())?.flatten();
        let archive = files.map(|entry| entry.path()).find(|path| path.is_file()).ok_or("helm saved nothing")?;
        match fs::metadata(&archive).is_ok_and(|metadata| metadata.len() <= MAX_BYTES) {
            true => fs::read(archive).map_err(|error| error.to_string()),
            false => Err(too_large()),
        }
    }
}
