//! The text of a scanned file, with a filter that spares most searches of it.

use std::ops::Deref;
use std::sync::Arc;

/// The filter has one bit for each byte of the text, set by a hash of each run of this many bytes.
const RUN: usize = 4;

/// Rules look for dozens of rare words in every file. A copy shares the memory.
#[derive(Clone, Debug)]
pub struct Text {
    string: Arc<str>,
    filter: Arc<[u64]>,
}

/// The word and the bit in it of each run, in a filter of `length` words.
fn bits(text: &str, length: usize) -> impl Iterator<Item = (usize, u64)> {
    text.as_bytes().array_windows::<RUN>().map(move |run| {
        let hash: u32 = u32::from_le_bytes(*run).wrapping_mul(0x9e37_79b1);
        let bit: u64 = (u64::from(hash) * (length as u64 * 64)) >> 32;
        ((bit / 64) as usize, 1 << (bit % 64))
    })
}

impl Text {
    pub fn new(text: &str) -> Self {
        let mut filter: Vec<u64> = vec![0; text.len() / 64 + 2];
        bits(text, filter.len()).for_each(|(index, bit)| filter[index] |= bit);
        Self { string: text.into(), filter: filter.into() }
    }

    pub fn mentions(&self, word: &str) -> bool {
        bits(word, self.filter.len()).all(|(index, bit)| self.filter[index] & bit != 0) && self.string.contains(word)
    }

    /// Whether one is a copy of the other.
    pub fn is_shared_with(&self, other: &Text) -> bool {
        Arc::ptr_eq(&self.string, &other.string)
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.string
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_filter_changes_no_answer(before in "[abé]{0,90}", word in "[abé]{0,9}", after in "[abé]{0,90}") {
            prop_assert!(Text::new(&format!("{before}{word}{after}")).mentions(&word));
            prop_assert_eq!(Text::new(&before).mentions(&word), before.contains(&word));
        }
    }
}
