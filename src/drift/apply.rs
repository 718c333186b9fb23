//! Server-side apply, computed locally: a dry simulation needs write permission and cannot show Flux's clean-up.

use serde_json::Value;

use super::compare::Comparer;
use super::fields::Entry;
use super::ownership::{Layout, Ownership, Parts};
use super::path::{FieldPath, Segment};
use crate::yaml::Unknown;

/// Brings the manifest in line with the live values that Flux still owns.
///
/// Nobody else wrote those, so a difference there comes from admission, a default or a newer commit, and is no drift.
pub struct Aligner {
    pub comparer: Comparer,
    /// Where it is not known which fields Git has.
    pub doubts: Vec<FieldPath>,
}

impl Aligner {
    pub fn align(
        &mut self,
        ownership: &Ownership,
        path: &FieldPath,
        git: Option<&Value>,
        live: Option<&Value>,
    ) -> Option<Value> {
        let is_claimed: bool = ownership.claimants().any(Entry::is_flux);
        let Some(live) = live else {
            // An unread variable may be empty, and then Flux sends no such field.
            return git.filter(|git| !is_claimed && !git.as_str().is_some_and(Unknown::is_one_value)).cloned();
        };
        let mut git: Option<&Value> = git;
        if git.is_some_and(|git| self.comparer.is_unknown(git)) && ownership.layout(live, None) != Layout::Whole {
            self.doubts.push(path.clone());
            git = None;
        }
        // When a field that another owns too leaves Git, nothing changes, so Flux does not apply and stays an owner.
        let is_known: bool = !self.doubts.iter().any(|doubt| path.0.starts_with(&doubt.0));
        if git.is_none() && is_known && ownership.owners().any(Entry::is_outsider) {
            return None;
        }
        let layout: Layout = ownership.layout(live, git);
        if layout == Layout::Whole || (git.is_none() && !is_claimed) {
            return if is_claimed { Some(live.clone()) } else { git.cloned() };
        }
        let (in_git, in_live) = (layout.split(git), layout.split(Some(live)));
        let is_open: bool =
            in_git.list.iter().chain(&in_live.list).any(|(it, value)| self.is_unsure(layout, it, value));
        if is_open {
            self.doubts.push(path.clone());
        }
        let wanted = in_git.segments().filter(|segment| !is_open || in_live.get(segment).is_some());
        let mut parts: Vec<(Segment, Value)> = Vec::new();
        for segment in wanted.chain(in_live.segments().filter(|segment| in_git.get(segment).is_none())) {
            let (git, live) = (in_git.get(segment), in_live.get(segment));
            if let Some(mut part) = self.align(&ownership.child(segment), &path.join(segment.clone()), git, live) {
                live.into_iter().for_each(|live| layout.keep_identity(&mut part, live));
                parts.push((segment.clone(), part));
            }
        }
        if parts.iter().any(|(segment, _)| in_git.get(segment).is_none()) {
            parts.sort_by_key(|(segment, _)| in_live.position(segment).unwrap_or(usize::MAX));
        }
        Some(layout.join(parts))
    }

    /// Whether a part's name may differ from the one that the server has for it.
    pub fn is_unsure(&self, layout: Layout, segment: &Segment, value: &Value) -> bool {
        let (Segment::Key(name) | Segment::Item(name)) = segment;
        let lacks = |key: &str| key != "protocol" && value.get(key).is_none();
        self.comparer.is_unknown_text(name) || matches!(layout, Layout::List(keys) if keys.iter().any(|key| lacks(key)))
    }
}

pub fn merge(ownership: &Ownership, live: &Value, applied: &Value) -> Value {
    let layout: Layout = ownership.layout(live, Some(applied));
    if layout == Layout::Whole || live == applied {
        return applied.clone();
    }
    let (in_live, in_applied) = (layout.split(Some(live)), layout.split(Some(applied)));
    layout.join(interleave(&in_live, &in_applied).into_iter().map(|(segment, value)| {
        let both = in_live.get(segment).zip(in_applied.get(segment));
        let merged: Option<Value> = both.map(|(live, applied)| merge(&ownership.child(segment), live, applied));
        (segment.clone(), merged.unwrap_or_else(|| value.clone()))
    }))
}

/// The server's order: applied items as they were sent, and others where they stood among those that kept their order.
pub fn interleave<'p>(live: &'p Parts, applied: &'p Parts) -> Vec<(&'p Segment, &'p Value)> {
    let mut order: Vec<(&Segment, &Value)> = Vec::new();
    let mut pending: &[(Segment, &Value)] = &applied.list;
    for (segment, value) in &live.list {
        let next_shared: Option<usize> = pending.iter().position(|(waiting, _)| live.get(waiting).is_some());
        if applied.get(segment).is_none() {
            order.push((segment, value));
        } else if let Some(position) = next_shared.filter(|position| pending[*position].0 == *segment) {
            order.extend(pending[..=position].iter().map(|(segment, value)| (segment, *value)));
            pending = &pending[position + 1..];
        }
    }
    order.extend(pending.iter().map(|(segment, value)| (segment, *value)));
    order
}

/// Deletes what `applied` lacks and only the entries that `is_released` accepts own.
pub fn prune(
    ownership: &Ownership,
    value: &Value,
    applied: Option<&Value>,
    is_released: &dyn Fn(&Entry) -> bool,
) -> Value {
    let layout: Layout = ownership.layout(value, None);
    if layout == Layout::Whole || !ownership.claimants().any(is_released) {
        return value.clone();
    }
    let in_applied: Parts = layout.split(applied);
    layout.join(layout.split(Some(value)).list.into_iter().filter_map(|(segment, part)| {
        let (child, applied) = (ownership.child(&segment), in_applied.get(&segment));
        // A map stays for the sake of what others own inside it. A list item does not.
        let holders: Vec<&Entry> = match segment {
            Segment::Key(_) => child.claimants().collect(),
            Segment::Item(_) => child.owners().collect(),
        };
        if applied.is_none() && !holders.is_empty() && holders.into_iter().all(is_released) {
            return None;
        }
        let mut kept: Value = prune(&child, part, applied, is_released);
        layout.keep_identity(&mut kept, part);
        let is_emptied: bool = kept != *part && super::normalise::is_zero(&kept);
        (applied.is_some() || !is_emptied).then_some((segment, kept))
    }))
}
