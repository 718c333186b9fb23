//! Controller flags and feature gates that a release does not know, or no longer reads.

mod remedy;

use semver::Version;

use crate::catalog::{Coverage, Release, Rule, short};
use crate::finding::{Applicability, EditGroup, Finding, Remedy, Severity, listed};
use crate::inventory::{Argument, FileNode};
use crate::rules::subject::Subject;
use crate::rules::{ClusterGroup, Context, Output};
use crate::yaml::is_unknown_text;

/// One argument, in Git or only in a cluster.
struct Setting<'s> {
    context: &'s Context<'s>,
    subjects: &'s [Subject<'s>],
    controllers: &'s [&'static str],
    text: &'s str,
    cluster_groups: &'s [ClusterGroup<'s>],
    in_git: Option<&'s Argument<'s>>,
}

pub fn check(context: &Context<'_>, subjects: &[Subject<'_>], output: &mut Output) {
    let arguments = &context.inventory.arguments;
    for argument in arguments {
        let cluster_groups = context.cluster_groups(argument.location.id);
        Setting {
            context,
            subjects,
            controllers: &argument.controllers,
            text: &argument.text,
            cluster_groups,
            in_git: Some(argument),
        }
        .check(output);
    }
    for (index, (_, install)) in context.inventory.live().enumerate() {
        let mut live: Vec<&(&'static str, String)> = install.arguments.iter().collect();
        live.sort();
        live.dedup();
        for (controller, text) in live.into_iter().filter(|(name, text)| {
            !arguments.iter().any(|known| known.text == *text && known.controllers.contains(name))
        }) {
            let (controllers, cluster_groups) = ([*controller], context.live_cluster_groups(index));
            Setting { context, subjects, controllers: &controllers, text, cluster_groups, in_git: None }.check(output);
        }
    }
}

impl<'s> Setting<'s> {
    fn check(&self, output: &mut Output) {
        let (name, value) = self.text[2..].split_once('=').unwrap_or((&self.text[2..], "true"));
        let switches = self.context.catalog.switches();
        if name != "feature-gates" {
            for flag in self.controllers.iter().filter_map(|controller| switches.flag(controller, name)).take(1) {
                let remedy = self.flag_remedy(flag, value, output);
                self.report(&format!("the flag --{name}"), &remedy, output, |controller| {
                    switches.flag(controller, name).map(|flag| (&flag.since, &flag.removed)).or(Some((&None, &None)))
                });
            }
            return;
        }
        // Its value may follow in another operation of a patch, where it is not seen.
        let value = if self.text.contains('=') { value } else { "" };
        let gates: Vec<&str> =
            value.split(',').map(str::trim).filter(|gate| !gate.is_empty() && !is_unknown_text(gate)).collect();
        let mut has_edited = false;
        for gate in gates.iter().filter_map(|gate| gate.split('=').next()) {
            let mut remedy = self.gate_remedy(gate, &gates);
            if !remedy.edits.is_empty() && std::mem::replace(&mut has_edited, true) {
                remedy.edits.clear();
            }
            let start = output.findings.len();
            self.report(&format!("the gate {gate}"), &remedy, output, |controller| {
                switches.gate(controller, gate).map(|known| (&known.since, &known.removed))
            });
            if output.findings.len() == start {
                self.report_ignored(gate, &remedy, output);
            }
        }
    }

    fn located(&self, finding: Finding) -> Finding {
        let Some(argument) = self.in_git else { return finding };
        let object = argument.file_node.as_ref().and_then(FileNode::enclosing_object);
        Finding { object, ..finding.at(argument.location.clone()).in_edit_group(self.edit_group(argument)) }
    }

    fn edit_group(&self, argument: &Argument<'_>) -> EditGroup {
        EditGroup::at(argument.location.id, argument.location.span.start)
    }

    /// Those of its controllers that the cluster group runs. The optional ones count only where they are known to.
    fn running<'r>(&'r self, cluster_group: &'r ClusterGroup<'_>) -> impl Iterator<Item = &'static str> + 'r {
        self.controllers.iter().copied().filter(move |name| {
            let is_optional = self.controllers.len() > 3 && (name.starts_with("image-") || *name == "source-watcher");
            cluster_group.installs.iter().any(|install| {
                if install.controllers.is_empty() {
                    !is_optional
                } else {
                    install.controllers.iter().any(|own| own.name == *name)
                }
            })
        })
    }

    /// `lifetime` gives the releases that add and remove it in a controller; None if that controller never has it.
    fn report<'v>(
        &self,
        what: &str,
        remedy: &Remedy,
        output: &mut Output,
        lifetime: impl Fn(&str) -> Option<(&'v Option<Version>, &'v Option<Version>)>,
    ) {
        let context = self.context;
        output.push_for(self.cluster_groups, |cluster_group| {
            let today = context.current_release(cluster_group);
            let may_be_new = |release: &Release| {
                matches!(release.coverage, Coverage::Learnt | Coverage::Amended)
                    || context.catalog.has_borrowed_schemas(release)
            };
            let is_too_new = |name: &&str| {
                lifetime(name)
                    .map_or(!may_be_new(today), |(since, _)| since.as_ref().is_some_and(|since| today.version < *since))
            };
            let refusing: Vec<&str> = self.running(cluster_group).filter(is_too_new).collect();
            if let Some(first) = refusing.first() {
                let message = format!(
                    "in Flux {}, {what} is unknown to {}, which then exits at start",
                    today.version,
                    listed(&refusing, 7)
                );
                let advice = match lifetime(first).and_then(|(since, _)| since.as_ref()) {
                    Some(since) => format!("set it with the upgrade to Flux {}, not before", short(since)),
                    None => "check its spelling, and set it only on the controllers that have it".to_owned(),
                };
                return Some(self.located(
                    Finding::new(Rule::ControllerFlag, Severity::Error, message).remedy(Remedy::manual(advice)),
                ));
            }
            let (name, removed) =
                self.running(cluster_group).find_map(|name| Some((name, lifetime(name)?.1.as_ref()?)))?;
            let is_ahead = cluster_group.is_before(removed);
            if is_ahead && self.in_git.is_none_or(|argument| argument.generated) && self.text.starts_with("--log-json")
            {
                // Upstream's own manifests set it, and the upgrade replaces them.
                return None;
            }
            let message = format!("Flux {} removes {what}, and {name} then exits at start", short(removed));
            let finding = Finding::new(
                Rule::ControllerFlag,
                context.severity_of_break(cluster_group.installed, removed)?,
                message,
            )
            .remedy(remedy.clone());
            Some(self.located(Finding { breaks_in: is_ahead.then(|| removed.clone()), ..finding }))
        });
    }

    fn report_ignored(&self, gate: &str, remedy: &Remedy, output: &mut Output) {
        let context = self.context;
        let Some(known) = self.controllers.iter().find_map(|name| context.catalog.switches().gate(name, gate)) else {
            return;
        };
        let Some(since) = &known.ignored else { return };
        if gate == "DetectDrift" && self.text.contains("DetectDrift=true") {
            return self.report_lost_drift_detection(since, output);
        }
        output.push_for(self.cluster_groups, |cluster_group| {
            let finding = Finding::new(
                Rule::ControllerFlag,
                Severity::Info,
                format!("the gate {gate} has no effect from Flux {}", short(since)),
            );
            (context.current_release(cluster_group).version >= *since)
                .then(|| self.located(finding.remedy(remedy.clone())))
        });
    }

    fn report_lost_drift_detection(&self, since: &Version, output: &mut Output) {
        let context = self.context;
        let undetected: Vec<&Subject<'_>> =
            self.objects("HelmRelease").filter(|subject| !self.is_set(subject, "spec.driftDetection.mode")).collect();
        if undetected.is_empty() {
            return;
        }
        let only_warns = self
            .cluster_groups
            .iter()
            .flat_map(|cluster_group| &cluster_group.installs)
            .any(|install| install.gate("helm-controller", "CorrectDrift") == Some(false));
        let mode = if only_warns { "warn" } else { "enabled" };
        let advice = format!(
            "set `driftDetection.mode: {mode}` on each HelmRelease, then delete the gate; a correction now patches objects instead of upgrading the release"
        );
        let remedy = if self
            .cluster_groups
            .iter()
            .any(|cluster_group| context.current_release(cluster_group).version < *since)
        {
            Remedy::waiting(format!("right after the upgrade to Flux {}: {advice}", short(since)), since)
        } else {
            self.set_in_each(&undetected, "spec.driftDetection.mode", mode, output).map_or_else(
                || Remedy::manual(&advice),
                |edits| Remedy::with_edits(Applicability::Unsafe, &advice, edits),
            )
        };
        output.push_for(self.cluster_groups, |cluster_group| {
            context.severity_of_break(cluster_group.installed, since)?;
            let message = format!(
                "from Flux {}, nothing reads the gate DetectDrift, so drift detection silently turns off for {}",
                short(since),
                crate::finding::counted(undetected.len(), "HelmRelease")
            );
            let breaks_in = Some(since.clone())
                .filter(|since| cluster_group.installed.is_some_and(|installed| installed.version < *since));
            Some(self.located(Finding {
                breaks_in,
                ..Finding::new(Rule::ControllerFlag, Severity::Warning, message).remedy(remedy.clone())
            }))
        });
    }
}
