//! What was read from one cluster. Secret values are withheld before they get here, so a snapshot is this, saved.

mod key;
mod live;
mod packed;
mod variables;
mod withheld;

use std::collections::{BTreeMap, HashMap};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

pub use key::{ObjectKey, SOURCE_GROUP, is_flux_family};
pub use live::{Child, Live, OldFields, Owner, StoredRelease};
pub use packed::{Packed, PackedText};
pub use variables::{Sensitive, VariableSource, Variables, is_variable_name};
pub use withheld::{Concealer, SHORTEST_SECRET, WITHHELD, is_opaque, visit};

use super::gap::Gap;
use crate::shell::Access;
use crate::yaml::Node;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Cluster {
    /// The kubeconfig context, or the name recorded in a snapshot.
    pub name: String,
    /// The API server's `gitVersion`.
    pub kubernetes: Option<String>,
    /// The one namespace whose Flux objects were read, if the read was limited.
    pub namespace: Option<String>,
    /// The CRDs of Flux, the Flux Operator and Flux v1, without their schemas.
    pub crds: Vec<Node>,
    /// Deployments that run a Flux controller or belong to a Flux installation, in any namespace.
    pub controllers: Vec<Node>,
    /// Objects of those CRDs, read at the storage version, each with `apiVersion` and `kind`.
    pub flux_objects: Vec<Node>,
    /// Fields of Flux objects that are still stored, but show only through an old version.
    pub old_fields: Vec<OldFields>,
    /// Flux's kinds, and those that an owner applies. A kind that the server lacks is absent.
    pub kinds: Vec<ApiKind>,
    /// Each Kustomization and HelmRelease that applies to this cluster.
    pub owners: Vec<Owner>,
    /// Every object that an owner lists.
    pub objects: BTreeMap<ObjectKey, Live>,
    /// Workloads in no inventory whose controller is one of `objects`.
    pub children: Vec<Child>,
    /// HorizontalPodAutoscalers and KEDA ScaledObjects in the namespaces of `objects`, in Git or not.
    pub autoscalers: Vec<Node>,
    /// Helm revisions that are not superseded, and that belong to a HelmRelease or hold an API that can be removed.
    pub releases: Vec<StoredRelease>,
    /// Where the Kustomizations' `postBuild` variables come from.
    pub variable_sources: Vec<VariableSource>,
    pub gaps: Vec<Gap>,
    /// The concealer that took the variables' values out of the objects. A snapshot has none.
    #[serde(skip)]
    pub concealer: Option<Concealer>,
    /// The concealers of the objects that also hold Helm values.
    #[serde(skip)]
    pub own_concealers: HashMap<ObjectKey, Concealer>,
    /// How commands reach it. A snapshot's name is only a label, so there the user is asked for the context.
    #[serde(skip)]
    pub read_through: Option<Access>,
}

/// A kind that the API server serves.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ApiKind {
    pub group: CompactString,
    pub kind: CompactString,
    pub plural: CompactString,
    pub namespaced: bool,
    /// The preferred version first.
    pub served: Vec<CompactString>,
    /// The versions in its CRD, served or not. For a kind not Flux's, read only when managedFields name an older one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub defined: Option<Vec<CompactString>>,
    /// Those that its CRD marks deprecated. Known whenever `defined` is.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deprecated: Vec<CompactString>,
}

impl ApiKind {
    /// The storage version counts as the preferred one.
    pub fn of_crd(crd: &Node) -> Self {
        let text = |path: &str| CompactString::from(crd.str_at(path).unwrap_or_default());
        let is = |version: &Node, flag: &str| version.at(flag).as_bool() == Some(true);
        let mut versions: Vec<&Node> = crd.at("spec.versions").items().iter().collect();
        versions.sort_by_key(|version| !is(version, "storage"));
        let names = |flag: Option<&str>| -> Vec<CompactString> {
            let chosen = versions.iter().filter(|version| flag.is_none_or(|flag| is(version, flag)));
            chosen.filter_map(|version| version.str_at("name")).map(CompactString::from).collect()
        };
        Self {
            group: text("spec.group"),
            kind: text("spec.names.kind"),
            plural: text("spec.names.plural"),
            namespaced: text("spec.scope") != "Cluster",
            served: names(Some("served")),
            defined: Some(names(None)),
            deprecated: names(Some("deprecated")),
        }
    }

    /// Whether a version is gone, not served or deprecated.
    pub fn is_retired(&self, version: &str) -> bool {
        !self.served.iter().any(|served| served == version) || self.deprecated.iter().any(|it| it == version)
    }

    pub fn preferred(&self) -> &str {
        self.served.first().map_or("", |version| version)
    }

    pub fn api_version(&self, version: &str) -> String {
        if self.group.is_empty() { version.to_owned() } else { format!("{}/{version}", self.group) }
    }

    /// As kubectl and RBAC errors name it, such as `deployments.apps`. Also the name of its CRD.
    pub fn resource(&self) -> String {
        if self.group.is_empty() { self.plural.to_string() } else { format!("{}.{}", self.plural, self.group) }
    }
}

/// The versions that a CRD has ever stored and not been migrated from, with the present one.
pub fn stored_versions(crd: &Node) -> impl Iterator<Item = &str> {
    crd.at("status.storedVersions").items().iter().filter_map(Node::as_str)
}

/// The entries of an object's managedFields, each with the version in which it was written.
pub fn written_versions(object: &Node) -> impl Iterator<Item = (&Node, &str)> {
    let entries = object.at("metadata.managedFields").items().iter();
    entries.filter_map(|entry| Some((entry, super::identity::split_api_version(entry.str_at("apiVersion")?).1)))
}

impl Cluster {
    /// How a printed command reaches it.
    pub fn access(&self) -> Access {
        self.read_through.clone().unwrap_or_else(|| Access::asked(&self.name))
    }

    pub fn kind(&self, group: &str, kind: &str) -> Option<&ApiKind> {
        self.kinds.iter().find(|known| known.group == group && known.kind == kind)
    }

    /// The Kustomization or HelmRelease itself.
    pub fn definition(&self, owner: &Owner) -> &Node {
        &self.flux_objects[owner.definition]
    }

    /// The newest stored revision of a HelmRelease.
    pub fn release(&self, owner: &Owner) -> Option<&StoredRelease> {
        self.releases.get(owner.release?)
    }

    /// Withholds from a rendered object what was withheld from the live ones, so that it is safe to show.
    ///
    /// Returns whether numbered placeholders now mean the same on both sides, which is not so for a snapshot.
    pub fn conceal(&self, rendered: &mut Node) -> bool {
        self.concealer.as_ref().unwrap_or(&Concealer::default()).conceal(rendered);
        self.concealer.is_some()
    }
}
