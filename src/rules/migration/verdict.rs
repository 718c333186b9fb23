//! Whether an API version works for a cluster, today and at the target.

use semver::Version;

use crate::catalog::{Kind, Lifecycle, Release, Rule, compare_api_versions, short};
use crate::finding::{Finding, Remedy, Severity};
use crate::inventory::usage::Api;
use crate::rules::{ClusterGroup, Context};

pub struct Verdict {
    pub rule: Rule,
    pub severity: Severity,
    pub message: String,
    pub breaks_in: Option<Version>,
}

impl Verdict {
    pub fn into_finding(self) -> Finding {
        Finding { breaks_in: self.breaks_in, ..Finding::new(self.rule, self.severity, self.message) }
    }

    /// The finding for a reference to the version, with what that leads to.
    pub fn into_reference(self, ceiling: Severity, effect: &str) -> Finding {
        // The effect describes a removal, so it is not said of a mere deprecation.
        let is_still_served: bool = self.rule == Rule::ApiDeprecated && self.breaks_in.is_none();
        let until: &str = if is_still_served { ", and works until a later release removes it" } else { "" };
        let message = format!("{}{until}: {effect}", self.message);
        let finding = Finding::new(Rule::StaleReference, self.severity.min(ceiling), message);
        Finding { breaks_in: self.breaks_in, ..finding }
    }
}

/// None if nothing is wrong, or if the API is not known at all. Without a kind, the version counts as fine while
/// any kind of the group has it.
pub fn judge(context: &Context<'_>, cluster_group: &ClusterGroup<'_>, api: Api<'_>) -> Option<Verdict> {
    if let Some(own) = context.catalog.migrations.deprecation(api.group, api.kind, api.version) {
        let (rule, severity, state) = if own.removed {
            (Rule::ApiRemoved, Severity::Error, "removed")
        } else {
            (Rule::ApiDeprecated, Severity::Warning, "deprecated")
        };
        let message = own.message.clone().unwrap_or_else(|| format!("{} {} is {state}", api.kind, api.version));
        return Some(Verdict { rule, severity, message, breaks_in: None });
    }
    if !api.kind.is_empty() {
        let kind = context.catalog.flux_kind(api.group, api.kind)?;
        return judge_lifecycle(
            context,
            cluster_group,
            kind,
            kind.lifecycle(api.version)?,
            &format!("{} {}", api.kind, api.version),
        );
    }
    let kinds = context.catalog.kinds().filter(|kind| kind.group == api.group);
    let name = format!("{}/{}", api.group, api.version);
    let verdicts = kinds
        .filter_map(|kind| Some(judge_lifecycle(context, cluster_group, kind, kind.lifecycle(api.version)?, &name)));
    verdicts.min_by_key(|verdict| verdict.as_ref().map(|verdict| verdict.severity))?
}

fn judge_lifecycle<'c>(
    context: &Context<'c>,
    cluster_group: &ClusterGroup<'c>,
    kind: &Kind,
    lifecycle: &Lifecycle,
    name: &str,
) -> Option<Verdict> {
    let target = context.target_for(cluster_group);
    let verdict = |rule: Rule, severity: Severity, message: String, breaks_in: Option<&Version>| {
        Some(Verdict { rule, severity, message, breaks_in: breaks_in.cloned() })
    };
    let lacking = |release: &&Release| !release.serves(kind, &lifecycle.version);
    if let Some(release) = [context.current_release(cluster_group), target].into_iter().find(lacking) {
        let is_today = cluster_group.installed.is_none_or(|installed| std::ptr::eq(installed, release));
        let served = release.storage(kind);
        if served.is_none_or(|served| compare_api_versions(served, &lifecycle.version).is_lt()) {
            let message = format!(
                "Flux {} does not serve {name} yet; it comes with {}",
                release.version,
                short(&lifecycle.introduced)
            );
            return verdict(Rule::ApiNotServed, Severity::Error, message, None);
        }
        let removed = lifecycle.removed.as_ref().unwrap_or(&release.version);
        let message = format!("Flux {} no longer serves {name}", short(removed));
        let is_certain: bool = context.assumed(cluster_group).map_or(is_today, |oldest| lacking(&oldest));
        let severity = if is_certain || context.target.named { Severity::Error } else { Severity::Warning };
        return verdict(
            Rule::ApiRemoved,
            severity,
            message,
            (!is_today || cluster_group.installed.is_none()).then_some(removed),
        );
    }
    if context.assumed(cluster_group).is_some_and(|oldest| lacking(&oldest)) {
        let message = format!("{name} needs Flux {} or later", short(&lifecycle.introduced));
        return verdict(Rule::ApiNotServed, Severity::Warning, message, None);
    }
    let since = lifecycle.deprecated.as_ref().filter(|since| {
        **since <= target.version.clone().max(context.current_release(cluster_group).version.clone())
    })?;
    let is_news = cluster_group.is_before(since) && !context.target.named;
    match &lifecycle.removed {
        Some(removed) => verdict(
            Rule::ApiDeprecated,
            Severity::Warning,
            format!("{name} is deprecated, and Flux {} removes it", short(removed)),
            Some(removed),
        ),
        None => verdict(
            Rule::ApiDeprecated,
            if is_news { Severity::Info } else { Severity::Warning },
            format!("{name} is deprecated from Flux {}", short(since)),
            None,
        ),
    }
}

/// What to do when every version worth moving to needs a newer Flux.
pub fn wait_for_successor(context: &Context<'_>, api: Api<'_>) -> Remedy {
    let versions = context.catalog.kind(api.kind).map_or(&[][..], |kind| &kind.versions);
    let mut newer = versions.iter().filter(|next| compare_api_versions(&next.version, api.version).is_gt());
    // In a mixed fleet, the oldest cluster may have the next version already while the newest has dropped it.
    let is_ahead = |next: &&Lifecycle| context.oldest.is_none_or(|oldest| *oldest < next.introduced);
    match newer.clone().find(is_ahead).or_else(|| newer.next()) {
        Some(next) => Remedy::waiting(
            format!("it can move to {} once Flux {} is installed", next.version, short(&next.introduced)),
            &next.introduced,
        ),
        None if api.kind.is_empty() => Remedy::manual("name the version that your Flux serves for this kind"),
        None => Remedy::manual("upgrade Flux first: the installed release has no version of this kind"),
    }
}
