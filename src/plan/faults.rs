//! The faults of single releases that would hit these clusters: where not to stop, and what to do if a hop must.

use semver::Version;

use super::planned_cluster::PlannedCluster;
use crate::catalog::{Behaviour, Catalog};
use crate::finding::{Finding, Severity};

#[derive(Clone)]
pub struct Faults<'c>(Vec<(&'c Behaviour, &'c Finding)>);

fn hits(finding: &Finding, cluster: &PlannedCluster<'_>) -> bool {
    finding.cluster_names().next().is_none() || finding.cluster_names().any(|name| name == cluster.install.name)
}

impl<'c> Faults<'c> {
    pub fn among(catalog: &Catalog, findings: impl Iterator<Item = &'c Finding>) -> Self {
        Self(findings.filter_map(|it| Some((catalog.behaviours().fault(it.change.as_deref())?, it))).collect())
    }

    /// Those that are worth going around.
    pub fn of(&self, cluster: &PlannedCluster<'_>) -> Vec<&'c Behaviour> {
        let own = self.0.iter().filter(|(_, finding)| finding.severity > Severity::Info && hits(finding, cluster));
        let mut faults: Vec<&Behaviour> = own.map(|(fault, _)| *fault).collect();
        faults.sort_by_key(|fault| &fault.id);
        faults.dedup_by_key(|fault| &fault.id);
        faults
    }

    /// Takes out the findings that hit one of the clusters on `release`, so that each is told once.
    pub fn take(&mut self, group: &[&PlannedCluster<'_>], release: &Version) -> Vec<&'c Finding> {
        let is_due = |(fault, finding): &mut (&Behaviour, &Finding)| {
            fault.is_in(release) && group.iter().any(|cluster| hits(finding, cluster))
        };
        self.0.extract_if(.., is_due).map(|(_, finding)| finding).collect()
    }
}
