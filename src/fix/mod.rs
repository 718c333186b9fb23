//! Findings to new text. It writes nothing.

mod diff;
mod difference;
mod file;
mod proof;

use rayon::prelude::*;
use smallvec::SmallVec;

pub use diff::unified_diff;
pub use file::splices;
pub use proof::vet;

use crate::catalog::Rule;
use crate::finding::{Applicability, Edit, EditGroup, Finding, Needs};
use crate::inventory::{FileId, Repository, SourceFile};
use crate::rules::Output;
use file::Replacements;

pub struct Selection<'s> {
    pub allow_unsafe: bool,
    /// Only these rules, and what must change together with them. Every rule when empty.
    pub only: &'s [Rule],
}

pub struct Rewritten<'a> {
    pub file: &'a SourceFile,
    replacements: Replacements,
}

impl Rewritten<'_> {
    pub fn text(&self) -> String {
        file::replaced(&self.file.text, 0..self.file.text.len(), &self.replacements)
    }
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

/// The indices of the findings to fix.
fn selected(output: &Output, selection: &Selection<'_>) -> Vec<usize> {
    let limit = if selection.allow_unsafe { Applicability::Unsafe } else { Applicability::Safe };
    let is_due = |finding: &Finding| {
        !edits(finding).is_empty() && finding.fix.as_ref().is_some_and(|remedy| remedy.applicability <= limit)
    };
    let due = output.findings.iter().enumerate().filter(|(_, finding)| is_due(finding));
    if selection.only.is_empty() {
        return due.map(|(index, _)| index).collect();
    }
    let asked = due.clone().filter(|(_, finding)| selection.only.contains(&finding.rule));
    let reversed: Vec<(EditGroup, EditGroup)> =
        output.needs.iter().map(|(dependent, needed)| (*needed, *dependent)).collect();
    let wanted = Needs::new(&reversed)
        .spread(asked.filter_map(|(_, finding)| Some((edit_group(finding)?, String::new()))).collect());
    let is_wanted = |finding: &Finding| edit_group(finding).is_some_and(|edit_group| wanted.contains_key(&edit_group));
    due.filter(|(_, finding)| is_wanted(finding)).map(|(index, _)| index).collect()
}

/// Makes every selected fix that can be made whole. `obstacle` says why a file may not be written.
pub fn apply<'a>(
    repository: &'a Repository,
    output: &'a Output,
    selection: &Selection<'_>,
    obstacle: impl Fn(&SourceFile) -> Option<String> + Sync,
) -> Outcome<'a> {
    Rewriter::new(repository, obstacle).apply(output, selection)
}

/// Remembers what it made of each file, so that a second selection costs only the files in which it differs.
struct Rewriter<'r, O> {
    repository: &'r Repository,
    obstacle: O,
    /// For each file that the last selection edits, in their order.
    made: Vec<Attempt>,
}

#[derive(Clone)]
struct Attempt {
    file: FileId,
    /// The findings that it was made from, as indices.
    findings: SmallVec<[usize; 2]>,
    result: Result<Replacements, Failures>,
}

impl<'r, O: Fn(&SourceFile) -> Option<String> + Sync> Rewriter<'r, O> {
    fn new(repository: &'r Repository, obstacle: O) -> Self {
        Self { repository, obstacle, made: Vec::new() }
    }

    /// Between two calls, the findings may change in nothing but their applicability.
    fn apply<'a>(&mut self, output: &'a Output, selection: &Selection<'_>) -> Outcome<'a>
    where
        'r: 'a,
    {
        let mut due: Vec<usize> = selected(output, selection);
        let mut refused: Vec<(&Finding, String)> = Vec::new();
        // A fix that fails takes others with it, so their files are done again without them.
        loop {
            self.made = self.attempts(&output.findings, &due);
            let results = self.made.iter().map(|it| (self.repository.file(it.file), &it.result));
            let failures: Failures =
                results.clone().filter_map(|(_, it)| it.as_ref().err()).flatten().cloned().collect();
            if failures.is_empty() {
                let changed =
                    results.filter_map(|(file, it)| Some((file, it.as_ref().ok().filter(|it| !it.is_empty())?)));
                let files = changed.map(|(file, it)| Rewritten { file, replacements: it.clone() }).collect();
                return Outcome { files, fixed: due.iter().map(|index| &output.findings[*index]).collect(), refused };
            }
            let held = Needs::new(&output.needs).spread(failures);
            due.retain(|index| {
                let finding: &Finding = &output.findings[*index];
                let reason = edit_group(finding).and_then(|edit_group| held.get(&edit_group));
                refused.extend(reason.map(|reason| (finding, reason.to_string())));
                reason.is_none()
            });
        }
    }

    fn attempts(&self, findings: &[Finding], due: &[usize]) -> Vec<Attempt> {
        let pairs = due.iter().flat_map(|index| edits(&findings[*index]).iter().map(|edit| (edit.file, *index)));
        let mut pairs: Vec<(FileId, usize)> = pairs.collect();
        pairs.sort();
        pairs.dedup();
        let by_file: Vec<&[(FileId, usize)]> = pairs.chunk_by(|a, b| a.0 == b.0).collect();
        let attempts = by_file.into_par_iter().map(|pairs| {
            let (file, own): (FileId, SmallVec<_>) = (pairs[0].0, pairs.iter().map(|(_, index)| *index).collect());
            let before = self.made.binary_search_by_key(&file, |it| it.file).ok().map(|at| &self.made[at]);
            before.filter(|before| before.findings == own).cloned().unwrap_or_else(|| {
                let findings: Vec<&Finding> = own.iter().map(|index| &findings[*index]).collect();
                Attempt { file, findings: own, result: rewrite(self.repository.file(file), &findings, &self.obstacle) }
            })
        });
        attempts.collect()
    }
}

/// What to replace in the file, or the edit groups that failed in it.
fn rewrite(
    file: &SourceFile,
    findings: &[&Finding],
    obstacle: &impl Fn(&SourceFile) -> Option<String>,
) -> Result<Replacements, Failures> {
    let failed = |finding: &&Finding, reason: &str| {
        Some((edit_group(finding)?, format!("{} was left alone: {reason}", file.name)))
    };
    if let Some(reason) = obstacle(file) {
        return Err(findings.iter().filter_map(|finding| failed(finding, &reason)).collect());
    }
    let groups: Vec<Vec<&Edit>> =
        findings.iter().map(|finding| edits(finding).iter().filter(|edit| edit.file == file.id).collect()).collect();
    file::replacements(file, &groups).map_err(|failures| {
        failures.into_iter().filter_map(|(group, reason)| failed(&findings[group], reason)).collect()
    })
}
