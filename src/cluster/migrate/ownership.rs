//! Takes fields away from a manager that no longer writes, by rewriting managedFields. No value changes.

use serde_json::{Map, Value, json};

/// What becomes of an object's entries.
pub struct Rewrite {
    pub entries: Vec<Value>,
    /// FieldsV1 trees: what Flux owns too, and what it does not.
    pub shared: Value,
    pub own: Value,
    /// Flux has been given `own`, and so deletes what Git lacks of it.
    pub hands_over: bool,
}

type Tree = Map<String, Value>;

fn children(tree: &Value) -> impl Iterator<Item = (&String, &Value)> {
    tree.as_object().into_iter().flatten().filter(|(key, _)| *key != ".")
}

fn is_owned(node: &Value) -> bool {
    node.as_object().is_some_and(|node| node.is_empty() || node.contains_key("."))
}

/// The set of the paths for which `keeps` holds, given whether each side has them. Null is the empty set.
fn combine(left: &Value, right: &Value, keeps: fn(bool, bool) -> bool) -> Value {
    let keys = children(left).chain(children(right).filter(|(key, _)| left.get(key).is_none()));
    let combined = keys.map(|(key, _)| (key.clone(), combine(&left[key], &right[key], keeps)));
    let mut node: Tree = combined.filter(|(_, child)| !child.is_null()).collect();
    match (keeps(is_owned(left), is_owned(right)), node.is_empty()) {
        (false, true) => return Value::Null,
        (true, false) => drop(node.insert(".".to_owned(), json!({}))),
        _ => {}
    }
    Value::Object(node)
}

fn union(left: Value, right: &Value) -> Value {
    combine(&left, right, |left, right| left || right)
}

/// None if `manager` has no entry. The error says why the entries cannot be rewritten.
pub fn rewrite(object: &Value, manager: &str, flux: &str, hands_over: bool) -> Option<Result<Rewrite, String>> {
    let mut entries: Vec<Value> = object["metadata"]["managedFields"].as_array()?.clone();
    let is_of =
        |entry: &Value, name: &str| entry["manager"] == name && entry["subresource"].as_str().is_none_or(str::is_empty);
    let fields_of = |name: &str| {
        entries.iter().filter(|entry| is_of(entry, name)).fold(Value::Null, |all, entry| union(all, &entry["fieldsV1"]))
    };
    let (stale, fluxs): (Value, Value) = (Some(fields_of(manager)).filter(|it| !it.is_null())?, fields_of(flux));
    let Some(version) = entries.iter().find(|entry| is_of(entry, flux)).map(|entry| entry["apiVersion"].clone()) else {
        return Some(Err(format!("{flux} has not written to it")));
    };
    if entries.iter().any(|entry| (is_of(entry, manager) || is_of(entry, flux)) && entry["apiVersion"] != version) {
        return Some(Err("its entries name different API versions, whose fields cannot be compared".to_owned()));
    }
    let shared: Value = combine(&stale, &fluxs, |stale, flux| stale && flux);
    let own: Value = combine(&stale, &fluxs, |stale, flux| stale && !flux);
    let applier = entries.iter_mut().find(|entry| is_of(entry, flux) && entry["operation"] == "Apply");
    // A patch, by which Helm 3 upgrades, deletes nothing for being owned.
    let hands_over: bool = match applier.filter(|_| hands_over && !own.is_null()) {
        Some(entry) => {
            entry["fieldsV1"] = union(own.clone(), &entry["fieldsV1"]);
            true
        }
        None => false,
    };
    entries.retain_mut(|entry| {
        if is_of(entry, manager) {
            entry["fieldsV1"] = combine(&entry["fieldsV1"], &shared, |stale, shared| stale && !shared);
            return !hands_over && !entry["fieldsV1"].is_null();
        }
        true
    });
    Some(Ok(Rewrite { entries, shared, own, hands_over }))
}

impl Rewrite {
    pub fn changes_anything(&self) -> bool {
        self.hands_over || !self.shared.is_null()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(stale: Value) -> Value {
        let entry = |manager: &str, fields: Value| json!({"manager": manager, "operation": "Apply", "apiVersion": "v1", "fieldsV1": fields});
        json!({"metadata": {"managedFields": [entry("flux", json!({"f:a": {".": {}, "f:b": {}}})), entry("old", stale)]}})
    }

    #[test]
    fn an_item_is_released_and_the_field_inside_it_stays_or_is_handed_over() {
        let object: Value = object(json!({"f:a": {".": {}, "f:b": {}, "f:c": {}}}));
        let kept: Rewrite = rewrite(&object, "old", "flux", false).unwrap().unwrap();
        assert_eq!(kept.entries[0], object["metadata"]["managedFields"][0]);
        assert_eq!(kept.entries[1]["fieldsV1"], json!({"f:a": {"f:c": {}}}));
        let given: Rewrite = rewrite(&object, "old", "flux", true).unwrap().unwrap();
        assert_eq!(given.entries.len(), 1);
        assert_eq!(given.entries[0]["fieldsV1"], json!({"f:a": {".": {}, "f:b": {}, "f:c": {}}}));
    }

    #[test]
    fn entries_of_different_versions_are_left_alone() {
        let mut object: Value = object(json!({"f:a": {}}));
        object["metadata"]["managedFields"][1]["apiVersion"] = json!("v1beta1");
        assert!(rewrite(&object, "old", "flux", true).unwrap().is_err());
    }
}
