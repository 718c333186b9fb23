//! JSON patches that name a version of a Flux CRD by its position in the list.

use crate::catalog::{Kind, Release, Rule, short};
use crate::finding::{Finding, Remedy, Severity};
use crate::inventory::selector_matches;
use crate::rules::{ClusterGroup, Context, Output};

pub fn check(context: &Context<'_>, output: &mut Output) {
    for patch in &context.inventory.usage.patches {
        let Some(target) = patch.target.filter(|target| target.admits("kind", "CustomResourceDefinition")) else {
            continue;
        };
        let Some(is_name) = target.part("name").map(selector_matches) else { continue };
        let kinds: Vec<&Kind> =
            context.catalog.kinds().filter(|kind| is_name(&format!("{}.{}", kind.plural, kind.group))).collect();
        for path in patch.operations().filter_map(|operation| operation.at("path")) {
            let position = path
                .node
                .as_str()
                .and_then(|path| path.strip_prefix("/spec/versions/")?.split('/').next()?.parse::<usize>().ok());
            let Some(position) = position else { continue };
            output.push_for(context.cluster_groups(path.file.id), |cluster_group| {
                let finding = kinds.iter().find_map(|kind| judge(context, cluster_group, kind, position))?;
                Some(Finding { object: path.enclosing_object(), ..finding.at(path.location()) })
            });
        }
    }
}

fn judge(context: &Context<'_>, cluster_group: &ClusterGroup<'_>, kind: &Kind, position: usize) -> Option<Finding> {
    let version_at = |release: &Release| Some(release.crds.get(kind)?.versions.get(position)?.name.clone());
    let (today, target) = (context.current_release(cluster_group), context.target.release);
    let Some(meant) = version_at(today) else {
        let message = format!(
            "in Flux {} the {} CRD has no version at position {position}, so the build fails",
            today.version, kind.name
        );
        return Some(
            Finding::new(Rule::CrdPatchIndex, Severity::Error, message).remedy(Remedy::manual(positions(today, kind))),
        );
    };
    let later = context
        .catalog
        .releases()
        .iter()
        .filter(|release| release.version > today.version && release.version <= target.version);
    let shift = later.into_iter().find(|release| version_at(release).as_ref() != Some(&meant))?;
    let now_there =
        version_at(shift).map_or_else(|| "nothing, so the build fails".to_owned(), |other| other.to_string());
    let message = format!(
        "position {position} of the {} CRD is {meant} today; in Flux {} it is {now_there}",
        kind.name,
        short(&shift.version)
    );
    let remedy = Remedy::waiting(
        format!("change it in the commit that upgrades Flux: {}", positions(shift, kind)),
        &shift.version,
    );
    Some(
        Finding::new(Rule::CrdPatchIndex, context.severity_of_break(cluster_group.installed, &shift.version)?, message)
            .breaking_in(&shift.version)
            .remedy(remedy),
    )
}

fn positions(release: &Release, kind: &Kind) -> String {
    let versions = release.crds.get(kind).into_iter().flat_map(|crd| crd.versions.iter().enumerate());
    let versions: Vec<String> = versions.map(|(position, api)| format!("{position} for {}", api.name)).collect();
    format!("in Flux {} use {}, and drop operations on other versions", short(&release.version), versions.join(", "))
}
