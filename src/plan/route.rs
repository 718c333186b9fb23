//! The fewest hops that the API server and the field rewrites allow, around the releases with a fault.

use std::collections::BTreeSet;

use semver::Version;

use crate::catalog::{Behaviour, Catalog, Release, minor_of, short};
use crate::finding::listed;

/// A rewrite that is possible from one release and needed before another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Window {
    pub opens: Version,
    pub closes: Version,
    pub what: String,
}

pub struct Route<'c> {
    catalog: &'c Catalog,
    target: &'c Release,
    kinds: BTreeSet<&'c str>,
    windows: Vec<Window>,
    /// Those that would hit the cluster.
    faults: Vec<&'c Behaviour>,
}

impl<'c> Route<'c> {
    pub fn new(catalog: &'c Catalog, target: &'c Release, kinds: BTreeSet<&'c str>, windows: Vec<Window>) -> Self {
        Self { catalog, target, kinds, windows, faults: Vec::new() }
    }

    pub fn avoiding(self, faults: Vec<&'c Behaviour>) -> Self {
        Self { faults, ..self }
    }

    /// One that the cluster already lives with is no reason to avoid a release.
    fn new_fault(&self, from: &Release, to: &Release) -> Option<&'c Behaviour> {
        self.faults.iter().copied().find(|fault| fault.arrives(&from.version, &to.version))
    }

    /// The newest patch of a minor that brings no fault, or else its newest.
    fn landing(&self, from: &Release, last: &'c Release) -> &'c Release {
        let patches =
            self.catalog.releases().iter().rev().filter(|it| minor_of(&it.version) == minor_of(&last.version));
        let mut released = patches.filter(|release| release.version.pre.is_empty());
        released.find(|release| self.new_fault(from, release).is_none()).unwrap_or(last)
    }

    /// Why one hop cannot go from `from` to `to`. Objects can be migrated only as far as `from` stores them.
    pub fn obstacle(&self, from: &Release, to: &Release) -> Option<String> {
        let stored = self.kinds.iter().filter_map(|kind| Some((kind, from.storage(kind)?)));
        let dropped: Vec<String> = stored
            .filter(|(kind, version)| !to.serves(kind, version))
            .map(|(kind, version)| format!("{kind} {version}"))
            .collect();
        if !dropped.is_empty() {
            return Some(format!(
                "Flux {} no longer has {}, which {} stores",
                short(&to.version),
                listed(&dropped, 3),
                from.version
            ));
        }
        let missed = self.windows.iter().find(|window| from.version < window.opens && to.version >= window.closes)?;
        Some(format!("{}, and the rewrite needs Flux {}", missed.what, short(&missed.opens)))
    }

    /// Why the hop ends at `to`.
    pub fn why(&self, from: &Release, to: &Release) -> String {
        let mut beyond = self
            .catalog
            .releases()
            .iter()
            .filter(|release| release.version > to.version && release.version <= self.target.version);
        match beyond.next() {
            None => "this is the target".to_owned(),
            Some(next) => self.obstacle(from, next).unwrap_or_else(|| {
                let last: &Release = self.catalog.last_patch(minor_of(&next.version)).unwrap_or(next);
                match self.new_fault(from, last).filter(|_| last.version < self.target.version) {
                    Some(fault) => format!("Flux {} would bring the fault {}", fault.releases(self.catalog), fault.id),
                    None => "one minor at a time".to_owned(),
                }
            }),
        }
    }

    /// The releases to land on after `from`, the target last: as few with a fault as can be, then as few as can be.
    /// Of equal routes, the one that goes furthest first.
    pub fn stops(&self, from: &Release, every_minor: bool) -> Option<Vec<&'c Release>> {
        let is_between = |release: &&Release| {
            minor_of(&from.version) < minor_of(&release.version)
                && minor_of(&release.version) < minor_of(&self.target.version)
        };
        let landings: Vec<&'c Release> = self
            .catalog
            .last_patches()
            .filter(is_between)
            .map(|last| self.landing(from, last))
            .chain([self.target])
            .filter(|release| release.version > from.version)
            .collect();
        if every_minor || landings.is_empty() {
            return Some(landings);
        }
        // From each landing, the last first: the faulty stops on the best way on, and that way.
        let mut onward: Vec<(usize, Vec<&'c Release>)> = vec![(0, vec![self.target])];
        let best_from = |here: &Release, onward: &[(usize, Vec<&'c Release>)]| {
            let open = onward.iter().filter(|(_, way)| self.obstacle(here, way[0]).is_none());
            open.min_by_key(|(faults, way)| (*faults, way.len())).cloned()
        };
        for here in landings.iter().rev().skip(1) {
            let Some((faults, way)) = best_from(here, &onward) else { continue };
            onward.push((faults + usize::from(self.new_fault(from, here).is_some()), [vec![*here], way].concat()));
        }
        best_from(from, &onward).map(|(_, way)| way)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stops(catalog: &Catalog, from: &str, with_images: bool, windows: Vec<Window>) -> Vec<String> {
        let kinds = catalog
            .kinds()
            .filter(|kind| with_images || !kind.controller().starts_with("image-"))
            .map(|kind| kind.name.as_str());
        let route = Route::new(catalog, catalog.resolve("2.9.4").unwrap(), kinds.collect(), windows);
        route
            .stops(catalog.resolve(from).unwrap(), false)
            .unwrap()
            .iter()
            .map(|release| release.version.to_string())
            .collect()
    }

    #[test]
    fn routes_stop_where_stored_versions_force_them_to() {
        let catalog = Catalog::built_in().unwrap();
        assert_eq!(stops(&catalog, "0.12", true, Vec::new()), ["0.36.0", "2.6.4", "2.8.8", "2.9.4"]);
        assert_eq!(stops(&catalog, "2.2.3", true, Vec::new()), ["2.6.4", "2.8.8", "2.9.4"]);
        assert_eq!(stops(&catalog, "2.2.3", false, Vec::new()), ["2.7.5", "2.9.4"]);
        assert_eq!(stops(&catalog, "2.6.4", false, Vec::new()), ["2.9.4"]);
        assert_eq!(stops(&catalog, "2.9.4", true, Vec::new()), [""; 0]);
    }

    #[test]
    fn a_rewrite_window_adds_a_stop() {
        let catalog = Catalog::built_in().unwrap();
        let window = Window { opens: Version::new(0, 28, 0), closes: Version::new(2, 3, 0), what: String::new() };
        assert_eq!(stops(&catalog, "0.17.2", false, vec![window]), ["2.2.3", "2.7.5", "2.9.4"]);
    }
}
