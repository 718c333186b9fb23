//! An installation as its cluster's tree applies it, after every overlay, patch and variable.

use super::{Image, Install, Method, conclude};
use crate::catalog::Catalog;
use crate::inventory::usage::Usage;
use crate::inventory::{AppliedObject, Location, Tree, joined_arguments};
use crate::yaml::{Node, Path, Unknown};

pub fn refine<'s>(installs: &mut [Install], trees: &'s [Tree<'s>], usage: &Usage<'s>, catalog: &Catalog) {
    for tree in trees {
        let Some(install) = tree.install.map(|position| &mut installs[position]) else { continue };
        let is_found = |file| {
            tree.has_file(file)
                || tree.kustomizations.iter().any(|it| it.origin.as_ref().is_some_and(|at| at.file.id == file))
        };
        if tree.is_traced() {
            let is_installer = |file| install.location.as_ref().is_some_and(|at: &Location| at.id == file);
            install.reads =
                install.reads.iter().copied().filter(|file| is_found(*file) || is_installer(*file)).collect();
        }
        install.reads.extend(&tree.reads);
        install.reads.sort_unstable();
        install.reads.dedup();
        if install.live.is_none() {
            install.take_controllers(tree, usage);
            tree.own_objects().for_each(|object| install.take_pin(object, usage, catalog));
        }
    }
    conclude::all(installs.iter_mut().filter(|install| install.live.is_none()), catalog);
}

fn path_to(root: &Node, wanted: &Node) -> Option<Path> {
    if std::ptr::eq(root, wanted) {
        return Some(Path::default());
    }
    root.children().find_map(|(step, child)| Some(Path(vec![step]).join(&path_to(child, wanted)?)))
}

impl Install {
    fn take_controllers<'s>(&mut self, tree: &'s Tree<'s>, usage: &Usage<'s>) {
        let mut seen = Install::default();
        let is_controller = |object: &AppliedObject<'s>| {
            let containers = object.node().at("spec.template.spec.containers").items().iter();
            containers.filter_map(|it| it.str_at("image")).any(|image| Image::parse(image).controller().is_some())
        };
        let chart = tree.own_objects().filter(is_controller).map(|it| it.by).find(|by| by.kustomization.is_release());
        // A chart takes the controllers over from any manifests that are still in Git.
        let is_installer = |it: &AppliedObject<'s>| chart.is_none() || it.by.kustomization.is_release();
        for object in tree.own_objects().filter(is_installer) {
            let locate = |node: &Node| Some(object.blame(usage, &path_to(object.node(), node)?)?.location());
            let first: usize = seen.controllers.len();
            seen.observe(object.node(), |node| {
                locate(node).filter(|_| object.node().str_at("kind") == Some("Deployment"))
            });
            let containers = object.node().at("spec.template.spec.containers").items().iter();
            let arguments: Vec<String> = containers.flat_map(joined_arguments).collect();
            let names = seen.controllers[first..].iter().map(|controller| controller.name);
            seen.arguments.extend(names.flat_map(|name| arguments.iter().map(move |it| (name, it.clone()))));
        }
        let is_taken_over: bool =
            self.method == Method::Operator || (self.method == Method::HelmChart && chart.is_none());
        if seen.controllers.is_empty() || is_taken_over {
            return;
        }
        if let Some(chart) = chart {
            let location: Option<Location> = self.location.take().filter(|_| self.method == Method::HelmChart);
            (self.method, self.location) = (Method::HelmChart, location.or_else(|| chart.locate()));
            // The rendered controllers are better evidence than the chart's version.
            (self.claim, seen.claim) = (None, None);
        }
        for controller in &mut seen.controllers {
            // Keep the location from the files, which points at the `images` entry to edit.
            let mut known = self.controllers.iter().filter(|known| known.deployment == controller.deployment);
            if let Some(known) = known.find(|known| known.image.tag == controller.image.tag) {
                controller.location = known.location.clone();
            }
        }
        let position = |name: &str| self.controllers.iter().position(|known| known.deployment == name);
        seen.controllers.sort_by_key(|controller| position(&controller.deployment));
        (self.controllers, self.arguments, self.namespace) = (seen.controllers, seen.arguments, seen.namespace);
        self.claim = self.claim.take().or(seen.claim);
        self.method = if self.method == Method::Unknown { seen.method } else { self.method };
        if !seen.served.is_empty() {
            (self.served, self.fields) = (seen.served, seen.fields);
        }
    }

    fn take_pin<'s>(&mut self, object: AppliedObject<'s>, usage: &Usage<'s>, catalog: &Catalog) {
        let node: &Node = object.node();
        let (method, fields): (Method, &[&str]) = match node.str_at("kind").unwrap_or_default() {
            "FluxInstance" => (Method::Operator, &["spec.distribution.version"]),
            "HelmRelease" => (Method::Operator, &["spec.values.instance.distribution.version"]),
            "OCIRepository" if node.str_at("spec.url").is_some_and(|url| url.ends_with("/flux-manifests")) => {
                (Method::OciManifests, &["spec.ref.semver", "spec.ref.tag"])
            }
            _ => return,
        };
        let Some((field, pin)) = fields.iter().find_map(|field| Some((field, node.str_at(field)?))) else { return };
        // The values of a chart are what a person changes, and not its template.
        let release: Option<AppliedObject<'s>> = object.by.as_object().filter(|_| object.by.kustomization.is_release());
        let file_node = match release {
            Some(release) => release.blame(usage, &Path::default().keys("spec.values.instance.distribution.version")),
            None => object.blame(usage, &Path::default().keys(field)),
        };
        let Some(file_node) = file_node else { return };
        let is_known: bool =
            self.location.as_ref() == Some(&file_node.location()) && file_node.node.as_str() == Some(pin);
        if !is_known && method >= self.method && !Unknown::Variable.is_in(pin) && !Unknown::Unresolved.is_in(pin) {
            // The operator takes the controllers over from any manifests that are still in Git.
            if method == Method::Operator && self.method != method {
                (self.controllers, self.served, self.fields) = Default::default();
            }
            (self.method, self.location) = (method, Some(file_node.location()));
            (self.claim, self.range, self.evidence) = (None, None, Vec::new());
            self.pin(pin, file_node.location().to_string(), catalog);
        }
    }
}
