//! The options of `flux install`, read back from the Deployments that it made.

use std::collections::BTreeSet;

use semver::Version;

use crate::catalog::CONTROLLERS;
use crate::finding::listed;
use crate::inventory::{Image, is_opaque, joined_arguments};
use crate::plan::{Concern, Item};
use crate::shell::InstallOptions;
use crate::yaml::Node;

const DEFAULT_COMPONENTS: usize = 4;
const DEFAULT_NAMESPACE: &str = "flux-system";
const DEFAULT_REGISTRY: &str = "ghcr.io/fluxcd";
/// The flags that the CLI writes itself.
const GENERATED: [&str; 8] = [
    "enable-leader-election",
    "events-addr",
    "log-encoding",
    "log-json",
    "log-level",
    "storage-adv-addr",
    "storage-path",
    "watch-all-namespaces",
];
/// The variables that the released Deployments have.
const RELEASED_ENVIRONMENT: [&str; 4] = ["RUNTIME_NAMESPACE", "TUF_ROOT", "GOMAXPROCS", "GOMEMLIMIT"];

pub struct Settings {
    pub options: InstallOptions,
    /// What no option brings back.
    extras: BTreeSet<String>,
}

/// The controller that a Deployment runs under that controller's own name. Shards are overlays of it.
fn controller_of(deployment: &Node) -> Option<(&'static str, &Node, Image)> {
    deployment.at("spec.template.spec.containers").items().iter().find_map(|container| {
        let image = Image::parse(container.str_at("image")?);
        let name = image.controller().filter(|name| deployment.str_at("metadata.name") == Some(name))?;
        Some((name, container, image))
    })
}

impl Settings {
    /// None unless the objects hold the controllers of exactly one installation.
    pub fn of(objects: &[&Node]) -> Option<Self> {
        let deployments = objects.iter().filter(|object| object.str_at("kind") == Some("Deployment"));
        let found: Vec<_> = deployments.filter_map(|it| Some((*it, controller_of(it)?))).collect();
        let namespace_of = |deployment: &Node| deployment.str_at("metadata.namespace").map(str::to_owned);
        let (first, (.., first_image)) = found.first()?;
        if found.iter().any(|(deployment, _)| namespace_of(deployment) != namespace_of(first)) {
            return None;
        }
        let runs = |name: &&str| found.iter().any(|(_, (own, ..))| own == name);
        let (default, extra) = CONTROLLERS.split_at(DEFAULT_COMPONENTS);
        let components: Vec<&str> = default.iter().copied().filter(runs).collect();
        let arguments: Vec<String> = found.iter().flat_map(|(_, (_, it, _))| joined_arguments(it)).collect();
        let flag = |name: &str| arguments.iter().find_map(|it| it.strip_prefix(&format!("--{name}=")));
        let domain = |name: &str| Some(flag(name)?.split_once(".svc.")?.1.trim_end_matches(['.', '/']));
        let unless = |default: &str, value: Option<&str>| value.filter(|it| *it != default).map(str::to_owned);
        let pod: &Node = first.at("spec.template.spec");
        let tolerations = pod.at("tolerations").items().iter().filter(|it| it.str_at("operator") == Some("Exists"));
        let options = InstallOptions {
            namespace: namespace_of(first).unwrap_or_else(|| DEFAULT_NAMESPACE.to_owned()),
            components: Some(components).filter(|names| names.len() < DEFAULT_COMPONENTS),
            extra_components: extra.iter().copied().filter(runs).collect(),
            registry: unless(DEFAULT_REGISTRY, Some(first_image.registry()).filter(|it| !it.is_empty())),
            image_pull_secret: pod.at("imagePullSecrets").items().iter().find_map(|it| unless("", it.str_at("name"))),
            cluster_domain: unless("cluster.local", domain("storage-adv-addr").or(domain("events-addr"))),
            log_level: unless("info", flag("log-level")),
            toleration_keys: tolerations.filter_map(|it| unless("", it.str_at("key"))).collect(),
            watches_one_namespace: flag("watch-all-namespaces") == Some("false"),
            lacks_network_policy: false,
        };
        let extras = found.iter().flat_map(|(deployment, (name, container, image))| {
            let pod: &Node = deployment.at("spec.template.spec");
            extras(&options, name, pod, container, image).into_iter().map(move |extra| format!("{extra} of {name}"))
        });
        Some(Self { extras: extras.collect(), options })
    }

    /// Whether a variable's value was withheld from an option, which then cannot be repeated.
    pub fn is_withheld(&self) -> bool {
        is_opaque(&self.options.flags(&Version::new(0, 0, 0)))
    }

    /// Whether a release's install.yaml would leave every option as it is.
    pub fn is_as_released(&self) -> bool {
        let extra_components: Vec<&str> = self.options.extra_components.clone();
        self.options
            == InstallOptions { namespace: DEFAULT_NAMESPACE.to_owned(), extra_components, ..Default::default() }
    }

    /// `file` holds the Deployments, unless they are a cluster's.
    pub fn losses(&self, file: Option<&str>) -> Option<Item> {
        let (extras, cure) = (
            listed(&Vec::from_iter(&self.extras), 8),
            if file.is_some() {
                "Move them to a patch beside the file first"
            } else {
                "Set them again straight afterwards, or install from an overlay that has them"
            },
        );
        let text = format!("The new manifests lack these settings, which were made by hand: {extras}. {cure}.");
        (!self.extras.is_empty()).then(|| Item::new(Concern::Blocks, text).at(file))
    }
}

/// What one controller has beyond the options. Values are left out, since they may be secret.
fn extras(options: &InstallOptions, name: &str, pod: &Node, container: &Node, image: &Image) -> Vec<String> {
    let level: String = format!("--log-level={}", options.log_level.as_deref().unwrap_or("info"));
    let has_watcher: bool = options.extra_components.contains(&"source-watcher");
    let flags = joined_arguments(container).into_iter().filter_map(|argument| {
        let (flag, value) = argument[2..].split_once('=').unwrap_or((&argument[2..], ""));
        let is_generated = match flag {
            "log-level" => argument == level,
            "log-encoding" => value == "json",
            "watch-all-namespaces" => (value == "false") == options.watches_one_namespace,
            "feature-gates" => has_watcher && value == "ExternalArtifact=true",
            _ => GENERATED.contains(&flag),
        };
        (!is_generated).then(|| format!("`--{flag}`"))
    });
    let variables = container.at("env").items().iter().filter_map(|variable| variable.str_at("name"));
    let variables = variables.filter(|name| !RELEASED_ENVIRONMENT.contains(name)).map(|name| format!("`{name}`"));
    let generated_image: String = format!("{}/{name}", options.registry.as_deref().unwrap_or(DEFAULT_REGISTRY));
    let is_plain = |it: &Node| it.entries().len() == 2 && it.str_at("operator") == Some("Exists");
    let others = [
        ("the image's name", image.repository != generated_image),
        ("the image's digest", image.digest.is_some()),
        ("the further pull secrets", pod.at("imagePullSecrets").items().len() > 1),
        ("the tolerations", !pod.at("tolerations").items().iter().all(is_plain)),
        ("the node selector", pod.at("nodeSelector").entries().iter().any(|it| !it.key.ends_with("kubernetes.io/os"))),
        ("the affinity", !pod.at("affinity").is_null()),
    ];
    flags.chain(variables).chain(others.into_iter().filter(|(_, has)| *has).map(|(what, _)| what.to_owned())).collect()
}
