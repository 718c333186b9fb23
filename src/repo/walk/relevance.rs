//! Which manifests are parsed at once, and how much of them is kept. The others are parsed only on demand.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use crate::catalog::is_flux_group;
use crate::inventory::{SourceFile, visit};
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

/// The schemas of Flux's own CRDs can be half of a repository, and only the names below `spec` are read from them.
pub fn trim_flux_crd(root: &mut Node) {
    const FIELDS: &[&str] = &["spec", "versions", "*", "schema", "openAPIV3Schema", "properties"];
    if root.str_at("kind") == Some("CustomResourceDefinition") && root.str_at("spec.group").is_some_and(is_flux_group) {
        visit(root, &[FIELDS, &["status"]].concat(), &mut |status| status.value = Value::Null);
        visit(root, &[FIELDS, &["spec", "properties"]].concat(), &mut |fields| {
            if let Value::Mapping(fields) = &mut fields.value {
                fields.iter_mut().for_each(|field| field.value.value = Value::Null);
            }
        });
    }
}
