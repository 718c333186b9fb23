//! An installation as Terraform and scripts show it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::{Install, Method};
use crate::catalog::{Catalog, parse_version};
use crate::inventory::{Repository, SourceFile};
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

/// The body of the first HCL block whose head or body holds `word`, with its offset.
fn block<'t>(text: &'t str, word: &str) -> Option<(usize, &'t str)> {
    let at = text.match_indices(word).map(|(at, _)| at).find(|at| !crate::inventory::is_commented(text, *at))?;
    let start = text[..at].rfind("\n}").map_or(0, |end| end + 2);
    Some((start, &text[start..text[at..].find("\n}").map_or(text.len(), |end| at + end)]))
}

/// The literal value of an attribute, and where it stands in `body`.
fn attribute<'t>(body: &'t str, name: &str) -> Option<(&'t str, Range<usize>)> {
    let captures = pattern(&format!(r#"(?m)^\s*{name}\s*=\s*(?:"([^"$]*)"|(true))"#)).captures(body)?;
    captures.iter().skip(1).flatten().next().map(|found| (found.as_str(), found.range()))
}

/// With the path that Terraform bootstraps, where it is a literal.
pub fn terraform<'a>(
    file: &'a SourceFile,
    repository: &Repository,
    catalog: &Catalog,
) -> Option<(Install, Option<&'a str>)> {
    let mut install = Install::default();
    let locate = |offset: usize, range: Range<usize>| file.locate(Span::new(offset + range.start..offset + range.end));
    if let Some((offset, _)) = block(&file.text, "microsoft.flux") {
        install.method = Method::CloudExtension;
        install.evidence.push(format!(
            "the microsoft.flux extension at {}, whose version is Azure's own",
            locate(offset, 0..0).file
        ));
        return Some((install, None));
    }
    if let Some((offset, body)) = block(&file.text, "\"flux2\"").filter(|(_, body)| body.contains("helm_release")) {
        let (pin, range) = attribute(body, "version").unwrap_or(("*", 0..0));
        install.chart(pin, locate(offset, range), catalog);
        return Some((install, None));
    }
    let (offset, body) = block(&file.text, "resource \"flux_bootstrap_git\"")?;
    install.method = Method::Terraform;
    install.namespace = attribute(body, "namespace").map(|(name, _)| name.to_owned());
    if let Some((pin, range)) = attribute(body, "version").filter(|_| attribute(body, "embedded_manifests").is_none()) {
        let location = locate(offset, range);
        install.pin(pin, location.to_string(), catalog);
        install.location = Some(location);
    } else {
        let neighbours =
            repository.below(file.directory()).iter().filter(|other| other.directory() == file.directory());
        install.claim = neighbours.filter_map(|other| provider(other, catalog)).next();
    }
    Some((install, attribute(body, "path").map(|(path, _)| path)))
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

/// `flux install --version`, `flux bootstrap --version`, or applying a release's URL.
pub fn script(file: &SourceFile, catalog: &Catalog) -> Option<Install> {
    static COMMAND: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"flux (install|bootstrap)(?:[^\n]|\\\r?\n)*?--version[= ]"?(v\d[\w.-]*)"#));
    let has_command = (file.mentions("flux install") || file.mentions("flux bootstrap")) && file.mentions("--version");
    let command = has_command.then(|| COMMAND.captures(&file.text)).flatten().and_then(|captures| {
        let method = if &captures[1] == "install" { Method::FluxInstall } else { Method::Bootstrap };
        captures.get(2).map(|version| (method, version.as_str(), version.range()))
    });
    let (method, pin, range) =
        command.or_else(|| release_url(&file.text).map(|(pin, range)| (Method::ReleaseManifest, pin, range)))?;
    if crate::inventory::is_commented(&file.text, range.start) {
        return None;
    }
    let location = file.locate(Span::new(range));
    let mut install = Install { method, ..Install::default() };
    install.pin(pin, format!("the command at {location}"), catalog);
    install.location = Some(location);
    Some(install)
}
