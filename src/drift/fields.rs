//! `metadata.managedFields`: who wrote what.

use std::collections::BTreeMap;

use compact_str::CompactString;
use serde_json::Value;

use super::path::{FieldPath, Segment};

/// One node of a FieldsV1 tree.
#[derive(Debug, Default, PartialEq)]
pub struct Fields {
    /// The node itself is owned, and is not only a route to its children.
    pub is_owned: bool,
    pub children: BTreeMap<Segment, Fields>,
    /// Sorted. What identifies the children, if they are items of a keyed list.
    pub keys: Vec<CompactString>,
}

impl Fields {
    /// Skips what it cannot read, as the API server does with an unknown prefix.
    pub fn parse(tree: &Value) -> Self {
        let Some(tree) = tree.as_object() else { return Self::default() };
        let mut fields = Fields { is_owned: tree.is_empty() || tree.contains_key("."), ..Self::default() };
        for (name, child) in tree {
            let segment: Option<Segment> = match name.split_once(':') {
                Some(("f", key)) => Some(Segment::key(key)),
                Some(("k", json)) => fields.keyed_item(json),
                Some(("v", json)) => serde_json::from_str(json).ok().map(|value: Value| Segment::item(&value, &[])),
                _ => None,
            };
            fields.children.extend(segment.map(|segment| (segment, Self::parse(child))));
        }
        fields
    }

    fn keyed_item(&mut self, json: &str) -> Option<Segment> {
        let item: Value = serde_json::from_str(json).ok()?;
        let mut keys: Vec<CompactString> = item.as_object()?.keys().map(CompactString::from).collect();
        keys.sort();
        let segment = Segment::item(&item, &keys);
        if keys.len() > self.keys.len() {
            self.keys = keys;
        }
        Some(segment)
    }
}

/// What an entry means to the controller that reconciles the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ManagerClass {
    Flux,
    /// Flux's clean-up makes these fields its own.
    TakenOver,
    Foreign,
    /// Written through the `status` subresource, which Flux never applies.
    Status,
}

/// An entry without its fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Writer {
    pub manager: String,
    pub is_apply: bool,
    pub subresource: Option<String>,
    pub time: Option<String>,
    /// Its position in `managedFields`.
    pub index: usize,
    /// The same manager writes the object's status, so it is the object's own controller.
    pub writes_status: bool,
}

impl Writer {
    pub fn all_of(object: &Value) -> Vec<Writer> {
        let entries: &[Value] = raw_entries(object);
        let text = |entry: &Value, key: &str| entry[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let is_status = |entry: &Value| entry["subresource"] == "status" || entry["fieldsV1"]["f:status"].is_object();
        let writer = |(index, entry): (usize, &Value)| Writer {
            manager: text(entry, "manager").unwrap_or_default(),
            is_apply: entry["operation"] == "Apply",
            subresource: text(entry, "subresource"),
            time: text(entry, "time"),
            index,
            writes_status: entries.iter().any(|other| other["manager"] == entry["manager"] && is_status(other)),
        };
        entries.iter().enumerate().map(writer).collect()
    }

    pub fn is_through(&self, subresource: &str) -> bool {
        self.subresource.as_deref() == Some(subresource)
    }
}

fn raw_entries(object: &Value) -> &[Value] {
    object["metadata"]["managedFields"].as_array().map_or(&[], Vec::as_slice)
}

#[derive(Debug)]
pub struct Entry {
    pub writer: Writer,
    pub class: ManagerClass,
    pub fields: Fields,
}

impl Entry {
    pub fn all_of(object: &Value, class: impl Fn(&Writer) -> ManagerClass) -> Vec<Entry> {
        let entry = |(writer, raw): (Writer, &Value)| Entry {
            class: if writer.is_through("status") { ManagerClass::Status } else { class(&writer) },
            fields: Fields::parse(&raw["fieldsV1"]),
            writer,
        };
        Writer::all_of(object).into_iter().zip(raw_entries(object)).map(entry).collect()
    }

    pub fn is_flux(&self) -> bool {
        self.class == ManagerClass::Flux
    }

    pub fn is_outsider(&self) -> bool {
        matches!(self.class, ManagerClass::TakenOver | ManagerClass::Foreign)
    }
}

/// Each writer of an object, with the innermost fields that it owns. Writes to the status are left out.
pub fn written_fields(object: &Value) -> Vec<(Writer, Vec<FieldPath>)> {
    fn leaves(fields: &Fields, path: FieldPath) -> Vec<FieldPath> {
        let below = fields.children.iter().flat_map(|(segment, child)| leaves(child, path.join(segment.clone())));
        if fields.children.is_empty() { vec![path.clone()] } else { below.collect() }
    }
    let entries = Entry::all_of(object, |_| ManagerClass::Foreign).into_iter().filter(Entry::is_outsider);
    entries.map(|entry| (entry.writer, leaves(&entry.fields, FieldPath::default()))).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn owned(fields: &Fields, path: &FieldPath) -> Vec<String> {
        let below = fields.children.iter().flat_map(|(segment, child)| owned(child, &path.join(segment.clone())));
        fields.is_owned.then(|| path.to_string()).into_iter().chain(below).collect()
    }

    #[test]
    fn every_kind_of_key_is_read_and_routes_are_not_owned() {
        let fields = Fields::parse(&json!({
            "f:metadata": {"f:labels": {"f:a.b/c:d": {}}, "f:finalizers": {".": {}, "v:\"x\"": {}}},
            "f:ports": {"k:{\"protocol\":\"TCP\",\"port\":80}": {".": {}, "f:name": {}}, "i:0": {}, "k:[": {}},
            "z:future": {},
        }));
        let expected = [
            ".metadata.finalizers",
            r#".metadata.finalizers[="x"]"#,
            ".metadata.labels.a.b/c:d",
            r#".ports[port=80,protocol="TCP"]"#,
            r#".ports[port=80,protocol="TCP"].name"#,
        ];
        assert_eq!(owned(&fields, &FieldPath::default()), expected);
    }

    fn trees() -> impl Strategy<Value = Value> {
        let key = r#"\.|[fkvix]:(\{"[ab]":(1|"é"|\[\]|null)(,"c":2)?\}|[ab"\{\]1:é]{0,4})"#;
        let leaf = prop_oneof![Just(json!({})), Just(json!(null)), Just(json!([{}])), Just(json!("f:a"))];
        leaf.prop_recursive(4, 32, 4, move |inner| {
            prop::collection::btree_map(key, inner, 0..4).prop_map(|children| json!(children))
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(5), ..ProptestConfig::default() })]

        #[test]
        fn no_named_field_is_lost_among_malformed_keys(tree in trees()) {
            let fields = Fields::parse(&tree);
            for (name, child) in tree.as_object().into_iter().flatten() {
                if let Some(key) = name.strip_prefix("f:") {
                    prop_assert_eq!(&fields.children[&Segment::key(key)], &Fields::parse(child));
                }
            }
        }
    }
}
