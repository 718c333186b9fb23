//! Variables that strict substitution will find undefined.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use rayon::prelude::*;
use semver::Version;

use super::sources::{Source, Sources};
use super::variable_uses::{Use, Uses, post_builds};
use crate::catalog::Rule;
use crate::drift::substitute::Strictness;
use crate::finding::{Finding, Remedy, Severity, listed};
use crate::inventory::usage::{Manifest, ManifestId, Patch, Role, opens_with_variable};
use crate::inventory::{FileId, Install, Inventory, ObjectKey, Variables};
use crate::rules::{Context, Output, Reader};
use crate::yaml::{Node, is_unknown_text};

const STRICT_BY_DEFAULT: Version = Version::new(2, 9, 0);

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
    let mut names: Vec<&str> = (0..manifests.len())
        .into_par_iter()
        .filter(|id| is_kustomization(&manifests[*id]))
        .flat_map_iter(|id| post_builds(inventory, id))
        .flat_map_iter(|post_build| post_build.at("substituteFrom").items())
        .filter_map(|source| source.str_at("name"))
        .collect();
    names.sort_unstable();
    names.dedup();
    let checker = Checker {
        context,
        sources: Sources::named(inventory.repository, &names),
        uses: Uses::new(inventory),
        moved: vec![OnceLock::new(); inventory.repository.files().len()],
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

struct Checker<'c> {
    context: &'c Context<'c>,
    sources: Sources<'c>,
    uses: Uses<'c>,
    /// By file, found on first need.
    moved: Vec<OnceLock<bool>>,
}

impl<'c> Checker<'c> {
    fn findings(&self, id: ManifestId) -> Vec<Finding> {
        let usage = &self.context.inventory.usage;
        let manifest = &usage.manifests[id];
        let post_builds = post_builds(self.context.inventory, id);
        let is_stray_patch = manifest.role == Role::Loose && manifest.place.node.at("spec.sourceRef").is_null();
        let reads_anywhere = manifest.place.node.str_at("spec.path").is_some_and(opens_with_variable);
        if post_builds.is_empty() || reads_anywhere || is_stray_patch || manifest.place.source().templated {
            return Vec::new();
        }
        let uses = [self.uses.in_build(id), self.uses.in_own_patches(id)].concat();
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
        let finding = Finding::new(Rule::UndefinedVariable, severity, message).remedy(remedy);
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
                let defined = self.visible(self.sources.get(kind, name), manifest, install);
                known.names.extend(defined.iter().flat_map(|source| &source.keys));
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
        for operation in inventory.usage.patches_of(id).flat_map(Patch::operations) {
            match operation
                .node
                .str_at("path")
                .and_then(|path| path.strip_prefix("/spec/postBuild/"))
                .map(|rest| rest.strip_prefix("substitute/"))
            {
                Some(Some(name)) => _ = known.names.insert(name),
                Some(None) => _ = known.unread.insert(format!("the patch at {}", operation.location())),
                None => {}
            }
        }
        known
    }

    /// Of the definitions of one name, those that the Kustomization sees in this cluster.
    fn visible<'s>(&self, defined: &'s [Source<'c>], owner: &Manifest<'_>, install: &Install) -> Vec<&'s Source<'c>> {
        let own_namespace = owner.place.node.str_at("metadata.namespace").filter(|name| !is_unknown_text(name));
        let is_elsewhere = |source: &Source<'_>| {
            own_namespace.zip(source.namespace).is_some_and(|(own, other)| own != other && !is_unknown_text(other))
                && !self.may_change_namespace(source.file)
                && !self.may_change_namespace(owner.place.file.id)
        };
        let (read, others): (Vec<&Source<'c>>, Vec<&Source<'c>>) =
            defined.iter().filter(|source| !is_elsewhere(source)).partition(|source| install.has_file(source.file));
        // What no cluster reads from Git may have been applied by hand.
        let installs = &self.context.inventory.installs;
        let is_unclaimed = |source: &&Source<'_>| {
            install.reads.is_empty() || !installs.iter().any(|other| other.has_file(source.file))
        };
        if read.is_empty() { others.into_iter().filter(is_unclaimed).collect() } else { read }
    }

    /// Whether a build or a Flux Kustomization puts the file's objects into a namespace of its choice.
    fn may_change_namespace(&self, file: FileId) -> bool {
        *self.moved[file.0 as usize].get_or_init(|| {
            let Inventory { graph, usage, .. } = self.context.inventory;
            let around = graph.around(file);
            let mut roots = around.iter().filter_map(|id| self.context.inventory.kustomization_of(*id));
            let mut syncs = usage.syncs_at(&around);
            roots.any(|root| {
                ["namespace", "replacements", "transformers", "components"].iter().any(|key| root.get(key).is_some())
            }) || syncs.any(|sync| !sync.place.node.at("spec.targetNamespace").is_null())
        })
    }
}
