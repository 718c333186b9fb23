//! Names a finding by what it is about, not by its line, its wording or the layout of its file.

use std::collections::HashMap;

use rayon::prelude::*;
use sha2::{Digest, Sha256};

use crate::catalog::Rule;
use crate::finding::Finding;
use crate::inventory::{Gap, Location, Repository, SourceFile};
use crate::yaml::{Node, Span};

fn digest(parts: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part.as_bytes());
        hasher.update([0]);
    }
    let head: [u8; 16] = *hasher.finalize().first_chunk().expect("SHA-256 has 32 bytes");
    format!("{:032x}", u128::from_be_bytes(head))
}

/// The path from the root of the Git repository, which is the same from every working directory.
pub fn repository_path(location: &Location, repository: &Repository) -> String {
    let path = &repository.file(location.id).path;
    let checkout = repository.checkout_of(path).filter(|checkout| checkout.is_git);
    let relative = checkout.and_then(|checkout| path.strip_prefix(&checkout.root).ok());
    relative.map_or_else(|| location.file.to_string(), |relative| relative.to_string_lossy().into_owned())
}

/// The same wherever the finding is. Like findings in one object share it.
pub fn subject(finding: &Finding, repository: &Repository) -> String {
    let rule = finding.rule.family();
    let object = finding.object.as_ref().filter(|_| finding.operation.is_none());
    let object = object.map(ToString::to_string).unwrap_or_default();
    let position =
        finding.location.as_ref().map(|at| position(repository.file(at.id), finding.operation.unwrap_or(at.span)));
    let mut position: String = position.unwrap_or_default();
    // Every entry of every kustomization has the same keys, so the entry itself tells two failures apart.
    if let Some(at) = finding.location.as_ref().filter(|_| finding.rule == Rule::BuildFailed && object.is_empty()) {
        position += repository.file(at.id).text.get(at.span.range()).unwrap_or_default();
    }
    let drift = finding.drift.as_deref();
    let (field, manager) = drift.map_or(("", ""), |drift| (&drift.field, drift.manager.as_deref().unwrap_or_default()));
    digest(&[rule, &object, &position, finding.change.as_deref().unwrap_or_default(), field, manager])
}

/// One for each finding, and no two alike.
pub fn fingerprints(findings: &[Finding], repository: &Repository) -> Vec<String> {
    let name = |finding: &Finding| {
        let file = finding.location.as_ref().map(|location| repository_path(location, repository));
        (file.or_else(|| finding.cluster.clone()).unwrap_or_default(), subject(finding, repository))
    };
    let names: Vec<(String, String)> = findings.par_iter().map(name).collect();
    let mut seen: HashMap<&(String, String), usize> = HashMap::new();
    let numbered = names.iter().map(|name| {
        let occurrence = seen.entry(name).and_modify(|count| *count += 1).or_default();
        digest(&[&name.0, &name.1, &occurrence.to_string()])
    });
    numbered.collect()
}

pub fn gap_fingerprint(gap: &Gap) -> String {
    digest(&[gap.cluster.as_deref().unwrap_or_default(), &gap.what, &gap.why])
}

/// The keys that lead to `span`, and the API version that stands there. Other values may change, or be secret.
fn position(file: &SourceFile, span: Span) -> String {
    let document = file.document_at(span.start);
    let mut node: Option<&Node> = document.and_then(|document| document.root.as_ref().ok());
    let mut keys: Vec<&str> = Vec::new();
    let mut token: &str = file.text.get(span.range()).unwrap_or_default();
    while let Some(parent) = node {
        if let Some(entry) = parent.entries().iter().find(|it| it.key_span == span || it.value.span().contains(span)) {
            keys.push(&entry.key);
            node = Some(&entry.value);
            if entry.key_span != span {
                continue;
            }
            token = "";
            break;
        }
        let items = parent.items();
        node =
            items.get(items.partition_point(|item| item.span().end < span.end)).filter(|it| it.span().contains(span));
        match parent.as_str() {
            _ if node.is_some() => {}
            // In a patch that is written as a quoted string, every node has the span of the whole.
            Some(_) if !parent.embedded().is_empty() => return keys.join("."),
            Some(text) if parent.span() == span => token = text,
            // A comment belongs to no node.
            None if parent.span() != span => keys.clear(),
            _ => {}
        }
    }
    let is_version = token.strip_prefix('v').is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    let names_api = keys.last() == Some(&"apiVersion")
        || (is_version && keys.last() == Some(&"version"))
        || (token.contains("fluxcd.io/v") && !token.contains(char::is_whitespace));
    format!("{}={}", keys.join("."), if names_api { token } else { "" })
}
