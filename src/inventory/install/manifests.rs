//! An installation as manifests show it.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::text::release_url;
use super::{Controller, Image, Install, Method, Scanned};
use crate::catalog::{CONTROLLERS, Catalog, parse_version};
use crate::inventory::usage::{Effect, Patch};
use crate::inventory::{BuildId, FileNode, Graph, SourceFile, kustomization, values_key};
use crate::yaml::{Node, Path, Span, Unknown};

/// What one file says of an installation, with its pin as `patches` leave it.
pub fn observe(file: &SourceFile, is_patch: bool, patches: &[&Patch<'_>], catalog: &Catalog) -> Option<Install> {
    let mut install = Install::default();
    for object in FileNode::objects(file) {
        if !is_patch && !object.source().templated {
            install.observe(object.node, |node| Some(file.locate(node.span())));
        }
        install.observe_pin(&Patched { object, patches }, catalog);
    }
    if !install.controllers.is_empty() {
        install.observe_header(file);
    }
    // One CRD is a test fixture or a vendored dependency, not an installation.
    let is_lone_crd =
        install.controllers.is_empty() && install.method <= Method::Bootstrap && install.served.len() == 1;
    // What a chart installs shows once it is rendered.
    let is_open_template = || {
        let names_release: bool =
            install.claim.is_some() || install.controllers.iter().any(|it| it.image.version().is_some());
        !names_release && file.directory().iter().any(|part| part == "templates") && Unknown::Template.is_in(&file.text)
    };
    (install.method != Method::Unknown && !is_open_template() && (!is_lone_crd || install.location.is_some()))
        .then_some(install)
}

/// An object under patches, which stand in the order in which they run.
struct Patched<'p> {
    object: FileNode<'p>,
    patches: &'p [&'p Patch<'p>],
}

impl<'p> Patched<'p> {
    fn at(&self, field: &str) -> Option<FileNode<'p>> {
        if self.patches.is_empty() {
            return self.object.at(field);
        }
        let node = self.object.node;
        let name = node.str_at("metadata.name").unwrap_or_default();
        let path: Path = Path::default().keys(field);
        let mut patches = self.patches.iter().rev().filter(|patch| patch.selects(node));
        let last = patches.find_map(|patch| patch.effect_on(name, &path));
        last.map_or_else(|| self.object.at(field), Effect::value)
    }
}

impl Install {
    fn observe_header(&mut self, file: &SourceFile) {
        static HEADER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?m)^# Flux [Vv]ersion: (\S+)").expect("a valid pattern"));
        let head = &file.text[..file.text.floor_char_boundary(1024)];
        if let Some(found) = HEADER.captures(head).and_then(|captures| captures.get(1))
            && let Some(version) = parse_version(found.as_str())
        {
            self.claim = Some((version, format!("the header of {}", file.name)));
            self.location = Some(file.locate(Span::new(found.range())));
            self.method = self.method.max(Method::FluxInstall);
        }
        if file.file_name() == "gotk-components.yaml" {
            self.method = self.method.max(Method::Bootstrap);
        }
    }

    fn observe_pin(&mut self, patched: &Patched<'_>, catalog: &Catalog) {
        let (object, node) = (&patched.object, patched.object.node);
        let reference = || patched.at("spec.ref.semver").or_else(|| patched.at("spec.ref.tag"));
        let url = || node.str_at("spec.url").unwrap_or_default();
        match node.str_at("kind").unwrap_or_default() {
            "FluxInstance" => self.pin_at(Method::Operator, object, patched.at("spec.distribution.version"), catalog),
            "OCIRepository" if url().ends_with("/flux-manifests") => {
                self.pin_at(Method::OciManifests, object, reference(), catalog)
            }
            "OCIRepository" if url().ends_with("/charts/flux2") => self.pin_chart(object, reference(), catalog),
            "HelmRelease" if node.str_at("spec.chart.spec.chart") == Some("flux2") => {
                self.pin_chart(object, patched.at("spec.chart.spec.version"), catalog);
                self.override_from_values(patched, catalog);
            }
            "HelmRelease" => self.pin_instance_chart(patched, catalog),
            "" | "Kustomization" | "Component" => {
                self.pin_at(Method::Operator, object, object.at("instance.distribution.version"), catalog);
                for chart in
                    ["dependencies[]", "helmCharts[]", "releases[]"].iter().flat_map(|list| object.select(list))
                {
                    let name = chart.node.str_at("chart").or(chart.node.str_at("name")).unwrap_or_default();
                    if name.rsplit('/').next() == Some("flux2") {
                        self.pin_chart(&chart, chart.at("version"), catalog);
                    }
                }
                let lists = ["resources[]", "bases[]"].iter().filter(|_| object.file.may_hold_any(["fluxcd/flux2"]));
                for resource in lists.flat_map(|list| object.select(list)) {
                    if let Some((version, _)) = resource.node.as_str().and_then(release_url) {
                        self.method = self.method.max(Method::ReleaseManifest);
                        self.location = Some(resource.location());
                        self.pin(version, format!("the URL at {}", resource.location()), catalog);
                    }
                }
            }
            _ => {}
        }
    }

    fn pin_instance_chart(&mut self, release: &Patched<'_>, catalog: &Catalog) {
        const DEFAULT: &str = "2.x";
        let (object, pin) = (&release.object, release.at("spec.values.instance.distribution.version"));
        let chart = ["spec.chart.spec.chart", "spec.chartRef.name"].iter().find_map(|field| object.at(field));
        match chart.filter(|chart| chart.node.as_str() == Some("flux-instance")) {
            // Values from elsewhere may name the version.
            Some(chart) if pin.is_none() && release.at("spec.valuesFrom").is_none() => {
                (self.method, self.location) = (Method::Operator, Some(chart.location()));
                self.pin(DEFAULT, format!("the default of the chart at {}", chart.location()), catalog);
            }
            _ => self.pin_at(Method::Operator, object, pin, catalog),
        }
    }

    fn pin_at(&mut self, method: Method, object: &FileNode<'_>, pin: Option<FileNode<'_>>, catalog: &Catalog) {
        let Some(pin) = pin else { return };
        self.method = method;
        self.namespace =
            object.enclosing_object().map(|object| object.namespace.into()).filter(|name: &String| !name.is_empty());
        self.location = Some(pin.location());
        self.pin(written(&pin), pin.location().to_string(), catalog);
    }

    fn pin_chart(&mut self, chart: &FileNode<'_>, pin: Option<FileNode<'_>>, catalog: &Catalog) {
        let location = pin.as_ref().unwrap_or(chart).location();
        self.chart(pin.as_ref().map_or("*", written), location, catalog);
    }

    /// The chart's own version looks like a Flux version, and is not one.
    pub(super) fn chart(&mut self, pin: &str, location: crate::inventory::Location, catalog: &Catalog) {
        let installers = catalog.installers();
        let admits = |chart: &semver::Version| super::range_admits(pin, chart) == Some(true);
        let floats = parse_version(pin).is_none() && admits(&semver::Version::new(2, 999, 0));
        let chart = parse_version(pin).or_else(|| installers.newest_chart(admits).cloned()).filter(|_| !floats);
        match chart.as_ref().and_then(|chart| installers.flux_in_chart(chart)) {
            Some(flux) => self.claim = Some((flux.clone(), format!("the chart flux2 {pin} at {location}"))),
            None => self.evidence.push(format!("the Flux version in the chart flux2 {pin} at {location} is not known")),
        }
        self.range = floats.then(|| "*".to_owned());
        (self.method, self.location) = (Method::HelmChart, Some(location));
    }

    fn override_from_values(&mut self, chart: &Patched<'_>, catalog: &Catalog) {
        let (Some(_), Some((version, _))) = (chart.at("spec.values"), &self.claim) else { return };
        let release = catalog.at(version);
        for name in CONTROLLERS {
            let tag = chart.at(&format!("spec.values.{}.tag", values_key(name)));
            let Some(shipped) = release.controllers.get(name) else { continue };
            let image = Image {
                tag: Some(tag.as_ref().map_or_else(|| shipped.to_string(), |tag| written(tag).to_owned())),
                ..Image::default()
            };
            self.controllers.push(Controller {
                name,
                deployment: name.to_owned(),
                image,
                location: tag.map(|tag| tag.location()),
            });
        }
        // The chart's CRDs move with the chart, whatever the images.
        self.served = Arc::new(
            release
                .crds
                .values()
                .map(|crd| (crd.kind.clone(), crd.versions.iter().map(|api| api.name.clone()).collect()))
                .collect(),
        );
    }

    /// Applies what the overlays around the installation do to its images, innermost first.
    pub(super) fn apply_overlays(&mut self, overlays: &[BuildId], scanned: Scanned<'_, '_>, graph: &Graph) {
        for build in overlays.iter().map(|id| &graph.builds[*id]) {
            let Some(file) = build.file.map(|id| scanned.repository.file(id)) else { continue };
            for patch in scanned.usage.patches_in(file.id) {
                let containers =
                    patch.bodies.iter().flat_map(|body| body.select("spec.template.spec.containers[].image"));
                let operations = patch
                    .operations()
                    .filter(|operation| operation.node.str_at("path").is_some_and(|path| path.ends_with("/image")));
                for file_node in containers.chain(operations.filter_map(|operation| operation.at("value"))) {
                    let image = Image::parse(written(&file_node));
                    for controller in
                        self.controllers.iter_mut().filter(|controller| image.controller() == Some(controller.name))
                    {
                        (controller.image, controller.location) = (image.clone(), Some(file_node.location()));
                    }
                }
            }
            self.namespace = kustomization(file)
                .and_then(|root| root.str_at("namespace"))
                .map(str::to_owned)
                .or(self.namespace.take());
            for entry in FileNode::roots(file).flat_map(|root| root.select("images[]")) {
                let named = self
                    .controllers
                    .iter_mut()
                    .filter(|controller| entry.node.str_at("name") == Some(&controller.image.repository));
                named.for_each(|controller| override_image(controller, &entry));
            }
        }
    }
}

fn override_image(controller: &mut Controller, entry: &FileNode<'_>) {
    let text = |key: &str| entry.node.get(key).and_then(Node::as_str).map(str::to_owned);
    controller.image.repository = text("newName").unwrap_or_else(|| controller.image.repository.clone());
    if let Some(pin) = entry.at("newTag").or(entry.at("digest")) {
        let tag = text("newTag").map(|tag| tag.split('@').next().unwrap_or_default().to_owned());
        (controller.image.tag, controller.image.digest, controller.location) =
            (tag, text("digest"), Some(pin.location()));
    }
}

/// A scalar as it is written: YAML reads the version `2.10` as the number 2.1.
fn written<'a>(file_node: &FileNode<'a>) -> &'a str {
    file_node.node.as_str().or(file_node.file.text.get(file_node.node.span().range())).unwrap_or_default()
}
