//! Which chart a HelmRelease names.

use std::sync::Arc;

use super::contents::{Location, Reference};
use super::pull::Remote;
use super::values::read_values;
use crate::build::source::{Artifact, Locator, clamp, prefix_of, referred};
use crate::inventory::{BuiltObject, ObjectKey, Skip, SourceDoubt};
use crate::yaml::{Encoding, Node, is_unknown_text};

/// The chart, and why its source may hold other files than these.
pub fn chart_of(release: &Node, locator: &mut Locator<'_, '_>) -> Result<(Reference, Option<SourceDoubt>), Skip> {
    let by_reference: ObjectKey = referred(release.at("spec.chartRef"), release);
    let helm_chart: Option<Arc<BuiltObject>> =
        (by_reference.kind == "HelmChart").then(|| locator.known.get(&by_reference)).flatten();
    let (spec, source): (&Node, ObjectKey) = match &helm_chart {
        Some(chart) => (chart.node.at("spec"), referred(chart.node.at("spec.sourceRef"), &chart.node)),
        None if release.at("spec.chartRef").is_null() => {
            (release.at("spec.chart.spec"), referred(release.at("spec.chart.spec.sourceRef"), release))
        }
        None => (Node::absent(), by_reference),
    };
    let name: &str = spec.str_at("chart").unwrap_or_default();
    if [name, &source.name].into_iter().any(is_unknown_text) {
        return Err(Skip::UnknownPath);
    }
    let is_registry: bool = matches!(&*source.kind, "HelmRepository" | "OCIRepository" | "HelmChart");
    let (location, doubt) = if is_registry && locator.sources.named(&source).is_none() {
        (Location::Remote(remote(spec, &source, locator)?), None)
    } else {
        let found = locator.find(&source, name, 0)?;
        // `--source` may name the chart itself, or a directory of charts.
        let is_whole_source: bool = is_registry && found.artifact.has_file("Chart.yaml");
        let path: String = if is_whole_source { String::new() } else { clamp(name) };
        if is_registry && !is_whole_source && !found.artifact.has_directory(&path) {
            return Err(Skip::Other(format!("the directory given for {source} lacks a chart")));
        }
        if found.is_guess && !is_named_after_chart(&found.artifact, &path, &source) {
            return Err(Skip::OtherSource(source));
        }
        (Location::InSource(found.artifact, path), found.doubt)
    };
    let listed = spec.at("valuesFiles").items().iter().filter_map(Node::as_str);
    let in_source = |path: &str| match &location {
        Location::InSource(_, chart) if is_registry => format!("{chart}/{path}"),
        _ => path.to_owned(),
    };
    let values_files: Vec<String> = spec.str_at("valuesFile").into_iter().chain(listed).map(in_source).collect();
    if values_files.iter().any(|path| is_unknown_text(path)) {
        return Err(Skip::UnknownPath);
    }
    let ignores_missing: bool = spec.at("ignoreMissingValuesFiles").as_bool() == Some(true);
    Ok((Reference { location, values_files, ignores_missing }, doubt))
}

/// Many repositories have a `./chart`, so a path alone does not tell that this is the one.
fn is_named_after_chart(artifact: &Artifact, path: &str, source: &ObjectKey) -> bool {
    let text: Option<String> =
        artifact.read(&format!("{}Chart.yaml", prefix_of(path))).ok().map(|it| Encoding::decode(&it).0.into_owned());
    let manifest = text.as_deref().and_then(read_values).unwrap_or_default();
    manifest["name"].as_str().is_some_and(|name| source.name == name || path.rsplit('/').next() == Some(name))
}

fn remote(spec: &Node, source: &ObjectKey, locator: &Locator<'_, '_>) -> Result<Remote, Skip> {
    if !locator.allows_remote_charts {
        return Err(Skip::RemoteChart);
    }
    let object: Option<Arc<BuiltObject>> = locator.known.get(source);
    let definition: &Node = object.as_ref().map_or_else(|| locator.as_written(source), |object| &object.node);
    let url: &str = definition.str_at("spec.url").ok_or_else(|| Skip::OtherSource(source.clone()))?;
    let is_plain_http: bool = definition.at("spec.insecure").as_bool() == Some(true);
    let text = |path: &str| definition.str_at(path).filter(|text| !text.is_empty());
    let remote: Remote = match (&*source.kind, text("spec.ref.digest")) {
        ("HelmRepository", _) => {
            let [name, version] = ["chart", "version"].map(|key| spec.str_at(key).unwrap_or_default());
            Remote::in_repository(url, name, version, is_plain_http)
        }
        (_, Some(digest)) => {
            Remote { repository: None, chart: format!("{url}@{digest}"), version: String::new(), is_plain_http }
        }
        (_, None) => {
            // A tag has `_` for the `+` of a version.
            let version: String =
                text("spec.ref.semver").or(text("spec.ref.tag")).unwrap_or("latest").replace('_', "+");
            Remote { repository: None, chart: url.to_owned(), version, is_plain_http }
        }
    };
    if [url, &remote.version].into_iter().any(is_unknown_text) { Err(Skip::UnknownPath) } else { Ok(remote) }
}
