//! `operator-child`: edits to a workload that an operator makes from an object in Git.

use serde_json::Value;

use super::field::Author;
use super::object::ManagedObject;
use super::owner::{LiveOwner, parse};
use crate::catalog::Rule;
use crate::catalog::managers::Role;
use crate::drift::{FieldPath, Writer, written_fields};
use crate::finding::{Drift, Finding, Outcome, Remedy, Severity, listed};
use crate::inventory::{Child, ObjectKey};

pub fn check(child: &Child, appliers: &[LiveOwner<'_>]) -> Vec<Finding> {
    let Some(applier) = appliers.iter().find(|applier| applier.owner.objects.contains(&child.parent)) else {
        return Vec::new();
    };
    let (live, key): (Value, ObjectKey) = (parse(&child.object), ObjectKey::of(&child.object.unpack()));
    let written: Vec<(Writer, Vec<FieldPath>)> = written_fields(&live);
    let managed =
        ManagedObject { applier, key: &key, git: Value::Null, live, deferral: None, is_reconcile_destructive: false };
    // Only who makes the object writes its owner references.
    let is_operator =
        |fields: &[FieldPath]| fields.iter().any(|field| field.is_under(&["metadata", "ownerReferences"]));
    let applies: bool = written.iter().any(|(writer, fields)| is_operator(fields) && writer.is_apply);
    let finding = |(writer, fields): &(Writer, Vec<FieldPath>)| {
        let author = Author::of(&managed, writer);
        let consequence: &str = match author.role()? {
            Role::Controller if applies || !fields.iter().any(|field| field.is_under(&["spec", "template"])) => {
                return None;
            }
            Role::Controller => "if the operator writes the whole workload again, that goes, with a second rollout",
            _ if applies => {
                "if the operator sets that too, it reverts the edit or, if it does not force, is stuck on a conflict"
            }
            _ => "the operator is likely to revert that",
        };
        let in_spec = fields.iter().filter(|field| field.is_under(&["spec"]));
        let names: Vec<String> = in_spec.map(FieldPath::to_string).collect();
        let drift = Drift {
            manager: Some(writer.manager.clone()),
            time: writer.time.clone(),
            ..Drift::new(names.first()?.clone(), Outcome::Unknown, false)
        };
        let (parent, name) = (&child.parent, author.name());
        let message = format!(
            "{name} wrote {} in a workload that an operator makes from {parent}; {consequence}",
            listed(&names, 3)
        );
        let remedy =
            Remedy::manual(format!("make the change through {parent} in Git, and put the workload's value back"));
        Some(managed.finding(Rule::OperatorChild, Severity::Warning, &message, drift).remedy(remedy))
    };
    written.iter().filter(|(_, fields)| !is_operator(fields)).filter_map(finding).collect()
}
