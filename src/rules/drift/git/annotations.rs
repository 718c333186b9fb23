//! Annotations about restarts that do harm, or nothing, in Git.

use super::{Survey, deletion, is_kind};
use crate::catalog::Rule;
use crate::drift::is_restart_annotation;
use crate::finding::{Finding, Severity};
use crate::inventory::FileNode;
use crate::yaml::Step;
use crate::yaml::pointer_to;

const WORKLOADS: [&str; 4] = ["Deployment", "StatefulSet", "DaemonSet", "Rollout"];
const TEMPLATE_ANNOTATIONS: &str = "spec.template.metadata.annotations";
const STRATEGY: &str = "reloader.stakater.com/rollout-strategy";

pub fn restarts<'a>(survey: &Survey<'a>, object: &FileNode<'a>) -> Vec<Finding> {
    let Some(annotations) = object.at(TEMPLATE_ANNOTATIONS).filter(|_| is_kind(object, &WORKLOADS)) else {
        return Vec::new();
    };
    // Only keys that a program also writes conflict with Git. Any other key is a valid way to restart from Git.
    let has_writer = |key: &str| ["kubectl.", "vso.", "reloader."].iter().any(|prefix| key.starts_with(prefix));
    let is_spared = |key: &str| survey.is_spared(object, &pointer_to("/spec/template/metadata/annotations", key));
    let keys = annotations.node.entries().iter().map(|entry| entry.key.as_str());
    let finding = |key: &str| {
        let message = format!("{key} is in Git, so Flux reverts each restart that sets it, with a second rollout");
        let finding = Finding::new(Rule::RestartAnnotation, Severity::Warning, message);
        let field: FileNode = annotations.descend(&[Step::Key(key.into())])?;
        Some(deletion(finding, object, &field, "delete the annotation; the pods restart once when you do"))
    };
    keys.filter(|key| is_restart_annotation(key) && has_writer(key) && !is_spared(key)).filter_map(finding).collect()
}

pub fn reloader_strategy<'a>(_: &Survey<'a>, object: &FileNode<'a>) -> Vec<Finding> {
    let paths: &[&str] = match object.node.str_at("kind") {
        Some("Rollout") => &[TEMPLATE_ANNOTATIONS],
        Some(kind) if WORKLOADS.contains(&kind) => &["metadata.annotations", TEMPLATE_ANNOTATIONS],
        _ => &[],
    };
    let finding = |path: &&str| {
        let field: FileNode = object.at(path)?.descend(&[Step::Key(STRATEGY.into())])?;
        let message =
            "Reloader reads `rollout-strategy` only from the metadata of an Argo Rollout, so here it has no effect";
        let restart: &str = if *path == TEMPLATE_ANNOTATIONS { "; the pods restart once when you do" } else { "" };
        let finding = Finding::new(Rule::ReloaderStrategy, Severity::Warning, message);
        Some(deletion(finding, object, &field, &format!("delete the annotation{restart}")))
    };
    paths.iter().filter_map(finding).collect()
}
