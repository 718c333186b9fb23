//! Versions and ranges that pin an installation.

use semver::{Version, VersionReq};

use super::Install;
use crate::catalog::{Catalog, LooseVersion, Release, minor_of, parse_version};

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

impl Install {
    /// Takes a pin such as `v2.6.4`, `2.6.x` or `>=2.0.0`. A range within one minor means that minor's newest patch.
    pub(super) fn pin(&mut self, pin: &str, source: String, catalog: &Catalog) {
        // `v2.6.4@sha256:…` says in words what the digest pins.
        let pin: &str = pin.split('@').next().unwrap_or(pin);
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
