//! Flux's releases, as GitHub's REST API lists them.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;
use semver::Version;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::download::Downloader;
use crate::catalog::parse_version;

const GITHUB: &str = "https://github.com/";
const MOST_PAGES: usize = 50;

#[derive(Deserialize)]
pub struct Release {
    tag_name: String,
    #[serde(default)]
    draft: bool,
    #[serde(default)]
    prerelease: bool,
    published_at: Option<String>,
    #[serde(default)]
    assets: Vec<Asset>,
}

#[derive(Deserialize)]
pub struct Asset {
    name: String,
    browser_download_url: String,
    size: Option<usize>,
    /// `sha256:<hex>`. Older assets have none.
    digest: Option<String>,
}

fn below(base: &Url, path: &str) -> Result<Url> {
    Ok(Url::parse(&format!("{}/{path}", base.as_str().trim_end_matches('/')))?)
}

/// The published releases, without candidates.
pub async fn releases(downloader: &Downloader, api: &Url) -> Result<BTreeMap<Version, Release>> {
    let mut releases: BTreeMap<Version, Release> = BTreeMap::new();
    let mut url = below(api, "repos/fluxcd/flux2/releases?per_page=100")?;
    for _ in 0..MOST_PAGES {
        let page = downloader.get(url.clone(), "application/vnd.github+json").await?;
        let listed: Vec<Release> =
            serde_json::from_slice(&page.body).context("the answer is not a list of releases")?;
        for release in listed.into_iter().filter(|release| !release.draft && !release.prerelease) {
            releases.extend(parse_version(&release.tag_name).filter(|it| it.pre.is_empty()).map(|it| (it, release)));
        }
        let Some(next) = page.link.as_deref().and_then(next_page) else { return Ok(releases) };
        // A mirror passes on GitHub's own links, so only their query is taken.
        let next = url.join(next).context("the link to the next page is no URL")?;
        if next.origin() == url.origin() { url = next } else { url.set_query(next.query()) }
    }
    bail!("the list of releases has more than {MOST_PAGES} pages")
}

fn next_page(link: &str) -> Option<&str> {
    let next = link.split(',').find(|part| part.contains("rel=\"next\""))?;
    Some(next.split_once('<')?.1.split_once('>')?.0)
}

impl Release {
    pub fn date(&self) -> &str {
        self.published_at.as_deref().and_then(|time| time.split('T').next()).unwrap_or_default()
    }

    pub fn install_yaml(&self) -> Option<&Asset> {
        self.assets.iter().find(|asset| asset.name == "install.yaml")
    }
}

impl Asset {
    fn url(&self, mirror: Option<&Url>) -> Result<Url> {
        match mirror.zip(self.browser_download_url.strip_prefix(GITHUB)) {
            Some((mirror, path)) => below(mirror, path),
            None => Url::parse(&self.browser_download_url).context("its address is no URL"),
        }
    }

    pub async fn download(&self, downloader: &Downloader, mirror: Option<&Url>) -> Result<String> {
        let body = downloader.get(self.url(mirror)?, "application/octet-stream").await?.body;
        if let Some(size) = self.size {
            ensure!(body.len() == size, "{} bytes arrived, and the release lists {size}", body.len());
        }
        if let Some(expected) = self.digest.as_deref().and_then(|digest| digest.strip_prefix("sha256:")) {
            let actual: String = hex::encode(Sha256::digest(&body));
            ensure!(actual.eq_ignore_ascii_case(expected), "its SHA-256 is not the one that the release lists");
        }
        String::from_utf8(body).context("it is not text")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mirror_stands_in_for_github() {
        let path = "fluxcd/flux2/releases/download/v2.11.0/install.yaml";
        let asset =
            Asset { name: String::new(), browser_download_url: format!("{GITHUB}{path}"), size: None, digest: None };
        let mirror = Url::parse("https://mirror.example.com/github/").unwrap();
        assert_eq!(asset.url(Some(&mirror)).unwrap().as_str(), format!("{mirror}{path}"));
        assert_eq!(asset.url(None).unwrap().as_str(), asset.browser_download_url);
    }
}
