//! The upgrade itself, in the way that each cluster was installed.

use super::site::Site;
use super::{Item, Step};
use crate::catalog::{CONTROLLERS, Release, short};
use crate::finding::{listed, shell_word};
use crate::inventory::{Install, Method};
use crate::rules::Context;

const DEFAULT_COMPONENTS: usize = 4;

/// One step for each distinct way among the clusters. `access` gives a cluster's flags for kubectl and flux.
pub fn steps(
    context: &Context<'_>,
    group: &[&mut Site<'_>],
    (from, to): (&Release, &Release),
    mut shared_items: Vec<Item>,
    newly_stored: &[String],
    access: impl Fn(&Site<'_>) -> String,
) -> Vec<Step> {
    let rollback = match newly_stored {
        [] => format!("Install Flux {} again; nothing is stored that it cannot read.", from.version),
        stored => format!(
            "None. The new CRDs store {}, and then refuse the older ones, so reverting Git is no rollback. Fix forward.",
            listed(stored, 3)
        ),
    };
    let mut steps: Vec<(Vec<&str>, Step)> = Vec::new();
    for site in group {
        let install = site.install;
        let flags = format!(
            "{}{}",
            access(site),
            install
                .namespace
                .as_ref()
                .filter(|name| *name != "flux-system")
                .map(|name| format!(" --namespace {}", shell_word(name)))
                .unwrap_or_default()
        );
        let (details, commands) = instructions(context, install, to, &access(site));
        let details = format!("Switch to flux CLI {}, also in CI. {details}", to.version);
        let step = Step {
            details,
            items: pinned_images(install, to),
            commands,
            verify: format!("flux check{flags}"),
            expect: expected(to),
            rollback: rollback.clone(),
            ..Step::default()
        };
        match steps.iter_mut().find(|(_, known)| {
            (&known.details, &known.commands, &known.verify) == (&step.details, &step.commands, &step.verify)
        }) {
            Some((names, _)) => names.push(&install.name),
            None => steps.push((vec![&install.name], step)),
        }
    }
    let is_one = steps.len() == 1;
    let titled = steps.into_iter().map(|(names, mut step)| {
        step.title = format!(
            "Upgrade {} to Flux {}",
            if is_one { "the controllers and CRDs".to_owned() } else { listed(&names, 3) },
            to.version
        );
        step.items.append(&mut shared_items);
        step
    });
    titled.collect()
}

fn expected(release: &Release) -> String {
    let version = release
        .controllers
        .get("kustomize-controller")
        .map(|version| format!(", with kustomize-controller v{version}"));
    format!("every check passing{}", version.unwrap_or_default())
}

/// Whether the image comes with the installation's own manifests rather than from an overlay.
fn is_own_image(install: &Install, controller: &crate::inventory::Controller) -> bool {
    controller.location.as_ref().is_none_or(|at| {
        install.location.as_ref().is_some_and(|own| own.id == at.id && install.method != Method::HelmChart)
    })
}

/// The flags of `flux install` that keep the components, registry and namespace.
fn install_flags(install: &Install, to: &Release) -> String {
    let install = install.in_git.as_deref().filter(|in_git| !in_git.controllers.is_empty()).unwrap_or(install);
    let runs = |name: &&str| install.controllers.iter().any(|controller| controller.name == *name);
    let (default, extra) = CONTROLLERS.split_at(DEFAULT_COMPONENTS);
    let (default, extra): (Vec<&str>, Vec<&str>) =
        (default.iter().copied().filter(runs).collect(), extra.iter().copied().filter(runs).collect());
    let mut flags = format!(" --version=v{}", to.version);
    if !default.is_empty() && default.len() < DEFAULT_COMPONENTS {
        flags += &format!(" --components={}", default.join(","));
    }
    if !extra.is_empty() {
        flags += &format!(" --components-extra={}", extra.join(","));
    }
    let registry =
        install.registry().filter(|_| install.controllers.iter().all(|controller| is_own_image(install, controller)));
    flags += &registry.map(|registry| format!(" --registry={}", shell_word(registry))).unwrap_or_default();
    flags
        + &install
            .namespace
            .as_ref()
            .filter(|name| *name != "flux-system")
            .map(|name| format!(" --namespace={}", shell_word(name)))
            .unwrap_or_default()
}

fn instructions(context: &Context<'_>, install: &Install, to: &Release, access: &str) -> (String, Vec<String>) {
    let version = &to.version;
    let at = install.location.as_ref().map(|location| format!(" at `{location}`")).unwrap_or_default();
    let flags = install_flags(install, to);
    let mirror =
        install.registry().map(|registry| format!(" Mirror the new images to `{registry}` first.")).unwrap_or_default();
    let export = install.location.as_ref().map(|location| context.inventory.repository.file(location.id));
    let export = export.filter(|file| {
        file.mentions("kind: CustomResourceDefinition") && file.mentions("kind: Deployment")
            || file.file_name() == "gotk-components.yaml"
    });
    let installers = context.catalog.installers();
    let (details, commands) = match (install.method, export) {
        (Method::Bootstrap | Method::FluxInstall | Method::ReleaseManifest, Some(file)) => (
            "Regenerate the manifests with any other flags that you first used, check `git diff`, and commit and push."
                .to_owned(),
            vec![format!("flux install --export{flags} > {}", shell_word(&file.name))],
        ),
        (Method::Bootstrap, None) => {
            (format!("Repeat your `flux bootstrap` command with `{}`.", flags.trim()), Vec::new())
        }
        (Method::FluxInstall, None) if install.location.is_some() => {
            (format!("Replace the manifests or the command{at} with those of `flux install{flags}`."), Vec::new())
        }
        (Method::FluxInstall, None) => {
            ("Add any other flags that you first used.".to_owned(), vec![format!("flux install{flags}{access}")])
        }
        (Method::ReleaseManifest, None) if install.location.is_some() => {
            (format!("Change the release{at} to v{version}, and commit and push."), Vec::new())
        }
        (Method::ReleaseManifest, None) => (
            String::new(),
            vec![format!(
                "kubectl{access} apply --server-side -f https://github.com/fluxcd/flux2/releases/download/v{version}/install.yaml"
            )],
        ),
        (Method::OciManifests, _) => (
            format!("Set the tag of the flux-manifests OCIRepository{at} to v{version}, and commit and push."),
            Vec::new(),
        ),
        (Method::Operator, _) => {
            let operator = installers.operator_for(version).map_or_else(
                || format!("a release that knows Flux {}", short(version)),
                |operator| format!("v{operator} or later"),
            );
            (
                format!(
                    "Upgrade the Flux Operator to {operator}, then set the FluxInstance's `distribution.version`{at} to {version}."
                ),
                Vec::new(),
            )
        }
        (Method::HelmChart, _) => {
            let chart = installers.chart_for(version).map_or_else(
                || format!("a version whose appVersion is {version}"),
                |(chart, flux)| format!("{chart}, which installs Flux {flux} and its CRDs"),
            );
            (format!("Upgrade the chart flux2{at} to {chart}."), Vec::new())
        }
        (Method::Terraform, _) => {
            let provider = if version.major == 2 { format!("to 1.{}", version.minor) } else { "to match".to_owned() };
            (
                format!(
                    "Raise the fluxcd/flux provider {provider}, and set `version = \"v{version}\"` unless you use `embedded_manifests`."
                ),
                vec!["terraform init -upgrade && terraform apply".to_owned()],
            )
        }
        (Method::CloudExtension, _) => (
            format!(
                "Your cloud manages Flux: upgrade its extension to one that ships Flux {}, and switch its automatic upgrades off until then.",
                short(version)
            ),
            Vec::new(),
        ),
        (Method::Unknown, _) => (
            format!(
                "Upgrade in the way that you installed Flux; with the CLI, that is `flux bootstrap` or `flux install` with `{}`.",
                flags.trim()
            ),
            Vec::new(),
        ),
    };
    (if install.method == Method::CloudExtension { details } else { details + &mirror }, commands)
}

/// Tags that an overlay pins stay behind unless they are changed in the same commit.
fn pinned_images(install: &Install, to: &Release) -> Vec<Item> {
    let install = install.in_git.as_deref().unwrap_or(install);
    let pinned = install.controllers.iter().filter(|controller| !is_own_image(install, controller));
    let mut items: Vec<Item> = pinned
        .map(|controller| {
            let tag = to
                .controllers
                .get(controller.name)
                .map_or_else(|| "the release's tag".to_owned(), |version| format!("v{version}"));
            let digest = if controller.image.digest.is_some() { ", with its digest" } else { "" };
            Item {
                text: format!("In the same commit, move {} to {tag}{digest}.", controller.name),
                places: controller.location.iter().map(ToString::to_string).collect(),
            }
        })
        .collect();
    if install.controllers.iter().any(|controller| controller.deployment.contains("-shard")) {
        items.push(Item {
            text: "Upgrade every shard in this hop: they share the CRDs.".to_owned(),
            places: Vec::new(),
        });
    }
    items
}
