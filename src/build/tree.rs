//! Follows each root through the Kustomizations that it applies. All trees go level by level, so that they share builds.

use std::collections::HashSet;
use std::sync::Arc;

use rayon::prelude::*;
use semver::Version;

use super::builder::{Builder, Order};
use super::known::Known;
use super::kustomize::{Dialect, Recipe};
use super::post_build::{PostBuild, Substituted};
use super::roots::Root;
use super::source::{Locator, source_of};
use super::substitute::Strictness;
use super::variables::Values;
use crate::drift::release_of;
use crate::inventory::{
    BuiltObject, Concealer, Install, Kustomization, ObjectKey, Place, Skip, State, Tree, is_flux_kustomization,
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
    /// Those before it are built.
    next: usize,
    known: Known,
    seen: HashSet<(ObjectKey, String)>,
}

/// What to build for a Kustomization, why a failure of that may not be Flux's, and why its files may not be.
type Planned = Result<(Order, Option<String>, Option<String>), Skip>;

pub fn follow<'a>(builder: &mut Builder<'_, 'a>, roots: &[Root<'a>]) -> Vec<Tree<'a>> {
    let mut trees: Vec<Option<Tree<'a>>> = roots.iter().map(|_| None).collect();
    let mut unsettled: Vec<(usize, Known)> = (0..roots.len()).map(|position| (position, Known::default())).collect();
    for _ in 0..MAX_PASSES {
        let (positions, mut walks): (Vec<usize>, Vec<Walk<'_, 'a>>) = unsettled
            .drain(..)
            .map(|(position, known)| (position, Walk::new(&roots[position], known, builder)))
            .unzip();
        while walks.iter().any(|walk| walk.next < walk.found.len()) {
            let plans: Vec<Vec<Planned>> = walks.iter_mut().map(|walk| walk.plan(builder)).collect();
            builder.build_all(plans.iter().flatten().flatten().map(|(order, ..)| order));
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
    definition.str_at("spec.path").unwrap_or_default()
}

impl<'w, 'a> Walk<'w, 'a> {
    fn new<'b: 'w>(root: &'w Root<'a>, mut known: Known, builder: &Builder<'b, 'a>) -> Self {
        let installs: &'w [Install] = &builder.inventory.installs;
        let install: Option<&'w Install> = root.install.map(|position| &installs[position]);
        let release: Version = release_of(install.unwrap_or(&installs[0]));
        root.around.iter().for_each(|object| known.add(object));
        let mut walk = Self { root, install, release, found: Vec::new(), next: 0, known, seen: HashSet::new() };
        root.starts.iter().for_each(|start| walk.add(start.clone(), builder.concealer));
        walk
    }

    fn add(&mut self, mut new: Kustomization<'a>, concealer: &Concealer) {
        let node: &Node = &new.definition.node;
        let key = ObjectKey::of(node);
        let name: String =
            if key.namespace.is_empty() { key.name.to_string() } else { format!("{}/{}", key.namespace, key.name) };
        new.name = Unknown::as_variables(&concealer.conceal_text(&name)).into();
        new.is_remote |= !node.at("spec.kubeConfig").is_null();
        let ancestors = std::iter::successors(new.parent, |(parent, _)| self.found[*parent].parent);
        let is_same = |a: &Option<Place<'a>>| {
            a.as_ref().zip(new.origin.as_ref()).is_some_and(|(a, b)| std::ptr::eq(a.node, b.node))
        };
        let repeats: bool = ancestors
            .map(|(parent, _)| &self.found[parent])
            .any(|ancestor| is_same(&ancestor.origin) && path_of(&ancestor.definition.node) == path_of(node));
        if !repeats && self.seen.insert((key, serde_json::json!(node.at("spec")).to_string())) {
            self.found.push(new);
        }
    }

    fn plan(&mut self, builder: &mut Builder<'_, 'a>) -> Vec<Planned> {
        let version: Option<&Version> = builder.runner.kustomize.version.as_ref();
        let (home, home_source) = (self.root.home.as_path(), self.root.home_source.as_ref());
        let mut locator = Locator {
            inventory: builder.inventory,
            sources: &mut builder.sources,
            known: &self.known,
            home,
            near: home,
            home_source,
        };
        let plan = |(position, kustomization): (usize, &Kustomization<'a>)| {
            let definition: &Node = &kustomization.definition.node;
            let (source, path) = (source_of(definition), path_of(definition));
            if position >= MAX_KUSTOMIZATIONS {
                return Err(Skip::Other(format!(
                    "the tree has more than the limit of {MAX_KUSTOMIZATIONS} Kustomizations"
                )));
            }
            let components = definition.at("spec.components").items().iter().filter_map(Node::as_str);
            if [path, &source.name].into_iter().chain(components).any(is_unknown_text) {
                return Err(Skip::UnknownPath);
            }
            locator.near = kustomization.origin.as_ref().map_or(home, |origin| origin.file.directory());
            let found = locator.find(&source, path, 0)?;
            let doubts = [
                (!kustomization.is_real, "no known Kustomization builds this directory"),
                (!kustomization.is_exact, "what applies this Kustomization is not known, and may change it"),
                (definition.at("spec.suspend").as_bool() == Some(true), "it is suspended"),
                (
                    self.release.major < 2 || version.is_none_or(|it| it.major != 5),
                    "Flux builds with another kustomize",
                ),
            ];
            // The operator's own Kustomization is in no file, and builds all the same.
            let is_operators: bool = kustomization.is_real && kustomization.parent.is_none() && home_source.is_some();
            let mut doubts =
                doubts.into_iter().enumerate().filter(|(row, (holds, _))| *holds && !(*row == 1 && is_operators));
            let doubt: Option<String> = doubts.next().map(|(_, (_, why))| why.to_owned()).or(found.doubt.clone());
            let recipe = Recipe::new(definition.at("spec"), Dialect::of(&self.release));
            Ok((Order { artifact: found.artifact, recipe }, doubt, found.doubt))
        };
        self.found.iter().enumerate().skip(self.next).map(plan).collect()
    }

    fn advance(&mut self, builder: &Builder<'_, 'a>, plans: Vec<Planned>) {
        let level = self.next..self.found.len();
        let mut doubts: Vec<Option<String>> = Vec::new();
        for (kustomization, plan) in self.found[level.clone()].iter_mut().zip(plans) {
            match &plan {
                Ok((order, _, doubt)) => {
                    (kustomization.built, kustomization.state) = builder.result(order);
                    kustomization.source_doubt = doubt.clone();
                }
                Err(skip) => kustomization.state = State::Skipped(skip.clone()),
            }
            doubts.push(plan.ok().and_then(|(_, doubt, _)| doubt));
            // A Kustomization often takes its variables from a ConfigMap that it, or one beside it, applies.
            let fixed =
                kustomization.built.objects.iter().filter(|it| !kustomization.is_remote && !it.text.contains('$'));
            fixed.for_each(|object| self.known.add(object));
        }
        let live = self.install.and_then(|install| builder.inventory.clusters.get(install.live?));
        self.found[level.clone()].par_iter_mut().zip(doubts).for_each(|(kustomization, doubt)| {
            let definition: &Node = &kustomization.definition.node;
            let values =
                Values::in_tree(definition, kustomization.is_exact, &self.known, &builder.settings.given, live);
            // Whether an unset variable fails depends on the release, which is for a rule to judge.
            let (strictness, documents) = (Strictness::Off, &builder.runner.documents);
            let done: Substituted =
                PostBuild { definition, values: &values, strictness, documents }.run(&kustomization.built.objects);
            (kustomization.objects, kustomization.unset) = (done.objects, done.unset);
            kustomization.unread_sources = done.unread_sources.into_iter().collect();
            if let Some(mut failure) = done.failure {
                failure.cause = builder.concealer.conceal_text(&failure.cause).into_owned();
                kustomization.state = State::Failed(failure);
            }
            if let State::Failed(failure) = &mut kustomization.state {
                failure.doubt = doubt;
            }
        });
        self.next = level.end;
        level.for_each(|parent| self.add_children(parent, builder.concealer));
    }

    fn add_children(&mut self, parent: usize, concealer: &Concealer) {
        for index in 0..self.found[parent].objects.len() {
            let by: &Kustomization<'a> = &self.found[parent];
            let object: &Arc<BuiltObject> = &by.objects[index];
            if !by.is_remote {
                self.known.add(object);
            }
            if is_flux_kustomization(&object.node) {
                let child = Kustomization {
                    parent: Some((parent, index)),
                    definition: object.clone(),
                    origin: by.built.origins[index].clone(),
                    is_real: true,
                    is_exact: by.is_exact || !Unknown::Variable.is_in(&object.text),
                    is_remote: by.is_remote,
                    ..Kustomization::default()
                };
                self.add(child, concealer);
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
        let is_complete: bool = self.found.iter().all(is_followed) && self.found.iter().any(|it| it.is_real);
        Tree {
            name: self.root.name.clone(),
            install: self.root.install,
            kustomizations: self.found,
            is_complete,
            reads,
        }
    }
}
