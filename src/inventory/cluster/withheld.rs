//! Takes secret values out of objects.
//!
//! A value known to be secret becomes a numbered placeholder wherever it occurs, so two texts that went through the
//! same concealer are equal exactly when they were before. A field that is secret as a whole becomes [`WITHHELD`],
//! which says nothing. `Node::is_unknown` holds for both. Keys, names and Flux's own settings stay.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex, RegexBuilder};

use super::key::{ObjectKey, is_flux_family};
use crate::yaml::{self, Node, Value};

pub const WITHHELD: &str = "<<withheld>>";

/// Shorter values occur everywhere by chance.
const SHORTEST_SECRET: usize = 4;
const SHORTEST_SETTING: usize = 6;
const PATTERN_SIZE_LIMIT: usize = 256 << 20;

/// Fields that identify things or choose from a fixed set.
const NAMING_KEYS: &[&str] =
    &["apiVersion", "kind", "name", "namespace", "uid", "type", "protocol", "manager", "operation", "subresource"];
const NAMING_PREFIXES: &[&str] = &["fluxaudit/", "app.kubernetes.io/", "meta.helm.sh/", "helm.sh/chart"];
/// The fields of Flux's kinds that say what is applied, where and how.
#[rustfmt::skip]
const FLUX_SETTINGS: &[&str] = &[
    "path", "paths", "components", "targetNamespace", "storageNamespace", "releaseName", "namePrefix", "nameSuffix",
    "group", "version", "id", "v", "mode", "provider", "interval", "timeout", "retryInterval", "status", "reason",
    "crds", "serverSideApply", "postRenderStrategy", "deletionPolicy", "labelSelector", "annotationSelector",
    "revision", "lastAppliedRevision", "lastAttemptedRevision", "branch", "sparseCheckout", "fromPath", "toPath",
];

static URL_CREDENTIALS: LazyLock<Regex> = LazyLock::new(|| {
    let user_info = r"(://)(?:git@|([^/\s]+)@)";
    let parameter = r"(?i)([?&][\w.-]*(?:token|key|secret|passw|sig|auth|credential|code)[\w.-]*=)[^&\s]+";
    Regex::new(&format!("{user_info}|{parameter}")).expect("a valid pattern")
});
/// Switches, and quantities, which the server rewrites so that equal ones would get different numbers.
static NO_SECRET: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(true|false|[0-9.]+([KMGT]i|m))$").expect("a valid pattern"));

/// Whether nothing is known of the text, not even that it equals another.
pub fn is_opaque(text: &str) -> bool {
    text.contains(WITHHELD)
}

/// By default it withholds only what is secret by its place: Secret data, Helm values and credentials in URLs.
#[derive(Clone, Default)]
pub struct Concealer {
    layers: Vec<Arc<Layer>>,
    everything: bool,
}

struct Layer {
    label: &'static str,
    /// Sorted. A value's position is its number.
    values: Vec<String>,
    pattern: Regex,
}

impl fmt::Debug for Concealer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Concealer")
    }
}

impl Concealer {
    /// Also withholds these values, each given with whether it came from a Secret.
    pub fn with_values<'v>(&self, label: &'static str, values: impl Iterator<Item = (&'v str, bool)>) -> Self {
        let mut sought: BTreeSet<String> = BTreeSet::new();
        for (value, from_secret) in values {
            let shortest = if from_secret { SHORTEST_SECRET } else { SHORTEST_SETTING };
            // Templates indent the lines of a value, and Flux joins them.
            let joined = value.replace('\n', "");
            let forms = value.lines().chain([joined.as_str()]).map(str::trim);
            let forms = forms.filter(|form| form.len() >= shortest && !NO_SECRET.is_match(form));
            sought.extend(forms.map(|form| self.replace_values(form).into_owned()));
        }
        if sought.is_empty() {
            return self.clone();
        }
        let values: Vec<String> = sought.into_iter().collect();
        // In reverse order a value comes before its prefixes, so the longest match wins.
        let alternatives: Vec<String> = values.iter().rev().map(|value| regex::escape(value)).collect();
        let Ok(pattern) = RegexBuilder::new(&alternatives.join("|")).size_limit(PATTERN_SIZE_LIMIT).build() else {
            return Self::everything();
        };
        let mut wider = self.clone();
        wider.layers.push(Arc::new(Layer { label, values, pattern }));
        wider
    }

    /// For objects into which values went that could not be read: any text may be one of them.
    pub fn everything() -> Self {
        Self { layers: Vec::new(), everything: true }
    }

    pub fn conceal(&self, object: &mut Node) {
        let key = ObjectKey::of(object);
        withhold_by_place(&key, object);
        self.walk(object, is_flux_family(&key.group));
    }

    pub fn conceal_text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if self.everything && !matches!(text, "" | "true" | "false") {
            return Cow::Borrowed(WITHHELD);
        }
        let text = self.replace_values(text);
        if !text.contains("://") {
            return text;
        }
        let without_credentials = URL_CREDENTIALS.replace_all(&text, |found: &Captures<'_>| match found.get(3) {
            Some(parameter) => format!("{}{WITHHELD}", parameter.as_str()),
            None if found.get(2).is_some() => format!("://{WITHHELD}@"),
            None => found[0].to_owned(),
        });
        Cow::Owned(without_credentials.into_owned())
    }

    fn replace_values<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut text: Cow<'t, str> = Cow::Borrowed(text);
        for layer in &self.layers {
            let placeholder = |found: &Captures<'_>| {
                let number = layer.values.partition_point(|value| value.as_str() < &found[0]) + 1;
                format!("<<{}-{number}>>", layer.label)
            };
            if let Cow::Owned(replaced) = layer.pattern.replace_all(&text, placeholder) {
                text = Cow::Owned(replaced);
            }
        }
        text
    }

    fn walk(&self, node: &mut Node, in_flux_object: bool) {
        match &mut node.value {
            Value::Mapping(entries) => {
                for entry in entries {
                    if entry.key == "fieldsV1" {
                        self.conceal_item_keys(&mut entry.value);
                    } else if entry.value.is_mapping() || !is_kept(&entry.key, in_flux_object) {
                        self.walk(&mut entry.value, in_flux_object);
                    }
                }
            }
            Value::Sequence(items) => items.iter_mut().for_each(|item| self.walk(item, in_flux_object)),
            Value::Number(number) if !self.layers.is_empty() => {
                let digits = number.to_string();
                if digits.len() >= SHORTEST_SETTING && self.replace_values(&digits) != digits {
                    *node = Node::string(WITHHELD);
                }
            }
            _ => {
                let Some(text) = node.as_str() else { return };
                let concealed = self.conceal_text(text);
                if concealed != text {
                    *node = Node::string(&concealed);
                }
            }
        }
    }

    /// managedFields name list items by their values, which must keep matching the items.
    fn conceal_item_keys(&self, fields: &mut Node) {
        let Value::Mapping(entries) = &mut fields.value else { return };
        for entry in entries {
            if let Some((prefix @ ("k" | "v"), json)) = entry.key.split_once(':')
                && let Ok(mut item) = serde_json::from_str::<Node>(json)
            {
                self.walk(&mut item, false);
                entry.key = format!("{prefix}:{}", serde_json::to_string(&item).unwrap_or_default()).into();
            }
            self.conceal_item_keys(&mut entry.value);
        }
    }
}

fn is_kept(key: &str, in_flux_object: bool) -> bool {
    NAMING_KEYS.contains(&key)
        || key == "time"
        || key.contains("fluxcd.io/")
        || NAMING_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
        || (in_flux_object && FLUX_SETTINGS.contains(&key))
}

fn withhold_by_place(key: &ObjectKey, object: &mut Node) {
    // These annotations hold a copy of the whole object.
    for annotation in ["kubectl.kubernetes.io/last-applied-configuration", "kapp.k14s.io/original"] {
        visit(object, &["metadata", "annotations", annotation], &mut withhold_leaves);
    }
    if key.kind == "CustomResourceDefinition" {
        // No secret, but most of a cluster's bytes.
        visit(object, &["spec", "versions", "*", "schema"], &mut |schema| *schema = Node::string(WITHHELD));
    }
    let places: &[&[&str]] = match key.kind.as_str() {
        "Secret" => &[&["data"], &["stringData"]],
        _ if !is_flux_family(&key.group) => &[],
        "HelmRelease" => &[&["spec", "values"], &["spec", "postRenderers", "*", "kustomize", "patches", "*", "patch"]],
        "Kustomization" => &[&["spec", "postBuild", "substitute"]],
        // A webhook's address is its password.
        "Provider" => &[&["spec", "address"]],
        "Receiver" => &[&["status", "url"], &["status", "webhookPath"]],
        "ResourceSet" => &[&["spec", "inputs"], &["spec", "resources"], &["spec", "resourcesTemplate"]],
        "ResourceSetInputProvider" => &[&["spec", "defaultValues"], &["status", "exportedInputs"]],
        _ => &[],
    };
    places.iter().for_each(|place| visit(object, place, &mut withhold_leaves));
    if is_flux_family(&key.group) {
        // Controllers quote values in their errors.
        visit(object, &["status", "conditions", "*", "message"], &mut withhold_leaves);
        for patches in [&["spec", "patches", "*", "patch"][..], &["spec", "kustomize", "patches", "*", "patch"]] {
            visit(object, patches, &mut withhold_in_patch_text);
        }
        for patches in [&["spec", "patchesStrategicMerge", "*"][..], &["spec", "patchesJson6902", "*", "patch"]] {
            visit(object, patches, &mut withhold_in_patch);
        }
    }
}

/// A patch is needed to render, so it loses only the secret parts of what it patches.
fn withhold_in_patch_text(patch: &mut Node) {
    let text = patch.as_str().unwrap_or_default();
    if !["values", "data", "Data", "substitute", "address"].iter().any(|word| text.contains(word)) {
        return;
    }
    let mut documents: Vec<String> = Vec::new();
    let mut changed = false;
    for document in yaml::parse(text) {
        let Ok(before) = document.root else { return withhold_leaves(patch) };
        let mut after = before.clone();
        withhold_in_patch(&mut after);
        changed |= !after.same_data(&before);
        documents.push(serde_json::to_string(&after).unwrap_or_default());
    }
    if changed {
        *patch = Node::string(&documents.join("\n---\n"));
    }
}

fn withhold_in_patch(patch: &mut Node) {
    const SECRET_POINTERS: &[&str] =
        &["/spec/values", "/data", "/stringData", "/spec/postBuild/substitute", "/spec/address"];
    if patch.is_mapping() {
        return withhold_by_place(&ObjectKey::of(patch), patch);
    }
    visit(patch, &["*"], &mut |operation| {
        let pointer = format!("{}/", operation.str_at("path").unwrap_or_default());
        for secret in SECRET_POINTERS.iter().map(|secret| format!("{secret}/")) {
            if pointer.starts_with(&secret) {
                visit(operation, &["value"], &mut withhold_leaves);
            } else if let Some(below) = secret.strip_prefix(&pointer) {
                let path: Vec<&str> = ["value"].into_iter().chain(below.split_terminator('/')).collect();
                visit(operation, &path, &mut withhold_leaves);
            }
        }
    });
}

/// Calls `action` on the nodes at `path`, in which `*` is every item of a sequence.
pub fn visit(node: &mut Node, path: &[&str], action: &mut dyn FnMut(&mut Node)) {
    match (path.split_first(), &mut node.value) {
        (None, _) => action(node),
        (Some((&"*", rest)), Value::Sequence(items)) => items.iter_mut().for_each(|item| visit(item, rest, action)),
        (Some((key, rest)), Value::Mapping(entries)) => {
            entries.iter_mut().filter(|entry| entry.key == key).for_each(|entry| visit(&mut entry.value, rest, action));
        }
        _ => {}
    }
}

fn withhold_leaves(node: &mut Node) {
    match &mut node.value {
        Value::Null => {}
        Value::Mapping(entries) => entries.iter_mut().for_each(|entry| withhold_leaves(&mut entry.value)),
        Value::Sequence(items) => items.iter_mut().for_each(withhold_leaves),
        _ => *node = Node::string(WITHHELD),
    }
}
