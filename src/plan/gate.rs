//! The gate between waves: the new release is up, and nothing that was Ready has stopped being so.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use semver::Version;

use crate::catalog::{Catalog, LooseVersion, Release, minor_of, parse_version};
use crate::cluster::health::{Health, Object};
use crate::inventory::{ApiKind, Image};
use crate::yaml::Node;

/// The kinds that have always recorded the last request to reconcile which they handled.
const ANSWER_REQUESTS: [&str; 9] = [
    "Bucket",
    "GitRepository",
    "HelmChart",
    "HelmRelease",
    "HelmRepository",
    "ImageRepository",
    "ImageUpdateAutomation",
    "Kustomization",
    "OCIRepository",
];

#[derive(Debug, Default)]
pub struct Verdict {
    pub failures: Vec<String>,
    pub unchecked: Vec<String>,
    pub controllers: usize,
    /// The objects that were Ready before, and are again.
    pub ready: usize,
    /// Those that were Ready and are suspended, so that the new release has not touched them.
    pub suspended: usize,
}

/// What `--flux` asks for.
pub struct Wanted<'w> {
    version: &'w LooseVersion,
    /// The oldest release that satisfies it.
    release: &'w Release,
}

impl<'w> Wanted<'w> {
    pub fn new(catalog: &'w Catalog, version: &'w LooseVersion) -> Result<Self> {
        let release: &Release = catalog.at(&version.version);
        ensure!(
            release.version == version.version,
            "the catalog has no Flux {version}; `fluxaudit catalog update` may"
        );
        Ok(Self { version, release })
    }
}

/// A later patch counts too, since a fix to one controller may be pinned ahead of the release.
fn satisfies(running: &Version, wanted: &Version) -> bool {
    minor_of(running) == minor_of(wanted) && running >= wanted
}

fn is_rolled_out(deployment: &Node) -> bool {
    let number = |path: &str| deployment.at(path).as_i64().unwrap_or_default();
    // Of several source-controllers only the leader is ready, so one is enough.
    number("status.observedGeneration") >= number("metadata.generation")
        && number("status.updatedReplicas") >= number("spec.replicas")
        && number("status.replicas") == number("status.updatedReplicas")
        && number("status.readyReplicas") > 0
}

impl Verdict {
    pub fn of(health: &Health, wanted: &Wanted<'_>, before: &[Object], excepted: &[String]) -> Self {
        let mut verdict = Self::default();
        verdict.unchecked.extend(health.gaps.iter().map(|gap| format!("{}: {}", gap.what, gap.why)));
        health.controllers.iter().for_each(|deployment| verdict.check_controller(deployment, wanted));
        if verdict.controllers == 0 && health.gaps.is_empty() {
            verdict.failures.push("the cluster has no Flux controller".to_owned());
        }
        for kind in health.crds.iter().map(ApiKind::of_crd) {
            let known = wanted.release.crds.get(kind.kind.as_str()).filter(|crd| crd.group == kind.group);
            let lacks = known.map(|crd| crd.storage()).filter(|storage| kind.preferred() != *storage);
            let (name, version) = (&kind.kind, wanted.version);
            verdict.failures.extend(
                lacks.map(|it| format!("the CRD of {name} does not store {it}, as that of Flux {version} does")),
            );
        }
        let now: HashMap<String, &Object> = health.objects.iter().map(|object| (object.id(), object)).collect();
        let was_ready = before.iter().filter(|object| object.readiness().is_some_and(|ready| ready.status == "True"));
        for id in was_ready.map(Object::id).filter(|id| !excepted.contains(id)) {
            match now.get(&id) {
                Some(object) => verdict.check_object(&id, object),
                None if health.gaps.is_empty() => verdict.failures.push(format!("{id} is gone")),
                None => {}
            }
        }
        verdict
    }

    fn check_controller(&mut self, deployment: &Node, Wanted { version, release }: &Wanted<'_>) {
        let containers = deployment.at("spec.template.spec.containers").items().iter();
        let mut images = containers.filter_map(|container| container.str_at("image")).map(Image::parse);
        let Some((controller, image)) = images.find_map(|image| Some((image.controller()?, image))) else { return };
        let text = |path: &str| deployment.str_at(path).unwrap_or_default();
        let name = format!("Deployment {}/{}", text("metadata.namespace"), text("metadata.name"));
        let label = deployment.at("metadata.labels").get("app.kubernetes.io/version");
        self.controllers += 1;
        match (
            image.version().zip(release.controllers.get(controller)),
            label.and_then(Node::as_str).and_then(parse_version),
        ) {
            (Some((running, shipped)), _) if !satisfies(&running, shipped) => {
                self.failures.push(format!("{name} runs v{running}, and Flux {version} has v{shipped}"));
            }
            (Some(_), _) => {}
            (None, Some(label)) if !satisfies(&label, &release.version) => {
                self.failures.push(format!("{name} is labelled as Flux {label}, not {version}"));
            }
            // A label moves with the manifests even where an overlay keeps the old image.
            (None, Some(_)) if image.version().is_some() => {}
            (None, _) => self.unchecked.push(format!("the release of {name}: its image does not tell")),
        }
        if !is_rolled_out(deployment) {
            self.failures.push(format!("{name} has not rolled out"));
        }
    }

    fn check_object(&mut self, id: &str, object: &Object) {
        let is_static: bool = matches!(object.kind.as_str(), "Alert" | "Provider")
            || (object.kind == "HelmRepository" && object.spec.r#type.as_deref() == Some("oci"));
        let is_waiting: bool =
            ANSWER_REQUESTS.contains(&object.kind.as_str()) && !is_static && object.has_open_request();
        // The message is left out, since it can quote Helm values and variables.
        match object.readiness() {
            _ if object.spec.suspend => self.suspended += 1,
            // From Flux 2.2 these have no status.
            None if is_static => self.ready += 1,
            Some(ready) if ready.status != "True" => {
                self.failures.push(format!("{id} is no longer Ready: {}", ready.reason))
            }
            None => self.failures.push(format!("{id} is no longer Ready")),
            Some(_) if is_waiting || (object.is_behind() && !is_static) => {
                self.failures.push(format!("{id} has not been reconciled yet"));
            }
            Some(_) => self.ready += 1,
        }
    }
}
