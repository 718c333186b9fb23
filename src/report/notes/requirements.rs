//! What the new release needs, and the versions that it brings.

use super::Notes;
use crate::catalog::{CONTROLLERS, Release, short};
use crate::finding::listed;
use crate::plan::Route;
use crate::report::markdown_table::table;

impl Notes<'_> {
    pub(super) fn requirements(&self) -> String {
        let (from, to) = (self.from, self.to);
        if from.version == to.version {
            return format!("Flux stays at {}.\n", to.version);
        }
        let unreadable = |cli: &Release, cluster: &Release| -> Vec<String> {
            cli.cli_cannot_read(cluster).map(|(kind, version)| format!("{kind} {version}")).collect()
        };
        let mut cli = format!("**Use flux CLI {}**, and change it together with the controllers.", to.version);
        for (own, cluster) in
            [(to, from), (from, to)].into_iter().filter(|(own, cluster)| !unreadable(own, cluster).is_empty())
        {
            cli += &format!(
                " CLI {} against a {} cluster fails with `no matches for kind` on {}.",
                own.version,
                cluster.version,
                listed(&unreadable(own, cluster), 4)
            );
        }
        let mut items: Vec<String> = vec![cli];
        if let Some(floor) = to.kubernetes_floor().filter(|floor| Some(floor) != from.kubernetes_floor().as_ref()) {
            items.push(format!("**Kubernetes {} or later.**", short(&floor)));
        }
        let installed = self.catalog.kinds().map(|kind| kind.name.as_str()).filter(|kind| {
            self.own.is_none_or(|(inventory, _)| {
                inventory.installs.iter().any(|install| !install.lacks(kind) || !from.crds.contains(*kind))
            })
        });
        let stops =
            Route::new(self.catalog, to, installed.collect(), Vec::new()).stops(from, false).unwrap_or_default();
        if let [stops @ .., _] = &stops[..]
            && !stops.is_empty()
        {
            let stops: Vec<String> = stops.iter().map(|release| release.version.to_string()).collect();
            items.push(format!(
                "**This is more than one upgrade.** Stop at {} on the way; `fluxaudit plan` writes the steps.",
                listed(&stops, usize::MAX)
            ));
        }
        if self
            .catalog
            .kinds()
            .flat_map(|kind| &kind.versions)
            .any(|lifecycle| lifecycle.removed.as_ref().is_some_and(|removed| self.is_crossed(removed)))
        {
            items.push("**Before each upgrade that removes an API**, move manifests off it, then migrate the stored objects with `fluxaudit fix --cluster --apply`.".to_owned());
        }
        items.iter().map(|item| format!("- {item}\n")).collect()
    }

    pub(super) fn versions(&self) -> String {
        let runs = |name: &&str| {
            self.own.is_none_or(|(inventory, _)| {
                inventory.installs.iter().any(|install| {
                    install.controllers.is_empty() || install.controllers.iter().any(|own| own.name == *name)
                })
            })
        };
        let cell = |release: &Release, name: &str| match release.controllers.get(name) {
            Some(version) => format!("v{version}"),
            None => if release.coverage.is_entered() { "not known" } else { "-" }.to_owned(),
        };
        let controllers = CONTROLLERS
            .iter()
            .copied()
            .filter(runs)
            .filter(|name| [self.from, self.to].iter().any(|release| release.controllers.contains_key(*name)));
        let rows = controllers.map(|name| vec![name.to_owned(), cell(self.from, name), cell(self.to, name)]);
        let floor = |release: &Release| {
            release.kubernetes_floor().map(|floor| format!("{} or later", short(&floor))).unwrap_or_default()
        };
        let heading =
            vec!["Component".to_owned(), format!("Flux {}", self.from.version), format!("Flux {}", self.to.version)];
        table(std::iter::once(heading).chain(rows).chain([vec![
            "Kubernetes".to_owned(),
            floor(self.from),
            floor(self.to),
        ]]))
    }
}
