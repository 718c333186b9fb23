//! `fluxaudit catalog update`.

mod download;
mod github;

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};
use reqwest::Url;
use semver::Version;
use tracing::warn;

use super::{Exit, print};
use crate::catalog::{Catalog, Coverage, minor_of};
use crate::cli::private_file::{user_directory, write_private};
use download::Downloader;

const GITHUB_API: &str = "https://api.github.com";
/// Upstream patches its newest three minors, and the catalog's newest may be ahead of the user's.
const MINORS_STILL_PATCHED: usize = 4;

#[derive(clap::Args, Debug)]
pub struct Args {
    /// The GitHub API to ask, and the only host that is sent GITHUB_TOKEN
    #[arg(long, value_name = "URL", default_value = GITHUB_API)]
    api_url: Url,
    /// A server that answers for both api.github.com and github.com; it is sent no token
    #[arg(long, value_name = "URL", conflicts_with = "api_url")]
    mirror: Option<Url>,
    /// Learn one release from its install.yaml, contacting no host
    #[arg(long, value_name = "FILE", requires = "release", conflicts_with_all = ["api_url", "mirror"])]
    file: Option<PathBuf>,
    /// The release that --file belongs to, such as 2.11.0
    #[arg(long, value_name = "VERSION", requires = "file")]
    release: Option<String>,
}

fn stored_path() -> Result<PathBuf> {
    Ok(user_directory("XDG_CACHE_HOME", ".cache")?.join("catalog.json"))
}

/// A damaged cache must not stop an audit, which then says that it used the built-in catalog.
pub fn apply_stored(catalog: &mut Catalog) -> Result<()> {
    let Ok(path) = stored_path() else { return Ok(()) };
    let applied = match fs::read_to_string(&path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(()),
        text => text.map_err(anyhow::Error::from).and_then(|text| catalog.apply_update(&text)),
    };
    if let Err(error) = applied {
        warn!("warning: ignoring {}: {error:#}; `fluxaudit catalog update` replaces it", path.display());
        *catalog = Catalog::built_in()?;
    }
    Ok(())
}

pub fn run(args: &Args) -> Result<Exit> {
    let path = stored_path()?;
    let mut catalog = super::catalog::load()?;
    let learnt: Vec<Version> = match (&args.file, &args.release) {
        (Some(file), Some(release)) => {
            let version = catalog.normalise(release)?;
            let text = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
            let known = catalog.releases().iter().find(|known| known.version == version);
            let date = known.map(|known| known.date.clone()).unwrap_or_default();
            catalog
                .learn(version.clone(), &date, &text)
                .with_context(|| format!("{} is no whole install.yaml", file.display()))?;
            vec![version]
        }
        _ => {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(learn_from_github(args, &mut catalog)).context("the catalog is unchanged")?
        }
    };
    if learnt.is_empty() && !path.exists() {
        return print(&up_to_date(&catalog)).map(|()| Exit::Passed);
    }
    let saved = fs::create_dir_all(path.parent().unwrap_or(&path)).map_err(anyhow::Error::from);
    saved
        .and_then(|()| write_private(&path, catalog.to_update()?.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))?;
    let lines = learnt.iter().map(|version| match catalog.at(version).coverage {
        Coverage::Learnt => format!("Learnt Flux {version}: its APIs and schemas, but no behaviour notes\n"),
        _ => format!("Learnt Flux {version}\n"),
    });
    let summary = if learnt.is_empty() { up_to_date(&catalog) } else { format!("Saved to {}\n", path.display()) };
    print(&lines.chain([summary]).collect::<String>()).map(|()| Exit::Passed)
}

fn up_to_date(catalog: &Catalog) -> String {
    format!("The catalog is up to date, at Flux {}\n", catalog.newest().version)
}

async fn learn_from_github(args: &Args, catalog: &mut Catalog) -> Result<Vec<Version>> {
    let token = std::env::var("GITHUB_TOKEN").ok().filter(|token| !token.is_empty() && args.mirror.is_none());
    let downloader = Downloader::new(token.map(|token| (args.api_url.clone(), token)))?;
    let oldest_minor = catalog.last_patches().rev().take(MINORS_STILL_PATCHED).last().map(|it| minor_of(&it.version));
    let is_new = |version: &Version| {
        let known = catalog.at(version);
        Some(minor_of(version)) >= oldest_minor && (known.version != *version || known.coverage.is_entered())
    };
    let mut releases = github::releases(&downloader, args.mirror.as_ref().unwrap_or(&args.api_url)).await?;
    releases.retain(|version, _| is_new(version));

    let mut learnt: Vec<Version> = Vec::new();
    for (version, release) in releases {
        let Some(asset) = release.install_yaml() else {
            warn!("warning: Flux {version} has no install.yaml yet");
            continue;
        };
        let text = asset.download(&downloader, args.mirror.as_ref()).await;
        text.and_then(|text| catalog.learn(version.clone(), release.date(), &text))
            .with_context(|| format!("the install.yaml of Flux {version}"))?;
        learnt.push(version);
    }
    Ok(learnt)
}
