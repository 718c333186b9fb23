//! The CLI against the cluster. It asks for one fixed version of each kind, and fails if that is not served.

use rayon::prelude::*;
use semver::Version;

use super::pins::{self, Pin};
use crate::catalog::{Release, Rule, minor_of, short};
use crate::finding::{Finding, Remedy, Severity, listed};
use crate::inventory::SourceFile;
use crate::rules::{ClusterGroup, Context, Output};
use crate::shell::{Command, Local};
use crate::yaml::Span;

pub fn check(context: &Context<'_>, output: &mut Output) {
    if let Some((version, origin)) = &context.inventory.stated.cli {
        let name =
            if *origin == "given" { format!("flux CLI {version}") } else { format!("flux CLI {version}, {origin},") };
        output.push_for(context.all_cluster_groups(), |cluster_group| judge(context, cluster_group, version, &name));
    }
    let files = context.inventory.repository.files().par_iter().filter(|file| file.in_scope && !file.is_prose());
    let pinned: Vec<(&SourceFile, Pin)> =
        files.flat_map_iter(|file| pins::find(file).into_iter().map(move |pin| (file, pin))).collect();
    for (file, pin) in pinned {
        match pin {
            Pin::Version(range) => {
                let Ok(version) = context.catalog.normalise(file.text[range.clone()].trim_matches(['"', '\''])) else {
                    continue;
                };
                // Flux v1 was pinned under the same names.
                if version.major != 1 {
                    let name = format!("flux CLI {version}, pinned here,");
                    output.push_for(context.cluster_groups(file.id), |cluster_group| {
                        let mut finding = judge(context, cluster_group, &version, &name)?;
                        // Installing another CLI on this machine does not change the pin.
                        finding.fix.iter_mut().for_each(|remedy| remedy.commands.clear());
                        Some(finding.at(file.locate(Span::new(range.clone()))))
                    });
                }
            }
            Pin::UnpinnedAction(range) => {
                let installed = context.all_cluster_groups()[0]
                    .installed
                    .map_or_else(|| "<your Flux version>".to_owned(), |release| release.version.to_string());
                let finding = Finding::new(
                    Rule::CliUnpinned,
                    Severity::Warning,
                    "this action installs the newest flux CLI, whatever its @ref",
                );
                let remedy = Remedy::manual("pin the CLI to the cluster's release")
                    .yaml(format!("with:\n  version: {installed}"));
                output.push(finding.at(file.locate(Span::new(range))).remedy(remedy));
            }
        }
    }
}

/// The kinds that the CLI cannot read on `release`, each with the version that it asks for.
fn unreadable<'c>(
    context: &Context<'c>,
    cluster_group: &ClusterGroup<'_>,
    cli: &'c Release,
    release: &Release,
) -> Vec<(&'c str, &'c str)> {
    let is_installed = |kind: &str| {
        let is_optional = context.catalog.kind(kind).is_some_and(|kind| kind.controller().starts_with("image-"));
        let is_used = || context.inventory.has_kind(kind);
        cluster_group
            .installs
            .iter()
            .any(|install| if install.served.is_empty() { !is_optional || is_used() } else { !install.lacks(kind) })
    };
    let mut kinds: Vec<(&str, &str)> = cli.cli_cannot_read(release).filter(|(kind, _)| is_installed(kind)).collect();
    // The kinds that people ask for most come first.
    kinds.sort_by_key(|(kind, _)| !matches!(*kind, "Kustomization" | "HelmRelease"));
    kinds
}

fn judge(context: &Context<'_>, cluster_group: &ClusterGroup<'_>, version: &Version, name: &str) -> Option<Finding> {
    let cli = context.catalog.at(version);
    let describe = |kinds: &[(&str, &str)]| {
        listed(&kinds.iter().map(|(kind, version)| format!("{kind} {version}")).collect::<Vec<String>>(), usize::MAX)
    };
    if let Some(installed) = cluster_group.installed {
        let kinds = unreadable(context, cluster_group, cli, installed);
        if let Some((kind, asked)) = kinds.first() {
            let group = &installed.crds.get(kind)?.group;
            let message = format!(
                "{name} asks for {}, which Flux {} does not serve; it fails with: no matches for kind \"{kind}\" in version \"{group}/{asked}\"",
                describe(&kinds),
                installed.version
            );
            let remedy = Remedy::manual(format!("use flux CLI {} until the cluster is upgraded", installed.version))
                .command(Command::Local(Local::InstallCli(installed.version.clone())));
            return Some(Finding::new(Rule::CliSkew, Severity::Error, message).remedy(remedy));
        }
    }
    let target = context.target.release;
    let is_later = |release: &&Release| {
        release.version > cli.version
            && release.version <= target.version
            && cluster_group.installed.is_none_or(|installed| release.version > installed.version)
    };
    let is_behind = !unreadable(context, cluster_group, cli, target).is_empty()
        && (cluster_group.installed.is_some() || context.target.named);
    if let Some(release) = context
        .catalog
        .releases()
        .iter()
        .filter(|_| is_behind)
        .filter(is_later)
        .find(|release| !unreadable(context, cluster_group, cli, release).is_empty())
    {
        let message = format!(
            "{name} asks for {}, which Flux {} no longer serves",
            describe(&unreadable(context, cluster_group, cli, release)),
            short(&release.version)
        );
        let severity = if context.target.named { Severity::Warning } else { Severity::Info };
        let remedy = Remedy::waiting("change the CLI together with the controllers", &release.version);
        return Some(Finding::new(Rule::CliSkew, severity, message).breaking_in(&release.version).remedy(remedy));
    }
    let installed = cluster_group.installed.filter(|installed| minor_of(&installed.version) != minor_of(version))?;
    // The API server refuses a CRD without a version in which objects are stored.
    let stored = installed.crds.values().map(|crd| (crd.kind.as_str(), crd.storage()));
    let is_lost = |(kind, api): &(&str, &str)| cli.crds.contains(*kind) && !cli.serves(*kind, api);
    let lost: Vec<(&str, &str)> = stored.filter(is_lost).filter(|_| cli.version < installed.version).collect();
    let (severity, outcome) = match lost.is_empty() {
        true => (Severity::Info, format!("would move the cluster to {}.{}", version.major, version.minor)),
        false => (Severity::Warning, format!("fail, since their CRDs lack {}", describe(&lost))),
    };
    let message = format!(
        "{name} reads every kind of Flux {}, but `flux install` and `flux bootstrap` {outcome}",
        installed.version
    );
    Some(
        Finding::new(Rule::CliSkew, severity, message)
            .remedy(Remedy::manual(format!("use flux CLI {} for those two, unless you mean to", installed.version))),
    )
}
