//! Derives releases from upstream's CRDs. No I/O: callers hand in the files' text.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use compact_str::CompactString;
use semver::Version;
use serde::Deserialize;
use serde_json::Value;

use super::amendment;
use super::release::{ApiVersion, ByName, Coverage, Crd, Release};
use super::schema::Schemas;
use super::version::{minor_of, parse_version};
use super::{ByKind, Catalog, is_flux_group};
use crate::yaml::{self, Node};

/// One release of an upstream index. Without `crds` it is partial.
#[derive(Deserialize)]
pub struct IndexEntry {
    version: String,
    date: CompactString,
    controllers: ByName<String>,
    kubernetes_min: Option<CompactString>,
    /// CRD name to file name.
    crds: Option<ByName<String>>,
    #[serde(default)]
    cli_apis: ByName<String>,
    #[serde(default)]
    controller_watches: ByName<ByName<String>>,
}

/// What is reported of an API version in releases that have no CRDs.
#[derive(Deserialize)]
pub struct ReportedLifecycle {
    kind: CompactString,
    version: CompactString,
    first_served: Option<String>,
    first_storage: Option<String>,
    first_deprecated: Option<String>,
    removed: Option<String>,
}

#[derive(Default, Deserialize)]
pub struct LaterReleases {
    releases: Vec<IndexEntry>,
    #[serde(default)]
    api_lifecycle: Vec<ReportedLifecycle>,
}

fn version_of(text: &str) -> Result<Version> {
    parse_version(text).with_context(|| format!("`{text}` is not a version"))
}

fn without_groups(apis: &ByName<String>) -> ByName<CompactString> {
    apis.iter().map(|(kind, api)| (kind.clone(), api.rsplit('/').next().unwrap_or_default().into())).collect()
}

/// `read_crd` returns the text of a file that the index names.
pub fn from_index(
    index: Vec<IndexEntry>,
    later: LaterReleases,
    read_crd: impl Fn(&str) -> Result<String>,
) -> Result<Catalog> {
    let mut schemas = Schemas::default();
    let mut by_file: HashMap<String, Arc<Crd>> = HashMap::new();
    let mut releases: Vec<Release> = Vec::new();
    for entry in index.into_iter().chain(later.releases) {
        let version = version_of(&entry.version)?;
        let controllers = entry.controllers.iter().map(|(name, tag)| Ok((name.clone(), version_of(tag)?)));
        let mut release = Release {
            version,
            date: entry.date,
            kubernetes: entry.kubernetes_min.or_else(|| Some(releases.last()?.kubernetes.clone())).unwrap_or_default(),
            coverage: Coverage::Full,
            controllers: controllers.collect::<Result<_>>()?,
            crds: ByKind::default(),
            cli: Arc::new(without_groups(&entry.cli_apis)),
            watches: Arc::new(
                entry.controller_watches.iter().map(|(name, apis)| (name.clone(), without_groups(apis))).collect(),
            ),
        };
        if let Some(files) = entry.crds {
            for file in files.into_values() {
                if !by_file.contains_key(&file) {
                    let crd = crds_in(&roots(&read_crd(&file)?).context(file.clone())?, &mut schemas)?.pop();
                    by_file.insert(file.clone(), Arc::new(crd.with_context(|| format!("{file} holds no Flux CRD"))?));
                }
                release.crds.insert(by_file[&file].clone());
            }
        } else {
            let before = releases.last().context("the first release needs CRDs")?;
            release.coverage = Coverage::Partial;
            release.crds = before.crds.clone();
            later.api_lifecycle.iter().for_each(|reported| apply_reported(&mut release, reported));
            infer_clients(&mut release, before);
        }
        amendment::apply(&mut release, &mut schemas)?;
        releases.push(release);
    }
    ensure!(!releases.is_empty(), "the index lists no release");
    Ok(Catalog::new(releases, schemas))
}

fn apply_reported(release: &mut Release, reported: &ReportedLifecycle) {
    let is_now = |at: &Option<String>| at.as_deref().and_then(parse_version).as_ref() == Some(&release.version);
    let Some(crd) = release.crds.get_mut(&reported.kind).map(Arc::make_mut) else { return };
    if is_now(&reported.first_served)
        && let Some(newest) = crd.versions.iter().find(|api| api.storage).cloned()
    {
        crd.versions.push(ApiVersion { name: reported.version.clone(), storage: false, deprecated: false, ..newest });
        // Upstream's generator sorts versions by name, and JSON patches index that order.
        crd.versions.sort_by(|a, b| a.name.cmp(&b.name));
    }
    crd.versions.retain(|api| api.name != reported.version || !is_now(&reported.removed));
    for api in &mut crd.versions {
        api.deprecated |= api.name == reported.version && is_now(&reported.first_deprecated);
        if is_now(&reported.first_storage) {
            api.storage = api.name == reported.version;
        }
    }
}

/// The CLI and the controllers of a release use its storage versions.
fn infer_clients(release: &mut Release, before: &Release) {
    let stored = |kinds: &mut dyn Iterator<Item = &CompactString>| -> ByName<CompactString> {
        kinds.filter_map(|kind| Some((kind.clone(), release.storage(kind)?.into()))).collect()
    };
    let cli = stored(&mut release.crds.values().map(|crd| &crd.kind));
    let watches = before.watches.iter().map(|(controller, kinds)| (controller.clone(), stored(&mut kinds.keys())));
    (release.watches, release.cli) = (Arc::new(watches.collect()), Arc::new(cli));
}

fn roots(text: &str) -> Result<Vec<Node>> {
    let roots = yaml::parse(text).into_iter().map(|document| match document.root {
        Ok(root) => Ok(root),
        Err(error) => bail!("line {}: {error}", yaml::Position::of(text, error.offset).line),
    });
    roots.collect()
}

fn crds_in(objects: &[Node], schemas: &mut Schemas) -> Result<Vec<Crd>> {
    let is_flux_crd = |object: &&Node| {
        object.str_at("kind") == Some("CustomResourceDefinition")
            && object.str_at("spec.group").is_some_and(is_flux_group)
    };
    objects.iter().filter(is_flux_crd).map(|crd| compact(crd, schemas)).collect()
}

fn compact(crd: &Node, schemas: &mut Schemas) -> Result<Crd> {
    let text = |node: &Node, path: &str| {
        node.str_at(path).map(CompactString::from).with_context(|| format!("a CRD lacks {path}"))
    };
    let served = crd.at("spec.versions").items().iter().filter(|version| version.at("served").as_bool() == Some(true));
    let mut versions: Vec<ApiVersion> = Vec::new();
    for version in served {
        let spec: Value = serde_json::to_value(version.at("schema.openAPIV3Schema.properties.spec"))?;
        versions.push(ApiVersion {
            name: text(version, "name")?,
            storage: version.at("storage").as_bool() == Some(true),
            deprecated: version.at("deprecated").as_bool() == Some(true),
            schema: schemas.intern(&spec),
        });
    }
    let kind = text(crd, "spec.names.kind")?;
    ensure!(versions.iter().any(|api| api.storage), "the CRD of {kind} serves no storage version");
    Ok(Crd { group: text(crd, "spec.group")?, kind, plural: text(crd, "spec.names.plural")?, versions })
}

impl Catalog {
    /// Adds or completes a release from its `install.yaml`, which tells neither the Kubernetes floor nor the date.
    pub fn learn(&mut self, version: Version, date: &str, install_yaml: &str) -> Result<()> {
        let objects = roots(install_yaml)?;
        let crds = crds_in(&objects, &mut self.schemas)?;
        let containers = objects.iter().flat_map(|object| object.at("spec.template.spec.containers").items());
        let images = containers.filter_map(|container| {
            let (name, tag) = container.str_at("image")?.split('@').next()?.rsplit('/').next()?.split_once(':')?;
            Some((name.into(), parse_version(tag)?))
        });
        let before = self.at(&version).clone();
        let mut release = Release {
            coverage: Coverage::Learnt,
            date: date.into(),
            controllers: images.collect(),
            crds: crds.into_iter().map(Arc::new).collect(),
            version,
            ..before.clone()
        };
        // A file that was cut short must not look like a release that dropped half its kinds.
        for (crd, kind) in before.crds.values().filter_map(|crd| Some((crd, self.kind(crd)?))) {
            if kind.controller() == "source-watcher" && !release.controllers.contains_key("source-watcher") {
                if !release.crds.contains(kind) {
                    release.crds.insert(crd.clone());
                }
            } else {
                ensure!(release.controllers.contains_key(kind.controller()), "it has no {}", kind.controller());
                ensure!(release.crds.contains(kind), "it has no CRD for {}", kind.name);
            }
        }
        infer_clients(&mut release, &before);
        // Behaviour notes are written for a minor, so its patches share them.
        if before.coverage != Coverage::Learnt && minor_of(&before.version) == minor_of(&release.version) {
            release.coverage = Coverage::Full;
        }
        let mut releases = std::mem::take(&mut self.releases);
        releases.retain(|known| known.version != release.version);
        releases.insert(releases.partition_point(|known| known.version < release.version), release);
        self.kinds = super::lifecycle::derive(&releases);
        self.releases = releases;
        Ok(())
    }

    /// Marks a learnt release as one whose behaviour notes a maintainer writes.
    pub fn vouch_for(&mut self, version: &Version, kubernetes_min: Option<&str>) {
        for release in self.releases.iter_mut().filter(|release| release.version == *version) {
            release.coverage = Coverage::Full;
            if let Some(floor) = kubernetes_min {
                release.kubernetes = format!(">={floor}-0").into();
            }
        }
    }
}
