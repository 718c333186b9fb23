//! What lies around an object and bears on a behaviour change: other objects, its Kustomization, RBAC, the operator.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

use rayon::prelude::*;

use super::candidate::{Candidate, is_in, texts};
use super::neighbours::{Neighbours, may_be_in};
use super::permissions::{Account, Permission, grants};
use crate::catalog::{Circumstance, Related};
use crate::inventory::{Applier, FileId, FileNode, Install, Kustomization, SourceFile, State};
use crate::rules::{ClusterGroup, Context};
use crate::yaml::Node;

const TOKENS: Permission<'static> = Permission { verb: "create", resource: "serviceaccounts/token" };
const IDENTITY_SETTINGS: [&str; 2] = ["objectLevelWorkloadIdentity", "objectIdentityRBAC"];
/// The role of all controllers, which an upgrade replaces.
const FLUX_ROLE: &str = "crd-controller";

pub struct Surroundings<'c> {
    context: &'c Context<'c>,
    objects: Neighbours<'c>,
    /// The files that turn object-level identity on in a FluxInstance, in its chart's values or in a patch file.
    operator_identity: OnceCell<Vec<FileId>>,
    /// The patches that give the permission back to the role of all controllers.
    role_patches: OnceCell<Vec<FileId>>,
    /// The answers that are the same for every candidate, by the address of the question.
    absences: RefCell<HashMap<usize, bool>>,
}

fn is_read_by(install: &Install, file: FileId) -> bool {
    install.reads.is_empty() || install.has_file(file)
}

/// The others are asked once for all clusters.
fn differs_by_cluster(circumstance: &Circumstance) -> bool {
    use Circumstance::{AppliedBy, Differs, FileAt, NotFromChart, Nowhere, PathIn};
    !matches!(
        circumstance,
        AppliedBy(_) | Differs { .. } | PathIn { .. } | FileAt { .. } | Nowhere { .. } | NotFromChart
    )
}

fn turns_identity_on(cluster: &Node) -> bool {
    IDENTITY_SETTINGS.iter().any(|key| cluster.at(key).as_bool() == Some(true))
}

impl<'c> Surroundings<'c> {
    pub fn new(context: &'c Context<'c>) -> Self {
        Self {
            context,
            objects: Neighbours::new(context),
            operator_identity: OnceCell::new(),
            role_patches: OnceCell::new(),
            absences: RefCell::default(),
        }
    }

    /// Whether they all hold in one of the cluster group's clusters.
    pub fn show(
        &self,
        circumstances: &[Circumstance],
        candidate: &Candidate<'c>,
        cluster_group: &ClusterGroup<'c>,
    ) -> bool {
        let hold_in = |install: &Install, of_clusters: bool| {
            let mut asked = circumstances.iter().filter(|it| differs_by_cluster(it) == of_clusters);
            asked.all(|it| self.holds(it, candidate, cluster_group, install))
        };
        hold_in(cluster_group.installs[0], false) && cluster_group.installs.iter().any(|install| hold_in(install, true))
    }

    fn holds(
        &self,
        circumstance: &Circumstance,
        candidate: &Candidate<'c>,
        cluster_group: &ClusterGroup<'c>,
        install: &Install,
    ) -> bool {
        let (context, object): (_, &Node) = (self.context, &candidate.node);
        match circumstance {
            Circumstance::With(related) => self.has(install, object, related),
            Circumstance::Without(related) => !self.has(install, object, related),
            Circumstance::AppliedBy(tests) => candidate
                .kustomizations(context, cluster_group)
                .iter()
                .any(|it| tests.iter().all(|test| test.holds(it))),
            Circumstance::Argument { controller, like } => {
                install.arguments.iter().any(|(own, argument)| own == controller && like.matches(argument))
            }
            Circumstance::Differs { field, from } => {
                let other: Option<&str> = texts(object, from).pop();
                other.is_some_and(|other| texts(object, field).iter().any(|own| *own != other))
            }
            Circumstance::PathIn { field, within } => {
                texts(object, field).iter().any(|path| !object.at(within).at(path).is_null())
            }
            Circumstance::FileAt { .. } => !candidate.lacks_file_for(context, circumstance),
            Circumstance::Nowhere { mentions, like } => {
                let search = || self.files(|file| file.mentions(mentions) && like.matches(&file.text)).is_empty();
                *self.absences.borrow_mut().entry(std::ptr::from_ref(circumstance).addr()).or_insert_with(search)
            }
            Circumstance::Denied { verb, resource } => self.is_denied(install, object, Permission { verb, resource }),
            Circumstance::BuildsNothing { from_file } => self.builds_of(install, object).any(|it| {
                let has_file =
                    it.built.reads.iter().any(|id| context.inventory.repository.file(*id).is_kustomization());
                matches!(it.state, State::Built) && it.objects.is_empty() && has_file == *from_file
            }),
            Circumstance::NotFromChart => {
                let appliers: Vec<Applier<'c>> = candidate.appliers(context);
                appliers.is_empty() || appliers.iter().any(|it| !it.kustomization.is_release())
            }
            Circumstance::NotRendered => {
                let mut builds = self.builds_of(install, object).peekable();
                builds.peek().is_none() || builds.any(|it| it.built.rendering.is_none() || !it.is_exact)
            }
            Circumstance::NoOperatorIdentity => !self.has_operator_identity(install),
            Circumstance::NoTokenPermission => !self.may_create_tokens(install, object),
        }
    }

    /// What a Kustomization or a HelmRelease gives in this cluster.
    fn builds_of(&self, install: &Install, definition: &Node) -> impl Iterator<Item = &'c Kustomization<'c>> {
        let is_own = move |it: &Applier<'_>| {
            std::ptr::eq(&it.kustomization.definition.node, definition) && is_in(self.context, *it, install)
        };
        self.context.inventory.applied.appliers().filter(is_own).map(|applier| applier.kustomization)
    }

    fn files(&self, is_wanted: impl Fn(&SourceFile) -> bool + Sync) -> Vec<FileId> {
        let files = self.context.inventory.repository.files().par_iter();
        files.filter(|file| !file.is_prose() && is_wanted(file)).map(|file| file.id).collect()
    }

    fn has(&self, install: &Install, object: &Node, related: &Related) -> bool {
        let found: Vec<&Node> = match related.named_by.as_ref().map(|field| object.str_at(field).zip(Some(field))) {
            None => self.objects.find(install, &related.kind, None),
            Some(None) => return false,
            Some(Some((name, field))) => {
                let stated = field.strip_suffix(".name").and_then(|reference| object.at(reference).str_at("namespace"));
                let namespace: Option<&str> = stated.or(object.str_at("metadata.namespace"));
                let named = self.objects.find(install, &related.kind, Some(name)).into_iter();
                named.filter(|it| may_be_in(it, "metadata.namespace", namespace)).collect()
            }
        };
        found.into_iter().any(|other| {
            related.when.iter().all(|test| test.holds(other))
                && related.with.as_ref().is_none_or(|next| self.has(install, other, next))
        })
    }

    fn is_denied(&self, install: &Install, deployment: &Node, permission: Permission<'_>) -> bool {
        let Some(name) = deployment.str_at("spec.template.spec.serviceAccountName") else { return false };
        let account = Account { name, namespace: deployment.str_at("metadata.namespace") };
        let mut bindings: Vec<&Node> = account.bindings(&self.objects, install, account.namespace);
        let arguments = deployment.select("spec.template.spec.containers[].args[]");
        if !arguments.iter().any(|(_, argument)| argument.as_str() == Some("--watch-all-namespaces=false")) {
            bindings.retain(|binding| binding.str_at("kind") == Some("ClusterRoleBinding"));
        }
        !bindings.is_empty() && bindings.iter().all(|it| grants(&self.objects, install, it, permission) == Some(false))
    }

    fn has_operator_identity(&self, install: &Install) -> bool {
        let sets_it = |file: &SourceFile| {
            let paths = ["spec.cluster", "spec.values.instance.cluster", "instance.cluster"];
            IDENTITY_SETTINGS.iter().any(|key| file.mentions(key))
                && FileNode::objects(file)
                    .any(|object| paths.iter().any(|path| turns_identity_on(object.node.at(path))))
        };
        self.objects.find(install, "FluxInstance", None).iter().any(|it| turns_identity_on(it.at("spec.cluster")))
            || self.operator_identity.get_or_init(|| self.files(sets_it)).iter().any(|file| is_read_by(install, *file))
    }

    /// Whether the object's controller may create tokens in its namespace.
    fn may_create_tokens(&self, install: &Install, object: &Node) -> bool {
        let Some(kind) = object.str_at("kind").and_then(|kind| self.context.catalog.kind(kind)) else { return false };
        let account = Account { name: kind.controller(), namespace: install.namespace.as_deref() };
        let mut bindings: Vec<&Node> = account.bindings(&self.objects, install, object.str_at("metadata.namespace"));
        bindings.retain(|binding| !binding.str_at("roleRef.name").is_some_and(|name| name.starts_with(FLUX_ROLE)));
        let graph = &self.context.inventory.graph;
        let is_role_patch = |file: &SourceFile| {
            let is_overlay = || !graph.configured_by(file.id).is_empty() || file.mentions("FluxInstance");
            let is_flux_itself = || file.mentions("kind: CustomResourceDefinition");
            file.mentions(TOKENS.resource) && file.mentions(FLUX_ROLE) && is_overlay() && !is_flux_itself()
        };
        bindings.iter().any(|binding| grants(&self.objects, install, binding, TOKENS) == Some(true))
            || self.role_patches.get_or_init(|| self.files(is_role_patch)).iter().any(|file| is_read_by(install, *file))
    }
}
