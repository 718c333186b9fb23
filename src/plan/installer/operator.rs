//! The Flux Operator, which installs only the releases that it holds and never goes down a minor.

use semver::Version;
use serde_json::json;

use super::ClusterState;
use super::{Upgrade, best_shipment, edit, is_reconciled, label};
use crate::catalog::{Release, Shipment, minor_of};
use crate::inventory::{Cluster, Image, Inventory, Location};
use crate::plan::{Step, StepKind};
use crate::shell::{Command, ObjectAction, ObjectName, Remote};
use crate::yaml::Node;

pub struct Operator<'c> {
    pub pin: Option<&'c Location>,
    /// Of the operator itself, if a cluster showed it.
    version: Option<Version>,
    /// With an artifact it can install any patch of a minor that it holds.
    has_artifact: bool,
    /// The FluxInstance, if nothing would undo a change made by hand.
    unmanaged: Option<&'c Node>,
}

impl<'c> Operator<'c> {
    pub fn new(inventory: &Inventory<'c>, cluster: Option<&'c Cluster>, pin: Option<&'c Location>) -> Self {
        let mut objects = cluster.into_iter().flat_map(|cluster| &cluster.flux_objects);
        let instance: Option<&Node> = objects.find(|object| object.str_at("kind") == Some("FluxInstance"));
        let in_git = pin.and_then(|at| inventory.repository.file(at.id).document_at(at.span.start)?.root.as_ref().ok());
        let deployments = cluster.into_iter().flat_map(|cluster| &cluster.controllers);
        let containers = deployments.flat_map(|deployment| deployment.at("spec.template.spec.containers").items());
        let mut images = containers.filter_map(|container| container.str_at("image")).map(Image::parse);
        let is_unmanaged = |it: &&Node| !is_reconciled(it) && label(it, "app.kubernetes.io/managed-by").is_none();
        Self {
            pin,
            version: images.find(|image| image.repository.ends_with("flux-operator")).and_then(|it| it.version()),
            has_artifact: instance
                .or(in_git)
                .and_then(|it| it.str_at("spec.distribution.artifact"))
                .is_some_and(|url| !url.is_empty()),
            unmanaged: instance.filter(is_unmanaged).filter(|_| pin.is_none()),
        }
    }

    pub(super) fn upgrade(&self, known: &[Shipment<'_>], cluster: &ClusterState<'_>, to: &Release) -> Upgrade {
        let best: Option<Shipment<'_>> = best_shipment(known, cluster, to);
        let of_minor = known.iter().copied().find(|shipment| minor_of(shipment.flux) == minor_of(&to.version));
        let (flux, operator): (&Version, Option<&Version>) = match (best, of_minor) {
            (Some(best), _) if *best.flux == to.version => (best.flux, Some(best.installer)),
            (_, Some(first)) if self.has_artifact => (&to.version, Some(best.unwrap_or(first).installer)),
            (Some(best), _) => (best.flux, Some(best.installer)),
            (None, _) => (&to.version, None),
        };
        let mut details =
            "Set an exact version: under a range, a newer operator brings a newer Flux unasked.".to_owned();
        if *flux != to.version {
            details += &format!(" No operator is known to hold {}, so this installs {flux}.", to.version);
        }
        let mut upgrade =
            Upgrade::new(to, details, "Set `distribution.version` back: the operator accepts a lower patch.");
        upgrade.lands.version = flux.clone();
        if minor_of(flux) != minor_of(&cluster.runs.version) {
            let why = "the operator refuses a lower minor, and deleting the FluxInstance deletes every Flux object";
            upgrade.rollback = Err(why.to_owned());
        }
        if self.version.as_ref().zip(operator).is_none_or(|(running, needed)| running < needed) {
            upgrade.preparation = Some(self.preparation(cluster, flux, operator));
        }
        let Some(instance) = self.unmanaged else {
            let text = format!("Set the FluxInstance's `distribution.version` to {flux}, and commit and push.");
            return upgrade.with([edit(text, self.pin)]);
        };
        let name = ObjectName {
            resource: "fluxinstances.fluxcd.controlplane.io".to_owned(),
            namespace: instance.str_at("metadata.namespace").map(str::to_owned),
            name: instance.str_at("metadata.name").unwrap_or_default().to_owned(),
        };
        let patch = json!({"op": "replace", "path": "/spec/distribution/version", "value": flux});
        let command = Command::on(cluster.access, Remote::Object(name, ObjectAction::JsonPatch(vec![patch])));
        Upgrade { command: Some(command), ..upgrade }
    }

    fn preparation(&self, cluster: &ClusterState<'_>, flux: &Version, operator: Option<&Version>) -> Step {
        let wanted: String =
            operator.map_or_else(|| format!("a release that holds Flux {flux}"), |it| format!("v{it} or later"));
        let verify = Command::on(cluster.access, Remote::OperatorImage);
        let mut step = Step::new(StepKind::Operator, format!("Upgrade the Flux Operator to {wanted}"), verify);
        step.details = format!(
            "An older one may lack Flux {flux}, and the FluxInstance then stalls. Upgrade it in the way that you installed it."
        );
        step.expect = format!("the image of {wanted}");
        step.rollback = "Install the older operator again, as long as Flux has not moved.".to_owned();
        if let Some(range) = cluster.install.range.as_ref().filter(|_| cluster.stops.iter().all(Option::is_none)) {
            let runs = &cluster.runs;
            let text = format!(
                "First set `distribution.version` to {runs}: under {range}, the new operator would upgrade Flux at once."
            );
            step.items.push(edit(text, self.pin));
        }
        step
    }
}
