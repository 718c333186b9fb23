//! Rules on what only a cluster shows.

mod health;
mod helm_storage;
mod managed_fields;
mod not_in_git;
mod stored_field;
mod stored_version;

use semver::Version;

use super::{Context, Output};
use crate::catalog::Lifecycle;
use crate::finding::{Finding, Remedy, Severity};
use crate::inventory::{Cluster, Install, ObjectRef, split_api_version};
use crate::shell::{Command, ObjectAction, ObjectName, Remote};

pub fn check(context: &Context<'_>, output: &mut Output) {
    for (cluster, install) in context.inventory.live() {
        let audited = LiveCluster { context, cluster, install };
        let rules = [
            health::check,
            stored_version::check,
            managed_fields::check,
            helm_storage::check,
            stored_field::check,
            not_in_git::check,
        ];
        let findings = rules.into_iter().flat_map(|rule| rule(&audited));
        findings.for_each(|finding: Finding| output.push(finding.in_cluster(&cluster.name)));
    }
}

/// The cluster under audit.
struct LiveCluster<'s> {
    context: &'s Context<'s>,
    cluster: &'s Cluster,
    install: &'s Install,
}

/// The end of an API version that the cluster still has.
struct Removal<'r> {
    release: &'r Version,
    lifecycle: &'r Lifecycle,
    severity: Severity,
}

impl<'s> LiveCluster<'s> {
    /// None unless a release up to the target drops that version.
    fn removal(&self, group: &str, kind: &str, version: &str) -> Option<Removal<'s>> {
        let catalog = self.context.catalog;
        let lifecycle = catalog.flux_kind(group, kind)?.lifecycle(version)?;
        let release = lifecycle.removed.as_ref()?;
        // Whatever the installed release is, it still has the version, as the last one to serve it does.
        let installed = self.install.release.as_ref().unwrap_or_else(|| catalog.at(&lifecycle.last_served));
        Some(Removal { release, lifecycle, severity: self.context.severity_of_break(Some(installed), release)? })
    }

    fn migration(&self, description: String) -> Remedy {
        let migrate = |apply: bool| Command::on(&self.cluster.access(), Remote::migrate_storage(apply));
        Remedy::manual(description).command(migrate(false)).command(migrate(true))
    }

    /// Acts on an object through its version.
    fn kubectl(&self, object: &ObjectRef, action: ObjectAction) -> Command {
        let (group, version) = split_api_version(&object.api_version);
        let plural = self.cluster.kind(group, &object.kind).map_or(&object.kind, |kind| &kind.plural);
        let name = ObjectName {
            resource: format!("{plural}.{version}.{group}"),
            namespace: Some(object.namespace.to_string()),
            name: object.name.to_string(),
        };
        Command::on(&self.cluster.access(), Remote::Object(name, action))
    }
}
