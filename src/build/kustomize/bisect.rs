//! Finds the entry at which a build fails, by building again with fewer entries. kustomize's errors name no line.

use serde_json::Value;

use super::stage::{Staged, StagedFile};
use super::{Entry, Fault, Kustomize};
use crate::build::source::resolve;

/// In the order in which kustomize works through them. It stops at the first error.
#[rustfmt::skip]
const LISTS: &[&str] = &[
    "resources", "bases", "configurations", "crds", "configMapGenerator", "secretGenerator", "helmCharts", "generators",
    "components", "patchesStrategicMerge", "patches", "patchesJson6902", "replicas", "images", "replacements",
    "transformers", "validators", "vars",
];

/// `fault`, with the innermost file and entry that bring it about.
pub fn locate(kustomize: &Kustomize, staged: &Staged, mut fault: Fault) -> Fault {
    let mut staged: Staged = staged.clone();
    let mut next: Option<String> = Some(staged.top_file.clone());
    let mut seen: Vec<String> = Vec::new();
    while let Some(file) = next.take().filter(|file| !seen.contains(file)) {
        let Some(StagedFile::Checked(documents)) = staged.files.get(&file) else { break };
        let whole: Value = documents.first().cloned().unwrap_or_default();
        let count = |list: &str| whole[list].as_array().map_or(0, Vec::len);
        let entries: Vec<(&'static str, usize)> =
            LISTS.iter().flat_map(|list| (0..count(list)).map(move |index| (*list, index))).collect();
        let counts: Vec<usize> = (0..entries.len()).collect();
        let needed: usize = counts.partition_point(|count| {
            staged.files.insert(file.clone(), StagedFile::Checked(vec![with_only(&whole, &entries[..*count])]));
            !kustomize.build(&staged).is_err_and(|again| again.cause == fault.cause)
        });
        staged.files.insert(file.clone(), StagedFile::Checked(vec![with_only(&whole, &entries[..needed])]));

        let culprit: Option<(&str, usize)> = entries[..needed].last().copied();
        let directory: &str = file.rsplit_once('/').map_or("", |(directory, _)| directory);
        let named = culprit.and_then(|(list, index)| {
            let item: &Value = &whole[list][index];
            resolve(directory, item.as_str().or(item["path"].as_str())?)
        });
        (fault.file, fault.entry) = (Some(file.clone()), culprit.map(|(list, index)| Entry::Item(list, index)));
        // If the base builds on its own, the fault is in including it, as when an object is then there twice.
        next = named
            .as_ref()
            .filter(|_| !fault.cause.contains("already registered") || fails_alone(kustomize, &staged, &named))
            .and_then(|path| staged.kustomization_in(path));
        if let Some(path) = named.filter(|path| staged.is_malformed(path)) {
            (fault.file, fault.entry) = (Some(path), None);
        }
        seen.push(file);
    }
    fault
}

fn fails_alone(kustomize: &Kustomize, staged: &Staged, directory: &Option<String>) -> bool {
    kustomize.build(&Staged { directory: directory.clone().unwrap_or_default(), ..staged.clone() }).is_err()
}

fn with_only(whole: &Value, entries: &[(&str, usize)]) -> Value {
    let mut file: Value = whole.clone();
    for list in LISTS {
        if let Some(items) = file.get_mut(list).and_then(Value::as_array_mut) {
            items.truncate(entries.iter().filter(|(own, _)| own == list).count());
        }
    }
    file
}
