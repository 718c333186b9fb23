//! Which Flux each cluster runs, how it was installed, and which files it reads.

mod built;
mod conclude;
mod entry;
mod external;
mod image;
mod live;
mod manifests;
mod objects;
mod pin;
mod reads;
mod text;

use std::sync::Arc;

use compact_str::CompactString;
use semver::Version;
use serde::Serialize;

pub use built::refine;
pub use image::Image;
pub use pin::range_admits;

use super::{Argument, BuildId, Cluster, FileId, Graph, Location, Repository, usage::Usage};
use crate::catalog::{ByName, Catalog, LooseVersion, Release};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    #[default]
    Unknown,
    ReleaseManifest,
    FluxInstall,
    Bootstrap,
    OciManifests,
    HelmChart,
    Terraform,
    Operator,
    CloudExtension,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Method::Unknown => "unknown",
            Method::ReleaseManifest => "release manifest",
            Method::FluxInstall => "flux install",
            Method::Bootstrap => "bootstrap",
            Method::OciManifests => "OCI manifests",
            Method::HelmChart => "Helm chart",
            Method::Terraform => "Terraform",
            Method::Operator => "Flux Operator",
            Method::CloudExtension => "cloud extension",
        }
    }
}

/// One Deployment of a controller. Shards are several of one name.
#[derive(Clone, Debug)]
pub struct Controller {
    pub name: &'static str,
    pub deployment: String,
    pub image: Image,
    /// Where the image is decided.
    pub location: Option<Location>,
}

/// One cluster's Flux, as Git or the cluster itself shows it.
#[derive(Clone, Debug, Default)]
pub struct Install {
    /// A context, a snapshot's name, or a directory of the repository.
    pub name: String,
    pub method: Method,
    /// May be newer than the catalog.
    pub version: Option<Version>,
    /// The catalog's nearest release, with the CRDs that are really installed.
    pub release: Option<Release>,
    /// The release, or a part of it, is newer than the catalog.
    pub is_newer: bool,
    pub evidence: Vec<String>,
    /// Where Git states the version.
    pub location: Option<Location>,
    /// A range of Flux versions within which something upgrades unattended.
    pub range: Option<String>,
    pub namespace: Option<String>,
    pub controllers: Vec<Controller>,
    /// The served versions of each kind, where the CRDs were seen.
    pub served: Arc<ByName<Vec<CompactString>>>,
    /// Each controller's arguments.
    pub arguments: Vec<(&'static str, String)>,
    pub kubernetes: Option<LooseVersion>,
    /// Indexes the clusters that were read.
    pub live: Option<usize>,
    /// What Git says of this live cluster.
    pub in_git: Option<Box<Install>>,
    /// The build that the cluster starts from.
    pub entry: Option<BuildId>,
    /// The scanned files that it reads, sorted. Empty if that is not known.
    pub reads: Vec<FileId>,
    /// A script or Terraform sets it up from a path that is not known.
    pub may_read_anything: bool,
    /// The user named another release than the one that was detected.
    is_assumed: bool,
    /// The lines of `evidence` that the conclusion added.
    explanation: Vec<String>,
    /// The names below `spec` in each CRD's storage version, where its schema was seen.
    fields: Arc<ByName<Vec<CompactString>>>,
    /// What a header, a label or a pin says the version is, and where.
    claim: Option<(Version, String)>,
}

impl Install {
    /// Stands in when nothing shows an installation.
    pub(super) fn undetected(arguments: &[Argument<'_>]) -> Self {
        Self { arguments: by_controller(arguments.iter()), ..Self::default() }
    }

    /// The value of a feature gate, if the controller's arguments set it.
    pub fn gate(&self, controller: &str, gate: &str) -> Option<bool> {
        let settings = self.flag(controller, "feature-gates").flat_map(|gates| gates.split(','));
        let values = settings.filter_map(|setting| setting.split_once('=')).filter(|(name, _)| name.trim() == gate);
        values.last().map(|(_, value)| matches!(value.trim(), "true" | "True" | "TRUE" | "1" | "t" | "T"))
    }

    pub fn has_helm_gate(&self, gate: &str) -> bool {
        self.gate("helm-controller", gate) == Some(true)
    }

    /// Every value of a repeatable flag, named without its dashes.
    pub fn flag<'s>(&'s self, controller: &'s str, name: &'s str) -> impl Iterator<Item = &'s str> {
        let own = self.arguments.iter().filter(move |(own, _)| *own == controller);
        own.filter_map(move |(_, argument)| argument.strip_prefix("--")?.strip_prefix(name)?.strip_prefix('='))
    }

    fn claimed(&self) -> Option<&Version> {
        self.claim.as_ref().map(|(version, _)| version)
    }

    /// The user named no other release than the one that was detected.
    pub fn is_as_detected(&self) -> bool {
        !self.is_assumed
    }

    /// Neither the user nor the cluster says that it runs another release than Git does.
    pub fn is_as_in_git(&self) -> bool {
        !self.is_assumed && (self.live.is_none() || self.in_git.as_ref().is_some_and(|git| git.version == self.version))
    }

    /// Whether it is known to read the file.
    pub fn has_file(&self, file: FileId) -> bool {
        self.reads.binary_search(&file).is_ok()
    }

    /// Whether it is known that the kind's CRD is not installed.
    pub fn lacks(&self, kind: &str) -> bool {
        !self.served.is_empty() && !self.served.contains_key(kind)
    }

    /// The registry and path of the controllers' images, unless they are upstream's.
    pub fn registry(&self) -> Option<&str> {
        self.controllers
            .iter()
            .map(|controller| controller.image.registry())
            .find(|registry| !matches!(*registry, "ghcr.io/fluxcd" | ""))
    }

    /// Takes the user's word for the version. Detected CRDs stay only if they agree with it.
    pub fn assume(&mut self, version: &Version, catalog: &Catalog) {
        if self.version.as_ref() != Some(version) {
            let detected = self.version.as_ref().map(|detected| format!(", although the rest says {detected}"));
            let line: String = format!("--current says {version}{}", detected.unwrap_or_default());
            self.evidence.insert(0, line.clone());
            self.explanation.push(line);
            (self.version, self.is_assumed) = (Some(version.clone()), true);
            self.release = Some(catalog.at(version).clone());
        }
    }
}

fn by_controller<'s, 'a: 's>(arguments: impl Iterator<Item = &'s Argument<'a>>) -> Vec<(&'static str, String)> {
    arguments.flat_map(|argument| argument.controllers.iter().map(|name| (*name, argument.text.clone()))).collect()
}

/// What detection reads.
#[derive(Clone, Copy)]
pub struct Scanned<'s, 'a> {
    pub catalog: &'s Catalog,
    pub repository: &'a Repository,
    pub usage: &'s Usage<'a>,
    pub arguments: &'s [Argument<'a>],
}

/// The live clusters first, each merged with what Git says of it; then those known from Git alone.
pub fn detect(scanned: Scanned<'_, '_>, graph: &mut Graph, clusters: &[Cluster]) -> Vec<Install> {
    let mut from_git = entry::installs(scanned, graph);
    let mut installs: Vec<Install> = Vec::new();
    for (index, cluster) in clusters.iter().enumerate() {
        let mut install = live::observe(cluster, scanned.catalog);
        install.live = Some(index);
        let starts = live::builds(cluster, scanned, graph);
        install.reads = reads::files_read(&starts, &[], scanned.usage, graph);
        let by_path = from_git.iter().position(|known| known.entry.is_some_and(|entry| starts.contains(&entry)));
        let only_one = (clusters.len() == 1 && from_git.len() == 1).then_some(0);
        if let Some(in_git) = by_path.or(only_one).map(|position| from_git.remove(position)) {
            install.adopt(in_git);
        }
        installs.push(install);
    }
    installs.extend(from_git);
    installs
}

impl Install {
    fn adopt(&mut self, in_git: Install) {
        // A cluster cannot show that Terraform or an OCI artifact is behind its bootstrap.
        if matches!(self.method, Method::Unknown | Method::Bootstrap) && in_git.method != Method::Unknown {
            self.method = in_git.method;
        }
        if self.version.is_none() {
            (self.version, self.release) = (in_git.version.clone(), in_git.release.clone());
            self.evidence.extend(in_git.evidence.iter().cloned());
        }
        self.reads.extend(&in_git.reads);
        self.reads.sort_unstable();
        self.reads.dedup();
        self.range = self.range.take().or(in_git.range.clone());
        (self.entry, self.location) = (in_git.entry, in_git.location.clone());
        self.in_git = Some(Box::new(in_git));
    }
}
