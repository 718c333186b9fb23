//! Changes of behaviour, and controller settings that go.

use std::collections::BTreeSet;

use semver::Version;

use super::{Notes, names};
use crate::catalog::{Behaviour, short};
use crate::report::markup::{code, text};

impl Notes<'_> {
    /// What it means to these cluster groups. None if it cannot concern them.
    fn reach(&self, behaviour: &Behaviour) -> Option<String> {
        let users = self
            .affected(|finding| finding.change.as_ref() == Some(&behaviour.id) || behaviour.rule == Some(finding.rule));
        let is_spared: bool = behaviour.is_detectable() && users.as_ref().is_some_and(Vec::is_empty);
        let applies: bool = !is_spared
            && self.own.is_none_or(|(inventory, _)| behaviour.concerns(|kind| inventory.has_kind(kind)))
            && behaviour.only_from_before.as_ref().is_none_or(|limit| self.from.version < *limit);
        let users = users.filter(|users| !users.is_empty() && !behaviour.affects.iter().any(|affected| affected.once));
        let users: String = users.map(|users| format!(" Affects {}.", names(users))).unwrap_or_default();
        applies.then(|| format!("{users} ([source](https://github.com/{}))", behaviour.source))
    }

    fn behaviour(&self, behaviour: &Behaviour) -> Option<String> {
        let (releases, change, advice) =
            (behaviour.releases(self.catalog), text(&behaviour.change), text(&behaviour.advice));
        let mended = behaviour.mended_in.as_ref().map(|release| format!(" Flux {release} mends that."));
        Some(format!("- **{releases}**: {change}{} {advice}{}\n", mended.unwrap_or_default(), self.reach(behaviour)?))
    }

    fn faults(&self) -> Vec<&'static Behaviour> {
        let mut faults = Vec::from_iter(self.catalog.behaviours().behaviours.iter().filter(|it| it.is_fault()));
        faults.sort_by_key(|fault| &fault.mended_in);
        faults
    }

    /// Those of the release that the notes lead to.
    pub(super) fn known_faults(&self) -> String {
        let known = self.faults().into_iter().filter(|fault| fault.is_in(&self.to.version));
        known.filter_map(|fault| self.behaviour(fault)).collect()
    }

    pub(super) fn mended_faults(&self) -> String {
        let mended = self.faults().into_iter().filter(|fault| fault.arrives(&self.to.version, &self.from.version));
        let item = |fault: &Behaviour| {
            Some(format!(
                "- **{}** mends: {}{}\n",
                short(fault.mended_in.as_ref()?),
                text(&fault.change),
                self.reach(fault)?
            ))
        };
        mended.filter_map(item).collect()
    }

    pub(super) fn behaviours(&self) -> String {
        let changes = self.catalog.behaviours().behaviours.iter().filter(|behaviour| !behaviour.is_fault());
        let crossed = changes.filter(|it| self.is_crossed(&it.release) && it.is_in(&self.to.version));
        let mut items: Vec<(&Version, String)> =
            crossed.filter_map(|behaviour| Some((&behaviour.release, self.behaviour(behaviour)?))).collect();
        let switches = self.catalog.switches();
        let flags = switches.flags.iter().map(|flag| (format!("--{}", flag.name), &flag.removed, &None));
        let gates = switches.gates.values().flatten().map(|(name, gate)| (name.clone(), &gate.removed, &gate.ignored));
        for (name, removed, ignored) in flags.chain(gates) {
            let Some(release) = removed.as_ref().or(ignored.as_ref()).filter(|release| self.is_crossed(release)) else {
                continue;
            };
            let effect = if removed.is_some() {
                "is removed, and a controller that is given it exits at start"
            } else {
                "is accepted but has no effect"
            };
            if self.own.is_none_or(|(inventory, _)| {
                inventory
                    .installs
                    .iter()
                    .flat_map(|install| &install.arguments)
                    .any(|(_, argument)| argument.contains(&name))
            }) {
                items.push((
                    release,
                    format!("- **{}**: The controller setting {} {effect}.\n", short(release), code(&name)),
                ));
            }
        }
        items.sort_by_key(|(release, _)| *release);
        let mut seen: BTreeSet<String> = BTreeSet::new();
        items.into_iter().map(|(_, item)| item).filter(|item| seen.insert(item.clone())).collect()
    }
}
