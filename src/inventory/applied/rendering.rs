//! What is known of a HelmRelease's chart, beyond the objects that it gave.

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use semver::Version;
use sha2::{Digest, Sha256};

use super::Applier;
use crate::catalog::HelmChange;
use crate::inventory::{Cluster, Concealer, FileId, Install, Inventory, ObjectKey, Sensitive, StoredRelease};
use crate::yaml::Node;

/// What a chart's templates read that `helm template` cannot supply.
#[derive(Clone, Debug, Default)]
pub struct ChartTraits {
    pub looks_up: bool,
    pub reads_apis: bool,
    pub reads_version: bool,
    /// Two renderings differ.
    pub is_random: bool,
    /// The strings on the lines that ask which APIs the cluster has.
    pub probed_apis: BTreeSet<String>,
}

impl ChartTraits {
    /// Whether the chart chooses a version of this group by what the cluster serves.
    pub fn probes_group(&self, group: &str) -> bool {
        self.probed_apis.iter().any(|api| api.split('/').next() == Some(group))
    }
}

/// What another release of helm-controller makes of the same chart.
#[derive(Clone, Debug)]
pub enum Difference {
    /// values.schema.json is not a valid schema.
    InvalidSchema,
    /// With the hooks among them, the post-renderers fail.
    HooksFail(String),
    /// A post-renderer changes this hook once it gets it.
    HookPatched(ObjectKey),
    /// This object under crds/ is no CRD.
    NoCrd(ObjectKey),
}

#[derive(Debug, Default)]
pub struct Rendering {
    pub traits: Arc<ChartTraits>,
    pub chart_version: String,
    /// A hash of all the chart's files.
    pub chart_digest: [u8; 32],
    /// How many of the objects, from the first on, are CRDs under crds/.
    pub crds: usize,
    /// For each object, its template among the scanned files.
    pub templates: Vec<Option<FileId>>,
    pub differences: Vec<Difference>,
    /// The retired APIs that it emits today and not on the target Kubernetes, as `apiVersion` and kind.
    pub outgrown: BTreeSet<(String, String)>,
    /// The first Kubernetes minor up to the target that its `kubeVersion` refuses.
    pub refused_kubernetes: Option<u64>,
    /// Every string and number in the release's own values that the chart does not hold itself.
    pub values: Vec<Sensitive>,
}

impl Rendering {
    /// `text` without the release's values.
    pub fn conceal(&self, text: &str) -> String {
        // A pattern of all the values would take long to compile for one name.
        let lower: String = text.to_lowercase();
        let may_occur = |value: &&str| {
            value
                .lines()
                .any(|line| lower.contains(&line.trim().to_lowercase()) || text.contains(&STANDARD.encode(line.trim())))
        };
        let values = self.values.iter().filter_map(Sensitive::reveal).filter(may_occur).map(|value| (value, true));
        Concealer::default().with_values("value", values).conceal_text(text).into_owned()
    }
}

pub fn is_helm_release(object: &Node) -> bool {
    object.str_at("kind") == Some("HelmRelease")
        && object.str_at("apiVersion").is_some_and(|api| api.starts_with("helm.toolkit.fluxcd.io/"))
}

/// The events on which Helm runs the object, if it is a hook.
pub fn hook_events(object: &Node) -> Option<&str> {
    object.at("metadata.annotations").get("helm.sh/hook")?.as_str()
}

/// Where its objects go unless they name a namespace.
pub fn release_namespace(release: &Node) -> &str {
    let text = |path: &str| release.str_at(path).filter(|text| !text.is_empty());
    text("spec.targetNamespace").or(text("metadata.namespace")).unwrap_or("default")
}

/// Flux shortens a name that is too long for Helm.
pub fn shortened_release_name(name: String) -> String {
    const LONGEST: usize = 53;
    if name.len() <= LONGEST {
        return name;
    }
    let digest: String = hex::encode(&Sha256::digest(&name)[..6]);
    format!("{}-{digest}", &name[..name.floor_char_boundary(40)])
}

/// The name that its spec gives the Helm release.
pub fn release_name(release: &Node) -> String {
    let text = |path: &str| release.str_at(path).filter(|text| !text.is_empty());
    let own: &str = text("metadata.name").unwrap_or_default();
    shortened_release_name(match (text("spec.releaseName"), text("spec.targetNamespace")) {
        (Some(name), _) => name.to_owned(),
        (None, Some(target)) => format!("{target}-{own}"),
        (None, None) => own.to_owned(),
    })
}

/// Whether helm-controller installs the release server-side on this Flux.
pub fn installs_server_side(release: &Node, flux: &Version, install: &Install) -> bool {
    let is_in = |gate: &dyn Fn(&str) -> bool| HelmChange::ServerSideApply.is_in(flux, gate);
    let by_default = || is_in(&|gate| install.has_helm_gate(gate));
    is_in(&|_| false) && release.at("spec.install.serverSideApply").as_bool().unwrap_or_else(by_default)
}

impl<'a> Inventory<'a> {
    /// The cluster that a HelmRelease of the tree goes to, if that was read, and the revision that it has stored.
    pub fn stored_release(&self, by: Applier<'_>) -> Option<(&'a Cluster, Option<&'a StoredRelease>)> {
        let cluster: &'a Cluster = self.clusters.get(self.installs[by.tree.install?].live?)?;
        let key = ObjectKey::of(&by.kustomization.definition.node);
        let owner = cluster.owners.iter().find(|owner| owner.key == key);
        Some((cluster, owner.and_then(|owner| cluster.release(owner)))).filter(|_| !by.kustomization.is_remote)
    }

    /// How the next change of a HelmRelease is applied. None where only the cluster could tell.
    pub fn next_apply_is_server_side(&self, by: Applier<'_>) -> Option<bool> {
        let release: &Node = &by.kustomization.definition.node;
        let on_upgrade: Option<bool> = match release.str_at("spec.upgrade.serverSideApply") {
            Some("enabled") => Some(true),
            Some("disabled") => Some(false),
            _ => None,
        };
        let Some((cluster, stored)) = self.stored_release(by) else { return on_upgrade };
        let install: &Install = &self.installs[by.tree.install?];
        match stored {
            Some(stored) => on_upgrade.or(Some(stored.server_side)),
            // The release may exist, in storage that could not be read.
            None if !cluster.gaps.is_empty() || cluster.namespace.is_some() => on_upgrade,
            None => Some(installs_server_side(release, install.version.as_ref()?, install)),
        }
    }
}
