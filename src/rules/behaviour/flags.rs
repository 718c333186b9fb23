//! Controller flags and feature gates that a release does not know, or no longer reads.

use semver::Version;

use super::subject::Subject;
use crate::catalog::{Coverage, Flag, Release, short};
use crate::finding::{Applicability, Edit, Finding, Remedy, Severity, Unit, listed};
use crate::inventory::usage::Role;
use crate::inventory::{Argument, Place};
use crate::rules::migration::unit_of;
use crate::rules::{Context, Output, Reader};
use crate::yaml::{Node, Operation, Step, is_unknown_text};

/// One argument, in Git or only in a cluster.
struct Setting<'s> {
    context: &'s Context<'s>,
    subjects: &'s [Subject<'s>],
    controllers: &'s [&'static str],
    text: &'s str,
    readers: &'s [Reader<'s>],
    in_git: Option<&'s Argument<'s>>,
}

pub fn check(context: &Context<'_>, subjects: &[Subject<'_>], output: &mut Output) {
    let arguments = &context.inventory.arguments;
    for argument in arguments {
        let readers = context.readers(argument.location.id);
        Setting {
            context,
            subjects,
            controllers: &argument.controllers,
            text: &argument.text,
            readers,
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
            let (controllers, readers) = ([*controller], context.live_readers(index));
            Setting { context, subjects, controllers: &controllers, text, readers, in_git: None }.check(output);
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
        let object = argument.place.as_ref().and_then(Place::enclosing_object);
        Finding { object, ..finding.at(argument.location.clone()).in_unit(self.unit(argument)) }
    }

    fn unit(&self, argument: &Argument<'_>) -> Unit {
        Unit::at(argument.location.id, argument.location.span.start)
    }

    /// Those of its controllers that the reader runs. The optional ones count only where they are known to.
    fn running<'r>(&'r self, reader: &'r Reader<'_>) -> impl Iterator<Item = &'static str> + 'r {
        self.controllers.iter().copied().filter(move |name| {
            let is_optional = self.controllers.len() > 3 && (name.starts_with("image-") || *name == "source-watcher");
            reader.installs.iter().any(|install| {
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
        output.push_for(self.readers, |reader| {
            let today = context.judge(reader);
            let may_be_new = |release: &Release| {
                release.coverage == Coverage::Learnt || context.catalog.has_borrowed_schemas(release)
            };
            let is_too_new = |name: &&str| {
                lifetime(name)
                    .map_or(!may_be_new(today), |(since, _)| since.as_ref().is_some_and(|since| today.version < *since))
            };
            let refusing: Vec<&str> = self.running(reader).filter(is_too_new).collect();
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
                    Finding::new("controller-flag", Severity::Error, message).remedy(Remedy::manual(advice)),
                ));
            }
            let (name, removed) = self.running(reader).find_map(|name| Some((name, lifetime(name)?.1.as_ref()?)))?;
            let is_ahead = reader.installed.is_none_or(|installed| installed.version < *removed);
            if is_ahead && self.in_git.is_none_or(|argument| argument.generated) && self.text.starts_with("--log-json")
            {
                // Upstream's own manifests set it, and the upgrade replaces them.
                return None;
            }
            let message = format!("Flux {} removes {what}, and {name} then exits at start", short(removed));
            let finding =
                Finding::new("controller-flag", context.severity_of_break(reader.installed, removed)?, message)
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
        output.push_for(self.readers, |reader| {
            let finding = Finding::new(
                "controller-flag",
                Severity::Info,
                format!("the gate {gate} has no effect from Flux {}", short(since)),
            );
            (context.judge(reader).version >= *since).then(|| self.located(finding.remedy(remedy.clone())))
        });
    }

    /// The objects of a kind that the same clusters read.
    fn objects(&self, kind: &'static str) -> impl Iterator<Item = &'s Subject<'s>> {
        let installs = || self.readers.iter().flat_map(|reader| &reader.installs);
        self.subjects.iter().filter(move |subject| {
            let is_whole =
                subject.manifest.is_none_or(|(id, _)| self.context.inventory.usage.manifests[id].role != Role::Patch);
            subject.kind == kind
                && is_whole
                && subject
                    .readers
                    .iter()
                    .flat_map(|reader| &reader.installs)
                    .any(|own| installs().any(|other| std::ptr::eq(*own, *other)))
        })
    }

    fn is_set(&self, subject: &Subject<'_>, field: &str) -> bool {
        let usage = &self.context.inventory.usage;
        let overlays = subject
            .manifest
            .into_iter()
            .flat_map(|(id, _)| usage.overlays(id))
            .map(|layer| usage.manifests[layer].place.node);
        overlays.chain([subject.node]).any(|node| !node.at(field).is_null())
    }

    /// Edits that set a field in each object, which then need the object's own migration. None if one is not in a file.
    fn set_in_each(
        &self,
        objects: &[&Subject<'_>],
        field: &str,
        value: &str,
        output: &mut Output,
    ) -> Option<Vec<Edit>> {
        let unit = self.unit(self.in_git?);
        let manifests: Vec<_> = objects
            .iter()
            .map(|subject| subject.manifest.filter(|(_, place)| !place.source().templated))
            .collect::<Option<_>>()?;
        output
            .needs
            .extend(manifests.iter().map(|(id, _)| (unit, unit_of(&self.context.inventory.usage.manifests[*id]))));
        Some(
            manifests
                .iter()
                .map(|(_, place)| {
                    Edit::new(place, Operation::Set { path: place.path.keys(field), value: Node::string(value) })
                })
                .collect(),
        )
    }

    fn report_lost_drift_detection(&self, since: &Version, output: &mut Output) {
        let context = self.context;
        let undetected: Vec<&Subject<'_>> =
            self.objects("HelmRelease").filter(|subject| !self.is_set(subject, "spec.driftDetection.mode")).collect();
        if undetected.is_empty() {
            return;
        }
        let only_warns = self
            .readers
            .iter()
            .flat_map(|reader| &reader.installs)
            .any(|install| install.gate("helm-controller", "CorrectDrift") == Some(false));
        let mode = if only_warns { "warn" } else { "enabled" };
        let advice = format!(
            "set `driftDetection.mode: {mode}` on each HelmRelease, then delete the gate; a correction now patches objects instead of upgrading the release"
        );
        let remedy = if self.readers.iter().any(|reader| context.judge(reader).version < *since) {
            Remedy::waiting(format!("right after the upgrade to Flux {}: {advice}", short(since)), since)
        } else {
            self.set_in_each(&undetected, "spec.driftDetection.mode", mode, output).map_or_else(
                || Remedy::manual(&advice),
                |edits| Remedy::with_edits(Applicability::Unsafe, &advice, edits),
            )
        };
        output.push_for(self.readers, |reader| {
            context.severity_of_break(reader.installed, since)?;
            let message = format!(
                "from Flux {}, nothing reads the gate DetectDrift, so drift detection silently turns off for {}",
                short(since),
                crate::finding::counted(undetected.len(), "HelmRelease")
            );
            let breaks_in = Some(since.clone())
                .filter(|since| reader.installed.is_some_and(|installed| installed.version < *since));
            Some(self.located(Finding {
                breaks_in,
                ..Finding::new("controller-flag", Severity::Warning, message).remedy(remedy.clone())
            }))
        });
    }

    /// The string that holds the whole argument, unless the upgrade regenerates it.
    fn editable(&self) -> Option<&Place<'_>> {
        self.in_git
            .filter(|argument| !argument.generated)?
            .place
            .as_ref()
            .filter(|place| place.node.as_str() == Some(self.text))
    }

    /// Takes the argument out of its list, or out of its JSON patch together with whatever that leaves empty.
    fn deletion(&self) -> Option<Edit> {
        let place = self.editable()?;
        if matches!(place.path.last()?, Step::Index(_)) {
            return Some(Edit::remove(place));
        }
        let operation = place.ancestor(1).filter(|operation| {
            operation.node.str_at("op") == Some("add")
                && operation.node.str_at("path").is_some_and(|path| path.ends_with("/-"))
        })?;
        let is_inline = operation.path.iter().any(|step| matches!(step, Step::Embedded(_)));
        match operation.ancestor(1)?.node.items().len() {
            1 if is_inline => Some(Edit::remove(&operation.ancestor(3)?)),
            1 => None,
            _ => Some(Edit::remove(&operation)),
        }
    }

    /// One edit deletes every gate of the argument that can go.
    fn gate_remedy(&self, gate: &str, gates: &[&str]) -> Remedy {
        let can_go = |gate: &str| {
            self.controllers.iter().filter_map(|name| self.context.catalog.switches().gate(name, gate)).any(|known| {
                let is_ignored = known.ignored.as_ref().is_some_and(|since| {
                    !known.keep && self.readers.iter().all(|reader| self.context.judge(reader).version >= *since)
                });
                is_ignored
                    || known.removed.as_ref().is_some_and(|removed| *removed <= self.context.target.release.version)
            })
        };
        let kept: Vec<&str> =
            gates.iter().copied().filter(|gate| !can_go(gate.split('=').next().unwrap_or(gate))).collect();
        let edit = if kept.is_empty() {
            self.deletion()
        } else {
            self.editable().map(|place| Edit::set(place, &format!("--feature-gates={}", kept.join(","))))
        };
        match edit.filter(|_| can_go(gate) && !is_unknown_text(self.text)) {
            Some(edit) => Remedy::with_edits(Applicability::Safe, "delete the gate", vec![edit]),
            None => Remedy::manual("delete the gate"),
        }
    }

    fn flag_remedy(&self, flag: &Flag, value: &str, output: &mut Output) -> Remedy {
        let with = |applicability: Applicability, advice: &str, edits: Option<Vec<Edit>>| {
            edits.map_or_else(|| Remedy::manual(advice), |edits| Remedy::with_edits(applicability, advice, edits))
        };
        if value == "false" {
            return with(Applicability::Safe, "delete the flag", self.deletion().map(|edit| vec![edit]));
        }
        if let Some(replacement) = &flag.replacement {
            let is_known = self.readers.iter().all(|reader| {
                flag.removed.as_ref().is_some_and(|removed| self.context.judge(reader).version >= *removed)
            });
            return with(
                Applicability::Safe,
                &format!("use {replacement}"),
                self.editable().filter(|_| is_known).map(|place| vec![Edit::set(place, replacement)]),
            );
        }
        let Some(provider) = &flag.provider else { return Remedy::manual("delete the flag") };
        let advice = format!(
            "set `provider: {provider}` on each ImageRepository for that cloud's registry that has no `secretRef`, then delete the flag"
        );
        if let Some(from) = flag
            .replaceable_from
            .as_ref()
            .filter(|from| self.readers.iter().any(|reader| self.context.judge(reader).version < **from))
        {
            return Remedy::waiting(format!("once Flux {} is installed: {advice}", short(from)), from);
        }
        let registry = self.context.catalog.behaviours().cloud_registries.get(provider);
        let images = self.objects("ImageRepository").filter(|subject| {
            !self.is_set(subject, "spec.secretRef")
                && subject.node.str_at("spec.provider").is_none_or(|own| own == "generic")
        });
        let images: Vec<&Subject<'_>> = images
            .filter(|subject| {
                subject.node.at("spec.image").is_unknown()
                    || registry.is_some_and(|host| host.matches(subject.node.str_at("spec.image").unwrap_or_default()))
            })
            .collect();
        let is_recognised = images.iter().all(|subject| !subject.node.at("spec.image").is_unknown());
        let edits = self.deletion().filter(|_| is_recognised).and_then(|deletion| {
            Some([self.set_in_each(&images, "spec.provider", provider, output)?, vec![deletion]].concat())
        });
        with(Applicability::Unsafe, &advice, edits)
    }
}
