//! When each API version came and went, derived from the releases.

use compact_str::CompactString;
use semver::Version;

use super::by_kind::{ByKind, KindName};
use super::release::Release;
use super::version::compare_api_versions;

#[derive(Debug)]
pub struct Lifecycle {
    pub version: CompactString,
    pub introduced: Version,
    /// The first release that marks it deprecated or stores its successor.
    pub deprecated: Option<Version>,
    pub last_served: Version,
    pub removed: Option<Version>,
}

#[derive(Debug)]
pub struct Kind {
    pub group: CompactString,
    pub name: CompactString,
    pub plural: CompactString,
    /// Oldest first.
    pub versions: Vec<Lifecycle>,
}

impl KindName for Kind {
    fn kind(&self) -> &str {
        &self.name
    }

    fn group(&self) -> Option<&str> {
        Some(&self.group)
    }
}

impl Kind {
    pub fn lifecycle(&self, version: &str) -> Option<&Lifecycle> {
        self.versions.iter().find(|lifecycle| lifecycle.version == version)
    }

    /// The controller that owns the kind's CRD.
    pub fn controller(&self) -> &'static str {
        match (self.group.split('.').next().unwrap_or_default(), self.name.as_str()) {
            ("image", "ImageUpdateAutomation") => "image-automation-controller",
            ("image", _) => "image-reflector-controller",
            ("helm", _) => "helm-controller",
            ("kustomize", _) => "kustomize-controller",
            ("notification", _) => "notification-controller",
            _ if self.group.contains(".extensions.") => "source-watcher",
            _ => "source-controller",
        }
    }
}

pub fn derive(releases: &[Release]) -> ByKind<Kind> {
    let mut kinds: ByKind<Kind> = ByKind::default();
    for release in releases {
        for crd in release.crds.values() {
            if !kinds.contains(crd) {
                let (group, name, plural) = (crd.group.clone(), crd.kind.clone(), crd.plural.clone());
                kinds.insert(Kind { group, name, plural, versions: Vec::new() });
            }
            let Some(kind) = kinds.get_mut(crd) else { continue };
            for api in &crd.versions {
                if kind.lifecycle(&api.name).is_none() {
                    let (introduced, last_served) = (release.version.clone(), release.version.clone());
                    kind.versions.push(Lifecycle {
                        version: api.name.clone(),
                        introduced,
                        deprecated: None,
                        last_served,
                        removed: None,
                    });
                    kind.versions.sort_by(|a, b| compare_api_versions(&a.version, &b.version));
                }
            }
            for lifecycle in &mut kind.versions {
                match crd.version(&lifecycle.version) {
                    Some(api) => {
                        lifecycle.last_served = release.version.clone();
                        if api.deprecated || (!api.storage && compare_api_versions(&api.name, crd.storage()).is_lt()) {
                            lifecycle.deprecated.get_or_insert_with(|| release.version.clone());
                        }
                    }
                    None => _ = lifecycle.removed.get_or_insert_with(|| release.version.clone()),
                }
            }
        }
    }
    kinds
}
