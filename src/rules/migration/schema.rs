//! Fields that a schema does not know, or whose values it refuses: today, after the fix, or at the target.

use std::cell::RefCell;

use super::destination::{Destinations, has_ignored_version};
use super::manifest::unit_of;
use super::validate::{Problem, Violation, violations};
use super::{constraint, repair};
use crate::catalog::{Release, Rule, nearest as nearest_word, short};
use crate::finding::{Finding, Remedy, Severity, Unit};
use crate::inventory::Place;
use crate::inventory::usage::{Manifest, ManifestId, Role};
use crate::rules::{Context, Output, Reader};
use crate::yaml::{Path, Step};

/// The schema of a version in `release`, or else in the nearest release that serves it.
pub fn nearest<'c>(
    context: &Context<'c>,
    release: &'c Release,
    kind: &str,
    version: &str,
) -> Option<(&'c Release, &'c str)> {
    let mut release = release;
    if !release.serves(kind, version) {
        let lifecycle = context.catalog.kind(kind)?.lifecycle(version)?;
        release = context.catalog.at(if release.version < lifecycle.introduced {
            &lifecycle.introduced
        } else {
            &lifecycle.last_served
        });
    }
    Some((release, &release.api(kind, version)?.schema))
}

/// `spec.a[].b`, as the tables in `rules/` name fields.
pub fn pattern(path: &Path) -> String {
    let parts = path.iter().map(|step| step.as_key().map_or_else(|| "[]".to_owned(), |key| format!(".{key}")));
    parts.collect::<String>().trim_start_matches('.').to_owned()
}

struct Checker<'c> {
    context: &'c Context<'c>,
    id: ManifestId,
    manifest: &'c Manifest<'c>,
    version: &'c str,
    destination: &'c str,
    /// By schema, since releases and readers share most.
    checked: RefCell<Vec<(&'c str, Vec<Violation<'c>>)>>,
}

pub fn check<'c>(context: &'c Context<'c>, destinations: &Destinations<'c>, id: ManifestId, output: &mut Output) {
    let usage = &context.inventory.usage;
    let manifest = &usage.manifests[id];
    if context.catalog.flux_kind(manifest.api.group, manifest.api.kind).is_none() {
        return;
    }
    let (mut version, destination) = destinations.effective(usage, id);
    if has_ignored_version(usage, manifest) && usage.bases(id).next().is_none() {
        // Its base is unknown, and may be newer than its body says.
        version = destination;
    }
    let checker = Checker { context, id, manifest, version, destination, checked: RefCell::default() };
    let start = output.findings.len();
    for reader in context.readers(manifest.place.file.id) {
        for finding in checker.findings(reader, output) {
            output.push_once(start, reader, finding.about(manifest.object()));
        }
    }
}

impl<'c> Checker<'c> {
    fn violations(&self, release: &'c Release, version: &str) -> Vec<Violation<'c>> {
        let Self { context, manifest, .. } = self;
        let Some((_, schema)) = nearest(context, release, manifest.api.kind, version) else { return Vec::new() };
        if let Some((_, found)) = self.checked.borrow().iter().find(|(checked, _)| *checked == schema) {
            return found.clone();
        }
        let mut found = violations(&context.catalog.schemas, schema, manifest.place.node);
        found.retain(|violation| !self.is_accounted_for(violation));
        self.checked.borrow_mut().push((schema, found.clone()));
        found
    }

    /// The migration table reports it, its rewrite supplies it, or a patch may.
    fn is_accounted_for(&self, violation: &Violation<'_>) -> bool {
        let Self { context, manifest, .. } = self;
        let field = pattern(&violation.path);
        let mut rows = context.catalog.migrations.fields_of(manifest.api.group, manifest.api.kind);
        match violation.problem {
            // What wraps a nested manifest may have keys of its own beside it.
            Problem::Unknown if manifest.role == Role::Nested && violation.path.len() == 1 => true,
            Problem::Unknown => rows.any(|row| row.field == field),
            Problem::Missing => {
                rows.any(|row| {
                    manifest.place.at(&row.field).is_some()
                        && row.destinations().any(|written| written.starts_with(&field))
                }) || constraint::may_be_supplied(context, self.id, &field)
            }
            _ => false,
        }
    }

    fn findings(&self, reader: &Reader<'c>, output: &mut Output) -> Vec<Finding> {
        let Self { context, manifest, version, destination, .. } = *self;
        let (kind, today, target) = (manifest.api.kind, context.judge(reader), context.target.release);
        let mut known = self.violations(today, version);
        // A loose file that lacks required fields is most likely a patch whose user was not scanned.
        let is_fragment =
            manifest.role == Role::Loose && known.iter().any(|violation| violation.problem == Problem::Missing);
        let is_certain = |release: &Release, violation: &Violation<'_>| {
            let schema_release = nearest(context, release, kind, version).map_or(release, |(release, _)| release);
            matches!(violation.problem, Problem::Invalid(_))
                || self.hint(violation).is_some()
                || !(reader.is_newer || context.catalog.has_borrowed_schemas(schema_release))
        };
        let mut findings: Vec<Finding> = Vec::new();
        let mut reported_fragment = false;
        for violation in &known {
            let mut finding = self.finding(violation, Severity::Error, &format!("{kind} {version}"));
            if violation.problem == Problem::Missing && is_fragment {
                if std::mem::replace(&mut reported_fragment, true) {
                    continue;
                }
                // Where kustomize is in use, such a file is nearly always a patch that was left behind.
                let uses_kustomize = context.inventory.graph.builds.iter().any(|build| build.file.is_some());
                finding.severity = if uses_kustomize { Severity::Info } else { Severity::Warning };
                finding.fix =
                    Some(Remedy::manual("add it, unless this is a patch; no scanned kustomization uses this file"));
            } else if violation.problem != Problem::Unknown
                && manifest.role != Role::Patch
                && constraint::is_patched(context, self.id, &pattern(&violation.path))
            {
                finding.severity = Severity::Warning;
                finding.message += ", wherever no patch replaces it";
            } else if !is_certain(today, violation) {
                finding.severity = Severity::Warning;
                finding.message += ", unless it is newer than the schemas in the catalog";
            }
            findings.push(finding);
        }
        let at_target = if target.serves(kind, version) { version } else { target.storage(kind).unwrap_or(version) };
        let is_ahead = target.version >= today.version;
        for (release, later_version) in [(today, destination), (target, at_target)].into_iter().filter(|_| is_ahead) {
            if nearest(context, release, kind, later_version).map(|(_, id)| id)
                == nearest(context, today, kind, version).map(|(_, id)| id)
            {
                continue;
            }
            for violation in self.violations(release, later_version) {
                if known.iter().any(|old| old.path == violation.path)
                    || (violation.problem == Problem::Missing && is_fragment)
                {
                    continue;
                }
                let mut finding = self.upcoming(reader, &violation, later_version);
                if later_version == destination && version != destination && std::ptr::eq(release, today) {
                    let owners = context.inventory.usage.bases(self.id).chain([self.id]);
                    let unit = finding.unit.unwrap_or_else(|| unit_of(manifest));
                    owners.for_each(|owner| output.tie(unit, unit_of(&context.inventory.usage.manifests[owner])));
                } else if !is_certain(release, &violation) {
                    finding.severity = finding.severity.min(Severity::Warning);
                }
                findings.push(finding);
                known.push(violation);
            }
        }
        findings.extend(constraint::findings(context, reader, self.id, (version, destination), is_fragment, output));
        findings
    }

    /// For a value that is accepted today and refused later.
    fn upcoming(&self, reader: &Reader<'c>, violation: &Violation<'_>, later_version: &str) -> Finding {
        let Self { context, manifest, version, .. } = *self;
        let kind = manifest.api.kind;
        let is_later =
            |release: &&Release| reader.installed.is_none_or(|installed| release.version > installed.version);
        let mut releases =
            context.catalog.releases().iter().filter(is_later).filter(|release| release.crds.contains(kind));
        let introduced =
            context.catalog.kind(kind).and_then(|kind| kind.lifecycle(version)).map(|lifecycle| &lifecycle.introduced);
        let first_to_refuse = releases.find(|release| {
            let version =
                if release.serves(kind, version) { version } else { release.storage(kind).unwrap_or(version) };
            Some(&release.version) >= introduced
                && self.violations(release, version).iter().any(|found| found.path == violation.path)
        });
        let Some(release) = first_to_refuse else {
            return self.finding(violation, Severity::Warning, &format!("{kind} {later_version}"));
        };
        let severity = context.severity_of_break(reader.installed, &release.version).unwrap_or(Severity::Warning);
        let subject = if release.serves(kind, version) {
            format!("{kind} from Flux {}", short(&release.version))
        } else {
            format!("{kind} {later_version}")
        };
        self.finding(violation, severity, &subject).breaking_in(&release.version)
    }

    fn hint(&self, violation: &Violation<'_>) -> Option<&str> {
        let field = pattern(&violation.path);
        let hint = self
            .context
            .catalog
            .migrations
            .hints
            .iter()
            .find(|hint| hint.kind == self.manifest.api.kind && hint.field == field);
        hint.map(|hint| hint.r#use.as_str())
    }

    fn finding(&self, violation: &Violation<'_>, severity: Severity, subject: &str) -> Finding {
        let Self { context, manifest, .. } = self;
        let field = pattern(&violation.path);
        let nearest_place = |path: &Path| -> Place<'c> {
            (0..=path.len())
                .rev()
                .find_map(|length| manifest.place.descend(&path[..length]))
                .unwrap_or_else(|| manifest.place.clone())
        };
        let place = nearest_place(&violation.path);
        let (rule, message, location, remedy) = match &violation.problem {
            Problem::Unknown => (
                Rule::FieldUnknown,
                format!("{subject} has no field `{field}`"),
                place.key_location(),
                self.suggestion(violation, &field),
            ),
            Problem::Missing => (
                Rule::FieldInvalid,
                format!("{subject} requires `{field}`"),
                place.key_location(),
                Remedy::manual(format!("add `{field}`")),
            ),
            Problem::NotListed(rule) | Problem::Invalid(rule) => {
                let remedy = repair::remedy(context, self.id, &field, &place, violation.schema);
                (
                    Rule::FieldInvalid,
                    format!("in {subject}, `{field}` {rule}"),
                    place.location(),
                    remedy.unwrap_or_else(|| Remedy::manual("correct the value")),
                )
            }
        };
        let unit = Unit::at(location.id, location.span.start);
        Finding::new(rule, severity, message).at(location).remedy(remedy).in_unit(unit)
    }

    fn suggestion(&self, violation: &Violation<'_>, field: &str) -> Remedy {
        let Self { context, manifest, .. } = self;
        if let Some(meant) = self.hint(violation) {
            return Remedy::manual(format!("use `{meant}`"));
        }
        let schemas = &context.catalog.schemas;
        let first_with_it = context.catalog.releases().iter().find_map(|release| {
            let versions = &release.crds.get(manifest.api.kind)?.versions;
            let declaring = versions.iter().filter(|api| schemas.declares(&api.schema, field));
            Some((release, &declaring.max_by_key(|api| api.name == self.version)?.name))
        });
        if let Some((release, version)) = first_with_it {
            return Remedy::manual(format!("it exists in {version} from Flux {}", short(&release.version)));
        }
        let name = violation.path.last().and_then(Step::as_key).unwrap_or_default();
        let below =
            violation.schema.properties.iter().filter(|(_, child)| schemas.get(child).properties.contains_key(name));
        let below: Vec<String> = below.map(|(parent, _)| format!("`{parent}`")).collect();
        Remedy::manual(match nearest_word(name, violation.schema.properties.keys().map(|key| key.as_str())) {
            Some(meant) if meant == name => "indent it under `spec`".to_owned(),
            Some(meant) => format!("did you mean `{meant}`?"),
            None if !below.is_empty() => format!("it belongs under {}", below.join(" or ")),
            None => "check its spelling and indentation, or delete it".to_owned(),
        })
    }
}
