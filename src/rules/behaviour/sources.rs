//! The keys of the Secrets and ConfigMaps that the scanned files define. SOPS leaves keys readable.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use crate::inventory::{FileNode, Repository, SourceFile};
use crate::yaml::Node;

pub struct Source<'a> {
    pub namespace: Option<&'a str>,
    pub keys: Vec<&'a str>,
}

/// By kind and name. Several files may define one name, for different clusters or as patches.
pub struct Sources<'a>(BTreeMap<(&'a str, &'a str), Vec<Source<'a>>>);

impl<'a> Sources<'a> {
    pub fn named(repository: &'a Repository, names: &BTreeSet<String>) -> Self {
        const KINDS: [&str; 3] = ["Secret", "ConfigMap", "Generator"];
        let files = repository.files().par_iter().filter(|file| !names.is_empty() && file.mentions_any(KINDS));
        let files = files.filter(|file| file.mentions_any(names));
        let mut by_name: BTreeMap<(&str, &str), Vec<Source<'a>>> = BTreeMap::new();
        for (identity, source) in files.flat_map_iter(|file| defined_in(repository, file)).collect::<Vec<_>>() {
            by_name.entry(identity).or_default().push(source);
        }
        Self(by_name)
    }

    pub fn get<'s>(&'s self, kind: &'s str, name: &'s str) -> &'s [Source<'s>] {
        let by_name: &BTreeMap<(&str, &str), Vec<Source<'s>>> = &self.0;
        by_name.get(&(kind, name)).map_or(&[], Vec::as_slice)
    }
}

fn defined_in<'a>(repository: &'a Repository, file: &'a SourceFile) -> Vec<((&'a str, &'a str), Source<'a>)> {
    let mut found: Vec<((&str, &str), Source<'a>)> = Vec::new();
    for FileNode { node, .. } in FileNode::objects(file) {
        let keys_of = |fields: &[&str]| {
            fields.iter().flat_map(|field| node.at(field).entries()).map(|entry| entry.key.as_str()).collect()
        };
        let namespace: Option<&str> = node.str_at("metadata.namespace");
        let own = match node.str_at("kind") {
            Some(kind @ ("Secret" | "ConfigMap")) => Some((kind, keys_of(&["data", "stringData"]))),
            Some("SealedSecret") => Some(("Secret", keys_of(&["spec.encryptedData", "spec.template.data"]))),
            _ => None,
        };
        found.extend(
            own.zip(node.str_at("metadata.name"))
                .map(|((kind, keys), name)| ((kind, name), Source { namespace, keys })),
        );
        for (kind, list) in [("ConfigMap", "configMapGenerator"), ("Secret", "secretGenerator")] {
            let generators = node.at(list).items().iter().filter_map(|generator| {
                Some((generator.str_at("name")?, generated_keys(repository, file, generator)?))
            });
            found.extend(generators.map(|(name, keys)| ((kind, name), Source { namespace, keys })));
        }
    }
    found
}

/// None if one of its env files was not scanned.
fn generated_keys<'a>(repository: &'a Repository, file: &SourceFile, generator: &'a Node) -> Option<Vec<&'a str>> {
    let texts = |list: &str| generator.at(list).items().iter().filter_map(Node::as_str);
    let mut lines: Vec<&str> = texts("literals").collect();
    lines.extend(
        texts("files").map(|path| if path.contains('=') { path } else { path.rsplit('/').next().unwrap_or(path) }),
    );
    for path in texts("envs") {
        lines.extend(repository.find(&repository.resolve(file.directory(), path))?.text.lines());
    }
    Some(lines.into_iter().filter_map(|line| line.split('=').next()).map(str::trim).collect())
}
