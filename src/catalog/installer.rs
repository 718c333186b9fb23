//! Which Flux release another installer brings: `rules/installers.yaml`.

use std::collections::BTreeMap;

use semver::Version;
use serde::Deserialize;

use super::version::minor_of;

/// Each table maps the installer's first version with a Flux release to that release.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Installers {
    community_chart: BTreeMap<Version, Version>,
    operator: BTreeMap<Version, Version>,
}

impl Installers {
    pub fn flux_in_chart(&self, chart: &Version) -> Option<&Version> {
        let (newest_known, _) = self.community_chart.last_key_value()?;
        self.community_chart.range(..=chart).next_back().filter(|_| chart <= newest_known).map(|(_, flux)| flux)
    }

    /// The newest known chart version within a range.
    pub fn newest_chart(&self, accepts: impl Fn(&Version) -> bool) -> Option<&Version> {
        self.community_chart.keys().rfind(|chart| accepts(chart))
    }

    /// The newest chart that installs the minor of `flux`, and the release that it installs.
    pub fn chart_for(&self, flux: &Version) -> Option<(&Version, &Version)> {
        self.community_chart.iter().rfind(|(_, installs)| minor_of(installs) == minor_of(flux))
    }

    pub fn operator_for(&self, flux: &Version) -> Option<&Version> {
        self.operator.iter().find(|(_, installs)| minor_of(installs) == minor_of(flux)).map(|(operator, _)| operator)
    }
}
