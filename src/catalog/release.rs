//! One Flux release, and the file that lists them all.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use compact_str::CompactString;
use semver::Version;
use serde::{Deserialize, Serialize};

use super::by_kind::{ByKind, KindName};
use super::version::{LooseVersion, parse_version};

pub type ByName<T> = BTreeMap<CompactString, T>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApiVersion {
    pub name: CompactString,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub storage: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deprecated: bool,
    /// The id of the schema of `spec`.
    pub schema: CompactString,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Crd {
    pub group: CompactString,
    pub kind: CompactString,
    pub plural: CompactString,
    /// The served versions, in the order of the upstream CRD.
    pub versions: Vec<ApiVersion>,
}

impl KindName for Crd {
    fn kind(&self) -> &str {
        &self.kind
    }

    fn group(&self) -> Option<&str> {
        Some(&self.group)
    }
}

impl Crd {
    /// `<plural>.<group>`.
    pub fn name(&self) -> String {
        format!("{}.{}", self.plural, self.group)
    }

    pub fn version(&self, name: &str) -> Option<&ApiVersion> {
        self.versions.iter().find(|version| version.name == name)
    }

    pub fn storage(&self) -> &str {
        self.versions.iter().find(|version| version.storage).map_or("", |version| &version.name)
    }
}

/// How much is known of a release.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Coverage {
    #[default]
    Full,
    /// Entered without CRDs of its own.
    Partial,
    /// Entered without CRD files, with every change of their schemas.
    Amended,
    /// Derived by `catalog update`: it has schemas, but no behaviour notes.
    Learnt,
}

impl Coverage {
    /// No manifests of the release were imported, so a controller's version or a feature gate may be missing.
    pub fn is_entered(self) -> bool {
        matches!(self, Coverage::Partial | Coverage::Amended)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Release {
    pub version: Version,
    pub date: CompactString,
    /// The range that `flux check` tests, such as `>=1.31.0-0`.
    pub kubernetes: CompactString,
    pub coverage: Coverage,
    /// In a partial release, a controller that is absent is unknown.
    pub controllers: ByName<Version>,
    pub crds: ByKind<Arc<Crd>>,
    /// The one API version that this release's CLI uses for each kind.
    pub cli: Arc<ByName<CompactString>>,
    /// For each controller, the API version at which it reads other controllers' kinds.
    pub watches: Arc<ByName<ByName<CompactString>>>,
}

impl Release {
    pub fn api(&self, kind: impl KindName, version: &str) -> Option<&ApiVersion> {
        self.crds.get(kind)?.version(version)
    }

    pub fn serves(&self, kind: impl KindName, version: &str) -> bool {
        self.api(kind, version).is_some()
    }

    pub fn storage(&self, kind: impl KindName) -> Option<&str> {
        self.crds.get(kind).map(|crd| crd.storage())
    }

    /// The kinds that this release's CLI asks for at a version that `cluster` does not serve.
    pub fn cli_cannot_read<'r>(&'r self, cluster: &Release) -> impl Iterator<Item = (&'r str, &'r str)> {
        let asked = self.cli.iter().map(|(kind, version)| (kind.as_str(), version.as_str()));
        asked.filter(|(kind, version)| cluster.crds.contains(*kind) && !cluster.serves(kind, version))
    }

    /// The oldest Kubernetes that this release accepts.
    pub fn kubernetes_floor(&self) -> Option<Version> {
        self.kubernetes.split_whitespace().filter_map(|bound| parse_version(bound.strip_prefix(">=")?)).min()
    }

    /// A bare minor stands for its newest patch.
    pub fn accepts_kubernetes(&self, kubernetes: &LooseVersion) -> bool {
        let within = |bound: &str| {
            let Some(limit) = bound.get(2..).and_then(parse_version) else { return true };
            let patch = if kubernetes.has_patch { kubernetes.version.patch } else { limit.patch };
            let version = Version::new(kubernetes.version.major, kubernetes.version.minor, patch);
            if bound.starts_with("<=") { version <= limit } else { version >= limit }
        };
        self.kubernetes.split("||").any(|range| range.split_whitespace().all(within))
    }
}

/// One line of `releases.jsonl`: what a release changed from the one before. Null takes a key away.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    version: Version,
    date: CompactString,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    coverage: Option<Coverage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    kubernetes: Option<CompactString>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    controllers: ByName<Option<Version>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    cli: ByName<Option<CompactString>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    watches: ByName<Option<ByName<CompactString>>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    crds: ByName<Option<Arc<Crd>>>,
}

/// In the file, a kind of Flux's stands under its name, and any other under `Kind.group`.
fn by_stored_key(crds: &ByKind<Arc<Crd>>) -> ByName<Arc<Crd>> {
    let key = |crd: &Crd| match super::is_flux_group(&crd.group) {
        true => crd.kind.clone(),
        false => format!("{}.{}", crd.kind, crd.group).into(),
    };
    crds.values().map(|crd| (key(crd), crd.clone())).collect()
}

fn patched<T: Clone>(before: &ByName<T>, changes: ByName<Option<T>>) -> ByName<T> {
    let mut after = before.clone();
    for (key, change) in changes {
        match change {
            Some(value) => after.insert(key, value),
            None => after.remove(&key),
        };
    }
    after
}

fn patched_shared<T: Clone>(before: &Arc<ByName<T>>, changes: ByName<Option<T>>) -> Arc<ByName<T>> {
    if changes.is_empty() { before.clone() } else { Arc::new(patched(before, changes)) }
}

fn changes<T: Clone + PartialEq>(before: &ByName<T>, after: &ByName<T>) -> ByName<Option<T>> {
    let changed = before.keys().chain(after.keys()).filter(|key| before.get(*key) != after.get(*key));
    changed.map(|key| (key.clone(), after.get(key).cloned())).collect()
}

fn before_the_first() -> Release {
    Release {
        version: Version::new(0, 0, 0),
        date: CompactString::default(),
        kubernetes: CompactString::default(),
        coverage: Coverage::Full,
        controllers: ByName::new(),
        crds: ByKind::default(),
        cli: Arc::default(),
        watches: Arc::default(),
    }
}

/// At least one release, oldest first.
pub fn from_lines(text: &str) -> Result<Vec<Release>> {
    let origin = before_the_first();
    let mut releases: Vec<Release> = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let line: Line = serde_json::from_str(line).with_context(|| format!("release {}", index + 1))?;
        let before = releases.last().unwrap_or(&origin);
        ensure!(before.version < line.version, "release {} is out of order", line.version);
        releases.push(Release {
            version: line.version,
            date: line.date,
            kubernetes: line.kubernetes.unwrap_or_else(|| before.kubernetes.clone()),
            coverage: line.coverage.unwrap_or_default(),
            controllers: patched(&before.controllers, line.controllers),
            crds: match line.crds.is_empty() {
                true => before.crds.clone(),
                false => patched(&by_stored_key(&before.crds), line.crds).into_values().collect(),
            },
            cli: patched_shared(&before.cli, line.cli),
            watches: patched_shared(&before.watches, line.watches),
        });
    }
    ensure!(!releases.is_empty(), "it lists no release");
    Ok(releases)
}

pub fn to_lines(releases: &[Release]) -> Result<String> {
    let origin = before_the_first();
    let mut text = String::new();
    for (before, release) in std::iter::once(&origin).chain(releases).zip(releases) {
        text += &serde_json::to_string(&Line {
            version: release.version.clone(),
            date: release.date.clone(),
            coverage: (release.coverage != Coverage::Full).then_some(release.coverage),
            kubernetes: (release.kubernetes != before.kubernetes).then(|| release.kubernetes.clone()),
            controllers: changes(&before.controllers, &release.controllers),
            cli: changes(&before.cli, &release.cli),
            watches: changes(&before.watches, &release.watches),
            crds: changes(&by_stored_key(&before.crds), &by_stored_key(&release.crds)),
        })?;
        text.push('\n');
    }
    Ok(text)
}
