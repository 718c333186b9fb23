//! What each Flux release serves, stores, needs and changes, loaded from `rules/`.

mod amendment;
mod export;
pub mod import;
mod lifecycle;
mod pages;
mod release;
mod schema;
mod version;

use anyhow::{Context, Result, bail};
use semver::Version;

pub use lifecycle::{Kind, Lifecycle};
pub use pages::{RulePage, nearest, rule_page, rule_pages};
pub use release::{ApiVersion, ByName, Coverage, Crd, Release};
pub use schema::{Schema, Schemas};
pub use version::{LooseVersion, compare_api_versions, minor_of, parse_version, short};

#[derive(Debug)]
pub struct Catalog {
    /// Oldest first, and never empty.
    releases: Vec<Release>,
    kinds: ByName<Kind>,
    pub schemas: Schemas,
    /// A stored update added to the built-in releases.
    pub updated: bool,
}

/// The API groups of Flux 2. The Flux Operator's and Flux v1's are not among them.
pub fn is_flux_group(group: &str) -> bool {
    group == "toolkit.fluxcd.io" || group.ends_with(".toolkit.fluxcd.io") || group.ends_with(".extensions.fluxcd.io")
}

impl Catalog {
    pub fn built_in() -> Result<Self> {
        let releases = release::from_lines(include_str!("../../rules/catalog/releases.jsonl"))?;
        let schemas = Schemas::from_lines(include_str!("../../rules/catalog/schemas.jsonl").lines().map(Into::into))?;
        Ok(Self::new(releases, schemas))
    }

    fn new(releases: Vec<Release>, schemas: Schemas) -> Self {
        Self { kinds: lifecycle::derive(&releases), releases, schemas, updated: false }
    }

    pub fn releases(&self) -> &[Release] {
        &self.releases
    }

    pub fn newest(&self) -> &Release {
        &self.releases[self.releases.len() - 1]
    }

    /// The release itself, or else the nearest older one, or else the oldest.
    pub fn at(&self, version: &Version) -> &Release {
        &self.releases[self.releases.partition_point(|release| release.version <= *version).saturating_sub(1)]
    }

    pub fn last_patch(&self, minor: (u64, u64)) -> Option<&Release> {
        self.releases.iter().rfind(|release| minor_of(&release.version) == minor)
    }

    /// The last patch of every minor, oldest first.
    pub fn last_patches(&self) -> impl DoubleEndedIterator<Item = &Release> {
        self.releases.chunk_by(|a, b| minor_of(&a.version) == minor_of(&b.version)).filter_map(<[Release]>::last)
    }

    /// A version as a user writes it. A bare minor means its newest patch; the result need not be in the catalog.
    pub fn normalise(&self, text: &str) -> Result<Version> {
        let loose = LooseVersion::parse(text)
            .with_context(|| format!("`{text}` is not a Flux version such as 2.6 or v2.6.4"))?;
        let newest_patch = self.last_patch(minor_of(&loose.version)).filter(|_| !loose.has_patch);
        Ok(newest_patch.map_or(loose.version, |release| release.version.clone()))
    }

    /// As [`Self::normalise`], for a release that must be known.
    pub fn resolve(&self, text: &str) -> Result<&Release> {
        let version = self.normalise(text)?;
        let release = self.at(&version);
        if release.version != version {
            let (oldest, newest) = (&self.releases[0].version, &self.newest().version);
            bail!(
                "Flux {text} is not in the catalog, which covers {oldest} to {newest}; `fluxaudit catalog update` adds newer releases"
            );
        }
        Ok(release)
    }

    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.kinds.values()
    }

    /// Flux's kinds have distinct names, but other projects use them too: check the group.
    pub fn kind(&self, name: &str) -> Option<&Kind> {
        self.kinds.get(name)
    }

    pub fn flux_kind(&self, group: &str, name: &str) -> Option<&Kind> {
        self.kind(name).filter(|kind| kind.group == group)
    }

    /// Whether the release's schemas are an earlier minor's, so that what they lack proves nothing.
    pub fn has_borrowed_schemas(&self, release: &Release) -> bool {
        let same_minor = |other: &&Release| minor_of(&other.version) == minor_of(&release.version);
        self.releases.iter().filter(same_minor).all(|other| other.coverage == Coverage::Partial)
    }
}
