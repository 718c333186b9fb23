//! How to leave a removed field or version: `rules/migrations.yaml`, and a team's own files in its format.

use anyhow::{Result, ensure};
use semver::Version;
use serde::Deserialize;

use super::condition::Condition;
use crate::yaml::{self, Node};

const FORMAT: u32 = 1;

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Migrations {
    version: u32,
    #[serde(default)]
    pub fields: Vec<FieldMigration>,
    #[serde(default)]
    pub repairs: Vec<Repair>,
    #[serde(default)]
    pub hints: Vec<Hint>,
    #[serde(default)]
    pub constraints: Vec<Constraint>,
    #[serde(default)]
    pub status_fields: Vec<StatusField>,
    #[serde(default)]
    pub deprecations: Vec<Deprecation>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct FieldMigration {
    pub id: String,
    /// Only for a kind that is not Flux's.
    pub group: Option<String>,
    pub kind: String,
    /// A pattern such as `spec.postRenderers[].kustomize.patchesJson6902`.
    pub field: String,
    /// What is done before the field is deleted.
    #[serde(default)]
    pub rewrite: Vec<RewriteStep>,
    /// The YAML to write instead, when only a person can.
    pub manual: Option<String>,
    /// The first release that has what the rewrite writes.
    pub possible_from: Option<Version>,
    /// From this release the value is lost on write, though the old API version still accepts it.
    pub cut_off: Option<Version>,
    /// From this release the field means nothing, and deleting it changes nothing.
    pub ignored_since: Option<Version>,
    /// The value that is the same as leaving the field out.
    pub default_value: Option<Node>,
    pub advice: String,
    /// The field in use, for release notes.
    pub example: Option<String>,
}

impl FieldMigration {
    /// Whether nothing has to be carried over.
    pub fn is_plain_delete(&self) -> bool {
        self.rewrite.is_empty() && self.manual.is_none()
    }

    pub fn name(&self) -> &str {
        self.field.rsplit('.').next().unwrap_or_default()
    }

    /// The patterns of the fields that the rewrite writes.
    pub fn destinations(&self) -> impl Iterator<Item = String> {
        let parent = self.field.strip_suffix(self.name()).unwrap_or_default();
        self.rewrite.iter().map(move |step| format!("{parent}{}", step.destination()))
    }
}

/// The closed set of operations. `to` is relative to the field's parent, `from` to the field.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, tag = "op", rename_all = "kebab-case")]
pub enum RewriteStep {
    /// Moves the field, or a part of it, replacing what is there.
    Move { from: Option<String>, to: String },
    /// Makes the field the first item of a list.
    Prepend { to: String },
    /// Sets a field that is not set yet, optionally only `when` the old field has this value.
    Set { to: String, value: Node, when: Option<Node> },
    /// Turns an old patch list into items of a `patches` list.
    Patches { to: String, place: ListEnd },
}

impl RewriteStep {
    pub fn destination(&self) -> &str {
        match self {
            Self::Move { to, .. } | Self::Prepend { to } | Self::Set { to, .. } | Self::Patches { to, .. } => to,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ListEnd {
    First,
    Last,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Repair {
    pub kind: String,
    pub field: String,
    pub op: RepairOperation,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RepairOperation {
    DeleteIfEmpty,
    /// Joins the regular expressions that exceed a list's limit into one.
    JoinPatterns,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hint {
    pub kind: String,
    pub field: String,
    pub r#use: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Constraint {
    pub kinds: Vec<String>,
    pub since: Version,
    /// Every version when empty.
    #[serde(default)]
    pub versions: Vec<String>,
    pub when: Vec<Condition>,
    pub message: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StatusField {
    pub kind: String,
    /// Below `status`.
    pub field: String,
    pub removed: Version,
    pub r#use: String,
}

/// An API version that a team has retired, whatever the Flux release.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Deprecation {
    pub group: String,
    pub kind: String,
    pub version: String,
    /// The version to move to.
    pub replacement: String,
    /// No longer served, rather than only deprecated.
    #[serde(default)]
    pub removed: bool,
    pub message: Option<String>,
}

impl Migrations {
    /// Adds the rules of one file.
    pub fn load(&mut self, name: &str, text: &str) -> Result<()> {
        let file: Migrations = yaml::from_data_file(name, text)?;
        ensure!(file.version == FORMAT, "{name}: its version is {}, and this fluxaudit reads {FORMAT}", file.version);
        self.fields.extend(file.fields);
        self.repairs.extend(file.repairs);
        self.hints.extend(file.hints);
        self.constraints.extend(file.constraints);
        self.status_fields.extend(file.status_fields);
        self.deprecations.extend(file.deprecations);
        Ok(())
    }

    pub fn fields_of(&self, group: &str, kind: &str) -> impl Iterator<Item = &FieldMigration> {
        let is_flux = super::is_flux_group(group);
        self.fields.iter().filter(move |row| row.kind == kind && row.group.as_ref().map_or(is_flux, |own| own == group))
    }

    pub fn deprecation(&self, group: &str, kind: &str, version: &str) -> Option<&Deprecation> {
        self.deprecations.iter().find(|row| row.group == group && row.kind == kind && row.version == version)
    }

    /// The API groups of a team's own rules.
    pub fn own_groups(&self) -> Vec<&str> {
        let groups = self.deprecations.iter().map(|row| row.group.as_str());
        let mut groups: Vec<&str> = groups.chain(self.fields.iter().filter_map(|row| row.group.as_deref())).collect();
        groups.sort_unstable();
        groups.dedup();
        groups
    }
}
