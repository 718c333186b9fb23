//! SARIF fixes. A viewer applies one at a time, so each holds all the changes that must be made with it.

use std::collections::{BTreeMap, HashMap};

use serde_sarif::sarif::{ArtifactChange, ArtifactContent, Fix, Replacement};
use similar::{DiffTag, TextDiff};

use super::{artifact, message, region};
use crate::baseline::repository_path;
use crate::finding::{Applicability, Edit, EditGroup, Finding};
use crate::fix::splices;
use crate::inventory::{FileId, SourceFile};
use crate::report::Report;
use crate::yaml::Span;

/// Larger fixes, repeated in each of their results, would swell the log. They are left to `fluxaudit fix`.
const MOST_UNITS: usize = 32;
const MOST_EDITS: usize = 64;

pub struct Fixes<'r> {
    report: &'r Report<'r>,
    needs: HashMap<EditGroup, Vec<EditGroup>>,
    members: HashMap<EditGroup, Vec<&'r Finding>>,
}

impl<'r> Fixes<'r> {
    pub fn new(report: &'r Report<'r>) -> Self {
        let mut fixes = Self { report, needs: HashMap::new(), members: HashMap::new() };
        report.needs.iter().for_each(|(dependent, needed)| fixes.needs.entry(*dependent).or_default().push(*needed));
        for finding in report.findings.iter().chain(&report.baselined) {
            finding
                .edit_group
                .into_iter()
                .for_each(|edit_group| fixes.members.entry(edit_group).or_default().push(finding));
        }
        fixes
    }

    /// `finding`, and those that it needs.
    fn together(&self, finding: &'r Finding) -> Option<Vec<&'r Finding>> {
        let Some(edit_group) = finding.edit_group else { return Some(vec![finding]) };
        let mut edit_groups: Vec<EditGroup> = vec![edit_group];
        for index in 0..MOST_UNITS {
            let Some(edit_group) = edit_groups.get(index) else {
                let members =
                    edit_groups.iter().filter_map(|edit_group| self.members.get(edit_group)).flatten().copied();
                return Some(members.take(MOST_EDITS + 1).collect())
                    .filter(|all: &Vec<&Finding>| all.len() <= MOST_EDITS);
            };
            for needed in self.needs.get(edit_group).into_iter().flatten() {
                if edit_groups.len() <= MOST_UNITS && !edit_groups.contains(needed) {
                    edit_groups.push(*needed);
                }
            }
        }
        None
    }

    pub fn of(&self, finding: &'r Finding) -> Option<Fix> {
        let remedy =
            finding.fix.as_ref().filter(|it| it.applicability == Applicability::Safe && !it.edits.is_empty())?;
        // As in `fix`, no version is written for a cluster of unknown release on a guess.
        let is_unknown = self.report.inventory.installs.iter().any(|install| install.version.is_none());
        if is_unknown && !self.report.target.named {
            return None;
        }
        let remedies = self.together(finding)?.into_iter().filter_map(|finding| finding.fix.as_ref());
        let edits: Vec<&Edit> = remedies.flat_map(|remedy| &remedy.edits).collect();
        let mut by_file: BTreeMap<FileId, Vec<&Edit>> = BTreeMap::new();
        (edits.len() <= MOST_EDITS)
            .then(|| edits.iter().for_each(|it| by_file.entry(it.file).or_default().push(it)))?;
        let changes: Vec<ArtifactChange> =
            by_file.iter().map(|(id, edits)| self.change(*id, edits)).collect::<Option<_>>()?;
        Some(Fix::builder().description(message(&remedy.description)).artifact_changes(changes).build())
    }

    fn change(&self, id: FileId, edits: &[&Edit]) -> Option<ArtifactChange> {
        let repository = self.report.inventory.repository;
        let file = repository.file(id);
        let splices: Vec<(Span, String)> =
            splices(file, edits)?.iter().flat_map(|(span, text)| changed_lines(file, *span, text)).collect();
        // A rewritten list of patches quotes them, and they may hold Secret data or Helm values.
        let may_be_secret =
            |text: &str| ["Secret", "values:", "stringData", "://"].iter().any(|word| text.contains(word));
        let is_token = |text: &str| !text.trim().contains(char::is_whitespace);
        if splices.iter().any(|(span, text)| may_be_secret(text) || (!is_token(text) && file.is_confidential(*span))) {
            return None;
        }
        let replacement = |(span, text): &(Span, String)| {
            let inserted = ArtifactContent::builder().text(text).build();
            Replacement::builder().deleted_region(region(file, *span)).inserted_content(inserted).build()
        };
        let replacements: Vec<Replacement> = splices.iter().map(replacement).collect();
        let path = repository_path(&file.locate(Span::default()), repository);
        (!replacements.is_empty())
            .then(|| ArtifactChange::builder().artifact_location(artifact(&path)).replacements(replacements).build())
    }
}

/// A splice runs from a document's first change to its last. The lines between stay out of the report.
fn changed_lines(file: &SourceFile, span: Span, text: &str) -> Vec<(Span, String)> {
    // Without the line end that follows, the last line would differ from itself.
    let rest = &file.text[span.range().end..];
    let line_end = ["\r\n", "\n"].into_iter().find(|end| rest.starts_with(end)).unwrap_or_default();
    let [old, new]: [String; 2] = [&file.text[span.range()], text].map(|text| format!("{text}{line_end}"));
    let diff = TextDiff::from_lines(&old, &new);
    let [old, new]: [Vec<&str>; 2] = [diff.iter_old_slices().collect(), diff.iter_new_slices().collect()];
    let offset = |line: usize| span.range().start + old[..line].iter().map(|it| it.len()).sum::<usize>();
    let changes = diff.ops().iter().map(|change| change.as_tag_tuple()).filter(|(tag, ..)| *tag != DiffTag::Equal);
    changes.map(|(_, from, to)| (Span::new(offset(from.start)..offset(from.end)), new[to].concat())).collect()
}
