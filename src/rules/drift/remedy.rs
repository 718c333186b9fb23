//! What to do about live drift, in terms that the installed release supports.

use serde_json::{Value, json};

use super::object::ManagedObject;
use super::owner::LiveOwner;
use super::values::is_literal;
use crate::drift::{Feature, FieldPath, KUSTOMIZE_PREFIX, Repair, Segment, Verdict, Writer, recreation_warning};
use crate::finding::{Applicability, Edit, Remedy};
use crate::inventory::usage::Role;
use crate::inventory::{FileNode, ObjectKey};
use crate::shell::{Command, LASTING_MANAGER, ObjectAction, ObjectName, Remote, flag};
use crate::yaml::pointer_to;
use crate::yaml::{Node, Operation};

fn kubectl(applier: &LiveOwner<'_>, key: &ObjectKey, action: ObjectAction) -> Command {
    let resource: String =
        applier.cluster.kind(&key.group, &key.kind).map_or_else(|| key.kind.to_lowercase().into(), |it| it.resource());
    let name = ObjectName { resource, namespace: Some(key.namespace.to_string()), name: key.name.to_string() };
    Command::on(&applier.cluster.access(), Remote::Object(name, action))
}

/// Sets or deletes a field, provided that each index on the way still names the same item.
fn edit_field(managed: &ManagedObject<'_>, field: &FieldPath, pointer: &str, value: Option<&Value>) -> Option<Command> {
    let ends = pointer.match_indices('/').skip(1).map(|(end, _)| end).chain([pointer.len()]);
    let mut operations: Vec<Value> = Vec::new();
    for (segment, item_pointer) in field.0.iter().zip(ends.map(|end| &pointer[..end])) {
        let Segment::Item(identity) = segment else { continue };
        let test = |path: String, value: &Value| json!({"op": "test", "path": path, "value": value});
        match managed.live.pointer(item_pointer)? {
            Value::Object(item) => {
                let keys = item.iter().filter(|(key, _)| format!(",{identity}").contains(&format!(",{key}=")));
                operations.extend(keys.map(|(key, value)| test(pointer_to(item_pointer, key), value)));
            }
            scalar => operations.push(test(item_pointer.to_owned(), scalar)),
        }
    }
    operations.push(match value {
        Some(value) => json!({"op": "replace", "path": pointer, "value": value}),
        None => json!({"op": "remove", "path": pointer}),
    });
    let is_shown: bool = operations.iter().all(|operation| is_literal(managed, operation));
    is_shown.then(|| kubectl(managed.applier, managed.key, ObjectAction::JsonPatch(operations)))
}

fn with_command(remedy: Remedy, command: Option<Command>) -> Remedy {
    command.into_iter().fold(remedy, Remedy::command)
}

/// A preview, which changes nothing.
pub fn release(managed: &ManagedObject<'_>, manager: &str) -> Command {
    let narrowing: String = flag("-n", &managed.applier.owner.key.namespace) + &flag("--release-manager", manager);
    Command::on(&managed.applier.cluster.access(), Remote::MigrateStorage { apply: false, narrowing })
}

/// For an edit that Flux will undo.
pub fn reconcile(managed: &ManagedObject<'_>) -> Remedy {
    let owner: &ObjectKey = &managed.applier.owner.key;
    if managed.deferral.is_some() {
        return Remedy::manual(format!("to keep the change, make it in Git before {owner} reconciles again"));
    }
    if managed.is_reconcile_destructive {
        return Remedy::manual(format!("to keep the change, make it in Git, and suspend {owner} meanwhile"));
    }
    Remedy::manual(format!(
        "to keep the change, make it in Git, and suspend {owner} meanwhile; to undo it now, reconcile"
    ))
    .command(kubectl(managed.applier, owner, ObjectAction::RequestReconcile))
}

/// For a restart whose annotation Flux will undo.
pub fn keep_restart(managed: &ManagedObject<'_>, verdict: &Verdict, all: &[Verdict]) -> Remedy {
    let reconciler = &managed.applier.reconciler;
    let Some(writer) = verdict.writer.as_ref().filter(|_| verdict.git.is_none()) else {
        return Remedy::manual("delete the annotation from Git; the pods restart once more when you do");
    };
    if let Some(prefix) = reconciler.override_for(&writer.manager).or(reconciler.override_for(LASTING_MANAGER)) {
        return Remedy::manual(format!("drop --override-manager={prefix}, or make it too long to match this manager"));
    }
    let merge: &str = if reconciler.has(Feature::Merge) { ", or give the object `ssa: merge` in Git" } else { "" };
    let advice: String =
        format!("next time, run `kubectl rollout restart` with --field-manager={LASTING_MANAGER}{merge}");
    // Renaming the entry would spare everything in it.
    if all.iter().filter(|other| other.writer.as_ref() == Some(writer)).count() > 1 {
        return Remedy::manual(advice);
    }
    let writers: Vec<Writer> = Writer::all_of(&managed.live);
    let numbered = (2..).map(|number| format!("{LASTING_MANAGER}-{number}"));
    let mut names = std::iter::once(LASTING_MANAGER.to_owned()).chain(numbered);
    let name: Option<String> = names.find(|name| writers.iter().all(|writer| writer.manager != *name));
    let path: String = format!("/metadata/managedFields/{}/manager", writer.index);
    let rename: Vec<Value> = vec![
        json!({"op": "test", "path": path, "value": writer.manager}),
        json!({"op": "replace", "path": path, "value": name}),
    ];
    Remedy::manual(format!("{advice}. To avoid this rollout, rename the manager before Flux reconciles"))
        .command(kubectl(managed.applier, managed.key, ObjectAction::LastingJsonPatch(rename)))
}

/// For an addition that Flux will never remove.
pub fn remove(managed: &ManagedObject<'_>, verdict: &Verdict) -> Remedy {
    let is_in_pods: bool = crate::drift::rolls_pods(&managed.live, &verdict.field);
    let is_data: bool = ["data", "binaryData"].iter().any(|key| verdict.field.is_under(&[key]));
    let cost: &str = match verdict.field.is_under(&["metadata", "finalizers"]) {
        true => ", which skips the clean-up that it stands for",
        false if is_in_pods => ", which restarts the pods",
        false if is_data => ", which loses its value: Git has no copy",
        false => "",
    };
    let remedy = Remedy::manual(format!("put it in Git, or delete it{cost}"));
    with_command(remedy, edit_field(managed, &verdict.field, &verdict.pointer, None))
}

/// For an edit over which `force` makes Flux delete the object. Asking for a reconcile would hasten that.
pub fn avoid_recreation(managed: &ManagedObject<'_>) -> Remedy {
    let owner: &ObjectKey = &managed.applier.owner.key;
    Remedy::manual(format!(
        "to keep the object, suspend {owner} now, and make the same change in Git or turn `force` off"
    ))
}

pub fn unblock(managed: &ManagedObject<'_>, repair: Option<&Repair>) -> Remedy {
    let Some(Repair { field, pointer, value }) = repair else {
        return Remedy::manual(format!("make the same change in Git. {}", recreation_warning(managed.key)));
    };
    let is_from_chart: bool = managed.applier.reconciler.helm.is_some() && value.is_some();
    let command: Option<Command> = edit_field(managed, field, pointer, value.as_ref()).filter(|_| !is_from_chart);
    with_command(
        Remedy::manual(format!("make the same change in Git, or undo it in {field} by hand, as Flux cannot")),
        command,
    )
}

fn ignore_rule(key: &ObjectKey, pointer: &str) -> Value {
    json!({"paths": [pointer], "target": {"kind": key.kind, "name": regex::escape(&key.name).replace("\\-", "-")}})
}

/// For a field that a controller and Flux both keep writing.
pub fn end_fight(managed: &ManagedObject<'_>, verdict: &Verdict, is_deployer: bool) -> Remedy {
    let applier: &LiveOwner = managed.applier;
    let rule: Value = ignore_rule(managed.key, &verdict.pointer);
    let is_placeholder: bool = verdict.field.last_key() == Some("caBundle") || verdict.pointer == "/rules";
    match applier.reconciler.helm {
        _ if is_deployer => Remedy::manual("deploy the object with one tool only"),
        Some(_) if applier.reconciler.has(Feature::HelmDriftDetection) => {
            let description =
                "stop the chart from rendering the field, as each upgrade resets it; until then, ignore it";
            change_owner(
                applier,
                description,
                "spec.driftDetection.ignore",
                appended(applier, "spec.driftDetection.ignore", [rule]),
            )
        }
        Some(_) => Remedy::manual("stop the chart from rendering the field"),
        None if verdict.pointer == "/spec/replicas" => {
            let api_version: String = managed.live["apiVersion"].as_str().unwrap_or_default().to_owned();
            let action = ObjectAction::HandOverReplicas { api_version, kind: managed.key.kind.to_string() };
            Remedy::manual(REPLICAS_ADVICE).command(kubectl(applier, managed.key, action))
        }
        None if is_placeholder => Remedy::manual("delete the field from Git"),
        None if applier.reconciler.has(Feature::IgnoreRules) => {
            let description = "delete the field from Git or, if it must stay there, have the Kustomization ignore it";
            change_owner(applier, description, "spec.ignore", appended(applier, "spec.ignore", [rule]))
        }
        None if applier.reconciler.has(Feature::SkipPolicies) => {
            Remedy::manual("delete the field from Git or, if it must stay there, stop all updates of the object")
                .yaml(format!("metadata:\n  annotations:\n    {KUSTOMIZE_PREFIX}ssa: IfNotPresent\n"))
        }
        None => Remedy::manual("delete the field from Git"),
    }
}

pub const REPLICAS_ADVICE: &str = "delete `replicas` from Git. If Flux is its only owner at that moment, the workload \
                                   drops to 1 replica, so give it a second owner just before you merge";

/// The owner's list at `path`, with the new items that it lacks.
fn appended(applier: &LiveOwner<'_>, path: &str, new: impl IntoIterator<Item = Value>) -> Value {
    let mut items: Vec<Value> = applier.definition.at(path).items().iter().map(|item| json!(item)).collect();
    new.into_iter().for_each(|item| items.extend((!items.contains(&item)).then_some(item)));
    Value::Array(items)
}

pub fn correct_helm_drift(managed: &ManagedObject<'_>) -> Remedy {
    let applier: &LiveOwner = managed.applier;
    if !applier.reconciler.has(Feature::HelmDriftDetection) {
        return Remedy::manual("undo the change by hand; from Flux 2.2 a HelmRelease can correct drift");
    }
    let is_scaled = |key: &&ObjectKey| {
        applier.cluster.autoscalers.iter().any(|autoscaler| {
            let target: &Node = autoscaler.at("spec.scaleTargetRef");
            autoscaler.str_at("metadata.namespace") == Some(&key.namespace)
                && target.str_at("name") == Some(&key.name)
                && target.str_at("kind").unwrap_or("Deployment") == key.kind
        })
    };
    let rules = applier.owner.objects.iter().filter(is_scaled).map(|key| ignore_rule(key, "/spec/replicas"));
    let mut detection: Value = json!({"mode": "enabled"});
    let ignore: Value = appended(applier, "spec.driftDetection.ignore", rules);
    if ignore != json!([]) {
        detection["ignore"] = ignore;
    }
    let description = "have the HelmRelease correct drift; `mode: warn` first shows what that would change";
    change_owner(applier, description, "spec.driftDetection", detection)
}

/// Sets a field of the Kustomization or HelmRelease: as YAML to paste, and as an edit if one manifest is clearly its.
fn change_owner(applier: &LiveOwner<'_>, description: &str, path: &str, value: Value) -> Remedy {
    let nested: Value = path.rsplit('.').fold(value.clone(), |inner, key| json!({key: inner}));
    let key: &ObjectKey = &applier.owner.key;
    let mut manifests = applier.context.inventory.usage.manifests.iter().filter(|manifest| {
        let namespace: Option<&str> = manifest.file_node.node.str_at("metadata.namespace");
        (manifest.api.kind, manifest.name()) == (&key.kind, &key.name)
            && matches!(manifest.role, Role::Resource | Role::Loose)
            // A dump of the cluster is no manifest to edit.
            && manifest.file_node.node.at("metadata.uid").is_null()
            && namespace.is_none_or(|namespace| namespace == key.namespace)
    });
    let only: Option<&FileNode> =
        manifests.next().filter(|_| manifests.next().is_none()).map(|manifest| &manifest.file_node);
    // Where Git differs from the cluster, a patch or a newer commit is involved.
    let is_current = |file_node: &&FileNode| {
        !file_node.source().templated && file_node.node.at(path).same_data(applier.definition.at(path))
    };
    let edit = only.filter(is_current).zip(serde_json::from_value::<Node>(value).ok());
    let edits: Vec<Edit> = edit
        .map(|(file_node, value)| Edit::new(file_node, Operation::Set { path: file_node.path.keys(path), value }))
        .into_iter()
        .collect();
    let applicability: Applicability = if edits.is_empty() { Applicability::Manual } else { Applicability::Unsafe };
    Remedy::with_edits(applicability, description, edits).yaml(serde_yaml::to_string(&nested).unwrap_or_default())
}
