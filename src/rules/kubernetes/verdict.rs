//! Whether a retired API of Kubernetes works for a cluster, today and at the target.

use semver::Version;

use crate::catalog::{RetiredApi, Rule};
use crate::finding::{Finding, Severity};
use crate::inventory::Install;
use crate::rules::Context;

/// What is known of one cluster's Kubernetes, in minors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kubernetes {
    pub installed: Option<u64>,
    /// The installed one, or else the floor of the installed Flux.
    pub oldest: Option<u64>,
    pub target: u64,
    /// The user named the target, or a Flux that needs it.
    pub is_named: bool,
}

impl Kubernetes {
    pub fn of(context: &Context<'_>, install: &Install) -> Self {
        let stated = &context.inventory.stated;
        let installed: Option<u64> = install.kubernetes.as_ref().map(|known| known.version.minor);
        let assumed = (!context.target.named).then(|| context.catalog.oldest_supported());
        let floor = install.release.as_ref().or(assumed).and_then(|release| Some(release.kubernetes_floor()?.minor));
        let target: u64 = stated.kubernetes_for(install, Some(context.target.release));
        let is_named: bool = stated.kubernetes_target.is_some() || context.target.named;
        Self { installed, oldest: installed.or(floor.map(|floor| floor.min(target))), target, is_named }
    }

    /// `is_applied` says that a known cluster is certain to apply it.
    pub fn judge(self, context: &Context<'_>, row: &RetiredApi, kind: &str, is_applied: bool) -> Option<Finding> {
        let (name, removed) = (format!("{kind} {}", row.api), row.removed);
        if removed > self.target {
            let message: String = format!("{name} is deprecated, and Kubernetes 1.{removed} removes it");
            let is_deprecated: bool = row.deprecated.is_some_and(|since| since <= self.target);
            return is_deprecated.then(|| Finding::new(Rule::KubernetesApiDeprecated, Severity::Warning, message));
        }
        let is_today: bool = self.installed.is_some_and(|installed| removed <= installed);
        // Flux also runs below its oldest supported Kubernetes, so that minimum alone makes no error of a file that
        // nothing is known to apply.
        let is_below_floor: bool = is_applied && self.oldest.is_some_and(|oldest| removed <= oldest);
        let severity = if is_today || is_below_floor || self.is_named { Severity::Error } else { Severity::Warning };
        let finding = Finding::new(
            Rule::KubernetesApiRemoved,
            severity,
            format!("Kubernetes 1.{removed} no longer serves {name}"),
        );
        Some(self.dated(context, removed, finding))
    }

    /// Says in which releases it starts to break, if Kubernetes 1.`minor` lies ahead.
    pub fn dated(self, context: &Context<'_>, minor: u64, finding: Finding) -> Finding {
        let is_ahead: bool = self.oldest.is_none_or(|oldest| oldest < minor);
        let mut releases = context.catalog.releases().iter().filter(|it| it.version <= context.target.release.version);
        let needs_it = releases.find(|it| it.kubernetes_floor().is_some_and(|floor| floor.minor >= minor));
        Finding {
            breaks_in: needs_it.filter(|_| is_ahead).map(|release| release.version.clone()),
            breaks_in_kubernetes: is_ahead.then(|| Version::new(1, minor, 0)),
            ..finding
        }
    }

    /// The version to write, which every Kubernetes from today's on serves. Else the minor that must come first.
    pub fn destination(
        self,
        context: &Context<'_>,
        row: &'static RetiredApi,
        kind: &str,
    ) -> Result<Vec<&'static RetiredApi>, u64> {
        let is_vouched_for: bool = self.installed.is_none() && context.inventory.stated.kubernetes_target.is_some();
        let served: u64 = if is_vouched_for { self.target } else { self.oldest.unwrap_or_default() };
        let way: Vec<&RetiredApi> =
            row.way_to(kind, self.target).take_while(|it| it.successor_since <= served).collect();
        if way.is_empty() { Err(row.successor_since) } else { Ok(way) }
    }
}
