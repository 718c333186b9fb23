//! Recognises Flux's own Deployments, and keeps what tells their version and flags.

use super::remove;
use crate::inventory::{Concealer, visit};
use crate::yaml::Node;

const CONTAINERS: &[&str] = &["spec", "template", "spec", "containers", "*"];
#[rustfmt::skip]
const PROGRAMS: &[&str] = &[
    "source-controller", "kustomize-controller", "helm-controller", "notification-controller",
    "image-reflector-controller", "image-automation-controller", "source-watcher", "flux-operator",
];

fn images(deployment: &Node) -> impl Iterator<Item = &str> {
    deployment.at("spec.template.spec.containers").items().iter().map(|it| it.str_at("image").unwrap_or_default())
}

/// An image as its registry path, and its last segment with tag and digest.
fn split_image(image: &str) -> (&str, &str) {
    image.split_at(image.rfind('/').map_or(0, |slash| slash + 1))
}

pub fn is_controller(deployment: &Node) -> bool {
    let runs_flux = |image: &str| {
        let (path, last) = split_image(image);
        let name = last.split([':', '@']).next().unwrap_or_default();
        let is_version_one = path.ends_with("fluxcd/") && matches!(name, "flux" | "helm-operator");
        is_version_one
            || PROGRAMS.contains(&name)
            || name.strip_prefix("flux-").is_some_and(|it| PROGRAMS.contains(&it))
    };
    deployment.at("metadata.labels").get("app.kubernetes.io/part-of").and_then(Node::as_str) == Some("flux")
        || deployment.str_at("metadata.name").is_some_and(|name| name.starts_with("fluxconfig-"))
        || images(deployment).any(runs_flux)
}

pub fn summary(deployment: &Node, concealer: &Concealer) -> Node {
    let mut summary = deployment.clone();
    remove(&mut summary, &[], &["status"]);
    remove(&mut summary, &["metadata"], &["managedFields"]);
    remove(&mut summary, &["spec", "template", "metadata"], &["annotations"]);
    remove(&mut summary, &["spec", "template", "spec"], &["initContainers", "volumes"]);
    remove(&mut summary, &[CONTAINERS, &["env", "*"]].concat(), &["value"]);
    concealer.conceal(&mut summary);
    // A release's number is no secret, even if a variable supplied it.
    let mut originals = images(deployment).map(split_image);
    visit(&mut summary, &[CONTAINERS, &["image"]].concat(), &mut |image| {
        let (path, last) = originals.next().unwrap_or_default();
        let path = concealer.conceal_text(path);
        *image =
            Node::string(&format!("{path}{}{last}", if path.is_empty() || path.ends_with('/') { "" } else { "/" }));
    });
    summary
}
