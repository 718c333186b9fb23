//! A file that holds Flux's manifests: an export, or a copy of a release's install.yaml.

use super::ClusterState;
use super::options::Settings;
use super::{REVERT, Upgrade, label};
use crate::catalog::{CONTROLLERS, Release, is_flux_group};
use crate::finding::listed;
use crate::inventory::{Install, Method, ObjectRef, Repository, SourceFile};
use crate::plan::{Concern, Item};
use crate::shell::{Command, Local, Manifests};
use crate::yaml::{Encoding, Node};

const POLICIES: [&str; 4] = ["allow-egress", "allow-scraping", "allow-webhooks", "deny-ingress"];

pub struct Copy<'c> {
    pub file: &'c SourceFile,
    settings: Settings,
    /// It is a release's install.yaml, whose RBAC has other names than an export's.
    is_release: bool,
    /// The objects in it that are not Flux's own.
    others: Vec<String>,
    /// Whether the command can tell Flux's documents from the others.
    is_separable: bool,
    in_git: bool,
}

/// Whether the new manifests have an object of this kind and name.
fn is_own(object: &Node, namespace: &str) -> bool {
    let name: &str = object.str_at("metadata.name").unwrap_or_default();
    let stem: &str = name.strip_suffix(namespace).and_then(|rest| rest.strip_suffix('-')).unwrap_or(name);
    let is_here: bool = object.str_at("metadata.namespace").is_none_or(|own| own == namespace);
    is_here
        && match object.str_at("kind").unwrap_or_default() {
            "Namespace" => name == namespace,
            "CustomResourceDefinition" => object.str_at("spec.group").is_some_and(is_flux_group),
            "Deployment" | "ServiceAccount" => CONTROLLERS.contains(&name),
            "Service" => CONTROLLERS.contains(&name) || name == "webhook-receiver",
            "NetworkPolicy" => POLICIES.contains(&name),
            "ResourceQuota" => stem == "critical-pods",
            "ClusterRole" => ["crd-controller", "flux-edit", "flux-view"].contains(&stem),
            "ClusterRoleBinding" => ["crd-controller", "cluster-reconciler"].contains(&stem),
            _ => false,
        }
}

impl<'c> Copy<'c> {
    pub fn find(repository: &'c Repository, install: &Install) -> Option<Self> {
        let images = install.controllers.iter().filter_map(|controller| controller.location.as_ref());
        let mut named = install.location.iter().chain(images).map(|at| at.id);
        let read = |id| Self::read(repository, repository.file(id), install.method);
        // Where an overlay sets every image, nothing points at the file itself.
        let unnamed = || install.reads.iter().copied().filter(|_| !install.controllers.is_empty()).find_map(read);
        named.find_map(read).or_else(unnamed)
    }

    fn read(repository: &Repository, file: &'c SourceFile, method: Method) -> Option<Self> {
        if !file.is_parsed() || file.is_stdin() {
            return None;
        }
        let objects: Vec<&Node> = file.roots().map(|(_, root)| root).filter(|root| !root.is_null()).collect();
        let mut settings = Settings::of(&objects)?;
        let namespace: String = settings.options.namespace.clone();
        let has = |kind: &str| objects.iter().any(|it| it.str_at("kind") == Some(kind) && is_own(it, &namespace));
        let has_header: bool = ["# Flux Version:", "# Flux version:"].iter().any(|header| file.mentions(header));
        let is_sound: bool = file.documents().iter().all(|document| document.root.is_ok() && !document.templated);
        let is_whole: bool = has("CustomResourceDefinition") || has_header || method == Method::Bootstrap;
        if !is_whole || !is_sound || file.encrypted_root().is_some() {
            return None;
        }
        settings.options.lacks_network_policy = !has("NetworkPolicy");
        let is_versioned = |object: &&Node| label(object, "app.kubernetes.io/version").is_some();
        let has_plain_rbac = objects.iter().any(|it| it.str_at("metadata.name") == Some("cluster-reconciler"));
        let is_export: bool = has_header || objects.iter().filter(|it| is_own(it, &namespace)).any(is_versioned);
        let others = objects.iter().filter(|object| !is_own(object, &namespace));
        let others: Vec<String> = others.map(|object| ObjectRef::of(object).to_string()).collect();
        let is_told_apart = |(index, object): (usize, &Node)| {
            let text: &str = file.text.get(file.documents()[index].span.range()).unwrap_or_default();
            let has_plain_start: bool =
                !text.starts_with("---") || text.lines().next().is_some_and(|it| it.trim() == "---");
            object.is_null() || (has_plain_start && text.contains(Manifests::OWN_LABEL) == is_own(object, &namespace))
        };
        Some(Self {
            file,
            is_release: !is_export && (has_plain_rbac || method == Method::ReleaseManifest),
            is_separable: others.is_empty() || (file.encoding == Encoding::Utf8 && file.roots().all(is_told_apart)),
            in_git: repository.checkout_of(&file.path).is_some_and(|checkout| checkout.is_git),
            others,
            settings,
        })
    }

    pub(super) fn upgrade(&self, cluster: &ClusterState<'_>, to: &Release) -> Upgrade {
        let (version, name) = (to.version.clone(), self.file.name.to_string());
        let (source, with) = match self.is_release {
            true => (
                "The command replaces the copy with the new release's install.yaml.".to_owned(),
                Manifests::Download(version),
            ),
            false => (
                format!(
                    "With flux CLI {version}, the command exports Flux again with the options that the file shows."
                ),
                Manifests::Export(version, self.settings.options.clone()),
            ),
        };
        let is_bootstrap: bool = cluster.install.method == Method::Bootstrap;
        let apply: &str =
            if is_bootstrap { "" } else { " If Flux does not apply the file itself, apply it as you did before." };
        let details =
            format!("{source} Look in `git diff` for edits of your own that it drops, then commit and push.{apply}");
        let mut upgrade = Upgrade::new(to, details, REVERT).with(self.settings.losses(Some(&name)));
        let others: String = listed(&self.others, 8);
        if self.is_release && !self.settings.is_as_released() {
            let text = "The copy differs from the release in its controllers, namespace, registry, flags or policies, so no command is given. Move the differences to an overlay, then replace it with the new release's install.yaml.";
            return upgrade.with([Item::new(Concern::Blocks, text).at([name])]);
        }
        if !self.is_separable {
            let text = format!(
                "No command is given, since replacing the file would lose its other objects, and Flux would prune them: {others}. Move them to a file of their own, then run `plan` again."
            );
            return upgrade.with([Item::new(Concern::Blocks, text).at([name])]);
        }
        let keeps_others: bool = !self.others.is_empty();
        let kept = Item::new(Concern::Information, format!("The command keeps the file's other objects: {others}."));
        upgrade.items.extend(keeps_others.then(|| kept.at([&name])));
        upgrade.command =
            Some(Command::Local(Local::Replace { files: vec![name], with, keeps_others, in_git: self.in_git }));
        upgrade
    }
}
