//! What a migration will do and did, as lines of text.

use crate::cluster::migrate::{KindMigration, KindOutcome, Survey, Trim};
use crate::finding::{counted, listed};

pub fn of_survey(survey: &Survey) -> Vec<String> {
    let mut lines: Vec<String> = survey.kinds.iter().flat_map(of_kind).collect();
    for gap in &survey.gaps {
        lines.extend([String::new(), gap.what.clone(), format!("  not checked: {}", gap.why)]);
    }
    lines
}

fn of_kind(migration: &KindMigration) -> Vec<String> {
    let (storage, old) = (migration.kind.preferred(), listed(&migration.old_stored, usize::MAX));
    let mut lines: Vec<String> = vec![String::new(), migration.kind.resource()];
    if migration.writable().next().is_some() {
        lines.push(format!("  rewrite {} as {storage}", counted(migration.writable().count(), "object")));
    }
    match migration.trim() {
        Trim::Due => lines.push(format!("  remove {old} from storedVersions")),
        Trim::Premature(why) => lines.push(format!("  keep {old} in storedVersions: {why}")),
        Trim::NotNeeded | Trim::Failed(_) => {}
    }
    for ((manager, version), time) in migration.old_writers() {
        let when = time.map(|time| format!(", last at {time}")).unwrap_or_default();
        lines.push(format!("  written as {version} by {manager}{when}"));
    }
    for object in &migration.objects {
        for (path, advice) in &object.losses {
            if object.held_back {
                lines.push(format!("  hold back {}: a write would destroy its stored {path}", object.key));
                lines.push(format!("    Carry it over in Git and let Flux reconcile, or pass --unsafe. {advice}"));
            } else {
                lines.push(format!("  destroy the stored {path} of {}; the backup keeps it", object.key));
            }
        }
    }
    lines
}

pub fn of_outcomes(survey: &Survey, outcomes: &[KindOutcome]) -> Vec<String> {
    let mut lines: Vec<String> = vec![String::new()];
    let (mut rewritten, mut trimmed, mut held): (usize, usize, usize) = (0, 0, 0);
    for (migration, outcome) in survey.kinds.iter().zip(outcomes) {
        lines.extend(outcome.failures.iter().map(|(key, why)| format!("Not rewritten: {key}: {why}")));
        let untrimmed = |why: &str| format!("Not trimmed: {}: {why}", migration.kind.resource());
        match &outcome.trim {
            Trim::Due => trimmed += 1,
            Trim::Premature(why) => lines.push(untrimmed(why)),
            Trim::Failed(why) => lines.push(untrimmed(why)),
            Trim::NotNeeded => {}
        }
        rewritten += migration.writable().count() - outcome.failures.len();
        held += migration.objects.len() - migration.writable().count();
    }
    let held = if held == 0 { String::new() } else { format!("; held back {}", counted(held, "object")) };
    lines.push(format!(
        "Rewrote {} and trimmed storedVersions of {}{held}.",
        counted(rewritten, "object"),
        counted(trimmed, "CRD")
    ));
    lines
}
