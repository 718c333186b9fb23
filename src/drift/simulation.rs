//! Simulates the next reconcile of one object, step by step.

use serde_json::Value;

use super::apply::{Aligner, merge, prune};
use super::compare::{Comparer, Likeness};
use super::defaults::stored;
use super::fields::{Entry, ManagerClass};
use super::ignore::remove;
use super::ownership::{Layout, Ownership};
use super::path::FieldPath;
use super::reconciler::{Exemption, Policy, Reconciler};
use super::validate::{Refusal, refusal};
use crate::yaml::{pointer_to, split_pointer};

/// What the clean-up deletes whoever wrote it. None of it is drift.
const BOOKKEEPING: [&str; 4] = [
    "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration",
    "/metadata/annotations/kustomize.toolkit.fluxcd.io~1checksum",
    "/metadata/annotations/fluxcd.io~1sync-checksum",
    "/metadata/labels/fluxcd.io~1sync-gc-mark",
];

/// Kubernetes writes these, although a write of a whole object can come to own them.
const COUNTERS: [&str; 2] = [
    "/metadata/annotations/deployment.kubernetes.io~1revision",
    "/metadata/annotations/deprecated.daemonset.template.generation",
];

const APPLIED_METADATA: [&str; 4] = ["labels", "annotations", "finalizers", "ownerReferences"];

/// How the reconcile ends for the object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Untouched,
    Applied,
    /// Deleted and created again, because of `force`. `needs_retry` when the clean-up, which then patches the deleted
    /// object, fails that reconcile.
    Recreated {
        needs_retry: bool,
    },
    /// `is_late` when the dry run passes and only the apply after the clean-up fails.
    Blocked {
        refusal: Refusal,
        is_late: bool,
    },
}

/// The object at each step. All but `git` are as the server would store them.
pub struct Simulation<'e> {
    pub ownership: Ownership<'e>,
    pub policy: Policy,
    pub comparer: Comparer,
    pub live: Value,
    pub git: Value,
    pub dry_run: Value,
    pub after: Value,
    /// Without anything that others wrote, which tells their additions from defaults that they came to own.
    pub without_edits: Value,
    pub ending: Ending,
    pub ignored: Vec<String>,
    /// Where it is not known which fields Git has.
    pub doubts: Vec<FieldPath>,
    /// An ignore rule makes Flux send something whose effect is not modelled.
    pub has_unmodelled_ignore: bool,
    /// A field that is missing may never have been stored.
    pub may_discard: bool,
    /// For an object of a Helm release: what an upgrade that leaves its manifest as it is would do.
    pub upgrade: Option<Upgrade>,
}

pub struct Upgrade {
    pub resets: bool,
    pub after: Value,
    pub refusal: Option<Refusal>,
}

/// What a reconcile can change of `object`, under the identity of `live`.
pub fn content_of(object: &Value, live: &Value) -> Value {
    let mut content = object.as_object().cloned().unwrap_or_default();
    content.remove("status");
    content.extend(["apiVersion", "kind"].map(|key| (key.to_owned(), live[key].clone())));
    let applied = APPLIED_METADATA.map(|key| (key, &object["metadata"][key]));
    let identity = ["name", "namespace"].map(|key| (key, &live["metadata"][key]));
    let metadata = applied.into_iter().chain(identity).filter(|(_, value)| !value.is_null());
    content.insert("metadata".into(), metadata.map(|(key, value)| (key, value.clone())).collect());
    let mut content = Value::Object(content);
    BOOKKEEPING.iter().chain(&COUNTERS).for_each(|pointer| remove(&mut content, pointer));
    content
}

impl<'e> Simulation<'e> {
    /// Simulates the steps up to the dry run. `content` is of the live object, and `git` is the aligned manifest.
    pub fn new(
        reconciler: &Reconciler,
        policy: Policy,
        ownership: Ownership<'e>,
        aligner: Aligner,
        content: Value,
        git: Value,
    ) -> Self {
        let merged: Value = merge(&ownership, &content, &git);
        let live: Value = stored(content, &Value::Null);
        let without_edits: Value =
            stored(prune(&ownership, &merged, Some(&git), &|entry| entry.class != ManagerClass::Status), &live);
        let dry_run: Value = stored(merged, &live);
        let selected: &Value = if reconciler.helm.is_some() { &git } else { &dry_run };
        Simulation {
            ignored: reconciler.ignored_paths(selected).into_iter().map(str::to_owned).collect(),
            after: live.clone(),
            ending: Ending::Untouched,
            doubts: aligner.doubts,
            comparer: aligner.comparer,
            has_unmodelled_ignore: false,
            may_discard: false,
            upgrade: None,
            policy,
            ownership,
            live,
            git,
            dry_run,
            without_edits,
        }
    }

    /// `whole` is the live object with all its metadata.
    pub fn reconcile(&mut self, is_helm: bool, whole: &Value, wanted: Option<Value>) {
        let has_bookkeeping: bool = BOOKKEEPING.iter().any(|pointer| whole.pointer(pointer).is_some());
        let has_taken: bool = self.ownership.claimants().any(|entry| entry.class == ManagerClass::TakenOver);
        let cleans_up: bool = !self.policy.is_merge && (has_taken || (has_bookkeeping && !is_helm));
        if let Some(refusal) = self.refusal(&self.dry_run) {
            self.ending = Ending::Blocked { refusal, is_late: false };
            if let Some(wanted) = wanted.filter(|_| self.policy.recreates) {
                (self.ending, self.after) =
                    (Ending::Recreated { needs_retry: cleans_up }, stored(wanted, &Value::Null));
            }
            return;
        }
        if !cleans_up && !self.has_drifted() {
            return;
        }
        let payload: Value = self.payload(is_helm);
        let is_released = |entry: &Entry| entry.is_flux() || (cleans_up && entry.class == ManagerClass::TakenOver);
        let mut applied: Value =
            prune(&self.ownership, &merge(&self.ownership, &self.live, &payload), Some(&payload), &is_released);
        if is_helm {
            self.undo_helm_removals(&mut applied);
        }
        let applied: Value = stored(applied, &self.live);
        match self.refusal(&applied) {
            Some(refusal) => self.ending = Ending::Blocked { refusal, is_late: true },
            None => (self.ending, self.after) = (Ending::Applied, applied),
        }
    }

    pub fn refusal(&self, next: &Value) -> Option<Refusal> {
        let is_judged = |refusal: &Refusal| !refusal.involved.iter().any(|path| self.is_in_doubt(path));
        refusal(&self.live, next, self.comparer).filter(is_judged)
    }

    pub fn is_in_doubt(&self, path: &FieldPath) -> bool {
        self.doubts.iter().any(|doubt| path.0.starts_with(&doubt.0))
    }

    fn has_drifted(&self) -> bool {
        let [live, dry_run] = [&self.live, &self.dry_run].map(|object| {
            let mut compared: Value = object.clone();
            let uncompared = ["/metadata/finalizers", "/metadata/ownerReferences"];
            self.ignored.iter().map(String::as_str).chain(uncompared).for_each(|it| remove(&mut compared, it));
            compared
        });
        self.comparer.compare(self.ownership.shape, &live, &dry_run) != Likeness::Same
    }

    /// The manifest, with each ignored path that differs left out or set to its live value.
    fn payload(&mut self, is_helm: bool) -> Value {
        let mut payload: Value = self.git.clone();
        for pointer in &self.ignored {
            let live: Option<&Value> = self.live.pointer(pointer);
            if live == self.dry_run.pointer(pointer) {
                // The dry run gives a restored parent its defaults, and Flux then fails to replace what Git lacks.
                let parent: &str = pointer.rsplit_once('/').map_or("", |(parent, _)| parent);
                let is_restored: bool = self.live.pointer(parent).is_none() && self.dry_run.pointer(parent).is_some();
                self.has_unmodelled_ignore |= is_restored && !self.comparer.knows_defaults;
                continue;
            }
            let found: Option<(FieldPath, Ownership)> = self.follow(&self.live, pointer);
            let is_same_field: bool =
                found.as_ref().map(|it| &it.0) == self.follow(&self.git, pointer).as_ref().map(|it| &it.0);
            let is_applier = |entry: &Entry| {
                entry.writer.is_apply
                    && entry.writer.subresource.is_none()
                    && (entry.class == ManagerClass::Foreign || (entry.is_outsider() && self.policy.is_merge))
            };
            let has_applier: bool =
                !is_helm && found.is_some_and(|(_, ownership)| ownership.claimants().any(is_applier));
            // Flux sends null for a missing value, and an index can name another item in Git than in the cluster.
            self.has_unmodelled_ignore |= !(is_same_field || (is_helm && live.is_none()));
            match (live, payload.pointer_mut(pointer)) {
                (Some(live), Some(sent)) if !has_applier => *sent = live.clone(),
                _ => remove(&mut payload, pointer),
            }
        }
        payload
    }

    /// helm-controller corrects by a patch, which removes no label or annotation and nothing that is ignored.
    fn undo_helm_removals(&self, applied: &mut Value) {
        let metadata = APPLIED_METADATA.map(|key| pointer_to("/metadata", key));
        for pointer in metadata.iter().chain(&self.ignored) {
            let source: &Value = if self.ignored.contains(pointer) { &self.live } else { &self.dry_run };
            let target = split_pointer(pointer).and_then(|(parent, key)| Some((applied.pointer_mut(parent)?, key)));
            if let (Some(value), Some((Value::Object(parent), key))) = (source.pointer(pointer), target) {
                parent.insert(key, value.clone());
            }
        }
    }

    /// The field that a JSON pointer names in `object`, or the atomic value that holds it.
    fn follow(&self, object: &Value, pointer: &str) -> Option<(FieldPath, Ownership<'_>)> {
        object.pointer(pointer)?;
        let (mut path, mut ownership, mut value) = (FieldPath::default(), self.ownership.clone(), object);
        for token in pointer.split('/').skip(1) {
            let next: &Value = value.pointer(&format!("/{token}"))?;
            let layout: Layout = ownership.layout(value, None);
            let Some((segment, _)) = layout.split(Some(value)).list.into_iter().find(|it| std::ptr::eq(it.1, next))
            else {
                ownership.claims.clear();
                break;
            };
            (ownership, path, value) = (ownership.child(&segment), path.join(segment), next);
        }
        Some((path, ownership))
    }

    /// Why a difference at `pointer` stays, if it does for a reason that is known beforehand.
    pub fn exemption(&self, pointer: &str) -> Option<Exemption> {
        let is_ignored: bool = self.ignored.iter().any(|ignored| super::ignore::is_within(pointer, ignored));
        match self.policy.skip {
            _ if matches!(self.ending, Ending::Recreated { .. }) => None,
            Some(Exemption::Uncorrected) | None if is_ignored => Some(Exemption::Ignored),
            skip => skip,
        }
    }
}
