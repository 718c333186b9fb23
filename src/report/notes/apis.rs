//! The API versions and fields that go, with what replaces them.

use super::{Notes, names};
use crate::catalog::{FieldMigration, Kind, Lifecycle, Release, Rule, Topic, short};
use crate::finding::{Finding, listed};
use crate::report::markup::{code, text};
use crate::report::{example, markdown_table::table};

impl<'n> Notes<'n> {
    /// Whether the version is deprecated or removed within the range.
    fn is_retired(&self, lifecycle: &Lifecycle) -> bool {
        [&lifecycle.deprecated, &lifecycle.removed].into_iter().flatten().any(|release| self.is_crossed(release))
    }

    pub(super) fn apis(&self) -> String {
        let mut rows: Vec<Vec<String>> = Vec::new();
        for (kind, lifecycle) in self
            .kinds()
            .flat_map(|kind| kind.versions.iter().map(move |lifecycle| (kind, lifecycle)))
            .filter(|(_, lifecycle)| self.is_retired(lifecycle))
        {
            let Some(successor) = self.to.storage(kind) else { continue };
            let is_user = |finding: &Finding| {
                let object = finding
                    .object
                    .as_ref()
                    .filter(|_| finding.rule.topic() == Topic::Version || finding.rule == Rule::ManagedFieldsVersion);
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
        let new = self.kinds().filter(|kind| !self.from.crds.contains(kind) && self.to.crds.contains(kind));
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
        release.api(&row.kind, version).is_some_and(|api| self.catalog.schemas.declares(&api.schema, &row.field))
    }

    fn declares(&self, row: &FieldMigration, lifecycle: &Lifecycle) -> bool {
        self.is_declared(row, self.catalog.at(&lifecycle.last_served), &lifecycle.version)
    }

    fn is_in_storage_version(&self, row: &FieldMigration) -> bool {
        self.to.storage(&row.kind).is_some_and(|version| self.is_declared(row, self.to, version))
    }

    pub(super) fn fields(&self) -> String {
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
}
