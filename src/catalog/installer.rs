//! Which Flux release another installer brings: `rules/installers.yaml`.

use std::collections::BTreeMap;

use semver::Version;
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Installers {
    community_chart: BTreeMap<Version, Version>,
    /// By Flux release.
    operator: BTreeMap<Version, Version>,
    /// From this operator on, an artifact cannot bring a minor that the operator does not hold.
    pub operator_keeps_to_its_minors: Version,
    terraform_provider: BTreeMap<Version, Version>,
}

/// A version of an installer, and the Flux release that it brings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shipment<'i> {
    pub installer: &'i Version,
    pub flux: &'i Version,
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

    pub fn charts(&self) -> Vec<Shipment<'_>> {
        self.community_chart.iter().map(|(installer, flux)| Shipment { installer, flux }).collect()
    }

    pub fn operators(&self) -> Vec<Shipment<'_>> {
        self.operator.iter().map(|(flux, installer)| Shipment { installer, flux }).collect()
    }

    pub fn terraform_providers(&self) -> Vec<Shipment<'_>> {
        self.terraform_provider.iter().map(|(installer, flux)| Shipment { installer, flux }).collect()
    }
}
