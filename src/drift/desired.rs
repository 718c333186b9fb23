//! What the controllers do to a built or stored manifest before they apply it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow, bail, ensure};
use semver::Version;
use serde_json::{Value, json};

use super::normalise::normalise;
use super::reconciler::KUSTOMIZE_PREFIX;
use super::substitute::{Strictness, Variable, expand};
use crate::inventory::{
    Cluster, ObjectKey, Packed, Render, Sensitive, StoredRelease, VariableSource, Variables, split_api_version,
};
use crate::yaml::Unknown;

use crate::yaml::{self, Node};

/// The variables of one Kustomization. None is a value that could not be read.
#[derive(Default)]
struct Values {
    known: BTreeMap<String, Option<String>>,
    /// An unread source may set any name that no later source sets.
    is_open: bool,
}

impl Values {
    fn of(cluster: &Cluster, kustomization: &Node) -> Result<Self> {
        let references: &[Node] = kustomization.at("spec.postBuild.substituteFrom").items();
        let is_optional = |key: &ObjectKey| {
            let mut named = references.iter().filter(|reference| reference.str_at("name") == Some(&key.name));
            named.any(|reference| reference.at("optional").as_bool() == Some(true))
        };
        let mut values = Values::default();
        for key in VariableSource::keys_for(kustomization) {
            match cluster.variables(&key) {
                Some(Variables::Read(read)) => {
                    let joined =
                        read.iter().map(|(name, it)| (name.clone(), it.reveal().map(|it| it.replace('\n', ""))));
                    values.known.extend(joined);
                }
                Some(Variables::Missing) => ensure!(is_optional(&key), "{key}, which holds its variables, is missing"),
                Some(Variables::Unread) | None => values = Values { known: BTreeMap::new(), is_open: true },
            }
        }
        let is_word = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        match values.known.keys().find(|name| !is_word(name) || name.starts_with(|it: char| it.is_ascii_digit())) {
            Some(name) => bail!("`{name}` is not a valid variable name, so Flux refuses to substitute"),
            None => Ok(values),
        }
    }

    fn get(&self, name: &str) -> Variable<'_> {
        match self.known.get(name) {
            Some(Some(value)) => Variable::Set(value),
            None if !self.is_open => Variable::Unset,
            _ => Variable::Unknown,
        }
    }
}

pub struct PostBuild<'k> {
    pub cluster: &'k Cluster,
    pub kustomization: &'k Node,
    pub release: &'k Version,
    pub strictness: Strictness,
}

pub struct Finished {
    pub object: Value,
    /// The pieces of it that were made from a variable's value.
    pub inserted: Vec<String>,
}

impl PostBuild<'_> {
    /// As [`Self::objects`], by key and safe to show. Fails unless they are the objects of `inventory`.
    pub fn render(&self, built: &str, inventory: &[ObjectKey]) -> Result<Render> {
        let mut unmatched: BTreeSet<&ObjectKey> = inventory.iter().collect();
        let mut objects: Vec<Finished> = self.objects(built)?;
        if self.kustomization.at("spec.decryption").is_mapping() {
            let renames: Vec<(String, String)> =
                objects.iter().filter_map(|it| self.true_name(&it.object, inventory)).collect();
            if !renames.is_empty() {
                objects = self
                    .objects(&renames.iter().fold(built.to_owned(), |text, (ours, flux)| text.replace(ours, flux)))?;
            }
        }
        let mut render = Render::default();
        let mut has_unknown_names: bool = false;
        for Finished { object, inserted } in objects {
            let key: ObjectKey = self.key(&object);
            if Unknown::Unresolved.is_in(&key.name) || Unknown::Unresolved.is_in(&key.namespace) {
                has_unknown_names = true;
                continue;
            }
            ensure!(
                unmatched.remove(&key),
                "the render holds a {} that the inventory lacks, so it is not what Flux applied",
                key.kind
            );
            let mut node: Node = serde_json::from_value(object)?;
            render.placeholders_agree = self.cluster.conceal(&mut node);
            render.inserted.insert(key.clone(), inserted.into_iter().map(Sensitive::new).collect());
            render.objects.insert(key, Packed::new(&node));
        }
        match unmatched.first().filter(|_| !has_unknown_names) {
            Some(key) => bail!("the render lacks {key} of the inventory, so it is not what Flux applied"),
            None => Ok(render),
        }
    }

    /// kustomize gives a namespace to every kind that it does not know.
    fn key(&self, object: &Value) -> ObjectKey {
        let text = |pointer: &str| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let (group, kind) = (split_api_version(text("/apiVersion")).0, text("/kind"));
        let is_namespaced: bool = self.cluster.kind(group, kind).is_none_or(|kind| kind.namespaced);
        ObjectKey::new(
            group,
            kind,
            if is_namespaced { text("/metadata/namespace") } else { "" },
            text("/metadata/name"),
        )
    }

    /// A Secret generated from encrypted files has another hash in its name than the one that Flux, decrypting, gets.
    fn true_name(&self, object: &Value, inventory: &[ObjectKey]) -> Option<(String, String)> {
        let stem = |key: &ObjectKey| {
            let (stem, _) = key.name.rsplit_once('-').filter(|(_, hash)| hash.len() == 10 && key.is("", "Secret"))?;
            Some((key.namespace.clone(), stem.to_owned()))
        };
        let ours: ObjectKey = self.key(object);
        let own_stem = stem(&ours).filter(|_| !inventory.contains(&ours))?;
        let flux: &ObjectKey = inventory.iter().find(|key| stem(key).as_ref() == Some(&own_stem))?;
        Some((ours.name.into(), flux.name.to_string()))
    }

    /// The objects that Flux applies, given what kustomize printed.
    pub fn objects(&self, built: &str) -> Result<Vec<Finished>> {
        let values: Values = Values::of(self.cluster, self.kustomization)?;
        let always: bool = self.kustomization.str_at("spec.postBuild.substituteStrategy") == Some("Always");
        let substitutes: bool = always || values.is_open || !values.known.is_empty();
        let mut finished: Vec<Finished> = Vec::new();
        for document in yaml::parse(built) {
            let root: Node = document.root?;
            let key = ObjectKey::of(&root);
            let is_named: bool = root.get("apiVersion").is_some() && !key.kind.is_empty() && !key.name.is_empty();
            ensure!(is_named, "an object lacks apiVersion, kind or metadata.name");
            let opts_out = |place: &str| {
                root.at(place).get(&format!("{KUSTOMIZE_PREFIX}substitute")).and_then(Node::as_str) == Some("disabled")
            };
            let (mut object, inserted) =
                if substitutes && !opts_out("metadata.labels") && !opts_out("metadata.annotations") {
                    self.substitute(&built[document.span.range()], &values)
                        .map_err(|error| anyhow!("{key}: {error}"))?
                } else {
                    (serde_json::to_value(&root)?, Vec::new())
                };
            if !key.is("kustomize.config.k8s.io", "Kustomization") {
                self.label(&mut object)?;
                finished.push(Finished { object, inserted });
            }
        }
        Ok(finished)
    }

    fn substitute(&self, text: &str, values: &Values) -> Result<(Value, Vec<String>)> {
        let expansion = expand(text, self.strictness, &|name| values.get(name))?;
        // The parser's own message could quote a value.
        match yaml::parse(&expansion.text).into_iter().next().filter(|it| !it.templated).map(|it| it.root) {
            Some(Ok(root)) if root.at("metadata").is_mapping() => {
                Ok((yaml::with_yaml_1_1_booleans(&root), expansion.inserted))
            }
            _ => bail!("it is no longer valid YAML once its variables are substituted"),
        }
    }

    fn label(&self, object: &mut Value) -> Result<()> {
        let own = ObjectKey::of(self.kustomization);
        let labels = [("name", own.name), ("namespace", own.namespace)];
        add_metadata(
            &mut object["metadata"],
            "labels",
            labels.map(|(key, it)| (format!("{KUSTOMIZE_PREFIX}{key}"), json!(it))),
        );
        normalise(object, self.release);
        // An encrypted dotenv file keeps SOPS' own settings among its keys.
        if let Some(data) =
            object.get_mut("data").and_then(Value::as_object_mut).filter(|it| it.contains_key("sops_mac"))
        {
            data.retain(|key, _| !key.starts_with("sops_"));
        }
        let common: Value = serde_json::to_value(self.kustomization.at("spec.commonMetadata"))?;
        for place in ["labels", "annotations"] {
            add_metadata(&mut object["metadata"], place, common[place].as_object().cloned().unwrap_or_default());
        }
        Ok(())
    }
}

/// An object of a stored Helm manifest, as helm-controller compares it.
pub fn finish_helm_object(object: &mut Value, stored: &StoredRelease, release: &Version) {
    if let Some(metadata) = object.get_mut("metadata") {
        add_metadata(metadata, "labels", [("app.kubernetes.io/managed-by".to_owned(), json!("Helm"))]);
        let annotations = [("name", &stored.name), ("namespace", &stored.namespace)];
        add_metadata(
            metadata,
            "annotations",
            annotations.map(|(key, it)| (format!("meta.helm.sh/release-{key}"), json!(it))),
        );
    }
    normalise(object, release);
}

/// Sets labels or annotations.
pub fn add_metadata(metadata: &mut Value, place: &str, entries: impl IntoIterator<Item = (String, Value)>) {
    let Some(metadata) = metadata.as_object_mut() else { return };
    for (key, value) in entries {
        let map: &mut Value = metadata.entry(place).or_insert(Value::Null);
        if !map.is_object() {
            *map = json!({});
        }
        map[key] = value;
    }
}
