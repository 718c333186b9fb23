//! The artifacts that an ArtifactGenerator copies together.

use std::sync::Arc;

use serde_json::json;

use super::store::address;
use super::{Artifact, Found, Locator, clamp, referred};
use crate::inventory::{ObjectKey, Skip, SourceDoubt};
use crate::repo::files::Files;
use crate::yaml::Node;

/// Only plain copies are followed. Anything else skips the build, which then proves nothing.
pub fn generate(
    locator: &mut Locator<'_, '_>,
    generator: &Node,
    wanted: &ObjectKey,
    depth: usize,
) -> Result<Found, Skip> {
    let unsupported =
        || Skip::Other(format!("{wanted} is made with a pattern or a strategy that is not followed here"));
    let is_wanted = |artifact: &&Node| artifact.str_at("name") == Some(&wanted.name);
    let copies: &Node =
        generator.at("spec.artifacts").items().iter().find(is_wanted).ok_or_else(unsupported)?.at("copy");
    let mut moves: Vec<(Arc<Artifact>, String, String)> = Vec::new();
    let mut doubt: Option<SourceDoubt> = None;
    for copy in copies.items() {
        let parts = |key: &str| copy.str_at(key)?.strip_prefix('@').map(|it| it.split_once('/').unwrap_or((it, "")));
        let ((alias, from), (_, to)) = parts("from").zip(parts("to")).ok_or_else(unsupported)?;
        let contents: Option<&str> = from.strip_suffix("**").filter(|it| it.is_empty() || it.ends_with('/'));
        let is_plain: bool = copy.at("exclude").items().is_empty()
            && copy.str_at("strategy").is_none_or(|strategy| strategy == "Overwrite")
            && !contents.unwrap_or(from).contains(['*', '?', '[', '{']);
        let source = generator.at("spec.sources").items().iter().find(|source| source.str_at("alias") == Some(alias));
        let source: ObjectKey = referred(source.filter(|_| is_plain).ok_or_else(unsupported)?, generator);
        let from: String = clamp(contents.unwrap_or(from));
        let found: Found = locator.find(&source, &from, depth + 1)?;
        let keeps_name: bool =
            contents.is_none() && (to.is_empty() || to.ends_with('/') || !found.artifact.has_file(&from));
        let name: &str = from.rsplit('/').next().filter(|_| keeps_name).unwrap_or_default();
        let to: String = clamp(&format!("{to}/{name}"));
        doubt = doubt.or(found.doubt);
        moves.push((found.artifact, from, to));
    }
    let key = moves.iter().map(|(artifact, from, to)| json!([address(artifact), from, to])).collect();
    let artifact: Arc<Artifact> = locator.sources.keep(key, || {
        let files: Files = moves.iter().flat_map(|(artifact, from, to)| artifact.moved(from, to)).collect();
        Artifact::unfiltered(files, moves.iter().all(|(artifact, from, _)| !artifact.may_lack(from)))
    });
    Ok(Found { artifact, doubt, is_guess: false })
}
