//! The community chart flux2, whose version decides the Flux and whose CRDs are templates.

use super::ClusterState;
use super::{Upgrade, best_shipment, edit, is_reconciled, label, some_patch_of};
use crate::catalog::{Release, Shipment};
use crate::inventory::{Cluster, Inventory, Location, is_opaque};
use crate::plan::{Concern, Item};
use crate::shell::{Command, Remote};
use crate::yaml::Node;

pub struct Chart<'c> {
    pub pin: Option<&'c Location>,
    /// The namespace and name of a release that was installed with helm itself.
    release: Option<(&'c str, &'c str)>,
    /// `installCRDs` is off.
    leaves_crds: bool,
}

impl<'c> Chart<'c> {
    pub fn new(inventory: &Inventory<'c>, cluster: Option<&'c Cluster>, pin: Option<&'c Location>) -> Self {
        let of_helm = |deployment: &'c Node| {
            let annotation =
                |key: &str| deployment.at("metadata.annotations").get(key)?.as_str().filter(|it| !is_opaque(it));
            let release = (annotation("meta.helm.sh/release-namespace")?, annotation("meta.helm.sh/release-name")?);
            (!is_reconciled(deployment) && pin.is_none()).then_some(release)
        };
        let in_git = pin.and_then(|at| inventory.repository.file(at.id).document_at(at.span.start)?.root.as_ref().ok());
        let mut crds = cluster.into_iter().flat_map(|cluster| &cluster.crds);
        let crd = crds.find(|crd| crd.str_at("spec.names.kind") == Some("GitRepository"));
        Self {
            pin,
            release: cluster.and_then(|cluster| cluster.controllers.iter().find_map(of_helm)),
            leaves_crds: in_git.is_some_and(|it| it.at("spec.values.installCRDs").as_bool() == Some(false))
                || crd.is_some_and(|crd| label(crd, "app.kubernetes.io/managed-by") != Some("Helm")),
        }
    }

    pub(super) fn upgrade(&self, known: &[Shipment<'_>], cluster: &ClusterState<'_>, to: &Release) -> Upgrade {
        let rollback = "Go back to the old chart version. Never uninstall the release: that deletes the CRDs and every Flux object.";
        let mut upgrade = Upgrade::new(to, "", rollback);
        let best: Option<Shipment<'_>> = best_shipment(known, cluster, to);
        let wanted: String = match best {
            Some(Shipment { installer, flux }) => {
                upgrade.lands.version = flux.clone();
                upgrade.details = format!("The chart flux2 {installer} installs Flux {flux}");
                upgrade.details += if *flux == to.version { "." } else { ", which of the known charts comes nearest." };
                format!("exactly {installer}")
            }
            None => {
                upgrade.lands = some_patch_of(cluster, to);
                upgrade.details =
                    format!("No chart is known to install Flux {}; there may be none yet.", upgrade.lands);
                format!("exactly one whose appVersion is of Flux {}", upgrade.lands)
            }
        };
        if self.leaves_crds {
            let text = format!(
                "The chart does not manage the CRDs here. Apply those of Flux {} first, in the way that you installed them.",
                upgrade.lands
            );
            upgrade.items.push(Item::new(Concern::Blocks, text).at(self.pin));
        }
        let Some(((namespace, release), best)) = self.release.zip(best) else {
            return upgrade
                .with([edit(format!("Set the version of the chart flux2 to {wanted}, and roll that out."), self.pin)]);
        };
        upgrade.details += " The command keeps the release's values, and needs Helm 3.14 or later. If Terraform or another tool owns the release, change the version there instead.";
        let (release, namespace, chart) = (release.to_owned(), namespace.to_owned(), best.installer.clone());
        Upgrade {
            command: Some(Command::on(cluster.access, Remote::UpgradeChart { release, namespace, chart })),
            ..upgrade
        }
    }
}
