//! From a violation of a schema to a finding: its line, its words and its remedy.

use super::Checker;
use crate::catalog::{Release, Rule, nearest as nearest_word, short};
use crate::finding::{EditGroup, Finding, Remedy, Severity};
use crate::inventory::FileNode;
use crate::rules::migration::repair;
use crate::rules::migration::validate::{Problem, Violation};
use crate::rules::subject::Subject;
use crate::rules::{ClusterGroup, Context};
use crate::yaml::{Node, Step};

impl<'c> Checker<'c, '_> {
    /// For a value that is accepted today and refused later.
    pub(super) fn upcoming(
        &self,
        cluster_group: &ClusterGroup<'c>,
        violation: &Violation<'_>,
        later_version: &str,
    ) -> Finding {
        let Self { context, subject: Subject { kind, .. }, version, .. } = *self;
        let is_later =
            |release: &&Release| cluster_group.installed.is_none_or(|installed| release.version > installed.version);
        let mut releases =
            context.catalog.releases().iter().filter(is_later).filter(|release| release.crds.contains(kind));
        let introduced =
            context.catalog.kind(kind).and_then(|kind| kind.lifecycle(version)).map(|lifecycle| &lifecycle.introduced);
        let first_to_refuse = releases.find(|release| {
            let version =
                if release.serves(kind, version) { version } else { release.storage(kind).unwrap_or(version) };
            Some(&release.version) >= introduced
                && self.violations(release, version).iter().any(|found| found.path == violation.path)
        });
        let Some(release) = first_to_refuse else {
            return self.finding(violation, Severity::Warning, &format!("{kind} {later_version}"));
        };
        let severity =
            context.severity_of_break(cluster_group.installed, &release.version).unwrap_or(Severity::Warning);
        let subject = if release.serves(kind, version) {
            format!("{kind} from Flux {}", short(&release.version))
        } else {
            format!("{kind} {later_version}")
        };
        self.finding(violation, severity, &subject).breaking_in(&release.version)
    }

    pub(super) fn hint(&self, violation: &Violation<'_>) -> Option<&str> {
        let field = violation.path.pattern();
        let hint = self
            .context
            .catalog
            .migrations
            .hints
            .iter()
            .find(|hint| hint.kind == self.subject.kind && hint.field == field);
        hint.map(|hint| hint.r#use.as_str())
    }

    pub(super) fn finding(&self, violation: &Violation<'_>, severity: Severity, subject: &str) -> Finding {
        let field = violation.path.pattern();
        let file_node: Option<FileNode<'c>> = self.subject.blame(&violation.path);
        let at_key = || file_node.as_ref().map(FileNode::key_location);
        let (rule, message, location, remedy) = match &violation.problem {
            Problem::Unknown => (
                Rule::FieldUnknown,
                format!("{subject} has no field `{field}`"),
                at_key(),
                self.suggestion(violation, &field),
            ),
            Problem::Missing => (
                Rule::FieldInvalid,
                format!("{subject} requires `{field}`"),
                at_key(),
                Remedy::manual(format!("add `{field}`")),
            ),
            Problem::NotListed(rule) | Problem::Invalid(rule) => {
                // Text that a variable fills in is not the value that is refused.
                let value: Option<&Node> = self.subject.node.find(&violation.path);
                let written =
                    file_node.as_ref().filter(|file_node| value.is_some_and(|value| value.same_data(file_node.node)));
                let remedy = written.and_then(|file_node| {
                    repair::remedy(
                        self.context,
                        self.subject.layer_of(file_node)?.0,
                        &field,
                        file_node,
                        violation.schema,
                    )
                });
                (
                    Rule::FieldInvalid,
                    format!("in {subject}, `{field}` {rule}"),
                    file_node.as_ref().map(FileNode::location),
                    remedy.unwrap_or_else(|| Remedy::manual("correct the value")),
                )
            }
        };
        let edit_group = location.as_ref().map(|location| EditGroup::at(location.id, location.span.start));
        let around = file_node
            .iter()
            .flat_map(|file_node| (1..file_node.path.len() + 1).filter_map(|levels| file_node.ancestor(levels)));
        let mut operations = around.filter(|it| self.subject.built.is_some() && it.node.get("op").is_some());
        let operation = operations
            .find_map(|it| Some(it.node.get("path")?.span()))
            .filter(|_| violation.problem != Problem::Missing);
        let finding =
            Finding { location, edit_group, operation, ..Finding::new(rule, severity, message).remedy(remedy) };
        self.subject.own(finding, file_node.as_ref())
    }

    fn suggestion(&self, violation: &Violation<'_>, field: &str) -> Remedy {
        let context: &Context<'_> = self.context;
        if let Some(meant) = self.hint(violation) {
            return Remedy::manual(format!("use `{meant}`"));
        }
        let schemas = &context.catalog.schemas;
        let first_with_it = context.catalog.releases().iter().find_map(|release| {
            let versions = &release.crds.get(self.subject.kind)?.versions;
            let declaring = versions.iter().filter(|api| schemas.declares(&api.schema, field));
            Some((release, &declaring.max_by_key(|api| api.name == self.version)?.name))
        });
        if let Some((release, version)) = first_with_it {
            return Remedy::manual(format!("it exists in {version} from Flux {}", short(&release.version)));
        }
        let name = violation.path.last().and_then(Step::as_key).unwrap_or_default();
        let below =
            violation.schema.properties.iter().filter(|(_, child)| schemas.get(child).properties.contains_key(name));
        let below: Vec<String> = below.map(|(parent, _)| format!("`{parent}`")).collect();
        Remedy::manual(match nearest_word(name, violation.schema.properties.keys().map(|key| key.as_str())) {
            Some(meant) if meant == name => "indent it under `spec`".to_owned(),
            Some(meant) => format!("did you mean `{meant}`?"),
            None if !below.is_empty() => format!("it belongs under {}", below.join(" or ")),
            None => "check its spelling and indentation, or delete it".to_owned(),
        })
    }
}
