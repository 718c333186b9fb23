//! An installation as a cluster shows it.

use super::{Install, Method, Scanned};
use crate::catalog::{Catalog, LooseVersion, parse_version};
use crate::inventory::usage::{directories_at, repository_name};
use crate::inventory::{BuildId, Cluster, Graph};
use crate::yaml::Node;

fn of_kind<'c>(cluster: &'c Cluster, kind: &'c str) -> impl Iterator<Item = &'c Node> {
    cluster.flux_objects.iter().filter(move |object| object.str_at("kind") == Some(kind))
}

pub fn observe(cluster: &Cluster, catalog: &Catalog) -> Install {
    let kubernetes = cluster.kubernetes.as_deref().and_then(LooseVersion::parse);
    let mut install = Install { name: cluster.name.clone(), kubernetes, live: Some(0), ..Install::default() };
    for object in cluster.crds.iter().chain(&cluster.controllers) {
        install.observe(object, |_| None);
    }
    if let Some(instance) = of_kind(cluster, "FluxInstance").next() {
        install.method = Method::Operator;
        let mut wanted = Install::default();
        wanted.pin(instance.str_at("spec.distribution.version").unwrap_or_default(), String::new(), catalog);
        install.range = wanted.range;
        let applied = instance
            .str_at("status.lastAppliedRevision")
            .and_then(|revision| parse_version(revision.split('@').next()?));
        install.claim = applied.map(|version| (version, "the FluxInstance's status".to_owned())).or(install.claim);
    } else if of_kind(cluster, "OCIRepository")
        .any(|source| source.str_at("spec.url").is_some_and(|url| url.ends_with("/flux-manifests")))
    {
        install.method = install.method.max(Method::OciManifests);
    }
    super::conclude::all(std::slice::from_mut(&mut install), catalog);
    install
}

/// The directories of the scanned checkouts that the cluster's Kustomizations read.
pub fn builds(cluster: &Cluster, scanned: Scanned<'_, '_>, graph: &mut Graph) -> Vec<BuildId> {
    let mut builds: Vec<BuildId> = Vec::new();
    for kustomization in of_kind(cluster, "Kustomization").filter(|object| object.at("spec.kubeConfig").is_null()) {
        let name = kustomization.str_at("spec.sourceRef.name");
        let source = of_kind(cluster, "GitRepository").find(|source| source.str_at("metadata.name") == name);
        let source = source.and_then(|source| repository_name(source.str_at("spec.url")?));
        for checkout in &scanned.repository.checkouts {
            let remotes: Vec<String> = checkout.remotes.iter().filter_map(|url| repository_name(url)).collect();
            if source.as_ref().is_none_or(|source| remotes.is_empty() || remotes.contains(source)) {
                let directories = directories_at(
                    scanned.repository,
                    &checkout.root,
                    kustomization.str_at("spec.path").unwrap_or_default(),
                );
                for directory in directories {
                    let build = graph.build_at(scanned.repository, &directory);
                    builds.extend(
                        graph.with_components(scanned.repository, build, kustomization).into_iter().chain([build]),
                    );
                }
            }
        }
    }
    builds
}
