//! `foreign-manager`: how much one verdict matters, given who wrote the field, and how to say it.

use super::object::ManagedObject;
use super::{remedy, values};
use crate::catalog::Rule;
use crate::catalog::managers::{KnownManager, Role};
use crate::drift::{
    Ending, Exemption, Fate, Method, OnUpgrade, Prediction, Verdict, Writer, data_lost_with, is_restart_marker,
    rolls_pods,
};
use crate::finding::{Drift, Finding, Outcome, Remedy, Severity};
use crate::inventory::is_opaque;

const FORCE_ADVICE: &str = "turn `upgrade.force` off, unless the chart needs it";

/// A manager, with what is known of it.
pub struct Author<'a> {
    pub writer: &'a Writer,
    known: Option<&'a KnownManager>,
}

impl<'a> Author<'a> {
    pub fn of(managed: &ManagedObject<'a>, writer: &'a Writer) -> Self {
        Self { writer, known: managed.applier.known(&writer.manager) }
    }

    pub fn role(&self) -> Option<Role> {
        self.known.map(|known| known.role).or(self.writer.writes_status.then_some(Role::Controller))
    }

    pub fn is_deployer(&self) -> bool {
        matches!(self.role(), Some(Role::Deployer | Role::ContinuousDeployer))
    }

    /// Whether it is this program's job to add the field.
    pub fn is_entitled(&self, managed: &ManagedObject<'_>, verdict: &Verdict) -> bool {
        (self.known.is_none() && self.writer.writes_status)
            || managed.applier.context.catalog.managers().is_benign(self.known, &verdict.field.to_string())
    }

    pub fn name(&self) -> String {
        match (self.known.and_then(|known| known.title.as_deref()), self.writer.manager.as_str()) {
            (_, "kube-controller-manager") if self.writer.is_through("scale") => "an autoscaler".to_owned(),
            (_, "kubectl") if self.writer.is_through("scale") => "kubectl scale".to_owned(),
            (Some(title), _) => title.to_owned(),
            (None, manager) => manager.to_owned(),
        }
    }
}

struct Assessment {
    severity: Severity,
    outcome: Outcome,
    message: String,
    remedy: Option<Remedy>,
}

pub fn finding(managed: &ManagedObject<'_>, prediction: &Prediction, verdict: &Verdict) -> Option<Finding> {
    // A release that was adopted from the Helm CLI stays under that name, and its Secrets cannot be compared.
    let is_adopted: bool =
        managed.applier.reconciler.helm.is_some() && verdict.writer.as_ref().is_some_and(|it| it.manager == "helm");
    // What Helm owns and its stored manifest lacks is a default of the server.
    let is_default: bool = verdict.fate == Fate::Added && managed.git.is_object();
    if is_adopted && (is_default || verdict.live.as_ref().is_some_and(|live| is_opaque(&live.to_string()))) {
        return None;
    }
    let author: Option<Author> = verdict.writer.as_ref().map(|writer| Author::of(managed, writer));
    let edit = FieldEdit { managed, prediction, verdict, author };
    let Assessment { severity, outcome, message, remedy } =
        if verdict.fate.is_change() { edit.undone() } else { edit.left() }?;
    let (git_value, live_value) = values::shown(managed, verdict);
    let drift = Drift {
        manager: verdict.writer.as_ref().map(|writer| writer.manager.clone()),
        time: verdict.writer.as_ref().and_then(|writer| writer.time.clone()),
        restarts_pods: verdict.restarts_pods,
        on_upgrade: verdict.on_upgrade.as_ref().map(|fate| match (fate, &verdict.git, &verdict.live) {
            (OnUpgrade::Kept, ..) => Outcome::Kept,
            (OnUpgrade::Fails(_), ..) => Outcome::Blocked,
            (_, None, _) => Outcome::Removed,
            (_, _, None) => Outcome::Restored,
            _ => Outcome::Reverted,
        }),
        git_value,
        live_value,
        ..Drift::new(verdict.field.to_string(), outcome, verdict.certain)
    };
    Some(Finding { fix: remedy.map(Box::new), ..managed.finding(Rule::ForeignManager, severity, &message, drift) })
}

struct FieldEdit<'c> {
    managed: &'c ManagedObject<'c>,
    prediction: &'c Prediction,
    verdict: &'c Verdict,
    author: Option<Author<'c>>,
}

impl FieldEdit<'_> {
    fn role(&self) -> Option<Role> {
        self.author.as_ref()?.role()
    }

    fn is_restart(&self) -> bool {
        is_restart_marker(&self.verdict.field)
    }

    /// Such as `k9s changed .spec.replicas`.
    fn what_happened(&self) -> String {
        let Verdict { field, fate, git, live, .. } = self.verdict;
        let who: String = self.author.as_ref().map_or_else(|| "someone".to_owned(), Author::name);
        match (fate, git, live) {
            (Fate::Reordered, ..) => format!("someone reordered {field}"),
            (_, _, None) => format!("someone deleted {field}"),
            _ if self.is_restart() => {
                format!("{who} restarted the pods by setting {}", field.last_key().unwrap_or_default())
            }
            (Fate::Overridden | Fate::Undecided, ..) => format!("{who} wrote {field}"),
            (_, None, _) if self.managed.git.is_null() => format!("{who} wrote {field}"),
            (_, None, _) => format!("{who} added {field}"),
            _ => format!("{who} changed {field}"),
        }
    }

    /// Why Flux undoes what it usually leaves alone.
    fn cause(&self) -> String {
        if let Ending::Recreated { needs_retry } = self.prediction.ending {
            let gap: &str =
                if needs_retry { ". That reconcile fails, so the object is gone until the next" } else { "" };
            let lost: Option<&str> = data_lost_with(&self.managed.key.group, &self.managed.key.kind);
            let lost: String = lost.map(|lost| format!(". That deletes {lost}")).unwrap_or_default();
            return format!(
                ", by deleting and recreating the object: the server refuses the merge, and `force` is on{lost}{gap}"
            );
        }
        let Some(Author { writer, .. }) = &self.author else { return String::new() };
        match self.managed.applier.reconciler.override_for(&writer.manager) {
            _ if self.verdict.git.is_some() && self.is_restart() => ", because Git holds that annotation".to_owned(),
            _ if self.verdict.git.is_some() => String::new(),
            Some(prefix) => format!(", because the controller runs with --override-manager={prefix}"),
            None if writer.manager == "before-first-apply" => {
                ", because the object had lost its managedFields".to_owned()
            }
            None if self.is_restart() => ", because it takes over whatever kubectl writes".to_owned(),
            None => String::new(),
        }
    }

    /// A field that the next reconcile changes.
    fn undone(&self) -> Option<Assessment> {
        let FieldEdit { managed, verdict, .. } = self;
        if verdict.writer.as_ref().is_some_and(|writer| writer.manager == "kustomize-controller") {
            return None;
        }
        let (outcome, verb) = match verdict.fate {
            Fate::Restored => (Outcome::Restored, "restore it"),
            Fate::Removed => (Outcome::Removed, "remove it"),
            Fate::Overridden => (Outcome::Reverted, "revert it, or remove it if Git lacks it"),
            _ => (Outcome::Reverted, "revert it"),
        };
        let rollout: &str = match (verdict.restarts_pods, verdict.field.is_under(&["spec", "template"])) {
            (true, true) => ", with a second rollout",
            (true, false) => ", and the pods will restart",
            (false, _) => "",
        };
        let is_compared: bool = verdict.certain || verdict.fate != Fate::Reverted;
        let doubt: &str = if is_compared { "" } else { " if it differs from Git" };
        let mut message: String = format!("{}; Flux will {verb}{doubt}{rollout}{}", self.what_happened(), self.cause());
        // A restart is one event, which its controller does not repeat.
        let writes_again: bool =
            matches!(self.role(), Some(Role::Controller | Role::ContinuousDeployer)) && !self.is_restart();
        if writes_again && verdict.fate == Fate::Reverted && verdict.certain {
            message += "; it will be written again, and so on at every interval";
            let remedy: Remedy =
                remedy::end_fight(managed, verdict, self.author.as_ref().is_some_and(Author::is_deployer));
            return Some(Assessment {
                severity: Severity::Error,
                outcome: Outcome::Fight,
                message,
                remedy: Some(remedy),
            });
        }
        let remedy: Remedy = match self.is_restart() {
            _ if matches!(self.prediction.ending, Ending::Recreated { .. }) => remedy::avoid_recreation(managed),
            true => remedy::keep_restart(managed, verdict, &self.prediction.verdicts),
            false => remedy::reconcile(managed),
        };
        Some(Assessment { severity: Severity::Warning, outcome, message, remedy: Some(remedy) })
    }

    /// A field that the next reconcile does not change.
    fn left(&self) -> Option<Assessment> {
        let FieldEdit { managed, verdict, .. } = self;
        let assess = |severity: Severity, outcome: Outcome, consequence: &str, remedy: Option<Remedy>| {
            Some(Assessment { severity, outcome, message: format!("{}; {consequence}", self.what_happened()), remedy })
        };
        // What exempts a field from drift correction does not bind Helm.
        let but: &str =
            if verdict.on_upgrade == Some(OnUpgrade::Undone) { ", but the next Helm upgrade undoes it" } else { "" };
        let note = |consequence: &str| assess(Severity::Info, Outcome::Kept, &format!("{consequence}{but}"), None);
        let is_entitled: bool = self.author.as_ref().is_some_and(|author| author.is_entitled(managed, verdict));
        let is_deliberate: bool = self.role() == Some(Role::Deliberate);
        match &verdict.fate {
            Fate::Blocks(reason, repair) => {
                let remedy: Remedy = remedy::unblock(managed, repair.as_ref());
                let consequence: String = match managed.applier.reconciler.helm {
                    Some(_) if managed.applier.reconciler.only_warns() => format!(
                        "merged with the chart, {reason}, so drift detection fails, and the HelmRelease with it unless \
                         another object has drifted"
                    ),
                    Some(_) => format!("merged with the chart, {reason}, so every drift correction will fail"),
                    None => format!("merged with Git, {reason}, so every reconcile of the Kustomization will fail"),
                };
                let is_tolerated: bool = managed.applier.reconciler.only_warns() && !verdict.certain;
                assess(
                    if is_tolerated { Severity::Warning } else { Severity::Error },
                    Outcome::Blocked,
                    &consequence,
                    Some(remedy),
                )
            }
            _ if let Some(OnUpgrade::Fails(reason)) = &verdict.on_upgrade => {
                let consequence: String = format!("it stays, and the next Helm upgrade will fail, because {reason}");
                let remedy: Remedy = match self.is_replaced_by_helm() {
                    true => Remedy::manual(FORCE_ADVICE),
                    false => Remedy::manual("make the same change in the chart's values, or undo it by hand"),
                };
                assess(Severity::Warning, Outcome::Kept, &consequence, Some(remedy))
            }
            // A controller puts its own labels and annotations back, and nothing restarts for them.
            Fate::Added | Fate::Spared(_)
                if verdict.git.is_none()
                    && verdict.on_upgrade == Some(OnUpgrade::Undone)
                    && self.is_replaced_by_helm()
                    && !(is_entitled && verdict.field.is_under(&["metadata"])) =>
            {
                let rollout: &str = if rolls_pods(&managed.live, &verdict.field) { ", with a rollout" } else { "" };
                let consequence: String =
                    format!("the next Helm upgrade will drop it{rollout}, because `upgrade.force` replaces the object");
                assess(Severity::Warning, Outcome::Kept, &consequence, Some(Remedy::manual(FORCE_ADVICE)))
            }
            Fate::Spared(Exemption::Uncorrected) => {
                let until: &str = match verdict.on_upgrade {
                    Some(OnUpgrade::Kept) => "a Helm upgrade changes that field",
                    _ => "the next Helm upgrade",
                };
                // A controller that fills in a chart's placeholder is doing its job.
                let severity: Severity = if is_entitled { Severity::Info } else { Severity::Warning };
                let consequence: String = format!("the HelmRelease does not correct drift, so it stays until {until}");
                assess(severity, Outcome::Kept, &consequence, Some(remedy::correct_helm_drift(managed)))
            }
            _ if is_entitled => None,
            Fate::Spared(Exemption::Skipped(policy)) => {
                note(&format!("Flux leaves the object alone because of `{policy}`"))
            }
            Fate::Spared(Exemption::Merge) => note("it stays for as long as the object has `ssa: Merge`"),
            Fate::Spared(Exemption::Ignored) => note("it stays because an ignore rule covers it"),
            Fate::Spared(Exemption::Uncompared) => note("it stays until Flux applies the object for another reason"),
            Fate::Added if is_deliberate || self.is_restart() => {
                note("it stays, since Flux does not take that manager over")
            }
            Fate::Added => {
                // Controllers that nobody listed fill empty Secrets with certificates.
                let may_be_filled: bool = self.role().is_none() && managed.key.is("", "Secret");
                let severity: Severity = if may_be_filled { Severity::Info } else { Severity::Warning };
                let consequence = "Git lacks it, so it stays for good, and `flux diff` does not show it";
                assess(severity, Outcome::Kept, consequence, Some(remedy::remove(managed, verdict)))
            }
            Fate::Undecided if !self.author.as_ref().is_some_and(Author::is_deployer) => {
                let severity: Severity =
                    if self.role() == Some(Role::Person) { Severity::Warning } else { Severity::Info };
                assess(
                    severity,
                    Outcome::Unknown,
                    "Flux reverts it if Git sets it, and otherwise leaves it for good",
                    Some(Remedy::manual(
                        "to learn which, give the checkout as PATH; to keep the change, make it in Git",
                    )),
                )
            }
            _ => None,
        }
    }

    fn is_replaced_by_helm(&self) -> bool {
        let applier = self.managed.applier;
        applier.stored.is_some_and(|stored| applier.reconciler.method(stored.server_side) == Method::Replace)
    }
}
