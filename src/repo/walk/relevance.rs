//! Which manifests are parsed at once, and how much of them is kept. The others are parsed only on demand.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use crate::inventory::{SourceFile, is_flux_crd, visit};
use crate::yaml::{Node, Value};

/// Whether the file can bear on Flux's APIs, installation or flags by itself.
pub fn concerns_flux(file: &SourceFile) -> bool {
    const NAMES: &[&str] = &["flux", "Flux", "FLUX", "-controller", "source-watcher", "--feature-gates"];
    const CHART_VALUES: &[&str] = &["distribution", "additionalArgs"];
    // Kyverno names a kind as `version/Kind`.
    const KINDS: &[&str] = &["/Helm", "/Kustomization", "/GitRepository", "/OCIRepository", "/ExternalArtifact"];
    // In a quoted string these could spell, or join, any of the others.
    const ESCAPES: &[&str] = &["\\x", "\\u00", "\\U00", "\\/", "\\\n", "\\\r"];
    static SIGNS: LazyLock<AhoCorasick> = LazyLock::new(|| {
        AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .build([NAMES, CHART_VALUES, KINDS, ESCAPES].concat())
            .expect("few, short words")
    });
    file.is_kustomization() || SIGNS.is_match(&*file.text)
}

/// Flux's own CRDs can be half of a repository. Of their schemas, only the names below the stored `spec` are read.
pub fn trim_flux_crd(root: &mut Node) {
    const FIELDS: [&str; 5] = ["schema", "openAPIV3Schema", "properties", "spec", "properties"];
    if !is_flux_crd(root) {
        return;
    }
    visit(root, &["spec", "versions", "*"], &mut |version| {
        let is_stored: bool = version.at("storage").as_bool() == Some(true);
        let is_read = |key: &str| key != "additionalPrinterColumns" && (is_stored || key != "schema");
        version.edit_entries(|entries| entries.retain(|entry| is_read(&entry.key)));
        for depth in 1..FIELDS.len() {
            visit(version, &FIELDS[..depth], &mut |node| {
                node.edit_entries(|entries| entries.retain(|entry| entry.key == FIELDS[depth]));
            });
        }
        visit(version, &FIELDS, &mut |fields| {
            fields.edit_entries(|fields| fields.iter_mut().for_each(|field| field.value.value = Value::Null));
        });
    });
}
