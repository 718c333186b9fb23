//! One order from its chart to its objects, each traced to its template.

use std::collections::BTreeSet;

use serde_json::json;

use super::contents::Chart;
use super::failure::{self, HelmError, Stage};
use super::order::{Capabilities, Order};
use super::post_render::{Emitted, PostRenderers, Refusal, split};
use super::{Helm, leaves};
use crate::build::kustomize::{Dialect, Runner};
use crate::catalog::RetiredApi;
use crate::inventory::{
    Built, Concealer, Culprit, Difference, Failure, FileNode, ObjectKey, Rendering, Repository, SHORTEST_SECRET,
    Sensitive, Skip, SourceFile, State, hook_events,
};
use crate::yaml::{Node, Path, Span};

pub struct Renderer<'r, 'a> {
    pub helm: &'r Helm,
    pub runner: &'r Runner,
    pub repository: &'a Repository,
    pub concealer: &'r Concealer,
    pub chart: &'r Chart,
    pub order: &'r Order,
}

fn skipped(why: impl Into<String>) -> State {
    State::Skipped(Skip::Other(why.into()))
}

fn retired_apis(objects: &[Emitted]) -> impl Iterator<Item = (&str, &str, &'static RetiredApi)> {
    objects.iter().filter_map(|it| {
        let (api, kind) = (it.node().str_at("apiVersion")?, it.node().str_at("kind")?);
        Some((api, kind, RetiredApi::find(api, kind)?))
    })
}

impl<'a> Renderer<'_, 'a> {
    pub fn render(&self) -> (Built<'a>, State) {
        let Order { values, settings, .. } = self.order;
        let mut own: Vec<String> = leaves(&values.merged);
        own.retain(|value| value.len() >= SHORTEST_SECRET && *value != settings.name && *value != settings.namespace);
        let values: Vec<Sensitive> = self.chart.lacking(own).into_iter().map(Sensitive::new).collect();
        let mut rendering = Rendering {
            traits: self.chart.traits.clone(),
            chart_version: self.chart.version(),
            chart_digest: self.chart.digest,
            values,
            ..Rendering::default()
        };
        let scanned = self.chart.named.values().filter_map(|file| self.repository.find(file.scanned_path.as_ref()?));
        let reads = scanned.map(|file| file.id).collect();
        match self.objects(&mut rendering) {
            Ok(objects) => {
                let objects = objects.into_iter().filter_map(|it| Some((self.scanned(&it.template), it.object?)));
                let (templates, objects): (Vec<Option<&'a SourceFile>>, Vec<_>) = objects.unzip();
                let origins = templates.iter().zip(&objects).map(|(file, object)| origin_in((*file)?, &object.node));
                rendering.templates = templates.iter().map(|file| file.map(|file| file.id)).collect();
                (Built { origins: origins.collect(), objects, reads, rendering: Some(rendering) }, State::Built)
            }
            Err(state) => (Built { reads, ..Built::default() }, state),
        }
    }

    fn scanned(&self, template: &str) -> Option<&'a SourceFile> {
        self.repository.find(self.chart.file(template)?.scanned_path.as_ref()?)
    }

    fn may_store(&self) -> bool {
        let given: String = json!([self.order.values.merged, self.order.settings]).to_string();
        !self.order.values.reads_secret && self.concealer.conceal_text(&given) == given
    }

    fn emitted(
        &self,
        capabilities: &Capabilities,
        skips_schema: bool,
    ) -> Result<Result<Vec<Emitted>, HelmError>, State> {
        let request = self.order.request(capabilities, skips_schema);
        let answer = self.helm.template(self.chart, &request, self.may_store()).map_err(skipped)?;
        Ok(answer
            .map(|printed| split(&printed, &self.runner.documents))
            .map_err(|error| failure::read(&error, self.chart)))
    }

    fn objects(&self, rendering: &mut Rendering) -> Result<Vec<Emitted>, State> {
        let Order { environment, settings, .. } = self.order;
        let skips_schema: bool = settings.skips_schema || settings.has_unknowns || self.chart.has_remote_schema;
        let emitted = match self.emitted(&environment.today, skips_schema)? {
            Err(HelmError { stage: Stage::Schema, .. }) => {
                rendering.differences.push(Difference::InvalidSchema);
                self.emitted(&environment.today, true)?
            }
            other => other,
        };
        let emitted: Vec<Emitted> = emitted.map_err(|error| self.state_after(error, rendering))?;
        if let Some((minor, later)) = &environment.later
            && retired_apis(&emitted).any(|(.., row)| row.removed <= *minor)
            && let Ok(then) = self.emitted(later, true)?
        {
            let kept: BTreeSet<(&str, &str)> = retired_apis(&then).map(|(api, kind, _)| (api, kind)).collect();
            let dropped = retired_apis(&emitted).filter(|(api, kind, _)| !kept.contains(&(api, kind)));
            rendering.outgrown = dropped.map(|(api, kind, _)| (api.to_owned(), kind.to_owned())).collect();
        }
        rendering.refused_kubernetes = self.refused_kubernetes()?;
        let (mut crds, templates): (Vec<Emitted>, Vec<Emitted>) = emitted.into_iter().partition(Emitted::is_in_crds);
        crds.retain(|it| !settings.skips_crds && it.object.is_some());
        let strays = crds.extract_if(.., |it| it.node().str_at("kind") != Some("CustomResourceDefinition"));
        rendering.differences.extend(strays.map(|it| Difference::NoCrd(ObjectKey::of(it.node()))));
        let mut objects: Vec<Emitted> = self.post_rendered(templates, rendering)?;
        objects.retain(|it| match hook_events(it.node()) {
            Some(events) if events.split(',').all(|event| event.trim().starts_with("test")) => settings.runs_tests,
            Some(_) => settings.runs_hooks,
            None => true,
        });
        rendering.crds = crds.len();
        Ok([crds, objects].concat())
    }

    /// The first minor on the way to the target that the chart's `kubeVersion` refuses.
    fn refused_kubernetes(&self) -> Result<Option<u64>, State> {
        let environment = &self.order.environment;
        let Some((target, later)) = environment.later.as_ref().filter(|_| self.chart.limits_kubernetes()) else {
            return Ok(None);
        };
        let refuses = |minor: u64, patch: u64| -> Result<bool, State> {
            let emitted =
                self.emitted(&Capabilities { kubernetes: format!("1.{minor}.{patch}"), ..later.clone() }, true)?;
            Ok(matches!(emitted, Err(HelmError { stage: Stage::KubernetesVersion, .. })))
        };
        let mut first: Option<u64> = None;
        for minor in (environment.installed_minor + 1..=*target).rev() {
            // A range may leave out only the first or the last patches of a minor.
            if !refuses(minor, 0)? || !refuses(minor, 99)? {
                break;
            }
            first = Some(minor);
        }
        Ok(first)
    }

    fn post_rendered(&self, all: Vec<Emitted>, rendering: &mut Rendering) -> Result<Vec<Emitted>, State> {
        let Order { environment, settings, .. } = self.order;
        let dialect = Dialect { annotates_origin: false, merges_images: false };
        let renderers = PostRenderers {
            runner: self.runner,
            specs: &settings.post_renderers,
            dialect,
            may_store: self.may_store(),
        };
        let (hooks, plain): (Vec<Emitted>, Vec<Emitted>) = all.iter().cloned().partition(Emitted::is_hook);
        let without_hooks = || renderers.run(plain.clone()).map(|objects| [objects, hooks.clone()].concat());
        let result: Result<Vec<Emitted>, Refusal> =
            match (settings.hook_strategy.as_deref(), environment.post_renders_hooks) {
                _ if hooks.is_empty() => renderers.run(all),
                (Some("nohooks"), _) => without_hooks(),
                (Some("separate"), _) => renderers
                    .run(plain.clone())
                    .and_then(|objects| Ok([objects, renderers.run(hooks.clone())?].concat())),
                (Some(_), _) => renderers.run(all),
                (None, is_combined) => match (without_hooks(), renderers.run(all)) {
                    (Ok(objects), Err((fault, _))) if fault.is_broken => {
                        rendering.differences.push(Difference::HooksFail(rendering.conceal(&fault.cause)));
                        Ok(objects)
                    }
                    (Ok(before), Ok(after)) => {
                        let is_kept = |hook: &&Emitted| after.iter().any(|it| it.node().same_data(hook.node()));
                        let patched = hooks.iter().filter(|hook| hook.object.is_some() && !is_kept(hook));
                        rendering
                            .differences
                            .extend(patched.map(|hook| Difference::HookPatched(ObjectKey::of(hook.node()))));
                        Ok(if is_combined == Some(true) { after } else { before })
                    }
                    (Err(_), combined) if is_combined != Some(false) => combined,
                    (before, _) => before,
                },
            };
        result.map_err(|(fault, position)| {
            let cause: String = self.concealer.conceal_text(&rendering.conceal(&fault.cause)).into_owned();
            if !fault.is_broken {
                return skipped(cause);
            }
            let field: Path = Path::default().keys("spec.postRenderers");
            let in_template = || self.line(&(fault.file.clone()?, 1));
            let culprit = position.map(|it| Culprit::Field(field.index(it))).or_else(in_template);
            self.failed_unless(self.uncertainty(), format!("post-rendering fails: {cause}"), culprit)
        })
    }

    fn line(&self, (template, line): &(String, u32)) -> Option<Culprit> {
        let file: &SourceFile = self.scanned(template)?;
        let span: Span = file.line(*line)?;
        let indent: usize = span.range().len() - file.text[span.range()].trim_start().len();
        Some(Culprit::Line(file.locate(Span::new(span.range().start + indent..span.range().end))))
    }

    /// Why a failure here may be none in the cluster.
    fn uncertainty(&self) -> Option<&'static str> {
        let traits = &self.chart.traits;
        let reasons = [
            (self.order.settings.has_unknowns, "it does not render without values that are not known here"),
            (traits.looks_up, "it does not render without the objects that it looks up in the cluster"),
            (traits.reads_apis, "it does not render here, where the cluster's own APIs are not all known"),
            (traits.reads_version && !self.order.environment.knows_version, UNKNOWN_VERSION),
        ];
        reasons.into_iter().find(|(holds, _)| *holds).map(|(_, why)| why)
    }

    fn failed_unless(&self, uncertainty: Option<&str>, cause: String, culprit: Option<Culprit>) -> State {
        let culprit: Culprit = culprit.unwrap_or_else(|| Culprit::Field(Path::default().keys("metadata.name")));
        uncertainty.map_or(State::Failed(Failure { cause, culprit, doubt: None }), skipped)
    }

    fn state_after(&self, HelmError { stage, cause, at }: HelmError, rendering: &Rendering) -> State {
        let environment = &self.order.environment;
        let is_older: bool = self.helm.program().is_ok_and(|program| program.version.major < 4);
        let is_own_text: bool = matches!(stage, Stage::Refusal | Stage::Execution | Stage::KubernetesVersion);
        let cause: String =
            if is_own_text { cause } else { self.concealer.conceal_text(&rendering.conceal(&cause)).into_owned() };
        let uncertainty: Option<&str> = match stage {
            Stage::Unknown => return skipped(format!("helm failed: {cause}")),
            Stage::Loading if is_older && cause.contains("not defined") => {
                Some("it needs a newer helm than the one on PATH")
            }
            Stage::Loading | Stage::Schema | Stage::Values => None,
            Stage::KubernetesVersion => (!environment.knows_version).then_some(UNKNOWN_VERSION),
            Stage::Refusal | Stage::Execution => self.uncertainty(),
        };
        let culprit: Option<Culprit> = at.as_ref().and_then(|at| self.line(at));
        let elsewhere: String =
            at.filter(|_| culprit.is_none()).map(|(file, line)| format!(" ({file}:{line})")).unwrap_or_default();
        let in_values = || (stage == Stage::Values).then(|| Culprit::Field(Path::default().keys("spec.values")));
        let mut state: State = self.failed_unless(uncertainty, cause + &elsewhere, culprit.or_else(in_values));
        if let State::Failed(failure) = &mut state
            && stage == Stage::Values
            && !environment.has_strict_schemas
        {
            failure.doubt = Some("this Flux checks values with another library".to_owned());
        }
        state
    }
}

const UNKNOWN_VERSION: &str =
    "it does not render for the Kubernetes that is assumed; name the whole version with --kubernetes-version";

/// The document of a template that gave `object`. A field that an action writes agrees with anything.
fn origin_in<'a>(template: &'a SourceFile, object: &Node) -> Option<FileNode<'a>> {
    let likeness = |file_node: &FileNode<'a>, field: &str| match file_node.node.str_at(field) {
        own if own == object.str_at(field) => 2,
        own => u8::from(own.is_some_and(crate::yaml::is_unknown_text)),
    };
    let candidates: Vec<FileNode<'a>> =
        FileNode::objects(template).filter(|file_node| likeness(file_node, "kind") > 0).collect();
    let rank =
        |file_node: &FileNode<'a>| ["kind", "apiVersion", "metadata.name"].map(|field| likeness(file_node, field));
    candidates.into_iter().rev().max_by_key(rank)
}
