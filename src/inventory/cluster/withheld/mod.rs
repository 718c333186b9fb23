//! Takes secret values out of objects.
//!
//! A value known to be secret becomes a numbered placeholder wherever it occurs, so two texts that went through the
//! same concealer are equal exactly when they were before. A field that is secret as a whole becomes [`WITHHELD`],
//! which says nothing. `Node::is_unknown` holds for both. Keys, names and Flux's own settings stay.

mod secret_fields;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::sync::{Arc, LazyLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use regex::{Captures, Regex};

use super::key::{ObjectKey, is_flux_family};
use crate::yaml::{Node, Value};
pub use secret_fields::visit;
use secret_fields::withhold_secret_fields;

pub use crate::yaml::WITHHELD;

/// Shorter values occur everywhere by chance.
pub const SHORTEST_SECRET: usize = 4;
const SHORTEST_SETTING: usize = 6;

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
    // A password may hold a slash. `host:123/path` is still taken for a port, because it is a number.
    let user_info = r"(://)(?:git@|([^/\s]+|[^/\s:]*:\d*[^/\s\d][^\s@]*)@)";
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
    /// Finds the values. Their sorted order gives each placeholder its number.
    pattern: AhoCorasick,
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
            for form in forms {
                // Flux and Helm can change a value's case on the way in, and Helm can encode it.
                let changed = [form.to_owned(), form.to_uppercase(), form.to_lowercase(), STANDARD.encode(form)];
                sought.extend(changed.iter().map(|text| self.replace_values(text).into_owned()));
            }
        }
        if sought.is_empty() {
            return self.clone();
        }
        let values: Vec<String> = sought.into_iter().collect();
        // The compact kind, since a cluster has one for each Helm release.
        let mut builder = AhoCorasick::builder();
        builder.match_kind(MatchKind::LeftmostLongest).kind(Some(AhoCorasickKind::ContiguousNFA)).dense_depth(1);
        let Ok(pattern) = builder.build(&values) else { return Self::everything() };
        let mut wider = self.clone();
        wider.layers.push(Arc::new(Layer { label, pattern }));
        wider
    }

    /// For objects into which values went that could not be read: any text may be one of them.
    pub fn everything() -> Self {
        Self { layers: Vec::new(), everything: true }
    }

    pub fn conceal(&self, object: &mut Node) {
        let key = ObjectKey::of(object);
        withhold_secret_fields(&key, object);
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
            if !layer.pattern.is_match(&*text) {
                continue;
            }
            let mut replaced = String::new();
            layer.pattern.replace_all_with(&text, &mut replaced, |found, _, out| {
                write!(out, "<<{}-{}>>", layer.label, found.pattern().as_usize() + 1).is_ok()
            });
            text = Cow::Owned(replaced);
        }
        text
    }

    fn walk(&self, node: &mut Node, in_flux_object: bool) {
        match &mut node.value {
            Value::Mapping(entries) => {
                for entry in entries {
                    if entry.key == "fieldsV1" {
                        self.conceal_item_keys(&mut entry.value);
                    } else if entry.key == "data" && entry.value.is_mapping() {
                        // A ConfigMap's keys are its author's, so one called `name` names nothing.
                        if let Value::Mapping(data) = &mut entry.value.value {
                            data.iter_mut().for_each(|item| self.walk(&mut item.value, in_flux_object));
                        }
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
                entry.key = format!("{prefix}:{}", serde_json::to_string(&item).unwrap_or_default()).as_str().into();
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn concealed(concealer: &Concealer, object: serde_json::Value) -> serde_json::Value {
        let mut node: Node = serde_json::from_value(object).unwrap();
        concealer.conceal(&mut node);
        json!(node)
    }

    fn knowing(values: &[&str]) -> Concealer {
        Concealer::default().with_values("variable", values.iter().map(|value| (*value, true)))
    }

    #[test]
    fn the_longest_value_wins_and_different_values_stay_different() {
        let concealer = knowing(&["hunter", "hunter2-long", "true", "512Mi", "ab"]);
        assert_eq!(concealer.conceal_text("hunter2-long:hunter"), "<<variable-6>>:<<variable-5>>");
        assert_eq!(concealer.conceal_text("HUNTER aHVudGVy"), "<<variable-1>> <<variable-3>>");
        assert_eq!(concealer.conceal_text("true 512Mi ab"), "true 512Mi ab");
    }

    #[test]
    fn urls_lose_their_credentials_only() {
        let conceal = |text: &str| Concealer::default().conceal_text(text).into_owned();
        assert_eq!(
            conceal("https://u:p@ss@example.com/a@b?x=1&sig=abc"),
            "https://<<withheld>>@example.com/a@b?x=1&sig=<<withheld>>"
        );
        assert_eq!(conceal("https://token@example.com"), "https://<<withheld>>@example.com");
        assert_eq!(conceal("redis://:pass/word@example.com:6379"), "redis://<<withheld>>@example.com:6379");
        for harmless in
            ["ssh://git@example.com/fleet", "oci://example.com:5000/app@sha256:1", "https://example.com/@scope"]
        {
            assert_eq!(conceal(harmless), harmless);
        }
    }

    #[test]
    fn list_items_still_match_their_managed_fields_keys() {
        let object = json!({
            "metadata": {"name": "s3cret", "managedFields": [{"fieldsV1": {"k:{\"mountPath\":\"/s3cret\"}": {}}}]},
            "mounts": [{"mountPath": "/s3cret"}], "pin": 123456,
        });
        let expected = json!({
            "metadata": {"name": "s3cret",
                         "managedFields": [{"fieldsV1": {"k:{\"mountPath\":\"/<<variable-5>>\"}": {}}}]},
            "mounts": [{"mountPath": "/<<variable-5>>"}], "pin": WITHHELD,
        });
        assert_eq!(concealed(&knowing(&["s3cret", "123456"]), object), expected);
    }

    #[test]
    fn the_users_own_keys_are_not_taken_for_names() {
        let object = json!({"kind": "ConfigMap", "data": {"name": "s3cret", "type": "s3cret", "time": "s3cret"}});
        assert!(!concealed(&knowing(&["s3cret"]), object).to_string().contains("s3cret"));
    }

    #[test]
    fn a_patch_loses_values_at_any_depth_of_its_pointer_and_is_otherwise_untouched() {
        let plain = "- {op: add, path: /metadata/labels/a, value: b}";
        let patches = [plain, "- {op: add, path: /spec, value: {values: {a: s3cret}, interval: 5m}}"]
            .map(|it| json!({"patch": it}));
        let object = json!({
            "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization",
            "spec": {"patches": patches},
        });
        let after = &concealed(&Concealer::default(), object)["spec"]["patches"];
        assert_eq!(after[0]["patch"], plain);
        assert_eq!(
            after[1]["patch"],
            r#"[{"op":"add","path":"/spec","value":{"values":{"a":"<<withheld>>"},"interval":"5m"}}]"#
        );
    }
}
