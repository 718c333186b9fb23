//! The flags that say how to build what the clusters apply.

use crate::catalog::Release;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};

use super::private_file::user_directory;
use crate::build::{Given, NamedSource, Settings, parse_source};
use crate::config::Config;
use crate::finding::shell_word;
use crate::inventory::{FileKind, FileNode, Sensitive, SourceFile, Text, is_variable_name};
use crate::yaml::{Encoding, Node, Span};

const DEFAULT_TIMEOUT: u64 = 60;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Building")]
pub struct BuildArgs {
    /// Read the files only, and run no kustomize or helm
    #[arg(long, conflicts_with = "require_build")]
    no_build: bool,
    /// Exit 3 unless every Kustomization and HelmRelease could be built
    #[arg(long)]
    require_build: bool,
    /// The value of a postBuild variable that Git lacks; repeatable
    #[arg(long, value_name = "NAME=VALUE")]
    var: Vec<String>,
    /// A file of the ConfigMaps and Secrets that substituteFrom or valuesFrom names and Git lacks; repeatable
    #[arg(long, value_name = "FILE")]
    vars: Vec<PathBuf>,
    /// The directory that holds a source, where its URL does not tell; repeatable
    #[arg(long, value_name = "NAMESPACE/NAME=DIR", value_parser = parse_source)]
    source: Vec<NamedSource>,
    /// Let kustomize fetch the remote bases that a kustomization names
    #[arg(long)]
    allow_remote_bases: bool,
    /// Let helm pull charts from registries, with your own credentials
    #[arg(long)]
    allow_remote_charts: bool,
    /// How long one run of kustomize or helm may take [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..=86_400))]
    build_timeout: Option<u64>,
}

/// It holds the values of variables.
impl std::fmt::Debug for BuildArgs {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.words())
    }
}

impl BuildArgs {
    pub fn settings(&self, config: &Config, target: &Release) -> Result<Settings> {
        let mut given = Given { values: config.variables.clone(), objects: Vec::new() };
        for (position, setting) in self.var.iter().enumerate() {
            // The message must not quote what may be a secret.
            let parts = setting.split_once('=').filter(|(name, _)| is_variable_name(name));
            let (name, value) = parts.with_context(|| {
                format!("--var number {}: expected NAME=VALUE, with a name of letters, digits and `_`", position + 1)
            })?;
            given.values.insert(name.to_owned(), Sensitive::new(value.to_owned()));
        }
        for path in &self.vars {
            given.objects.extend(read_variables(path).context("--vars")?);
        }
        Ok(Settings {
            is_wanted: !self.no_build,
            is_required: self.require_build,
            traces_every_object: false,
            allow_remote_bases: self.allow_remote_bases,
            allow_remote_charts: self.allow_remote_charts,
            target: Some(target.clone()),
            timeout: Duration::from_secs(self.build_timeout.unwrap_or(DEFAULT_TIMEOUT)),
            cache: user_directory("XDG_CACHE_HOME", ".cache").ok().map(|directory| directory.join("builds")),
            sources: self.source.clone(),
            given,
        })
    }

    /// As words of a command, each after a space. A variable's value is never printed, so `--var` is left out.
    pub fn words(&self) -> String {
        let switches = [
            ("--no-build", self.no_build),
            ("--require-build", self.require_build),
            ("--allow-remote-bases", self.allow_remote_bases),
            ("--allow-remote-charts", self.allow_remote_charts),
        ];
        let switches = switches.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.to_owned());
        let files = self.vars.iter().map(|path| format!("--vars={}", path.display()));
        let sources =
            self.source.iter().map(|it| format!("--source={}/{}={}", it.namespace, it.name, it.directory.display()));
        let timeout = self.build_timeout.map(|seconds| format!("--build-timeout={seconds}"));
        switches.chain(files).chain(sources).chain(timeout).map(|word| format!(" {}", shell_word(&word))).collect()
    }
}

fn read_variables(path: &Path) -> Result<Vec<Node>> {
    let name: String = path.display().to_string();
    let bytes: Vec<u8> = fs::read(path).with_context(|| format!("cannot read {name}"))?;
    let (text, encoding) = Encoding::decode(&bytes);
    let file = SourceFile::new(path, &name, FileKind::Manifest, Text::new(&text), encoding);
    if let Some(error) = file.documents().iter().find_map(|document| document.root.as_ref().err()) {
        // The parser's own message could quote a value.
        bail!("{}: this is not valid YAML", file.locate(Span::new(error.offset..error.offset)));
    }
    let mut objects: Vec<Node> = Vec::new();
    for object in FileNode::objects(&file) {
        let is_holder: bool = matches!(object.node.str_at("kind"), Some("ConfigMap" | "Secret"));
        let is_named: bool = object.node.str_at("metadata.name").is_some();
        ensure!(is_holder && is_named, "{}: expected a ConfigMap or a Secret, with a name", object.location());
        objects.push(object.node.clone());
    }
    ensure!(!objects.is_empty(), "{name} holds no ConfigMap or Secret");
    Ok(objects)
}
