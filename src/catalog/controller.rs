//! The controllers, and their flags and feature gates: `rules/controllers.yaml`.

use std::collections::BTreeMap;

use semver::Version;
use serde::Deserialize;

pub const CONTROLLERS: [&str; 7] = [
    "source-controller",
    "kustomize-controller",
    "helm-controller",
    "notification-controller",
    "image-reflector-controller",
    "image-automation-controller",
    "source-watcher",
];

#[derive(Debug, Default, Deserialize)]
pub struct Switches {
    pub flags: Vec<Flag>,
    /// By controller, then by name.
    pub gates: BTreeMap<String, BTreeMap<String, Gate>>,
    pub operator: OperatorExtension,
}

/// What the Flux Operator adds to the CRDs that it installs.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OperatorExtension {
    pub kinds: Vec<String>,
    /// By kind, the field that then admits them.
    pub fields: BTreeMap<String, String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Flag {
    pub name: String,
    /// Every controller when empty.
    #[serde(default)]
    pub controllers: Vec<String>,
    pub since: Option<Version>,
    pub removed: Option<Version>,
    pub replacement: Option<String>,
    /// The `provider` that ImageRepositories need instead.
    pub provider: Option<String>,
    /// The first release that has that field.
    pub replaceable_from: Option<Version>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gate {
    pub since: Option<Version>,
    pub removed: Option<Version>,
    /// From this release it is accepted but has no effect.
    pub ignored: Option<Version>,
    /// It records an intent that must first be carried over, so `fix` does not simply delete it.
    #[serde(default)]
    pub keep: bool,
}

impl Switches {
    pub fn flag(&self, controller: &str, name: &str) -> Option<&Flag> {
        let applies =
            |flag: &&Flag| flag.controllers.is_empty() || flag.controllers.iter().any(|own| own == controller);
        self.flags.iter().filter(applies).find(|flag| flag.name == name)
    }

    pub fn gate(&self, controller: &str, name: &str) -> Option<&Gate> {
        self.gates.get(controller)?.get(name)
    }
}
