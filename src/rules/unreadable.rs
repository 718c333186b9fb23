//! What the scanned files and the catalog leave unchecked.

use super::{Context, Output};
use crate::catalog::Coverage;
use crate::finding::{counted, listed};
use crate::inventory::{FileKind, Gap, Place, SourceFile};
use crate::yaml::{Document, Encoding, Span};

pub fn check(context: &Context<'_>, output: &mut Output) {
    let mut templates: Vec<&str> = Vec::new();
    for file in context.inventory.repository.in_scope().filter(|file| file.kind == FileKind::Manifest) {
        if !(file.is_named
            || file.is_kustomization()
            || file.mentions("fluxcd.io/v")
            || file.mentions("toolkit.fluxcd.io"))
        {
            continue;
        }
        if let Encoding::Invalid { first_bad_line } = file.encoding {
            output.gaps.push(Gap::new(format!("{}:{first_bad_line}", file.name), "it is not valid UTF-8 or UTF-16"));
        }
        for document in file.documents() {
            match &document.root {
                Err(_) if is_template(file, document) => templates.push(&file.name),
                // Editors' and bots' settings are JSON with comments, and only name Flux in passing.
                Err(_) if !file.is_named && !file.is_kustomization() && !file.mentions("apiVersion") => {}
                Err(error) => output.gaps.push(Gap::new(
                    file.locate(Span::new(error.offset..error.offset)).to_string(),
                    format!("it is not valid YAML: {error}"),
                )),
                Ok(_) => {}
            }
        }
        if is_cluster_dump(file) {
            let why = "it is output of `kubectl get`, which shows the version that was read, not the one written; use --cluster or --snapshot";
            output.gaps.push(Gap::new(format!("drift and written versions in {}", file.name), why));
        }
    }
    templates.dedup();
    if !templates.is_empty() {
        output.notes.push(format!(
            "only API versions were checked in {} that cannot be read without rendering: {}",
            counted(templates.len(), "template"),
            listed(&templates, 3)
        ));
    }
    for (cluster, _) in context.inventory.live().filter(|(cluster, install)| {
        cluster.gaps.is_empty() && install.served.is_empty() && cluster.flux_objects.is_empty()
    }) {
        let gap = Gap::new("Flux", "this cluster has none of its CRDs; check the context");
        output.gaps.push(Gap { cluster: Some(cluster.name.clone()), ..gap });
    }
    check_catalog(context, output);
}

/// `{{` inside a string does not make a broken manifest a template.
fn is_template(file: &SourceFile, document: &Document) -> bool {
    let starts_with_action = |line: &str| {
        ["{{-", "{{ if", "{{if", "{{ range", "{{ end", "{{end", "{%"].iter().any(|open| line.starts_with(open))
    };
    let is_plain_name = [".yaml", ".yml", ".json"].iter().any(|end| file.name.to_lowercase().ends_with(end));
    document.templated
        && (!is_plain_name
            || file.name.contains("templates/")
            || file.text[document.span.range()].lines().any(starts_with_action))
}

fn is_cluster_dump(file: &SourceFile) -> bool {
    let is_live = |object: &Place<'_>| {
        object.node.str_at("metadata.uid").is_some() && object.node.str_at("metadata.resourceVersion").is_some()
    };
    file.mentions("resourceVersion")
        && Place::objects(file).any(|object| is_live(&object) && (file.is_named || !object.path.is_empty()))
}

fn check_catalog(context: &Context<'_>, output: &mut Output) {
    let catalog = context.catalog;
    let newest = &catalog.newest().version;
    for install in context.inventory.installs.iter().filter(|install| install.is_newer_than(catalog)) {
        let what = install
            .version
            .as_ref()
            .filter(|version| *version > newest)
            .map_or_else(|| "a part of Flux".to_owned(), |version| format!("Flux {version}"));
        let why = format!("it is newer than the catalog, which ends at {newest}; `fluxaudit catalog update` adds it");
        output
            .gaps
            .push(Gap { cluster: Some(install.name.clone()).filter(|name| !name.is_empty()), ..Gap::new(what, why) });
    }
    let used = context
        .all_readers()
        .iter()
        .map(|reader| context.judge(reader))
        .chain(context.target.named.then_some(context.target.release));
    for release in used.filter(|release| release.coverage == Coverage::Partial) {
        output.notes.push(format!(
            "Flux {} is in the catalog from its release notes, without CRDs of its own",
            release.version
        ));
    }
    if context.all_readers().iter().any(|reader| reader.installed.is_none()) {
        output.notes.push(format!(
            "the installed Flux is unknown, so findings are judged against {}; name it with --current",
            context.target.release.version
        ));
    }
}
