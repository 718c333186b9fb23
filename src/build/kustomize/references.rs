//! What a kustomization names: remote addresses, and files of the source.

use serde_json::Value;

use super::Fault;
use crate::build::source::Artifact;
use crate::inventory::split_user;
use crate::yaml::{self, Encoding};

pub fn is_remote(reference: &str) -> bool {
    let lower: String = reference.to_lowercase();
    let has_user: bool = lower.split('/').next().is_some_and(|first| first.contains('@') && first.contains(['.', ':']));
    let is_file_name: bool = !lower.contains(['/', ':']);
    let has_scheme: bool =
        lower.contains("://") || ["git::", "gh:", "github.com"].iter().any(|it| lower.starts_with(it));
    !lower.contains("file://") && (has_scheme || (has_user && !is_file_name))
}

/// A remote reference as a report may show it: without credentials or parameters.
pub fn shown(reference: &str) -> String {
    let address: &str = reference.split('?').next().unwrap_or_default();
    let (scheme, rest) = address.split_at(address.find("://").map_or(0, |at| at + 3));
    format!("{scheme}{}", split_user(rest).1)
}

pub fn read_documents(artifact: &Artifact, path: &str) -> Result<Vec<Value>, Fault> {
    let bytes = read(artifact, path)?;
    let (text, _) = Encoding::decode(&bytes);
    documents(&text).map_err(|fault| Fault { file: Some(path.to_owned()), ..fault })
}

pub fn read(artifact: &Artifact, path: &str) -> Result<Vec<u8>, Fault> {
    artifact.read(path).map_err(|error| Fault::unavailable(format!("{error:#}")))
}

/// Kubernetes' YAML library, which reads kustomization files, takes `yes` and `off` for booleans.
pub fn documents(text: &str) -> Result<Vec<Value>, Fault> {
    let read = |document: yaml::Document| match document.root {
        Ok(mut root) if !document.templated => {
            yaml::read_old_booleans(&mut root);
            Ok(serde_json::json!(root))
        }
        Ok(_) => Err(Fault::broken("a file is a template, not YAML")),
        // That library accepts some duplicate keys, so only kustomize can tell whether the file is broken.
        Err(error) if error.cause.contains("twice") => Err(Fault::unavailable(format!("in a kustomization, {error}"))),
        Err(error) => Err(Fault::broken(format!("a file is not valid YAML: {error}"))),
    };
    yaml::parse(text).into_iter().map(read).collect()
}

pub fn missing(artifact: &Artifact, path: &str) -> Fault {
    match artifact.may_lack(path) {
        true => Fault::unavailable(format!("{path} is not among the files that are checked out")),
        false => Fault::broken(format!("{path} is not in the source: it is missing, a symbolic link, or ignored")),
    }
}
