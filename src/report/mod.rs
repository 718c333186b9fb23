//! Everything that is printed: a file for each format of `audit`, and a module for each other command.

pub mod diff;
pub mod escape;
mod example;
mod finding_text;
pub mod fix;
mod github;
mod gitlab;
pub mod html;
mod json;
mod junit;
pub mod markdown;
mod markdown_table;
pub mod markup;
pub mod notes;
mod overview;
pub mod plan;
mod sarif;
mod table;
mod text;
mod verdict;

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use semver::Version;

pub use escape::printable;
pub use overview::columns;

use crate::baseline::repository_path;
use crate::catalog::{Catalog, Coverage};
use crate::finding::{EditGroup, Finding, Severity, listed};
use crate::inventory::{FileKind, Gap, Inventory};
use crate::rules::{Context, Output, Target};
use finding_text::{details, headline, whereabouts};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Table,
    Json,
    Markdown,
    Sarif,
    Junit,
    Github,
    Gitlab,
    Html,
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
    /// The least severity that fails the run.
    pub fail_on: Option<Severity>,
}

/// The result of an audit.
pub struct Report<'a> {
    pub context: &'a Context<'a>,
    pub catalog: &'a Catalog,
    pub inventory: &'a Inventory<'a>,
    pub target: Target<'a>,
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
    pub notes: Vec<String>,
    /// The first edit group may be fixed only together with the second.
    pub needs: Vec<(EditGroup, EditGroup)>,
    /// Left out of `findings` by an ignore.
    pub ignored: Vec<Finding>,
    /// Left out of `findings` by a baseline.
    pub baselined: Vec<Finding>,
}

impl<'a> Report<'a> {
    pub fn new(context: &'a Context<'a>, output: Output) -> Self {
        let Output { findings, gaps, notes, needs, .. } = output;
        let (catalog, inventory, target) = (context.catalog, context.inventory, context.target);
        let mut report = Self {
            context,
            catalog,
            inventory,
            target,
            findings,
            gaps,
            notes,
            needs,
            ignored: Vec::new(),
            baselined: Vec::new(),
        };
        report.notes.extend(report.catalog_note());
        report
    }

    pub fn catalog_name(&self) -> String {
        let source = if self.catalog.updated { "updated" } else { "built-in" };
        format!("{source}, up to Flux {}", self.catalog.newest().version)
    }

    /// The releases up to the target, or up to an installed one, that `catalog update` has added.
    fn learnt_releases(&self) -> Vec<&'a Version> {
        let installed = self.inventory.installs.iter().filter_map(|install| install.version.as_ref());
        let newest: &Version = installed.fold(&self.target.release.version, Ord::max);
        let learnt = self.catalog.releases().iter().filter(|release| release.coverage == Coverage::Learnt);
        learnt.map(|release| &release.version).filter(|version| *version <= newest).collect()
    }

    fn catalog_note(&self) -> Option<String> {
        let learnt: Vec<String> = self.learnt_releases().iter().map(ToString::to_string).collect();
        let caveat = (!learnt.is_empty())
            .then(|| format!("; for Flux {} it has schemas but no behaviour notes", listed(&learnt, 5)));
        self.catalog.updated.then(|| format!("the catalog is {}{}", self.catalog_name(), caveat.unwrap_or_default()))
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    /// For each installation, the errors that hold for it.
    fn blockers(&self) -> Vec<usize> {
        let mut by_cluster: HashMap<&str, usize> = HashMap::new();
        let mut for_all: usize = 0;
        for finding in self.findings.iter().filter(|finding| finding.severity == Severity::Error) {
            for_all += usize::from(finding.cluster_names().next().is_none());
            finding.cluster_names().for_each(|name| *by_cluster.entry(name).or_default() += 1);
        }
        let installs = self.inventory.installs.iter();
        installs.map(|install| for_all + by_cluster.get(install.name.as_str()).unwrap_or(&0)).collect()
    }

    /// For each installation, the next release on its way to the target.
    fn next_hops(&self) -> Vec<Option<Version>> {
        let in_use = crate::plan::controllers_in_use(self.context);
        // Clusters that share their installation in Git share the answer.
        let mut known: BTreeMap<_, Option<Version>> = BTreeMap::new();
        let hops = self.inventory.installs.iter().map(|install| {
            let controllers: Vec<&str> = install.controllers.iter().map(|controller| controller.name).collect();
            let installation = (install.live, &install.version, &install.served, controllers);
            known.entry(installation).or_insert_with(|| crate::plan::next_hop(self.context, install, &in_use)).clone()
        });
        hops.collect()
    }

    /// YAML and JSON files.
    pub fn files(&self) -> usize {
        self.inventory.repository.in_scope().filter(|file| file.kind == FileKind::Manifest).count()
    }

    /// Flux objects, in files and in clusters.
    pub fn objects(&self) -> usize {
        let in_files =
            self.inventory.usage.manifests.iter().filter(|manifest| manifest.file_node.file.in_scope).count();
        in_files + self.inventory.clusters.iter().map(|cluster| cluster.flux_objects.len()).sum::<usize>()
    }

    pub fn write(&self, out: &mut dyn Write, format: Format, presentation: &Presentation) -> io::Result<()> {
        let text: String = match format {
            Format::Text => escape::without_log_commands(&text::render(self, presentation)),
            Format::Table => escape::without_log_commands(&table::render(self, presentation)),
            Format::Json => return json::write(out, self),
            Format::Markdown => markdown::render(self, presentation),
            Format::Sarif => return sarif::write(out, self),
            Format::Junit => junit::render(self, presentation),
            Format::Github => github::render(self),
            Format::Gitlab => gitlab::render(self),
            Format::Html => html::audit::render(self, presentation),
        };
        out.write_all(text.as_bytes())
    }

    /// The findings with their indexes, for formats whose readers keep only the first.
    fn gravest_first(&self) -> Vec<(usize, &Finding)> {
        let mut findings: Vec<(usize, &Finding)> = self.findings.iter().enumerate().collect();
        findings.sort_by_key(|(_, finding)| std::cmp::Reverse(finding.severity));
        findings
    }

    /// A path and a line, for formats that demand both of every finding.
    fn anchor(&self, finding: &Finding) -> (String, u32) {
        match &finding.location {
            Some(location) => (repository_path(location, self.inventory.repository), location.line),
            None => stand_in(finding.cluster.as_deref()),
        }
    }
}

/// The path and line that stand for a cluster, or for the whole run.
fn stand_in(cluster: Option<&str>) -> (String, u32) {
    (cluster.map_or_else(|| "fluxaudit".to_owned(), |name| format!("cluster/{name}")), 1)
}
