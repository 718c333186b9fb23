//! HTTP downloads that follow redirects, respect rate limits and keep the token to its host.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::{ACCEPT, LINK, LOCATION, RETRY_AFTER};
use reqwest::{Client, Response, StatusCode, Url, redirect};

const SILENCE: Duration = Duration::from_secs(30);
const LONGEST_DOWNLOAD: Duration = Duration::from_secs(600);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(500);
const ATTEMPTS: usize = 3;
const MOST_REDIRECTS: usize = 10;
const LARGEST_BODY: usize = 64 << 20;

pub struct Downloader {
    client: Client,
    /// With the one URL whose origin may see it.
    token: Option<(Url, String)>,
}

pub struct Download {
    pub body: Vec<u8>,
    pub link: Option<String>,
}

enum Failure {
    Passing(anyhow::Error, Duration),
    Lasting(anyhow::Error),
}

impl Downloader {
    pub fn new(token: Option<(Url, String)>) -> Result<Self> {
        let builder = Client::builder().user_agent(concat!("fluxaudit/", env!("CARGO_PKG_VERSION")));
        let builder = builder.connect_timeout(SILENCE).read_timeout(SILENCE).timeout(LONGEST_DOWNLOAD);
        Ok(Self { client: builder.redirect(redirect::Policy::none()).build().context("cannot set up HTTPS")?, token })
    }

    pub async fn get(&self, url: Url, accept: &str) -> Result<Download> {
        // The rest of a URL can hold a password or a signature.
        let shown = format!("{}{}", url.origin().ascii_serialization(), url.path());
        let mut attempt: usize = 1;
        loop {
            match self.try_get(url.clone(), accept).await {
                Ok(download) => return Ok(download),
                Err(Failure::Passing(_, wait)) if attempt < ATTEMPTS => tokio::time::sleep(wait).await,
                Err(Failure::Passing(error, _) | Failure::Lasting(error)) => {
                    return Err(error.context(format!("cannot get {shown}")));
                }
            }
            attempt += 1;
        }
    }

    async fn try_get(&self, mut url: Url, accept: &str) -> Result<Download, Failure> {
        let interrupted = |error: reqwest::Error| Failure::Passing(error.without_url().into(), PAUSE);
        for _ in 0..MOST_REDIRECTS {
            let mut request = self.client.get(url.clone()).header(ACCEPT, accept);
            if let Some((_, token)) = self.token.as_ref().filter(|(api, _)| api.origin() == url.origin()) {
                request = request.bearer_auth(token);
            }
            let mut response = request.send().await.map_err(interrupted)?;
            if response.status().is_redirection() {
                url = redirected(&url, &response).map_err(Failure::Lasting)?;
                continue;
            }
            if !response.status().is_success() {
                return Err(self.failure_of(&response));
            }
            let mut body: Vec<u8> = Vec::new();
            while let Some(chunk) = response.chunk().await.map_err(interrupted)? {
                body.extend_from_slice(&chunk);
                if body.len() > LARGEST_BODY {
                    return Err(Failure::Lasting(anyhow!("it is over the limit of {} MiB", LARGEST_BODY >> 20)));
                }
            }
            return Ok(Download { body, link: header(&response, LINK.as_str()).map(str::to_owned) });
        }
        Err(Failure::Lasting(anyhow!("it redirects more than {MOST_REDIRECTS} times")))
    }

    fn failure_of(&self, response: &Response) -> Failure {
        let status = response.status();
        let number = |name: &str| header(response, name)?.trim().parse::<u64>().ok();
        let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
        let until_reset = reset
            .map(|reset| reset.saturating_sub(jiff::Timestamp::now().as_second().unsigned_abs()).saturating_add(1));
        match (status, number(RETRY_AFTER.as_str()).or(until_reset).map(Duration::from_secs)) {
            (StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS, Some(wait)) => {
                let hint = if self.token.is_some() { "" } else { ", or set GITHUB_TOKEN" };
                let error =
                    anyhow!("the rate limit is used up; try again in {} minutes{hint}", wait.as_secs().div_ceil(60));
                if wait <= LONGEST_WAIT { Failure::Passing(error, wait) } else { Failure::Lasting(error) }
            }
            (StatusCode::UNAUTHORIZED, _) if self.token.is_some() => {
                Failure::Lasting(anyhow!("GITHUB_TOKEN was refused (401)"))
            }
            _ if status.is_server_error() => Failure::Passing(anyhow!("the server answered {status}"), PAUSE),
            _ => Failure::Lasting(anyhow!("the server answered {status}")),
        }
    }
}

fn header<'r>(response: &'r Response, name: &str) -> Option<&'r str> {
    response.headers().get(name)?.to_str().ok()
}

fn redirected(from: &Url, response: &Response) -> Result<Url> {
    let Some(location) = header(response, LOCATION.as_str()) else { bail!("it redirects to nowhere") };
    let to = from.join(location).context("it redirects to what is no URL")?;
    ensure!(to.scheme() == "https" || from.scheme() != "https", "it redirects away from HTTPS");
    Ok(to)
}
