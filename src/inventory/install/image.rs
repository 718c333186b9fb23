//! Container image references.

use std::fmt;

use semver::Version;

use crate::catalog::{CONTROLLERS, parse_version};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Image {
    pub repository: String,
    pub tag: Option<String>,
    pub digest: Option<String>,
}

impl Image {
    pub fn parse(reference: &str) -> Self {
        let (name, digest) = reference.split_once('@').map_or((reference, None), |(name, digest)| (name, Some(digest)));
        // A colon before the last slash belongs to the registry's port.
        let tagged = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (repository, tag) = tagged.map_or((name, None), |(repository, tag)| (repository, Some(tag)));
        Self { repository: repository.to_owned(), tag: tag.map(str::to_owned), digest: digest.map(str::to_owned) }
    }

    pub fn registry(&self) -> &str {
        self.repository.rsplit_once('/').map_or("", |(registry, _)| registry)
    }

    /// Mirrors keep only the last part of the name, and some vendors put `flux-` before it.
    pub fn controller(&self) -> Option<&'static str> {
        let name = self.repository.rsplit('/').next()?;
        let name = name.strip_prefix("fluxcd-").or(name.strip_prefix("flux-")).unwrap_or(name);
        let name = name.strip_suffix("-fips").unwrap_or(name);
        // Rancher has a helm-controller of its own.
        CONTROLLERS
            .into_iter()
            .find(|controller| *controller == name && !self.repository.contains("rancher/helm-controller"))
    }

    /// The daemon or the Helm Operator.
    pub fn is_flux_v1(&self) -> bool {
        ["fluxcd/flux", "fluxcd/helm-operator", "weaveworks/flux"].iter().any(|name| self.repository.ends_with(name))
    }

    pub fn version(&self) -> Option<Version> {
        parse_version(self.tag.as_deref()?)
    }
}

impl fmt::Display for Image {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(out, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(out, "@{digest}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mirrors_ports_and_digests_do_not_hide_a_controller() {
        let image = Image::parse("registry.example.com:5000/vendor/flux-source-controller:1.2.5-3@sha256:abc");
        assert_eq!((image.controller(), image.version()), (Some("source-controller"), Some(Version::new(1, 2, 5))));
        assert_eq!(Image::parse("registry.example.com:5000/helm-controller@sha256:abc").version(), None);
    }
}
