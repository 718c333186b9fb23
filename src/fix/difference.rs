//! Whether two builds of one object differ by the migration alone.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::catalog::Catalog;
use crate::inventory::ObjectKey;
use crate::rules::{rewrite_operations, undeclared_fields};
use crate::yaml::{Node, Path, Step};

/// The hash in a generated name changes with what the object holds.
pub fn without_hash(name: &str) -> &str {
    let is_hash = |hash: &str| hash.len() == 10 && hash.bytes().all(|byte| b"2456789bcdfghkmt".contains(&byte));
    name.rsplit_once('-').filter(|(_, hash)| is_hash(hash)).map_or(name, |(stem, _)| stem)
}

/// Whether two texts differ only in what a migration is bound to change.
fn is_same_text(before: &str, after: &str, path: &Path) -> bool {
    static VERSION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u:\b)v[0-9]+((alpha|beta)[0-9]+)?($|[^.0-9a-z])").expect("a valid pattern"));
    let names_api: bool =
        before.contains("fluxcd.io/") || path.names().last().is_some_and(|key| key.starts_with("apiVersion"));
    without_hash(before) == without_hash(after)
        || (names_api && VERSION.replace_all(before, "") == VERSION.replace_all(after, ""))
}

/// The object with every field of the migration table at its new place, as far as the table can move it.
fn migrated(object: &Node, catalog: &Catalog) -> Node {
    let (key, mut object) = (ObjectKey::of(object), object.clone());
    for row in catalog.migrations.fields_of(&key.group, &key.kind) {
        let paths: Vec<Path> = object.select(&row.field).into_iter().map(|(path, _)| path).collect();
        for path in paths.iter().rev() {
            for operation in rewrite_operations(row, &object, path).unwrap_or_default() {
                operation.apply(&mut object);
            }
        }
    }
    object
}

/// The first field that differs, unless `is_edited` says that the fix changes it on purpose.
pub fn first(before: &Node, after: &Node, catalog: &Catalog, is_edited: &dyn Fn(&Path) -> bool) -> Option<Path> {
    compare(&migrated(before, catalog), &migrated(after, catalog), &Path::default(), is_edited)
}

/// A field that the object keeps although its new version lacks it, as one that reaches it through a chart's values does.
pub fn stranded(before: &Node, after: &Node, catalog: &Catalog) -> Option<Path> {
    if before.str_at("apiVersion") == after.str_at("apiVersion") {
        return None;
    }
    let known: Vec<Path> = undeclared_fields(catalog, before);
    undeclared_fields(catalog, after).into_iter().find(|field| !known.contains(field))
}

fn compare(before: &Node, after: &Node, path: &Path, is_edited: &dyn Fn(&Path) -> bool) -> Option<Path> {
    // Patches are not compared as text: their effect shows in the build that they apply to.
    let is_patch_list = |key: &str| ["patches", "patchesStrategicMerge", "patchesJson6902"].contains(&key);
    let is_same: bool = before.as_str().zip(after.as_str()).is_some_and(|(a, b)| is_same_text(a, b, path));
    if before.same_data(after) || is_same || path.names().any(is_patch_list) || is_edited(path) {
        return None;
    }
    let both = |is: fn(&Node) -> bool| [before, after].iter().all(|node| is(node) || node.is_null());
    if !both(Node::is_mapping) && !both(Node::is_sequence) {
        return Some(path.clone());
    }
    let steps: BTreeSet<Step> = before.children().chain(after.children()).map(|(step, _)| step).collect();
    steps.into_iter().find_map(|step| {
        let [before, after] = [before, after].map(|node| node.child(&step).unwrap_or(Node::absent()));
        compare(before, after, &path.join(&[step]), is_edited)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn difference(before: &str, after: &str) -> Option<String> {
        let release = |version: &str, spec: &str| -> Node {
            let text = format!("{{apiVersion: helm.toolkit.fluxcd.io/{version}, kind: HelmRelease, spec: {spec}}}");
            crate::yaml::parse(&text).remove(0).root.unwrap()
        };
        let catalog = Catalog::built_in().unwrap();
        first(&release("v2beta1", before), &release("v2", after), &catalog, &|_| false).map(|path| path.to_string())
    }

    #[test]
    fn a_moved_field_is_no_difference_but_its_value_is() {
        let before = "{chart: {spec: {valuesFile: prod.yaml}}}";
        assert_eq!(difference(before, "{chart: {spec: {valuesFiles: [prod.yaml]}}}"), None);
        assert!(difference(before, "{chart: {spec: {valuesFiles: [base.yaml]}}}").is_some());
        assert_eq!(difference("{values: {tag: v1}}", "{values: {tag: v2}}").as_deref(), Some("spec.values.tag"));
        assert_eq!(difference("{releaseName: a}", "{}").as_deref(), Some("spec.releaseName"));
    }
}
