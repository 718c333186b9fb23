//! The Terraform provider fluxcd/flux, which writes Flux's manifests to Git itself.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::ClusterState;
use super::{Upgrade, best_shipment, edit, some_patch_of};
use crate::catalog::{Release, Shipment};
use crate::inventory::{FileId, Install, Location, Repository, SourceFile, is_commented};
use crate::shell::{Command, Local};
use crate::yaml::Span;

#[derive(Default)]
pub struct Terraform<'c> {
    /// The `flux_bootstrap_git`, if it is certain which.
    resource: Option<Resource<'c>>,
    /// Where the provider is required.
    provider: Option<Location>,
    /// Its directory configures the provider, so it is a root module in which Terraform can run.
    is_root: bool,
}

struct Resource<'c> {
    file: &'c SourceFile,
    name: &'c str,
    body: &'c str,
    at: Location,
}

impl Resource<'_> {
    fn attribute(&self, name: &str) -> Option<&str> {
        let mut settings = self.body.lines().filter_map(|line| line.split_once('='));
        settings.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
    }
}

fn resources(file: &SourceFile) -> impl Iterator<Item = Resource<'_>> {
    static HEAD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"resource "flux_bootstrap_git" "([\w-]+)""#).expect("a valid pattern"));
    HEAD.captures_iter(&file.text).filter_map(move |captures| {
        let head = captures.get(0).filter(|head| !is_commented(&file.text, head.start()))?;
        let body: &str = file.text[head.end()..].split("\n}").next()?;
        Some(Resource { file, name: captures.get(1)?.as_str(), body, at: file.locate(Span::new(head.range())) })
    })
}

impl<'c> Terraform<'c> {
    pub fn new(repository: &'c Repository, install: Option<&Install>) -> Self {
        let files = || repository.files().iter().filter(|file| file.name.ends_with(".tf"));
        let mut all: Vec<Resource<'c>> = files().flat_map(resources).collect();
        if all.len() > 1 {
            all.retain(|resource| {
                let path = resource.attribute("path").and_then(|it| it.split('"').nth(1));
                let path = path.map(|path| path.trim_start_matches("./").trim_end_matches('/'));
                install.is_some_and(|install| path == Some(&install.name) || *resource.file.name == install.name)
            });
        }
        let Some(resource) = all.pop().filter(|_| all.is_empty()) else { return Self::default() };
        let neighbours = || files().filter(|file| file.directory() == resource.file.directory());
        let requirement = |file: &SourceFile| file.text.find("fluxcd/flux\"").map(|at| file.locate(Span::new(at..at)));
        Self {
            provider: neighbours().find_map(requirement),
            is_root: neighbours().any(|file| file.mentions("provider \"flux\"")),
            resource: Some(resource),
        }
    }

    /// One directory has one version of the provider.
    pub fn pin(&self) -> Option<(FileId, u32)> {
        let at: &Location = self.provider.as_ref().or(self.resource.as_ref().map(|resource| &resource.at))?;
        Some((at.id, at.span.start))
    }

    pub(super) fn upgrade(
        &self,
        known: &[Shipment<'_>],
        cluster: &ClusterState<'_>,
        to: &Release,
        is_shared: bool,
    ) -> Upgrade {
        let details = "Pin the provider: `terraform init -upgrade` takes the newest that the constraint admits, of every provider, and could skip this stop.";
        let rollback =
            "Put the old pins back and apply again. The provider writes the files in Git, so do not revert its commit.";
        let mut upgrade = Upgrade::new(to, details, rollback);
        let has_version: bool = self.resource.as_ref().is_some_and(|resource| {
            resource.attribute("version").is_some()
                && resource.attribute("embedded_manifests").is_none_or(|it| it == "false")
        });
        let best: Option<Shipment<'_>> = best_shipment(known, cluster, to);
        if !has_version {
            upgrade.lands = some_patch_of(cluster, to);
            best.iter().for_each(|best| (upgrade.lands.version, upgrade.lands.has_patch) = (best.flux.clone(), true));
        }
        let minor: Option<String> = (to.version.major == 2).then(|| format!("1.{}", to.version.minor));
        let provider: String = match (best, &minor) {
            (Some(Shipment { installer, flux }), _) => format!("`version = \"{installer}\"`, which embeds Flux {flux}"),
            (None, Some(minor)) => {
                format!("`version = \"~> {minor}.0\"`, and check that it embeds Flux {}", upgrade.lands)
            }
            (None, None) => format!("the exact version that embeds Flux {}", upgrade.lands),
        };
        upgrade.items.push(edit(format!("Require the provider fluxcd/flux at {provider}."), self.provider.as_ref()));
        if has_version || self.resource.is_none() {
            let condition: &str = if has_version { "" } else { ", if it has a `version` and no `embedded_manifests`" };
            let version = if upgrade.lands.has_patch { &upgrade.lands.version } else { &to.version };
            let text = format!("Set `version = \"v{version}\"` in the `flux_bootstrap_git`{condition}.");
            upgrade.items.push(edit(text, self.resource.as_ref().map(|resource| &resource.at)));
        }
        let provider: Option<String> = best.map(|best| best.installer.to_string()).or(minor);
        let Some((resource, provider)) = self.resource.as_ref().zip(provider).filter(|_| self.is_root && !is_shared)
        else {
            upgrade.details += " Then initialise and apply it as you usually do, for these clusters only.";
            return upgrade;
        };
        upgrade.details += " Make the edits, then run the command. Terraform reaches the cluster that its own configuration and workspace name, so read its plan before you confirm.";
        let directory = Path::new(&*resource.file.name).parent().map(|path| path.to_string_lossy().into_owned());
        let directory: String = directory.filter(|name| !name.is_empty()).unwrap_or_else(|| ".".to_owned());
        let resource = format!("flux_bootstrap_git.{}", resource.name);
        Upgrade { command: Some(Command::Local(Local::Terraform { directory, resource, provider })), ..upgrade }
    }
}
