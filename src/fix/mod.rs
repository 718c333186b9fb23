//! Findings to new text. It writes nothing.

mod diff;
mod difference;
mod file;
mod proof;

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

pub use diff::unified_diff;
pub use file::splices;
pub use proof::vet;

use crate::catalog::Rule;
use crate::finding::{Applicability, Edit, EditGroup, Finding, Needs};
use crate::inventory::{FileId, Repository, SourceFile};
use crate::rules::Output;

pub struct Selection<'s> {
    pub allow_unsafe: bool,
    /// Only these rules, and what must change together with them. Every rule when empty.
    pub only: &'s [Rule],
}

pub struct Rewritten<'a> {
    pub file: &'a SourceFile,
    pub text: String,
}

#[derive(Default)]
pub struct Outcome<'a> {
    pub files: Vec<Rewritten<'a>>,
    pub fixed: Vec<&'a Finding>,
    /// Fixes that were due but could not be written, with the reason.
    pub refused: Vec<(&'a Finding, String)>,
}

/// Edit groups that could not be made, each with the reason.
type Failures = Vec<(EditGroup, String)>;

fn edits(finding: &Finding) -> &[Edit] {
    finding.fix.as_ref().map_or(&[], |remedy| &remedy.edits)
}

fn edit_group(finding: &Finding) -> Option<EditGroup> {
    finding
        .edit_group
        .or_else(|| finding.location.as_ref().map(|location| EditGroup::at(location.id, location.span.start)))
}

fn selected<'a>(output: &'a Output, selection: &Selection<'_>) -> Vec<&'a Finding> {
    let limit = if selection.allow_unsafe { Applicability::Unsafe } else { Applicability::Safe };
    let is_due = |finding: &&Finding| {
        !edits(finding).is_empty() && finding.fix.as_ref().is_some_and(|remedy| remedy.applicability <= limit)
    };
    let due = output.findings.iter().filter(is_due);
    if selection.only.is_empty() {
        return due.collect();
    }
    let asked = due.clone().filter(|finding| selection.only.contains(&finding.rule));
    let reversed: Vec<(EditGroup, EditGroup)> =
        output.needs.iter().map(|(dependent, needed)| (*needed, *dependent)).collect();
    let wanted =
        Needs::new(&reversed).spread(asked.filter_map(|finding| Some((edit_group(finding)?, String::new()))).collect());
    due.filter(|finding| edit_group(finding).is_some_and(|edit_group| wanted.contains_key(&edit_group))).collect()
}

/// Makes every selected fix that can be made whole. `obstacle` says why a file may not be written.
pub fn apply<'a>(
    repository: &'a Repository,
    output: &'a Output,
    selection: &Selection<'_>,
    obstacle: impl Fn(&SourceFile) -> Option<String> + Sync,
) -> Outcome<'a> {
    let mut outcome = Outcome { fixed: selected(output, selection), ..Outcome::default() };
    let mut texts: BTreeMap<FileId, String> = BTreeMap::new();
    // A fix that fails takes others with it, so their files are done again without them.
    loop {
        let mut by_file: BTreeMap<FileId, Vec<&Finding>> = BTreeMap::new();
        for finding in &outcome.fixed {
            let files: BTreeSet<FileId> =
                edits(finding).iter().map(|edit| edit.file).filter(|file| !texts.contains_key(file)).collect();
            files.into_iter().for_each(|file| by_file.entry(file).or_default().push(finding));
        }
        let results: Vec<(FileId, Result<String, Failures>)> = by_file
            .par_iter()
            .map(|(id, findings)| (*id, rewrite(repository.file(*id), findings, &obstacle)))
            .collect();
        let mut failures: Failures = Vec::new();
        for (id, result) in results {
            match result {
                Ok(text) => _ = texts.insert(id, text),
                Err(failed) => failures.extend(failed),
            }
        }
        if failures.is_empty() {
            break;
        }
        let held = Needs::new(&output.needs).spread(failures);
        outcome.fixed.retain(|finding| {
            let Some(reason) = edit_group(finding).and_then(|edit_group| held.get(&edit_group)) else { return true };
            edits(finding).iter().for_each(|edit| _ = texts.remove(&edit.file));
            outcome.refused.push((finding, reason.to_string()));
            false
        });
    }
    let files = texts.into_iter().map(|(id, text)| Rewritten { file: repository.file(id), text });
    outcome.files = files.filter(|rewritten| rewritten.text != rewritten.file.text).collect();
    outcome
}

/// The file's new text, or the edit groups that failed in it.
fn rewrite(
    file: &SourceFile,
    findings: &[&Finding],
    obstacle: &impl Fn(&SourceFile) -> Option<String>,
) -> Result<String, Failures> {
    let failed = |finding: &&Finding, reason: &str| {
        Some((edit_group(finding)?, format!("{} was left alone: {reason}", file.name)))
    };
    if let Some(reason) = obstacle(file) {
        return Err(findings.iter().filter_map(|finding| failed(finding, &reason)).collect());
    }
    let groups: Vec<Vec<&Edit>> =
        findings.iter().map(|finding| edits(finding).iter().filter(|edit| edit.file == file.id).collect()).collect();
    file::rewrite(file, &groups).map_err(|failures| {
        failures.into_iter().filter_map(|(group, reason)| failed(&findings[group], reason)).collect()
    })
}
