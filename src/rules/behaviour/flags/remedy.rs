//! Deletes a setting, or carries it over into the objects that it stood for.

use super::Setting;
use crate::catalog::{Flag, short};
use crate::finding::{Applicability, Edit, EditGroup, Remedy};
use crate::inventory::FileNode;
use crate::inventory::usage::Role;
use crate::rules::Output;
use crate::rules::migration::is_patched;
use crate::rules::subject::Subject;
use crate::yaml::{Node, Operation, Step, is_unknown_text};

impl<'s> Setting<'s> {
    /// The objects of a kind that the same clusters read.
    pub(super) fn objects(&self, kind: &'static str) -> impl Iterator<Item = &'s Subject<'s>> {
        let installs = || self.cluster_groups.iter().flat_map(|cluster_group| &cluster_group.installs);
        self.subjects.iter().filter(move |subject| {
            let is_whole = subject.manifest.is_none_or(|(_, manifest)| manifest.role != Role::Patch);
            subject.kind == kind
                && is_whole
                && subject
                    .cluster_groups
                    .iter()
                    .flat_map(|cluster_group| &cluster_group.installs)
                    .any(|own| installs().any(|other| std::ptr::eq(*own, *other)))
        })
    }

    pub(super) fn is_set(&self, subject: &Subject<'s>, field: &str) -> bool {
        !subject.node.at(field).is_null() || subject.manifest.is_some_and(|(id, _)| is_patched(self.context, id, field))
    }

    /// Edits that set a field in each object, which then need the object's own migration. None if one is not in a file.
    pub(super) fn set_in_each(
        &self,
        objects: &[&Subject<'_>],
        field: &str,
        value: &str,
        output: &mut Output,
    ) -> Option<Vec<Edit>> {
        let edit_group = self.edit_group(self.in_git?);
        let manifests: Vec<_> = objects
            .iter()
            .map(|subject| {
                subject
                    .manifest
                    .map(|(id, it)| (id, &it.file_node))
                    .filter(|(_, file_node)| !file_node.source().templated)
            })
            .collect::<Option<_>>()?;
        output.needs.extend(
            manifests
                .iter()
                .map(|(id, _)| (edit_group, EditGroup::of_manifest(&self.context.inventory.usage.manifests[*id]))),
        );
        Some(
            manifests
                .iter()
                .map(|(_, file_node)| {
                    Edit::new(
                        file_node,
                        Operation::Set { path: file_node.path.keys(field), value: Node::string(value) },
                    )
                })
                .collect(),
        )
    }

    /// The string that holds the whole argument, unless the upgrade regenerates it.
    fn editable(&self) -> Option<&FileNode<'_>> {
        self.in_git
            .filter(|argument| !argument.generated)?
            .file_node
            .as_ref()
            .filter(|file_node| file_node.node.as_str() == Some(self.text))
    }

    /// Takes the argument out of its list, or out of its JSON patch together with whatever that leaves empty.
    fn deletion(&self) -> Option<Edit> {
        let file_node = self.editable()?;
        if matches!(file_node.path.last()?, Step::Index(_)) {
            return Some(Edit::remove(file_node));
        }
        let operation = file_node.ancestor(1).filter(|operation| {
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
    pub(super) fn gate_remedy(&self, gate: &str, gates: &[&str]) -> Remedy {
        let can_go = |gate: &str| {
            self.controllers.iter().filter_map(|name| self.context.catalog.switches().gate(name, gate)).any(|known| {
                let is_ignored = known.ignored.as_ref().is_some_and(|since| {
                    !known.keep
                        && self
                            .cluster_groups
                            .iter()
                            .all(|cluster_group| self.context.current_release(cluster_group).version >= *since)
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
            self.editable().map(|file_node| Edit::set(file_node, &format!("--feature-gates={}", kept.join(","))))
        };
        match edit.filter(|_| can_go(gate) && !is_unknown_text(self.text)) {
            Some(edit) => Remedy::with_edits(Applicability::Safe, "delete the gate", vec![edit]),
            None => Remedy::manual("delete the gate"),
        }
    }

    pub(super) fn flag_remedy(&self, flag: &Flag, value: &str, output: &mut Output) -> Remedy {
        let with = |applicability: Applicability, advice: &str, edits: Option<Vec<Edit>>| {
            edits.map_or_else(|| Remedy::manual(advice), |edits| Remedy::with_edits(applicability, advice, edits))
        };
        if value == "false" {
            return with(Applicability::Safe, "delete the flag", self.deletion().map(|edit| vec![edit]));
        }
        if let Some(replacement) = &flag.replacement {
            let is_known = self.cluster_groups.iter().all(|cluster_group| {
                flag.removed
                    .as_ref()
                    .is_some_and(|removed| self.context.current_release(cluster_group).version >= *removed)
            });
            return with(
                Applicability::Safe,
                &format!("use {replacement}"),
                self.editable().filter(|_| is_known).map(|file_node| vec![Edit::set(file_node, replacement)]),
            );
        }
        let Some(provider) = &flag.provider else { return Remedy::manual("delete the flag") };
        let advice = format!(
            "set `provider: {provider}` on each ImageRepository for that cloud's registry that has no `secretRef`, then delete the flag"
        );
        if let Some(from) = flag.replaceable_from.as_ref().filter(|from| {
            self.cluster_groups.iter().any(|cluster_group| self.context.current_release(cluster_group).version < **from)
        }) {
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
