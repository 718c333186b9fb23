//! `suspended`: a Flux object that does not reconcile, who stopped it, and whether that lasts.

use serde_json::{Value, json};

use super::owner::LiveOwner;
use crate::catalog::Rule;
use crate::drift::{Fate, FieldPath, Segment, Writer, written_fields};
use crate::finding::{Finding, Remedy, Severity};
use crate::inventory::{Cluster, ObjectKey, ObjectRef};
use crate::yaml::Node;

pub fn check(cluster: &Cluster, appliers: &[LiveOwner<'_>]) -> Vec<Finding> {
    let suspended = cluster.flux_objects.iter().filter(|object| object.at("spec.suspend").as_bool() == Some(true));
    suspended.map(|object| finding(object, appliers)).collect()
}

fn finding(object: &Node, appliers: &[LiveOwner<'_>]) -> Finding {
    let key = ObjectKey::of(object);
    let live: Value = json!(object);
    let writers = written_fields(&live).into_iter().filter(|(_, fields)| fields.contains(&field()));
    let writers: Vec<Writer> = writers.map(|(writer, _)| writer).collect();
    let is_flux = |writer: &Writer| matches!(writer.manager.as_str(), "kustomize-controller" | "helm-controller");
    let parent: Option<&LiveOwner> = parent(&key, appliers);
    let in_git = |parent: &LiveOwner| parent.manifest(&key)["spec"]["suspend"] == true;
    let how: String = match writers.first() {
        _ if writers.iter().any(is_flux) || parent.is_some_and(in_git) => "suspended in Git".to_owned(),
        Some(writer) => {
            let title = appliers.first().and_then(|applier| applier.known(&writer.manager)?.title.as_deref());
            let lasting: String = parent.and_then(|parent| lasting(parent, &key)).unwrap_or_default();
            format!("suspended by {}{lasting}", title.unwrap_or(&writer.manager))
        }
        None => "suspended".to_owned(),
    };
    let advice: &str = match key.kind.as_str() {
        "Kustomization" | "HelmRelease" => {
            "resume it, or ignore this finding. Resuming undoes the edits made meanwhile and prunes what has left \
             Git; `fluxaudit diff` shows both"
        }
        _ => "resume it, or ignore this finding. What depends on it then catches up with all that it has missed",
    };
    let message: String = format!("it is {how}. It does not reconcile, so its status says nothing of today");
    Finding::new(Rule::Suspended, Severity::Warning, message)
        .about(ObjectRef::of(object))
        .remedy(Remedy::manual(advice))
}

/// What the owner of the suspended object does about the field. None if that is the object itself.
fn fate(parent: &LiveOwner<'_>, key: &ObjectKey) -> Option<Fate> {
    let (_, prediction) = parent.examine(key, false).filter(|_| parent.owner.key != *key)?;
    prediction.verdicts.into_iter().find(|verdict| verdict.field == field()).map(|verdict| verdict.fate)
}

fn field() -> FieldPath {
    FieldPath(vec![Segment::key("spec"), Segment::key("suspend")])
}

fn parent<'p, 'a>(key: &ObjectKey, appliers: &'p [LiveOwner<'a>]) -> Option<&'p LiveOwner<'a>> {
    appliers.iter().find(|applier| applier.owner.objects.contains(key))
}

/// Whether the next reconcile of its parent resumes it.
pub fn is_lifted(applier: &LiveOwner<'_>, appliers: &[LiveOwner<'_>]) -> bool {
    let key: &ObjectKey = &applier.owner.key;
    let lifts =
        |parent: &LiveOwner| parent.deferral().is_none() && fate(parent, key).is_some_and(|fate| fate.is_change());
    applier.is_suspended() && parent(key, appliers).is_some_and(lifts)
}

fn lasting(parent: &LiveOwner<'_>, key: &ObjectKey) -> Option<String> {
    let owner: &ObjectKey = &parent.owner.key;
    Some(match (fate(parent, key)?, parent.deferral()) {
        (fate, Some(deferral)) if fate.is_change() => format!(", which {owner} undoes {}", deferral.until),
        (fate, None) if fate.is_change() => format!(", until the next reconcile of {owner} undoes that"),
        (Fate::Undecided, _) => format!(", which {owner} leaves alone unless Git sets `suspend`"),
        _ => format!(", which {owner} leaves alone"),
    })
}
