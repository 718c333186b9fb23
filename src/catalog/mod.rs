//! What each Flux release serves, stores, needs and changes, loaded from `rules/`.

mod affected;
mod amendment;
mod behaviour;
mod by_kind;
mod condition;
mod controller;
mod export;
mod helm;
pub mod import;
mod installer;
mod kubernetes;
mod lifecycle;
pub mod managers;
mod migration;
mod release;
mod rule;
mod schema;
mod spelling;
mod version;

use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use semver::Version;
use serde::de::DeserializeOwned;

pub use affected::{Affected, Circumstance, Related};
pub use behaviour::{Behaviour, Behaviours, Effect};
pub use by_kind::{ByKind, GroupKind, KindName};
pub use condition::Condition;
pub use controller::{CONTROLLERS, Flag, Switches};
pub use helm::HelmChange;
pub use installer::{Installers, Shipment};
pub use kubernetes::RetiredApi;
pub use lifecycle::{Kind, Lifecycle};
pub use migration::{FieldMigration, ListEnd, Migrations, RepairOperation, RewriteStep};
pub use release::{ByName, Coverage, Crd, Release};
pub use rule::{Rule, Topic};
pub use schema::{Schema, Schemas};
pub use spelling::nearest;
pub use version::{LooseVersion, compare_api_versions, minor_of, parse_version, short};

#[derive(Debug)]
pub struct Catalog {
    /// Oldest first, and never empty.
    releases: Vec<Release>,
    kinds: ByKind<Kind>,
    pub schemas: Schemas,
    pub migrations: Migrations,
    /// Field managers from the user's config, which outrank the built-in ones.
    pub own_managers: Vec<managers::KnownManager>,
    /// A stored update added to the built-in releases.
    pub updated: bool,
}

/// The API groups of Flux 2. The Flux Operator's and Flux v1's are not among them.
pub fn is_flux_group(group: &str) -> bool {
    group == "toolkit.fluxcd.io" || group.ends_with(".toolkit.fluxcd.io") || group.ends_with(".extensions.fluxcd.io")
}

/// The API groups of the Helm Operator, which came with Flux v1.
pub const FLUX_V1_GROUPS: [&str; 2] = ["helm.fluxcd.io", "flux.weave.works"];

/// Whether other well-known projects have a kind of this name too.
pub fn is_common_kind(kind: &str) -> bool {
    matches!(kind, "Alert" | "Bucket" | "Provider" | "Receiver")
}

/// A test loads every embedded file, so a failure here cannot reach a user.
fn embedded<T: DeserializeOwned>(text: &str) -> T {
    crate::yaml::from_data_file("rules/", text).expect("the embedded rules are valid")
}

/// Likewise for a table that the build script has turned into JSON.
macro_rules! compiled {
    ($table:literal) => {
        serde_json::from_str(include_str!(concat!(env!("OUT_DIR"), "/", $table, ".json"))).expect(concat!(
            "rules/",
            $table,
            ".yaml is valid"
        ))
    };
}

impl Catalog {
    pub fn behaviours(&self) -> &'static Behaviours {
        static LOADED: LazyLock<Behaviours> = LazyLock::new(|| {
            let mut all: Behaviours = compiled!("behaviours");
            let faults: Behaviours = compiled!("faults");
            all.behaviours.extend(faults.behaviours);
            all
        });
        &LOADED
    }

    pub fn managers(&self) -> &'static managers::Managers {
        static LOADED: LazyLock<managers::Managers> =
            LazyLock::new(|| embedded(include_str!("../../rules/managers.yaml")));
        &LOADED
    }

    pub fn switches(&self) -> &'static Switches {
        static LOADED: LazyLock<Switches> = LazyLock::new(|| compiled!("controllers"));
        &LOADED
    }

    pub fn installers(&self) -> &'static Installers {
        static LOADED: LazyLock<Installers> = LazyLock::new(|| embedded(include_str!("../../rules/installers.yaml")));
        &LOADED
    }

    pub fn built_in() -> Result<Self> {
        let releases = release::from_lines(include_str!("../../rules/catalog/releases.jsonl"))?;
        let schemas = Schemas::from_lines(include_str!("../../rules/catalog/schemas.jsonl").lines().map(Into::into))?;
        let mut catalog = Self::new(releases, schemas);
        catalog.migrations.load("rules/migrations.yaml", include_str!("../../rules/migrations.yaml"))?;
        Ok(catalog)
    }

    fn new(releases: Vec<Release>, schemas: Schemas) -> Self {
        Self {
            kinds: lifecycle::derive(&releases),
            releases,
            schemas,
            migrations: Migrations::default(),
            own_managers: Vec::new(),
            updated: false,
        }
    }

    pub fn releases(&self) -> &[Release] {
        &self.releases
    }

    /// The last patch of the oldest minor that upstream still supports.
    pub fn oldest_supported(&self) -> &Release {
        const SUPPORTED_MINORS: usize = 3;
        self.last_patches().rev().take(SUPPORTED_MINORS).last().unwrap_or(self.newest())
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

    pub fn kind(&self, name: impl KindName) -> Option<&Kind> {
        self.kinds.get(name)
    }

    pub fn flux_kind(&self, group: &str, kind: &str) -> Option<&Kind> {
        self.kind(GroupKind { group, kind }).filter(|_| is_flux_group(group))
    }

    /// A field that the storage version fills in by default and that `version` lacks. While an applier's managedFields
    /// entry names `version`, the API server then refuses its apply at any newer one.
    pub fn default_unknown_to(&self, release: &Release, kind: &str, version: &str) -> Option<&str> {
        let schema = |version: &str| Some(self.schemas.get(&release.api(kind, version)?.schema));
        let (stored, old) = (schema(release.storage(kind)?)?, schema(version)?);
        let mut with_default = stored.properties.iter().filter(|(_, field)| self.schemas.get(field).default.is_some());
        with_default.rfind(|(name, _)| !old.properties.contains_key(*name)).map(|(name, _)| name.as_str())
    }

    /// Whether the release's schemas are an earlier minor's, so that what they lack proves nothing.
    pub fn has_borrowed_schemas(&self, release: &Release) -> bool {
        let same_minor = |other: &&Release| minor_of(&other.version) == minor_of(&release.version);
        self.releases.iter().filter(same_minor).all(|other| other.coverage == Coverage::Partial)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether any version of `kind` in any release declares the field.
    fn ever_declared(catalog: &Catalog, kind: &str, field: &str) -> bool {
        let versions =
            catalog.releases().iter().filter_map(|release| release.crds.get(kind)).flat_map(|crd| &crd.versions);
        let mut schemas = versions.map(|api| &api.schema);
        field == "spec" || schemas.any(|schema| catalog.schemas.declares(schema, field))
    }

    #[test]
    fn every_field_that_the_rules_name_exists_in_some_schema() {
        let catalog = Catalog::built_in().unwrap();
        let mut named: Vec<(&str, String)> = Vec::new();
        for row in &catalog.migrations.fields {
            named.extend(row.destinations().chain([row.field.clone()]).map(|field| (row.kind.as_str(), field)));
        }
        named.extend(catalog.migrations.hints.iter().map(|hint| (hint.kind.as_str(), hint.r#use.clone())));
        for rule in &catalog.migrations.constraints {
            named.extend(
                rule.kinds.iter().flat_map(|kind| rule.when.iter().map(|test| (kind.as_str(), test.field.clone()))),
            );
        }
        for affected in catalog.behaviours().behaviours.iter().flat_map(|behaviour| &behaviour.affects) {
            let Some(kind) = &affected.kind else { continue };
            let fields = affected.when.iter().flat_map(Condition::fields).filter(|field| field.starts_with("spec"));
            named.extend(fields.map(|field| (kind.as_str(), field)));
        }
        // What lies below `values` is the chart's, and no CRD describes it.
        named.retain(|(kind, field)| !field.starts_with("spec.values.") && !ever_declared(&catalog, kind, field));
        assert_eq!(named, []);
    }

    #[test]
    fn a_rewrite_is_possible_from_the_release_that_its_row_names() {
        let catalog = Catalog::built_in().unwrap();
        for row in catalog.migrations.fields.iter().filter(|row| !row.rewrite.is_empty()) {
            let first = catalog.releases().iter().find(|release| {
                let stored = release.storage(&row.kind).and_then(|version| release.api(&row.kind, version));
                stored.is_some_and(|api| row.destinations().all(|field| catalog.schemas.declares(&api.schema, &field)))
            });
            assert_eq!(first.map(|release| &release.version), row.possible_from.as_ref(), "{}", row.id);
        }
    }

    #[test]
    fn embedded_tables_name_known_releases_and_controllers() {
        let catalog = Catalog::built_in().unwrap();
        for behaviour in &catalog.behaviours().behaviours {
            for release in [&behaviour.until, &behaviour.mended_in].into_iter().flatten().chain([&behaviour.release]) {
                catalog.resolve(&release.to_string()).unwrap();
            }
            assert!(behaviour.is_in(&behaviour.release), "{}", behaviour.id);
            assert!(behaviour.kinds.iter().all(|kind| catalog.kind(kind).is_some()), "{}", behaviour.id);
        }
        assert!(catalog.switches().gates.keys().all(|name| CONTROLLERS.contains(&name.as_str())));
        assert_eq!(catalog.installers().flux_in_chart(&Version::new(2, 14, 1)), Some(&Version::new(2, 4, 0)));
        assert_eq!(catalog.installers().flux_in_chart(&Version::new(2, 99, 0)), None);
    }
}
