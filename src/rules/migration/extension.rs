//! What an installation adds to upstream's CRDs where no build shows them.

use crate::inventory::Method;
use crate::inventory::usage::Patch;
use crate::rules::subject::Subject;
use crate::rules::{ClusterGroup, Context};
use crate::yaml::{Node, Path};

/// Whether the value is one that the Flux Operator adds to a list in the CRDs that it installs.
pub fn admits(context: &Context<'_>, cluster_group: &ClusterGroup<'_>, subject: &Subject<'_>, path: &Path) -> bool {
    let operator = &context.catalog.switches().operator;
    let value: &str = subject.node.find(path).and_then(Node::as_str).unwrap_or_default();
    operator.fields.get(subject.kind).is_some_and(|field| *field == path.pattern())
        && operator.kinds.iter().any(|kind| kind == value)
        // A repository that names the Flux Operator's kinds most likely runs the operator.
        && cluster_group.installs.iter().any(|it| matches!(it.method, Method::Operator | Method::Unknown))
}

/// Whether some patch in the files changes the schema in the kind's CRD.
pub fn may_be_patched(context: &Context<'_>, kind: &str) -> bool {
    let Some(kind) = context.catalog.kind(kind) else { return false };
    let name: String = format!("{}.{}", kind.plural, kind.group);
    let changes_schema = |patch: &Patch<'_>| {
        let is_target =
            patch.target.is_some_and(|it| it.admits("kind", "CustomResourceDefinition") && it.admits("name", &name));
        let is_own = |body: &Node| is_target || body.str_at("metadata.name") == Some(&name);
        let mut paths = patch.operations().filter_map(|operation| operation.node.str_at("path"));
        (is_target && paths.any(|path| path.contains("/openAPIV3Schema/")))
            || patch.bodies.iter().any(|body| is_own(body.node) && !body.node.at("spec.versions").is_null())
    };
    context.crd_patches().any(changes_schema)
}
