//! Gathers a chart's files as source-controller packs them: with its dependencies and its values files.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::Regex;
use semver::Version;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::archive::{MAX_BYTES, too_large, unpack};
use super::pull::Remote;
use super::values::{merge, read_values};
use super::{ChartFault, Helm};
use crate::build::source::{Artifact, clamp, prefix_of, resolve};
use crate::inventory::{ChartTraits, Skip, range_admits};
use crate::yaml::{Encoding, Path};

const MAX_NESTING: usize = 16;

#[derive(Clone)]
pub enum Location {
    InSource(Arc<Artifact>, String),
    Remote(Remote),
}

/// A chart, and the files that take the place of its `values.yaml`.
#[derive(Clone)]
pub struct Reference {
    pub location: Location,
    pub values_files: Vec<String>,
    pub ignores_missing: bool,
}

impl Reference {
    /// Sources keep every artifact alive, so an address names one.
    pub fn key(&self) -> Value {
        let location: Value = match &self.location {
            Location::InSource(artifact, path) => json!([Arc::as_ptr(artifact).addr(), path]),
            Location::Remote(remote) => json!(remote),
        };
        json!([location, self.values_files, self.ignores_missing])
    }
}

pub struct File {
    pub bytes: Vec<u8>,
    pub scanned_path: Option<PathBuf>,
}

type Files = BTreeMap<String, File>;

pub struct Chart {
    /// What helm is given.
    pub files: Files,
    /// `files` and the contents of packed subcharts, by the paths that helm prints.
    pub named: BTreeMap<String, Arc<File>>,
    pub traits: Arc<ChartTraits>,
    /// A values schema refers to an address, which helm would fetch.
    pub has_remote_schema: bool,
    pub digest: [u8; 32],
}

struct Loader<'l> {
    helm: &'l Helm,
    /// The bytes that are left of the limit.
    room: u64,
}

fn unavailable(cause: impl Into<String>) -> ChartFault {
    ChartFault::Skipped(Skip::Other(cause.into()))
}

fn data_in(files: &Files, path: &str) -> Value {
    files.get(path).and_then(|file| read_values(&Encoding::decode(&file.bytes).0)).unwrap_or_default()
}

fn dependencies_in(files: &Files, directory: &str, names: [&str; 2]) -> Vec<Value> {
    let listed = names.map(|name| data_in(files, &format!("{directory}{name}"))["dependencies"].take());
    listed.iter().filter_map(Value::as_array).flatten().cloned().collect()
}

/// False in doubt: Helm's ranges treat pre-releases and 0.0.0 in their own way.
fn is_refused(version: &str, range: &str) -> bool {
    let Some(version) = Version::parse(version).ok().filter(|it| it.pre.is_empty() && it.build.is_empty()) else {
        return false;
    };
    Version::parse(range).map_or_else(
        |_| !range.contains("0.0.0") && range_admits(range, &version) == Some(false),
        |exact| exact.cmp_precedence(&version).is_ne(),
    )
}

const MANIFESTS: [&str; 2] = ["Chart.yaml", "requirements.yaml"];

impl Chart {
    pub fn version(&self) -> String {
        data_in(&self.files, "Chart.yaml")["version"].as_str().unwrap_or_default().to_owned()
    }

    /// Whether its `kubeVersion` could refuse a newer Kubernetes, as a lower bound alone cannot.
    pub fn limits_kubernetes(&self) -> bool {
        static LOWER_BOUND: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^ *>=? *[v0-9.-]+ *$").expect("a valid pattern"));
        data_in(&self.files, "Chart.yaml")["kubeVersion"]
            .as_str()
            .is_some_and(|it| !LOWER_BOUND.is_match(it.as_bytes()))
    }

    pub fn load(reference: &Reference, helm: &Helm) -> Result<Self, ChartFault> {
        let mut loader = Loader { helm, room: MAX_BYTES };
        let mut files: Files = loader.files_at(&reference.location, 0)?;
        if !reference.values_files.is_empty() {
            let bytes: Vec<u8> = merged_values(reference, &files)?.to_string().into_bytes();
            files.insert("values.yaml".to_owned(), File { bytes, scanned_path: None });
        }
        let mut named: BTreeMap<String, Arc<File>> = BTreeMap::new();
        Loader { helm, room: MAX_BYTES }.name(&files, "", "", &mut named, 0)?;
        let mut hasher = Sha256::new();
        for part in files.iter().flat_map(|(path, file)| [path.as_bytes(), &file.bytes]) {
            hasher.update((part.len() as u64).to_le_bytes());
            hasher.update(part);
        }
        let schemas = named.iter().filter(|(path, _)| path.ends_with("values.schema.json"));
        let has_remote_schema: bool =
            schemas.filter_map(|(_, file)| serde_json::from_slice(&file.bytes).ok()).any(|it| refers_outside(&it));
        Ok(Self {
            traits: Arc::new(traits_of(&named)),
            digest: hasher.finalize().into(),
            files,
            named,
            has_remote_schema,
        })
    }

    /// `path` is as helm prints it, from the chart's name on.
    pub fn file(&self, path: &str) -> Option<&File> {
        self.named.get(path.split_once('/')?.1).map(|file| &**file)
    }

    /// Those of `texts` that none of its files holds.
    pub fn lacking(&self, mut texts: Vec<String>) -> Vec<String> {
        texts.retain(|text| !text.is_empty());
        let mut is_held: Vec<bool> = vec![false; texts.len()];
        if let Ok(searcher) = AhoCorasick::builder().kind(Some(AhoCorasickKind::NoncontiguousNFA)).build(&texts) {
            let found = self.named.values().flat_map(|file| searcher.find_overlapping_iter(&file.bytes));
            found.for_each(|found| is_held[found.pattern().as_usize()] = true);
        }
        texts.into_iter().zip(is_held).filter(|(_, is_held)| !is_held).map(|(text, _)| text).collect()
    }

    /// Whether `text` is the chart's own, and so none of a release's values.
    pub fn says(&self, text: &str) -> bool {
        self.named.values().any(|file| memchr::memmem::find(&file.bytes, text.as_bytes()).is_some())
    }
}

impl Loader<'_> {
    fn unpacked(&mut self, archive: &[u8]) -> Result<Files, ChartFault> {
        let files = unpack(archive, &mut self.room).map_err(unavailable)?.into_iter();
        // `.helmignore` was applied when the chart was packed, and helm would apply it to a directory again.
        Ok(files
            .filter(|(path, _)| path != ".helmignore")
            .map(|(path, bytes)| (path, File { bytes, scanned_path: None }))
            .collect())
    }

    fn files_at(&mut self, location: &Location, depth: usize) -> Result<Files, ChartFault> {
        let (artifact, path) = match location {
            Location::Remote(remote) => return self.unpacked(&self.helm.pull(remote)?),
            Location::InSource(artifact, path) => (artifact, path),
        };
        let read = |path: &str| artifact.read(path).map_err(|error| unavailable(format!("{error:#}")));
        if artifact.has_file(path) {
            return self.unpacked(&read(path)?);
        }
        let prefix: String = prefix_of(path);
        if !artifact.has_file(&format!("{prefix}Chart.yaml")) {
            return Err(match artifact.may_lack(path) {
                true => unavailable(format!("{path} is not among the files that are checked out")),
                false => ChartFault::at_field(format!("the source has no {prefix}Chart.yaml"), "spec.chart.spec.chart"),
            });
        }
        let mut files = Files::new();
        for inner in artifact.below(path) {
            let bytes: Vec<u8> = read(inner)?;
            self.room = self.room.checked_sub(bytes.len() as u64).ok_or_else(|| unavailable(too_large()))?;
            files.insert(
                inner[prefix.len()..].to_owned(),
                File { bytes, scanned_path: artifact.scanned_path(inner).map(Into::into) },
            );
        }
        self.add_dependencies(&mut files, artifact, path, depth)?;
        Ok(files)
    }

    fn add_dependencies(
        &mut self,
        files: &mut Files,
        artifact: &Arc<Artifact>,
        directory: &str,
        depth: usize,
    ) -> Result<(), ChartFault> {
        let wanted: Vec<Value> = dependencies_in(files, "", MANIFESTS);
        if wanted.is_empty() {
            return Ok(());
        }
        if depth >= MAX_NESTING {
            return Err(unavailable(format!("charts depend on each other more than {MAX_NESTING} deep")));
        }
        let mut present: Vec<Value> = Vec::new();
        for (inner, prefix) in (Loader { helm: self.helm, room: self.room }).subcharts(files, "")? {
            present.push(data_in(inner.as_ref().unwrap_or(files), &format!("{prefix}Chart.yaml"))["name"].take());
        }
        let locked: Vec<Value> = dependencies_in(files, "", ["Chart.lock", "requirements.lock"]);
        for (position, dependency) in wanted.iter().enumerate() {
            if present.contains(&dependency["name"]) {
                continue;
            }
            let dependency: &Value = locked.iter().find(|it| it["name"] == dependency["name"]).unwrap_or(dependency);
            let [name, repository, version] =
                ["name", "repository", "version"].map(|key| dependency[key].as_str().unwrap_or_default());
            let location: Location = match repository.strip_prefix("file://") {
                Some(relative) => {
                    let path = resolve(directory, relative).filter(|_| !relative.starts_with('/'));
                    Location::InSource(
                        artifact.clone(),
                        path.ok_or_else(|| unavailable(format!("the dependency {name} is outside the source")))?,
                    )
                }
                None if repository.is_empty() => {
                    return Err(unavailable(format!("the dependency {name} is not under charts/")));
                }
                None => Location::Remote(Remote::in_repository(repository, name, version, false)),
            };
            let inner: Files = self.files_at(&location, depth + 1)?;
            let found: Value = data_in(&inner, "Chart.yaml")["version"].take();
            // Flux resolves only the dependencies of the chart that is named.
            if let Some(found) = found.as_str().filter(|it| depth == 0 && is_refused(it, version))
                && matches!(location, Location::InSource(..))
            {
                let cause = format!("the chart asks for {name} {version}, and {repository} is {found}");
                return Err(ChartFault::at_field(cause, "spec.chart.spec.chart"));
            }
            let inner = inner.into_iter().filter(|(path, _)| path != ".helmignore");
            files.extend(inner.map(|(path, file)| (format!("charts/dependency-{position}/{path}"), file)));
            present.push(dependency["name"].clone());
        }
        Ok(())
    }

    /// Each chart directly below `directory`: an archive's files, or None for a directory, with the prefix of its own.
    fn subcharts(&mut self, files: &Files, directory: &str) -> Result<Vec<(Option<Files>, String)>, ChartFault> {
        let start: String = format!("{directory}charts/");
        let mut found: Vec<(Option<Files>, String)> = Vec::new();
        for (path, file) in files.range(start.clone()..).take_while(|(path, _)| path.starts_with(&start)) {
            match path[start.len()..].split_once('/') {
                Some((name, "Chart.yaml")) => found.push((None, format!("{start}{name}/"))),
                None if path.ends_with(".tgz") => found.push((Some(self.unpacked(&file.bytes)?), String::new())),
                _ => {}
            }
        }
        Ok(found)
    }

    /// helm calls a subchart by its name or alias, whatever its directory is.
    fn name(
        &mut self,
        files: &Files,
        directory: &str,
        called: &str,
        named: &mut BTreeMap<String, Arc<File>>,
        depth: usize,
    ) -> Result<(), ChartFault> {
        if depth >= MAX_NESTING {
            return Err(unavailable(format!("charts nest more than {MAX_NESTING} deep")));
        }
        let own =
            files.range(directory.to_owned()..).map_while(|(path, file)| Some((path.strip_prefix(directory)?, file)));
        for (path, file) in own.filter(|(path, _)| !path.starts_with("charts/")) {
            self.room = self.room.checked_sub(file.bytes.len() as u64).ok_or_else(|| unavailable(too_large()))?;
            named.insert(
                format!("{called}{path}"),
                Arc::new(File { bytes: file.bytes.clone(), scanned_path: file.scanned_path.clone() }),
            );
        }
        let dependencies: Vec<Value> = dependencies_in(files, directory, MANIFESTS);
        for (inner, prefix) in self.subcharts(files, directory)? {
            let inner: &Files = inner.as_ref().unwrap_or(files);
            let name: Value = data_in(inner, &format!("{prefix}Chart.yaml"))["name"].take();
            let called_as = |name: &Value| Some(format!("{called}charts/{}/", name.as_str()?));
            let Some(first) = called_as(&name) else { continue };
            self.name(inner, &prefix, &first, named, depth + 1)?;
            for alias in dependencies.iter().filter(|it| it["name"] == name).filter_map(|it| called_as(&it["alias"])) {
                let below =
                    named.range(first.clone()..).map_while(|(path, file)| Some((path.strip_prefix(&first)?, file)));
                let again: Vec<(String, Arc<File>)> =
                    below.map(|(path, file)| (format!("{alias}{path}"), file.clone())).collect();
                named.extend(again);
            }
        }
        Ok(())
    }
}

/// In a source the paths start at its root, and in an archive at the chart.
fn merged_values(reference: &Reference, files: &Files) -> Result<Value, ChartFault> {
    let mut merged: Value = json!({});
    for (position, path) in reference.values_files.iter().map(|path| clamp(path)).enumerate() {
        let bytes: Option<Vec<u8>> = match &reference.location {
            Location::InSource(artifact, _) if !artifact.has_file(&path) && artifact.may_lack(&path) => {
                return Err(unavailable(format!("{path} is not among the files that are checked out")));
            }
            Location::InSource(artifact, _) => artifact.read(&path).ok().filter(|_| artifact.has_file(&path)),
            Location::Remote(_) => files.get(&path).map(|file| file.bytes.clone()),
        };
        let field: Path = Path::default().keys("spec.chart.spec.valuesFiles").index(position);
        match bytes.map(|bytes| read_values(&Encoding::decode(&bytes).0)) {
            Some(Some(values)) => merge(&mut merged, &values),
            Some(None) => {
                return Err(unavailable(format!("the values file {path} cannot be read as one YAML mapping")));
            }
            None if reference.ignores_missing => {}
            None => return Err(ChartFault::Field(format!("the values file {path} is missing"), field)),
        }
    }
    Ok(merged)
}

fn refers_outside(schema: &Value) -> bool {
    let is_outside = |key: &str, target: &str| match key {
        "$ref" | "$dynamicRef" | "$recursiveRef" => !target.starts_with('#') && !target.starts_with("urn:"),
        "$schema" => !["http://json-schema.org/", "https://json-schema.org/"].iter().any(|it| target.starts_with(it)),
        _ => false,
    };
    match schema {
        Value::Object(map) => {
            map.iter().any(|(key, it)| it.as_str().is_some_and(|it| is_outside(key, it)) || refers_outside(it))
        }
        Value::Array(items) => items.iter().any(refers_outside),
        _ => false,
    }
}

fn traits_of(files: &BTreeMap<String, Arc<File>>) -> ChartTraits {
    static SIGNS: LazyLock<Regex> = LazyLock::new(|| {
        let random: &str = "rand[A-Z]|uuidv4|genCA|genPrivateKey|genSelfSigned|genSignedCert|htpasswd |bcrypt|now \\|";
        Regex::new(&format!(r#"(?-u)lookup [("$.]|APIVersions.*|KubeVersion|{random}"#)).expect("a valid pattern")
    });
    let mut traits = ChartTraits::default();
    // Values can be templates too.
    for (_, file) in files.iter().filter(|(path, _)| path.contains("templates/") || path.ends_with("values.yaml")) {
        for sign in SIGNS.find_iter(&file.bytes).map(|found| String::from_utf8_lossy(found.as_bytes())) {
            let is_probe: bool = sign.starts_with("APIVersions");
            traits.probed_apis.extend(sign.split('"').skip(1).step_by(2).filter(|_| is_probe).map(str::to_owned));
            traits.reads_apis |= is_probe;
            traits.looks_up |= sign.contains("lookup ");
            traits.reads_version |= sign.contains("KubeVersion");
            traits.is_random |= !is_probe && !sign.starts_with("lookup") && sign != "KubeVersion";
        }
    }
    traits
}
