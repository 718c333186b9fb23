//! Applies severities and ignores to what the rules found, and reports the ignores that do nothing.

use std::collections::HashMap;

use jiff::civil::Date;
use rayon::prelude::*;

use super::annotation::{ANNOTATION, annotated, rule_ids};
use super::comment::{Marker, markers};
use super::{Config, Ignore};

use crate::catalog::Rule;
use crate::finding::{Applicability, Finding, Remedy, Severity, counted};
use crate::inventory::{FileId, Inventory, ObjectRef, Repository, SourceFile};
use crate::rules::Output;

impl Config {
    /// Takes the ignored findings out of `output` and returns them. Fixes that need theirs are held back.
    pub fn apply(&self, output: &mut Output, inventory: &Inventory<'_>, today: Date) -> Vec<Finding> {
        let mut is_ignored: Vec<bool> = vec![false; output.findings.len()];
        let mut remarks: Vec<Finding> = in_files(&output.findings, &mut is_ignored, inventory.repository);
        remarks.extend(on_live_objects(&output.findings, &mut is_ignored, inventory));
        for ignore in &self.ignores {
            remarks.extend(self.in_config(ignore, &output.findings, &mut is_ignored, inventory, today));
        }
        let is_reordered = !remarks.is_empty();
        output.findings.extend(remarks);
        let mut verdicts = is_ignored.into_iter();
        let is_dropped = |finding: &mut Finding| {
            let level = self.severities.get(&finding.rule).copied().unwrap_or(Some(finding.severity));
            finding.severity = level.unwrap_or(finding.severity);
            verdicts.next() == Some(true) || level.is_none()
        };
        let ignored: Vec<Finding> = output.findings.extract_if(.., is_dropped).collect();
        if is_reordered {
            output.findings.sort_by_key(Finding::sort_key);
        }
        if !ignored.is_empty() {
            hold_back(output, &ignored);
            output.notes.push(format!("{} ignored", counted(ignored.len(), "finding")));
        }
        ignored
    }

    fn in_config(
        &self,
        ignore: &Ignore,
        findings: &[Finding],
        is_ignored: &mut [bool],
        inventory: &Inventory<'_>,
        today: Date,
    ) -> Option<Finding> {
        let remark = |rule: Rule, severity: Severity, what: String, help: &str| {
            let finding = Finding::new(rule, severity, what).remedy(Remedy::manual(help));
            match inventory.repository.find(&self.path) {
                Some(file) => finding.at(file.locate(ignore.span)),
                None => Finding { message: format!("{}:{}: {}", self.name, ignore.line, finding.message), ..finding },
            }
        };
        if let Some(last_day) = ignore.expires.filter(|last_day| *last_day < today) {
            let what = format!("the ignore of {} expired on {last_day}, and no longer holds", ignore.rule);
            return Some(remark(
                Rule::ExpiredIgnore,
                Severity::Warning,
                what,
                "deal with its findings, or set a later date",
            ));
        }
        let mut is_used = false;
        for (finding, is_ignored) in findings.iter().zip(is_ignored) {
            if ignore.holds_for(finding, inventory.repository) {
                (*is_ignored, is_used) = (true, true);
            }
        }
        let severity = if is_used { None } else { self.severity_of_unused(ignore, inventory) };
        severity.map(|severity| remark(Rule::UnusedIgnore, severity, unused(ignore.rule), REMOVE))
    }

    /// None if the run left out a part of what the ignore covers; only info if it may be meant for a cluster.
    fn severity_of_unused(&self, ignore: &Ignore, inventory: &Inventory<'_>) -> Option<Severity> {
        if let Some(name) = &ignore.cluster {
            return inventory.clusters.iter().any(|cluster| cluster.name == *name).then_some(Severity::Warning);
        }
        let repository = inventory.repository;
        let is_covered = |file: &&SourceFile| ignore.paths.as_ref().is_none_or(|paths| paths.matches(&file.path));
        let is_left_out = |file: &SourceFile| !file.in_scope && *file.path != self.path && !self.excludes(&file.path);
        let mut covered = repository.below(self.path.parent()?).iter().filter(is_covered);
        let is_certain = ignore.paths.is_some() || !inventory.clusters.is_empty();
        (repository.find(&self.path).is_some() && !covered.any(is_left_out)).then_some(if is_certain {
            Severity::Warning
        } else {
            Severity::Info
        })
    }

    /// Whether a file is left out of the audit: by `exclude`, or as part of the config itself.
    pub fn excludes(&self, path: &std::path::Path) -> bool {
        self.exclude.matches(path)
            || path.as_os_str() == self.path.as_os_str()
            || self.rules.iter().any(|directory| path.parent() == Some(directory))
    }
}

const REMOVE: &str = "remove it, unless a run with other flags needs it";

fn unused(rule: Rule) -> String {
    format!("the ignore of {rule} matches no finding")
}

fn invalid(cause: impl std::fmt::Display) -> Finding {
    Finding::new(Rule::InvalidIgnore, Severity::Error, format!("this ignore does nothing: {cause}"))
        .remedy(Remedy::manual("correct it, or delete it"))
}

impl Ignore {
    fn holds_for(&self, finding: &Finding, repository: &Repository) -> bool {
        let is = |wanted: &Option<String>, found: Option<&str>| wanted.is_none() || wanted.as_deref() == found;
        let object = finding.object.as_ref();
        let path = finding.location.as_ref().map(|location| &repository.file(location.id).path);
        finding.rule == self.rule
            && self.paths.as_ref().is_none_or(|paths| path.is_some_and(|path| paths.matches(path)))
            && is(&self.cluster, finding.cluster.as_deref())
            && is(&self.kind, object.map(|object| object.kind.as_str()))
            && is(&self.namespace, object.map(|object| object.namespace.as_str()))
            && is(&self.name, object.map(|object| object.name.as_str()))
            && is(&self.manager, finding.drift.as_ref().and_then(|drift| drift.manager.as_deref()))
    }
}

/// `findings` are in the order of their files and positions, those without a file last.
fn in_files(findings: &[Finding], is_ignored: &mut [bool], repository: &Repository) -> Vec<Finding> {
    let files = repository.files().par_iter().filter(|file| file.in_scope);
    let marked: Vec<(&SourceFile, Marker)> =
        files.flat_map_iter(|file| markers(file).into_iter().map(move |marker| (file, marker))).collect();
    let first_from = |id: FileId, offset: u32| {
        findings.partition_point(|it| it.location.as_ref().is_some_and(|at| (at.id, at.span.start) < (id, offset)))
    };
    let mut remarks: Vec<Finding> = Vec::new();
    for (file, marker) in marked {
        let remark = match marker.rule.map_err(anyhow::Error::msg).and_then(|id| id.parse::<Rule>()) {
            Ok(rule) => {
                let covered = first_from(file.id, marker.covers.start)..first_from(file.id, marker.covers.end);
                let matching: Vec<usize> = covered.filter(|index| findings[*index].rule == rule).collect();
                matching.iter().for_each(|index| is_ignored[*index] = true);
                let is_unused = matching.is_empty() && marker.is_comment;
                is_unused.then(|| {
                    Finding::new(Rule::UnusedIgnore, Severity::Warning, unused(rule)).remedy(Remedy::manual(REMOVE))
                })
            }
            Err(error) => Some(invalid(error)),
        };
        remarks.extend(remark.map(|remark| remark.at(file.locate(marker.span))));
    }
    remarks
}

/// Drift comes and goes, so an annotation that matches nothing is not reported.
fn on_live_objects(findings: &[Finding], is_ignored: &mut [bool], inventory: &Inventory<'_>) -> Vec<Finding> {
    let unversioned = |object: &ObjectRef| ObjectRef { api_version: Default::default(), ..object.clone() };
    let mut ignores: HashMap<(&str, ObjectRef), Vec<Rule>> = HashMap::new();
    let mut remarks: Vec<Finding> = Vec::new();
    for cluster in inventory.clusters {
        for (object, value) in annotated(cluster) {
            for id in rule_ids(&value) {
                match id.parse() {
                    Ok(rule) => ignores.entry((&cluster.name, unversioned(&object))).or_default().push(rule),
                    Err(error) => remarks.push(
                        invalid(format!("{ANNOTATION}: {error}")).about(object.clone()).in_cluster(&cluster.name),
                    ),
                }
            }
        }
    }
    let is_live = |finding: &Finding| !ignores.is_empty() && (finding.location.is_none() || finding.drift.is_some());
    for (finding, is_ignored) in findings.iter().zip(is_ignored).filter(|(finding, _)| is_live(finding)) {
        let key = finding.cluster.as_deref().zip(finding.object.as_ref().map(unversioned));
        *is_ignored |= key.and_then(|key| ignores.get(&key)).is_some_and(|rules| rules.contains(&finding.rule));
    }
    remarks
}

/// An ignored finding is not fixed, so neither is what must change together with it.
fn hold_back(output: &mut Output, ignored: &[Finding]) {
    let causes = ignored.iter().filter_map(|finding| {
        let position = finding.location.as_ref().map(|location| format!(" at {location}")).unwrap_or_default();
        Some((finding.edit_group?, format!("it must change together with the ignored {}{position}", finding.rule)))
    });
    output.hold_back(causes.collect(), Applicability::Manual);
}
