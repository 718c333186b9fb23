//! Fields that a schema does not know, or whose values it refuses: today, after the fix, or at the target.

mod findings;

use std::cell::RefCell;

use super::crd::Crd;
use super::destination::{Destinations, has_ignored_version};
use super::validate::{Problem, Violation, violations};
use super::{constraint, extension};
use crate::catalog::{Release, Rule, Schemas};
use crate::finding::{EditGroup, Finding, Remedy, Severity};
use crate::inventory::usage::{Manifest, ManifestId, Role};
use crate::rules::subject::Subject;
use crate::rules::{ClusterGroup, Context, Output};
use crate::yaml::{Node, Path, Unknown, is_unknown_text};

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

struct Checker<'c, 'k> {
    context: &'c Context<'c>,
    subject: Subject<'c>,
    /// The CRD that the tree applies, which replaces the catalog's for the installed release.
    crd: Option<&'k Crd>,
    version: &'c str,
    destination: &'c str,
    /// Cached by schema, since most releases share one.
    checked: RefCell<Vec<(&'c str, Vec<Violation<'c>>)>>,
}

pub fn check<'c>(
    context: &'c Context<'c>,
    destinations: &Destinations<'c>,
    subject: Subject<'c>,
    crd: Option<&Crd>,
    output: &mut Output,
) {
    let usage = &context.inventory.usage;
    let (version, destination) = match subject.manifest.filter(|(_, manifest)| manifest.api.version == subject.version)
    {
        // Its base is unknown, and may be newer than its body says.
        Some((id, manifest)) if has_ignored_version(usage, manifest) && usage.bases(id).next().is_none() => {
            (destinations.effective(usage, id).1, destinations.effective(usage, id).1)
        }
        Some((id, _)) => destinations.effective(usage, id),
        None => (subject.version, subject.version),
    };
    let checker = Checker { context, subject, crd, version, destination, checked: RefCell::default() };
    let start = output.findings.len();
    for cluster_group in subject.cluster_groups {
        for finding in checker.findings(cluster_group, output) {
            output.push_once(start, cluster_group, finding);
        }
    }
}

impl<'c, 'k> Checker<'c, 'k> {
    fn against<'s>(&self, schemas: &'s Schemas, schema: &str) -> Vec<Violation<'s>> {
        // In what a cluster is known to apply, `${` and `{{` are only text.
        let is_unknown = if self.is_exact() { Unknown::outlasts_build } else { is_unknown_text };
        let mut found = violations(schemas, schema, self.subject.node, is_unknown);
        found.retain(|violation| !self.is_accounted_for(violation));
        found
    }

    fn violations(&self, release: &'c Release, version: &str) -> Vec<Violation<'c>> {
        let Some((_, schema)) = nearest(self.context, release, self.subject.kind, version) else { return Vec::new() };
        if let Some((_, found)) = self.checked.borrow().iter().find(|(checked, _)| *checked == schema) {
            return found.clone();
        }
        let found: Vec<Violation<'c>> = self.against(&self.context.catalog.schemas, schema);
        self.checked.borrow_mut().push((schema, found.clone()));
        found
    }

    fn is_exact(&self) -> bool {
        self.subject.built.is_some_and(|variant| variant.object.by.is_certain())
    }

    /// The manifest, where it stands in for an object that was not built.
    fn unbuilt(&self) -> Option<(ManifestId, &'c Manifest<'c>)> {
        self.subject.manifest.filter(|_| self.subject.built.is_none())
    }

    /// The migration table reports it, its rewrite supplies it, or a patch may.
    fn is_accounted_for(&self, violation: &Violation<'_>) -> bool {
        let Some((id, manifest)) = self.subject.manifest else { return false };
        let is_partial: bool = self.unbuilt().is_some() && constraint::is_partial(manifest);
        if is_partial && violation.problem == Problem::Missing {
            return true;
        }
        let field = violation.path.pattern();
        let mut rows = self.context.catalog.migrations.fields_of(manifest.api.group, manifest.api.kind);
        match violation.problem {
            // What wraps a nested manifest may have keys of its own beside it, and a template may define other text.
            Problem::Unknown
                if violation.path.len() == 1
                    && (manifest.role == Role::Nested || manifest.file_node.source().templated) =>
            {
                true
            }
            // The table's rules read files, so they miss a field that a chart takes from its values.
            Problem::Unknown => {
                let is_rendered: bool = self.subject.built.is_some_and(|it| it.object.by.rendering().is_some());
                let is_written = || !manifest.file_node.node.select(&field).is_empty();
                rows.any(|row| row.field == field) && (!is_rendered || is_written())
            }
            Problem::Missing => {
                rows.any(|row| {
                    self.subject.node.lookup(&row.field).is_some()
                        && row.destinations().any(|written| written.starts_with(&field))
                }) || (self.unbuilt().is_some() && constraint::is_patched(self.context, id, &field))
            }
            _ => false,
        }
    }

    fn findings(&self, cluster_group: &ClusterGroup<'c>, output: &mut Output) -> Vec<Finding> {
        let Self { context, subject, version, destination, .. } = *self;
        let (kind, today, target) = (subject.kind, context.current_release(cluster_group), context.target.release);
        let mut known: Vec<Violation<'_>> = self.violations(today, version);
        // A loose file that lacks required fields is most likely a patch whose user was not scanned.
        let is_fragment = self.unbuilt().is_some_and(|(_, manifest)| manifest.role == Role::Loose)
            && known.iter().any(|violation| violation.problem == Problem::Missing);
        let own: Option<Vec<Violation<'k>>> = self.crd.map(|crd| self.against(&crd.schemas, &crd.spec));
        let mut findings: Vec<Finding> = Vec::new();
        let mut reported_fragment = false;
        for violation in own.as_ref().unwrap_or(&known) {
            if self.crd.is_none() && extension::admits(context, cluster_group, &subject, &violation.path) {
                continue;
            }
            let mut finding = self.finding(violation, Severity::Error, &format!("{kind} {version}"));
            if violation.problem == Problem::Missing && is_fragment {
                if std::mem::replace(&mut reported_fragment, true) {
                    continue;
                }
                // Where kustomize is in use, such a file is nearly always a patch that was left behind.
                let uses_kustomize = context.inventory.graph.builds.iter().any(|build| build.file.is_some());
                finding.severity = if uses_kustomize { Severity::Info } else { Severity::Warning };
                finding = finding
                    .remedy(Remedy::manual("add it, unless this is a patch; no scanned kustomization uses this file"));
            } else if let Some(doubt) =
                self.doubt(cluster_group, violation).filter(|_| finding.severity == Severity::Error)
            {
                finding.severity = Severity::Warning;
                finding.message += doubt;
            }
            findings.push(finding);
        }
        known.extend(own.into_iter().flatten());
        let at_target = if target.serves(kind, version) { version } else { target.storage(kind).unwrap_or(version) };
        let is_ahead = target.version >= today.version;
        let present: Option<&str> = nearest(context, today, kind, version).map(|(_, id)| id);
        for (release, later_version) in [(today, destination), (target, at_target)].into_iter().filter(|_| is_ahead) {
            if nearest(context, release, kind, later_version).map(|(_, id)| id) == present {
                continue;
            }
            for violation in self.violations(release, later_version) {
                if known.iter().any(|old| old.path == violation.path)
                    || (violation.problem == Problem::Missing && is_fragment)
                {
                    continue;
                }
                let mut finding = self.upcoming(cluster_group, &violation, later_version);
                if let Some((id, manifest)) = subject.manifest
                    && later_version == destination
                    && version != destination
                    && std::ptr::eq(release, today)
                {
                    let owners = context.inventory.usage.bases(id).chain([id]);
                    let edit_group = finding.edit_group.unwrap_or_else(|| EditGroup::of_manifest(manifest));
                    owners.for_each(|owner| {
                        output.tie(edit_group, EditGroup::of_manifest(&context.inventory.usage.manifests[owner]))
                    });
                } else if !self.is_in_catalog(cluster_group, release, &violation) {
                    finding.severity = finding.severity.min(Severity::Warning);
                }
                findings.push(finding);
                known.push(violation);
            }
        }
        // An installation pinned to a range runs the newest release in it.
        let oldest = context
            .assumed(cluster_group)
            .filter(|_| cluster_group.installs.iter().any(|install| install.range.is_none()));
        for oldest in oldest.into_iter().filter(|oldest| oldest.serves(kind, version) && !is_fragment) {
            let mut refused: Vec<Violation<'c>> = self.violations(oldest, version);
            refused.retain(|violation| known.iter().all(|other| other.path != violation.path));
            let name: String = format!("{kind} {version} of Flux {}.{}", oldest.version.major, oldest.version.minor);
            findings.extend(refused.iter().map(|violation| self.finding(violation, Severity::Warning, &name)));
        }
        findings.extend(self.broken_rules(cluster_group, is_fragment, output));
        findings
    }

    /// Why a violation of the installed release's schema may not fail after all.
    fn doubt(&self, cluster_group: &ClusterGroup<'c>, violation: &Violation<'_>) -> Option<&'static str> {
        let Self { context, subject, version, .. } = *self;
        let may_be_patched = |(id, manifest): (ManifestId, &Manifest<'_>)| {
            let Some(variant) = subject.built else {
                return manifest.role != Role::Patch && constraint::is_patched(context, id, &violation.path.pattern());
            };
            let reads = &variant.object.by.kustomization.built.reads;
            let mut others = context.inventory.usage.patches_of(id).filter(|it| !reads.contains(&it.file_node.file.id));
            others.any(|patch| patch.effect_on(manifest.name(), &violation.path).is_some())
        };
        let is_refused_by =
            |release: &'c Release| self.violations(release, version).iter().any(|it| it.path == violation.path);
        let is_placeholder = |text: &str| text.contains('_') && !text.contains(|it: char| it.is_ascii_lowercase());
        let is_final: bool = subject.built.is_some_and(|variant| variant.object.by.kustomization.is_exact);
        let is_orphan = |(_, manifest): (ManifestId, &Manifest<'_>)| {
            let (inventory, file) = (context.inventory, manifest.file_node.file.id);
            inventory.applied.trees.iter().any(|tree| tree.install.is_some())
                && !inventory.installs.iter().any(|install| install.has_file(file))
        };
        let is_stand_in: bool = subject.built.is_some_and(|it| !is_final && it.object.by.tree.install.is_none())
            || self.unbuilt().is_some_and(is_orphan);
        if violation.problem != Problem::Unknown && !is_final && subject.manifest.is_some_and(may_be_patched) {
            Some(", wherever no patch replaces it")
        } else if violation.problem == Problem::Missing && is_stand_in && !context.inventory.usage.syncs.is_empty() {
            Some(", unless the Kustomization that applies it, if any, adds that")
        } else if !self.is_exact()
            && subject.node.find(&violation.path).and_then(Node::as_str).is_some_and(is_placeholder)
        {
            Some(", unless this is a placeholder that something fills in")
        } else if self.crd.is_some() {
            None
        } else if !self.is_in_catalog(cluster_group, context.current_release(cluster_group), violation) {
            Some(", unless it is newer than the schemas in the catalog")
        } else if violation.problem != Problem::Missing && extension::may_be_patched(context, subject.kind) {
            Some(", unless a patch of its CRD allows it")
        } else {
            context.assumed(cluster_group).filter(|oldest| !is_refused_by(oldest)).map(|_| ", in the newest Flux")
        }
    }

    /// Whether the catalog's schemas are recent enough to be sure of it.
    fn is_in_catalog(&self, cluster_group: &ClusterGroup<'c>, release: &'c Release, violation: &Violation<'_>) -> bool {
        let nearest = nearest(self.context, release, self.subject.kind, self.version);
        matches!(violation.problem, Problem::Invalid(_))
            || self.hint(violation).is_some()
            || !(cluster_group.is_newer
                || self.context.catalog.has_borrowed_schemas(nearest.map_or(release, |(it, _)| it)))
    }

    /// The catalog has better messages and knows future rules, but for the installed release the tree's own CRD
    /// decides.
    fn broken_rules(&self, cluster_group: &ClusterGroup<'c>, is_fragment: bool, output: &mut Output) -> Vec<Finding> {
        let Self { context, subject, version, destination, .. } = *self;
        let mut findings =
            constraint::findings(context, cluster_group, &subject, (version, destination), is_fragment, output);
        let broken: Vec<(Path, String)> = self.crd.map(|crd| crd.broken_rules(subject.node)).unwrap_or_default();
        if findings.iter().all(|finding| finding.severity != Severity::Error || finding.breaks_in.is_some()) {
            findings.extend(broken.into_iter().filter_map(|(path, rule)| {
                let (file_node, message) =
                    (subject.blame(&path)?, format!("{} {version} refuses `{path}`: {rule}", subject.kind));
                let finding = Finding::new(Rule::FieldInvalid, Severity::Error, message).at(file_node.key_location());
                Some(subject.own(finding.remedy(Remedy::manual("correct the fields")), Some(&file_node)))
            }));
        }
        findings
    }
}
