//! Which behaviours a Flux release has.

use std::collections::HashMap;
use std::sync::LazyLock;

use semver::Version;
use serde::Deserialize;

use crate::inventory::Install;
use crate::yaml::from_data_file;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Feature {
    ReconcileDisabled,
    Takeover,
    Merge,
    ForcePerObject,
    PolicyInAnyCase,
    /// `ssa: IfNotPresent` and `ssa: Ignore`.
    SkipPolicies,
    OverrideManager,
    NormalisesAllKinds,
    OriginAnnotations,
    HelmDriftDetection,
    DropsInvalidCaBundle,
    ClassStage,
    HelmOverrideManager,
    HelmServerSide,
    /// `ssa: Ignore` also keeps an object from being pruned.
    IgnoreBlocksPruning,
    IgnoreRules,
    MergesImages,
}

#[derive(Deserialize)]
struct History {
    since: HashMap<Feature, Version>,
}

static HISTORY: LazyLock<History> = LazyLock::new(|| {
    from_data_file("rules/drift.yaml", include_str!("../../rules/drift.yaml")).expect("built-in data is valid")
});

impl Feature {
    /// A release candidate counts as its release.
    pub fn is_in(self, release: &Version) -> bool {
        HISTORY
            .since
            .get(&self)
            .is_some_and(|first| Version::new(release.major, release.minor, release.patch) >= *first)
    }
}

/// The installed release. When it is unknown, one that has every behaviour.
pub fn release_of(install: &Install) -> Version {
    install.version.as_ref().or_else(|| HISTORY.since.values().max()).cloned().unwrap_or(Version::new(2, 0, 0))
}
