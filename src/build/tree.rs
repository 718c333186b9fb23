//! Follows each root through the Kustomizations and HelmReleases that it applies.
//!
//! All trees go level by level, so that they share builds.

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use semver::Version;

use super::builder::{Builder, Order};
use super::chart::{self, ChartFault, ChartValues, Environment, chart_of};
use super::known::Known;
use super::kustomize::{Dialect, Recipe};
use super::output::Documents;
use super::post_build::{PostBuild, Substituted};
use super::roots::Root;
use super::source::{Locator, source_of};
use super::substitute::Strictness;
use super::variables::Values;
use crate::catalog::is_flux_group;
use crate::drift::release_of;
use crate::inventory::{
    BuiltObject, Cluster, Concealer, FileNode, Install, Kustomization, ObjectKey, Skip, SourceDoubt, State, Tree,
    is_flux_kustomization, is_helm_release, release_namespace,
};
use crate::yaml::{Node, Unknown, is_unknown_text};

const MAX_PASSES: usize = 4;
/// For one tree. Prefixes can make a cycle yield new names without end.
const MAX_KUSTOMIZATIONS: usize = 5000;

/// One pass through one tree.
struct Walk<'w, 'a> {
    root: &'w Root<'a>,
    install: Option<&'w Install>,
    release: Version,
    found: Vec<Kustomization<'a>>,
    /// The positions of those that are not built yet.
    pending: Vec<usize>,
    known: Known,
    /// The positions of those of each name.
    seen: FxHashMap<ObjectKey, Vec<usize>>,
}

enum Job {
    Build(Order),
    Render(Box<chart::Order>),
}

/// A position in the tree, what to do for it, and why a failure of that may not be Flux's.
struct Planned {
    position: usize,
    job: Result<Job, State>,
    doubt: Option<String>,
    source_doubt: Option<SourceDoubt>,
}

pub fn follow<'a>(builder: &mut Builder<'_, 'a>, roots: &[Root<'a>]) -> Vec<Tree<'a>> {
    let mut trees: Vec<Option<Tree<'a>>> = roots.iter().map(|_| None).collect();
    let mut unsettled: Vec<(usize, Known)> = (0..roots.len()).map(|position| (position, Known::default())).collect();
    for _ in 0..MAX_PASSES {
        let (positions, mut walks): (Vec<usize>, Vec<Walk<'_, 'a>>) = unsettled
            .drain(..)
            .map(|(position, known)| (position, Walk::new(&roots[position], known, builder)))
            .unzip();
        while walks.iter().any(|walk| !walk.pending.is_empty()) {
            let plans: Vec<Vec<Planned>> = walks.iter_mut().map(|walk| walk.plan(builder)).collect();
            let jobs = || plans.iter().flatten().filter_map(|planned| planned.job.as_ref().ok());
            builder.build_all(jobs().filter_map(|job| if let Job::Build(order) = job { Some(order) } else { None }));
            builder
                .render_all(jobs().filter_map(|job| if let Job::Render(order) = job { Some(&**order) } else { None }));
            walks.par_iter_mut().zip(plans).for_each(|(walk, plans)| walk.advance(builder, plans));
        }
        for (position, mut walk) in positions.into_iter().zip(walks) {
            unsettled.extend(std::mem::take(&mut walk.known).for_next_pass().map(|known| (position, known)));
            trees[position] = Some(walk.into_tree());
        }
    }
    trees.into_iter().flatten().collect()
}

fn path_of(definition: &Node) -> &str {
    definition.str_at("spec.path").or(definition.str_at("spec.chart.spec.chart")).unwrap_or_default()
}

fn substitute(kustomization: &mut Kustomization<'_>, known: &Known, builder: &Builder<'_, '_>, live: Option<&Cluster>) {
    let definition: &Node = &kustomization.definition.node;
    let values = Values::in_tree(definition, kustomization.is_exact, known, &builder.settings.given, live);
    // Unset variables are only recorded. Whether they fail depends on the release, and a rule decides that.
    let (strictness, documents) = (Strictness::Off, &builder.runner.documents);
    let done: Substituted =
        PostBuild { definition, values: &values, strictness, documents }.run(&kustomization.built.objects);
    (kustomization.objects, kustomization.unset) = (done.objects, done.unset);
    kustomization.unread_sources = done.unread_sources.into_iter().collect();
    if let Some(mut failure) = done.failure {
        failure.cause = builder.concealer.conceal_text(&failure.cause).into_owned();
        kustomization.state = State::Failed(failure);
    }
}

/// Gives a chart's object the release's namespace, if other Flux objects can refer to it.
fn in_namespace(object: Arc<BuiltObject>, namespace: &str, documents: &Documents) -> Arc<BuiltObject> {
    let key = ObjectKey::of(&object.node);
    let is_referred_to: bool = is_flux_group(&key.group) || matches!(&*key.kind, "ConfigMap" | "Secret");
    if !is_referred_to || !key.namespace.is_empty() || key.name.is_empty() {
        return object;
    }
    let mut placed: serde_json::Value = serde_json::json!(object.node);
    placed["metadata"]["namespace"] = namespace.into();
    documents.object(&placed.to_string(), false).unwrap_or(object)
}

impl<'w, 'a> Walk<'w, 'a> {
    fn new<'b: 'w>(root: &'w Root<'a>, mut known: Known, builder: &Builder<'b, 'a>) -> Self {
        let installs: &'w [Install] = &builder.inventory.installs;
        let install: Option<&'w Install> = root.install.map(|position| &installs[position]);
        let release: Version = release_of(install.unwrap_or(&installs[0]));
        root.around.iter().for_each(|object| known.add(object));
        let mut walk =
            Self { root, install, release, found: Vec::new(), pending: Vec::new(), known, seen: FxHashMap::default() };
        root.starts.iter().for_each(|start| walk.add(start.clone(), builder.concealer));
        walk
    }

    fn add(&mut self, mut new: Kustomization<'a>, concealer: &Concealer) {
        let node: &Node = &new.definition.node;
        let key = ObjectKey::of(node);
        let name: String =
            if key.namespace.is_empty() { key.name.to_string() } else { format!("{}/{}", key.namespace, key.name) };
        let above = std::iter::successors(new.parent, |(parent, _)| self.found[*parent].parent);
        let renderings = above.filter_map(|(parent, _)| self.found[parent].built.rendering.as_ref());
        let name: String = renderings.fold(name, |name, rendering| rendering.conceal(&name));
        new.name = Unknown::as_variables(&concealer.conceal_text(&name)).into();
        new.is_remote |= !node.at("spec.kubeConfig").is_null();
        let ancestors = std::iter::successors(new.parent, |(parent, _)| self.found[*parent].parent);
        let is_same = |a: &Option<FileNode<'a>>| {
            a.as_ref().zip(new.origin.as_ref()).is_some_and(|(a, b)| std::ptr::eq(a.node, b.node))
        };
        let repeats: bool = ancestors
            .map(|(parent, _)| &self.found[parent])
            .any(|ancestor| is_same(&ancestor.origin) && path_of(&ancestor.definition.node) == path_of(node));
        let namesakes: &mut Vec<usize> = self.seen.entry(key).or_default();
        let is_twin = |other: &usize| self.found[*other].definition.node.at("spec").same_data(node.at("spec"));
        // Past the limit nothing is built, so there is no work to spare.
        if !repeats && (self.found.len() > MAX_KUSTOMIZATIONS || !namesakes.iter().any(is_twin)) {
            namesakes.push(self.found.len());
            self.pending.push(self.found.len());
            self.found.push(new);
        }
    }

    /// Charts wait until every Kustomization is built, since any may hold their sources and values.
    fn plan(&mut self, builder: &mut Builder<'_, 'a>) -> Vec<Planned> {
        let renders: bool = self.pending.iter().all(|position| self.found[*position].is_release());
        let due: Vec<usize> =
            self.pending.extract_if(.., |position| self.found[*position].is_release() == renders).collect();
        let install: &Install = self.install.unwrap_or(&builder.inventory.installs[0]);
        let mut environment: Option<Arc<Environment>> = None;
        let mut plans: Vec<Planned> = Vec::new();
        for position in due {
            let kustomization: &Kustomization<'a> = &self.found[position];
            let mut locator = Locator {
                inventory: builder.inventory,
                sources: &mut builder.sources,
                known: &self.known,
                home: &self.root.home,
                near: kustomization.origin.as_ref().map_or(&self.root.home, |origin| origin.file.directory()),
                home_source: self.root.home_source.as_ref(),
                allows_remote_charts: builder.settings.allow_remote_charts,
            };
            let definition: &Node = &kustomization.definition.node;
            let planned: Result<(Job, Option<SourceDoubt>), State> = if position >= MAX_KUSTOMIZATIONS {
                let why =
                    format!("the tree has more than the limit of {MAX_KUSTOMIZATIONS} Kustomizations and HelmReleases");
                Err(State::Skipped(Skip::Other(why)))
            } else if renders {
                chart_of(definition, &mut locator).map_err(State::Skipped).and_then(|(chart, doubt)| {
                    let values = ChartValues::of(definition, &self.known, &builder.settings.given);
                    let environment = environment.get_or_insert_with(|| builder.environment(install)).clone();
                    let order =
                        chart::Order::new(definition, chart, values.map_err(ChartFault::into_state)?, environment);
                    Ok((Job::Render(Box::new(order)), doubt))
                })
            } else {
                self.order_for(definition, &mut locator)
                    .map(|(order, doubt)| (Job::Build(order), doubt))
                    .map_err(State::Skipped)
            };
            let source_doubt: Option<SourceDoubt> = planned.as_ref().ok().and_then(|(_, doubt)| doubt.clone());
            let doubt: Option<String> = self
                .doubt_about(kustomization, builder)
                .map(str::to_owned)
                .or(source_doubt.as_ref().map(ToString::to_string));
            plans.push(Planned { position, job: planned.map(|(job, _)| job), doubt, source_doubt });
        }
        plans
    }

    fn order_for(
        &self,
        definition: &Node,
        locator: &mut Locator<'_, '_>,
    ) -> Result<(Order, Option<SourceDoubt>), Skip> {
        let (source, path) = (source_of(definition), path_of(definition));
        let components = definition.at("spec.components").items().iter().filter_map(Node::as_str);
        if [path, &source.name].into_iter().chain(components).any(is_unknown_text) {
            return Err(Skip::UnknownPath);
        }
        let found = locator.find(&source, path, 0)?;
        let recipe = Recipe::new(definition.at("spec"), Dialect::of(&self.release));
        Ok((Order { artifact: found.artifact, recipe }, found.doubt))
    }

    /// Why Flux may not fail where this build does.
    fn doubt_about(&self, it: &Kustomization<'a>, builder: &Builder<'_, 'a>) -> Option<&'static str> {
        // The operator's own Kustomization is in no file, and builds all the same.
        let is_operators: bool = it.is_real && it.parent.is_none() && self.root.home_source.is_some();
        let is_other_kustomize: bool =
            self.release.major < 2 || builder.runner.kustomize.version.as_ref().is_none_or(|it| it.major != 5);
        let doubts = [
            (!it.is_real, "no known Kustomization builds this directory"),
            (
                !it.is_exact && !is_operators && it.is_release(),
                "what applies this HelmRelease is not known, and may change it",
            ),
            (!it.is_exact && !is_operators, "what applies this Kustomization is not known, and may change it"),
            (it.definition.node.at("spec.suspend").as_bool() == Some(true), "it is suspended"),
            (is_other_kustomize && !it.is_release(), "Flux builds with another kustomize"),
        ];
        doubts.into_iter().find(|(holds, _)| *holds).map(|(_, why)| why)
    }

    fn advance(&mut self, builder: &Builder<'_, 'a>, plans: Vec<Planned>) {
        for Planned { position, job, doubt, source_doubt } in &plans {
            let kustomization: &mut Kustomization<'a> = &mut self.found[*position];
            kustomization.source_doubt = source_doubt.clone();
            match job {
                Ok(Job::Build(order)) => (kustomization.built, kustomization.state) = builder.result(order),
                Ok(Job::Render(order)) => {
                    (kustomization.built, kustomization.state) = builder.rendering(order);
                    kustomization.is_exact &= !order.settings.has_unknowns && doubt.is_none();
                    kustomization.unread_sources = order.values.unread.clone();
                }
                Err(state) => kustomization.state = state.clone(),
            }
            // A Kustomization often takes its variables from a ConfigMap that it, or one beside it, applies.
            let is_local: bool = !kustomization.is_remote && !kustomization.is_release();
            let fixed = kustomization.built.objects.iter().filter(|it| is_local && !it.text.contains('$'));
            fixed.for_each(|object| self.known.add(object));
        }
        let live = self.install.and_then(|install| builder.inventory.clusters.get(install.live?));
        let doubts: HashMap<usize, &Option<String>> = plans.iter().map(|it| (it.position, &it.doubt)).collect();
        self.found.par_iter_mut().enumerate().for_each(|(position, kustomization)| {
            let Some(doubt) = doubts.get(&position) else { return };
            match kustomization.is_release() {
                true => kustomization.objects = kustomization.built.objects.clone(),
                false => substitute(kustomization, &self.known, builder, live),
            }
            if let State::Failed(failure) = &mut kustomization.state {
                failure.doubt = (*doubt).clone().or(failure.doubt.take());
                if kustomization.is_release() && !kustomization.is_real {
                    kustomization.state =
                        State::Skipped(Skip::Other("a chart's own values are not enough for it".to_owned()));
                }
            }
        });
        plans.iter().for_each(|planned| self.add_children(planned.position, builder));
    }

    fn add_children(&mut self, parent: usize, builder: &Builder<'_, 'a>) {
        for index in 0..self.found[parent].objects.len() {
            let by: &Kustomization<'a> = &self.found[parent];
            let mut object: Arc<BuiltObject> = by.objects[index].clone();
            if by.is_release() {
                object = in_namespace(object, release_namespace(&by.definition.node), &builder.runner.documents);
            }
            if !by.is_remote {
                self.known.add(&object);
            }
            if is_flux_kustomization(&object.node) || is_helm_release(&object.node) {
                // A Kustomization above may yet give a HelmRelease values, and unknown values may shape what a chart emits.
                let may_be_whole: bool = !by.is_release() && !is_helm_release(&object.node);
                let child = Kustomization {
                    parent: Some((parent, index)),
                    origin: by.built.origins[index].clone(),
                    is_real: true,
                    is_exact: by.is_exact || (may_be_whole && !Unknown::Variable.is_in(&object.text)),
                    is_remote: by.is_remote,
                    definition: object,
                    ..Kustomization::default()
                };
                self.add(child, builder.concealer);
            }
        }
    }

    fn into_tree(self) -> Tree<'a> {
        let mut reads: Vec<_> = self.found.iter().flat_map(|it| &it.built.reads).copied().collect();
        reads.sort_unstable();
        reads.dedup();
        // Flux's own manifests hold no Kustomization.
        let is_followed = |kustomization: &Kustomization<'a>| match &kustomization.state {
            State::Built | State::Skipped(Skip::FluxManifests) => true,
            State::Skipped(Skip::RemoteBases(bases)) => {
                !kustomization.objects.is_empty() && bases.iter().all(|base| base.contains("github.com/fluxcd/flux2/"))
            }
            _ => false,
        };
        let is_complete: bool =
            self.found.iter().filter(|it| !it.is_release()).all(is_followed) && self.found.iter().any(|it| it.is_real);
        Tree {
            name: self.root.name.clone(),
            install: self.root.install,
            kustomizations: self.found,
            is_complete,
            reads,
        }
    }
}
