//! `replicas-autoscaled`: `replicas` in Git for a workload that an autoscaler scales.

use super::super::remedy::REPLICAS_ADVICE;
use super::{Survey, deletion, is_kind};
use crate::catalog::Rule;
use crate::finding::{Drift, Finding, Outcome, Remedy, Severity};
use crate::inventory::{BuildId, FileNode, ObjectKey, SourceFile, kustomization};
use crate::shell::{Access, Command, ObjectAction, ObjectName, Remote};
use crate::yaml::Node;

pub fn check<'a>(survey: &Survey<'a>, scaler: &FileNode<'a>) -> Vec<Finding> {
    if !is_kind(scaler, &["HorizontalPodAutoscaler", "ScaledObject"]) {
        return Vec::new();
    }
    let builds: &[BuildId] = survey.builds_listing(scaler.file);
    let scopes: Vec<Option<BuildId>> =
        if builds.is_empty() { vec![None] } else { builds.iter().copied().map(Some).collect() };
    scopes.into_iter().filter_map(|build| finding(survey, scaler, &workload(survey, scaler, build)?, build)).collect()
}

fn is_target(scaler: &FileNode<'_>, object: &Node) -> bool {
    let target: &Node = scaler.node.at("spec.scaleTargetRef");
    object.str_at("kind") == target.str_at("kind").or(Some("Deployment"))
        && object.str_at("metadata.name").is_some_and(|name| Some(name) == target.str_at("name"))
}

/// The namespace that the object's own kustomization gives it, else its own.
fn namespace<'a>(survey: &Survey<'a>, object: &FileNode<'a>) -> Option<&'a str> {
    let inventory = survey.context.inventory;
    let files = survey.builds_listing(object.file).iter().filter_map(|build| inventory.graph.builds[*build].file);
    let mut given = files.filter_map(|file| kustomization(inventory.repository.file(file))?.str_at("namespace"));
    given.next().or(object.node.str_at("metadata.namespace"))
}

/// The one workload that the scaler names: in its build, else beside that build, or for a loose file in its directory.
fn workload<'a>(survey: &Survey<'a>, scaler: &FileNode<'a>, build: Option<BuildId>) -> Option<FileNode<'a>> {
    let (graph, repository) = (&survey.context.inventory.graph, survey.context.inventory.repository);
    let name: &str = scaler.node.str_at("spec.scaleTargetRef.name")?;
    let among = |files: &mut dyn Iterator<Item = &'a SourceFile>| -> Vec<FileNode<'a>> {
        let objects = files.filter(|file| file.mentions(name)).flat_map(|file| survey.objects(file));
        objects
            .filter(|object| is_target(scaler, object.node) && object.node.at("spec.template").is_mapping())
            .collect()
    };
    let within = |start: BuildId| {
        let resources = graph.closure(&[start]).into_iter().flat_map(|id| &graph.builds[id].resources);
        among(&mut resources.map(|file| repository.file(*file)))
    };
    let own: Option<&str> = namespace(survey, scaler);
    let stated = |object: &FileNode<'a>| object.node.str_at("metadata.namespace");
    let agrees = |object: &FileNode<'a>| stated(object).zip(stated(scaler)).is_none_or(|(theirs, ours)| theirs == ours);
    let mut found: Vec<FileNode<'a>> = match build {
        Some(build) => within(build),
        None => among(
            &mut repository
                .below(scaler.file.directory())
                .iter()
                .filter(|it| it.directory() == scaler.file.directory()),
        ),
    };
    if found.is_empty() {
        found = build.into_iter().flat_map(|id| &graph.builds[id].parents).flat_map(|parent| within(*parent)).collect();
        found.retain(|object| namespace(survey, object).zip(own).is_none_or(|(theirs, ours)| theirs == ours));
    }
    found.retain(agrees);
    found.dedup_by(|a, b| std::ptr::eq(a.node, b.node));
    found.pop().filter(|_| found.is_empty())
}

/// Where `replicas` is last set on the way to the scaler's build, with the object to name. None if it may be removed.
fn setting<'a>(survey: &Survey<'a>, scaler: &FileNode<'a>, workload: &FileNode<'a>) -> Option<FileNode<'a>> {
    let theirs: Vec<&SourceFile> = survey.patchers(scaler.file);
    let mut shared: Vec<&SourceFile> = survey.patchers(workload.file);
    shared.retain(|file| file.mentions("replicas") && theirs.iter().any(|other| other.id == file.id));
    if shared
        .iter()
        .any(|file| file.mentions("/spec/replicas") && file.mentions("remove") || file.mentions("replicas: null"))
    {
        return None;
    }
    let name: Option<&str> = workload.node.str_at("metadata.name");
    let in_patch = |root: FileNode<'a>| {
        let inline =
            root.select("patches[].patch").into_iter().filter_map(|it| it.descend(&[crate::yaml::Step::Embedded(0)]));
        let counts = root.select("replicas[]").into_iter().filter(|entry| entry.node.str_at("name") == name);
        let patches = inline.chain([root.clone()]).filter(|patch| is_target(scaler, patch.node));
        counts.filter_map(|entry| entry.at("count")).chain(patches.filter_map(|it| it.at("spec.replicas"))).next()
    };
    shared.into_iter().flat_map(FileNode::roots).filter_map(in_patch).next().or_else(|| workload.at("spec.replicas"))
}

fn finding<'a>(
    survey: &Survey<'a>,
    scaler: &FileNode<'a>,
    workload: &FileNode<'a>,
    build: Option<BuildId>,
) -> Option<Finding> {
    let field: FileNode = setting(survey, scaler, workload).filter(|field| !field.node.is_null())?;
    let is_keda: bool = is_kind(scaler, &["ScaledObject"]);
    let [least, most] = if is_keda { ["minReplicaCount", "maxReplicaCount"] } else { ["minReplicas", "maxReplicas"] }
        .map(|key| scaler.node.at("spec").at(key).as_i64());
    let replicas: Option<i64> = field.node.as_i64();
    // An HPA leaves a workload with no replicas alone.
    let is_settled: bool =
        replicas.is_some() && (replicas == Some(0) && !is_keda || [least.or(Some(1)), most] == [replicas; 2]);
    if is_settled || survey.is_spared(workload, "/spec/replicas") {
        return None;
    }
    let is_outside: bool =
        replicas.is_some_and(|count| least.is_some_and(|it| count < it) || most.is_some_and(|it| count > it));
    let (severity, consequence) = match is_outside {
        true => (
            survey.fight_severity(workload.file),
            "it is outside that range, so the two overwrite each other at every interval",
        ),
        false => (Severity::Warning, "Flux undoes its scaling at every interval"),
    };
    let kind: &str = scaler.node.str_at("kind")?;
    let message: String = format!("`replicas` is in Git although a {kind} sets it within a range; {consequence}");
    let drift = Drift::new(".spec.replicas", Outcome::Fight, is_outside);
    let finding = Finding::new(Rule::ReplicasAutoscaled, severity, message).with_drift(drift);
    let mut finding: Finding = deletion(finding, workload, &field, REPLICAS_ADVICE);

    // Another overlay of the same base may have no autoscaler, and deleting the field from a patch leaves the base's value in force.
    let graph = &survey.context.inventory.graph;
    let users = survey.builds_listing(workload.file);
    let is_private: bool = users.iter().all(|id| Some(*id) == build || graph.builds[*id].parents.len() <= 1);
    if !is_private || !std::ptr::eq(field.root(), workload.root()) {
        finding = finding.remedy(Remedy::manual(REPLICAS_ADVICE));
    }
    let key = ObjectKey::of(workload.node);
    let name = ObjectName {
        resource: format!("{}.{}", key.kind.to_lowercase(), key.group),
        namespace: namespace(survey, workload).map(str::to_owned),
        name: key.name.into(),
    };
    let api_version: String = workload.node.str_at("apiVersion")?.to_owned();
    let action = ObjectAction::HandOverReplicas { api_version, kind: key.kind.into() };
    let command = Command::on(&Access::asked(""), Remote::Object(name, action));
    finding.fix = finding.fix.map(|remedy| Box::new(remedy.command(command)));
    Some(finding)
}
