//! Controllers against the installed CRDs, against each other, and against what Git says.

use semver::Version;

use super::located;
use crate::catalog::{Catalog, Release, Rule, minor_of, short};
use crate::finding::{Finding, Remedy, Severity, listed};
use crate::inventory::{Controller, Install, Method};
use crate::rules::Context;

pub fn findings(context: &Context<'_>, install: &Install) -> Vec<Finding> {
    // Git's images are what the cluster is about to run.
    let installs = std::iter::once(install).chain(install.in_git.as_deref());
    let mut findings: Vec<Finding> = installs
        .flat_map(|install| install.controllers.iter().filter_map(move |controller| skew(context, install, controller)))
        .collect();
    findings.sort_by(|a, b| (&a.message, b.location.is_some()).cmp(&(&b.message, a.location.is_some())));
    findings.dedup_by(|a, b| a.message == b.message);
    findings.extend(downgrade(context, install));
    findings
}

/// The first Flux release that ships this version of a controller, or else the last with an older one of its minor.
fn shipped_in<'c>(catalog: &'c Catalog, name: &str, version: &Version) -> Option<&'c Release> {
    let mut same_minor = catalog
        .releases()
        .iter()
        .filter(|release| release.controllers.get(name).is_some_and(|own| minor_of(own) == minor_of(version)));
    same_minor.clone().find(|release| release.controllers[name] >= *version).or_else(|| same_minor.next_back())
}

fn skew(context: &Context<'_>, install: &Install, controller: &Controller) -> Option<Finding> {
    let catalog = context.catalog;
    let (name, version) = (controller.name, controller.image.version()?);
    let (installed, own) = (install.release.as_ref()?, shipped_in(catalog, name, &version)?);
    let stored = own.crds.values().filter(|crd| catalog.kind(&crd.kind).is_some_and(|kind| kind.controller() == name));
    // Watching ExternalArtifacts is behind a gate.
    let watched = own.watches.get(name).into_iter().flatten().filter(|(kind, _)| *kind != "ExternalArtifact");
    let needed = stored
        .map(|crd| (crd.kind.as_str(), crd.storage()))
        .chain(watched.map(|(kind, api)| (kind.as_str(), api.as_str())));
    let missing: Vec<String> =
        needed.filter(|(kind, api)| !installed.serves(kind, api)).map(|(kind, api)| format!("{kind} {api}")).collect();
    let fitting = installed.controllers.get(name);
    if missing.is_empty() && fitting.is_none_or(|fitting| minor_of(fitting) == minor_of(&version)) {
        return None;
    }
    let remedy = Remedy::manual(match fitting {
        Some(fitting) => format!(
            "run {name} v{fitting}, or upgrade the CRDs and every controller together to Flux {}",
            short(&own.version)
        ),
        None => format!("upgrade the CRDs and every controller together to Flux {}", short(&own.version)),
    });
    let minors: Vec<(u64, u64)> = catalog.last_patches().map(|release| minor_of(&release.version)).collect();
    let position =
        |release: &Release| minors.iter().position(|minor| *minor == minor_of(&release.version)).unwrap_or_default();
    let origin = format!("{name} v{version} is from Flux {}.{}", own.version.major, own.version.minor);
    let (severity, message) = if !missing.is_empty() {
        (
            Severity::Error,
            format!("{origin} and needs {}, which the installed CRDs do not serve", listed(&missing, usize::MAX)),
        )
    } else if position(own).abs_diff(position(installed)) > 1 {
        (
            Severity::Warning,
            format!(
                "{origin}, more than one minor from the other controllers; it finds every API that it needs, but upstream does not support the mix"
            ),
        )
    } else {
        (Severity::Info, format!("{origin}, one minor from the other controllers, and finds every API that it needs"))
    };
    Some(located(
        context,
        Finding::new(Rule::ControllerSkew, severity, message).remedy(remedy),
        controller.location.as_ref(),
    ))
}

fn downgrade(context: &Context<'_>, install: &Install) -> Option<Finding> {
    let in_git = install.in_git.as_deref()?;
    let (live, declared) = (install.version.as_ref()?, in_git.version.as_ref()?);
    // Without tags on both sides, only the minor is certain.
    let knows_patch = [install, in_git]
        .iter()
        .all(|side| side.controllers.iter().any(|controller| controller.image.version().is_some()));
    let is_older = if knows_patch { declared < live } else { minor_of(declared) < minor_of(live) };
    // An operator that has taken over leaves the bootstrap files unused.
    if !is_older || (install.method == Method::Operator && in_git.method != Method::Operator) {
        return None;
    }
    let effect = if in_git.method == Method::Operator {
        "the operator refuses to go down a minor"
    } else {
        "Git will try to downgrade Flux"
    };
    let finding = Finding::new(
        Rule::FluxDowngrade,
        Severity::Error,
        format!("Git says Flux {declared} and the cluster runs {live}: {effect}"),
    );
    Some(located(
        context,
        finding.remedy(Remedy::manual(format!("commit the manifests of Flux {live}"))),
        in_git.location.as_ref(),
    ))
}
