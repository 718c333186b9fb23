//! From what was seen of an installation to its release. CRDs outrank images, which outrank labels and headers.

use std::cmp::Reverse;
use std::sync::Arc;

use compact_str::CompactString;
use semver::{Version, VersionReq};

use super::{Controller, Image, Install, Method};
use crate::catalog::{Catalog, Crd, LooseVersion, Release, is_flux_group, minor_of, parse_version};
use crate::inventory::Location;
use crate::yaml::Node;

/// Whether a Helm-style range such as `2.x` or `>=2.5.0 <2.8.0` holds `version`. None if it is no range.
pub fn range_admits(range: &str, version: &Version) -> Option<bool> {
    let mut admitted = false;
    for alternative in range.split("||") {
        let words = alternative.replace([',', 'v'], " ");
        let mut bounds = String::new();
        for word in words.split_whitespace() {
            let follows_bound = bounds.ends_with(|last: char| last.is_alphanumeric() || last == '*');
            bounds += if follows_bound { "," } else { "" };
            bounds += word;
        }
        admitted |= VersionReq::parse(&bounds).ok()?.matches(version);
    }
    Some(admitted)
}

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
        self.served.insert(kind.into(), served);
        let stored =
            crd.at("spec.versions").items().iter().filter(|version| version.at("storage").as_bool() == Some(true));
        let fields =
            stored.flat_map(|version| version.at("schema.openAPIV3Schema.properties.spec.properties").entries());
        self.fields.insert(kind.into(), fields.map(|entry| entry.key.clone()).collect());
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

    /// Takes a pin such as `v2.6.4`, `2.6.x` or `>=2.0.0`. A range within one minor means that minor's newest patch.
    pub(super) fn pin(&mut self, pin: &str, source: String, catalog: &Catalog) {
        if let Some(exact) = LooseVersion::parse(pin).and_then(|_| catalog.normalise(pin).ok()) {
            self.claim = Some((exact, source));
            return;
        }
        let range = if pin == "latest" { "*" } else { pin };
        let admitted: Vec<&Release> =
            catalog.releases().iter().filter(|release| range_admits(range, &release.version) == Some(true)).collect();
        let next_minor = Version::new(catalog.newest().version.major, catalog.newest().version.minor + 1, 0);
        match (admitted.first(), admitted.last()) {
            (Some(first), Some(last))
                if minor_of(&first.version) == minor_of(&last.version)
                    && range_admits(range, &next_minor) != Some(true) =>
            {
                self.claim = Some((last.version.clone(), format!("{source}, as the newest of {pin}")));
            }
            (Some(_), _) => {
                self.evidence.push(format!("{source} is the range {pin}, which does not say what runs now"));
                self.range = Some(range.to_owned());
            }
            _ => match parse_version(&pin.replace(['x', 'X', '*'], "0")) {
                Some(unknown) => self.claim = Some((unknown, source)),
                None => self.evidence.push(format!("{source} is no Flux version")),
            },
        }
    }

    /// Sets the version, the release and the evidence from all that was observed.
    pub(super) fn conclude(&mut self, catalog: &Catalog) {
        let images: Vec<(&str, Version)> =
            self.controllers.iter().filter_map(|own| Some((own.name, own.image.version()?))).collect();
        let claimed = self.claim.as_ref().map(|(version, _)| version);
        let has_facts = !images.is_empty() || !self.served.is_empty();
        let best = catalog.releases().iter().filter(|_| has_facts).max_by_key(|release| {
            let crds = self
                .served
                .iter()
                .filter(|(kind, served)| release.crds.get(*kind).is_some_and(|crd| serves_exactly(crd, served)));
            let closeness =
                images.iter().filter_map(|(name, version)| Some((version, release.controllers.get(*name)?)));
            let (same_minor, not_newer, equal) =
                closeness.fold((0, 0, 0), |(same_minor, not_newer, equal), (own, shipped)| {
                    let is_same_minor = minor_of(own) == minor_of(shipped);
                    (
                        same_minor + i32::from(is_same_minor),
                        not_newer + i32::from(is_same_minor && shipped <= own),
                        equal + i32::from(own == shipped),
                    )
                });
            let is_claimed = claimed.is_some_and(|claimed| catalog.at(claimed).version == release.version);
            // A claim settles the patch unless the images name another. In doubt the oldest is the cautious choice.
            let is_confirmed = is_claimed && not_newer as usize == images.len() && equal * 2 >= not_newer;
            (crds.count(), same_minor, is_confirmed, equal, is_claimed, not_newer, Reverse(&release.version))
        });
        let mut version = best.map(|release| release.version.clone()).or(claimed.cloned());
        if let (Some(found), Some(claimed)) = (&version, claimed)
            && (catalog.at(claimed).version == *found
                || (claimed > &catalog.newest().version && self.is_beyond(catalog)))
        {
            version = Some(claimed.clone());
        }
        let Some(version) = version else { return };
        self.explain(&version, &images);
        let mut release = catalog.at(&version).clone();
        for (kind, served) in &self.served {
            let by_distance =
                catalog.releases().iter().filter_map(|other| other.crds.get(kind).map(|crd| (other, crd)));
            let same = by_distance.filter(|(_, crd)| serves_exactly(crd, served));
            // A distribution may take one CRD from a later release, for the sake of a new field.
            let lacks_field = |crd: &Crd| {
                let schema = catalog.schemas.get(crd.version(crd.storage()).map_or("", |api| &api.schema));
                self.fields
                    .get(kind)
                    .is_some_and(|fields| fields.iter().any(|field| !schema.properties.contains_key(field)))
            };
            let mut same: Vec<_> = same.collect();
            same.sort_by_key(|(other, _)| other.version < release.version);
            if let Some((_, crd)) = same.iter().find(|(_, crd)| !lacks_field(crd)).or(same.first()) {
                release.crds.insert(kind.clone(), Arc::clone(crd));
            }
        }
        (self.version, self.release) = (Some(version), Some(release));
    }

    /// Whether the release, or any part of it, is newer than the catalog.
    pub fn is_newer_than(&self, catalog: &Catalog) -> bool {
        self.version.as_ref().is_some_and(|version| *version > catalog.newest().version) || self.is_beyond(catalog)
    }

    /// Whether a controller or a served version is newer than anything in the catalog.
    fn is_beyond(&self, catalog: &Catalog) -> bool {
        let is_newer = |own: &Controller| {
            let shipped = catalog.releases().iter().rev().find_map(|release| release.controllers.get(own.name));
            own.image.version().zip(shipped).is_some_and(|(own, shipped)| minor_of(&own) > minor_of(shipped))
        };
        let is_unknown = |(kind, served): (&CompactString, &Vec<CompactString>)| {
            let newest = catalog.kind(kind).and_then(|kind| kind.versions.last());
            served.iter().any(|version| {
                newest.is_none_or(|newest| crate::catalog::compare_api_versions(version, &newest.version).is_gt())
            })
        };
        self.controllers.iter().any(is_newer) || self.served.iter().any(is_unknown)
    }

    fn explain(&mut self, version: &Version, images: &[(&str, Version)]) {
        if !images.is_empty() {
            let mut tags: Vec<String> = images.iter().map(|(name, version)| format!("{name} {version}")).collect();
            tags.sort();
            tags.dedup();
            self.evidence.push(format!("images: {}", tags.join(", ")));
        }
        if self.controllers.iter().any(|own| own.image.version().is_none()) {
            self.evidence.push("some images have a digest or a tag that names no version".to_owned());
        }
        if !self.served.is_empty() {
            let only = if images.is_empty() && self.claim.is_none() {
                ", taken for the oldest release that has them"
            } else {
                ""
            };
            self.evidence.push(format!("the versions served by {} CRDs{only}", self.served.len()));
        }
        if let Some((claimed, source)) = &self.claim {
            let outranked = if claimed == version { "" } else { ", but images and CRDs outrank it" };
            self.evidence.push(format!("{source} says {claimed}{outranked}"));
        }
    }
}

fn serves_exactly(crd: &Crd, served: &[CompactString]) -> bool {
    crd.versions.len() == served.len() && served.iter().all(|version| crd.version(version).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn helm_style_ranges_are_understood() {
        let version = Version::new(2, 7, 5);
        for (range, expected) in [
            ("2.x", true),
            ("2.6.x", false),
            (">=2.5.0 <2.8.0", true),
            (">= v2.8, < 3", false),
            ("2.6.x || 2.7.*", true),
        ] {
            assert_eq!(range_admits(range, &version), Some(expected), "{range}");
        }
        assert_eq!(range_admits("main", &version), None);
    }
}
