//! Use in CI: formats, baselines, the config, installation, and input that must not break a run.

mod baseline;
mod config;
mod copies;
mod formats;
mod hostile_input;
mod hostile_text;
mod ignores;
mod installation;
mod schemas;
mod shortcut;
mod variations;

use crate::support::Run;

/// A GitRepository at a version that Flux 2.7 has removed.
fn old_source(name: &str) -> String {
    format!(
        "apiVersion: source.toolkit.fluxcd.io/v1beta1\nkind: GitRepository\nmetadata:\n  name: {name}\n  namespace: flux-system\n\
         spec:\n  interval: 5m\n  url: https://example.com/{name}\n"
    )
}

fn new_source(name: &str) -> String {
    old_source(name).replace("v1beta1", "v1")
}

/// Each finding in a file as `rule file:line`.
fn places(run: &Run) -> Vec<String> {
    let describe = |finding: &serde_json::Value| {
        let text = |key: &str| finding[key].as_str().unwrap_or_default().to_owned();
        format!("{} {}:{}", text("rule"), text("file"), finding["line"])
    };
    run.all_findings().iter().filter(|finding| finding["file"].is_string()).map(describe).collect()
}
