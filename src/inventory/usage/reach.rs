//! Works out which objects each patch and selector names. In doubt it names too many, which only holds a fix back.

use rayon::prelude::*;

use super::{Api, ManifestId, Patch, Reach, Role, Selection, Usage, directories_at};
use crate::inventory::graph::{BuildId, Graph};
use crate::inventory::selector_matches;
use crate::inventory::{FileNode, Repository, normalise_remote};
use crate::yaml::is_unknown_text;

pub fn resolve(usage: &mut Usage<'_>, repository: &Repository, graph: &Graph) {
    assign_roles(usage, repository, graph);
    // What a Flux Kustomization's patches reach depends on the patches that reach it, so outer ones go first.
    let depths: Vec<usize> = usage.patches.iter().map(|patch| patch.file_node.path.len()).collect();
    let mut order: Vec<usize> = (0..depths.len()).collect();
    order.sort_by_key(|index| depths[*index]);
    for level in order.chunk_by(|a, b| depths[*a] == depths[*b]) {
        let reaches: Vec<Reach> =
            level.par_iter().map(|index| reach_of_patch(usage, repository, graph, &usage.patches[*index])).collect();
        for (index, reach) in level.iter().zip(reaches) {
            reach.objects.iter().for_each(|object| usage.manifests[*object].patched_by.push(*index));
            usage.patches[*index].reach = reach;
        }
    }
    let reaches = usage.selectors.par_iter().map(|selector| {
        let scope = match selector.selection {
            // Field specs and variables pass on to every build that includes theirs.
            Selection::FieldSpec | Selection::Variable => {
                let users = graph.including(graph.configured_by(selector.file_node.file.id));
                objects_in(usage, graph, &graph.closure(&users))
            }
            _ => scope(usage, repository, graph, &selector.file_node),
        };
        select(usage, &scope, selector.api, selector.file_node.node.str_at("name"))
    });
    let reaches: Vec<Reach> = reaches.collect();
    for (index, reach) in reaches.into_iter().enumerate() {
        reach.objects.iter().for_each(|object| usage.manifests[*object].selected_by.push(index));
        usage.selectors[index].reach = reach;
    }
}

fn assign_roles(usage: &mut Usage<'_>, repository: &Repository, graph: &Graph) {
    for index in 0..usage.patches.len() {
        for body in
            usage.patches[index].bodies.iter().filter_map(|body| usage.manifest_at(body)).collect::<Vec<ManifestId>>()
        {
            usage.manifests[body].body_of.push(index);
            usage.manifests[body].role = Role::Patch;
        }
    }
    let listed = graph.builds.iter().flat_map(|build| build.resources.iter().map(|file| (*file, build.file.is_some())));
    let piped = repository.files().iter().filter(|file| file.is_stdin()).map(|file| (file.id, true));
    let mut resources: Vec<_> = listed.chain(piped).collect();
    resources.sort_unstable();
    resources.dedup();
    for (file, by_name) in resources {
        let range = usage.manifests_in(file);
        for manifest in &mut usage.manifests[range] {
            let is_patch_file = manifest.role == Role::Patch && manifest.file_node.path.is_empty();
            if manifest.role == Role::Loose || (is_patch_file && by_name) {
                manifest.role = Role::Resource;
            }
        }
    }
}

fn reach_of_patch(usage: &Usage<'_>, repository: &Repository, graph: &Graph, patch: &Patch<'_>) -> Reach {
    let wanted: Vec<(Api<'_>, Option<&str>)> = match patch.target {
        Some(target) => {
            let text = |key: &str| target.part(key).unwrap_or_default();
            vec![(Api { group: text("group"), version: "", kind: text("kind") }, target.part("name"))]
        }
        None => {
            let bodies = patch.bodies.iter().filter_map(|body| usage.manifest_at(body)).map(|id| &usage.manifests[id]);
            bodies.map(|body| (body.api, Some(body.name()))).collect()
        }
    };
    let mut reach = Reach::default();
    if wanted.is_empty() {
        return reach;
    }
    let scope = scope(usage, repository, graph, &patch.file_node);
    for (api, name) in wanted {
        let found = select(usage, &scope, api, name);
        reach.objects.extend(found.objects);
        reach.outside = reach.outside.or(found.outside);
    }
    reach.objects.sort_unstable();
    reach.objects.dedup();
    reach
}

/// Every object that the kustomize run at `file_node` sees.
fn scope(usage: &Usage<'_>, repository: &Repository, graph: &Graph, file_node: &FileNode<'_>) -> Reach {
    let builds = match usage.manifest_around(file_node) {
        Some(id) if usage.manifests[id].api.kind == "Kustomization" => graph.closure(&usage.builds_of(id)),
        Some(id) => return chart_objects(usage, repository, id),
        None if file_node.root().str_at("kind") == Some("FluxInstance") => {
            return outside("what the Flux Operator generates");
        }
        // Inside a JSON patch that adds patches to Flux Kustomizations.
        None if file_node.path.iter().any(|step| step.as_key() == Some("value")) => (0..graph.builds.len()).collect(),
        None => graph.patched_by(graph.configured_by(file_node.file.id)),
    };
    objects_in(usage, graph, &builds)
}

impl Usage<'_> {
    /// What a patch or selector that stands at `file_node` may reach beyond the scanned files.
    pub fn unseen_from(&self, repository: &Repository, graph: &Graph, file_node: &FileNode<'_>) -> Option<String> {
        scope(self, repository, graph, file_node).outside
    }
}

fn outside(what: &str) -> Reach {
    Reach { outside: Some(what.to_owned()), ..Reach::default() }
}

/// What a HelmRelease's post-renderers may see here: manifests in its values, and its chart's if that is a path.
fn chart_objects(usage: &Usage<'_>, repository: &Repository, id: ManifestId) -> Reach {
    let mut objects: Vec<ManifestId> = Vec::new();
    for release in usage.layers(id).into_iter().chain([id]).map(|layer| &usage.manifests[layer].file_node) {
        let is_inside = |inner: &FileNode<'_>| {
            inner.document == release.document
                && inner.path.len() > release.path.len()
                && inner.path.starts_with(&release.path)
        };
        objects
            .extend(usage.manifests_in(release.file.id).filter(|inner| is_inside(&usage.manifests[*inner].file_node)));
        let chart = release
            .node
            .str_at("spec.chart.spec.chart")
            .filter(|_| release.node.str_at("spec.chart.spec.sourceRef.kind") != Some("HelmRepository"));
        let directories =
            chart.map(|chart| directories_at(repository, release.file.directory(), chart)).unwrap_or_default();
        let files = directories.iter().flat_map(|directory| repository.below(directory));
        objects.extend(files.flat_map(|file| usage.manifests_in(file.id)));
    }
    objects.retain(|object| *object != id && usage.manifests[*object].role != Role::Patch);
    objects.sort_unstable();
    objects.dedup();
    Reach { objects, through_chart: true, ..outside("what a chart renders") }
}

fn objects_in(usage: &Usage<'_>, graph: &Graph, builds: &[BuildId]) -> Reach {
    if builds.is_empty() {
        return outside("a source that is not among the scanned files");
    }
    let builds = builds.iter().map(|id| &graph.builds[*id]);
    let manifests = builds.clone().flat_map(|build| &build.resources).flat_map(|file| usage.manifests_in(*file));
    let mut objects: Vec<ManifestId> = manifests.filter(|id| usage.manifests[*id].role == Role::Resource).collect();
    objects.sort_unstable();
    objects.dedup();
    let generated = builds.clone().any(|build| build.generates).then(|| "what kustomize generates".to_owned());
    let is_lone_component = builds.clone().all(|build| build.is_component);
    // The normal form of a URL has no credentials.
    let base = builds
        .flat_map(|build| &build.outside)
        .next()
        .map(|name| normalise_remote(name).unwrap_or_else(|| name.clone()));
    let outside = base.map(|name| format!("the base {name}")).or(generated);
    Reach {
        objects,
        outside: outside.or(is_lone_component.then(|| "whatever includes this component".to_owned())),
        through_chart: false,
    }
}

fn select(usage: &Usage<'_>, scope: &Reach, api: Api<'_>, name: Option<&str>) -> Reach {
    let name = name.unwrap_or_default();
    let (is_group, is_kind) = (selector_matches(api.group), selector_matches(api.kind));
    let with_name = |is_name: &dyn Fn(&str) -> bool| -> Vec<ManifestId> {
        let objects = scope.objects.iter().map(|id| (*id, &usage.manifests[*id]));
        objects
            .filter(|(_, own)| is_kind(own.api.kind) && is_group(own.api.group) && is_name(own.name()))
            .map(|(id, _)| id)
            .collect()
    };
    let named = with_name(&selector_matches(name));
    if let Some(first) = named.first() {
        let is_exact = usage.manifests[*first].name() == name;
        let outside = scope.outside.clone().filter(|_| !is_exact || scope.through_chart);
        return Reach { objects: named, outside, ..*scope };
    }
    // A prefix, a suffix, a patch or a variable may have renamed the object on its way here.
    let affixed = with_name(&|own| name.contains(own) || is_unknown_text(own) || is_unknown_text(name));
    let is_narrow_enough = api.kind.is_empty() || scope.outside.is_some() || !affixed.is_empty();
    Reach {
        objects: if is_narrow_enough { affixed } else { with_name(&|_| true) },
        outside: scope.outside.clone(),
        ..*scope
    }
}
