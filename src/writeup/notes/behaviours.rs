//! Changes of behaviour, and controller settings that go.

use std::collections::BTreeSet;

use semver::Version;

use super::{Notes, names};
use crate::catalog::{Behaviour, short};
use crate::report::markup::{code, text};

impl Notes<'_> {
    fn behaviour(&self, behaviour: &Behaviour) -> Option<String> {
        let users = self
            .affected(|finding| finding.change.as_ref() == Some(&behaviour.id) || behaviour.rule == Some(finding.rule))
            .filter(|_| behaviour.is_detectable());
        let applies = self.own.is_none_or(|(inventory, _)| behaviour.concerns(|kind| inventory.has_kind(kind)))
            && users.as_ref().is_none_or(|users| !users.is_empty());
        let is_news = behaviour.only_from_before.as_ref().is_none_or(|limit| self.from.version < *limit)
            && behaviour.until.as_ref().is_none_or(|until| self.to.version < *until);
        let users = users
            .filter(|_| !behaviour.affects.iter().any(|affected| affected.once))
            .map(|users| format!(" Affects {}.", names(users)))
            .unwrap_or_default();
        (applies && is_news).then(|| {
            format!(
                "- **{}**: {} {}{users}\n",
                short(&behaviour.release),
                text(&behaviour.change),
                text(&behaviour.advice)
            )
        })
    }

    pub(super) fn behaviours(&self) -> String {
        let crossed =
            self.catalog.behaviours().behaviours.iter().filter(|behaviour| self.is_crossed(&behaviour.release));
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
