//! The fewest hops that the API server and the field rewrites allow.

use std::collections::{BTreeSet, VecDeque};

use semver::Version;

use crate::catalog::{Catalog, Release, minor_of, short};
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
}

impl<'c> Route<'c> {
    pub fn new(catalog: &'c Catalog, target: &'c Release, kinds: BTreeSet<&'c str>, windows: Vec<Window>) -> Self {
        Self { catalog, target, kinds, windows }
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
            Some(next) => self.obstacle(from, next).unwrap_or_else(|| "one minor at a time".to_owned()),
        }
    }

    /// The releases to land on after `from`, the target last. Of routes equally short, the one that goes furthest first.
    pub fn stops(&self, from: &Release, every_minor: bool) -> Option<Vec<&'c Release>> {
        let is_between = |release: &&Release| {
            minor_of(&from.version) < minor_of(&release.version)
                && minor_of(&release.version) < minor_of(&self.target.version)
        };
        let landings: Vec<&'c Release> = self
            .catalog
            .last_patches()
            .filter(is_between)
            .chain([self.target])
            .filter(|release| release.version > from.version)
            .collect();
        if every_minor || landings.is_empty() {
            return Some(landings);
        }
        let mut seen: BTreeSet<&Version> = BTreeSet::new();
        let mut routes: VecDeque<Vec<&'c Release>> = VecDeque::from([Vec::new()]);
        while let Some(route) = routes.pop_front() {
            let here = route.last().copied().unwrap_or(from);
            for next in
                landings.iter().rev().filter(|next| next.version > here.version && self.obstacle(here, next).is_none())
            {
                let longer = [route.as_slice(), &[*next]].concat();
                if next.version == self.target.version {
                    return Some(longer);
                }
                routes.extend(seen.insert(&next.version).then_some(longer));
            }
        }
        None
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
