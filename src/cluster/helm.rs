//! Decodes a revision from Helm's storage.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;

use super::gzip::{GZIP_MAGIC, gunzip};
use crate::catalog::RetiredApi;
use crate::inventory::{Packed, PackedText};
use crate::yaml::{self, Node, Value};

/// A Secret holds 1 MiB, and real releases grow about twentyfold.
const LARGEST_RELEASE: u64 = 64 << 20;

/// What Helm stores, without the chart.
#[derive(Deserialize)]
struct Record {
    name: String,
    #[serde(default)]
    namespace: String,
    version: u64,
    info: Info,
    #[serde(default)]
    manifest: String,
    /// The user's values.
    #[serde(default)]
    config: Node,
    apply_method: Option<String>,
}

/// A record in the compact form in which hundreds wait to be looked at.
pub struct Revision {
    pub name: String,
    pub namespace: String,
    pub version: u64,
    pub info: Info,
    pub apply_method: Option<String>,
    pub may_hold_old_apis: bool,
    manifest: PackedText,
    config: Packed,
}

#[derive(Deserialize)]
pub struct Info {
    pub status: String,
}

impl Revision {
    /// No error quotes the content.
    pub fn decode(secret: &Node) -> Result<Self, String> {
        let stored = secret.str_at("data.release").ok_or("it has no key `release`")?;
        let decoded = STANDARD.decode(stored).and_then(|inner| STANDARD.decode(inner));
        let mut bytes: Vec<u8> = decoded.map_err(|_| "it is not base64")?;
        if bytes.starts_with(GZIP_MAGIC) {
            bytes = gunzip(&bytes, LARGEST_RELEASE)?;
        }
        let Record { name, namespace, version, info, manifest, config, apply_method } =
            serde_json::from_slice(&bytes).map_err(|_| "it is not a Helm release")?;
        let may_hold_old_apis: bool = manifest.contains("fluxcd.") || RetiredApi::is_named_in(&manifest);
        let (manifest, config) = (PackedText::new(&manifest), Packed::new(&config));
        Ok(Self { name, namespace, version, info, apply_method, may_hold_old_apis, manifest, config })
    }

    /// The manifest's objects, and whether every document of it could be parsed.
    pub fn objects(&self) -> (Vec<Node>, bool) {
        let (mut objects, mut complete): (Vec<Node>, bool) = (Vec::new(), true);
        for document in yaml::parse(&self.manifest.text()) {
            match document.root {
                Ok(list)
                    if list.str_at("kind").is_some_and(|kind| kind.ends_with("List"))
                        && list.get("items").is_some() =>
                {
                    objects.extend_from_slice(list.at("items").items());
                }
                Ok(object) => objects.push(object),
                Err(_) => complete = false,
            }
        }
        objects.retain(|object| object.str_at("kind").is_some() && object.str_at("metadata.name").is_some());
        (objects, complete)
    }

    /// Every string and number in the values.
    pub fn values(&self) -> Vec<String> {
        let config: Node = self.config.unpack();
        let (mut values, mut pending): (Vec<String>, Vec<&Node>) = (Vec::new(), vec![&config]);
        while let Some(node) = pending.pop() {
            match &node.value {
                Value::Number(number) => values.push(number.to_string()),
                Value::String(text) => values.push(text.to_string()),
                _ => pending.extend(node.children().map(|(_, child)| child)),
            }
        }
        values
    }
}
