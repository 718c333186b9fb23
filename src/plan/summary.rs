//! What the person who approves a plan needs to know, gathered from its steps.

use super::item::merged;
use super::{Concern, Item, Plan, Step, StepKind, Summary};
use crate::finding::counted;

/// An item's first sentence, with where it holds.
fn brief(item: &Item) -> String {
    let first: &str = item.text.split_once(". ").map_or(item.text.as_str(), |(first, _)| first).trim_end_matches('.');
    match &item.places[..] {
        [] => format!("{first}."),
        [place] => format!("{first} ({place})."),
        places => format!("{first} ({}).", counted(places.len(), "place")),
    }
}

/// `not_checked` are sentences on what the plan could not take into account.
pub fn of(plan: &Plan, not_checked: Vec<String>) -> Summary {
    let briefs = |concern: Concern| -> Vec<String> {
        let items = plan.all_steps().flat_map(|step| &step.items).filter(|item| item.concern == concern);
        merged(items.cloned()).iter().map(brief).collect()
    };
    let titles = |is_wanted: fn(&Step) -> bool| -> Vec<String> {
        let steps = plan.all_steps().filter(|step| is_wanted(step));
        merged(steps.map(|step| Item::new(Concern::Task, &step.title))).iter().map(brief).collect()
    };
    let restart = (!plan.hops.is_empty()).then(|| {
        let times: &str = if plan.hops.len() == 1 { "" } else { " at each hop" };
        format!("Flux's controllers restart{times}, and then reconcile every object.")
    });
    let numbered = plan.hops.iter().zip(1..).flat_map(|(hop, number)| hop.steps.iter().map(move |step| (number, step)));
    let point_of_no_return = numbered.into_iter().find_map(|(number, step): (usize, &Step)| {
        let wave: String = step.wave.iter().map(|wave| format!(", wave {wave}")).collect();
        Some(format!("\"{}\" in hop {number}{wave}: {}.", step.title, step.irreversible.as_ref()?))
    });
    let kubernetes = titles(|step| step.kind == StepKind::Kubernetes && step.irreversible.is_some());
    let without_command = titles(|step| {
        matches!(step.kind, StepKind::Operator | StepKind::Upgrade)
            && step.commands.is_empty()
            && step.items.iter().all(|item| item.concern != Concern::Task)
    });
    Summary {
        blockers: [kubernetes, briefs(Concern::Blocks)].concat(),
        disruptions: restart.into_iter().chain(briefs(Concern::Disrupts)).collect(),
        point_of_no_return,
        by_hand: [without_command, briefs(Concern::Task)].concat(),
        not_checked,
    }
}
