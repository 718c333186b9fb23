//! Reads from a played reconcile what happens to each field, and whose field it is.

use serde_json::Value;

use super::compare::{Likeness, may_be_default};
use super::fields::{Entry, Standing, Writer};
use super::normalise::is_zero;
use super::path::{FieldPath, Segment};

use super::place::{Layout, Parts};
use super::pods::{has_pods, is_restart_marker, rolls_pods};
use super::predict::{Ending, Run};
use super::reconciler::Exemption;
use super::shape::Shape;
use super::spot::{Spot, latest};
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

pub fn of(run: &Run<'_>) -> Vec<Verdict> {
    let root = Spot {
        place: run.place.clone(),
        field: FieldPath::default(),
        pointer: String::new(),
        live: Some(&run.live),
        git: Some(&run.git),
        dry_run: Some(&run.dry_run),
        after: Some(&run.after),
        bare: Some(&run.bare),
        upgraded: run.upgrade.as_ref().map(|upgrade| &upgrade.after),
        item: None,
        parent_makers: Vec::new(),
    };
    let mut judge = Judge { run, verdicts: Vec::new() };
    match &run.ending {
        Ending::Blocked { refusal, .. } => judge.blocker(&root, refusal),
        _ => judge.walk(root),
    }
    // Without Git, any edit whose fate is open may be one that blocks the reconcile.
    if run.is_in_doubt(&FieldPath::default()) && judge.verdicts.iter().any(|verdict| !verdict.certain) {
        judge.verdicts.iter_mut().for_each(|verdict| verdict.certain = false);
    }
    judge.verdicts
}

struct Judge<'r> {
    run: &'r Run<'r>,
    verdicts: Vec<Verdict>,
}

impl<'r> Judge<'r> {
    fn give(&mut self, spot: &Spot<'r>, entry: Option<&Entry>, fate: Fate, certain: bool) {
        let run: &Run = self.run;
        let is_recreated: bool = matches!(run.ending, Ending::Recreated { .. }) && has_pods(&run.live);
        // Whether the edits of a paused Deployment were ever rolled out is not recorded in it.
        let is_unpaused: bool = run.live["spec"]["paused"] == true && run.after["spec"]["paused"] != true;
        let restarts_pods: bool = fate.is_change() && (is_recreated || rolls_pods(&run.after, &spot.field));
        let is_tracked: bool = !run.place.claims.is_empty();
        self.verdicts.push(Verdict {
            field: spot.field.clone(),
            pointer: spot.pointer.clone(),
            writer: entry.map(|entry| entry.writer.clone()),
            git: spot.git.map(|git| spot.dry_run.filter(|_| is_zero(git)).unwrap_or(git).clone()),
            live: spot.live.cloned(),
            certain: certain && is_tracked && !run.is_erratic && !(is_unpaused && restarts_pods && !is_recreated),
            on_upgrade: self.on_upgrade(spot),
            restarts_pods,
            fate,
        });
    }

    fn on_upgrade(&self, spot: &Spot<'r>) -> Option<OnUpgrade> {
        let upgrade = self.run.upgrade.as_ref()?;
        let is_related = |path: &FieldPath| path.0.starts_with(&spot.field.0) || spot.field.0.starts_with(&path.0);
        let is_undone: bool = match self.compare(spot, spot.upgraded) {
            _ if spot.git.is_none() && spot.is_unit() => spot.upgraded.is_none(),
            Likeness::Unknown => upgrade.resets && spot.git.is_some(),
            likeness => likeness == Likeness::Different,
        };
        Some(match &upgrade.refusal {
            Some(refusal) if refusal.involved.iter().any(is_related) => OnUpgrade::Fails(refusal.reason.clone()),
            None if is_undone => OnUpgrade::Undone,
            _ => OnUpgrade::Kept,
        })
    }

    fn compare(&self, spot: &Spot<'r>, other: Option<&Value>) -> Likeness {
        self.run.comparer.compare(spot.place.shape, spot.live.unwrap_or(&Value::Null), other.unwrap_or(&Value::Null))
    }

    /// Names the field that can be deleted to clear the way, if there is one.
    fn blocker(&mut self, root: &Spot<'r>, refusal: &Refusal) {
        let spots = refusal.involved.iter().map(|path| root.descend(path));
        let rank = |spot: &Spot<'r>| (latest(spot.place.claimants()).is_none(), spot.git.is_some());
        if let Some(spot) = spots.min_by_key(rank) {
            let shared =
                spot.field.0.iter().enumerate().take_while(|(depth, segment)| {
                    refusal.involved.iter().all(|path| path.0.get(*depth) == Some(segment))
                });
            let around: Spot = root.descend(&FieldPath(shared.map(|(_, segment)| segment.clone()).collect()));
            let repair = Repair { field: around.field, pointer: around.pointer, value: around.git.cloned() };
            let fate = Fate::Blocks(refusal.reason.clone(), Some(repair).filter(|_| !refusal.is_permanent));
            self.give(&spot, latest(spot.place.claimants()), fate, true);
        }
    }

    fn walk(&mut self, mut spot: Spot<'r>) {
        let is_emptied =
            |live: &&Value| **live == Value::Array(Vec::new()) && spot.writer().is_none() && spot.dry_run != Some(live);
        let Some(live) = spot.live.filter(|live| !is_emptied(live) || spot.git.is_none()) else {
            return self.missing(&Spot { live: None, ..spot });
        };
        if let Some(entry) = self.string_data_writer(&spot.field).filter(|_| spot.git.is_some()) {
            let fate: Fate = self.run.exemption(&spot.pointer).map_or(Fate::Reverted, Fate::Spared);
            let certain: bool = fate != Fate::Reverted;
            return self.give(&spot, Some(entry), fate, certain);
        }
        let is_leaf: bool = spot.layout() == Layout::Whole || (is_zero(live) && spot.git.is_none());
        match (spot.git, is_leaf) {
            (Some(_), true) => return self.changed(&spot),
            (None, true) => return self.added(&spot),
            (None, false) if spot.is_unit() => {
                self.added(&spot);
                spot.item = spot.writer().map(|entry| (entry.writer.index, spot.after.is_some())).or(spot.item);
            }
            _ => self.order(&spot),
        }
        spot.children().into_iter().for_each(|child| self.walk(child));
    }

    /// Applying `stringData` changes a Secret's `data` without taking it from its owner.
    fn string_data_writer(&self, field: &FieldPath) -> Option<&'r Entry> {
        let key: &Segment = field.0.get(1).filter(|_| field.is_under(&["data"]))?;
        latest(self.run.place.child(&Segment::key("stringData")).child(key).owners())
    }

    fn missing(&mut self, spot: &Spot<'r>) {
        let has_outsiders: bool = self.run.place.claimants().any(Entry::is_outsider);
        let is_doubtful: bool = self.run.may_discard && (!has_outsiders || spot.git.is_some_and(is_zero));
        if spot.dry_run.is_none() || is_doubtful {
            return;
        }
        match (spot.after, self.run.exemption(&spot.pointer)) {
            (Some(_), _) => self.give(spot, None, Fate::Restored, !self.run.may_discard),
            (None, Some(Exemption::Uncorrected)) => self.give(spot, None, Fate::Spared(Exemption::Uncorrected), true),
            // Git can gain a field that Flux, told to leave it alone, never applied.
            (None, _) => {}
        }
    }

    /// A field that Git sets.
    fn changed(&mut self, spot: &Spot<'r>) {
        let (writer, exemption) = (spot.writer(), self.run.exemption(&spot.pointer));
        let is_flux_owned: bool = spot.place.owners().any(Entry::is_flux);
        let likeness: Likeness = if is_flux_owned { Likeness::Same } else { self.compare(spot, spot.dry_run) };
        let stays: bool = match likeness {
            Likeness::Different => self.compare(spot, spot.after) != Likeness::Different,
            _ => exemption.is_some(),
        };
        match (likeness, writer) {
            (Likeness::Same, _) if spot.after.is_none() && spot.dry_run.is_some() => {
                self.give(spot, None, Fate::Removed, true);
            }
            (Likeness::Same, Some(entry)) if exemption.is_none() && !self.is_taken(entry) => {
                self.give(spot, writer, Fate::Shared, true);
            }
            (Likeness::Same, _) | (Likeness::Unknown, None) => {}
            (_, None) if stays && exemption != Some(Exemption::Uncorrected) => {}
            _ if stays => self.give(spot, writer, Fate::Spared(exemption.unwrap_or(Exemption::Uncompared)), true),
            _ => {
                // The server's merge of a map with another type depends on the schema.
                let changes_type: bool =
                    spot.live.is_some_and(Value::is_object) != spot.git.is_some_and(Value::is_object);
                self.give(spot, writer, Fate::Reverted, likeness == Likeness::Different && !changes_type);
            }
        }
    }

    fn is_taken(&self, entry: &Entry) -> bool {
        entry.standing == Standing::Taken && !self.run.policy.is_merge
    }

    /// A field or a list item that Git lacks, or may lack.
    fn added(&mut self, spot: &Spot<'r>) {
        let Some(entry) = spot.writer() else { return };
        let is_item: bool = spot.is_unit();
        let stays: bool = spot.after.is_some() && (is_item || self.compare(spot, spot.after) != Likeness::Different);
        let is_in_doubt: bool = self.run.is_in_doubt(&spot.field);
        let writes_whole: bool = WHOLE_OBJECT_WRITERS.contains(&entry.writer.manager.as_str());
        let is_default: bool = !is_item && self.compare(spot, spot.bare) != Likeness::Different;
        if spot.item == Some((entry.writer.index, stays)) {
            return;
        }
        let is_taken: bool = self.is_taken(entry) && self.run.policy.skip.is_none();
        if stays && is_default && (!is_in_doubt || writes_whole || !is_taken || spot.item.is_some()) {
            return;
        }
        let made_parent: bool = spot.parent_makers.contains(&entry.writer.index);
        let (fate, certain) = match (is_in_doubt, self.run.exemption(&spot.pointer)) {
            (true, Some(exemption)) if exemption != Exemption::Uncorrected && !(is_taken && made_parent) => {
                (Fate::Spared(exemption), !is_taken)
            }
            (true, _) if is_taken && (made_parent || is_restart_marker(&spot.field)) => {
                (Fate::Removed, made_parent && is_restart_marker(&spot.field))
            }
            (true, _) if is_taken => (Fate::Overridden, false),
            (true, _) if !is_restart_marker(&spot.field) => (Fate::Undecided, false),
            _ if !stays => {
                // These own a field without having changed it, so it may hold its default.
                let made_spec: bool =
                    self.run.place.child(&Segment::key("spec")).owners().any(|it| it.writer == entry.writer);
                let is_creator: bool = writes_whole && (made_spec || !matches!(self.run.place.shape, Shape::Custom));
                let may_be_default: bool = (is_creator || entry.writer.is_apply)
                    && !spot.field.is_under(&["metadata"])
                    && spot.live.is_some_and(may_be_default);
                (Fate::Removed, is_item || !may_be_default || self.run.comparer.knows_defaults)
            }
            (_, Some(exemption @ (Exemption::Skipped(_) | Exemption::Ignored))) => (Fate::Spared(exemption), true),
            _ if entry.standing == Standing::Taken && self.run.policy.is_merge => {
                (Fate::Spared(Exemption::Merge), !is_in_doubt || made_parent)
            }
            _ => (Fate::Added, !is_in_doubt || made_parent),
        };
        self.give(spot, Some(entry), fate, certain);
    }

    fn order(&mut self, spot: &Spot<'r>) {
        let layout @ Layout::List(_) = spot.layout() else { return };
        let [live, after] = [spot.live, spot.after].map(|list| layout.split(list));
        let count = |parts: &Parts, segment: &Segment| parts.segments().filter(|other| *other == segment).count();
        let is_repeated = |(position, segment): &(usize, &Segment)| live.position(segment) != Some(*position);
        let mut repeated = live.segments().enumerate().filter(is_repeated).map(|(_, segment)| segment);
        // An update may repeat a key, and an apply leaves one item with it.
        if let Some(segment) = repeated.find(|segment| count(&after, segment) == 1) {
            let item: Spot = spot.descend(&spot.field.join(segment.clone()));
            item.writer().into_iter().for_each(|entry| self.give(&item, Some(entry), Fate::Reverted, false));
        } else if !live.segments().filter_map(|segment| after.position(segment)).is_sorted() {
            // Moving an item leaves no trace, and admission could have done it.
            let writer: Option<&Entry> = latest(spot.place.claimants());
            self.give(spot, writer, Fate::Reordered, writer.is_some());
        }
    }
}
