//! Typed reading of our own YAML: `rules/` and the config file. Never for users' manifests.

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;

/// `name` is the file that an error points at.
pub fn from_data_file<T: DeserializeOwned>(name: &str, text: &str) -> Result<T> {
    serde_yaml::from_str(text).map_err(|error| match error.location() {
        Some(location) => anyhow!("{name}:{}: {error}", location.line()),
        None => anyhow!("{name}: {error}"),
    })
}

/// YAML that reads the same under version 1.1, which Kubernetes uses.
pub fn to_manifest(object: &serde_json::Value) -> Result<String> {
    // serde_yaml leaves `yes` and `off` without quotes, so they go through it as words that need them.
    const MARK: &str = "\u{1}";
    fn marked(value: &serde_json::Value) -> serde_json::Value {
        let mark =
            |text: &String| if super::old_boolean(text).is_some() { format!("{MARK}{text}") } else { text.clone() };
        match value {
            serde_json::Value::String(text) => mark(text).into(),
            serde_json::Value::Array(items) => items.iter().map(marked).collect(),
            serde_json::Value::Object(map) => map.iter().map(|(key, value)| (mark(key), marked(value))).collect(),
            other => other.clone(),
        }
    }
    static QUOTED: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        regex::Regex::new(r#"(?i)"\\x01(y|n|yes|no|on|off|true|false)""#).expect("a valid pattern")
    });
    Ok(QUOTED.replace_all(&serde_yaml::to_string(&marked(object))?, "\"$1\"").into_owned())
}
