//! `fluxaudit notes`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use semver::Version;

use super::inputs::{InputArgs, Inputs, Purpose};
use super::{Exit, plan, print, warn, write_output};
use crate::inventory::{Inventory, Repository, Stated, split_api_version};
use crate::repo::render::{files_of_commit, has_commit};
use crate::repo::{self, ScanOptions};
use crate::report::printable;
use crate::rules::{Context, Target};
use crate::writeup::notes::Notes;

#[derive(clap::Args, Debug)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// From the Flux that Git held at this revision to the one it holds now, with the APIs migrated in between
    #[arg(long, value_name = "GIT_REV", conflicts_with = "current")]
    since: Option<String>,
    /// Write the notes to a file
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Exit 0 instead of 3 when something could not be checked
    #[arg(long)]
    allow_incomplete: bool,
}

fn oldest(inventory: &Inventory<'_>) -> Option<Version> {
    inventory.installs.iter().filter_map(|install| install.version.clone()).min()
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut inputs =
        if args.since.is_some() { args.input.read(Purpose::Audit)? } else { plan::read_inputs(&args.input)? };
    let mut migrated = BTreeMap::new();
    if let Some(revision) = &args.since {
        let (earlier, now) = (scan_revision(&inputs.repository, revision)?, inputs.inventory());
        let earlier = Inventory::new(&inputs.catalog, &earlier, &[], Stated::default());
        let then = oldest(&earlier)
            .with_context(|| format!("the repository does not say which Flux it installed at {revision}"))?;
        let target = inputs
            .target
            .clone()
            .or(oldest(&now))
            .context("the repository does not say which Flux it installs now; name it with --target")?;
        migrated = migrations_between(&earlier, &now);
        (inputs.stated.flux, inputs.target) = (Some(then), Some(target));
    }
    write(args, &inputs, migrated)
}

fn write(args: &Args, inputs: &Inputs, migrated: BTreeMap<(String, String, String), Vec<String>>) -> Result<Exit> {
    let inventory = inputs.inventory();
    let current = oldest(&inventory).context("the installed Flux is unknown: name it with --current VERSION")?;
    let (from, to) = (inputs.catalog.at(&current), inputs.target().release);
    ensure!(current <= to.version, "Flux {current} is newer than the target {}", to.version);
    let output = inputs.check(&Context::new(&inputs.catalog, &inventory, Target { release: to, named: true }));
    let has_input = !inputs.repository.files().is_empty() || !inputs.clusters.is_empty();
    let mut text = Notes {
        catalog: &inputs.catalog,
        from,
        to,
        own: has_input.then_some((&inventory, &output.findings)),
        migrated,
    }
    .render();
    for gap in &output.gaps {
        let line = format!("Not checked, so these notes may lack something: {}: {}", gap.what, gap.why);
        text += &format!("\n> {}\n", crate::report::markdown::text(&line));
        warn(&printable(&line));
    }
    args.output.as_ref().map_or_else(|| print(&text), |path| write_output(path, &text))?;
    Ok(if output.gaps.is_empty() || args.allow_incomplete { Exit::Passed } else { Exit::Incomplete })
}

/// The same paths as they were at `revision`.
fn scan_revision(now: &Repository, revision: &str) -> Result<Repository> {
    let root = &now.checkouts.iter().find(|checkout| checkout.is_git).context("--since needs a Git repository")?.root;
    ensure!(!revision.starts_with('-') && has_commit(root, revision), "Git has no revision `{revision}`");
    let scratch = tempfile::tempdir().context("cannot create a temporary directory")?;
    let is_manifest =
        |name: &str| [".yaml", ".yml", ".json", ".tf", ".sh", "Kustomization"].iter().any(|end| name.ends_with(end));
    for (name, content) in files_of_commit(root, revision, false)?.iter().filter(|(name, _)| is_manifest(name)) {
        let path = scratch.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(scratch.path()))?;
        fs::write(path, content.read()?)?;
    }
    let scratch_root = fs::canonicalize(scratch.path())?;
    let is_excluded = |path: &Path| {
        path.strip_prefix(&scratch_root)
            .ok()
            .and_then(|name| now.find(&root.join(name)))
            .is_some_and(|file| !file.in_scope)
    };
    let options = ScanOptions {
        working_directory: Some(&scratch_root),
        is_excluded: &is_excluded,
        widen: false,
        parse_all: false,
    };
    repo::scan(std::slice::from_ref(&scratch_root), &options)
}

/// Objects are matched by kind, namespace and name, so a file that moved still counts.
fn migrations_between(earlier: &Inventory<'_>, now: &Inventory<'_>) -> BTreeMap<(String, String, String), Vec<String>> {
    let versions = |inventory: &Inventory<'_>| -> BTreeMap<(String, String), String> {
        let objects = inventory
            .usage
            .manifests
            .iter()
            .filter(|manifest| manifest.place.file.in_scope && manifest.body_of.is_empty())
            .map(|manifest| manifest.object());
        objects
            .map(|object| {
                ((object.kind.to_string(), object.to_string()), split_api_version(&object.api_version).1.to_owned())
            })
            .collect()
    };
    let (earlier, mut migrated) = (versions(earlier), BTreeMap::<_, Vec<String>>::new());
    for (identity, new) in versions(now) {
        if let Some(old) = earlier.get(&identity).filter(|old| **old != new) {
            migrated.entry((identity.0, old.clone(), new)).or_default().push(identity.1);
        }
    }
    migrated
}
