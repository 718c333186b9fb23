//! Fields that the migration table knows: removed, dead or deprecated.

use super::destination::Destinations;
use super::{json_patch, patch_order, patch_string, rewrite, schema};
use crate::catalog::{FieldMigration, Release, RewriteStep, Rule, short};
use crate::finding::{Applicability, Edit, EditGroup, Finding, Remedy, Severity};
use crate::inventory::FileNode;
use crate::inventory::usage::{Manifest, ManifestId, Role};
use crate::rules::{ClusterGroup, Context, Output};
use crate::yaml::template;

/// One occurrence of a field.
struct Occurrence<'o> {
    context: &'o Context<'o>,
    id: ManifestId,
    manifest: &'o Manifest<'o>,
    row: &'o FieldMigration,
    file_node: FileNode<'o>,
    version: &'o str,
}

pub fn check<'c>(context: &'c Context<'c>, destinations: &Destinations<'c>, id: ManifestId, output: &mut Output) {
    let usage = &context.inventory.usage;
    let manifest = &usage.manifests[id];
    let (version, destination) = destinations.effective(usage, id);
    let cluster_groups = context.cluster_groups(manifest.file_node.file.id);
    for row in context.catalog.migrations.fields_of(manifest.api.group, manifest.api.kind) {
        for file_node in manifest.file_node.select(&row.field) {
            let edit_group = EditGroup::of_key(&file_node);
            let occurrence = Occurrence { context, id, manifest, row, file_node, version };
            let remedy = occurrence.remedy(cluster_groups);
            let start = output.findings.len();
            output.push_for(cluster_groups, |cluster_group| {
                let finding =
                    occurrence.judge(cluster_group)?.at(occurrence.file_node.key_location()).about(manifest.object());
                Some(Finding {
                    change: Some(row.id.clone()),
                    ..finding.in_edit_group(edit_group).remedy(remedy.clone())
                })
            });
            if output.findings.len() == start {
                continue;
            }
            let is_dropped = cluster_groups
                .iter()
                .any(|cluster_group| !occurrence.is_declared(context.current_release(cluster_group), destination));
            for owner in usage.bases(id).chain([id]).map(|owner| EditGroup::of_manifest(&usage.manifests[owner])) {
                output.needs.extend((is_dropped && version != destination).then_some((owner, edit_group)));
                // A harmless deletion from a shared patch need not wait for every object that the patch reaches.
                output.needs.extend(
                    (!row.is_plain_delete() || owner == EditGroup::of_manifest(manifest))
                        .then_some((edit_group, owner)),
                );
            }
            let twins =
                usage.layers(id).into_iter().flat_map(|layer| usage.manifests[layer].file_node.select(&row.field));
            output
                .needs
                .extend(twins.filter(|_| !row.is_plain_delete()).map(|twin| (edit_group, EditGroup::of_key(&twin))));
        }
    }
}

impl Occurrence<'_> {
    /// A team's own kinds have no schema, and their rules name only fields that must go.
    fn is_declared(&self, release: &Release, version: &str) -> bool {
        let schema = schema::nearest(self.context, release, self.manifest.api.kind, version)
            .filter(|_| self.row.group.is_none());
        schema.is_some_and(|(_, id)| self.context.catalog.schemas.declares(id, &self.row.field))
    }

    fn judge(&self, cluster_group: &ClusterGroup<'_>) -> Option<Finding> {
        let Self { context, row, version, .. } = self;
        let (kind, name) = (self.manifest.api.kind, row.name());
        let (today, target) = (context.current_release(cluster_group), context.target.release);
        if row.group.is_some() {
            return Some(Finding::new(
                Rule::FieldRemoved,
                Severity::Warning,
                format!("{kind} must do without `{name}`"),
            ));
        }
        if !self.is_declared(today, version) {
            return Some(Finding::new(
                Rule::FieldRemoved,
                if context.assumed(cluster_group).is_some_and(|it| self.is_declared(it, version)) {
                    Severity::Warning
                } else {
                    Severity::Error
                },
                format!("{kind} {version} has no `{name}`, so the object is refused"),
            ));
        }
        let newest = target.storage(kind).unwrap_or(version);
        if let Some(since) = &row.ignored_since {
            let history = if since.minor == 0 && since.major == 0 {
                "never had an effect".to_owned()
            } else {
                format!("has no effect from Flux {}", short(since))
            };
            return match (*since <= today.version, self.is_declared(target, newest)) {
                (true, false) => Some(Finding::new(
                    Rule::FieldRemoved,
                    Severity::Info,
                    format!("`{name}` is not in {kind} {newest}, and {history}"),
                )),
                (true, true) => Some(Finding::new(Rule::FieldDead, Severity::Info, format!("`{name}` {history}"))),
                (false, _) if *since > target.version => None,
                (false, _) => Some(
                    Finding::new(Rule::FieldDeprecated, Severity::Info, format!("`{name}` {history}"))
                        .breaking_in(since),
                ),
            };
        }
        let is_replaceable = row.possible_from.as_ref().is_none_or(|from| *from <= today.version);
        let Some(cut_off) = &row.cut_off else {
            return is_replaceable.then(|| {
                Finding::new(Rule::FieldDeprecated, Severity::Info, format!("`{name}` is deprecated in {kind}"))
            });
        };
        if cluster_group.installed.is_some_and(|installed| installed.version >= *cut_off) {
            let message = format!("`{name}` is accepted but has had no effect since Flux {}", short(cut_off));
            return Some(Finding::new(Rule::FieldDead, Severity::Error, message));
        }
        let message = format!("Flux {} drops `{name}` from every {kind}, whatever its apiVersion", short(cut_off));
        match context.severity_of_break(cluster_group.installed, cut_off) {
            // Nothing says that a cluster of unknown release has got as far as the newest in the catalog.
            Some(_) if cluster_group.installed.is_none() && !context.target.named && target.serves(kind, version) => {
                Some((Rule::FieldRemoved, Severity::Warning))
            }
            Some(severity) => Some((Rule::FieldRemoved, severity)),
            None => is_replaceable.then_some((Rule::FieldDeprecated, Severity::Warning)),
        }
        .map(|(rule, severity)| Finding::new(rule, severity, message).breaking_in(cut_off))
    }

    fn remedy(&self, cluster_groups: &[ClusterGroup<'_>]) -> Remedy {
        let Self { context, row, file_node, .. } = self;
        let oldest = cluster_groups.iter().map(|cluster_group| &context.current_release(cluster_group).version).min();
        if let Some(from) = row.possible_from.as_ref().filter(|from| oldest < Some(from)) {
            return Remedy::once_installed(&row.advice, from);
        }
        if let Some(yaml) = &row.manual {
            return Remedy::manual(&row.advice).yaml(yaml);
        }
        let operations =
            self.obstacle().map_or_else(|| rewrite::operations(row, file_node.root(), &file_node.path), Err);
        let mut remedy = match operations {
            Ok(operations) => Remedy::with_edits(
                Applicability::Safe,
                &row.advice,
                operations.into_iter().map(|operation| Edit::new(file_node, operation)).collect(),
            ),
            Err(obstacle) => return Remedy { held_back: Some(obstacle), ..Remedy::manual(&row.advice) },
        };
        if let Some(risk) = self.risk(cluster_groups) {
            (remedy.applicability, remedy.held_back) = (Applicability::Unsafe, Some(risk));
        } else if let Some(cut_off) = row.cut_off.as_ref().filter(|cut_off| {
            **cut_off <= context.target.release.version
                && cluster_groups.iter().any(|cluster_group| cluster_group.installed.is_none())
        }) {
            remedy.description += &format!(
                " If a cluster already runs Flux {} or later, the field is dead there and this switches it back on.",
                short(cut_off)
            );
        }
        remedy
    }

    /// Why the rewrite could change what gets deployed.
    fn risk(&self, cluster_groups: &[ClusterGroup<'_>]) -> Option<String> {
        let Self { context, row, file_node, .. } = self;
        let name = row.name();
        let mut installed =
            cluster_groups.iter().filter_map(|cluster_group| cluster_group.installed).map(|release| &release.version);
        let is_empty = file_node.node.is_null() || (file_node.node.is_sequence() && file_node.node.items().is_empty());
        if is_empty || row.default_value.as_ref().is_some_and(|default| default.same_data(file_node.node)) {
            return None;
        }
        if let Some(release) =
            installed.clone().find(|release| row.cut_off.as_ref().is_some_and(|cut_off| *release >= cut_off))
        {
            return Some(format!("`{name}` is dead on Flux {release}, and rewriting it switches it back on"));
        }
        if let Some(release) =
            installed.find(|release| row.ignored_since.as_ref().is_some_and(|since| *release < since))
        {
            return Some(format!("Flux {release} still reads `{name}`"));
        }
        row.rewrite.iter().find_map(|step| match step {
            RewriteStep::Patches { place: end, .. } => {
                patch_string::risk(context, file_node, self.text()?).or_else(|| {
                    patch_order::risk(context, self.id, file_node, *end).filter(|_| row.kind == "Kustomization")
                })
            }
            _ => None,
        })
    }

    /// The lines of the field and of those that it moves to.
    fn text(&self) -> Option<&str> {
        let Self { row, file_node, .. } = self;
        let keys = || row.rewrite.iter().filter_map(|step| step.destination().split('.').next()).chain([row.name()]);
        let entries = file_node.ancestor(1)?.node.entries().iter().filter(|entry| keys().any(|key| entry.key == key));
        let start = entries.clone().map(|entry| entry.key_span.start).min()?;
        let end = entries.map(|entry| entry.value.span().end).max()?;
        let last_line = file_node.file.line(file_node.file.line_number(end.saturating_sub(1) as usize))?;
        file_node.file.text.get(start as usize..last_line.end as usize)
    }

    /// Why only a person can make the rewrite.
    fn obstacle(&self) -> Option<String> {
        let Self { context, row, file_node, manifest, .. } = self;
        let parent = file_node.ancestor(1)?;
        let text = self.text().unwrap_or_default();
        let is_repeated = parent.node.entries().iter().filter(|entry| entry.key == row.name()).count() > 1;
        if file_node.source().templated && (is_repeated || !template::actions(text).is_empty()) {
            return Some("a template action is in the way".to_owned());
        }
        let becomes_text = row.rewrite.iter().any(|step| matches!(step, RewriteStep::Patches { .. }));
        if becomes_text && text.contains("$imagepolicy") {
            return Some("image automation would no longer see the `$imagepolicy` marker inside a string".to_owned());
        }
        if row.is_plain_delete() || row.field.contains("[]") {
            // A patch replaces a list whole, so no two layers share one of its items.
            return None;
        }
        let is_override =
            file_node.node.is_null() || file_node.node.as_bool() == Some(false) || file_node.node.as_str() == Some("");
        if manifest.role == Role::Patch
            && (is_override || (file_node.node.is_sequence() && file_node.node.items().is_empty()))
        {
            return Some("this patch switches the field off in its base".to_owned());
        }
        self.clash_with_layers()
            .or_else(|| self.wiped_by_layer())
            .or_else(|| json_patch::touching_destination(context, self.id, row))
    }

    /// A patch that replaces or deletes the new field's parent left the old field alone, and would now take it along.
    fn wiped_by_layer(&self) -> Option<String> {
        let usage = &self.context.inventory.usage;

        let fields: Vec<String> = self.row.destinations().collect();
        let parents = fields.iter().flat_map(|field| field.match_indices('.').map(|(at, _)| &field[..at]));
        let parents: Vec<&str> = parents.filter(|parent| !self.row.field.starts_with(parent)).collect();
        usage.layers(self.id).into_iter().find_map(|layer| {
            let layer = &usage.manifests[layer].file_node;
            let wiping =
                parents.iter().filter_map(|parent| layer.at(parent)).find(|parent| parent.node.wipes_base())?;
            Some(format!("the patch at {} would wipe the field that it moves to", wiping.key_location()))
        })
    }

    /// Layers that used different fields would overwrite each other once both use the new one.
    fn clash_with_layers(&self) -> Option<String> {
        let Self { context, row, manifest, .. } = self;
        let usage = &context.inventory.usage;
        let written: Vec<String> = row.destinations().collect();
        let rows = context.catalog.migrations.fields_of(manifest.api.group, manifest.api.kind);
        let rivals =
            rows.filter(|other| other.id != row.id && other.destinations().any(|field| written.contains(&field)));
        let fields: Vec<&str> =
            written.iter().map(String::as_str).chain(rivals.map(|other| other.field.as_str())).collect();
        usage.layers(self.id).into_iter().find_map(|layer| {
            let layer = &usage.manifests[layer].file_node;
            // A layer that sets the same fields as this one overrides it whole, before and after.
            let differs = |field: &&&str| layer.at(field).is_some() != manifest.file_node.at(field).is_some();
            let rival = fields.iter().find_map(|field| layer.at(field))?;
            fields.iter().chain([&row.field.as_str()]).find(differs)?;
            Some(format!(
                "{} sets the same object's `{}`, and one would overwrite the other",
                rival.key_location(),
                rival.path.last()?.as_key()?
            ))
        })
    }
}
