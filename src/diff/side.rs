//! One side of a comparison: the Kustomizations and HelmReleases of a cluster, each with its objects.

use std::collections::BTreeMap;

use semver::Version;
use serde_json::{Value, json};

use crate::build::as_applied;
use crate::drift::{add_metadata, finish_helm_object, normalise};
use crate::inventory::{
    AppliedObject, Applier, BuiltObject, Cluster, Desired, FileNode, Location, ObjectKey, Owner, Packed, Render,
    Rendering, Skip, State, StoredRelease, Tree, hook_events, release_name, release_namespace,
};
use crate::yaml::{Node, Unknown};

/// The built-in kinds of that scope which charts hold. A cluster tells of the others.
const CLUSTER_SCOPED: [&str; 15] = [
    "APIService",
    "CSIDriver",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "FlowSchema",
    "IngressClass",
    "MutatingWebhookConfiguration",
    "Namespace",
    "PersistentVolume",
    "PriorityClass",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
];

pub fn is_helm_release(key: &ObjectKey) -> bool {
    key.is("helm.toolkit.fluxcd.io", "HelmRelease")
}

#[derive(Clone, Copy)]
pub enum ManifestSource<'s> {
    Built(&'s BuiltObject, Option<&'s FileNode<'s>>),
    /// In Helm's storage, with secret values withheld.
    Stored(&'s Packed),
    /// Only an inventory names it.
    Listed,
}

/// Why the objects of a deployer are not known.
#[derive(Clone, Debug)]
pub enum Unbuilt {
    Failed(String),
    /// For want of something that the user did not give.
    LeftOut(String),
    /// Its chart is not at hand. That matters only if the release is upgraded.
    Chart(String),
}

/// A Kustomization or a HelmRelease.
pub struct Deployer<'s> {
    pub key: ObjectKey,
    pub definition: &'s Node,
    pub parent: Option<ObjectKey>,
    pub objects: BTreeMap<ObjectKey, ManifestSource<'s>>,
    pub unbuilt: Option<Unbuilt>,
    /// False for a directory that is built only to find what it holds.
    pub is_real: bool,
    /// Its objects go to another cluster.
    pub is_remote: bool,
    /// Its manifests may be others than those that Flux has.
    pub doubt: Option<String>,
    /// The ConfigMaps and Secrets whose values it needs, and that nobody gave.
    pub unread_sources: &'s [ObjectKey],
    pub stored: Option<&'s StoredRelease>,
    pub rendering: Option<&'s Rendering>,
    renames: &'s [(String, String)],
}

#[derive(Default)]
pub struct Side<'s> {
    /// Parents come before their children.
    pub deployers: Vec<Deployer<'s>>,
    positions: BTreeMap<ObjectKey, usize>,
    /// The first deployer of each object.
    claims: BTreeMap<ObjectKey, usize>,
}

#[derive(Clone, Copy)]
pub struct LiveSide<'s> {
    pub cluster: &'s Cluster,
    pub desired: &'s Desired,
    pub position: usize,
}

impl<'s> LiveSide<'s> {
    fn render(self, owner: &ObjectKey) -> Option<&'s Render> {
        self.desired.renders.get(&(self.position, owner.clone()))
    }
}

impl<'s> Side<'s> {
    fn add(&mut self, deployer: Deployer<'s>) {
        let position: usize = self.deployers.len();
        for key in deployer.objects.keys().filter(|_| !deployer.is_remote) {
            self.claims.entry(key.clone()).or_insert(position);
        }
        self.positions.entry(deployer.key.clone()).or_insert(position);
        self.deployers.push(deployer);
    }

    pub fn deployer(&self, key: &ObjectKey) -> Option<&Deployer<'s>> {
        self.positions.get(key).map(|position| &self.deployers[*position])
    }

    pub fn deployer_of(&self, object: &ObjectKey) -> Option<&Deployer<'s>> {
        self.claims.get(object).map(|position| &self.deployers[*position])
    }

    /// With `live`, objects get the names that they have in that cluster.
    pub fn of_trees(trees: &[&'s Tree<'s>], live: Option<LiveSide<'s>>) -> Self {
        let mut side = Side::default();
        let appliers = trees.iter().flat_map(|tree| tree.appliers());
        for applier in appliers.filter(|it| live.is_none() || !it.kustomization.is_remote) {
            side.add(Deployer::of_applier(applier, live));
        }
        side
    }

    pub fn of_cluster(live: LiveSide<'s>) -> Self {
        let mut side = Side::default();
        live.cluster.owners.iter().for_each(|owner| side.add(Deployer::of_owner(owner, live)));
        side
    }
}

impl<'s> Deployer<'s> {
    fn new(key: ObjectKey, definition: &'s Node) -> Self {
        Self {
            key,
            definition,
            parent: None,
            objects: BTreeMap::new(),
            unbuilt: None,
            is_real: true,
            is_remote: false,
            doubt: None,
            unread_sources: &[],
            stored: None,
            rendering: None,
            renames: &[],
        }
    }

    fn of_applier(applier: Applier<'s>, live: Option<LiveSide<'s>>) -> Self {
        let built = applier.kustomization;
        let key = ObjectKey::of(&built.definition.node);
        // The Flux Operator's own Kustomization is in no file.
        let in_cluster = live
            .filter(|_| built.parent.is_none() && built.origin.is_none())
            .and_then(|live| Some(live.cluster.definition(live.cluster.owners.iter().find(|owner| owner.key == key)?)));
        let rendering: Option<&Rendering> = applier.rendering();
        let doubts = [
            (rendering.is_some_and(|it| it.traits.looks_up), "its chart looks up objects in the cluster"),
            (rendering.is_some_and(|it| it.traits.is_random), "its chart draws random values"),
            (built.is_release() && !built.is_exact, "some of its values are not known"),
            (built.parent.is_some() && !built.is_exact, "what applies it is not known, and may change it"),
        ];
        let doubt = || doubts.into_iter().find(|(holds, _)| *holds).map(|(_, why)| why.to_owned());
        let mut deployer = Self {
            parent: applier.as_object().map(|own| ObjectKey::of(&own.by.kustomization.definition.node)),
            unbuilt: match &built.state {
                State::Built => None,
                State::Failed(failure) => Some(Unbuilt::Failed(failure.cause.clone())),
                State::Skipped(skip) if built.is_release() && !may_be_here(skip) => Some(Unbuilt::Chart(reason(skip))),
                State::Skipped(skip) => Some(Unbuilt::LeftOut(reason(skip))),
            },
            is_real: built.is_real,
            is_remote: built.is_remote,
            doubt: built.source_doubt.as_ref().map(ToString::to_string).or_else(doubt),
            unread_sources: &built.unread_sources,
            rendering,
            renames: live.and_then(|live| live.render(&key)).map_or(&[], |render| &render.renames),
            ..Self::new(key, in_cluster.unwrap_or(&built.definition.node))
        };
        // Helm's storage lists neither hooks nor the CRDs under crds/.
        let unstored: usize = rendering.filter(|_| live.is_some()).map_or(0, |it| it.crds);
        let is_hook = |object: &AppliedObject| built.is_release() && hook_events(object.node()).is_some();
        let objects = applier.objects().skip(unstored).filter(|object| !is_hook(object));
        for object in objects.filter(|_| !matches!(built.state, State::Failed(_))) {
            deployer.add(object.shared(), object.origin(), live.map(|live| live.cluster));
        }
        deployer
    }

    fn add(&mut self, object: &'s BuiltObject, origin: Option<&'s FileNode<'s>>, cluster: Option<&Cluster>) {
        let mut key = ObjectKey::of(&object.node);
        if self.is_helm() && key.namespace.is_empty() && !CLUSTER_SCOPED.contains(&&*key.kind) {
            key.namespace = release_namespace(self.definition).into();
        }
        // kustomize gives a namespace to every kind that it does not know.
        if cluster.and_then(|cluster| cluster.kind(&key.group, &key.kind)).is_some_and(|kind| !kind.namespaced) {
            key.namespace.clear();
        }
        if let Some((_, name)) = self.renames.iter().find(|(ours, _)| key.name == ours) {
            key.name = name.into();
        }
        if cluster.is_some() && [&key.name, &key.namespace].iter().any(|text| Unknown::Unresolved.is_in(text)) {
            self.unbuilt = Some(Unbuilt::LeftOut("names in it need a variable; give that with --var".to_owned()));
        } else if !key.is("kustomize.config.k8s.io", "Kustomization") {
            self.objects.insert(key, ManifestSource::Built(object, origin));
        }
    }

    fn of_owner(owner: &'s Owner, live: LiveSide<'s>) -> Self {
        let (render, stored) = (live.render(&owner.key), live.cluster.release(owner));
        let mut objects: BTreeMap<ObjectKey, ManifestSource> =
            owner.objects.iter().map(|key| (key.clone(), ManifestSource::Listed)).collect();
        let built = render.into_iter().flat_map(|render| &render.built);
        objects.extend(built.map(|(key, object)| (key.clone(), ManifestSource::Built(object, None))));
        // The stored manifest has the order of the owner's list.
        let manifest = stored.into_iter().flat_map(|stored| &stored.manifest);
        objects.extend(owner.objects.iter().cloned().zip(manifest.map(ManifestSource::Stored)));
        Self {
            objects,
            stored,
            doubt: render.filter(|it| it.is_presumed).map(|_| "the applied revision is not at hand".to_owned()),
            renames: render.map_or(&[], |render| &render.renames),
            ..Self::new(owner.key.clone(), live.cluster.definition(owner))
        }
    }

    pub fn is_helm(&self) -> bool {
        is_helm_release(&self.key)
    }

    pub fn is_suspended(&self) -> bool {
        self.definition.at("spec.suspend").as_bool() == Some(true)
    }

    /// One object, as it is sent to the API server.
    pub fn manifest(&self, key: &ObjectKey, release: &Version) -> Option<Value> {
        let mut object: Value = match *self.objects.get(key)? {
            ManifestSource::Listed => return None,
            ManifestSource::Stored(packed) => serde_json::from_str(&packed.json()).ok()?,
            ManifestSource::Built(built, _) if self.is_real && !self.is_helm() => {
                as_applied(&built.node, self.definition, release)?
            }
            ManifestSource::Built(built, _) => json!(built.node),
        };
        match self.stored {
            Some(stored) => finish_helm_object(&mut object, &stored.name, &stored.namespace, release),
            None if self.is_helm() => self.finish_rendered(&mut object, key, release),
            None if !self.is_real => normalise(&mut object, release),
            None => {}
        }
        if self.renames.is_empty() {
            return Some(object);
        }
        let text: String = self.renames.iter().fold(object.to_string(), |text, (ours, flux)| text.replace(ours, flux));
        serde_json::from_str(&text).ok()
    }

    /// Adds what helm-controller's own post-renderers and Helm add.
    fn finish_rendered(&self, object: &mut Value, key: &ObjectKey, release: &Version) {
        let Some(metadata) = object.get_mut("metadata").filter(|it| it.is_object()) else { return };
        if !key.namespace.is_empty() {
            metadata["namespace"] = json!(key.namespace);
        }
        for map in ["labels", "annotations"] {
            let common = self.definition.at("spec.commonMetadata").at(map).entries().iter();
            add_metadata(metadata, map, common.map(|entry| (entry.key.to_string(), json!(entry.value))));
        }
        let owner = [("name", &self.key.name), ("namespace", &self.key.namespace)];
        add_metadata(metadata, "labels", owner.map(|(part, it)| (format!("helm.toolkit.fluxcd.io/{part}"), json!(it))));
        finish_helm_object(object, &release_name(self.definition), release_namespace(self.definition), release);
    }

    /// A quick test that spares most objects their comparison.
    pub fn has_same(&self, other: &Deployer<'_>, key: &ObjectKey) -> bool {
        let common = |deployer: &'_ Deployer<'_>| json!(deployer.definition.at("spec.commonMetadata"));
        match (self.objects.get(key), other.objects.get(key)) {
            (Some(ManifestSource::Built(left, _)), Some(ManifestSource::Built(right, _))) => {
                self.key == other.key && left.text == right.text && common(self) == common(other)
            }
            _ => false,
        }
    }

    pub fn api_version(&self, key: &ObjectKey) -> Option<String> {
        match self.objects.get(key)? {
            ManifestSource::Built(built, _) => built.node.str_at("apiVersion").map(str::to_owned),
            ManifestSource::Stored(packed) => packed.unpack().str_at("apiVersion").map(str::to_owned),
            ManifestSource::Listed => None,
        }
    }

    pub fn location(&self, key: &ObjectKey) -> Option<Location> {
        let ManifestSource::Built(_, Some(origin)) = self.objects.get(key)? else { return None };
        Some(origin.at("metadata.name").as_ref().unwrap_or(origin).location())
    }
}

/// A Git source that was not recognised may still be this repository, whose change then reaches the chart.
fn may_be_here(skip: &Skip) -> bool {
    matches!(skip, Skip::OtherSource(source) if source.kind == "GitRepository")
}

fn reason(skip: &Skip) -> String {
    match skip {
        Skip::OtherSource(_) => "the source is not among these files; name its checkout with --source".to_owned(),
        Skip::FluxManifests => "the source is Flux's own manifests".to_owned(),
        Skip::RemoteBases(_) => "a base is remote; pass --allow-remote-bases to fetch it".to_owned(),
        Skip::RemoteChart => "the chart is remote; pass --allow-remote-charts to pull it".to_owned(),
        Skip::UnknownPath => "the path needs a variable; give that with --var".to_owned(),
        Skip::Other(why) => why.clone(),
    }
}
