//! Whether a row matters between a cluster's release and the target, and how much.

use super::candidate::Candidate;
use crate::catalog::{Behaviour, Effect, minor_of};
use crate::finding::Severity;
use crate::inventory::Install;
use crate::rules::{ClusterGroup, Context};

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// What the installed release or the target has.
    Ends,
    /// The faults that neither has, but a release between them.
    Between,
}

/// Whether it can matter to the cluster group at all, which spares the search.
pub fn is_in_reach(
    context: &Context<'_>,
    scope: Scope,
    cluster_group: &ClusterGroup<'_>,
    behaviour: &Behaviour,
) -> bool {
    let target = &context.target.release.version;
    let is_at_an_end = cluster_group.installed.is_some_and(|installed| behaviour.is_in(&installed.version))
        || (behaviour.is_in(target)
            && (cluster_group.is_before(&behaviour.release) || is_going_to(context, cluster_group, behaviour)));
    let is_settled = || {
        behaviour.effect != Effect::Breaks
            && !behaviour.lasting
            && !behaviour.is_fault()
            && !cluster_group.is_before(&behaviour.release)
    };
    match scope {
        Scope::Ends => is_at_an_end && !is_settled(),
        Scope::Between => {
            !is_at_an_end
                && behaviour.is_fault()
                && cluster_group.is_before(&behaviour.release)
                && behaviour.release <= *target
        }
    }
}

/// Going back can lead into a fault too.
fn is_going_to(context: &Context<'_>, cluster_group: &ClusterGroup<'_>, behaviour: &Behaviour) -> bool {
    behaviour.is_fault() && behaviour.is_in(&context.target_for(cluster_group).version)
}

/// Whether the controller at fault runs an image from the release that mends it, or from a later one.
fn runs_mended_image(context: &Context<'_>, install: &Install, behaviour: &Behaviour) -> bool {
    let Some((name, release)) = behaviour.source.split('/').nth(1).zip(behaviour.mended_in.as_ref()) else {
        return false;
    };
    let mut images = install.controllers.iter().filter(|it| it.name == name).map(|it| it.image.version()).peekable();
    let mended = context.catalog.at(release).controllers.get(name);
    install.is_as_detected()
        && images.peek().is_some()
        && images.all(|image| image.zip(mended).is_some_and(|(image, mended)| image >= *mended))
}

/// Whether the row's first release is known to lie ahead of the cluster group.
pub fn is_crossed(
    context: &Context<'_>,
    cluster_group: &ClusterGroup<'_>,
    behaviour: &Behaviour,
    candidate: &Candidate<'_>,
) -> bool {
    let release = &behaviour.release;
    if let Some(installed) = cluster_group.installed {
        return installed.version < *release;
    }
    // With the installed release unknown, an API version that the release lacks proves it.
    let lifecycle = candidate.subject().and_then(|it| context.catalog.kind(it.kind)?.lifecycle(it.version));
    (context.target.named && minor_of(&context.target.release.version) == minor_of(release))
        || lifecycle.and_then(|own| own.removed.as_ref()).is_some_and(|removed| removed <= release)
}

/// For a row that is in the cluster group's reach.
pub fn severity(
    context: &Context<'_>,
    cluster_group: &ClusterGroup<'_>,
    behaviour: &Behaviour,
    candidate: &Candidate<'_>,
) -> Option<Severity> {
    let (release, target) = (&behaviour.release, &context.target.release.version);
    let is_spared = |install: &&Install| {
        behaviour.unless_gate.as_ref().is_some_and(|it| install.gate(&it.controller, &it.gate) == Some(it.value))
            || (!behaviour.is_in(target) && runs_mended_image(context, install, behaviour))
    };
    if cluster_group.installs.iter().all(is_spared) {
        return None;
    }
    let is_news = behaviour.lasting || behaviour.is_fault() || is_crossed(context, cluster_group, behaviour, candidate);
    match behaviour.effect {
        Effect::Breaks => context.severity_of_break(cluster_group.installed, release),
        Effect::Changes => is_news.then_some(Severity::Warning),
        Effect::Note => is_news.then_some(Severity::Info),
    }
}
