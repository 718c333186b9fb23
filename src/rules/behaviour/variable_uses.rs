//! The variables that a Kustomization's build needs.

use std::collections::{BTreeSet, HashSet};
use std::sync::OnceLock;

use crate::catalog::is_flux_group;
use crate::drift::substitute::{Strictness, required};
use crate::inventory::usage::{ManifestId, Patch};
use crate::inventory::{FileId, Inventory, Place, SourceFile, is_commented};
use crate::yaml::{Node, Span};

const OPT_OUT: &str = "kustomize.toolkit.fluxcd.io/substitute";
const OBJECT_MARKS: [&str; 2] = ["metadata.annotations", "metadata.labels"];

/// A `${...}` that needs its variable.
pub struct Use<'a> {
    pub name: &'a str,
    pub span: Span,
    pub is_plain: bool,
    /// None in a file that a generator reads.
    pub object: Option<&'a Node>,
}

pub struct Uses<'c> {
    inventory: &'c Inventory<'c>,
    /// Each is found on first need.
    by_file: Vec<OnceLock<Vec<Use<'c>>>>,
    /// The files that some Kustomization may substitute in.
    substituted: OnceLock<HashSet<FileId>>,
}

/// Every `postBuild` that a Kustomization has or is given by a patch.
pub fn post_builds<'c>(inventory: &Inventory<'c>, id: ManifestId) -> Vec<&'c Node> {
    let manifest = &inventory.usage.manifests[id];
    let patched =
        inventory.usage.patches_of(id).filter_map(|patch| patch.effect(manifest.name(), "spec.postBuild")?.value());
    let all = patched.map(|place| place.node).chain([manifest.place.node.at("spec.postBuild")]);
    all.filter(|post_build| !post_build.is_null()).collect()
}

impl<'c> Uses<'c> {
    pub fn new(inventory: &'c Inventory<'c>) -> Self {
        let by_file = inventory.repository.files().iter().map(|_| OnceLock::new()).collect();
        Self { inventory, by_file, substituted: OnceLock::new() }
    }

    fn in_file(&self, file: &'c SourceFile, reading: Reading) -> &[Use<'c>] {
        self.by_file[file.id.0 as usize].get_or_init(|| uses_in(file, reading))
    }

    /// The uses in its own `patches`, which end up in its build unless whoever applies it substitutes them first.
    pub fn in_own_patches(&self, id: ManifestId) -> Vec<(&'c SourceFile, &Use<'c>)> {
        let Inventory { graph, usage, installs, repository, .. } = self.inventory;
        let place = &usage.manifests[id].place;
        let patches = place.node.at("spec.patches").span;
        if !place.file.text.get(patches.range()).is_some_and(|text| text.contains("${")) {
            return Vec::new();
        }

        let substituted = || {
            let owners = (0..usage.manifests.len()).filter(|id| usage.manifests[*id].api.kind == "Kustomization");
            let owners = owners.filter(|id| !post_builds(self.inventory, *id).is_empty());
            let builds = graph.closure(&owners.flat_map(|id| usage.builds_of(id)).collect::<Vec<usize>>());
            builds.into_iter().flat_map(|build| &graph.builds[build].resources).copied().collect()
        };
        let own = usage.patches_within(place.file.id, patches);
        if self.substituted.get_or_init(substituted).contains(&place.file.id)
            || !installs.iter().any(|install| install.has_file(place.file.id))
            || own.clone().any(opts_out)
        {
            return Vec::new();
        }
        let files = graph.closure(&usage.builds_of(id)).into_iter().flat_map(|build| &graph.builds[build].resources);
        let objects = files.flat_map(|file| Place::objects(repository.file(*file))).map(|object| object.node);
        let objects: Vec<&Node> = objects.filter(|object| !is_opted_out(object, &OBJECT_MARKS)).collect();
        let applied: Vec<&Patch<'_>> = own.filter(|patch| objects.iter().any(|object| patch.selects(object))).collect();
        let uses = self.in_file(place.file, Reading::Manifests).iter().filter(|found| {
            applied.iter().any(|patch| patch.place.node.span.contains(found.span))
                && !is_commented(&place.file.text, found.span.start as usize)
        });
        uses.map(|found| (place.file, found)).collect()
    }

    /// The uses in all that the Kustomization builds, except in what is opted out.
    pub fn in_build(&self, id: ManifestId) -> Vec<(&'c SourceFile, &Use<'c>)> {
        let inventory = self.inventory;
        let (graph, usage, repository) = (&inventory.graph, &inventory.usage, inventory.repository);
        let mut builds = graph.closure(&usage.builds_of(id));

        let exempt: Vec<usize> = builds
            .iter()
            .copied()
            .filter(|build| {
                inventory
                    .kustomization_of(*build)
                    .is_some_and(|root| is_opted_out(root, &["commonAnnotations", "commonLabels"]))
            })
            .collect();
        let exempt = graph.closure(&exempt);
        builds.retain(|build| !exempt.contains(build));
        let own_files = usage.overlays(id).chain([id]).map(|layer| usage.manifests[layer].place.file.id);
        let patches = builds
            .iter()
            .filter_map(|build| graph.builds[*build].file)
            .chain(own_files)
            .flat_map(|file| usage.patches_in(file));
        let opting_out: Vec<&Patch<'_>> = patches.filter(|patch| opts_out(patch)).collect();
        let is_spared = |object: &Node| opting_out.iter().any(|patch| patch.selects(object));
        let mut files: BTreeSet<(FileId, Reading)> = BTreeSet::new();
        for build in builds {
            let own = &graph.builds[build];
            files.extend(
                own.resources.iter().chain(&own.inputs).chain(&own.file).map(|file| (*file, Reading::Manifests)),
            );
            let root = inventory
                .kustomization_of(build)
                .filter(|root| !is_opted_out(root, &["generatorOptions.annotations", "generatorOptions.labels"]));
            for generator in root.into_iter().flat_map(|root| root.at("configMapGenerator").items()) {
                if is_opted_out(generator, &["options.annotations", "options.labels"])
                    || (!opting_out.is_empty() && is_spared(&generated(generator)))
                {
                    continue;
                }
                for (list, reading) in [("files", Reading::Whole), ("envs", Reading::Assignments)] {
                    let paths = generator.at(list).items().iter().filter_map(|path| path.as_str()?.rsplit('=').next());
                    files.extend(
                        paths
                            .filter_map(|path| repository.find(&repository.resolve(&own.directory, path)))
                            .map(|file| (file.id, reading)),
                    );
                }
            }
        }
        let uses = files.into_iter().flat_map(|(id, reading)| {
            let file = repository.file(id);
            self.in_file(file, reading).iter().map(move |found| (file, found))
        });
        uses.filter(|(_, found)| !found.object.is_some_and(is_spared)).collect()
    }
}

/// The identity of the ConfigMap that a generator makes.
fn generated(generator: &Node) -> Node {
    let fields = [
        ("name", "name"),
        ("namespace", "namespace"),
        ("labels", "options.labels"),
        ("annotations", "options.annotations"),
    ];
    let metadata = Node::mapping(fields.map(|(key, field)| (key, generator.at(field).clone())));
    Node::mapping([("apiVersion", Node::string("v1")), ("kind", Node::string("ConfigMap")), ("metadata", metadata)])
}

fn opts_out(patch: &Patch<'_>) -> bool {
    let mut texts = patch.bodies.iter().filter_map(|body| body.file.text.get(body.node.span.range()));
    texts.any(|text| text.contains("substitute") && text.contains("disabled"))
}

fn is_opted_out(holder: &Node, fields: &[&str]) -> bool {
    fields.iter().any(|field| holder.at(field).get(OPT_OUT).and_then(Node::as_str) == Some("disabled"))
}

/// How a build reads a file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reading {
    Manifests,
    Whole,
    /// An env file, whose comments are dropped.
    Assignments,
}

fn uses_in(file: &SourceFile, reading: Reading) -> Vec<Use<'_>> {
    let mut uses: Vec<Use<'_>> = Vec::new();
    if !file.mentions("${") {
        return uses;
    }
    if reading != Reading::Manifests {
        collect(file, &file.text, Span::new(0..file.text.len()), None, &mut uses);
        let is_comment = |found: &Use<'_>| {
            file.line(file.locate(found.span).line)
                .is_some_and(|line| file.text[line.range()].trim_start().starts_with('#'))
        };
        uses.retain(|found| reading == Reading::Whole || !is_comment(found));
        return uses;
    }
    // Flux's own CRDs have `${var}` in their descriptions, and the upgrade replaces them with ones that opt out.
    let is_flux_crd = |object: &Place<'_>| object.node.str_at("spec.group").is_some_and(is_flux_group);
    for object in
        Place::objects(file).filter(|object| !is_opted_out(object.node, &OBJECT_MARKS) && !is_flux_crd(object))
    {
        scalars(object.node, &mut |text, span| collect(file, text, span, Some(object.node), &mut uses));
    }
    uses
}

/// Every key and string that reaches kustomize's output. Secret generators' literals arrive encoded.
fn scalars<'a>(node: &'a Node, visit: &mut impl FnMut(&'a str, Span)) {
    if let Some(text) = node.as_str() {
        return visit(text, node.span);
    }
    for entry in node.entries().iter().filter(|entry| entry.key != "secretGenerator") {
        visit(&entry.key, entry.key_span);
        scalars(&entry.value, visit);
    }
    node.items().iter().for_each(|item| scalars(item, visit));
}

fn collect<'a>(file: &SourceFile, text: &'a str, span: Span, object: Option<&'a Node>, uses: &mut Vec<Use<'a>>) {
    if !text.contains("${") {
        return;
    }
    let written = file.text.get(span.range()).unwrap_or_default();
    // The value and its source have the same openings, whatever the indentation or the quotes.
    let openings = |text: &str| -> Vec<usize> { text.match_indices("${").map(|(at, _)| at).collect() };
    let (in_value, in_source) = (openings(text), openings(written));
    for needed in required(text, Strictness::AllForms).unwrap_or_default() {
        let start = in_value
            .binary_search(&needed.range.start)
            .ok()
            .and_then(|position| in_source.get(position))
            .map(|at| span.start as usize + at);
        let own = start.map_or(span, |start| Span::new(start..(start + needed.range.len()).min(span.end as usize)));
        uses.push(Use { name: needed.name, span: own, is_plain: needed.range.len() == needed.name.len() + 3, object });
    }
}
