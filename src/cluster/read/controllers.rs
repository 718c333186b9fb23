//! Recognises Flux's own Deployments, and keeps what tells their version and flags.

use super::remove;
use crate::inventory::{Concealer, Image, visit};
use crate::yaml::Node;

const CONTAINERS: &[&str] = &["spec", "template", "spec", "containers", "*"];

fn images(deployment: &Node) -> impl Iterator<Item = &str> {
    deployment.at("spec.template.spec.containers").items().iter().map(|it| it.str_at("image").unwrap_or_default())
}

/// An image as its registry path, and its last segment with tag and digest.
fn split_image(image: &str) -> (&str, &str) {
    image.split_at(image.rfind('/').map_or(0, |slash| slash + 1))
}

pub fn is_controller(deployment: &Node) -> bool {
    let runs_flux = |image: Image| {
        image.controller().is_some()
            || image.is_flux_v1()
            || image.repository.rsplit('/').next() == Some("flux-operator")
    };
    deployment.at("metadata.labels").get("app.kubernetes.io/part-of").and_then(Node::as_str) == Some("flux")
        || deployment.str_at("metadata.name").is_some_and(|name| name.starts_with("fluxconfig-"))
        || images(deployment).map(Image::parse).any(runs_flux)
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
