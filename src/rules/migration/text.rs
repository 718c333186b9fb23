//! Versions in plain text: scripts, Terraform, template actions, and documents that do not parse.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use rayon::prelude::*;
use regex::Regex;

use super::destination;
use super::verdict::{self, Verdict};
use crate::catalog::{Kind, Rule};
use crate::finding::{Applicability, Edit, EditGroup, Finding, Remedy, Severity};
use crate::inventory::usage::Api;
use crate::inventory::{FileKind, SourceFile, is_commented};
use crate::rules::{Context, Output};
use crate::yaml::{Document, Span, Unknown};

const DOMAIN: &str = ".fluxcd.io";
/// How far around a mention its kind and its fields are looked for.
const NEIGHBOURHOOD: usize = 400;

/// Whether what stands before a mention on its line shows that the version is looked for, and not used.
fn is_sought(before: &str) -> bool {
    static SEARCH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u:\b)([ef]?grep|rg|sed|awk|perl) |(==|!=|=~) *\\?["']?$"#).expect("a valid pattern")
    });
    // `; s/` goes on with the same sed.
    static COMMAND_END: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r" \| |\|\||&&|; +[a-z]{2}").expect("a valid pattern"));
    SEARCH.is_match(&before[COMMAND_END.find_iter(before).last().map_or(0, |end| end.start())..])
}

struct Mention<'t> {
    group: &'t str,
    /// Where the version stands.
    version: Range<usize>,
    /// The whole of it, group included.
    whole: Range<usize>,
    /// A kind or its plural, in any case, where the mention itself has one.
    resource: &'t str,
}

fn is_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric()
}

fn is_version(word: &str) -> bool {
    word.starts_with('v') && word[1..].starts_with(|letter: char| letter.is_ascii_digit())
}

/// The length of `/`, or of `/${NAME:=` where a variable's default follows.
fn separator(text: &str) -> Option<usize> {
    let rest = text.strip_prefix('/')?;
    let Some(variable) = rest.strip_prefix("${") else { return Some(1) };
    let operator = variable.trim_start_matches(|letter| is_word(letter) || letter == '_').trim_start_matches(':');
    Some(text.len() - operator.strip_prefix(['=', '-'])?.len())
}

/// `group/version`, `group/version/Kind` and `plural.version.group`.
fn mentions(text: &str, part: Range<usize>) -> impl Iterator<Item = Mention<'_>> {
    static FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(DOMAIN));
    FINDER.find_iter(&text.as_bytes()[part.clone()]).map(move |at| part.start + at).filter_map(move |at| {
        let end = at + DOMAIN.len();
        let before = text.as_bytes()[..at]
            .iter()
            .rev()
            .take(100)
            .take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'.');
        let start = at - before.count();
        let word_at =
            |from: usize| &text[from..from + text[from..].find(|letter| !is_word(letter)).unwrap_or(text.len() - from)];
        if let Some(from) = separator(&text[end..]).map(|length| end + length).filter(|from| is_version(word_at(*from)))
        {
            let version = from..from + word_at(from).len();
            let resource = if text[version.end..].starts_with(['/', '.']) { word_at(version.end + 1) } else { "" };
            return Some(Mention { group: &text[start..end], whole: start..version.end, version, resource });
        }
        let mut parts = text[start..end].splitn(3, '.');
        let (resource, version, group) = (parts.next()?, parts.next().filter(|part| is_version(part))?, parts.next()?);
        let version_start = start + resource.len() + 1;
        Some(Mention { group, version: version_start..version_start + version.len(), whole: start..end, resource })
    })
}

fn around<'t>(text: &'t str, range: &Range<usize>, distance: usize) -> (&'t str, &'t str) {
    (
        &text[text.ceil_char_boundary(range.start.saturating_sub(distance))..range.start],
        &text[range.end..text.floor_char_boundary(range.end + distance)],
    )
}

/// The kind that the mention names, else the group's only one, else the nearest that the text names.
fn kind_of<'c>(context: &Context<'c>, text: &str, mention: &Mention<'_>) -> Option<&'c Kind> {
    let kinds: Vec<&Kind> = context.catalog.kinds().filter(|kind| kind.group == mention.group).collect();
    let is_named =
        |kind: &&&Kind| [&kind.name, &kind.plural].iter().any(|name| name.eq_ignore_ascii_case(mention.resource));
    if let Some(kind) = kinds.iter().find(is_named).or(kinds.first().filter(|_| kinds.len() == 1)) {
        return Some(kind);
    }
    let mut following = text[mention.whole.end..].lines().take(8).take_while(|line| !line.starts_with("---"));
    // Where a template writes the kind, the words around may belong to another branch.
    if following.find_map(|line| line.trim_start().strip_prefix("kind:")).is_some_and(|it| Unknown::Template.is_in(it))
    {
        return None;
    }
    let (before, after) = around(text, &mention.whole, NEIGHBOURHOOD);
    let (before, after) = (before.rsplit("---").next()?, after.split("---").next()?);
    let lines = |between: &str| between.matches('\n').count();
    let distances = kinds.into_iter().filter_map(|kind| {
        let names = [kind.name.as_str(), kind.plural.as_str()];
        let later = names.iter().filter_map(|name| after.find(name)).map(|at| (lines(&after[..at]), false, at));
        let earlier = names
            .iter()
            .filter_map(|name| before.rfind(name))
            .map(|at| (lines(&before[at..]), true, before.len() - at));
        Some((later.chain(earlier).min().filter(|(lines, ..)| *lines <= 2)?, kind))
    });
    distances.min_by_key(|(distance, _)| *distance).map(|(_, kind)| kind)
}

/// Whether a template picks among versions by what the cluster serves, and has a branch that works at the target.
pub fn is_deliberate_branch(context: &Context<'_>, file: &SourceFile, document: &Document, api: Api<'_>) -> bool {
    let text = &file.text[document.span.range()];
    let works = |version: &str| {
        let kinds = context
            .catalog
            .kinds()
            .filter(|kind| kind.group == api.group && (api.kind.is_empty() || kind.name == api.kind));
        kinds.into_iter().any(|kind| context.target.release.serves(kind, version))
    };
    let versions = || {
        mentions(text, 0..text.len()).filter(|mention| mention.group == api.group).map(|mention| &text[mention.version])
    };
    document.templated
        && text.contains(".Capabilities")
        && versions().any(|version| version != api.version)
        && versions().any(works)
}

pub fn deliberate_branch(verdict: Verdict) -> Finding {
    let finding =
        verdict.into_reference(Severity::Info, "this template chooses its version by what the cluster serves");
    finding.remedy(Remedy::manual("drop the old branch once no cluster needs it"))
}

pub fn check(context: &Context<'_>, output: &mut Output) {
    output.gather(
        context.inventory.repository.files().par_iter().filter(|file| file.in_scope && file.mentions(DOMAIN)),
        |file, output| {
            for mention in file.passages().flat_map(|part| mentions(&file.text, part)) {
                if !context.inventory.usage.is_claimed(file.id, Span::new(mention.version.clone()))
                    && (file.is_prose() || !is_commented(&file.text, mention.whole.start))
                {
                    check_mention(context, file, &mention, output);
                }
            }
        },
    );
}

fn check_mention(context: &Context<'_>, file: &SourceFile, mention: &Mention<'_>, output: &mut Output) {
    let version = &file.text[mention.version.clone()];
    let kind = kind_of(context, &file.text, mention).filter(|kind| kind.lifecycle(version).is_some());
    let api = Api { group: mention.group, version, kind: kind.map_or("", |kind| &kind.name) };
    let span = Span::new(mention.whole.clone());
    let edit_group = EditGroup::at(file.id, span.start);
    let cluster_groups = context.cluster_groups(file.id);
    let located = |finding: Finding| finding.at(file.locate(span)).in_edit_group(edit_group);
    let document = file.document_at(span.start);
    if document.is_some_and(|document| is_deliberate_branch(context, file, document, api)) {
        return output.push_for(cluster_groups, |cluster_group| {
            Some(located(deliberate_branch(verdict::judge(context, cluster_group, api)?)))
        });
    }
    let line = around(&file.text, &mention.whole, NEIGHBOURHOOD).0.rsplit('\n').next().unwrap_or_default();
    let is_pattern: bool = mention.resource.is_empty() && !line.contains("APIVersions") && is_sought(line);
    let is_manifest = line.contains("apiVersion") && !line.contains("APIVersions");
    // Such as a value in a policy, which may well be there to ban the version.
    let is_bare: bool = file.kind == FileKind::Manifest
        && mention.resource.is_empty()
        && !["apiVersion", "APIVersions", "lookup"].iter().any(|word| line.contains(word));
    let to = destination::destination_in(context, cluster_groups, api);
    let mut remedy = destination::remedy(context, api, to, |to| {
        vec![Edit::replace(file.id, Span::new(mention.version.clone()), to)]
    });
    if let Some(obstacle) = obstacle(context, file, mention, api, is_manifest).filter(|_| !remedy.edits.is_empty()) {
        remedy = Remedy { held_back: (!file.is_prose()).then_some(obstacle), ..Remedy::manual(remedy.description) };
    }
    if (is_pattern || is_bare) && !remedy.edits.is_empty() {
        remedy.applicability = if is_pattern { Applicability::Manual } else { Applicability::Unsafe };
        remedy.held_back = Some("it may be meant to find or to ban the old version".to_owned());
    }
    // A patch that could not be read as YAML still has to match its base.
    let builds = context.inventory.graph.configured_by(file.id);
    let is_unread_patch = is_manifest && !is_pattern && !file.is_kustomization() && !builds.is_empty() && to.is_some();
    if is_unread_patch {
        let inventory = context.inventory;
        let resources =
            inventory.graph.patched_by(builds).into_iter().flat_map(|build| &inventory.graph.builds[build].resources);
        let bases = resources.flat_map(|file| &inventory.usage.manifests[inventory.usage.manifests_in(*file)]);
        bases
            .filter(|base| (base.api.group, base.api.version) == (api.group, api.version))
            .for_each(|base| output.tie(edit_group, EditGroup::of_manifest(base)));
        remedy = Remedy {
            held_back: Some("this patch could not be read as YAML; name it .yaml".to_owned()),
            ..Remedy::manual(remedy.description)
        };
    }
    let is_prose = file.is_prose() && builds.is_empty();
    let (ceiling, effect) = match () {
        () if is_prose => (Severity::Info, "this text still names it"),
        () if line.contains("lookup") => (Severity::Error, "this `lookup` then fails"),
        () if line.contains("APIVersions") => {
            (Severity::Error, "this test then turns false, and what it guards is silently left out")
        }
        () if is_pattern => (Severity::Warning, "this search or comparison then finds nothing"),
        () if is_bare => (Severity::Warning, "whatever uses this string then finds nothing"),
        () => (Severity::Error, "a request at this version then fails"),
    };
    let start = output.findings.len();
    output.push_for(cluster_groups, |cluster_group| {
        let verdict = verdict::judge(context, cluster_group, api)
            .filter(|verdict| !is_prose || verdict.rule == Rule::ApiRemoved)?;
        let mut finding: Finding =
            if is_manifest && !is_prose { verdict.into_finding() } else { verdict.into_reference(ceiling, effect) };
        if is_pattern {
            finding.severity = finding.severity.min(ceiling);
        }
        Some(located(finding.remedy(remedy.clone())))
    });
    if output.findings.len() > start && line.contains("APIVersions") && remedy.waits_for.is_none() {
        let usage = &context.inventory.usage;
        let guarded = usage.manifests[usage.manifests_in(file.id)]
            .iter()
            .filter(|manifest| (manifest.api.group, manifest.api.version) == (api.group, api.version));
        guarded.for_each(|manifest| output.tie(edit_group, EditGroup::of_manifest(manifest)));
    }
}

/// Why changing the text alone is not enough, or not safe.
fn obstacle(
    context: &Context<'_>,
    file: &SourceFile,
    mention: &Mention<'_>,
    api: Api<'_>,
    is_manifest: bool,
) -> Option<String> {
    const EDITED: [&str; 7] = [".sh", ".bash", ".mk", "Makefile", ".jsonnet", ".libsonnet", ".cue"];
    if [".tf", ".hcl", ".tftpl"].iter().any(|end| file.name.ends_with(end)) {
        return Some("Terraform may plan to replace the object, and deleting a HelmRelease uninstalls it".to_owned());
    }
    if file.kind == FileKind::Text && !EDITED.iter().any(|end| file.name.ends_with(end)) && !file.text.starts_with("#!")
    {
        return Some("only manifests, templates and scripts are rewritten".to_owned());
    }
    if file.text[mention.whole.clone()].contains("${") {
        return Some("it is only a variable's default, so change it wherever that variable is set too".to_owned());
    }
    if file.document_at(mention.whole.start as u32).is_some_and(Document::is_broken) && is_manifest {
        return Some("its document is not valid YAML, so what must change with it is not known".to_owned());
    }
    let rest = file.text[mention.whole.end..].split("\n---").next().unwrap_or_default();
    let object = [around(&file.text, &mention.whole, NEIGHBOURHOOD).0, &rest[..rest.floor_char_boundary(64 << 10)]];
    let rows = context.catalog.migrations.fields_of(api.group, api.kind).filter(|_| is_manifest);
    let is_set = |name: &str| {
        object.iter().any(|text| {
            text.match_indices(name)
                .any(|(at, _)| text[at + name.len()..].trim_start_matches(['"', ' ']).starts_with([':', '=']))
        })
    };
    let field = rows
        .filter(|row| row.cut_off.is_some() || !["interval", "recreate", "skipCRDs"].contains(&row.name()))
        .find(|row| is_set(row.name()))?;
    Some(format!("its `{}` must be migrated with it. {}", field.name(), field.advice))
}
