//! Bytes to text and back, keeping the encoding that a file was saved in.

use std::borrow::Cow;

use encoding_rs::{UTF_8, UTF_16BE};

use super::lines::Position;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf8WithMark,
    Utf16 {
        big_endian: bool,
    },
    /// Not valid Unicode. The text has replacement characters, so it cannot be written back.
    Invalid {
        first_bad_line: u32,
    },
}

const MARK: char = '\u{feff}';

impl Encoding {
    /// UTF-8, unless a byte order mark says otherwise.
    pub fn decode(bytes: &[u8]) -> (Cow<'_, str>, Encoding) {
        let (text, used, is_invalid) = UTF_8.decode(bytes);
        let encoding: Encoding = if is_invalid {
            let first: usize = text.find(char::REPLACEMENT_CHARACTER).unwrap_or_default();
            Encoding::Invalid { first_bad_line: Position::of(&text, first).line }
        } else if used != UTF_8 {
            Encoding::Utf16 { big_endian: used == UTF_16BE }
        } else if text.len() < bytes.len() {
            Encoding::Utf8WithMark
        } else {
            Encoding::Utf8
        };
        (text, encoding)
    }

    pub fn encode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Encoding::Utf8 => Some(text.as_bytes().to_vec()),
            Encoding::Utf8WithMark => Some(format!("{MARK}{text}").into_bytes()),
            Encoding::Utf16 { big_endian } => {
                let units = [MARK as u16].into_iter().chain(text.encode_utf16());
                Some(units.flat_map(if big_endian { u16::to_be_bytes } else { u16::to_le_bytes }).collect())
            }
            Encoding::Invalid { .. } => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_round_trips() {
        let utf16 = [false, true].map(|big_endian| Encoding::Utf16 { big_endian });
        for encoding in utf16.into_iter().chain([Encoding::Utf8, Encoding::Utf8WithMark]) {
            let bytes = encoding.encode("a: é 🙂\r\n").unwrap();
            assert_eq!(Encoding::decode(&bytes), ("a: é 🙂\r\n".into(), encoding));
        }
    }

    #[test]
    fn invalid_bytes_name_their_line() {
        assert_eq!(Encoding::decode(b"a: 1\nb: \xe9\n").1, Encoding::Invalid { first_bad_line: 2 });
    }
}
