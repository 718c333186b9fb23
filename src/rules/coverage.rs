//! Installations that the catalog does not cover, or covers only in part.

use super::{Context, Output};
use crate::catalog::Coverage;
use crate::inventory::Gap;

pub fn check(context: &Context<'_>, output: &mut Output) {
    for (cluster, _) in context.inventory.live().filter(|(cluster, install)| {
        cluster.gaps.is_empty() && install.served.is_empty() && cluster.flux_objects.is_empty()
    }) {
        let gap = Gap::new("Flux", "this cluster has none of its CRDs; check the context");
        output.gaps.push(Gap { cluster: Some(cluster.name.clone()), ..gap });
    }

    let catalog = context.catalog;
    let newest = &catalog.newest().version;
    for install in context.inventory.installs.iter().filter(|install| install.is_newer) {
        let what = install
            .version
            .as_ref()
            .filter(|version| *version > newest)
            .map_or_else(|| "a part of Flux".to_owned(), |version| format!("Flux {version}"));
        let why = format!("it is newer than the catalog, which ends at {newest}; `fluxaudit catalog update` adds it");
        output
            .gaps
            .push(Gap { cluster: Some(install.name.clone()).filter(|name| !name.is_empty()), ..Gap::new(what, why) });
    }
    let used = context
        .all_cluster_groups()
        .iter()
        .map(|cluster_group| context.current_release(cluster_group))
        .chain(context.target.named.then_some(context.target.release));
    for release in used.filter(|release| release.coverage == Coverage::Partial) {
        output.notes.push(format!(
            "Flux {} is in the catalog from its release notes, without CRDs of its own",
            release.version
        ));
    }
    if context.all_cluster_groups().iter().any(|cluster_group| cluster_group.installed.is_none()) {
        let (oldest, target) = (&catalog.oldest_supported().version, &context.target.release.version);
        let basis: String = match context.target.named {
            true => format!("findings are judged against {target}"),
            false => format!(
                "one that upstream supports is assumed: {}.{} to {}.{}",
                oldest.major, oldest.minor, target.major, target.minor
            ),
        };
        output.notes.push(format!("the installed Flux is unknown, so {basis}; name it with --current"));
    }
}
