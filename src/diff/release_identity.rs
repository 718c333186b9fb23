//! The names by which helm-controller knows a release.

use crate::yaml::{Node, Unknown};

/// Which part of a release's identity changes. helm-controller then uninstalls the old release.
pub fn new_identity(before: &Node, after: &Node) -> Option<&'static str> {
    fn identity(release: &Node) -> [String; 4] {
        let text = |path: &str| release.str_at(path).filter(|text| !text.is_empty());
        let [name, namespace] = ["metadata.name", "metadata.namespace"].map(|path| text(path).unwrap_or_default());
        let default_name = || text("spec.targetNamespace").map_or(name.to_owned(), |target| format!("{target}-{name}"));
        // In any other source, `chart` is a path, which says nothing of the name.
        let is_named: bool = text("spec.chart.spec.sourceRef.kind") == Some("HelmRepository");
        [
            text("spec.storageNamespace").unwrap_or(namespace).to_owned(),
            text("spec.targetNamespace").unwrap_or(namespace).to_owned(),
            text("spec.releaseName").map_or_else(default_name, str::to_owned),
            text("spec.chart.spec.chart")
                .filter(|_| is_named)
                .and_then(|it| it.rsplit('/').next())
                .unwrap_or_default()
                .to_owned(),
        ]
    }
    let is_known = |text: &String| !text.is_empty() && !Unknown::outlasts_build(text);
    let parts = identity(before).into_iter().zip(identity(after));
    let names = ["storage namespace", "target namespace", "release name", "chart name"];
    parts.zip(names).find(|((old, new), _)| old != new && is_known(old) && is_known(new)).map(|(_, name)| name)
}
