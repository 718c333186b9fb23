//! The `postBuild` variables of one Kustomization: from Git, from a cluster, or from the user.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::known::Known;
use super::substitute::Variable;
use crate::inventory::{
    BuiltObject, Cluster, Concealer, ObjectKey, Sensitive, VariableSource, Variables, is_variable_name,
};
use crate::yaml::{Node, Unknown};

/// None is a value that cannot be read.
pub type Data = BTreeMap<String, Option<String>>;

/// What the user gave, since Git lacks it.
#[derive(Clone, Default)]
pub struct Given {
    pub values: BTreeMap<String, Sensitive>,
    /// ConfigMaps and Secrets.
    pub objects: Vec<Node>,
}

impl fmt::Debug for Given {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_set().entries(self.values.keys()).finish_non_exhaustive()
    }
}

impl Given {
    /// Withholds every value that does not come from the scanned files.
    pub fn concealer(&self, clusters: &[Cluster]) -> Concealer {
        let sources = clusters.iter().flat_map(|cluster| &cluster.variable_sources);
        let live = sources.flat_map(|source| live_data(&source.variables).map(|data| (data, &*source.key.kind)));
        let files = self.objects.iter().map(|object| (data_of(object), object.str_at("kind").unwrap_or_default()));
        let held = live.chain(files).flat_map(|(data, kind)| data.into_values().flatten().map(move |it| (it, kind)));
        let held: Vec<(String, &str)> = held.collect();
        let named = self.values.values().filter_map(Sensitive::reveal).map(|value| (value, true));
        let values = held.iter().map(|(value, kind)| (value.as_str(), *kind == "Secret")).chain(named);
        Concealer::default().with_values("variable", values)
    }

    pub fn object(&self, key: &ObjectKey) -> Option<&Node> {
        self.objects.iter().rfind(|object| {
            let own = ObjectKey::of(object);
            own.kind == key.kind && own.name == key.name && (own.namespace.is_empty() || own.namespace == key.namespace)
        })
    }
}

fn scalar(node: &Node) -> String {
    node.as_str().map_or_else(|| serde_json::json!(node).to_string(), str::to_owned)
}

fn entries(map: &Node, decode: impl Fn(String) -> Option<String>) -> impl Iterator<Item = (String, Option<String>)> {
    // An encrypted dotenv file keeps SOPS' own settings among its keys.
    let is_setting = |key: &str| key.starts_with("sops_") && map.get("sops_mac").is_some();
    let entries = map.entries().iter().filter(move |entry| !is_setting(&entry.key));
    entries.map(move |entry| {
        let text: String = if entry.value.is_null() { String::new() } else { scalar(&entry.value) };
        (entry.key.to_string(), decode(text).filter(|value| !Unknown::outlasts_build(value)))
    })
}

pub fn data_of(object: &Node) -> Data {
    let decode = |text: String| String::from_utf8(STANDARD.decode(text.replace('\n', "")).ok()?).ok();
    match object.str_at("kind") {
        Some("Secret") => entries(object.at("data"), decode).chain(entries(object.at("stringData"), Some)).collect(),
        Some("SealedSecret") => entries(object.at("spec.encryptedData"), |_| None).collect(),
        _ => entries(object.at("data"), Some).collect(),
    }
}

fn live_data(variables: &Variables) -> Option<Data> {
    let Variables::Read(read) = variables else { return None };
    Some(read.iter().map(|(name, value)| (name.clone(), value.reveal().map(str::to_owned))).collect())
}

#[derive(Default)]
pub struct Values {
    /// Each value, or the source that hides it.
    named: BTreeMap<String, Result<String, ObjectKey>>,
    /// Sources of which not even the names are known. They may set any variable.
    unread: Vec<ObjectKey>,
    /// An unknown parent may patch in more `substituteFrom` entries.
    is_open: bool,
}

impl Values {
    fn add(&mut self, source: &ObjectKey, data: Data) {
        let value = |value: Option<String>| value.map(|it| it.replace('\n', "")).ok_or_else(|| source.clone());
        self.named.extend(data.into_iter().map(|(name, it)| (name, value(it))));
    }

    /// As they will be once the tree is applied.
    pub fn in_tree(definition: &Node, is_exact: bool, known: &Known, given: &Given, live: Option<&Cluster>) -> Self {
        let mut values = Values { is_open: !is_exact, ..Values::default() };
        for key in VariableSource::keys_for(definition) {
            if key.kind == "Kustomization" {
                let inline: Data = entries(definition.at("spec.postBuild.substitute"), Some).collect();
                values.add(&key, if inline.is_empty() { live_values(live, &key).unwrap_or_default() } else { inline });
                continue;
            }
            let in_git: Option<Arc<BuiltObject>> = known.get(&key);
            // Git often holds an empty one, for a person or a controller to fill.
            let in_git: Option<Data> = in_git.map(|object| data_of(&object.node)).filter(|data| !data.is_empty());
            match (in_git, given.object(&key).map(data_of).or_else(|| live_values(live, &key))) {
                (Some(mut data), Some(other)) => {
                    let hidden = data.iter_mut().filter(|(_, value)| value.is_none());
                    hidden.for_each(|(name, value)| *value = other.get(name).cloned().flatten());
                    values.add(&key, data);
                }
                (Some(data), None) | (None, Some(data)) => values.add(&key, data),
                (None, None) if matches!(live.and_then(|it| it.variables(&key)), Some(Variables::Missing)) => {}
                (None, None) => values.unread.push(key),
            }
        }
        if !definition.at("spec.postBuild").is_null() {
            for (name, value) in given.values.iter().filter_map(|(name, value)| Some((name, value.reveal()?))) {
                if !matches!(values.named.get(name), Some(Ok(_))) {
                    values.named.insert(name.clone(), Ok(value.replace('\n', "")));
                }
            }
        }
        values
    }

    /// As a cluster holds them now. The error says why Flux cannot substitute.
    pub fn in_cluster(definition: &Node, cluster: &Cluster) -> Result<Self, String> {
        let references: &[Node] = definition.at("spec.postBuild.substituteFrom").items();
        let is_optional = |key: &ObjectKey| {
            let mut named = references.iter().filter(|reference| reference.str_at("name") == Some(&key.name));
            named.any(|reference| reference.at("optional").as_bool() == Some(true))
        };
        let mut values = Values::default();
        for key in VariableSource::keys_for(definition) {
            match (cluster.variables(&key), live_values(Some(cluster), &key)) {
                (_, Some(data)) => values.add(&key, data),
                (Some(Variables::Missing), _) if is_optional(&key) => {}
                (Some(Variables::Missing), _) => return Err(format!("{key}, which holds its variables, is missing")),
                // It may override any that came before.
                _ => values = Values { unread: vec![key], ..Values::default() },
            }
        }
        Ok(values)
    }

    pub fn get(&self, name: &str) -> Variable<'_> {
        match self.named.get(name) {
            Some(Ok(value)) => Variable::Set(value),
            None if self.unread.is_empty() && !self.is_open => Variable::Unset,
            _ => Variable::Unknown,
        }
    }

    /// The sources that would tell its value, where that is unknown.
    pub fn sources_of(&self, name: &str) -> &[ObjectKey] {
        match self.named.get(name) {
            Some(Ok(_)) => &[],
            Some(Err(source)) => std::slice::from_ref(source),
            None => &self.unread,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.named.is_empty() && self.unread.is_empty()
    }

    pub fn invalid_name(&self) -> Option<&str> {
        self.named.keys().map(String::as_str).find(|name| !is_variable_name(name))
    }
}

fn live_values(cluster: Option<&Cluster>, key: &ObjectKey) -> Option<Data> {
    live_data(cluster?.variables(key)?)
}
