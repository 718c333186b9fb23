//! Versions in the `$schema` comments that editors read.

use std::sync::LazyLock;

use rayon::prelude::*;
use regex::Regex;

use super::{destination, verdict};
use crate::catalog::compare_api_versions;
use crate::finding::{Edit, EditGroup, Severity};
use crate::inventory::SourceFile;
use crate::inventory::usage::Api;
use crate::rules::{Context, Output};
use crate::yaml::Span;

pub fn check(context: &Context<'_>, output: &mut Output) {
    let files =
        context.inventory.repository.files().par_iter().filter(|file| file.in_scope && file.mentions("$schema"));
    output.gather(files, |file, output| check_file(context, file, output));
}

/// `<group>/<kind>_<version>.json` and `<kind>-<group's first label>-<version>.json`.
fn check_file(context: &Context<'_>, file: &SourceFile, output: &mut Output) {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$schema=[!-~]*?(?:fluxcd\.io/([a-z]+)_|/([a-z]+)-(?:helm|kustomize|source|notification|image)-)(v[0-9][a-z0-9]*)(?:\.schema)?\.json").expect("a valid pattern")
    });
    let usage = &context.inventory.usage;
    let cluster_groups = context.cluster_groups(file.id);
    for captures in NAME.captures_iter(&file.text) {
        let (Some(name), Some(version)) = (captures.get(1).or(captures.get(2)), captures.get(3)) else { continue };
        let Some(kind) = context.catalog.kinds().find(|kind| kind.name.eq_ignore_ascii_case(name.as_str())) else {
            continue;
        };
        let api = Api { group: &kind.group, version: version.as_str(), kind: &kind.name };
        let Some(to) = destination::destination_in(context, cluster_groups, api)
            .filter(|to| compare_api_versions(to, api.version).is_gt())
        else {
            continue;
        };
        let span = Span::new(version.range());
        let edit_group = EditGroup::at(file.id, span.start);
        let manifests = &usage.manifests[usage.manifests_in(file.id)];
        let described = manifests
            [manifests.partition_point(|manifest| manifest.file_node.source().span.end <= span.start)..]
            .first();
        output.needs.extend(
            described
                .filter(|manifest| manifest.api.kind == api.kind)
                .map(|manifest| (edit_group, EditGroup::of_manifest(manifest))),
        );
        let remedy = destination::remedy(context, api, Some(to), |to| vec![Edit::replace(file.id, span, to)]);
        output.push_for(cluster_groups, |cluster_group| {
            let finding = verdict::judge(context, cluster_group, api)?
                .into_reference(Severity::Info, "this editor comment still names it");
            Some(finding.at(file.locate(span)).in_edit_group(edit_group).remedy(remedy.clone()))
        });
    }
}
