//! Where rules put what they find.

use rayon::prelude::*;

use super::context::ClusterGroup;
use super::editable;
use crate::finding::{Applicability, EditGroup, Finding, Needs};
use crate::inventory::{Gap, Repository};

#[derive(Debug, Default)]
pub struct Output {
    pub findings: Vec<Finding>,
    /// What could not be checked. Any gap keeps the run from passing.
    pub gaps: Vec<Gap>,
    /// Assumptions that the reader should know of. They do not affect the exit code.
    pub notes: Vec<String>,
    /// The first edit group may be fixed only together with the second.
    pub needs: Vec<(EditGroup, EditGroup)>,
    /// Edit groups that only a person may fix, for a reason that is no finding.
    pub obstacles: Vec<(EditGroup, String)>,
}

impl Output {
    pub fn push(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    /// Reports what `judge` says for each cluster group, once for groups that agree. Only the first keeps the edits.
    pub fn push_for<'a>(
        &mut self,
        cluster_groups: &[ClusterGroup<'a>],
        judge: impl Fn(&ClusterGroup<'a>) -> Option<Finding>,
    ) {
        let start = self.findings.len();
        for cluster_group in cluster_groups {
            judge(cluster_group).into_iter().for_each(|finding| self.push_once(start, cluster_group, finding));
        }
    }

    /// As [`Self::push_for`], for one group's finding among those pushed since `start`.
    pub fn push_once(&mut self, start: usize, cluster_group: &ClusterGroup<'_>, mut finding: Finding) {
        let twins = self.findings[start..]
            .iter_mut()
            .filter(|earlier| (&earlier.location, earlier.edit_group) == (&finding.location, finding.edit_group));
        for earlier in twins {
            if (earlier.severity, &earlier.message) == (finding.severity, &finding.message) {
                earlier.clusters = earlier.clusters.iter().chain(cluster_group.names.iter()).cloned().collect();
                return;
            }
            finding.fix.iter_mut().for_each(|remedy| remedy.edits.clear());
        }
        finding.clusters = cluster_group.names.clone();
        self.findings.push(finding);
    }

    pub fn tie(&mut self, left: EditGroup, right: EditGroup) {
        self.needs.extend([(left, right), (right, left)]);
    }

    /// Checks the items on all cores, and takes in what was found in their order.
    pub fn gather<T>(&mut self, items: impl ParallelIterator<Item = T>, check: impl Fn(T, &mut Output) + Send + Sync) {
        let parts = items.fold(Output::default, |mut part, item| {
            check(item, &mut part);
            part
        });
        let parts: Vec<Output> = parts.collect();
        for part in parts {
            // Taking over the first list spares a copy, and keeps the room that its check reserved.
            match self.findings.capacity() {
                0 => self.findings = part.findings,
                _ => self.findings.extend(part.findings),
            }
            self.gaps.extend(part.gaps);
            self.notes.extend(part.notes);
            self.needs.extend(part.needs);
            self.obstacles.extend(part.obstacles);
        }
    }

    /// Sorts the findings. Those in files that the user did not name first hold back the fixes that depend on them, and
    /// are then dropped.
    pub(super) fn finish(&mut self, repository: &Repository) {
        let is_named = |finding: &Finding| finding.location.as_ref().is_none_or(|at| repository.file(at.id).in_scope);
        self.findings.par_iter_mut().for_each(|finding| {
            if let [only] = &finding.clusters[..] {
                finding.cluster = Some(only.clone());
                finding.clusters = Default::default();
            }
            let Some(remedy) = &mut finding.fix else { return };
            if let Some(reason) = remedy.edits.iter().find_map(|edit| editable::obstacle(edit, repository)) {
                (remedy.applicability, remedy.held_back) = (Applicability::Manual, Some(reason));
            }
        });
        // Sorting by a cached key moves each finding once, and needs no second list of them.
        self.findings.sort_by_cached_key(Finding::sort_key);
        let neighbours = self.findings.par_chunk_by_mut(|a, b| a.sort_key() == b.sort_key());
        neighbours.for_each(|same| same.sort_by(|a, b| order(a).cmp(&order(b))));
        self.settle();
        self.findings.retain(is_named);
        self.gaps.sort();
        self.gaps.dedup();
        self.notes.sort();
        self.notes.dedup();
    }

    /// Makes each fix as risky as the riskiest that it needs, and says which that is.
    fn settle(&mut self) {
        for level in [Applicability::Manual, Applicability::Unsafe] {
            let causes = self.findings.iter().filter_map(|finding| {
                let remedy = finding.fix.as_ref().filter(|remedy| remedy.applicability == level)?;
                // A fix that only waits for a newer Flux edits nothing now, so it holds no other fix back.
                if level == Applicability::Manual && remedy.waits_for.is_some() && remedy.edits.is_empty() {
                    return None;
                }
                let position = finding.location.as_ref().map(|location| format!("{location}: ")).unwrap_or_default();
                Some((
                    finding.edit_group?,
                    format!("{position}{}", remedy.held_back.as_ref().unwrap_or(&finding.message)),
                ))
            });
            let causes = std::mem::take(&mut self.obstacles).into_iter().chain(causes).collect();
            self.hold_back(causes, level);
        }
    }

    /// Makes the fixes of `causes`, and all that need them, at least as risky as `level`.
    pub fn hold_back(&mut self, causes: Vec<(EditGroup, String)>, level: Applicability) {
        if causes.is_empty() {
            return;
        }
        let held = Needs::new(&self.needs).spread(causes);
        for finding in &mut self.findings {
            if let Some(cause) = finding.edit_group.and_then(|edit_group| held.get(&edit_group))
                && let Some(remedy) = finding.fix.as_mut().filter(|remedy| remedy.applicability < level)
            {
                (remedy.applicability, remedy.held_back) = (level, Some(cause.to_string()));
            }
        }
    }
}

/// Among those at one position. Findings that tie keep the order in which their rule made them.
fn order(finding: &Finding) -> impl Ord + '_ {
    (&finding.cluster, &finding.object, finding.rule)
}
