//! `fluxaudit notes`.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use tracing::warn;

use super::inputs::{InputArgs, Inputs, Purpose};
use super::{Exit, plan, write_output};
use crate::inventory::{Inventory, Stated};
use crate::repo::Revision;
use crate::report::notes::{Migrated, Notes, migrations_between};
use crate::report::{html, printable};
use crate::rules::{Context, Target};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Markdown,
    Html,
}

#[derive(clap::Args, Debug)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// From the Flux that Git held at this revision to the one it holds now, with the APIs migrated in between
    #[arg(long, value_name = "GIT_REV", conflicts_with = "current")]
    since: Option<String>,
    #[arg(long, value_enum, default_value = "markdown")]
    format: Format,
    /// Write the notes to a file
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Exit 0 instead of 3 when something could not be checked
    #[arg(long)]
    allow_incomplete: bool,
}

pub fn run(args: &Args) -> Result<Exit> {
    let mut inputs =
        if args.since.is_some() { args.input.read(Purpose::Audit)? } else { plan::read_inputs(&args.input)? };
    let mut migrated = Migrated::new();
    if let Some(revision) = &args.since {
        let is_context = |path: &Path| inputs.repository.find(path).is_some_and(|file| !file.in_scope);
        let earlier =
            Revision::manifests(&inputs.repository, revision).and_then(|it| it.scan(&is_context)).context("--since")?;
        let now = inputs.inventory()?;
        let earlier = Inventory::new(&inputs.catalog, &earlier, &[], Stated::default());
        let then = earlier
            .oldest()
            .cloned()
            .with_context(|| format!("the repository does not say which Flux it installed at {revision}"))?;
        let target = inputs
            .target
            .clone()
            .or(now.oldest().cloned())
            .context("the repository does not say which Flux it installs now; name it with --target")?;
        migrated = migrations_between(&earlier, &now);
        (inputs.stated.flux, inputs.target) = (Some(then), Some(target));
    }
    write(args, &inputs, migrated)
}

fn write(args: &Args, inputs: &Inputs, migrated: Migrated) -> Result<Exit> {
    let inventory = inputs.inventory()?;
    let current = inventory.oldest().context("the installed Flux is unknown: name it with --current VERSION")?;
    let (from, to) = (inputs.catalog.at(current), inputs.target().release);
    ensure!(*current <= to.version, "Flux {current} is newer than the target {}", to.version);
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
        text += &format!("\n> {}\n", crate::report::markup::text(&line));
        warn!("{}", printable(&line));
    }
    let text: String = match args.format {
        Format::Markdown => text,
        Format::Html => html::from_markdown(&text),
    };
    write_output(args.output.as_deref(), &text)?;
    Ok(Exit::by_gaps(&output.gaps, args.allow_incomplete))
}
