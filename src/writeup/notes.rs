//! Release notes for a range of Flux releases, for those who ship Flux to others.

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;

use super::{example, table};
use crate::catalog::{Behaviour, CONTROLLERS, Catalog, Coverage, FieldMigration, Kind, Lifecycle, Release, short};
use crate::finding::{Finding, counted, listed};
use crate::inventory::Inventory;
use crate::plan::Route;
use crate::report::markdown::{code, text};

/// Objects named in one cell or item.
const NAMES: usize = 5;

pub struct Notes<'n> {
    pub catalog: &'n Catalog,
    pub from: &'n Release,
    pub to: &'n Release,
    /// What was read and found, to keep only what applies. None for notes to everyone.
    pub own: Option<(&'n Inventory<'n>, &'n [Finding])>,
    /// For `--since`: kind, old version and new version, with the objects that moved.
    pub migrated: BTreeMap<(String, String, String), Vec<String>>,
}

fn names(objects: impl IntoIterator<Item = String>) -> String {
    let objects: Vec<String> = BTreeSet::from_iter(objects).iter().map(|object| code(object)).collect();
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
        self.own.map(|(_, findings)| findings.iter().filter(|finding| is_about(finding)).filter_map(name).collect())
    }

    fn requirements(&self) -> String {
        let (from, to) = (self.from, self.to);
        if from.version == to.version {
            return format!("Flux stays at {}.\n", to.version);
        }
        let unreadable = |cli: &Release, cluster: &Release| -> Vec<String> {
            let asked = cli
                .cli
                .iter()
                .filter(|(kind, version)| cluster.crds.contains_key(*kind) && !cluster.serves(kind, version));
            asked.map(|(kind, version)| format!("{kind} {version}")).collect()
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
                inventory.installs.iter().any(|install| !install.lacks(kind) || !from.crds.contains_key(*kind))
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

    fn versions(&self) -> String {
        let runs = |name: &&str| {
            self.own.is_none_or(|(inventory, _)| {
                inventory.installs.iter().any(|install| {
                    install.controllers.is_empty() || install.controllers.iter().any(|own| own.name == *name)
                })
            })
        };
        let cell = |release: &Release, name: &str| match release.controllers.get(name) {
            Some(version) => format!("v{version}"),
            None => if release.coverage == Coverage::Partial { "not known" } else { "-" }.to_owned(),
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

    /// Whether the version is deprecated or removed within the range.
    fn is_retired(&self, lifecycle: &Lifecycle) -> bool {
        [&lifecycle.deprecated, &lifecycle.removed].into_iter().flatten().any(|release| self.is_crossed(release))
    }

    fn apis(&self) -> String {
        let mut rows: Vec<Vec<String>> = Vec::new();
        for (kind, lifecycle) in self
            .kinds()
            .flat_map(|kind| kind.versions.iter().map(move |lifecycle| (kind, lifecycle)))
            .filter(|(_, lifecycle)| self.is_retired(lifecycle))
        {
            let Some(successor) = self.to.storage(&kind.name) else { continue };
            let is_user = |finding: &Finding| {
                let object = finding
                    .object
                    .as_ref()
                    .filter(|_| finding.rule.starts_with("api-") || finding.rule == "managed-fields-version");
                object.is_some_and(|object| {
                    object.kind == kind.name
                        && (object.api_version.ends_with(&format!("/{}", lifecycle.version))
                            || (finding.location.is_none() && finding.message.contains(lifecycle.version.as_str())))
                })
            };
            let users = self.affected(is_user);
            if users.as_ref().is_some_and(Vec::is_empty) {
                continue;
            }
            let state = match (&lifecycle.removed, &lifecycle.deprecated) {
                (Some(removed), _) if self.is_crossed(removed) => format!("**removed in {}**", short(removed)),
                (Some(removed), Some(since)) => {
                    format!("deprecated from {}; removed in {}", short(since), short(removed))
                }
                (_, since) => format!("deprecated from {}", since.as_ref().map(short).unwrap_or_default()),
            };
            let dropped: Vec<String> = self
                .rows_of(kind)
                .filter(|row| self.declares(row, lifecycle) && !self.is_in_storage_version(row))
                .map(|row| code(row.name()))
                .collect();
            let how = if dropped.is_empty() {
                "change `apiVersion`".to_owned()
            } else {
                format!("change `apiVersion`, and migrate {}", listed(&dropped, usize::MAX))
            };
            let api = |version: &str| code(&format!("apiVersion: {}/{version}", kind.group));
            rows.push(
                [kind.name.to_string(), state, api(&lifecycle.version), api(successor), how]
                    .into_iter()
                    .chain(users.map(names))
                    .collect(),
            );
        }
        let new = self
            .kinds()
            .filter(|kind| !self.from.crds.contains_key(&kind.name) && self.to.crds.contains_key(&kind.name));
        let new: Vec<&str> = new.map(|kind| kind.name.as_str()).collect();
        let mut parts: Vec<String> = Vec::new();
        if !rows.is_empty() {
            parts.push(self.with_heading(&["Kind", "State", "Before", "After", "How"], rows));
            parts.push(format!("Write a new version only once the cluster serves it. On Flux {0}, `fluxaudit fix --current {0} --target {0}` makes these changes, patches and selectors included.\n", self.to.version));
        }
        parts.extend((!new.is_empty()).then(|| format!("New kinds: {}.\n", listed(&new, usize::MAX))));
        parts.join("\n")
    }

    fn with_heading(&self, heading: &[&str], rows: Vec<Vec<String>>) -> String {
        let heading = heading.iter().copied().chain(self.own.map(|_| "Used by")).map(str::to_owned);
        if rows.is_empty() { String::new() } else { table(std::iter::once(heading.collect()).chain(rows)) }
    }

    fn rows_of(&self, kind: &'n Kind) -> impl Iterator<Item = &'n FieldMigration> {
        self.catalog.migrations.fields_of(&kind.group, &kind.name)
    }

    fn is_declared(&self, row: &FieldMigration, release: &Release, version: &str) -> bool {
        release
            .api(&row.kind, version)
            .is_some_and(|api| self.catalog.schemas.at(&api.schema, row.field.trim_start_matches("spec.")).is_some())
    }

    fn declares(&self, row: &FieldMigration, lifecycle: &Lifecycle) -> bool {
        self.is_declared(row, self.catalog.at(&lifecycle.last_served), &lifecycle.version)
    }

    fn is_in_storage_version(&self, row: &FieldMigration) -> bool {
        self.to.storage(&row.kind).is_some_and(|version| self.is_declared(row, self.to, version))
    }

    fn fields(&self) -> String {
        let mut rows: Vec<Vec<String>> = Vec::new();
        for (kind, row) in self.kinds().flat_map(|kind| self.rows_of(kind).map(move |row| (kind, row))) {
            let leaves_with_version =
                kind.versions.iter().any(|lifecycle| self.is_retired(lifecycle) && self.declares(row, lifecycle))
                    && (row.cut_off.is_some() || !self.is_in_storage_version(row));
            let is_possible = row.possible_from.as_ref().is_none_or(|from| *from <= self.to.version);
            let changes_now =
                [&row.cut_off, &row.ignored_since].into_iter().flatten().any(|release| self.is_crossed(release));
            let users = self.affected(|finding| finding.change.as_ref() == Some(&row.id));
            let Some((before, after)) =
                example::before_and_after(row).filter(|_| changes_now || (leaves_with_version && is_possible))
            else {
                continue;
            };
            if users.as_ref().is_some_and(Vec::is_empty) {
                continue;
            }
            let state = match (&row.cut_off, &row.ignored_since) {
                (Some(cut_off), _) if *cut_off <= self.to.version => format!("**stops working in {}**", short(cut_off)),
                (Some(cut_off), _) => format!("works until {}", short(cut_off)),
                (_, Some(since)) if *since > self.catalog.releases()[0].version => {
                    format!("ignored from {}", short(since))
                }
                _ => "removed".to_owned(),
            };
            let after = if after.is_empty() { "nothing".to_owned() } else { code(&after.replace(['<', '>'], "")) };
            rows.push(
                [format!("{} {}", row.kind, code(&row.field)), state, code(&before), after, text(&row.advice)]
                    .into_iter()
                    .chain(users.map(names))
                    .collect(),
            );
        }
        self.with_heading(&["Field", "State", "Before", "After", "How"], rows)
    }

    fn migrated(&self) -> String {
        let rows = self.migrated.iter();
        let rows: Vec<Vec<String>> = rows
            .map(|((kind, old, new), objects)| {
                vec![
                    text(kind),
                    text(old),
                    text(new),
                    format!("{}: {}", counted(objects.len(), "object"), names(objects.clone())),
                ]
            })
            .collect();
        if rows.is_empty() {
            String::new()
        } else {
            table(std::iter::once(["Kind", "From", "To", "Objects"].map(str::to_owned).into()).chain(rows))
        }
    }

    fn behaviour(&self, behaviour: &Behaviour) -> Option<String> {
        let users = self
            .affected(|finding| {
                finding.change.as_ref() == Some(&behaviour.id) || behaviour.rule.as_deref() == Some(finding.rule)
            })
            .filter(|_| behaviour.is_detectable());
        let applies = self.own.is_none_or(|(inventory, _)| behaviour.concerns(|kind| inventory.has_kind(kind)))
            && users.as_ref().is_none_or(|users| !users.is_empty());
        let is_news = behaviour.only_from_before.as_ref().is_none_or(|limit| self.from.version < *limit)
            && behaviour.until.as_ref().is_none_or(|until| self.to.version < *until);
        let users = users
            .filter(|_| !behaviour.affects.iter().any(|affected| affected.once))
            .map(|users| format!(" Affects {}.", names(users)))
            .unwrap_or_default();
        (applies && is_news).then(|| {
            format!(
                "- **{}**: {} {}{users}\n",
                short(&behaviour.release),
                text(&behaviour.change),
                text(&behaviour.advice)
            )
        })
    }

    fn behaviours(&self) -> String {
        let crossed =
            self.catalog.behaviours().behaviours.iter().filter(|behaviour| self.is_crossed(&behaviour.release));
        let mut items: Vec<(&Version, String)> =
            crossed.filter_map(|behaviour| Some((&behaviour.release, self.behaviour(behaviour)?))).collect();
        let switches = self.catalog.switches();
        let flags = switches.flags.iter().map(|flag| (format!("--{}", flag.name), &flag.removed, &None));
        let gates = switches.gates.values().flatten().map(|(name, gate)| (name.clone(), &gate.removed, &gate.ignored));
        for (name, removed, ignored) in flags.chain(gates) {
            let Some(release) = removed.as_ref().or(ignored.as_ref()).filter(|release| self.is_crossed(release)) else {
                continue;
            };
            let effect = if removed.is_some() {
                "is removed, and a controller that is given it exits at start"
            } else {
                "is accepted but has no effect"
            };
            if self.own.is_none_or(|(inventory, _)| {
                inventory
                    .installs
                    .iter()
                    .flat_map(|install| &install.arguments)
                    .any(|(_, argument)| argument.contains(&name))
            }) {
                items.push((
                    release,
                    format!("- **{}**: The controller setting {} {effect}.\n", short(release), code(&name)),
                ));
            }
        }
        items.sort_by_key(|(release, _)| *release);
        let mut seen: BTreeSet<String> = BTreeSet::new();
        items.into_iter().map(|(_, item)| item).filter(|item| seen.insert(item.clone())).collect()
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
