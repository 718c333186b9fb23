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
