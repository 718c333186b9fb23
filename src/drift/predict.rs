//! From a live object and its manifest to a verdict on each field that differs.

use serde_json::Value;

use super::apply::{Aligner, merge};
use super::compare::Comparer;
use super::fields::Entry;
use super::ownership::Ownership;
use super::path::FieldPath;
use super::reconciler::{Exemption, Policy, Reconciler};
use super::shape::{Shape, is_unlisted_built_in};
use super::simulation::{Ending, Simulation, Upgrade, content_of};
use super::upgrade::Method;
use super::verdict::{self, Verdict};

/// The rendered and normalised manifest.
#[derive(Clone, Copy)]
pub struct Manifest<'v> {
    pub object: &'v Value,
    pub placeholders_agree: bool,
    /// Helm sent it as a patch, which records no ownership of what the server discarded.
    pub is_client_side: bool,
}

pub struct Prediction {
    pub ending: Ending,
    pub verdicts: Vec<Verdict>,
}

/// What the next reconcile does to each field that differs from Git or that someone else owns.
pub fn predict(reconciler: &Reconciler, manifest: Option<Manifest<'_>>, live: &Value) -> Prediction {
    let nothing = Prediction { ending: Ending::Untouched, verdicts: Vec::new() };
    let entries: Vec<Entry> = Entry::all_of(live, |writer| reconciler.class_of(writer));
    let has_outsiders: bool = entries.iter().any(Entry::is_outsider);
    let manifest: Option<Manifest> = manifest.filter(|it| it.object["apiVersion"] == live["apiVersion"]);
    if !live.is_object() || (manifest.is_none() && !has_outsiders) {
        return nothing;
    }
    let ownership: Ownership = Ownership::root(live, &entries);
    let comparer = Comparer {
        placeholders_agree: manifest.is_none_or(|manifest| manifest.placeholders_agree),
        knows_defaults: ownership.shape.has_known_defaults(),
    };
    let content: Value = content_of(live, live);
    let wanted: Option<Value> = manifest.map(|manifest| content_of(manifest.object, live));
    let mut aligner = Aligner { comparer, doubts: wanted.is_none().then(FieldPath::default).into_iter().collect() };
    let git: Value =
        aligner.align(&ownership, &FieldPath::default(), wanted.as_ref(), Some(&content)).unwrap_or_default();
    let git: Value = content_of(&git, live);
    if !has_outsiders && merge(&ownership, &content, &git) == content {
        return nothing;
    }
    let is_untyped: bool = matches!(ownership.shape, Shape::Custom);
    // Without Git, what Flux last applied says which policy Git has.
    let policy: Policy = reconciler.policy(manifest.map_or(&git, |manifest| manifest.object), live);
    let mut simulation = Simulation::new(reconciler, policy, ownership, aligner, content, git);
    simulation.may_discard = is_unlisted_built_in(live) || (is_untyped && manifest.is_some_and(|it| it.is_client_side));
    if simulation.policy.skip.is_none() {
        simulation.reconcile(reconciler.helm.is_some(), live, wanted);
    } else if reconciler.only_warns() && simulation.policy.skip == Some(Exemption::Uncorrected) {
        // Drift is detected by a dry run, which fails as the correction would.
        if let Some(refusal) = simulation.refusal(&simulation.dry_run) {
            simulation.ending = Ending::Blocked { refusal, is_late: false };
        }
    }
    simulation.upgrade = manifest.filter(|_| reconciler.helm.is_some()).map(|manifest| {
        let method: Method = reconciler.method(!manifest.is_client_side);
        let after: Value = method.upgrade(&simulation.ownership, &simulation.git, &simulation.git, &simulation.live);
        Upgrade { resets: method.resets(live), refusal: simulation.refusal(&after), after }
    });
    Prediction { verdicts: verdict::of(&simulation), ending: simulation.ending }
}
