//! Objects that more than one deployer has a claim on.

use std::collections::BTreeMap;

use serde_json::Value;

use super::field::Author;
use super::object::ManagedObject;
use super::owner::{LiveOwner, parse};
use super::remedy;
use crate::catalog::Rule;
use crate::catalog::managers::Role;
use crate::drift::{Exemption, Fate, KUSTOMIZE_PREFIX, Verdict};
use crate::finding::{Drift, Finding, Outcome, Remedy, Severity, listed};
use crate::inventory::{Live, ObjectKey};

const FIELDS_NAMED: usize = 4;

pub fn one_owner_remedy() -> Remedy {
    Remedy::manual(
        "leave each object to one of them. First turn pruning off for it in both, or the other may delete it",
    )
    .yaml(format!("metadata:\n  annotations:\n    {KUSTOMIZE_PREFIX}prune: disabled\n"))
}

/// Also moves those of `claimants` that do apply the object to the front.
pub fn two_owners(key: &ObjectKey, claimants: &mut [&LiveOwner<'_>]) -> Option<Finding> {
    let Some(Live::Present(packed)) = claimants[0].cluster.objects.get(key) else { return None };
    let live: Value = parse(packed);
    let skip = |applier: &LiveOwner| applier.reconciler.policy(&applier.manifest(key), &live).skip;
    let is_out =
        |applier: &LiveOwner| matches!(skip(applier), Some(Exemption::Skipped(_))) && applier.reconciler.helm.is_none();
    claimants.sort_by_key(|applier| (is_out(applier), skip(applier).is_some()));
    let active: Vec<&LiveOwner> = claimants.iter().copied().filter(|applier| !is_out(applier)).collect();
    let names: Vec<String> = active.iter().map(|applier| applier.owner.key.to_string()).collect();
    let is_fight: bool = active.iter().filter(|applier| skip(applier).is_none() && !applier.is_suspended()).count() > 1;
    // Git may tell one of them to skip the object.
    let certain: bool = active.iter().all(|applier| applier.manifest(key).is_object());
    let (severity, outcome, consequence) = match is_fight {
        _ if active.len() < 2 => return None,
        true => (
            if certain { Severity::Error } else { Severity::Warning },
            Outcome::Fight,
            "each overwrites the other at every interval",
        ),
        false => (Severity::Warning, Outcome::Unknown, "each overwrites the other when it next applies"),
    };
    let message: String =
        format!("{} apply the same object; {consequence}, and either may delete it", listed(&names, 3));
    let managed = ManagedObject {
        applier: active[0],
        key,
        git: Value::Null,
        live,
        deferral: None,
        is_reconcile_destructive: false,
    };
    let drift = Drift::new(Drift::WHOLE_OBJECT, outcome, certain && is_fight);
    Some(managed.finding(Rule::TwoOwners, severity, &message, drift).remedy(one_owner_remedy()))
}

/// One finding for each other deployer, and for each other manager that owns fields of Git's.
pub fn other_appliers(managed: &ManagedObject<'_>, verdicts: &[Verdict]) -> Vec<Finding> {
    let mut by_manager: BTreeMap<&str, (Author, Vec<&Verdict>)> = BTreeMap::new();
    for (verdict, writer) in verdicts.iter().filter_map(|verdict| Some((verdict, verdict.writer.as_ref()?))) {
        let author = Author::of(managed, writer);
        let is_latent: bool = verdict.fate == Fate::Shared && author.role() != Some(Role::Controller);
        // A release that was adopted from the Helm CLI keeps that manager's entries for good.
        let is_adopted: bool = managed.applier.reconciler.helm.is_some() && writer.manager == "helm";
        if (author.is_deployer() || is_latent) && !is_adopted && !author.is_entitled(managed, verdict) {
            by_manager.entry(&writer.manager).or_insert((author, Vec::new())).1.push(verdict);
        }
    }
    by_manager.values().map(|(author, verdicts)| other_applier(managed, author, verdicts)).collect()
}

fn other_applier(managed: &ManagedObject<'_>, author: &Author<'_>, verdicts: &[&Verdict]) -> Finding {
    let fields = |test: &dyn Fn(&Fate) -> bool| -> String {
        let matching = verdicts.iter().filter(|verdict| test(&verdict.fate));
        listed(&matching.map(|verdict| verdict.field.to_string()).collect::<Vec<String>>(), FIELDS_NAMED)
    };
    let (name, shared) = (author.name(), fields(&|fate| *fate == Fate::Shared));
    let only: Option<String> = Some(verdicts[0].field.to_string()).filter(|_| verdicts.len() == 1);
    let drift = |outcome: Outcome| Drift {
        manager: Some(author.writer.manager.clone()),
        time: author.writer.time.clone(),
        ..Drift::new(only.as_deref().unwrap_or(Drift::WHOLE_OBJECT), outcome, outcome == Outcome::Kept)
    };
    if !author.is_deployer() {
        let message = format!("{name} also owns {shared}; deleting that from Git will not delete it from the cluster");
        let remedy =
            Remedy::manual("if that manager no longer writes here, release its fields; this shows what that would do")
                .command(remedy::release(managed, &author.writer.manager));
        return managed.finding(Rule::LatentOwner, Severity::Info, &message, drift(Outcome::Kept)).remedy(remedy);
    }
    let (forced, undecided) = (fields(&Fate::is_change), fields(&|fate| *fate == Fate::Undecided));
    let conflict: &str = match author.writer.is_apply {
        true => "gets a conflict if it changes that; with --force its value stays until Flux reverts it",
        false => "can overwrite that until Flux reverts it",
    };
    let parts = [
        (&shared, format!("It shares {shared} with Flux, and {conflict}")),
        (&forced, format!("Flux will undo its {forced}")),
        (&undecided, format!("It wrote {undecided}, which Flux reverts where Git sets it")),
    ];
    let told: String =
        parts.iter().filter(|(fields, _)| !fields.is_empty()).map(|(_, text)| format!("{text}. ")).collect();
    let message: String = format!(
        "{name} also deploys this object. {told}Whatever it adds stays, since Flux removes only its own fields"
    );
    let outcome: Outcome = if forced.is_empty() && undecided.is_empty() { Outcome::Kept } else { Outcome::Unknown };
    let remedy = Remedy::manual(
        "deploy it with one tool. For a passing override, suspend Flux, force it, and afterwards delete what it added",
    );
    managed.finding(Rule::SecondDeployer, Severity::Warning, &message, drift(outcome)).remedy(remedy)
}
