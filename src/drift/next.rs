//! Simulates the apply of a manifest that may be newer than the one which Flux last applied.

use serde_json::Value;

use super::apply::{Aligner, merge, prune};
use super::compare::{Comparer, Likeness};
use super::defaults::stored;
use super::difference::differences;
use super::field_trace::deciding_writer;
use super::fields::{Entry, Writer};
use super::ownership::{Layout, Ownership};
use super::path::{FieldPath, Segment};
use super::pods::rolls_pods;
use super::predict::Manifest;
use super::reconciler::{Exemption, Reconciler};
use super::shape::Shape;
use super::simulation::{Ending, Simulation, content_of};
use super::upgrade::Method;
use super::validate::{Refusal, refusal};

pub struct NextApply {
    /// Both without status and the server's metadata.
    pub before: Value,
    pub after: Value,
    pub ending: Ending,
    /// Why Flux does not touch the object.
    pub skip: Option<Exemption>,
    pub comparer: Comparer,
    /// An ignore rule or an unknown name makes the result a guess.
    pub is_doubtful: bool,
    entries: Vec<Entry>,
}

impl NextApply {
    fn ownership_at(&self, field: &FieldPath) -> Ownership<'_> {
        field.0.iter().fold(Ownership::root(&self.before, &self.entries), |ownership, segment| {
            // Whoever owns an atomic value wrote all that is in it.
            let is_whole: bool = ownership.claims.iter().all(|(_, fields)| fields.children.is_empty());
            if is_whole && ownership.shape.is_atomic() != Some(false) { ownership } else { ownership.child(segment) }
        })
    }

    /// Who other than Flux wrote the live value of `field`.
    pub fn author(&self, field: &FieldPath) -> Option<&Writer> {
        let ownership: Ownership = self.ownership_at(field);
        deciding_writer(ownership.claimants())
            .filter(|_| !ownership.owners().any(Entry::is_flux))
            .map(|entry| &entry.writer)
    }

    /// The manager other than Flux that owns one of `fields`, or something in it.
    pub fn holder(&self, fields: &[FieldPath]) -> Option<&Writer> {
        deciding_writer(fields.iter().flat_map(|field| self.ownership_at(field).claimants().collect::<Vec<&Entry>>()))
            .map(|entry| &entry.writer)
    }
}

/// What applying `manifest` does to `live`. `previous` is the manifest that was last applied, where that is known.
///
/// `upgrade` is the method of a Helm upgrade. Without one, a HelmRelease only corrects drift.
pub fn next_apply(
    reconciler: &Reconciler,
    upgrade: Option<Method>,
    previous: Option<&Value>,
    manifest: Manifest<'_>,
    live: &Value,
) -> NextApply {
    let entries: Vec<Entry> = Entry::all_of(live, |writer| reconciler.class_of(writer));
    let ownership: Ownership = Ownership::root(live, &entries);
    let comparer = Comparer {
        placeholders_agree: manifest.placeholders_agree,
        knows_defaults: ownership.shape.has_known_defaults(),
    };
    let (content, wanted) = (content_of(live, live), content_of(manifest.object, live));
    let old: Option<Value> = previous.map(|previous| content_of(previous, live));
    let mut aligner = Aligner { comparer, doubts: Vec::new() };
    let root = FieldPath::default();
    let git: Option<Value> =
        advance(&mut aligner, &ownership, &root, old.as_ref().map(Some), Some(&wanted), Some(&content));
    let git: Value = content_of(&git.unwrap_or_default(), live);
    let mut simulation =
        Simulation::new(reconciler, reconciler.policy(manifest.object, live), ownership, aligner, content, git);
    if let Some(method) = upgrade {
        // Where the two manifests agree, `git` may hold the live value, and a patch must still see no change there.
        let new: &Value = if method.resets(live) { &simulation.git } else { &wanted };
        let send =
            |new: &Value| method.upgrade(&simulation.ownership, old.as_ref().unwrap_or(new), new, &simulation.live);
        let mut after: Value = send(new);
        // Client-side apply makes Helm the owner of defaults too. They are not sent, so they cannot be in the way.
        if simulation.refusal(&after).is_some() {
            after = send(&only_written(new, &wanted));
        }
        match simulation.refusal(&after) {
            Some(refusal) => simulation.ending = Ending::Blocked { refusal, is_late: false },
            None => (simulation.ending, simulation.after) = (Ending::Applied, after),
        }
    } else if simulation.policy.skip.is_none() {
        let merged: Value = merge(&simulation.ownership, &simulation.live, &simulation.git);
        simulation.dry_run =
            stored(prune(&simulation.ownership, &merged, Some(&simulation.git), &Entry::is_flux), &simulation.live);
        simulation.reconcile(reconciler.helm.is_some(), live, Some(wanted));
    }
    let is_doubtful: bool = simulation.has_unmodelled_ignore || !simulation.doubts.is_empty() || entries.is_empty();
    let Simulation { live: before, after, ending, policy, .. } = simulation;
    NextApply { before, after, ending, skip: policy.skip.filter(|_| upgrade.is_none()), comparer, is_doubtful, entries }
}

/// `aligned` without the fields that `manifest` lacks.
fn only_written(aligned: &Value, manifest: &Value) -> Value {
    match (aligned, manifest) {
        (Value::Object(fields), Value::Object(written)) => {
            fields.iter().filter_map(|(key, value)| Some((key, only_written(value, written.get(key)?)))).collect()
        }
        (Value::Array(items), Value::Array(written)) if items.len() == written.len() => {
            items.iter().zip(written).map(|(item, written)| only_written(item, written)).collect()
        }
        _ => aligned.clone(),
    }
}

/// The new manifest, in line with the live object wherever Git has not changed or cannot be compared.
///
/// `old` is None where the earlier manifest is not known.
fn advance(
    aligner: &mut Aligner,
    ownership: &Ownership,
    path: &FieldPath,
    old: Option<Option<&Value>>,
    new: Option<&Value>,
    live: Option<&Value>,
) -> Option<Value> {
    if old == Some(new) {
        return aligner.align(ownership, path, new, live);
    }
    let Some((new, live)) = new.zip(live) else { return new.cloned() };
    let layout: Layout = ownership.layout(live, Some(new));
    if layout == Layout::Whole {
        let differs: bool = aligner.comparer.compare(ownership.shape, live, new) == Likeness::Different;
        return Some(if differs { new } else { live }.clone());
    }
    let (in_old, in_new, in_live) =
        (old.map(|old| layout.split(old)), layout.split(Some(new)), layout.split(Some(live)));
    if in_new.list.iter().chain(&in_live.list).any(|(segment, value)| aligner.is_unsure(layout, segment, value)) {
        return aligner.align(ownership, path, Some(new), Some(live));
    }
    let mut parts: Vec<(Segment, Value)> = Vec::new();
    for segment in in_new.segments().chain(in_live.segments().filter(|segment| in_new.get(segment).is_none())) {
        let (old, new, live) = (in_old.as_ref().map(|old| old.get(segment)), in_new.get(segment), in_live.get(segment));
        if let Some(mut part) = advance(aligner, &ownership.child(segment), &path.join(segment.clone()), old, new, live)
        {
            live.into_iter().for_each(|live| layout.keep_identity(&mut part, live));
            parts.push((segment.clone(), part));
        }
    }
    Some(layout.join(parts))
}

/// Without a cluster: the field that the server would not let `new` change, once it has stored `old`.
pub fn immutable_change(old: &Value, new: &Value) -> Option<Refusal> {
    let before: Value = stored(content_of(old, old), &Value::Null);
    let after: Value = stored(content_of(new, old), &before);
    let comparer = Comparer { placeholders_agree: true, knows_defaults: true };
    let differs = |key: &str| comparer.compare(Shape::Unknown, &before[key], &after[key]) == Likeness::Different;
    // A live Secret's content is never read, so only two manifests show this.
    if Shape::of(old).name() == "core.v1.Secret" {
        let mut fixed = ["type"]
            .into_iter()
            .chain((before["immutable"] == true).then_some(["data", "immutable"]).into_iter().flatten());
        return fixed.find(|key| differs(key)).map(|key| Refusal {
            reason: format!("`{key}` cannot be changed"),
            involved: vec![FieldPath(vec![Segment::key(key)])],
            is_permanent: true,
        });
    }
    refusal(&before, &after, comparer).filter(|refusal| refusal.is_permanent)
}

/// Without a cluster: whether going from one manifest to the other replaces the pods. Stating a default does not.
pub fn restarts_between(old: &Value, new: &Value) -> bool {
    let [before, after] = [old, new].map(|object| stored(content_of(object, old), &Value::Null));
    differences(&before, &after).iter().any(|difference| rolls_pods(&after, &difference.field))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// As seen under helm-controller v1.6.2.
    #[test]
    fn defaults_that_client_side_helm_owns_do_not_block_a_new_strategy() {
        let manifest = |spec: Value| json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec});
        let old: Value = manifest(json!({"replicas": 1}));
        let new: Value = manifest(json!({"replicas": 1, "strategy": {"type": "Recreate"}}));
        let defaults = json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}});
        let mut live: Value = manifest(json!({"replicas": 1, "strategy": defaults}));
        let strategy = json!({"f:type": {}, "f:rollingUpdate": {".": {}, "f:maxSurge": {}, "f:maxUnavailable": {}}});
        live["metadata"]["managedFields"] = json!([{
            "manager": "helm-controller", "operation": "Update", "apiVersion": "apps/v1",
            "fieldsV1": {"f:spec": {"f:replicas": {}, "f:strategy": strategy}},
        }]);
        let release = serde_json::from_value(json!({"kind": "HelmRelease"})).unwrap();
        let reconciler = Reconciler::with_default_flags(&release, &semver::Version::new(2, 9, 2));
        for method in [Method::ClientSide, Method::Replace] {
            let manifest = Manifest { object: &new, placeholders_agree: true, is_client_side: true };
            let applied: NextApply = next_apply(&reconciler, Some(method), Some(&old), manifest, &live);
            assert_eq!(applied.after["spec"]["strategy"], json!({"type": "Recreate"}), "{method:?}");
        }
    }
}
