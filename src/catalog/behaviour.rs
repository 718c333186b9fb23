//! What changes with a release although the schema does not: `rules/behaviours.yaml`.

use std::collections::BTreeMap;

use semver::Version;
use serde::Deserialize;

use super::condition::{Condition, Pattern};
use crate::yaml::Node;

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Behaviours {
    pub behaviours: Vec<Behaviour>,
    pub cloud_registries: BTreeMap<String, Pattern>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Behaviour {
    pub id: String,
    pub release: Version,
    /// The release in which it stops mattering.
    pub until: Option<Version>,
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
    /// Which objects it hits. Without this or `rule` it cannot be detected, and only plans and notes show it.
    #[serde(default)]
    pub affects: Vec<Affected>,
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
    pub fn is_detectable(&self) -> bool {
        self.rule.is_some() || !self.affects.is_empty()
    }

    pub fn concerns(&self, uses_kind: impl Fn(&str) -> bool) -> bool {
        self.kinds.is_empty() || self.kinds.iter().any(|kind| uses_kind(kind))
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
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Affected {
    pub kind: String,
    /// A finding points at the field of the first.
    pub when: Vec<Condition>,
    /// The Secret of `spec.secretRef` has one of these keys.
    #[serde(default)]
    pub secret_has: Vec<String>,
    /// The Secret of `spec.secretRef` lacks one of these keys.
    #[serde(default)]
    pub secret_lacks: Vec<String>,
    /// What other objects must show besides.
    #[serde(default)]
    pub only_if: Vec<Circumstance>,
    /// It hits nearly every object of the kind, so one finding stands for all.
    #[serde(default)]
    pub once: bool,
    pub set: Option<Assignment>,
    /// A field that `fix --unsafe` deletes.
    pub delete: Option<String>,
}

/// A fact that lies outside the affected object.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Circumstance {
    /// Its ServiceAccount has none.
    NoPullSecret,
    /// No FluxInstance has the operator set up object-level identity.
    NoOperatorIdentity,
    /// Its controller is not granted `create` on serviceaccounts/token.
    NoTokenPermission,
    /// The ConfigMap of its `kubeConfig` has `audiences`, and the ServiceAccount the annotations that replace it.
    AudiencesBesideAnnotations,
}

impl Affected {
    pub fn reads_secret(&self) -> bool {
        !self.secret_has.is_empty() || !self.secret_lacks.is_empty()
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assignment {
    pub field: String,
    pub value: Node,
    pub safe: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GateSetting {
    pub controller: String,
    pub gate: String,
    pub value: bool,
}
