//! A diff as `docs/schemas/diff.json` describes it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{count, lost_edits, restarts};
use crate::diff::{Action, Diff};
use crate::report::escape;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'d> {
    schema_version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    base: Option<&'d str>,
    changed: bool,
    complete: bool,
    summary: BTreeMap<&'static str, usize>,
    #[serde(flatten)]
    diff: &'d Diff,
}

pub fn json(diff: &Diff, base: Option<&str>) -> String {
    let counts = Action::ALL.map(|action| (action.name(), count(diff, action)));
    let summary = counts.into_iter().chain([("restarts", restarts(diff)), ("lostEdits", lost_edits(diff))]).collect();
    let (changed, complete) = (diff.changes_anything(), diff.unchecked.is_empty());
    escape::json(&Document { schema_version: 1, base, changed, complete, summary, diff })
}
