//! Programs that are known to write to Flux's objects: `rules/managers.yaml`, which a user's config extends.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// A tool with which a person edits.
    Person,
    /// A name that people choose for edits that are meant to stay.
    Deliberate,
    /// It writes again when Flux reverts it.
    Controller,
    /// It applies whole manifests when someone runs it.
    Deployer,
    /// It applies whole manifests again and again.
    ContinuousDeployer,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownManager {
    /// As in `managedFields`. `*` stands for any text.
    pub name: String,
    pub role: Role,
    /// What a report calls it.
    pub title: Option<String>,
    /// Fields, with `*` for any text, that are no drift when it adds them and Git does not set them.
    #[serde(default)]
    pub benign: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct Managers {
    /// The first whose name matches holds.
    pub managers: Vec<KnownManager>,
    /// Fields that are no drift when a program that is not listed adds them.
    benign: Vec<String>,
}

impl Managers {
    /// `extra` comes from the user's config, and goes first.
    pub fn find<'m>(&'m self, extra: &'m [KnownManager], manager: &str) -> Option<&'m KnownManager> {
        extra.iter().chain(&self.managers).find(|known| matches(&known.name, manager))
    }

    pub fn is_benign(&self, known: Option<&KnownManager>, field: &str) -> bool {
        let own: &[String] = known.map_or(&[], |known| &known.benign);
        let common = self.benign.iter().filter(|_| known.is_none_or(|known| known.role == Role::Controller));
        own.iter().chain(common).any(|pattern| matches(pattern, field))
    }
}

pub fn matches(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between: Option<&str> = text.strip_prefix(first).and_then(|text| text.strip_suffix(last));
    between.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn a_star_stands_for_any_text() {
        assert!(matches("*", "") && matches("a*", "ab") && matches("*.env[*_X\"]*", ".c.env[name=\"A_X\"].value"));
        assert!(!matches("a", "ab") && !matches("a*a", "a") && !matches("*b*a*", "ab"));
    }
}
