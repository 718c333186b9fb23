//! One file for each format.

mod json;
mod overview;
mod table;
mod text;

use semver::Version;

use crate::catalog::Catalog;
use crate::finding::{Finding, Severity};
use crate::inventory::{FileKind, Gap, Inventory};
use crate::rules::{Context, Output, Target};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Table,
    Json,
}

/// How a report is shown, whatever it holds.
#[derive(Clone, Debug, Default)]
pub struct Presentation {
    pub colour: bool,
    /// Every finding in full, instead of one for each group.
    pub verbose: bool,
    /// The paths and version flags of this run, quoted, to repeat in the commands that a report suggests.
    pub arguments: String,
    /// The same for the flags that name clusters.
    pub cluster_arguments: String,
}

/// The result of an audit.
pub struct Report<'a> {
    pub catalog: &'a Catalog,
    pub inventory: &'a Inventory<'a>,
    pub target: Target<'a>,
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
    pub notes: Vec<String>,
}

impl<'a> Report<'a> {
    pub fn new(context: &Context<'a>, output: Output) -> Self {
        let Output { findings, gaps, notes, .. } = output;
        Self { catalog: context.catalog, inventory: context.inventory, target: context.target, findings, gaps, notes }
    }

    /// The oldest installed release that is known.
    pub fn current(&self) -> Option<&'a Version> {
        self.inventory.installs.iter().filter_map(|install| install.version.as_ref()).min()
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    /// YAML and JSON files.
    pub fn files(&self) -> usize {
        self.inventory.repository.in_scope().filter(|file| file.kind == FileKind::Manifest).count()
    }

    /// Flux objects, in files and in clusters.
    pub fn objects(&self) -> usize {
        let in_files = self.inventory.usage.manifests.iter().filter(|manifest| manifest.place.file.in_scope).count();
        in_files + self.inventory.clusters.iter().map(|cluster| cluster.flux_objects.len()).sum::<usize>()
    }

    pub fn render(&self, format: Format, presentation: &Presentation) -> String {
        match format {
            Format::Text => text::render(self, presentation),
            Format::Table => table::render(self, presentation),
            Format::Json => json::render(self),
        }
    }
}

/// Users' text with its control and direction characters spelt out, so that it stays text on a terminal.
pub fn printable(text: &str) -> String {
    let is_hostile = |letter: char| {
        letter.is_control()
            || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
    };
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        if is_hostile(letter) { shown.extend(letter.escape_default()) } else { shown.push(letter) }
    }
    shown
}

/// The file and line of a finding, or else its cluster.
fn whereabouts(finding: &Finding) -> String {
    match &finding.location {
        Some(location) => format!("{location}:{}", location.column),
        None => finding.cluster.as_ref().map(|name| format!("cluster {name}")).unwrap_or_default(),
    }
}
