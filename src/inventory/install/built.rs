//! An installation as its cluster's tree applies it, after every overlay, patch and variable.

use super::{Install, Method, conclude};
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
        for object in tree.own_objects() {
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
        // Where an operator or a chart has taken over, manifests that are still in Git do not decide.
        if seen.controllers.is_empty() || matches!(self.method, Method::Operator | Method::HelmChart) {
            return;
        }
        for controller in &mut seen.controllers {
            // The files know the `images` entry that sets it.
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
        let Some(place) = object.blame(usage, &Path::default().keys(field)) else { return };
        let is_known: bool = self.location.as_ref() == Some(&place.location()) && place.node.as_str() == Some(pin);
        if !is_known && method >= self.method && !Unknown::Variable.is_in(pin) && !Unknown::Unresolved.is_in(pin) {
            (self.method, self.location) = (method, Some(place.location()));
            (self.claim, self.range, self.evidence) = (None, None, Vec::new());
            self.pin(pin, place.location().to_string(), catalog);
        }
    }
}
