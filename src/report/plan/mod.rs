//! A plan as a runbook. The wording and the order are here; each format only lays them out.

mod html;
mod markdown;
mod plain;
mod sign_off;

use std::collections::HashSet;

pub use html::html;
pub use markdown::markdown;
pub use plain::plain;

use crate::finding::{counted, listed, sentence};
use crate::plan::{Hop, Item, Plan, Step, WaveOrder};

/// Places named for one item. The JSON form has them all.
const PLACES: usize = 10;

/// The steps of a hop that one wave takes, or that are for all.
struct Section<'p> {
    heading: Option<String>,
    clusters: Option<String>,
    steps: Vec<Shown<'p>>,
}

/// A step without the text that an earlier wave of its hop has shown.
struct Shown<'p> {
    step: &'p Step,
    details: String,
    rollback: &'p str,
}

fn title(plan: &Plan) -> String {
    format!("Upgrading Flux from {} to {}", plan.current, plan.target)
}

fn hop_title(number: usize, hop: &Hop) -> String {
    format!("Hop {number}: {} to {}", hop.from, hop.to)
}

fn introduction(hop: &Hop) -> Vec<String> {
    let floor: &str = hop.kubernetes_min.strip_suffix(".0").unwrap_or(&hop.kubernetes_min);
    let mut text: String = format!("Why stop here: {}.", hop.why);
    text.extend((!floor.is_empty()).then(|| format!(" It needs Kubernetes {floor} or later.")));
    text += if hop.reversible { " It can be rolled back." } else { " It cannot be rolled back." };
    std::iter::once(text).chain(hop.caution.clone()).collect()
}

fn sections<'p>(plan: &'p Plan, hop: Option<&'p Hop>) -> Vec<Section<'p>> {
    let steps: &[Step] = hop.map_or(&plan.steps, |hop| &hop.steps);
    let members: HashSet<&String> = hop.into_iter().flat_map(|hop| &hop.clusters).collect();
    let runs = steps.chunk_by(|a, b| a.wave == b.wave).enumerate().map(|(index, run)| {
        let wave = plan.waves.iter().zip(1..).find(|(wave, _)| Some(&wave.name) == run[0].wave.as_ref());
        let for_all: &str = if index == 0 { "Before the first wave" } else { "After the last wave" };
        let has_waves: bool = steps.iter().any(|step| step.wave.is_some());
        let heading = wave.map(|(wave, number): (_, usize)| format!("Wave {number}: {}", wave.name));
        let clusters = wave.map(|(wave, _)| {
            let own: Vec<&String> = wave.clusters.iter().filter(|name| members.contains(name)).collect();
            format!("On {}.", listed(&own, usize::MAX))
        });
        let steps = run.iter().map(|step| shown(step, steps)).collect();
        Section { heading: heading.or(has_waves.then(|| for_all.to_owned())), clusters, steps }
    });
    runs.collect()
}

fn shown<'p>(step: &'p Step, all: &'p [Step]) -> Shown<'p> {
    let is_twin =
        |other: &&Step| (&other.title, &other.details, &other.rollback) == (&step.title, &step.details, &step.rollback);
    let first: Option<&String> = all.iter().find(is_twin).and_then(|first| first.wave.as_ref());
    let only: Option<String> = (!step.clusters.is_empty()).then(|| format!("For {}.", listed(&step.clusters, 20)));
    let (details, rollback) = match first.filter(|first| Some(*first) != step.wave.as_ref()) {
        Some(first) => (format!("As in the wave {first}."), ""),
        None => (step.details.clone(), step.rollback.as_str()),
    };
    let details: Vec<String> = only.into_iter().chain([details]).filter(|part| !part.is_empty()).collect();
    Shown { step, details: details.join(" "), rollback }
}

/// Introduces the step's check.
fn done_when(step: &Step) -> String {
    match step.expect.as_str() {
        "" => "Done when this succeeds:".to_owned(),
        expect => format!("Done when this shows {expect}:"),
    }
}

fn places(item: &Item, show: impl Fn(&str) -> String) -> Option<String> {
    let places: Vec<String> = item.places.iter().map(|position| show(position)).collect();
    (!places.is_empty()).then(|| listed(&places, PLACES))
}

/// What to know before the first step, beyond the summary's first lines.
fn preliminaries(plan: &Plan) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    if plan.all_steps().next().is_some() {
        lines.push("Run the commands in bash, in the directory where this plan was made. Each stops at its first failure. Running `fluxaudit plan` again gives only what is left.".to_owned());
    }
    let gaps = plan.unchecked.iter().map(|gap| {
        let cluster: String = gap.cluster.iter().map(|name| format!(" in {name}")).collect();
        sentence(&format!("Not checked{cluster}, so steps may be missing: {}: {}", gap.what, gap.why))
    });
    lines.extend(gaps.chain(plan.notes.iter().cloned()));
    lines
}

const VARIABLES: &str = "Set each of these shell variables to a context of your kubeconfig. A command stops if its variable is not set, and never falls back on the current context.";

/// Each variable in which commands expect a context, with its cluster.
fn variables(plan: &Plan) -> Vec<(&str, &str)> {
    let moving = plan.clusters.iter().filter(|it| it.stops.iter().any(Option::is_some) || !plan.steps.is_empty());
    moving.filter_map(|it| Some((it.context_variable.as_deref()?, sign_off::name_of(it)))).collect()
}

fn order_remark(plan: &Plan) -> Option<&'static str> {
    (plan.wave_order == WaveOrder::Guess && !plan.hops.is_empty()).then_some(
        "The order of the waves is a guess from the clusters' names. State it with `waves` in .fluxaudit.yaml.",
    )
}

/// The verdict, what it covers, and the one thing to do next.
fn last_line(plan: &Plan) -> String {
    let gaps: String = match plan.unchecked.len() {
        0 => String::new(),
        count => format!(", but {} could not be checked", counted(count, "thing")),
    };
    let clusters: String = counted(plan.clusters.len(), "cluster");
    let Some(first) = plan.all_steps().next() else {
        return format!("Flux {} is installed on {clusters}, and no step is left{gaps}.", plan.target);
    };
    let extent: String = match plan.hops.len() {
        0 => {
            format!("Flux {} is installed on {clusters}, with {} left", plan.target, counted(plan.steps.len(), "step"))
        }
        hops => {
            let waves = (plan.waves.len() > 1).then(|| format!(" in {} waves", plan.waves.len()));
            format!("{} for {clusters}{}", counted(hops, "hop"), waves.unwrap_or_default())
        }
    };
    let blockers: String = match plan.summary.blockers.len() {
        0 => String::new(),
        count => format!(", with {} to clear on the way", counted(count, "blocker")),
    };
    format!("{extent}{blockers}{gaps}. Start with \"{}\".", first.title)
}
