//! What the next apply does to one live object.

use serde_json::Value;

use super::comparison::{Comparison, skip};
use super::document::{Action, Change, FieldChange};
use super::hazard;
use super::mask::{Mask, concealed};
use super::pair::Pair;
use crate::drift::{
    Comparer, Difference, Ending, FieldPath, Manifest, Method, NextApply, differences, immutable_change, next_apply,
    rolls_pods,
};
use crate::inventory::{Cluster, Concealer, Live, ObjectKey};
use crate::yaml::Unknown;

pub fn live_object(cluster: &Cluster, key: &ObjectKey) -> Option<Value> {
    let Live::Present(packed) = cluster.objects.get(key)? else { return None };
    serde_json::from_str(&packed.json()).ok()
}

/// Withholds from a manifest what was withheld from the live object, so that the two can be compared.
fn like_live(cluster: &Cluster, key: &ObjectKey, manifest: &Value) -> Value {
    let concealer: Option<&Concealer> = cluster.own_concealers.get(key).or(cluster.concealer.as_ref());
    concealed(concealer.unwrap_or(&Concealer::default()), manifest)
}

fn has_text(value: &Value, test: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => test(text),
        Value::Array(items) => items.iter().any(|item| has_text(item, test)),
        Value::Object(map) => map.values().any(|child| has_text(child, test)),
        _ => false,
    }
}

fn overlap(left: &FieldPath, right: &FieldPath) -> bool {
    left.0.starts_with(&right.0) || right.0.starts_with(&left.0)
}

/// The value on one side of a difference. Null where that side lacks the field.
fn value_in<'v>(object: &'v Value, difference: &Difference, side: usize) -> &'v Value {
    difference.pointers[side].as_ref().and_then(|pointer| object.pointer(pointer)).unwrap_or(&Value::Null)
}

impl Comparison<'_> {
    /// Whether the chart renders anything else than what Helm has stored.
    pub fn has_new_manifest(&self, pair: &Pair<'_>) -> bool {
        let Some((cluster, before)) = self.cluster.zip(pair.before) else { return false };
        let comparer = Comparer { placeholders_agree: cluster.concealer.is_some(), knows_defaults: true };
        let is_unknown = |value: &Value| has_text(value, &|text| comparer.is_unknown_text(text));
        let differs = |key: &ObjectKey| {
            let Some((old, new)) = before.manifest(key, &self.release).zip(pair.after.manifest(key, &self.release))
            else {
                return false;
            };
            let new: Value = like_live(cluster, key, &new);
            differences(&old, &new)
                .iter()
                .any(|it| !is_unknown(value_in(&old, it, 0)) && !is_unknown(value_in(&new, it, 1)))
        };
        !before.objects.keys().eq(pair.after.objects.keys()) || pair.after.objects.keys().any(differs)
    }

    /// The change, and whether secret values kept a part of the object from being compared.
    pub fn against_live(
        &self,
        cluster: &Cluster,
        pair: &Pair<'_>,
        key: &ObjectKey,
        old: Option<&Value>,
        new: &Value,
    ) -> (Option<Change>, bool) {
        let Some(live) = live_object(cluster, key) else {
            let is_missing: bool = matches!(cluster.objects.get(key), Some(Live::Missing));
            let is_restored: bool = pair.is_upgraded || pair.reconciler.policy(new, &Value::Null).skip.is_none();
            return ((is_missing && is_restored).then(|| self.change(Action::Created, key, pair.after)), false);
        };
        let stored = pair.before.and_then(|before| before.stored);
        let was_server_side: bool = stored.is_none_or(|stored| stored.server_side);
        let method: Option<Method> = pair.is_upgraded.then(|| pair.reconciler.method(was_server_side));
        // A stored manifest was withheld from as the cluster was read.
        let previous: Option<Value> =
            old.map(|old| if stored.is_some() { old.clone() } else { like_live(cluster, key, old) });
        let is_stored: bool = pair.before.is_some_and(|before| std::ptr::eq(before, pair.after));
        let wanted: Value = if is_stored { new.clone() } else { like_live(cluster, key, new) };
        let placeholders_agree: bool = cluster.concealer.is_some() || is_stored;
        let manifest = Manifest { object: &wanted, placeholders_agree, is_client_side: !was_server_side };
        let next: NextApply = next_apply(&pair.reconciler, method, previous.as_ref(), manifest, &live);

        let is_unknown = |value: &Value| has_text(value, &|text| next.comparer.is_unknown_text(text));
        let mask: &Mask = self.mask_of(pair);
        let mut found: Vec<Difference> = differences(&next.before, &next.after);
        found.retain(|it| {
            it.is_reordering
                || it.pointers.contains(&None)
                || !Unknown::Unresolved.is_in(&value_in(&next.after, it, 1).to_string())
        });
        let mut change = Change {
            fields: mask.fields(key, [&next.before, &next.after], &found),
            ..self.change(Action::Changed, key, pair.after)
        };
        for field in &mut change.fields {
            field.lost_edit_by =
                next.author(&field.path).filter(|_| field.before.is_some()).map(|it| it.manager.clone());
        }
        let mut has_hidden_values: bool = (pair.is_upgraded || !pair.after.is_helm()) && is_unknown(&next.before);
        let mut is_new_in_git: bool = false;
        if let Some(old) = old.filter(|_| stored.is_none()) {
            let (mut in_git, undecided) = changed_in_git(old, new);
            is_new_in_git = !in_git.is_empty();
            has_hidden_values &= undecided;
            in_git.retain(|it| !found.iter().any(|seen| overlap(&seen.field, &it.field)));
            let is_refused: bool = matches!(next.ending, Ending::Blocked { .. });
            let is_unseen = |it: &Difference| {
                let sides = [(previous.as_ref().unwrap_or(old), 0), (&wanted, 1)];
                let is_withheld = |(object, side): (&Value, usize)| {
                    let value: Option<Option<&Value>> = it.pointers[side].as_ref().map(|at| object.pointer(at));
                    value.is_some_and(|value| value.is_none_or(is_unknown))
                };
                it.field.is_under(&["apiVersion"])
                    || (!it.pointers.contains(&None) && sides.into_iter().any(is_withheld))
                    || !live["metadata"]["managedFields"].is_array()
            };
            let (unseen, inert): (Vec<Difference>, Vec<Difference>) =
                in_git.into_iter().partition(|it| is_refused || next.skip.is_some() || is_unseen(it));
            change.fields.extend(mask.fields(key, [old, new], &unseen));
            change.notes.extend(inert.iter().filter_map(|it| left_behind(&next, it, mask)));
        }
        change.restarts_pods = change.fields.iter().any(|it: &FieldChange| rolls_pods(&next.after, &it.path));
        change.certain &= !next.is_doubtful;

        let recreates: bool = pair.reconciler.policy(new, &live).recreates;
        let in_secret = || immutable_change(old.filter(|_| key.is("", "Secret") && is_new_in_git)?, new);
        match (&next.ending, next.skip) {
            (_, Some(exemption)) => skip(&mut change, exemption),
            _ if let Some(hazard) = self.stale_version(key, pair, new, &live) => {
                (change.action, change.restarts_pods) = (Action::Refused, false);
                change.hazards.push(hazard);
            }
            (Ending::Blocked { refusal, .. }, _) => {
                let holder = next.holder(&refusal.involved).filter(|_| !refusal.is_permanent);
                hazard::refuse(&mut change, pair, refusal, holder, false, mask);
            }
            (Ending::Recreated { .. }, _) => hazard::recreate(&mut change, "the server refuses the change"),
            _ if let Some(refusal) = in_secret() => hazard::refuse(&mut change, pair, &refusal, None, recreates, mask),
            _ if change.fields.is_empty() => change.action = Action::Skipped,
            _ => {}
        }
        let is_left_behind: bool = next.skip.is_none() && !change.notes.is_empty();
        let is_notable: bool = change.action != Action::Skipped || !change.fields.is_empty() || is_left_behind;
        (is_notable.then_some(change), has_hidden_values)
    }
}

/// The differences between two builds, and whether a variable that only one of them knows hides more.
fn changed_in_git(old: &Value, new: &Value) -> (Vec<Difference>, bool) {
    let is_unresolved = |value: &Value| has_text(value, &|text| Unknown::Unresolved.is_in(text));
    let (undecided, decided): (Vec<Difference>, Vec<Difference>) = differences(old, new).into_iter().partition(|it| {
        !it.pointers.contains(&None) && is_unresolved(value_in(old, it, 0)) != is_unresolved(value_in(new, it, 1))
    });
    (decided, !undecided.is_empty())
}

/// For a field that leaves Git, and not the cluster.
fn left_behind(next: &NextApply, difference: &Difference, mask: &Mask) -> Option<String> {
    let holder = next.holder(std::slice::from_ref(&difference.field)).filter(|_| difference.pointers[1].is_none())?;
    Some(mask.text(&format!("{} leaves Git and stays, because {} owns it too", difference.field, holder.manager)))
}
