//! Chooses the proxy for an API server as kubectl does. kube's own choice differs for loopback and `NO_PROXY`.

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

use super::fault::Fault;

const LOOPBACK: &str = "localhost,127.0.0.0/8,::1";

fn variable(name: &str) -> Option<String> {
    [name, &name.to_lowercase()].into_iter().find_map(|name| std::env::var(name).ok().filter(|it| !it.is_empty()))
}

/// The kubeconfig's `proxy-url` is used whatever the variables say.
pub fn proxy_for(server: &Uri, configured: Option<&str>) -> Result<Option<Uri>, Fault> {
    let from_environment = || {
        let is_plain: bool = server.scheme_str() == Some("http");
        variable(if is_plain { "HTTP_PROXY" } else { "HTTPS_PROXY" }).filter(|_| !is_exempt(server))
    };
    let Some(proxy) = configured.map(str::to_owned).or_else(from_environment) else { return Ok(None) };
    let proxy: String = if proxy.contains("://") { proxy } else { format!("http://{proxy}") };
    // The address may hold a password, so it is not quoted.
    proxy.parse().map(Some).map_err(|_| Fault::Connection("the proxy's address is not a URL".to_owned()))
}

fn is_exempt(server: &Uri) -> bool {
    let listed: String = variable("NO_PROXY").unwrap_or_default();
    // The matcher knows neither Go's ports nor its `*.`, and takes a lone `*` for names only.
    let port: String =
        format!(":{}", server.port_u16().unwrap_or(if server.scheme_str() == Some("http") { 80 } else { 443 }));
    let entries = listed.split(',').map(str::trim).map(|entry| match entry {
        "*" => "*,0.0.0.0/0,::/0",
        _ => entry.strip_suffix(&port).unwrap_or(entry).trim_start_matches('*'),
    });
    let exempt: Vec<&str> = entries.chain([LOOPBACK]).collect();
    Matcher::builder().all("http://proxy").no(exempt.join(",")).build_lossy().intercept(server).is_none()
}
