//! Mechanical repairs of values that a schema refuses.

use super::json_patch;
use crate::catalog::{RepairOperation, Schema};
use crate::finding::{Applicability, Edit, Remedy};
use crate::inventory::FileNode;
use crate::inventory::usage::{ManifestId, Role};
use crate::rules::Context;

pub fn remedy(
    context: &Context<'_>,
    id: ManifestId,
    field: &str,
    file_node: &FileNode<'_>,
    schema: &Schema,
) -> Option<Remedy> {
    let safe =
        |description: String, edits: Vec<Edit>| Some(Remedy::with_edits(Applicability::Safe, description, edits));
    if schema.pattern.as_ref().is_some_and(|pattern| pattern.contains("(ms|s|m")) {
        let written = file_node.node.as_str().or((file_node.node.as_i64() == Some(0)).then_some("0"))?;
        let duration = in_common_units(written, schema.matches_pattern("1h"))
            .filter(|duration| schema.matches_pattern(duration))?;
        return safe(format!("write the same duration as {duration}"), vec![Edit::set(file_node, &duration)]);
    }
    let manifest = &context.inventory.usage.manifests[id];
    let repair = context
        .catalog
        .migrations
        .repairs
        .iter()
        .find(|repair| repair.kind == manifest.api.kind && repair.field == field)?;
    if let Some(path) = json_patch::path_into(&context.inventory.usage, id, field) {
        let held_back = Some(format!("the path at {} needs it as it is", path.location()));
        return Some(Remedy { held_back, ..Remedy::manual("correct the value") });
    }
    match repair.op {
        // In a patch, the empty value overrides its base's.
        RepairOperation::DeleteIfEmpty if file_node.node.as_str() == Some("") && manifest.role != Role::Patch => {
            safe("delete it; empty is the same as absent".to_owned(), vec![Edit::remove(file_node)])
        }
        RepairOperation::DeleteIfEmpty => None,
        RepairOperation::JoinPatterns => {
            let items = file_node.items();
            let surplus = items.get(schema.max_items?.checked_sub(1)?..).filter(|surplus| surplus.len() > 1)?;
            let patterns: Vec<String> =
                surplus.iter().map(|item| Some(format!("(?:{})", item.node.as_str()?))).collect::<Option<_>>()?;
            let edits = std::iter::once(Edit::set(&surplus[0], &patterns.join("|")))
                .chain(surplus[1..].iter().rev().map(Edit::remove));
            safe("join the last patterns into one".to_owned(), edits.collect())
        }
    }
}

/// A Go duration without units below milliseconds, and without hours unless they are allowed.
fn in_common_units(duration: &str, allows_hours: bool) -> Option<String> {
    const UNITS: [(&str, f64); 8] =
        [("ns", 1.0), ("us", 1e3), ("µs", 1e3), ("μs", 1e3), ("ms", 1e6), ("s", 1e9), ("m", 60e9), ("h", 3600e9)];
    let mut rest = duration.strip_prefix('+').unwrap_or(duration);
    let mut nanoseconds: u64 = 0;
    while !rest.is_empty() && duration != "0" {
        let (number, after) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit() && letter != '.')?);
        let (unit, size) = UNITS.iter().find(|(unit, _)| after.starts_with(unit))?;
        nanoseconds = nanoseconds.checked_add((number.parse::<f64>().ok()? * size).round() as u64)?;
        rest = &after[unit.len()..];
    }
    let mut text = String::new();
    let units: [(&str, u64); 3] = [("h", 3_600_000_000_000), ("m", 60_000_000_000), ("s", 1_000_000_000)];
    for (unit, size) in units.into_iter().skip(usize::from(!allows_hours)) {
        if nanoseconds >= size {
            text += &format!("{}{unit}", nanoseconds / size);
            nanoseconds %= size;
        }
    }
    if nanoseconds > 0 {
        text += &format!("{}ms", nanoseconds as f64 / 1e6);
    }
    (!duration.is_empty()).then(|| if text.is_empty() { "0s".to_owned() } else { text })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_their_length() {
        for (old, new) in
            [("1h30m", "90m"), ("1.5h", "90m"), ("500us", "0.5ms"), ("2s1500ns", "2s0.0015ms"), ("0", "0s")]
        {
            assert_eq!(in_common_units(old, false).as_deref(), Some(new));
        }
        assert_eq!(in_common_units("1h5µs", true).as_deref(), Some("1h0.005ms"));
        for unitless in ["300", "", "1d", "-1s"] {
            assert_eq!(in_common_units(unitless, false), None, "{unitless}");
        }
    }
}
