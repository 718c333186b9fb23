//! What the objects around a Flux object say about a behaviour change: its accounts, its RBAC, its operator.

use std::collections::HashMap;

use rayon::prelude::*;

use crate::catalog::Circumstance;
use crate::inventory::{FileId, Install, Place, SourceFile};
use crate::rules::subject::Subject;
use crate::rules::{Context, Reader};
use crate::yaml::Node;

const TOKENS: &str = "serviceaccounts/token";
const CREDENTIAL: &str = "credential.auth.fluxcd.io/";
/// A file with none of these words has nothing to say.
const SIGNS: [&str; 7] = [
    TOKENS,
    CREDENTIAL,
    "RoleBinding",
    "imagePullSecrets",
    "audiences",
    "objectLevelWorkloadIdentity",
    "objectIdentityRBAC",
];

pub struct Surroundings<'c> {
    context: &'c Context<'c>,
    by_kind: HashMap<&'c str, Vec<Place<'c>>>,
    /// The files that turn object-level identity on in a FluxInstance, in its chart's values or in a patch file.
    operator_identity: Vec<FileId>,
    /// The patches that give the permission back to the role of all controllers.
    role_patches: Vec<FileId>,
}

fn is_read_by(install: &Install, file: FileId) -> bool {
    install.reads.is_empty() || install.has_file(file)
}

fn turns_identity_on(cluster: &Node) -> bool {
    ["objectLevelWorkloadIdentity", "objectIdentityRBAC"].iter().any(|key| cluster.at(key).as_bool() == Some(true))
}

/// A namespace that is left out may be set by an overlay.
fn may_be_in(object: &Node, path: &str, namespace: Option<&str>) -> bool {
    object.str_at(path).zip(namespace).is_none_or(|(own, wanted)| own == wanted)
}

fn grants_tokens(role: &Node) -> bool {
    role.at("rules").items().iter().any(|rule| {
        let has = |key: &str, wanted: &str| {
            rule.at(key).items().iter().filter_map(Node::as_str).any(|item| item == wanted || item == "*")
        };
        has("apiGroups", "") && has("resources", TOKENS) && has("verbs", "create")
    })
}

impl<'c> Surroundings<'c> {
    pub fn new(context: &'c Context<'c>) -> Self {
        // What Flux's own manifests grant goes with the upgrade that replaces them.
        let is_telling = |file: &&SourceFile| {
            let is_flux_itself = || file.mentions("kind: CustomResourceDefinition") && file.mentions("crd-controller");
            !file.is_prose() && SIGNS.iter().any(|sign| file.mentions(sign)) && !is_flux_itself()
        };
        let files: Vec<&SourceFile> = context.inventory.repository.files().par_iter().filter(is_telling).collect();
        let objects: Vec<Place<'c>> = files.par_iter().flat_map_iter(|file| Place::objects(file)).collect();
        let has_identity = |object: &&Place<'_>| {
            let paths = ["spec.cluster", "spec.values.instance.cluster", "instance.cluster"];
            paths.iter().any(|path| turns_identity_on(object.node.at(path)))
        };
        let is_role_patch = |file: &&&SourceFile| {
            let is_overlay: bool =
                !context.inventory.graph.configured_by(file.id).is_empty() || file.mentions("FluxInstance");
            is_overlay && file.mentions(TOKENS) && file.mentions("crd-controller")
        };
        let operator_identity: Vec<FileId> = objects.iter().filter(has_identity).map(|it| it.file.id).collect();
        let mut by_kind: HashMap<&str, Vec<Place<'c>>> = HashMap::new();
        for object in objects {
            by_kind.entry(object.node.str_at("kind").unwrap_or_default()).or_default().push(object);
        }
        let role_patches: Vec<FileId> = files.iter().filter(is_role_patch).map(|file| file.id).collect();
        Self { context, by_kind, operator_identity, role_patches }
    }

    /// Whether it holds in at least one of the reader's clusters.
    pub fn show(&self, circumstance: Circumstance, subject: &Subject<'_>, reader: &Reader<'_>) -> bool {
        let namespace: Option<&str> = subject.node.str_at("metadata.namespace");
        reader.installs.iter().any(|install| match circumstance {
            Circumstance::NoPullSecret => {
                let name: Option<&str> = subject.node.str_at("spec.serviceAccountName");
                let mut accounts = self.named(install, "ServiceAccount", name, namespace);
                accounts.all(|account| account.at("imagePullSecrets").items().is_empty())
            }
            Circumstance::NoOperatorIdentity => !self.has_operator_identity(install),
            Circumstance::NoTokenPermission => !self.may_create_tokens(install, subject.kind, namespace),
            Circumstance::AudiencesBesideAnnotations => {
                let name: Option<&str> = subject.node.str_at("spec.kubeConfig.configMapRef.name");
                let maps =
                    self.named(install, "ConfigMap", name, namespace).filter(|it| !it.at("data.audiences").is_null());
                let accounts = maps.flat_map(|it| {
                    self.named(install, "ServiceAccount", it.str_at("data.serviceAccountName"), namespace)
                });
                accounts.flat_map(|it| it.at("metadata.annotations").entries()).any(|it| it.key.starts_with(CREDENTIAL))
            }
        })
    }

    fn of_kind<'s>(&'s self, install: &'s Install, kind: &str) -> impl Iterator<Item = &'s Node> + use<'s, 'c> {
        let objects = self.by_kind.get(kind).into_iter().flatten();
        objects.filter(|object| is_read_by(install, object.file.id)).map(|object| object.node)
    }

    fn named<'s>(
        &'s self,
        install: &'s Install,
        kind: &str,
        name: Option<&'s str>,
        namespace: Option<&'s str>,
    ) -> impl Iterator<Item = &'s Node> + use<'s, 'c> {
        self.of_kind(install, kind).filter(move |object| {
            name.is_some()
                && object.str_at("metadata.name") == name
                && may_be_in(object, "metadata.namespace", namespace)
        })
    }

    fn has_operator_identity(&self, install: &Install) -> bool {
        let mut live = install.live.iter().flat_map(|index| &self.context.inventory.clusters[*index].flux_objects);
        live.any(|object| object.str_at("kind") == Some("FluxInstance") && turns_identity_on(object.at("spec.cluster")))
            || self.operator_identity.iter().any(|file| is_read_by(install, *file))
    }

    /// Whether the controller of `kind` may create tokens in `namespace`.
    fn may_create_tokens(&self, install: &Install, kind: &str, namespace: Option<&str>) -> bool {
        let controller: Option<&str> = self.context.catalog.kind(kind).map(|kind| kind.controller());
        let home: Option<&str> = install.namespace.as_deref();
        let group: String = format!("system:serviceaccounts:{}", home.unwrap_or("flux-system"));
        let is_controller = |subject: &Node| match subject.str_at("kind") {
            Some("Group") => subject.str_at("name") == Some(&group),
            _ => subject.str_at("name") == controller && may_be_in(subject, "namespace", home),
        };
        let local = self.of_kind(install, "RoleBinding").filter(|it| may_be_in(it, "metadata.namespace", namespace));
        let bindings = self.of_kind(install, "ClusterRoleBinding").chain(local);
        let mut bindings = bindings.filter(|binding| binding.at("subjects").items().iter().any(is_controller));
        let is_enough = |binding: &Node| {
            let (kind, name) = (binding.str_at("roleRef.kind").unwrap_or_default(), binding.str_at("roleRef.name"));
            name == Some("cluster-admin") || self.named(install, kind, name, namespace).any(grants_tokens)
        };
        bindings.any(is_enough) || self.role_patches.iter().any(|file| is_read_by(install, *file))
    }
}
