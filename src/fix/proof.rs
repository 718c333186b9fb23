//! Builds the clusters' trees again with the fixes made, and holds back each fix that would change more than it says.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use super::{Outcome, Rewriter, Selection, difference, edit_group, edits};
use crate::build::{Overlay, Stage};
use crate::catalog::{Rule, Topic};
use crate::finding::{Applicability, Change, Edit, EditGroup, Finding, Severity};
use crate::inventory::{AppliedObject, Applier, FileId, FileNode, ObjectKey, SourceDoubt, State};
use crate::repo::{absent_paths, enclosing_project, write};
use crate::rules::{Context, Output};
use crate::yaml::{Path, Step, Unknown};

/// Holding one fix back may show the fault of another. After this many rounds, all that are left are held.
const MAX_ROUNDS: usize = 4;

type Causes = Vec<(EditGroup, String)>;

/// After this, `audit` calls a fix safe or unsafe only if `fix` or `fix --unsafe` would really make it.
pub fn vet(context: &Context<'_>, stage: &Stage, output: &mut Output) {
    output.findings.iter_mut().for_each(|finding| {
        finding.edit_group = edit_group(finding).filter(|_| !edits(finding).is_empty()).or(finding.edit_group)
    });
    let unseen: Causes = unseen_patches(context, output);
    output.hold_back(unseen, Applicability::Unsafe);
    let mut rewriter = Rewriter::new(context.inventory.repository, write::obstacle);
    for allow_unsafe in [false, true] {
        let level = if allow_unsafe { Applicability::Unsafe } else { Applicability::Safe };
        for round in 0..=MAX_ROUNDS {
            let is_due =
                |it: &Finding| !edits(it).is_empty() && it.fix.as_ref().is_some_and(|fix| fix.applicability == level);
            if !output.findings.iter().any(is_due) {
                break;
            }
            let selection = Selection { allow_unsafe, only: &[] };
            let outcome: Outcome<'_> = rewriter.apply(output, &selection);
            let refused: Causes =
                outcome.refused.iter().filter_map(|(it, why)| Some((it.edit_group?, why.clone()))).collect();
            let mut faults: Causes = match may_change_a_build(context, &outcome) {
                true => Proof::new(context, &outcome, allow_unsafe).faults(stage),
                false => Vec::new(),
            };
            if let Some((_, why)) = faults.first().cloned().filter(|_| round == MAX_ROUNDS) {
                faults.extend(
                    outcome.fixed.iter().filter(|it| is_due(it)).filter_map(|it| Some((it.edit_group?, why.clone()))),
                );
            }
            let is_proved: bool = faults.is_empty();
            output.hold_back([refused, faults].concat(), Applicability::Manual);
            if is_proved {
                break;
            }
        }
    }
}

fn may_change_a_build(context: &Context<'_>, outcome: &Outcome<'_>) -> bool {
    let edited = || outcome.fixed.iter().flat_map(|finding| edits(finding)).map(|edit| edit.file);
    context.inventory.applied.trees.iter().any(|tree| tree.install.is_none() || edited().any(|it| tree.has_file(it)))
}

/// A patch that selects by version may lie in files that are not here.
fn unseen_patches(context: &Context<'_>, output: &Output) -> Causes {
    let repository = context.inventory.repository;
    let mut reasons: HashMap<&std::path::Path, Option<String>> = HashMap::new();
    let moving = output.findings.iter().filter(|finding| {
        matches!(finding.rule.topic(), Topic::Version | Topic::Kubernetes) && !edits(finding).is_empty()
    });
    let causes = moving.filter_map(|finding| {
        let root =
            &repository.checkout_of(&repository.file(finding.location.as_ref()?.id).path).filter(|it| it.is_git)?.root;
        let reason: &Option<String> = reasons.entry(root).or_insert_with(|| {
            let may_patch = |path: &PathBuf| {
                path.extension().is_none_or(|extension| ["yaml", "yml", "json"].iter().any(|it| extension == *it))
            };
            let is_within = |outer: &std::path::Path| repository.checkouts.iter().any(|it| it.root == outer);
            if absent_paths(root).sparse.iter().any(may_patch) {
                Some("this is a sparse checkout, and the files that it leaves out may patch the object".to_owned())
            } else {
                let outer = enclosing_project(root).filter(|outer| !is_within(outer));
                outer.map(|_| {
                    "this is a submodule, and the repository around it may patch the object: run fix there".to_owned()
                })
            }
        });
        Some((finding.edit_group?, reason.clone()?))
    });
    causes.collect()
}

struct Proof<'p> {
    context: &'p Context<'p>,
    outcome: &'p Outcome<'p>,
    /// The fixes that edit each file.
    by_file: BTreeMap<FileId, Vec<&'p Finding>>,
    /// The fixes that edit each document, or each item of a `List`.
    by_object: HashMap<(FileId, usize, Option<usize>), Vec<&'p Finding>>,
    /// An unsafe fix is meant to change what is deployed, and only has to build.
    may_differ: bool,
}

impl<'p> Proof<'p> {
    fn new(context: &'p Context<'p>, outcome: &'p Outcome<'p>, may_differ: bool) -> Self {
        let mut by_file: BTreeMap<FileId, Vec<&'p Finding>> = BTreeMap::new();
        let mut by_object: HashMap<(FileId, usize, Option<usize>), Vec<&'p Finding>> = HashMap::new();
        for (finding, edit) in
            outcome.fixed.iter().flat_map(|finding| edits(finding).iter().map(move |edit| (*finding, edit)))
        {
            let (document, item) = match &edit.change {
                Change::Node { document, operation } => (*document, list_item(operation.path())),
                Change::Text { span, .. } => {
                    (context.inventory.repository.file(edit.file).document_index(span.start), None)
                }
            };
            by_file.entry(edit.file).or_default().push(finding);
            by_object.entry((edit.file, document, item)).or_default().push(finding);
        }
        Self { context, outcome, by_file, by_object, may_differ }
    }

    fn faults(&self, stage: &Stage) -> Causes {
        let before = &self.context.inventory.applied;
        let files = self.outcome.files.iter();
        let edits: Vec<(PathBuf, Arc<[u8]>)> = files
            .filter_map(|it| Some((it.file.path.to_path_buf(), it.file.encoding.encode(&it.text())?.into())))
            .collect();
        let after = stage.applied(self.context.inventory, Overlay { edits: &edits, ..Overlay::default() });
        let mut counterparts: HashMap<(&str, &str, &str), Vec<Applier<'_>>> = HashMap::new();
        for applier in after.appliers().collect::<Vec<Applier<'_>>>().into_iter().rev() {
            counterparts
                .entry((&applier.tree.name, applier.kustomization.kind(), &applier.kustomization.name))
                .or_default()
                .push(applier);
        }
        let mut causes: Causes = Vec::new();
        for old in before.appliers() {
            // A Kustomization that is gone shows up as a difference in its parent's objects.
            let new = counterparts
                .get_mut(&(&*old.tree.name, old.kustomization.kind(), &*old.kustomization.name))
                .and_then(Vec::pop);
            let Some(new) = new.filter(|_| old.kustomization.has_output()) else { continue };
            causes.extend(self.parted_from_their_objects(old));
            for (object, why) in self.compare(old, new) {
                let why: String = self.conceal(old, &why);
                causes.extend(
                    self.suspects(old, object).into_iter().filter_map(|it| Some((it.edit_group?, why.clone()))),
                );
            }
        }
        causes
    }

    fn conceal(&self, by: Applier<'_>, text: &str) -> String {
        Unknown::as_variables(&self.context.inventory.applied.concealer.conceal_text(&by.conceal(text)))
    }

    /// The fixes of a Kustomization's patches, if its objects may come from another revision than the one that is fixed.
    fn parted_from_their_objects(&self, by: Applier<'p>) -> Causes {
        let (Some(doubt @ SourceDoubt::OtherRevision(_)), Some(origin)) =
            (&by.kustomization.source_doubt, &by.kustomization.origin)
        else {
            return Vec::new();
        };
        let is_in_patch = |edit: &Edit| match &edit.change {
            Change::Node { document, operation } => {
                (edit.file, *document) == (origin.file.id, origin.document)
                    && operation.path().starts_with(&origin.path.keys("spec.patches"))
            }
            Change::Text { .. } => false,
        };
        // An info is about a version that kustomize ignores.
        let moves_version = |it: &&Finding| it.severity > Severity::Info && it.rule.topic() != Topic::Field;
        let fixes =
            self.in_document(origin).into_iter().filter(moves_version).filter(|it| edits(it).iter().any(is_in_patch));
        let why: String = format!("a patch of {} would move, and its objects may not: {doubt}", by.kustomization.name);
        let why: String = self.conceal(by, &why);
        fixes.filter_map(|it| Some((it.edit_group?, why.clone()))).collect()
    }

    /// What goes wrong, each with the object that it concerns.
    fn compare(&self, old: Applier<'p>, new: Applier<'_>) -> Vec<(Option<AppliedObject<'p>>, String)> {
        let build: String = format!(
            "the build of {}",
            if old.kustomization.is_real { &old.kustomization.name } else { &old.tree.name }
        );
        match (&old.kustomization.state, &new.kustomization.state) {
            (State::Failed(_), _) => return Vec::new(),
            (_, State::Failed(failure)) => return vec![(None, format!("{build} would fail: {}", failure.cause))],
            _ if !new.kustomization.has_output() => {
                return vec![(None, format!("{build} could not be repeated with it"))];
            }
            _ if self.may_differ => return Vec::new(),
            _ => {}
        }
        let mut afterwards: HashMap<ObjectKey, Vec<AppliedObject<'_>>> = HashMap::new();
        for object in new.objects().collect::<Vec<AppliedObject<'_>>>().into_iter().rev() {
            afterwards.entry(pairing_key(object)).or_default().push(object);
        }
        let mut faults: Vec<(Option<AppliedObject<'p>>, String)> = Vec::new();
        for before in old.objects() {
            let key = ObjectKey::of(before.node());
            let why: Option<String> = match afterwards.get_mut(&pairing_key(before)).and_then(Vec::pop) {
                None => Some(format!("{key} would be gone from {build}")),
                Some(after) if Arc::ptr_eq(before.shared(), after.shared()) => None,
                Some(after) => {
                    let is_edited = |path: &Path| self.is_edited(before, path);
                    let field = difference::first(before.node(), after.node(), self.context.catalog, &is_edited);
                    let stranded = || difference::stranded(before.node(), after.node(), self.context.catalog);
                    field.map(|field| format!("in {build}, `{field}` of {key} would change as well")).or_else(|| {
                        Some(format!("in {build}, {key} would keep `{}`, which its new version lacks", stranded()?))
                    })
                }
            };
            faults.extend(why.map(|why| (Some(before), why)));
        }
        let added = afterwards.into_values().flatten().map(|object| ObjectKey::of(object.node())).min();
        faults.extend(added.map(|key| (None, format!("{key} would be new in {build}"))));
        faults
    }

    /// Whether a fix changes the field on purpose. Those of the migration table are compared at their new places.
    fn is_edited(&self, object: AppliedObject<'p>, path: &Path) -> bool {
        let is_flux_kind: bool = self.context.catalog.kind(object.node().str_at("kind").unwrap_or_default()).is_some();
        let own: Vec<&Finding> = object.origin().map(|origin| self.in_document(origin)).unwrap_or_default();
        let is_text: bool = object.node().find(path).is_some_and(|node| node.as_str().is_some());
        let is_rewritten: bool = own.iter().any(|finding| finding.rule.topic() != Topic::Kubernetes);
        let is_random: bool = object.by.rendering().is_some_and(|rendering| rendering.traits.is_random);
        if (!is_flux_kind && (is_rewritten || is_random)) || (object.shared().is_generated && is_text) {
            return true;
        }
        let Some(last) = path.last().and_then(|step| step.as_key()) else { return false };
        let is_in_table = |finding: &Finding| finding.change.is_some() && finding.rule.topic() == Topic::Field;
        // Nested objects, such as those in Helm values, are edited at their own paths.
        let is_nested = |finding: &Finding| {
            last == "values"
                && finding.object.as_ref().is_some_and(|it| Some(&*it.kind) != object.node().str_at("kind"))
        };
        let names_it = |finding: &&Finding| {
            let mut operations = edits(finding).iter().filter_map(|edit| match &edit.change {
                Change::Node { operation, .. } => Some(operation),
                Change::Text { .. } => None,
            });
            (finding.rule == Rule::ControllerFlag && matches!(last, "args" | "additionalArgs"))
                || (!is_in_table(finding) && operations.any(|operation| operation.path().names().last() == Some(last)))
        };
        own.iter().any(|finding| is_nested(finding)) || self.suspects(object.by, None).iter().any(names_it)
    }

    fn in_document(&self, file_node: &FileNode<'_>) -> Vec<&'p Finding> {
        let items = [None].into_iter().chain(list_item(&file_node.path).map(Some));
        items
            .filter_map(|item| self.by_object.get(&(file_node.file.id, file_node.document, item)))
            .flatten()
            .copied()
            .collect()
    }

    /// The fixes of the object's manifest. Without any, all that have a part in its build.
    fn suspects(&self, by: Applier<'p>, object: Option<AppliedObject<'p>>) -> Vec<&'p Finding> {
        let own: Vec<&'p Finding> =
            object.and_then(AppliedObject::origin).map(|it| self.in_document(it)).unwrap_or_default();
        if !own.is_empty() {
            return own;
        }
        let in_build = by.kustomization.built.reads.iter().filter_map(|file| self.by_file.get(file)).flatten().copied();
        let mut suspects: Vec<&'p Finding> = in_build.collect();
        suspects.extend(by.kustomization.origin.iter().flat_map(|origin| self.in_document(origin)));
        match by.as_object().filter(|_| suspects.is_empty()) {
            Some(own) => self.suspects(own.by, None),
            None => suspects,
        }
    }
}

fn list_item(path: &[Step]) -> Option<usize> {
    if let [Step::Key(key), Step::Index(item), ..] = path { (key == "items").then_some(*item) } else { None }
}

/// Identifies an object in both builds. It leaves out the API group, which a fix may correct.
fn pairing_key(object: AppliedObject<'_>) -> ObjectKey {
    let key = ObjectKey::of(object.node());
    let name: &str = if object.shared().is_generated { difference::without_hash(&key.name) } else { &key.name };
    ObjectKey::new("", &key.kind, &key.namespace, name)
}
