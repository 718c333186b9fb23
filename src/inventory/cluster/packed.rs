//! Compact forms of what a cluster holds, since all of it is in memory at once.

use std::borrow::Cow;
use std::io::{self, Read};

use flate2::Compression;
use flate2::bufread::{DeflateDecoder, DeflateEncoder};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::yaml::Node;

/// Most objects are smaller, and not worth the time. Dashboards and CRDs are larger, and shrink about tenfold.
const SMALLEST_TO_DEFLATE: usize = 16 << 10;

#[derive(Clone, Debug)]
pub enum PackedText {
    Plain(Box<str>),
    Deflated(Box<[u8]>),
}

impl PackedText {
    pub fn new(text: &str) -> Self {
        let mut bytes: Vec<u8> = Vec::new();
        let mut deflate = || DeflateEncoder::new(text.as_bytes(), Compression::fast()).read_to_end(&mut bytes);
        if text.len() >= SMALLEST_TO_DEFLATE && deflate().is_ok() {
            Self::Deflated(bytes.into())
        } else {
            Self::Plain(text.into())
        }
    }

    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Plain(text) => Cow::Borrowed(text),
            Self::Deflated(bytes) => {
                Cow::Owned(io::read_to_string(DeflateDecoder::new(&**bytes)).expect("made by `new`"))
            }
        }
    }
}

/// An object kept as JSON text, about a tenth of the size of its tree. Unpack one at a time.
#[derive(Clone, Debug)]
pub struct Packed(PackedText);

impl Packed {
    pub fn new(object: &Node) -> Self {
        Self(PackedText::new(&serde_json::to_string(object).unwrap_or_else(|_| "null".to_owned())))
    }

    pub fn unpack(&self) -> Node {
        serde_json::from_str(&self.json()).unwrap_or_default()
    }

    pub fn json(&self) -> Cow<'_, str> {
        self.0.text()
    }
}

impl Serialize for Packed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(&self.json()).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Packed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(PackedText::new(Box::<RawValue>::deserialize(deserializer)?.get())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_object_is_deflated_and_saved_as_plain_json() {
        let json: String = serde_json::json!({"data": "é".repeat(SMALLEST_TO_DEFLATE)}).to_string();
        let packed: Packed = serde_json::from_str(&json).unwrap();
        assert!(matches!(&packed.0, PackedText::Deflated(bytes) if bytes.len() < json.len() / 10));
        assert_eq!(serde_json::to_string(&packed).unwrap(), json);
    }
}
