//! Runs the distinct builds of a set of Flux Kustomizations and HelmReleases side by side.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

use super::chart::{self, Chart, Environment, Helm, Renderer};
use super::kustomize::{Build, Recipe, Runner};
use super::source::{Artifact, Sources};
use super::{Overlay, Settings, origin};
use crate::inventory::{Built, Concealer, Failure, Install, Inventory, Skip, State};

/// A run that is over sooner shows no progress.
const PATIENCE: Duration = Duration::from_millis(300);

#[derive(Clone)]
pub struct Order {
    pub artifact: Arc<Artifact>,
    pub recipe: Recipe,
}

impl Order {
    /// [`Sources`] keeps every artifact alive, so an address names one.
    fn key(&self) -> (usize, Recipe) {
        (Arc::as_ptr(&self.artifact).addr(), self.recipe.clone())
    }
}

pub struct Builder<'b, 'a> {
    pub runner: &'b Runner,
    helm: &'b Helm,
    pub settings: &'b Settings,
    pub inventory: &'b Inventory<'a>,
    pub concealer: &'b Concealer,
    pub sources: Sources<'b>,
    made: HashMap<(usize, Recipe), (Arc<Built<'a>>, State)>,
    rendered: HashMap<String, (Arc<Built<'a>>, State)>,
    /// Clusters with the same Kubernetes and Flux share one environment, and so share their renderings.
    environments: HashMap<String, Arc<Environment>>,
    /// What came into a chart from outside Git.
    pub secrets: Vec<String>,
    progress: ProgressBar,
}

impl<'b, 'a> Builder<'b, 'a> {
    pub fn new(
        (runner, helm): (&'b Runner, &'b Helm),
        settings: &'b Settings,
        inventory: &'b Inventory<'a>,
        overlay: Overlay<'b>,
        concealer: &'b Concealer,
    ) -> Self {
        let style = ProgressStyle::with_template("Building {pos} of {len} {wide_bar}").expect("a valid template");
        let progress: ProgressBar = ProgressBar::new(0).with_style(style);
        let sources = Sources::new(inventory.repository, &settings.sources, overlay);
        let (made, rendered, environments, secrets) = Default::default();
        Self { runner, helm, settings, inventory, concealer, sources, made, rendered, environments, secrets, progress }
    }

    fn counter(&self, new: usize) -> impl Fn() + Sync + '_ {
        let done: u64 = (self.made.len() + self.rendered.len()) as u64;
        let finished = AtomicU64::new(done);
        move || {
            let position: u64 = finished.fetch_add(1, Ordering::Relaxed) + 1;
            if self.progress.elapsed() > PATIENCE {
                self.progress.set_length(done + new as u64);
                self.progress.set_position(position);
            }
        }
    }

    pub fn environment(&mut self, install: &Install) -> Arc<Environment> {
        let live = install.live.and_then(|position| self.inventory.clusters.get(position));
        let environment = Environment::new(install, &self.inventory.stated, self.settings.target.as_ref(), live);
        self.environments.entry(serde_json::json!(environment).to_string()).or_insert(Arc::new(environment)).clone()
    }

    /// A chart's files are in memory only while its releases are rendered.
    pub fn render_all<'o>(&mut self, orders: impl Iterator<Item = &'o chart::Order>) {
        let mut by_chart: BTreeMap<String, BTreeMap<String, &chart::Order>> = BTreeMap::new();
        for (key, order) in orders.map(|order| (order.key(), order)).filter(|(key, _)| !self.rendered.contains_key(key))
        {
            self.secrets.extend(order.values.secrets.iter().cloned());
            by_chart.entry(order.chart.key().to_string()).or_default().insert(key, order);
        }
        let count = self.counter(by_chart.values().map(BTreeMap::len).sum());
        let groups: Vec<Vec<(String, &chart::Order)>> = by_chart.into_values().map(Vec::from_iter).collect();
        let rendered = groups.into_par_iter().with_max_len(1).flat_map_iter(|orders| {
            let chart = Chart::load(&orders[0].1.chart, self.helm);
            let render = |(key, order): (String, &chart::Order)| {
                let Self { helm, runner, concealer, inventory, .. } = *self;
                let (built, state) = match &chart {
                    Ok(chart) => {
                        Renderer { helm, runner, repository: inventory.repository, concealer, chart, order }.render()
                    }
                    Err(fault) => (Built::default(), fault.clone().into_state()),
                };
                count();
                (key, (Arc::new(built), state))
            };
            orders.into_par_iter().with_max_len(1).map(render).collect::<Vec<_>>()
        });
        let rendered: Vec<_> = rendered.collect();
        drop(count);
        self.rendered.extend(rendered);
    }

    /// The result of an order that [`Self::render_all`] has carried out.
    pub fn rendering(&self, order: &chart::Order) -> (Arc<Built<'a>>, State) {
        self.rendered[&order.key()].clone()
    }

    pub fn build_all<'o>(&mut self, orders: impl Iterator<Item = &'o Order>) {
        let mut seen: HashSet<(usize, Recipe)> = HashSet::new();
        let new: Vec<&Order> =
            orders.filter(|order| !self.made.contains_key(&order.key()) && seen.insert(order.key())).collect();
        let count = self.counter(new.len());
        let made = new.into_par_iter().with_max_len(1).map(|order| (order.key(), self.build(order)));
        let made: Vec<_> = made.inspect(|_| count()).collect();
        drop(count);
        self.made.extend(made);
    }

    /// The result of an order that [`Self::build_all`] has carried out.
    pub fn result(&self, order: &Order) -> (Arc<Built<'a>>, State) {
        self.made.get(&order.key()).cloned().unwrap_or_else(|| self.build(order))
    }

    fn build(&self, order: &Order) -> (Arc<Built<'a>>, State) {
        let fields: String = order.recipe.spec.to_string();
        let may_store: bool = self.concealer.conceal_text(&fields) == fields;
        let build: Build = self.runner.build(&order.artifact, &order.recipe, may_store);
        let tracer = origin::Tracer { repository: self.inventory.repository, artifact: &order.artifact, build: &build };
        let state: State = match &build.output {
            Ok(_) if build.left_out.is_empty() => State::Built,
            Ok(_) => State::Skipped(Skip::RemoteBases(build.left_out.clone())),
            Err(fault) => {
                let cause: String = self.concealer.conceal_text(&fault.cause).into_owned();
                match fault.is_broken {
                    true => {
                        State::Failed(Failure { cause, culprit: tracer.culprit(fault, &order.recipe), doubt: None })
                    }
                    false if build.left_out.is_empty() => State::Skipped(Skip::Other(cause)),
                    false => State::Skipped(Skip::RemoteBases(build.left_out.clone())),
                }
            }
        };
        (Arc::new(tracer.built(self.settings.traces_every_object)), state)
    }

    pub fn finish(self) {
        self.progress.finish_and_clear();
        self.runner.trim_cache();
        self.helm.trim_cache();
    }
}
