//! Goes through the deployers of one cluster, and finds what each creates and changes.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use rayon::prelude::*;
use semver::Version;
use serde_json::Value;

use super::document::{Action, Change};
use super::mask::Mask;
use super::pair::Pair;
use super::release_identity::new_identity;
use super::side::{Deployer, Side, Unbuilt};
use super::{Scope, hazard};
use crate::catalog::Catalog;
use crate::drift::{Exemption, Reconciler, differences, immutable_change, is_workload, release_of, restarts_between};
use crate::finding::{Finding, Severity};
use crate::inventory::{Cluster, Concealer, Gap, Install, ObjectKey, ObjectRef};
use crate::yaml::Unknown;

/// A change to one of these makes helm-controller upgrade the release.
const UPGRADE_TRIGGERS: [&str; 6] = ["values", "valuesFrom", "chart", "chartRef", "postRenderers", "commonMetadata"];

pub struct Comparison<'c> {
    pub catalog: &'c Catalog,
    pub install: &'c Install,
    pub release: Version,
    /// What `before` was read from, unless that is a revision.
    pub cluster: Option<&'c Cluster>,
    /// What `audit` finds that keeps the working tree from being applied.
    pub errors: &'c [Finding],
    sides: [Side<'c>; 2],
    given: &'c Concealer,
    mask: OnceLock<Mask>,
}

#[derive(Default)]
pub struct Outcome {
    pub changes: Vec<Change>,
    pub gaps: Vec<Gap>,
    /// Why something was not compared, and what that is.
    pub left_out: Vec<(String, String)>,
}

/// What is known so far.
#[derive(Default)]
pub struct Progress {
    pub outcome: Outcome,
    /// Of each object in `outcome`.
    positions: BTreeMap<ObjectKey, usize>,
    /// The deployers that were compared, each with why it will not reconcile.
    pub holds: BTreeMap<ObjectKey, Option<String>>,
}

impl Progress {
    pub fn add(&mut self, change: Change) {
        self.positions.entry(change.key.clone()).or_insert(self.outcome.changes.len());
        self.outcome.changes.push(change);
    }

    pub fn change_of(&mut self, key: &ObjectKey) -> Option<&mut Change> {
        self.outcome.changes.get_mut(*self.positions.get(key)?)
    }

    pub fn changes_spec(&mut self, key: &ObjectKey, fields: &[&str]) -> bool {
        let change = self.change_of(key).filter(|change| !matches!(change.action, Action::Skipped | Action::Refused));
        let changed = change.into_iter().flat_map(|change| &change.fields);
        changed.into_iter().any(|it| fields.iter().any(|field| it.path.is_under(&["spec", field])))
    }
}

impl<'c> Comparison<'c> {
    pub fn new(
        catalog: &'c Catalog,
        install: &'c Install,
        cluster: Option<&'c Cluster>,
        sides: [Side<'c>; 2],
        given: &'c Concealer,
        errors: &'c [Finding],
    ) -> Self {
        Self { catalog, install, release: release_of(install), cluster, errors, sides, given, mask: OnceLock::new() }
    }

    pub fn before(&self) -> &Side<'c> {
        &self.sides[0]
    }

    pub fn after(&self) -> &Side<'c> {
        &self.sides[1]
    }

    pub fn mask(&self) -> &Mask {
        self.mask.get_or_init(|| Mask::new(self.given, &self.sides))
    }

    pub fn mask_of<'m>(&'m self, pair: &'m Pair<'_>) -> &'m Mask {
        let deployers = || pair.before.into_iter().chain([pair.after]).collect::<Vec<&Deployer>>();
        if pair.after.is_helm() { pair.mask.get_or_init(|| self.mask().within(&deployers())) } else { self.mask() }
    }

    pub fn run(&self, scope: Scope) -> Outcome {
        let mut progress = Progress::default();
        self.after().deployers.iter().for_each(|after| self.compare_deployer(after, scope, &mut progress));
        self.find_removals(&mut progress);
        let mut outcome: Outcome = progress.outcome;
        for change in outcome.changes.iter_mut().filter(|change| !change.certain || change.held.is_some()) {
            change.hazards.iter_mut().for_each(|hazard| hazard.severity = hazard.severity.min(Severity::Warning));
        }
        outcome.changes.sort_by(|a, b| (&a.applied_by, &a.key).cmp(&(&b.applied_by, &b.key)));
        outcome
    }

    fn compare_deployer(&self, after: &Deployer<'_>, scope: Scope, progress: &mut Progress) {
        let before: Option<&Deployer> = self.before().deployer(&after.key);
        let only: Option<&String> = self.cluster.and_then(|cluster| cluster.namespace.as_ref());
        let is_unread: bool = only.is_some_and(|only| after.key.namespace != only);
        // Whether it is new is not known while its parent was not compared.
        let is_new: bool = match &after.parent {
            Some(_) => progress.change_of(&after.key).is_some_and(|change| change.action == Action::Created),
            None => self.cluster.is_none(),
        };
        if before.is_none() && (is_unread || !is_new) {
            if self.cluster.is_some() && !is_unread {
                let why = "the cluster does not have it, or it could not be read".to_owned();
                progress.outcome.left_out.push((why, self.name(&after.key)));
            }
            return;
        }
        let is_renamed: bool = before.is_some_and(|before| new_identity(before.definition, after.definition).is_some());
        let is_triggered: bool =
            after.is_helm() && (is_new || is_renamed || progress.changes_spec(&after.key, &UPGRADE_TRIGGERS));
        if let Some(unbuilt) = after.unbuilt.as_ref().or(before.and_then(|before| before.unbuilt.as_ref())) {
            self.report_unbuilt(after, unbuilt, is_triggered, &mut progress.outcome);
        }
        let keeps_chart: bool = !is_triggered && before.is_some_and(|before| keeps_old_chart(before, after));
        let held: Option<String> = self.hold(after, is_new || is_triggered, progress);
        progress.holds.insert(after.key.clone(), held.clone());
        if before.is_some_and(|before| matches!(before.unbuilt, Some(Unbuilt::Failed(_) | Unbuilt::Chart(_)))) {
            return;
        }
        // Without its chart, the stored manifest still shows which edits an upgrade or a correction undoes.
        let uses_stored_manifest: bool = after.unbuilt.is_some() && before.is_some_and(|it| it.stored.is_some());
        let source: &Deployer = before.filter(|_| uses_stored_manifest).unwrap_or(after);
        let mut pair = Pair {
            before,
            after: source,
            reconciler: Reconciler::new(after.definition, self.install),
            is_upgraded: is_triggered,
            mask: OnceLock::new(),
        };
        pair.is_upgraded |= after.is_helm() && !uses_stored_manifest && self.has_new_manifest(&pair);
        let is_stale: bool = keeps_chart && (self.cluster.is_none() || pair.is_upgraded);
        let held: Option<String> = held
            .or(is_stale.then(|| "the chart's version is the same, so Flux keeps the chart that it has".to_owned()));
        if scope == Scope::ChangedInGit && after.is_helm() && !pair.is_upgraded {
            return;
        }
        let doubt: Option<String> = before.filter(|_| !is_stale).and_then(|before| self.doubt(before, after));
        let compare = |key: &ObjectKey| self.compare_object(&pair, key, scope);
        let results: Vec<(Option<Change>, bool)> = source.objects.par_iter().map(|(key, _)| compare(key)).collect();
        let mut changes: Vec<Change> = Vec::new();
        for (key, (change, has_hidden_values)) in source.objects.keys().zip(results) {
            if has_hidden_values {
                let why = "values that are secret in the cluster may differ; --base compares them".to_owned();
                progress.outcome.left_out.push((why, self.name(key)));
            }
            let Some(mut change) = change else { continue };
            change.certain &= !(uses_stored_manifest && is_triggered);
            change.certain &= doubt.is_none();
            change.notes.extend(doubt.clone());
            change.held = held.clone();
            changes.push(change);
        }
        progress.holds.insert(after.key.clone(), held.or(self.block(&pair, &mut changes)));
        changes.into_iter().for_each(|change| progress.add(change));
    }

    /// Why Flux may do something else than what the builds of two revisions show.
    fn doubt(&self, before: &Deployer<'_>, after: &Deployer<'_>) -> Option<String> {
        if self.cluster.is_some() {
            return None;
        }
        let has_left =
            |it: &&ObjectKey| self.before().deployer_of(it).is_some() && self.after().deployer_of(it).is_none();
        if let Some(source) = after.unread_sources.iter().find(has_left) {
            return Some(format!("{} has left Git: unless it is optional, this fails without it", self.name(source)));
        }
        let is_same_chart: bool = before.definition.at("spec.chart").same_data(after.definition.at("spec.chart"));
        let is_renamed: bool = new_identity(before.definition, after.definition).is_some();
        (is_same_chart && !is_renamed && keeps_old_chart(before, after))
            .then(|| "the chart's version is the same, so Flux upgrades with the templates that it has".to_owned())
    }

    fn report_unbuilt(&self, after: &Deployer<'_>, unbuilt: &Unbuilt, is_triggered: bool, outcome: &mut Outcome) {
        let name: String = if after.is_real { self.name(&after.key) } else { "this directory".to_owned() };
        match unbuilt {
            Unbuilt::Failed(cause) => {
                let which: &str =
                    if after.unbuilt.is_some() { "it does not build" } else { "it did not build at the base" };
                outcome.gaps.push(Gap::new(name, format!("{which}: {}", self.mask().text(cause))));
            }
            Unbuilt::Chart(_) if !is_triggered => {}
            Unbuilt::Chart(why) | Unbuilt::LeftOut(why) => {
                outcome.left_out.push((self.mask().text(why), format!("what {name} applies")));
            }
        }
    }

    pub fn name(&self, key: &ObjectKey) -> String {
        Unknown::as_variables(&self.given.conceal_text(&key.to_string()))
    }

    pub fn change(&self, action: Action, key: &ObjectKey, deployer: &Deployer<'_>) -> Change {
        let served = || self.cluster?.kind(&key.group, &key.kind).map(|kind| kind.api_version(kind.preferred()));
        let text = |text: &str| Unknown::as_variables(&self.given.conceal_text(text)).into();
        Change {
            action,
            object: ObjectRef {
                api_version: deployer.api_version(key).or_else(served).unwrap_or_default().into(),
                kind: key.kind.clone(),
                namespace: text(&key.namespace),
                name: text(&key.name),
            },
            key: key.clone(),
            applied_by: if deployer.is_real { self.name(&deployer.key) } else { String::new() },
            location: deployer.location(key),
            restarts_pods: false,
            certain: deployer.doubt.is_none(),
            held: None,
            fields: Vec::new(),
            doubt: deployer.doubt.as_ref().map(|doubt| self.mask().text(doubt)),
            notes: Vec::new(),
            hazards: Vec::new(),
        }
    }

    /// The change, and whether secret values kept a part of the object from being compared.
    fn compare_object(&self, pair: &Pair<'_>, key: &ObjectKey, scope: Scope) -> (Option<Change>, bool) {
        let own: Option<&Deployer> = pair.before.filter(|before| before.objects.contains_key(key));
        let earlier: Option<&Deployer> = own.or(self.before().deployer_of(key).filter(|_| !pair.after.is_remote));
        let is_same: bool = earlier.is_some_and(|earlier| earlier.has_same(pair.after, key));
        if is_same && (self.cluster.is_none() || scope == Scope::ChangedInGit) {
            return (None, false);
        }
        let Some(new) = pair.after.manifest(key, &self.release) else { return (None, false) };
        let Some(earlier) = earlier else {
            let is_unknown: bool = pair.before.is_some_and(|before| before.unbuilt.is_some());
            return (
                self.creation(pair, key, &new).map(|it| Change { certain: it.certain && !is_unknown, ..it }),
                false,
            );
        };
        let old: Option<Value> = earlier.manifest(key, &self.release);
        let (mut change, has_hidden_values) = match (self.cluster, &old) {
            (Some(cluster), old) => {
                let old: Option<&Value> = old.as_ref().filter(|_| earlier.doubt.is_none());
                self.against_live(cluster, pair, key, old, &new)
            }
            (None, Some(old)) => (self.against_manifest(pair, key, old, &new), false),
            (None, None) => (None, false),
        };
        if let Some(change) = change.as_mut().filter(|change| own.is_none() && change.action == Action::Changed) {
            change.action = Action::Moved;
            change.notes.push(format!("it comes from {}", self.name(&earlier.key)));
        }
        (change, has_hidden_values)
    }

    pub fn creation(&self, pair: &Pair<'_>, key: &ObjectKey, new: &Value) -> Option<Change> {
        let is_skipped: bool = !pair.after.is_helm() && pair.reconciler.policy(new, &Value::Null).skip.is_some();
        (!is_skipped).then(|| self.change(Action::Created, key, pair.after))
    }

    fn against_manifest(&self, pair: &Pair<'_>, key: &ObjectKey, old: &Value, new: &Value) -> Option<Change> {
        let found = differences(old, new);
        if found.is_empty() {
            return None;
        }
        let mut change = Change {
            fields: self.mask_of(pair).fields(key, [old, new], &found),
            restarts_pods: is_workload(&key.group, &key.kind) && restarts_between(old, new),
            ..self.change(Action::Changed, key, pair.after)
        };
        let policy = pair.reconciler.policy(new, old);
        match (policy.skip.filter(|_| !pair.after.is_helm()), immutable_change(old, new)) {
            (Some(exemption), _) => skip(&mut change, exemption),
            (None, Some(refusal)) => {
                hazard::refuse(&mut change, pair, &refusal, None, policy.recreates, self.mask_of(pair))
            }
            (None, None) => {}
        }
        Some(change)
    }
}

/// source-controller packs a chart from Git again only for a new version. New values under `valuesFrom` may upgrade it.
fn keeps_old_chart(before: &Deployer<'_>, after: &Deployer<'_>) -> bool {
    let (Some(new), spec) = (after.rendering, after.definition.at("spec.chart.spec")) else { return false };
    let is_same_version: bool = match before.rendering {
        Some(old) => old.chart_version == new.chart_version && old.chart_digest != new.chart_digest,
        None => {
            let latest = before.definition.at("status.history").items().first();
            latest.and_then(|it| it.str_at("chartVersion")) == Some(&new.chart_version)
        }
    };
    is_same_version
        && matches!(spec.str_at("sourceRef.kind"), Some("GitRepository" | "Bucket"))
        && spec.str_at("reconcileStrategy") != Some("Revision")
        && (before.rendering.is_some() || after.definition.at("spec.valuesFrom").items().is_empty())
}

pub fn skip(change: &mut Change, exemption: Exemption) {
    (change.action, change.restarts_pods) = (Action::Skipped, false);
    if let Exemption::Skipped(policy) = exemption {
        change.notes.push(format!("Flux leaves the object alone because of `{policy}`"));
    }
}
