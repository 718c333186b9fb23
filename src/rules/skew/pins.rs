//! Where a repository says which Flux CLI to use.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::inventory::{FileNode, SourceFile, is_commented};

/// Where the version stands, or for an action without one, where the action does.
pub enum Pin {
    Version(Range<usize>),
    UnpinnedAction(Range<usize>),
}

const VERSION: &str = r"v?([0-9]+\.[0-9]+(?:\.[0-9]+(?:-rc\.[0-9]+)?)?)";

/// What comes before the version in each form, after a word that makes looking for it worthwhile.
const FORMS: [(&str, &str); 5] = [
    ("FLUX_VERSION", r#"(?-u:\b)FLUX_VERSION["']?(?:[ \t]*[:?]?=[ \t]*|:[ \t]+| |:-|\r?\n[ \t]*value:[ \t]*)["']?"#),
    ("flux-cli:", r"flux-cli:"),
    ("/flux_", r"/flux_"),
    ("fluxcd/flux2", r#"fluxcd/flux2(?:@|\r?\n[ \t]*version:[ \t]*["']?)"#),
    (
        "flux2",
        r#"(?m)^[ \t]*["']?(?:[a-z]+:fluxcd/)?flux2["']?(?:[ \t]*=[ \t]*(?:\[[ \t]*|\{[ \t]*version[ \t]*=[ \t]*)?["']|[ \t]+)"#,
    ),
];

pub fn find(file: &SourceFile) -> Vec<Pin> {
    static PATTERNS: [LazyLock<Regex>; FORMS.len()] = [
        LazyLock::new(|| pattern(0)),
        LazyLock::new(|| pattern(1)),
        LazyLock::new(|| pattern(2)),
        LazyLock::new(|| pattern(3)),
        LazyLock::new(|| pattern(4)),
    ];
    fn pattern(form: usize) -> Regex {
        Regex::new(&format!("{}{VERSION}", FORMS[form].1)).expect("a valid pattern")
    }
    if !file.may_name_flux() {
        return Vec::new();
    }
    let forms = FORMS.iter().zip(&PATTERNS).filter(|((word, _), _)| file.mentions(word));
    let versions = forms
        .flat_map(|(_, pattern)| pattern.captures_iter(&file.text))
        .filter_map(|captures| Some(captures.get(1)?.range()));
    let mut pins: Vec<Pin> =
        versions.filter(|range| !is_commented(&file.text, range.start)).map(Pin::Version).collect();
    if file.mentions("fluxcd/flux2/action") {
        FileNode::roots(file).for_each(|root| root.visit(&mut |step| pins.extend(action(step))));
    }
    pins
}

/// The action's `@ref` pins the action, not the CLI that it downloads.
fn action(step: &FileNode<'_>) -> Option<Pin> {
    let uses = step
        .node
        .get("uses")
        .filter(|uses| uses.as_str().is_some_and(|name| name.starts_with("fluxcd/flux2/action@")))?;
    let version = step.node.at("with.version");
    if version.is_null() || version.as_str().is_some_and(|text| matches!(text, "" | "latest")) {
        return Some(Pin::UnpinnedAction(uses.span().range()));
    }
    (!version.is_unknown()).then(|| Pin::Version(version.span().range()))
}
