//! Runs the distinct builds of a set of Flux Kustomizations side by side.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;

use super::kustomize::{Build, Recipe, Runner};
use super::source::{Artifact, Sources};
use super::{Edits, Settings, origin};
use crate::inventory::{Built, Concealer, Failure, Inventory, Skip, State};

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
    pub settings: &'b Settings,
    pub inventory: &'b Inventory<'a>,
    pub concealer: &'b Concealer,
    pub sources: Sources<'b>,
    made: HashMap<(usize, Recipe), (Arc<Built<'a>>, State)>,
    progress: ProgressBar,
}

impl<'b, 'a> Builder<'b, 'a> {
    pub fn new(
        runner: &'b Runner,
        settings: &'b Settings,
        inventory: &'b Inventory<'a>,
        edits: &Edits,
        concealer: &'b Concealer,
    ) -> Self {
        let style = ProgressStyle::with_template("Building {pos} of {len} {wide_bar}").expect("a valid template");
        let progress: ProgressBar = ProgressBar::new(0).with_style(style);
        let sources = Sources::new(inventory.repository, &settings.sources, edits);
        Self { runner, settings, inventory, concealer, sources, made: HashMap::new(), progress }
    }

    pub fn build_all<'o>(&mut self, orders: impl Iterator<Item = &'o Order>) {
        let mut seen: HashSet<(usize, Recipe)> = HashSet::new();
        let new: Vec<&Order> =
            orders.filter(|order| !self.made.contains_key(&order.key()) && seen.insert(order.key())).collect();
        let (done, total) = (self.made.len() as u64, (self.made.len() + new.len()) as u64);
        let finished = std::sync::atomic::AtomicU64::new(done);
        let made = new.into_par_iter().with_max_len(1).map(|order| {
            let made = self.build(order);
            let position: u64 = finished.fetch_add(1, std::sync::atomic::Ordering::Relaxed) + 1;
            if self.progress.elapsed() > PATIENCE {
                self.progress.set_length(total);
                self.progress.set_position(position);
            }
            (order.key(), made)
        });
        let made: Vec<_> = made.collect();
        self.made.extend(made);
    }

    /// Of an order that [`Self::build_all`] was given.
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
        (Arc::new(tracer.built()), state)
    }

    pub fn finish(self) {
        self.progress.finish_and_clear();
        self.runner.trim_cache();
    }
}
