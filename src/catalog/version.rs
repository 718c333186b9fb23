//! Version numbers as people and programs write them.

use std::cmp::Ordering;
use std::fmt;

use semver::{Prerelease, Version};

/// `2.6`, `v2.6.4`, `2.0.0-rc.5` or `v1.33.1-eks-abc`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LooseVersion {
    /// A bare minor has patch 0. A vendor's suffix is dropped; only a release candidate is kept.
    pub version: Version,
    pub has_patch: bool,
}

impl LooseVersion {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let text = text.strip_prefix(['v', 'V']).unwrap_or(text);
        let (numbers, suffix) = text.split_once(['-', '+', '_']).unwrap_or((text, ""));
        let parts: Vec<u64> = numbers.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
        let mut version = match parts[..] {
            [major, minor] => Version::new(major, minor, 0),
            [major, minor, patch] => Version::new(major, minor, patch),
            _ => return None,
        };
        if suffix.starts_with("rc.") {
            version.pre = Prerelease::new(suffix).ok()?;
        }
        Some(Self { version, has_patch: parts.len() == 3 })
    }
}

impl fmt::Display for LooseVersion {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.has_patch { write!(out, "{}", self.version) } else { write!(out, "{}", short(&self.version)) }
    }
}

pub fn parse_version(text: &str) -> Option<Version> {
    LooseVersion::parse(text).map(|loose| loose.version)
}

pub fn minor_of(version: &Version) -> (u64, u64) {
    (version.major, version.minor)
}

/// `2.7` for the first release of a minor, else the whole number: how prose names the release that made a change.
pub fn short(version: &Version) -> String {
    if version.patch == 0 && version.pre.is_empty() {
        format!("{}.{}", version.major, version.minor)
    } else {
        version.to_string()
    }
}

/// Orders API versions by age: `v1alpha1`, `v1beta1`, `v1beta2`, `v1`, `v2beta1`.
pub fn compare_api_versions(left: &str, right: &str) -> Ordering {
    let rank = |name: &str| -> (u32, u8, u32) {
        let name = name.strip_prefix('v').unwrap_or(name);
        let (major, rest) = name.split_at(name.bytes().take_while(u8::is_ascii_digit).count());
        let staged =
            [("alpha", 0), ("beta", 1)].into_iter().find_map(|(word, stage)| Some((rest.strip_prefix(word)?, stage)));
        let (number, stage) = staged.unwrap_or(("0", 2));
        (major.parse().unwrap_or(0), stage, number.parse().unwrap_or(0))
    };
    rank(left).cmp(&rank(right))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loose_forms_parse() {
        let cases =
            [("v2.6", "2.6.0"), ("2.0.0-rc.5", "2.0.0-rc.5"), ("v1.33.1-eks-abc", "1.33.1"), ("v1.2.5-3", "1.2.5")];
        for (text, expected) in cases {
            assert_eq!(parse_version(text).unwrap().to_string(), expected);
        }
        for text in ["", "2", "latest", "2.x", "1.2.3.4"] {
            assert_eq!(parse_version(text), None, "{text}");
        }
    }

    #[test]
    fn api_versions_order_by_age() {
        let mut names = ["v2", "v1", "v2beta1", "v1beta2", "v1alpha2", "v1beta1"];
        names.sort_by(|a, b| compare_api_versions(a, b));
        assert_eq!(names, ["v1alpha2", "v1beta1", "v1beta2", "v1", "v2beta1", "v2"]);
    }
}
