//! Kustomize selectors that name a version, and so lose or gain objects when those move.

use super::destination::{self, Destinations};
use super::verdict;
use crate::catalog::{Rule, is_common_kind};
use crate::finding::{Applicability, Edit, EditGroup, Finding, Remedy, Severity};
use crate::inventory::selector_matches;
use crate::inventory::usage::{Api, ManifestId, Patch, Selection, Selector};
use crate::inventory::{FileNode, split_api_version};
use crate::rules::{Context, Output};

struct Check<'c> {
    context: &'c Context<'c>,
    destinations: &'c Destinations<'c>,
    selector: &'c Selector<'c>,
    /// The string that holds the version.
    version: FileNode<'c>,
}

pub fn check<'c>(context: &'c Context<'c>, destinations: &'c Destinations<'c>, output: &mut Output) {
    for selector in context.inventory.usage.selectors.iter().filter(|selector| !selector.api.version.is_empty()) {
        let version = selector.file_node.at("version").or_else(|| selector.file_node.at("apiVersion"));
        if let Some(version) = version.filter(|version| !version.node.is_unknown()) {
            Check { context, destinations, selector, version }.run(output);
        }
    }
}

impl<'c> Check<'c> {
    fn api(&self, id: ManifestId) -> Api<'c> {
        self.context.inventory.usage.manifests[id].api
    }

    fn after(&self, id: ManifestId) -> &'c str {
        self.destinations.of(id).unwrap_or(self.api(id).version)
    }

    fn edit_group(&self, id: ManifestId) -> EditGroup {
        EditGroup::of_manifest(&self.context.inventory.usage.manifests[id])
    }

    fn write(&self, version: &str) -> Vec<Edit> {
        let prefix = if self.selector.selection == Selection::Variable {
            format!("{}/", self.selector.api.group)
        } else {
            String::new()
        };
        vec![Edit::set(&self.version, &format!("{prefix}{version}"))]
    }

    fn located(&self, finding: Finding) -> Finding {
        Finding {
            object: self.version.enclosing_object(),
            ..finding.at(self.version.location()).in_edit_group(EditGroup::of(&self.version))
        }
    }

    fn effect(&self) -> &'static str {
        match self.selector.selection {
            Selection::PatchTarget => "the patch is silently dropped",
            Selection::ReplacementSource | Selection::Variable => "the build fails",
            Selection::ReplacementTarget => "the replacement silently changes its reach",
            Selection::FieldSpec => "the field is silently left alone",
        }
    }

    fn run(&self, output: &mut Output) {
        let is_version = selector_matches(self.selector.api.version);
        let (hits, misses): (Vec<ManifestId>, Vec<ManifestId>) =
            self.selector.reach.objects.iter().partition(|id| is_version(self.api(**id).version));
        if hits.iter().any(|id| !is_version(self.after(*id))) {
            return self.follow(&hits, &misses, output);
        }
        if let Some((id, value)) = misses.iter().find_map(|id| Some((*id, self.version_from_patch(*id)?))) {
            return self.follow_patch(id, &value, output);
        }
        let gained: Vec<ManifestId> = misses.iter().copied().filter(|id| is_version(self.after(*id))).collect();
        if let Some(first) = gained.first() {
            gained.iter().for_each(|id| output.tie(EditGroup::of(&self.version), self.edit_group(*id)));
            let object = self.context.inventory.usage.manifests[*first].object();
            let message = format!(
                "this selector misses {object} only because of its version, and will match it once it is migrated"
            );
            let remedy = Remedy::with_edits(
                Applicability::Unsafe,
                "narrow the selector, or accept that it takes effect",
                self.write(self.selector.api.version),
            );
            output.push(self.located(Finding::new(Rule::StaleReference, Severity::Warning, message).remedy(remedy)));
        } else if let Some(hit) = hits.first() {
            let stuck = hits
                .iter()
                .find(|id| self.destinations.of(**id).is_none())
                .filter(|_| self.api(*hit).version == self.selector.api.version);
            stuck.into_iter().for_each(|id| {
                self.report(
                    self.api(*id),
                    Severity::Error,
                    &verdict::wait_for_successor(self.context, self.api(*id)),
                    output,
                )
            });
        } else if !misses.is_empty() && self.selector.reach.outside.is_none() {
            self.revive(&misses, output);
        } else {
            self.unmatched(output);
        }
    }

    fn report(&self, api: Api<'_>, ceiling: Severity, remedy: &Remedy, output: &mut Output) {
        let effect = match ceiling {
            Severity::Info => "this selector matches nothing at any version".to_owned(),
            _ => format!("if its objects move without this selector, {}", self.effect()),
        };
        output.push_for(self.context.cluster_groups(self.version.file.id), |cluster_group| {
            Some(
                self.located(
                    verdict::judge(self.context, cluster_group, api)?
                        .into_reference(ceiling, &effect)
                        .remedy(remedy.clone()),
                ),
            )
        });
    }

    /// The selector moves with the objects that it matches.
    fn follow(&self, hits: &[ManifestId], misses: &[ManifestId], output: &mut Output) {
        let mut versions: Vec<&str> = hits.iter().map(|id| self.after(*id)).collect();
        versions.sort_unstable();
        versions.dedup();
        let Some(moving) = hits.iter().copied().find(|id| self.destinations.of(*id).is_some()) else { return };
        hits.iter()
            .filter(|id| self.destinations.of(**id).is_some())
            .for_each(|id| output.tie(EditGroup::of(&self.version), self.edit_group(*id)));
        let wanted = versions.join("|");
        let mut remedy = Remedy::with_edits(
            Applicability::Safe,
            format!("select {wanted}, in the same change as its objects"),
            self.write(&wanted),
        );
        if let Some(outside) = &self.selector.reach.outside {
            remedy = Remedy::manual(format!(
                "select both versions, or none: it also selects from {outside}, whose version is not known here"
            ));
        } else if versions.len() > 1 && self.selector.selection != Selection::PatchTarget {
            remedy = Remedy::manual("split it by kind: its objects move to different versions");
        } else if let Some(gained) = misses.iter().find(|id| versions.contains(&self.after(**id))) {
            let object = self.context.inventory.usage.manifests[*gained].object();
            (remedy.applicability, remedy.held_back) =
                (Applicability::Unsafe, Some(format!("at {wanted} it would also select {object}")));
        }
        let start = output.findings.len();
        self.report(self.api(moving), Severity::Error, &remedy, output);
        if output.findings.len() == start {
            // The objects move for another cluster's sake, and the selector must not stay behind.
            let message = format!("this selector must follow its objects to {wanted}, or {}", self.effect());
            output.push(self.located(Finding::new(Rule::StaleReference, Severity::Warning, message).remedy(remedy)));
        }
    }

    /// The value with which a JSON patch gives the object a version that the selector matches.
    fn version_from_patch(&self, id: ManifestId) -> Option<FileNode<'c>> {
        let is_version = selector_matches(self.selector.api.version);
        let patches = self.context.inventory.usage.patches_of(id);
        let mut values = patches
            .flat_map(Patch::operations)
            .filter(|operation| operation.node.str_at("path") == Some("/apiVersion"))
            .filter_map(|operation| operation.at("value"));
        values.find(|value| is_version(split_api_version(value.node.as_str().unwrap_or_default()).1))
    }

    fn follow_patch(&self, id: ManifestId, value: &FileNode<'c>, output: &mut Output) {
        let version = split_api_version(value.node.as_str().unwrap_or_default()).1;
        let remedy = Remedy::manual(format!("change it together with the patch at {}", value.location()));
        output.tie(EditGroup::of(&self.version), EditGroup::of(value));
        self.report(Api { version, ..self.api(id) }, Severity::Error, &remedy, output);
    }

    /// The objects have moved already, and the selector was left behind.
    fn revive(&self, misses: &[ManifestId], output: &mut Output) {
        let api = self.api(misses[0]);
        if self
            .context
            .catalog
            .flux_kind(api.group, api.kind)
            .is_none_or(|kind| kind.lifecycle(self.selector.api.version).is_none())
            && self.selector.api.kind.is_empty()
        {
            return;
        }
        output.needs.extend(misses.iter().map(|id| (EditGroup::of(&self.version), self.edit_group(*id))));
        let message = format!(
            "this selector says {} and its objects are {}, so {}",
            self.selector.api.version,
            api.version,
            self.effect()
        );
        let to = self.after(misses[0]);
        let remedy = Remedy::with_edits(
            Applicability::Unsafe,
            format!("select {to}, which changes what is deployed, or delete it"),
            self.write(to),
        );
        output.push(self.located(Finding::new(Rule::StaleReference, Severity::Error, message).remedy(remedy)));
    }

    fn unmatched(&self, output: &mut Output) {
        let Selector { api, reach, .. } = self.selector;

        let implied = self.context.catalog.kind(api.kind).filter(|_| api.group.is_empty() && !is_common_kind(api.kind));
        let api = Api { group: implied.map_or(api.group, |kind| &kind.group), ..*api };
        let to = destination::destination_in(self.context, self.context.cluster_groups(self.version.file.id), api);
        match &reach.outside {
            Some(outside) => self.report(
                api,
                Severity::Error,
                &Remedy::manual(format!("change it together with {outside}, or delete `version`")),
                output,
            ),
            None => self.report(
                api,
                Severity::Info,
                &destination::remedy(self.context, api, to, |to| self.write(to)),
                output,
            ),
        }
    }
}
