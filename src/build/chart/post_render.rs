//! From what helm prints to the objects of a release: CRDs, hooks and post-renderers.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::{Value, json};

use crate::build::kustomize::{Dialect, Fault, Recipe, Runner};
use crate::build::output::Documents;
use crate::build::source::Artifact;
use crate::inventory::{BuiltObject, ObjectKey, hook_events};
use crate::repo::files::{Content, Files};
use crate::yaml::{self, Node};

/// One document that a template gave.
#[derive(Clone)]
pub struct Emitted {
    /// The template's path as helm prints it.
    pub template: Arc<str>,
    pub text: Arc<str>,
    /// None if it cannot be read here. kustomize then says whether Flux can.
    pub object: Option<Arc<BuiltObject>>,
}

impl Emitted {
    pub fn node(&self) -> &Node {
        self.object.as_ref().map_or(Node::absent(), |object| &object.node)
    }

    pub fn is_hook(&self) -> bool {
        self.object.as_ref().map_or_else(|| self.text.contains("helm.sh/hook"), |it| hook_events(&it.node).is_some())
    }

    /// Whether it lies in the `crds` directory of its chart.
    pub fn is_in_crds(&self) -> bool {
        self.template.split('/').skip(1).step_by(2).find(|part| *part != "charts") == Some("crds")
    }
}

pub fn split(printed: &str, documents: &Documents) -> Vec<Emitted> {
    static MARKER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^---(?:[ \t\r].*)?$").expect("a valid pattern"));
    let mut template: Arc<str> = Arc::default();
    let emitted = MARKER.split(printed).filter_map(|text| {
        if let Some(named) = text.strip_prefix("\n# Source: ") {
            template = named.lines().next().unwrap_or_default().into();
        }
        let object: Option<Arc<BuiltObject>> = documents.object(text, false);
        let is_empty: bool =
            object.as_ref().map_or_else(|| yaml::parse(text).is_empty(), |it| it.node.entries().is_empty());
        let text: Arc<str> = object.as_ref().map_or_else(|| text.into(), |object| object.text.clone());
        (!is_empty).then(|| Emitted { template: template.clone(), text, object })
    });
    emitted.collect()
}

/// A failure, with the post-renderer at fault if it has one.
pub type Refusal = (Fault, Option<usize>);

pub struct PostRenderers<'p> {
    pub runner: &'p Runner,
    /// The `kustomize` field of each post-renderer.
    pub specs: &'p [Value],
    pub dialect: Dialect,
    pub may_store: bool,
}

impl PostRenderers<'_> {
    /// Flux passes every release through kustomize's library to label it, which matters only for odd objects.
    pub fn run(&self, mut objects: Vec<Emitted>) -> Result<Vec<Emitted>, Refusal> {
        let mut seen: HashSet<ObjectKey> = HashSet::new();
        let mut is_plain = |it: &Emitted| {
            let key = ObjectKey::of(it.node());
            !key.kind.is_empty() && !key.kind.ends_with("List") && !key.name.is_empty() && seen.insert(key)
        };
        if !objects.iter().all(&mut is_plain) {
            objects = self.kustomize(&objects, &json!({})).map_err(|fault| (fault, None))?;
        }
        for (position, spec) in self.specs.iter().enumerate() {
            if !objects.is_empty() {
                objects = self.kustomize(&objects, spec).map_err(|fault| (fault, Some(position)))?;
            }
        }
        Ok(objects)
    }

    fn kustomize(&self, objects: &[Emitted], spec: &Value) -> Result<Vec<Emitted>, Fault> {
        let file = |(position, it): (usize, &Emitted)| {
            (format!("{position:06}.yaml"), Content::Made(it.text.as_bytes().into()))
        };
        let files: Files = objects.iter().enumerate().map(file).collect();
        let spec: Node = serde_json::from_value(spec.clone()).unwrap_or_default();
        let recipe = Recipe::new(&spec, self.dialect);
        let from_file =
            |path: &str| objects.get(path.trim_start_matches("./").strip_suffix(".yaml")?.parse::<usize>().ok()?);
        let built =
            self.runner.build(&Artifact::unfiltered(files, true), &recipe, self.may_store).output.map_err(|fault| {
                Fault { file: fault.file.as_deref().and_then(from_file).map(|it| it.template.to_string()), ..fault }
            })?;
        let traced = built.iter().map(|object| {
            let namesake = || objects.iter().find(|it| ObjectKey::of(it.node()) == ObjectKey::of(&object.node));
            let origin: Option<&Emitted> = object.file.as_deref().and_then(from_file).or_else(namesake);
            let template: Arc<str> = origin.map(|it| it.template.clone()).unwrap_or_default();
            Emitted { template, text: json!(object.node).to_string().into(), object: Some(object.clone()) }
        });
        Ok(traced.collect())
    }
}
