//! Variables that strict substitution will find undefined.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use rayon::prelude::*;
use semver::Version;

use super::sources::Sources;
use crate::catalog::is_flux_group;
use crate::drift::is_selected;
use crate::drift::substitute::{Strictness, required};
use crate::finding::{Finding, Remedy, Severity, listed};
use crate::inventory::usage::{Manifest, ManifestId, Patch, Role, opens_with_variable, selector_matches};
use crate::inventory::{FileId, Install, ObjectKey, Place, SourceFile, Variables, kustomization};
use crate::rules::{Context, Output, Reader};
use crate::yaml::{Node, Span};

const STRICT_BY_DEFAULT: Version = Version::new(2, 9, 0);
const OPT_OUT: &str = "kustomize.toolkit.fluxcd.io/substitute";

/// A `${...}` that needs its variable.
struct Use<'a> {
    name: &'a str,
    span: Span,
    is_plain: bool,
    /// None in a file that a generator reads.
    object: Option<&'a Node>,
}

/// What one cluster knows of a Kustomization's variables.
#[derive(Default, PartialEq)]
struct Known<'a> {
    names: BTreeSet<&'a str>,
    /// Sources that could not be read.
    unread: BTreeSet<String>,
}

pub fn check(context: &Context<'_>, output: &mut Output) {
    let inventory = context.inventory;
    let is_strict = |install: &Install| {
        strictness(
            install,
            context.target.release.version.clone().max(install.version.clone().unwrap_or(Version::new(0, 0, 0))),
        ) != Strictness::Off
    };
    if !inventory.installs.iter().any(is_strict) {
        return;
    }
    let manifests = &inventory.usage.manifests;
    let is_kustomization = |manifest: &Manifest<'_>| manifest.api.kind == "Kustomization";
    let mut names: Vec<&str> = manifests
        .iter()
        .filter(|manifest| is_kustomization(manifest))
        .flat_map(|manifest| manifest.place.node.at("spec.postBuild.substituteFrom").items())
        .filter_map(|source| source.str_at("name"))
        .collect();
    names.sort_unstable();
    names.dedup();
    let checker = Checker {
        context,
        sources: Sources::named(inventory.repository, &names),
        uses: inventory.repository.files().iter().map(|_| OnceLock::new()).collect(),
    };
    let whole = (0..manifests.len())
        .into_par_iter()
        .filter(|id| is_kustomization(&manifests[*id]) && manifests[*id].role != Role::Patch);
    let mut found: BTreeMap<_, Finding> = BTreeMap::new();
    for finding in whole.flat_map_iter(|id| checker.findings(id)).collect::<Vec<Finding>>() {
        found.entry((finding.location.clone(), finding.message.clone(), finding.severity)).or_insert(finding);
    }
    output.findings.extend(found.into_values());
}

fn strictness(install: &Install, release: Version) -> Strictness {
    Strictness::of(&release, install.gate("kustomize-controller", "StrictPostBuildSubstitutions"))
}

fn is_opted_out(holder: &Node, fields: &[&str]) -> bool {
    fields.iter().any(|field| holder.at(field).get(OPT_OUT).and_then(Node::as_str) == Some("disabled"))
}

struct Checker<'c> {
    context: &'c Context<'c>,
    sources: Sources<'c>,
    /// By file, found on first need.
    uses: Vec<OnceLock<Vec<Use<'c>>>>,
}

impl<'c> Checker<'c> {
    fn findings(&self, id: ManifestId) -> Vec<Finding> {
        let usage = &self.context.inventory.usage;
        let manifest = &usage.manifests[id];
        let layers = usage.overlays(id).chain([id]).map(|layer| usage.manifests[layer].place.node.at("spec.postBuild"));
        let post_builds: Vec<&Node> = layers.filter(|post_build| !post_build.is_null()).collect();
        let is_stray_patch = manifest.role == Role::Loose && manifest.place.node.at("spec.sourceRef").is_null();
        let reads_anywhere = manifest.place.node.str_at("spec.path").is_some_and(opens_with_variable);
        if post_builds.is_empty() || reads_anywhere || is_stray_patch || manifest.place.source().templated {
            return Vec::new();
        }
        let uses = self.uses_of(id);
        let mut output = Output::default();
        for reader in self.context.readers(manifest.place.file.id) {
            let mut seen: Vec<(Known<'c>, Option<bool>)> = Vec::new();
            for install in &reader.installs {
                let case = (
                    self.known(id, &post_builds, install),
                    install.gate("kustomize-controller", "StrictPostBuildSubstitutions"),
                );
                let always =
                    post_builds.iter().any(|post_build| post_build.str_at("substituteStrategy") == Some("Always"));
                // Without any variable, substitution does not run.
                if seen.contains(&case) || (case.0.names.is_empty() && case.0.unread.is_empty() && !always) {
                    continue;
                }
                for (file, found) in uses.iter().filter(|(_, found)| !case.0.names.contains(found.name)) {
                    let finding = self
                        .judge(reader, install, manifest, found, &case.0)
                        .map(|finding| finding.at(file.locate(found.span)));
                    output
                        .findings
                        .extend(finding.map(|finding| Finding { clusters: reader.names.clone(), ..finding }));
                }
                seen.push(case);
            }
        }
        output.findings
    }

    fn judge(
        &self,
        reader: &Reader<'_>,
        install: &Install,
        manifest: &Manifest<'_>,
        found: &Use<'_>,
        known: &Known<'_>,
    ) -> Option<Finding> {
        let context = self.context;
        let fails_in = |release: &Version| match strictness(install, release.clone()) {
            Strictness::Off => false,
            Strictness::PlainForm => found.is_plain,
            Strictness::AllForms => true,
        };
        let is_today = reader.installed.is_some_and(|installed| fails_in(&installed.version));
        if !is_today && !fails_in(&context.target.release.version) {
            return None;
        }
        let mut severity = if is_today || context.target.named || reader.installed.is_none() {
            Severity::Error
        } else {
            Severity::Warning
        };
        let (name, owner) = (found.name, manifest.name());
        let when = if is_today { "" } else { " from Flux 2.9" };
        let mut message = format!("`{name}` is not defined for the Kustomization {owner}, which fails on it{when}");
        if !known.unread.is_empty() {
            severity = if severity == Severity::Error { Severity::Warning } else { Severity::Info };
            message = format!(
                "`{name}` fails the Kustomization {owner}{when} unless {} defines it, which could not be read",
                listed(&Vec::from_iter(&known.unread), 3).replace(" and ", " or ")
            );
        }
        let remedy = Remedy::manual(format!(
            "define it, give it a default as in `${{{name}:=}}`, or write `$${{{name}}}` if it is not for Flux"
        ));
        let finding = Finding::new("undefined-variable", severity, message).remedy(remedy);
        let object = found.object.map(crate::inventory::ObjectRef::of).filter(|object| !object.name.is_empty());
        Some(Finding { object, breaks_in: (!is_today).then_some(STRICT_BY_DEFAULT), ..finding })
    }

    fn known(&self, id: ManifestId, post_builds: &[&'c Node], install: &Install) -> Known<'c> {
        let inventory = self.context.inventory;
        let manifest = &inventory.usage.manifests[id];
        let mut known = Known::default();
        for post_build in post_builds {
            known.names.extend(post_build.at("substitute").entries().iter().map(|entry| entry.key.as_str()));
            for source in post_build.at("substituteFrom").items() {
                let (kind, name) =
                    (source.str_at("kind").unwrap_or_default(), source.str_at("name").unwrap_or_default());
                let defined = self.sources.get(kind, name);
                let is_read = |file: FileId| install.reads.binary_search(&file).is_ok();
                let own = defined
                    .iter()
                    .filter(|source| is_read(source.file) || !defined.iter().any(|other| is_read(other.file)));
                known.names.extend(own.flat_map(|source| &source.keys));
                let key = ObjectKey::new(
                    "",
                    kind,
                    manifest.place.node.str_at("metadata.namespace").unwrap_or("flux-system"),
                    name,
                );
                match install.live.and_then(|cluster| inventory.clusters[cluster].variables(&key)) {
                    Some(Variables::Read(variables)) => known.names.extend(variables.keys().map(String::as_str)),
                    Some(Variables::Missing) => {}
                    _ => known.unread.extend(defined.is_empty().then(|| format!("the {kind} {name}"))),
                }
            }
        }
        for operation in manifest.patched_by.iter().flat_map(|patch| inventory.usage.patches[*patch].operations()) {
            match operation
                .node
                .str_at("path")
                .and_then(|path| path.strip_prefix("/spec/postBuild"))
                .map(|rest| rest.strip_prefix("/substitute/"))
            {
                Some(Some(name)) => _ = known.names.insert(name),
                Some(None) => _ = known.unread.insert(format!("the patch at {}", operation.location())),
                None => {}
            }
        }
        known
    }

    /// The uses in all that the Kustomization builds, except in what is opted out.
    fn uses_of(&self, id: ManifestId) -> Vec<(&'c SourceFile, &Use<'c>)> {
        let inventory = self.context.inventory;
        let (graph, usage, repository) = (&inventory.graph, &inventory.usage, inventory.repository);
        let mut builds = graph.closure(&usage.builds_of(id));
        let root_of = |build: usize| graph.builds[build].file.and_then(|file| kustomization(repository.file(file)));
        let exempt: Vec<usize> = builds
            .iter()
            .copied()
            .filter(|build| {
                root_of(*build).is_some_and(|root| is_opted_out(root, &["commonAnnotations", "commonLabels"]))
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
        let opting_out = patches.filter(|patch| {
            patch.bodies.iter().any(|body| {
                body.file
                    .text
                    .get(body.node.span.range())
                    .is_some_and(|text| text.contains("substitute") && text.contains("disabled"))
            })
        });
        let opting_out: Vec<&Patch<'_>> = opting_out.collect();
        let is_spared = |kind: &str, metadata: &Node, labels: &Node| {
            opting_out.iter().any(|patch| selects(patch, kind, metadata, labels))
        };
        let mut files: BTreeSet<(FileId, Reading)> = BTreeSet::new();
        for build in builds {
            let own = &graph.builds[build];
            files.extend(
                own.resources.iter().chain(&own.inputs).chain(&own.file).map(|file| (*file, Reading::Manifests)),
            );
            let root = root_of(build)
                .filter(|root| !is_opted_out(root, &["generatorOptions.annotations", "generatorOptions.labels"]));
            for generator in root.into_iter().flat_map(|root| root.at("configMapGenerator").items()) {
                if is_opted_out(generator, &["options.annotations", "options.labels"])
                    || is_spared("ConfigMap", generator, generator.at("options"))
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
            self.uses[id.0 as usize].get_or_init(|| uses_in(file, reading)).iter().map(move |found| (file, found))
        });
        let is_built = |object: &Node| {
            !is_spared(object.str_at("kind").unwrap_or_default(), object.at("metadata"), object.at("metadata"))
        };
        uses.filter(|(_, found)| found.object.is_none_or(is_built)).collect()
    }
}

/// How a build reads a file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reading {
    Manifests,
    Whole,
    /// An env file, whose comments are dropped.
    Assignments,
}

/// Whether a patch reaches the object of this kind, with the name in `named` and the labels and annotations in `marked`.
fn selects(patch: &Patch<'_>, kind: &str, named: &Node, marked: &Node) -> bool {
    let name = named.str_at("name").unwrap_or_default();
    let Some(target) = patch.target else {
        return patch
            .bodies
            .iter()
            .any(|body| body.node.str_at("kind") == Some(kind) && body.node.str_at("metadata.name") == Some(name));
    };
    let part = |key: &str| target.str_at(key).unwrap_or_default();
    let is_marked = |selector: &str, marks: &str| {
        part(selector).is_empty() || is_selected(part(selector), &serde_json::json!(marked.at(marks)))
    };
    selector_matches(part("kind"))(kind)
        && selector_matches(part("name"))(name)
        && is_marked("labelSelector", "labels")
        && is_marked("annotationSelector", "annotations")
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
    for object in Place::objects(file).filter(|object| {
        !is_opted_out(object.node, &["metadata.annotations", "metadata.labels"]) && !is_flux_crd(object)
    }) {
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
