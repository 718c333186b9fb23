//! Reads from a simulated reconcile what happens to each field, and whose field it is.

use serde_json::Value;

use super::compare::{Likeness, may_be_default};
use super::fields::{Entry, ManagerClass, Writer};
use super::normalise::is_zero;
use super::path::{FieldPath, Segment};
use super::simulation::{Ending, Simulation};

use super::field_trace::{FieldTrace, deciding_writer};
use super::ownership::{Layout, Parts};
use super::pods::{has_pods, is_restart_marker, rolls_pods};
use super::reconciler::Exemption;
use super::shape::Shape;
use super::validate::Refusal;

/// These write whole objects, and so come to own the server's defaults.
const WHOLE_OBJECT_WRITERS: [&str; 4] =
    ["before-first-apply", "kubectl-create", "kubectl-replace", "kubectl-client-side-apply"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// Set back to Git's value.
    Reverted,
    /// Deleted by someone, and put back.
    Restored,
    /// The items of a list go back to Git's order.
    Reordered,
    /// Not in Git, and deleted or reset to its default.
    Removed,
    /// Taken over by Flux: reverted if Git sets it, else removed.
    Overridden,
    /// Not in Git, and nothing that Flux looks at.
    Added,
    Spared(Exemption),
    /// Equal to Git, but it would outlive its removal from Git.
    Shared,
    /// Reverted if Git sets it, else kept.
    Undecided,
    /// It makes the server refuse Flux's apply, for this reason.
    Blocks(String, Option<Repair>),
}

/// The edit to the live object that lets Flux's apply through again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repair {
    pub field: FieldPath,
    pub pointer: String,
    /// What Git has there. Without it, the field is to be deleted.
    pub value: Option<Value>,
}

impl Fate {
    pub fn is_change(&self) -> bool {
        matches!(self, Fate::Reverted | Fate::Restored | Fate::Reordered | Fate::Removed | Fate::Overridden)
    }
}

/// What the next Helm upgrade does to a field, if the chart leaves that field as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OnUpgrade {
    Kept,
    Undone,
    /// The server refuses the upgrade, for this reason.
    Fails(String),
}

#[derive(Clone, Debug)]
pub struct Verdict {
    pub field: FieldPath,
    /// Into the live object; for a missing field, to its parent.
    pub pointer: String,
    pub writer: Option<Writer>,
    pub fate: Fate,
    pub git: Option<Value>,
    pub live: Option<Value>,
    pub restarts_pods: bool,
    pub certain: bool,
    pub on_upgrade: Option<OnUpgrade>,
}

pub fn of(simulation: &Simulation<'_>) -> Vec<Verdict> {
    let root = FieldTrace {
        ownership: simulation.ownership.clone(),
        field: FieldPath::default(),
        pointer: String::new(),
        live: Some(&simulation.live),
        git: Some(&simulation.git),
        dry_run: Some(&simulation.dry_run),
        after: Some(&simulation.after),
        without_edits: Some(&simulation.without_edits),
        upgraded: simulation.upgrade.as_ref().map(|upgrade| &upgrade.after),
        item: None,
        parent_owners: Vec::new(),
    };
    let mut collected = Verdicts { simulation, verdicts: Vec::new() };
    match &simulation.ending {
        Ending::Blocked { refusal, .. } => collected.blocker(&root, refusal),
        _ => collected.walk(root),
    }
    // Without Git, any edit whose fate is open may be one that blocks the reconcile.
    if simulation.is_in_doubt(&FieldPath::default()) && collected.verdicts.iter().any(|verdict| !verdict.certain) {
        collected.verdicts.iter_mut().for_each(|verdict| verdict.certain = false);
    }
    collected.verdicts
}

struct Verdicts<'r> {
    simulation: &'r Simulation<'r>,
    verdicts: Vec<Verdict>,
}

impl<'r> Verdicts<'r> {
    fn give(&mut self, trace: &FieldTrace<'r>, entry: Option<&Entry>, fate: Fate, certain: bool) {
        let simulation: &Simulation = self.simulation;
        let is_recreated: bool = matches!(simulation.ending, Ending::Recreated { .. }) && has_pods(&simulation.live);
        // Whether the edits of a paused Deployment were ever rolled out is not recorded in it.
        let is_unpaused: bool = simulation.live["spec"]["paused"] == true && simulation.after["spec"]["paused"] != true;
        let restarts_pods: bool = fate.is_change() && (is_recreated || rolls_pods(&simulation.after, &trace.field));
        let is_tracked: bool = !simulation.ownership.claims.is_empty();
        self.verdicts.push(Verdict {
            field: trace.field.clone(),
            pointer: trace.pointer.clone(),
            writer: entry.map(|entry| entry.writer.clone()),
            git: trace.git.map(|git| trace.dry_run.filter(|_| is_zero(git)).unwrap_or(git).clone()),
            live: trace.live.cloned(),
            certain: certain
                && is_tracked
                && !simulation.has_unmodelled_ignore
                && !(is_unpaused && restarts_pods && !is_recreated),
            on_upgrade: self.on_upgrade(trace),
            restarts_pods,
            fate,
        });
    }

    fn on_upgrade(&self, trace: &FieldTrace<'r>) -> Option<OnUpgrade> {
        let upgrade = self.simulation.upgrade.as_ref()?;
        let is_related = |path: &FieldPath| path.0.starts_with(&trace.field.0) || trace.field.0.starts_with(&path.0);
        let is_undone: bool = match self.compare(trace, trace.upgraded) {
            _ if trace.git.is_none() && trace.is_added_whole() => trace.upgraded.is_none(),
            Likeness::Unknown => upgrade.resets && trace.git.is_some(),
            likeness => likeness == Likeness::Different,
        };
        Some(match &upgrade.refusal {
            Some(refusal) if refusal.involved.iter().any(is_related) => OnUpgrade::Fails(refusal.reason.clone()),
            None if is_undone => OnUpgrade::Undone,
            _ => OnUpgrade::Kept,
        })
    }

    fn compare(&self, trace: &FieldTrace<'r>, other: Option<&Value>) -> Likeness {
        self.simulation.comparer.compare(
            trace.ownership.shape,
            trace.live.unwrap_or(&Value::Null),
            other.unwrap_or(&Value::Null),
        )
    }

    /// Names the field that can be deleted to clear the way, if there is one.
    fn blocker(&mut self, root: &FieldTrace<'r>, refusal: &Refusal) {
        let traces = refusal.involved.iter().map(|path| root.descend(path));
        let rank =
            |trace: &FieldTrace<'r>| (deciding_writer(trace.ownership.claimants()).is_none(), trace.git.is_some());
        if let Some(trace) = traces.min_by_key(rank) {
            let shared =
                trace.field.0.iter().enumerate().take_while(|(depth, segment)| {
                    refusal.involved.iter().all(|path| path.0.get(*depth) == Some(segment))
                });
            let around: FieldTrace = root.descend(&FieldPath(shared.map(|(_, segment)| segment.clone()).collect()));
            let repair = Repair { field: around.field, pointer: around.pointer, value: around.git.cloned() };
            let fate = Fate::Blocks(refusal.reason.clone(), Some(repair).filter(|_| !refusal.is_permanent));
            self.give(&trace, deciding_writer(trace.ownership.claimants()), fate, true);
        }
    }

    fn walk(&mut self, mut trace: FieldTrace<'r>) {
        let is_emptied = |live: &&Value| {
            **live == Value::Array(Vec::new()) && trace.writer().is_none() && trace.dry_run != Some(live)
        };
        let Some(live) = trace.live.filter(|live| !is_emptied(live) || trace.git.is_none()) else {
            return self.missing(&FieldTrace { live: None, ..trace });
        };
        if let Some(entry) = self.string_data_writer(&trace.field).filter(|_| trace.git.is_some()) {
            let fate: Fate = self.simulation.exemption(&trace.pointer).map_or(Fate::Reverted, Fate::Spared);
            let certain: bool = fate != Fate::Reverted;
            return self.give(&trace, Some(entry), fate, certain);
        }
        let is_leaf: bool = trace.layout() == Layout::Whole || (is_zero(live) && trace.git.is_none());
        match (trace.git, is_leaf) {
            (Some(_), true) => return self.changed(&trace),
            (None, true) => return self.added(&trace),
            (None, false) if trace.is_added_whole() => {
                self.added(&trace);
                trace.item = trace.writer().map(|entry| (entry.writer.index, trace.after.is_some())).or(trace.item);
            }
            _ => self.order(&trace),
        }
        trace.children().into_iter().for_each(|child| self.walk(child));
    }

    /// Applying `stringData` changes a Secret's `data` without taking it from its owner.
    fn string_data_writer(&self, field: &FieldPath) -> Option<&'r Entry> {
        let key: &Segment = field.0.get(1).filter(|_| field.is_under(&["data"]))?;
        deciding_writer(self.simulation.ownership.child(&Segment::key("stringData")).child(key).owners())
    }

    fn missing(&mut self, trace: &FieldTrace<'r>) {
        let has_outsiders: bool = self.simulation.ownership.claimants().any(Entry::is_outsider);
        let is_corrected_by_helm: bool = self.simulation.upgrade.is_some() && trace.after.is_some();
        let is_doubtful: bool =
            self.simulation.may_discard && (!(has_outsiders || is_corrected_by_helm) || trace.git.is_some_and(is_zero));
        if trace.dry_run.is_none() || is_doubtful {
            return;
        }
        match (trace.after, self.simulation.exemption(&trace.pointer)) {
            (Some(_), _) => self.give(trace, None, Fate::Restored, !self.simulation.may_discard),
            (None, Some(Exemption::Uncorrected)) => self.give(trace, None, Fate::Spared(Exemption::Uncorrected), true),
            // Git can gain a field that Flux, told to leave it alone, never applied.
            (None, _) => {}
        }
    }

    /// A field that Git sets.
    fn changed(&mut self, trace: &FieldTrace<'r>) {
        let (writer, exemption) = (trace.writer(), self.simulation.exemption(&trace.pointer));
        let is_flux_owned: bool = trace.ownership.owners().any(Entry::is_flux);
        let likeness: Likeness = if is_flux_owned { Likeness::Same } else { self.compare(trace, trace.dry_run) };
        let stays: bool = match likeness {
            Likeness::Different => self.compare(trace, trace.after) != Likeness::Different,
            _ => exemption.is_some(),
        };
        match (likeness, writer) {
            (Likeness::Same, _) if trace.after.is_none() && trace.dry_run.is_some() => {
                self.give(trace, None, Fate::Removed, true);
            }
            (Likeness::Same, Some(entry)) if exemption.is_none() && !self.is_taken(entry) => {
                self.give(trace, writer, Fate::Shared, true);
            }
            (Likeness::Same, _) | (Likeness::Unknown, None) => {}
            (_, None) if stays && exemption != Some(Exemption::Uncorrected) => {}
            _ if stays => self.give(trace, writer, Fate::Spared(exemption.unwrap_or(Exemption::Uncompared)), true),
            _ => {
                // The server's merge of a map with another type depends on the schema.
                let changes_type: bool =
                    trace.live.is_some_and(Value::is_object) != trace.git.is_some_and(Value::is_object);
                self.give(trace, writer, Fate::Reverted, likeness == Likeness::Different && !changes_type);
            }
        }
    }

    fn is_taken(&self, entry: &Entry) -> bool {
        entry.class == ManagerClass::TakenOver && !self.simulation.policy.is_merge
    }

    /// A field or a list item that Git lacks, or may lack.
    fn added(&mut self, trace: &FieldTrace<'r>) {
        let Some(entry) = trace.writer() else { return };
        let is_item: bool = trace.is_added_whole();
        let stays: bool = trace.after.is_some() && (is_item || self.compare(trace, trace.after) != Likeness::Different);
        let is_in_doubt: bool = self.simulation.is_in_doubt(&trace.field);
        let writes_whole: bool = WHOLE_OBJECT_WRITERS.contains(&entry.writer.manager.as_str());
        let is_default: bool = !is_item && self.compare(trace, trace.without_edits) != Likeness::Different;
        if trace.item == Some((entry.writer.index, stays)) {
            return;
        }
        let is_taken: bool = self.is_taken(entry) && self.simulation.policy.skip.is_none();
        if stays && is_default && (!is_in_doubt || writes_whole || !is_taken || trace.item.is_some()) {
            return;
        }
        let made_parent: bool = trace.parent_owners.contains(&entry.writer.index);
        let (fate, certain) = match (is_in_doubt, self.simulation.exemption(&trace.pointer)) {
            (true, Some(exemption)) if exemption != Exemption::Uncorrected && !(is_taken && made_parent) => {
                (Fate::Spared(exemption), !is_taken)
            }
            (true, _) if is_taken && (made_parent || is_restart_marker(&trace.field)) => {
                (Fate::Removed, made_parent && is_restart_marker(&trace.field))
            }
            (true, _) if is_taken => (Fate::Overridden, false),
            (true, _) if !is_restart_marker(&trace.field) => (Fate::Undecided, false),
            _ if !stays => {
                // These own a field without having changed it, so it may hold its default.
                let made_spec: bool =
                    self.simulation.ownership.child(&Segment::key("spec")).owners().any(|it| it.writer == entry.writer);
                let is_creator: bool =
                    writes_whole && (made_spec || !matches!(self.simulation.ownership.shape, Shape::Custom));
                let may_be_default: bool = (is_creator || entry.writer.is_apply)
                    && !trace.field.is_under(&["metadata"])
                    && trace.live.is_some_and(may_be_default);
                (Fate::Removed, is_item || !may_be_default || self.simulation.comparer.knows_defaults)
            }
            (_, Some(exemption @ (Exemption::Skipped(_) | Exemption::Ignored))) => (Fate::Spared(exemption), true),
            _ if entry.class == ManagerClass::TakenOver && self.simulation.policy.is_merge => {
                (Fate::Spared(Exemption::Merge), !is_in_doubt || made_parent)
            }
            _ => (Fate::Added, !is_in_doubt || made_parent),
        };
        self.give(trace, Some(entry), fate, certain);
    }

    fn order(&mut self, trace: &FieldTrace<'r>) {
        let layout @ Layout::List(_) = trace.layout() else { return };
        let [live, after] = [trace.live, trace.after].map(|list| layout.split(list));
        let count = |parts: &Parts, segment: &Segment| parts.segments().filter(|other| *other == segment).count();
        let is_repeated = |(position, segment): &(usize, &Segment)| live.position(segment) != Some(*position);
        let mut repeated = live.segments().enumerate().filter(is_repeated).map(|(_, segment)| segment);
        // An update may repeat a key, and an apply leaves one item with it.
        if let Some(segment) = repeated.find(|segment| count(&after, segment) == 1) {
            let item: FieldTrace = trace.descend(&trace.field.join(segment.clone()));
            item.writer().into_iter().for_each(|entry| self.give(&item, Some(entry), Fate::Reverted, false));
        } else if !live.segments().filter_map(|segment| after.position(segment)).is_sorted() {
            // Moving an item leaves no trace, and admission could have done it.
            let writer: Option<&Entry> = deciding_writer(trace.ownership.claimants());
            self.give(trace, writer, Fate::Reordered, writer.is_some());
        }
    }
}
