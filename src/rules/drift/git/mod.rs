//! Drift that can be predicted from the files, without a cluster.

mod annotations;
mod overlap;
mod placeholders;
mod replicas;

use rayon::prelude::*;
use serde_json::{Value, json};

use crate::drift::Reconciler;
use crate::finding::{Applicability, Edit, Finding, Remedy, Severity};
use crate::inventory::{BuildId, FileKind, FileNode, ObjectRef, SourceFile, reachable};
use crate::rules::{Context, Output};
use crate::yaml::Node;

type Check = for<'a> fn(&Survey<'a>, &FileNode<'a>) -> Vec<Finding>;

/// Each check, with the words of which a file must hold one for it to fire.
const CHECKS: [(&[&str], Check); 5] = [
    (&["scaleTargetRef"], replicas::check),
    (&["caBundle"], placeholders::ca_bundles),
    (&["aggregationRule"], placeholders::aggregated_rules),
    (&["restartedAt", "last-reloaded-from"], annotations::restarts),
    (&["rollout-strategy"], annotations::reloader_strategy),
];

pub fn check(context: &Context<'_>, output: &mut Output) {
    let survey = Survey { context };
    let check_file = |file: &'_ SourceFile| -> Vec<Finding> {
        let file: &SourceFile = context.inventory.repository.file(file.id);
        if !file.may_hold_any(CHECKS.iter().flat_map(|(words, _)| *words)) {
            return Vec::new();
        }
        survey.objects(file).flat_map(|object| CHECKS.map(|(_, check)| check(&survey, &object))).flatten().collect()
    };
    let files = context.inventory.repository.files().par_iter().filter(|file| file.kind == FileKind::Manifest);
    let mut findings: Vec<Finding> = files.flat_map_iter(check_file).collect();
    findings.sort_by(|a, b| (&a.location, a.rule, b.severity).cmp(&(&b.location, b.rule, a.severity)));
    findings.dedup_by(|a, b| (&a.location, a.rule) == (&b.location, b.rule));
    output.findings.extend(findings.into_iter().chain(overlap::check(&survey)));
}

/// Answers who applies a file, and what is done to it on the way.
struct Survey<'a> {
    context: &'a Context<'a>,
}

impl<'a> Survey<'a> {
    /// A template's conditions decide what it renders, so nothing is concluded from one.
    fn objects(&self, file: &'a SourceFile) -> impl Iterator<Item = FileNode<'a>> + use<'a> {
        FileNode::objects(file).filter(|object| !object.source().templated)
    }

    fn builds_listing(&self, file: &SourceFile) -> &[BuildId] {
        self.context.inventory.graph.listing(file.id)
    }

    /// The builds whose output holds the objects of `file`.
    fn builds_around(&self, file: &SourceFile) -> Vec<BuildId> {
        self.context.inventory.graph.including(self.builds_listing(file))
    }

    /// The Flux Kustomizations that apply `file`.
    fn appliers(&self, file: &SourceFile) -> Vec<&'a FileNode<'a>> {
        self.context.inventory.usage.syncs_at(&self.builds_around(file)).map(|sync| &sync.file_node).collect()
    }

    /// The files that can patch the objects of `file`.
    fn patchers(&self, file: &SourceFile) -> Vec<&'a SourceFile> {
        let inventory = self.context.inventory;
        let builds = &inventory.graph.builds;
        let components = |id: BuildId| builds[id].children.iter().copied().filter(|child| builds[*child].is_component);
        let around = reachable(&self.builds_around(file), components).into_iter().map(|id| &builds[id]);
        let ids = around.flat_map(|build| build.file.iter().chain(&build.inputs));
        ids.map(|id| inventory.repository.file(*id)).chain(self.appliers(file).into_iter().map(|it| it.file)).collect()
    }

    /// Whether Flux is told to leave `object`, or its field at `pointer`, alone.
    fn is_spared(&self, object: &FileNode<'a>, pointer: &str) -> bool {
        let value: Value = json!(object.node);
        let cluster_groups = self.context.cluster_groups(object.file.id);
        let spares = |definition: &Node| {
            cluster_groups.iter().all(|cluster_group| {
                let reconciler =
                    Reconciler::with_default_flags(definition, &self.context.current_release(cluster_group).version);
                reconciler.policy(&value, &value).skip.is_some() || reconciler.ignores(&value, pointer)
            })
        };
        let appliers: Vec<&FileNode> = self.appliers(object.file);
        let is_in_chart: bool = object
            .file
            .directory()
            .ancestors()
            .take(3)
            .any(|directory| self.context.inventory.repository.find(&directory.join("Chart.yaml")).is_some());
        if appliers.is_empty() {
            is_in_chart || spares(&Node::default())
        } else {
            appliers.iter().all(|it| spares(it.node))
        }
    }

    /// A fight is an error, unless no Kustomization in the repository is seen to apply the file.
    fn fight_severity(&self, file: &SourceFile) -> Severity {
        let is_applied: bool = self.context.inventory.usage.syncs.is_empty() || !self.appliers(file).is_empty();
        if is_applied { Severity::Error } else { Severity::Warning }
    }
}

/// A finding at `field` of `object`, whose fix deletes that field.
fn deletion(finding: Finding, object: &FileNode<'_>, field: &FileNode<'_>, description: &str) -> Finding {
    let remedy = Remedy::with_edits(Applicability::Unsafe, description, vec![Edit::remove(field)]);
    finding.about(ObjectRef::of(object.node)).at(field.key_location()).remedy(remedy)
}

fn is_kind(object: &FileNode<'_>, kinds: &[&str]) -> bool {
    object.node.str_at("kind").is_some_and(|kind| kinds.contains(&kind))
}
