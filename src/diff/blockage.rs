//! What keeps a deployer from applying: a suspension, or one object that fails them all.

use super::comparison::{Comparison, Progress};
use super::document::{Action, Change, Hazard};
use super::pair::Pair;
use super::side::Deployer;
use crate::catalog::{Rule, Topic};
use crate::finding::Finding;

impl Comparison<'_> {
    /// Why `after` will not reconcile at all. `needs_parent` if nothing happens before its own definition changes.
    pub fn hold(&self, after: &Deployer<'_>, needs_parent: bool, progress: &mut Progress) -> Option<String> {
        let is_suspended: bool = match self.before().deployer(&after.key).filter(|_| self.cluster.is_some()) {
            // A suspension made by hand lasts unless the parent's apply ends it.
            Some(live) if !progress.changes_spec(&after.key, &["suspend"]) => live.is_suspended(),
            _ => after.is_suspended(),
        };
        let inherited = progress.change_of(&after.key).filter(|_| needs_parent).and_then(|own| own.held.clone());
        is_suspended.then(|| format!("{} is suspended", self.name(&after.key))).or(inherited)
    }

    /// Holds back what a failure keeps from being applied. Returns why nothing is pruned, if there is one.
    pub fn block(&self, pair: &Pair<'_>, changes: &mut [Change]) -> Option<String> {
        let own: &Deployer = pair.after;
        let name: String = self.name(&own.key);
        let is_own = |finding: &&Finding| {
            let mut appliers = finding.applied_by.iter().flatten().filter(|by| *by.cluster == self.install.name);
            matches!(finding.rule.topic(), Topic::Version | Topic::Field | Topic::Behaviour)
                && appliers.any(|by| name.strip_prefix("Kustomization ") == Some(&by.kustomization))
        };
        let mut stages: Vec<(u8, String)> = Vec::new();
        for finding in self.errors.iter().filter(is_own) {
            let Some(object) = &finding.object else { continue };
            // Variables are substituted before anything is applied.
            let stage: u8 =
                if finding.rule == Rule::UndefinedVariable { 0 } else { pair.reconciler.stage(&object.kind) };
            stages.push((stage, format!("{} fails `{}`", finding.position(), finding.rule)));
            for change in
                changes.iter_mut().filter(|it| (&it.object.kind, &it.object.name) == (&object.kind, &object.name))
            {
                let advice: String = finding.fix.iter().map(|fix| fix.description.clone()).collect();
                (change.action, change.restarts_pods) = (Action::Refused, false);
                change.hazards.push(Hazard {
                    rule: finding.rule,
                    severity: finding.severity,
                    message: finding.message.clone(),
                    advice,
                });
            }
        }
        let refused = changes.iter().filter(|change| change.action == Action::Refused);
        let refused = refused.map(|it| (pair.reconciler.stage(&it.key.kind), format!("{} is refused", it.object)));
        let (stage, why) = refused.chain(stages).min_by_key(|(stage, _)| *stage)?;
        for change in changes.iter_mut().filter(|change| change.action != Action::Refused) {
            if own.is_helm() {
                // Helm goes on with the other objects, and a rollback may then undo them.
                change.certain &= own.definition.at("spec.upgrade.remediation").is_null();
            } else if pair.reconciler.stage(&change.key.kind) >= stage {
                change.held.get_or_insert_with(|| why.clone());
            }
        }
        Some(why)
    }
}
