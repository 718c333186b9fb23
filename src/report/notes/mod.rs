//! Release notes for a range of Flux releases, for those who ship Flux to others.

mod apis;
mod behaviours;
mod migrated;
mod requirements;

use crate::yaml::Unknown;
use std::collections::BTreeSet;

use semver::Version;

pub use migrated::{Migrated, migrations_between};

use crate::catalog::{Catalog, Coverage, Kind, Release};
use crate::finding::{Finding, listed};
use crate::inventory::Inventory;
use crate::report::markup::code;

/// Objects named in one cell or item.
const NAMES: usize = 5;

pub struct Notes<'n> {
    pub catalog: &'n Catalog,
    pub from: &'n Release,
    pub to: &'n Release,
    /// What was read and found, to keep only what applies. None for notes to everyone.
    pub own: Option<(&'n Inventory<'n>, &'n [Finding])>,
    /// Empty without `--since`.
    pub migrated: Migrated,
}

fn names(objects: impl IntoIterator<Item = String>) -> String {
    // What a rendering names comes before what only a template's text does.
    let sorted = BTreeSet::from_iter(objects.into_iter().map(|object| (Unknown::Template.is_in(&object), object)));
    let objects: Vec<String> = sorted.iter().map(|(_, object)| code(object)).collect();
    listed(&objects, NAMES)
}

impl<'n> Notes<'n> {
    pub fn render(&self) -> String {
        let sections = [
            ("What you need", self.requirements()),
            ("Versions", self.versions()),
            ("APIs", self.apis()),
            ("Fields", self.fields()),
            ("Migrated in this repository", self.migrated()),
            ("Behaviour changes", self.behaviours()),
            ("Known faults", self.known_faults()),
            ("Faults mended", self.mended_faults()),
            ("Upstream notes", self.links()),
        ];
        let sections = sections
            .into_iter()
            .filter(|(_, body)| !body.is_empty())
            .map(|(title, body)| format!("\n## {title}\n\n{body}"));
        format!("# Flux {} to {}\n{}", self.from.version, self.to.version, sections.collect::<String>())
    }

    fn is_crossed(&self, release: &Version) -> bool {
        self.from.version < *release && *release <= self.to.version
    }

    fn kinds(&self) -> impl Iterator<Item = &'n Kind> {
        self.catalog.kinds().filter(|kind| self.own.is_none_or(|(inventory, _)| inventory.has_kind(&kind.name)))
    }

    /// The objects of the findings that `is_about` picks. None for notes to everyone.
    fn affected(&self, is_about: impl Fn(&Finding) -> bool) -> Option<Vec<String>> {
        let name = |finding: &Finding| {
            finding
                .object
                .as_ref()
                .filter(|object| !object.name.is_empty())
                .map(ToString::to_string)
                .or_else(|| Some(finding.location.as_ref()?.to_string()))
        };
        let names = |finding: &Finding| match &finding.rendered_as[..] {
            [] => Vec::from_iter(name(finding)),
            rendered => rendered.iter().map(ToString::to_string).collect(),
        };
        self.own.map(|(_, findings)| findings.iter().filter(|finding| is_about(finding)).flat_map(names).collect())
    }

    fn links(&self) -> String {
        let crossed = || self.catalog.releases().iter().filter(|release| self.is_crossed(&release.version));
        let notable = crossed().filter(|release| {
            (release.version.patch == 0 && release.version.pre.is_empty()) || release.version == self.to.version
        });
        let links: Vec<String> = notable
            .map(|release| format!("[v{0}](https://github.com/fluxcd/flux2/releases/tag/v{0})", release.version))
            .collect();
        let mut text = if links.is_empty() { String::new() } else { links.join(", ") + "\n" };
        if crossed().any(|release| self.catalog.has_borrowed_schemas(release) || release.coverage == Coverage::Learnt) {
            text += "\nThe newest of these releases are only partly in fluxaudit's catalog, so read their upstream notes too.\n";
        }
        text
    }
}
