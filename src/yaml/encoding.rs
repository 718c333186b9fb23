//! Bytes to text and back, keeping the encoding that a file was saved in.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Encoding {
    #[default]
    Utf8,
    Utf8WithMark,
    Utf16 {
        big_endian: bool,
        mark: bool,
    },
    /// Not valid Unicode. The text has replacement characters, so it cannot be written back.
    Invalid {
        first_bad_line: usize,
    },
}

const MARK: char = '\u{feff}';

impl Encoding {
    pub fn decode(bytes: Vec<u8>) -> (String, Encoding) {
        let (big_endian, mark) = match bytes[..] {
            [0xff, 0xfe, ..] => (false, true),
            [0xfe, 0xff, ..] => (true, true),
            [1..=0x7f, 0, 1..=0x7f, 0, ..] => (false, false),
            [0, 1..=0x7f, 0, 1..=0x7f, ..] => (true, false),
            _ => return decode_utf8(bytes),
        };
        let (pairs, odd_byte) = bytes[if mark { 2 } else { 0 }..].as_chunks::<2>();
        let unit = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
        let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
        match String::from_utf16(&units) {
            Ok(text) if odd_byte.is_empty() => (text, Encoding::Utf16 { big_endian, mark }),
            _ => invalid(String::from_utf16_lossy(&units)),
        }
    }

    pub fn encode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Encoding::Utf8 => Some(text.as_bytes().to_vec()),
            Encoding::Utf8WithMark => Some(format!("{MARK}{text}").into_bytes()),
            Encoding::Utf16 { big_endian, mark } => {
                let units = mark.then_some(MARK as u16).into_iter().chain(text.encode_utf16());
                Some(units.flat_map(if big_endian { u16::to_be_bytes } else { u16::to_le_bytes }).collect())
            }
            Encoding::Invalid { .. } => None,
        }
    }
}

fn decode_utf8(bytes: Vec<u8>) -> (String, Encoding) {
    match String::from_utf8(bytes) {
        Ok(text) => match text.strip_prefix(MARK) {
            Some(rest) => (rest.to_owned(), Encoding::Utf8WithMark),
            None => (text, Encoding::Utf8),
        },
        Err(error) => invalid(String::from_utf8_lossy(error.as_bytes()).into_owned()),
    }
}

fn invalid(text: String) -> (String, Encoding) {
    let valid = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
    let first_bad_line = valid.matches('\n').count() + 1;
    (text, Encoding::Invalid { first_bad_line })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_round_trips() {
        let utf16 = [false, true].map(|big_endian| [false, true].map(|mark| Encoding::Utf16 { big_endian, mark }));
        for encoding in utf16.into_iter().flatten().chain([Encoding::Utf8, Encoding::Utf8WithMark]) {
            let bytes = encoding.encode("a: é 🙂\r\n").unwrap();
            assert_eq!(Encoding::decode(bytes), ("a: é 🙂\r\n".to_owned(), encoding));
        }
    }

    #[test]
    fn invalid_bytes_name_their_line() {
        assert_eq!(Encoding::decode(b"a: 1\nb: \xe9\n".to_vec()).1, Encoding::Invalid { first_bad_line: 2 });
    }
}
