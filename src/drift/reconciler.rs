//! How a Kustomization or a HelmRelease treats each of its objects.

use semver::Version;
use serde_json::Value;

use super::features::{Feature, release_of};
use super::fields::{ManagerClass, Writer};
use super::ignore::{IgnoreRule, is_within};
use super::upgrade::Method;
use crate::inventory::Install;
use crate::yaml::Node;

pub const KUSTOMIZE_PREFIX: &str = "kustomize.toolkit.fluxcd.io/";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detection {
    Disabled,
    Warn,
    Enabled,
}

#[derive(Debug)]
pub struct Reconciler {
    pub release: Version,
    /// None for a Kustomization.
    pub helm: Option<Detection>,
    override_managers: Vec<String>,
    ignore: Vec<IgnoreRule>,
    force: bool,
    /// None repeats the method of the last revision.
    upgrades_server_side: Option<bool>,
}

/// Why Flux leaves a difference alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exemption {
    /// A label or annotation, such as `reconcile: disabled`.
    Skipped(&'static str),
    Merge,
    Ignored,
    /// The HelmRelease does not correct drift.
    Uncorrected,
    /// Flux does not compare the field, and applies it only together with another change.
    Uncompared,
}

#[derive(Debug)]
pub struct Policy {
    pub skip: Option<Exemption>,
    pub is_merge: bool,
    pub recreates: bool,
}

impl Reconciler {
    pub fn with_default_flags(definition: &Node, release: &Version) -> Self {
        Self::on_release(definition, release, &Install::default())
    }

    pub fn new(definition: &Node, install: &Install) -> Self {
        Self::on_release(definition, &release_of(install), install)
    }

    fn on_release(definition: &Node, release: &Version, install: &Install) -> Self {
        // The gate that switched Helm drift detection on before there was a field for it.
        let detects_drift: bool = install.gate("helm-controller", "DetectDrift") == Some(true);
        let has = |feature: Feature| feature.is_in(release);
        let helm: Option<Detection> = (definition.str_at("kind") == Some("HelmRelease")).then(|| {
            match definition.str_at("spec.driftDetection.mode").filter(|_| has(Feature::HelmDriftDetection)) {
                Some("enabled") => Detection::Enabled,
                Some("warn") => Detection::Warn,
                _ if detects_drift && !has(Feature::HelmDriftDetection) => Detection::Enabled,
                _ => Detection::Disabled,
            }
        });
        let (overrides, ignores, rules) = match helm {
            Some(mode) => {
                (has(Feature::HelmOverrideManager) && mode != Detection::Disabled, true, "spec.driftDetection.ignore")
            }
            None => (has(Feature::OverrideManager), has(Feature::IgnoreRules), "spec.ignore"),
        };
        let controller: &str = if helm.is_some() { "helm-controller" } else { "kustomize-controller" };
        let named = install.flag(controller, "override-manager").filter(|name| overrides && !name.is_empty());
        Self {
            release: release.clone(),
            helm,
            override_managers: named.map(str::to_owned).collect(),
            ignore: if ignores { IgnoreRule::all_of(definition.at(rules)) } else { Vec::new() },
            force: definition.at(if helm.is_some() { "spec.upgrade.force" } else { "spec.force" }).as_bool()
                == Some(true),
            upgrades_server_side: match definition.str_at("spec.upgrade.serverSideApply") {
                _ if !has(Feature::HelmServerSide) => Some(false),
                Some("enabled") => Some(true),
                Some("disabled") => Some(false),
                _ => None,
            },
        }
    }

    pub fn has(&self, feature: Feature) -> bool {
        feature.is_in(&self.release)
    }

    /// A HelmRelease that detects drift and does not correct it.
    pub fn only_warns(&self) -> bool {
        self.helm == Some(Detection::Warn)
    }

    /// Of a HelmRelease's next upgrade.
    pub fn method(&self, was_server_side: bool) -> Method {
        match self.upgrades_server_side.unwrap_or(was_server_side) {
            true => Method::ServerSide { adopts_updates: !was_server_side },
            false if self.force => Method::Replace,
            false => Method::ClientSide,
        }
    }

    /// The label or annotation that keeps a live object from being deleted when it leaves the manifests.
    pub fn protection(&self, object: &Value) -> Option<&'static str> {
        if self.helm.is_some() {
            let is_kept: bool = object["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep";
            return is_kept.then_some("helm.sh/resource-policy: keep");
        }
        let policies = [
            ("prune", "disabled", "prune: disabled", true),
            ("reconcile", "disabled", "reconcile: disabled", self.has(Feature::ReconcileDisabled)),
            ("ssa", "Ignore", "ssa: Ignore", self.has(Feature::IgnoreBlocksPruning)),
        ];
        let holds = |key: &str, value: &str| self.says(object, &format!("{KUSTOMIZE_PREFIX}{key}"), value);
        policies.into_iter().find(|(key, value, _, exists)| *exists && holds(key, value)).map(|(_, _, name, _)| name)
    }

    fn says(&self, object: &Value, key: &str, wanted: &str) -> bool {
        let values = ["labels", "annotations"].map(|map| object["metadata"][map][key].as_str());
        values.into_iter().flatten().any(|value| match self.has(Feature::PolicyInAnyCase) {
            true => value.eq_ignore_ascii_case(wanted),
            false => value == wanted.to_ascii_lowercase(),
        })
    }

    /// The value of `--override-manager` that names this manager.
    pub fn override_for(&self, manager: &str) -> Option<&str> {
        self.override_managers.iter().map(String::as_str).find(|prefix| manager.starts_with(prefix))
    }

    pub fn class_of(&self, writer: &Writer) -> ManagerClass {
        let manager: &str = &writer.manager;
        let is_flux: bool = match self.helm {
            Some(_) => manager == "helm-controller",
            None => manager == "kustomize-controller" && writer.is_apply,
        };
        let is_leftover: bool = ["before-first-apply", "kustomize-controller"].iter().any(|it| manager.starts_with(it));
        let is_built_in: bool = manager.starts_with("kubectl") || (is_leftover && !writer.is_apply);
        let is_taken: bool =
            self.override_for(manager).is_some() || (self.helm.is_none() && self.has(Feature::Takeover) && is_built_in);
        match (is_flux, is_taken && writer.subresource.is_none()) {
            (true, _) => ManagerClass::Flux,
            (_, true) => ManagerClass::TakenOver,
            _ => ManagerClass::Foreign,
        }
    }

    pub fn ignored_paths(&self, object: &Value) -> Vec<&str> {
        self.ignore
            .iter()
            .filter(|rule| rule.selects(object))
            .flat_map(|rule| &rule.paths)
            .map(String::as_str)
            .collect()
    }

    pub fn ignores(&self, object: &Value, pointer: &str) -> bool {
        self.ignored_paths(object).into_iter().any(|ignored| is_within(pointer, ignored))
    }

    /// Either side is null where it is missing or unknown.
    pub fn policy(&self, git: &Value, live: &Value) -> Policy {
        let says = |object: &Value, key: &str, wanted: &str| self.says(object, key, wanted);
        let either = |key: &str, wanted: &str| says(git, key, wanted) || says(live, key, wanted);
        if let Some(mode) = self.helm {
            let skip: Option<Exemption> = if either("helm.toolkit.fluxcd.io/driftDetection", "disabled") {
                Some(Exemption::Skipped("driftDetection: disabled"))
            } else if self.ignored_paths(git).contains(&"") {
                Some(Exemption::Ignored)
            } else {
                (mode != Detection::Enabled).then_some(Exemption::Uncorrected)
            };
            return Policy { skip, is_merge: false, recreates: false };
        }
        let [reconcile, ssa, force] = ["reconcile", "ssa", "force"].map(|key| format!("{KUSTOMIZE_PREFIX}{key}"));
        let skips: [(&str, bool); 3] = [
            ("reconcile: disabled", self.has(Feature::ReconcileDisabled) && either(&reconcile, "disabled")),
            ("ssa: Ignore", self.has(Feature::SkipPolicies) && either(&ssa, "Ignore")),
            (
                "ssa: IfNotPresent",
                self.has(Feature::SkipPolicies) && says(git, &ssa, "IfNotPresent") && !live.is_null(),
            ),
        ];
        Policy {
            skip: skips.into_iter().find(|(_, holds)| *holds).map(|(policy, _)| Exemption::Skipped(policy)),
            is_merge: self.has(Feature::Merge) && either(&ssa, "Merge"),
            recreates: self.force || (self.has(Feature::ForcePerObject) && either(&force, "enabled")),
        }
    }

    /// A failure in one stage keeps that stage and all later ones from being applied.
    pub fn stage(&self, kind: &str) -> u8 {
        match (kind, self.has(Feature::ClassStage)) {
            _ if self.helm.is_some() => 0,
            ("CustomResourceDefinition" | "Namespace", _) | ("ClusterRole", true) => 0,
            (_, true) if kind.ends_with("Class") => 1,
            _ => 2,
        }
    }
}
