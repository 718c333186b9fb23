//! Where each known cluster's tree starts.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::json;

use super::builder::{Builder, Order};
use super::kustomize::{Dialect, Recipe};
use super::source::{root_above, source_of};
use crate::drift::{KUSTOMIZE_PREFIX, release_of};
use crate::inventory::SOURCE_GROUP;
use crate::inventory::usage::{Manifest, Role, operator_sync};
use crate::inventory::{
    BuildId, Built, BuiltObject, Cluster, FileNode, Install, Inventory, Kustomization, ObjectKey, Repository,
    SourceFile, is_flux_kustomization,
};
use crate::repo::files::name_below;
use crate::yaml::{Node, Unknown};

#[derive(Default)]
pub struct Root<'a> {
    pub name: Arc<str>,
    pub install: Option<usize>,
    /// The root of `home_source`, or without one the directory from which to look for paths.
    pub home: PathBuf,
    pub home_source: Option<ObjectKey>,
    pub starts: Vec<Kustomization<'a>>,
    /// Objects that are there without the tree.
    pub around: Vec<Arc<BuiltObject>>,
}

pub fn as_built(node: &Node) -> Arc<BuiltObject> {
    Arc::new(BuiltObject { text: json!(node).to_string().into(), node: node.clone(), ..BuiltObject::default() })
}

/// A file that the user named outside Git says nothing of the directory around it, which may be vast.
pub fn is_walked(repository: &Repository, directory: &Path) -> bool {
    let checkout = repository.checkout_of(directory);
    checkout.is_some_and(|it| it.is_git || repository.below(&it.root).iter().any(|file| !file.is_named))
}

pub fn is_in_scope(inventory: &Inventory<'_>, install: &Install) -> bool {
    install.reads.iter().any(|file| inventory.repository.file(*file).in_scope)
}

/// Whether the files hold anything that a build could tell more about.
pub fn has_any(inventory: &Inventory<'_>) -> bool {
    let is_built = |manifest: &Manifest<'_>| {
        (manifest.role == Role::Resource || manifest.api.kind == "Kustomization")
            && manifest.file_node.file.in_scope
            && is_walked(inventory.repository, manifest.file_node.file.directory())
    };
    inventory.usage.manifests.iter().any(is_built)
        || inventory.installs.iter().any(|it| is_in_scope(inventory, it))
        || chart_files(inventory.repository).next().is_some()
}

/// The `Chart.yaml` of each chart that was named, without subcharts.
pub fn chart_files(repository: &Repository) -> impl Iterator<Item = &SourceFile> {
    let is_subchart = |file: &SourceFile| {
        let mut around =
            file.directory().ancestors().skip(1).filter(|it| it.ends_with("charts")).filter_map(Path::parent);
        around.any(|parent| repository.find(&parent.join("Chart.yaml")).is_some())
    };
    let named =
        repository.in_scope().filter(|file| file.name.ends_with("Chart.yaml") && file.file_name() == "Chart.yaml");
    named.filter(move |file| is_walked(repository, file.directory()) && !is_subchart(file))
}

fn definition_for<'a>(path: &str, source: &ObjectKey) -> Option<Kustomization<'a>> {
    let definition = json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": source.name, "namespace": source.namespace},
        "spec": {"path": path, "sourceRef": {"kind": source.kind, "name": source.name}},
    });
    Some(Kustomization { definition: as_built(&serde_json::from_value(definition).ok()?), ..Default::default() })
}

/// A directory, built as if a Kustomization without patches or variables named it.
pub fn stand_in<'a>(repository: &Repository, directory: &Path) -> Option<Root<'a>> {
    let home: PathBuf = repository.checkout_of(directory).filter(|_| is_walked(repository, directory))?.root.clone();
    let path: String = name_below(&home, directory)?;
    let source = ObjectKey::new(SOURCE_GROUP, "GitRepository", "flux-system", "flux-system");
    let start: Kustomization<'a> = definition_for(&path, &source)?;
    let name: Arc<str> = if path.is_empty() { ".".into() } else { path.into() };
    Some(Root { name, home, home_source: Some(source), starts: vec![start], ..Root::default() })
}

pub fn of_clusters<'a>(builder: &mut Builder<'_, 'a>) -> Vec<Root<'a>> {
    let inventory: &Inventory<'a> = builder.inventory;
    let mut roots: Vec<(Root<'a>, Option<Order>)> = Vec::new();
    for (position, install) in inventory.installs.iter().enumerate().filter(|(_, it)| is_in_scope(inventory, it)) {
        let from_git =
            install.entry.and_then(|id| stand_in(inventory.repository, &inventory.graph.builds[id].directory));
        let order: Option<Order> = from_git.as_ref().and_then(|root| {
            let recipe = Recipe::new(root.starts[0].definition.node.at("spec"), Dialect::of(&release_of(install)));
            Some(Order { artifact: builder.sources.artifact(&root.home, Node::absent(), &[]).ok()?, recipe })
        });
        let root = from_git.or_else(|| of_live_cluster(inventory, inventory.clusters.get(install.live?)?));
        let name: Arc<str> = install.name.as_str().into();
        roots.extend(root.map(|root| (Root { name, install: Some(position), ..root }, order)));
    }
    builder.build_all(roots.iter().filter_map(|(_, order)| order.as_ref()));
    for (root, order) in &mut roots {
        let install: Option<&Install> = root.install.map(|position| &inventory.installs[position]);
        let Some((order, entry)) = order.as_ref().zip(install.and_then(|it| it.entry)) else {
            continue;
        };
        root.take_operator_sync(entry, inventory);
        root.take_own_sync(&builder.result(order).0, entry, inventory);
    }
    roots.into_iter().map(|(root, _)| root).collect()
}

impl<'a> Root<'a> {
    fn take_operator_sync(&mut self, entry: BuildId, inventory: &Inventory<'a>) {
        let entries: [BuildId; 1] = [entry];
        let mut syncs =
            inventory.usage.syncs_at(&entries).filter_map(|it| Some((it, operator_sync(it.file_node.node)?)));
        let Some((sync, settings)) = syncs.next() else { return };
        let Some(home) = root_above(&inventory.graph.builds[entry].directory, sync.path) else { return };
        let namespace: &str = sync.file_node.node.str_at("metadata.namespace").unwrap_or("flux-system");
        let (kind, name) =
            (settings.str_at("kind").unwrap_or("GitRepository"), settings.str_at("name").unwrap_or(namespace));
        let source = ObjectKey::new(SOURCE_GROUP, kind, namespace, name);
        self.starts =
            Vec::from_iter(definition_for(sync.path, &source).map(|it| Kustomization { is_real: true, ..it }));
        // The operator makes the source, with this address.
        let made = json!({"apiVersion": format!("{SOURCE_GROUP}/v1"), "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": {"url": settings.at("url")}});
        self.around.extend(serde_json::from_value(made).ok().map(|node: Node| as_built(&node)));
        (self.home, self.home_source) = (home, Some(source));
    }

    /// A bootstrapped cluster's directory holds the Kustomization that applies it, as the overlay there leaves it.
    fn take_own_sync(&mut self, built: &Built<'a>, entry: BuildId, inventory: &Inventory<'a>) {
        let directory: &Path = &inventory.graph.builds[entry].directory;
        let objects = built.objects.iter().cloned().zip(built.origins.iter().cloned());
        // Where the directory does not build, its own Kustomization is the one that fails.
        let entries: [BuildId; 1] = [entry];
        let written = inventory.usage.syncs_at(&entries).filter(|_| built.objects.is_empty());
        let written = written.map(|sync| (as_built(sync.file_node.node), Some(sync.file_node.clone())));
        let own = objects.chain(written).filter(|(object, _)| is_flux_kustomization(&object.node));
        let own = own.filter_map(|(definition, origin): (Arc<BuiltObject>, Option<FileNode<'a>>)| {
            let home: PathBuf = root_above(directory, definition.node.str_at("spec.path").unwrap_or_default())?;
            let is_bootstrap: bool = origin.as_ref().is_some_and(|it| it.file.file_name() == "gotk-sync.yaml")
                || definition.node.str_at("metadata.name") == Some("flux-system");
            // The path `./` exists in every source, so it does not show that this directory is the source.
            (is_bootstrap || home != directory).then_some((is_bootstrap, home, definition, origin))
        });
        if let Some((_, home, definition, origin)) = own.min_by_key(|(is_bootstrap, ..)| !is_bootstrap) {
            (self.home, self.home_source) = (home, Some(source_of(&definition.node)));
            self.starts =
                vec![Kustomization { definition, origin, is_real: true, is_exact: true, ..Default::default() }];
        }
    }
}

fn of_live_cluster<'a>(inventory: &Inventory<'a>, cluster: &Cluster) -> Option<Root<'a>> {
    let has_no_parent = |object: &&Node| {
        let label = |key: &str| object.at("metadata.labels").get(&format!("{KUSTOMIZE_PREFIX}{key}"))?.as_str();
        label("name").is_none()
            || (label("name"), label("namespace"))
                == (object.str_at("metadata.name"), object.str_at("metadata.namespace"))
    };
    let (kustomizations, others): (Vec<&Node>, Vec<&Node>) =
        cluster.flux_objects.iter().partition(|object| is_flux_kustomization(object));
    let start = |object: &Node| Kustomization {
        definition: as_built(object),
        is_real: true,
        // If a secret value was withheld from its patches, the build is not exactly the cluster's.
        is_exact: !Unknown::Withheld.is_in(&json!(object.at("spec.patches")).to_string()),
        ..Kustomization::default()
    };
    let checkout = inventory.repository.checkouts.iter().find(|it| is_walked(inventory.repository, &it.root))?;
    let sources = others.into_iter().filter(|object| ObjectKey::of(object).group == SOURCE_GROUP);
    Some(Root {
        home: checkout.root.clone(),
        starts: kustomizations.into_iter().filter(has_no_parent).map(start).collect(),
        around: sources.map(as_built).collect(),
        ..Root::default()
    })
}
