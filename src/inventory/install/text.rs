//! An installation as Terraform and scripts show it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{Install, Method};
use crate::catalog::{Catalog, parse_version};
use crate::inventory::{Repository, SourceFile, is_commented};
use crate::yaml::Span;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// The version in the URL of a release's manifests, and where it stands.
pub fn release_url(text: &str) -> Option<(&str, Range<usize>)> {
    static URL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"fluxcd/flux2(?:\.git)?/+(?:releases/download/(v[\w.-]+)/install\.yaml|releases/(latest)/download/install\.yaml|manifests/install/?\?ref=(v[\w.-]+))",
        )
    });
    let captures = text.contains("fluxcd/flux2").then(|| URL.captures(text))??;
    captures.iter().skip(1).flatten().next().map(|found| (found.as_str(), found.range()))
}

/// The body of each HCL block whose head or body holds `word`, with its offset.
fn blocks<'t>(text: &'t str, word: &str) -> Vec<(usize, &'t str)> {
    let mut found: Vec<(usize, &str)> = Vec::new();
    let mut done: usize = 0;
    for (at, _) in text.match_indices(word) {
        if at >= done && !is_commented(text, at) {
            let start = text[done..at].rfind("\n}").map_or(done, |end| done + end + 2);
            done = text[at..].find("\n}").map_or(text.len(), |end| at + end);
            found.push((start, &text[start..done]));
        }
    }
    found
}

/// The literal value of an attribute, and where it stands in `body`.
fn attribute<'t>(body: &'t str, name: &str) -> Option<(&'t str, Range<usize>)> {
    let captures = pattern(&format!(r#"(?m)^\s*{name}\s*=\s*(?:"([^"$]*)"|(true))"#)).captures(body)?;
    captures.iter().skip(1).flatten().next().map(|found| (found.as_str(), found.range()))
}

/// An installation, with the path that it bootstraps where that is a literal.
type Found<'a> = (Install, Option<&'a str>);

pub fn terraform<'a>(file: &'a SourceFile, repository: &Repository, catalog: &Catalog) -> Vec<Found<'a>> {
    let locate = |offset: usize, range: Range<usize>| file.locate(Span::new(offset + range.start..offset + range.end));
    let mut found: Vec<Found<'a>> = Vec::new();
    if !blocks(&file.text, "microsoft.flux").is_empty() {
        let evidence = vec![format!("the microsoft.flux extension at {}, whose version is Azure's own", file.name)];
        found.push((Install { method: Method::CloudExtension, evidence, ..Install::default() }, None));
    }
    for (offset, body) in blocks(&file.text, "\"flux2\"").into_iter().filter(|(_, body)| body.contains("helm_release"))
    {
        let (pin, range) = attribute(body, "version").unwrap_or(("*", 0..0));
        let mut install = Install::default();
        install.chart(pin, locate(offset, range), catalog);
        found.push((install, None));
    }
    for (offset, body) in blocks(&file.text, "resource \"flux_bootstrap_git\"") {
        let namespace = attribute(body, "namespace").map(|(name, _)| name.to_owned());
        let mut install = Install { method: Method::Terraform, namespace, ..Install::default() };
        if let Some((pin, range)) =
            attribute(body, "version").filter(|_| attribute(body, "embedded_manifests").is_none())
        {
            let location = locate(offset, range);
            install.pin(pin, location.to_string(), catalog);
            install.location = Some(location);
        } else {
            let neighbours =
                repository.below(file.directory()).iter().filter(|other| other.directory() == file.directory());
            install.claim = neighbours.filter_map(|other| provider(other, catalog)).next();
        }
        found.push((install, attribute(body, "path").map(|(path, _)| path)));
    }
    found
}

/// Provider 1.N installs Flux 2.N, though not the same patch.
fn provider(file: &SourceFile, catalog: &Catalog) -> Option<(semver::Version, String)> {
    static PINNED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"fluxcd/flux"[^}]*?version\s*=\s*"(?:= ?|~> ?)?(1\.\d+\.\d+)"|version\s*=\s*"(?:= ?|~> ?)?(1\.\d+\.\d+)"[^}]*?fluxcd/flux""#,
        )
    });
    let pinned =
        file.mentions("fluxcd/flux\"").then(|| PINNED.captures(&file.text))??.iter().skip(1).flatten().next()?.as_str();
    let release = catalog.last_patch((2, parse_version(pinned)?.minor))?;
    Some((
        release.version.clone(),
        format!("the provider {pinned} in {}, which gives the minor but not the patch,", file.name),
    ))
}

/// Each `flux install --version` and `flux bootstrap --version`, or else a release's URL.
pub fn script<'a>(file: &'a SourceFile, catalog: &Catalog) -> Vec<Found<'a>> {
    const THROWAWAY_CLUSTERS: [&str; 5] = ["kind create", "kind-action", "setup-kind", "k3d", "minikube"];
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"flux (install|bootstrap)(?:\\\r?\n|[^\n])*"));
    static VERSION: LazyLock<Regex> = LazyLock::new(|| pattern(r#"--version[= ]["']?(v\d[\w.-]*)"#));
    static PATH: LazyLock<Regex> = LazyLock::new(|| pattern(r#"--path[= ]["']?([\w./-]+)(?:["'\s]|$)"#));
    let pinned = |method: Method, range: Range<usize>| {
        let location = file.locate(Span::new(range.clone()));
        let mut install = Install { method, ..Install::default() };
        install.pin(&file.text[range.clone()], format!("the command at {location}"), catalog);
        (!is_commented(&file.text, range.start)).then_some(Install { location: Some(location), ..install })
    };
    let has_command = (file.mentions("flux install") || file.mentions("flux bootstrap")) && file.mentions("--version");
    let commands =
        has_command.then(|| COMMAND.captures_iter(&file.text)).into_iter().flatten().filter_map(|captures| {
            let command = captures.get(0)?;
            let version = VERSION.captures(command.as_str())?.get(1)?;
            let method = if &captures[1] == "install" { Method::FluxInstall } else { Method::Bootstrap };
            let install = pinned(method, command.start() + version.start()..command.start() + version.end())?;
            Some((install, PATH.captures(command.as_str()).and_then(|path| Some(path.get(1)?.as_str()))))
        });
    let mut found: Vec<Found<'a>> = commands.collect();
    if found.is_empty() {
        found.extend(
            release_url(&file.text).and_then(|(_, range)| Some((pinned(Method::ReleaseManifest, range)?, None))),
        );
    }
    // What a test installs says nothing of production.
    found.retain(|_| !THROWAWAY_CLUSTERS.iter().any(|sign| file.mentions(sign)));
    found
}
