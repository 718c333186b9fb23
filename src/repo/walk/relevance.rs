//! Which manifests are parsed at once. The others are parsed only on demand.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

use crate::inventory::SourceFile;

/// Whether the file can bear on Flux's APIs, installation or flags by itfile.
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
    file.is_kustomization() || SIGNS.is_match(&file.text)
}
