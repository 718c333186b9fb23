//! All that decides the rendering of one HelmRelease. A fleet has few distinct ones.

use std::collections::BTreeSet;
use std::sync::Arc;

use semver::Version;
use serde::Serialize;
use serde_json::{Value, json};

use super::contents::Reference;
use super::program::Request;
use super::values::{ChartValues, is_unknown};
use crate::catalog::{HelmChange, Release, RetiredApi};
use crate::inventory::{Cluster, Install, Stated, release_name, release_namespace};
use crate::yaml::Node;

/// What a chart can ask of a cluster.
#[derive(Clone, Serialize)]
pub struct Capabilities {
    pub kubernetes: String,
    pub apis: Vec<String>,
}

impl Capabilities {
    fn new(kubernetes: &Version, flux: Option<&Release>, live: Option<&Cluster>) -> Self {
        let retired: Vec<(String, bool)> = RetiredApi::served_by(kubernetes.minor).collect();
        let stable = crate::drift::built_in_kinds().filter(|api| !retired.iter().any(|(known, _)| known == api));
        let mut apis: BTreeSet<String> = stable.map(str::to_owned).collect();
        apis.extend(retired.into_iter().filter(|(_, is_served)| *is_served).map(|(api, _)| api));
        let of_flux = flux
            .iter()
            .flat_map(|release| release.crds.values())
            .flat_map(|crd| crd.versions.iter().map(move |api| (format!("{}/{}", crd.group, api.name), &*crd.kind)));
        let kinds = live
            .iter()
            .flat_map(|cluster| &cluster.kinds)
            .filter(|kind| !kind.group.ends_with("k8s.io") && kind.group.contains('.'));
        let of_cluster =
            kinds.flat_map(|kind| kind.served.iter().map(move |version| (kind.api_version(version), &*kind.kind)));
        apis.extend(of_flux.chain(of_cluster).flat_map(|(api, kind)| [format!("{api}/{kind}"), api]));
        Self { kubernetes: kubernetes.to_string(), apis: apis.into_iter().collect() }
    }
}

/// What is the same for every release of one cluster.
#[derive(Clone, Serialize)]
pub struct Environment {
    /// The installed Kubernetes, or the target if that is unknown.
    pub today: Capabilities,
    pub installed_minor: u64,
    pub knows_version: bool,
    /// The target's minor and capabilities, where it is newer.
    pub later: Option<(u64, Capabilities)>,
    /// Whether post-renderers get the hooks. None if the installed Flux is unknown.
    pub post_renders_hooks: Option<bool>,
    pub has_strict_schemas: bool,
}

impl Environment {
    pub fn new(install: &Install, stated: &Stated, target: Option<&Release>, live: Option<&Cluster>) -> Self {
        let flux: Option<&Release> = install.release.as_ref().or(target);
        let wanted = Version::new(1, stated.kubernetes_for(install, target), 0);
        let installed: &Version = install.kubernetes.as_ref().map_or(&wanted, |known| &known.version);
        let has = |change: HelmChange| {
            install.version.as_ref().map(|it| change.is_in(it, |gate| install.has_helm_gate(gate)))
        };
        Self {
            today: Capabilities::new(installed, flux, live),
            installed_minor: installed.minor,
            knows_version: install.kubernetes.as_ref().is_some_and(|known| known.has_patch),
            later: (wanted.minor > installed.minor).then(|| (wanted.minor, Capabilities::new(&wanted, flux, live))),
            post_renders_hooks: has(HelmChange::PostRenderedHooks),
            has_strict_schemas: has(HelmChange::StrictSchema).unwrap_or(true),
        }
    }
}

#[derive(Clone)]
pub struct Order {
    pub chart: Reference,
    pub environment: Arc<Environment>,
    pub values: ChartValues,
    pub settings: Settings,
}

#[derive(Clone, Serialize)]
pub struct Settings {
    pub name: String,
    pub namespace: String,
    pub skips_schema: bool,
    pub skips_crds: bool,
    pub runs_hooks: bool,
    pub runs_tests: bool,
    pub hook_strategy: Option<String>,
    pub post_renderers: Vec<Value>,
    /// Something that the chart is given stands for a value that is not known.
    pub has_unknowns: bool,
}

impl Order {
    pub fn new(release: &Node, chart: Reference, values: ChartValues, environment: Arc<Environment>) -> Self {
        let is_set = |path: &str| release.at(path).as_bool() == Some(true);
        let on_both = |field: &str| ["install", "upgrade"].iter().all(|step| is_set(&format!("spec.{step}.{field}")));
        let renderers = release.at("spec.postRenderers").items().iter().filter_map(|it| it.get("kustomize"));
        let post_renderers: Vec<Value> = renderers.map(|it| json!(it)).collect();
        let (name, namespace) = (release_name(release), release_namespace(release));
        let has_unknowns: bool =
            values.has_unknowns() || [&name, namespace, &json!(post_renderers).to_string()].into_iter().any(is_unknown);
        // helm takes only a name that Kubernetes would.
        let valid = |text: &str| if is_unknown(text) { "unknown".to_owned() } else { text.to_owned() };
        let settings = Settings {
            name: valid(&name),
            namespace: valid(namespace),
            skips_schema: is_set("spec.install.disableSchemaValidation")
                || is_set("spec.upgrade.disableSchemaValidation"),
            skips_crds: (is_set("spec.install.skipCRDs") || release.str_at("spec.install.crds") == Some("Skip"))
                && release.str_at("spec.upgrade.crds").is_none_or(|policy| policy == "Skip"),
            runs_hooks: !on_both("disableHooks"),
            runs_tests: is_set("spec.test.enable"),
            hook_strategy: release.str_at("spec.postRenderStrategy").map(str::to_owned),
            post_renderers,
            has_unknowns,
        };
        Self { chart, environment, values, settings }
    }

    pub fn key(&self) -> String {
        json!([self.chart.key(), Arc::as_ptr(&self.environment).addr(), self.values.merged, self.settings]).to_string()
    }

    pub fn request(&self, capabilities: &Capabilities, skips_schema: bool) -> Request {
        Request {
            name: self.settings.name.clone(),
            namespace: self.settings.namespace.clone(),
            values: self.values.merged.clone(),
            kubernetes: capabilities.kubernetes.clone(),
            apis: capabilities.apis.clone(),
            skips_schema,
        }
    }
}
