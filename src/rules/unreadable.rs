//! What cannot be checked in the scanned files.

use super::{Context, Output};

use crate::finding::{counted, listed};
use crate::inventory::{FileKind, FileNode, Gap, SourceFile, capitalised_key, kustomization};
use crate::yaml::{Document, Encoding, Span, Unknown, template};

pub fn check(context: &Context<'_>, output: &mut Output) {
    let mut templates: Vec<&str> = Vec::new();
    let mut variable_versions: Vec<&str> = Vec::new();
    for file in
        context.inventory.repository.in_scope().filter(|file| file.kind == FileKind::Manifest && file.is_parsed())
    {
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
        if let Some(entry) = kustomization(file).and_then(capitalised_key) {
            let why = "it has a capitalised key, which kustomize accepts; start it in lower case to have it checked";
            output.gaps.push(Gap::new(file.locate(entry.key_span).to_string(), why));
        }
        if file.mentions_any([".fluxcd.io/${", ".fluxcd.io/{{"]) && !has_known_versions(context, file) {
            variable_versions.push(&file.name);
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
    if !variable_versions.is_empty() {
        let files = listed(&variable_versions, 3);
        output.notes.push(format!("objects whose API version is a variable were not checked in {files}"));
    }
}

/// Whether builds gave every version in the file its value.
fn has_known_versions(context: &Context<'_>, file: &SourceFile) -> bool {
    let is_open = |text: &str| Unknown::Variable.is_in(text) || Unknown::Unresolved.is_in(text);
    let mut built = FileNode::objects(file).flat_map(|object| context.inventory.applied.made_from(&object));
    context.unbuilt_cluster_groups_of(file.id).is_empty()
        && !built.any(|it| it.node().str_at("apiVersion").is_some_and(is_open))
}

/// `{{` inside a string does not make a broken manifest a template.
fn is_template(file: &SourceFile, document: &Document) -> bool {
    let starts_with_action = |line: &str| {
        ["{{-", "{{ if", "{{if", "{{ range", "{{ end", "{{end", "{%"].iter().any(|open| line.starts_with(open))
            || template::is_directive(line.trim_start())
    };
    let is_plain_name = [".yaml", ".yml", ".json"].iter().any(|end| file.name.to_lowercase().ends_with(end));
    document.templated
        && (!is_plain_name
            || file.name.contains("templates/")
            || file.text[document.span.range()].lines().any(starts_with_action))
}

fn is_cluster_dump(file: &SourceFile) -> bool {
    let is_live = |object: &FileNode<'_>| {
        object.node.str_at("metadata.uid").is_some() && object.node.str_at("metadata.resourceVersion").is_some()
    };
    file.may_hold_any(["resourceVersion"])
        && FileNode::objects(file).any(|object| (file.is_named || !object.path.is_empty()) && is_live(&object))
}
