//! `fluxaudit catalog`, and loading the catalog for the other commands.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Subcommand;
use serde::de::DeserializeOwned;

use super::{Exit, catalog_update, print};
use crate::catalog::{Catalog, import};

#[derive(Subcommand, Debug)]
pub enum Command {
    /// Print a release's CRDs, rebuilt from the catalog's schemas, for a test cluster
    Crds {
        /// A Flux release
        version: String,
    },
    /// Learn new Flux releases without a new binary
    Update(catalog_update::Args),
    /// Derive the files of rules/catalog from upstream CRDs (for maintainers)
    Import(ImportArgs),
}

#[derive(clap::Args, Debug)]
pub struct ImportArgs {
    /// A directory with releases.json, crds/ and optionally later-releases.json; or, with --release, an install.yaml
    source: PathBuf,
    /// Add this one release to the built-in catalog
    #[arg(long, value_name = "VERSION", requires = "date")]
    release: Option<String>,
    /// The day of that release, as YYYY-MM-DD
    #[arg(long, requires = "release")]
    date: Option<String>,
    /// Its Kubernetes floor, such as 1.35.0 [default: that of the release before]
    #[arg(long, value_name = "VERSION", requires = "release")]
    kubernetes_min: Option<String>,
    /// Where to write
    #[arg(long, value_name = "DIR", default_value = "rules/catalog")]
    output: PathBuf,
}

/// The built-in catalog with the user's stored update, if there is one.
pub fn load() -> Result<Catalog> {
    let mut catalog = Catalog::built_in()?;
    catalog_update::apply_stored(&mut catalog)?;
    Ok(catalog)
}

pub fn run(command: &Command) -> Result<Exit> {
    match command {
        Command::Crds { version } => {
            let catalog = load()?;
            print(&format!("{:#}\n", catalog.crd_manifests(catalog.resolve(version)?)))?;
        }
        Command::Update(args) => return catalog_update::run(args),
        Command::Import(args) => import(args)?,
    }
    Ok(Exit::Passed)
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read(path)?).with_context(|| path.display().to_string())
}

fn import(args: &ImportArgs) -> Result<()> {
    let catalog = if let (Some(release), Some(date)) = (&args.release, &args.date) {
        let mut catalog = Catalog::built_in()?;
        let version = catalog.normalise(release)?;
        catalog
            .learn(version.clone(), date, &read(&args.source)?)
            .with_context(|| args.source.display().to_string())?;
        catalog.vouch_for(&version, args.kubernetes_min.as_deref());
        catalog
    } else {
        let later = args.source.join("later-releases.json");
        let later = if later.exists() { read_json(&later)? } else { import::LaterReleases::default() };
        let index = read_json(&args.source.join("releases.json"))?;
        import::from_index(index, later, |file| read(&args.source.join("crds").join(file)))?
    };
    fs::create_dir_all(&args.output).with_context(|| format!("cannot create {}", args.output.display()))?;
    for (name, text) in catalog.to_files()? {
        let path = args.output.join(name);
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
    }
    print(&format!("Wrote {} releases to {}\n", catalog.releases().len(), args.output.display()))
}
