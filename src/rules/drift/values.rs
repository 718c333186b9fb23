//! Which values a report may show. Reading the cluster withholds known secret values; this also withholds edited ones.

use serde_json::{Value, json};

use super::object::ManagedObject;
use crate::drift::Verdict;
use crate::yaml::Unknown;

use crate::inventory::{Sensitive, WITHHELD};

const LONGEST_SHOWN: usize = 2000;
/// A shorter piece occurs everywhere by chance, so it counts only as a whole value.
const SHORTEST_PIECE: usize = 4;

fn any_text(value: &Value, test: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => test(text),
        Value::Array(items) => items.iter().any(|item| any_text(item, test)),
        Value::Object(map) => map.values().any(|child| any_text(child, test)),
        _ => false,
    }
}

/// Whether `value` holds anything made from a variable or from Helm's values, or anything encrypted.
fn is_secret(managed: &ManagedObject<'_>, value: &Value) -> bool {
    let inserted = managed.applier.render.and_then(|render| render.inserted.get(managed.key));
    let pieces: Vec<&str> = inserted.into_iter().flatten().filter_map(Sensitive::reveal).collect();
    any_text(value, &|text| {
        let has = |piece: &&str| text == *piece || (piece.len() >= SHORTEST_PIECE && text.contains(piece));
        Unknown::Encrypted.is_in(text) || Unknown::Unresolved.is_in(text) || pieces.iter().any(has)
    })
}

/// Whether a command may hold `value`: it is neither secret nor a stand-in for something that is.
pub fn is_literal(managed: &ManagedObject<'_>, value: &Value) -> bool {
    !is_secret(managed, value) && !any_text(value, &|text| text.contains("<<"))
}

/// The value in Git and the live one.
pub fn shown(managed: &ManagedObject<'_>, verdict: &Verdict) -> (Option<Value>, Option<Value>) {
    let applier = managed.applier;
    let has_text = |value: &Value| any_text(value, &|_| true);
    // A chart can encode its values in any way, and an edit keeps the rest of what it edits.
    let is_from_chart =
        |git: &Value| applier.reconciler.helm.is_some() && has_text(git) && verdict.field.last_key() != Some("image");
    let is_templated: bool = applier.reconciler.helm.is_some() || applier.definition.at("spec.postBuild").is_mapping();
    let is_unchecked = |live: &Value| managed.git.is_null() && is_templated && (live.is_array() || live.is_object());
    let is_withheld: bool = verdict.git.as_ref().is_some_and(|git| is_secret(managed, git) || is_from_chart(git))
        || verdict.live.as_ref().is_some_and(|live| is_secret(managed, live) || is_unchecked(live));
    let show = |value: &Value| match value.to_string().len() {
        _ if is_withheld => json!(WITHHELD),
        size if size > LONGEST_SHOWN => json!(format!("<<{size} bytes>>")),
        _ => value.clone(),
    };
    (verdict.git.as_ref().filter(|_| managed.git.is_object()).map(show), verdict.live.as_ref().map(show))
}
