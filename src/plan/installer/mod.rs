//! How each cluster's Flux is changed: what decides its version, and what a change has to keep.

mod chart;
mod copy;
mod operator;
mod options;
mod terraform;

use semver::Version;

use crate::catalog::{LooseVersion, Release, Shipment, minor_of};
use crate::inventory::{Cluster, FileId, Install, Inventory, Location, Method};
use crate::plan::{Concern, Item, Step};
use crate::rules::Context;
use crate::shell::Access;
use crate::shell::{Command, Remote};
use crate::yaml::Node;
use chart::Chart;
use copy::Copy;
use operator::Operator;
use options::Settings;
use terraform::Terraform;

const REVERT: &str = "Revert the commit and push.";

pub enum Installer<'c> {
    /// A scanned file holds Flux's manifests.
    Copy(Copy<'c>),
    /// Flux applies itself from a repository that was not read.
    Unread(Settings),
    /// `flux install`, run by hand.
    Cli(Settings),
    /// A release's install.yaml, applied by hand.
    Applied(Settings),
    /// A release's URL, which a kustomization or a script names.
    Url(&'c Location),
    /// `flux install` or `flux bootstrap` in a script.
    Script(&'c Location),
    /// Flux's manifests in several files, or in a template.
    Scattered(&'c Location),
    OciTag(Option<&'c Location>),
    Operator(Operator<'c>),
    Chart(Chart<'c>),
    Terraform(Terraform<'c>),
    Cloud,
    Unknown,
}

/// What an installer must know of a cluster at the start of a hop.
pub struct ClusterState<'s> {
    pub install: &'s Install,
    pub access: &'s Access,
    pub runs: &'s LooseVersion,
    pub stops: &'s [Option<String>],
}

/// What one cluster needs for one hop. Clusters whose texts agree share a step, so places go into items.
pub struct Upgrade {
    /// The release that it really installs.
    pub lands: LooseVersion,
    pub details: String,
    pub items: Vec<Item>,
    pub command: Option<Command>,
    /// The way back, where the CRDs allow one; or a clause on why there is none.
    pub rollback: Result<String, String>,
    pub preparation: Option<Step>,
}

impl Upgrade {
    fn new(to: &Release, details: impl Into<String>, rollback: impl Into<String>) -> Self {
        Self {
            lands: LooseVersion { version: to.version.clone(), has_patch: true },
            details: details.into(),
            items: Vec::new(),
            command: None,
            rollback: Ok(rollback.into()),
            preparation: None,
        }
    }

    fn with(mut self, items: impl IntoIterator<Item = Item>) -> Self {
        self.items.extend(items);
        self
    }
}

fn label<'n>(object: &'n Node, key: &str) -> Option<&'n str> {
    object.at("metadata.labels").get(key)?.as_str()
}

/// Whether Flux applies the object, and so would undo a change made by hand.
fn is_reconciled(object: &Node) -> bool {
    ["kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"].iter().any(|key| label(object, key).is_some())
}

fn edit(text: String, at: Option<&Location>) -> Item {
    Item::new(Concern::Task, text).at(at)
}

/// The newest shipment of the minor that does not pass `to`, or else its first. None unless it moves the cluster on.
fn best_shipment<'i>(known: &[Shipment<'i>], cluster: &ClusterState<'_>, to: &Release) -> Option<Shipment<'i>> {
    let mut of_minor = known.iter().filter(|shipment| minor_of(shipment.flux) == minor_of(&to.version));
    let best = of_minor.clone().rfind(|shipment| *shipment.flux <= to.version).or(of_minor.next());
    best.copied().filter(|shipment| *shipment.flux > cluster.runs.version)
}

/// What to expect of an installer whose version is not known. Within a minor, only the patch tells old from new.
fn some_patch_of(cluster: &ClusterState<'_>, to: &Release) -> LooseVersion {
    let has_patch: bool = minor_of(&cluster.runs.version) == minor_of(&to.version);
    let version = if has_patch { to.version.clone() } else { Version::new(to.version.major, to.version.minor, 0) };
    LooseVersion { version, has_patch }
}

impl<'c> Installer<'c> {
    pub fn of(inventory: &Inventory<'c>, install: &'c Install) -> Self {
        let cluster: Option<&'c Cluster> = install.live.map(|index| &inventory.clusters[index]);
        let in_git: Option<&Install> = if cluster.is_some() { install.in_git.as_deref() } else { Some(install) };
        // Git may still hold what an operator or a chart has replaced.
        let is_same_way = |git: &&Install| git.method == install.method || install.method <= Method::Bootstrap;
        let in_git: Option<&'c Install> = in_git.filter(is_same_way);
        let pin: Option<&'c Location> = in_git.and_then(|git| git.location.as_ref());
        match install.method {
            Method::Unknown => return Self::Unknown,
            Method::CloudExtension => return Self::Cloud,
            Method::OciManifests => return Self::OciTag(pin),
            Method::Operator => return Self::Operator(Operator::new(inventory, cluster, pin)),
            Method::HelmChart => return Self::Chart(Chart::new(inventory, cluster, pin)),
            Method::Terraform => return Self::Terraform(Terraform::new(inventory.repository, in_git)),
            Method::ReleaseManifest | Method::FluxInstall | Method::Bootstrap => {}
        }
        if let Some(copy) = in_git.and_then(|git| Copy::find(inventory.repository, git)) {
            return Self::Copy(copy);
        }
        let own = in_git.and_then(|git| git.controllers.iter().find_map(|controller| controller.location.as_ref()));
        let settings = cluster.and_then(|cluster| Settings::of(&cluster.controllers.iter().collect::<Vec<&Node>>()));
        match (pin.or(own), settings, install.method) {
            (Some(at), ..) if pin.is_some() && in_git.is_some_and(|git| git.method == Method::ReleaseManifest) => {
                Self::Url(at)
            }
            (Some(at), ..) if own.is_some() => Self::Scattered(at),
            (Some(at), ..) => Self::Script(at),
            (None, Some(settings), Method::Bootstrap) => Self::Unread(settings),
            (None, Some(settings), Method::FluxInstall) => Self::Cli(settings),
            (None, Some(settings), _) if settings.is_as_released() => Self::Applied(settings),
            _ => Self::Unknown,
        }
    }

    /// The file and offset of what decides the version.
    fn pin(&self) -> Option<(FileId, u32)> {
        let at: &Location = match self {
            Self::Copy(copy) => return Some((copy.file.id, 0)),
            Self::Terraform(terraform) => return terraform.pin(),
            Self::Url(at) | Self::Script(at) | Self::Scattered(at) => at,
            Self::OciTag(at) => (*at)?,
            Self::Operator(operator) => operator.pin?,
            Self::Chart(chart) => chart.pin?,
            _ => return None,
        };
        Some((at.id, at.span.start))
    }

    pub fn shares_pin(&self, other: &Self) -> bool {
        self.pin().is_some_and(|pin| Some(pin) == other.pin())
    }

    /// Whether all clusters that read it get the same release, so that later waves must stop applying it first.
    pub fn is_whole_manifest(&self, inventory: &Inventory<'_>) -> bool {
        matches!(self, Self::Copy(_) | Self::Scattered(_))
            || matches!(self, Self::Url(at) if inventory.repository.file(at.id).is_kustomization())
    }

    /// Whether the file comes with the release, and so its images do.
    pub fn replaces(&self, inventory: &Inventory<'_>, file: FileId) -> bool {
        match self {
            Self::Copy(copy) => copy.file.id == file,
            Self::Scattered(_) | Self::Terraform(_) | Self::Operator(_) => {
                inventory.graph.configured_by(file).is_empty()
            }
            _ => false,
        }
    }

    /// `is_shared` if its pin also decides for a cluster of another wave.
    pub fn upgrade(&self, context: &Context<'_>, cluster: &ClusterState<'_>, to: &Release, is_shared: bool) -> Upgrade {
        let (version, installers) = (&to.version, context.catalog.installers());
        let again = |what: &str| format!("{what} with the old version, and with the flux CLI of that version.");
        match self {
            Self::Copy(copy) => copy.upgrade(cluster, to),
            Self::Operator(operator) => operator.upgrade(&installers.operators(), cluster, to),
            Self::Chart(chart) => chart.upgrade(&installers.charts(), cluster, to),
            Self::Terraform(terraform) => terraform.upgrade(&installers.terraform_providers(), cluster, to, is_shared),
            Self::Cli(settings) if !settings.is_withheld() => Upgrade {
                command: Some(Command::on(cluster.access, Remote::Install(version.clone(), settings.options.clone()))),
                ..Upgrade::new(
                    to,
                    format!("Use flux CLI {version}. The command repeats the options that the controllers show."),
                    again("Run the same command"),
                )
                .with(settings.losses(None))
            },
            Self::Applied(settings) => Upgrade {
                command: Some(Command::on(cluster.access, Remote::ApplyRelease(version.clone()))),
                ..Upgrade::new(
                    to,
                    "The command applies the release's install.yaml, with every controller and its NetworkPolicies, after a dry run of all of it.",
                    "Apply the old release's install.yaml in the same way.",
                )
                .with(settings.losses(None))
            },
            Self::Unread(settings) => {
                let details = format!(
                    "Flux applies itself from a repository that was not read, so the change goes through Git. Run `plan` again with that repository to get the command, or repeat your `flux bootstrap` with flux CLI {version}."
                );
                let flags: String = settings.options.flags(version);
                let text = format!(
                    "Keep the options that the controllers show, except any that an overlay sets: `{}`. Add `--network-policy=false` if Flux's namespace has no NetworkPolicy allow-egress.",
                    flags.trim()
                );
                Upgrade::new(to, details, REVERT).with([edit(text, None)])
            }
            Self::Url(at) => {
                let details = "Change the URL, then commit and push, or run the script that holds it.";
                let text = format!("Set the release in the URL to v{version}.");
                Upgrade::new(to, details, "Put the old URL back in the same way.").with([edit(text, Some(at))])
            }
            Self::Script(at) => {
                let details = format!("Use flux CLI {version}, and keep every other option as it is.");
                let text = format!("Change the command to `--version=v{version}`, and run it as you did before.");
                Upgrade::new(to, details, again("Run it")).with([edit(text, Some(at))])
            }
            Self::Scattered(at) => {
                let details = "Flux's manifests are not one plain file, so no command is given. New image tags alone would leave the old CRDs and RBAC.";
                let text = format!("Generate all of the manifests again from Flux v{version}, with the same options.");
                Upgrade::new(to, details, REVERT).with([edit(text, Some(at))])
            }
            Self::OciTag(at) => {
                let text = format!("Set the tag of the flux-manifests OCIRepository to exactly v{version}.");
                Upgrade::new(to, "Change the tag, then commit and push.", REVERT).with([edit(text, *at)])
            }
            Self::Cloud => {
                let lands: LooseVersion = some_patch_of(cluster, to);
                let details = format!(
                    "Your cloud manages Flux: upgrade its extension to one that ships Flux {lands}, and switch its automatic upgrades off until then."
                );
                let rollback = Err("only your cloud can say whether its extension goes back".to_owned());
                Upgrade { lands, rollback, ..Upgrade::new(to, details, "") }
            }
            Self::Cli(_) | Self::Unknown => {
                let details = format!(
                    "The options of this installation are not known, so no command is given. Install Flux v{version} in the way and with the options that you first used: `flux bootstrap` and `flux install` remember none."
                );
                Upgrade::new(to, details, again("Install in the same way"))
            }
        }
    }
}
