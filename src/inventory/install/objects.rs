//! What Flux's own CRDs and Deployments show of an installation, in a file or in a cluster.

use std::sync::Arc;

use compact_str::CompactString;

use super::{Controller, Image, Install, Method};
use crate::catalog::{is_flux_group, parse_version};
use crate::inventory::Location;
use crate::yaml::Node;

fn label<'n>(object: &'n Node, key: &str) -> Option<&'n str> {
    object.at("metadata.labels").get(key)?.as_str()
}

impl Install {
    /// Takes in a Flux CRD or a controller's Deployment. Returns whether it was one.
    pub(super) fn observe(&mut self, object: &Node, locate: impl Fn(&Node) -> Option<Location>) -> bool {
        let is_ours = match object.str_at("kind") {
            Some("CustomResourceDefinition") => self.observe_crd(object),
            Some("Deployment") => self.observe_deployment(object, &locate),
            _ => false,
        };
        if !is_ours {
            return false;
        }
        let version = object.at("metadata.labels").get("app.kubernetes.io/version");
        let is_flux_version = label(object, "app.kubernetes.io/part-of").is_none_or(|whole| whole == "flux");
        if let Some(version) = version.filter(|_| is_flux_version)
            && let Some(claimed) = version.as_str().and_then(parse_version)
            && self.claim.is_none()
        {
            self.claim = Some((claimed, "the version label".to_owned()));
            self.location = self.location.take().or_else(|| locate(version));
        }
        let method = match label(object, "app.kubernetes.io/managed-by") {
            Some("flux-operator") => Method::Operator,
            Some("Helm") if label(object, "helm.sh/chart").is_none_or(|chart| chart.starts_with("flux2-")) => {
                Method::HelmChart
            }
            _ if label(object, "kustomize.toolkit.fluxcd.io/name").is_some() => Method::Bootstrap,
            _ if version.is_some() => Method::FluxInstall,
            _ => Method::ReleaseManifest,
        };
        self.method = self.method.max(method);
        true
    }

    fn observe_crd(&mut self, crd: &Node) -> bool {
        let Some(kind) = crd.str_at("spec.names.kind").filter(|_| crd.str_at("spec.group").is_some_and(is_flux_group))
        else {
            return false;
        };
        let served =
            crd.at("spec.versions").items().iter().filter(|version| version.at("served").as_bool() == Some(true));
        let served: Vec<CompactString> = served.filter_map(|version| version.str_at("name")).map(Into::into).collect();
        if served.is_empty() {
            return false;
        }
        Arc::make_mut(&mut self.served).insert(kind.into(), served);
        let stored =
            crd.at("spec.versions").items().iter().filter(|version| version.at("storage").as_bool() == Some(true));
        let fields =
            stored.flat_map(|version| version.at("schema.openAPIV3Schema.properties.spec.properties").entries());
        Arc::make_mut(&mut self.fields).insert(kind.into(), fields.map(|entry| entry.key.as_str().into()).collect());
        true
    }

    fn observe_deployment(&mut self, deployment: &Node, locate: &impl Fn(&Node) -> Option<Location>) -> bool {
        let name = deployment.str_at("metadata.name").unwrap_or_default();
        let count = self.controllers.len();
        for container in deployment.at("spec.template.spec.containers").items() {
            let image = Image::parse(container.str_at("image").unwrap_or_default());
            if name.starts_with("fluxconfig-")
                || (image.controller().is_some()
                    && ["/oss/fluxcd/", "/oss/v2/fluxcd/"].iter().any(|path| image.repository.contains(path)))
            {
                self.method = Method::CloudExtension;
            }
            let Some(controller) = image.controller() else { continue };
            self.namespace = deployment.str_at("metadata.namespace").map(str::to_owned).or(self.namespace.take());
            self.controllers.push(Controller {
                name: controller,
                deployment: name.to_owned(),
                image,
                location: locate(container.at("image")),
            });
            if self.live.is_some() {
                self.arguments.extend(
                    crate::inventory::joined_arguments(container).into_iter().map(|argument| (controller, argument)),
                );
            }
        }
        self.controllers.len() > count
    }
}
