//! `fluxaudit demo`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use include_dir::{Dir, include_dir};
use semver::Version;
use tracing::warn;

use super::inputs::Inputs;
use super::{Exit, stdout_takes_colour, stream_output};
use crate::catalog::Catalog;
use crate::finding::Severity;
use crate::inventory::Stated;
use crate::repo::{self, ScanOptions};
use crate::report::{Format, Presentation};
use crate::rules::Context;

static DEMO: Dir<'static> = include_dir!("$CARGO_MANIFEST_DIR/fixtures/demo");
const SNAPSHOT: &str = "cluster.json";
/// The team in the demo has installed the next CLI before upgrading its cluster.
const TARGET: Version = Version::new(2, 7, 5);

#[derive(clap::Args, Debug)]
pub struct Args {
    /// Keep the repository and the snapshot in this new directory, to try the other commands on
    #[arg(long, value_name = "DIR")]
    write: Option<PathBuf>,
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

pub fn run(args: &Args) -> Result<Exit> {
    let scratch = tempfile::tempdir().context("cannot create a temporary directory")?;
    if let Some(directory) = &args.write {
        ensure!(
            fs::read_dir(directory).map_or(true, |mut entries| entries.next().is_none()),
            "{} is not empty",
            directory.display()
        );
        extract(directory)?;
    }
    extract(scratch.path())?;
    let options = ScanOptions {
        working_directory: Some(scratch.path()),
        is_excluded: &|_| false,
        widen: false,
        parse_all: false,
    };
    let snapshot = DEMO.get_file(SNAPSHOT).context("the demo has no snapshot")?;
    let inputs = Inputs::for_demo(
        Catalog::built_in()?,
        repo::scan(&[scratch.path().join("repo")], &options)?,
        vec![crate::cluster::snapshot::load(SNAPSHOT, snapshot.contents())?],
        Stated { cli: Some((TARGET, "given")), ..Stated::default() },
        Some(TARGET),
    );
    let inventory = inputs.inventory()?;
    let context = Context::new(&inputs.catalog, &inventory, inputs.target());
    let presentation = Presentation {
        colour: stdout_takes_colour(),
        verbose: false,
        arguments: format!(" repo --target {TARGET}"),
        cluster_arguments: format!(" --snapshot {SNAPSHOT}"),
        fail_on: Some(Severity::Error),
    };
    stream_output(None, |out| inputs.report(&context).write(out, args.format, &presentation))?;
    warn!(
        "{}",
        match &args.write {
            Some(directory) => format!("The demo's files are in {}; run the next command there.", directory.display()),
            None =>
                "That was a built-in example. `fluxaudit demo --write DIR` keeps its files, to try that command on."
                    .to_owned(),
        }
    );
    Ok(Exit::Passed)
}

fn extract(directory: &Path) -> Result<()> {
    fs::create_dir_all(directory)
        .and_then(|()| DEMO.extract(directory))
        .with_context(|| format!("cannot write to {}", directory.display()))
}
