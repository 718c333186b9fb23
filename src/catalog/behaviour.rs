//! What changes with a release although the schema does not: `rules/behaviours.yaml` and `rules/faults.yaml`.

use std::collections::BTreeMap;

use semver::Version;
use serde::Deserialize;

use super::affected::Affected;
use super::condition::Pattern;
use super::{Catalog, short};

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Behaviours {
    pub behaviours: Vec<Behaviour>,
    #[serde(default)]
    pub cloud_registries: BTreeMap<String, Pattern>,
}

impl Behaviours {
    /// The fault that a finding's `change` names.
    pub fn fault(&self, change: Option<&str>) -> Option<&Behaviour> {
        let id: &str = change?;
        self.behaviours.iter().find(|behaviour| behaviour.is_fault() && behaviour.id == id)
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Behaviour {
    pub id: String,
    /// The first release that has it.
    pub release: Version,
    /// The release in which it stops mattering.
    pub until: Option<Version>,
    /// It is a fault, and this is the first release without it.
    pub mended_in: Option<Version>,
    /// Where upstream shows it, as a path on GitHub.
    pub source: String,
    /// The first release on which the advice can be followed.
    pub possible_from: Option<Version>,
    pub change: String,
    pub advice: String,
    #[serde(default)]
    pub effect: Effect,
    /// Reported also once the release is installed.
    #[serde(default)]
    pub lasting: bool,
    /// It can restart pods, reinstall a release or repeat work, which a plan's summary says.
    #[serde(default)]
    pub disrupts: bool,
    /// What it hits. Without this or `rule` it cannot be detected, and only plans and notes show it.
    #[serde(default)]
    pub affects: Vec<Affected>,
    /// `affects` sees only some of what it hits, so plans and notes show it in any case.
    #[serde(default)]
    pub partly: bool,
    /// The rule that detects it in code.
    pub rule: Option<super::Rule>,
    /// It matters only to users of one of these kinds.
    #[serde(default)]
    pub kinds: Vec<String>,
    /// It matters only to those who come from before this release.
    pub only_from_before: Option<Version>,
    pub unless_gate: Option<GateSetting>,
}

impl Behaviour {
    /// Whether the lack of a finding shows that it hits nothing.
    pub fn is_detectable(&self) -> bool {
        !self.partly && (self.rule.is_some() || !self.affects.is_empty())
    }

    pub fn concerns(&self, uses_kind: impl Fn(&str) -> bool) -> bool {
        self.kinds.is_empty() || self.kinds.iter().any(|kind| uses_kind(kind))
    }

    pub fn is_fault(&self) -> bool {
        self.mended_in.is_some()
    }

    pub fn is_in(&self, release: &Version) -> bool {
        self.release <= *release && self.mended_in.as_ref().or(self.until.as_ref()).is_none_or(|end| release < end)
    }

    /// Whether going from one release to the other brings it.
    pub fn arrives(&self, from: &Version, to: &Version) -> bool {
        !self.is_in(from) && self.is_in(to)
    }

    /// The releases that have it: `2.7`, or for a fault `2.9.1` or `2.5.0 to 2.7.3`.
    pub fn releases(&self, catalog: &Catalog) -> String {
        if !self.is_fault() {
            return short(&self.release);
        }
        let last = catalog.releases().iter().rfind(|release| self.is_in(&release.version));
        match last.filter(|last| last.version != self.release) {
            Some(last) => format!("{} to {}", self.release, last.version),
            None => self.release.to_string(),
        }
    }

    /// What changes and when, as a finding or a plan says it.
    pub fn statement(&self, catalog: &Catalog) -> String {
        let (releases, change) = (self.releases(catalog), &self.change);
        match &self.mended_in {
            Some(mended) => format!("In Flux {releases}: {change} Flux {mended} mends that."),
            None => format!("From Flux {releases}: {change}"),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    /// Worth knowing.
    #[default]
    Note,
    /// The object keeps working, in another way.
    Changes,
    /// The object stops working.
    Breaks,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GateSetting {
    pub controller: String,
    pub gate: String,
    pub value: bool,
}
