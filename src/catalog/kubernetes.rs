//! The APIs that Kubernetes has retired, or will. A release of Kubernetes is its minor.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::{ByKind, GroupKind, KindName};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RetiredApi {
    /// `group/version`.
    pub api: String,
    pub kinds: Vec<String>,
    #[serde(default)]
    pub introduced: u64,
    pub deprecated: Option<u64>,
    pub removed: u64,
    pub successor: Option<String>,
    #[serde(default)]
    pub successor_since: u64,
    #[serde(default)]
    pub same_fields: bool,
    pub unless_empty: Option<String>,
}

#[derive(Deserialize)]
struct Table {
    apis: Vec<RetiredApi>,
}

struct RetiredKind {
    name: GroupKind<'static>,
    versions: Vec<&'static RetiredApi>,
}

impl KindName for RetiredKind {
    fn kind(&self) -> &str {
        self.name.kind
    }

    fn group(&self) -> Option<&str> {
        Some(self.name.group)
    }
}

fn group_of(api_version: &str) -> &str {
    api_version.split('/').next().unwrap_or_default()
}

impl RetiredApi {
    pub fn all() -> &'static [RetiredApi] {
        static TABLE: LazyLock<Table> =
            LazyLock::new(|| super::embedded(include_str!("../../rules/kubernetes-apis.yaml")));
        &TABLE.apis
    }

    /// A list of a kind goes with the kind.
    pub fn find(api_version: &str, kind: &str) -> Option<&'static RetiredApi> {
        static KINDS: LazyLock<ByKind<RetiredKind>> = LazyLock::new(|| {
            let mut kinds: ByKind<RetiredKind> = ByKind::default();
            for (row, kind) in RetiredApi::all().iter().flat_map(|row| row.kinds.iter().map(move |kind| (row, kind))) {
                let name = GroupKind { group: group_of(&row.api), kind };
                match kinds.get_mut(name) {
                    Some(known) => known.versions.push(row),
                    None => kinds.insert(RetiredKind { name, versions: vec![row] }),
                }
            }
            kinds
        });
        // Most objects are answered without loading the table.
        if !(api_version.contains("alpha") || api_version.contains("beta")) || api_version.contains("fluxcd.io") {
            return None;
        }
        let name = GroupKind { group: group_of(api_version), kind: kind.strip_suffix("List").unwrap_or(kind) };
        KINDS.get(name)?.versions.iter().copied().find(|row| row.api == api_version)
    }

    /// A quick test, before a text is parsed.
    pub fn is_named_in(text: &str) -> bool {
        static NAMES: LazyLock<Regex> = LazyLock::new(|| {
            let names: Vec<String> = RetiredApi::all().iter().map(|row| regex::escape(&row.api)).collect();
            Regex::new(&names.join("|")).expect("a valid pattern")
        });
        static STAGE: LazyLock<Regex> = LazyLock::new(|| Regex::new("/v[12](alpha|beta).").expect("a valid pattern"));
        // Nearly every version in a Flux repository is Flux's or kustomize's own.
        let mut others = STAGE
            .find_iter(text)
            .filter(|found| !["fluxcd.io", "config.k8s.io"].iter().any(|own| text[..found.start()].ends_with(own)));
        others
            .any(|found| NAMES.is_match(&text[text.floor_char_boundary(found.start().saturating_sub(32))..found.end()]))
    }

    /// This row and those of its successors, up to the first whose successor `release` still serves.
    pub fn way_to<'k>(&'static self, kind: &'k str, release: u64) -> impl Iterator<Item = &'static RetiredApi> + 'k {
        std::iter::successors(Some(self), move |row| {
            Self::find(row.successor.as_ref()?, kind).filter(|next| next.removed <= release)
        })
    }

    /// The `group/version` and `group/version/Kind` of each retired API and successor, with whether `release` has it.
    pub fn served_by(release: u64) -> impl Iterator<Item = (String, bool)> {
        let each = Self::all().iter().flat_map(|row| row.kinds.iter().map(move |kind| (row, kind)));
        each.flat_map(move |(row, kind)| {
            // No alpha is on by default, nor is a beta that came after 1.23.
            let is_on: bool = row.api.contains("beta") && row.introduced < 24;
            let own = (&row.api, is_on && (row.introduced..row.removed).contains(&release));
            let stable = row.successor.as_ref().filter(|next| Self::find(next, kind).is_none());
            let apis = [own].into_iter().chain(stable.map(|next| (next, release >= row.successor_since)));
            apis.flat_map(move |(api, is_served)| [(api.clone(), is_served), (format!("{api}/{kind}"), is_served)])
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_way_leads_past_successors_that_are_gone_too() {
        let first = RetiredApi::find("flowcontrol.apiserver.k8s.io/v1beta1", "FlowSchemaList").unwrap();
        let last = |release: u64| first.way_to("FlowSchema", release).last().unwrap().successor.as_deref().unwrap();
        let versions = [26, 29, 34].map(|release| last(release).rsplit('/').next().unwrap());
        assert_eq!(versions, ["v1beta2", "v1beta3", "v1"]);
    }

    #[test]
    fn each_row_is_in_order_and_stands_once() {
        for row in RetiredApi::all() {
            assert!(row.introduced < row.removed && row.deprecated.is_none_or(|since| since < row.removed), "{row:?}");
            assert!(row.kinds.iter().all(|kind| std::ptr::eq(RetiredApi::find(&row.api, kind).unwrap(), row)));
        }
    }
}
